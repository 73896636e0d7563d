//! Policies: one file per algorithm. A policy observes nodes, selects, and reports its own figures.
//!
//! What `select` returns may depend only on the history, the horizon and the random numbers, never
//! on earlier selections, since a stored search keeps nothing else.

pub mod ab_mcts_a;
pub mod ab_mcts_m;
mod action_choice;
pub mod bandit;
pub mod baselines;
pub mod best_first;
mod config;
pub mod frugal;
mod pruning;
pub mod standard_mcts;
mod subtrees;
pub mod tot_bfs;

pub use config::Config;

use crate::actions::Actions;
use crate::calls::Calls;
use crate::ids::{ActionId, NodeId};
use crate::random::Rng;
use crate::tree::Tree;
use crate::trials::Trials;

pub struct View<'a> {
    pub tree: &'a Tree,
    pub trials: &'a Trials,
    /// At least one is on offer.
    pub actions: &'a Actions,
    pub calls: &'a Calls,
    pub horizon: Horizon,
}

impl View<'_> {
    /// Whether some action on offer may be called on this node.
    pub fn is_open(&self, node: NodeId) -> bool {
        self.actions.offered().iter().any(|&action| !self.calls.is_barred(node, action))
    }
}

/// What is left to spend once the running calls have ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Horizon {
    pub calls_left: f64,
    pub money_left: f64,
    /// From 1 down to 0, of whichever limit is nearest: calls, money or time.
    pub share_left: f64,
}

impl Horizon {
    /// Under `ask` and `tell`, nothing is known of the limits.
    pub const ENDLESS: Self =
        Self { calls_left: f64::INFINITY, money_left: f64::INFINITY, share_left: 1.0 };
}

pub enum Selection {
    Expand(NodeId, ActionId),
    /// Queue slots on these nodes, as many as `Policy::slots` says.
    Plan(Vec<NodeId>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Count,
    Number,
    /// Zero for no, one for yes.
    Flag,
}

#[derive(Clone, Copy, Debug)]
pub struct Metric {
    pub key: &'static str,
    pub label: &'static str,
    pub unit: Unit,
}

impl Metric {
    pub const fn new(key: &'static str, label: &'static str, unit: Unit) -> Self {
        Self { key, label, unit }
    }
}

pub trait Policy: Send {
    /// Learns from `first` and every later node.
    fn observe(&mut self, tree: &Tree, first: NodeId);

    fn select(&mut self, view: &View, rng: &mut Rng) -> Selection;

    /// How many slots `node` gets for the action at `place`, with `actions` of them on offer.
    fn slots(&self, _node: NodeId, _place: usize, _actions: usize) -> u32 {
        0
    }

    /// Adopts new options, or returns false to be rebuilt from the tree.
    fn retune(&mut self, _config: &Config) -> bool {
        false
    }

    fn metrics(&self) -> &'static [Metric] {
        &[]
    }

    /// The value of `metrics()[metric]` at a node, where it has one.
    fn measure(&self, _tree: &Tree, _metric: usize, _node: NodeId) -> Option<f64> {
        None
    }
}
