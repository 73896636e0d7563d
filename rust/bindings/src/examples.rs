//! What reports show of a search on examples.

use pyo3::prelude::*;
use treequest_core::NodeId;
use treequest_core::engine::Mean;

use crate::tree::Tree;

/// The places of some examples, each with its score.
type Scores = Vec<(u32, Option<f64>)>;
/// The fields of `Holdout`.
type Figures = (u32, f64, Option<f64>, Option<f64>, Option<f64>);

#[pyfunction]
pub fn holdout(py: Python<'_>, tree: &Tree) -> Option<Figures> {
    let holdout = tree.0.read(py, |engine, _| engine.holdout())?;
    let Mean { score, error } = holdout.winner;
    let start = holdout.start.map(|start| start.score);
    Some((holdout.examples, score, error, start, holdout.change.and_then(|change| change.error)))
}

/// How many examples its answers are scored on, or zero.
#[pyfunction]
pub fn example_count(py: Python<'_>, tree: &Tree) -> u32 {
    tree.0.read(py, |engine, _| engine.calls().example_sets().map_or(0, |it| it.training.count))
}

/// By node, each example that it has met, with its score. `None` for a search with no examples.
pub fn scores_by_node(py: Python<'_>, tree: &Tree) -> Option<Vec<Scores>> {
    tree.0.read(py, |engine, place| {
        engine.calls().example_sets()?;
        let objective = *engine.tree().objective();
        let estimates = engine.estimates(place.mark);
        let score =
            |(example, merit): (u32, Option<f64>)| (example, merit.map(|it| objective.merit(it)));
        let row = |node| estimates.examples_met(NodeId(node)).map(score).collect();
        Some((0..place.mark.nodes).map(row).collect())
    })
}
