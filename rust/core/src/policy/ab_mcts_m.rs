//! AB-MCTS-M (Inoue et al., 2025): at each node, one mixed model over the children's subtrees, in
//! which GEN is a group that has not been seen yet.

use std::f64::consts::SQRT_2;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

use super::action_choice::{ActionScores, Averages, Strategy, best_action};
use super::config::{Algorithm, HUGE, check_between, check_count, check_positive};
use super::pruning::{Pruning, Tally};
use super::subtrees::{self, Subtrees};
use super::{Metric, Policy, Selection, Unit, View};
use crate::actions::Actions;
use crate::error::Result;
use crate::ids::{ActionId, Link, NodeId};
use crate::random::Rng;
use crate::stats::mixed::{Crowd, Fit, Scales};
use crate::stats::{Moments, first_max};
use crate::tree::Tree;

const DEFAULT_MEAN: f64 = 0.5;
/// Bounds the memory of a huge batch. A fit takes about 5 kB.
const MAX_KEPT_FITS: usize = 4096;
/// With fewer children than this, visiting each is faster than keeping them in crowds.
const WIDE: usize = 64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Options {
    pub pruning: Pruning,
    pub reward_average_priors: Averages,
    pub model_selection_strategy: Strategy,
    pub validate_reward_range: bool,
    pub scales: Scales,
}

impl Algorithm for Options {
    const RANDOM: bool = true;

    fn check(&self) -> Result<()> {
        check_count("min_subtree_size_for_pruning", self.pruning.min_subtree_size)?;
        check_between(
            "same_score_proportion_threshold",
            self.pruning.same_score_proportion,
            0.0,
            1.0,
        )?;
        check_positive("prior_mu_alpha_sigma", self.scales.mu)?;
        check_positive("prior_sigma_alpha_sigma", self.scales.sigma_alpha)?;
        check_positive("prior_sigma_y_sigma", self.scales.sigma_y)?;
        let (low, high) = if self.validate_reward_range { (0.0, 1.0) } else { (-HUGE, HUGE) };
        self.reward_average_priors.check(low, high)
    }

    fn build(&self) -> Box<dyn Policy> {
        let prior_mean = match &self.reward_average_priors {
            Averages::Shared(mean) => *mean,
            // Off the unit scale 0.5 means nothing, and these priors are the only hint of the scale.
            Averages::ByAction(means) if !self.validate_reward_range && !means.is_empty() => {
                means.values().sum::<f64>() / means.len() as f64
            }
            _ => DEFAULT_MEAN,
        };
        let root = Node { subtree: Moments::default(), commonest: 0, branch: Link::NONE };
        let model =
            Model { options: self.clone(), prior_mean, nodes: vec![root], branches: Vec::new() };
        Box::new(AbMctsM { model, action_scores: ActionScores::default(), fits: Fits::default() })
    }

    fn requires_unit_scores(&self) -> bool {
        self.validate_reward_range
    }
}

struct Node {
    /// Its own score and all below it.
    subtree: Moments,
    /// How many of those share the commonest score.
    commonest: u32,
    branch: Link,
}

/// What only a node with children needs.
#[derive(Default)]
struct Branch {
    children: SmallVec<[NodeId; 4]>,
    tally: Tally,
    /// Under `stack`, the scores below the node, by the action that made them.
    below: Vec<(Option<ActionId>, Moments)>,
    /// Empty unless the node is wide. Under `stack`, one for each entry of `below`; otherwise one.
    crowds: Vec<Crowd<Standing>>,
}

/// What decides whether a child of a wide node takes part in a draw.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Standing {
    pruned: bool,
    /// A bit for each of its parent's crowds that it is in.
    crowds: u64,
}

struct Scores {
    all: Moments,
    tally: Tally,
    by_action: SmallVec<[(Option<ActionId>, Moments); 1]>,
}

