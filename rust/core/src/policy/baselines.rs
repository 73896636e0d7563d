//! The baselines of `treequest.bench`. In each, the actions take turns.

use serde::{Deserialize, Serialize};

use super::config::{Algorithm, HUGE, check_between};
use super::{Policy, Selection, View};
use crate::error::Result;
use crate::ids::NodeId;
use crate::random::Rng;
use crate::stats::conjugate::Posterior;
use crate::stats::contest::Contest;
use crate::tree::Tree;

fn in_turn(view: &View, node: NodeId) -> Selection {
    let offered = view.actions.offered();
    Selection::Expand(node, offered[view.trials.count() as usize % offered.len()])
}

/// A policy that keeps no statistics, and picks its node straight from the tree.
struct Fixed(fn(&Tree) -> NodeId);

impl Policy for Fixed {
    fn observe(&mut self, _: &Tree, _: NodeId) {}

    fn select(&mut self, view: &View, _: &mut Rng) -> Selection {
        in_turn(view, self.0(view.tree))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RepeatedSampling {}

impl Algorithm for RepeatedSampling {
    const RANDOM: bool = false;

    fn requires_unit_scores(&self) -> bool {
        false
    }

    fn build(&self) -> Box<dyn Policy> {
        Box::new(Fixed(|_| NodeId::ROOT))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SequentialRefinement {}

impl Algorithm for SequentialRefinement {
    const RANDOM: bool = false;

    fn requires_unit_scores(&self) -> bool {
        false
    }

    fn build(&self) -> Box<dyn Policy> {
        Box::new(Fixed(|tree| NodeId(tree.size() - 1)))
    }
}

/// Refines the best answer, and moves on a tie. It drafts until there is one, and when told to.
struct Climber {
    drafts_at: fn(u32) -> bool,
    best: NodeId,
}

impl Policy for Climber {
    fn observe(&mut self, tree: &Tree, first: NodeId) {
        for node in tree.nodes_from(first).filter(|&node| tree.merit(node).is_some()) {
            if self.best == NodeId::ROOT || tree.merit(node) >= tree.merit(self.best) {
                self.best = node;
            }
        }
    }

    fn select(&mut self, view: &View, _: &mut Rng) -> Selection {
        in_turn(view, if (self.drafts_at)(view.trials.count()) { NodeId::ROOT } else { self.best })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct HillClimbing {}

impl Algorithm for HillClimbing {
    const RANDOM: bool = false;

    fn requires_unit_scores(&self) -> bool {
        false
    }

    fn build(&self) -> Box<dyn Policy> {
        Box::new(Climber { drafts_at: |_| false, best: NodeId::ROOT })
    }
}

/// Four drafts, and then hill climbing in which every fifth call drafts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct MixedRule {}

impl Algorithm for MixedRule {
    const RANDOM: bool = false;

    fn requires_unit_scores(&self) -> bool {
        false
    }

    fn build(&self) -> Box<dyn Policy> {
        Box::new(Climber { drafts_at: |call| call < 4 || call % 5 == 3, best: NodeId::ROOT })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RexOptions {
    pub c: f64,
}

impl Algorithm for RexOptions {
    const RANDOM: bool = true;

    fn check(&self) -> Result<()> {
        check_between("c", self.c, 0.0, HUGE)
    }

    fn build(&self) -> Box<dyn Policy> {
        Box::new(Rex { c: self.c, refinements: vec![0], contest: Contest::default() })
    }
}

/// REx (Tang et al., 2024): Thompson sampling over every node.
struct Rex {
    c: f64,
    refinements: Vec<u32>,
    contest: Contest,
}

fn rex_posterior(c: f64, refinements: &[u32], tree: &Tree) -> impl Fn(usize) -> Posterior {
    move |node| {
        let h = tree.value(NodeId(node as u32)).max(0.0);
        Posterior::Beta { a: 1.0 + c * h, b: 1.0 + c * (1.0 - h) + f64::from(refinements[node]) }
    }
}

impl Policy for Rex {
    fn observe(&mut self, tree: &Tree, first: NodeId) {
        for node in tree.nodes_from(first) {
            let parent = tree.parent(node).unwrap_or(NodeId::ROOT);
            self.refinements.push(0);
            self.refinements[parent.index()] += 1;
            for changed in [node, parent] {
                let posterior = rex_posterior(self.c, &self.refinements, tree);
                self.contest.update(self.refinements.len(), changed.index(), posterior);
            }
        }
    }

    fn select(&mut self, view: &View, rng: &mut Rng) -> Selection {
        let posterior = rex_posterior(self.c, &self.refinements, view.tree);
        in_turn(view, NodeId(self.contest.winner(self.refinements.len(), posterior, rng) as u32))
    }
}
