//! What a page shows of a search from some point on, so that a live one gets only what is new.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};
use treequest_core::calls::{CallEnd, CallStart, CallStatus, Details, Purpose, Receipt};
use treequest_core::objective::scored;
use treequest_core::{CallIndex, Engine, NodeId};

use crate::calls::with_told_trials;
use crate::columns::table;
use crate::packing::LongText;
use crate::tree::Tree;
use crate::views::action_names;

/// The nodes from row `first_row` on. The root is row 0, and its parent is -1.
#[pyfunction]
pub fn shape_columns<'py>(
    py: Python<'py>,
    tree: &Tree,
    first_row: u32,
) -> PyResult<Bound<'py, PyDict>> {
    let (nodes, names) = tree.0.inspect(py, |engine| {
        let tree = engine.tree();
        let row = |node| (node, tree.parent(node), tree.score(node), tree.action(node));
        (tree.nodes_from(NodeId(first_row)).map(row).collect::<Vec<_>>(), action_names(py, engine))
    })?;
    let columns = table!(py, nodes, |node| {
        "id": node.0.expand_idx(),
        "parent": node.1.map_or(-1, |parent| i64::from(parent.0)),
        "score": node.1.and(scored(node.2)),
        "action": node.3.map(|action| &names[action.index()]),
    });
    let first_row = first_row as usize;
    let states = tree.0.states(py)?.get_slice(first_row, first_row + nodes.len());
    if first_row == 0 {
        states.set_item(0, tree.0.state(py, NodeId::ROOT)?)?;
    }
    for (row, state) in states.iter().enumerate().filter(|it| it.1.is_instance_of::<LongText>()) {
        states.set_item(row, state.str()?)?;
    }
    columns.set_item("state_repr", states)?;
    Ok(columns)
}

/// What can change in a node that a page already has, for every node: its estimate, if any node
/// was measured again, and its score, if any was retired.
#[pyfunction]
pub fn estimate_columns<'py>(py: Python<'py>, tree: &Tree) -> PyResult<Bound<'py, PyDict>> {
    let (estimates, scores): (Vec<_>, Vec<_>) = tree.0.read(py, |engine, place| {
        let mark = place.mark;
        let all_if = |count: u32| (0..if count > 0 { mark.nodes } else { 0 }).map(NodeId);
        let estimates = all_if(mark.measurements).map(|node| (node, engine.estimate(mark, node)));
        let estimates = estimates.collect();
        let score = |node| (node, engine.tree().score(node), engine.history().lacks_score(node));
        (estimates, all_if(mark.retirements).map(score).collect())
    });
    let columns = PyDict::new(py);
    if !estimates.is_empty() {
        let measured = table!(py, estimates, |row| {
            "estimate": row.1.score.filter(|_| row.0 != NodeId::ROOT),
            "error": row.1.error,
            "measurements": row.1.measurements,
        });
        columns.update(measured.as_mapping())?;
        if let Some(examples) = crate::examples::scores_by_node(py, tree) {
            columns.set_item("examples", examples)?;
        }
    }
    if !scores.is_empty() {
        let revised = table!(py, scores, |row| {
            "score": scored(row.1).filter(|_| row.0 != NodeId::ROOT),
            "retired": row.2,
        });
        columns.update(revised.as_mapping())?;
    }
    Ok(columns)
}

/// It changes when scores are retired, and again when they have all been replaced. A page must
/// then be sent whole, since its nodes' feedback is out of date.
#[pyfunction]
pub fn scores_version(py: Python<'_>, tree: &Tree) -> u32 {
    tree.0.read(py, |engine, place| {
        2 * place.mark.retirements + u32::from(engine.history().lacking_scores().is_empty())
    })
}

/// A call that made no node.
struct OtherCall {
    call: CallIndex,
    start: CallStart,
    end: Option<CallEnd>,
    /// The row of the last node made before it ended.
    after: u32,
}

/// What is on record of a node. A starting solution has no call, but its scorer may have notes.
#[derive(Default)]
struct Made {
    call: Option<CallIndex>,
    /// Of both stages.
    receipt: Receipt,
    scoring: Receipt,
}

struct Recorded {
    /// By node.
    makers: Vec<Made>,
    others: Vec<OtherCall>,
    end_count: usize,
}

