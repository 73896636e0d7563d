//! The wide-node sampler against one draw for every entrant, made with `rand_distr` alone.

use rand_distr::{Beta, Distribution, StudentT};
use treequest_core::random::{Rng, seeded, uniform};
use treequest_core::stats::conjugate::{Posterior, Prior};
use treequest_core::stats::contest::Contest;
use treequest_core::stats::tail::Tail;
use treequest_core::stats::{Moments, first_max};

const PRIORS: [Prior; 7] = [
    Prior::Gaussian { m: 0.0, kappa: 1.0, nu: 1.0, tau_square: 0.1 },
    Prior::Gaussian { m: 0.5, kappa: 0.2, nu: 30.0, tau_square: 0.01 },
    Prior::Gaussian { m: 0.9, kappa: 4.0, nu: 0.3, tau_square: 0.0001 },
    Prior::Beta { a: 0.5, b: 0.5 },
    Prior::Beta { a: 3.0, b: 9.0 },
    Prior::Beta { a: 0.05, b: 2.0 },
    Prior::Beta { a: 400.0, b: 300.0 },
];

fn plain_draw(posterior: Posterior, rng: &mut Rng) -> f64 {
    match posterior {
        Posterior::Student { dof, location, width } => {
            location + width / dof.sqrt() * StudentT::new(dof).expect("valid").sample(rng)
        }
        Posterior::Beta { a, b } => {
            let shortfall: f64 = Beta::new(b, a).expect("valid").sample(rng);
            ((1.0 - shortfall) / shortfall).ln()
        }
    }
}

/// Grows entrants and their counts one score at a time, as a search does.
fn grown(prior: Prior, entrants: usize, rng: &mut Rng) -> (Vec<Posterior>, Contest) {
    let (mut scores, mut contest) = (Vec::<Moments>::new(), Contest::default());
    while scores.len() < entrants {
        let changed = if scores.is_empty() || uniform(rng) < 0.3 {
            scores.push(Moments::of(uniform(rng)));
            scores.len() - 1
        } else {
            let old = (uniform(rng).powi(6) * scores.len() as f64) as usize;
            let score = (scores[old].mean + 0.3 * (uniform(rng) - 0.5)).clamp(0.0, 1.0);
            scores[old].merge(&Moments::of(score));
            old
        };
        contest.update(scores.len(), changed, |entrant| prior.posterior(&scores[entrant]));
    }
    (scores.iter().map(|scores| prior.posterior(scores)).collect(), contest)
}

/// The two-sample chi-square as a z-score, over bins of similar entrants.
fn disagreement(posteriors: &[Posterior], wins: &[[f64; 2]], per_bin: f64) -> f64 {
    let mut order: Vec<usize> = (0..posteriors.len()).collect();
    let reach = |entrant: usize| posteriors[entrant].mean() + 3.0 * posteriors[entrant].spread();
    order.sort_by(|&a, &b| reach(a).total_cmp(&reach(b)));
    let (mut statistic, mut bins, mut bin) = (0.0, 0.0_f64, [0.0; 2]);
    for entrant in order {
        bin = [bin[0] + wins[entrant][0], bin[1] + wins[entrant][1]];
        if bin[0] + bin[1] >= per_bin {
            statistic += (bin[0] - bin[1]).powi(2) / (bin[0] + bin[1]);
            (bins, bin) = (bins + 1.0, [0.0; 2]);
        }
    }
    (statistic - bins) / (2.0 * bins).sqrt()
}

fn check_against_brute_force(entrants: usize, contests: usize) {
    for (seed, prior) in (0..).zip(PRIORS) {
        let rng = &mut seeded(seed);
        let (posteriors, contest) = grown(prior, entrants, rng);
        let mut wins = vec![[0.0; 2]; entrants];
        for _ in 0..contests {
            wins[contest.winner(entrants, |entrant| posteriors[entrant], rng)][0] += 1.0;
            let draws = posteriors.iter().map(|&posterior| plain_draw(posterior, rng));
            wins[first_max(draws.enumerate()).expect("entrants").0][1] += 1.0;
        }
        for per_bin in [40.0, contests as f64 / 8.0] {
            let z = disagreement(&posteriors, &wins, per_bin);
            assert!(z < 4.0, "{prior:?}: z = {z}");
        }
    }
}

#[test]
fn agrees_with_brute_force_at_thousands_of_entrants() {
    check_against_brute_force(2500, 6000);
}

/// Here the threshold is often missed, so the fallback is tested too.
#[test]
fn agrees_with_brute_force_just_past_narrow() {
    check_against_brute_force(40, 150_000);
}

#[test]
fn consults_few_of_many_entrants() {
    for prior in PRIORS {
        let rng = &mut seeded(1);
        let (posteriors, contest) = grown(prior, 50_000, rng);
        let consulted = std::cell::Cell::new(0);
        let posterior = |entrant: usize| {
            consulted.set(consulted.get() + 1);
            posteriors[entrant]
        };
        (0..20_000).for_each(|_| _ = contest.winner(posteriors.len(), posterior, rng));
        assert!(consulted.get() / 20_000 < 100, "{prior:?}: {}", consulted.get() / 20_000);
    }
}

#[test]
fn thinned_proposals_have_the_posteriors_own_tail() {
    let rng = &mut seeded(2);
    let draws = 400_000;
    for prior in PRIORS {
        for count in [1.0, 3.0, 100_000.0] {
            let posterior =
                prior.posterior(&Moments { count, mean: 0.7, scatter: 0.05 * (count - 1.0) });
            let mut plain: Vec<f64> = (0..draws).map(|_| plain_draw(posterior, rng)).collect();
            plain.sort_by(|a, b| b.total_cmp(a));
            let tail = Tail::above(posterior, plain[draws / 10]).expect("a tail");
            let proposals: Vec<f64> = (0..draws).filter_map(|_| tail.propose(rng)).collect();
            for rank in [draws / 10, draws / 30, draws / 100] {
                let above = proposals.iter().filter(|&&draw| draw > plain[rank]).count();
                let ratio = tail.mass() * above as f64 / rank as f64;
                assert!((ratio - 1.0).abs() < 4.5 / (rank as f64).sqrt(), "{posterior:?}: {ratio}");
            }
        }
    }
}