struct Model {
    options: Options,
    prior_mean: f64,
    nodes: Vec<Node>,
    branches: Vec<Branch>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum FitKey {
    Actions,
    Children(NodeId),
    ChildrenBy(NodeId, Option<ActionId>),
}

/// The fits made since the last score arrived, which a batch shares.
#[derive(Default)]
struct Fits {
    places: FxHashMap<FitKey, usize>,
    pool: Vec<Fit>,
}

impl Fits {
    fn get(&mut self, key: FitKey, refit: impl FnOnce(&mut Fit)) -> &Fit {
        if self.places.len() == MAX_KEPT_FITS {
            self.places.clear();
        }
        let next = self.places.len();
        let place = *self.places.entry(key).or_insert_with(|| {
            self.pool.resize_with(self.pool.len().max(next + 1), Fit::default);
            refit(&mut self.pool[next]);
            next
        });
        &self.pool[place]
    }
}

struct AbMctsM {
    model: Model,
    action_scores: ActionScores,
    fits: Fits,
}

impl Model {
    fn branch(&self, node: NodeId) -> Option<&Branch> {
        self.nodes[node.index()].branch.get().map(|branch| &self.branches[branch as usize])
    }

    fn subtree(&self, node: NodeId) -> Moments {
        self.nodes[node.index()].subtree
    }

    /// The part of a subtree that one action made.
    fn subtree_by(&self, tree: &Tree, node: NodeId, action: Option<ActionId>) -> Moments {
        let below =
            self.branch(node).and_then(|branch| branch.below.iter().find(|it| it.0 == action));
        let below = below.map(|it| it.1).unwrap_or_default();
        if tree.action(node) == action { below.merged(&own_score(tree, node)) } else { below }
    }

    fn is_pruned(&self, node: NodeId) -> bool {
        let Node { subtree, commonest, .. } = &self.nodes[node.index()];
        self.options.pruning.applies(subtree.count, *commonest)
    }

    /// Brings a child's entries in its parent's crowds up to date, if the parent is wide.
    #[inline]
    fn regroup(&mut self, tree: &Tree, child: NodeId) {
        let branch = tree.parent(child).and_then(|it| self.nodes[it.index()].branch.get());
        let Some(branch) = branch.map(|it| it as usize) else { return };
        if !self.branches[branch].crowds.is_empty() {
            self.enter_in_crowds(tree, branch, child);
        }
    }

    /// Each time that a wide node's width doubles, starts its crowds afresh around today's means.
    fn consider_crowds(&mut self, tree: &Tree, branch: usize) {
        let children = &self.branches[branch].children;
        if children.len() < WIDE || !children.len().is_power_of_two() {
            return;
        }
        let children = children.clone();
        let mut means: Vec<_> = children.iter().map(|&child| self.subtree(child).mean).collect();
        let median = *means.select_nth_unstable_by(children.len() / 2, f64::total_cmp).1;
        self.branches[branch].crowds = vec![Crowd::new(median)];
        for child in children {
            self.regroup(tree, child);
        }
    }

    fn enter_in_crowds(&mut self, tree: &Tree, branch: usize, child: NodeId) {
        let mut groups: SmallVec<[Moments; 4]> = smallvec![self.subtree(child)];
        if self.options.model_selection_strategy == Strategy::Stack {
            // The parent may not have been credited yet, and its list of actions orders the crowds.
            let own = self.branch(child).into_iter().flat_map(|it| &it.below).map(|it| it.0);
            let actions: SmallVec<[_; 4]> =
                own.chain([tree.action(child)]).map(|it| (it, Moments::default())).collect();
            merge_by_action(&mut self.branches[branch].below, &actions);
            let below = self.branches[branch].below.iter();
            groups = below.map(|it| self.subtree_by(tree, child, it.0)).collect();
        }
        if groups.len() > u64::BITS as usize {
            return self.branches[branch].crowds.clear();
        }
        let crowds = &mut self.branches[branch].crowds;
        let origin = crowds[0].origin();
        crowds.resize_with(groups.len(), || Crowd::new(origin));
        let present = || groups.iter().enumerate().filter(|(_, group)| group.count > 0.0);
        let crowds = present().map(|(crowd, _)| 1 << crowd).sum();
        let standing = Standing { pruned: self.is_pruned(child), crowds };
        for (crowd, &group) in present() {
            self.branches[branch].crowds[crowd].set(child, group, standing);
        }
    }

