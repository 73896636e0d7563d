//! The collapsed posterior along `t = ln(sigma_y^2)`, for eight ratios at once.
//!
//! With `w_j = 1 / (ratio^2 + 1 / n_j)`, one pass over the groups gives `A = sum(w_j)`, the weighted
//! mean of the group means, and their weighted scatter Q. After that, a point costs O(1):
//!
//! ```text
//! ln p = -alpha e^t - beta e^-t - lambda t + ln Normal(mean; m, s^2 + e^t / A) + ln sqrt(prod(w_j) / A)
//! alpha = ratio^2 / (2 tau_alpha^2) + 1 / (2 tau_y^2)    beta = (W + Q) / 2    lambda = (N - 3) / 2
//! ```

use super::summary::{Summary, Sums, Totals};
use super::{CUT, MIN_SIGMA_Y, Sample, Scales};
use crate::random::{Rng, normal};
use crate::stats::Moments;
use crate::stats::lanes::{Lanes, WIDTH};

const MIN_VARIANCE: f64 = MIN_SIGMA_Y * MIN_SIGMA_Y;
const POINTS: usize = 16;
const MAX_NARROWINGS: usize = 24;

/// Gauss-Legendre places and weights on [0, 1]. Unlike an even grid, they stay accurate when the
/// mass leans on the floor under sigma_y.
const LEGENDRE: [(f64, f64); POINTS] = [
    (0.005299532504175031, 0.013576229705877088),
    (0.0277124884633837, 0.031126761969323728),
    (0.06718439880608412, 0.0475792558412463),
    (0.1222977958224985, 0.062314485627767036),
    (0.19106187779867811, 0.07479799440828835),
    (0.2709916111713863, 0.08457825969750132),
    (0.35919822461037054, 0.09130170752246182),
    (0.4524937450811813, 0.09472530522753432),
    (0.5475062549188188, 0.09472530522753432),
    (0.6408017753896295, 0.09130170752246182),
    (0.7290083888286136, 0.08457825969750132),
    (0.8089381222013219, 0.07479799440828835),
    (0.8777022041775016, 0.062314485627767036),
    (0.9328156011939159, 0.0475792558412463),
    (0.9722875115366163, 0.031126761969323728),
    (0.994700467495825, 0.013576229705877088),
];

/// All that the posterior needs of the scores. Means are measured from `origin`, for precision.
#[derive(Default)]
pub struct Data {
    origin: f64,
    prior_mean: f64,
    mu_variance: f64,
    alpha_scale: f64,
    y_scale: f64,
    /// `1 / n` and the sums, for groups that share a size and so a weight.
    alike: Vec<(f64, Sums)>,
    /// `(1 / n, mean)` of every other group.
    others: Vec<(f64, f64)>,
    /// N and W: the number of scores, and their scatter within groups.
    count: f64,
    scatter: f64,
    /// The ratio at which the density first changes.
    ratio_unit: f64,
    /// The furthest that a group's mean lies from the prior's.
    spread: f64,
}

impl Data {
    pub fn load(&mut self, prior_mean: f64, scales: Scales, groups: impl Iterator<Item = Moments>) {
        let mut groups = groups.filter(|group| group.count > 0.0).peekable();
        self.origin = groups.peek().map_or(0.0, |group| group.mean);
        self.spread = 0.0;
        self.others.clear();
        let (mut singles, mut totals) = (Sums::default(), Totals::default());
        for group in groups {
            if group.count == 1.0 {
                singles.add(group.mean - self.origin, 1.0);
            } else {
                self.others.push((1.0 / group.count, group.mean - self.origin));
            }
            totals.add(&group, 1.0);
            self.spread = self.spread.max((group.mean - prior_mean).abs());
        }
        self.alike.clear();
        self.alike.push((1.0, singles));
        self.complete(prior_mean, scales, totals);
    }

    pub fn load_summary(&mut self, prior_mean: f64, scales: Scales, summary: &Summary) {
        self.origin = summary.origin;
        self.spread = (summary.highest - prior_mean).max(prior_mean - summary.lowest);
        self.others.clear();
        self.alike.clear();
        self.alike.extend(summary.by_size().map(|(size, sums)| (1.0 / size, sums)));
        self.complete(prior_mean, scales, summary.totals);
    }

    fn complete(&mut self, prior_mean: f64, scales: Scales, totals: Totals) {
        self.prior_mean = prior_mean - self.origin;
        self.mu_variance = scales.mu * scales.mu;
        self.alpha_scale = scales.sigma_alpha;
        self.y_scale = scales.sigma_y;
        self.count = totals.scores;
        self.scatter = totals.scatter.max(0.0);
        // The prior alone keeps the ratio near sigma_alpha's scale over sigma_y.
        let deviation = (self.scatter / self.count).sqrt();
        let sigma_y = deviation.max(self.spread).max(scales.sigma_y).max(MIN_SIGMA_Y);
        let by_sizes = 1.0 / totals.squared_sizes.sqrt().sqrt();
        self.ratio_unit = by_sizes.min(2.0 * scales.sigma_alpha / sigma_y);
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0.0
    }

