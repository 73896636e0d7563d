//! Each node's estimated quality with its standard error, kept in order as scores arrive.

use std::collections::BTreeSet;

use smallvec::SmallVec;

use super::examples::ASSUMPTIONS;
use super::lineage::Lineage;
use super::readings::{Noise, Readings, median};
use super::reliability::Reliability;
use super::sheet::Sheet;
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
pub const COARSE_PROOF: usize = 5;
const FINE_PROOF: usize = 2;
/// The pooled noise counts as this many scores, against a node's own scatter.
const POOLED_NOISE_WEIGHT: f64 = 8.0;
/// In units of the noise. It keeps every square finite.
pub const FARTHEST: f64 = 1e15;

#[derive(Default)]
pub struct Estimates {
    pub(super) position: Position,
    /// By node: its first score, its estimate, and what policies are shown for it.
    pub(super) first: Vec<f64>,
    merit: Vec<f64>,
    shown: Vec<f64>,
    /// An unreliable node has the lowest merit, and comes last among its equals.
    ranking: BTreeSet<Ranked<(bool, NodeId)>>,
    /// The lowest and the highest of all scores.
    pub(super) bounds: Option<(f64, f64)>,
    /// The median score at the last fit, on the scale of the noise or of the sheet.
    pub(super) centre: f64,
    pub(super) readings: Readings,
    pub(super) noise: Option<Noise>,
    pub(super) lineage: Lineage,
    pub(super) reliability: Reliability,
    /// With examples, it takes the place of `readings` and `noise`.
    pub(super) sheet: Option<Sheet>,
    /// With examples, the leader at the arrival of each answer.
    pub(super) leaders: Vec<NodeId>,
    /// With examples, the nodes that have met some and have no score yet.
    pub(super) unscored: Vec<NodeId>,
    has_missing_scores: bool,
}

impl Estimates {
    /// `examples` is how many there are, if answers are scored on examples.
    pub fn new(examples: Option<u32>) -> Self {
        let mut estimates = Self { sheet: examples.map(Sheet::new), ..Self::default() };
        if examples.is_some() {
            estimates.lineage.assumptions = ASSUMPTIONS;
        }
        estimates
    }

    /// Moves to a point of the history. It is cheap if that is a little ahead of the last one.
    pub fn move_to(&mut self, tree: &Tree, measured: &[Measurement], end: Mark) {
        if self.position.is_past(end) {
            *self = Self::new(self.sheet.as_ref().map(|sheet| sheet.examples() as u32));
        }
        let mut last = self.position;
        while last.advance(tree, measured, end).is_some() {}
        while let Some(arrival) = self.position.advance(tree, measured, end) {
            let changed = self.enter(tree, arrival);
            // A sheet's fits build on each other. Any other begins afresh.
            if self.sheet.is_none() && self.position.last_fit != last.last_fit {
                continue;
            }
            if self.position.is_at_fit() || self.has_outgrown_fit() {
                self.fit();
            } else {
                changed.into_iter().for_each(|node| self.update(node));
            }
            for node in self.shown.len()..self.merit.len() {
                self.shown.push(self.halfway(NodeId(node as u32)));
            }
        }
    }

    /// Returns the scored nodes that it changes.
    fn enter(&mut self, tree: &Tree, arrival: Arrival) -> SmallVec<[NodeId; 2]> {
        let mut changed = SmallVec::new();
        match arrival {
            Arrival::Answer(node) => {
                let merit =
                    tree.merit(node).filter(|_| node != NodeId::ROOT && self.sheet.is_none());
                if let Some(sheet) = &mut self.sheet {
                    sheet.push_answer();
                    self.leaders.extend(self.ranking.first().map(|leader| leader.tie.1));
                }
                self.lineage.push();
                self.first.push(UNSCORED);
                self.merit.push(UNSCORED);
                if let Some(merit) = merit {
                    self.enter_score(tree, node, merit);
                }
                changed.push(node);
            }
            Arrival::Measurement(Measurement { node, has_raised, .. })
                if has_raised && self.reliability.awaits_control(node) => {}
            Arrival::Measurement(Measurement { node, example, score, has_raised, end, .. }) => {
                let merit = score.map(|score| tree.objective().merit(score));
                match (&mut self.sheet, example, merit) {
                    (Some(sheet), Some(example), _) => {
                        if merit.is_none() && sheet.cells(node).is_empty() {
                            self.unscored.push(node);
                        }
                        self.has_missing_scores |= merit.is_none();
                        sheet.add(node, example, merit, end);
                    }
                    (None, None, Some(merit)) => {
                        self.readings.add(node, self.first[node.index()], merit);
                    }
                    (None, None, None) => {}
                    _ => return changed,
                }
                merit.into_iter().for_each(|merit| self.enter_score(tree, node, merit));
                if self.has_missing_scores {
                    let lowest = self.merit_if_missing(tree.objective());
                    self.bounds = lowest.zip(self.bounds.map(|bounds| bounds.1));
                }
                // On an example, no score is merely the worst one.
                let has_worked = if example.is_some() { !has_raised } else { merit.is_some() };
                changed.extend(self.reliability.add(node, has_worked, has_raised));
                changed.push(node);
            }
        }
        changed.retain(|node| self.is_scored(*node));
        changed
    }

