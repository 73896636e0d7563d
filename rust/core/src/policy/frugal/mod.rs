//! `FrugalSearch`: spend each call where the best score is expected to rise the fastest.
//!
//! A line is a draft and all that descends from it, and its head is its best node. Refining a head
//! gains `the action's mean gain * the line's vigour` a call, which counts only if the line goes on
//! to pass the overall best. A new line is started when no head is worth as much.

mod beliefs;

use serde::{Deserialize, Serialize};

use self::beliefs::Beliefs;
use super::action_choice::best_action;
use super::config::Algorithm;
use super::{Metric, Policy, Selection, Unit, View};
use crate::ids::{ActionId, NodeId};
use crate::random::{Rng, uniform};
use crate::stats::first_max;
use crate::tree::Tree;

/// How fast vigour forgets: for each gain that was expected, and for each call.
const FORGETTING_A_GAIN: f64 = 0.25;
const FORGETTING_A_CALL: f64 = 0.05;
/// What a fresh line has left to gain, in gains and in climbs like the longest so far.
const REACH_IN_GAINS: f64 = 0.5;
const REACH_IN_CLIMBS: f64 = 0.3;
/// Lines are exchangeable, so after n calls a new one is worth about this many draft spreads / n.
const RESTART_WORTH: f64 = 2.4;
/// How much of a new call's worth each call already running on its line overlaps.
const OVERLAP: f64 = 0.6;
/// While all scores are equal nothing can be learnt, and this share of calls deepens one line.
const BLIND_REFINING: f64 = 0.25;
/// These two bound the work of a selection.
const MAX_CONTENDERS: usize = 16;
const MAX_RUNNING_READ: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Options {}

impl Algorithm for Options {
    const RANDOM: bool = true;

    fn requires_unit_scores(&self) -> bool {
        false
    }

    fn build(&self) -> Box<dyn Policy> {
        Box::new(Frugal { line_of: vec![u32::MAX], lowest: 1.0, ..Frugal::default() })
    }
}

struct Line {
    head: NodeId,
    score: f64,
    draft_score: f64,
    /// Its recent gains over those expected: one when fresh, and near zero once stalled.
    vigour: f64,
}

#[derive(Default)]
struct Frugal {
    beliefs: Beliefs,
    lines: Vec<Line>,
    line_of: Vec<u32>,
    /// The lines most worth refining.
    contenders: Vec<u32>,
    best: f64,
    lowest: f64,
    longest_climb: f64,
}

impl Frugal {
    fn is_blind(&self) -> bool {
        self.best <= self.lowest
    }

    /// Each contender's vigour, times its chance of passing the best if what it has left to gain
    /// is exponential.
    fn promise(&self) -> impl DoubleEndedIterator<Item = (usize, f64)> {
        let reach =
            REACH_IN_GAINS * self.beliefs.gain_size() + REACH_IN_CLIMBS * self.longest_climb;
        self.contenders.iter().enumerate().map(move |(place, &line)| {
            let Line { score, vigour, .. } = self.lines[line as usize];
            (place, vigour * ((score - self.best) / (vigour * reach).max(f64::MIN_POSITIVE)).exp())
        })
    }

    fn observe_refinement(&mut self, tree: &Tree, parent: NodeId, node: NodeId) {
        let (score, action, blind) = (tree.value(node), tree.action(node), self.is_blind());
        let line = &mut self.lines[self.line_of[parent.index()] as usize];
        if !blind {
            let (gain, expected) =
                ((score - tree.value(parent)).max(0.0), self.beliefs.mean_gain(action));
            let kept = (-FORGETTING_A_GAIN * expected / self.beliefs.gain_size()
                - FORGETTING_A_CALL)
                .exp();
            self.beliefs.observe_refinement(action, gain, line.vigour);
            line.vigour = kept * line.vigour + (1.0 - kept) * gain / expected;
        }
        // An equal score moves the head too, since coarse scores hide progress.
        if score >= line.score {
            (line.head, line.score) = (node, score);
        }
        self.longest_climb = self.longest_climb.max(score - line.draft_score);
    }

