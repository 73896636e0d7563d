//! One problem's scorer: the work that earlier runs left for it, and whether it works at all.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Live;
use crate::calls::{CallEnd, CallStatus, Role, SCORING_ACTION};
use crate::engine::Engine;
use crate::error::Result;
use crate::gate::{Patience, Stop};
use crate::history::Event;
use crate::ids::{CallIndex, NodeId};
use crate::noise::{Stored, StoredExamples, StoredScores};

/// After this many failures on the leader, the scorer is tried on another answer.
const FAILURES_ON_LEADER: u32 = 2;

/// What the caller says of a problem's scorer.
#[derive(Default)]
pub struct Declaration {
    /// A digest of all that its scores depend on, or empty if only running it can tell.
    pub settings: String,
    /// The actions whose answers it cannot score.
    pub foreign_actions: Vec<String>,
    /// Whether it takes answers that have no score, as a function for measuring again need not.
    pub takes_any_answer: bool,
    /// Whether the stored scores were given on other examples, or on none.
    pub has_new_examples: bool,
    /// The waiting answers that are at hand.
    pub waiting: Vec<CallIndex>,
}

/// Whether the scores that were stored are the ones that this scorer gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Validity {
    Valid,
    Unchecked,
    /// They were not, and this many answers have lost theirs.
    Retired(usize),
}

struct Check {
    /// The nodes that it speaks for, best first.
    nodes: Vec<NodeId>,
    leader: NodeId,
    /// If the scorer fails on the leader and works on this one, it has changed.
    runner_up: Option<NodeId>,
    stored: Stored,
    fresh: Vec<Option<f64>>,
    failures: u32,
}

impl Check {
    /// `None` if the scorer has failed on all that there is to try.
    fn subject(&self) -> Option<NodeId> {
        match self.failures {
            ..FAILURES_ON_LEADER => Some(self.leader),
            FAILURES_ON_LEADER => self.runner_up,
            _ => None,
        }
    }
}

#[derive(Default)]
pub struct Scorer {
    settings: String,
    check: Option<Check>,
    retired: usize,
    /// The nodes that lack a score, best first.
    lacking: VecDeque<NodeId>,
    /// Its running calls of `Role::Check` and `Role::Anew`, for which proposals wait.
    revising: u32,
    /// Waiting answers that hold no place: those of earlier runs, and those tried again.
    backlog: VecDeque<CallIndex>,
    /// Each answer that it fails on is tried once more, when it has worked on another.
    to_retry: Vec<CallIndex>,
    retried: FxHashSet<CallIndex>,
    /// The proposals of this run whose answers have had no verdict.
    pub(super) held: FxHashMap<CallIndex, Live>,
    pub patience: Patience,
    /// Old answers may be at fault themselves, so only a new one can show that it is broken.
    has_failed_on_new: bool,
    has_worked: bool,
    /// It is in the run's queue of scorers with work.
    pub(super) is_listed: bool,
}

impl Scorer {
    pub fn resume(engine: &mut Engine, declared: Declaration) -> Result<Self> {
        let mut scorer = Self { settings: declared.settings.clone(), ..Self::default() };
        scorer.backlog = declared.waiting.iter().copied().collect();
        let nodes = own_nodes(engine, &declared);
        let stored = engine.history().scorer_settings();
        let is_declared = !stored.is_empty() && !scorer.settings.is_empty();
        let has_scores = !engine.calls().starts().is_empty();
        if (is_declared && stored != scorer.settings) || (declared.has_new_examples && has_scores) {
            scorer.retire(engine, &nodes)?;
        } else if !is_declared || is_free(engine) {
            scorer.check = check_of(engine, &nodes);
        }
        if declared.takes_any_answer {
            // With examples, the score that a start was given says nothing of any one of them.
            let has_examples = engine.calls().example_sets().is_some();
            let is_unscored_start = |&&node: &&NodeId| {
                (has_examples || engine.tree().merit(node).is_none()) && !was_judged(engine, node)
            };
            let starts: Vec<_> = nodes.iter().filter(is_unscored_start).copied().collect();
            if !starts.is_empty() {
                engine.apply(&Event::Retire(starts.into()))?;
            }
        }
        scorer.list_lacking(engine);
        // Settings that are on record vouch for the scores, so new ones wait for the check.
        if scorer.check.is_none() || scorer.settings.is_empty() {
            scorer.record_settings(engine)?;
        }
        Ok(scorer)
    }

