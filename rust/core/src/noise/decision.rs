//! Whether the next call should be a measurement or a new answer.

use rustc_hash::FxHashMap;

use super::estimates::{CONTENDERS, Estimates};
use super::reliability::Reliability;
use super::target::TARGET_SCORES;
use super::worth::{FINAL_BAR, MOST_SCORES};
use crate::ids::NodeId;

/// The noise is probed once there are this many answers, with at most this share of the spending
/// (more at the end), until it has been seen in this many repeats.
const ANSWERS_BEFORE_PROBING: usize = 3;
const PROBING_SHARE: f64 = 0.12;
const FINAL_PROBING_SHARE: f64 = 0.3;
const REPEATS_TO_LEARN: f64 = 4.0;
/// Only the better answers may be noisy, so a search that has seen no noise checks a few leaders.
const CHECKING_SHARE: f64 = 0.035;
const MOST_CHECKS: f64 = 12.0;
/// The share that is kept for the finalists.
const RESERVE_SHARE: f64 = 0.08;
/// For its price, a measurement must be worth this many times an answer. The bar is high at first,
/// since a leader may yet be overtaken.
const EARLY_BAR: f64 = 2.0;
/// However clear its lead, the winner gets this share of the reserve, to sharpen its estimate.
const WINNER_SHARE: f64 = 0.15;
/// The scores wanted of the winner, and of a leader that is far ahead of its parent or a node that
/// is often refined.
const WINNER_SCORES: f64 = 4.0;
const TRUSTED_SCORES: f64 = 3.0;
/// A node is often refined once it has this many children per score.
const CHILDREN_PER_SCORE: f64 = 4.0;
/// Measurements that are free still take time.
const MOST_PER_ANSWER: usize = 4;
/// A problem that shares its limit measures with at most this part of its share.
const MOST_OF_A_SHARE: f64 = 0.25;
/// How many measurements may run at once to confirm a target, since the first may refute it.
const CONFIRMING_AT_ONCE: f64 = 3.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    Answer,
    /// Measure this node, or make an answer if that cannot be done now.
    Measure(NodeId),
    /// Measure this node, and keep what is left for measuring.
    Settle(NodeId),
    /// What is left is best spent once a running call has ended.
    Wait,
}

/// Amounts are of whichever limit will be reached first, with one answer as the unit.
pub struct Situation<'a> {
    /// Of one measurement.
    pub price: f64,
    /// Running calls count as spent.
    pub spent: f64,
    pub left: f64,
    /// Whether what is left is time, which waiting uses up.
    pub is_timed: bool,
    /// Whether other problems can buy answers with what this one leaves.
    pub is_shared: bool,
    pub answers_running: u32,
    /// The measurements under way, by node.
    pub measuring: &'a FxHashMap<NodeId, u32>,
    pub can_measure: &'a dyn Fn(NodeId) -> bool,
    /// As a merit.
    pub target: Option<f64>,
}

impl Situation<'_> {
    pub(super) fn running(&self, node: NodeId) -> Option<f64> {
        (self.can_measure)(node).then(|| self.measuring.get(&node).map_or(0.0, |&it| it.into()))
    }

    fn all_running(&self) -> f64 {
        self.measuring.values().map(|&count| f64::from(count)).sum()
    }

    /// With many calls at once, the noise may not have been probed before the end.
    fn reserve(&self, probes_owed: f64) -> f64 {
        let total = self.spent + self.left;
        if total.is_finite() {
            RESERVE_SHARE * total + probes_owed.min(self.answers_running.into()) * self.price
        } else {
            0.0
        }
    }

    /// Whether one more answer would leave too little for this many measurements.
    fn is_last_chance_for(&self, measurements: f64) -> bool {
        self.left < 1.0 + measurements * self.price - 1e-9
    }
}

impl Estimates {
    pub fn decide(&self, situation: &Situation) -> Decision {
        let can_measure =
            |node| (situation.can_measure)(node) && !self.reliability.awaits_control(node);
        let situation = &Situation { can_measure: &can_measure, ..*situation };
        let may_be_noisy = self.noise.is_some() || self.repeats() < self.proof_of_no_noise();
        let probes_owed = (REPEATS_TO_LEARN - self.repeats() as f64).max(0.0);
        let reserve = if may_be_noisy { situation.reserve(probes_owed) } else { situation.price };
        let is_final = situation.left < 1.0 + reserve - 1e-9;
        let node = self.ranked().next().and_then(|leader| {
            (self.confirmation(leader, situation))
                .or_else(|| self.probation(leader, situation))
                .or_else(|| self.probe(leader, situation, is_final))
                .or_else(|| self.worthwhile(leader, situation, is_final))
        });
        if !is_final {
            return node.map_or(Decision::Answer, Decision::Measure);
        }
        // Running calls may change the finalists. So half of the reserve waits for the answers, and
        // at most a third of what is left goes on one round of measurements.
        let must_wait = (situation.answers_running > 0
            && situation.left <= 0.5 * reserve + situation.price)
            || 2.0 * situation.all_running() * situation.price > situation.left;
        match node {
            _ if must_wait && !situation.is_timed => Decision::Wait,
            Some(node) => Decision::Settle(node),
            None => Decision::Answer,
        }
    }

