//! Which actions are worth calling, and when to give up, given how recent calls went.
//!
//! Waits are counted in calls and money, not seconds, so that a seeded search stays repeatable.

use super::Lane;

/// After this many failures in a row, an action is only probed.
const SUSPEND_AFTER: u32 = 3;
const LONGEST_WAIT: f64 = 64.0;
/// Failures in a row that put a search in doubt, before and after its first answer in this run.
const DOUBT_COLD: u32 = 8;
const DOUBT_WARM: u32 = 16;

/// The calls of all actions that have ended, and what they cost.
#[derive(Clone, Copy, Default)]
pub struct Progress {
    pub calls: f64,
    pub cost: f64,
}

#[derive(Default)]
pub struct Health {
    pub streak: u32,
    pub has_answered: bool,
    last_heard: Progress,
}

impl Health {
    pub fn observe(&mut self, succeeded: bool, now: Progress) {
        self.has_answered |= succeeded;
        self.streak = if succeeded { 0 } else { self.streak + 1 };
        self.last_heard = now;
    }

    /// The wait is so many calls, or the money for so many of its own at `price`. Otherwise a few
    /// calls of a dear action could spend all the money while a cheap one waits.
    fn is_probe_due(&self, now: Progress, price: f64) -> bool {
        let wait = f64::from(self.streak).exp2().min(LONGEST_WAIT);
        now.calls - self.last_heard.calls >= wait || now.cost - self.last_heard.cost >= wait * price
    }

    /// An action that has never answered may be dead, so it holds only its `share` of the workers.
    pub fn is_usable(&self, running: u32, share: u32, now: Progress, price: f64) -> bool {
        if self.streak >= SUSPEND_AFTER {
            return running == 0 && self.is_probe_due(now, price);
        }
        self.has_answered || self.streak + running < share.max(SUSPEND_AFTER)
    }
}

/// A run of failures may be the fault of the parents. So a search in doubt drafts once with each
/// action, and gives up only if those fail too.
#[derive(Default)]
pub struct Patience {
    streak: u32,
    has_answered: bool,
    /// The actions that failed on a draft during this streak, or are trying one because of it.
    drafted: Vec<Lane>,
}

impl Patience {
    pub fn answered(&mut self) {
        (self.streak, self.has_answered) = (0, true);
        self.drafted.clear();
    }

    pub fn failed(&mut self) {
        self.streak += 1;
    }

    pub fn is_failing(&self) -> bool {
        self.streak > 0
    }

    pub fn keeps_failing(&self) -> bool {
        self.streak >= DOUBT_COLD
    }

    pub fn has_only_failed(&self) -> bool {
        self.is_failing() && !self.has_answered
    }

    pub fn is_in_doubt(&self) -> bool {
        self.streak >= if self.has_answered { DOUBT_WARM } else { DOUBT_COLD }
    }

    pub fn has_drafted(&self, lane: Lane) -> bool {
        self.drafted.contains(&lane)
    }

    pub fn set_drafted(&mut self, lane: Lane, drafted: bool) {
        self.drafted.retain(|&it| it != lane);
        self.drafted.extend(drafted.then_some(lane));
    }
}
