//! The calls behind `step`, `ask`, `tell` and their kin. Each takes an algorithm's state.

use std::time::{Duration, Instant};

use pyo3::exceptions::{PyRuntimeError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};
use treequest_core::calls::Receipt;
use treequest_core::codec::Settings;
use treequest_core::leaders::best_of;
use treequest_core::random::Rng;
use treequest_core::trials::Status;
use treequest_core::{
    ActionId, Config, Engine, Event, MAX_COUNT, NodeId, Objective, Told, TrialIndex,
};

use crate::chance::Chance;
use crate::clock::{now, stamp};
use crate::convert::{Answer, Offer, count, with_result};
use crate::errors::{show, to_python};
use crate::handle::{Handle, Place};
use crate::options::Options;
use crate::tree::Tree;
use crate::trial::TrialFields;

/// A batch lets other threads and signal handlers run about this often.
const YIELD_INTERVAL: Duration = Duration::from_millis(20);
const TRIALS_PER_LOCK: usize = 32;

#[pyfunction]
pub fn new_tree(options: &Options, root_state: &Bound<'_, PyAny>) -> PyResult<Tree> {
    let settings = Settings { config: options.config.clone(), stream: options.stream };
    let mut engine = Engine::new(options.config.clone());
    engine.aim(options.objective(&Objective::default())).map_err(to_python)?;
    let tree = Tree(Handle::new(root_state.py(), engine, settings)?);
    tree.0.set_state(NodeId::ROOT, root_state)?;
    Ok(tree)
}

/// What every selecting call needs, gathered before the lock is taken.
struct Request<'a, 'py> {
    options: &'a Options,
    offer: &'a Offer<'py>,
    names: &'a [&'a str],
    chance: Chance,
}

impl<'a, 'py> Request<'a, 'py> {
    #[inline]
    fn new(
        py: Python<'_>,
        handle: &Handle,
        options: &'a Options,
        offer: &'a Offer<'py>,
        names: &'a [&'a str],
    ) -> PyResult<Self> {
        Ok(Self { options, offer, names, chance: Chance::new(py, handle, options)? })
    }

    #[inline]
    fn prepare(&self, engine: &mut Engine, settings: &mut Settings) -> PyResult<()> {
        self.options.impose(engine, settings)?;
        engine.offer(self.names).map_err(to_python)
    }

    fn name(&self, engine: &Engine, action: ActionId) -> &'a Bound<'py, PyString> {
        &self.offer.0[engine.actions().place(action).unwrap_or(0)]
    }

    #[inline]
    fn ask(
        &self,
        engine: &mut Engine,
        rng: &mut Rng,
    ) -> PyResult<(TrialFields, &'a Bound<'py, PyString>)> {
        let trial = engine.ask(rng, stamp()).map_err(to_python)?;
        let trial_fields = TrialFields::of(engine, trial);
        let name = self.name(engine, trial_fields.record.action);
        Ok((trial_fields, name))
    }
}

#[pyfunction]
pub fn ask<'py>(
    state: &Bound<'py, PyAny>,
    options: &Options,
    actions: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, tree, offer) = (state.py(), Tree::of(state)?, Offer::new(actions)?);
    let (handle, names) = (&tree.get().0, offer.names()?);
    let request = Request::new(py, handle, options, &offer, &names)?;
    let (trial_fields, action) = handle.write(py, |engine, place| {
        request.prepare(engine, &mut place.settings)?;
        request.ask(engine, &mut request.chance.rng(&mut place.settings))
    })?;
    trial_fields.build(handle, action)
}

#[pyfunction]
pub fn ask_batch<'py>(
    state: &Bound<'py, PyAny>,
    options: &Options,
    batch_size: &Bound<'py, PyAny>,
    actions: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyList>> {
    let (py, tree, offer) = (state.py(), Tree::of(state)?, Offer::new(actions)?);
    let batch_size = count("batch_size", batch_size, MAX_COUNT.into())?;
    let (handle, names) = (&tree.get().0, offer.names()?);
    let request = Request::new(py, handle, options, &offer, &names)?;

    let (trials, mut started) = (PyList::empty(py), Vec::new());
    let (mut rng, mut asked, mut rested) = (None, Vec::new(), Instant::now());
    let mut fill = || loop {
        handle.write(py, |engine, place| {
            request.prepare(engine, &mut place.settings)?;
            let rng = rng.get_or_insert_with(|| request.chance.rng(&mut place.settings));
            for _ in 0..TRIALS_PER_LOCK.min(batch_size - started.len()) {
                asked.push(request.ask(engine, rng)?);
                started.push(TrialIndex(engine.trials().count() - 1));
            }
            Ok(())
        })?;
        asked.drain(..).try_for_each(|(trial_fields, action)| {
            trials.append(trial_fields.build(handle, action)?)
        })?;
        if started.len() == batch_size {
            return Ok(());
        }
        if rested.elapsed() > YIELD_INTERVAL {
            py.detach(|| ());
            py.check_signals()?;
            rested = Instant::now();
        }
    };
    let Err(error): PyResult<()> = fill() else { return Ok(trials) };
    // Nobody will see these trials, so they must not hold slots or stay running.
    handle.write(py, |engine, _| {
        started
            .iter()
            .try_for_each(|&trial| fail_trial(engine, trial, "its batch was interrupted").map(drop))
    })?;
    Err(error)
}

