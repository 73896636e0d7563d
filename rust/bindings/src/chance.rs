//! Where random bits come from: the operating system for ids, NumPy for unseeded selection.

use std::sync::atomic::{AtomicU64, Ordering};

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{IntoPyDict, PyDict};
use pyo3::{intern, wrap_pyfunction};
use treequest_core::codec::Settings;
use treequest_core::random::{Rng, Stream, seeded};
use treequest_core::trials::Entropy;

use crate::handle::Handle;
use crate::options::Options;

/// Seeded by the operating system at import and after each fork, which spares a system call per id.
static PROCESS_STREAM: AtomicU64 = AtomicU64::new(0);

#[pyfunction]
fn reseed(py: Python<'_>) -> PyResult<()> {
    let bytes = py.import("os")?.call_method1("urandom", (8,))?.extract()?;
    PROCESS_STREAM.store(u64::from_le_bytes(bytes), Ordering::Relaxed);
    Ok(())
}

pub fn install(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let py = module.py();
    if let Some(register) = py.import("os")?.getattr_opt("register_at_fork")? {
        let hook = [("after_in_child", wrap_pyfunction!(reseed, module)?)];
        register.call((), Some(&hook.into_py_dict(py)?))?;
    }
    reseed(py)
}

fn process_bits() -> u64 {
    Stream(PROCESS_STREAM.fetch_add(Stream::STRIDE, Ordering::Relaxed)).next_seed()
}

pub fn id_entropy() -> Entropy {
    let [entropy @ .., _, _] = process_bits().to_le_bytes();
    entropy
}

/// The seed for one selection, if the state has no stream. It is drawn before any lock is taken.
#[derive(Clone, Copy, Default)]
pub struct Chance(u64);

impl Chance {
    #[inline]
    pub fn new(py: Python<'_>, handle: &Handle, options: &Options) -> PyResult<Self> {
        let unseeded =
            options.config.is_random() && options.stream.is_none() && !handle.is_seeded();
        Ok(Self(if unseeded { global_seed(py)? } else { 0 }))
    }

    #[inline]
    pub fn rng(self, settings: &mut Settings) -> Rng {
        seeded(settings.stream.as_mut().map_or(self.0, |stream| stream.next_seed()))
    }
}

/// A seed from NumPy's global generator. Nobody can have seeded that before it is imported, so
/// until then the process's own stream serves, and the import is never paid for.
fn global_seed(py: Python<'_>) -> PyResult<u64> {
    static MODULES: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    static RANDOM: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    if RANDOM.get(py).is_none()
        && !MODULES.import(py, "sys", "modules")?.contains(intern!(py, "numpy.random"))?
    {
        return Ok(process_bits());
    }
    Ok(RANDOM.import(py, "numpy.random", "random")?.call0()?.extract::<f64>()?.to_bits())
}
