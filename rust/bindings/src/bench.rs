//! The benchmark's stand-ins for a model. Each call brings its own seed.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use treequest_core::bench::simulation::{self, Answer};
use treequest_core::bench::{Reply, recording, replay};
use treequest_core::random::seeded;

use crate::summary::read_records;
use crate::tree::Tree;

type AnswerFields = (f64, f64, Option<f64>);
/// A state, its score and the call's cost.
type Returned<State> = (State, Option<f64>, Option<f64>);

fn check_index(name: &str, index: usize, count: usize) -> PyResult<()> {
    if index < count {
        return Ok(());
    }
    Err(PyValueError::new_err(format!("this task has no {name} {index}")))
}

/// A search as a record for `Replay`, and the rows and scores of its starting solutions.
#[pyfunction]
pub fn record_of(tree: &Bound<'_, Tree>) -> PyResult<(String, Vec<recording::Start>)> {
    read_records(tree, recording::record_of)
}

#[pyclass(frozen, module = "treequest._core")]
pub struct Replay(replay::Replay);

#[pymethods]
impl Replay {
    #[new]
    fn new(record: &str) -> PyResult<Self> {
        let replay = replay::Replay::from_json(record);
        replay.map(Self).map_err(|error| PyValueError::new_err(error.to_string()))
    }

    #[getter]
    fn actions(&self) -> &[String] {
        self.0.actions()
    }

    #[getter]
    fn prices(&self) -> Option<&[f64]> {
        self.0.prices()
    }

    #[getter]
    fn scores(&self) -> &[f64] {
        self.0.scores()
    }

    /// The lowest and the highest score of a noisy record. `None` if it has no noise.
    #[getter]
    fn noisy_range(&self) -> Option<(f64, f64)> {
        self.0.noise().map(|noise| noise.range)
    }

    fn true_score(&self, state: usize) -> PyResult<Option<f64>> {
        check_index("state", state, self.0.row_count())?;
        Ok(self.0.true_score(state))
    }

    fn measure(&self, state: usize, seed: u64) -> PyResult<Returned<usize>> {
        check_index("state", state, self.0.row_count())?;
        Ok((state, self.0.measure(state, &mut seeded(seed)), self.0.noise().map(|it| it.cost)))
    }

    fn rank(&self, score: f64) -> f64 {
        self.0.rank(score)
    }

    fn call(&self, parent: Option<usize>, action: usize, seed: u64) -> PyResult<Returned<usize>> {
        check_index("state", parent.unwrap_or(0), self.0.row_count())?;
        check_index("action", action, self.0.actions().len())?;
        let Reply { state, score, cost } = self.0.call(parent, action, &mut seeded(seed));
        Ok((state, score, cost))
    }
}

#[pyclass(frozen, module = "treequest._core")]
pub struct Simulation(simulation::Simulation);

#[pymethods]
impl Simulation {
    #[new]
    fn new(description: &str) -> PyResult<Self> {
        let simulation = serde_json::from_str(description);
        simulation.map(Self).map_err(|error| PyValueError::new_err(error.to_string()))
    }

    #[staticmethod]
    fn random(seed: u64) -> Self {
        Self(simulation::Simulation::random(&mut seeded(seed)))
    }

    fn __len__(&self) -> usize {
        self.0.skills.len()
    }

    fn call(
        &self,
        parent: Option<AnswerFields>,
        action: usize,
        seed: u64,
    ) -> PyResult<Returned<AnswerFields>> {
        check_index("action", action, self.0.skills.len())?;
        let parent = parent.map(|(quality, ceiling, grade)| Answer { quality, ceiling, grade });
        let Reply { state, score, cost } = self.0.call(parent, action, &mut seeded(seed));
        Ok(((state.quality, state.ceiling, state.grade), score, cost))
    }
}