    fn action_mean(&self, actions: &Actions, action: Option<ActionId>) -> f64 {
        action
            .and_then(|it| self.options.reward_average_priors.get(actions, it))
            .unwrap_or(self.prior_mean)
    }
}

/// Clamped so that sums of squares stay finite.
fn own_score(tree: &Tree, node: NodeId) -> Moments {
    Moments::of(tree.value(node).clamp(-HUGE, HUGE))
}

fn merge_by_action<List>(all: &mut List, more: &[(Option<ActionId>, Moments)])
where
    List: AsMut<[(Option<ActionId>, Moments)]> + Extend<(Option<ActionId>, Moments)>,
{
    for &(action, scores) in more {
        match all.as_mut().iter_mut().find(|it| it.0 == action) {
            Some(known) => known.1.merge(&scores),
            None => all.extend([(action, scores)]),
        }
    }
}

impl Subtrees for Model {
    type Scores = Scores;

    fn attach(&mut self, tree: &Tree, node: NodeId) -> Scores {
        let (all, parent) = (own_score(tree, node), tree.parent(node).unwrap_or(NodeId::ROOT));
        let branch = self.nodes[parent.index()].branch.get().unwrap_or_else(|| {
            self.branches
                .push(Branch { tally: Tally::of(tree.value(parent)), ..Branch::default() });
            self.branches.len() as u32 - 1
        });
        self.nodes[parent.index()].branch = Some(branch).into();
        self.branches[branch as usize].children.push(node);
        self.nodes.push(Node { subtree: all, commonest: 1, branch: Link::NONE });
        self.regroup(tree, node);
        self.consider_crowds(tree, branch as usize);
        let stacked = self.options.model_selection_strategy == Strategy::Stack;
        Scores {
            all,
            tally: if self.options.pruning.enabled {
                Tally::of(tree.value(node))
            } else {
                Tally::default()
            },
            by_action: if stacked { smallvec![(tree.action(node), all)] } else { smallvec![] },
        }
    }

    fn credit(&mut self, tree: &Tree, node: NodeId, scores: &Scores) {
        let record = &mut self.nodes[node.index()];
        let Some(branch) = record.branch.get().map(|it| &mut self.branches[it as usize]) else {
            return;
        };
        merge_by_action(&mut branch.below, &scores.by_action);
        if node != NodeId::ROOT {
            record.subtree.merge(&scores.all);
            record.commonest = record.commonest.max(branch.tally.merge(&scores.tally));
            self.regroup(tree, node);
        }
    }

    fn merge(scores: &mut Scores, more: &Scores) {
        scores.all.merge(&more.all);
        scores.tally.merge(&more.tally);
        merge_by_action(&mut scores.by_action, &more.by_action);
    }
}

impl AbMctsM {
    fn select_node(&mut self, rng: &mut Rng) -> NodeId {
        let (model, mut node) = (&self.model, NodeId::ROOT);
        while let Some(Branch { children, crowds, .. }) = model.branch(node) {
            let (mean, scales) = (model.prior_mean, model.options.scales);
            let fit = self.fits.get(FitKey::Children(node), |fit| match crowds.first() {
                Some(crowd) => fit.refit_to_crowd(mean, scales, crowd),
                None => fit.refit(mean, scales, children.iter().map(|&it| model.subtree(it))),
            });
            let generate = fit.draw(&Moments::default(), rng);
            if let Some(crowd) = crowds.first() {
                let open = crowd.largest_draw(fit, |it| !it.pruned, f64::NEG_INFINITY, rng);
                let Some((child, draw)) = open else { break };
                if draw <= generate
                    && crowd.largest_draw(fit, |it| it.pruned, generate, rng).is_none()
                {
                    break;
                }
                node = child;
                continue;
            }
            let mut largest = f64::NEG_INFINITY;
            let draws = children.iter().map(|&child| (child, fit.draw(&model.subtree(child), rng)));
            let open =
                draws.inspect(|it| largest = largest.max(it.1)).filter(|it| !model.is_pruned(it.0));
            match first_max(open) {
                Some((child, _)) if largest > generate => node = child,
                _ => break,
            }
        }
        node
    }

    /// One group per action, each measured from its own prior mean.
    fn select_action(&mut self, actions: &Actions, rng: &mut Rng) -> ActionId {
        let mean = |action| self.model.action_mean(actions, Some(action));
        let group = |action| {
            let scores = self.action_scores.of(action);
            Moments { mean: scores.mean - mean(action), ..scores }
        };
        best_action(actions, |action| {
            let fit = self.fits.get(FitKey::Actions, |fit| {
                let known = (0..actions.names().len() as u32).map(ActionId);
                fit.refit(0.0, self.model.options.scales, known.map(group));
            });
            mean(action) + fit.draw(&group(action), rng)
        })
    }

