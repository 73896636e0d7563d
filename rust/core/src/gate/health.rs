//! Which actions are worth calling, and when to give up, given how recent calls went.
//!
//! Waits are counted in calls, not seconds, so that a seeded search stays repeatable.

use super::Lane;

/// After this many failures in a row, an action is only probed.
const SUSPEND_AFTER: u32 = 3;
const LONGEST_WAIT: u64 = 64;
/// Failures in a row that put a search in doubt, before and after its first answer in this run.
const DOUBT_COLD: u32 = 8;
const DOUBT_WARM: u32 = 16;

#[derive(Default)]
pub struct Health {
    pub streak: u32,
    pub has_answered: bool,
    probe_at: u64,
}

impl Health {
    /// `ended` counts the calls of all actions.
    pub fn observe(&mut self, succeeded: bool, ended: u64) {
        self.has_answered |= succeeded;
        self.streak = if succeeded { 0 } else { self.streak + 1 };
        self.probe_at = ended + (1 << self.streak.min(32)).min(LONGEST_WAIT);
    }

    /// An action that has never answered may be dead, so it holds only its `share` of the workers.
    pub fn is_usable(&self, running: u32, share: u32, ended: u64) -> bool {
        if self.streak >= SUSPEND_AFTER {
            return running == 0 && ended >= self.probe_at;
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