    /// A node's scores, with those under way. Infinite if it cannot be measured.
    fn scores_expected(&self, node: NodeId, situation: &Situation) -> f64 {
        situation.running(node).map_or(f64::INFINITY, |it| it + self.scores(node).len() as f64)
    }

    /// The leader, while its scores suggest that it has reached the target.
    fn confirmation(&self, leader: NodeId, situation: &Situation) -> Option<NodeId> {
        let (target, scores) = (situation.target?, self.scores(leader));
        let own_mean = self.noise.map_or(scores[0], |noise| noise.typical(scores));
        let is_wanted = own_mean >= target
            && situation.running(leader)? < CONFIRMING_AT_ONCE
            && self.scores_expected(leader, situation) < TARGET_SCORES;
        is_wanted.then_some(leader)
    }

    /// The leader, while it may be one that often fails. Where some do, a last answer that could
    /// not be tested must not take its place. After it has raised, another shows that the scorer works.
    fn probation(&self, leader: NodeId, situation: &Situation) -> Option<NodeId> {
        let is_too_late = self.reliability.has_found_any()
            && situation.is_last_chance_for(Reliability::measurements_to_clear());
        let is_wanted = is_too_late || self.reliability.is_in_doubt(leader);
        if is_wanted && self.reliability.awaits_control(leader) && situation.all_running() == 0.0 {
            return self.ranked().take(CONTENDERS).find(|&node| situation.running(node).is_some());
        }
        let has_room = situation.running(leader)? < CONFIRMING_AT_ONCE;
        (is_wanted && has_room && self.scores_expected(leader, situation) < MOST_SCORES)
            .then_some(leader)
    }

    /// A node to measure for the sake of learning the noise.
    fn probe(&self, leader: NodeId, situation: &Situation, is_final: bool) -> Option<NodeId> {
        let scores = |node| self.scores_expected(node, situation);
        let repeats = self.repeats() as f64 + situation.all_running();
        let fits_in = |share: f64| (repeats + 1.0) * situation.price <= share * situation.spent;
        let share = if is_final { FINAL_PROBING_SHARE } else { PROBING_SHARE };
        let wanted =
            self.noise.map_or_else(|| self.proof_of_no_noise() as f64, |_| REPEATS_TO_LEARN);
        if repeats < wanted && self.answers() >= ANSWERS_BEFORE_PROBING && fits_in(share) {
            let open = self.ranked().take(CONTENDERS).filter(|&node| scores(node).is_finite());
            let best = open.take(ANSWERS_BEFORE_PROBING);
            return best.min_by(|&one, &other| scores(one).total_cmp(&scores(other)));
        }
        let may_check = (repeats < MOST_CHECKS && fits_in(CHECKING_SHARE))
            || (situation.is_last_chance_for(1.0) && fits_in(share) && scores(leader) == 1.0);
        (self.noise.is_none() && may_check && scores(leader) < wanted).then_some(leader)
    }

    /// A node that draws refinements on the strength of very few scores.
    fn favourite(&self, situation: &Situation) -> Option<NodeId> {
        let (node, children) = self.lineage.last_refined()?;
        let scores = self.scores_expected(node, situation);
        (scores < TRUSTED_SCORES && f64::from(children) >= CHILDREN_PER_SCORE * scores)
            .then_some(node)
    }

    /// The node whose measurement is worth more than an answer, if there is noise.
    fn worthwhile(&self, leader: NodeId, situation: &Situation, is_final: bool) -> Option<NodeId> {
        if self.noise.is_none() || self.repeats() >= MOST_PER_ANSWER * (self.answers() + 4) {
            return None;
        }
        let Situation { price, spent, left, .. } = *situation;
        // Alone, a search measures with what cannot buy an answer. Pooled, those remnants can.
        let measured = (self.repeats() as f64 + situation.all_running() + 1.0) * price;
        if situation.is_shared && measured > MOST_OF_A_SHARE * (spent + left) {
            return None;
        }
        let scores = self.scores_expected(leader, situation);
        let wanted =
            (WINNER_SHARE * situation.reserve(0.0) / price).clamp(WINNER_SCORES, MOST_SCORES);
        let is_owed = is_final && scores < wanted && situation.is_last_chance_for(wanted - scores);
        if is_owed || (scores < TRUSTED_SCORES && self.lineage.is_outlier(leader)) {
            return Some(leader);
        }
        if let Some(node) = self.favourite(situation) {
            return Some(node);
        }
        let (node, worth) = self.best_measurement(|node| situation.running(node), left / price)?;
        let bar = if is_final { FINAL_BAR } else { EARLY_BAR };
        (worth / price > bar * self.answer_worth(leader, price)).then_some(node)
    }
}
