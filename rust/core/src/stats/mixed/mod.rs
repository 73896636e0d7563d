//! The mixed model of AB-MCTS-M, and independent draws from its posterior predictive.
//!
//! ```text
//! score ~ Normal(alpha_j, sigma_y)    alpha_j ~ Normal(mu, sigma_alpha)
//! ```
//!
//! Given the two scales, mu and every alpha_j are Gaussian and integrate out. What is left is a
//! density over `ratio = sigma_alpha / sigma_y` and `sigma_y`, which adaptive quadrature turns into
//! a weighted set of points. A draw picks its own point, and then one normal gives the score.
//! This file places the rows, one for each ratio, and `rows` evaluates them.

mod crowd;
mod rows;
mod summary;

use serde::{Deserialize, Serialize};

pub use self::crowd::Crowd;
use self::rows::{Block, Data};
use super::lanes::{Lanes, WIDTH};
use super::{Moments, first_max};
use crate::random::{Rng, normal, uniform};

/// Identical scores would make the posterior improper at zero.
pub const MIN_SIGMA_Y: f64 = 0.001;

/// What lies this many nats below the peak is left out.
const CUT: f64 = 9.0;
/// Rows are evenly spaced in `asinh(ratio / unit)`, where the density is smooth and even, so the
/// midpoint rule converges exponentially. This is the first spacing tried.
const FIRST_STEP: f64 = 0.5;
/// A larger second difference of log mass at the peak means that the rows are too far apart.
const MAX_BEND: f64 = 1.6;
const MAX_FIRST_BLOCKS: usize = 10;
const MAX_ROWS: usize = 512;
const MAX_ZOOMS: usize = 16;

/// The standard deviations of the normal prior on mu and the half-normal priors on the scales.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scales {
    pub mu: f64,
    pub sigma_alpha: f64,
    pub sigma_y: f64,
}

/// One sample of the two scales, with the conditional posterior of mu.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// `(sigma_alpha / sigma_y)^2`
    pub ratio_squared: f64,
    pub y_variance: f64,
    pub mu_mean: f64,
    pub mu_variance: f64,
}

impl Sample {
    /// The mean and variance of a group's next score. An empty group is an unseen one.
    #[inline]
    pub fn predictive(&self, group: &Moments) -> (f64, f64) {
        let pull = 1.0 / (1.0 + group.count * self.ratio_squared);
        let alpha_variance =
            pull * (pull * self.mu_variance + self.ratio_squared * self.y_variance);
        (group.mean + pull * (self.mu_mean - group.mean), alpha_variance + self.y_variance)
    }
}

/// The extremes of a fit's samples.
struct Ceiling {
    least_ratio_squared: f64,
    most: Sample,
}

impl Ceiling {
    /// For any group of these sizes: at least its predictive mean, as a rising function of its own
    /// mean, and at least its predictive deviation.
    fn predictive(&self, (smallest, largest): (f64, f64)) -> (impl Fn(f64) -> f64, f64) {
        let Sample { ratio_squared, y_variance, mu_mean, mu_variance } = self.most;
        let weakest = 1.0 / (1.0 + largest * ratio_squared);
        let strongest = 1.0 / (1.0 + smallest * self.least_ratio_squared);
        let own_share = ratio_squared / (1.0 + smallest * ratio_squared);
        let variance = strongest * strongest * mu_variance + (1.0 + own_share) * y_variance;
        let pulled =
            move |mean: f64| mean + (strongest * (mu_mean - mean)).max(weakest * (mu_mean - mean));
        (pulled, variance.sqrt())
    }
}

/// A fitted model. It can be fitted again, which reuses its memory.
#[derive(Default)]
pub struct Fit {
    data: Data,
    blocks: Vec<Block>,
    /// The running total of the rows' masses. Empty if there are no scores.
    cumulative: Vec<f64>,
}

impl Fit {
    pub fn refit(
        &mut self,
        prior_mean: f64,
        scales: Scales,
        groups: impl Iterator<Item = Moments>,
    ) {
        self.data.load(prior_mean, scales, groups);
        self.integrate();
    }

    pub fn refit_to_crowd<Tag>(&mut self, prior_mean: f64, scales: Scales, crowd: &Crowd<Tag>) {
        self.data.load_summary(prior_mean, scales, &crowd.summary);
        self.integrate();
    }

    fn integrate(&mut self) {
        self.cumulative.clear();
        if !self.data.is_empty() {
            pulp::Arch::new().dispatch(Refit(self));
        }
    }

    #[inline]
    pub fn sample(&self, rng: &mut Rng) -> Sample {
        let Some(total) = self.cumulative.last() else { return self.data.sample_prior(rng) };
        let point = uniform(rng) * total;
        let row =
            self.cumulative.partition_point(|&end| end <= point).min(self.cumulative.len() - 1);
        self.blocks[row / WIDTH].sample(row % WIDTH, &self.data, uniform(rng))
    }

