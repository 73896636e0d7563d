//! With examples: which answer meets one next, or whether a new answer is worth more.
//!
//! One more example is valued by its knowledge gradient, as a repeat is in `worth`. It is bought
//! while that beats what the same money has lately gained through new answers.

use super::decision::{Decision, Situation};
use super::estimates::{CONTENDERS, Estimates};
use super::examples::{EXAMPLES_PER_SCORE, unit};
use super::ring::Ring;
use super::sheet::Sheet;
use super::worth::{FINAL_BAR, expected_excess, movement};
use crate::ids::NodeId;
use crate::stats::first_max;

/// In this last share of a limit a new answer could not be settled, so the bar is `FINAL_BAR`.
const FINAL_SHARE: f64 = 0.1;
/// At the very end the winner meets this many examples, or this share of all that were bought.
const WINNER_EXAMPLES: f64 = 32.0;
const WINNER_SHARE: f64 = 0.1;
/// The newest answers compete even if one poor example has put them far down the ranking.
const NEWCOMERS: usize = 4;
/// An answer that has given no score is tried on this many examples.
const TRIES_FOR_A_SCORE: usize = 4;
/// Finding failures to show a proposer may cost this many answers, once one has been found.
const FAILURES_PRICE: f64 = 3.0;
/// The numbers of examples that might follow a new answer.
const FOLLOW_UPS: [f64; 4] = [4.0, 16.0, 64.0, 256.0];
/// However stalled a search looks, its later half is taken to have gained this much.
const LEAST_GAIN: f64 = 0.15;

/// What a race knows besides the `Situation`, whose `left` is of money or time alone.
pub struct Race<'a> {
    pub ring: &'a mut Ring,
    /// Whether the limits allow another answer.
    pub can_answer: bool,
    /// Whether a proposer reads its parent's failures.
    pub shows_failures: bool,
}

impl Estimates {
    pub fn race(&self, situation: &Situation, mut race: Race) -> Decision {
        let Some(sheet) = &self.sheet else { return Decision::Answer };
        let Situation { spent, left, .. } = *situation;
        let is_within = |share: f64| !race.can_answer || left < 1.0 + share * (spent + left);
        let (is_final, is_closing) = (is_within(FINAL_SHARE), is_within(0.5 * FINAL_SHARE));
        // Answers that are on their way may change the finalists.
        if is_closing && situation.answers_running > 0 && !situation.is_timed {
            return Decision::Wait;
        }
        let field = Field { estimates: self, sheet, situation };
        let node = (field.without_score(&race))
            .or_else(|| field.worthwhile(&mut race, if is_final { FINAL_BAR } else { 1.0 }))
            .or_else(|| field.owed_to_leader(&mut race, is_closing));
        node.map_or(Decision::Answer, |node| Decision::Settle(field.or_control(&race, node)))
    }
}

/// The answers as they stand at one decision.
struct Field<'a> {
    estimates: &'a Estimates,
    sheet: &'a Sheet,
    situation: &'a Situation<'a>,
}