    pub fn sample_prior(&self, rng: &mut Rng) -> Sample {
        // Bounded, since a prior scale far under the floor leaves the floor itself.
        let mut tries = (0..64).map(|_| (self.y_scale * normal(rng)).powi(2));
        let y_variance = tries.find(|&variance| variance >= MIN_VARIANCE).unwrap_or(MIN_VARIANCE);
        let ratio_squared = (self.alpha_scale * normal(rng)).powi(2) / y_variance;
        Sample {
            ratio_squared,
            y_variance,
            mu_mean: self.prior_mean,
            mu_variance: self.mu_variance,
        }
    }
}

/// Eight rows of the quadrature.
pub struct Block {
    pub log_mass: Lanes,
    ratio_squared: Lanes,
    /// A, and the weighted mean.
    weight: Lanes,
    mean: Lanes,
    y_variance: [Lanes; POINTS],
    cumulative: [Lanes; POINTS],
}

/// `-alpha e^t - beta e^-t - lambda t`, which is concave.
#[derive(Clone, Copy)]
struct Hump {
    alpha: Lanes,
    beta: Lanes,
    lambda: Lanes,
}

impl Hump {
    /// `e^t` at the top, or the floor.
    #[inline(always)]
    fn mode(self) -> Lanes {
        let Self { alpha, beta, lambda } = self;
        let root = (lambda * lambda + alpha * beta * 4.0).sqrt();
        let (above, below) = (
            lambda.if_above(0.0, beta * 2.0, root - lambda),
            lambda.if_above(0.0, root + lambda, alpha * 2.0),
        );
        (above / below).max(MIN_VARIANCE)
    }

    /// A `t` below the mode at which the hump has fallen by `CUT`, or the floor.
    #[inline(always)]
    fn low(self) -> Lanes {
        let mode = self.mode();
        (mode.ln() - reach(self.beta / mode, self.alpha * mode)).max(MIN_VARIANCE.ln())
    }

    /// A `t` above the mode at which the hump has fallen by `CUT`.
    #[inline(always)]
    fn high(self) -> Lanes {
        let mode = self.mode();
        let (rising, fading) = (self.alpha * mode, self.beta / mode);
        // The slope is zero, unless the mode is the floor.
        let slope = (rising - fading + self.lambda).max(1e-9);
        mode.ln() + reach(rising, fading).min(Lanes::from(CUT) / slope)
    }
}

/// An x at which `rising (e^x - 1 - x) + fading (e^-x - 1 + x)` is at least `CUT`.
#[inline(always)]
fn reach(rising: Lanes, fading: Lanes) -> Lanes {
    let (steep, gentle) =
        (Lanes::from(CUT) / rising.max(1e-30), Lanes::from(CUT) / fading.max(1e-30));
    let by_rising = (steep + (steep * 2.0).sqrt() + 1.0).ln();
    by_rising.min((gentle + (gentle * (gentle + 8.0)).sqrt()) * 0.5)
}

