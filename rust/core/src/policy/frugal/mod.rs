//! `FrugalSearch`: spend each call where the best score should rise the most for the money.
//!
//! A selection is two lotteries: for the parent (the root, or one of a few contenders), and then
//! for the action. A ticket's odds are `exp(features · weights)`. `docs/algorithms.md` explains the
//! features, and `examples/fit_frugal` fits the weights.

mod contenders;
mod evidence;
mod features;
mod standings;
mod tallies;
pub mod weights;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use self::contenders::MAX_CONTENDERS;
use self::evidence::Evidence;
use self::features::Situation;
use self::tallies::Kind;
use self::weights::{ActionFeatures, DraftFeatures, FITTED, ParentFeatures, Weights};
use super::config::Algorithm;
use super::{Metric, Policy, Selection, Unit, View};
use crate::ids::{ActionId, NodeId};
use crate::random::{Rng, uniform};
use crate::tree::Tree;

/// While all scores are equal nothing can be learnt. The share of calls that then deepen one line
/// rises towards the first number, and is halfway there after the second number of answers.
const BLIND_REFINING: (f64, f64) = (0.4, 20.0);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Options {
    /// For the benchmark, which judges each record by weights that were fitted without it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    weights: Option<Box<Weights>>,
}

impl Algorithm for Options {
    const RANDOM: bool = true;

    fn requires_unit_scores(&self) -> bool {
        false
    }

    fn build(&self) -> Box<dyn Policy> {
        Box::new(Frugal::new(*self.weights.as_deref().unwrap_or(&FITTED)))
    }
}

/// What a ticket of a lottery stands for.
#[derive(Clone, Copy)]
pub enum Features {
    Draft(DraftFeatures),
    Parent(ParentFeatures),
    Action(ActionFeatures),
}

pub struct Frugal {
    weights: Weights,
    evidence: Evidence,
}

impl Frugal {
    pub fn new(weights: Weights) -> Self {
        Self { weights, evidence: Evidence::default() }
    }

    /// `explain` is shown every ticket, with whether it won (1 or 0) less its chance of winning.
    /// Summed, those products are the gradient of the logarithm of this selection's probability.
    pub fn choose(
        &mut self,
        view: &View,
        rng: &mut Rng,
        mut explain: impl FnMut(&Features, f64),
    ) -> (NodeId, ActionId) {
        self.evidence.observe_calls(view.calls);
        let situation = Situation::new(&self.evidence, view);
        let parent = if self.evidence.is_blind() {
            self.blind_parent(view, rng)
        } else {
            let draft = (NodeId::ROOT, Features::Draft(situation.draft()));
            self.draw(self.refinements(&situation, view).chain([draft]), rng, &mut explain)
        };
        let parent = parent.unwrap_or(NodeId::ROOT);
        let offered = view.actions.offered();
        let actions = || situation.actions(parent).map(|it| (it.0, Features::Action(it.1)));
        let action = (offered.len() > 1).then(|| self.draw(actions(), rng, &mut explain));
        (parent, action.flatten().unwrap_or(offered[0]))
    }

    fn refinements(
        &self,
        situation: &Situation,
        view: &View,
    ) -> impl Iterator<Item = (NodeId, Features)> {
        let open = self.evidence.contenders.all().iter().filter(|it| view.is_open(it.node));
        open.map(|it| (it.node, Features::Parent(situation.parent(it))))
    }

    fn blind_parent(&self, view: &View, rng: &mut Rng) -> Option<NodeId> {
        let answers = f64::from(view.tree.size() - 1);
        let refines = uniform(rng) < BLIND_REFINING.0 * answers / (answers + BLIND_REFINING.1);
        self.evidence
            .contenders
            .leader()
            .map(|it| it.node)
            .filter(|&it| refines && view.is_open(it))
    }

    fn index(&self, features: &Features) -> f64 {
        match features {
            Features::Draft(it) => it.dot(&self.weights.draft),
            Features::Parent(it) => it.dot(&self.weights.parent),
            Features::Action(it) => it.dot(&self.weights.action),
        }
    }

    fn draw<T: Copy>(
        &self,
        tickets: impl Iterator<Item = (T, Features)>,
        rng: &mut Rng,
        mut explain: impl FnMut(&Features, f64),
    ) -> Option<T> {
        let mut entered = SmallVec::<[_; MAX_CONTENDERS + 1]>::new();
        entered.extend(tickets.map(|(it, features)| (it, features, self.index(&features))));
        let highest = entered.iter().map(|it| it.2).fold(f64::NEG_INFINITY, f64::max);
        entered.iter_mut().for_each(|it| it.2 = (it.2 - highest).exp());
        let total: f64 = entered.iter().map(|it| it.2).sum();
        let mut left = total * uniform(rng);
        let drawn = entered.iter().position(|it| {
            left -= it.2;
            left < 0.0
        });
        let winner = drawn.or(entered.len().checked_sub(1))?;
        for (place, (_, features, odds)) in entered.iter().enumerate() {
            explain(features, f64::from(place == winner) - odds / total);
        }
        Some(entered[winner].0)
    }
}

const METRICS: &[Metric] = &[
    Metric::new("is_head", "Best of its line", Unit::Flag),
    Metric::new("recent_gains", "Its line's recent gains", Unit::Number),
    Metric::new("action_gain", "Its action's mean gain per refinement", Unit::Number),
];

impl Policy for Frugal {
    fn observe(&mut self, tree: &Tree, first: NodeId) {
        tree.nodes_from(first).for_each(|node| self.evidence.observe(tree, node));
    }

    fn select(&mut self, view: &View, rng: &mut Rng) -> Selection {
        let (parent, action) = self.choose(view, rng, |_, _| {});
        Selection::Expand(parent, action)
    }

    fn metrics(&self) -> &'static [Metric] {
        METRICS
    }

    fn measure(&self, tree: &Tree, metric: usize, node: NodeId) -> Option<f64> {
        let Evidence { lines, tallies, .. } = &self.evidence;
        let line = &lines[self.evidence.line_of(node)? as usize];
        match metric {
            0 => Some(f64::from(line.head == node)),
            1 => Some(line.recent_gains(tallies.pooled(Kind::Refinement).mean_gain())),
            _ => tree.action(node).map(|action| tallies.of(action, Kind::Refinement).mean_gain()),
        }
    }
}
