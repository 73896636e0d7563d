//! Estimates from examples: the sheet's evidence goes through the same lineage as repeats do.

use super::estimates::{Estimates, FARTHEST};
use super::lineage::Assumptions;
use super::sheet::Sheet;
use crate::ids::NodeId;
use crate::objective::Objective;
use crate::tree::Tree;

/// The lineage takes the mean of this many examples for one score. Its priors then expect a
/// refinement to move by a sixth of one example's noise, about as much as in GEPA's public logs.
pub const EXAMPLES_PER_SCORE: f64 = 9.0;
/// Most answers meet few examples, and a long line of them must not be pulled back to the median.
/// Tuned on `benches/examples.py`.
pub const ASSUMPTIONS: Assumptions =
    Assumptions { heritability: 1.0, heritability_precision: 100.0, ceiling_allowance: 0.0 };

/// A search has stalled if its later half, of at least this many answers, found no new leader.
const STALLED_ANSWERS: usize = 8;

/// The lineage's unit, in the sheet's.
pub fn unit(sheet: &Sheet) -> f64 {
    sheet.deviation() / EXAMPLES_PER_SCORE.sqrt()
}

impl Estimates {
    pub(super) fn has_outgrown_fit(&self) -> bool {
        self.sheet.as_ref().zip(self.bounds).is_some_and(|(sheet, it)| sheet.has_outgrown_fit(it))
    }

    /// As a number of scores and their mean, in the lineage's units.
    pub(super) fn evidence_on_examples(&self, sheet: &Sheet, node: NodeId) -> (f64, f64) {
        let (quality, weight) = sheet.evidence(node);
        let mean = ((quality - self.centre) / unit(sheet)).clamp(-FARTHEST, FARTHEST);
        (weight / EXAMPLES_PER_SCORE, mean)
    }

    pub(super) fn mean_over_examples(&self, sheet: &Sheet, node: NodeId) -> f64 {
        let quality = sheet.evidence(node).0 + unit(sheet) * self.lineage.correction(node);
        sheet.merit(sheet.mean_over_all(node, quality))
    }

    /// What an example with no score counts as: the worst of `score_range` if the scores lie within
    /// that, and otherwise the worst score seen. `None` until there is a score.
    pub fn merit_if_missing(&self, objective: &Objective) -> Option<f64> {
        let (lowest, highest) = self.bounds?;
        let ends = [objective.low, objective.high].map(|score| objective.merit(score));
        let (worst, best) = (ends[0].min(ends[1]), ends[0].max(ends[1]));
        Some(if worst <= lowest && highest <= best && worst < highest {
            worst
        } else if lowest < highest {
            lowest
        } else {
            (lowest - lowest.abs().max(1.0)).max(f64::MIN)
        })
    }

    /// The parent to take for one that a policy chose. The race values a new answer as a revision
    /// of the leader, and finds the leader's failures for it. So a draft stands only while drafts
    /// lead, or once revisions have stalled.
    pub fn parent_on_examples(&self, tree: &Tree, chosen: NodeId) -> Option<NodeId> {
        let leader = self.ranked().next()?;
        let is_draft = tree.parent(leader) == Some(NodeId::ROOT) && tree.action(leader).is_some();
        let later_half = &self.leaders[self.leaders.len() / 2..];
        let has_stalled = later_half.len() >= STALLED_ANSWERS && later_half[0] == leader;
        (chosen != NodeId::ROOT || !(is_draft || has_stalled)).then_some(leader)
    }

    /// The standard deviation of the noise in one example's score.
    pub fn noise_on_examples(&self) -> Option<f64> {
        self.sheet.as_ref().map(|sheet| sheet.distance(sheet.deviation()))
    }

    /// The examples that a node has met, in that order, with its merit on each.
    pub fn examples_met(&self, node: NodeId) -> impl Iterator<Item = (u32, Option<f64>)> {
        let cells = self.sheet.as_ref().map_or(&[][..], |sheet| sheet.cells(node));
        cells.iter().map(|cell| (cell.example, cell.merit))
    }
}
