//! `Run`: the core's run, with the trees of its problems.

use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};
use pyo3::{IntoPyObjectExt, PyTraverseError, PyVisit};
use treequest_core::calls::{
    CallEnd, CallStart, CallStatus, ExampleSet, ExampleSets, Purpose, Receipt, Role,
};
use treequest_core::gate::{Lane, Limits, Refusal, Stop};
use treequest_core::objective::scored;
use treequest_core::run::{self, Declaration, Ending, Goal, Spending, Started, Ticket, Validity};
use treequest_core::{CallIndex, Engine, NodeId};

use crate::calls::{Account, receipt_from};
use crate::chance::Chance;
use crate::clock::{self, stamp};
use crate::convert::{Answer, Offer};
use crate::errors::to_python;
use crate::options::Options;
use crate::tree::Tree;

/// Why no call starts, and the action at fault if there is one.
type Reason<'a> = (Option<&'static str>, Option<&'a str>);

struct Problem {
    tree: Py<Tree>,
    /// `None` where Python code chooses the calls.
    options: Option<Py<Options>>,
}

/// Every `now` is in seconds on the runner's clock.
#[pyclass(module = "treequest._core")]
pub struct Run {
    run: run::Run,
    problems: Vec<Problem>,
    /// By lane, as far as they have been needed.
    names: Vec<Py<PyString>>,
}

impl Run {
    fn problem(&self, index: usize) -> PyResult<&Problem> {
        self.problems.get(index).ok_or_else(|| PyIndexError::new_err("no such problem"))
    }

    fn started(&self, ticket: Ticket) -> PyResult<Started> {
        let started = self.run.started(ticket).copied();
        started.ok_or_else(|| PyValueError::new_err("that call is not running"))
    }

    fn name(&mut self, py: Python<'_>, lane: Lane) -> Py<PyString> {
        for lane in self.names.len()..=lane {
            self.names.push(PyString::new(py, self.run.gate().name(lane)).unbind());
        }
        self.names[lane].clone_ref(py)
    }

    fn describe<'py>(&mut self, py: Python<'py>, started: Started) -> PyResult<Bound<'py, PyAny>> {
        let Started { ticket, problem, lane, parent, purpose, .. } = started;
        let state = self.problems[problem].tree.get().0.state(py, parent)?;
        let (role, subject) = match purpose {
            Purpose::Generate(_) => (None, parent.expand_idx()),
            Purpose::Measure => (Some(Role::Repeat), parent.expand_idx()),
            Purpose::Score(Role::First(call)) => (Some(Role::First(call)), call.0.into()),
            Purpose::Score(role) => (Some(role), parent.expand_idx()),
        };
        let role = role.map(Role::name);
        (ticket, problem, self.name(py, lane), state, role, subject).into_bound_py_any(py)
    }

    fn lane(&self, problem: usize, action: &str) -> PyResult<Lane> {
        self.problem(problem)?;
        let mut lanes = self.run.problems()[problem].lanes.iter().copied();
        lanes.find(|&lane| self.run.gate().name(lane) == action).ok_or_else(|| {
            PyValueError::new_err(format!("the algorithm chose {action:?}, which is no action"))
        })
    }

    fn reason(&self, stop: Stop) -> Reason<'_> {
        let (name, lane) = match stop {
            Stop::Budget => ("budget", None),
            Stop::MaxCost => ("max_cost", None),
            Stop::TimeLimit => ("time_limit", None),
            Stop::TargetScore => ("target_score", None),
            Stop::Failing => ("failing", None),
            Stop::Outage => ("outage", None),
            Stop::Refused => ("refused", None),
            Stop::Endless => ("endless", None),
            Stop::Scoring => return (None, None),
            Stop::Unpriced(lane) => ("unpriced", Some(lane)),
        };
        (Some(name), lane.map(|lane| self.run.gate().name(lane)))
    }

    fn enter(
        &mut self,
        py: Python<'_>,
        ticket: Ticket,
        ending: Ending,
        state: Option<&Bound<'_, PyAny>>,
        now: f64,
    ) -> PyResult<()> {
        let handle = &self.problems[self.started(ticket)?.problem].tree.get().0;
        handle.write(py, |engine, _| {
            let added = self.run.end(ticket, engine, ending, clock::now(), now);
            added.map_err(to_python)?.map_or(Ok(()), |_| handle.states(py)?.append(state))
        })
    }
}

