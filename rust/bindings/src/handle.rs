//! How Python trees share one engine.
//!
//! A handle is a store and a point in its history. The handle at the end of the history may append.
//! One further back reads a prefix, and replays it into a store of its own before it writes.
//!
//! The list of states is shared too, and holds the latest assignment to each. An assignment notes
//! the state that it replaced, in a chain of edits that only the handles made before it can reach.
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
use crate::reader_cache::ReaderCache;

/// The places in `Handle::links`.
const STATES: usize = 0;
const DISCARDED: usize = 1;
const ROOT_STATE: usize = 2;
const NODES: usize = 3;
const FINISHED: usize = 4;
const NEXT_EDIT: usize = 5;

pub struct Handle {
    /// Every Python object that the tree holds, in a list that the collector can visit and clear
    /// with no lock: the nodes' states, the discarded states, the root's state, the node views, the
    /// finished trials listed so far, and the next edit. The first two are shared by all handles on
    /// a store. The last is an empty list until another handle makes it `[node, old state, next]`.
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
    next_edit: Bound<'py, PyAny>,
}

struct Store(Mutex<Engine>, Mutex<ReaderCache>);

impl Store {
    fn new(engine: Engine) -> Arc<Self> {
        count_events(0, engine.history().length());
        Arc::new(Self(Mutex::new(engine), Mutex::default()))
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
        let (states, discarded) = (blank(mark.nodes)?, blank(mark.discards)?);
        let branch = Branch { cursor, states, discarded, next_edit: blank(0)? };
        Self::from_branch(branch, py.None().into_bound(py))
    }

    pub fn from_branch<'py>(branch: Branch<'py>, root_state: Bound<'py, PyAny>) -> PyResult<Self> {
        let Branch { cursor, states, discarded, next_edit } = branch;
        let py = root_state.py();
        let none = py.None().into_bound(py);
        Ok(Self {
            links: PyList::new(py, [&states, &discarded, &root_state, &none, &none, &next_edit])?
                .unbind(),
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

    /// Runs `read` on an engine that stands exactly at this handle's mark. It must add no event.
    pub fn inspect<R>(&self, py: Python<'_>, read: impl FnOnce(&mut Engine) -> R) -> PyResult<R> {
        {
            let Cursor { store, place } = &*lock(py, &self.cursor);
            let engine = lock(py, &store.0);
            if engine.history().length() != place.mark.events
                && let Some(follower) =
                    lock(py, &store.1).follow(&engine, place).map_err(to_python)?
            {
                return Ok(read(follower));
            }
        }
        self.write(py, |engine, _| Ok(read(engine)))
    }

    /// Runs `read` on a node's children in creation order, at a cost that only new children add to.
    pub fn read_children<R>(
        &self,
        py: Python<'_>,
        node: NodeId,
        read: impl FnOnce(&[NodeId]) -> R,
    ) -> R {
        let Cursor { store, place } = &*lock(py, &self.cursor);
        let (engine, mut cache) = (lock(py, &store.0), lock(py, &store.1));
        let children = cache.children(&engine, node);
        read(&children[..children.partition_point(|child| child.0 < place.mark.nodes)])
    }

    /// Runs `work` on an engine that stands exactly at this handle's mark.
    #[inline]
    pub fn write<R>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut Engine, &mut Place) -> PyResult<R>,
    ) -> PyResult<R> {
        self.write_with_store(py, |_, engine, place| work(engine, place))
    }

