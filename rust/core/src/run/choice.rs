//! Which problem gets the next call. They take turns.

use std::collections::VecDeque;

use super::Problem;
use crate::gate::Gate;

#[derive(Default)]
pub struct ProblemChoice {
    turns: VecDeque<usize>,
    is_queued: Vec<bool>,
}

impl ProblemChoice {
    /// The problem is new, or one of its calls has ended.
    pub fn wake(&mut self, problem: usize) {
        self.is_queued.resize(self.is_queued.len().max(problem + 1), false);
        if !std::mem::replace(&mut self.is_queued[problem], true) {
            self.turns.push_back(problem);
        }
    }

    /// The next problem that has an action ready.
    pub fn next(&mut self, problems: &[Problem], gate: &Gate, now: f64) -> Option<usize> {
        for _ in 0..self.turns.len() {
            let index = self.turns.pop_front()?;
            let problem = &problems[index];
            if problem.stop().is_some() {
                self.is_queued[index] = false;
                continue;
            }
            self.turns.push_back(index);
            let mut lanes = problem.candidates(gate);
            gate.keep_ready(&mut lanes, now);
            if !problem.is_waiting && !lanes.is_empty() {
                return Some(index);
            }
        }
        None
    }
}
