//! How many calls of each stage may run at once.
//!
//! An answer holds its place from its proposal until it is scored, so no more wait than
//! `concurrency`. Unless the scorer has a limit of its own, measurements take such places too.

use super::Limits;
use crate::calls::{Purpose, Role};

#[derive(Default)]
pub struct Room {
    proposing: u32,
    scoring_first: u32,
    measuring: u32,
    /// Answers that are stored, and wait for the scorer.
    pub queued: u32,
    /// Calls past their timeout. They give up their places, but only so many may be left running.
    pub overdue: u32,
}

impl Room {
    fn count(&mut self, purpose: Purpose) -> &mut u32 {
        match purpose {
            Purpose::Generate(_) => &mut self.proposing,
            Purpose::Score(Role::First(_)) => &mut self.scoring_first,
            _ => &mut self.measuring,
        }
    }

    pub fn enter(&mut self, purpose: Purpose) {
        *self.count(purpose) += 1;
    }

    pub fn leave(&mut self, purpose: Purpose) {
        *self.count(purpose) -= 1;
    }

    /// The calls that are running on time.
    pub fn running(&self) -> u32 {
        self.proposing + self.scoring_first + self.measuring
    }

    pub fn can_propose(&self, limits: &Limits) -> bool {
        let elsewhere = if limits.score_concurrency.is_some() { self.measuring } else { 0 };
        self.fits(self.running() + self.queued - elsewhere, limits.concurrency)
    }

    pub fn can_score(&self, limits: &Limits) -> bool {
        match limits.score_concurrency {
            Some(most) => self.fits(self.running() - self.proposing, most),
            None => self.fits(self.running(), limits.concurrency),
        }
    }

    fn fits(&self, running: u32, most: u32) -> bool {
        running < most && running + self.overdue < 2 * most
    }
}