#[pymethods]
impl Run {
    #[new]
    fn new(
        budget: f64,
        max_cost: f64,
        time_limit: f64,
        concurrency: u32,
        score_concurrency: Option<u32>,
        now: f64,
    ) -> Self {
        let limits = Limits { budget, max_cost, time_limit, concurrency, score_concurrency };
        Self { run: run::Run::new(limits, now), problems: Vec::new(), names: Vec::new() }
    }

    /// Call it before any problem is added.
    fn learn_across_problems(&mut self) {
        self.run.learn_across_problems();
    }

    /// Call it before any problem is added.
    fn keep_level(&mut self) {
        self.run.keep_level();
    }

    /// How many problems have reached their target.
    fn solved(&self) -> usize {
        self.run.problems().iter().filter(|problem| problem.is_solved).count()
    }

    /// Whether a problem has a call running on time, or an answer in the scorer's hands.
    fn is_busy(&self, problem: usize) -> PyResult<bool> {
        self.problem(problem)?;
        Ok(self.run.problems()[problem].running > 0)
    }

    fn keeps_failing(&self, problem: usize) -> PyResult<bool> {
        self.problem(problem)?;
        Ok(self.run.problems()[problem].keeps_failing())
    }

    /// Takes over a search, new or stored, and returns the problem's number.
    fn add_problem(
        &mut self,
        tree: Bound<'_, Tree>,
        options: Option<Py<Options>>,
        actions: &Bound<'_, PyAny>,
        target_score: Option<f64>,
        budget: f64,
    ) -> PyResult<usize> {
        let (offer, goal) = (Offer::new(actions)?, Goal { target_score, budget });
        let names = offer.names()?;
        let index = tree.get().0.write(tree.py(), |engine, place| {
            if let Some(options) = &options {
                options.get().impose(engine, &mut place.settings)?;
            }
            self.run.add_problem(engine, &names, goal, clock::now()).map_err(to_python)
        })?;
        self.problems.push(Problem { tree: tree.unbind(), options });
        Ok(index)
    }

    /// Lets a problem that was just added start calls of `MEASURING_ACTION`.
    fn allow_measuring(&mut self, py: Python<'_>, problem: usize) -> PyResult<()> {
        let tree = self.problem(problem)?.tree.clone_ref(py);
        tree.get().0.write(py, |engine, _| {
            self.run.allow_measuring(problem, engine);
            Ok(())
        })
    }

    /// Call it before `allow_scoring`. Each set is a count and a digest, and the second is held
    /// out. It returns whether the examples are new.
    fn allow_examples(
        &mut self,
        py: Python<'_>,
        problem: usize,
        sets: [(u32, u64); 2],
        shows_failures: bool,
    ) -> PyResult<bool> {
        let [training, holdout] = sets.map(|(count, digest)| ExampleSet { count, digest });
        let sets = ExampleSets { training, holdout };
        let tree = self.problem(problem)?.tree.clone_ref(py);
        tree.get().0.write(py, |engine, _| {
            self.run.allow_examples(problem, engine, sets, shows_failures).map_err(to_python)
        })
    }

    /// The place of the example on which a running call scores its answer.
    fn example(&self, py: Python<'_>, ticket: Ticket) -> PyResult<u32> {
        let Started { problem, call, .. } = self.started(ticket)?;
        let tree = &self.problems[problem].tree.get().0;
        let example = tree.read(py, |engine, _| engine.calls().example_of(call));
        example.ok_or_else(|| PyValueError::new_err("that call has no example"))
    }

