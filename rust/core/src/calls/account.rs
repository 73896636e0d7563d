//! Totals over calls: of one action in one search, or in a whole run.

use super::{CallEnd, CallStatus};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Account {
    pub running: u32,
    /// With a score or without.
    pub answers: u32,
    pub unscored: u32,
    /// The answers that await their first score, and those of them on which the scorer failed.
    pub waiting: u32,
    pub unscorable: u32,
    pub failures: u32,
    pub refused: u32,
    /// Calls that have not returned. Those that timed out are failures too.
    pub lost: u32,
    /// All that was reported.
    pub cost: f64,
    /// The answers that reported a whole cost, and the sum of those, with their first scores'.
    pub priced: u32,
    priced_cost: f64,
    /// Calls that came back to the runner with no whole cost. One that raised may have paid first.
    pub unpriced: u32,
    /// The most that any call has cost.
    pub highest_cost: f64,
}

impl Account {
    /// The calls that count against a budget.
    pub fn used(&self) -> u32 {
        self.running + self.answers + self.failures
    }

    /// The mean cost of an answer.
    pub fn price(&self) -> Option<f64> {
        (self.priced > 0).then(|| self.priced_cost / f64::from(self.priced))
    }

    /// What the calls whose bill is unknown are taken to have cost.
    pub fn unreported_cost(&self) -> f64 {
        f64::from(self.lost + self.unpriced) * self.highest_cost
    }

    /// `earlier` is how the same call last ended, if it has.
    pub fn end(&mut self, end: &CallEnd, earlier: Option<CallStatus>) {
        match earlier {
            None => self.running -= 1,
            Some(earlier) => {
                self.lost -= 1;
                self.failures -= u32::from(earlier.is_failure());
            }
        }
        let CallEnd { status, ref receipt, .. } = *end;
        self.answers += u32::from(status.is_answer());
        self.unscored += u32::from(status == CallStatus::Unscored);
        self.waiting += u32::from(status == CallStatus::Waiting);
        self.failures += u32::from(status.is_failure());
        self.refused += u32::from(status == CallStatus::Refused);
        self.lost += u32::from(status.is_lost());
        self.cost += receipt.cost.unwrap_or(0.0);
        self.highest_cost = self.highest_cost.max(receipt.cost.unwrap_or(0.0));
        match receipt.whole_cost() {
            Some(cost) if status.is_answer() => {
                self.priced += 1;
                self.priced_cost += cost;
            }
            Some(_) => {}
            None => self.unpriced += u32::from(receipt.seconds.is_some()),
        }
    }

    /// An answer's price includes its first score, though that is paid from the scorer's account.
    pub fn add_scoring_price(&mut self, scoring: Option<f64>, both_stages: Option<f64>) {
        self.priced_cost += scoring.unwrap_or(0.0);
        self.highest_cost = self.highest_cost.max(both_stages.unwrap_or(0.0));
    }

    /// The scorer's calls count in a total only by what they cost.
    pub fn cost_alone(&self) -> Self {
        Self { cost: self.cost, ..Self::default() }
    }

    pub fn merge(&mut self, other: &Self) {
        self.running += other.running;
        self.answers += other.answers;
        self.unscored += other.unscored;
        self.waiting += other.waiting;
        self.unscorable += other.unscorable;
        self.failures += other.failures;
        self.refused += other.refused;
        self.lost += other.lost;
        self.cost += other.cost;
        self.priced += other.priced;
        self.priced_cost += other.priced_cost;
        self.unpriced += other.unpriced;
        self.highest_cost = self.highest_cost.max(other.highest_cost);
    }
}
