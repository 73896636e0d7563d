//! The part of a posterior above a threshold: a bound on its mass, and exact draws from it.
//!
//! Both families reduce to the lower tail of a variable Y ~ Beta(p, q). For a Beta draw X, Y is
//! 1 - X. For Student's t above its centre, Y is dof / (dof + T^2). The density of ln Y is
//! `y^p (1 - y)^(q - 1) / B(p, q)`, and below the threshold it lies under an exponential that
//! touches it there. Proposing from that exponential and thinning needs no quantile and no CDF.

use libm::lgamma;

use super::conjugate::Posterior;
use crate::random::{Rng, exponential};

/// Past this, `lgamma` loses the digits that the mass needs.
const LARGEST_SHAPE: f64 = 1e9;

pub struct Tail {
    posterior: Posterior,
    p: f64,
    q: f64,
    /// Y at the threshold, and 1 - Y, each to full precision.
    y: f64,
    rest: f64,
    /// The slope of the exponential.
    decay: f64,
}

impl Tail {
    /// `None` where the threshold is not in the tail. It is on the scale of `Posterior::draw`.
    #[inline]
    pub fn above(posterior: Posterior, threshold: f64) -> Option<Self> {
        let (p, q, odds) = match posterior {
            Posterior::Student { dof, location, width } if threshold > location => {
                (0.5 * dof, 0.5, ((threshold - location) / width).powi(2))
            }
            Posterior::Student { .. } => return None,
            Posterior::Beta { a, b } => (b, a, threshold.exp()),
        };
        let y = 1.0 / (1.0 + odds);
        let decay = p - (q - 1.0).max(0.0) / odds;
        let usable = decay > 0.0 && odds.is_normal() && p + q < LARGEST_SHAPE;
        usable.then_some(Self { posterior, p, q, y, rest: odds * y, decay })
    }

    /// The exponential's mass, which is at least the chance of passing the threshold.
    pub fn mass(&self) -> f64 {
        let Self { p, q, y, rest, decay, .. } = *self;
        match self.posterior {
            Posterior::Student { dof: 2.0, .. } => 0.25 * y / rest.sqrt(),
            Posterior::Student { .. } => {
                let density = (p * y.ln() + lgamma(p + q) - lgamma(p)).exp();
                0.5 * density / (decay * (std::f64::consts::PI * rest).sqrt())
            }
            Posterior::Beta { .. } => {
                let ln_beta = lgamma(p) + lgamma(q) - lgamma(p + q);
                (p * y.ln() + (q - 1.0) * rest.ln() - ln_beta).exp() / decay
            }
        }
    }

    /// Call this with probability `mass()`. `Some` then has the posterior's own density above the
    /// threshold, and `None`, like not calling, means that the draw is below it.
    #[inline]
    pub fn propose(&self, rng: &mut Rng) -> Option<f64> {
        let drop = exponential(rng) / self.decay;
        let y = self.y * (-drop).exp();
        let rest = self.rest + (self.y - y);
        let shortfall = (self.p - self.decay) * drop - (self.q - 1.0) * (rest / self.rest).ln();
        (exponential(rng) >= shortfall).then(|| match self.posterior {
            Posterior::Student { location, width, .. } => location + width * (rest / y).sqrt(),
            Posterior::Beta { .. } => (rest / self.y).ln() + drop,
        })
    }
}
