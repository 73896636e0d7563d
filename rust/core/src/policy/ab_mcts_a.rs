//! AB-MCTS-A (Inoue et al., 2025): at each node, Thompson sampling between a new child (GEN) and
//! going deeper (CONT), then among the children.

use std::f64::consts::SQRT_2;
use std::iter::successors;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::action_choice::{ActionScores, Averages, Strategy, best_action};
use super::config::{Algorithm, HUGE, check_between, check_positive};
use super::subtrees::{self, Subtrees};
use super::{Metric, Policy, Selection, Unit, View};
use crate::actions::Actions;
use crate::error::Result;
use crate::ids::{ActionId, Link, NodeId};
use crate::random::Rng;
use crate::stats::conjugate::Prior;
use crate::stats::contest::Contest;
use crate::stats::{Moments, first_max};
use crate::tree::Tree;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Options {
    pub prior: Prior,
    pub reward_average_priors: Averages,
    pub model_selection_strategy: Strategy,
}

impl Algorithm for Options {
    const RANDOM: bool = true;

    fn check(&self) -> Result<()> {
        match self.prior {
            Prior::Gaussian { m, kappa, nu, tau_square } => {
                check_between("the prior's m", m, -HUGE, HUGE)?;
                check_positive("the prior's kappa", kappa)?;
                check_positive("the prior's nu", nu)?;
                check_positive("the prior's tau_square", tau_square)?;
            }
            Prior::Beta { a, b } => {
                check_positive("the prior's a", a)?;
                check_positive("the prior's b", b)?;
            }
        }
        self.reward_average_priors.check(0.0, 1.0)
    }

    fn build(&self) -> Box<dyn Policy> {
        let root =
            Node { subtree: Moments::default(), brood: 0, place: 0, first_brood: Link::NONE };
        Box::new(AbMctsA {
            options: self.clone(),
            nodes: vec![root],
            broods: Vec::new(),
            action_scores: ActionScores::default(),
        })
    }
}

#[repr(Rust, packed(4))]
struct Node {
    /// Its own score and all below it.
    subtree: Moments,
    /// The brood that it belongs to, and its place there.
    brood: u32,
    place: u32,
    first_brood: Link,
}

/// The children of a node that compete with each other: all of them, or under the `stack`
/// strategy those made by one action.
struct Brood {
    action: Link,
    next: Link,
    /// GEN: the children's own scores.
    generated: Moments,
    /// CONT: all scores below the children.
    continued: Moments,
    children: SmallVec<[NodeId; 4]>,
    contest: Contest,
}

impl Brood {
    fn action(&self) -> Option<ActionId> {
        self.action.get().map(ActionId)
    }

    fn all_scores(&self) -> Moments {
        self.generated.merged(&self.continued)
    }
}

struct AbMctsA {
    options: Options,
    nodes: Vec<Node>,
    broods: Vec<Brood>,
    action_scores: ActionScores,
}

impl AbMctsA {
    fn broods_of(&self, node: NodeId) -> impl Iterator<Item = (u32, &Brood)> {
        let next = |&brood: &u32| self.broods[brood as usize].next.get();
        let first = self.nodes[node.index()].first_brood;
        successors(first.get(), next).map(|brood| (brood, &self.broods[brood as usize]))
    }

    fn draw_action(
        &self,
        actions: &Actions,
        action: Option<ActionId>,
        scores: &Moments,
        rng: &mut Rng,
    ) -> f64 {
        let Options { prior, reward_average_priors, .. } = &self.options;
        let average = action.and_then(|action| reward_average_priors.get(actions, action));
        average.map_or(*prior, |average| prior.centred_on(average)).posterior(scores).draw(rng)
    }

    /// The child to descend into, or `None` if GEN wins.
    fn descend(&self, brood: &Brood, rng: &mut Rng) -> Option<NodeId> {
        let prior = &self.options.prior;
        if prior.posterior(&brood.generated).draw(rng)
            >= prior.posterior(&brood.continued).draw(rng)
        {
            return None;
        }
        let posterior =
            |place: usize| prior.posterior(&{ self.nodes[brood.children[place].index()].subtree });
        Some(brood.children[brood.contest.winner(brood.children.len(), posterior, rng)])
    }

    fn select_node(&self, rng: &mut Rng) -> NodeId {
        let mut node = NodeId::ROOT;
        while let Some(child) =
            self.broods_of(node).next().and_then(|(_, it)| self.descend(it, rng))
        {
            node = child;
        }
        node
    }

