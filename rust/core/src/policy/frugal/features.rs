//! Describes each choice by the features that `weights.rs` lists.

use super::contenders::Contender;
use super::evidence::Evidence;
use super::tallies::Kind;
use super::weights::{ActionFeatures, DraftFeatures, ParentFeatures};
use crate::ids::{ActionId, NodeId};
use crate::policy::View;
use smallvec::SmallVec;

/// A longer list of running trials is sampled.
const MAX_RUNNING_READ: usize = 32;
/// No call is free, since it takes time and budget. It counts as this share of the dearest price:
/// the first where money is what runs out, and the second where calls are.
const PRICE_FLOORS: (f64, f64) = (0.01, 0.1);
/// A price counts half once another action has spent this many times as much with no record.
const PATIENCE: f64 = 4.0;

fn ln_1p(count: impl Into<f64>) -> f64 {
    let count = count.into();
    // Quicker than `f64::ln_1p`, whose accuracy near zero is of no use here.
    if count == 0.0 { 0.0 } else { (1.0 + count).ln() }
}

/// `prior` pulls it towards zero while little has been seen.
fn lift(achieved: f64, share_of_calls: f64, achieved_by_all: f64, prior: f64) -> f64 {
    ((achieved + prior) / (share_of_calls * achieved_by_all + prior)).ln()
}

struct Bid {
    action: ActionId,
    /// Per answer, so failed calls raise it.
    price: f64,
    drought: f64,
    is_untried: bool,
}

/// The search at the moment of one selection.
pub struct Situation<'a> {
    evidence: &'a Evidence,
    view: &'a View<'a>,
    /// The line of each running trial that was read, or none for a draft, and its action.
    running: SmallVec<[(Option<u32>, ActionId); MAX_RUNNING_READ]>,
    /// How many running trials each of those stands for.
    stride: usize,
}

impl<'a> Situation<'a> {
    pub fn new(evidence: &'a Evidence, view: &'a View<'a>) -> Self {
        let stride = view.trials.running().len().div_ceil(MAX_RUNNING_READ).max(1);
        let read = view.trials.running().iter().step_by(stride).map(|&it| view.trials.get(it));
        let running = read.map(|trial| (evidence.line_of(trial.parent), trial.action)).collect();
        Self { evidence, view, running, stride }
    }

    fn running(&self, matches: impl Fn(Option<u32>, ActionId) -> bool) -> f64 {
        (self.stride * self.running.iter().filter(|it| matches(it.0, it.1)).count()) as f64
    }

    pub fn parent(&self, contender: &Contender) -> ParentFeatures {
        let refinements = self.evidence.tallies.pooled(Kind::Refinement);
        let line = &self.evidence.lines[contender.line as usize];
        ParentFeatures {
            scores_ahead: ln_1p(contender.scores_ahead as f64),
            lines_ahead: ln_1p(contender.lines_ahead as f64),
            is_head: f64::from(contender.is_head),
            tries: ln_1p(contender.tries - contender.ties),
            ties: ln_1p(contender.ties),
            wins_due: ln_1p(f64::from(contender.tries) * refinements.win_rate()),
            tries_of_equals: ln_1p(contender.tries_of_equals),
            line_calls: ln_1p(line.calls),
            line_running: ln_1p(self.running(|line, _| line == Some(contender.line))),
            recent_gains: line.recent_gains(refinements.mean_gain()).ln(),
        }
    }

    pub fn draft(&self) -> DraftFeatures {
        let Self { evidence, view, .. } = self;
        let refinements = evidence.tallies.pooled(Kind::Refinement);
        let drafts =
            evidence.tallies.pooled(Kind::Draft).answers + f64::from(evidence.failed_drafts);
        DraftFeatures {
            constant: 1.0,
            few_drafts: 1.0 / (1.0 + drafts + self.running(|line, _| line.is_none())),
            drafts: ln_1p(drafts),
            answers: ln_1p(view.tree.size() - 1),
            answers_since_best: ln_1p(evidence.answers_since_best),
            best_is_draft: f64::from(evidence.best_is_draft()),
            start_leads: f64::from(evidence.start_leads()),
            win_rate: (5.0 * refinements.win_rate()).ln(),
            futility: ln_1p(refinements.answers) / (1.0 + refinements.wins),
            lateness: (1.0 - view.horizon.share_left.clamp(0.0, 1.0)).powi(2),
        }
    }

