//! Which problem gets the next call.

use std::collections::BTreeSet;

use super::learning::Learning;
use super::{Live, Problem, Started};
use crate::calls::CallEnd;
use crate::engine::Engine;
use crate::gate::{Gate, Lane};
use crate::portfolio::Choice;

pub enum ProblemChoice {
    InTurn(Turns),
    Learnt(Box<Learning>),
}

impl ProblemChoice {
    pub fn add(&mut self, index: usize, problem: &Problem, engine: &Engine, gate: &mut Gate) {
        match self {
            Self::InTurn(turns) => turns.update(index, problem),
            Self::Learnt(learning) => learning.add_problem(problem, engine, gate),
        }
    }

    /// Whether the problem has stopped may have changed, with no call.
    pub fn refresh(&mut self, index: usize, problem: &Problem) {
        match self {
            Self::InTurn(turns) => turns.update(index, problem),
            Self::Learnt(learning) => learning.refresh(index, problem),
        }
    }

    pub fn relearn(&mut self, index: usize, engine: &Engine) {
        if let Self::Learnt(learning) = self {
            learning.relearn(index, engine);
        }
    }

    pub fn started(&mut self, started: &Started, problem: &Problem) {
        match self {
            Self::InTurn(turns) => turns.update(started.problem, problem),
            Self::Learnt(learning) => learning.started(started, problem),
        }
    }

    pub(super) fn ended(&mut self, live: &Live, problem: &Problem, engine: &Engine, end: &CallEnd) {
        match self {
            Self::InTurn(turns) => turns.update(live.started.problem, problem),
            Self::Learnt(learning) => learning.ended(live, problem, engine, end),
        }
    }

    pub fn next(&mut self, problems: &[Problem], gate: &Gate, now: f64) -> Option<usize> {
        match self {
            // While every action is busy, no time goes on asking each problem.
            _ if problems.len() > 1 && gate.is_all_busy(now) => None,
            Self::InTurn(turns) => turns.next(problems, gate, now),
            Self::Learnt(learning) => learning.next(problems, gate, now),
        }
    }

    /// The call that other problems recommend to one that has just been chosen.
    pub fn advice(&self, problem: usize) -> Option<Choice> {
        match self {
            Self::InTurn(_) => None,
            Self::Learnt(learning) => learning.advice(problem),
        }
    }
}

/// Independent searches: the one with the fewest calls goes first.
#[derive(Default)]
pub struct Turns {
    /// `(calls, problem)` for the problems that have not stopped.
    order: BTreeSet<(u32, usize)>,
    /// By problem, the calls under which it was last entered in `order`.
    entered_with: Vec<u32>,
}

impl Turns {
    /// The problem is new, or one of its calls has started or ended.
    fn update(&mut self, index: usize, problem: &Problem) {
        self.entered_with.resize(self.entered_with.len().max(index + 1), 0);
        let before = std::mem::replace(&mut self.entered_with[index], problem.used);
        self.order.remove(&(before, index));
        if problem.stop().is_none() {
            self.order.insert((problem.used, index));
        }
    }

    /// The first problem that has an action ready. One that is kept level needs all its actions,
    /// makes one call at a time, and stays within a call of the others.
    fn next(&self, problems: &[Problem], gate: &Gate, now: f64) -> Option<usize> {
        let mut most_calls = u32::MAX;
        for &(calls, index) in &self.order {
            let problem = &problems[index];
            if calls > most_calls {
                break;
            }
            if problem.is_level && problem.running > 0 {
                most_calls = calls;
                continue;
            }
            let lanes = problem.candidates(gate);
            let mut ready = lanes.clone();
            gate.keep_ready(&mut ready, now);
            let is_awaited = |lane: &Lane| !ready.contains(lane) && !gate.is_worn_out(*lane);
            let is_held_back = problem.is_level && lanes.iter().any(is_awaited);
            if !(problem.is_waiting || ready.is_empty() || is_held_back) {
                return Some(index);
            }
        }
        None
    }
}
