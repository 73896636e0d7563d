//! Trees whose answers are built step by step, so that only some nodes are answers.

use pyo3::prelude::*;
use pyo3::types::PyList;
use treequest_core::codec::Settings;
use treequest_core::{Engine, Event, NodeId};

use crate::errors::to_python;
use crate::handle::Handle;
use crate::tree::Tree;

/// Adds a node for each state, with the score and under the parent at the same index.
#[pyfunction]
pub fn add_nodes(
    tree: &Tree,
    states: &Bound<'_, PyList>,
    scores: Vec<f64>,
    parents: Vec<i64>,
) -> PyResult<()> {
    let parents: Vec<NodeId> =
        parents.iter().map(|&it| tree.node_id(it)).collect::<PyResult<_>>()?;
    tree.0.write(states.py(), |engine, _| {
        let listed = tree.0.states(states.py())?;
        for ((state, score), parent) in states.iter().zip(scores).zip(parents) {
            engine
                .apply(&Event::Add { parent, action: None, score, label: None })
                .map_err(to_python)?;
            listed.append(state)?;
        }
        Ok(())
    })
}

/// The numbers of the nodes that are answers, best first. `None` if every node is one.
#[pyfunction]
pub fn answers(py: Python<'_>, tree: &Tree) -> Option<Vec<i64>> {
    tree.0.read(py, |engine, place| {
        Some(engine.history().answers(place.mark)?.iter().map(|it| it.expand_idx()).collect())
    })
}

#[pyfunction]
pub fn set_answers(py: Python<'_>, tree: &Tree, nodes: Vec<i64>) -> PyResult<()> {
    let nodes: Vec<NodeId> = nodes.iter().map(|&it| tree.node_id(it)).collect::<PyResult<_>>()?;
    tree.0.write(py, |engine, place| match engine.history().answers(place.mark) {
        Some(known) if known == nodes => Ok(()),
        _ => engine.apply(&Event::Answers(nodes.into())).map_err(to_python),
    })
}

/// A bare tree with the same records and no nodes. Every call must have been made on the root.
#[pyfunction]
pub fn calls_alone(py: Python<'_>, tree: &Tree) -> PyResult<Tree> {
    let copied = tree.0.read(py, |engine, place| {
        let mut copy = Engine::new(place.settings.config.clone());
        for name in engine.actions().names() {
            copy.intern(name);
        }
        let events = engine.events(treequest_core::Mark::START, place.mark);
        let mut calls = events.filter(|it| matches!(it, Event::Call(_) | Event::CallEnd(_)));
        calls.try_for_each(|event| copy.apply(&event)).map(|()| copy)
    });
    let copy = copied.map_err(to_python)?;
    let settings = Settings { config: copy.config().clone(), stream: None };
    Handle::new(py, copy, settings).map(Tree)
}
