//! A search's calls: their records, and their totals by action.

use std::borrow::Cow;

use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};
use treequest_core::calls::{self, Details, Purpose, Receipt, SCORING_ACTION};
use treequest_core::codec::Settings;
use treequest_core::{CallIndex, Engine, NodeId};

use crate::errors::to_python;
use crate::handle::Handle;
use crate::tree::Tree;

type Text<'py> = Option<Bound<'py, PyString>>;

/// From the tuple that `treequest.calls.receipt` makes, or from `None`.
pub fn receipt_from(fields: Option<&Bound<'_, PyAny>>, seconds: Option<f64>) -> PyResult<Receipt> {
    let Some(fields) = fields.filter(|it| !it.is_none()) else {
        return Ok(Receipt { seconds, ..Receipt::default() });
    };
    let (cost, cost_is_partial, input_tokens, output_tokens, error, answer, metrics, notes) =
        fields.extract()?;
    let text = |text: Text| text.map(|it| it.to_string_lossy().into_owned());
    let [error, answer, metrics, notes] = [error, answer, metrics, notes].map(text);
    let [answer, notes] = [answer, notes].map(|text| text.map(Into::into));
    let details = Details { error, answer, metrics, notes };
    let details = (details != Details::default()).then(|| details.into());
    Ok(Receipt { cost, cost_is_partial, input_tokens, output_tokens, seconds, details })
}

/// A copy in which the trials that were told outside the runner have records too, if any lack one.
pub fn with_told_trials(engine: &Engine) -> PyResult<Option<Engine>> {
    if engine.unrecorded_trials().is_empty() {
        return Ok(None);
    }
    let mut copy = engine.replay(engine.config(), engine.mark()).map_err(to_python)?;
    copy.record_told_trials().map_err(to_python)?;
    Ok(Some(copy))
}

fn record_count(engine: &Engine) -> u32 {
    engine.calls().record_number(CallIndex(engine.mark().calls))
}

/// A tree to read records from, which is `tree` itself unless some are missing, and their number.
#[pyfunction]
pub fn recorded<'py>(tree: &Bound<'py, Tree>) -> PyResult<(Bound<'py, Tree>, u32)> {
    let py = tree.py();
    let (copy, count) = tree
        .get()
        .0
        .write(py, |engine, _| Ok((with_told_trials(engine)?, record_count(engine))))?;
    let Some(copy) = copy else { return Ok((tree.clone(), count)) };
    let (settings, count) =
        (Settings { config: copy.config().clone(), stream: None }, record_count(&copy));
    Ok((Bound::new(py, Tree(Handle::new(py, copy, settings)?))?, count))
}

/// The fields of `CallRecord` for the calls from `start` to `stop`, with JSON left as text.
#[pyfunction]
pub fn call_rows<'py>(
    py: Python<'py>,
    tree: &Tree,
    start: u32,
    stop: u32,
) -> PyResult<Bound<'py, PyList>> {
    let (rows, names): (Vec<_>, _) = tree.0.write(py, |engine, _| {
        let calls = engine.calls();
        let rows = (start..stop).zip(calls.records_from(start)).map(|(number, call)| {
            let scoring = calls.scoring_receipt(call).map(|it| (it.cost, it.seconds));
            let outcome = calls.outcome(call).map(Cow::into_owned);
            let (cost, seconds) = scoring.unwrap_or_default();
            let scorer = calls.scorings(call).next().map_or(call, |end| end.call);
            (number, *calls.start(call), outcome, (cost, seconds, calls.example_of(scorer)))
        });
        Ok((rows.collect(), crate::views::action_names(py, engine)))
    })?;
    let rows = rows.into_iter().map(|(number, start, end, scoring)| {
        let status = end.as_ref().map_or("running", |it| it.status.name());
        let (score, node, ended_at, receipt) =
            end.map(|it| (it.score, it.node, Some(it.at), it.receipt)).unwrap_or_default();
        let Details { error, answer, metrics, notes } = *receipt.details.unwrap_or_default();
        let [answer, notes] = [answer, notes].map(|text| Some(PyString::new(py, &text?.read())));
        let kind = if start.purpose.is_proposal() { "generate" } else { "measure" };
        let action = match start.purpose {
            Purpose::Score(role) => PyString::intern(py, role.name()),
            _ => names[start.action.index()].clone(),
        };
        let seconds_since_1970 = |at: u64| at as f64 / 1e6;
        (
            (number, kind, action, start.parent.expand_idx()),
            (node.map(NodeId::expand_idx), status, score, receipt.cost),
            (receipt.input_tokens, receipt.output_tokens, receipt.seconds),
            (seconds_since_1970(start.at), ended_at.map(seconds_since_1970), error, answer),
            metrics,
            notes,
            scoring,
        )
    });
    PyList::new(py, rows)
}

/// The number of the call that made a node.
#[pyfunction]
pub fn call_of_node(py: Python<'_>, tree: &Tree, expand_idx: i64) -> PyResult<Option<u32>> {
    let node = tree.node_id(expand_idx)?;
    Ok(tree.0.read(py, |engine, place| {
        let call = engine.calls().maker(node).filter(|call| call.0 < place.mark.calls);
        call.map(|call| engine.calls().record_number(call))
    }))
}

/// The calls whose answers await their first score.
#[pyfunction]
pub fn waiting_calls(py: Python<'_>, tree: &Tree) -> PyResult<Vec<u32>> {
    tree.0.inspect(py, |engine| engine.calls().waiting().iter().map(|call| call.0).collect())
}

#[pyclass(frozen, get_all, module = "treequest._core")]
pub struct Account {
    action: String,
    /// Those that count against a budget, the running ones included.
    calls: u32,
    running: u32,
    answers: u32,
    unscored: u32,
    /// Answers that are stored, and await their first score.
    waiting: u32,
    failures: u32,
    refused: u32,
    lost: u32,
    cost: f64,
    /// An estimate for the calls whose bill is unknown.
    pub unreported_cost: f64,
}

impl Account {
    pub fn of(action: &str, totals: &calls::Account) -> Self {
        let counted = if action == SCORING_ACTION { totals.cost_alone() } else { *totals };
        let calls::Account { running, unscored, waiting, refused, lost, cost, .. } = counted;
        Self {
            action: action.to_owned(),
            calls: counted.used(),
            running,
            answers: counted.answers - waiting,
            unscored,
            waiting,
            failures: counted.failures + counted.unscorable,
            refused,
            lost,
            cost,
            unreported_cost: totals.unreported_cost(),
        }
    }
}

/// The wait after the `attempt`-th refusal in a row, counting from one.
#[pyfunction]
#[pyo3(signature = (attempt, retry_after=None))]
pub fn backoff_seconds(attempt: u32, retry_after: Option<f64>) -> f64 {
    treequest_core::gate::backoff_seconds(attempt, retry_after)
}
