//! One problem's measurements: what they cost beside its answers, and which of them fail.

use rustc_hash::FxHashMap;

use super::Goal;
use super::examining::Examining;
use crate::calls::{Account, CallStatus, Purpose};
use crate::engine::Engine;
use crate::gate::{Gate, Lane, Patience};
use crate::ids::NodeId;
use crate::noise::{Decision, Situation};

pub const MEASURING_ACTION: &str = "rescore";

/// A measurement's price, in answers, until one has been paid for, and the least that it counts as.
const ASSUMED_PRICE: f64 = 0.5;
const LOWEST_PRICE: f64 = 0.05;
/// Measuring ends after this many in a row have given no score.
const MISSES_IN_ALL: u32 = 16;

/// The time that calls of one kind have taken in this run.
#[derive(Clone, Copy, Default)]
pub(super) struct Stopwatch {
    /// The sum of the ends, minus that of the starts.
    balance: f64,
    pub running: u32,
    ended: u32,
}

impl Stopwatch {
    pub fn mean(&self, now: f64) -> Option<f64> {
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
    /// `None` unless its measurements are examples.
    pub(super) examining: Option<Examining>,
    pub(super) running: FxHashMap<NodeId, u32>,
    misses_in_all: u32,
    pub(super) answer_time: Stopwatch,
    pub(super) measuring_time: Stopwatch,
}

impl Rescoring {
    pub fn new(lane: Lane) -> Self {
        Self { lane, ..Self::default() }
    }

    fn stopwatch(&mut self, purpose: Purpose) -> &mut Stopwatch {
        if purpose.is_proposal() { &mut self.answer_time } else { &mut self.measuring_time }
    }

    pub fn start(&mut self, node: NodeId, purpose: Purpose, now: f64) {
        let stopwatch = self.stopwatch(purpose);
        stopwatch.balance -= now;
        stopwatch.running += 1;
        if !purpose.is_proposal() {
            *self.running.entry(node).or_default() += 1;
        }
    }

    /// A call has returned or become overdue, whichever was first.
    pub fn end(&mut self, node: NodeId, purpose: Purpose, status: CallStatus, now: f64) {
        let stopwatch = self.stopwatch(purpose);
        stopwatch.balance += now;
        stopwatch.running -= 1;
        stopwatch.ended += u32::from(status.success().is_some());
        if purpose.is_proposal() {
            return;
        }
        self.running.entry(node).and_modify(|count| *count -= 1);
        self.running.retain(|_, count| *count > 0);
        match status.success() {
            Some(true) => self.patience.answered(),
            Some(false) => self.patience.failed(),
            None => return,
        }
        self.misses_in_all = if status == CallStatus::Ok { 0 } else { self.misses_in_all + 1 };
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
        let can_measure = |node| !calls.is_barred(node, action);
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