impl Field<'_> {
    /// How many examples a node could still be given.
    fn unmet(&self, race: &Race, node: NodeId) -> f64 {
        let is_reliable = !self.estimates.reliability.is_unreliable(node);
        let running = self.situation.running(node).filter(|_| is_reliable);
        running.map_or(0.0, |running| race.ring.unmet(self.sheet, node) as f64 - running)
    }

    fn is_open(&self, race: &Race, node: NodeId) -> bool {
        self.unmet(race, node) > 0.0
    }

    /// A node that has just raised waits while another shows whether the scorer works.
    fn or_control(&self, race: &Race, node: NodeId) -> NodeId {
        let has_raised = |node| self.estimates.reliability.awaits_control(node);
        let mut others = std::iter::once(node).chain(self.estimates.ranked().take(CONTENDERS));
        others.find(|&other| !has_raised(other) && self.is_open(race, other)).unwrap_or(node)
    }

    /// A node whose few examples have given no score. They may be at fault, and not the node.
    fn without_score(&self, race: &Race) -> Option<NodeId> {
        self.estimates.unscored.iter().rev().take(CONTENDERS).copied().find(|&node| {
            self.sheet.examples() - race.ring.unmet(self.sheet, node) < TRIES_FOR_A_SCORE
                && self.situation.running(node) == Some(0.0)
                && self.is_open(race, node)
        })
    }

    /// The node whose next example is worth more than `bar` times what answers gain for the money.
    fn worthwhile(&self, race: &mut Race, bar: f64) -> Option<NodeId> {
        let mut ranked = self.estimates.ranked();
        let (leader, second) = (ranked.next()?, ranked.next()?);
        let (node, worth) = self.best_example(race, leader, second)?;
        if worth / self.situation.price <= bar * self.rate_of_gain(leader) {
            return None;
        }
        // A score says little until another answer has met its example. So a node that is out in
        // front waits for its rival.
        let rival = if node == leader { second } else { leader };
        let may_follow = self.sheet.needs_pairs() && self.is_open(race, rival);
        let mut is_paired =
            |node| race.ring.next(self.estimates, node).is_some_and(|it| self.sheet.is_met(it));
        Some(if may_follow && !is_paired(node) && is_paired(rival) { rival } else { node })
    }

    /// The leader, if a target, a doubt, the final report or the next proposer needs more of it.
    fn owed_to_leader(&self, race: &mut Race, is_closing: bool) -> Option<NodeId> {
        let Self { estimates, sheet, situation } = *self;
        let leader = estimates.ranked().next().filter(|&leader| self.is_open(race, leader))?;
        let met = sheet.examples() as f64 - self.unmet(race, leader);
        let owed = WINNER_EXAMPLES.max(WINNER_SHARE * f64::from(estimates.position.repeats));
        let may_be_target = situation.target.is_some_and(|it| estimates.merit(leader) >= Some(it));
        // An answer that could meet only a few examples would win or lose by its parent alone.
        let few = (0.5 * WINNER_EXAMPLES).min(sheet.examples() as f64);
        let is_wanted = may_be_target
            || situation.left < 1.0 + few * situation.price
            || estimates.reliability.is_in_doubt(leader)
            || (is_closing && met < owed)
            || (race.can_answer
                && race.shows_failures
                && race.ring.lacks_failures(estimates, leader, FAILURES_PRICE / situation.price));
        is_wanted.then_some(leader)
    }

    /// The contender that should meet an example, and the worth of that.
    fn best_example(&self, race: &Race, leader: NodeId, second: NodeId) -> Option<(NodeId, f64)> {
        let Self { estimates, sheet, situation } = *self;
        let best = estimates.merit(leader)?;
        let newest = (1..estimates.first.len() as u32).rev().take(NEWCOMERS).map(NodeId);
        let worths = estimates.ranked().take(CONTENDERS).chain(newest).filter_map(|node| {
            let unmet = Some(self.unmet(race, node)).filter(|&count| count > 0.0)?;
            let rival = estimates.merit(if node == leader { second } else { node })?;
            let gap = (best - rival) / sheet.distance(unit(sheet));
            let running = situation.running(node)? / EXAMPLES_PER_SCORE;
            let variance = (estimates.lineage.posterior(node).variance.recip() + running).recip();
            // About as many examples as it takes to close the gap, or half of those that are left.
            let most = unmet.min(0.5 * situation.left / situation.price);
            let count = (EXAMPLES_PER_SCORE * (gap / variance).powi(2)).min(most).max(1.0);
            // Of the mean of those examples with the mean over all.
            let covariance =
                sheet.open_share(node) * variance + sheet.certainty() * EXAMPLES_PER_SCORE;
            let moved = covariance / (variance + EXAMPLES_PER_SCORE / count).sqrt();
            Some((node, expected_excess(gap, moved) / count))
        });
        first_max(worths)
    }

    /// What new answers gain for the price of one. The lineage predicts it, but a search that tests
    /// too little never learns how wrong that is. So it is at most what the later half has gained.
    fn rate_of_gain(&self, leader: NodeId) -> f64 {
        let Self { estimates, situation, .. } = *self;
        let quality = |node| estimates.lineage.posterior(node).mean;
        let (best, origin) = (quality(leader), estimates.lineage.usual_origin());
        let gap = (best - origin.mean(best)).max(0.0);
        let predicted = FOLLOW_UPS.map(|count| {
            expected_excess(gap, movement(origin.variance, count / EXAMPLES_PER_SCORE))
                / (1.0 + count * situation.price)
        });
        let earlier =
            estimates.leaders.get(estimates.leaders.len() / 2).map_or(best, |&node| quality(node));
        let seen = ((best - earlier).max(0.0) + LEAST_GAIN) / (1.0 + 0.5 * situation.spent);
        // A confident lineage must not rule out a breakthrough.
        predicted.into_iter().fold(FINAL_BAR * seen, f64::max).min(seen)
    }
}
