//! `Summary`: the totals of one search or of many.

use pyo3::prelude::*;
use treequest_core::{Engine, summary};

use crate::calls::with_told_trials;
use crate::tree::Tree;

/// Runs `read` on an engine in which every trial has a record, even if the user told it.
pub fn read_records<R>(tree: &Bound<'_, Tree>, read: impl FnOnce(&mut Engine) -> R) -> PyResult<R> {
    tree.get().0.inspect(tree.py(), |engine| {
        let mut copy = with_told_trials(engine)?;
        Ok(read(copy.as_mut().unwrap_or(engine)))
    })?
}

#[pyclass(frozen, get_all, module = "treequest._core")]
pub struct ActionSummary {
    name: String,
    calls: u32,
    failures: u32,
    unscored: u32,
    lost: u32,
    cost: f64,
    /// The mean time of a call.
    seconds: f64,
    /// How many of its answers have a score, and their mean and best.
    scored: u32,
    mean: Option<f64>,
    best: Option<f64>,
    /// The searches whose best answer it made. One that has a target counts only once solved.
    wins: u32,
}

#[pyclass(frozen, module = "treequest._core")]
pub struct Summary(summary::Summary);

#[pymethods]
impl Summary {
    /// Unless `is_running`, the calls that have not ended count as lost.
    #[new]
    #[pyo3(signature = (tree, target_score=None, is_running=false))]
    fn new(tree: &Bound<'_, Tree>, target_score: Option<f64>, is_running: bool) -> PyResult<Self> {
        read_records(tree, |engine| Self(summary::Summary::of(engine, target_score, is_running)))
    }

    #[staticmethod]
    fn merged(summaries: &Bound<'_, PyAny>) -> PyResult<Self> {
        let mut all = summary::Summary::default();
        for summary in summaries.try_iter()? {
            all.merge(&summary?.cast::<Self>()?.get().0);
        }
        Ok(Self(all))
    }

    #[getter]
    fn searches(&self) -> u32 {
        self.0.searches
    }

    #[getter]
    fn nodes(&self) -> u32 {
        self.0.nodes
    }

    /// Those that count against a budget, the running ones included.
    #[getter]
    fn calls(&self) -> u32 {
        self.0.calls()
    }

    #[getter]
    fn running(&self) -> u32 {
        self.0.total().running
    }

    /// Of the generators, and of the scorer on answers that still lack their first score.
    #[getter]
    fn failures(&self) -> u32 {
        let total = self.0.total();
        total.failures + total.unscorable
    }

    /// The stored answers that await their first score.
    #[getter]
    fn waiting(&self) -> u32 {
        self.0.total().waiting
    }

    /// The nodes that lack a score until the scorer has seen them again.
    #[getter]
    fn retired(&self) -> u32 {
        self.0.retired
    }

    #[getter]
    fn unscored(&self) -> u32 {
        self.0.total().unscored
    }

    #[getter]
    fn lost(&self) -> u32 {
        self.0.total().lost
    }

    #[getter]
    fn cost(&self) -> f64 {
        self.0.total().cost
    }

    #[getter]
    fn unreported_cost(&self) -> f64 {
        self.0.unreported_cost()
    }

    /// The searches that reached their target. `None` if none has a target.
    #[getter]
    fn solved(&self) -> Option<u32> {
        self.0.solved
    }

    /// The best score, or its mean over the searches. `None` if their directions differ.
    #[getter]
    fn best(&self) -> Option<f64> {
        self.0.mean_best()
    }

    /// How many searches have no score.
    #[getter]
    fn unanswered(&self) -> usize {
        self.0.searches as usize - self.0.bests.len()
    }

    /// What each of those counts as in `best`.
    #[getter]
    fn missing(&self) -> Option<f64> {
        self.0.missing()
    }

    /// `None` if the searches differ in that.
    #[getter]
    fn minimizes(&self) -> Option<bool> {
        self.0.minimizes()
    }

    /// In seconds since 1970.
    #[getter]
    fn last_result_at(&self) -> Option<f64> {
        self.0.last_result_at.map(|at| at as f64 / 1e6)
    }

    /// In the order first seen.
    #[getter]
    fn actions(&self) -> Vec<ActionSummary> {
        let convert = |it: &summary::ActionSummary| ActionSummary {
            name: it.name.clone(),
            calls: it.calls,
            failures: it.account.failures + it.account.unscorable,
            unscored: it.account.unscored,
            lost: it.account.lost,
            cost: it.account.cost,
            seconds: it.seconds.mean,
            scored: it.scores.count as u32,
            mean: it.best.map(|_| it.scores.mean),
            best: it.best,
            wins: it.wins,
        };
        self.0.actions.iter().map(convert).collect()
    }
}
