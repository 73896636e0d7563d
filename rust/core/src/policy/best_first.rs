//! Best-first search: expand the best node that no trial has expanded yet.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use serde::{Deserialize, Serialize};

use super::config::{Algorithm, check_count};
use super::{Metric, Policy, Selection, Unit, View};
use crate::error::Result;
use crate::ids::NodeId;
use crate::leaders::Ranked;
use crate::random::Rng;
use crate::tree::Tree;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Options {
    pub num_samples: i64,
}

impl Algorithm for Options {
    const RANDOM: bool = false;

    fn check(&self) -> Result<()> {
        check_count("num_samples", self.num_samples)
    }

    fn build(&self) -> Box<dyn Policy> {
        Box::new(BestFirst { options: *self, candidates: BinaryHeap::new(), expanded: vec![false] })
    }
}

struct BestFirst {
    options: Options,
    /// Ties go to the smaller depth, then the earlier node. Expanded nodes leave when they surface.
    candidates: BinaryHeap<Reverse<Ranked<(u32, NodeId)>>>,
    expanded: Vec<bool>,
}

const METRICS: &[Metric] = &[Metric::new("is_leaf", "Waiting to be expanded", Unit::Flag)];

impl Policy for BestFirst {
    fn observe(&mut self, tree: &Tree, first: NodeId) {
        self.expanded.resize(tree.size() as usize, false);
        for node in tree.nodes_from(first) {
            if let (Some(parent), Some(_)) = (tree.parent(node), tree.trial(node)) {
                self.expanded[parent.index()] = true;
            }
        }
        // Clearing the top first saves new nodes from sifting past an expanded one.
        self.best();
        let waiting = tree.nodes_from(first).filter(|node| !self.expanded[node.index()]);
        self.candidates.extend(waiting.map(|node| {
            Reverse(Ranked { score: tree.value(node), tie: (tree.depth(node), node) })
        }));
    }

    fn select(&mut self, view: &View, _: &mut Rng) -> Selection {
        // A bar lapses, so barred nodes stay candidates.
        let mut barred = Vec::new();
        while self.best().is_some_and(|node| !view.is_open(node)) {
            barred.extend(self.candidates.pop());
        }
        let best = self.best();
        self.candidates.extend(barred);
        Selection::Plan(vec![best.or_else(|| self.best()).unwrap_or(NodeId::ROOT)])
    }

    fn slots(&self, _: NodeId, _: usize, _: usize) -> u32 {
        self.options.num_samples as u32
    }

    fn metrics(&self) -> &'static [Metric] {
        METRICS
    }

    fn measure(&self, _: &Tree, _: usize, node: NodeId) -> Option<f64> {
        Some(f64::from(!self.expanded[node.index()]))
    }
}

impl BestFirst {
    fn best(&mut self) -> Option<NodeId> {
        loop {
            let (_, node) = self.candidates.peek()?.0.tie;
            if !self.expanded[node.index()] {
                return Some(node);
            }
            self.candidates.pop();
        }
    }
}
