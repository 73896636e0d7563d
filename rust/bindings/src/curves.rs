//! The curves of datasets, experiments and benchmarks.

use std::collections::BTreeSet;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use treequest_core::NodeId;
use treequest_core::curves::{self, Changes, Curve, Measure, Order, Repeats, Track};
use treequest_core::summary::value_if_missing;

use crate::summary::read_records;
use crate::tree::Tree;

/// By algorithm, then by problem, then by seed.
type Trees<'py> = Vec<Vec<Vec<Bound<'py, Tree>>>>;

/// The names of the metrics that answers have.
#[pyfunction]
pub fn metric_names(trees: Vec<Bound<'_, Tree>>) -> PyResult<Vec<String>> {
    let mut names = BTreeSet::new();
    for tree in &trees {
        read_records(tree, |engine| {
            let answers = engine.calls().ends().iter().filter(|end| end.status.is_answer());
            let details = answers.filter_map(|end| end.receipt.details.as_deref());
            names.extend(details.flat_map(|details| curves::metrics(details).into_keys()));
        })?;
    }
    Ok(names.into_iter().collect())
}

/// For each algorithm, fields of `Curve`, with no more than about `most_points` rows.
#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "they are the keywords of one Python call")]
pub fn mean_curves<'py>(
    py: Python<'py>,
    trees: Trees<'py>,
    in_step: bool,
    metric: Option<&str>,
    top: usize,
    lower_is_better: bool,
    missing: Option<f64>,
    most_points: Option<usize>,
) -> PyResult<Vec<Bound<'py, PyDict>>> {
    if trees.iter().any(|problems| problems.is_empty() || problems.iter().any(Vec::is_empty)) {
        return Err(PyValueError::new_err("the algorithms have no problem in common"));
    }
    let measure = metric.map_or(Measure::Score, |name| Measure::Metric { name, top });
    let track = |tree| read_records(tree, |engine| Track::of(engine, measure));
    let tracks: Vec<Vec<Repeats>> = trees
        .iter()
        .map(|problems| problems.iter().map(|seeds| seeds.iter().map(track).collect()).collect())
        .collect::<PyResult<_>>()?;
    let steps = tracks.iter().flatten().flatten().flat_map(|track| &track.0);
    let values = steps.filter_map(|step| step.value);
    if let Some(name) = metric.filter(|_| values.clone().next().is_none()) {
        let names = metric_names(trees.concat().concat())?;
        if !names.iter().any(|known| known == name) {
            let message = format!("no scored answer has the metric '{name}', only {names:?}");
            return Err(PyValueError::new_err(message));
        }
    }
    let worst = || value_if_missing(values, lower_is_better);
    let missing = missing.or_else(worst).unwrap_or(f64::NAN);
    let order = if in_step { Order::InStep } else { Order::AsRun };
    let all: Vec<Curve> = tracks.iter().map(|it| Curve::of(it, order, missing)).collect();

    let sign = if lower_is_better { -1.0 } else { 1.0 };
    let merits = all.iter().map(|curve| (curve, sign * curve.mean[curve.mean.len() - 1]));
    let leader = treequest_core::stats::first_max(merits).map(|(curve, _)| curve);
    let convert = |curve: &Curve| {
        let last = curve.mean.len() - 1;
        let stride = most_points.map_or(1, |most| last.div_ceil(most.max(1)).max(1));
        let calls: Vec<usize> = (0..last).step_by(stride).chain([last]).collect();
        let fields = PyDict::new(py);
        let columns = [("cost", &curve.cost), ("mean", &curve.mean), ("margin", &curve.margin)];
        for (name, column) in columns {
            let kept: Vec<f64> = calls.iter().filter_map(|&it| column.get(it).copied()).collect();
            fields.set_item(name, kept)?;
        }
        fields.set_item("calls", calls)?;
        let rival = leader.filter(|&leader| !std::ptr::eq(leader, curve));
        let (difference, margin) = rival.map(|rival| curve.difference(rival)).unzip();
        fields.set_item("against_best", difference)?;
        fields.set_item("against_best_margin", margin.flatten())?;
        Ok(fields)
    };
    all.iter().map(convert).collect()
}

/// `(point, score, node)` for each change of a search's chosen answer. A point is a call, or an
/// equal part of `money`.
#[pyfunction]
pub fn chosen_answers(
    tree: &Bound<'_, Tree>,
    points: usize,
    money: Option<f64>,
) -> PyResult<Vec<(usize, f64, Option<i64>)>> {
    let changes = read_records(tree, |it| Track::of(it, Measure::Score).changes(points, money))?;
    let row = |(point, step): (usize, curves::Step)| {
        Some((point, step.value?, step.node.map(NodeId::expand_idx)))
    };
    Ok(changes.into_iter().filter_map(row).collect())
}

/// For each algorithm, the mean of its searches' results at each point, and the margins.
#[pyfunction]
pub fn mean_results(
    algorithms: Vec<Vec<Changes>>,
    points: usize,
    lower_is_better: bool,
) -> PyResult<Vec<(Vec<f64>, Vec<f64>)>> {
    if algorithms.iter().any(Vec::is_empty) {
        return Err(PyValueError::new_err("each algorithm needs at least one search"));
    }
    Ok(curves::mean_results(&algorithms, points, lower_is_better))
}

/// `(problem, call)` for every call of these searches, in the order that they started.
#[pyfunction]
pub fn call_order(trees: Vec<Bound<'_, Tree>>) -> PyResult<Vec<(usize, usize)>> {
    let mut calls = Vec::new();
    for (problem, tree) in trees.iter().enumerate() {
        read_records(tree, |engine| {
            let starts = engine.calls().records_from(0).map(|call| engine.calls().start(call).at);
            calls.extend(starts.enumerate().map(|(number, at)| (at, number, problem)));
        })?;
    }
    calls.sort_unstable();
    Ok(calls.into_iter().map(|(_, call, problem)| (problem, call)).collect())
}