    /// The actions that may be called on `parent`.
    pub fn actions(&self, parent: NodeId) -> impl Iterator<Item = (ActionId, ActionFeatures)> {
        let kind = if parent == NodeId::ROOT { Kind::Draft } else { Kind::Refinement };
        let price = self.relative_price();
        let offered = self.view.actions.offered().iter().copied();
        let open = offered.filter(|&action| !self.view.calls.is_barred(parent, action));
        let bids: SmallVec<[Bid; 8]> = open.map(|it| self.bid(it, kind, price(it))).collect();
        let cheapest = bids.iter().map(|bid| bid.price).fold(f64::INFINITY, f64::min);
        let most_wasted = bids.iter().map(|bid| bid.price * bid.drought).fold(0.0, f64::max);
        bids.into_iter().map(move |bid| {
            // Otherwise a cheap action that has stopped gaining would keep a dear one out for ever.
            let neglect = most_wasted / (bid.price * (1.0 + bid.drought)) / PATIENCE;
            let price = (bid.price / cheapest).ln() / (1.0 + neglect * neglect);
            (bid.action, ActionFeatures { price, ..self.merits(&bid, kind) })
        })
    }

    /// An action with no known price is hoped to be as cheap as any. One that has only failed is
    /// taken at what its failures cost, or a cheap one could be dropped before its price was seen.
    fn relative_price(&self) -> impl Fn(ActionId) -> f64 {
        let View { actions, calls, horizon, .. } = *self.view;
        let price = move |action| {
            let account = calls.account(action);
            let has_only_failed = account.answers == 0 && account.failures > 0;
            account.price().or(has_only_failed.then_some(account.highest_cost))
        };
        let known = || actions.offered().iter().filter_map(|&action| price(action));
        let dearest = known().fold(f64::MIN_POSITIVE, f64::max).min(f64::MAX);
        let cheapest = known().fold(dearest, f64::min);
        // With neither limit this is NaN, which `max` passes over.
        let allowance = horizon.money_left / horizon.calls_left / dearest;
        let floor = PRICE_FLOORS.0.max(allowance).min(PRICE_FLOORS.1);
        move |action| (price(action).unwrap_or(cheapest) / dearest).min(1.0) + floor
    }

    fn bid(&self, action: ActionId, kind: Kind, price: f64) -> Bid {
        let tally = |kind| self.evidence.tallies.of(action, kind);
        let answers = tally(Kind::Draft).answers + tally(Kind::Refinement).answers;
        let failures = f64::from(self.view.calls.account(action).failures);
        let running_alike =
            self.running(|line, it| it == action && line.is_none() == (kind == Kind::Draft));
        Bid {
            action,
            price: price * (1.0 + failures / (answers + 2.0)),
            drought: tally(kind).since_record + running_alike,
            is_untried: answers + failures + self.running(|_, it| it == action) == 0.0,
        }
    }

    /// Every feature but the price.
    fn merits(&self, bid: &Bid, kind: Kind) -> ActionFeatures {
        let tallies = &self.evidence.tallies;
        let (own, all) = (tallies.of(bid.action, kind), tallies.pooled(kind));
        let share = own.answers / all.answers.max(1.0);
        let mut features = ActionFeatures {
            untried: f64::from(bid.is_untried),
            drought: ln_1p(bid.drought),
            elite_lift: lift(own.elite, share, all.elite, 0.5),
            draft_standing: own.standing / (own.answers + 2.0),
            ..ActionFeatures::default()
        };
        if kind == Kind::Refinement && own.answers > 0.0 {
            features.gain_lift = lift(own.gains, own.chances / all.chances, all.gains, 0.1);
            features.loss_lift = lift(own.losses, share, all.losses, 1.0);
        }
        features
    }
}
