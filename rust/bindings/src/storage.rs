//! Pickling, and the history chunks that checkpoints append.
//!
//! A pickle calls `restore_tree` with the history and then `__setstate__` with the users' objects,
//! so that a state which refers to its own tree survives. Stored data names `restore_tree` and
//! `restore_node`, so they keep their names and arguments.

mod upstream;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyList};
use treequest_core::codec::{self, Settings};
use treequest_core::{Error, NodeId};

pub use self::upstream::import_tree;
use crate::errors::to_python;
use crate::handle::Handle;
use crate::node::Node;
use crate::packing::{Packer, Pieces};
use crate::tree::Tree;

/// How much of a search has been stored.
#[pyclass(frozen, eq, module = "treequest._core")]
#[derive(PartialEq)]
pub struct Mark(treequest_core::Mark);

#[pyfunction]
pub fn end_of_history(py: Python<'_>, tree: &Tree) -> Mark {
    Mark(tree.0.read(py, |_, place| place.mark))
}

type Dump<'py> = (Bound<'py, PyBytes>, Bound<'py, PyList>, Bound<'py, PyList>, Mark);

/// What has happened since `since`: the history, the nodes' states, the discarded states, and the
/// mark to pass next time.
#[pyfunction]
#[pyo3(signature = (tree, since=None, packer=None))]
pub fn dump_history<'py>(
    py: Python<'py>,
    tree: &Tree,
    since: Option<&Mark>,
    mut packer: Option<PyRefMut<'py, Packer>>,
) -> PyResult<Dump<'py>> {
    let start = since.map_or(treequest_core::Mark::START, |mark| mark.0);
    let packer = packer.as_mut().map(|packer| &mut packer.0);
    let (bytes, end) = tree.0.read(py, |engine, place| {
        (codec::encode(engine, &place.settings, start, place.mark, packer), place.mark)
    });
    Ok((
        PyBytes::new(py, &bytes.map_err(to_python)?),
        tree.0.states(py)?.get_slice(start.nodes as usize, end.nodes as usize),
        tree.0.discarded(py)?.get_slice(start.discards as usize, end.discards as usize),
        Mark(end),
    ))
}

pub fn reduce_tree<'py>(py: Python<'py>, tree: &Tree) -> PyResult<Bound<'py, PyAny>> {
    let (history, states, discarded, _) = dump_history(py, tree, None, None)?;
    let restore = py.import("treequest._core")?.getattr("restore_tree")?;
    (restore, ([history],), (tree.0.state(py, NodeId::ROOT)?, states, discarded))
        .into_bound_py_any(py)
}

/// A tree from consecutive chunks of history. Its states are `None` until `__setstate__`.
#[pyfunction]
#[pyo3(signature = (chunks, pieces=None))]
pub fn restore_tree(
    py: Python<'_>,
    chunks: Vec<PyBackedBytes>,
    pieces: Option<&Pieces>,
) -> PyResult<Tree> {
    let pieces = pieces.map(|pieces| &pieces.0);
    let (engine, stream) =
        codec::decode(chunks.iter().map(|chunk| &**chunk), pieces).map_err(to_python)?;
    let settings = Settings { config: engine.config().clone(), stream };
    Handle::new(py, engine, settings).map(Tree)
}

/// Appends the next chunks of history, and their nodes' states, to a restored tree.
/// After an error the tree is of no more use.
#[pyfunction]
pub fn extend_tree(
    tree: &Tree,
    chunks: Vec<PyBackedBytes>,
    pieces: &Pieces,
    states: &Bound<'_, PyList>,
) -> PyResult<()> {
    let py = states.py();
    tree.0.write(py, |engine, place| {
        let extended = codec::extend(engine, chunks.iter().map(|chunk| &**chunk), Some(&pieces.0));
        place.settings.config = engine.config().clone();
        // Whatever happened, every node and every discarded result needs its place.
        let (mark, mut given) = (engine.mark(), states.iter());
        let (own, discarded) = (tree.0.states(py)?, tree.0.discarded(py)?);
        let expected = mark.nodes as usize - own.len();
        (0..expected).try_for_each(|_| own.append(given.next()))?;
        (discarded.len()..mark.discards as usize).try_for_each(|_| discarded.append(py.None()))?;
        extended.map_err(to_python)?;
        (states.len() == expected).then_some(()).ok_or_else(states_mismatch)
    })
}

fn states_mismatch() -> PyErr {
    to_python(Error::Damaged("its states do not match its history".into()))
}

/// Whether `tree` is the search in `chunks`, with or without more history.
#[pyfunction]
pub fn continues(
    py: Python<'_>,
    tree: &Tree,
    chunks: Vec<PyBackedBytes>,
    pieces: &Pieces,
) -> PyResult<bool> {
    let (stored, _) =
        codec::decode(chunks.iter().map(|chunk| &**chunk), Some(&pieces.0)).map_err(to_python)?;
    Ok(tree.0.read(py, |engine, place| codec::continues(engine, place.mark, &stored)))
}

pub fn fill_tree(tree: &Tree, contents: &Bound<'_, PyAny>) -> PyResult<()> {
    let (root_state, states, discarded): (Bound<PyAny>, Bound<PyList>, Bound<PyList>) =
        contents.extract().map_err(|_| states_mismatch())?;
    let mark = tree.0.read(contents.py(), |_, place| place.mark);
    if states.len() + 1 != mark.nodes as usize || discarded.len() != mark.discards as usize {
        return Err(states_mismatch());
    }
    tree.0.adopt(&states, &discarded)?;
    tree.0.set_state(NodeId::ROOT, &root_state)
}

#[pyfunction]
pub fn restore_node<'py>(tree: &Bound<'py, Tree>, expand_idx: i64) -> PyResult<Bound<'py, Node>> {
    Node::view(tree, tree.get().node_id(expand_idx)?)
}

/// Unlike `tree.root.state`, these two make no node view, so they tie the tree into no cycle.
#[pyfunction]
pub fn root_state<'py>(py: Python<'py>, tree: &Tree) -> PyResult<Bound<'py, PyAny>> {
    tree.0.state(py, NodeId::ROOT)
}

#[pyfunction]
pub fn set_root_state(tree: &Tree, state: &Bound<'_, PyAny>) -> PyResult<()> {
    tree.0.set_state(NodeId::ROOT, state)
}
