//! What all problems have taught: how likely a call is to gain, by how much, and at what price.

use super::Ended;
use super::features::{self, FEATURES, Features, OWN_FEATURES, Problem, Tries};
use super::prices::Prices;
use super::regression::{ByKind, MODEST, Regression, logistic};
use crate::stats::Moments;

/// The prior of the log odds of a gain, as (mean, standard deviation) per feature. The means were
/// tuned on recorded HumanEval attempts and on simulated datasets.
const CHANCE_PRIOR: [(f64, f64); FEATURES] = {
    let mut prior = [(0.0, MODEST); FEATURES];
    prior[features::CONSTANT].1 = 1.5;
    prior[features::IS_LATER].1 = 1.0;
    // Together, an action's second try keeps 60% of the odds, and its fifth an eighth.
    prior[features::OWN_CALLS].0 = -1.7;
    prior[features::REPEATS].0 = 0.7;
    prior[features::MISSES].0 = -1.0;
    prior[features::RECENT_GAIN].0 = 0.5;
    prior[features::AT_CEILING] = (-4.0, 1.5);
    prior
};
/// The standard deviation of a log gain around its prediction.
const GAIN_NOISE: f64 = 1.0;
/// A log gain further than this from its prediction is wild, or on another scale.
const MAX_GAIN_ERROR: f64 = 4.0;
/// So a problem's gains count as at most e times larger or smaller than the usual ones.
const MAX_GAIN_OFFSET: f64 = 1.0;
/// The usual gains that a problem's own are averaged with.
const PRIOR_GAINS: f64 = 4.0;
/// How much smaller, in logarithms, the best-placed problem's gains are than the worst-placed one's.
const ROOM_OF_THE_LAST: f64 = 0.8;
/// A problem's gains count half once it has gained for this many times the usual calls, and then
/// ever less, so that one that never stops gaining cannot take every call.
const FAIR_SHARES: f64 = 3.0;
/// What a weak model solves, a strong one would mostly solve at its first try, and a miss leaves it
/// all to do. So a first call by the weak one saves less than its chance suggests.
const FIRST_CALL_POWER: f64 = 1.4;

/// A call that might be made next.
#[derive(Clone, Copy)]
pub struct Prospect {
    pub gain: f64,
    pub price: f64,
}

#[derive(Clone)]
pub struct Beliefs {
    /// The merit that solves a problem.
    pub target: Option<f64>,
    log_odds: Regression<FEATURES, OWN_FEATURES>,
    log_gain: ByKind,
    /// The first log gain, from which the regression measures.
    gain_origin: Option<f64>,
    pub prices: Prices,
    lowest: f64,
    highest: f64,
    /// The best merits of all problems when they were last ranked, in rising order.
    bests: Vec<f64>,
    /// The mean calls, at that time, of the problems that were not retired.
    usual_calls: f64,
    observed: u32,
    /// The gains of all problems, and those of them that reached the target.
    gains: u32,
    solving_gains: u32,
    /// The Fisher information that later calls have given about drafting and about refining.
    information: [f64; 2],
}

impl Default for Beliefs {
    fn default() -> Self {
        Self {
            target: None,
            log_odds: Regression::new(CHANCE_PRIOR, [1.0, MODEST, MODEST]),
            log_gain: ByKind::new([(0.0, MAX_GAIN_ERROR), (0.0, MODEST)], [MODEST; 2]),
            gain_origin: None,
            prices: Prices::default(),
            lowest: f64::INFINITY,
            highest: f64::NEG_INFINITY,
            bests: Vec::new(),
            usual_calls: 0.0,
            observed: 0,
            gains: 0,
            solving_gains: 0,
            information: [0.0; 2],
        }
    }
}

impl Beliefs {
    pub fn observed(&self) -> u32 {
        self.observed
    }

    pub fn survey(&mut self, problems: &[Problem]) {
        let open = problems.iter().filter(|problem| !problem.is_retired);
        self.usual_calls = open.map(|problem| f64::from(problem.ended)).collect::<Moments>().mean;
        self.bests.clear();
        self.bests.extend(problems.iter().filter_map(|problem| problem.best));
        self.bests.sort_unstable_by(f64::total_cmp);
    }

    fn count_worse(&self, best: f64) -> usize {
        self.bests.partition_point(|&other| other < best)
    }

    /// The share of problems whose best score is worse than this one's.
    fn standing(&self, problem: &Problem) -> f64 {
        problem.best.map_or(0, |best| self.count_worse(best)) as f64
            / self.bests.len().max(1) as f64
    }

    /// The feature `AT_CEILING`.
    pub fn is_at_ceiling(&self, problem: &Problem) -> bool {
        let Some(best) = problem.best.filter(|_| self.target.is_none()) else { return false };
        let is_highest = best >= self.highest && best > self.lowest;
        is_highest && self.bests.get(self.count_worse(best) + 1) == Some(&best)
    }

    /// A first score has nothing to beat. It counts by its place between the worst and the best
    /// scores of all problems, which for pass or fail is whether it passed.
    fn success_of_first(&self, merit: f64) -> Option<f64> {
        let top = self.target.unwrap_or(self.highest);
        if self.target.is_some() && merit >= top {
            return Some(1.0);
        }
        Some((merit - self.lowest) / (top - self.lowest)).filter(|share| share.is_finite())
    }

