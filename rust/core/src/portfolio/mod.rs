//! Many problems under one budget: which gets the next call, by which action, and whether to draft.
//!
//! Every problem gets one call. After that, the call with the largest `chance of a gain * size of
//! the gain / price` is made. All three are learnt across problems (`beliefs`) from a few counts per
//! problem (`features`), and from nothing but ended calls, so a resumed run learns them again.

mod beliefs;
mod best_call;
mod features;
mod prices;
mod ranking;
mod regression;

use self::beliefs::Beliefs;
use self::best_call::Judge;
use self::features::{Problem, Tries};
use self::ranking::Ranking;

/// All problems are ranked afresh after one call for every this many of them, which keeps the work
/// per call constant, or after the calls have grown by one part in `SETTLED`, if that is later.
const PROBLEMS_PER_CALL: u32 = 4;
const SETTLED: u32 = 32;
/// A call waits for a busy action unless another gives this share of its gain for the money.
const WORTH_NOT_WAITING: f64 = 0.5;
/// While a price is awaited, one more call may run for every this many that have ended.
const ENDED_PER_WORKER: u32 = 8;

/// Whether a call of an action may start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Availability {
    Now,
    Later,
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Draft,
    Refinement,
    /// The problem's own policy decides.
    Either,
}

/// Problems and actions are numbered across the whole run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Choice {
    pub problem: usize,
    pub action: usize,
    pub kind: Kind,
}

/// A call that has ended.
#[derive(Clone, Copy, Debug)]
pub struct Ended {
    pub problem: usize,
    pub action: usize,
    pub refines: bool,
    /// False if the call failed.
    pub has_answer: bool,
    /// Higher is better. `None` for a failure, and for an answer with no score.
    pub merit: Option<f64>,
    pub cost: Option<f64>,
}

/// What is left for the whole run. Each may be infinite.
#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    pub calls: f64,
    pub money: f64,
}

#[derive(Default)]
pub struct Portfolio {
    problems: Vec<Problem>,
    /// The problems that are not retired.
    open: u32,
    beliefs: Beliefs,
    ranking: Ranking,
    /// What the ranking was made with, since priorities compare only if they share it. `None` when
    /// it is time to rank again.
    ranked_with: Option<(Beliefs, Allowance, u32)>,
    /// The count of ended calls at which it next is.
    rank_at: u32,
    /// The problems whose priority is out of date.
    changed: Vec<usize>,
    /// Whether a problem was left out of the ranking for having no action to call.
    has_dropped: bool,
    /// Running calls, by action and in all.
    running: Vec<u32>,
    all_running: u32,
    /// The actions that have a call running and have never ended one.
    on_trial: u32,
}

impl Portfolio {
    /// `target` is the merit that solves a problem, and is the same for all.
    pub fn add_problem(&mut self, actions: &[usize], target: Option<f64>, budget: f64) -> usize {
        let tries = actions.iter().map(|&action| Tries { action, ended: 0, running: 0 }).collect();
        self.problems.push(Problem { tries, budget, ..Problem::default() });
        let known = actions.iter().fold(self.running.len(), |known, action| known.max(action + 1));
        self.running.resize(known, 0);
        (self.beliefs.target, self.ranked_with) = (target, None);
        self.open += 1;
        self.problems.len() - 1
    }

    /// An answer that took no call.
    pub fn enter(&mut self, index: usize, merit: Option<f64>) {
        let problem = self.change(index);
        problem.answers += 1;
        if merit > problem.best {
            problem.best = merit;
        }
    }

    pub fn set_retired(&mut self, index: usize, is_retired: bool) {
        let was_retired = std::mem::replace(&mut self.change(index).is_retired, is_retired);
        self.open = self.open + u32::from(was_retired) - u32::from(is_retired);
    }

    pub fn start(&mut self, index: usize, action: usize) {
        self.count_running(index, action, 1);
    }

    /// Undoes `start`, whatever became of the call.
    pub fn finish(&mut self, index: usize, action: usize) {
        self.count_running(index, action, -1);
    }

    /// Learns from a call, of this run or of an earlier one.
    pub fn observe(&mut self, call: &Ended) {
        self.change(call.problem).answers += u32::from(call.has_answer);
        self.on_trial -= u32::from(self.is_on_trial(call.action));
        self.beliefs.observe(&mut self.problems[call.problem], call);
        let observed = self.beliefs.observed();
        if observed >= self.rank_at {
            self.beliefs.survey(&self.problems);
            self.ranked_with = None;
            let interval = self.problems.len() as u32 / PROBLEMS_PER_CALL;
            self.rank_at = observed + interval.max(observed / SETTLED);
        }
    }