    fn select_stacked(&self, actions: &Actions, rng: &mut Rng) -> Selection {
        let mut node = NodeId::ROOT;
        loop {
            let broods = || self.broods_of(node).map(|(_, brood)| brood);
            let offered = actions.offered().iter().map(|&action| {
                let brood = broods().find(|brood| brood.action() == Some(action));
                let scores = brood.map(Brood::all_scores).unwrap_or_default();
                ((action, brood), self.draw_action(actions, Some(action), &scores, rng))
            });
            let ((action, mut brood), mut best) =
                first_max(offered).unwrap_or(((ActionId(0), None), 0.0));
            // Children of a withdrawn action, or of none, stay within reach.
            for other in
                broods().filter(|it| it.action().and_then(|it| actions.place(it)).is_none())
            {
                let draw = self.draw_action(actions, other.action(), &other.all_scores(), rng);
                if draw > best {
                    (brood, best) = (Some(other), draw);
                }
            }
            match brood.and_then(|brood| self.descend(brood, rng)) {
                Some(child) => node = child,
                None => return Selection::Expand(node, action),
            }
        }
    }

    fn update_contest(&mut self, node: NodeId) {
        let Node { brood, place, .. } = self.nodes[node.index()];
        let Brood { children, contest, .. } = &mut self.broods[brood as usize];
        let posterior = |place: usize| {
            self.options.prior.posterior(&{ self.nodes[children[place].index()].subtree })
        };
        contest.update(children.len(), place as usize, posterior);
    }
}

impl Subtrees for AbMctsA {
    type Scores = Moments;

    fn attach(&mut self, tree: &Tree, node: NodeId) -> Moments {
        let parent = tree.parent(node).unwrap_or(NodeId::ROOT);
        let stacked = self.options.model_selection_strategy == Strategy::Stack;
        let action = tree.action(node).filter(|_| stacked);
        let existing = self.broods_of(parent).find(|(_, it)| it.action() == action).map(|it| it.0);
        let index = existing.unwrap_or_else(|| {
            let index = self.broods.len() as u32;
            self.broods.push(Brood {
                action: action.map(|action| action.0).into(),
                next: std::mem::replace(
                    &mut self.nodes[parent.index()].first_brood,
                    Some(index).into(),
                ),
                generated: Moments::default(),
                continued: Moments::default(),
                children: SmallVec::new(),
                contest: Contest::default(),
            });
            index
        });
        let subtree = Moments::of(tree.value(node));
        let brood = &mut self.broods[index as usize];
        self.nodes.push(Node {
            subtree,
            brood: index,
            place: brood.children.len() as u32,
            first_brood: Link::NONE,
        });
        brood.children.push(node);
        brood.generated.merge(&subtree);
        self.update_contest(node);
        subtree
    }

    fn credit(&mut self, _: &Tree, node: NodeId, scores: &Moments) {
        if node != NodeId::ROOT {
            let record = &mut self.nodes[node.index()];
            record.subtree = { record.subtree }.merged(scores);
            self.broods[record.brood as usize].continued.merge(scores);
            self.update_contest(node);
        }
    }

    fn merge(scores: &mut Moments, more: &Moments) {
        scores.merge(more);
    }
}

const METRICS: &[Metric] = &[
    Metric::new("subtree_size", "Scores here and below", Unit::Count),
    Metric::new("posterior_mean", "Posterior mean", Unit::Number),
    Metric::new("posterior_spread", "Posterior spread", Unit::Number),
    Metric::new("gen_mean", "GEN (go wider): posterior mean", Unit::Number),
    Metric::new("cont_mean", "CONT (go deeper): posterior mean", Unit::Number),
];

impl Policy for AbMctsA {
    fn observe(&mut self, tree: &Tree, first: NodeId) {
        self.action_scores.observe(tree, first);
        subtrees::observe(self, tree, first);
    }

    fn select(&mut self, &View { actions, .. }: &View, rng: &mut Rng) -> Selection {
        let action = match self.options.model_selection_strategy {
            Strategy::Stack => return self.select_stacked(actions, rng),
            Strategy::Ucb => self.action_scores.ucb_choice(actions, SQRT_2),
            Strategy::Thompson => best_action(actions, |action| {
                self.draw_action(actions, Some(action), &self.action_scores.of(action), rng)
            }),
        };
        Selection::Expand(self.select_node(rng), action)
    }

    fn metrics(&self) -> &'static [Metric] {
        METRICS
    }

    fn measure(&self, _: &Tree, metric: usize, node: NodeId) -> Option<f64> {
        let posterior = |scores: Moments| self.options.prior.posterior(&scores);
        let subtree = (node != NodeId::ROOT).then(|| self.nodes[node.index()].subtree);
        let pooled = |part: fn(&Brood) -> Moments| {
            self.broods_of(node).map(|(_, brood)| part(brood)).reduce(|all, more| all.merged(&more))
        };
        Some(match metric {
            0 => subtree?.count,
            1 => posterior(subtree?).mean(),
            2 => posterior(subtree?).spread(),
            3 => posterior(pooled(|brood| brood.generated)?).mean(),
            _ => posterior(pooled(|brood| brood.continued)?).mean(),
        })
    }
}