    pub fn observe(&mut self, problem: &mut Problem, call: &Ended) {
        let &Ended { action, refines, merit, .. } = call;
        let unlisted = Tries { action, ended: 0, running: 0 };
        let tries = problem.tries_of(action).map_or(unlisted, |tries| *tries);
        let features = problem.describe(self.is_at_ceiling(problem), false)(&tries, refines);
        self.observed += 1;
        self.prices.observe(call, &features, &mut problem.cost_offset);
        if let Some(merit) = merit {
            (self.lowest, self.highest) = (self.lowest.min(merit), self.highest.max(merit));
        }
        let success = match (merit, problem.best) {
            (None, _) => Some(0.0),
            (Some(merit), None) => self.success_of_first(merit),
            (Some(merit), Some(best)) => {
                self.observe_gain(problem, action, &features, merit - best);
                let solves = self.target.is_some_and(|target| merit >= target && best < target);
                self.gains += u32::from(merit > best);
                self.solving_gains += u32::from(solves);
                Some(f64::from(merit > best))
            }
        };
        if let Some(success) = success {
            problem.misses += (1.0 - success) * logistic(self.log_odds.predict(action, &features));
            self.log_odds.observe_event(action, &features, success);
            let chance = logistic(self.log_odds.predict(action, &features));
            self.information[usize::from(refines)] +=
                features[features::IS_LATER] * chance * (1.0 - chance);
        }
        problem.record(action, merit);
    }

    fn observe_gain(&mut self, problem: &mut Problem, action: usize, at: &Features, gain: f64) {
        if gain > 0.0 && gain.is_finite() {
            let log_gain = gain.ln() - *self.gain_origin.get_or_insert(gain.ln());
            let expected = self.log_gain.predict(action, at);
            let error = (log_gain - expected).clamp(-MAX_GAIN_ERROR, MAX_GAIN_ERROR);
            let value = expected + error - gain_offset(problem);
            self.log_gain.observe_value(action, at, value, GAIN_NOISE);
            problem.gain_offset.add(error);
        }
    }

    /// The chance of a gain, raised by the doubt about the action so that each gets tried.
    fn hopeful_chance(&self, action: usize, features: &Features, running: u32) -> f64 {
        let log_odds = self.log_odds.predict(action, features);
        let chance = logistic(log_odds);
        let of_kind = self.information[features[features::REFINES] as usize];
        let variance = self.log_odds.own_variance(action, features)
            + features[features::IS_LATER] / (1.0 + of_kind);
        let precision = variance.recip() + f64::from(running) * chance * (1.0 - chance);
        logistic(log_odds + precision.sqrt().recip())
    }

    /// The size of a gain, up to the target. As far as gains do reach the target, problems count
    /// rather than points, so the size is then taken as a share of the way there.
    fn worth_of_gain(
        &self,
        problem: &Problem,
        standing: f64,
        action: usize,
        features: &Features,
    ) -> f64 {
        let (Some(origin), true) = (self.gain_origin, problem.calls() > 0) else { return 1.0 };
        // A problem that is behind the others has more room. This is not learnt, because across
        // scales it would seem that the highest scores gain most, and they would get every call.
        let log_gain = self.log_gain.predict(action, features) + gain_offset(problem)
            - ROOM_OF_THE_LAST * standing;
        let Some(target) = self.target else { return log_gain.exp() };
        let gap = target - problem.best.or(self.bests.first().copied()).unwrap_or(target);
        let log_gap = if gap > 0.0 { gap.ln() - origin } else { log_gain };
        let solving = f64::from(self.solving_gains) / f64::from(self.gains + 1);
        (log_gain.min(log_gap) - solving * log_gap).exp()
    }

    /// The prospect of the problem's next call, as a function of `(action, refines, the action's
    /// running calls on all problems)`.
    pub fn prospects(&self, problem: &Problem) -> impl Fn(&Tries, bool, u32) -> Prospect {
        let describe = problem.describe(self.is_at_ceiling(problem), true);
        let standing = self.standing(problem);
        let shares = f64::from(problem.calls_to_last_gain) / self.usual_calls.max(1.0);
        let crowding_out = 1.0 + (shares * gain_offset(problem).exp() / FAIR_SHARES).powi(4);
        move |tries, refines, running| {
            let (action, features) = (tries.action, describe(tries, refines));
            let mut chance = self.hopeful_chance(action, &features, running);
            if problem.calls() == 0 {
                chance = chance.powf(FIRST_CALL_POWER);
            }
            // Once a running call reaches the target, this one is wasted.
            let overlap = if self.target.is_some() { problem.running } else { 0 };
            let worth = self.worth_of_gain(problem, standing, action, &features) / crowding_out;
            Prospect {
                gain: chance * worth / f64::from(1 + overlap),
                price: self.prices.price(action, &features, problem.cost_offset, running),
            }
        }
    }
}

fn gain_offset(problem: &Problem) -> f64 {
    problem.gain_offset.mean(PRIOR_GAINS).clamp(-MAX_GAIN_OFFSET, MAX_GAIN_OFFSET)
}
