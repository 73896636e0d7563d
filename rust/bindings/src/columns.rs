//! A whole search as Python lists, one per field, for `treequest.vis`.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString};
use treequest_core::objective::scored;
use treequest_core::policy::{Metric, Unit};
use treequest_core::trials::{Status, Trial, Ulid};
use treequest_core::{ActionId, Engine, NodeId};

use crate::clock::iso_text;
use crate::tree::Tree;
use crate::trial::{id_text, status_name};
use crate::views::action_names;

struct NodeRow {
    parent: Option<NodeId>,
    depth: u32,
    score: Option<f64>,
    action: Option<ActionId>,
    /// The row of the trial that made it.
    trial: Option<usize>,
    /// The trial id that the user gave with an added node.
    label: Option<String>,
}

struct TrialRow {
    id: Ulid,
    record: Trial,
    error: Option<String>,
}

/// Finished trials in the order that they ended, then the running ones.
fn read_trials(engine: &Engine) -> Vec<TrialRow> {
    let trials = engine.trials();
    let row = |trial| {
        let record = *trials.get(trial);
        let error = (record.status == Status::Invalid).then(|| engine.history().reason(trial));
        TrialRow { id: trials.id(trial), record, error: error.flatten().map(str::to_owned) }
    };
    trials.finished(0..usize::MAX).into_iter().chain(trials.running_in_order()).map(row).collect()
}

fn read_nodes(engine: &Engine, trials: &[TrialRow]) -> Vec<NodeRow> {
    let tree = engine.tree();
    let row = |node| NodeRow {
        parent: tree.parent(node),
        depth: tree.depth(node),
        score: scored(tree.score(node)),
        action: tree.action(node),
        trial: None,
        label: engine.history().label(node).map(str::to_owned),
    };
    let mut nodes: Vec<_> = tree.nodes_from(NodeId::ROOT).map(row).collect();
    for (row, trial) in trials.iter().enumerate() {
        if let Some(node) = trial.record.node() {
            nodes[node.index()].trial = Some(row);
        }
    }
    nodes
}

fn read_metrics(engine: &mut Engine) -> Vec<(Metric, Vec<Option<f64>>)> {
    let size = engine.tree().size();
    let (metrics, measure) = engine.metrics();
    let column = |metric| (0..size).map(|node| measure(metric, NodeId(node))).collect();
    metrics.iter().enumerate().map(|(index, &metric)| (metric, column(index))).collect()
}

/// Neighbouring nodes often have the same figure, and then share its text.
fn display_values(
    py: Python<'_>,
    unit: Unit,
    values: Vec<Option<f64>>,
) -> Vec<Bound<'_, PyString>> {
    let absent = PyString::new(py, "N/A");
    let mut last = (f64::NAN, absent.clone());
    let display = |value: Option<f64>| {
        let Some(value) = value else { return absent.clone() };
        if value != last.0 {
            let text = match unit {
                Unit::Count => (value as u64).to_string(),
                Unit::Number => format!("{value:.3}"),
                Unit::Flag => if value == 0.0 { "No" } else { "Yes" }.to_owned(),
            };
            last = (value, PyString::new(py, &text));
        }
        last.1.clone()
    };
    values.into_iter().map(display).collect()
}

/// Sets one list for each name, from an expression of each row.
macro_rules! table {
    ($py:expr, $rows:expr, |$row:ident| { $($name:literal: $cell:expr,)* }) => {{
        let table = PyDict::new($py);
        $(table.set_item($name, PyList::new($py, $rows.iter().map(|$row| $cell))?)?;)*
        table
    }};
}
pub(crate) use table;

/// The nodes' states, the node and trial columns by field name, and the policy's metrics as
/// `(key, label, display values)`. All are read at one moment, and the root is the first node.
#[pyfunction]
pub fn tree_columns<'py>(py: Python<'py>, tree: &Tree) -> PyResult<Bound<'py, PyAny>> {
    let (nodes, trials, metrics, names) = tree.0.inspect(py, |engine| {
        let trials = read_trials(engine);
        (read_nodes(engine, &trials), trials, read_metrics(engine), action_names(py, engine))
    })?;
    let states = tree.0.states(py)?.get_slice(0, nodes.len());
    states.set_item(0, tree.0.state(py, NodeId::ROOT)?)?;

    let [running, complete, invalid] = [Status::Running, Status::Complete, Status::Invalid]
        .map(|status| PyString::new(py, status_name(status)));
    let root = PyString::new(py, "ROOT");
    // A node and its trial share these three strings.
    let texts: Vec<_> = (trials.iter())
        .map(|TrialRow { id, record, .. }| {
            let ended = (record.status != Status::Running).then(|| iso_text(py, record.ended_at));
            (id_text(py, *id), iso_text(py, record.asked_at), ended)
        })
        .collect();

    let node_table = table!(py, nodes, |node| {
        "parent_id": node.parent.map(NodeId::expand_idx),
        "depth": node.depth,
        "score": node.score,
        "action_from_parent": node.action.map(|action| &names[action.index()]),
        "trial_id": (node.trial.map(|row| texts[row].0.clone()))
            .or_else(|| node.label.as_ref().map(|label| PyString::new(py, label))),
        "created_at": node.trial.map(|row| &texts[row].1),
        "completed_at": node.trial.and_then(|row| texts[row].2.as_ref()),
        "status": node.parent.map_or(Some(&root), |_| node.trial.map(|_| &complete)),
    });
    let trial_table = table!(py, texts, |text| {
        "trial_id": &text.0,
        "created_at": &text.1,
        "completed_at": &text.2,
    });
    let outcomes = table!(py, trials, |trial| {
        "node_to_expand": trial.record.parent.expand_idx(),
        "action": &names[trial.record.action.index()],
        "score": trial.record.node().and_then(|node| nodes[node.index()].score),
        "trial_status": match trial.record.status {
            Status::Running => &running,
            Status::Complete => &complete,
            Status::Invalid => &invalid,
        },
        "error": &trial.error,
    });
    trial_table.update(outcomes.as_mapping())?;

    let metrics: Vec<_> = (metrics.into_iter())
        .map(|(metric, values)| (metric.key, metric.label, display_values(py, metric.unit, values)))
        .collect();
    Ok((states, node_table, trial_table, metrics).into_pyobject(py)?.into_any())
}