impl Block {
    /// The rows at `ratio = unit * sinh(place)`.
    #[inline(always)]
    pub fn new(data: &Data, places: Lanes) -> Self {
        let one = Lanes::from(1.0);
        let growth = places.exp();
        let ratio = (growth - one / growth) * (0.5 * data.ratio_unit);
        let ratio_squared = ratio * ratio;

        let [mut weight, mut sum, mut squares, mut log_weights] = [Lanes::default(); 4];
        for &(per_count, sums) in &data.alike {
            let group = one / (ratio_squared + per_count);
            weight = weight + group * sums.groups;
            sum = sum + group * sums.means;
            squares = squares + group * sums.squared_means;
            log_weights = log_weights + group.ln() * sums.groups;
        }
        // One logarithm serves as many groups as a product can hold without underflow.
        for groups in data.others.chunks(8) {
            let mut product = one;
            for &(per_count, mean) in groups {
                let group = one / (ratio_squared + per_count);
                (weight, sum, squares) =
                    (weight + group, sum + group * mean, squares + group * (mean * mean));
                product = product * group;
            }
            log_weights = log_weights + product.ln();
        }
        let per_weight = one / weight;
        let mean = sum * per_weight;
        let hump = Hump {
            alpha: ratio_squared * (0.5 / data.alpha_scale.powi(2)) + 0.5 / data.y_scale.powi(2),
            beta: ((squares - sum * mean).max(0.0) + data.scatter) * 0.5,
            lambda: (0.5 * (data.count - 3.0)).into(),
        };

        // The Normal factor's slope in t lies between -1/2 and `strain`, so two humps bracket the mass.
        let gap = (mean - data.prior_mean) * (mean - data.prior_mean) * 0.5;
        let strain = gap * (0.25 / data.mu_variance);
        let strained = strain.any_above(2.0);
        let mut low = Hump { lambda: hump.lambda + 0.5, ..hump }.low();
        let mut high = Hump { lambda: hump.lambda - strain, ..hump }.high();
        if strained {
            high = high.min(Hump { beta: hump.beta + gap * weight, ..hump }.high());
        }

        let blank = [Lanes::default(); POINTS];
        let (mut y_variance, mut log_density, mut cumulative) = (blank, blank, blank);
        let mut top = one;
        for narrowings in 0..=MAX_NARROWINGS {
            top = f64::MIN.into();
            for (point, (place, rule_weight)) in LEGENDRE.into_iter().enumerate() {
                let t = low + (high - low) * place;
                let variance = t.exp();
                let mean_variance = variance * per_weight + data.mu_variance;
                let shared = one / (variance * mean_variance);
                let precision = shared * variance;
                let fall = hump.alpha * variance
                    + hump.beta * (shared * mean_variance)
                    + hump.lambda * t
                    + gap * precision;
                (y_variance[point], log_density[point]) = (variance, fall * -1.0);
                cumulative[point] = precision.sqrt() * rule_weight;
                top = log_density[point].max(top);
            }
            // Scores far from the prior's mean make the bracket much wider than the mass.
            if !strained || narrowings == MAX_NARROWINGS {
                break;
            }
            let (first, last) = span_above(&log_density, top - 1.5 * CUT);
            if !Lanes::from(0.6).any_above(last - first) {
                break;
            }
            (low, high) = (low + (high - low) * first, low + (high - low) * last);
        }

        let mut total = Lanes::default();
        for point in 0..POINTS {
            total = total + (log_density[point] - top).exp() * cumulative[point];
            cumulative[point] = total;
        }
        let measure = total * (high - low) * (growth + one / growth) * per_weight.sqrt();
        let log_mass = (top + measure.ln() + log_weights * 0.5).max(f64::MIN);
        Self { log_mass, ratio_squared, weight, mean, y_variance, cumulative }
    }

    /// Whether sigma_alpha, in the middle of the last row, exceeds the spread of the data.
    pub fn passes_spread(&self, data: &Data) -> bool {
        let alpha_variance =
            self.ratio_squared.0[WIDTH - 1] * self.y_variance[POINTS / 2].0[WIDTH - 1];
        alpha_variance >= data.spread * data.spread
    }

    /// The point of a row at which its cumulative probability passes `quantile`.
    #[inline]
    pub fn sample(&self, lane: usize, data: &Data, quantile: f64) -> Sample {
        let target = quantile * self.cumulative[POINTS - 1].0[lane];
        let point = self.cumulative[..POINTS - 1].partition_point(|end| end.0[lane] <= target);
        self.at(lane, point, data)
    }

    /// The first and the last point of a row.
    pub fn ends(&self, lane: usize, data: &Data) -> [Sample; 2] {
        [0, POINTS - 1].map(|point| self.at(lane, point, data))
    }

    pub fn points(&self, lane: usize, data: &Data) -> impl Iterator<Item = (f64, Sample)> {
        let end = move |point: usize| {
            self.cumulative[point].0[lane] / self.cumulative[POINTS - 1].0[lane]
        };
        (0..POINTS).map(move |point| {
            (end(point) - point.checked_sub(1).map_or(0.0, end), self.at(lane, point, data))
        })
    }

    #[inline]
    fn at(&self, lane: usize, point: usize, data: &Data) -> Sample {
        let (y_variance, mean) = (self.y_variance[point].0[lane], self.mean.0[lane]);
        let prior_share = y_variance / (y_variance + self.weight.0[lane] * data.mu_variance);
        Sample {
            ratio_squared: self.ratio_squared.0[lane],
            y_variance,
            mu_mean: data.origin + mean + prior_share * (data.prior_mean - mean),
            mu_variance: prior_share * data.mu_variance,
        }
    }
}

/// The places in [0, 1] of the points just outside those whose value exceeds `level`.
#[inline(always)]
fn span_above(values: &[Lanes; POINTS], level: Lanes) -> (Lanes, Lanes) {
    let (mut first, mut last) = (Lanes::from(0.0), Lanes::from(1.0));
    for point in 0..POINTS {
        let after = LEGENDRE.get(point + 1).map_or(1.0, |next| next.0);
        last = values[point].if_above(level, after.into(), last);
        // The rule is symmetric, so the same place serves the mirrored point.
        first = values[POINTS - 1 - point].if_above(level, (1.0 - after).into(), first);
    }
    (first, last)
}
