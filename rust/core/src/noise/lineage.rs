//! What relatives say about a node's true quality: Gaussian belief propagation over the tree.
//!
//! Qualities are in units of the noise, so one score has a variance of one, and the median score
//! is zero. A posterior is not misled by how its node was picked: that removes the winner's luck.

use smallvec::SmallVec;

use super::origin::{Origin, Regression, Surprise};
use super::readings::median;
use crate::ids::NodeId;

/// A node more than this many deviations above or below what its parent predicts is taken for a
/// breakthrough or a wreck. Its step is widened to fit, so that its own scores speak for it.
const BREAKTHROUGH: f64 = 3.0;
const WRECK: f64 = 2.0;
/// The variance expected of a refinement before any is seen, as a share of the drafts'.
const PRIOR_STEP_SHARE: f64 = 0.2;
/// The median size of a standard normal variable.
const MEDIAN_DEVIATION: f64 = 0.6745;
const FITTING_ROUNDS: usize = 6;
/// Between fits, a new score reaches this many nodes: its own, and the nearest ancestors.
const NODES_TOLD: usize = 6;

#[derive(Clone, Copy)]
pub struct Assumptions {
    /// How much of its parent's quality a refinement keeps, and the precision of that belief.
    pub heritability: f64,
    pub heritability_precision: f64,
    /// Real qualities meet ceilings, which a normal step does not. Estimates are lowered by this
    /// many of their deviations, so that the winner's is about right with a ceiling or without.
    pub ceiling_allowance: f64,
}

