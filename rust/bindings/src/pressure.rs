//! When Python's collector runs.
//!
//! A tree and its node views form a cycle, and Python's collector, which counts objects, cannot see
//! how much memory such a cycle holds in Rust. So a new search runs it when that memory has doubled.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use pyo3::prelude::*;

/// Events held by all stores, and the count at which a new search first runs the collector.
static LIVE_EVENTS: AtomicU64 = AtomicU64::new(0);
static COLLECT_AT: AtomicU64 = AtomicU64::new(COLLECT_MARGIN);
const COLLECT_MARGIN: u64 = 1 << 19;
/// Events are counted in blocks, to keep a shared counter off the fast path.
const BLOCK: u32 = 256;

pub fn count_events(before: u32, after: u32) {
    if before / BLOCK != after / BLOCK {
        let change = (i64::from(after / BLOCK) - i64::from(before / BLOCK)) * i64::from(BLOCK);
        LIVE_EVENTS.fetch_add(change as u64, Relaxed);
    }
}

pub fn collect_if_due(py: Python<'_>) -> PyResult<()> {
    if LIVE_EVENTS.load(Relaxed) > COLLECT_AT.load(Relaxed) {
        COLLECT_AT.store(u64::MAX, Relaxed);
        let gc = py.import("gc")?;
        if gc.call_method0("isenabled")?.is_truthy()? {
            gc.call_method0("collect")?;
        }
        COLLECT_AT.store(2 * LIVE_EVENTS.load(Relaxed) + COLLECT_MARGIN, Relaxed);
    }
    Ok(())
}

/// Holds the collector back while many objects are made. They are all reachable, and its passes
/// over them would take several times as long as making them.
pub struct CollectorPause<'py>(Option<Python<'py>>);

impl<'py> CollectorPause<'py> {
    pub fn for_objects(py: Python<'py>, count: usize) -> Self {
        // SAFETY: `py` shows that this thread is attached. The call returns the earlier setting.
        Self((count > 1000 && unsafe { pyo3::ffi::PyGC_Disable() } == 1).then_some(py))
    }
}

impl Drop for CollectorPause<'_> {
    fn drop(&mut self) {
        if self.0.is_some() {
            // SAFETY: the token shows that this thread is still attached.
            unsafe { pyo3::ffi::PyGC_Enable() };
        }
    }
}
