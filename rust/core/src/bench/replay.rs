//! Turns the record of a real search into a generator. A state is a row of the record.

use std::ops::Range;

use rand::seq::IndexedRandom;
use rand_distr::{Distribution, StandardNormal};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Reply;
use crate::error::{Error, Result};
use crate::random::{Rng, uniform};

/// A parent borrows the children of this many calls, whose own parents are nearest in score.
const NEIGHBOURS: usize = 40;
/// How many of a parent's own children the borrowed ones weigh.
const BORROWED_WEIGHT: f64 = 2.0;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Origin {
    Draft,
    ChildOf(usize),
    Unknown,
}

#[derive(Clone, Copy, Debug)]
struct Row {
    origin: Origin,
    /// None for an answer that was given and not generated.
    action: Option<usize>,
    /// Higher is better.
    score: Option<f64>,
    cost: Option<f64>,
}

/// One action's calls, as rows.
#[derive(Default)]
struct Calls {
    all: Vec<usize>,
    drafts: Vec<usize>,
    repairs: Vec<usize>,
    /// As (the parent's score, the parent, the child), sorted.
    refinements: Vec<(f64, usize, usize)>,
}

impl Calls {
    fn children(&self, score: f64, parent: usize) -> Range<usize> {
        let before = |row| self.refinements.partition_point(|it| (it.0, it.1) < (score, row));
        before(parent)..before(parent + 1)
    }

    /// Parents with exactly this score are equally near, so all of them count.
    fn neighbours(&self, score: f64) -> Range<usize> {
        let calls = &self.refinements;
        let mut start = calls.partition_point(|it| it.0 < score);
        let mut end = calls.partition_point(|it| it.0 <= score);
        while end - start < NEIGHBOURS.min(calls.len()) {
            if end == calls.len() || start > 0 && score - calls[start - 1].0 <= calls[end].0 - score
            {
                start -= 1;
            } else {
                end += 1;
            }
        }
        start..end
    }
}

/// How the scores of a noisy record scatter around those in its rows.
#[derive(Deserialize)]
pub struct Noise {
    /// By row, the standard deviation of one score.
    deviations: Vec<f64>,
    /// The lowest and the highest score that was really seen.
    pub range: (f64, f64),
    /// Of scoring an answer again.
    pub cost: f64,
}

pub struct Replay {
    actions: Vec<String>,
    rows: Vec<Row>,
    calls: Vec<Calls>,
    /// Of all the actions.
    drafts: Vec<usize>,
    /// The calls' valid scores, sorted.
    scores: Vec<f64>,
    /// Each action's mean cost, or none if no call has a cost.
    prices: Option<Vec<f64>>,
    noise: Option<Noise>,
}

impl Replay {
    fn new(actions: Vec<String>, rows: Vec<Row>, noise: Option<Noise>) -> Result<Self> {
        let mut calls: Vec<Calls> = actions.iter().map(|_| Calls::default()).collect();
        for (index, row) in rows.iter().enumerate() {
            if let Some(cost) = row.cost.filter(|&cost| cost < 0.0) {
                return Err(refusal(format!("a call has the negative cost {cost}")));
            }
            let Some(action) = row.action else { continue };
            let calls = &mut calls[action];
            calls.all.push(index);
            match row.origin {
                Origin::Draft => calls.drafts.push(index),
                Origin::ChildOf(parent) => match rows[parent].score {
                    // Adding zero turns -0.0 into 0.0, so that sorting and `<` agree.
                    Some(score) => calls.refinements.push((score + 0.0, parent, index)),
                    None => calls.repairs.push(index),
                },
                Origin::Unknown => {}
            }
        }
        for calls in &mut calls {
            calls.refinements.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        }
        let generated = || rows.iter().filter(|row| row.action.is_some());
        let mut scores: Vec<f64> = generated().filter_map(|row| row.score).collect();
        if scores.is_empty() {
            return Err(refusal("no call has a score"));
        }
        scores.sort_by(f64::total_cmp);
        let drafts: Vec<usize> = calls.iter().flat_map(|it| &it.drafts).copied().collect();
        if drafts.is_empty() {
            return Err(refusal("no call is a draft"));
        }
        let mean_cost = |calls: &Calls| {
            let costs: Vec<f64> = calls.all.iter().filter_map(|&row| rows[row].cost).collect();
            costs.iter().sum::<f64>() / costs.len().max(1) as f64
        };
        let is_priced = generated().any(|row| row.cost.is_some_and(|cost| cost > 0.0));
        let prices = is_priced.then(|| calls.iter().map(mean_cost).collect());
        Ok(Self { actions, rows, calls, drafts, scores, prices, noise })
    }

