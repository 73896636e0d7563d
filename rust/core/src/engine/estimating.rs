//! The engine's side of noisy scores: the best nodes by estimate, and the tree that policies see.

use super::Engine;
use crate::calls::Calls;
use crate::history::Mark;
use crate::ids::{ActionId, NodeId};
use crate::noise::Estimates;
use crate::objective::{UNSCORED, scored};
use crate::policy::Config;
use crate::tree::Tree;

/// Made on first use, so that a search which never measures pays nothing.
#[derive(Default)]
pub(super) struct Noisy {
    present: Estimates,
    /// For older handles, so that reading one does not undo the present.
    past: Estimates,
    /// The tree with most of the luck taken out of its scores, as of the fit that is named.
    believed: Tree,
    believed_fit: Option<u64>,
}

/// What is known of one node's score, in the user's own numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub score: Option<f64>,
    pub error: Option<f64>,
    /// Not counting its first score.
    pub measurements: usize,
}

impl Engine {
    /// The estimates as they stood at a point of the history.
    pub fn estimates(&mut self, at: Mark) -> &Estimates {
        self.estimates_and_calls(at).0
    }

    pub fn estimates_and_calls(&mut self, at: Mark) -> (&Estimates, &Calls) {
        let measured = self.calls.measurements();
        let is_present = at.nodes == self.tree.size() && at.measurements as usize == measured.len();
        let noisy = self.noisy.get_or_insert_with(|| {
            let examples = self.calls.example_sets().map(|sets| sets.training.count);
            let (present, past) = (Estimates::new(examples), Estimates::new(examples));
            Noisy { present, past, ..Noisy::default() }.into()
        });
        let estimates = if is_present { &mut noisy.present } else { &mut noisy.past };
        estimates.move_to(&self.tree, measured, at);
        (estimates, &self.calls)
    }

    /// In a search with no measurements, it is the node's score.
    pub fn estimate(&mut self, at: Mark, node: NodeId) -> Estimate {
        if at.measurements == 0 || node == NodeId::ROOT {
            return Estimate { score: scored(self.tree.score(node)), error: None, measurements: 0 };
        }
        let objective = *self.tree.objective();
        let estimates = self.estimates(at);
        Estimate {
            score: estimates.merit(node).map(|merit| objective.merit(merit)),
            error: estimates.error(node),
            measurements: estimates.measurements(node),
        }
    }

    /// The best `count` nodes at a point of the history, with their estimated scores.
    pub fn best(&mut self, at: Mark, count: usize) -> Vec<(NodeId, f64)> {
        if let Some(answers) = self.history.answers(at) {
            return answers.iter().take(count).map(|&node| (node, self.tree.score(node))).collect();
        }
        if at.measurements == 0 {
            let best = self.leaders.top(&self.tree, at.nodes, count);
            return best.iter().map(|&node| (node, self.tree.score(node))).collect();
        }
        let objective = *self.tree.objective();
        let estimates = self.estimates(at);
        let with_score = |node| Some((node, objective.merit(estimates.merit(node)?)));
        estimates.ranked().take(count).filter_map(with_score).collect()
    }

    /// The node that `FrugalSearch` would have refined for `parent`, had it seen the latest scores.
    pub(super) fn stand_in(&self, parent: NodeId, action: ActionId) -> NodeId {
        let is_frugal = matches!(*self.config, Config::FrugalSearch(_));
        let noisy = self.noisy.as_deref().filter(|it| is_frugal && it.believed().is_some());
        let overtaker = noisy.and_then(|it| match self.calls.example_sets() {
            Some(_) => it.present.parent_on_examples(&self.tree, parent),
            None => it.present.overtaker(parent),
        });
        overtaker.filter(|&node| !self.calls.is_barred(node, action)).unwrap_or(parent)
    }

    /// Keeps the believed tree up to date. A new fit changes all its scores, so the policy is reset.
    pub(super) fn revise_beliefs(&mut self) {
        if self.calls.measurements().is_empty() {
            return;
        }
        let fit = self.estimates(self.mark()).fit_id();
        let (Some(noisy), Some(_), tree) = (self.noisy.as_deref_mut(), fit, &self.tree) else {
            return;
        };
        if noisy.believed_fit != fit {
            (noisy.believed, noisy.believed_fit) = (Tree::default(), fit);
            noisy.believed.set_objective(*tree.objective());
            (self.policy, self.observed) = (None, 1);
        }
        for node in tree.nodes_from(NodeId(noisy.believed.size())) {
            let merit = noisy.present.shown_merit(node);
            let score = merit.map_or(UNSCORED, |merit| tree.objective().merit(merit));
            let parent = tree.parent(node).unwrap_or(NodeId::ROOT);
            noisy.believed.push(parent, tree.action(node), score, tree.trial(node));
        }
    }
}

impl Noisy {
    /// Once there is noise, the tree that policies see in place of the real one.
    pub(super) fn believed(&self) -> Option<&Tree> {
        self.believed_fit.map(|_| &self.believed)
    }
}
