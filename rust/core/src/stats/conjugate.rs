//! The conjugate priors of AB-MCTS-A, and draws from their posteriors.

use rand_distr::{Distribution, Gamma, Open01};
use serde::{Deserialize, Serialize};

use super::Moments;
use crate::random::{Rng, exponential, normal};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
pub enum Prior {
    /// Normal-inverse-chi-squared.
    Gaussian {
        m: f64,
        kappa: f64,
        nu: f64,
        tau_square: f64,
    },
    Beta {
        a: f64,
        b: f64,
    },
}

impl Prior {
    pub fn centred_on(self, average: f64) -> Self {
        match self {
            Self::Gaussian { kappa, nu, tau_square, .. } => {
                Self::Gaussian { m: average, kappa, nu, tau_square }
            }
            Self::Beta { .. } => Self::Beta { a: average, b: 1.0 - average },
        }
    }

    #[inline]
    pub fn posterior(&self, scores: &Moments) -> Posterior {
        let Moments { count, mean, scatter } = *scores;
        match *self {
            Self::Gaussian { m, kappa, nu, tau_square } => {
                let (per_kappa, dof) = (1.0 / (kappa + count), nu + count);
                let surprise = count * kappa * (m - mean).powi(2) * per_kappa;
                Posterior::Student {
                    dof,
                    location: (kappa * m + count * mean) * per_kappa,
                    width: ((nu * tau_square + scatter + surprise) * per_kappa).sqrt(),
                }
            }
            Self::Beta { a, b } => {
                Posterior::Beta { a: a + count * mean, b: b + count * (1.0 - mean) }
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Posterior {
    /// `location + width * T / sqrt(dof)`, where T is Student-t.
    Student {
        dof: f64,
        location: f64,
        width: f64,
    },
    Beta {
        a: f64,
        b: f64,
    },
}

impl Posterior {
    /// A Beta draw is given as its logit. That keeps the order, and tells apart draws that would
    /// all round to 0 or 1.
    #[inline]
    pub fn draw(&self, rng: &mut Rng) -> f64 {
        match *self {
            // A child with one score, under the default prior: the quantile has a closed form.
            Self::Student { dof: 2.0, location, width } => {
                let u: f64 = Open01.sample(rng);
                location + width * (u - 0.5) / (u * (1.0 - u)).sqrt()
            }
            Self::Student { dof, location, width } => {
                location + width * normal(rng) / (2.0 * gamma(0.5 * dof, rng)).sqrt()
            }
            Self::Beta { a, b } => {
                let (above, above_log_factor) = split_gamma(a, rng);
                let (below, below_log_factor) = split_gamma(b, rng);
                (above / below).ln() + above_log_factor - below_log_factor
            }
        }
    }

    /// For Student's t, the centre, which is the mean wherever there is one.
    pub fn mean(&self) -> f64 {
        match *self {
            Self::Student { location, .. } => location,
            Self::Beta { a, b } => a / (a + b),
        }
    }

    /// Student's scale, or the Beta's standard deviation.
    pub fn spread(&self) -> f64 {
        match *self {
            Self::Student { dof, width, .. } => width / dof.sqrt(),
            Self::Beta { a, b } => (a * b / (a + b + 1.0)).sqrt() / (a + b),
        }
    }
}

#[inline]
pub fn gamma(shape: f64, rng: &mut Rng) -> f64 {
    Gamma::new(shape, 1.0).map_or(0.0, |gamma| gamma.sample(rng))
}

/// A Gamma draw as `value * exp(log_factor)`, since a small shape would underflow.
#[inline]
fn split_gamma(shape: f64, rng: &mut Rng) -> (f64, f64) {
    if shape >= 1.0 {
        (gamma(shape, rng), 0.0)
    } else {
        (gamma(shape + 1.0, rng), -exponential(rng) / shape)
    }
}