    fn contend(&mut self, line: u32) {
        if !self.contenders.contains(&line) {
            self.contenders.push(line);
        }
        if self.contenders.len() > MAX_CONTENDERS {
            let weakest = first_max(self.promise().rev().map(|(place, promise)| (place, -promise)));
            self.contenders.remove(weakest.map_or(0, |(place, _)| place));
        }
    }

    /// The running calls on each contender, and the running drafts. A long list is sampled.
    fn running(&self, view: &View) -> ([f64; MAX_CONTENDERS], f64) {
        let running = view.trials.running();
        let stride = running.len().div_ceil(MAX_RUNNING_READ).max(1);
        let (mut refining, mut drafting) = ([0.0; MAX_CONTENDERS], 0.0);
        for parent in running.iter().step_by(stride).map(|&trial| view.trials.get(trial).parent) {
            match self.contenders.iter().position(|&line| line == self.line_of[parent.index()]) {
                Some(place) => refining[place] += stride as f64,
                None if parent == NodeId::ROOT => drafting += stride as f64,
                None => {}
            }
        }
        (refining, drafting)
    }

    fn refinement(&self, view: &View, rng: &mut Rng) -> Option<(NodeId, ActionId)> {
        let gains = view.actions.offered().iter().map(|&it| (it, self.beliefs.draw_gain(it, rng)));
        let (action, gain) = first_max(gains)?;
        if self.is_blind() {
            return self
                .lines
                .first()
                .filter(|_| uniform(rng) < BLIND_REFINING)
                .map(|it| (it.head, action));
        }
        let (refining, drafting) = self.running(view);
        let shared = self
            .promise()
            .map(|(place, promise)| (place, promise / (1.0 + OVERLAP * refining[place])));
        let (place, promise) = first_max(shared)?;
        let calls = f64::from(view.tree.size() - 1) + drafting;
        let restart = RESTART_WORTH * self.beliefs.draft_spread() / calls;
        (gain * promise > restart)
            .then(|| (self.lines[self.contenders[place] as usize].head, action))
    }
}

const METRICS: &[Metric] = &[
    Metric::new("is_head", "Best of its line", Unit::Flag),
    Metric::new("vigour", "Its line's vigour", Unit::Number),
    Metric::new("action_gain", "Its action's mean gain a refinement", Unit::Number),
];

impl Policy for Frugal {
    fn observe(&mut self, tree: &Tree, first: NodeId) {
        for node in tree.nodes_from(first) {
            let score = tree.value(node);
            (self.best, self.lowest) = (self.best.max(score), self.lowest.min(score));
            let line = match tree.parent(node).filter(|&parent| parent != NodeId::ROOT) {
                Some(parent) => {
                    self.observe_refinement(tree, parent, node);
                    self.line_of[parent.index()]
                }
                None => {
                    self.beliefs.observe_draft(tree.action(node), score);
                    self.lines.push(Line { head: node, score, draft_score: score, vigour: 1.0 });
                    self.lines.len() as u32 - 1
                }
            };
            self.line_of.push(line);
            self.contend(line);
        }
    }

    fn select(&mut self, view: &View, rng: &mut Rng) -> Selection {
        let (node, action) = self.refinement(view, rng).unwrap_or_else(|| {
            (NodeId::ROOT, best_action(view.actions, |action| self.beliefs.draw_draft(action, rng)))
        });
        Selection::Expand(node, action)
    }

    fn metrics(&self) -> &'static [Metric] {
        METRICS
    }

    fn measure(&self, tree: &Tree, metric: usize, node: NodeId) -> Option<f64> {
        let line = self.lines.get(self.line_of[node.index()] as usize)?;
        match metric {
            0 => Some(f64::from(line.head == node)),
            1 => Some(line.vigour),
            _ => tree.action(node).map(|action| self.beliefs.mean_gain(Some(action))),
        }
    }
}