    fn select_stacked(&mut self, &View { tree, actions, .. }: &View, rng: &mut Rng) -> Selection {
        let (model, mut node) = (&self.model, NodeId::ROOT);
        let mut undrawn = Vec::new();
        loop {
            let (children, below, crowds) = match model.branch(node) {
                Some(it) if it.crowds.is_empty() => (&it.children[..], &it.below[..], &[][..]),
                Some(it) => (&[][..], &it.below[..], &it.crowds[..]),
                None => Default::default(),
            };
            undrawn.clear();
            undrawn.extend(children.iter().filter(|&&child| !model.is_pruned(child)));
            // A child takes its draw from the last listed action that has scores under it. Withdrawn
            // actions, and nodes that no action made, count as listed first.
            let offered = actions.offered().iter().rev().map(|&action| Some(action));
            let others = below
                .iter()
                .map(|it| it.0)
                .filter(|it| it.and_then(|it| actions.place(it)).is_none());
            let (mut generate, mut descend, mut drawn_crowds) = (None, None, 0);
            for action in offered.chain(others) {
                let group = |child: NodeId| model.subtree_by(tree, child, action);
                let crowd = below.iter().zip(crowds).position(|(it, _)| it.0 == action);
                let fit = self.fits.get(FitKey::ChildrenBy(node, action), |fit| {
                    let (mean, scales) = (model.action_mean(actions, action), model.options.scales);
                    match crowd {
                        Some(crowd) => fit.refit_to_crowd(mean, scales, &crowds[crowd]),
                        None => fit.refit(mean, scales, children.iter().map(|&it| group(it))),
                    }
                });
                if let Some(action) = action.filter(|&action| actions.place(action).is_some()) {
                    generate = first_max(
                        [(action, fit.draw(&Moments::default(), rng))].into_iter().chain(generate),
                    );
                }
                if let Some(crowd) = crowd {
                    let enters = |it: Standing| !it.pruned && it.crowds & drawn_crowds == 0;
                    let floor = descend.map_or(f64::NEG_INFINITY, |(_, draw)| draw);
                    descend = crowds[crowd].largest_draw(fit, enters, floor, rng).or(descend);
                    drawn_crowds |= 1 << crowd;
                }
                undrawn.retain(|&child| {
                    let scores = group(child);
                    if scores.count > 0.0 {
                        descend =
                            first_max(descend.into_iter().chain([(child, fit.draw(&scores, rng))]));
                    }
                    scores.count == 0.0
                });
            }
            let (action, best) = generate.unwrap_or((actions.offered()[0], 0.0));
            match descend {
                Some((child, draw)) if draw > best => node = child,
                _ => return Selection::Expand(node, action),
            }
        }
    }
}

const METRICS: &[Metric] = &[
    Metric::new("subtree_size", "Scores here and below", Unit::Count),
    Metric::new("subtree_mean", "Their mean", Unit::Number),
    Metric::new("same_score_share", "Share with the commonest score", Unit::Number),
    Metric::new("prunable", "Pruned", Unit::Flag),
];

impl Policy for AbMctsM {
    fn observe(&mut self, tree: &Tree, first: NodeId) {
        self.fits.places.clear();
        self.action_scores.observe(tree, first);
        subtrees::observe(&mut self.model, tree, first);
    }

    fn select(&mut self, view: &View, rng: &mut Rng) -> Selection {
        let action = match self.model.options.model_selection_strategy {
            Strategy::Stack => return self.select_stacked(view, rng),
            Strategy::Ucb => self.action_scores.ucb_choice(view.actions, SQRT_2),
            Strategy::Thompson => self.select_action(view.actions, rng),
        };
        Selection::Expand(self.select_node(rng), action)
    }

    fn metrics(&self) -> &'static [Metric] {
        METRICS
    }

    fn measure(&self, _: &Tree, metric: usize, node: NodeId) -> Option<f64> {
        let Node { subtree, commonest, .. } =
            self.model.nodes.get(node.index()).filter(|_| node != NodeId::ROOT)?;
        match metric {
            0 => Some(subtree.count),
            1 => Some(subtree.mean),
            2 => self.model.options.pruning.enabled.then(|| f64::from(*commonest) / subtree.count),
            _ => Some(f64::from(self.model.is_pruned(node))),
        }
    }
}
