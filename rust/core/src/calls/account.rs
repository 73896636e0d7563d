//! Totals over calls: of one action in one search, or in a whole run.

use super::{CallEnd, CallStatus, Terms};
use crate::stats::Moments;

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
    /// The calls that kept to an allowance, and the most that their unknown bills can come to.
    pub bounded: u32,
    possible_cost: f64,
    /// The allowances that those of them needed which ran their course.
    pub needs: Moments,
    /// The lost calls that had an allowance, and the sum of those.
    lost_with_allowance: u32,
    lost_allowances: f64,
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

    /// Whether it has shown that it does not read its allowance.
    pub fn is_plain(&self) -> bool {
        self.answers > 0 && self.bounded == 0
    }

    /// What the calls whose bill is unknown are taken to have cost: the most, where that is known.
    pub fn unreported_cost(&self) -> f64 {
        let unknown = self.lost + self.unpriced;
        if self.is_plain() {
            return f64::from(unknown) * self.highest_cost;
        }
        let estimated = f64::from(unknown.saturating_sub(self.lost_with_allowance));
        self.possible_cost + self.lost_allowances + estimated * self.highest_cost
    }

    /// One of its lost calls had this allowance.
    pub fn charge_allowance(&mut self, allowance: f64) {
        self.lost_with_allowance += 1;
        self.lost_allowances += allowance;
    }

    /// `earlier` is how the same call last ended, if it has.
    pub fn end(&mut self, end: &CallEnd, earlier: Option<CallStatus>, terms: Terms) {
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
            None if terms.bound.is_some_and(|bound| bound.needed.is_some()) => {}
            None => self.unpriced += u32::from(receipt.seconds.is_some()),
        }
        self.enter_terms(end, terms);
    }

    fn enter_terms(&mut self, end: &CallEnd, terms: Terms) {
        let Some(bound) = terms.bound else { return };
        if let Some(charged) = terms.charged {
            self.lost_with_allowance -= 1;
            let others = (self.lost_allowances - charged).max(0.0);
            self.lost_allowances = if self.lost_with_allowance == 0 { 0.0 } else { others };
        }
        if end.status.is_lost() {
            self.charge_allowance(bound.unreported);
        } else if let Some(needed) = bound.needed {
            self.bounded += 1;
            self.possible_cost += bound.unreported;
            if end.status.is_answer() || end.receipt.whole_cost().is_some_and(|cost| cost > 0.0) {
                self.needs.merge(&Moments::of(needed));
            }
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
        self.bounded += other.bounded;
        self.possible_cost += other.possible_cost;
        self.needs.merge(&other.needs);
        self.lost_with_allowance += other.lost_with_allowance;
        self.lost_allowances += other.lost_allowances;
    }
}
