//! Which way scores count. The tree stores the user's own numbers, and policies read them here.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// How the tree and the history store the score of an answer that has none.
pub const UNSCORED: f64 = f64::NAN;

pub fn scored(score: f64) -> Option<f64> {
    (!score.is_nan()).then_some(score)
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Objective {
    pub minimize: bool,
    /// The range of scores, for the algorithms that need one.
    pub low: f64,
    pub high: f64,
}

impl Default for Objective {
    fn default() -> Self {
        Self { minimize: false, low: 0.0, high: 1.0 }
    }
}

impl Objective {
    pub fn check(&self) -> Result<()> {
        let Self { low, high, .. } = *self;
        if low < high && (high - low).is_finite() {
            return Ok(());
        }
        Err(Error::BadOption(format!(
            "score_range must be (low, high) with low below high, not ({low:?}, {high:?})"
        )))
    }

    /// Higher is better, and never -0.0. Applied to a merit, it gives the score back.
    #[inline]
    pub fn merit(&self, score: f64) -> f64 {
        if self.minimize { 0.0 - score } else { score }
    }

    /// One at the good end of the range, and zero at the bad end or with no score.
    #[inline]
    pub fn value(&self, score: f64) -> f64 {
        let gain = if self.minimize { self.high - score } else { score - self.low };
        if score.is_nan() { 0.0 } else { gain / (self.high - self.low) }
    }

    /// `bounded` is whether the algorithm needs scores within the range.
    #[inline]
    pub fn check_score(&self, score: f64, bounded: bool) -> Result<()> {
        let Self { low, high, .. } = *self;
        if score.is_infinite() {
            Err(Error::ScoreNotFinite(score))
        } else if bounded && (score < low || score > high) {
            Err(Error::ScoreOutOfRange { score, low, high })
        } else {
            Ok(())
        }
    }
}