/// Whether the next trial would have a slot to itself, so that its result cannot be surplus.
#[pyfunction]
pub fn has_free_slot(
    state: &Bound<'_, PyAny>,
    options: &Options,
    actions: &Bound<'_, PyAny>,
) -> PyResult<bool> {
    let offer = Offer::new(actions)?;
    let request =
        Request { options, offer: &offer, names: &offer.names()?, chance: Chance::default() };
    Tree::of(state)?.get().0.write(state.py(), |engine, place| {
        request.prepare(engine, &mut place.settings)?;
        Ok(engine.has_free_slot())
    })
}

fn trial_id_text<'a>(trial_id: &'a Bound<'_, PyAny>) -> PyResult<&'a str> {
    let text = trial_id.cast::<PyString>().map_err(|_| {
        PyTypeError::new_err(format!("trial_id must be a trial's trial_id, not {}", show(trial_id)))
    })?;
    text.to_str()
}

const UNKNOWN: &str = "is not a trial of this search, so nothing changed";

/// Returns what to warn of, if anything.
#[pyfunction]
pub fn tell(
    state: &Bound<'_, PyAny>,
    options: &Options,
    trial_id: &Bound<'_, PyAny>,
    result: &Bound<'_, PyAny>,
) -> PyResult<Option<&'static str>> {
    let (py, tree, trial_id) = (state.py(), Tree::of(state)?, trial_id_text(trial_id)?);
    let handle = &tree.get().0;
    let told = Answer::new(result).and_then(|answer| {
        handle.write(py, |engine, place| {
            options.impose(engine, &mut place.settings)?;
            engine.check_score(answer.score).map_err(to_python)?;
            let Some(trial) = engine.trials().find(trial_id) else { return Ok(Some(UNKNOWN)) };
            record(handle, engine, trial, &answer)
        })
    });
    told.map_err(|error| with_result(error, result, Some(trial_id)))
}

#[inline]
fn record(
    handle: &Handle,
    engine: &mut Engine,
    trial: TrialIndex,
    answer: &Answer<'_>,
) -> PyResult<Option<&'static str>> {
    let py = answer.state.py();
    let warning = match engine.tell(trial, answer.score, now()).map_err(to_python)? {
        Told::Added(_) => handle.states(py)?.append(&answer.state).map(|()| None)?,
        Told::Discarded => {
            handle.discarded(py)?.append(&answer.state)?;
            Some("is INVALID, so its result is kept in trial_store.discarded_results")
        }
        Told::Repeated => return Ok(Some("already has a result, so nothing changed")),
    };
    if let Some(receipt) = &answer.receipt {
        engine.record_trial(trial, Receipt::clone(receipt)).map_err(to_python)?;
    }
    Ok(warning)
}

/// Returns what to warn of, if anything.
#[pyfunction]
pub fn fail(
    state: &Bound<'_, PyAny>,
    options: &Options,
    trial_id: &Bound<'_, PyAny>,
    reason: &Bound<'_, PyString>,
) -> PyResult<Option<&'static str>> {
    let (trial_id, reason) = (trial_id_text(trial_id)?, reason.to_string_lossy());
    Tree::of(state)?.get().0.write(state.py(), |engine, place| {
        options.impose(engine, &mut place.settings)?;
        let Some(trial) = engine.trials().find(trial_id) else { return Ok(Some(UNKNOWN)) };
        Ok((!fail_trial(engine, trial, &reason)?)
            .then_some("has already ended, so nothing changed"))
    })
}

/// Returns whether the trial was running.
fn fail_trial(engine: &mut Engine, trial: TrialIndex, reason: &str) -> PyResult<bool> {
    let running = engine.trials().get(trial).status == Status::Running;
    if running {
        engine
            .apply(&Event::Fail { trial, reason: Some(reason.into()), at: now() })
            .map_err(to_python)?;
    }
    Ok(running)
}

#[pyfunction]
pub fn add_result(
    state: &Bound<'_, PyAny>,
    options: &Options,
    result: &Bound<'_, PyAny>,
    parent: &Bound<'_, PyAny>,
    action: Option<&str>,
) -> PyResult<()> {
    let tree = Tree::of(state)?;
    tree.get().0.write(state.py(), |engine, place| options.impose(engine, &mut place.settings))?;
    tree.get().add(result, Tree::parent_id(&tree, parent)?, action, None, false).map(drop)
}

