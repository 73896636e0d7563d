//! The tree as parallel arrays. Nodes only append, so an earlier tree is a prefix of a later one.

use std::iter::successors;

use crate::ids::{ActionId, Link, NodeId, TrialIndex};
use crate::objective::{Objective, scored};

pub const ROOT_SCORE: f64 = -1.0;

pub struct Tree {
    objective: Objective,
    parent: Vec<Link>,
    score: Vec<f64>,
    depth: Vec<u32>,
    action: Vec<Link>,
    trial: Vec<Link>,
    last_child: Vec<Link>,
    previous_sibling: Vec<Link>,
}

impl Default for Tree {
    fn default() -> Self {
        Self {
            objective: Objective::default(),
            parent: vec![Link::NONE],
            score: vec![ROOT_SCORE],
            depth: vec![0],
            action: vec![Link::NONE],
            trial: vec![Link::NONE],
            last_child: vec![Link::NONE],
            previous_sibling: vec![Link::NONE],
        }
    }
}

impl Tree {
    /// Counts the root.
    pub fn size(&self) -> u32 {
        self.parent.len() as u32
    }

    pub(crate) fn push(
        &mut self,
        parent: NodeId,
        action: Option<ActionId>,
        score: f64,
        trial: Option<TrialIndex>,
    ) -> NodeId {
        let node = NodeId(self.size());
        self.parent.push(Some(parent.0).into());
        self.score.push(score);
        self.depth.push(self.depth(parent) + 1);
        self.action.push(action.map(|action| action.0).into());
        self.trial.push(trial.map(|trial| trial.0).into());
        self.last_child.push(Link::NONE);
        self.previous_sibling.push(self.last_child[parent.index()]);
        self.last_child[parent.index()] = Some(node.0).into();
        node
    }

    pub(crate) fn set_score(&mut self, node: NodeId, score: f64) {
        self.score[node.index()] = score;
    }

    pub fn parent(&self, node: NodeId) -> Option<NodeId> {
        self.parent[node.index()].get().map(NodeId)
    }

    pub fn objective(&self) -> &Objective {
        &self.objective
    }

    pub(crate) fn set_objective(&mut self, objective: Objective) {
        self.objective = objective;
    }

    /// The user's own number, or NaN for an unscored answer.
    pub fn score(&self, node: NodeId) -> f64 {
        self.score[node.index()]
    }

    /// The score, turned so that higher is better.
    #[inline]
    pub fn merit(&self, node: NodeId) -> Option<f64> {
        scored(self.score(node)).map(|score| self.objective.merit(score))
    }

    /// The score on a scale from 0 to 1, where an unscored answer is the worst.
    #[inline]
    pub fn value(&self, node: NodeId) -> f64 {
        if node == NodeId::ROOT { ROOT_SCORE } else { self.objective.value(self.score(node)) }
    }

    pub fn depth(&self, node: NodeId) -> u32 {
        self.depth[node.index()]
    }

    pub fn action(&self, node: NodeId) -> Option<ActionId> {
        self.action[node.index()].get().map(ActionId)
    }

    pub fn trial(&self, node: NodeId) -> Option<TrialIndex> {
        self.trial[node.index()].get().map(TrialIndex)
    }

    pub fn children_newest_first(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        let previous = |child: &u32| self.previous_sibling[*child as usize].get();
        successors(self.last_child[node.index()].get(), previous).map(NodeId)
    }

    /// From the parent up to the root.
    pub fn ancestors(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        successors(self.parent(node), |&ancestor| self.parent(ancestor))
    }

    /// `top` and all below it among the first `size` nodes, depth first, the newest child first.
    pub fn subtree(&self, top: NodeId, size: u32) -> Vec<NodeId> {
        let (mut order, mut waiting) = (Vec::new(), vec![top]);
        while let Some(node) = waiting.pop() {
            order.push(node);
            let start = waiting.len();
            waiting.extend(self.children_newest_first(node).filter(|child| child.0 < size));
            waiting[start..].reverse();
        }
        order
    }

    /// `first` and every later node.
    pub fn nodes_from(&self, first: NodeId) -> impl DoubleEndedIterator<Item = NodeId> + use<> {
        (first.0..self.size()).map(NodeId)
    }
}
