//! An algorithm object's options, checked once.

use std::sync::Arc;

use pyo3::prelude::*;
use treequest_core::Config;
use treequest_core::random::Stream;

use crate::errors::to_python;

#[pyclass(frozen, module = "treequest._core")]
pub struct Options {
    pub config: Arc<Config>,
    pub stream: Option<Stream>,
}

#[pymethods]
impl Options {
    #[new]
    #[pyo3(signature = (config, seed=None))]
    fn new(config: &str, seed: Option<u64>) -> PyResult<Self> {
        let config = Arc::new(Config::from_json(config).map_err(to_python)?);
        // Scrambled, so that the streams of nearby seeds are unrelated.
        Ok(Self { config, stream: seed.map(|seed| Stream(Stream(seed).next_seed())) })
    }

    /// The name of the algorithm's class, or "Tree" for a bare tree.
    #[getter]
    fn algorithm(&self) -> &'static str {
        self.config.name()
    }

    #[getter]
    fn config(&self) -> String {
        self.config.to_json()
    }
}
