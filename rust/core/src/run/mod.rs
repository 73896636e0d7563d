//! A run: one or many searches that share a gate. It starts their calls, and enters what comes back.
//!
//! The engines belong to the caller, who lends the right one to each method.

mod allowances;
mod choice;
mod ending;
mod examining;
mod learning;
mod measuring;
mod problem;
mod rescoring;
mod scorer;
mod scoring;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use self::allowances::Spending;
use self::choice::{ProblemChoice, Turns};
pub use self::ending::Ending;
pub use self::examining::Failure;
use self::measuring::Reviews;
pub use self::problem::{Goal, Problem};
pub use self::rescoring::MEASURING_ACTION;
pub use self::scorer::{Declaration, Validity};
use self::scoring::Scoring;
use crate::calls::{Bound, CallStart, Purpose};
use crate::engine::{Engine, Proposal, Stamp};
use crate::error::Result;
use crate::gate::{Gate, Lane, Lanes, Limits, Pass, Stop};
use crate::history::Event;
use crate::ids::{CallIndex, NodeId};
use crate::policy::Horizon;
use crate::random::Rng;
use crate::trials::Micros;

/// Names a call from its start until it returns.
pub type Ticket = u64;

/// A call that has started.
#[derive(Clone, Copy, Debug)]
pub struct Started {
    pub ticket: Ticket,
    pub problem: usize,
    pub lane: Lane,
    pub call: CallIndex,
    pub parent: NodeId,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    OnTime,
    Overdue,
    WrittenOff,
}

#[derive(Clone, Copy)]
struct Live {
    started: Started,
    pass: Pass,
    standing: Standing,
    spending: Option<Spending>,
}

impl Live {
    fn is_on_time(&self) -> bool {
        self.standing == Standing::OnTime
    }
}

pub struct Run {
    gate: Gate,
    problems: Vec<Problem>,
    choice: ProblemChoice,
    live: FxHashMap<Ticket, Live>,
    waiting: Vec<usize>,
    reviews: Reviews,
    scoring: Scoring,
    tickets: Ticket,
    is_level: bool,
}

impl Run {
    pub fn new(limits: Limits, now: f64) -> Self {
        Self {
            gate: Gate::new(limits, now),
            problems: Vec::new(),
            choice: ProblemChoice::InTurn(Turns::default()),
            live: FxHashMap::default(),
            waiting: Vec::new(),
            reviews: Reviews::default(),
            scoring: Scoring::default(),
            tickets: 0,
            is_level: false,
        }
    }

    /// Lets the problems learn from each other. Call it before any is added.
    pub fn learn_across_problems(&mut self) {
        self.choice = ProblemChoice::Learnt(Box::default());
    }

    /// Makes the problems fair to compare: each runs as it would alone, and none gets ahead. Call
    /// it before any is added.
    pub fn keep_level(&mut self) {
        self.is_level = true;
    }

    pub fn gate(&self) -> &Gate {
        &self.gate
    }

    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    pub fn started(&self, ticket: Ticket) -> Option<&Started> {
        self.live.get(&ticket).map(|live| &live.started)
    }

    pub fn add_problem(
        &mut self,
        engine: &mut Engine,
        actions: &[&str],
        goal: Goal,
        at: Micros,
    ) -> Result<usize> {
        let mut problem = Problem::resume(engine, &mut self.gate, actions, goal, at)?;
        problem.is_level = self.is_level;
        self.choice.add(self.problems.len(), &problem, engine, &mut self.gate);
        self.problems.push(problem);
        Ok(self.problems.len() - 1)
    }

    /// The problem that should start a call now, if any may.
    pub fn choose(&mut self, now: f64) -> Option<usize> {
        if !self.gate.has_room() || self.gate.limit_reached(now).is_some() {
            return None;
        }
        self.choice.next(&self.problems, &self.gate, now)
    }

    /// The actions that a problem may call now.
    pub fn ready(&self, problem: usize, now: f64) -> Lanes {
        let mut lanes = self.problems[problem].candidates(&self.gate);
        self.gate.keep_ready(&mut lanes, now);
        lanes
    }

    /// Passes over a problem until a call ends, or the caller has waited.
    pub fn set_aside(&mut self, problem: usize) {
        self.problems[problem].is_waiting = true;
        self.waiting.push(problem);
    }

    pub fn reconsider(&mut self) {
        while let Some(problem) = self.waiting.pop() {
            self.problems[problem].is_waiting = false;
            self.review_soon(problem);
        }
    }

    /// Starts the call that the engine's policy wants, or sets the problem aside if that must wait.
    pub fn start(
        &mut self,
        problem: usize,
        engine: &mut Engine,
        rng: impl FnOnce() -> Rng,
        stamp: Stamp,
        now: f64,
    ) -> Result<Option<Started>> {
        let ready = self.ready(problem, now);
        let unfinished = &mut self.problems[problem].unfinished;
        let reissued = unfinished.iter().position(|(_, lane)| ready.contains(lane));
        let (trial, lane) = match reissued.and_then(|place| unfinished.remove(place)) {
            Some(reissued) => reissued,
            None => match self.propose(problem, engine, &ready, rng, now)? {
                Some((proposal, lane)) => (engine.start(&proposal, stamp)?, lane),
                None => {
                    self.set_aside(problem);
                    return Ok(None);
                }
            },
        };
        let (parent, purpose) = (engine.trials().get(trial).parent, Purpose::Generate(Some(trial)));
        self.begin(problem, engine, (parent, lane, purpose), stamp.at, now).map(Some)
    }

