//! Fits the weights of `FrugalSearch` on records of real searches and on random simulations.
//!
//! ```sh
//! cargo run --release --example fit_frugal -- RECORD.json... > weights.json
//! ```
//!
//! The result belongs in `src/policy/frugal/weights.json`. The fit starts from `first_guess`, and is
//! seeded, so it depends on nothing but the records given and their order.

mod episode;
mod gradient;
mod tasks;

use std::error::Error;

use treequest_core::policy::frugal::weights::Weights;
use treequest_core::random::seeded;

use self::gradient::{Gradient, Vector, flat};
use self::tasks::Tasks;

const ROUNDS: usize = 100;
const TASKS_PER_ROUND: usize = 128;
/// How far the first round moves the policy, as a divergence per selection. Later ones move less.
const FIRST_STEP: f64 = 0.02;
/// The result is the mean of the weights over this many last rounds.
const AVERAGED_ROUNDS: usize = 30;

fn first_guess() -> Weights {
    let mut weights = Weights::default();
    (weights.parent.scores_ahead, weights.parent.tries) = (-1.0, -0.5);
    (weights.draft.drafts, weights.action.price) = (-0.3, -1.0);
    weights
}

fn main() -> Result<(), Box<dyn Error>> {
    let rng = &mut seeded(0);
    let records = std::env::args().skip(1).map(std::fs::read_to_string);
    let tasks = Tasks::new(&records.collect::<Result<Vec<_>, _>>()?, rng)?;
    let (mut weights, mut mean) = (first_guess(), Vector::default());
    let mut gradient = Gradient::default();
    for round in 0..ROUNDS {
        for _ in 0..TASKS_PER_ROUND {
            gradient.add_task(&tasks.draw(rng), &weights, rng);
        }
        let divergence = FIRST_STEP * (1.0 - 0.9 * round as f64 / ROUNDS as f64);
        let step = gradient.take_step(&mut weights, divergence);
        flat(&mut weights).zip(step).for_each(|(weight, change)| *weight += change);
        if round + AVERAGED_ROUNDS >= ROUNDS {
            let totals = mean.iter_mut().zip(flat(&mut weights));
            totals.for_each(|(mean, weight)| *mean += *weight / AVERAGED_ROUNDS as f64);
        }
    }
    flat(&mut weights).zip(mean).for_each(|(it, mean)| *it = (mean * 100.0).round() / 100.0);
    println!("{}", serde_json::to_string_pretty(&weights)?);
    Ok(())
}
