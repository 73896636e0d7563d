//! Checks each event whole, and then commits it. Live calls and stored data both come through here.

use ulid::Ulid;

use super::Engine;
use crate::MAX_COUNT;
use crate::error::{Error, Result};
use crate::history::Event;
use crate::ids::{ActionId, NodeId, TrialIndex};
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
            Event::Discard { .. } | Event::Charge { .. } => {}
            Event::Add { parent, action, score, .. } => {
                self.tree.push(parent, action, without_negative_zero(score), None);
            }
        }
        Ok(())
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
                self.config.check_score(score)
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
                self.config.check_score(score)
            }
            Event::Add { parent, action, score, .. } => {
                self.check_origin(parent, action)?;
                self.config.check_score(score)
            }
        }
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
