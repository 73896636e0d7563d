//! Checks each event whole, and then commits it. Live calls and stored data both come through here.

use ulid::Ulid;

use super::Engine;
use crate::MAX_COUNT;
use crate::calls::{Bound, CallEnd, CallStart, CallStatus, ExampleSets, Purpose, Role};
use crate::error::{Error, Result};
use crate::history::Event;
use crate::ids::{ActionId, CallIndex, NodeId, TrialIndex};
use crate::leaders::Leaders;
use crate::objective::{Objective, UNSCORED};
use crate::queue::Slots;
use crate::trials::{Micros, Status};

/// Keeps every index within a `u32`.
const MAX_EVENTS: u32 = 4_000_000_000;
/// The end of the year 9999, past which ISO 8601 text has no form.
const LAST_INSTANT: Micros = 253_402_300_799_999_999;

impl Engine {
    /// The only way that a search changes.
    #[inline]
    pub fn apply(&mut self, event: &Event) -> Result<()> {
        self.check(event)?;
        self.history.record(event, NodeId(self.tree.size()));
        match *event {
            Event::Plan { replace, ref slots } => self.queue.plan(slots, replace),
            Event::Ask { parent, action, at, entropy, ref imported_id } => {
                let entry = self.queue.claim(parent, action).map_or(u32::MAX, |it| it as u32);
                let trial = self.trials.start(parent, action, at, entropy, entry);
                if let Some(Ok(id)) = imported_id.as_deref().map(Ulid::from_string) {
                    self.trials.set_imported_id(trial, id);
                }
            }
            Event::Tell { trial, score, at } => self.complete(trial, score, at),
            Event::Fail { trial, at, .. } => {
                if let Some(entry) = self.queue_entry(trial) {
                    self.queue.release(entry);
                }
                self.trials.end(trial, at, None);
            }
            Event::Discard { .. } | Event::Answers(_) | Event::Scorer(_) => {}
            Event::Retire(ref nodes) => self.retire(nodes),
            Event::Examples(sets) => {
                self.calls.set_examples(sets);
                self.forget_what_scores_taught();
            }
            Event::NextExample(example) => self.calls.set_next_example(example),
            Event::Charge { action, amount } => self.calls.charge(action, amount),
            Event::Call(start) => self.calls.push_start(start),
            Event::Bound(bound) => self.calls.push_bound(bound),
            Event::CallEnd(ref end) => {
                self.calls.push_end(end, self.tree.size());
                let start = *self.calls.start(end.call);
                let is_anew =
                    matches!(start.purpose, Purpose::Score(Role::Anew | Role::Example(_)));
                if is_anew && end.status.is_answer() {
                    self.score_anew(start.parent, end.score.unwrap_or(UNSCORED));
                }
            }
            Event::Aim(objective) => {
                self.tree.set_objective(objective);
                self.forget_what_scores_taught();
            }
            Event::Add { parent, action, score, .. } => {
                self.tree.push(parent, action, without_negative_zero(score), None);
            }
        }
        Ok(())
    }

    fn forget_what_scores_taught(&mut self) {
        (self.policy, self.observed, self.noisy) = (None, 1, None);
    }

    fn retire(&mut self, nodes: &[NodeId]) {
        for &node in nodes {
            self.history.retire(node, self.tree.score(node));
            self.tree.set_score(node, UNSCORED);
        }
        self.calls.forget_measurements(|node| self.history.lacks_score(node));
        self.leaders = Leaders::default();
        self.forget_what_scores_taught();
    }

    fn score_anew(&mut self, node: NodeId, score: f64) {
        if self.history.score_anew(node) {
            self.tree.set_score(node, without_negative_zero(score));
            self.leaders.admit(&self.tree, node);
            self.forget_what_scores_taught();
        }
    }

