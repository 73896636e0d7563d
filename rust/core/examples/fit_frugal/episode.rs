//! One search under given weights, with what the gradient needs to know of each selection.

use std::sync::Arc;

use treequest_core::calls::Receipt;
use treequest_core::objective::UNSCORED;
use treequest_core::policy::frugal::weights::Weights;
use treequest_core::policy::frugal::{Features, Frugal};
use treequest_core::policy::{Horizon, Policy, View};
use treequest_core::random::{Rng, normal, uniform};
use treequest_core::{Config, Engine, Event, NodeId, Proposal, Result, Stamp, TrialIndex};

use crate::gradient::{Vector, add_features};
use crate::tasks::{State, Task};

const ACTION_NAMES: [&str; 8] = ["a", "b", "c", "d", "e", "f", "g", "h"];

pub struct Step {
    /// The gradient of the logarithm of the selection's probability.
    pub gradient: Vector,
    /// The share of the money that was committed, and the best worth, before the selection.
    pub spent: f64,
    pub best: f64,
    /// How much the best worth rose before the next selection.
    pub gain: f64,
    /// The share of the money that was spent when it did.
    pub gained_at: f64,
}

pub fn play(task: &Task, weights: &Weights, rng: &mut Rng) -> Result<Vec<Step>> {
    let prices = task.world.prices();
    let mut engine = Engine::new(Arc::new(Config::from_json(r#"{"FrugalSearch": {}}"#)?));
    engine.offer(&ACTION_NAMES[..prices.len()])?;
    let (mut policy, mut steps) = (Frugal::new(*weights), Vec::<Step>::new());
    let (mut states, mut running) = (vec![None], Vec::<(f64, TrialIndex)>::new());
    let (mut now, mut spent, mut expected, mut best) = (0.0, 0.0, 0.0, 0.0);
    if task.starts_from_a_solution {
        let (state, score, worth) = solution(task, rng);
        let (parent, score) = (NodeId::ROOT, score.unwrap_or(UNSCORED));
        engine.apply(&Event::Add { parent, action: None, score, label: None })?;
        policy.observe(engine.tree(), NodeId(1));
        states.push(Some(state));
        best = worth;
    }
    let outlier = task.has_outlier.then(|| (20.0 * uniform(rng)) as usize);
    loop {
        while running.len() < task.concurrency && spent + expected < task.money {
            let share = (spent + expected) / task.money;
            let mut step =
                Step { gradient: Vector::default(), spent: share, best, gain: 0.0, gained_at: 1.0 };
            let explain = |it: &Features, surprise| add_features(&mut step.gradient, it, surprise);
            let (parent, action) = policy.choose(&view(&engine, task, share), rng, explain);
            steps.push(step);
            let mut proposal = Proposal::draft(action);
            proposal.parent = parent;
            running.push((
                now + (0.5 * normal(rng)).exp(),
                engine.start(&proposal, Stamp::default())?,
            ));
            running.sort_by(|a, b| b.0.total_cmp(&a.0));
            expected += prices[action.index()];
        }
        let Some((due, trial)) = running.pop() else { return Ok(steps) };
        let asked = *engine.trials().get(trial);
        let (mut reply, mut worth) =
            task.world.call(states[asked.parent.index()], asked.action.index(), rng);
        if outlier == Some(states.len()) {
            (reply.score, worth) = (Some(1e6), 0.0);
        }
        engine.tell(trial, reply.score.unwrap_or(UNSCORED), 0)?;
        if reply.cost.is_some() {
            engine.record_trial(trial, Receipt { cost: reply.cost, ..Receipt::default() })?;
        }
        policy.observe(engine.tree(), NodeId(states.len() as u32));
        states.push(Some(reply.state));
        now = due;
        spent += reply.cost.unwrap_or(1.0);
        expected -= prices[asked.action.index()];
        if let Some(step) = steps.last_mut().filter(|_| worth > best && spent <= task.money) {
            (step.gain, step.gained_at) = (step.gain + worth - best, spent / task.money);
            best = worth;
        }
    }
}

fn view<'a>(engine: &'a Engine, task: &Task, spent: f64) -> View<'a> {
    let mut horizon = Horizon::ENDLESS;
    if task.has_horizon {
        (horizon.share_left, horizon.money_left) = (1.0 - spent, (1.0 - spent) * task.money);
    }
    let (tree, trials) = (engine.tree(), engine.trials());
    View { tree, trials, actions: engine.actions(), calls: engine.calls(), horizon }
}

/// The end of a short hill climb, with its score and worth.
fn solution(task: &Task, rng: &mut Rng) -> (State, Option<f64>, f64) {
    let mut best = task.world.call(None, 0, rng);
    for _ in 0..8 {
        let child = task.world.call(Some(best.0.state), 0, rng);
        best = if child.1 >= best.1 { child } else { best };
    }
    (best.0.state, best.0.score, best.1)
}
