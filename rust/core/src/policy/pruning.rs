//! AB-MCTS-M stops descending into a subtree whose scores have become mostly the same.

use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pruning {
    pub enabled: bool,
    pub min_subtree_size: i64,
    pub same_score_proportion: f64,
}

impl Pruning {
    pub fn applies(&self, size: f64, commonest: u32) -> bool {
        self.enabled
            && size >= self.min_subtree_size as f64
            && f64::from(commonest) / size >= self.same_score_proportion
    }
}

/// How often each score occurs, in hundredths, sorted by score.
#[derive(Default)]
pub struct Tally(SmallVec<[(i64, u32); 1]>);

impl Tally {
    pub fn of(score: f64) -> Self {
        Self(smallvec![((100.0 * score).round_ties_even() as i64, 1)])
    }

    /// Returns the largest of the counts that grew.
    pub fn merge(&mut self, more: &Self) -> u32 {
        let add = |&(key, count): &(i64, u32)| {
            let place =
                self.0.binary_search_by_key(&key, |entry| entry.0).unwrap_or_else(|place| {
                    self.0.insert(place, (key, 0));
                    place
                });
            self.0[place].1 += count;
            self.0[place].1
        };
        more.0.iter().map(add).max().unwrap_or(0)
    }
}