    fn complete(&mut self, trial: TrialIndex, score: f64, at: Micros) {
        let entry = self.queue_entry(trial);
        let record = self.trials.get(trial);
        let score = without_negative_zero(score);
        let node = self.tree.push(record.parent, Some(record.action), score, Some(trial));
        self.trials.end(trial, at, Some(node));
        let Some(entry) = entry else { return };
        if self.queue.fill(entry) {
            let Slots { node, action, .. } = self.queue.entries()[entry].open;
            let mut surplus = self.trials.running().to_vec();
            surplus.retain(|&other| {
                let other = self.trials.get(other);
                other.parent == node && other.action == action
            });
            surplus.sort_unstable();
            surplus.into_iter().for_each(|other| self.trials.end(other, at, None));
        }
    }

    fn queue_entry(&self, trial: TrialIndex) -> Option<usize> {
        let record = self.trials.get(trial);
        let entry = record.queue_entry();
        self.queue.holds(entry, record.parent, record.action).then_some(entry)
    }

    #[inline]
    fn check(&self, event: &Event) -> Result<()> {
        if self.history.length() >= MAX_EVENTS {
            return Err(Error::Full(MAX_EVENTS));
        }
        match *event {
            Event::Plan { ref slots, .. } => slots.iter().try_for_each(|slots| {
                require((1..=MAX_COUNT).contains(&slots.count), "a plan has an impossible size")?;
                self.check_origin(slots.node, Some(slots.action))
            }),
            Event::Ask { parent, action, at, ref imported_id, .. } => {
                let readable =
                    imported_id.as_deref().is_none_or(|id| Ulid::from_string(id).is_ok());
                require(readable, "a trial id is no ULID")?;
                require(at <= LAST_INSTANT, "a time is out of range")?;
                self.check_origin(parent, Some(action))
            }
            Event::Tell { trial, score, at } => {
                self.check_end(trial, at)?;
                self.check_score(score)
            }
            Event::Fail { trial, at, .. } => self.check_end(trial, at),
            Event::Charge { action, amount } => {
                require(amount.is_finite() && amount >= 0.0, "a cost is negative or not finite")?;
                self.check_origin(NodeId::ROOT, Some(action))
            }
            Event::Discard { trial, score } => {
                let first =
                    self.status(trial)? == Status::Invalid && !self.history.has_discard(trial);
                require(first, "a result is discarded twice, or for a valid trial")?;
                self.check_score(score)
            }
            Event::Add { parent, action, score, .. } => {
                self.check_origin(parent, action)?;
                self.check_score(score)
            }
            Event::Answers(ref nodes) => nodes.iter().try_for_each(|&node| {
                self.check_origin(node, None)?;
                let is_scored = node != NodeId::ROOT && self.tree.merit(node).is_some();
                require(is_scored, "an answer is the root, or has no score")
            }),
            Event::Retire(ref nodes) => {
                let are_answers = nodes.iter().all(|node| (1..self.tree.size()).contains(&node.0));
                require(are_answers, "a score is retired that no node has")
            }
            Event::Scorer(_) | Event::NextExample(_) => Ok(()),
            Event::Examples(ExampleSets { training, holdout }) => require(
                (1..=MAX_COUNT).contains(&training.count) && holdout.count <= MAX_COUNT,
                "there are no examples, or too many",
            ),
            Event::Bound(Bound { call, unreported, needed }) => {
                let is_open = call.index() < self.calls.starts().len()
                    && self.calls.end(call).is_none_or(|end| end.status.is_lost());
                require(is_open, "a call that is not running has an allowance")?;
                let is_sum = |amount| (0.0..=f64::MAX).contains(&amount);
                require(is_sum(unreported) && needed.is_none_or(is_sum), "a sum is out of range")
            }
            Event::Aim(objective) => self.check_aim(&objective),
            Event::Call(CallStart { action, parent, purpose, at }) => {
                require(at <= LAST_INSTANT, "a time is out of range")?;
                match purpose {
                    Purpose::Generate(None) => Ok(()),
                    Purpose::Generate(Some(trial)) => self.status(trial).map(drop),
                    Purpose::Measure | Purpose::Score(Role::Repeat) => {
                        let has_score = (1..self.tree.size()).contains(&parent.0)
                            && self.tree.merit(parent).is_some();
                        require(has_score, "a node with no score is measured")
                    }
                    Purpose::Score(Role::First(call)) => self.check_waiting(call),
                    Purpose::Score(_) => require(parent != NodeId::ROOT, "the root is scored"),
                }?;
                self.check_origin(parent, Some(action))
            }
            Event::CallEnd(ref end) => self.check_call_end(end),
        }
    }

