//! Many groups, kept in cohorts of the same size and a similar mean, so that neither a fit nor the
//! largest of their draws needs a pass over them all.
//!
//! A draw is `mean + deviation * z`, and `Fit::ceiling` bounds the mean and the deviation of a whole
//! cohort. So only a member whose z passes some threshold can beat the best draw so far. Those are
//! found by geometric skips, and each gets its own sample of the model and a z from the tail. That
//! gives the distribution of drawing them all.

use std::collections::BTreeMap;
use std::f64::consts::FRAC_1_SQRT_2;

use rustc_hash::FxHashMap;

use super::{Cohort, Fit};
use crate::ids::NodeId;
use crate::random::{Rng, exponential};
use crate::stats::Moments;

/// Under this threshold, or this many members, drawing from each is as fast as skipping.
const LOWEST_THRESHOLD: f64 = 0.5;
const FEW: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key<Tag> {
    count: u32,
    /// The sign and the binary exponent of the mean's distance from the origin.
    octave: u16,
    tag: Tag,
}

struct Members {
    groups: Vec<(NodeId, Moments)>,
    /// Of the means' distances from the origin. They are within a factor of two of each other, so
    /// taking one out loses no digits.
    sum: f64,
    sum_of_squares: f64,
    scatter: f64,
    /// No member's mean is higher.
    highest: f64,
}

/// A tag says which contests a group takes part in.
pub struct Crowd<Tag> {
    origin: f64,
    cohorts: BTreeMap<Key<Tag>, Members>,
    places: FxHashMap<NodeId, (Key<Tag>, u32)>,
}

impl Members {
    fn tally(&mut self, group: &Moments, origin: f64, sign: f64) {
        let distance = group.mean - origin;
        self.sum += sign * distance;
        self.sum_of_squares += sign * distance * distance;
        self.scatter += sign * group.scatter;
    }
}

impl<Tag: Copy + Ord> Crowd<Tag> {
    /// Cohorts are narrowest around `origin`, so a typical mean is the fastest choice.
    pub fn new(origin: f64) -> Self {
        Self { origin, cohorts: BTreeMap::new(), places: FxHashMap::default() }
    }

    /// Enters a group that is not empty, or replaces it.
    pub fn set(&mut self, node: NodeId, group: Moments, tag: Tag) {
        self.remove(node);
        let octave = ((group.mean - self.origin).to_bits() >> 52) as u16;
        let key = Key { count: group.count as u32, octave, tag };
        let members = self.cohorts.entry(key).or_insert_with(|| Members {
            groups: Vec::new(),
            sum: 0.0,
            sum_of_squares: 0.0,
            scatter: 0.0,
            highest: group.mean,
        });
        self.places.insert(node, (key, members.groups.len() as u32));
        members.groups.push((node, group));
        members.highest = members.highest.max(group.mean);
        members.tally(&group, self.origin, 1.0);
    }

    fn remove(&mut self, node: NodeId) -> Option<()> {
        let (key, place) = *self.places.get(&node)?;
        let members = self.cohorts.get_mut(&key)?;
        let (_, group) = members.groups.swap_remove(place as usize);
        members.tally(&group, self.origin, -1.0);
        if let Some(&(moved, _)) = members.groups.get(place as usize) {
            self.places.insert(moved, (key, place));
        } else if members.groups.is_empty() {
            self.cohorts.remove(&key);
        }
        Some(())
    }

    /// From the smallest groups to the largest.
    pub fn cohorts(&self) -> impl Iterator<Item = Cohort> {
        self.cohorts.iter().map(|(key, members)| {
            let count = members.groups.len() as f64;
            let distance = members.sum / count;
            let scatter = (members.sum_of_squares - members.sum * distance).max(0.0);
            Cohort {
                group_size: key.count.into(),
                means: Moments { count, mean: self.origin + distance, scatter },
                scatter: members.scatter.max(0.0),
            }
        })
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
            let mut waiting = members.groups.as_slice();
            while !waiting.is_empty() {
                let mut threshold = f64::NEG_INFINITY;
                if waiting.len() > FEW {
                    let (mean, deviation) = ceiling.predictive(key.count.into(), members.highest);
                    threshold = (floor - mean) / deviation;
                }
                let skipping = threshold > LOWEST_THRESHOLD;
                let skipped = if skipping { misses_before_a_pass(threshold, rng) } else { 0 };
                let Some(((node, group), rest)) =
                    waiting.get(skipped..).and_then(<[_]>::split_first)
                else {
                    break;
                };
                let draw = if skipping {
                    let (mean, variance) = fit.sample(rng).predictive(group);
                    mean + variance.sqrt() * normal_above(threshold, rng)
                } else {
                    fit.draw(group, rng)
                };
                if draw > floor {
                    (floor, winner) = (draw, Some((*node, draw)));
                }
                waiting = rest;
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
