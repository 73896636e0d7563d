//! Which answers fail when they are measured, more than the scorer fails anyway.
//!
//! Each is judged by Wald's sequential test, between "it fails as often as the others" and "it also
//! breaks `OWN_FAILURES` of the measurements that would have worked".

use rustc_hash::FxHashMap;

use crate::ids::NodeId;

const OWN_FAILURES: f64 = 0.4;
/// Before any is seen, the scorer is taken to fail once in fifty: `(failures, measurements)`.
const PRIOR: (f64, f64) = (0.1, 5.0);
/// The log odds at which an answer is held unreliable (100 to 1), and at which it is cleared.
const CONVICTED: f64 = 4.6;
const CLEARED: f64 = -2.0;

#[derive(Clone, Copy, Default)]
struct Record {
    successes: f64,
    failures: f64,
    /// How many measurements of any node had worked when it last raised.
    raised_after: Option<u64>,
    is_unreliable: bool,
}

impl Record {
    /// Its `(failures, measurements)`, if it mostly works. Only then do they show the scorer's own.
    fn background(&self) -> (f64, f64) {
        let is_sound = self.successes > 2.0 * self.failures;
        if is_sound { (self.failures, self.failures + self.successes) } else { (0.0, 0.0) }
    }
}

#[derive(Default)]
pub struct Reliability {
    records: FxHashMap<NodeId, Record>,
    /// The sum of the records' own.
    background: (f64, f64),
    successes: u64,
    failures: u64,
    /// All nodes are judged afresh whenever the failures have grown by an eighth.
    failures_at_review: u64,
    unreliable: usize,
}

impl Reliability {
    /// Whether the node has raised, and no measurement has worked since. The scorer may be down, so
    /// raising again would say nothing of the node.
    pub fn awaits_control(&self, node: NodeId) -> bool {
        self.records.get(&node).is_some_and(|record| record.raised_after == Some(self.successes))
    }

    /// Returns the nodes whose verdict has changed.
    pub fn add(&mut self, node: NodeId, has_worked: bool, has_raised: bool) -> Vec<NodeId> {
        let record = self.records.entry(node).or_default();
        let before = record.background();
        if has_worked {
            record.successes += 1.0;
            self.successes += 1;
        } else {
            record.failures += 1.0;
            self.failures += 1;
        }
        let after = record.background();
        self.background.0 += after.0 - before.0;
        self.background.1 += after.1 - before.1;
        if has_raised {
            record.raised_after = Some(self.successes);
        }
        if self.failures == 0 || self.successes == 0 {
            return Vec::new();
        }
        let mut judged = vec![node];
        if 8 * self.failures > 9 * self.failures_at_review {
            self.failures_at_review = self.failures;
            judged = self.records.keys().copied().collect();
            judged.sort_unstable();
        }
        judged.retain(|&node| self.judge(node));
        judged
    }

    /// Whether the verdict changes.
    fn judge(&mut self, node: NodeId) -> bool {
        let verdict = self.log_odds(node) >= CONVICTED;
        let was =
            std::mem::replace(&mut self.records.entry(node).or_default().is_unreliable, verdict);
        self.unreliable = self.unreliable + usize::from(verdict) - usize::from(was);
        verdict != was
    }

    fn log_odds(&self, node: NodeId) -> f64 {
        let Some(record) = self.records.get(&node) else { return 0.0 };
        let (all, own) = (self.background, record.background());
        let usual = (all.0 - own.0 + PRIOR.0) / (all.1 - own.1 + PRIOR.1);
        let usual = usual.max(PRIOR.0 / PRIOR.1);
        let broken = usual + (1.0 - usual) * OWN_FAILURES;
        record.failures * (broken / usual).ln() + record.successes * (1.0 - OWN_FAILURES).ln()
    }

    pub fn is_unreliable(&self, node: NodeId) -> bool {
        self.unreliable > 0 && self.records.get(&node).is_some_and(|record| record.is_unreliable)
    }

    pub fn has_found_any(&self) -> bool {
        self.unreliable > 0
    }

    /// Whether it has failed, or others have proved unreliable, and its own test is still open.
    pub fn is_in_doubt(&self, node: NodeId) -> bool {
        let has_failed = || self.records.get(&node).is_some_and(|record| record.failures > 0.0);
        self.failures > 0
            && (self.has_found_any() || has_failed())
            && (CLEARED..CONVICTED).contains(&self.log_odds(node))
    }

    /// How many more measurements must work to clear a new answer.
    pub fn measurements_to_clear() -> f64 {
        (CLEARED / (1.0 - OWN_FAILURES).ln()).ceil()
    }
}
