//! What `FrugalSearch` believes about drafting and refining, for each action.
//!
//! Every prior is in units of the drafts' own spread, so the scale of the scores does not matter.
//! An action's prior is centred on what all actions together have shown.

use crate::ids::ActionId;
use crate::random::{Rng, normal};
use crate::stats::Moments;
use crate::stats::conjugate::gamma;

/// The spread of drafts before any is seen, worth one draft.
const PRIOR_SPREAD: f64 = 0.07;
/// A refinement's prior gain, as a share of that spread, and how many refinements it is worth.
const PRIOR_GAIN: f64 = 0.35;
const PRIOR_REFINEMENTS: f64 = 4.0;
/// How many of an action's own drafts the pooled mean and the pooled variance are worth.
const POOLED_MEAN_WEIGHT: f64 = 0.5;
const POOLED_VARIANCE_WEIGHT: f64 = 2.0;
/// Only the tail of an action's drafts matters, so half of a Thompson draw explores enough.
const DRAFT_BOLDNESS: f64 = 0.5;

#[derive(Clone, Copy, Default)]
struct Record {
    drafts: Moments,
    gained: f64,
    /// Refinements made, each counted at its line's vigour: a stalled line says little of an action.
    exposure: f64,
}

#[derive(Default)]
pub struct Beliefs {
    pooled: Record,
    by_action: Vec<Record>,
    gain_squares: f64,
}

impl Beliefs {
    pub fn observe_draft(&mut self, action: Option<ActionId>, score: f64) {
        self.update(action, |record| record.drafts.merge(&Moments::of(score)));
    }

    pub fn observe_refinement(&mut self, action: Option<ActionId>, gain: f64, vigour: f64) {
        self.gain_squares += gain * gain;
        self.update(action, |record| {
            record.gained += gain;
            record.exposure += vigour;
        });
    }

    fn update(&mut self, action: Option<ActionId>, change: impl Fn(&mut Record)) {
        change(&mut self.pooled);
        if let Some(index) = action.map(ActionId::index) {
            self.by_action.resize(self.by_action.len().max(index + 1), Record::default());
            change(&mut self.by_action[index]);
        }
    }

    fn record(&self, action: Option<ActionId>) -> Record {
        action.and_then(|action| self.by_action.get(action.index())).copied().unwrap_or_default()
    }

    pub fn draft_spread(&self) -> f64 {
        let Moments { count, scatter, .. } = self.pooled.drafts;
        ((scatter + PRIOR_SPREAD * PRIOR_SPREAD) / count.max(1.0)).sqrt()
    }

    /// The size of a gain. Each counts by its own size, so the crumbs near a ceiling barely do.
    pub fn gain_size(&self) -> f64 {
        let prior = self.draft_spread();
        (self.gain_squares + prior * prior) / (self.pooled.gained + prior)
    }

    /// The Gamma posterior, as (shape, rate), of an action's mean gain a call on a fresh line.
    /// Gains arrive as a Poisson process, in units of `gain_size`.
    fn gain_posterior(&self, action: Option<ActionId>) -> (f64, f64) {
        let calls = PRIOR_REFINEMENTS + self.pooled.exposure;
        // The prior fades twice over, since refinement may be of no use at all.
        let prior =
            PRIOR_GAIN * self.draft_spread() * PRIOR_REFINEMENTS * (PRIOR_REFINEMENTS / calls);
        let (own, size) = (self.record(action), self.gain_size());
        (1.0 + own.gained / size, calls / (prior + self.pooled.gained) + own.exposure / size)
    }

    pub fn mean_gain(&self, action: Option<ActionId>) -> f64 {
        let (shape, rate) = self.gain_posterior(action);
        shape / rate
    }

    pub fn draw_gain(&self, action: ActionId, rng: &mut Rng) -> f64 {
        let (shape, rate) = self.gain_posterior(Some(action));
        gamma(shape, rng) / rate
    }

    /// How high an action's better drafts reach, under a draw of their mean and variance.
    pub fn draw_draft(&self, action: ActionId, rng: &mut Rng) -> f64 {
        let (own, pooled) = (self.record(Some(action)).drafts, self.pooled.drafts);
        let scatter = own.scatter + POOLED_VARIANCE_WEIGHT * self.draft_spread().powi(2);
        let dof = POOLED_VARIANCE_WEIGHT + (own.count - 1.0).max(0.0);
        let spread = (scatter / (2.0 * gamma(0.5 * dof, rng))).sqrt();
        let count = own.count + POOLED_MEAN_WEIGHT;
        let mean = (own.mean * own.count + pooled.mean * POOLED_MEAN_WEIGHT) / count;
        // The best of n drafts lies of the order of sqrt(ln n) deviations above their mean.
        mean + DRAFT_BOLDNESS * spread * (normal(rng) / count.sqrt() + pooled.count.ln_1p().sqrt())
    }
}
