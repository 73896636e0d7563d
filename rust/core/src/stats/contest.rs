//! Which of many posteriors gives the largest draw: exactly, and without drawing from them all.
//!
//! A threshold is set so high that only about ln(n) draws pass it. The draws that might pass are
//! the hits of a Poisson process over a sum tree, and only those are made. In the rare case that
//! none passes, all are drawn, each conditioned on staying below. The threshold affects the speed
//! alone, and moves only in `update`, so a replayed search makes the same choices.

use smallvec::SmallVec;

use super::conjugate::Posterior;
use super::first_max;
use super::sum_tree::{Points, SumTree};
use super::tail::Tail;
use crate::random::{self, Rng, exponential};

/// Up to this many entrants, drawing from each is fastest.
const NARROW: usize = 32;
/// An entrant with more mass than this above the threshold is simply drawn every time.
const FAVOURITE_MASS: f64 = 0.5;
/// What finding and proposing one hit costs, in plain draws.
const HIT_COST: f64 = 3.0;
/// What moving the threshold costs for each entrant, in plain draws.
const RESET_COST: f64 = 8.0;

#[derive(Default)]
pub struct Contest(Option<Box<Wide>>);

struct Wide {
    threshold: f64,
    /// `-ln(1 - mass)` for each entrant, and zero for the favourites.
    rates: SumTree,
    favourites: Vec<usize>,
    /// How many draws pass for each unit of `load`, as measured when the threshold was set.
    passes_per_load: f64,
    /// The draws wasted since then. A reset comes once it would have paid for itself.
    waste: f64,
}

impl Contest {
    /// Call after entrant `changed` is added or its posterior changes.
    #[inline]
    pub fn update(
        &mut self,
        entrants: usize,
        changed: usize,
        posterior: impl Fn(usize) -> Posterior,
    ) {
        if entrants <= NARROW {
            return;
        }
        let size = entrants as f64;
        if let Some(wide) = &mut self.0 {
            wide.favourites.retain(|&entrant| entrant != changed);
            let rate = hit_rate(posterior(changed), wide.threshold);
            wide.rates.set(changed, rate.unwrap_or(0.0));
            wide.favourites.extend(rate.is_none().then_some(changed));
            let cost = |passes: f64| HIT_COST * passes + size * (-passes).exp();
            wide.waste +=
                cost(wide.load() * wide.passes_per_load) - HIT_COST * (ideal_passes(size) + 1.0);
            if wide.waste < RESET_COST * size {
                return;
            }
        }
        self.0 = Some(Box::new(Wide::new(entrants, posterior)));
    }

    /// There must be at least one entrant.
    #[inline]
    pub fn winner(
        &self,
        entrants: usize,
        posterior: impl Fn(usize) -> Posterior,
        rng: &mut Rng,
    ) -> usize {
        let best = match &self.0 {
            Some(wide) => wide.best(entrants, posterior, rng),
            None if entrants == 1 => None,
            None => first_max((0..entrants).map(|entrant| (entrant, posterior(entrant).draw(rng)))),
        };
        best.map_or(0, |(entrant, _)| entrant)
    }
}

impl Wide {
    fn new(entrants: usize, posterior: impl Fn(usize) -> Posterior) -> Self {
        // Rehearse the contest, and take the value that the right number of draws passed.
        let rounds = if entrants < 1024 { 3 } else { 2 };
        let mut rng = random::seeded(entrants as u64);
        let mut draws: Vec<f64> =
            (0..rounds * entrants).map(|draw| posterior(draw / rounds).draw(&mut rng)).collect();
        let passes = ideal_passes(entrants as f64);
        let rank = (passes * rounds as f64) as usize;
        let threshold = *draws.select_nth_unstable_by(rank, |a, b| b.total_cmp(a)).1;

        let mut favourites = Vec::new();
        draws.clear();
        draws.extend((0..entrants).map(|entrant| {
            hit_rate(posterior(entrant), threshold).unwrap_or_else(|| {
                favourites.push(entrant);
                0.0
            })
        }));
        let mut wide = Self {
            threshold,
            rates: SumTree::new(&draws),
            favourites,
            passes_per_load: 1.0,
            waste: 0.0,
        };
        // The bounds are nearly tight, so a load close to the aim says more than the rehearsal.
        wide.passes_per_load = (2.0 * passes / wide.load()).min(0.9);
        wide
    }

    fn load(&self) -> f64 {
        self.rates.total() + self.favourites.len() as f64
    }

    fn best(
        &self,
        entrants: usize,
        posterior: impl Fn(usize) -> Posterior,
        rng: &mut Rng,
    ) -> Option<(usize, f64)> {
        let favourite = first_max(self.favourites.iter().map(|&it| (it, posterior(it).draw(rng))));
        let mut passed = favourite.filter(|&(_, draw)| draw > self.threshold);
        let (total, mut point, mut hits) = (self.rates.total(), exponential(rng), Points::new());
        while point < total {
            hits.push((0, point));
            point += exponential(rng);
        }
        self.rates.locate(&mut hits);
        // One hit or several make an entrant a candidate once.
        hits.dedup_by_key(|hit| hit.0);
        // Fetched in a loop of their own, so that the cache misses overlap.
        let candidates: SmallVec<[_; 32]> =
            hits.iter().map(|hit| (hit.0, posterior(hit.0))).collect();
        for &(entrant, posterior) in &candidates {
            let draw = Tail::above(posterior, self.threshold).and_then(|tail| tail.propose(rng));
            passed = first_max(passed.into_iter().chain(draw.map(|draw| (entrant, draw))));
        }
        passed.or_else(|| {
            let mut is_favourite = vec![false; entrants];
            self.favourites.iter().for_each(|&entrant| is_favourite[entrant] = true);
            let others = (0..entrants).filter(|&entrant| !is_favourite[entrant]);
            let draws = others.map(|it| (it, draw_below(posterior(it), self.threshold, rng)));
            first_max(favourite.into_iter().chain(draws))
        })
    }
}

/// Balances the cost of the hits against that of drawing everything when none passes.
fn ideal_passes(entrants: f64) -> f64 {
    (entrants / HIT_COST).ln()
}

/// `None` for a favourite.
fn hit_rate(posterior: Posterior, threshold: f64) -> Option<f64> {
    let mass = Tail::above(posterior, threshold)?.mass();
    (mass <= FAVOURITE_MASS).then(|| -(-mass).ln_1p())
}

/// Not for a favourite, so that each try succeeds at least half of the time.
fn draw_below(posterior: Posterior, threshold: f64, rng: &mut Rng) -> f64 {
    std::iter::repeat_with(|| posterior.draw(rng))
        .find(|&draw| draw <= threshold)
        .unwrap_or(threshold)
}
