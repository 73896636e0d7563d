//! The final trial of `treequest improve`, and its patches.

use std::collections::BTreeMap;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use treequest_core::{patch, verdict};

/// Candidates are numbered from 0, and the original is -1.
#[pyclass(module = "treequest._core")]
pub struct FinalTrial(verdict::Trial);

#[pyclass(frozen, get_all, module = "treequest._core")]
pub struct Finding {
    before: Option<f64>,
    after: f64,
    rounds: usize,
    interval: Option<(f64, f64)>,
}

#[pymethods]
impl FinalTrial {
    #[new]
    fn new(scores: Vec<f64>, minimize: bool, noisy: bool, seed: u64) -> Self {
        Self(verdict::Trial::new(&scores, minimize, noisy, seed))
    }

    #[getter]
    fn due(&self) -> Option<isize> {
        self.0.due().map(|due| due.map_or(-1, |candidate| candidate as isize))
    }

    fn record(&mut self, score: Option<f64>, seconds: f64) {
        self.0.record(score, seconds);
    }

    #[getter]
    fn winner(&self) -> Option<usize> {
        self.0.winner()
    }

    fn strike_winner(&mut self) {
        self.0.strike_winner();
    }

    fn has_failed(&self, candidate: usize) -> bool {
        self.0.has_failed(candidate)
    }

    fn finding(&self, candidate: usize) -> Option<Finding> {
        let verdict::Finding { before, after, rounds, interval } = self.0.finding(candidate)?;
        Some(Finding { before, after, rounds, interval })
    }
}

#[pyfunction]
pub fn passes_needed(nth: u32) -> u32 {
    verdict::passes_needed(nth)
}

type Files = BTreeMap<String, Option<Vec<u8>>>;

fn read_file(read: &Bound<'_, PyAny>, name: &str) -> PyResult<Option<Vec<u8>>> {
    read.call1((name,))?.extract()
}

/// `read(name)` gives a file as it was. `None` is a file that does not exist.
#[pyfunction]
pub fn make_patch(files: Files, read: &Bound<'_, PyAny>) -> PyResult<Vec<u8>> {
    let mut whole = Vec::new();
    for (name, new) in &files {
        whole.extend(patch::write(name, read_file(read, name)?.as_deref(), new.as_deref()));
    }
    Ok(whole)
}

/// The files that `text` changes.
#[pyfunction]
pub fn apply_patch(text: &[u8], read: &Bound<'_, PyAny>) -> PyResult<Files> {
    let refused = |error: patch::PatchError| PyValueError::new_err(error.to_string());
    let mut files = Files::new();
    for change in patch::read(text).map_err(refused)? {
        let new = change.apply(read_file(read, &change.name)?.as_deref()).map_err(refused)?;
        files.insert(change.name, new);
    }
    Ok(files)
}
