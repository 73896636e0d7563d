//! Carries new scores up to their ancestors, for policies that keep statistics of subtrees.

use crate::ids::NodeId;
use crate::tree::Tree;

/// Paths are walked one by one unless they total more than this many steps per node, and
/// `LONG_WALK` steps in all. Walking repeats a live search's rounding exactly.
const DEEP: u64 = 1_000;
const LONG_WALK: u64 = 20_000_000;

pub trait Subtrees {
    /// A summary of some new scores.
    type Scores;

    /// Enters a new leaf, and returns the summary of its own score.
    fn attach(&mut self, tree: &Tree, node: NodeId) -> Self::Scores;

    /// These scores have arrived somewhere below `node`.
    fn credit(&mut self, tree: &Tree, node: NodeId, scores: &Self::Scores);

    fn merge(scores: &mut Self::Scores, more: &Self::Scores);
}

pub fn observe<S: Subtrees>(subtrees: &mut S, tree: &Tree, first: NodeId) {
    let walk: u64 = tree.nodes_from(first).map(|node| u64::from(tree.depth(node))).sum();
    if walk > LONG_WALK.max(DEEP * u64::from(tree.size())) {
        return sweep(subtrees, tree, first);
    }
    for node in tree.nodes_from(first) {
        let scores = subtrees.attach(tree, node);
        for ancestor in tree.ancestors(node) {
            subtrees.credit(tree, ancestor, &scores);
        }
    }
}

/// One pass from the leaves up, so that a long chain takes linear time.
fn sweep<S: Subtrees>(subtrees: &mut S, tree: &Tree, first: NodeId) {
    let mut own: Vec<_> = tree.nodes_from(first).map(|node| subtrees.attach(tree, node)).collect();
    let mut below: Vec<Option<S::Scores>> = (0..tree.size()).map(|_| None).collect();
    let gather = |all: &mut Option<S::Scores>, more: Option<S::Scores>| match (all.as_mut(), more) {
        (Some(all), Some(more)) => S::merge(all, &more),
        (None, more) => *all = more,
        (Some(_), None) => {}
    };
    for node in tree.nodes_from(NodeId::ROOT).rev() {
        let mut scores = below[node.index()].take();
        if let Some(scores) = &scores {
            subtrees.credit(tree, node, scores);
        }
        gather(&mut scores, own.pop());
        if let Some(parent) = tree.parent(node) {
            gather(&mut below[parent.index()], scores);
        }
    }
}