    fn enter_score(&mut self, tree: &Tree, node: NodeId, merit: f64) {
        if !self.is_scored(node) {
            self.first[node.index()] = merit;
            self.unscored.retain(|&other| other != node);
            let parent = tree.parent(node).filter(|&parent| self.is_scored(parent));
            self.lineage.set_parent(node, parent);
        }
        let (lowest, highest) = self.bounds.unwrap_or((merit, merit));
        self.bounds = Some((lowest.min(merit), highest.max(merit)));
    }

    pub(super) fn is_scored(&self, node: NodeId) -> bool {
        !self.first[node.index()].is_nan()
    }

    fn fit(&mut self) {
        let scored_nodes = (0..).map(NodeId).zip(&self.first).filter(|(_, first)| !first.is_nan());
        let (nodes, firsts): (Vec<NodeId>, Vec<f64>) = scored_nodes.unzip();
        if nodes.is_empty() {
            return;
        }
        if let (Some(sheet), Some(bounds)) = (&mut self.sheet, self.bounds) {
            sheet.fit(bounds);
            self.centre = median(&nodes.iter().map(|&it| sheet.evidence(it).0).collect::<Vec<_>>());
        } else if let Some(noise) = self.readings.noise(&firsts) {
            self.noise = Some(noise);
            self.centre = noise.scale.place(median(&firsts));
        }
        nodes.iter().for_each(|&node| self.pass_scores(node));
        self.lineage.fit(&nodes);
        nodes.iter().for_each(|&node| self.merit[node.index()] = self.estimate(node));
        self.ranking = nodes.iter().map(|&node| self.place_in_ranking(node)).collect();
        self.shown.clear();
    }

