//! All that `FrugalSearch` keeps of a search. Each node updates it in constant time.

use super::contenders::{Contender, Contenders};
use super::standings::{CRASHED, Drafts, Ladder};
use super::tallies::{Kind, Maker, Tallies};
use crate::calls::Calls;
use crate::ids::NodeId;
use crate::tree::Tree;

/// How many of the best scores are credited to their makers.
const ELITE: usize = 6;
/// The share of a line's recent gains that each of its calls keeps.
const MEMORY: f64 = 0.8;
/// After this many tries on a parent, a miss counts half as much against refining.
const TRIES_TO_TIRE: f64 = 4.0;
/// What a tie counts while all scores are equal, when it says next to nothing.
const BLIND_CHANCE: f64 = 0.1;

/// A draft and all that descends from it.
pub struct Line {
    pub head: NodeId,
    merit: f64,
    pub calls: u32,
    recent_gains: f64,
    is_given: bool,
}

impl Line {
    /// Its recent gains. A new line starts with what the search's refinements gain on average.
    pub fn recent_gains(&self, mean_gain: f64) -> f64 {
        self.recent_gains + 1.5 * mean_gain * MEMORY.powi(self.calls.min(64) as i32) + 0.01
    }
}

#[derive(Default)]
pub struct Evidence {
    pub tallies: Tallies,
    pub contenders: Contenders,
    pub lines: Vec<Line>,
    pub answers_since_best: u32,
    pub failed_drafts: u32,
    /// By node, without the root.
    line_of: Vec<u32>,
    best_scores: Ladder<Maker>,
    best_lines: Ladder<u32>,
    drafts: Drafts,
    scored: u32,
    call_ends_read: usize,
}

impl Evidence {
    /// `None` for the root.
    pub fn line_of(&self, node: NodeId) -> Option<u32> {
        self.line_of.get(node.index().checked_sub(1)?).copied()
    }

    pub fn best_is_draft(&self) -> bool {
        self.best_scores
            .get(0)
            .is_some_and(|(_, maker)| maker.kind == Kind::Draft && maker.action.is_some())
    }

    pub fn start_leads(&self) -> bool {
        self.contenders.leader().is_some_and(|it| self.lines[it.line as usize].is_given)
    }

    /// Whether there are several scores and all are equal, as with pass or fail before a pass.
    pub fn is_blind(&self) -> bool {
        self.scored >= 2 && self.best_scores.get(1).is_none()
    }

    /// A draft that fails leaves no node, and yet it was a try at drafting.
    pub fn observe_calls(&mut self, calls: &Calls) {
        for end in &calls.ends()[self.call_ends_read..] {
            let failed = end.status.success() == Some(false);
            let start = calls.start(end.call);
            self.failed_drafts +=
                u32::from(failed && start.purpose.is_proposal() && start.parent == NodeId::ROOT);
        }
        self.call_ends_read = calls.ends().len();
    }

    pub fn observe(&mut self, tree: &Tree, node: NodeId) {
        let merit_of = |node| tree.merit(node).unwrap_or(CRASHED);
        let (merit, parent) = (merit_of(node), tree.parent(node).unwrap_or(NodeId::ROOT));
        let kind = if parent == NodeId::ROOT { Kind::Draft } else { Kind::Refinement };
        let maker = Maker { kind, action: tree.action(node) };
        let line = match self.line_of(parent) {
            Some(line) => self.observe_refinement(maker, line, merit_of(parent), merit),
            None => self.observe_draft(maker, node, merit),
        };
        self.line_of.push(line);
        self.scored += u32::from(merit != CRASHED);
        self.rank_score(maker, merit);
        self.rank_line(line, node, merit);
        self.contend(line, node, merit);
    }

    fn observe_draft(&mut self, maker: Maker, node: NodeId, merit: f64) -> u32 {
        let standing = self.drafts.add(merit);
        self.tallies.update(maker, |tally| tally.standing += standing);
        let is_given = maker.action.is_none();
        self.lines.push(Line { head: node, merit: CRASHED, calls: 0, recent_gains: 0.0, is_given });
        self.lines.len() as u32 - 1
    }

    fn observe_refinement(&mut self, maker: Maker, line: u32, parent: f64, child: f64) -> u32 {
        let mut chance = 1.0;
        if let Some(tried) = self.contenders.find(line, parent) {
            chance = TRIES_TO_TIRE / (TRIES_TO_TIRE + f64::from(tried.tries));
            tried.tries += 1;
            tried.ties += u32::from(child == parent);
        }
        if child == parent && self.is_blind() {
            chance = BLIND_CHANCE;
        }
        let gain = self.drafts.size(parent, child);
        self.tallies.update(maker, |tally| {
            tally.wins += f64::from(child > parent);
            tally.losses += f64::from(child < parent);
            tally.gains += gain;
            tally.chances += chance;
        });
        let state = &mut self.lines[line as usize];
        state.calls += 1;
        state.recent_gains = MEMORY * state.recent_gains + self.drafts.size(state.merit, child);
        line
    }

    fn rank_score(&mut self, maker: Maker, merit: f64) {
        let rank = self.best_scores.insert_new(merit, maker);
        let (is_record, is_elite) = (rank == Some(0), rank.is_some_and(|rank| rank < ELITE));
        self.answers_since_best = if is_record { 0 } else { self.answers_since_best + 1 };
        self.tallies.update(maker, |tally| {
            tally.answers += 1.0;
            tally.elite += f64::from(is_elite);
            tally.since_record = if is_record { 0.0 } else { tally.since_record + 1.0 };
        });
        if let Some((_, displaced)) = self.best_scores.get(ELITE).filter(|_| is_elite) {
            self.tallies.update(displaced, |tally| tally.elite -= 1.0);
        }
        if rank.is_some() {
            self.contenders.see_new_score(merit);
        }
    }

    fn rank_line(&mut self, line: u32, node: NodeId, merit: f64) {
        let state = &mut self.lines[line as usize];
        if merit > state.merit {
            self.best_lines.remove(line);
            self.best_lines.insert(merit, line);
            self.contenders.see_line_rise(line, state.merit, merit);
        }
        if merit >= state.merit {
            (state.head, state.merit) = (node, merit);
        }
    }

    fn contend(&mut self, line: u32, node: NodeId, merit: f64) {
        if let Some(equal) = self.contenders.find(line, merit) {
            equal.node = node;
            return;
        }
        self.contenders.enter(Contender {
            node,
            line,
            merit,
            is_head: self.lines[line as usize].head == node,
            scores_ahead: self.best_scores.rank(merit),
            lines_ahead: self.best_lines.rank(merit),
            tries: 0,
            ties: 0,
            tries_of_equals: self.contenders.tries_at(merit),
        });
    }
}
