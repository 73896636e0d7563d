//! The few nodes that compete to be refined, which keeps a selection's time constant.

use super::standings::MAX_RANK;
use crate::ids::NodeId;
use crate::stats::first_max;

pub const MAX_CONTENDERS: usize = 10;

/// All the nodes of one line that share a score. They are one answer for all that scores can tell.
#[derive(Clone, Copy)]
pub struct Contender {
    /// The newest of them, since coarse scores hide progress.
    pub node: NodeId,
    pub line: u32,
    pub merit: f64,
    pub is_head: bool,
    pub scores_ahead: usize,
    pub lines_ahead: usize,
    pub tries: u32,
    pub ties: u32,
    pub tries_of_equals: u32,
}

#[derive(Default)]
pub struct Contenders(Vec<Contender>);

impl Contenders {
    pub fn all(&self) -> &[Contender] {
        &self.0
    }

    /// The oldest of those with the best score. It is never dropped.
    pub fn leader(&self) -> Option<&Contender> {
        self.0.iter().find(|it| it.scores_ahead == 0)
    }

    pub fn find(&mut self, line: u32, merit: f64) -> Option<&mut Contender> {
        self.0.iter_mut().find(|it| it.line == line && it.merit == merit)
    }

    pub fn see_new_score(&mut self, merit: f64) {
        for passed in self.0.iter_mut().filter(|it| it.merit < merit) {
            passed.scores_ahead = MAX_RANK.min(passed.scores_ahead + 1);
        }
    }

    pub fn see_line_rise(&mut self, line: u32, from: f64, to: f64) {
        for passed in self.0.iter_mut().filter(|it| (from..to).contains(&it.merit)) {
            passed.lines_ahead = MAX_RANK.min(passed.lines_ahead + 1);
            passed.is_head &= passed.line != line;
        }
    }

    pub fn tries_at(&self, merit: f64) -> u32 {
        self.0.iter().filter(|it| it.merit == merit).map(|it| it.tries).sum()
    }

    /// If there are then too many, the one that is furthest behind and most tried is dropped.
    pub fn enter(&mut self, contender: Contender) {
        self.0.push(contender);
        if self.0.len() <= MAX_CONTENDERS {
            return;
        }
        let leader = self.leader().map(|it| it.node);
        let others = self.0.iter().enumerate().rev().filter(|it| Some(it.1.node) != leader);
        let weakest = first_max(others.map(|(place, it)| {
            let behind = if it.is_head { it.lines_ahead } else { 2 * it.scores_ahead };
            (place, (1 + behind) as f64 * (2.0 + f64::from(it.tries)))
        }));
        self.0.remove(weakest.map_or(0, |(place, _)| place));
    }
}
