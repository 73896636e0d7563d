//! `treequest.algos.tree.Node`: a view of one node, made on first use and then kept by its tree.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::sync::critical_section::with_critical_section;
use pyo3::types::{PyDict, PyList, PyTuple, PyType};
use pyo3::{PyTraverseError, PyVisit};
use smallvec::SmallVec;
use treequest_core::engine::Estimate;
use treequest_core::objective::scored;
use treequest_core::{Engine, NodeId};

use crate::errors::{ResultTypeError, show};
use crate::handle::Handle;
use crate::pressure::CollectorPause;
use crate::tree::Tree;

/// A node with more children than this makes their views only as they are read.
const WIDE: usize = 64;

/// One answer in a search tree. Nodes compare and hash by identity.
#[pyclass(frozen, generic, weakref, module = "treequest.algos.tree")]
pub struct Node {
    pub tree: Py<Tree>,
    pub id: NodeId,
    #[pyo3(get)]
    score: Option<f64>,
    #[pyo3(get)]
    depth: u32,
    parent: Option<NodeId>,
    children: OnceLock<Py<PyList>>,
    /// The tree's size when `children` was last brought up to date.
    listed_at: AtomicU32,
}

impl Node {
    pub fn view<'py>(tree: &Bound<'py, Tree>, id: NodeId) -> PyResult<Bound<'py, Self>> {
        Self::view_in(tree, &tree.get().0.nodes(tree.py())?, id)
    }

    pub fn views<'py>(
        tree: &Bound<'py, Tree>,
        ids: impl IntoIterator<Item = NodeId>,
    ) -> PyResult<Bound<'py, PyList>> {
        let (known, views) = (tree.get().0.nodes(tree.py())?, PyList::empty(tree.py()));
        let mut ids = ids.into_iter();
        let _pause = CollectorPause::for_objects(tree.py(), ids.size_hint().0);
        ids.try_for_each(|id| views.append(Self::view_in(tree, &known, id)?))?;
        Ok(views)
    }

    fn view_in<'py>(
        tree: &Bound<'py, Tree>,
        known: &Bound<'py, PyDict>,
        id: NodeId,
    ) -> PyResult<Bound<'py, Self>> {
        let py = tree.py();
        let key = id.0.into_pyobject(py)?;
        if let Some(view) = known.get_item(&key)? {
            return Ok(view.cast_into()?);
        }
        let (score, depth, parent) = tree.get().0.read(py, |engine, _| {
            (scored(engine.tree().score(id)), engine.tree().depth(id), engine.tree().parent(id))
        });
        let (children, listed_at) = (OnceLock::new(), AtomicU32::new(0));
        let view = Bound::new(
            py,
            Self { tree: tree.clone().unbind(), id, score, depth, parent, children, listed_at },
        )?;
        // Another thread may have got there first.
        Ok(known.set_default_with_result(key, view)?.1.cast_into()?)
    }

    fn read_estimate(&self, py: Python<'_>) -> Estimate {
        self.handle().read(py, |engine, place| engine.estimate(place.mark, self.id))
    }

    fn handle(&self) -> &Handle {
        &self.tree.get().0
    }

    fn list_new_children(&self, children: &Bound<'_, PyList>) -> PyResult<()> {
        let py = children.py();
        let listed_at = self.listed_at.load(Ordering::Acquire);
        let (size, fresh) = self.handle().read(py, |engine, place| {
            let newest = engine
                .tree()
                .children_newest_first(self.id)
                .skip_while(|it| it.0 >= place.mark.nodes);
            (
                place.mark.nodes,
                newest.take_while(|it| it.0 >= listed_at).collect::<SmallVec<[_; 8]>>(),
            )
        });
        let _pause = CollectorPause::for_objects(py, fresh.len());
        let views = fresh.into_iter().rev().map(|id| Self::view(self.tree.bind(py), id));
        let views = views.collect::<PyResult<SmallVec<[_; 8]>>>()?;
        with_critical_section(children, || {
            let listed_at = self.listed_at.load(Ordering::Acquire);
            views
                .iter()
                .filter(|view| view.get().id.0 >= listed_at)
                .try_for_each(|view| children.append(view))?;
            self.listed_at.store(listed_at.max(size), Ordering::Release);
            Ok(())
        })
    }
}

/// The list that belongs to the node, brought up to date.
#[pyfunction]
pub fn list_children<'py>(py: Python<'py>, node: &Node) -> PyResult<Bound<'py, PyList>> {
    let children = match node.children.get() {
        Some(children) => children.bind(py),
        None => {
            let empty = PyList::empty(py).unbind();
            node.children.get_or_init(|| empty).bind(py)
        }
    };
    if node.listed_at.load(Ordering::Acquire) != node.handle().size() {
        node.list_new_children(children)?;
    }
    Ok(children.clone())
}

