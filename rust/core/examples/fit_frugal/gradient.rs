//! The natural policy gradient, estimated from many searches per task.
//!
//! A search earns its best worth, averaged over the logarithm of its spend. Divided by how much the
//! task's worth rises per unit of that logarithm, a change in earnings is roughly a change in the
//! logarithm of the saving, whose mean over tasks is what the benchmark reports.

use std::array::from_fn;

use treequest_core::policy::frugal::Features;
use treequest_core::policy::frugal::weights::{DraftFeatures, ParentFeatures, Weights};
use treequest_core::random::Rng;

use crate::episode::{Step, play};
use crate::tasks::Task;

const SIZE: usize = size_of::<Weights>() / size_of::<f64>();
const SEARCHES_PER_TASK: usize = 24;
/// The share of the earnings that the final result makes up. The rest starts at a fifth of the money.
const FINAL_SHARE: f64 = 0.3;
/// How much of a selection's credit reaches the one before.
const TRACE: f64 = 0.95;
const WEIGHT_DECAY: f64 = 1e-4;
/// Keeps steps short in the directions that few selections say anything about.
const DAMPING: f64 = 2e-3;
/// The Fisher matrix needs far fewer samples than the gradient.
const FISHER_STRIDE: usize = 16;

pub type Vector = [f64; SIZE];

pub fn flat(weights: &mut Weights) -> impl Iterator<Item = &mut f64> {
    let Weights { parent, draft, action } = weights;
    parent.values_mut().chain(draft.values_mut()).chain(action.values_mut())
}

/// Adds them at their places in `flat`.
pub fn add_features(vector: &mut Vector, features: &Features, factor: f64) {
    let (parent, rest) = vector.split_at_mut(size_of::<ParentFeatures>() / size_of::<f64>());
    let (draft, action) = rest.split_at_mut(size_of::<DraftFeatures>() / size_of::<f64>());
    match features {
        Features::Parent(it) => add(parent, it.values(), factor),
        Features::Draft(it) => add(draft, it.values(), factor),
        Features::Action(it) => add(action, it.values(), factor),
    }
}

fn add(totals: &mut [f64], values: impl IntoIterator<Item = f64>, factor: f64) {
    totals.iter_mut().zip(values).for_each(|(total, value)| *total += factor * value);
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Gauss-Jordan elimination, for a positive definite matrix.
fn solve<const N: usize>(mut matrix: [[f64; N]; N], mut vector: [f64; N]) -> [f64; N] {
    for pivot in 0..N {
        let pivot_row = matrix[pivot];
        for row in (0..N).filter(|&row| row != pivot) {
            let factor = matrix[row][pivot] / pivot_row[pivot];
            add(&mut matrix[row], pivot_row, -factor);
            vector[row] -= factor * vector[pivot];
        }
    }
    from_fn(|row| vector[row] / matrix[row][row])
}

/// How much of a gain is earned, if it comes when this share of the money is spent.
fn earned_share(spent: f64) -> f64 {
    FINAL_SHARE + (1.0 - FINAL_SHARE) * spent.max(1e-9).log(0.2).clamp(0.0, 1.0)
}

fn earnings(step: &Step) -> f64 {
    if step.gain > 0.0 { step.gain * earned_share(step.gained_at) } else { 0.0 }
}

/// The terms of the regression that predicts what is still to be earned, which steadies the estimate.
fn terms(&Step { spent, best, .. }: &Step) -> [f64; 6] {
    let (slow, fast) = (earned_share(spent) * (1.0 - spent).sqrt(), (1.0 - spent).powi(2));
    [slow, slow * best, slow * best * best, fast, fast * best, fast * best * best]
}

fn regress(searches: &[Vec<Step>]) -> [f64; 6] {
    let mut products = from_fn(|row| from_fn(|column| if row == column { 1e-5 } else { 0.0 }));
    let mut targets = [0.0; 6];
    for search in searches {
        let mut to_come = 0.0;
        for step in search.iter().rev() {
            to_come += earnings(step);
            let terms = terms(step);
            add(&mut targets, terms, to_come);
            products.iter_mut().zip(terms).for_each(|(row, term): (&mut [f64; 6], _)| {
                add(row, terms, term);
            });
        }
    }
    solve(products, targets)
}

/// How much worth a task yields per unit of the logarithm of the spend. The spread between searches
/// estimates the same, and stands in where the worth has stopped rising.
fn slope(searches: &[Vec<Step>]) -> f64 {
    let count = searches.len() as f64;
    let late = searches.iter().flatten().filter(|it| it.gained_at > 0.1).map(|it| it.gain);
    let totals: Vec<f64> =
        searches.iter().map(|it| it.iter().map(earnings).sum::<f64>() + it[0].best).collect();
    let variance = dot(&totals, &totals) / count - (totals.iter().sum::<f64>() / count).powi(2);
    0.4 * late.sum::<f64>() / count + 0.5 * variance.max(0.0).sqrt() + 0.01
}

#[derive(Default)]
pub struct Gradient {
    sum: Vector,
    searches: f64,
    fisher: [Vector; SIZE],
    fisher_samples: f64,
}

impl Gradient {
    pub fn add_task(&mut self, task: &Task, weights: &Weights, rng: &mut Rng) {
        let played = (0..SEARCHES_PER_TASK).map(|_| play(task, weights, rng));
        let searches: Vec<_> = played.map(|it| it.expect("every event is valid")).collect();
        let (coefficients, slope) = (regress(&searches), slope(&searches));
        let trace = TRACE.powf(1.0 / task.concurrency as f64);
        for search in &searches {
            let (mut advantage, mut predicted_next) = (0.0, 0.0);
            for step in search.iter().rev() {
                let predicted = dot(&terms(step), &coefficients);
                advantage = earnings(step) + predicted_next - predicted + trace * advantage;
                predicted_next = predicted;
                add(&mut self.sum, step.gradient, advantage / slope);
            }
            self.searches += 1.0;
        }
        for Step { gradient, .. } in searches.iter().flatten().step_by(FISHER_STRIDE) {
            self.fisher.iter_mut().zip(gradient).for_each(|(row, &it)| add(row, *gradient, it));
            self.fisher_samples += 1.0;
        }
    }

    /// The change of weights that gains the most for this divergence. It starts a new estimate.
    pub fn take_step(&mut self, weights: &mut Weights, divergence: f64) -> Vector {
        let Self { sum, searches, fisher, fisher_samples } = std::mem::take(self);
        let mut gradient = sum.map(|it| it / searches);
        add(&mut gradient, flat(weights).map(|it| *it), -WEIGHT_DECAY);
        let mut fisher = fisher.map(|row| row.map(|it| it / fisher_samples));
        (0..SIZE).for_each(|index| fisher[index][index] += DAMPING);
        let direction = solve(fisher, gradient);
        let length = (2.0 * divergence / dot(&direction, &gradient)).sqrt();
        direction.map(|it| it * length)
    }
}