fn place_after(engine: &Engine, settings: &Settings) -> Place {
    Place { mark: engine.mark(), settings: settings.clone(), pending: None }
}

/// A second tree with the same contents, in constant time.
#[pyfunction]
pub fn fork(state: &Bound<'_, PyAny>) -> PyResult<Tree> {
    let (py, tree) = (state.py(), Tree::of(state)?);
    let handle = &tree.get().0;
    let ((), branch) =
        handle.branch(py, |engine, place| Ok(((), place_after(engine, &place.settings))))?;
    Handle::from_branch(branch, handle.state(py, NodeId::ROOT)?).map(Tree)
}

/// The first half of a default `step`: a forked tree that awaits `commit`, the action, and the
/// parent's state. Nothing is written yet, so a generator that raises costs no replay.
#[pyfunction]
pub fn propose<'py>(
    state: &Bound<'py, PyAny>,
    options: &Options,
    actions: &Bound<'py, PyAny>,
) -> PyResult<(Tree, Bound<'py, PyString>, Bound<'py, PyAny>)> {
    let (py, tree, offer) = (state.py(), Tree::of(state)?, Offer::new(actions)?);
    let (handle, names) = (&tree.get().0, offer.names()?);
    let request = Request::new(py, handle, options, &offer, &names)?;
    let ((parent, action), branch) = handle.branch(py, |engine, place| {
        let mut settings = place.settings.clone();
        request.prepare(engine, &mut settings)?;
        let proposal = engine.propose(&mut request.chance.rng(&mut settings)).map_err(to_python)?;
        let chosen = (proposal.parent, request.name(engine, proposal.action));
        Ok((chosen, Place { mark: engine.mark(), settings, pending: Some((proposal, stamp())) }))
    })?;
    let forked = Handle::from_branch(branch, handle.state(py, NodeId::ROOT)?)?;
    Ok((Tree(forked), action.clone(), handle.state(py, parent)?))
}

#[pyfunction]
pub fn commit(forked: &Tree, result: &Bound<'_, PyAny>) -> PyResult<()> {
    let committed = Answer::new(result).and_then(|answer| {
        forked.0.write(result.py(), |engine, place| {
            engine.check_score(answer.score).map_err(to_python)?;
            let pending = place.pending.take();
            let (proposal, stamp) =
                pending.ok_or_else(|| PyRuntimeError::new_err("nothing was proposed"))?;
            let trial = engine.start(&proposal, stamp).map_err(to_python)?;
            record(&forked.0, engine, trial, &answer).map(drop)
        })
    });
    committed.map_err(|error| with_result(error, result, None))
}

/// After a failed step, moves a seeded state's stream on, so that a retry draws afresh.
#[pyfunction]
pub fn withdraw(state: &Bound<'_, PyAny>, forked: &Tree) -> PyResult<()> {
    let stream = forked.0.read(state.py(), |_, place| place.settings.stream);
    Tree::of(state)?.get().0.read(state.py(), |_, place| place.settings.stream = stream);
    Ok(())
}

/// The best `k` pairs, or all of them if there are fewer. Any algorithm may read a bare tree.
#[pyfunction]
pub fn top_pairs<'py>(
    state: &Bound<'py, PyAny>,
    options: Option<&Options>,
    k: usize,
) -> PyResult<Bound<'py, PyList>> {
    let (py, tree) = (state.py(), Tree::of(state)?);
    let scored = tree.get().0.read(py, |engine, place| {
        if let Some(options) = options.filter(|_| *place.settings.config != Config::Tree) {
            place.settings.config.check_same_algorithm(&options.config)?;
        }
        Ok(engine.best(place.mark, k))
    });
    tree.get().pairs(py, scored.map_err(to_python)?)
}

/// The numbers of the best `k` nodes by estimate, or of all that have one if there are fewer.
#[pyfunction]
pub fn best_estimated(py: Python<'_>, tree: &Tree, k: usize) -> Vec<i64> {
    let best = tree.0.read(py, |engine, place| engine.best(place.mark, k));
    best.into_iter().map(|(node, _)| node.expand_idx()).collect()
}

/// The numbers of the best `k` nodes from number `first` on, the earlier first among equals.
#[pyfunction]
pub fn best_since(py: Python<'_>, tree: &Tree, first: u32, k: usize) -> Vec<i64> {
    let best = tree.0.read(py, |engine, place| {
        best_of(engine.tree(), (first.saturating_add(1)..place.mark.nodes).map(NodeId), k)
    });
    best.into_iter().map(NodeId::expand_idx).collect()
}