    fn record_settings(&self, engine: &mut Engine) -> Result<()> {
        if engine.history().scorer_settings() == self.settings {
            return Ok(());
        }
        engine.apply(&Event::Scorer(self.settings.as_str().into()))
    }

    fn retire(&mut self, engine: &mut Engine, nodes: &[NodeId]) -> Result<()> {
        engine.apply(&Event::Retire(nodes.into()))?;
        self.retired = nodes.len();
        self.list_lacking(engine);
        Ok(())
    }

    fn list_lacking(&mut self, engine: &Engine) {
        self.lacking = engine.history().lacking_scores().into();
        self.lacking.retain(|&node| !engine.calls().is_closed(node));
    }

    pub fn validity(&self) -> Validity {
        match (&self.check, self.retired) {
            (Some(_), _) => Validity::Unchecked,
            (None, 0) => Validity::Valid,
            (None, count) => Validity::Retired(count),
        }
    }

    /// The call to make next, and the node that it is given.
    pub fn next(&self, engine: &Engine) -> Option<(Role, NodeId)> {
        if let Some(check) = &self.check {
            return check.subject().filter(|_| self.revising == 0).map(|node| (Role::Check, node));
        }
        let anew = self.lacking.front().filter(|_| !self.patience.is_in_doubt());
        let first = |&call: &CallIndex| (Role::First(call), engine.calls().start(call).parent);
        anew.map(|&node| (Role::Anew, node)).or_else(|| self.backlog.front().map(first))
    }

    pub fn example_to_check(&self) -> Option<u32> {
        let check = self.check.as_ref()?;
        let Stored::Examples(examples) = &check.stored else { return None };
        examples.example(check.fresh.len())
    }

    /// Takes what `next` gave.
    pub fn start(&mut self, role: Role) {
        match role {
            Role::First(_) => drop(self.backlog.pop_front()),
            Role::Anew => drop(self.lacking.pop_front()),
            _ => {}
        }
        self.revising += u32::from(matches!(role, Role::Check | Role::Anew));
    }

    /// Why no answer may be proposed, while `running` calls of the problem are.
    pub fn stop(&self, running: u32) -> Option<Stop> {
        let is_in_doubt = self.patience.is_in_doubt();
        if self.check.as_ref().is_some_and(|check| check.subject().is_none()) {
            Some(Stop::Failing)
        } else if self.is_behind() {
            Some(Stop::Scoring)
        } else if is_in_doubt && self.has_failed_on_new {
            Some(Stop::Failing)
        } else {
            (is_in_doubt && running > 0).then_some(Stop::Scoring)
        }
    }

    /// Whether it has work that comes before any new answer.
    pub fn is_behind(&self) -> bool {
        self.is_revising() || !self.backlog.is_empty()
    }

    /// Whether the scores of the tree are still in question.
    pub fn is_revising(&self) -> bool {
        self.check.is_some()
            || self.revising > 0
            || (!self.lacking.is_empty() && !self.patience.is_in_doubt())
    }

    /// `end` is on record. A call that was turned away is made again.
    pub(super) fn end(
        &mut self,
        engine: &mut Engine,
        (role, live): (Role, &Live),
        end: &CallEnd,
        was_refused: bool,
    ) -> Result<()> {
        let (node, on_time) = (live.started.parent, live.is_on_time());
        self.revising -= u32::from(on_time && matches!(role, Role::Check | Role::Anew));
        match (role, end.status.success().filter(|_| !was_refused)) {
            (_, Some(true)) => self.worked(),
            (_, _) if !on_time => return Ok(()),
            (Role::First(call), None) if !self.held.contains_key(&call) => {
                self.backlog.push_front(call);
            }
            (Role::Anew, None) => self.lacking.push_front(node),
            (_, None) => return Ok(()),
            (_, Some(false)) => self.failed(role, end.status),
        }
        if role == Role::Check { self.checked(engine, node, end) } else { Ok(()) }
    }

    fn worked(&mut self) {
        self.patience.answered();
        (self.has_worked, self.has_failed_on_new) = (true, false);
        self.backlog.extend(self.to_retry.drain(..));
    }

