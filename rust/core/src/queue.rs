//! The planned (node, action) slots of StandardMCTS, best-first search and ToT-BFS.

use serde::{Deserialize, Serialize};

use crate::ids::{ActionId, NodeId};

/// `count` slots for one node and action.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slots {
    pub node: NodeId,
    pub action: ActionId,
    pub count: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Entry {
    /// `count` is the slots still unfilled.
    pub open: Slots,
    pub running: u32,
}

impl Entry {
    /// How many times each open slot has been handed out. Zero means that one is free.
    pub fn round(&self) -> u32 {
        self.running / self.open.count
    }
}

#[derive(Default)]
pub struct Queue {
    entries: Vec<Entry>,
    /// A lower bound on the next `(round, entry)`, so that handing out a plan takes linear time.
    cursor: (u32, usize),
    last_claimed: usize,
}

impl Queue {
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// Whether every slot is filled, those of actions no longer offered too.
    pub fn is_filled(&self) -> bool {
        self.entries.iter().all(|entry| entry.open.count == 0)
    }

    pub(crate) fn plan(&mut self, slots: &[Slots], replace: bool) {
        if replace {
            self.entries.clear();
        }
        self.entries.extend(slots.iter().map(|&open| Entry { open, running: 0 }));
        self.rewind();
    }

    pub(crate) fn rewind(&mut self) {
        self.cursor = (0, 0);
    }

    /// The first open entry among the `usable` ones that have been handed out the least.
    pub(crate) fn next(&mut self, usable: impl Fn(&Slots) -> bool) -> Option<Entry> {
        let open = |start: usize| {
            (start..)
                .zip(&self.entries[start..])
                .filter(|(_, entry)| entry.open.count > 0 && usable(&entry.open))
                .map(|(index, entry)| (entry.round(), index))
        };
        let (round, start) = self.cursor;
        self.cursor = open(start).find(|next| next.0 == round).or_else(|| open(0).min())?;
        Some(self.entries[self.cursor.1])
    }

    /// Counts a new trial against its entry, and returns the entry's index.
    pub(crate) fn claim(&mut self, node: NodeId, action: ActionId) -> Option<usize> {
        let start = self.last_claimed.min(self.entries.len());
        let index = (start..self.entries.len())
            .chain(0..start)
            .find(|&index| self.holds(index, node, action))?;
        self.last_claimed = index;
        self.entries[index].running += 1;
        Some(index)
    }

    /// False for a trial whose plan was replaced while its action was not on offer.
    pub(crate) fn holds(&self, index: usize, node: NodeId, action: ActionId) -> bool {
        self.entries.get(index).is_some_and(|Entry { open, .. }| {
            open.node == node && open.action == action && open.count > 0
        })
    }

    /// Fills a slot, and returns whether that leaves running trials with no slot to fill.
    pub(crate) fn fill(&mut self, index: usize) -> bool {
        let entry = &mut self.entries[index];
        entry.open.count -= 1;
        entry.running = entry.running.saturating_sub(1);
        entry.open.count == 0 && entry.running > 0
    }

    pub(crate) fn release(&mut self, index: usize) {
        let entry = &mut self.entries[index];
        entry.running = entry.running.saturating_sub(1);
        self.cursor = self.cursor.min((entry.round(), index));
    }
}
