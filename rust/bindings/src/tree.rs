//! `treequest.algos.tree.Tree`.

use std::sync::Arc;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyDict, PyList, PyType};
use pyo3::{PyTraverseError, PyVisit, intern};
use treequest_core::codec::Settings;
use treequest_core::{Config, Engine, Error, Event, NodeId, objective};

use crate::convert::{Answer, with_result};
use crate::errors::{show, to_python};
use crate::handle::Handle;
use crate::node::Node;
use crate::pressure::CollectorPause;
use crate::storage;

/// A search tree. Nodes are numbered in creation order, and the root is -1.
#[pyclass(frozen, generic, weakref, module = "treequest.algos.tree")]
pub struct Tree(pub Handle);

impl Tree {
    pub fn empty(py: Python<'_>, settings: Settings) -> PyResult<Self> {
        Handle::new(py, Engine::new(settings.config.clone()), settings).map(Self)
    }

    /// The tree of an algorithm's state.
    #[inline]
    pub fn of<'py>(state: &Bound<'py, PyAny>) -> PyResult<Bound<'py, Self>> {
        let tree = state.getattr(intern!(state.py(), "tree")).ok();
        tree.and_then(|tree| tree.cast_into_exact().ok()).ok_or_else(|| {
            PyTypeError::new_err(format!(
                "expected a search state from init_tree(), not {}",
                show(state)
            ))
        })
    }

    pub fn node_id(&self, expand_idx: i64) -> PyResult<NodeId> {
        let node = expand_idx.checked_add(1).and_then(|index| u32::try_from(index).ok());
        let node = node.filter(|&node| node < self.0.size());
        node.map(NodeId).ok_or_else(|| to_python(Error::UnknownNode(expand_idx)))
    }

    /// `parent` is a node of this tree, or its number.
    pub fn parent_id(this: &Bound<'_, Self>, parent: &Bound<'_, PyAny>) -> PyResult<NodeId> {
        match parent.cast_exact::<Node>().map(|node| node.get()) {
            Ok(node) if node.tree.is(this) => Ok(node.id),
            Ok(_) => Err(PyValueError::new_err(
                "the parent is a node of another tree; use tree.get_node(parent.expand_idx)",
            )),
            Err(_) => this.get().node_id(parent.extract().map_err(|_| {
                PyTypeError::new_err(format!(
                    "the parent must be a node or its number, not {}",
                    show(parent)
                ))
            })?),
        }
    }

    /// With `bounded`, the score must be in range even if the algorithm does not need that.
    pub fn add(
        &self,
        result: &Bound<'_, PyAny>,
        parent: NodeId,
        action: Option<&str>,
        label: Option<&str>,
        bounded: bool,
    ) -> PyResult<NodeId> {
        let py = result.py();
        let added = Answer::new(result).and_then(|Answer { ref state, score, .. }| {
            self.0.write(py, |engine, _| {
                engine.tree().objective().check_score(score, bounded).map_err(to_python)?;
                let action = action.map(|name| engine.intern(name));
                let event = Event::Add { parent, action, score, label: label.map(Into::into) };
                engine.apply(&event).map_err(to_python)?;
                self.0.states(py)?.append(state)?;
                Ok(NodeId(engine.tree().size() - 1))
            })
        });
        added.map_err(|error| with_result(error, result, None))
    }

    pub fn pairs<'py>(
        &self,
        py: Python<'py>,
        scored: Vec<(NodeId, f64)>,
    ) -> PyResult<Bound<'py, PyList>> {
        let states = self.0.states(py)?;
        let (pairs, _pause) = (PyList::empty(py), CollectorPause::for_objects(py, scored.len()));
        for (node, score) in scored {
            pairs.append((states.get_item(node.index())?, objective::scored(score)))?;
        }
        Ok(pairs)
    }
}

#[pymethods]
impl Tree {
    /// A tree with only a root, for an algorithm of your own.
    #[new]
    fn new(py: Python<'_>) -> PyResult<Self> {
        Self::empty(py, Settings { config: Arc::new(Config::Tree), stream: None })
    }

    /// The same as `Tree()`.
    #[classmethod]
    fn with_root_node(cls: &Bound<'_, PyType>) -> PyResult<Self> {
        Self::new(cls.py())
    }

    #[getter]
    fn root<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, Node>> {
        Node::view(this, NodeId::ROOT)
    }

    /// The number of nodes, the root included.
    #[getter]
    fn size(&self) -> u32 {
        self.0.size()
    }

    fn __len__(&self) -> usize {
        self.0.size() as usize
    }

