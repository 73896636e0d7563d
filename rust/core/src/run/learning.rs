//! Joins a run of many problems to the `Portfolio` that chooses their calls.

use super::{Live, Problem, Standing, Started};
use crate::calls::CallEnd;
use crate::engine::{Engine, Proposal};
use crate::gate::{Gate, Lane, Lanes};
use crate::ids::NodeId;
use crate::portfolio::{Allowance, Availability, Choice, Ended, Kind, Portfolio};
use crate::trials::Micros;

#[derive(Default)]
pub struct Learning {
    portfolio: Portfolio,
    /// The calls of earlier runs, which are learnt from in their own order once all are known.
    earlier: Vec<(Micros, Ended)>,
    latest: Option<Choice>,
}

/// `None` for a call that says nothing of its action.
fn lesson(engine: &Engine, problem: usize, lane: Lane, end: &CallEnd) -> Option<Ended> {
    let start = engine.calls().start(end.call);
    let has_answer = end.status.success().filter(|_| start.purpose.is_proposal())?;
    Some(Ended {
        problem,
        action: lane,
        refines: start.parent != NodeId::ROOT,
        has_answer,
        merit: end.score.filter(|_| has_answer).map(|it| engine.tree().objective().merit(it)),
        // A call that failed for nothing does not make its action free.
        cost: end.receipt.cost.filter(|&cost| has_answer || cost > 0.0),
    })
}

impl Learning {
    pub fn add_problem(&mut self, problem: &Problem, engine: &Engine, gate: &mut Gate) {
        let (tree, calls) = (engine.tree(), engine.calls());
        let target = problem.goal.target_score.map(|score| tree.objective().merit(score));
        let index = self.portfolio.add_problem(&problem.lanes, target, problem.goal.budget);
        self.refresh(index, problem);
        let lanes: Lanes = engine.actions().names().iter().map(|name| gate.lane(name)).collect();
        self.earlier.extend(calls.ends().iter().filter_map(|end| {
            let end = calls.outcome_of(end)?;
            let lane = lanes[calls.start(end.call).action.index()];
            Some((end.at, lesson(engine, index, lane, &end)?))
        }));
        for node in tree.nodes_from(NodeId(1)).filter(|&node| calls.maker(node).is_none()) {
            self.portfolio.enter(index, tree.merit(node));
        }
    }

    /// The problem's answers have new scores.
    pub fn relearn(&mut self, index: usize, engine: &Engine) {
        let tree = engine.tree();
        for node in tree.nodes_from(NodeId(1)).filter(|&it| engine.history().was_retired(it)) {
            self.portfolio.enter(index, tree.merit(node));
        }
    }

    pub fn refresh(&mut self, index: usize, problem: &Problem) {
        self.portfolio.set_retired(index, problem.stop().is_some());
    }

    pub fn started(&mut self, started: &Started, problem: &Problem) {
        self.portfolio.start(started.problem, started.lane);
        self.refresh(started.problem, problem);
    }

    pub(super) fn ended(&mut self, live: &Live, problem: &Problem, engine: &Engine, end: &CallEnd) {
        let started = live.started;
        if live.standing == Standing::OnTime {
            self.portfolio.finish(started.problem, started.lane);
        }
        if let Some(call) = lesson(engine, started.problem, started.lane, end) {
            self.portfolio.observe(&call);
        }
        self.refresh(started.problem, problem);
    }

    pub fn next(&mut self, problems: &[Problem], gate: &Gate, now: f64) -> Option<usize> {
        let mut earlier = std::mem::take(&mut self.earlier);
        earlier.sort_by_key(|&(at, _)| at);
        earlier.iter().for_each(|(_, call)| self.portfolio.observe(call));

        let horizon = gate.horizon(now);
        let allowance = Allowance { calls: horizon.calls_left, money: horizon.money_left };
        let availability_in = |index: usize| {
            let problem = &problems[index];
            let usable = if problem.is_waiting { Lanes::new() } else { problem.candidates(gate) };
            let mut ready = usable.clone();
            gate.keep_ready(&mut ready, now);
            move |lane| match usable.contains(&lane) {
                true if ready.contains(&lane) => Availability::Now,
                true if !gate.is_worn_out(lane) => Availability::Later,
                _ => Availability::Never,
            }
        };
        let is_busy = |lane| gate.is_busy(lane, now);
        self.latest = self.portfolio.choose(allowance, is_busy, availability_in);
        self.latest.map(|choice| choice.problem)
    }

    /// The action and the kind of call for a problem that has just been chosen.
    pub fn advice(&self, problem: usize) -> Option<Choice> {
        self.latest.filter(|choice| choice.problem == problem)
    }
}

/// Holds a policy's proposal to the kind of call that works best across problems.
pub fn steer(engine: &mut Engine, mut proposal: Proposal, kind: Kind) -> Proposal {
    if kind == Kind::Draft {
        proposal.parent = NodeId::ROOT;
    } else if kind == Kind::Refinement && proposal.parent == NodeId::ROOT {
        let size = engine.tree().size();
        let (best, newest) =
            (engine.best(engine.mark(), 1).first().map(|it| it.0), NodeId(size - 1));
        // Among equals the newest, so that a chain of repairs goes on.
        let mut estimate = |node| engine.estimate(engine.mark(), node).score;
        let parent = best.filter(|&best| estimate(best) != estimate(newest)).unwrap_or(newest);
        if !engine.calls().is_barred(parent, proposal.action) {
            proposal.parent = parent;
        }
    }
    proposal
}
