//! A linear model that is learnt one observation at a time, by a Kalman filter.
//!
//! A prediction is `shared weights · features + the action's own weights · the first features`. So
//! an action starts out as the average one, and differs as far as its own results show.

use super::features::{CONSTANT, Features};

/// A Gaussian belief about the weights of the first `N` features.
#[derive(Clone)]
pub struct Weights<const N: usize> {
    mean: [f64; N],
    covariance: [[f64; N]; N],
}

fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}

impl<const N: usize> Weights<N> {
    /// Independent weights, each given as its mean and its standard deviation.
    pub fn new(priors: [(f64, f64); N]) -> Self {
        let mut covariance = [[0.0; N]; N];
        for (index, (_, deviation)) in priors.iter().enumerate() {
            covariance[index][index] = deviation * deviation;
        }
        Self { mean: priors.map(|(mean, _)| mean), covariance }
    }

    fn covariance_with(&self, features: &Features) -> [f64; N] {
        std::array::from_fn(|row| dot(&self.covariance[row], features))
    }

    fn variance(&self, features: &Features) -> f64 {
        dot(&self.covariance_with(features), features).max(0.0)
    }

    /// `slope` and `-curvature` are the derivatives of the log evidence by the prediction.
    fn update(&mut self, features: &Features, slope: f64, curvature: f64) {
        let direction = self.covariance_with(features);
        for row in 0..N {
            self.mean[row] += slope * direction[row];
            for column in 0..N {
                self.covariance[row][column] -= curvature * direction[row] * direction[column];
            }
        }
    }
}

pub fn logistic(log_odds: f64) -> f64 {
    1.0 / (1.0 + (-log_odds).exp())
}

/// It reads the first `SHARED` features, and each action has weights for the first `OWN`.
#[derive(Clone)]
pub struct Regression<const SHARED: usize, const OWN: usize> {
    shared: Weights<SHARED>,
    own: Vec<Weights<OWN>>,
    own_prior: Weights<OWN>,
}

/// For a price or a gain, which depends only on the action and on whether the call refines.
pub type ByKind = Regression<2, 2>;

/// The standard deviation of a weight of which nothing more is known: a factor of 1.6 or so.
pub const MODEST: f64 = 0.5;

impl<const SHARED: usize, const OWN: usize> Regression<SHARED, OWN> {
    pub fn new(shared: [(f64, f64); SHARED], own_deviations: [f64; OWN]) -> Self {
        let own_prior = Weights::new(own_deviations.map(|deviation| (0.0, deviation)));
        Self { shared: Weights::new(shared), own: Vec::new(), own_prior }
    }

    fn own(&self, action: usize) -> &Weights<OWN> {
        self.own.get(action).unwrap_or(&self.own_prior)
    }

    pub fn predict(&self, action: usize, features: &Features) -> f64 {
        dot(&self.shared.mean, features) + dot(&self.own(action).mean, features)
    }

    /// The prediction for a first draft.
    pub fn constant(&self, action: usize) -> f64 {
        self.shared.mean[CONSTANT] + self.own(action).mean[CONSTANT]
    }

    /// The doubt about how this action differs from the others.
    pub fn own_variance(&self, action: usize, features: &Features) -> f64 {
        self.own(action).variance(features)
    }

    fn variance(&self, action: usize, features: &Features) -> f64 {
        self.shared.variance(features) + self.own_variance(action, features)
    }

    fn update(&mut self, action: usize, features: &Features, slope: f64, curvature: f64) {
        if self.own.len() <= action {
            self.own.resize(action + 1, self.own_prior.clone());
        }
        self.shared.update(features, slope, curvature);
        self.own[action].update(features, slope, curvature);
    }

    /// Learns from `value = prediction + noise`.
    pub fn observe_value(&mut self, action: usize, features: &Features, value: f64, noise: f64) {
        let precision = 1.0 / (self.variance(action, features) + noise * noise);
        let error = value - self.predict(action, features);
        self.update(action, features, error * precision, precision);
    }

    /// Learns from an event whose log odds are the prediction. `happened` is on [0, 1].
    pub fn observe_event(&mut self, action: usize, features: &Features, happened: f64) {
        // The probit approximation to a logistic function averaged over a Gaussian.
        let variance = self.variance(action, features);
        let damping = (1.0 + std::f64::consts::FRAC_PI_8 * variance).sqrt().recip();
        let chance = logistic(damping * self.predict(action, features));
        let curvature = damping * damping * chance * (1.0 - chance);
        self.update(action, features, damping * (happened - chance), curvature);
    }
}
