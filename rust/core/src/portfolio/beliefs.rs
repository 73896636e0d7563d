//! What all problems have taught: how likely a call is to gain, by how much, and at what price.

use super::Ended;
use super::features::{self, FEATURES, Features, OWN_FEATURES, Problem, Tries};
use super::prices::Prices;
use super::regression::{Regression, logistic};

/// The prior of the log odds of a gain, as (mean, standard deviation) per feature. The slope of -1
/// is that of independent draws, of which the n-th is the best so far with chance 1 / n.
const CHANCE_PRIOR: [(f64, f64); FEATURES] = {
    let mut prior = [(0.0, 0.3); FEATURES];
    prior[features::CONSTANT] = (0.0, 1.5);
    prior[features::REFINES] = (0.0, 0.7);
    prior[features::IS_LATER] = (0.0, 1.0);
    prior[features::OWN_CALLS] = (-1.0, 0.5);
    prior[features::REPEATS] = (0.0, 0.7);
    prior[features::OTHER_CALLS] = (-0.2, 0.3);
    prior[features::OTHER_ACTIONS] = (-0.2, 0.5);
    prior[features::STALE_REFINEMENTS] = (-0.2, 0.3);
    prior[features::STANDING] = (-0.5, 0.5);
    prior[features::AT_CEILING] = (-4.0, 1.5);
    prior
};
const OWN_CHANCE_DEVIATIONS: [f64; OWN_FEATURES] = [1.0, 0.3, 0.5, 0.2];
/// Each call lowers the chance at least this steeply, so that no problem can take every call.
const LEAST_DECAY: f64 = -0.2;
/// The standard deviation of a log gain around its prediction.
const GAIN_NOISE: f64 = 1.0;
/// A problem's gains count as at most e² times larger or smaller than the usual ones, so that one
/// wild score, or a problem on another scale, cannot starve the rest.
const MAX_GAIN_OFFSET: f64 = 2.0;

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
    log_odds: Regression,
    log_gain: Regression,
    /// The first log gain, from which the regression measures.
    gain_origin: Option<f64>,
    pub prices: Prices,
    lowest: f64,
    highest: f64,
    /// The best merits of all problems when they were last ranked, in rising order.
    bests: Vec<f64>,
    observed: u32,
    /// The gains of all problems, and those of them that reached the target.
    gains: u32,
    solving_gains: u32,
    /// The Fisher information that later calls have given about drafting and about refining.
    information: [f64; 2],
}

impl Default for Beliefs {
    fn default() -> Self {
        let mut gain_prior = [(0.0, 0.1); FEATURES];
        gain_prior[features::CONSTANT].1 = 3.0;
        gain_prior[features::STANDING].1 = 0.5;
        Self {
            target: None,
            log_odds: Regression::new(CHANCE_PRIOR, OWN_CHANCE_DEVIATIONS),
            log_gain: Regression::new(gain_prior, [0.5, 0.2, 0.0, 0.0]),
            gain_origin: None,
            prices: Prices::default(),
            lowest: f64::INFINITY,
            highest: f64::NEG_INFINITY,
            bests: Vec::new(),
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
        self.bests.clear();
        self.bests.extend(problems.iter().filter_map(|problem| problem.best));
        self.bests.sort_unstable_by(f64::total_cmp);
    }

    /// The features `STANDING` and `AT_CEILING`.
    fn position(&self, problem: &Problem) -> (f64, bool) {
        let Some(best) = problem.best else { return (0.0, false) };
        let worse = self.bests.partition_point(|&other| other < best);
        let is_shared = self.bests.get(worse + 1) == Some(&best);
        let at_ceiling = self.target.is_none() && best >= self.highest && best > self.lowest;
        (worse as f64 / self.bests.len().max(1) as f64, at_ceiling && is_shared)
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
        let features = problem.describe(self.position(problem), false)(&tries, refines);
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
            self.log_odds.observe_event(action, &features, success);
            let chance = logistic(self.log_odds.predict(action, &features));
            self.information[usize::from(refines)] +=
                features[features::IS_LATER] * chance * (1.0 - chance);
        }
        problem.record(action, refines, merit);
    }

    fn observe_gain(&mut self, problem: &mut Problem, action: usize, at: &Features, gain: f64) {
        if gain > 0.0 && gain.is_finite() {
            let log_gain = gain.ln() - *self.gain_origin.get_or_insert(gain.ln());
            let expected = self.log_gain.predict(action, at);
            let error = (log_gain - expected).clamp(-2.0 * MAX_GAIN_OFFSET, 2.0 * MAX_GAIN_OFFSET);
            let value = expected + error - gain_offset(problem);
            self.log_gain.observe_value(action, at, value, GAIN_NOISE);
            problem.gain_offset.add(error);
        }
    }

    /// The chance of a gain, raised by the doubt about the action so that each gets tried.
    fn hopeful_chance(&self, action: usize, features: &Features, running: u32) -> f64 {
        let excess = (self.log_odds.weight(action, features::OWN_CALLS) - LEAST_DECAY).max(0.0);
        let log_odds =
            self.log_odds.predict(action, features) - excess * features[features::OWN_CALLS];
        // The doubt leaves out the count of calls, or it would draw calls to the problems with the most.
        let mut kind = *features;
        kind[features::OWN_CALLS] = 0.0;
        let chance = logistic(log_odds);
        let of_kind = self.information[features[features::REFINES] as usize];
        let variance = self.log_odds.own_variance(action, &kind)
            + features[features::IS_LATER] / (1.0 + of_kind);
        let precision = variance.recip() + f64::from(running) * chance * (1.0 - chance);
        logistic(log_odds + precision.sqrt().recip())
    }

    /// The size of a gain, up to the target. As far as gains do reach the target, problems count
    /// rather than points, so the size is then taken as a share of the way there.
    fn worth_of_gain(&self, problem: &Problem, action: usize, features: &Features) -> f64 {
        let (Some(origin), true) = (self.gain_origin, problem.calls() > 0) else { return 1.0 };
        let log_gain = self.log_gain.predict(action, features) + gain_offset(problem);
        let Some(target) = self.target else { return log_gain.exp() };
        let gap = target - problem.best.or(self.bests.first().copied()).unwrap_or(target);
        let log_gap = if gap > 0.0 { gap.ln() - origin } else { log_gain };
        let solving = f64::from(self.solving_gains) / f64::from(self.gains + 1);
        (log_gain.min(log_gap) - solving * log_gap).exp()
    }

    /// The prospect of the problem's next call, as a function of `(action, refines, the action's
    /// running calls on all problems)`.
    pub fn prospects(&self, problem: &Problem) -> impl Fn(&Tries, bool, u32) -> Prospect {
        let describe = problem.describe(self.position(problem), true);
        move |tries, refines, running| {
            let (action, features) = (tries.action, describe(tries, refines));
            let chance = self.hopeful_chance(action, &features, running);
            // Once a running call reaches the target, this one is wasted.
            let overlap = if self.target.is_some() { problem.running } else { 0 };
            let worth = self.worth_of_gain(problem, action, &features);
            Prospect {
                gain: chance * worth / f64::from(1 + overlap),
                price: self.prices.price(action, &features, problem.cost_offset, running),
            }
        }
    }
}

fn gain_offset(problem: &Problem) -> f64 {
    problem.gain_offset.mean(4.0).clamp(-MAX_GAIN_OFFSET, MAX_GAIN_OFFSET)
}
