//! What a search has spent: calls, failures and cost, by action.

use pyo3::prelude::*;
use treequest_core::trials::Status;
use treequest_core::{Event, NodeId, TrialIndex};

use crate::errors::to_python;
use crate::tree::Tree;

#[pyfunction]
pub fn charge(py: Python<'_>, tree: &Tree, action: &str, amount: f64) -> PyResult<()> {
    tree.0.write(py, |engine, _| {
        let action = engine.intern(action);
        engine.apply(&Event::Charge { action, amount }).map_err(to_python)
    })
}

#[pyclass(frozen, get_all, module = "treequest._core")]
#[derive(Default)]
pub struct Account {
    action: String,
    calls: u32,
    running: u32,
    failures: u32,
    cost: f64,
    nodes: u32,
    score_sum: f64,
    best: Option<f64>,
}

/// One account for each action, in the order first seen.
#[pyfunction]
pub fn accounts(py: Python<'_>, tree: &Tree) -> PyResult<Vec<Account>> {
    tree.0.write(py, |engine, place| {
        let open = |name: &String| Account { action: name.clone(), ..Account::default() };
        let mut accounts: Vec<_> = engine.actions().names().iter().map(open).collect();
        for trial in (0..engine.trials().count()).map(TrialIndex) {
            let record = engine.trials().get(trial);
            let account = &mut accounts[record.action.index()];
            account.calls += 1;
            account.running += u32::from(record.status == Status::Running);
            account.failures += u32::from(engine.history().reason(trial).is_some());
        }
        for node in engine.tree().nodes_from(NodeId(1)) {
            let Some(action) = engine.tree().action(node) else { continue };
            let (account, score) = (&mut accounts[action.index()], engine.tree().score(node));
            account.nodes += 1;
            account.score_sum += score;
            account.best = Some(account.best.map_or(score, |best| best.max(score)));
        }
        for &(action, amount) in engine.history().charges(place.mark) {
            accounts[action.index()].cost += amount;
        }
        Ok(accounts)
    })
}
