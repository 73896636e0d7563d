//! Entering calls into the history.

use std::borrow::Cow;

use super::Engine;
use crate::calls::{CallEnd, CallStart, CallStatus, Purpose, Receipt};
use crate::error::Result;
use crate::history::Event;
use crate::ids::{CallIndex, NodeId, TrialIndex};
use crate::objective::scored;
use crate::trials::Status;

impl Engine {
    pub fn start_call(&mut self, start: CallStart) -> Result<CallIndex> {
        self.apply(&Event::Call(start))?;
        Ok(CallIndex(self.calls.starts().len() as u32 - 1))
    }

    pub fn end_call(&mut self, end: &CallEnd) -> Result<()> {
        self.apply(&Event::CallEnd(Cow::Borrowed(end)))
    }

    /// Records a call that the user made for a trial which has ended.
    pub fn record_trial(&mut self, trial: TrialIndex, receipt: Receipt) -> Result<()> {
        let record = *self.trials.get(trial);
        let call = self.start_call(CallStart {
            action: record.action,
            parent: record.parent,
            purpose: Purpose::Generate(Some(trial)),
            at: record.asked_at,
        })?;
        let node = record.node();
        let told = node.map(|node| self.tree.score(node)).or(self.history.discarded_score(trial));
        let score = told.and_then(scored);
        let failed = told.is_none() || self.history.reason(trial).is_some();
        let status = if failed { CallStatus::Failed } else { CallStatus::of_answer(score) };
        self.end_call(&CallEnd { call, status, at: record.ended_at, score, node, receipt })
    }

    /// How many proposals were started on a node. They are counted only when someone asks.
    pub fn proposals_on(&mut self, node: NodeId) -> u32 {
        let (counts, seen) = &mut self.proposal_counts;
        counts.resize(self.tree.size() as usize, 0);
        for start in &self.calls.starts()[*seen..] {
            counts[start.parent.index()] += u32::from(start.purpose.is_proposal());
        }
        *seen = self.calls.starts().len();
        counts[node.index()]
    }

    /// By trial, the last call made for it.
    pub fn calls_by_trial(&self) -> Vec<Option<CallIndex>> {
        let mut last = vec![None; self.trials.count() as usize];
        for call in self.calls.all() {
            if let Purpose::Generate(Some(trial)) = self.calls.start(call).purpose {
                last[trial.index()] = Some(call);
            }
        }
        last
    }

    /// The trials that were ended by `tell` or `fail`, outside the runner, and have no record.
    pub fn unrecorded_trials(&self) -> Vec<TrialIndex> {
        let trials = (0..).map(TrialIndex).zip(self.calls_by_trial());
        let unrecorded = trials.filter(|&(trial, call)| {
            let record = self.trials.get(trial);
            match record.node() {
                Some(node) => self.calls.maker(node).is_none(),
                None => record.status == Status::Invalid && call.is_none(),
            }
        });
        unrecorded.map(|(trial, _)| trial).collect()
    }

    pub fn record_told_trials(&mut self) -> Result<()> {
        self.unrecorded_trials().into_iter().try_for_each(|trial| {
            let receipt = self.history.reason(trial).map(Receipt::of_error);
            self.record_trial(trial, receipt.unwrap_or_default())
        })
    }
}