    /// For a proposal that has just started, some of its parent's worst examples: each one's place,
    /// score and feedback.
    fn worst_examples(
        &mut self,
        py: Python<'_>,
        ticket: Ticket,
    ) -> PyResult<Vec<(u32, Option<f64>, String)>> {
        let started = self.started(ticket)?;
        self.problems[started.problem].tree.get().0.write(py, |engine, _| {
            let worst = self.run.failures_to_show(&started, engine).into_iter();
            Ok(worst.map(|it| (it.example, it.score, it.feedback)).collect())
        })
    }

    /// Gives a problem that was just added its scorer. The arguments are those of `Declaration`.
    #[allow(clippy::too_many_arguments)]
    fn allow_scoring(
        &mut self,
        py: Python<'_>,
        problem: usize,
        settings: String,
        foreign_actions: Vec<String>,
        takes_any_answer: bool,
        waiting: Vec<u32>,
        has_new_examples: bool,
    ) -> PyResult<()> {
        let waiting = waiting.into_iter().map(CallIndex).collect();
        let declared =
            Declaration { settings, foreign_actions, takes_any_answer, has_new_examples, waiting };
        let tree = self.problem(problem)?.tree.clone_ref(py);
        tree.get().0.write(py, |engine, _| {
            self.run.allow_scoring(problem, engine, declared, clock::now()).map_err(to_python)
        })
    }

    /// How many of a problem's scores this run has retired. `None` while they are unchecked.
    fn retired(&self, problem: usize) -> PyResult<Option<usize>> {
        self.problem(problem)?;
        Ok(match self.run.problems()[problem].validity() {
            Validity::Valid => Some(0),
            Validity::Unchecked => None,
            Validity::Retired(count) => Some(count),
        })
    }

    /// For an algorithm that returns a new state from `ask` or `tell`.
    fn set_tree(&mut self, problem: usize, tree: Py<Tree>) -> PyResult<()> {
        self.problem(problem)?;
        self.problems[problem].tree = tree;
        Ok(())
    }

