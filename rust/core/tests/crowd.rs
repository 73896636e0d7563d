//! A crowd against fitting and drawing its groups one by one.

use treequest_core::NodeId;
use treequest_core::random::{Rng, normal, seeded, uniform};
use treequest_core::stats::mixed::{Crowd, Fit, Scales};
use treequest_core::stats::{Moments, first_max};

const SCALES: Scales = Scales { mu: 0.2, sigma_alpha: 0.2, sigma_y: 0.3 };
const GROUPS: usize = 300;
const DRAWS: usize = 6000;

/// The Kolmogorov-Smirnov distance.
fn distance(mut ours: Vec<f64>, mut theirs: Vec<f64>) -> f64 {
    ours.sort_by(f64::total_cmp);
    theirs.sort_by(f64::total_cmp);
    let under = |all: &[f64], value: f64| all.partition_point(|&it| it <= value) as f64;
    let gaps = ours.iter().map(|&it| (under(&ours, it) - under(&theirs, it)).abs());
    gaps.fold(0.0, f64::max) / DRAWS as f64
}

fn check(score: impl Fn(usize, &mut Rng) -> f64) {
    check_with(3 * GROUPS, score);
}

fn check_with(scores: usize, score: impl Fn(usize, &mut Rng) -> f64) {
    let (mut rng, mut crowd) = (seeded(1), Crowd::new(0.0));
    let mut groups = vec![Moments::default(); GROUPS];
    let enters = |group: usize| !group.is_multiple_of(3);
    for turn in 0..scores {
        let group = if turn < GROUPS { turn } else { (uniform(&mut rng).powi(2) * 250.0) as usize };
        groups[group].merge(&Moments::of(score(group, &mut rng)));
        crowd.set(NodeId(group as u32), groups[group], enters(group));
    }
    let (mut fast, mut plain) = (Fit::default(), Fit::default());
    fast.refit_to_crowd(0.5, SCALES, &crowd);
    plain.refit(0.5, SCALES, groups.iter().copied());

    let ours: Vec<_> = (0..DRAWS)
        .map(|_| {
            crowd
                .largest_draw(&fast, |tag| tag, f64::NEG_INFINITY, &mut rng)
                .expect("a crowd has a winner")
        })
        .map(|(node, draw)| (node.index(), draw))
        .collect();
    let mut draw_all = || {
        let entrants = (0..GROUPS).filter(|&it| enters(it));
        first_max(entrants.map(|it| (it, plain.draw(&groups[it], &mut rng))))
            .expect("a crowd has a winner")
    };
    let theirs: Vec<_> = (0..DRAWS).map(|_| draw_all()).collect();
    type Draw = (usize, f64);
    let features: [&dyn Fn(&Draw) -> f64; 4] =
        [&|it| it.1, &|it| it.0 as f64, &|it| groups[it.0].mean, &|it| groups[it.0].count];
    for feature in features {
        let gap =
            distance(ours.iter().map(feature).collect(), theirs.iter().map(feature).collect());
        assert!(gap < 0.036, "the winners differ by {gap}");
    }
}

#[test]
fn constant_scores() {
    check(|_, _| 0.5);
}

#[test]
fn mostly_zero_scores() {
    check(|_, rng| if uniform(rng) < 0.1 { uniform(rng) } else { 0.0 });
    check(|_, rng| f64::from(uniform(rng) < 0.05));
}

#[test]
fn groups_that_differ() {
    check(|group, rng| 0.3 + 0.001 * group as f64 + 0.05 * normal(rng));
    check(|group, rng| -0.01 * (group % 7) as f64 + 0.02 * normal(rng));
}

#[test]
fn smooth_scores_in_groups_of_many_sizes() {
    check_with(50 * GROUPS, |_, rng| uniform(rng));
    check_with(50 * GROUPS, |group, rng| 0.02 * (group % 11) as f64 + 0.1 * normal(rng));
}

/// The mean and the deviation of a group's next score.
fn predicted(fit: &Fit, group: &Moments) -> [f64; 2] {
    let points = || fit.points().map(|(weight, sample)| (weight, sample.predictive(group)));
    let mean: f64 = points().map(|(weight, (mean, _))| weight * mean).sum();
    let squares =
        points().map(|(weight, (own, variance))| weight * (variance + (own - mean).powi(2)));
    [mean, squares.sum::<f64>().sqrt()]
}

#[test]
fn groups_of_every_size_are_fitted_as_they_are_one_by_one() {
    for (between, within) in [(0.0, 0.3), (0.01, 0.3), (0.1, 0.1), (0.2, 0.002)] {
        let (mut rng, mut crowd) = (seeded(2), Crowd::new(0.4));
        let means: Vec<_> = (0..GROUPS).map(|_| 0.5 + between * normal(&mut rng)).collect();
        let mut groups = vec![Moments::default(); GROUPS];
        for _ in 0..200 * GROUPS {
            let group = (uniform(&mut rng).powi(4) * GROUPS as f64) as usize;
            groups[group].merge(&Moments::of(means[group] + within * normal(&mut rng)));
            crowd.set(NodeId(group as u32), groups[group], ());
        }
        let (mut fast, mut plain) = (Fit::default(), Fit::default());
        fast.refit_to_crowd(0.5, SCALES, &crowd);
        plain.refit(0.5, SCALES, groups.iter().copied());
        for group in [Moments::default(), Moments::of(0.9), groups[0], groups[GROUPS - 1]] {
            let (ours, theirs) = (predicted(&fast, &group), predicted(&plain, &group));
            let gap = (ours[0] - theirs[0]).abs().max((ours[1] - theirs[1]).abs());
            assert!(gap < 1e-4 * theirs[1], "{ours:?} against {theirs:?}");
        }
    }
}
