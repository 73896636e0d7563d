//! What one more call is worth: how far it should raise the best estimate, in units of the noise.
//!
//! This is the knowledge gradient (Frazier, Powell and Dayanik, 2008). One score seldom changes
//! the winner where several would, so each call is valued as part of a short run of them.

use super::estimates::{CONTENDERS, Estimates};
use super::readings::Noise;
use crate::ids::NodeId;
use crate::stats::first_max;

/// Measuring the leader also sharpens the score that is reported, and guides its refinements.
const LEADER_WEIGHT: f64 = 1.5;
/// The error of this many scores is a sixteenth of the noise. The cap bounds the work per score.
pub const MOST_SCORES: f64 = 256.0;
/// At the end a new answer cannot be settled, so a measurement need only have this share of its worth.
pub const FINAL_BAR: f64 = 0.02;
/// The numbers of measurements that might follow a new answer.
const FOLLOW_UPS: [f64; 3] = [0.0, 2.0, 6.0];
/// However stalled a search of n answers looks, the next is worth this many spreads over n.
const BREAKTHROUGH_WORTH: f64 = 0.3;

/// The mean of `max(0, x - gap)`, where x is normal around zero.
pub fn expected_excess(gap: f64, deviation: f64) -> f64 {
    let z = gap / deviation;
    let density = (-0.5 * z * z).exp() / std::f64::consts::TAU.sqrt();
    let tail = 0.5 * libm::erfc(z * std::f64::consts::FRAC_1_SQRT_2);
    (deviation * (density - z * tail)).max(0.0)
}

/// How far `count` scores are expected to move a belief with this variance.
pub fn movement(variance: f64, count: f64) -> f64 {
    variance / (variance + count.recip()).sqrt()
}

impl Estimates {
    /// The contender most worth measuring, and the worth of one measurement of it.
    /// `running` counts a node's measurements under way, or is `None` if it cannot be measured.
    pub(super) fn best_measurement(
        &self,
        running: impl Fn(NodeId) -> Option<f64>,
        affordable: f64,
    ) -> Option<(NodeId, f64)> {
        let Noise { scale, deviation, .. } = self.noise?;
        let mut merits = self.ranked().filter_map(|node| self.merit(node));
        let (best, second) = (merits.next()?, merits.next());
        let worths = self.ranked().take(CONTENDERS).enumerate().filter_map(|(place, node)| {
            let running =
                running(node).filter(|it| it + (self.scores(node).len() as f64) < MOST_SCORES)?;
            let (rival, weight) = if place == 0 {
                (second.unwrap_or(best), LEADER_WEIGHT)
            } else {
                (self.merit(node)?, 1.0)
            };
            let gap = (scale.place(best) - scale.place(rival)) / deviation;
            let variance = (self.lineage.posterior(node).variance.recip() + running).recip();
            // About as many scores as it takes to close the gap, or half of those that are left.
            let count = (gap / variance).powi(2).min(0.5 * affordable).max(1.0);
            Some((node, weight * expected_excess(gap, movement(variance, count)) / count))
        });
        first_max(worths)
    }

    /// The worth of a draft, or of a refinement of the leader, per answer's price.
    /// `price` is that of a measurement, in answers.
    pub(super) fn answer_worth(&self, leader: NodeId, price: f64) -> f64 {
        let best = self.lineage.posterior(leader).mean;
        let worths = self.lineage.origins.iter().flat_map(|origin| {
            let gap = (best - origin.mean(best)).max(0.0);
            FOLLOW_UPS.map(|measurements| {
                expected_excess(gap, movement(origin.variance, 1.0 + measurements))
                    / (1.0 + measurements * price)
            })
        });
        worths.fold(BREAKTHROUGH_WORTH * self.lineage.spread / self.answers() as f64, f64::max)
    }
}
