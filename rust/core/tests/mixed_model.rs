//! The AB-MCTS-M sampler against fine integration over the two scales, and calibration.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use treequest_core::random::{Rng, normal, seeded, uniform};
use treequest_core::stats::Moments;
use treequest_core::stats::lanes::Lanes;
use treequest_core::stats::mixed::{Fit, MIN_SIGMA_Y, Scales};

const DEFAULT: Scales = Scales { mu: 0.2, sigma_alpha: 0.2, sigma_y: 0.3 };

struct Model {
    mean: f64,
    scales: Scales,
    groups: Vec<Moments>,
}

impl Model {
    fn fit(&self) -> Fit {
        let mut fit = Fit::default();
        fit.refit(self.mean, self.scales, self.groups.iter().copied());
        fit
    }

    /// The log density at (sigma_alpha, sigma_y), and the mean and variance of mu there.
    fn collapsed(&self, sa: f64, sy: f64) -> (f64, f64, f64) {
        let (mut precision, mut pull) = (self.scales.mu.powi(-2), 0.0);
        let mut log =
            -0.5 * ((sa / self.scales.sigma_alpha).powi(2) + (sy / self.scales.sigma_y).powi(2));
        for group in &self.groups {
            let (v, y) = (sa * sa + sy * sy / group.count, group.mean - self.mean);
            (precision, pull) = (precision + 1.0 / v, pull + y / v);
            log -= (group.count - 1.0) * sy.ln()
                + 0.5 * (group.scatter / (sy * sy) + v.ln() + y * y / v);
        }
        (
            log + 0.5 * (pull * pull / precision - precision.ln()),
            self.mean + pull / precision,
            1.0 / precision,
        )
    }

    /// Weighted (mean, variance) of a group's next score, on a fine grid in the log scales.
    fn integrated(&self, group: &Moments) -> Vec<(f64, (f64, f64))> {
        const SIDE: usize = 240;
        let mut window = [(-18.0, 9.0), (MIN_SIGMA_Y.ln(), 9.0)];
        let mut points = Vec::new();
        for _ in 0..5 {
            let steps = window.map(|(low, high)| (high - low) / SIDE as f64);
            points = (0..SIDE * SIDE)
                .map(|cell| {
                    let at = [cell / SIDE, cell % SIDE];
                    let at =
                        [0, 1].map(|axis| window[axis].0 + (at[axis] as f64 + 0.5) * steps[axis]);
                    let (log, mu, variance) = self.collapsed(at[0].exp(), at[1].exp());
                    (log + at[0] + at[1], at, mu, variance)
                })
                .collect();
            let top = points.iter().map(|point| point.0).fold(f64::MIN, f64::max);
            points.retain_mut(|point| {
                point.0 -= top;
                point.0 > -16.0
            });
            for axis in [0, 1] {
                let places = || points.iter().map(|point| point.1[axis]);
                window[axis].0 =
                    window[axis].0.max(places().fold(f64::MAX, f64::min) - 2.0 * steps[axis]);
                window[axis].1 = places().fold(f64::MIN, f64::max) + 2.0 * steps[axis];
            }
        }
        let total: f64 = points.iter().map(|point| point.0.exp()).sum();
        let predictive = |&(log, at, mu, mu_variance): &(f64, [f64; 2], f64, f64)| {
            let [sa2, sy2] = at.map(|log_scale| (2.0 * log_scale).exp());
            let q = 1.0 / sa2 + group.count / sy2;
            let mean = (mu / sa2 + group.count * group.mean / sy2) / q;
            (log.exp() / total, (mean, 1.0 / q + sy2 + mu_variance / (sa2 * q).powi(2)))
        };
        points.iter().map(predictive).collect()
    }

    /// Checks the quadrature's predictive distribution, and then actual draws, at several quantiles.
    fn check(&self) {
        let (fit, rng) = (self.fit(), &mut seeded(0));
        for group in [Moments::default(), self.groups[self.groups.len() - 1]] {
            let exact = self.integrated(&group);
            let ours: Vec<_> =
                fit.points().map(|(weight, at)| (weight, at.predictive(&group))).collect();
            let mut draws: Vec<f64> = (0..100_000).map(|_| fit.draw(&group, rng)).collect();
            draws.sort_by(f64::total_cmp);
            for quantile in [0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99] {
                let score = draws[(quantile * draws.len() as f64) as usize];
                let (exact, ours) = (cdf(&exact, score), cdf(&ours, score));
                assert!((ours - exact).abs() < 5e-4, "quadrature {ours} against {exact}");
                assert!((quantile - exact).abs() < 6e-3, "draws {quantile} against {exact}");
            }
        }
    }
}

fn cdf(mixture: &[(f64, (f64, f64))], score: f64) -> f64 {
    let part = |&(weight, (mean, variance)): &(f64, (f64, f64))| {
        0.5 * weight * libm::erfc((mean - score) / (2.0 * variance).sqrt())
    };
    mixture.iter().map(part).sum()
}

