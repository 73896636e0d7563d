//! Which example an answer meets next, and which ones its proposer is shown.
//!
//! The examples stand in a ring, in a fixed random order, and every answer meets them from one
//! cursor onwards. So answers share their examples. A proposer is shown the worst of the stretch at
//! the cursor, which then moves past the whole stretch. So the new answer meets those examples last,
//! and the ones that it meets first are still a fair sample.

use rand::seq::SliceRandom;
use rustc_hash::{FxHashMap, FxHashSet};

use super::estimates::Estimates;
use super::sheet::{Cell, Sheet};
use crate::ids::NodeId;
use crate::random::seeded;

/// How many examples a proposer is shown.
const SHOWN: usize = 5;
/// An example is among a node's worst if it is nearer to the node's lowest score than to its mean.
const WORST_STANDING: f64 = 0.5;

/// How far a node has got from the cursor with no gap.
#[derive(Clone, Copy, Default)]
struct Stretch {
    /// Counting the examples that are under way.
    taken: usize,
    /// Counting only those with a score, and stopping at `SHOWN` of its worst.
    scored: usize,
    worst: usize,
}

pub struct Ring {
    order: Vec<u32>,
    /// By example, its place in `order`.
    places: Vec<u32>,
    cursor: usize,
    running: FxHashSet<(NodeId, u32)>,
    /// The examples on which a node has failed in this run. The sheet may not hold them against it.
    failed: FxHashMap<NodeId, Vec<u32>>,
    /// Forgotten whenever the cursor moves.
    stretches: FxHashMap<NodeId, Stretch>,
    times_shown: FxHashMap<(NodeId, u32), u32>,
}

impl Ring {
    /// `latest` is the last example that an earlier run bought. What it showed lies behind that.
    pub fn new(examples: u32, latest: Option<u32>) -> Self {
        let order = Self::shuffled(examples);
        let mut places = vec![0; order.len()];
        (0..).zip(&order).for_each(|(place, &example)| places[example as usize] = place);
        let cursor = latest.and_then(|it| places.get(it as usize)).map_or(0, |&it| it as usize);
        let (running, failed, stretches, times_shown) = Default::default();
        Self { order, places, cursor, running, failed, stretches, times_shown }
    }

    /// The same in every run, so that a resumed search shares examples with its past.
    pub fn shuffled(examples: u32) -> Vec<u32> {
        let mut order: Vec<u32> = (0..examples).collect();
        order.shuffle(&mut seeded(0));
        order
    }

    pub fn after_cursor(&self, steps: usize) -> u32 {
        self.order[(self.cursor + steps) % self.order.len()]
    }

    fn ahead(&self, steps: usize) -> Option<u32> {
        (steps < self.order.len()).then(|| self.after_cursor(steps))
    }

    pub fn start(&mut self, node: NodeId, example: u32) {
        self.running.insert((node, example));
    }

    /// `has_worked` is `None` for a call that was turned away or lost, whose example is open again.
    pub fn end(&mut self, node: NodeId, example: u32, has_worked: Option<bool>) {
        self.running.remove(&(node, example));
        match has_worked {
            Some(true) => {}
            Some(false) => self.failed.entry(node).or_default().push(example),
            None => drop(self.stretches.remove(&node)),
        }
    }

    fn failed(&self, node: NodeId) -> &[u32] {
        self.failed.get(&node).map_or(&[], Vec::as_slice)
    }

    /// How many examples a node has neither met nor failed on.
    pub(super) fn unmet(&self, sheet: &Sheet, node: NodeId) -> usize {
        let failed = self.failed(node).iter().filter(|&&it| sheet.cell(node, it).is_none());
        sheet.examples() - sheet.cells(node).len() - failed.count()
    }

    /// The first example from the cursor that a node has not met and is not meeting.
    pub fn next(&mut self, estimates: &Estimates, node: NodeId) -> Option<u32> {
        let sheet = estimates.sheet.as_ref()?;
        let mut steps = self.stretches.get(&node).map_or(0, |stretch| stretch.taken);
        let is_taken = |it| {
            sheet.cell(node, it).is_some()
                || self.running.contains(&(node, it))
                || self.failed(node).contains(&it)
        };
        while self.ahead(steps).is_some_and(is_taken) {
            steps += 1;
        }
        self.stretches.entry(node).or_default().taken = steps;
        self.ahead(steps)
    }

    fn stretch(&mut self, estimates: &Estimates, sheet: &Sheet, node: NodeId) -> Stretch {
        let mut stretch = self.stretches.get(&node).copied().unwrap_or_default();
        while stretch.worst < SHOWN
            && let Some(example) = self.ahead(stretch.scored)
        {
            if let Some(cell) = sheet.cell(node, example) {
                let is_worst = sheet.standing(node, cell) < WORST_STANDING;
                stretch.worst += usize::from(is_worst && estimates.could_improve(cell));
            } else if !self.failed(node).contains(&example) {
                break;
            }
            stretch.scored += 1;
        }
        self.stretches.insert(node, stretch);
        stretch
    }

    /// Whether a node's proposer should wait for more of its failures. Once there is one to show,
    /// no more than `most` examples are spent on finding others.
    pub fn lacks_failures(&mut self, estimates: &Estimates, node: NodeId, most: f64) -> bool {
        let Some(sheet) = &estimates.sheet else { return false };
        let Stretch { scored, worst, .. } = self.stretch(estimates, sheet, node);
        worst < SHOWN && scored < self.order.len() && (worst == 0 || (scored as f64) < most)
    }

    /// A few of a parent's worst examples, for a proposal that starts now. The worst comes first.
    /// Each comes with the place of its call's end.
    pub fn show(&mut self, estimates: &Estimates, parent: NodeId) -> Vec<(u32, u32)> {
        let Some(sheet) = &estimates.sheet else { return Vec::new() };
        let passed = self.stretch(estimates, sheet, parent).scored;
        self.cursor = (self.cursor + passed) % self.order.len();
        self.stretches.clear();
        let priority = |cell: &Cell| {
            let times = self.times_shown.get(&(parent, cell.example)).copied().unwrap_or(0);
            let place = self.places[cell.example as usize] as usize;
            let behind = (self.cursor + self.order.len() - 1 - place) % self.order.len();
            (times, sheet.standing(parent, cell) >= WORST_STANDING, behind)
        };
        let is_poor = |it: &&Cell| estimates.could_improve(it) && sheet.standing(parent, it) <= 1.0;
        let mut poor: Vec<&Cell> = sheet.cells(parent).iter().filter(is_poor).collect();
        poor.sort_by_cached_key(|cell| priority(cell));
        poor.truncate(SHOWN);
        poor.sort_by(|one, other| {
            sheet.standing(parent, one).total_cmp(&sheet.standing(parent, other))
        });
        for cell in &poor {
            *self.times_shown.entry((parent, cell.example)).or_default() += 1;
        }
        poor.iter().map(|cell| (cell.example, cell.end)).collect()
    }
}

impl Estimates {
    /// While all scores are equal, nothing says that they are good.
    fn could_improve(&self, cell: &Cell) -> bool {
        let (lowest, highest) = self.bounds.unwrap_or_default();
        lowest == highest || cell.merit.is_none_or(|merit| merit < highest)
    }
}