    fn failed(&mut self, role: Role, status: CallStatus) {
        let is_new = matches!(role, Role::First(call) if self.held.contains_key(&call));
        self.has_failed_on_new |= is_new;
        if is_new || !self.has_worked {
            self.patience.failed();
        }
        // One that is overdue may yet return.
        if let (Role::First(call), CallStatus::Failed) = (role, status)
            && self.retried.insert(call)
        {
            self.to_retry.push(call);
        }
    }

    fn checked(&mut self, engine: &mut Engine, node: NodeId, end: &CallEnd) -> Result<()> {
        let Some(check) = &mut self.check else { return Ok(()) };
        let has_changed = if !end.status.is_answer() {
            check.failures += 1;
            None
        } else if node == check.leader {
            check.fresh.push(end.score.map(|score| engine.tree().objective().merit(score)));
            check.stored.differ_from(&check.fresh)
        } else {
            Some(true)
        };
        let Some(check) = self.check.take_if(|_| has_changed.is_some()) else { return Ok(()) };
        if has_changed == Some(true) {
            self.retire(engine, &check.nodes)?;
        }
        self.record_settings(engine)
    }
}

/// Then a check costs nothing, and may see what the settings do not say.
fn is_free(engine: &mut Engine) -> bool {
    let action = engine.intern(SCORING_ACTION);
    engine.calls().account(action).highest_cost == 0.0
}

/// The nodes that this scorer answers for: those with scores best first, and then the others.
fn own_nodes(engine: &mut Engine, declared: &Declaration) -> Vec<NodeId> {
    let size = engine.tree().size() as usize;
    let mut nodes: Vec<_> = engine.best(engine.mark(), size).into_iter().map(|it| it.0).collect();
    let (tree, names) = (engine.tree(), engine.actions().names());
    if declared.takes_any_answer {
        nodes.extend(engine.history().lacking_scores());
        let listed: FxHashSet<_> = nodes.iter().copied().collect();
        nodes.extend(tree.nodes_from(NodeId(1)).rev().filter(|node| !listed.contains(node)));
    }
    nodes.retain(|&node| {
        let maker = engine.calls().maker(node).map(|call| engine.calls().start(call).action);
        let action = tree.action(node).or(maker);
        action.is_none_or(|action| !declared.foreign_actions.contains(&names[action.index()]))
    });
    nodes
}

/// Whether a scorer has seen the node, or is due to. A start with no score has not been seen.
fn was_judged(engine: &Engine, node: NodeId) -> bool {
    engine.calls().maker(node).is_some()
        || engine.tree().action(node).is_some()
        || engine.history().was_retired(node)
}

/// `None` if no score was given in an earlier run.
fn check_of(engine: &mut Engine, nodes: &[NodeId]) -> Option<Check> {
    let is_subject = |&&node: &&NodeId| {
        let has_verdict = engine.tree().merit(node).is_some() || was_judged(engine, node);
        has_verdict && !engine.calls().is_closed(node) && !engine.history().lacks_score(node)
    };
    let mut subjects = nodes.iter().filter(is_subject).copied();
    let (leader, runner_up) = (subjects.next()?, subjects.next());
    if engine.calls().starts().is_empty() {
        return None;
    }
    let stored = stored_scores(engine, leader, nodes.len() as u32)?;
    Some(Check { nodes: nodes.to_vec(), leader, runner_up, stored, fresh: Vec::new(), failures: 0 })
}

fn stored_scores(engine: &mut Engine, leader: NodeId, rivals: u32) -> Option<Stored> {
    if engine.calls().example_sets().is_some() {
        let estimates = engine.estimates(engine.mark());
        let met = estimates.examples_met(leader).filter_map(|(it, merit)| Some((it, merit?)));
        let stored = StoredExamples::new(&met.collect::<Vec<_>>(), estimates.noise_on_examples()?);
        return stored.map(Stored::Examples);
    }
    let (calls, objective) = (engine.calls(), engine.tree().objective());
    let repeats = calls.measurements().iter().filter(|it| it.node == leader);
    let scores = engine.tree().merit(leader).into_iter();
    let scores: Vec<_> =
        scores.chain(repeats.filter_map(|it| Some(objective.merit(it.score?)))).collect();
    let has_repeats = !calls.measurements().is_empty();
    let error = has_repeats.then(|| engine.estimate(engine.mark(), leader).error).flatten();
    let noise =
        error.filter(|&error| error > 0.0).map(|error| error * (scores.len() as f64).sqrt());
    Some(Stored::Scores(StoredScores { scores, noise, rivals }))
}