    /// As `write`, and also takes what is needed for a second handle at the same point.
    #[inline]
    pub fn branch<'py, R>(
        &self,
        py: Python<'py>,
        work: impl FnOnce(&mut Engine, &mut Place) -> PyResult<(R, Place)>,
    ) -> PyResult<(R, Branch<'py>)> {
        self.write_with_store(py, |store, engine, place| {
            let (result, place) = work(engine, place)?;
            let links = self.links.bind(py);
            let (states, discarded) = (links.get_item(STATES)?, links.get_item(DISCARDED)?);
            let (cursor, next_edit) =
                (Cursor { store: store.clone(), place }, links.get_item(NEXT_EDIT)?);
            Ok((result, Branch { cursor, states, discarded, next_edit }))
        })
    }

    #[inline]
    fn write_with_store<R>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Arc<Store>, &mut Engine, &mut Place) -> PyResult<R>,
    ) -> PyResult<R> {
        loop {
            let mut cursor = lock(py, &self.cursor);
            let Cursor { store, place } = &mut *cursor;
            let mut engine = lock(py, &store.0);
            let before = place.mark.events;
            if engine.history().length() == before && self.list(py, NEXT_EDIT)?.is_empty() {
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
        let discarded = self.discarded(py)?;
        let own_states = self.states_before_edits(py, mark.nodes)?;
        let own_discarded = discarded.get_slice(0, mark.discards as usize);
        // Held here, so that the states which only they keep alive are not dropped under the lock.
        let _left_behind = (self.list(py, STATES)?, self.list(py, NEXT_EDIT)?);
        let no_edit = PyList::empty(py);
        let mut cursor = lock(py, &self.cursor);
        if Arc::ptr_eq(&cursor.store, origin) && cursor.place.mark.events == mark.events {
            cursor.store = Store::new(copy);
            self.links.bind(py).set_item(STATES, &own_states)?;
            self.links.bind(py).set_item(DISCARDED, &own_discarded)?;
            self.links.bind(py).set_item(NEXT_EDIT, &no_edit)?;
        }
        Ok(())
    }

    #[inline]
    fn list<'py>(&self, py: Python<'py>, link: usize) -> PyResult<Bound<'py, PyList>> {
        Ok(self.links.bind(py).get_item(link)?.cast_into_exact()?)
    }

    /// By node. The root's place is unused, and the list may run past this handle's size.
    #[inline]
    pub fn states<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        if self.list(py, NEXT_EDIT)?.is_empty() {
            return self.list(py, STATES);
        }
        self.states_before_edits(py, self.size())
    }

    /// A copy of the first `size` states, with other handles' assignments undone.
    fn states_before_edits<'py>(&self, py: Python<'py>, size: u32) -> PyResult<Bound<'py, PyList>> {
        let first_edit = self.list(py, NEXT_EDIT)?;
        let states = self.list(py, STATES)?.get_slice(0, size as usize);
        let undone: Vec<_> = edits(first_edit).filter(|(node, _)| node.0 < size).collect();
        undone.into_iter().rev().try_for_each(|(node, old)| states.set_item(node.index(), old))?;
        Ok(states)
    }

    /// In the order of `History::discards`.
    pub fn discarded<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        Ok(self.links.bind(py).get_item(DISCARDED)?.cast_into()?)
    }

    pub fn state<'py>(&self, py: Python<'py>, node: NodeId) -> PyResult<Bound<'py, PyAny>> {
        if node == NodeId::ROOT {
            return self.links.bind(py).get_item(ROOT_STATE);
        }
        // In this order, an assignment by another thread is either unseen or undone.
        let first_edit = self.list(py, NEXT_EDIT)?;
        let latest = self.list(py, STATES)?.get_item(node.index())?;
        Ok(edits(first_edit).find(|edit| edit.0 == node).map_or(latest, |edit| edit.1))
    }

    /// Other handles keep the state that they had.
    pub fn set_state(&self, node: NodeId, state: &Bound<'_, PyAny>) -> PyResult<()> {
        let py = state.py();
        // The listed trials hold their parents' states.
        self.links.bind(py).set_item(FINISHED, py.None())?;
        if node == NodeId::ROOT {
            return self.links.bind(py).set_item(ROOT_STATE, state);
        }
        let (blank, next_edit) = (py.None().into_bound(py), PyList::empty(py));
        let fields = PyList::new(py, [node.0.into_pyobject(py)?.as_any(), &blank, &next_edit])?;
        let replace = |_: &mut Engine, _: &mut Place| {
            let (states, edit) = (self.list(py, STATES)?, self.list(py, NEXT_EDIT)?);
            fields.set_item(1, states.get_item(node.index())?)?;
            edit.set_slice(0, 0, &fields)?;
            states.set_item(node.index(), state)?;
            self.links.bind(py).set_item(NEXT_EDIT, &next_edit).map(|()| edit)
        };
        self.write(py, replace).map(drop)
    }

    /// Fills in a restored tree's states. The lengths must already be checked.
    pub fn adopt(&self, states: &Bound<'_, PyList>, discarded: &Bound<'_, PyList>) -> PyResult<()> {
        let py = states.py();
        self.states(py)?.set_slice(1, states.len() + 1, states)?;
        self.discarded(py)?.set_slice(0, discarded.len(), discarded)
    }

    /// The first finished trials, as far as they have been listed.
    pub fn listed_trials<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let links = self.links.bind(py);
        if let Ok(listed) = links.get_item(FINISHED)?.cast_into_exact() {
            return Ok(listed);
        }
        let fresh = PyList::empty(py);
        links.set_item(FINISHED, &fresh).map(|()| fresh)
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

/// Each node that was assigned to from this edit on, with the state that it had before.
#[inline]
fn edits(mut edit: Bound<'_, PyList>) -> impl Iterator<Item = (NodeId, Bound<'_, PyAny>)> {
    std::iter::from_fn(move || {
        if edit.is_empty() {
            return None;
        }
        let undone = (NodeId(edit.get_item(0).ok()?.extract().ok()?), edit.get_item(1).ok()?);
        edit = edit.get_item(2).ok()?.cast_into_exact().ok()?;
        Some(undone)
    })
}