impl Default for Assumptions {
    /// Tuned on `benches/noise.py`.
    fn default() -> Self {
        Self { heritability: 0.85, heritability_precision: 10.0, ceiling_allowance: 0.3 }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Normal {
    pub mean: f64,
    pub variance: f64,
}

/// A normal likelihood, in the form in which independent ones add up.
#[derive(Clone, Copy, Default)]
struct Evidence {
    precision: f64,
    weighted: f64,
}

impl Evidence {
    fn with(self, other: Self) -> Self {
        Self {
            precision: self.precision + other.precision,
            weighted: self.weighted + other.weighted,
        }
    }

    fn without(self, other: Self) -> Self {
        let precision = (self.precision - other.precision).max(0.0);
        Self { precision, weighted: self.weighted - other.weighted }
    }

    fn mean(self) -> f64 {
        self.weighted / self.precision
    }

    fn update(self, prior: Normal) -> Normal {
        let variance = prior.variance / (1.0 + prior.variance * self.precision);
        Normal {
            mean: prior.mean + variance * (self.weighted - self.precision * prior.mean),
            variance,
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Member {
    /// `None` for a draft, an unscored answer and its repair.
    parent: Option<NodeId>,
    /// From its own scores.
    own: Evidence,
    from_children: Evidence,
    to_parent: Evidence,
    /// From everything outside its subtree.
    prior: Normal,
    /// The least variance of its step that makes it no outlier.
    widened: f64,
    children: u32,
}

impl Member {
    fn subtree(&self) -> Evidence {
        self.own.with(self.from_children)
    }
}

#[derive(Default)]
pub struct Lineage {
    /// By node, the root included.
    members: Vec<Member>,
    /// Of drafts, and of refinements.
    pub origins: [Origin; 2],
    has_mostly_drafts: bool,
    pub assumptions: Assumptions,
    /// The standard deviation of all the scores, outliers aside.
    pub spread: f64,
}

impl Lineage {
    pub fn push(&mut self) {
        self.members.push(Member::default());
    }

    /// Both the node and `parent`, if one is given, must have a score.
    pub fn set_parent(&mut self, node: NodeId, parent: Option<NodeId>) {
        self.members[node.index()].parent = parent;
        if let Some(parent) = parent {
            self.members[parent.index()].children += 1;
        }
    }

    /// The parent of the newest node, and how many children it has.
    pub fn last_refined(&self) -> Option<(NodeId, u32)> {
        let parent = self.members.last()?.parent?;
        Some((parent, self.members[parent.index()].children))
    }

    pub fn set_scores(&mut self, node: NodeId, count: f64, mean: f64) {
        self.members[node.index()].own = Evidence { precision: count, weighted: count * mean };
    }

    pub fn posterior(&self, node: NodeId) -> Normal {
        let member = &self.members[node.index()];
        member.subtree().update(member.prior)
    }

    /// How far the node's estimate lies above the mean of its own scores.
    pub fn correction(&self, node: NodeId) -> f64 {
        let Normal { mean, variance } = self.posterior(node);
        mean - self.assumptions.ceiling_allowance * variance.sqrt()
            - self.members[node.index()].own.mean()
    }

    pub fn is_outlier(&self, node: NodeId) -> bool {
        let member = &self.members[node.index()];
        member.widened > self.origin(member).variance
    }

    /// How most answers have come about.
    pub fn usual_origin(&self) -> Origin {
        self.origins[usize::from(!self.has_mostly_drafts)]
    }

    fn origin(&self, member: &Member) -> Origin {
        self.origins[usize::from(member.parent.is_some())]
    }

    fn tell_parent(&mut self, node: NodeId) {
        let member = &mut self.members[node.index()];
        let Some(parent) = member.parent else { return };
        let (subtree, [_, origin]) = (member.subtree(), self.origins);
        let variance = origin.variance.max(member.widened) + subtree.precision.recip();
        let message = Evidence {
            precision: origin.heritability.powi(2) / variance,
            weighted: origin.heritability * (subtree.mean() - origin.offset) / variance,
        };
        let earlier = std::mem::replace(&mut member.to_parent, message);
        let heard = &mut self.members[parent.index()].from_children;
        *heard = heard.without(earlier).with(message);
    }

    /// Sets a scored node's prior from the present belief in its parent.
    pub fn hear_parent(&mut self, node: NodeId) -> Surprise {
        let member = &self.members[node.index()];
        let (origin, subtree) = (self.origin(member), member.subtree());
        let parent = member.parent.map_or(Normal::default(), |parent| {
            let parent = &self.members[parent.index()];
            parent.subtree().without(member.to_parent).update(parent.prior)
        });
        let (mean, inherited) =
            (origin.mean(parent.mean), origin.heritability.powi(2) * parent.variance);
        let (size, doubt) = (subtree.mean() - mean, inherited + subtree.precision.recip());
        let member = &mut self.members[node.index()];
        member.widened = (size / if size > 0.0 { BREAKTHROUGH } else { WRECK }).powi(2) - doubt;
        let step = origin.variance.max(member.widened);
        member.prior = Normal { mean, variance: inherited + step };
        Surprise {
            size,
            variance: doubt + step,
            step_share: step / (doubt + step),
            parent_mean: parent.mean,
            parent_variance: parent.variance,
            has_children: member.children > 0,
        }
    }

    /// Passes a change in one node's scores up the tree, and returns the nodes that it reached.
    pub fn tell_ancestors(&mut self, node: NodeId) -> SmallVec<[NodeId; NODES_TOLD]> {
        let ancestry = std::iter::successors(Some(node), |node| self.members[node.index()].parent);
        let told: SmallVec<_> = ancestry.take(NODES_TOLD).collect();
        self.hear_parent(node);
        told.iter().for_each(|&node| self.tell_parent(node));
        told
    }

    /// Learns afresh how answers come about, and updates the posteriors of these scored nodes.
    pub fn fit(&mut self, nodes: &[NodeId]) {
        let priors = self.priors(nodes);
        self.origins = priors;
        let drafts =
            nodes.iter().filter(|node| self.members[node.index()].parent.is_none()).count();
        self.has_mostly_drafts = 2 * drafts > nodes.len() + 1;
        // The first sweep goes down, so that a wreck is known for one before its parent hears of it.
        for &node in nodes {
            let member = &mut self.members[node.index()];
            (member.from_children, member.to_parent) = Default::default();
            self.hear_parent(node);
        }
        for round in 0..=FITTING_ROUNDS {
            nodes.iter().rev().for_each(|&node| self.tell_parent(node));
            let mut regressions = [Regression::default(); 2];
            for &node in nodes {
                let kind = usize::from(self.members[node.index()].parent.is_some());
                let surprise = self.hear_parent(node);
                regressions[kind].add(&self.origins[kind], &surprise);
            }
            if round < FITTING_ROUNDS {
                let precision = self.assumptions.heritability_precision;
                self.origins = [0, 1]
                    .map(|it| regressions[it].improve(&self.origins[it], &priors[it], precision));
            }
        }
    }

    fn priors(&mut self, nodes: &[NodeId]) -> [Origin; 2] {
        let mean = |node: NodeId| self.members[node.index()].own.mean();
        let deviation = |sizes: Vec<f64>| median(&sizes) / MEDIAN_DEVIATION;
        let spread = deviation(nodes.iter().map(|&node| mean(node).abs()).collect());
        let drafts = (spread * spread - 1.0).max(1.0);
        let step =
            |&node: &NodeId| Some((mean(node) - mean(self.members[node.index()].parent?)).abs());
        let steps: Vec<f64> = nodes.iter().filter_map(step).collect();
        // Where most refinements change nothing, the drafts' spread is no guide to their steps.
        let seen = if steps.is_empty() { drafts } else { deviation(steps).powi(2) - 2.0 };
        let variance = (PRIOR_STEP_SHARE * drafts).min(seen.max(2.0 * PRIOR_STEP_SHARE));
        self.spread = spread;
        [
            Origin { offset: 0.0, heritability: 0.0, variance: drafts },
            Origin { offset: 0.0, heritability: self.assumptions.heritability, variance },
        ]
    }
}
