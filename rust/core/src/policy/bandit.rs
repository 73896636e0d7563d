//! A UCB bandit over the actions. It always expands the root.

use serde::{Deserialize, Serialize};

use super::action_choice::ActionScores;
use super::config::{Algorithm, HUGE, check_between};
use super::{Config, Metric, Policy, Selection, Unit, View};
use crate::error::Result;
use crate::ids::NodeId;
use crate::random::Rng;
use crate::tree::Tree;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Options {
    pub exploration_weight: f64,
}

impl Algorithm for Options {
    const RANDOM: bool = false;

    fn check(&self) -> Result<()> {
        check_between("exploration_weight", self.exploration_weight, 0.0, HUGE)
    }

    fn build(&self) -> Box<dyn Policy> {
        Box::new(Bandit { options: *self, scores: ActionScores::default() })
    }
}

struct Bandit {
    options: Options,
    scores: ActionScores,
}

const METRICS: &[Metric] = &[
    Metric::new("total_len", "Scores of all actions", Unit::Count),
    Metric::new("action_count", "Scores of its action", Unit::Count),
    Metric::new("action_mean", "Mean of its action", Unit::Number),
];

impl Policy for Bandit {
    fn observe(&mut self, tree: &Tree, first: NodeId) {
        self.scores.observe(tree, first);
    }

    fn select(&mut self, view: &View, _: &mut Rng) -> Selection {
        let action = self.scores.ucb_choice(view.actions, self.options.exploration_weight);
        Selection::Expand(NodeId::ROOT, action)
    }

    fn retune(&mut self, config: &Config) -> bool {
        let Config::MultiArmedBanditUCBAlgo(options) = config else { return false };
        self.options = *options;
        true
    }

    fn metrics(&self) -> &'static [Metric] {
        METRICS
    }

    fn measure(&self, tree: &Tree, metric: usize, node: NodeId) -> Option<f64> {
        let scores = tree.action(node).map(|action| self.scores.of(action));
        match metric {
            0 => Some(self.scores.total()),
            1 => scores.map(|scores| scores.count),
            _ => scores.map(|scores| scores.mean),
        }
    }
}
