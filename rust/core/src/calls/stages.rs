//! A staged call is a proposal and its first scoring. They are stored as separate calls, since
//! each has its own price, pace and fate, and users read them as one record.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::{CallEnd, CallStatus, Calls, Details, Purpose, Receipt, Role};
use crate::ids::{CallIndex, Link, NodeId};
use crate::pieces::Text;

#[derive(Default)]
pub(super) struct Stages {
    /// The calls of `Role::First`, in order. They have no record of their own.
    first_scorings: Vec<CallIndex>,
    /// By proposal, its latest scoring.
    latest: Vec<Link>,
    /// By scoring that is a retry, the one before it.
    earlier: FxHashMap<CallIndex, CallIndex>,
    /// By node, the last call of `Role::Anew` that gave a verdict.
    pub anew: FxHashMap<NodeId, CallIndex>,
}

impl Stages {
    pub fn start(&mut self, proposal: CallIndex, scoring: CallIndex) {
        self.first_scorings.push(scoring);
        self.earlier.extend(self.latest(proposal).map(|earlier| (scoring, earlier)));
        self.latest.resize(self.latest.len().max(proposal.index() + 1), Link::NONE);
        self.latest[proposal.index()] = Some(scoring.0).into();
    }

    fn latest(&self, proposal: CallIndex) -> Option<CallIndex> {
        self.latest.get(proposal.index())?.get().map(CallIndex)
    }
}

impl Calls {
    /// How the scorings of a stored answer have ended, the latest first.
    pub fn scorings(&self, proposal: CallIndex) -> impl Iterator<Item = &CallEnd> {
        let earlier = |scoring: &CallIndex| self.stages.earlier.get(scoring).copied();
        std::iter::successors(self.stages.latest(proposal), earlier).filter_map(|it| self.end(it))
    }

    /// The last scoring of a stored answer that either gave a score or failed.
    pub(super) fn verdict(&self, proposal: CallIndex) -> Option<&CallEnd> {
        self.scorings(proposal).find(|end| end.status.success().is_some())
    }

    /// Whether the call gave an answer that the scorer has yet to judge.
    pub fn is_waiting(&self, call: CallIndex) -> bool {
        self.end(call).is_some_and(|end| end.status == CallStatus::Waiting)
            && !self.verdict(call).is_some_and(|end| end.status.is_answer())
    }

    pub fn waiting(&self) -> Vec<CallIndex> {
        let count = self.total().waiting as usize;
        let mut waiting: Vec<_> =
            self.all().rev().filter(|&call| self.is_waiting(call)).take(count).collect();
        waiting.reverse();
        waiting
    }

