//! Answers and measurements as one sequence, and the points in it at which everything is refitted.
//!
//! A fit reads the whole tree, so fits grow further apart and their cost per call stays flat. Each
//! begins afresh, so a stored search needs only its last one.

use crate::calls::Measurement;
use crate::history::Mark;
use crate::ids::NodeId;
use crate::tree::Tree;

/// A fit is due once all scores, or else the repeats, have grown by one part in this many.
pub const GROWTH_OF_SCORES: u64 = 12;
const GROWTH_OF_REPEATS: u64 = 2;

pub enum Arrival {
    Answer(NodeId),
    Measurement(Measurement),
}

/// The default stands before the root.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub nodes: u32,
    pub repeats: u32,
    /// How many scores and repeats there were at the last fit. The first comes with the first noise.
    pub last_fit: Option<(u64, u64)>,
}

impl Position {
    fn counts(&self) -> (u64, u64) {
        (u64::from(self.nodes) + u64::from(self.repeats), u64::from(self.repeats))
    }

    pub fn is_past(&self, mark: Mark) -> bool {
        self.nodes > mark.nodes || self.repeats > mark.measurements
    }

    pub fn is_at_fit(&self) -> bool {
        self.last_fit == Some(self.counts())
    }

    /// Moves on by one arrival, unless it has reached `end`.
    pub fn advance(&mut self, tree: &Tree, measured: &[Measurement], end: Mark) -> Option<Arrival> {
        let next = measured[..end.measurements as usize].get(self.repeats as usize);
        let (arrival, shows_noise) = match next.filter(|it| it.tree_size <= self.nodes) {
            Some(&measurement) => {
                self.repeats += 1;
                let Measurement { node, example, score, .. } = measurement;
                let is_news = |score| example.is_some() || score != tree.score(node);
                (Arrival::Measurement(measurement), score.is_some_and(is_news))
            }
            None if self.nodes < end.nodes => {
                self.nodes += 1;
                (Arrival::Answer(NodeId(self.nodes - 1)), false)
            }
            None => return None,
        };
        let (scores, repeats) = self.counts();
        let is_due = self.last_fit.map_or(shows_noise, |(scores_then, repeats_then)| {
            scores > scores_then + scores_then / GROWTH_OF_SCORES
                || repeats > repeats_then + repeats_then / GROWTH_OF_REPEATS
        });
        if is_due {
            self.last_fit = Some((scores, repeats));
        }
        Some(arrival)
    }
}
