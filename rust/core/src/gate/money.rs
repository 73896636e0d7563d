//! Whether one more call fits under `max_cost`.
//!
//! A call may pass the cap only while it is the one call whose cost is in question: it runs alone,
//! or it is the only one with no known price. So the cap is overshot by one call at most.

use crate::calls::Account;

/// A running call reserves its action's highest cost, times `MARGIN + DOUBT / prices seen`. Cheap
/// calls tend to return first, so the first few prices are trusted little.
const MARGIN: f64 = 2.0;
const DOUBT: f64 = 14.0;
/// The share of the cap that is held for a call with no known price.
const UNKNOWN_SHARE: f64 = 0.5;
/// Forgives the rounding in a sum of prices.
const ROUNDING: f64 = 1e-9;

pub fn has_price(account: &Account) -> bool {
    account.priced > 0 || account.highest_cost > 0.0
}

pub fn is_free(account: &Account) -> bool {
    account.priced > 0 && account.highest_cost == 0.0
}

fn reservation(account: &Account) -> f64 {
    account.highest_cost * (MARGIN + DOUBT / f64::from(account.priced.max(1)))
}

pub struct Funds {
    cap: f64,
    /// With an estimate for each bill that is unknown.
    pub spent: f64,
    /// What the running calls will probably cost.
    pub expected: f64,
    reserved: f64,
    unpriced_on_time: bool,
    unpriced_overdue: bool,
}

impl Funds {
    /// Each account comes with its overdue calls, which it counts as lost although they still run.
    /// Nobody waits for those, so their margin counts as spent, and not as reserved.
    pub fn of<'a>(cap: f64, accounts: impl Iterator<Item = (&'a Account, u32, u32)>) -> Self {
        let (mut spent, mut expected, mut reserved) = (0.0, 0.0, 0.0);
        let (mut unpriced_on_time, mut unpriced_overdue) = (false, false);
        for (account, overdue, queued) in accounts {
            let margin = f64::from(overdue) * (MARGIN - 1.0) * account.highest_cost;
            spent += account.cost + account.unreported_cost() + margin;
            expected += f64::from(account.running) * account.price().unwrap_or(0.0);
            reserved += f64::from(account.running + queued) * reservation(account);
            unpriced_on_time |= account.running + queued > 0 && !has_price(account);
            unpriced_overdue |= overdue > 0 && !has_price(account);
        }
        Self { cap, spent, expected, reserved, unpriced_on_time, unpriced_overdue }
    }

    /// Whether a call of this action would fit if nothing were running.
    pub fn can_afford(&self, account: &Account) -> bool {
        self.spent < self.cap * (1.0 - ROUNDING)
            && self.spent + account.price().unwrap_or(0.0) <= self.cap * (1.0 + ROUNDING)
    }

    /// Whether a call of this action, which has `out` calls running, may start now.
    pub fn admits(&self, account: &Account, out: u32) -> bool {
        let left = self.cap - self.spent - self.reserved;
        if !self.can_afford(account) {
            false
        } else if !has_price(account) {
            !self.unpriced_on_time && !self.unpriced_overdue && left > 0.0
        } else if is_free(account) {
            // Its first answers may have come from a cache.
            out < account.priced
        } else if self.unpriced_on_time {
            reservation(account) <= left - UNKNOWN_SHARE * self.cap
        } else {
            self.reserved == 0.0 || reservation(account) <= left
        }
    }
}
