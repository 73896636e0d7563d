//! Many groups, kept in cohorts of a similar size and mean, so that the largest of their draws
//! needs no pass over them all. A fit needs none either, since it reads their `Summary`.
//!
//! A draw is `mean + deviation * z`, and `Fit::ceiling` bounds the mean and the deviation of a whole
//! cohort. So only a member whose z passes some threshold can beat the best draw so far. Those are
//! found by geometric skips, and each gets its own sample of the model and a z from the tail. That
//! gives the distribution of drawing them all.

use std::collections::BTreeMap;
use std::f64::consts::FRAC_1_SQRT_2;

use rustc_hash::FxHashMap;

use super::Fit;
use super::summary::Summary;
use crate::ids::NodeId;
use crate::random::{Rng, exponential, normal};
use crate::stats::Moments;

/// Under this threshold, or this many members, drawing each z is as fast as skipping.
const LOWEST_THRESHOLD: f64 = 1.0;
const FEW: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key<Tag> {
    /// The members have up to `4^size_class` scores, and more than a quarter of that.
    size_class: u32,
    /// The sign and the binary exponent of the mean's distance from the origin.
    octave: u16,
    tag: Tag,
}

impl<Tag> Key<Tag> {
    fn sizes(&self) -> (f64, f64) {
        let largest = 4_u64.pow(self.size_class);
        ((largest / 4 + 1) as f64, largest as f64)
    }
}

struct Members {
    groups: Vec<(NodeId, Moments)>,
    /// No member's mean is higher.
    highest: f64,
}

/// A tag says which contests a group takes part in.
pub struct Crowd<Tag> {
    pub(super) summary: Summary,
    cohorts: BTreeMap<Key<Tag>, Members>,
    places: FxHashMap<NodeId, (Key<Tag>, u32)>,
}

impl<Tag: Copy + Ord> Crowd<Tag> {
    /// Cohorts are narrowest around `origin`, so a typical mean is the fastest choice.
    pub fn new(origin: f64) -> Self {
        Self {
            summary: Summary::new(origin),
            cohorts: BTreeMap::new(),
            places: FxHashMap::default(),
        }
    }

    pub fn origin(&self) -> f64 {
        self.summary.origin
    }

    /// Enters a group that is not empty, or replaces it.
    pub fn set(&mut self, node: NodeId, group: Moments, tag: Tag) {
        self.remove(node);
        let size_class = (group.count as u64).next_power_of_two().ilog2().div_ceil(2);
        let octave = ((group.mean - self.summary.origin).to_bits() >> 52) as u16;
        let key = Key { size_class, octave, tag };
        let members =
            self.cohorts.entry(key).or_insert(Members { groups: Vec::new(), highest: group.mean });
        self.places.insert(node, (key, members.groups.len() as u32));
        members.groups.push((node, group));
        members.highest = members.highest.max(group.mean);
        self.summary.add(&group, 1.0);
    }

    fn remove(&mut self, node: NodeId) -> Option<()> {
        let (key, place) = *self.places.get(&node)?;
        let members = self.cohorts.get_mut(&key)?;
        let (_, group) = members.groups.swap_remove(place as usize);
        self.summary.add(&group, -1.0);
        if let Some(&(moved, _)) = members.groups.get(place as usize) {
            self.places.insert(moved, (key, place));
        } else if members.groups.is_empty() {
            self.cohorts.remove(&key);
        }
        Some(())
    }

    /// The largest of one draw per group whose tag `enters`, if it is above `floor`.
    pub fn largest_draw(
        &self,
        fit: &Fit,
        enters: impl Fn(Tag) -> bool,
        mut floor: f64,
        rng: &mut Rng,
    ) -> Option<(NodeId, f64)> {
        let (ceiling, mut winner) = (fit.ceiling(), None);
        for (key, members) in self.cohorts.iter().filter(|(key, _)| enters(key.tag)) {
            let (most_mean, most_deviation) = ceiling.predictive(key.sizes());
            let mut waiting = members.groups.as_slice();
            while !waiting.is_empty() {
                let threshold = (floor - most_mean(members.highest)) / most_deviation;
                let skipping = waiting.len() > FEW && threshold > LOWEST_THRESHOLD;
                let skipped = if skipping { misses_before_a_pass(threshold, rng) } else { 0 };
                let Some(((node, group), rest)) =
                    waiting.get(skipped..).and_then(<[_]>::split_first)
                else {
                    break;
                };
                waiting = rest;
                let z = if skipping { normal_above(threshold, rng) } else { normal(rng) };
                if most_mean(group.mean) + most_deviation * z.max(0.0) <= floor {
                    continue;
                }
                let (mean, variance) = fit.sample(rng).predictive(group);
                let draw = mean + variance.sqrt() * z;
                if draw > floor {
                    (floor, winner) = (draw, Some((*node, draw)));
                }
            }
        }
        winner
    }
}

/// How many standard normal draws stay under `threshold` before one passes it.
fn misses_before_a_pass(threshold: f64, rng: &mut Rng) -> usize {
    let chance = 0.5 * libm::erfc(threshold * FRAC_1_SQRT_2);
    (exponential(rng) / -(-chance).ln_1p()) as usize
}

/// A standard normal draw, given that it is above a positive `threshold`: an exponential, thinned.
fn normal_above(threshold: f64, rng: &mut Rng) -> f64 {
    loop {
        let excess = exponential(rng) / threshold;
        if 2.0 * exponential(rng) >= excess * excess {
            return threshold + excess;
        }
    }
}
