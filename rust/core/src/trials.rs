//! Trial records and their ids.

use std::ops::Range;

use rustc_hash::FxHashMap;
pub use ulid::Ulid;

use crate::ids::{ActionId, NodeId, TrialIndex};

/// Microseconds since 1970, UTC.
pub type Micros = u64;
pub type Entropy = [u8; 6];

const ENTROPY_BITS: u32 = 48;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Running,
    Complete,
    /// Failed, or made surplus by other results.
    Invalid,
}

#[derive(Clone, Copy, Debug)]
pub struct Trial {
    pub parent: NodeId,
    pub action: ActionId,
    pub status: Status,
    pub entropy: Entropy,
    pub asked_at: Micros,
    pub ended_at: Micros,
    /// While running, the place in `Trials::running`. Afterwards, how many trials ended earlier.
    rank: u32,
    /// While running, its entry in the queue. Once complete, the node that it made.
    link: u32,
}

impl Trial {
    pub fn node(&self) -> Option<NodeId> {
        (self.status == Status::Complete).then_some(NodeId(self.link))
    }

    pub(crate) fn queue_entry(&self) -> usize {
        self.link as usize
    }
}

/// An id is the ULID `time | index | entropy`, so it leads to its record without a hash table.
pub fn ulid(asked_at: Micros, index: u32, entropy: Entropy) -> Ulid {
    let entropy = entropy.iter().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
    Ulid::from_parts(asked_at / 1000, u128::from(index) << ENTROPY_BITS | entropy)
}

#[derive(Default)]
pub struct Trials {
    records: Vec<Trial>,
    running: Vec<TrialIndex>,
    /// Ids made by treequest 0.3, which hold no index.
    imported_ids: FxHashMap<TrialIndex, Ulid>,
    by_imported_id: FxHashMap<Ulid, TrialIndex>,
}

impl Trials {
    pub fn count(&self) -> u32 {
        self.records.len() as u32
    }

    pub fn get(&self, trial: TrialIndex) -> &Trial {
        &self.records[trial.index()]
    }

    /// In no particular order.
    pub fn running(&self) -> &[TrialIndex] {
        &self.running
    }

    pub fn running_in_order(&self) -> Vec<TrialIndex> {
        let mut running = self.running.clone();
        running.sort_unstable();
        running
    }

    /// The trials that ended at these ranks, in the order that they ended.
    pub fn finished(&self, ranks: Range<usize>) -> Vec<TrialIndex> {
        let ended = self.records.len() - self.running.len();
        let ranks = ranks.start..ranks.end.min(ended);
        let mut order = vec![TrialIndex(0); ranks.len()];
        let wanted =
            self.records.iter().enumerate().filter(|(_, it)| {
                it.status != Status::Running && ranks.contains(&(it.rank as usize))
            });
        let place = |(index, record): (usize, &Trial)| {
            order[record.rank as usize - ranks.start] = TrialIndex(index as u32);
        };
        // Trials end in roughly the order asked, so the search starts from the nearer end.
        if ranks.start < ended - ranks.end {
            wanted.take(ranks.len()).for_each(place);
        } else {
            wanted.rev().take(ranks.len()).for_each(place);
        }
        order
    }

    pub fn id(&self, trial: TrialIndex) -> Ulid {
        let record = self.get(trial);
        self.imported_id(trial).unwrap_or_else(|| ulid(record.asked_at, trial.0, record.entropy))
    }

    pub(crate) fn imported_id(&self, trial: TrialIndex) -> Option<Ulid> {
        self.imported_ids.get(&trial).copied()
    }

    pub fn find(&self, id: &str) -> Option<TrialIndex> {
        let id = Ulid::from_string(id).ok()?;
        let trial = TrialIndex((id.random() >> ENTROPY_BITS) as u32);
        if trial.0 < self.count() && self.id(trial) == id {
            return Some(trial);
        }
        self.by_imported_id.get(&id).copied()
    }

    pub(crate) fn start(
        &mut self,
        parent: NodeId,
        action: ActionId,
        asked_at: Micros,
        entropy: Entropy,
        queue_entry: u32,
    ) -> TrialIndex {
        let trial = TrialIndex(self.count());
        self.records.push(Trial {
            parent,
            action,
            status: Status::Running,
            entropy,
            asked_at,
            ended_at: 0,
            rank: self.running.len() as u32,
            link: queue_entry,
        });
        self.running.push(trial);
        trial
    }

    pub(crate) fn set_imported_id(&mut self, trial: TrialIndex, id: Ulid) {
        self.imported_ids.insert(trial, id);
        self.by_imported_id.insert(id, trial);
    }

    /// Ends a running trial: complete if it made a node, and otherwise invalid.
    pub(crate) fn end(&mut self, trial: TrialIndex, at: Micros, made: Option<NodeId>) {
        let ended_earlier = (self.records.len() - self.running.len()) as u32;
        let place = self.get(trial).rank;
        self.running.swap_remove(place as usize);
        if let Some(moved) = self.running.get(place as usize) {
            self.records[moved.index()].rank = place;
        }
        let record = &mut self.records[trial.index()];
        record.rank = ended_earlier;
        record.ended_at = at;
        (record.status, record.link) =
            made.map_or((Status::Invalid, 0), |node| (Status::Complete, node.0));
    }
}
