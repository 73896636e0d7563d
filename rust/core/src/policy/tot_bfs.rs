//! Tree of Thoughts, breadth first (Yao et al., 2023): expand the best nodes of the deepest level.

use serde::{Deserialize, Serialize};

use super::config::{Algorithm, check_count};
use super::{Policy, Selection, View};
use crate::error::{Error, Result};
use crate::ids::NodeId;
use crate::leaders::highest;
use crate::random::Rng;
use crate::tree::Tree;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Options {
    pub breadth_limit: i64,
    pub size_limit: i64,
}

impl Algorithm for Options {
    const RANDOM: bool = false;

    fn check(&self) -> Result<()> {
        let Self { breadth_limit, size_limit } = *self;
        check_count("breadth_limit", breadth_limit)?;
        check_count("size_limit", size_limit)?;
        if size_limit < breadth_limit {
            return Err(Error::BadOption(format!(
                "size_limit ({size_limit}) must be at least breadth_limit ({breadth_limit})"
            )));
        }
        Ok(())
    }

    fn build(&self) -> Box<dyn Policy> {
        Box::new(TotBfs { options: *self, deepest: vec![NodeId::ROOT] })
    }
}

struct TotBfs {
    options: Options,
    /// The nodes of the deepest level. Never empty.
    deepest: Vec<NodeId>,
}

impl Policy for TotBfs {
    fn observe(&mut self, tree: &Tree, first: NodeId) {
        for node in tree.nodes_from(first) {
            let level = tree.depth(self.deepest[0]);
            if tree.depth(node) > level {
                self.deepest.clear();
            }
            if tree.depth(node) >= level {
                self.deepest.push(node);
            }
        }
    }

    fn select(&mut self, view: &View, _: &mut Rng) -> Selection {
        let breadth = self.options.breadth_limit as usize;
        let open = self.deepest.iter().filter(|&&node| view.is_open(node));
        let mut best = highest(open.map(|&node| (node, view.tree.value(node))), breadth);
        if best.is_empty() {
            best.push(self.deepest[0]);
        }
        Selection::Plan(best)
    }

    fn slots(&self, node: NodeId, place: usize, actions: usize) -> u32 {
        if node == NodeId::ROOT {
            u32::from(place == 0)
        } else {
            (self.options.size_limit as usize / actions).max(1) as u32
        }
    }
}
