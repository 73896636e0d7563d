//! The problems in order of priority, with those that wait for a busy action set aside.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

/// Compared in this order. Among equals the earlier problem goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    /// The bits of a number that is not negative, which sort as the number does.
    priority: u64,
    problem: Reverse<u32>,
    version: u32,
}

impl Entry {
    pub fn problem(self) -> usize {
        self.problem.0 as usize
    }
}

#[derive(Default)]
pub struct Ranking {
    ready: BinaryHeap<Entry>,
    /// By the action that they wait for.
    waiting: BTreeMap<usize, BinaryHeap<Entry>>,
    /// An entry counts only while it has its problem's version.
    versions: Vec<u32>,
}

impl Ranking {
    pub fn new(problems: usize) -> Self {
        Self { versions: vec![0; problems], ..Self::default() }
    }

    pub fn remove(&mut self, problem: usize) {
        self.versions[problem] = self.versions[problem].wrapping_add(1);
    }

    pub fn set(&mut self, problem: usize, priority: f64) {
        self.remove(problem);
        let priority = if priority > 0.0 { priority.to_bits() } else { 0 };
        let version = self.versions[problem];
        self.ready.push(Entry { priority, problem: Reverse(problem as u32), version });
    }

    /// Takes out the first problem, leaving those whose action `is_busy`.
    pub fn pop(&mut self, is_busy: impl Fn(usize) -> bool) -> Option<Entry> {
        loop {
            self.waiting.retain(|_, heap| !heap.is_empty());
            let released = self.waiting.iter_mut().filter(|(action, _)| !is_busy(**action));
            let heaps = released.map(|(_, heap)| heap).chain([&mut self.ready]);
            let entry = heaps.max_by_key(|heap| heap.peek().copied())?.pop()?;
            if entry.version == self.versions[entry.problem()] {
                return Some(entry);
            }
        }
    }

    pub fn put_back(&mut self, entry: Entry, waits_for: Option<usize>) {
        match waits_for {
            Some(action) => self.waiting.entry(action).or_default().push(entry),
            None => self.ready.push(entry),
        }
    }

    /// Whether a problem of infinite priority is waiting.
    pub fn has_urgent_waiting(&self) -> bool {
        let mut firsts = self.waiting.values().filter_map(BinaryHeap::peek);
        firsts.any(|entry| {
            entry.priority == f64::INFINITY.to_bits()
                && entry.version == self.versions[entry.problem()]
        })
    }
}
