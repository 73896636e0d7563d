//! Whether one more call fits under `max_cost`, and its allowance.
//!
//! The allowances of the running calls never add up to more than is left, so calls that keep to
//! theirs cannot pass the cap. A *plain* action does not read its allowance, and is admitted by its
//! past prices. One of its calls may pass the cap only while it is the one call whose cost is in
//! question: it runs alone, or it is the only one with no known price.

use super::Action;
use crate::calls::Account;

/// A plain call reserves its action's highest cost, times `MARGIN + DOUBT / prices seen`. Cheap
/// calls tend to return first, so the first few prices are trusted little.
const MARGIN: f64 = 2.0;
const DOUBT: f64 = 14.0;
/// The share of the cap that is given to a call with no known price.
const UNKNOWN_SHARE: f64 = 0.5;
/// Forgives the rounding in a sum of prices.
const ROUNDING: f64 = 1e-9;

// These were tuned on `benches/cap.py`.
/// Any other call waits for room for the mean need and so many standard deviations. Only a run's
/// last calls get that little, and the more of the run those are, the more they need.
const DEVIATIONS: (f64, f64) = (1.5, 4.5);
const DEVIATIONS_PER_ROUND: f64 = 40.0;
/// As a share of the mean. Prompts grow, and a request wants room for more than a usual reply.
const LEAST_DEVIATION: f64 = 0.3;
/// That is raised by `NEED_DOUBT / needs seen`.
const NEED_DOUBT: f64 = 4.0;
/// A run ends when less is left than the mean need and one deviation, or this share of the cap.
const MOST_UNUSED_SHARE: f64 = 0.05;
/// Where money is plentiful a call gets more, so that a rare long reply is whole. But a call that
/// never returns is charged all of it, so together they get a quarter of what is left at most.
const PARTS_PER_WORKER: f64 = 4.0;
const FEWEST_PARTS: f64 = 8.0;
const MOST_MEAN_NEEDS: f64 = 100.0;

pub fn has_price(account: &Account) -> bool {
    account.priced > 0 || account.highest_cost > 0.0
}

pub fn is_free(account: &Account) -> bool {
    account.priced > 0 && account.highest_cost == 0.0
}

/// How an action's next call is budgeted.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Basis {
    Unknown,
    Prices,
    Needs,
}

fn basis(account: &Account) -> Basis {
    if account.needs.count > 0.0 {
        Basis::Needs
    } else if account.bounded == 0 && (has_price(account) || account.answers > 0) {
        Basis::Prices
    } else {
        Basis::Unknown
    }
}

fn reservation(account: &Account) -> f64 {
    account.highest_cost * (MARGIN + DOUBT / f64::from(account.priced.max(1)))
}

fn deviation(account: &Account) -> f64 {
    (account.needs.scatter / account.needs.count).sqrt()
}

fn cautious_need(account: &Account, deviations: f64) -> f64 {
    let needs = account.needs;
    let deviation = deviation(account).max(LEAST_DEVIATION * needs.mean);
    (needs.mean + deviations * deviation) * (1.0 + NEED_DOUBT / needs.count)
}

#[derive(Clone, Copy)]
pub struct Cap {
    pub amount: f64,
    /// The run has no `max_cost`, only the allowance of the call that it runs in. That says nothing
    /// of plain actions, whose costs may be in another unit.
    pub is_inherited: bool,
    /// It counts as spent.
    pub kept_back: f64,
    pub workers: f64,
}

pub struct Funds<'a> {
    cap: Cap,
    scorer: Option<&'a Action>,
    /// With the most, or else an estimate, for each bill that is unknown.
    pub spent: f64,
    /// What the running calls will probably cost.
    pub expected: f64,
    allowed: f64,
    /// The allowances, and what it will take to score the answers that are bought.
    reserved: f64,
    has_unknown_out: bool,
}

impl<'a> Funds<'a> {
    /// An account counts its overdue calls as lost although they still run. Nobody waits for those,
    /// so a plain one's margin counts as spent, and not as reserved.
    pub(super) fn of(cap: Cap, actions: &'a [Action], scorer: Option<&'a Action>) -> Self {
        let mut funds = Self {
            cap,
            scorer,
            spent: cap.kept_back,
            expected: 0.0,
            allowed: 0.0,
            reserved: 0.0,
            has_unknown_out: false,
        };
        for Action { account, overdue, .. } in actions {
            funds.spent += account.cost + account.unreported_cost();
            if account.bounded == 0 {
                funds.spent += f64::from(*overdue) * (MARGIN - 1.0) * account.highest_cost;
            }
        }
        // The last of the calls that money is kept back for needs more room than it will use.
        let is_bounded = |scorer: &&Action| basis(&scorer.account) == Basis::Needs;
        if let Some(Action { account, .. }) =
            scorer.filter(|_| cap.kept_back > 0.0).filter(is_bounded)
        {
            funds.spent += account.needs.mean;
        }
        for action in actions {
            let Action { account, allowed, overdue, queued, .. } = action;
            let out = account.running + queued;
            funds.has_unknown_out |= out + overdue > 0 && basis(account) == Basis::Unknown;
            if out == 0 {
                continue;
            }
            let (running, wanted) = (f64::from(account.running), funds.wanted(action));
            let least = if basis(account) == Basis::Prices { running * wanted } else { 0.0 };
            let scoring = funds.scoring(action);
            funds.expected += running * account.price().unwrap_or(0.0);
            funds.allowed += allowed;
            funds.reserved += allowed.max(least) + f64::from(*queued) * wanted;
            funds.reserved += (running * scoring.wanted).max(allowed * scoring.ratio);
        }
        funds
    }

    fn left(&self) -> f64 {
        self.cap.amount - self.spent
    }