    /// Takes in one node's new score, between fits.
    fn update(&mut self, node: NodeId) {
        if self.noise.is_none() && self.sheet.is_none() {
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
        if let Some(sheet) = &self.sheet {
            let (count, mean) = self.evidence_on_examples(sheet, node);
            return self.lineage.set_scores(node, count, mean);
        }
        let Some(noise) = self.noise else { return };
        let own = noise.summarise(self.scores(node));
        let mean = ((own.mean - self.centre) / noise.deviation).clamp(-FARTHEST, FARTHEST);
        self.lineage.set_scores(node, own.count, mean);
    }

    fn estimate(&self, node: NodeId) -> f64 {
        let scores = self.scores(node);
        let mut bounds = self.bounds.unwrap_or_default();
        if self.reliability.is_unreliable(node) {
            return bounds.0;
        }
        if let Some(sheet) = &self.sheet {
            return self.mean_over_examples(sheet, node).max(bounds.0).min(bounds.1) + 0.0;
        }
        let Some(noise) = self.noise else { return scores[0] };
        // Six tens out of ten are a ten, whatever the node's relatives scored.
        if scores.len() > COARSE_PROOF {
            bounds =
                scores.iter().fold((f64::MAX, f64::MIN), |all, &it| (all.0.min(it), all.1.max(it)));
        }
        let place = noise.summarise(scores).mean + noise.deviation * self.lineage.correction(node);
        noise.scale.merit(place).max(bounds.0).min(bounds.1) + 0.0
    }

    /// Between a node's estimate and the mean of its own scores. Estimates alone keep each child so
    /// near to its parent that a policy could not tell how often refining works.
    fn halfway(&self, node: NodeId) -> f64 {
        match (self.noise, self.merit(node)) {
            (Some(noise), Some(merit)) if !self.reliability.is_unreliable(node) => {
                merit.midpoint(noise.typical(self.scores(node)))
            }
            _ => self.merit[node.index()],
        }
    }

    fn rank(&mut self, node: NodeId) {
        let merit = self.estimate(node);
        let earlier = std::mem::replace(&mut self.merit[node.index()], merit);
        let place = self.place_in_ranking(node);
        if merit != earlier || !self.ranking.contains(&place) {
            if !self.ranking.remove(&Ranked { score: earlier, tie: (false, node) }) {
                self.ranking.remove(&Ranked { score: earlier, tie: (true, node) });
            }
            self.ranking.insert(place);
        }
    }

    fn place_in_ranking(&self, node: NodeId) -> Ranked<(bool, NodeId)> {
        Ranked {
            score: self.merit[node.index()],
            tie: (self.reliability.is_unreliable(node), node),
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
        self.ranking.iter().map(|ranked| ranked.tie.1)
    }

    /// A node's estimated merit. `None` for the root and for an unscored answer.
    pub fn merit(&self, node: NodeId) -> Option<f64> {
        scored(self.merit[node.index()])
    }

    /// Names the last fit, if there is noise. Until the next, `shown_merit` does not change.
    pub fn fit_id(&self) -> Option<u64> {
        if self.sheet.is_some() {
            return Some(self.position.repeats.into());
        }
        self.position.last_fit.map(|(scores, _)| scores)
    }

    /// What policies take for a node's merit, as of the last fit or of its arrival.
    pub fn shown_merit(&self, node: NodeId) -> Option<f64> {
        if self.sheet.is_some() { self.merit(node) } else { scored(self.shown[node.index()]) }
    }

    /// The leader, if it has passed this node since policies were shown the two.
    pub fn overtaker(&self, node: NodeId) -> Option<NodeId> {
        let leader = self.ranked().next()?;
        let was_behind = self.shown[leader.index()] <= self.shown[node.index()];
        (was_behind && self.halfway(leader) > self.halfway(node)).then_some(leader)
    }

    /// How often a node was scored again, after its first score, or how many examples it has met.
    pub fn measurements(&self, node: NodeId) -> usize {
        self.sheet.as_ref().map_or(self.scores(node).len() - 1, |sheet| sheet.cells(node).len())
    }

    /// The standard error of a node's estimate. `None` until the noise is known.
    ///
    /// It is that of the node's own scores. Relatives make the estimate better than that when the
    /// model of the tree is right, and this margin keeps it honest when the model is not.
    pub fn error(&self, node: NodeId) -> Option<f64> {
        let merit = self.merit(node)?;
        if let Some(sheet) = &self.sheet {
            return Some(sheet.distance(sheet.error(node)));
        }
        let Some(noise) = self.noise else {
            return (self.repeats() >= self.proof_of_no_noise()).then_some(0.0);
        };
        let own = noise.summarise(self.scores(node));
        let freedom = own.count - 1.0;
        let variance =
            (POOLED_NOISE_WEIGHT + own.scatter.max(freedom)) / (POOLED_NOISE_WEIGHT + freedom);
        // As Student's t does, this allows for a noise that is itself learnt from few repeats.
        let doubt = 1.0 + 2.0 / self.repeats() as f64;
        let error = noise.deviation * doubt * (variance / own.count).sqrt();
        Some((error.min(f64::MAX) * noise.scale.step(merit)).min(f64::MAX))
    }

    /// How many equal repeats show that there is no noise. Round or tied scores are coarse.
    pub(super) fn proof_of_no_noise(&self) -> usize {
        let best = || self.ranking.iter().take(CONTENDERS).map(|ranked| ranked.score);
        let is_round = |score: f64| (score * 100.0 - (score * 100.0).round()).abs() < 1e-9;
        let has_tie = best().zip(best().skip(1)).any(|(one, next)| one == next);
        if has_tie || best().take(1).all(is_round) { COARSE_PROOF } else { FINE_PROOF }
    }
}
