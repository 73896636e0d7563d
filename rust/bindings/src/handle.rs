//! How Python trees share one engine.
//!
//! A handle is a store and a point in its history. The handle at the end of the history may append.
//! One further back reads a prefix, and replays it into a store of its own before it writes.
//!
//! Nothing under a lock runs Python code: it allocates no container, which could start the
//! collector, and it drops no last reference.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::{PyDict, PyList};
use treequest_core::codec::Settings;
use treequest_core::{Engine, Mark, NodeId, Proposal, Stamp};

use crate::errors::to_python;
use crate::pressure::{collect_if_due, count_events};

/// The places in `Handle::links`.
const STATES: usize = 0;
const DISCARDED: usize = 1;
const ROOT_STATE: usize = 2;
const NODES: usize = 3;
const FINISHED: usize = 4;

pub struct Handle {
    /// Every Python object that the tree holds, in a list that the collector can visit and clear
    /// with no lock: the nodes' states, the discarded states, the root's state, the node views and
    /// the finished trials last listed.
    /// The first two are shared by all handles on a store.
    pub links: Py<PyList>,
    cursor: Mutex<Cursor>,
    /// Copies of what the cursor knows, for readers that need nothing else.
    size: AtomicU32,
    seeded: AtomicBool,
}

struct Cursor {
    store: Arc<Store>,
    place: Place,
}

pub struct Place {
    pub mark: Mark,
    pub settings: Settings,
    /// What a default `step` chose, while its generator runs.
    pub pending: Option<(Proposal, Stamp)>,
}

/// What a fork takes from its origin under the lock.
pub struct Branch<'py> {
    cursor: Cursor,
    states: Bound<'py, PyAny>,
    discarded: Bound<'py, PyAny>,
}

struct Store(Mutex<Engine>);

impl Store {
    fn new(engine: Engine) -> Arc<Self> {
        count_events(0, engine.history().length());
        Arc::new(Self(Mutex::new(engine)))
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        count_events(
            self.0.get_mut().unwrap_or_else(PoisonError::into_inner).history().length(),
            0,
        );
    }
}

fn lock<'a, T>(py: Python<'_>, mutex: &'a Mutex<T>) -> MutexGuard<'a, T> {
    mutex.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner)
}

impl Handle {
    /// Every state starts as `None`.
    pub fn new(py: Python<'_>, engine: Engine, settings: Settings) -> PyResult<Self> {
        collect_if_due(py)?;
        let mark = engine.mark();
        let blank =
            |length: u32| PyList::new(py, (0..length).map(|_| py.None())).map(Bound::into_any);
        let cursor =
            Cursor { store: Store::new(engine), place: Place { mark, settings, pending: None } };
        let branch =
            Branch { cursor, states: blank(mark.nodes)?, discarded: blank(mark.discards)? };
        Self::from_branch(branch, py.None().into_bound(py))
    }

