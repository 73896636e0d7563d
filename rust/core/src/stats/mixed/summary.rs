//! What a fit needs of many groups, in a space that grows with the logarithm of the largest.
//!
//! A fit sums `1`, `mean` and `mean²` over the groups, each times a smooth function of the group's
//! size. That function is interpolated between fixed sizes, so a group is entered as shares of the
//! six sizes nearest to its own. The error is as if each size were off by 1 part in 10,000 or less.

use std::f64::consts::SQRT_2;
use std::sync::LazyLock;

use crate::stats::Moments;

const NEAREST: usize = 6;
/// Smaller groups may number in the thousands, so each of their sizes is kept exactly.
const EXACT: u32 = 8;

/// The fixed sizes, past the largest that a tree can hold, and their logarithms.
static SIZES: LazyLock<Vec<(f64, f64)>> = LazyLock::new(|| {
    let larger = (1..64).map(|step| f64::from(EXACT) * SQRT_2.powi(step));
    (1..=EXACT).map(f64::from).chain(larger).map(|size| (size, size.ln())).collect()
});

/// Sums over groups, whose means are measured from an origin. A share may be negative.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Sums {
    pub groups: f64,
    pub means: f64,
    pub squared_means: f64,
}

impl Sums {
    pub fn add(&mut self, mean: f64, share: f64) {
        self.groups += share;
        self.means += share * mean;
        self.squared_means += share * mean * mean;
    }
}

#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub scores: f64,
    /// Within the groups.
    pub scatter: f64,
    pub squared_sizes: f64,
}

impl Totals {
    pub fn add(&mut self, group: &Moments, sign: f64) {
        self.scores += sign * group.count;
        self.scatter += sign * group.scatter;
        self.squared_sizes += sign * group.count * group.count;
    }
}

pub struct Summary {
    pub origin: f64,
    pub totals: Totals,
    /// No group's mean has been outside these.
    pub lowest: f64,
    pub highest: f64,
    /// By place in `SIZES`.
    sums: Vec<Sums>,
}

impl Summary {
    pub fn new(origin: f64) -> Self {
        let totals = Totals::default();
        Self { origin, totals, lowest: f64::MAX, highest: f64::MIN, sums: Vec::new() }
    }

    /// Enters a group with a `sign` of 1, and takes it out again with -1.
    pub fn add(&mut self, group: &Moments, sign: f64) {
        self.totals.add(group, sign);
        self.lowest = self.lowest.min(group.mean);
        self.highest = self.highest.max(group.mean);
        let above = SIZES.partition_point(|&(size, _)| size < group.count);
        let mut places = above..above + 1;
        if group.count > f64::from(EXACT) {
            places = above - NEAREST / 2..above + NEAREST / 2;
        }
        self.sums.resize(self.sums.len().max(places.end), Sums::default());
        let (nearest, log_size) = (&SIZES[places.clone()], group.count.ln());
        for (sums, &(_, own)) in self.sums[places].iter_mut().zip(nearest) {
            // Lagrange's polynomial: one at its own size, and zero at the others.
            let (mut numerator, mut denominator) = (sign, 1.0);
            for &(_, other) in nearest.iter().filter(|&&(_, other)| other != own) {
                numerator *= log_size - other;
                denominator *= own - other;
            }
            sums.add(group.mean - self.origin, numerator / denominator);
        }
    }

    /// The sizes that have a share of any group, with their sums.
    pub fn by_size(&self) -> impl Iterator<Item = (f64, Sums)> {
        let all = SIZES.iter().zip(&self.sums).map(|(&(size, _), &sums)| (size, sums));
        all.filter(|(_, sums)| *sums != Sums::default())
    }
}