    /// Reads the format that `docs/benchmarking.md` describes.
    pub fn from_json(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Node(i64, String, Option<f64>, Option<f64>, IgnoredAny, IgnoredAny);
        #[derive(Deserialize)]
        struct Run {
            nodes: Vec<Node>,
        }
        #[derive(Deserialize)]
        struct Record {
            runs: Vec<Run>,
            #[serde(default)]
            keep_actions: bool,
            noise: Option<Noise>,
        }

        let Record { runs, keep_actions, noise } = serde_json::from_str(text).map_err(refusal)?;
        let is_priced = runs.iter().flat_map(|run| &run.nodes).any(|node| node.3.is_some());
        let (mut actions, mut rows) = (Vec::<String>::new(), Vec::new());
        for Run { nodes } in &runs {
            let first = rows.len();
            for Node(parent, label, score, cost, ..) in nodes {
                let origin = match (*parent, nodes.get(*parent as usize)) {
                    (-1, _) => Origin::Draft,
                    (-2, _) => Origin::Unknown,
                    (_, Some(node)) if node.1 == "seed" => Origin::Draft,
                    (_, Some(_)) => Origin::ChildOf(first + *parent as usize),
                    (_, None) => return Err(refusal(format!("a run has no node {parent}"))),
                };
                let model = label.rsplit_once(':').map_or(&**label, |(model, _)| model);
                let name = if is_priced || keep_actions { model } else { "model" };
                let action = (label != "seed" && label != "migrant").then(|| {
                    actions.iter().position(|it| it == name).unwrap_or_else(|| {
                        actions.push(name.to_owned());
                        actions.len() - 1
                    })
                });
                rows.push(Row { origin, action, score: *score, cost: *cost });
            }
        }
        Self::new(actions, rows, noise)
    }

    pub fn actions(&self) -> &[String] {
        &self.actions
    }

    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    pub fn scores(&self) -> &[f64] {
        &self.scores
    }

    pub fn prices(&self) -> Option<&[f64]> {
        self.prices.as_deref()
    }

    pub fn noise(&self) -> Option<&Noise> {
        self.noise.as_ref()
    }

    /// What a row is really worth.
    pub fn true_score(&self, row: usize) -> Option<f64> {
        self.rows[row].score
    }

    /// One score of a row, with the record's noise.
    pub fn measure(&self, row: usize, rng: &mut Rng) -> Option<f64> {
        let score = self.true_score(row)?;
        let Some(Noise { deviations, range, .. }) = &self.noise else { return Some(score) };
        let luck: f64 = StandardNormal.sample(rng);
        Some((score + luck * deviations.get(row).unwrap_or(&0.0)).max(range.0).min(range.1))
    }

    /// The share of the record's valid scores that are no better than this one.
    pub fn rank(&self, score: f64) -> f64 {
        self.scores.partition_point(|&it| it <= score) as f64 / self.scores.len() as f64
    }

    /// `parent` must be a row, and `action` an index into `actions`.
    pub fn call(&self, parent: Option<usize>, action: usize, rng: &mut Rng) -> Reply<usize> {
        let calls = &self.calls[action];
        let (call, state) = match parent.map(|row| (row, self.rows[row].score)) {
            Some((parent, Some(score))) if !calls.refinements.is_empty() => {
                self.refine(calls, parent, score, rng)
            }
            other => {
                // Where the action made no call of the wanted kind, the next kind stands in.
                let kinds = [&calls.repairs, &calls.drafts, &self.drafts];
                let wanted = usize::from(!matches!(other, Some((_, None))));
                let call = *kinds[wanted..].iter().find_map(|it| it.choose(rng)).unwrap_or(&0);
                (call, call)
            }
        };
        let own_cost = self.rows[call].cost.filter(|_| self.rows[call].action == Some(action));
        let cost = self.prices().map(|prices| own_cost.unwrap_or(prices[action]));
        Reply { state, score: self.measure(state, rng), cost }
    }

    /// The recorded call that stands in, and the state that it returns.
    fn refine(&self, calls: &Calls, parent: usize, score: f64, rng: &mut Rng) -> (usize, usize) {
        let own = calls.children(score, parent);
        let is_own = uniform(rng) * (own.len() as f64 + BORROWED_WEIGHT) < own.len() as f64;
        let among = if is_own { own } else { calls.neighbours(score) };
        let place = among.start + (uniform(rng) * among.len() as f64) as usize;
        let (lender_score, _, child) = calls.refinements[place];
        // A child that gained nothing on its own parent must not pass for a gain on ours.
        let is_repeat = self.rows[child]
            .score
            .is_some_and(|it| it == lender_score || (score < it && it < lender_score));
        (child, if is_repeat { parent } else { child })
    }
}

fn refusal(cause: impl std::fmt::Display) -> Error {
    Error::BadOption(format!("cannot replay this record: {cause}"))
}