    /// NaN passes, as the score of an unscored answer.
    #[inline]
    pub fn check_score(&self, score: f64) -> Result<()> {
        self.tree.objective().check_score(score, self.config.requires_unit_scores())
    }

    pub(super) fn check_all_scores(&self, objective: &Objective, bounded: bool) -> Result<()> {
        let mut scores = self.tree.nodes_from(NodeId(1)).map(|node| self.tree.score(node));
        scores.try_for_each(|score| objective.check_score(score, bounded))
    }

    fn check_aim(&self, objective: &Objective) -> Result<()> {
        objective.check()?;
        if objective.minimize != self.tree.objective().minimize && self.tree.size() > 1 {
            let stored = if objective.minimize { "maximize" } else { "minimize" };
            let message = format!("this search has direction={stored:?}, which cannot change");
            return Err(Error::BadOption(message));
        }
        self.check_all_scores(objective, self.config.requires_unit_scores())
    }

    pub(crate) fn check_call_end(&self, end: &CallEnd) -> Result<()> {
        require(end.call.index() < self.calls.starts().len(), "a call ends that never started")?;
        let is_open = self.calls.end(end.call).is_none_or(|earlier| earlier.status.is_lost());
        require(is_open, "a call ends twice")?;
        let CallStart { purpose, parent, .. } = *self.calls.start(end.call);
        let may_wait = end.status != CallStatus::Waiting || purpose.is_proposal();
        require(may_wait, "a score waits to be scored")?;
        let has_first = !purpose.is_repeat() || self.tree.merit(parent).is_some();
        require(has_first || end.score.is_none(), "a node with no score is measured")?;
        if let Purpose::Score(Role::First(call)) = purpose {
            self.check_waiting(call)?;
        }
        require(end.at <= LAST_INSTANT, "a time is out of range")?;
        require(end.node.is_none_or(|node| node.0 < self.tree.size()), "a call's node is missing")?;
        let amounts = [end.receipt.cost, end.receipt.seconds];
        let sane = amounts.iter().flatten().all(|amount| amount.is_finite() && *amount >= 0.0);
        require(sane, "a cost or a duration is negative or not finite")?;
        require(!end.score.is_some_and(f64::is_nan), "a call's score is not a number")?;
        self.check_score(end.score.unwrap_or(UNSCORED))
    }

    fn check_waiting(&self, call: CallIndex) -> Result<()> {
        let is_waiting = call.index() < self.calls.starts().len() && self.calls.is_waiting(call);
        require(is_waiting, "an answer is scored that does not wait")
    }

    fn check_origin(&self, parent: NodeId, action: Option<ActionId>) -> Result<()> {
        if parent.0 >= self.tree.size() {
            return Err(Error::UnknownNode(parent.expand_idx()));
        }
        let named = action.is_none_or(|action| action.index() < self.actions.names().len());
        require(named, "an action has no name")
    }

    fn check_end(&self, trial: TrialIndex, at: Micros) -> Result<()> {
        require(self.status(trial)? == Status::Running, "a trial ends twice")?;
        require(at <= LAST_INSTANT, "a time is out of range")
    }

    pub(super) fn status(&self, trial: TrialIndex) -> Result<Status> {
        require(trial.0 < self.trials.count(), "a trial was never asked")?;
        Ok(self.trials.get(trial).status)
    }
}

#[inline]
fn require(holds: bool, otherwise: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::damaged(otherwise)) }
}

fn without_negative_zero(score: f64) -> f64 {
    score + 0.0
}
