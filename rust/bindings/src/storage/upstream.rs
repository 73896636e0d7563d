//! Writes the history of a search that treequest 0.2 or 0.3 pickled, from its nodes and trials.

use std::collections::{HashMap, HashSet, VecDeque};

use pyo3::prelude::*;
use pyo3::types::PyDict;
use treequest_core::codec::Settings;
use treequest_core::queue::Slots;
use treequest_core::trials::Micros;
use treequest_core::{Engine, Error, Event, NodeId, Result, TrialIndex};

use crate::errors::to_python;
use crate::handle::Handle;
use crate::options::Options;
use crate::tree::Tree;

#[derive(FromPyObject)]
pub struct OldNode {
    #[pyo3(from_py_with = id_of_node)]
    parent: NodeId,
    score: f64,
    trial_id: Option<String>,
}

#[derive(FromPyObject)]
pub struct OldTrial {
    trial_id: String,
    #[pyo3(from_py_with = id_of_number)]
    node_to_expand: NodeId,
    action: String,
    score: Option<f64>,
    trial_status: String,
    #[pyo3(from_py_with = micros)]
    created_at: Option<Micros>,
    #[pyo3(from_py_with = micros)]
    completed_at: Option<Micros>,
}

/// Python numbers the root -1, and the core 0.
fn id_of_number(number: &Bound<'_, PyAny>) -> PyResult<NodeId> {
    Ok(NodeId(number.add(1)?.extract()?))
}

fn id_of_node(node: &Bound<'_, PyAny>) -> PyResult<NodeId> {
    id_of_number(&node.getattr("expand_idx")?)
}

fn micros(iso_text: &Bound<'_, PyAny>) -> PyResult<Option<Micros>> {
    if iso_text.is_none() {
        return Ok(None);
    }
    let datetime = iso_text.py().import("datetime")?.getattr("datetime")?;
    let instant = datetime.call_method1("fromisoformat", (iso_text,))?;
    let seconds: f64 = instant.call_method0("timestamp")?.extract()?;
    Ok(Some((seconds * 1e6).round() as Micros))
}

/// Starts the trial, and returns it with the time at which it ended.
fn ask(engine: &mut Engine, old: &OldTrial) -> Result<(TrialIndex, Micros)> {
    let trial = TrialIndex(engine.mark().trials);
    let action = engine.intern(&old.action);
    let at = old.created_at.unwrap_or_default();
    let imported_id = Some(old.trial_id.as_str().into());
    let parent = old.node_to_expand;
    engine.apply(&Event::Ask { parent, action, at, entropy: [0; 6], imported_id })?;
    Ok((trial, old.completed_at.unwrap_or(at)))
}

/// Before 0.3, a node did not name its trial. Both are in the order told, though.
fn name_trials(nodes: &mut [OldNode], finished: &[OldTrial]) {
    let named: HashSet<_> = nodes.iter().filter_map(|node| node.trial_id.clone()).collect();
    let mut alike: HashMap<_, VecDeque<_>> = HashMap::new();
    for trial in finished {
        if trial.trial_status == "COMPLETE" && !named.contains(&trial.trial_id) {
            let result = (trial.node_to_expand, trial.score.map(f64::to_bits));
            alike.entry(result).or_default().push_back(trial.trial_id.clone());
        }
    }
    for node in nodes.iter_mut().filter(|node| node.trial_id.is_none()) {
        let result = (node.parent, Some(node.score.to_bits()));
        node.trial_id = alike.get_mut(&result).and_then(VecDeque::pop_front);
    }
}

fn enter_finished(engine: &mut Engine, nodes: &[OldNode], finished: &[OldTrial]) -> Result<()> {
    let mut unused: HashMap<_, _> = finished.iter().map(|old| (&*old.trial_id, old)).collect();
    for &OldNode { parent, score, ref trial_id } in nodes {
        let label = trial_id.as_deref();
        if let Some(old) = label.and_then(|id| unused.remove(id)) {
            let (trial, at) = ask(engine, old)?;
            engine.apply(&Event::Tell { trial, score, at })?;
        } else {
            engine.apply(&Event::Add {
                parent,
                action: None,
                score,
                label: label.map(Into::into),
            })?;
        }
    }
    for old in finished.iter().filter(|old| unused.contains_key(&*old.trial_id)) {
        let (trial, at) = ask(engine, old)?;
        engine.apply(&Event::Fail { trial, reason: None, at })?;
    }
    Ok(())
}

/// `nodes` leaves out the root, and `queued` has a node for each slot, by action.
#[pyfunction]
pub fn import_tree(
    options: &Options,
    mut nodes: Vec<OldNode>,
    finished: Vec<OldTrial>,
    running: Vec<OldTrial>,
    queued: &Bound<'_, PyDict>,
) -> PyResult<Tree> {
    let damaged = |error: Error| to_python(Error::Damaged(error.to_string()));
    let mut engine = Engine::new(options.config.clone());
    name_trials(&mut nodes, &finished);
    enter_finished(&mut engine, &nodes, &finished).map_err(damaged)?;
    let mut slots = Vec::new();
    for (name, waiting) in queued {
        let waiting = waiting.try_iter()?.map(|node| id_of_node(&node?));
        for alike in waiting.collect::<PyResult<Vec<_>>>()?.chunk_by(NodeId::eq) {
            let action = engine.intern(name.extract()?);
            slots.push(Slots { node: alike[0], action, count: alike.len() as u32 });
        }
    }
    engine.apply(&Event::Plan { replace: true, slots: slots.into() }).map_err(damaged)?;
    for old in &running {
        ask(&mut engine, old).map_err(damaged)?;
    }
    let settings = Settings { config: options.config.clone(), stream: None };
    Handle::new(queued.py(), engine, settings).map(Tree)
}
