//! Parents on which an action keeps failing, as when their prompt is too long for its model.
//!
//! Such a pair is barred for a while. Time is counted in answers, so the history alone decides.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ids::{ActionId, NodeId};

/// A pair is barred once its run of failures is this unlikely to be bad luck.
const BAD_LUCK: f64 = 0.01;
const FEWEST_FAILURES: f64 = 2.0;
const MOST_FAILURES: f64 = 8.0;
/// The first bar lasts this many answers, and each later one four times as long as the last.
const FIRST_BAR: u64 = 16;

#[derive(Default)]
struct Streak {
    failures: u32,
    bars: u32,
    barred_until: u64,
}

impl Streak {
    fn bar(&mut self, answers: u64) {
        if self.barred_until <= answers {
            self.barred_until = answers + (FIRST_BAR << (2 * self.bars.min(16)));
            self.bars += 1;
        }
    }
}

#[derive(Default)]
pub(super) struct Obstacles {
    streaks: FxHashMap<(NodeId, ActionId), Streak>,
    /// Nodes that no call can be given, since their state is not at hand.
    closed: FxHashSet<NodeId>,
    answers: u64,
    /// Failures that an answer on the same pair followed, which were therefore bad luck.
    passing_failures: u64,
}

impl Obstacles {
    pub fn observe(&mut self, parent: NodeId, action: ActionId, succeeded: bool) {
        if succeeded {
            self.answers += 1;
            let streak = self.streaks.remove(&(parent, action));
            self.passing_failures += streak.map_or(0, |it| u64::from(it.failures));
            return;
        }
        let passing = self.passing_failures as f64;
        let failure_rate = passing / (passing + self.answers as f64 + 1.0);
        let needed = (BAD_LUCK.ln() / failure_rate.ln()).clamp(FEWEST_FAILURES, MOST_FAILURES);
        let streak = self.streaks.entry((parent, action)).or_default();
        streak.failures += 1;
        if f64::from(streak.failures) >= needed {
            streak.bar(self.answers);
        }
    }

    /// The first call after a bar is a probe. No other follows it, unless it works.
    #[inline]
    pub fn observe_start(&mut self, parent: NodeId, action: ActionId) {
        if let Some(streak) = self.streaks.get_mut(&(parent, action)).filter(|it| it.bars > 0) {
            streak.bar(self.answers);
        }
    }

    pub fn close(&mut self, node: NodeId) {
        self.closed.insert(node);
    }

    pub fn is_closed(&self, node: NodeId) -> bool {
        self.closed.contains(&node)
    }

    #[inline]
    pub fn is_barred(&self, node: NodeId, action: ActionId) -> bool {
        if (self.streaks.is_empty() && self.closed.is_empty()) || node == NodeId::ROOT {
            return false;
        }
        self.closed.contains(&node)
            || self.streaks.get(&(node, action)).is_some_and(|it| it.barred_until > self.answers)
    }
}
