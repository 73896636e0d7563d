//! What a call under `max_cost` may cost: its allowance, and then the part of its bill that is
//! unknown.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::CallEnd;
use crate::ids::CallIndex;

/// It is stored as a call starts, and again before the end of one that kept to its allowance.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bound {
    pub call: CallIndex,
    /// The most that the call can have cost, beyond what it has reported.
    pub unreported: f64,
    /// The least allowance that would have done. `None` until the call has returned.
    pub needed: Option<f64>,
}

/// The bounds that one end of a call is entered with.
#[derive(Clone, Copy, Debug, Default)]
pub struct Terms {
    pub bound: Option<Bound>,
    /// What it was charged when it was last given up.
    pub charged: Option<f64>,
}

#[derive(Default)]
pub struct Bounds {
    all: Vec<Bound>,
    /// Of the calls that have not returned.
    open: FxHashMap<CallIndex, Terms>,
}

impl Bounds {
    pub fn all(&self) -> &[Bound] {
        &self.all
    }

    pub fn terms(&self, call: CallIndex) -> Terms {
        self.open.get(&call).copied().unwrap_or_default()
    }

    /// The allowances of the calls that have not ended at all.
    pub fn running(&self) -> impl Iterator<Item = Bound> {
        self.open.values().filter(|terms| terms.charged.is_none()).filter_map(|terms| terms.bound)
    }

    pub(super) fn push(&mut self, bound: Bound) {
        self.all.push(bound);
        self.open.entry(bound.call).or_default().bound = Some(bound);
    }

    #[inline]
    pub(super) fn end(&mut self, end: &CallEnd) -> Terms {
        if self.open.is_empty() {
            return Terms::default();
        }
        let terms = self.open.remove(&end.call).unwrap_or_default();
        if let Some(bound) = terms.bound.filter(|_| end.status.is_lost()) {
            self.open.insert(end.call, Terms { charged: Some(bound.unreported), ..terms });
        }
        terms
    }
}