    /// A new score for `group`, under a sample of the model's parameters that no other draw shares.
    #[inline]
    pub fn draw(&self, group: &Moments, rng: &mut Rng) -> f64 {
        let (mean, variance) = self.sample(rng).predictive(group);
        mean + variance.sqrt() * normal(rng)
    }

    /// Every quadrature point with its probability.
    pub fn points(&self) -> impl Iterator<Item = (f64, Sample)> {
        let total = self.cumulative.last().copied().unwrap_or(1.0);
        self.cumulative.iter().enumerate().flat_map(move |(row, end)| {
            let mass = (end - row.checked_sub(1).map_or(0.0, |it| self.cumulative[it])) / total;
            let points = self.blocks[row / WIDTH].points(row % WIDTH, &self.data);
            points.map(move |(share, sample)| (mass * share, sample))
        })
    }

    /// Rows far under the quadrature's own cut are left out of it.
    fn ceiling(&self) -> Ceiling {
        let least_mass = self.peak().1 - 2.0 * CUT;
        let rows = (0..self.cumulative.len()).filter(|&row| self.log_mass(row) >= least_mass);
        let most =
            Sample { ratio_squared: 0.0, y_variance: 0.0, mu_mean: f64::MIN, mu_variance: 0.0 };
        let mut ceiling = Ceiling { least_ratio_squared: f64::MAX, most };
        // Along a row, each part of a sample only rises or only falls.
        for sample in rows.flat_map(|row| self.blocks[row / WIDTH].ends(row % WIDTH, &self.data)) {
            let Ceiling { least_ratio_squared, most } = &mut ceiling;
            *least_ratio_squared = least_ratio_squared.min(sample.ratio_squared);
            most.ratio_squared = most.ratio_squared.max(sample.ratio_squared);
            most.y_variance = most.y_variance.max(sample.y_variance);
            most.mu_mean = most.mu_mean.max(sample.mu_mean);
            most.mu_variance = most.mu_variance.max(sample.mu_variance);
        }
        ceiling
    }

    fn log_mass(&self, row: usize) -> f64 {
        self.blocks[row / WIDTH].log_mass.0[row % WIDTH]
    }

    fn peak(&self) -> (usize, f64) {
        first_max((0..self.blocks.len() * WIDTH).map(|row| (row, self.log_mass(row))))
            .unwrap_or_default()
    }

    #[inline(always)]
    fn push_block(&mut self, start: f64, step: f64) {
        let rows =
            Lanes([0.5, 1.5, 2.5, 3.5, 4.5, 5.5, 6.5, 7.5]) + (self.blocks.len() * WIDTH) as f64;
        self.blocks.push(Block::new(&self.data, rows * step + start));
    }

    /// Finer rows over the span that holds the mass, as (start, step, blocks), if they are needed.
    fn zoom(&self, start: f64, step: f64) -> Option<(f64, f64, usize)> {
        let (rows, (peak, top)) = (self.blocks.len() * WIDTH, self.peak());
        let bend = 2.0 * top
            - self.log_mass(peak.saturating_sub(1))
            - self.log_mass((peak + 1).min(rows - 1));
        let mut holding = (0..rows).filter(|&row| self.log_mass(row) >= top - CUT);
        let first = holding.next().filter(|_| bend > MAX_BEND)?;
        let last = holding.next_back().unwrap_or(first);
        let low = (start + (first as f64 - 0.5) * step).max(0.0);
        let span = start + (last as f64 + 1.5) * step - low;
        let wanted = (span / step * bend.sqrt()) as usize + 1;
        let blocks =
            wanted.min((2 * (last - first + 2)).clamp(2 * WIDTH, MAX_ROWS)).div_ceil(WIDTH);
        Some((low, span / (blocks * WIDTH) as f64, blocks))
    }
}

struct Refit<'a>(&'a mut Fit);

impl pulp::WithSimd for Refit<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, _: S) {
        let fit = self.0;
        let (mut start, mut step, mut blocks) = (0.0, FIRST_STEP, MAX_FIRST_BLOCKS);
        for zooms in 0..=MAX_ZOOMS {
            fit.blocks.clear();
            while fit.blocks.len() < blocks {
                fit.push_block(start, step);
                let last = &fit.blocks[fit.blocks.len() - 1];
                // Once sigma_alpha exceeds the data's own spread, no second peak can follow.
                if zooms == 0
                    && last.passes_spread(&fit.data)
                    && last.log_mass.0[WIDTH - 1] < fit.peak().1 - CUT
                {
                    break;
                }
            }
            let Some(finer) = fit.zoom(start, step) else { break };
            (start, step, blocks) = finer;
        }
        let (top, mut total) = (fit.peak().1, 0.0);
        for block in &fit.blocks {
            for mass in (block.log_mass - top).exp().0 {
                total += mass;
                fit.cumulative.push(total);
            }
        }
    }
}
