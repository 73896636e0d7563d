//! The examples that answers are scored on, and the scores on those that are held out.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{CallEnd, Calls, Purpose, Role};
use crate::ids::{CallIndex, NodeId};

/// The core knows an example by its place. This is part of the stored format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExampleSet {
    pub count: u32,
    /// Of their contents.
    pub digest: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExampleSets {
    pub training: ExampleSet,
    pub holdout: ExampleSet,
}

#[derive(Default)]
pub(super) struct Examples {
    sets: Option<ExampleSets>,
    /// For the calls of the scorer whose role names no example.
    by_call: FxHashMap<CallIndex, u32>,
    /// By node and held-out example, the call that last worked or failed.
    held_out: BTreeMap<(NodeId, u32), CallIndex>,
}

impl Calls {
    pub fn example_sets(&self) -> Option<ExampleSets> {
        self.examples.sets
    }

    /// The place of a call's example, which for `Role::Hidden` is in the holdout.
    pub fn example_of(&self, call: CallIndex) -> Option<u32> {
        match self.start(call).purpose {
            Purpose::Score(Role::Example(example) | Role::Hidden(example)) => Some(example),
            _ => self.examples.by_call.get(&call).copied(),
        }
    }

    /// How a node's call on a held-out example ended.
    pub fn held_out(&self, node: NodeId, example: u32) -> Option<&CallEnd> {
        self.end(*self.examples.held_out.get(&(node, example))?)
    }

    pub(crate) fn set_examples(&mut self, sets: ExampleSets) {
        if self.examples.sets.replace(sets).is_none_or(|before| before.holdout != sets.holdout) {
            self.examples.held_out.clear();
        }
    }

    pub(crate) fn set_next_example(&mut self, example: u32) {
        self.examples.by_call.insert(CallIndex(self.starts.len() as u32), example);
    }
}

impl Examples {
    pub fn hold_out(&mut self, node: NodeId, example: u32, call: CallIndex) {
        self.held_out.insert((node, example), call);
    }

    pub fn forget(&mut self, is_void: impl Fn(NodeId) -> bool) {
        self.held_out.retain(|&(node, _), _| !is_void(node));
    }
}
