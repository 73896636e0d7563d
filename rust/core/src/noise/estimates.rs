//! Each node's estimated quality with its standard error, kept in order as scores arrive.

use std::collections::BTreeSet;

use smallvec::SmallVec;

use super::lineage::Lineage;
use super::readings::{Noise, Readings, median};
use super::timeline::{Arrival, Position};
use crate::calls::Measurement;
use crate::history::Mark;
use crate::ids::NodeId;
use crate::leaders::Ranked;
use crate::objective::{UNSCORED, scored};
use crate::tree::Tree;

/// This many of the best nodes are kept up to date between fits, and may be measured.
pub const CONTENDERS: usize = 16;
/// Equal ratings are often chance. It takes this many equal repeats to trust a coarse score, and
/// the second to trust any other.
const COARSE_PROOF: usize = 5;
const FINE_PROOF: usize = 2;
/// A target is confirmed by this many measurements, and an estimate this many errors beyond it.
const CONFIRMING_MEASUREMENTS: usize = 2;
const CONFIRMING_ERRORS: f64 = 2.0;
/// The pooled noise counts as this many scores, against a node's own scatter.
const POOLED_NOISE_WEIGHT: f64 = 8.0;
/// In units of the noise. It keeps every square finite.
const FARTHEST: f64 = 1e15;

#[derive(Default)]
pub struct Estimates {
    position: Position,
    /// By node: its first score, its estimate, and what policies are shown for it.
    first: Vec<f64>,
    merit: Vec<f64>,
    shown: Vec<f64>,
    ranking: BTreeSet<Ranked<NodeId>>,
    /// The lowest and the highest of all scores.
    bounds: Option<(f64, f64)>,
    /// The median score at the last fit.
    centre: f64,
    pub(super) readings: Readings,
    pub(super) noise: Option<Noise>,
    pub(super) lineage: Lineage,
}

impl Estimates {
    /// Moves to a point of the history. It is cheap if that is a little ahead of the last one.
    pub fn move_to(&mut self, tree: &Tree, measured: &[Measurement], end: Mark) {
        if self.position.is_past(end) {
            *self = Self::default();
        }
        let mut last = self.position;
        while last.advance(tree, measured, end).is_some() {}
        while let Some(arrival) = self.position.advance(tree, measured, end) {
            let node = self.enter(tree, arrival);
            if self.position.last_fit != last.last_fit {
                continue;
            }
            if self.position.is_at_fit() {
                self.fit();
            } else if scored(self.first[node.index()]).is_some() {
                self.update(node);
            }
            for node in self.shown.len()..self.merit.len() {
                self.shown.push(self.halfway(NodeId(node as u32)));
            }
        }
    }

    fn enter(&mut self, tree: &Tree, arrival: Arrival) -> NodeId {
        let (node, merit) = match arrival {
            Arrival::Answer(node) => {
                let merit = tree.merit(node).filter(|_| node != NodeId::ROOT);
                let is_scored = |parent: &NodeId| scored(self.first[parent.index()]).is_some();
                self.lineage.push(merit.and(tree.parent(node)).filter(is_scored));
                self.first.push(merit.unwrap_or(UNSCORED));
                self.merit.push(UNSCORED);
                (node, merit)
            }
            Arrival::Measurement(node, merit) => {
                self.readings.add(node, self.first[node.index()], merit);
                (node, Some(merit))
            }
        };
        if let Some(merit) = merit {
            let (lowest, highest) = self.bounds.unwrap_or((merit, merit));
            self.bounds = Some((lowest.min(merit), highest.max(merit)));
        }
        node
    }

    fn fit(&mut self) {
        self.noise = self.readings.noise();
        let scored_nodes = (0..).map(NodeId).zip(&self.first).filter(|(_, first)| !first.is_nan());
        let (nodes, firsts): (Vec<NodeId>, Vec<f64>) = scored_nodes.unzip();
        self.centre = median(&firsts);
        nodes.iter().for_each(|&node| self.pass_scores(node));
        self.lineage.fit(&nodes);
        nodes.iter().for_each(|&node| self.merit[node.index()] = self.estimate(node));
        self.ranking =
            nodes.iter().map(|&tie| Ranked { score: self.merit[tie.index()], tie }).collect();
        self.shown.clear();
    }

    /// Takes in one node's new score, between fits.
    fn update(&mut self, node: NodeId) {
        if self.noise.is_none() {
            return self.rank(node);
        }
        self.pass_scores(node);
        let told = self.lineage.tell_ancestors(node);
        let mut stale: SmallVec<[_; 32]> = self.ranked().take(CONTENDERS).chain(told).collect();
        // Parents come before their children.
        stale.sort_unstable();
        stale.dedup();
        for node in stale {
            self.lineage.hear_parent(node);
            self.rank(node);
        }
    }

    fn pass_scores(&mut self, node: NodeId) {
        let Some(noise) = self.noise else { return };
        let own = noise.summarise(self.scores(node));
        let mean = ((own.mean - self.centre) / noise.deviation).clamp(-FARTHEST, FARTHEST);
        self.lineage.set_scores(node, own.count, mean);
    }

