//! Choosing the next trial: from the queue, or from the policy, and never on a barred parent.

use rustc_hash::FxHashSet;

use super::{Engine, Proposal};
use crate::error::{Error, Result};
use crate::ids::{ActionId, NodeId};
use crate::policy::{Horizon, Selection, View};
use crate::queue::{Entry, Slots};
use crate::random::Rng;

impl Engine {
    fn next_slot(&mut self) -> Option<Entry> {
        let Self { actions, calls, .. } = self;
        self.queue.next(|slots| {
            actions.place(slots.action).is_some() && !calls.is_barred(slots.node, slots.action)
        })
    }

    /// Whether the next trial would have a slot to itself, and so could never become surplus.
    pub fn has_free_slot(&mut self) -> bool {
        self.next_slot().is_none_or(|entry| entry.round() == 0)
    }

    /// Selects without changing the history.
    #[inline]
    pub fn propose(&mut self, rng: &mut Rng) -> Result<Proposal> {
        let proposal = self.select(rng);
        self.horizon = Horizon::ENDLESS;
        proposal
    }

    fn select(&mut self, rng: &mut Rng) -> Result<Proposal> {
        if self.actions.offered().is_empty() {
            return Err(Error::NoActions);
        }
        if let Some(entry) = self.next_slot() {
            return Ok(Proposal { parent: entry.open.node, action: entry.open.action, plan: None });
        }
        let widening = self.widening();
        let replace = widening.is_none();
        let (policy, view) = self.consult()?;
        let (nodes, actions) = match widening {
            Some(widening) => widening,
            None => match policy.select(&view, rng) {
                Selection::Expand(parent, action) => {
                    let (parent, action) = detour(&view, parent, action);
                    let parent = self.stand_in(parent, action);
                    return Ok(Proposal { parent, action, plan: None });
                }
                Selection::Plan(nodes) => {
                    (open_nodes(&view, nodes), view.actions.offered().to_vec())
                }
            },
        };
        let mut slots = Vec::with_capacity(nodes.len() * actions.len());
        for (place, &action) in actions.iter().enumerate() {
            for &node in nodes.iter().filter(|&&node| !view.calls.is_barred(node, action)) {
                let count = policy.slots(node, place, view.actions.offered().len());
                slots.extend((count > 0).then_some(Slots { node, action, count }));
            }
        }
        let Slots { node: parent, action, .. } = *slots.first().ok_or(Error::NoPolicy)?;
        Ok(Proposal { parent, action, plan: Some((slots, replace)) })
    }

    /// When a plan's remaining actions are withdrawn, new actions take over its nodes.
    fn widening(&self) -> Option<(Vec<NodeId>, Vec<ActionId>)> {
        let planned = || self.queue.entries().iter().map(|entry| entry.open);
        if planned().all(|it| it.count == 0 || self.actions.place(it.action).is_some()) {
            return None;
        }
        let mut actions = self.actions.offered().to_vec();
        actions.retain(|&action| planned().all(|slots| slots.action != action));
        let mut seen = FxHashSet::default();
        let mut nodes: Vec<_> = planned().map(|it| it.node).filter(|&it| seen.insert(it)).collect();
        nodes.retain(|&node| actions.iter().any(|&action| !self.calls.is_barred(node, action)));
        (!nodes.is_empty()).then_some((nodes, actions))
    }
}

/// The nearest choice that is not barred: another action on the same node, or else an ancestor.
#[inline]
fn detour(view: &View, mut node: NodeId, action: ActionId) -> (NodeId, ActionId) {
    loop {
        let mut actions = std::iter::once(&action).chain(view.actions.offered());
        if let Some(&open) = actions.find(|&&it| !view.calls.is_barred(node, it)) {
            return (node, open);
        }
        node = view.tree.parent(node).unwrap_or(NodeId::ROOT);
    }
}

fn open_nodes(view: &View, mut nodes: Vec<NodeId>) -> Vec<NodeId> {
    let first = nodes.first().copied().unwrap_or(NodeId::ROOT);
    nodes.retain(|&node| view.is_open(node));
    if nodes.is_empty() {
        nodes.push(detour(view, first, view.actions.offered()[0]).0);
    }
    nodes
}
