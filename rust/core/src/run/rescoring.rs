//! One problem's measurements: what they cost beside its answers, and which of them fail.

use rustc_hash::FxHashMap;

use super::Goal;
use crate::calls::{Account, CallStatus, Purpose};
use crate::engine::Engine;
use crate::gate::{Gate, Lane, Patience};
use crate::ids::NodeId;
use crate::noise::{Decision, Situation};

pub const MEASURING_ACTION: &str = "rescore";

/// A measurement's price, in answers, until one has been paid for, and the least that it counts as.
const ASSUMED_PRICE: f64 = 0.5;
const LOWEST_PRICE: f64 = 0.05;
/// A node is left alone after this many measurements in a row give no score, and all nodes are
/// after the second.
const MISSES_PER_NODE: u32 = 2;
const MISSES_IN_ALL: u32 = 16;

/// The time that calls of one kind have taken in this run.
#[derive(Clone, Copy, Default)]
struct Stopwatch {
    /// The sum of the ends, minus that of the starts.
    balance: f64,
    running: u32,
    ended: u32,
}

impl Stopwatch {
    fn mean(&self, now: f64) -> Option<f64> {
        let seconds = self.balance + f64::from(self.running) * now;
        (self.ended > 0 && seconds > 0.0).then(|| seconds / f64::from(self.ended))
    }
}

/// One limit, with an answer as the unit.
#[derive(Clone, Copy)]
struct Allowance {
    left: f64,
    price: Option<f64>,
    is_timed: bool,
}

#[derive(Default)]
pub struct Rescoring {
    pub lane: Lane,
    /// It is in the queue of problems to ask.
    pub(super) is_due: bool,
    /// It keeps what is left for a measurement that cannot start yet.
    pub is_held_up: bool,
    pub patience: Patience,
    running: FxHashMap<NodeId, u32>,
    misses: FxHashMap<NodeId, u32>,
    misses_in_all: u32,
    answer_time: Stopwatch,
    measuring_time: Stopwatch,
}

impl Rescoring {
    pub fn resume(engine: &Engine, lane: Lane) -> Self {
        let (mut rescoring, calls) = (Self { lane, ..Self::default() }, engine.calls());
        for end in calls.ends() {
            // The user may have repaired the function, so its failures are forgotten.
            if calls.start(end.call).purpose == Purpose::Measure && end.status.is_answer() {
                rescoring.count_miss(calls.start(end.call).parent, end.status);
            }
        }
        Self { misses_in_all: 0, ..rescoring }
    }

    fn stopwatch(&mut self, purpose: Purpose) -> &mut Stopwatch {
        if purpose == Purpose::Measure { &mut self.measuring_time } else { &mut self.answer_time }
    }

    pub fn start(&mut self, node: NodeId, purpose: Purpose, now: f64) {
        let stopwatch = self.stopwatch(purpose);
        stopwatch.balance -= now;
        stopwatch.running += 1;
        if purpose == Purpose::Measure {
            *self.running.entry(node).or_default() += 1;
        }
    }

    /// A call has returned or become overdue, whichever was first.
    pub fn end(&mut self, node: NodeId, purpose: Purpose, status: CallStatus, now: f64) {
        let stopwatch = self.stopwatch(purpose);
        stopwatch.balance += now;
        stopwatch.running -= 1;
        stopwatch.ended += u32::from(status.success().is_some());
        if purpose != Purpose::Measure {
            return;
        }
        self.running.entry(node).and_modify(|count| *count -= 1);
        self.running.retain(|_, count| *count > 0);
        match status.success() {
            Some(true) => self.patience.answered(),
            Some(false) => self.patience.failed(),
            None => return,
        }
        self.count_miss(node, status);
    }

    fn count_miss(&mut self, node: NodeId, status: CallStatus) {
        if status == CallStatus::Ok {
            self.misses.remove(&node);
            self.misses_in_all = 0;
        } else {
            *self.misses.entry(node).or_default() += 1;
            self.misses_in_all += 1;
        }
    }

    /// `sharers` is how many problems share the run's limits.
    pub fn decide(
        &self,
        engine: &mut Engine,
        gate: &Gate,
        goal: Goal,
        sharers: f64,
        now: f64,
    ) -> Decision {
        if self.misses_in_all >= MISSES_IN_ALL {
            return Decision::Answer;
        }
        let action = engine.intern(MEASURING_ACTION);
        let (all, measuring) = (engine.calls().total(), engine.calls().account(action));
        let Allowance { left, price, is_timed } =
            self.nearest_limit(gate, goal, (&all, &measuring), sharers, now);
        let price = price.unwrap_or(ASSUMED_PRICE).max(LOWEST_PRICE);
        let target = goal.target_score.map(|score| engine.tree().objective().merit(score));
        let (estimates, calls) = engine.estimates_and_calls(engine.mark());
        let can_measure = |node| {
            self.misses.get(&node).is_none_or(|&misses| misses < MISSES_PER_NODE)
                && !calls.is_barred(node, action)
        };
        estimates.decide(&Situation {
            price,
            spent: f64::from(all.used() - measuring.used()) + price * f64::from(measuring.used()),
            left,
            is_timed,
            is_shared: sharers > 1.0 && left < goal.budget - f64::from(all.used()),
            answers_running: self.answer_time.running,
            measuring: &self.running,
            can_measure: &can_measure,
            target,
        })
    }

    fn nearest_limit(
        &self,
        gate: &Gate,
        goal: Goal,
        (all, measuring): (&Account, &Account),
        sharers: f64,
        now: f64,
    ) -> Allowance {
        let horizon = gate.horizon(now);
        let calls_left = (horizon.calls_left / sharers).min(goal.budget - f64::from(all.used()));
        let calls = Allowance { left: calls_left, price: Some(1.0), is_timed: false };

        let answers = all.answers - measuring.answers;
        // This takes in what their first scores cost.
        let answer_cost = (all.cost - measuring.cost) / f64::from(answers);
        let money = (answers > 0 && answer_cost > 0.0).then(|| Allowance {
            left: horizon.money_left / answer_cost / sharers,
            price: gate.account(self.lane).price().map(|cost| cost / answer_cost),
            is_timed: false,
        });

        let workers = f64::from(gate.limits().concurrency);
        let time = self.answer_time.mean(now).map(|seconds| Allowance {
            // The answers on the other workers must come back in time to be measured.
            left: ((gate.deadline() - now) / seconds * workers - (workers - 1.0)).max(0.0)
                / sharers,
            price: self.measuring_time.mean(now).map(|it| it / seconds),
            is_timed: true,
        });
        money
            .into_iter()
            .chain(time)
            .fold(calls, |nearest, it| if it.left < nearest.left { it } else { nearest })
    }
}