    fn propose(
        &self,
        index: usize,
        engine: &mut Engine,
        ready: &Lanes,
        rng: impl FnOnce() -> Rng,
        now: f64,
    ) -> Result<Option<(Proposal, Lane)>> {
        let (problem, gate) = (&self.problems[index], &self.gate);
        let advice = self.choice.advice(index).filter(|it| ready.contains(&it.action));
        let Some(&first) = ready.first() else { return Ok(None) };
        if problem.patience.is_in_doubt() {
            return Ok(Some((Proposal::draft(engine.intern(gate.name(first))), first)));
        }
        // What its rivals have spent must not steer a search.
        let mut horizon = if problem.is_level { Horizon::ENDLESS } else { gate.horizon(now) };
        let own_left = problem.goal.budget - f64::from(problem.used);
        horizon.calls_left = horizon.calls_left.min(own_left);
        horizon.share_left = horizon.share_left.min(own_left / problem.goal.budget);
        engine.set_horizon(horizon);
        // A fixed rule waits for the action that it wants, or a short pause would rewrite its plan.
        let mut offered = ready.clone();
        if let Some(advice) = advice {
            offered.retain(|lane| *lane == advice.action);
        } else if !engine.config().is_random() {
            offered = problem.candidates(gate);
            offered.retain(|lane| ready.contains(lane) || !gate.is_worn_out(*lane));
        }
        let names: SmallVec<[&str; 8]> = offered.iter().map(|&lane| gate.name(lane)).collect();
        engine.offer(&names)?;
        if problem.running > 0 && !engine.has_free_slot() {
            return Ok(None);
        }
        let mut proposal = engine.propose(&mut rng())?;
        if let Some(advice) = advice {
            proposal = learning::steer(engine, proposal, advice.kind);
        }
        let lane = offered[engine.actions().place(proposal.action).unwrap_or(0)];
        Ok(ready.contains(&lane).then_some((proposal, lane)))
    }

    /// Starts a call that the caller has chosen, of an action that is ready.
    pub fn begin(
        &mut self,
        problem: usize,
        engine: &mut Engine,
        (parent, lane, purpose): (NodeId, Lane, Purpose),
        at: Micros,
        now: f64,
    ) -> Result<Started> {
        let action = engine.intern(self.gate.name(lane));
        let call = engine.start_call(CallStart { action, parent, purpose, at })?;
        self.tickets += 1;
        let started = Started { ticket: self.tickets, problem, lane, call, parent, purpose };
        let is_scoring = matches!(purpose, Purpose::Score(_));
        let pass = self.gate.start(lane, purpose, parent != NodeId::ROOT && !is_scoring, now);
        let live = Live { started, pass, standing: Standing::OnTime, spending: None };
        self.live.insert(started.ticket, live);
        if pass.allowance.is_finite() && !self.gate.account(lane).is_plain() {
            engine.apply(&Event::Bound(Bound {
                call,
                unreported: pass.allowance,
                needed: None,
            }))?;
        }
        if is_scoring {
            return Ok(started);
        }
        let own = &mut self.problems[problem];
        own.used += 1;
        own.running += 1;
        if own.patience.is_in_doubt() && purpose.is_proposal() {
            own.patience.set_drafted(lane, true);
        }
        if let Some(rescoring) = &mut own.rescoring {
            rescoring.start(parent, purpose, now);
            self.review_soon(problem);
        }
        self.choice.started(&started, &self.problems[problem]);
        Ok(started)
    }

    /// Why a problem is over, given that no call is running on time. `None` if it is worth waiting.
    pub fn problem_stop(&self, index: usize, now: f64) -> Option<Stop> {
        let (problem, gate) = (&self.problems[index], &self.gate);
        if let Some(scorer) = &problem.scorer {
            if !scorer.held.is_empty() {
                return self.scoring_stop(true, now);
            }
            if scorer.is_behind() && problem.stop() == Some(Stop::Scoring) {
                return self.scoring_stop(false, now);
            }
        }
        if problem.rescoring.as_ref().is_some_and(|it| it.examining.is_some() && it.is_held_up) {
            return self.scoring_stop(false, now);
        }
        let stop = match (problem.stop(), gate.limit_reached(now)) {
            (Some(Stop::Scoring), shared) => return shared,
            (Some(Stop::Failing), _) if problem.validity() == Validity::Unchecked => {
                Some(Stop::Failing)
            }
            (Some(Stop::TargetScore), _) => Some(Stop::TargetScore),
            (own, shared) => shared.or(own),
        };
        let stop = stop.or_else(|| {
            if let Some(rescoring) = problem.rescoring.as_ref().filter(|it| it.is_held_up) {
                return gate.is_worn_out(rescoring.lane).then_some(Stop::Refused);
            }
            let lanes = problem.candidates(gate);
            if problem.affordable(gate).is_empty() {
                Some(Stop::MaxCost)
            } else if lanes.is_empty() {
                Some(Stop::Failing)
            } else {
                lanes.iter().all(|&lane| gate.is_worn_out(lane)).then_some(Stop::Refused)
            }
        });
        // The failures may be no more than slow calls.
        stop.filter(|&stop| stop != Stop::Failing || gate.overdue() == 0)
    }

    /// Whether nothing is running on time, and nothing more will start.
    pub fn is_over(&self, now: f64) -> bool {
        self.gate.running() == 0
            && (0..self.problems.len()).all(|index| self.problem_stop(index, now).is_some())
    }
}
