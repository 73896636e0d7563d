//! Whether the leader has really reached the target.

use super::estimates::{COARSE_PROOF, Estimates};
use crate::ids::NodeId;

/// A target is confirmed by this many measurements, and an estimate this many errors beyond it.
const CONFIRMING_MEASUREMENTS: usize = 2;
const CONFIRMING_ERRORS: f64 = 2.0;
/// The most scores that are spent on confirming one node.
pub const TARGET_SCORES: f64 = 32.0;
/// The chance with which the first node that is tested may pass by luck. The n-th has 1/n of it.
const FALSE_ALARM: f64 = 0.01;

impl Estimates {
    /// Whether measurements show that the best node reaches this merit.
    pub fn confirms(&self, target: f64) -> bool {
        let Some(best) = self.ranked().next() else { return false };
        let Some(merit) = self.merit(best).filter(|_| !self.reliability.is_in_doubt(best)) else {
            return false;
        };
        let measurements = self.measurements(best);
        let is_clear = self.error(best).is_some_and(|it| merit - CONFIRMING_ERRORS * it >= target);
        if let Some(sheet) = &self.sheet {
            return is_clear && measurements >= sheet.examples().min(TARGET_SCORES as usize);
        }
        if self.noise.is_none() {
            let proof = self.proof_of_no_noise();
            let is_settled = proof < COARSE_PROOF || self.repeats() as f64 >= -FALSE_ALARM.log2();
            return merit >= target && measurements >= proof && is_settled;
        }
        (measurements >= CONFIRMING_MEASUREMENTS && is_clear) || self.is_unanimous(best, target)
    }

    /// A target at the top of the scale can be met, but never cleared. So every score must reach it,
    /// for longer than an answer like the others, or a coin, would keep that up by luck.
    fn is_unanimous(&self, node: NodeId, target: f64) -> bool {
        let scores = self.scores(node);
        if scores.len() <= COARSE_PROOF || scores.iter().any(|&score| score < target) {
            return false;
        }
        let (mut reached, mut tries) = (1.0, 2.0);
        for (_, merit) in self.readings.recent().filter(|&(other, _)| other != node) {
            reached += f64::from(merit >= target);
            tries += 1.0;
        }
        let luck = f64::max(reached / tries, 0.5).powi(scores.len() as i32 - 1);
        scores.len() as f64 >= TARGET_SCORES || luck * self.readings.tested() as f64 <= FALSE_ALARM
    }
}
