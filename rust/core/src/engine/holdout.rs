//! The scores on the held-out examples. Only reports read them.

use super::Engine;
use crate::ids::NodeId;
use crate::stats::Moments;

/// A mean over held-out examples, and its standard error as a sample of such examples.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mean {
    pub score: f64,
    pub error: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Holdout {
    /// How many both the winner and the start have met.
    pub examples: u32,
    pub winner: Mean,
    pub start: Option<Mean>,
    /// The winner's score less the start's, example by example.
    pub change: Option<Mean>,
}

impl Engine {
    /// The first answer that the search was given.
    pub fn start_node(&self) -> Option<NodeId> {
        let first = self.tree.nodes_from(NodeId(1)).next();
        first.filter(|&node| self.tree.action(node).is_none() && self.calls.maker(node).is_none())
    }

    /// The winner, and then the start unless that is the winner.
    pub fn held_out_nodes(&mut self) -> Vec<NodeId> {
        let Some(&(winner, _)) = self.best(self.mark(), 1).first() else { return Vec::new() };
        let start = self.start_node().filter(|&it| it != winner && !self.calls.is_closed(it));
        std::iter::once(winner).chain(start).collect()
    }

    /// `None` until the present winner has met a held-out example.
    pub fn holdout(&mut self) -> Option<Holdout> {
        let size = self.calls.example_sets()?.holdout.count;
        let nodes = self.held_out_nodes();
        let (&winner, &last) = nodes.first().zip(nodes.last())?;
        let objective = *self.tree.objective();
        let lowest = self.estimates(self.mark()).merit_if_missing(&objective)?;
        let ends = |it| self.calls.held_out(winner, it).zip(self.calls.held_out(last, it));
        let pairs: Vec<_> = (0..size).filter_map(ends).map(|it| [it.0.score, it.1.score]).collect();
        let merits = pairs.iter().flatten().flatten().map(|&score| objective.merit(score));
        let worst = objective.merit(merits.fold(lowest, f64::min));
        let mean = |value: &dyn Fn([f64; 2]) -> f64| {
            let scores = pairs.iter().map(|pair| value(pair.map(|it| it.unwrap_or(worst))));
            let Moments { count, mean, scatter } = scores.collect();
            Mean {
                score: mean,
                error: (count > 1.0).then(|| (scatter / (count - 1.0) / count).sqrt()),
            }
        };
        let has_start = self.start_node() == Some(last);
        (!pairs.is_empty()).then(|| Holdout {
            examples: pairs.len() as u32,
            winner: mean(&|pair| pair[0]),
            start: has_start.then(|| mean(&|pair| pair[1])),
            change: has_start.then(|| mean(&|pair| pair[0] - pair[1])),
        })
    }
}
