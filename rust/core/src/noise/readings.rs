//! The repeated scores of each node, and the size of the noise that they show.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::scale::Scale;
use crate::ids::NodeId;

/// The noise is learnt from this many of the latest repeats, since it may change as scores do.
const RECENT_REPEATS: usize = 96;
/// In deviations from its node's median: the furthest that a score counts for, and where it is
/// taken for an accident and left out. So a timing that was held up does not matter.
const FAR_SCORE: f64 = 2.0;
const WILD_SCORE: f64 = 4.0;
/// A change from one score to the next is left out beyond this many times the median change.
const WILD_CHANGE: f64 = 8.0;

#[derive(Default)]
pub struct Readings {
    /// Only the nodes that were measured again. The first score comes first.
    by_node: FxHashMap<NodeId, Vec<f64>>,
    /// By repeat: its node, and the score before with its own.
    nodes: Vec<NodeId>,
    pairs: Vec<(f64, f64)>,
}

impl Readings {
    pub fn add(&mut self, node: NodeId, first: f64, merit: f64) {
        let scores = self.by_node.entry(node).or_insert_with(|| vec![first]);
        self.pairs.push((scores[scores.len() - 1], merit));
        scores.push(merit);
        self.nodes.push(node);
    }

    pub fn of(&self, node: NodeId) -> Option<&[f64]> {
        self.by_node.get(&node).map(Vec::as_slice)
    }

    /// The node of each repeat, in order.
    pub fn nodes(&self) -> &[NodeId] {
        &self.nodes
    }

    /// How many nodes were measured again.
    pub fn tested(&self) -> usize {
        self.by_node.len()
    }

    /// The latest repeats, each with its node.
    pub fn recent(&self) -> impl Iterator<Item = (NodeId, f64)> {
        let merits = self.pairs.iter().map(|pair| pair.1);
        self.nodes.iter().copied().zip(merits).rev().take(RECENT_REPEATS)
    }

    /// `None` while every node has always had the same score.
    pub fn noise(&self, firsts: &[f64]) -> Option<Noise> {
        let last_move = self.pairs.iter().rposition(|(before, after)| before != after)?;
        let pairs = &self.pairs[last_move.saturating_sub(RECENT_REPEATS)..];
        let scale = Scale::of(firsts, pairs);
        let change = |&(before, after): &(f64, f64)| {
            let distance = (scale.place(after) - scale.place(before)).abs();
            let least = if before == after { 0.0 } else { f64::MIN_POSITIVE };
            distance.clamp(least, f64::MAX) * std::f64::consts::FRAC_1_SQRT_2
        };
        let recent: Vec<f64> = pairs.iter().map(change).collect();
        let moves: Vec<f64> = recent.iter().copied().filter(|&change| change > 0.0).collect();
        let usual_move = median(&moves);
        let tame = recent.iter().map(|change| change / usual_move).filter(|&it| it < WILD_CHANGE);
        let squares: f64 = tame.clone().map(|size| size * size).sum();
        let ratio = (squares / tame.count() as f64).sqrt();
        Some(Noise {
            scale,
            deviation: (usual_move * ratio).clamp(f64::MIN_POSITIVE, f64::MAX),
            coarseness: ratio.recip().max(1.0),
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Noise {
    pub scale: Scale,
    /// The standard deviation of one score, on that scale.
    pub deviation: f64,
    /// Coarse scores seldom move, and when they do a whole step is no outlier.
    coarseness: f64,
}

/// What one node's own scores say.
#[derive(Clone, Copy, Debug)]
pub struct Summary {
    pub count: f64,
    /// On the noise's scale.
    pub mean: f64,
    /// The sum of squared deviations from the mean, in units of the noise.
    pub scatter: f64,
}

impl Noise {
    /// The mean of some scores, but for the wild ones.
    pub fn typical(&self, scores: &[f64]) -> f64 {
        self.scale.merit(self.summarise(scores).mean)
    }

    pub fn summarise(&self, scores: &[f64]) -> Summary {
        let scores: SmallVec<[f64; 32]> = scores.iter().map(|&it| self.scale.place(it)).collect();
        let centre = median(&scores);
        let offsets = || scores.iter().map(|score| (score - centre) / self.deviation);
        let (far, wild) = (FAR_SCORE * self.coarseness, WILD_SCORE * self.coarseness);
        // If half of the scores are wild, nothing tells which half.
        let is_split = offsets().all(|offset| offset.abs() > wild);
        let kept = offsets().filter(|offset| is_split || offset.abs() <= wild);
        let kept = kept.map(|offset| offset.clamp(-far, far));
        let count = kept.clone().count() as f64;
        let shift = kept.clone().sum::<f64>() / count;
        let scatter = kept.map(|offset| (offset - shift).powi(2)).sum();
        Summary { count, mean: centre + shift * self.deviation, scatter }
    }
}

/// There must be at least one value.
pub fn median(values: &[f64]) -> f64 {
    if let [only] = *values {
        return only;
    }
    let (middle, is_even) = (values.len() / 2, values.len().is_multiple_of(2));
    let mut values = SmallVec::<[f64; 32]>::from_slice(values);
    let (lower, &mut upper, _) = values.select_nth_unstable_by(middle, f64::total_cmp);
    if is_even { lower.iter().copied().fold(f64::MIN, f64::max).midpoint(upper) } else { upper }
}
