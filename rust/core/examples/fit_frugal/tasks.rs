//! What the fit trains on: replays and simulations, under many budgets and ways of running.

use std::error::Error;

use rand::seq::IndexedRandom;
use serde_json::{Value, json};
use treequest_core::bench::Reply;
use treequest_core::bench::replay::Replay;
use treequest_core::bench::simulation::{Answer, Simulation};
use treequest_core::random::{Rng, normal, uniform};

const SHARE_OF_REPLAYS: f64 = 0.55;
/// Each record is used whole, and in this many variations, so that its quirks matter less.
const VARIATIONS: usize = 20;
const COPIES_OF_THE_WHOLE: usize = 4;

#[derive(Clone, Copy)]
pub enum State {
    Row(usize),
    Answer(Answer),
}

pub enum World<'a> {
    Replay(&'a Replay),
    Simulation(Simulation),
}

impl World<'_> {
    /// Each action's mean cost, where a call with no price costs 1.
    pub fn prices(&self) -> Vec<f64> {
        match self {
            Self::Replay(replay) => replay.prices().map_or(vec![1.0], <[f64]>::to_vec),
            Self::Simulation(it) => it.skills.iter().map(|it| it.price.unwrap_or(1.0)).collect(),
        }
    }

    /// The reply, and what its answer is worth from 0 to 1.
    pub fn call(&self, parent: Option<State>, action: usize, rng: &mut Rng) -> (Reply<State>, f64) {
        match self {
            Self::Replay(replay) => {
                let row = if let Some(State::Row(row)) = parent { Some(row) } else { None };
                let Reply { state, score, cost } = replay.call(row, action, rng);
                let rank = score.map_or(0.0, |score| replay.rank(score));
                (Reply { state: State::Row(state), score, cost }, rank)
            }
            Self::Simulation(simulation) => {
                let answer = if let Some(State::Answer(it)) = parent { Some(it) } else { None };
                let Reply { state, score, cost } = simulation.call(answer, action, rng);
                (Reply { state: State::Answer(state), score, cost }, state.grade.unwrap_or(0.0))
            }
        }
    }
}

pub struct Task<'a> {
    pub world: World<'a>,
    pub money: f64,
    pub concurrency: usize,
    /// Otherwise the policy is not told what is left, as under `ask` and `tell`.
    pub has_horizon: bool,
    pub starts_from_a_solution: bool,
    /// One early answer gets a huge score that it does not deserve.
    pub has_outlier: bool,
}

/// By record, its variations.
pub struct Tasks(Vec<Vec<Replay>>);

impl Tasks {
    pub fn new(records: &[String], rng: &mut Rng) -> Result<Self, Box<dyn Error>> {
        let mut replays = Vec::new();
        for text in records {
            let record: Value = serde_json::from_str(text)?;
            let whole = (0..COPIES_OF_THE_WHOLE).map(|_| Replay::from_json(text));
            let mut variations = whole.collect::<Result<Vec<_>, _>>()?;
            // A variation that kept no run cannot be replayed.
            let varied =
                (0..VARIATIONS).map(|_| Replay::from_json(&vary(&record, rng).to_string()));
            variations.extend(varied.flatten());
            replays.push(variations);
        }
        Ok(Self(replays))
    }

    pub fn draw(&self, rng: &mut Rng) -> Task<'_> {
        let record = self.0.choose(rng).filter(|_| uniform(rng) < SHARE_OF_REPLAYS);
        let replay = record.and_then(|variations| variations.choose(rng));
        let world =
            replay.map_or_else(|| World::Simulation(Simulation::random(rng)), World::Replay);
        let prices = world.prices();
        let mean = prices.iter().sum::<f64>() / prices.len() as f64;
        let cheapest = prices.iter().copied().fold(mean, f64::min);
        // Some budgets suit the mean price, and some only the cheapest.
        let price = mean * (cheapest / mean).powf(0.7 * uniform(rng));
        Task {
            world,
            money: 100.0 * (0.45 * normal(rng)).exp() * price,
            concurrency: if uniform(rng) < 0.3 { 8 } else { 1 },
            has_horizon: uniform(rng) < 0.8,
            starts_from_a_solution: uniform(rng) < 0.12,
            has_outlier: replay.is_none() && uniform(rng) < 0.08,
        }
    }
}

/// Half of the runs. Sometimes early refinements pass for drafts too, which favours drafting.
fn vary(record: &Value, rng: &mut Rng) -> Value {
    let mut runs = record["runs"].as_array().cloned().unwrap_or_default();
    runs.retain(|_| uniform(rng) < 0.5);
    let early = if uniform(rng) < 0.4 { (60.0 * uniform(rng)) as usize } else { 0 };
    for nodes in runs.iter_mut().filter_map(|run| run["nodes"].as_array_mut()) {
        for node in nodes.iter_mut().take(early).filter(|_| uniform(rng) < 0.3) {
            node[0] = json!(-1);
        }
    }
    json!({ "runs": runs })
}
