//! An algorithm object's options, checked once.

use std::sync::Arc;

use pyo3::prelude::*;
use treequest_core::codec::Settings;
use treequest_core::random::Stream;
use treequest_core::{Config, Engine, Objective};

use crate::errors::to_python;

#[pyclass(frozen, module = "treequest._core")]
pub struct Options {
    pub config: Arc<Config>,
    pub stream: Option<Stream>,
    /// What is left out stays as the state has it.
    pub minimize: Option<bool>,
    pub score_range: Option<(f64, f64)>,
}

impl Options {
    pub fn objective(&self, current: &Objective) -> Objective {
        let (low, high) = self.score_range.unwrap_or((current.low, current.high));
        Objective { minimize: self.minimize.unwrap_or(current.minimize), low, high }
    }

    /// The options belong to the algorithm object, so a state follows whichever one continues it.
    #[inline]
    pub fn impose(&self, engine: &mut Engine, settings: &mut Settings) -> PyResult<()> {
        if Arc::ptr_eq(&settings.config, &self.config) {
            Ok(())
        } else {
            self.switch(engine, settings)
        }
    }

    #[cold]
    fn switch(&self, engine: &mut Engine, settings: &mut Settings) -> PyResult<()> {
        engine.config().check_same_algorithm(&self.config).map_err(to_python)?;
        engine.aim(self.objective(engine.tree().objective())).map_err(to_python)?;
        engine.configure(&self.config).map_err(to_python)?;
        settings.config = self.config.clone();
        settings.stream = settings.stream.or(self.stream);
        Ok(())
    }
}

#[pymethods]
impl Options {
    #[new]
    #[pyo3(signature = (config, seed=None, minimize=None, score_range=None))]
    fn new(
        config: &str,
        seed: Option<u64>,
        minimize: Option<bool>,
        score_range: Option<(f64, f64)>,
    ) -> PyResult<Self> {
        let config = Arc::new(Config::from_json(config).map_err(to_python)?);
        // Scrambled, so that the streams of nearby seeds are unrelated.
        let stream = seed.map(|seed| Stream(Stream(seed).next_seed()));
        let options = Self { config, stream, minimize, score_range };
        options.objective(&Objective::default()).check().map_err(to_python)?;
        Ok(options)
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