    fn estimate(&self, node: NodeId) -> f64 {
        let scores = self.scores(node);
        let (Some(noise), Some(mut bounds)) = (self.noise, self.bounds) else { return scores[0] };
        // Six tens out of ten are a ten, whatever the node's relatives scored.
        if scores.len() > COARSE_PROOF {
            bounds =
                scores.iter().fold((f64::MAX, f64::MIN), |all, &it| (all.0.min(it), all.1.max(it)));
        }
        let estimate =
            noise.summarise(scores).mean + noise.deviation * self.lineage.correction(node);
        estimate.max(bounds.0).min(bounds.1) + 0.0
    }

    /// Between a node's estimate and the mean of its own scores. Estimates alone keep each child so
    /// near to its parent that a policy could not tell how often refining works.
    fn halfway(&self, node: NodeId) -> f64 {
        match (self.noise, self.merit(node)) {
            (Some(noise), Some(merit)) => merit.midpoint(noise.summarise(self.scores(node)).mean),
            _ => self.merit[node.index()],
        }
    }

    fn rank(&mut self, node: NodeId) {
        let merit = self.estimate(node);
        let earlier = std::mem::replace(&mut self.merit[node.index()], merit);
        if merit != earlier {
            self.ranking.remove(&Ranked { score: earlier, tie: node });
            self.ranking.insert(Ranked { score: merit, tie: node });
        }
    }

    /// All of a node's scores, the first one first.
    pub(super) fn scores(&self, node: NodeId) -> &[f64] {
        self.readings.of(node).unwrap_or(std::slice::from_ref(&self.first[node.index()]))
    }

    /// How many nodes have a score.
    pub(super) fn answers(&self) -> usize {
        self.ranking.len()
    }

    pub(super) fn repeats(&self) -> usize {
        self.readings.nodes().len()
    }

    /// The scored nodes, the best estimate first, and the earliest first among equals.
    pub fn ranked(&self) -> impl Iterator<Item = NodeId> {
        self.ranking.iter().map(|ranked| ranked.tie)
    }

    /// A node's estimated merit. `None` for the root and for an unscored answer.
    pub fn merit(&self, node: NodeId) -> Option<f64> {
        scored(self.merit[node.index()])
    }

    /// Names the last fit, if there is noise. Until the next, `shown_merit` does not change.
    pub fn fit_id(&self) -> Option<u64> {
        self.position.last_fit.map(|(scores, _)| scores)
    }

    /// What policies take for a node's merit, as of the last fit or of its arrival.
    pub fn shown_merit(&self, node: NodeId) -> Option<f64> {
        scored(self.shown[node.index()])
    }

    /// The leader, if it has passed this node since policies were shown the two.
    pub fn overtaker(&self, node: NodeId) -> Option<NodeId> {
        let leader = self.ranked().next()?;
        let was_behind = self.shown[leader.index()] <= self.shown[node.index()];
        (was_behind && self.halfway(leader) > self.halfway(node)).then_some(leader)
    }

    /// How often a node was scored again, after its first score.
    pub fn measurements(&self, node: NodeId) -> usize {
        self.scores(node).len() - 1
    }

    /// The standard error of a node's estimate. `None` until the noise is known.
    ///
    /// It is that of the node's own scores. Relatives make the estimate better than that when the
    /// model of the tree is right, and this margin keeps it honest when the model is not.
    pub fn error(&self, node: NodeId) -> Option<f64> {
        self.merit(node)?;
        let Some(noise) = self.noise else {
            return (self.repeats() >= self.proof_of_no_noise()).then_some(0.0);
        };
        let own = noise.summarise(self.scores(node));
        let freedom = own.count - 1.0;
        let variance =
            (POOLED_NOISE_WEIGHT + own.scatter.max(freedom)) / (POOLED_NOISE_WEIGHT + freedom);
        // As Student's t does, this allows for a noise that is itself learnt from few repeats.
        let doubt = 1.0 + 2.0 / self.repeats() as f64;
        Some((noise.deviation * doubt * (variance / own.count).sqrt()).min(f64::MAX))
    }

    /// How many equal repeats show that there is no noise. Round or tied scores are coarse.
    pub(super) fn proof_of_no_noise(&self) -> usize {
        let best = || self.ranking.iter().take(CONTENDERS).map(|ranked| ranked.score);
        let is_round = |score: f64| (score * 100.0 - (score * 100.0).round()).abs() < 1e-9;
        let has_tie = best().zip(best().skip(1)).any(|(one, next)| one == next);
        if has_tie || best().take(1).all(is_round) { COARSE_PROOF } else { FINE_PROOF }
    }

    /// Whether measurements show that the best node reaches this merit.
    pub fn confirms(&self, target: f64) -> bool {
        let Some(best) = self.ranked().next() else { return false };
        let (merit, measurements) = (self.merit[best.index()], self.measurements(best));
        if self.noise.is_none() {
            return merit >= target && measurements >= self.proof_of_no_noise();
        }
        let is_clear = |error| merit - CONFIRMING_ERRORS * error >= target;
        // A target at the top of the scale can be met, but never cleared.
        let is_unanimous = || self.scores(best).iter().all(|&score| score >= target);
        (measurements >= CONFIRMING_MEASUREMENTS && self.error(best).is_some_and(is_clear))
            || (measurements >= COARSE_PROOF && is_unanimous())
    }
}
