//! What the algorithms that choose among actions have in common.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::config::check_between;
use crate::actions::Actions;
use crate::error::Result;
use crate::ids::{ActionId, NodeId};
use crate::stats::{Moments, first_max};
use crate::tree::Tree;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Strategy {
    #[serde(rename = "multiarm_bandit_thompson")]
    Thompson,
    #[serde(rename = "multiarm_bandit_ucb")]
    Ucb,
    #[serde(rename = "stack")]
    Stack,
}

/// `reward_average_priors`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Averages {
    None,
    Shared(f64),
    ByAction(BTreeMap<String, f64>),
}

impl Averages {
    pub fn get(&self, actions: &Actions, action: ActionId) -> Option<f64> {
        match self {
            Self::None => None,
            Self::Shared(average) => Some(*average),
            Self::ByAction(averages) => averages.get(actions.name(action)).copied(),
        }
    }

    pub fn check(&self, low: f64, high: f64) -> Result<()> {
        let check = |average: &f64| check_between("reward_average_priors", *average, low, high);
        match self {
            Self::None => Ok(()),
            Self::Shared(average) => check(average),
            Self::ByAction(averages) => averages.values().try_for_each(check),
        }
    }
}

/// Each action's scores over the whole tree.
#[derive(Default)]
pub struct ActionScores {
    moments: Vec<Moments>,
    /// Plain sums, so that equal records of 0/1 scores tie exactly.
    sums: Vec<f64>,
    total: f64,
}

impl ActionScores {
    pub fn observe(&mut self, tree: &Tree, first: NodeId) {
        for node in tree.nodes_from(first) {
            let Some(action) = tree.action(node) else { continue };
            if action.index() >= self.moments.len() {
                self.moments.resize(action.index() + 1, Moments::default());
                self.sums.resize(action.index() + 1, 0.0);
            }
            self.moments[action.index()].merge(&Moments::of(tree.value(node)));
            self.sums[action.index()] += tree.value(node);
            self.total += 1.0;
        }
    }

    pub fn of(&self, action: ActionId) -> Moments {
        self.moments.get(action.index()).copied().unwrap_or_default()
    }

    pub fn total(&self) -> f64 {
        self.total
    }

    /// An untried action first, and otherwise the one with the largest upper confidence bound.
    pub fn ucb_choice(&self, actions: &Actions, exploration_weight: f64) -> ActionId {
        let ln_total = self.total.ln();
        best_action(actions, |action| match self.of(action).count {
            0.0 => f64::INFINITY,
            count => {
                self.sums[action.index()] / count + exploration_weight * (ln_total / count).sqrt()
            }
        })
    }
}

/// The first offered action with the largest value. A lone action is not valued at all.
#[inline]
pub fn best_action(actions: &Actions, mut value: impl FnMut(ActionId) -> f64) -> ActionId {
    match actions.offered() {
        [only] => *only,
        offered => {
            first_max(offered.iter().map(|&it| (it, value(it)))).map_or(offered[0], |it| it.0)
        }
    }
}