    pub fn from_branch<'py>(branch: Branch<'py>, root_state: Bound<'py, PyAny>) -> PyResult<Self> {
        let Branch { cursor, states, discarded } = branch;
        let py = root_state.py();
        let none = py.None().into_bound(py);
        Ok(Self {
            links: PyList::new(py, [&states, &discarded, &root_state, &none, &none])?.unbind(),
            size: cursor.place.mark.nodes.into(),
            seeded: cursor.place.settings.stream.is_some().into(),
            cursor: Mutex::new(cursor),
        })
    }

    /// Counts the root.
    pub fn size(&self) -> u32 {
        self.size.load(Relaxed)
    }

    pub fn is_seeded(&self) -> bool {
        self.seeded.load(Relaxed)
    }

    /// For what a prefix can answer: the engine may be ahead of the mark.
    #[inline]
    pub fn read<R>(&self, py: Python<'_>, read: impl FnOnce(&mut Engine, &mut Place) -> R) -> R {
        let Cursor { store, place } = &mut *lock(py, &self.cursor);
        read(&mut lock(py, &store.0), place)
    }

    /// Runs `work` on an engine that stands exactly at this handle's mark.
    #[inline]
    pub fn write<R>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut Engine, &mut Place) -> PyResult<R>,
    ) -> PyResult<R> {
        self.write_with_store(py, false, |_, engine, place| work(engine, place))
    }

    /// As `write`, and also takes what is needed for a second handle at the same point.
    #[inline]
    pub fn branch<'py, R>(
        &self,
        py: Python<'py>,
        work: impl FnOnce(&mut Engine, &mut Place) -> PyResult<(R, Place)>,
    ) -> PyResult<(R, Branch<'py>)> {
        self.write_with_store(py, false, |store, engine, place| {
            let (result, place) = work(engine, place)?;
            let links = self.links.bind(py);
            let (states, discarded) = (links.get_item(STATES)?, links.get_item(DISCARDED)?);
            Ok((
                result,
                Branch { cursor: Cursor { store: store.clone(), place }, states, discarded },
            ))
        })
    }

    #[inline]
    fn write_with_store<R>(
        &self,
        py: Python<'_>,
        alone: bool,
        work: impl FnOnce(&Arc<Store>, &mut Engine, &mut Place) -> PyResult<R>,
    ) -> PyResult<R> {
        loop {
            let mut cursor = lock(py, &self.cursor);
            let Cursor { store, place } = &mut *cursor;
            let mut engine = lock(py, &store.0);
            let before = place.mark.events;
            if engine.history().length() == before && !(alone && Arc::strong_count(store) > 1) {
                engine.configure(&place.settings.config).map_err(to_python)?;
                let result = work(store, &mut engine, place);
                if engine.history().length() != before {
                    place.mark = engine.mark();
                    count_events(before, place.mark.events);
                    self.size.store(place.mark.nodes, Relaxed);
                }
                self.seeded.store(place.settings.stream.is_some(), Relaxed);
                return result;
            }
            let copy = engine.replay(&place.settings.config, place.mark).map_err(to_python)?;
            let origin = store.clone();
            drop(engine);
            drop(cursor);
            self.move_to(py, &origin, copy)?;
        }
    }

    /// Leaves `origin` for a copy, unless another thread has moved this handle meanwhile.
    #[cold]
    fn move_to(&self, py: Python<'_>, origin: &Arc<Store>, copy: Engine) -> PyResult<()> {
        let mark = copy.mark();
        let (states, discarded) = (self.states(py)?, self.discarded(py)?);
        let own_states = states.get_slice(0, mark.nodes as usize);
        let own_discarded = discarded.get_slice(0, mark.discards as usize);
        let mut cursor = lock(py, &self.cursor);
        if Arc::ptr_eq(&cursor.store, origin) && cursor.place.mark.events == mark.events {
            cursor.store = Store::new(copy);
            self.links.bind(py).set_item(STATES, &own_states)?;
            self.links.bind(py).set_item(DISCARDED, &own_discarded)?;
        }
        Ok(())
    }

    /// By node. The root's place is unused, and the list may run past this handle's size.
    pub fn states<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        Ok(self.links.bind(py).get_item(STATES)?.cast_into()?)
    }

    /// In the order of `History::discards`.
    pub fn discarded<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        Ok(self.links.bind(py).get_item(DISCARDED)?.cast_into()?)
    }

    pub fn state<'py>(&self, py: Python<'py>, node: NodeId) -> PyResult<Bound<'py, PyAny>> {
        match node {
            NodeId::ROOT => self.links.bind(py).get_item(ROOT_STATE),
            _ => self.states(py)?.get_item(node.index()),
        }
    }

    /// Other handles keep the state that they had.
    pub fn set_state(&self, node: NodeId, state: &Bound<'_, PyAny>) -> PyResult<()> {
        let py = state.py();
        // The listed trials hold their parents' states.
        self.links.bind(py).set_item(FINISHED, py.None())?;
        if node == NodeId::ROOT {
            return self.links.bind(py).set_item(ROOT_STATE, state);
        }
        let replace = |_: &Arc<Store>, _: &mut Engine, _: &mut Place| {
            let states = self.states(py)?;
            let replaced = states.get_item(node.index())?;
            states.set_item(node.index(), state).map(|()| replaced)
        };
        self.write_with_store(py, true, replace).map(drop)
    }

    /// Fills in a restored tree's states. The lengths must already be checked.
    pub fn adopt(&self, states: &Bound<'_, PyList>, discarded: &Bound<'_, PyList>) -> PyResult<()> {
        let py = states.py();
        self.states(py)?.set_slice(1, states.len() + 1, states)?;
        self.discarded(py)?.set_slice(0, discarded.len(), discarded)
    }

    /// The finished trials as they were last listed. Callers must not change the dict.
    pub fn listed_trials<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyDict>>> {
        Ok(self.links.bind(py).get_item(FINISHED)?.cast_into_exact().ok())
    }

    pub fn keep_listed_trials(&self, trials: &Bound<'_, PyDict>) -> PyResult<()> {
        self.links.bind(trials.py()).set_item(FINISHED, trials)
    }

    /// The node views made so far, by node.
    pub fn nodes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let links = self.links.bind(py);
        if let Ok(nodes) = links.get_item(NODES)?.cast_into_exact() {
            return Ok(nodes);
        }
        let fresh = PyDict::new(py);
        let _only_one_thread = lock(py, &self.cursor);
        if links.get_item(NODES)?.is_none() {
            links.set_item(NODES, &fresh)?;
        }
        Ok(links.get_item(NODES)?.cast_into()?)
    }
}