    /// How a call stands, with both of its stages. `None` while its first runs.
    pub fn outcome(&self, call: CallIndex) -> Option<Cow<'_, CallEnd>> {
        let own = self.end(call)?;
        let Some(scoring) = self.scoring_receipt(call) else { return Some(Cow::Borrowed(own)) };
        let CallEnd { status, at, score, node, .. } = *self.verdict(call).unwrap_or(own);
        let mut receipt = own.receipt.followed_by(&scoring);
        if let Some(details) = receipt.details.as_mut().filter(|_| status.is_answer()) {
            details.answer.take_if(|_| node.is_some());
            details.error.take_if(|_| status != CallStatus::Waiting);
        }
        Some(Cow::Owned(CallEnd { call, status, at, score, node, receipt }))
    }

    /// All that the second stage of a call has reported, if it has had one.
    pub fn scoring_receipt(&self, call: CallIndex) -> Option<Receipt> {
        let receipts = self.scorings(call).map(|end| end.receipt.clone());
        receipts.reduce(|later, earlier| earlier.followed_by(&later))
    }

    /// What one of `ends` means for a record. `None` if the record still awaits its outcome.
    pub fn outcome_of<'a>(&'a self, end: &'a CallEnd) -> Option<Cow<'a, CallEnd>> {
        match self.start(end.call).purpose {
            Purpose::Score(Role::First(proposal)) => {
                self.verdict(proposal).filter(|&verdict| std::ptr::eq(verdict, end))?;
                self.outcome(proposal)
            }
            _ => (end.status != CallStatus::Waiting).then_some(Cow::Borrowed(end)),
        }
    }

    /// The metrics and notes of the call that made a node, and over them those of a newer score.
    pub fn details(&self, node: NodeId) -> Option<Details> {
        let made = self.maker(node).and_then(|call| self.outcome(call));
        let anew = self.stages.anew.get(&node).and_then(|&call| self.end(call));
        let details = [made.as_deref(), anew].into_iter().flatten();
        let details = details.filter_map(|end| end.receipt.details.as_deref().cloned());
        details.reduce(|earlier, later| earlier.followed_by(&later))
    }

    /// The note "feedback" of the call that gave a node its score.
    pub fn feedback(&self, node: NodeId) -> Option<String> {
        let end = match self.stages.anew.get(&node) {
            Some(&call) => self.end(call),
            None => self.maker(node).and_then(|call| self.verdict(call).or(self.end(call))),
        };
        // That of one example says little of the answer.
        end.filter(|_| self.example_sets().is_none())?.remark()
    }

    /// How many records the calls before this one have, which is the number of its own.
    pub fn record_number(&self, call: CallIndex) -> u32 {
        call.0 - self.stages.first_scorings.partition_point(|&it| it < call) as u32
    }

    /// The calls that have records, from the one with this number on.
    pub fn records_from(&self, number: u32) -> impl Iterator<Item = CallIndex> {
        let merged = &self.stages.first_scorings;
        // The `n`-th merged call has `merged[n] - n` records before it.
        let (mut low, mut high) = (0, merged.len());
        while low < high {
            let middle = low.midpoint(high);
            if merged[middle].0 - middle as u32 <= number {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        let calls = (number.saturating_add(low as u32)..self.starts.len() as u32).map(CallIndex);
        calls.filter(|&call| !matches!(self.start(call).purpose, Purpose::Score(Role::First(_))))
    }
}

impl CallEnd {
    /// Its note "feedback", or else its error.
    pub fn remark(&self) -> Option<String> {
        #[derive(serde::Deserialize)]
        struct Notes {
            feedback: Option<String>,
        }
        let details = self.receipt.details.as_ref()?;
        let notes =
            details.notes.as_ref().and_then(|it| serde_json::from_str::<Notes>(&it.read()).ok());
        notes.and_then(|notes| notes.feedback).or_else(|| details.error.clone())
    }
}

impl Receipt {
    fn followed_by(&self, later: &Self) -> Self {
        let sum = |one: Option<f64>, other: Option<f64>| {
            one.zip(other).map(|(one, other)| (one + other).min(f64::MAX)).or(one).or(other)
        };
        let is_whole = self.whole_cost().is_some() && later.whole_cost().is_some();
        let details = match (&self.details, &later.details) {
            (Some(own), Some(later)) => Some(own.followed_by(later).into()),
            (own, later) => own.clone().or_else(|| later.clone()),
        };
        Self {
            // A free stage does not make an unknown bill known.
            cost: sum(self.cost, later.cost).filter(|&cost| self.cost.is_some() || cost > 0.0),
            cost_is_partial: !is_whole,
            input_tokens: self.input_tokens.saturating_add(later.input_tokens),
            output_tokens: self.output_tokens.saturating_add(later.output_tokens),
            seconds: sum(self.seconds, later.seconds),
            details,
        }
    }
}

impl Details {
    fn followed_by(&self, later: &Self) -> Self {
        let [notes, later_notes] = [self, later].map(|it| it.notes.as_ref().map(Text::read));
        Self {
            error: later.error.clone().or_else(|| self.error.clone()),
            answer: self.answer.clone(),
            metrics: join_objects(self.metrics.as_deref(), later.metrics.as_deref()),
            notes: join_objects(notes.as_deref(), later_notes.as_deref()).map(Text::from),
        }
    }
}

/// Joins two JSON objects, neither empty. Readers take the later of two equal keys.
fn join_objects(first: Option<&str>, second: Option<&str>) -> Option<String> {
    let opened = first.and_then(|it| it.strip_suffix('}'));
    let joined = opened.zip(second.and_then(|it| it.strip_prefix('{')));
    joined
        .map(|(first, second)| format!("{first},{second}"))
        .or(first.or(second).map(str::to_owned))
}