    /// The next call, or `None` if none should start now. `is_busy` says whether an action is
    /// `Later` for those who want it, and `availability_in(problem)` gives that of each action.
    pub fn choose<F: Fn(usize) -> Availability>(
        &mut self,
        allowance: Allowance,
        is_busy: impl Fn(usize) -> bool,
        availability_in: impl Fn(usize) -> F,
    ) -> Option<Choice> {
        let had_dropped = self.has_dropped;
        self.update_ranking(allowance);
        let choice = self.first_in_ranking(allowance, &is_busy, &availability_in);
        if choice.is_some() || !had_dropped || self.all_running > 0 {
            return choice;
        }
        // No call will end and bring the dropped problems back, so they are looked at now.
        self.ranked_with = None;
        self.update_ranking(allowance);
        self.first_in_ranking(allowance, &is_busy, &availability_in)
    }

    fn change(&mut self, index: usize) -> &mut Problem {
        if self.ranked_with.is_some() && self.changed.last() != Some(&index) {
            self.changed.push(index);
        }
        &mut self.problems[index]
    }

    fn count_running(&mut self, index: usize, action: usize, change: i32) {
        let add = |count: &mut u32| *count = count.saturating_add_signed(change);
        let problem = self.change(index);
        let Some(tries) = problem.tries_of(action) else { return };
        add(&mut tries.running);
        add(&mut problem.running);
        add(&mut self.all_running);
        self.on_trial -= u32::from(self.is_on_trial(action));
        add(&mut self.running[action]);
        self.on_trial += u32::from(self.is_on_trial(action));
    }

    fn is_on_trial(&self, action: usize) -> bool {
        let is_running = self.running.get(action).is_some_and(|&count| count > 0);
        is_running && self.beliefs.prices.is_untried(action)
    }

    fn update_ranking(&mut self, allowance: Allowance) {
        let (beliefs, allowance, open) = self.ranked_with.get_or_insert_with(|| {
            (self.ranking, self.has_dropped) = (Ranking::new(self.problems.len()), false);
            self.changed = (0..self.problems.len()).collect();
            (self.beliefs.clone(), allowance, self.open)
        });
        let judge = Judge { beliefs, allowance: *allowance, open: *open };
        for index in self.changed.drain(..) {
            let problem = &self.problems[index];
            if problem.is_retired {
                self.ranking.remove(index);
            } else if problem.calls() == 0 {
                self.ranking.set(index, f64::INFINITY);
            } else {
                let best = judge.best_call(problem, |_| (0, 1.0));
                self.ranking.set(index, best.map_or(0.0, |(_, worth)| worth.min(f64::MAX)));
            }
        }
    }

    fn first_in_ranking<F: Fn(usize) -> Availability>(
        &mut self,
        allowance: Allowance,
        is_busy: impl Fn(usize) -> bool,
        availability_in: impl Fn(usize) -> F,
    ) -> Option<Choice> {
        let judge = Judge { beliefs: &self.beliefs, allowance, open: self.open };
        loop {
            let entry = self.ranking.pop(&is_busy)?;
            let (problem, availability) =
                (&self.problems[entry.problem()], availability_in(entry.problem()));
            let status = |action: usize| {
                let factor = match availability(action) {
                    Availability::Now => 1.0,
                    // Hope alone is no reason to wait, if another action can start.
                    Availability::Later if judge.beliefs.prices.is_untried(action) => f64::EPSILON,
                    Availability::Later => WORTH_NOT_WAITING,
                    Availability::Never => 0.0,
                };
                (self.running[action], factor)
            };
            let Some(((action, refines), _)) = judge.best_call(problem, status) else {
                self.has_dropped = true;
                continue;
            };
            if availability(action) == Availability::Later && is_busy(action) {
                self.ranking.put_back(entry, Some(action));
                continue;
            }
            self.ranking.put_back(entry, None);
            let is_out_of_turn = problem.calls() > 0 && self.ranking.has_urgent_waiting();
            if is_out_of_turn || self.should_wait_for_prices(problem, action) {
                return None;
            }
            let kind = best_call::kind(problem, refines);
            return Some(Choice { problem: entry.problem(), action, kind });
        }
    }

    /// While an action's first call is out, any other could be far dearer than it. So few others
    /// run, but more as calls end, in case that one hangs.
    fn should_wait_for_prices(&self, problem: &Problem, action: usize) -> bool {
        let is_first_try = self.beliefs.prices.is_untried(action) && self.running[action] == 0;
        problem.tries.len() > 1
            && !is_first_try
            && self.on_trial > 0
            && self.all_running
                >= self.on_trial + self.beliefs.observed().div_ceil(ENDED_PER_WORKER)
    }
}
