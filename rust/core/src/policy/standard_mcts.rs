//! Monte Carlo tree search with the PUCT rule and a fixed number of samples a leaf.

use serde::{Deserialize, Serialize};

use super::config::{Algorithm, HUGE, check_between, check_count};
use super::subtrees::{self, Subtrees};
use super::{Config, Metric, Policy, Selection, Unit, View};
use crate::error::Result;
use crate::ids::NodeId;
use crate::random::Rng;
use crate::tree::Tree;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Options {
    pub samples_per_action: i64,
    pub exploration_weight: f64,
}

impl Algorithm for Options {
    const RANDOM: bool = false;

    fn check(&self) -> Result<()> {
        check_count("samples_per_action", self.samples_per_action)?;
        check_between("exploration_weight", self.exploration_weight, 0.0, HUGE)
    }

    fn build(&self) -> Box<dyn Policy> {
        Box::new(StandardMcts { options: *self, nodes: vec![Visits::default()] })
    }
}

#[derive(Clone, Copy, Default)]
struct Visits {
    count: f64,
    value_sum: f64,
    /// The numerator of this node's softmax prior, and the denominator of its children's.
    weight: f64,
    children_weight: f64,
}

struct StandardMcts {
    options: Options,
    nodes: Vec<Visits>,
}

impl StandardMcts {
    /// The PUCT value of each child of `parent`.
    fn uct(&self, parent: NodeId) -> impl Fn(NodeId) -> f64 {
        let parent = &self.nodes[parent.index()];
        let boldness =
            self.options.exploration_weight * parent.count.ln().sqrt() / parent.children_weight;
        move |child| {
            let child = &self.nodes[child.index()];
            child.value_sum / child.count + boldness * child.weight / child.count.sqrt()
        }
    }
}

impl Subtrees for StandardMcts {
    type Scores = (f64, f64);

    fn attach(&mut self, tree: &Tree, node: NodeId) -> Self::Scores {
        let score = tree.value(node);
        let weight = score.exp();
        self.nodes.push(Visits { count: 1.0, value_sum: score, weight, children_weight: 0.0 });
        self.nodes[tree.parent(node).unwrap_or(NodeId::ROOT).index()].children_weight += weight;
        (1.0, score)
    }

    fn credit(&mut self, _: &Tree, node: NodeId, &(count, sum): &Self::Scores) {
        let visits = &mut self.nodes[node.index()];
        visits.count += count;
        visits.value_sum += sum;
    }

    fn merge(scores: &mut Self::Scores, more: &Self::Scores) {
        *scores = (scores.0 + more.0, scores.1 + more.1);
    }
}

const METRICS: &[Metric] = &[
    Metric::new("visits", "Visits", Unit::Count),
    Metric::new("value_sum", "Sum of scores", Unit::Number),
    Metric::new("mean", "Mean score", Unit::Number),
    Metric::new("prior", "Prior", Unit::Number),
    Metric::new("uct_score", "UCT score", Unit::Number),
];

impl Policy for StandardMcts {
    fn observe(&mut self, tree: &Tree, first: NodeId) {
        subtrees::observe(self, tree, first);
    }

    fn select(&mut self, view: &View, _: &mut Rng) -> Selection {
        let mut node = NodeId::ROOT;
        while self.nodes[node.index()].children_weight > 0.0 {
            let uct = self.uct(node);
            let children = view.tree.children_newest_first(node).map(|child| (child, uct(child)));
            // Newest first, so `>=` leaves the earliest among equals.
            let Some(best) = children.reduce(|best, it| if it.1 >= best.1 { it } else { best })
            else {
                break;
            };
            node = best.0;
        }
        Selection::Plan(vec![node])
    }

    fn slots(&self, _: NodeId, _: usize, _: usize) -> u32 {
        self.options.samples_per_action as u32
    }

    fn retune(&mut self, config: &Config) -> bool {
        let Config::StandardMCTS(options) = config else { return false };
        self.options = *options;
        true
    }

    fn metrics(&self) -> &'static [Metric] {
        METRICS
    }

    fn measure(&self, tree: &Tree, metric: usize, node: NodeId) -> Option<f64> {
        let visits = Some(self.nodes[node.index()]).filter(|visits| visits.count > 0.0)?;
        match metric {
            0 => Some(visits.count),
            1 => Some(visits.value_sum),
            2 => Some(visits.value_sum / visits.count),
            3 => Some(visits.weight / self.nodes[tree.parent(node)?.index()].children_weight),
            _ => Some(self.uct(tree.parent(node)?)(node)),
        }
    }
}