fn read_calls(engine: &Engine, first_row: u32, first_end: usize) -> Recorded {
    let calls = engine.calls();
    let numbered = |call| CallIndex(calls.record_number(call));
    let maker = |node| {
        let call = calls.maker(node);
        let outcome = call.and_then(|call| calls.outcome(call));
        let mut receipt = outcome.map(|end| end.into_owned().receipt).unwrap_or_default();
        if engine.history().was_retired(node) {
            receipt.details = calls.details(node).map(Box::new);
        }
        let scoring = call.and_then(|call| calls.scoring_receipt(call)).unwrap_or_default();
        Made { call: call.map(numbered), receipt, scoring: Receipt { details: None, ..scoring } }
    };
    let makers = engine.tree().nodes_from(NodeId(first_row)).map(maker).collect();
    let (mut others, mut after) = (Vec::new(), first_row.saturating_sub(1));
    for end in calls.ends().iter().skip(first_end).filter_map(|end| calls.outcome_of(end)) {
        let (call, start) = (numbered(end.call), *calls.start(end.call));
        match end.node {
            Some(node) => after = after.max(node.0),
            None => others.push(OtherCall { call, start, end: Some(end.into_owned()), after }),
        }
    }
    let is_budgeted = |call| !matches!(calls.start(call).purpose, Purpose::Score(_));
    let running = calls.all().rev().filter(|&call| calls.end(call).is_none() && is_budgeted(call));
    let running = running.take(calls.total().running as usize);
    // An answer on which the scorer has failed is among the ended calls.
    let waiting = calls.waiting().into_iter().filter_map(|call| calls.outcome(call));
    let waiting = waiting.filter(|end| end.status == CallStatus::Waiting);
    let waiting = waiting.map(|end| (end.call, Some(end.into_owned())));
    for (call, end) in running.map(|call| (call, None)).chain(waiting) {
        others.push(OtherCall { call: numbered(call), start: *calls.start(call), end, after });
    }
    Recorded { makers, others, end_count: calls.ends().len() }
}

fn details(receipt: &Receipt) -> Option<&Details> {
    receipt.details.as_deref()
}

type RecordColumns<'py> = (Bound<'py, PyDict>, Bound<'py, PyList>, Bound<'py, PyList>, usize);

/// From each node's record, the columns that hold anything. Then the calls that made no node: those
/// that ended, from the `first_end`-th end on, and those that run or wait. Last, the number of ends.
#[pyfunction]
pub fn record_columns<'py>(
    py: Python<'py>,
    tree: &Tree,
    first_row: u32,
    first_end: usize,
) -> PyResult<RecordColumns<'py>> {
    let (Recorded { makers, others, end_count }, names) = tree.0.inspect(py, |engine| {
        let copy = with_told_trials(engine)?;
        let recorded = read_calls(copy.as_ref().unwrap_or(engine), first_row, first_end);
        PyResult::Ok((recorded, action_names(py, engine)))
    })??;
    let columns = table!(py, makers, |made| { "call": made.call.map(|call| call.0), });
    macro_rules! add_if_any {
        ($part:ident, $($name:literal: $cell:expr,)*) => {$(
            let cells = || makers.iter().map(|made| &made.$part).map($cell);
            if cells().any(|cell| cell.is_some()) {
                columns.set_item($name, PyList::new(py, cells())?)?;
            }
        )*};
    }
    add_if_any! {
        scoring,
        "score_cost": |it| it.cost,
        "score_seconds": |it| it.seconds,
    }
    add_if_any! {
        receipt,
        "cost": |it| it.cost,
        "input_tokens": |it| Some(it.input_tokens).filter(|&count| count > 0),
        "output_tokens": |it| Some(it.output_tokens).filter(|&count| count > 0),
        "seconds": |it| it.seconds,
        "metrics": |it| details(it)?.metrics.as_deref(),
        "notes": |it| Some(details(it)?.notes.as_ref()?.read()),
    }

    let (ended, running) = (PyList::empty(py), PyList::empty(py));
    for OtherCall { call, start, end, after } in &others {
        let status = match &end {
            Some(end) if matches!(end.status, CallStatus::Ok | CallStatus::Unscored) => "answered",
            Some(end) => end.status.name(),
            None => "running",
        };
        let (fields, receipt) = (PyDict::new(py), end.as_ref().map(|end| &end.receipt));
        fields.set_item("call", call.0)?;
        fields.set_item("after", after)?;
        fields.set_item("parent", start.parent.expand_idx())?;
        fields.set_item("action", &names[start.action.index()])?;
        fields.set_item("status", status)?;
        fields.set_item("cost", receipt.and_then(|it| it.cost))?;
        fields.set_item("error", receipt.and_then(|it| details(it)?.error.as_deref()))?;
        fields.set_item("is_scoring", matches!(start.purpose, Purpose::Score(_)))?;
        if matches!(status, "running" | "waiting") { &running } else { &ended }.append(fields)?;
    }
    Ok((columns, ended, running, end_count))
}

/// Whether the runner has made any of its calls.
#[pyfunction]
pub fn has_calls(py: Python<'_>, tree: &Tree) -> bool {
    tree.0.read(py, |_, place| place.mark.calls > 0)
}