    fn get_node<'py>(this: &Bound<'py, Self>, expand_idx: i64) -> PyResult<Bound<'py, Node>> {
        Node::view(this, this.get().node_id(expand_idx)?)
    }

    /// A new list of all nodes in creation order, the root first.
    fn get_nodes<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyList>> {
        Node::views(this, (0..this.get().0.size()).map(NodeId))
    }

    /// Every `(state, score)` in creation order, without the root.
    fn get_state_score_pairs<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let scored = self.0.read(py, |engine, place| {
            (1..place.mark.nodes)
                .map(NodeId)
                .map(|node| (node, engine.tree().score(node)))
                .collect()
        });
        self.pairs(py, scored)
    }

    /// Adds a node under `parent`. A built-in algorithm learns from it.
    #[pyo3(signature = (state_score, parent, trial_id=None, *, validate_score_range=true))]
    fn add_node<'py>(
        this: &Bound<'py, Self>,
        state_score: &Bound<'py, PyAny>,
        parent: &Bound<'py, PyAny>,
        trial_id: Option<&str>,
        validate_score_range: bool,
    ) -> PyResult<Bound<'py, Node>> {
        let tree = this.get();
        let is_bare = tree.0.read(this.py(), |_, place| *place.settings.config == Config::Tree);
        let (parent, bounded) = (Self::parent_id(this, parent)?, is_bare && validate_score_range);
        Node::view(this, tree.add(state_score, parent, None, trial_id, bounded)?)
    }

    /// Which way scores count: "maximize" or "minimize".
    #[getter]
    fn direction(&self, py: Python<'_>) -> &'static str {
        let minimize = self.0.read(py, |engine, _| engine.tree().objective().minimize);
        if minimize { "minimize" } else { "maximize" }
    }

    /// The node with the best `estimate`, the earliest among equals. `None` if no node has a score.
    fn best<'py>(this: &Bound<'py, Self>) -> PyResult<Option<Bound<'py, Node>>> {
        let best = this
            .get()
            .0
            .read(this.py(), |engine, place| engine.best(place.mark, 1).first().map(|it| it.0));
        best.map(|node| Node::view(this, node)).transpose()
    }

    /// How many scores were taken again, over all nodes.
    #[getter]
    fn measurements(&self, py: Python<'_>) -> u32 {
        self.0.read(py, |engine, place| {
            let measured =
                engine.calls().measurements().iter().take(place.mark.measurements as usize);
            measured.filter(|it| it.score.is_some()).count() as u32
        })
    }

    /// The arrays `expand_idx`, `parent`, `depth`, `score` and `action`. Row i is node i.
    fn to_numpy<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (columns, mut names) = self.0.read(py, |engine, place| {
            let tree = engine.tree();
            let column = |value: &dyn Fn(NodeId) -> [u8; 8]| -> Vec<_> {
                (1..place.mark.nodes).map(NodeId).map(value).collect()
            };
            let whole = |value: Option<i64>| value.unwrap_or(-1).to_ne_bytes();
            let columns = [
                ("expand_idx", "int64", column(&|node| whole(Some(node.expand_idx())))),
                (
                    "parent",
                    "int64",
                    column(&|node| whole(tree.parent(node).map(NodeId::expand_idx))),
                ),
                ("depth", "int64", column(&|node| whole(Some(tree.depth(node).into())))),
                ("score", "float64", column(&|node| tree.score(node).to_ne_bytes())),
                ("action", "int64", column(&|node| whole(tree.action(node).map(|it| it.0.into())))),
            ];
            (columns, engine.actions().names().iter().cloned().map(Some).collect::<Vec<_>>())
        });
        let numpy = py.import("numpy")?;
        let arrays = PyDict::new(py);
        for (name, dtype, values) in columns {
            let buffer = PyByteArray::new(py, values.as_flattened());
            arrays.set_item(name, numpy.call_method1("frombuffer", (buffer, dtype))?)?;
        }
        // Code -1, for no action, picks this last entry.
        names.push(None);
        let names = numpy.call_method1("array", (names, "object"))?;
        arrays.set_item("action", names.get_item(arrays.get_item("action")?)?)?;
        Ok(arrays)
    }

    fn __repr__(&self) -> String {
        format!("Tree(size={})", self.0.size())
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        storage::reduce_tree(py, self)
    }

    fn __setstate__(this: &Bound<'_, Self>, contents: &Bound<'_, PyAny>) -> PyResult<()> {
        if contents.is_instance_of::<PyDict>() {
            let upstream = this.py().import("treequest.algos.upstream")?;
            return upstream.call_method1("fill_tree", (this, contents)).map(drop);
        }
        storage::fill_tree(this.get(), contents)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.0.links)
    }
}
