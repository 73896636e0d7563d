//! What the read-only views of a state read: trials, the queue and the policy's figures.

use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyList, PyString};
use treequest_core::objective::scored;
use treequest_core::trials::{Status, Trials};
use treequest_core::{Engine, NodeId, TrialIndex};

use crate::node::Node;
use crate::options::Options;
use crate::pressure::CollectorPause;
use crate::tree::Tree;
use crate::trial::{TrialFields, id_text};

pub fn action_names<'py>(py: Python<'py>, engine: &Engine) -> Vec<Bound<'py, PyString>> {
    engine.actions().names().iter().map(|name| PyString::new(py, name)).collect()
}

/// The options that the tree was last continued with.
#[pyfunction]
pub fn tree_options(py: Python<'_>, tree: &Tree) -> Options {
    let config = tree.0.read(py, |_, place| place.settings.config.clone());
    Options { config, stream: None, minimize: None, score_range: None }
}

#[pyfunction]
pub fn count_trials(py: Python<'_>, tree: &Tree, running: bool) -> PyResult<usize> {
    tree.0.inspect(py, |engine| {
        let in_flight = engine.trials().running().len();
        if running { in_flight } else { engine.trials().count() as usize - in_flight }
    })
}

fn build_trials<'py>(
    py: Python<'py>,
    tree: &Tree,
    choose: impl FnOnce(&Trials) -> Vec<TrialIndex>,
) -> PyResult<Bound<'py, PyList>> {
    let (trial_fields, names) = tree.0.inspect(py, |engine| {
        let trial_fields =
            choose(engine.trials()).into_iter().map(|trial| TrialFields::of(engine, trial));
        (trial_fields.collect::<Vec<_>>(), action_names(py, engine))
    })?;
    let (trials, _pause) = (PyList::empty(py), CollectorPause::for_objects(py, trial_fields.len()));
    for trial_fields in trial_fields {
        trials.append(trial_fields.build(&tree.0, &names[trial_fields.record.action.index()])?)?;
    }
    Ok(trials)
}

/// In the order asked.
#[pyfunction]
pub fn running_trials<'py>(py: Python<'py>, tree: &Tree) -> PyResult<Bound<'py, PyList>> {
    build_trials(py, tree, Trials::running_in_order)
}

/// A slice of the finished trials, in the order that they ended.
/// A finished trial never changes, so those that are listed from the start are built once.
#[pyfunction]
pub fn finished_trials<'py>(
    py: Python<'py>,
    tree: &Tree,
    start: usize,
    stop: usize,
) -> PyResult<Bound<'py, PyList>> {
    let listed = tree.0.listed_trials(py)?;
    let known = listed.len();
    if start > known {
        return build_trials(py, tree, |trials| trials.finished(start..stop));
    }
    if stop > known {
        let more = build_trials(py, tree, |trials| trials.finished(known..stop))?;
        // This replaces any that another thread has listed meanwhile.
        listed.set_slice(known, known + more.len(), &more)?;
    }
    Ok(listed.get_slice(start, stop))
}

#[pyfunction]
pub fn find_trial<'py>(
    py: Python<'py>,
    tree: &Tree,
    trial_id: &str,
    running: bool,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    let found = tree.0.inspect(py, |engine| {
        let trial_fields =
            engine.trials().find(trial_id).map(|trial| TrialFields::of(engine, trial));
        trial_fields
            .filter(|trial_fields| (trial_fields.record.status == Status::Running) == running)
            .map(|trial_fields| {
                let name = PyString::new(py, engine.actions().name(trial_fields.record.action));
                (trial_fields, name)
            })
    })?;
    found.map(|(trial_fields, name)| trial_fields.build(&tree.0, &name)).transpose()
}

#[pyfunction]
pub fn discarded_results<'py>(py: Python<'py>, tree: &Tree) -> PyResult<Bound<'py, PyDict>> {
    let discards: Vec<_> = tree.0.read(py, |engine, place| {
        let discards = &engine.history().discards()[..place.mark.discards as usize];
        discards.iter().map(|&(trial, score)| (engine.trials().id(trial), scored(score))).collect()
    });
    let results = PyDict::new(py);
    for ((id, score), state) in discards.into_iter().zip(tree.0.discarded(py)?) {
        results.set_item(id_text(py, id), (state, score))?;
    }
    Ok(results)
}

#[pyfunction]
pub fn queue_is_filled(py: Python<'_>, tree: &Tree) -> PyResult<bool> {
    tree.0.inspect(py, |engine| engine.queue().is_filled())
}

/// For each planned action, a node for each slot still to fill.
#[pyfunction]
pub fn queued_nodes<'py>(tree: &Bound<'py, Tree>) -> PyResult<Bound<'py, PyDict>> {
    let py = tree.py();
    let (entries, names) = tree
        .get()
        .0
        .inspect(py, |engine| (engine.queue().entries().to_vec(), action_names(py, engine)))?;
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
                scores[action.index()].extend(scored(engine.tree().score(node)));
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
    tree.0.inspect(py, |engine| {
        let (metrics, measure) = engine.metrics();
        let Some(metric) = metrics.iter().position(|metric| metric.key == key) else {
            return Vec::new();
        };
        nodes
            .map(NodeId)
            .filter_map(|node| Some((node.expand_idx(), measure(metric, node)?)))
            .collect()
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
