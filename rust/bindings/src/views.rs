//! What the read-only views of a state read: trials, the queue and the policy's figures.

use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyList, PyString};
use treequest_core::trials::Status;
use treequest_core::{Engine, NodeId};

use crate::node::Node;
use crate::options::Options;
use crate::pressure::CollectorPause;
use crate::tree::Tree;
use crate::trial::{Facts, id_text};

pub fn action_names<'py>(py: Python<'py>, engine: &Engine) -> Vec<Bound<'py, PyString>> {
    engine.actions().names().iter().map(|name| PyString::new(py, name)).collect()
}

/// The options that the tree was last continued with.
#[pyfunction]
pub fn tree_options(py: Python<'_>, tree: &Tree) -> Options {
    Options { config: tree.0.read(py, |_, place| place.settings.config.clone()), stream: None }
}

#[pyfunction]
pub fn count_trials(py: Python<'_>, tree: &Tree, running: bool) -> PyResult<usize> {
    tree.0.write(py, |engine, _| {
        let in_flight = engine.trials().running().len();
        Ok(if running { in_flight } else { engine.trials().count() as usize - in_flight })
    })
}

/// Running trials in the order asked, or finished ones in the order that they ended.
/// A finished trial never changes, so each is built once. Callers must not change the dict.
#[pyfunction]
pub fn list_trials<'py>(
    py: Python<'py>,
    tree: &Tree,
    running: bool,
) -> PyResult<Bound<'py, PyDict>> {
    let listed = tree.0.listed_trials(py)?.filter(|_| !running).unwrap_or_else(|| PyDict::new(py));
    let known = listed.len();
    let (facts, names) = tree.0.write(py, |engine, _| {
        let all = engine.trials();
        let trials = if running { all.running_in_order() } else { all.finished(known) };
        let facts: Vec<_> = trials.into_iter().map(|trial| Facts::of(engine, trial)).collect();
        Ok((facts, action_names(py, engine)))
    })?;
    if facts.is_empty() {
        return Ok(listed);
    }
    let (trials, _pause) = (listed.copy()?, CollectorPause::for_objects(py, facts.len()));
    for facts in facts {
        let trial = facts.build(&tree.0, &names[facts.record.action.index()])?;
        trials.set_item(trial.getattr(pyo3::intern!(py, "trial_id"))?, trial)?;
    }
    if !running {
        tree.0.keep_listed_trials(&trials)?;
    }
    Ok(trials)
}

#[pyfunction]
pub fn find_trial<'py>(
    py: Python<'py>,
    tree: &Tree,
    trial_id: &str,
    running: bool,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    let listed = tree.0.listed_trials(py)?.filter(|_| !running);
    if let Some(trial) = listed.map(|it| it.get_item(trial_id)).transpose()?.flatten() {
        return Ok(Some(trial));
    }
    let found = tree.0.write(py, |engine, _| {
        let facts = engine.trials().find(trial_id).map(|trial| Facts::of(engine, trial));
        Ok(facts.filter(|facts| (facts.record.status == Status::Running) == running).map(|facts| {
            let name = PyString::new(py, engine.actions().name(facts.record.action));
            (facts, name)
        }))
    })?;
    found.map(|(facts, name)| facts.build(&tree.0, &name)).transpose()
}

#[pyfunction]
pub fn discarded_results<'py>(py: Python<'py>, tree: &Tree) -> PyResult<Bound<'py, PyDict>> {
    let discards: Vec<_> = tree.0.read(py, |engine, place| {
        let discards = &engine.history().discards()[..place.mark.discards as usize];
        discards.iter().map(|&(trial, score)| (engine.trials().id(trial), score)).collect()
    });
    let results = PyDict::new(py);
    for ((id, score), state) in discards.into_iter().zip(tree.0.discarded(py)?) {
        results.set_item(id_text(py, id), (state, score))?;
    }
    Ok(results)
}

#[pyfunction]
pub fn queue_is_filled(py: Python<'_>, tree: &Tree) -> PyResult<bool> {
    tree.0.write(py, |engine, _| Ok(engine.queue().is_filled()))
}

/// For each planned action, a node for each slot still to fill.
#[pyfunction]
pub fn queued_nodes<'py>(tree: &Bound<'py, Tree>) -> PyResult<Bound<'py, PyDict>> {
    let py = tree.py();
    let (entries, names) = tree
        .get()
        .0
        .write(py, |engine, _| Ok((engine.queue().entries().to_vec(), action_names(py, engine))))?;
    let queued = PyDict::new(py);
    for slots in entries.into_iter().map(|entry| entry.open) {
        let nodes =
            queued.set_default_with_result(&names[slots.action.index()], PyList::empty(py))?.1;
        nodes
            .call_method1("extend", (Node::views(tree, (0..slots.count).map(|_| slots.node))?,))?;
    }
    Ok(queued)
}

/// Every action seen so far, with its scores in creation order.
#[pyfunction]
pub fn scores_by_action<'py>(py: Python<'py>, tree: &Tree) -> PyResult<Bound<'py, PyDict>> {
    let (names, scores) = tree.0.read(py, |engine, place| {
        let mut scores = vec![Vec::new(); place.mark.actions as usize];
        for node in (1..place.mark.nodes).map(NodeId) {
            if let Some(action) = engine.tree().action(node) {
                scores[action.index()].push(engine.tree().score(node));
            }
        }
        (action_names(py, engine), scores)
    });
    names.into_iter().zip(scores).into_py_dict(py)
}

fn measure(
    py: Python<'_>,
    tree: &Tree,
    key: &str,
    nodes: std::ops::Range<u32>,
) -> PyResult<Vec<(i64, f64)>> {
    tree.0.write(py, |engine, _| {
        let (metrics, measure) = engine.metrics();
        let Some(metric) = metrics.iter().position(|metric| metric.key == key) else {
            return Ok(Vec::new());
        };
        Ok(nodes
            .map(NodeId)
            .filter_map(|node| Some((node.expand_idx(), measure(metric, node)?)))
            .collect())
    })
}

/// One of the policy's figures at one node, or `None` where there is no such node or figure.
#[pyfunction]
pub fn metric(py: Python<'_>, tree: &Tree, key: &str, expand_idx: i64) -> PyResult<Option<f64>> {
    let Ok(node) = tree.node_id(expand_idx) else { return Ok(None) };
    Ok(measure(py, tree, key, node.0..node.0 + 1)?.pop().map(|(_, value)| value))
}

#[pyfunction]
pub fn metric_by_node<'py>(
    py: Python<'py>,
    tree: &Tree,
    key: &str,
) -> PyResult<Bound<'py, PyDict>> {
    measure(py, tree, key, 0..tree.0.size())?.into_py_dict(py)
}