#[pyfunction]
pub fn count_children(py: Python<'_>, node: &Node) -> usize {
    node.handle().read_children(py, node.id, <[_]>::len)
}

#[pyfunction]
pub fn children_between<'py>(
    py: Python<'py>,
    node: &Node,
    start: usize,
    stop: usize,
) -> PyResult<Bound<'py, PyList>> {
    let slice = |all: &[NodeId]| all.get(start..stop.min(all.len())).unwrap_or_default().to_vec();
    Node::views(node.tree.bind(py), node.handle().read_children(py, node.id, slice))
}

#[pymethods]
impl Node {
    /// Only a pickle from treequest 0.2 or 0.3 makes a node outside a tree, and it gets a stand-in.
    #[new]
    #[pyo3(signature = (*args, **kwargs))]
    fn stand_in<'py>(
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        if !args.is_empty() || kwargs.is_some() {
            return Err(PyTypeError::new_err("a node belongs to a tree; use tree.add_node"));
        }
        args.py().import("treequest.algos.upstream")?.call_method0("PickledNode")
    }

    #[getter]
    fn state<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.handle().state(py, self.id)
    }

    #[setter]
    fn set_state(&self, state: &Bound<'_, PyAny>) -> PyResult<()> {
        if state.is_none() && self.parent.is_some() {
            return Err(ResultTypeError::new_err("only the root's state may be None"));
        }
        self.handle().set_state(self.id, state)
    }

    /// The node's number: -1 for the root, then 0, 1, ... in creation order.
    #[getter]
    fn expand_idx(&self) -> i64 {
        self.id.expand_idx()
    }

    #[getter]
    fn parent<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, Self>>> {
        self.parent.map(|parent| Self::view(self.tree.bind(py), parent)).transpose()
    }

    /// In creation order. The list belongs to the node: do not change it.
    #[getter]
    fn children<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        static LAZY: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        let (py, node) = (this.py(), this.get());
        let is_wide = |engine: &mut Engine, _: &mut _| {
            engine.tree().children_newest_first(node.id).nth(WIDE).is_some()
        };
        // Every default `step` gives a tree with new views, so listing a wide node after each would
        // take quadratic time.
        if node.children.get().is_none()
            && node.handle().size() as usize > WIDE
            && node.handle().read(py, is_wide)
        {
            return LAZY.import(py, "treequest.algos.lazy_lists", "LazyChildren")?.call1((this,));
        }
        list_children(py, node).map(Bound::into_any)
    }

    #[getter]
    fn trial_id(&self, py: Python<'_>) -> Option<String> {
        self.handle().read(py, |engine, _| match engine.tree().trial(self.id) {
            Some(trial) => Some(engine.trials().id(trial).to_string()),
            None => engine.history().label(self.id).map(str::to_owned),
        })
    }

    /// Its score, corrected for luck if the search has measured again (`rescore=`).
    #[getter]
    fn estimate(&self, py: Python<'_>) -> Option<f64> {
        self.read_estimate(py).score
    }

    /// The standard error of `estimate`, or `None` if the noise is unknown.
    #[getter]
    fn error(&self, py: Python<'_>) -> Option<f64> {
        self.read_estimate(py).error
    }

    /// How often it was scored again, after its first `score`.
    #[getter]
    fn measurements(&self, py: Python<'_>) -> usize {
        self.read_estimate(py).measurements
    }

    /// The action that made this node, if one did.
    #[getter]
    fn action(&self, py: Python<'_>) -> Option<String> {
        self.handle().read(py, |engine, _| {
            engine.tree().action(self.id).map(|action| engine.actions().name(action).to_owned())
        })
    }

    /// The `CallRecord` of the call that made this node, if there is one.
    #[getter]
    fn record<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let records = py.import("treequest.calls.records")?;
        records.call_method1("record_of_node", (&self.tree, self.id.expand_idx()))
    }

    fn is_root(&self) -> bool {
        self.parent.is_none()
    }

    /// The nodes from the root down to this one, both included.
    fn path<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let ancestors: Vec<_> =
            self.handle().read(py, |engine, _| engine.tree().ancestors(self.id).collect());
        Self::views(self.tree.bind(py), ancestors.into_iter().rev().chain([self.id]))
    }

    /// This node and all below it, depth first, the newest child first.
    fn get_subtree_nodes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let ids = self
            .handle()
            .read(py, |engine, place| engine.tree().subtree(self.id, place.mark.nodes));
        Self::views(self.tree.bind(py), ids)
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let (index, state) = (self.id.expand_idx(), show(&self.state(py)?));
        let score = self.score.map_or("None".into(), |score| format!("{score:?}"));
        Ok(format!("Node(expand_idx={index}, score={score}, depth={}, state={state})", self.depth))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let restore = py.import("treequest._core")?.getattr("restore_node")?;
        (restore, (&self.tree, self.id.expand_idx())).into_pyobject(py)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.tree)?;
        visit.call(self.children.get())
    }
}