fn groups(sizes: &[usize], mut score: impl FnMut(usize, &mut Rng) -> f64) -> Vec<Moments> {
    let rng = &mut seeded(5);
    let group = |(group, &size): (usize, &usize)| (0..size).map(|_| score(group, rng)).collect();
    sizes.iter().enumerate().map(group).collect()
}

fn check(sizes: &[usize], score: impl FnMut(usize, &mut Rng) -> f64) {
    Model { mean: 0.5, scales: DEFAULT, groups: groups(sizes, score) }.check();
}

#[test]
fn one_score() {
    check(&[1], |_, _| 0.9);
    check(&[1], |_, _| 0.5);
}

#[test]
fn only_single_score_groups() {
    check(&[1; 3], |_, rng| uniform(rng));
    check(&[1; 40], |_, rng| uniform(rng));
}

#[test]
fn identical_scores() {
    check(&[2], |_, _| 0.0);
    check(&[1; 5], |_, _| 1.0);
    check(&[30, 4, 1], |_, _| 0.7);
    check(&[30, 4, 9], |group, _| group as f64 / 2.0);
}

#[test]
fn zero_or_one_scores() {
    check(&[1, 1, 2, 5, 20], |_, rng| f64::from(uniform(rng) < 0.3));
}

#[test]
fn a_hundred_thousand_scores() {
    check(&[60_000, 30_000, 9_000, 999, 1], |_, rng| uniform(rng));
    check(&[2_500; 40], |group, rng| group as f64 / 60.0 + 0.3 * uniform(rng));
}

#[test]
fn scores_far_from_the_unit_range() {
    let groups =
        groups(&[1, 7, 30], |group, rng| 1000.0 + 9.0 * group as f64 + 20.0 * uniform(rng));
    let scales = Scales { mu: 20.0, sigma_alpha: 20.0, sigma_y: 30.0 };
    Model { mean: 1000.0, scales, groups }.check();
}

#[test]
fn scores_that_conflict_with_the_prior() {
    check(&[1, 3, 8], |_, rng| 6.0 + uniform(rng));
    let groups = groups(&[1, 3, 8], |_, rng| 0.9 + 0.05 * uniform(rng));
    Model { mean: 0.1, scales: Scales { mu: 0.02, ..DEFAULT }, groups }.check();
}

/// Simulation-based calibration: the truth ranks uniformly among posterior draws.
#[test]
fn data_from_the_prior_give_uniform_ranks() {
    const RANKS: usize = 10;
    const RUNS: usize = 40_000;
    let (rng, mut counts) = (&mut seeded(3), [[0.0; RANKS]; 4]);
    for _ in 0..RUNS {
        let (mu, sa) = (0.5 + 0.2 * normal(rng), 0.2 * normal(rng).abs());
        let sy = std::iter::repeat_with(|| 0.3 * normal(rng))
            .find(|&it| it >= MIN_SIGMA_Y)
            .expect("endless");
        let alphas: Vec<f64> =
            (0..2 + (uniform(rng) * 8.0) as usize).map(|_| mu + sa * normal(rng)).collect();
        let mut group = |alpha: &f64| -> Moments {
            (0..1 + (uniform(rng).powi(4) * 30.0) as usize)
                .map(|_| alpha + sy * normal(rng))
                .collect()
        };
        let model = Model {
            mean: 0.5,
            scales: DEFAULT,
            groups: alphas[1..].iter().map(&mut group).collect(),
        };
        let (fit, mut ranks) = (model.fit(), [0; 4]);
        let truth = [alphas[0] + sy * normal(rng), alphas[1] + sy * normal(rng), mu, sy];
        for _ in 1..RANKS {
            let sample = fit.sample(rng);
            let mu = sample.mu_mean + sample.mu_variance.sqrt() * normal(rng);
            let drawn = [
                fit.draw(&Moments::default(), rng),
                fit.draw(&model.groups[0], rng),
                mu,
                sample.y_variance.sqrt(),
            ];
            (0..4).for_each(|quantity| {
                ranks[quantity] += usize::from(drawn[quantity] < truth[quantity])
            });
        }
        (0..4).for_each(|quantity| counts[quantity][ranks[quantity]] += 1.0);
    }
    for (name, counts) in
        ["a new group's score", "a group's next score", "mu", "sigma_y"].iter().zip(counts)
    {
        let expected = (RUNS / RANKS) as f64;
        let statistic: f64 =
            counts.iter().map(|count: &f64| (count - expected).powi(2) / expected).sum();
        // The 99.9th percentile for 9 degrees of freedom.
        assert!(statistic < 27.9, "{name}: {statistic}, from {counts:?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn vector_kernels_match_scalar_ones(values in prop::array::uniform8(-690.0..690.0_f64)) {
        let (exp, ln) = (Lanes(values).exp(), Lanes(values.map(f64::exp)).ln());
        for (lane, value) in values.into_iter().enumerate() {
            prop_assert!((exp.0[lane] / value.exp() - 1.0).abs() < 1e-12);
            prop_assert!((ln.0[lane] - value).abs() < 1e-12);
        }
    }
}
