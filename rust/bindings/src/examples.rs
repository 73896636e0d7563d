//! What reports show of a search on examples.

use pyo3::prelude::*;
use treequest_core::engine::Mean;

use crate::tree::Tree;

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
