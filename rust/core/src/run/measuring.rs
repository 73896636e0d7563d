//! Starting measurements. Before a problem makes an answer, it is asked if it would rather measure.

use std::collections::VecDeque;

use super::rescoring::{MEASURING_ACTION, Rescoring};
use super::{Run, Started};
use crate::calls::Purpose;
use crate::engine::Engine;
use crate::error::Result;
use crate::gate::Lanes;
use crate::noise::Decision;
use crate::trials::Micros;

/// The shared limits run down for idle problems too, so each call has this many of them asked.
const IDLE_REVIEWS_PER_CALL: usize = 4;

/// The problems that measure, and which of them have changed since they were last asked.
#[derive(Default)]
pub(super) struct Reviews {
    problems: Vec<usize>,
    due: VecDeque<usize>,
    turn: usize,
    /// How many problems were still at work when they were last counted, and the calls made by then.
    sharers: Option<(usize, u64)>,
}

impl Run {
    /// Lets a problem that was just added score its answers again.
    pub fn allow_measuring(&mut self, index: usize, engine: &mut Engine) {
        let rescoring = Rescoring::new(self.gate.lane(MEASURING_ACTION));
        self.start_reviewing(index, engine, rescoring);
    }

    pub(super) fn start_reviewing(
        &mut self,
        index: usize,
        engine: &mut Engine,
        rescoring: Rescoring,
    ) {
        self.problems[index].rescoring = Some(rescoring.into());
        self.problems[index].check_target(engine, None);
        self.choice.refresh(index, &self.problems[index]);
        self.reviews.problems.push(index);
        self.review_soon(index);
    }

    pub(super) fn review_soon(&mut self, index: usize) {
        if let Some(rescoring) = &mut self.problems[index].rescoring
            && !std::mem::replace(&mut rescoring.is_due, true)
        {
            self.reviews.due.push_back(index);
        }
    }

    pub(super) fn review_idle_problems(&mut self) {
        for _ in 0..IDLE_REVIEWS_PER_CALL.min(self.reviews.problems.len()) {
            self.reviews.turn = (self.reviews.turn + 1) % self.reviews.problems.len();
            self.review_soon(self.reviews.problems[self.reviews.turn]);
        }
    }

    /// Counting takes a look at every problem, so it is done only now and then.
    fn count_sharers(&mut self) -> f64 {
        let interval = (self.problems.len() / IDLE_REVIEWS_PER_CALL) as u64;
        let recent = self.reviews.sharers.filter(|&(_, then)| self.tickets < then + interval);
        let count =
            || (self.problems.iter().filter(|it| it.stop().is_none()).count(), self.tickets);
        self.reviews.sharers.insert(recent.unwrap_or_else(count)).0.max(1) as f64
    }

    /// A problem to pass to `measure`. Ask until there is none, and only then `choose`.
    pub fn next_to_review(&mut self) -> Option<usize> {
        // Every problem gets its first call before any is measured. Refused ones count, since a
        // problem that is too dear never gets another, and one that is held up would wait for ever.
        let started = || (self.gate.total().used() + self.gate.total().refused) as usize;
        let has_had_round = || self.problems.len() == 1 || started() >= self.problems.len();
        let has_room = || self.gate.has_room() || self.gate.has_room_to_score();
        if self.reviews.due.is_empty() || !has_room() || !has_had_round() {
            return None;
        }
        self.reviews.due.pop_front()
    }

    /// Starts a measurement if one is wanted, or sets the problem aside if its answers must wait.
    pub fn measure(
        &mut self,
        index: usize,
        engine: &mut Engine,
        at: Micros,
        now: f64,
    ) -> Result<Option<Started>> {
        let sharers = self.count_sharers();
        let problem = &mut self.problems[index];
        let (goal, is_stopped) = (problem.goal, problem.stop().is_some());
        let Some(rescoring) = &mut problem.rescoring else { return Ok(None) };
        (rescoring.is_due, rescoring.is_held_up) = (false, false);
        if rescoring.examining.is_some() {
            return self.examine(index, engine, at, now);
        }
        let mut lanes = Lanes::from_elem(rescoring.lane, 1);
        self.gate.keep_affordable(&mut lanes);
        if is_stopped || self.gate.limit_reached(now).is_some() || lanes.is_empty() {
            return Ok(None);
        }
        let decision = rescoring.decide(engine, &self.gate, goal, sharers, now);
        self.gate.keep_ready(&mut lanes, now);
        match (decision, lanes.first().filter(|_| self.gate.has_room_to_score())) {
            (Decision::Measure(node) | Decision::Settle(node), Some(&lane)) => {
                return self
                    .begin(index, engine, (node, lane, Purpose::Measure), at, now)
                    .map(Some);
            }
            (Decision::Settle(_) | Decision::Wait, _) => {
                rescoring.is_held_up = true;
                self.set_aside(index);
            }
            (Decision::Measure(_) | Decision::Answer, _) => {}
        }
        Ok(None)
    }
}
