//! The best-scored nodes, the earliest first among equals.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use crate::ids::NodeId;
use crate::tree::Tree;

/// Sorts best first. Scores are finite and never -0.0, so `total_cmp` is the numeric order.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Ranked<Tie> {
    pub score: f64,
    /// The smaller wins among equal scores.
    pub tie: Tie,
}

impl<Tie: Ord> Eq for Ranked<Tie> {}

impl<Tie: Ord> Ord for Ranked<Tie> {
    fn cmp(&self, other: &Self) -> Ordering {
        other.score.total_cmp(&self.score).then_with(|| self.tie.cmp(&other.tie))
    }
}

impl<Tie: Ord> PartialOrd for Ranked<Tie> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// The best `count` of `nodes`, best first. An unscored answer is never among them.
pub fn best_of(tree: &Tree, nodes: impl Iterator<Item = NodeId>, count: usize) -> Vec<NodeId> {
    highest(nodes.filter_map(|node| Some((node, tree.merit(node)?))), count)
}

/// The `count` nodes with the highest numbers, through a heap of that size.
pub fn highest(nodes: impl Iterator<Item = (NodeId, f64)>, count: usize) -> Vec<NodeId> {
    let mut ranked = nodes.map(|(node, score)| Ranked { score, tie: node });
    let mut kept: BinaryHeap<_> = ranked.by_ref().take(count).collect();
    for candidate in ranked {
        if let Some(mut worst) = kept.peek_mut()
            && candidate < *worst
        {
            *worst = candidate;
        }
    }
    let mut kept = kept.into_vec();
    kept.sort_unstable();
    kept.into_iter().map(|ranked| ranked.tie).collect()
}

/// Remembers its last answer, so that asking after every step looks only at the new nodes.
#[derive(Default)]
pub(crate) struct Leaders {
    best: Vec<NodeId>,
    capacity: usize,
    seen: u32,
}

impl Leaders {
    /// A node that had no score has been given one.
    pub fn admit(&mut self, tree: &Tree, node: NodeId) {
        if node.0 < self.seen {
            self.best = best_of(tree, self.best.iter().copied().chain([node]), self.capacity);
        }
    }

    /// The best `count` among the first `size` nodes, the root aside.
    pub fn top(&mut self, tree: &Tree, size: u32, count: usize) -> &[NodeId] {
        if size < self.seen || count > self.capacity {
            *self = Self { best: Vec::new(), capacity: count, seen: 1 };
        } else if size > self.seen {
            // A long list from one earlier call must not tax every later, shorter one.
            self.capacity = self.capacity.min(count.saturating_mul(2).max(16));
        }
        if size > self.seen {
            let fresh = (self.seen.max(1)..size).map(NodeId);
            let known = self.best.iter().copied().take(self.capacity);
            self.best = best_of(tree, known.chain(fresh), self.capacity);
            self.seen = size;
        }
        &self.best[..count.min(self.best.len())]
    }
}