    /// Whether a call that needs `amount` would fit, with its score, if nothing were running.
    pub(super) fn fits(&self, action: &Action, amount: f64) -> bool {
        amount + self.scoring(action).enough <= self.left() + self.cap.amount * ROUNDING
    }

    /// What a starved call asked for. More than can be had does not hold up the action's others.
    fn shortfall(&self, action: &Action) -> f64 {
        let is_due = action.shortfall > 0.0 && self.fits(action, action.shortfall);
        if is_due { action.shortfall } else { 0.0 }
    }

    /// The least with which a call is worth starting.
    fn enough(&self, action: &Action) -> f64 {
        let account = &action.account;
        let usual = match basis(account) {
            Basis::Needs => {
                account.needs.mean + deviation(account).min(MOST_UNUSED_SHARE * self.cap.amount)
            }
            _ => account.price().unwrap_or(0.0),
        };
        usual.max(self.shortfall(action))
    }

    /// What a call waits for, unless it would run alone.
    fn wanted(&self, action: &Action) -> f64 {
        let account = &action.account;
        let usual = match basis(account) {
            Basis::Unknown => UNKNOWN_SHARE * self.left(),
            Basis::Prices => reservation(account),
            Basis::Needs => {
                let round = self.cap.workers * account.needs.mean / self.cap.amount;
                cautious_need(
                    account,
                    (DEVIATIONS_PER_ROUND * round).clamp(DEVIATIONS.0, DEVIATIONS.1),
                )
            }
        };
        usual.max(2.0 * self.shortfall(action))
    }

    fn scoring(&self, action: &Action) -> Scoring {
        let Some(scorer) = self.scorer.filter(|_| action.is_staged) else {
            return Scoring::default();
        };
        let (own, theirs) = (&action.account, &scorer.account);
        let ratio = match (basis(own), basis(theirs)) {
            // A plain action's prices include those of its scores.
            (_, Basis::Unknown) | (Basis::Prices, Basis::Prices) => return Scoring::default(),
            (Basis::Needs, Basis::Needs) if own.needs.mean > 0.0 => {
                theirs.needs.mean / own.needs.mean
            }
            _ => 0.0,
        };
        Scoring { enough: self.enough(scorer), wanted: self.wanted(scorer), ratio }
    }

    fn is_exempt(&self, action: &Action) -> bool {
        self.cap.is_inherited && basis(&action.account) == Basis::Prices
    }

    /// Whether a call of this action would fit if nothing were running.
    pub(super) fn can_afford(&self, action: &Action) -> bool {
        let is_untried = self.cap.is_inherited && action.account.bounded == 0;
        let has_money = self.left() > self.cap.amount * ROUNDING;
        !action.is_priced_out
            && (is_untried || (has_money && self.fits(action, self.enough(action))))
    }

    /// Whether a call of this action may start now.
    pub(super) fn admits(&self, action: &Action) -> bool {
        let (account, free) = (&action.account, self.left() - self.reserved);
        let out = account.running + action.overdue;
        let is_alone = self.reserved == 0.0;
        if !self.can_afford(action) {
            return false;
        }
        match basis(account) {
            _ if self.is_exempt(action) => true,
            Basis::Unknown => {
                let wanted = 2.0 * self.shortfall(action);
                !self.has_unknown_out && (is_alone || free > wanted)
            }
            // Its first answers may have come from a cache.
            Basis::Prices if is_free(account) => out < account.priced,
            Basis::Prices => is_alone || reservation(account) <= free,
            Basis::Needs if self.awaits_first_score(action) => false,
            Basis::Needs => is_alone || self.wanted(action) <= self.scoring(action).room_in(free),
        }
    }

    /// Nothing says how much to keep for scoring until one answer has been scored.
    fn awaits_first_score(&self, action: &Action) -> bool {
        self.scorer.is_some_and(|scorer| {
            let out = action.account.running + scorer.account.running + scorer.queued;
            action.is_staged && out > 0 && basis(&scorer.account) == Basis::Unknown
        })
    }

    /// The same for the score of an answer that is bought, which is never refused.
    pub(super) fn admits_bought(&self, scorer: &Action) -> bool {
        basis(&scorer.account) == Basis::Prices
            || self.allowed == 0.0
            || self.wanted(scorer) <= self.left() - self.allowed
    }

    /// For a call that is admitted, and is no longer counted as queued.
    pub(super) fn allowance(&self, action: &Action) -> f64 {
        let account = &action.account;
        let (wanted, scoring) = (self.wanted(action), self.scoring(action));
        let shared = self.left() / (1.0 + scoring.ratio);
        let mut wish = wanted;
        if basis(account) == Basis::Needs {
            let mut plenty = shared / (PARTS_PER_WORKER * self.cap.workers).max(FEWEST_PARTS);
            if account.needs.mean > 0.0 {
                plenty = plenty.min(MOST_MEAN_NEEDS * account.needs.mean);
            }
            let safe = cautious_need(account, DEVIATIONS.1).min(shared / self.cap.workers);
            wish = wish.max(plenty).max(safe);
        }
        let room = scoring.room_in(self.left() - self.reserved).max(self.enough(action));
        wish.min(room).min(self.left() - self.allowed).max(0.0)
    }
}

/// What is kept to score one answer of an action.
#[derive(Default)]
struct Scoring {
    enough: f64,
    wanted: f64,
    /// As a share of the answer's allowance, since a longer answer costs more to judge.
    ratio: f64,
}

impl Scoring {
    /// The allowance that leaves enough of `free` for the score.
    fn room_in(&self, free: f64) -> f64 {
        (free / (1.0 + self.ratio)).min(free - self.wanted)
    }
}