    /// Starts a call if one may start, as `(ticket, problem, action, state, role, subject)`. The
    /// role is `None` for a proposal. The subject is the state's node, or for a first score the call
    /// whose answer waits. Where Python chooses, the ticket is `None` and the ready actions stand
    /// for the action, to be followed by `begin` or `set_aside`.
    fn start<'py>(
        &mut self,
        py: Python<'py>,
        now: f64,
        may_propose: bool,
        is_stopping: bool,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        while let Some(index) = self.run.next_to_score(is_stopping, now) {
            let started = self.problems[index].tree.get().0.write(py, |engine, _| {
                self.run.score(index, engine, clock::now(), now).map_err(to_python)
            })?;
            if let Some(started) = started {
                return self.describe(py, started).map(Some);
            }
        }
        if is_stopping {
            return Ok(None);
        }
        while let Some(index) = self.run.next_to_review() {
            let started = self.problems[index].tree.get().0.write(py, |engine, _| {
                self.run.measure(index, engine, clock::now(), now).map_err(to_python)
            })?;
            if let Some(started) = started {
                return self.describe(py, started).map(Some);
            }
        }
        while may_propose && let Some(index) = self.run.choose(now) {
            let Problem { tree, options } = &self.problems[index];
            let Some(options) = options else {
                let ready = self.run.ready(index, now).into_iter().map(|lane| self.name(py, lane));
                let ready = PyList::new(py, ready)?;
                let undecided = (py.None(), index, ready, py.None(), py.None(), -1);
                return undecided.into_bound_py_any(py).map(Some);
            };
            let handle = &tree.get().0;
            let chance = Chance::new(py, handle, options.get())?;
            let started = handle.write(py, |engine, place| {
                let rng = || chance.rng(&mut place.settings);
                self.run.start(index, engine, rng, stamp(), now).map_err(to_python)
            })?;
            if let Some(started) = started {
                return self.describe(py, started).map(Some);
            }
        }
        Ok(None)
    }

    /// Starts a call that Python has chosen.
    #[pyo3(signature = (problem, action, parent, now, trial_id=None))]
    fn begin(
        &mut self,
        py: Python<'_>,
        problem: usize,
        action: &str,
        parent: i64,
        now: f64,
        trial_id: Option<&str>,
    ) -> PyResult<Ticket> {
        let parent = self.problem(problem)?.tree.get().node_id(parent)?;
        let lane = self.lane(problem, action)?;
        self.problems[problem].tree.get().0.write(py, |engine, _| {
            let purpose = Purpose::Generate(trial_id.and_then(|id| engine.trials().find(id)));
            let started =
                self.run.begin(problem, engine, (parent, lane, purpose), clock::now(), now);
            Ok(started.map_err(to_python)?.ticket)
        })
    }

    fn set_aside(&mut self, problem: usize) -> PyResult<()> {
        self.problem(problem)?;
        self.run.set_aside(problem);
        Ok(())
    }

    /// The number of a running call, and the id of its trial if the core holds that.
    fn identify(&self, py: Python<'_>, ticket: Ticket) -> PyResult<(u32, Option<String>)> {
        let Started { problem, call, purpose, .. } = self.started(ticket)?;
        let Purpose::Generate(Some(trial)) = purpose else { return Ok((call.0, None)) };
        let id = self.problems[problem].tree.get().0.read(py, |it, _| it.trials().id(trial));
        Ok((call.0, Some(id.to_string())))
    }

    /// Enters a call's `(state, score)`, or raises and changes nothing. `node` is the node that
    /// Python has made of it, if any.
    #[pyo3(signature = (ticket, result, receipt, seconds, now, node=None))]
    fn answer(
        &mut self,
        ticket: Ticket,
        result: &Bound<'_, PyAny>,
        receipt: Option<&Bound<'_, PyAny>>,
        seconds: Option<f64>,
        now: f64,
        node: Option<i64>,
    ) -> PyResult<Option<f64>> {
        let answer = Answer::maybe_unscored(result)?;
        let tree = self.problems[self.started(ticket)?.problem].tree.get();
        let (score, node) = (scored(answer.score), node.map(|it| tree.node_id(it)).transpose()?);
        let (status, receipt) = (CallStatus::of_answer(score), receipt_from(receipt, seconds)?);
        let ending = Ending { status, score, node, receipt, refusal: None };
        self.enter(result.py(), ticket, ending, Some(&answer.state), now).map(|()| score)
    }

    /// Ends a proposal whose answer now waits for the scorer, and returns the call's number.
    fn store(
        &mut self,
        ticket: Ticket,
        text: &Bound<'_, PyString>,
        receipt: Option<&Bound<'_, PyAny>>,
        seconds: Option<f64>,
        now: f64,
    ) -> PyResult<u32> {
        let (call, mut receipt) = (self.started(ticket)?.call, receipt_from(receipt, seconds)?);
        receipt.details.get_or_insert_default().answer =
            Some(text.to_string_lossy().into_owned().into());
        let status = CallStatus::Waiting;
        let ending = Ending { status, score: None, node: None, receipt, refusal: None };
        self.enter(text.py(), ticket, ending, None, now).map(|()| call.0)
    }

    /// Ends a call that gave no node. `retry_after`, even zero, slows its action down.
    #[pyo3(signature = (ticket, status, receipt, seconds, now, retry_after=None))]
    fn end(
        &mut self,
        ticket: Ticket,
        status: &Bound<'_, PyString>,
        receipt: Option<&Bound<'_, PyAny>>,
        seconds: Option<f64>,
        now: f64,
        retry_after: Option<f64>,
    ) -> PyResult<()> {
        let (py, name) = (status.py(), status.to_str()?);
        let status = CallStatus::from_name(name)
            .ok_or_else(|| PyValueError::new_err(format!("{name:?} is not a call's status")))?;
        let refusal = retry_after.map(|seconds| Refusal { retry_after: Some(seconds) });
        let receipt = receipt_from(receipt, seconds)?;
        let ending = Ending { status, score: None, node: None, receipt, refusal };
        self.enter(py, ticket, ending, None, now)
    }

    /// Records a call that an algorithm written in Python saw end before it came to the runner.
    #[staticmethod]
    fn record_earlier_call(
        py: Python<'_>,
        tree: &Tree,
        origin: (String, i64),
        score: Option<f64>,
    ) -> PyResult<()> {
        let (action, parent) = origin;
        let (parent, at) = (tree.node_id(parent).unwrap_or(NodeId::ROOT), clock::now());
        let status = score.map_or(CallStatus::Failed, |_| CallStatus::Ok);
        let recorded = |engine: &mut Engine| {
            let (action, purpose) = (engine.intern(&action), Purpose::Generate(None));
            let call = engine.start_call(CallStart { action, parent, purpose, at })?;
            let receipt = Receipt::default();
            engine.end_call(&CallEnd { call, status, at, score, node: None, receipt })
        };
        tree.0.write(py, |engine, _| recorded(engine).map_err(to_python))
    }

    /// The run is part of a call that may spend only this much.
    fn inherit(&mut self, allowance: f64) {
        self.run.inherit(allowance);
    }

    fn allowance(&self, ticket: Ticket) -> f64 {
        self.run.allowance(ticket)
    }

    /// Comes before the end of a call that has read its allowance. The fields are `Spending`'s.
    fn report(
        &mut self,
        ticket: Ticket,
        needed: f64,
        held: f64,
        is_open_ended: bool,
        is_starved: bool,
    ) {
        let [needed, held] = [needed, held].map(|amount| amount.min(f64::MAX));
        self.run.report(ticket, Spending { needed, held, is_open_ended, is_starved });
    }

    fn write_off(&mut self, ticket: Ticket) {
        self.run.write_off(ticket);
    }

    /// Keeps calls away from a node whose state could not be loaded.
    fn close_node(&self, py: Python<'_>, problem: usize, expand_idx: i64) -> PyResult<()> {
        let tree = self.problem(problem)?.tree.get();
        let node: NodeId = tree.node_id(expand_idx)?;
        tree.0.read(py, |engine, _| engine.close(node));
        Ok(())
    }

    /// When a call might next start without another having ended, or `None` if the run is over.
    fn opens_at(&mut self, now: f64) -> Option<f64> {
        self.run.reconsider();
        (!self.run.is_over(now)).then(|| self.run.gate().opens_at(now))
    }

    /// When an answer of this run might next meet the scorer, or `None` if none is waiting to.
    fn scores_at(&self, now: f64) -> Option<f64> {
        self.run.has_queued_answers().then(|| self.run.gate().opens_at(now))
    }

    /// Why a problem is over, and the action at fault if there is one.
    fn stop(&self, problem: usize, now: f64) -> PyResult<Reason<'_>> {
        self.problem(problem)?;
        Ok(self.run.problem_stop(problem, now).map_or((None, None), |stop| self.reason(stop)))
    }

    /// When a call of this action might start, which is `now` if it may, or else why it never will.
    fn admission(&self, problem: usize, action: &str, now: f64) -> PyResult<(f64, Reason<'_>)> {
        let gate = self.run.gate();
        Ok(match gate.admits(self.lane(problem, action)?, now) {
            Ok(true) => (now, (None, None)),
            Ok(false) => (gate.opens_at(now), (None, None)),
            Err(stop) => (f64::INFINITY, self.reason(stop)),
        })
    }

    /// Whether the action of a running call has ever answered, and its failures in a row.
    fn health(&self, ticket: Ticket) -> PyResult<(bool, u32)> {
        let health = self.run.gate().health(self.started(ticket)?.lane);
        Ok((health.has_answered, health.streak))
    }

    /// The account of all actions and problems together.
    fn total(&self) -> Account {
        let mut total = Account::of("", self.run.gate().total());
        total.unreported_cost = self.run.gate().unreported_cost();
        total
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.problems.iter().try_for_each(|problem| visit.call(&problem.tree))
    }
}
