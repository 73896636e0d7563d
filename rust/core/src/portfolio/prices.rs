//! What a call is expected to cost. Costs are handled as logarithms, so no unit matters.

use super::Ended;
use super::features::{Features, Offset};
use super::regression::{ByKind, MODEST};

/// A free call still takes time. It is priced at this share of the cheapest paid one, so that a
/// problem on which a free action keeps missing is passed on in the end.
const FREE_PRICE: f64 = 0.05;
/// The standard deviation of a log cost around its prediction.
const NOISE: f64 = 0.5;
/// That of an action's log price: so wide that its first answer decides.
const PRICE_SPREAD: f64 = 5.0;
/// With no limit on money, a scarce call counts as this many of the dearest, so that price only
/// breaks ties.
const PRICELESS: f64 = 30.0;

#[derive(Clone, Copy, Default)]
struct Counts {
    ended: u32,
    answers: u32,
    paid: u32,
    free: u32,
}

#[derive(Clone)]
pub struct Prices {
    log_cost: ByKind,
    counts: Vec<Counts>,
    /// The first log cost, from which the regression measures.
    origin: Option<f64>,
    /// The lowest and the highest log price of an action.
    cheapest: f64,
    dearest: f64,
}

impl Default for Prices {
    fn default() -> Self {
        Self {
            log_cost: ByKind::new([(0.0, 1.0), (0.0, MODEST)], [PRICE_SPREAD, 0.0]),
            counts: Vec::new(),
            origin: None,
            cheapest: 0.0,
            dearest: 0.0,
        }
    }
}

impl Prices {
    fn counts(&self, action: usize) -> Counts {
        self.counts.get(action).copied().unwrap_or_default()
    }

    pub fn is_untried(&self, action: usize) -> bool {
        self.counts(action).ended == 0
    }

    pub fn observe(&mut self, call: &Ended, features: &Features, offset: &mut Offset) {
        let &Ended { action, has_answer, cost, .. } = call;
        if self.counts.len() <= action {
            self.counts.resize(action + 1, Counts::default());
        }
        let counts = &mut self.counts[action];
        counts.ended += 1;
        counts.answers += u32::from(has_answer);
        counts.free += u32::from(cost == Some(0.0));
        let Some(cost) = cost.filter(|&cost| cost > 0.0 && cost.is_finite()) else { return };
        counts.paid += 1;
        let log_cost = cost.ln() - *self.origin.get_or_insert(cost.ln());
        self.log_cost.observe_value(action, features, log_cost - offset.mean(1.0), NOISE);
        offset.add(log_cost - self.log_cost.predict(action, features));
        let usual = self.log_cost.constant(action);
        (self.cheapest, self.dearest) = (self.cheapest.min(usual), self.dearest.max(usual));
    }

    /// The price of a call, relative to the first. `running` counts the action's running calls.
    pub fn price(&self, action: usize, features: &Features, offset: Offset, running: u32) -> f64 {
        let Counts { ended, answers, paid, free } = self.counts(action);
        let (log_price, factor) = if paid > 0 {
            // A standard error low, so that one long answer does not rule an action out.
            let hope = NOISE / f64::from(paid).sqrt();
            (
                self.log_cost.predict(action, features) - hope,
                f64::from(paid) / f64::from(paid + free),
            )
        } else if free > 0 {
            (self.cheapest, if self.origin.is_some() { FREE_PRICE } else { 1.0 })
        } else if answers > 0 || (ended > 0 && self.origin.is_none()) {
            ((self.cheapest + self.dearest) / 2.0, 1.0)
        } else if running == 0 {
            // It may be by far the cheapest, and one answer will tell. A failure tells nothing.
            (self.cheapest, FREE_PRICE)
        } else {
            (self.dearest, f64::from(1 + running))
        };
        factor * (log_price + offset.mean(1.0)).exp()
    }

    /// The price that `money` to spend on each call would pay.
    pub fn affordable(&self, money: f64) -> f64 {
        let Some(origin) = self.origin else { return 0.0 };
        (money.max(0.0).ln() - origin).exp().min(PRICELESS * self.dearest.exp())
    }
}
