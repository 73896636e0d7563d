//! Writes a search as a record that `Replay` reads.

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use crate::calls::{CallStatus, Purpose};
use crate::engine::{Engine, Estimate};
use crate::ids::NodeId;
use crate::objective::scored;
use crate::stats::Moments;
use crate::summary::author;

/// With fewer, the size of the noise is left to the estimates.
const FEWEST_REPEATS: f64 = 5.0;

/// A starting solution: its row, and its first score, turned so that higher is better.
pub type Start = (usize, Option<f64>);

/// The record has a row for each node and each failed call. In a noisy search a node's score is
/// its estimate, since first scores would pass their luck off as quality.
pub fn record_of(engine: &mut Engine) -> (String, Vec<Start>) {
    let (mark, objective) = (engine.mark(), *engine.tree().objective());
    let nodes: Vec<NodeId> = engine.tree().nodes_from(NodeId(1)).collect();
    let estimates: Vec<_> = nodes.iter().map(|&node| engine.estimate(mark, node)).collect();
    let (tree, calls, names) = (engine.tree(), engine.calls(), engine.actions().names());
    let label = |name: &str| format!("{name}:call");
    let action_of = |node| author(engine, node);
    // With no draft on record, the children of the starting solutions stand in for drafts.
    let has_drafts = nodes.iter().any(|&node| tree.depth(node) == 1 && action_of(node).is_some());

    let (mut rows, mut start) = (Vec::new(), Vec::new());
    for (&node, estimate) in nodes.iter().zip(&estimates) {
        let label = match action_of(node) {
            Some(action) => label(&names[action.index()]),
            None if tree.depth(node) > 1 => label("added"),
            None => {
                start.push((rows.len(), scored(tree.score(node)).map(|it| objective.merit(it))));
                if has_drafts { "migrant" } else { "seed" }.to_owned()
            }
        };
        let parent = tree.parent(node).unwrap_or(NodeId::ROOT).expand_idx();
        let merit = estimate.score.map(|score| objective.merit(score));
        let cost = calls.maker(node).and_then(|call| calls.outcome(call)?.receipt.cost);
        rows.push(json!([parent, label, merit, cost, null, null]));
    }

    let ends_of = |is_wanted: fn(Purpose) -> bool| {
        let wanted = calls.all().filter(move |&call| is_wanted(calls.start(call).purpose));
        wanted.filter_map(|call| calls.outcome(call))
    };
    // A call that failed was paid for too, and replays as a crash.
    for end in ends_of(Purpose::is_proposal) {
        if matches!(end.status, CallStatus::Failed | CallStatus::TimedOut) && end.node.is_none() {
            let start = calls.start(end.call);
            let label = label(&names[start.action.index()]);
            rows.push(json!([
                start.parent.expand_idx(),
                label,
                null,
                end.receipt.cost,
                null,
                null
            ]));
        }
    }

    let deviations = deviations(engine, &estimates);
    let mut noise = Value::Null;
    if deviations.iter().any(|&deviation| deviation > 0.0) {
        let repeated =
            calls.measurements().iter().filter_map(|it| Some(objective.merit(it.score?)));
        let seen = nodes.iter().filter_map(|&node| tree.merit(node)).chain(repeated);
        let range = seen.fold((f64::MAX, f64::MIN), |all, it| (all.0.min(it), all.1.max(it)));
        let costs: Moments =
            ends_of(Purpose::is_repeat).filter_map(|end| end.receipt.cost).collect();
        noise = json!({"deviations": deviations, "range": range, "cost": costs.mean});
    }
    (json!({"runs": [{"nodes": rows}], "keep_actions": true, "noise": noise}).to_string(), start)
}

/// By row, the standard deviation of one score. The estimates' errors say where the noise is
/// larger, but they are cautious, so its size is taken from how repeats differ.
fn deviations(engine: &Engine, estimates: &[Estimate]) -> Vec<f64> {
    let of_one = |it: &Estimate| it.error.unwrap_or(0.0) * (it.measurements as f64 + 1.0).sqrt();
    let cautious: Vec<f64> = estimates.iter().map(of_one).collect();
    let (mut latest, mut squares) = (FxHashMap::default(), Moments::default());
    // First scores are left out, since a node is measured again when its first was lucky.
    for measurement in engine.calls().measurements() {
        let Some(score) = measurement.score else { continue };
        let deviation = cautious[measurement.node.index() - 1];
        if let Some(before) = latest.insert(measurement.node, score).filter(|_| deviation > 0.0) {
            squares.merge(&Moments::of(((score - before) / deviation).powi(2) / 2.0));
        }
    }
    let scale = if squares.count < FEWEST_REPEATS { 1.0 } else { squares.mean.sqrt() };
    cautious.into_iter().map(|deviation| deviation * scale).collect()
}
