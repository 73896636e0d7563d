//! One search within a run: its own limits, and what it was doing when it was last stopped.

use std::collections::VecDeque;

use super::examining::Examining;
use super::rescoring::Rescoring;
use super::scorer::{Scorer, Validity};
use crate::calls::{CallEnd, CallStatus, Purpose, Receipt};
use crate::engine::Engine;
use crate::error::Result;
use crate::gate::{Gate, Lane, Lanes, Patience, Stop};
use crate::history::Event;
use crate::ids::{ActionId, CallIndex, TrialIndex};
use crate::trials::Micros;

const WITHDRAWN: &str = "its action was withdrawn while it was running";

/// A problem's own limits.
#[derive(Clone, Copy, Debug)]
pub struct Goal {
    pub target_score: Option<f64>,
    /// Infinite if it has none of its own.
    pub budget: f64,
}

pub struct Problem {
    pub goal: Goal,
    pub lanes: Lanes,
    /// Those of them whose calls, on this problem, need more than will ever be left.
    pub priced_out: Lanes,
    /// The calls that count against its budget, and how many of those are running.
    pub used: u32,
    pub running: u32,
    pub is_solved: bool,
    /// With examples, the limit at which the search made way for its holdout.
    pub closed_by: Option<Stop>,
    /// It can start nothing until some call ends.
    pub is_waiting: bool,
    /// It is compared with others, so it makes a call only when it is free to choose any.
    pub is_level: bool,
    pub patience: Patience,
    /// Trials whose calls never returned.
    pub unfinished: VecDeque<(TrialIndex, Lane)>,
    /// `None` unless it may score its answers again.
    pub rescoring: Option<Box<Rescoring>>,
    /// `None` unless the run holds a function that scores its answers.
    pub scorer: Option<Box<Scorer>>,
}

impl Problem {
    /// Takes over a search, new or stored, and brings what it has spent into the gate.
    pub fn resume(
        engine: &mut Engine,
        gate: &mut Gate,
        actions: &[&str],
        goal: Goal,
        at: Micros,
    ) -> Result<Self> {
        engine.offer(actions)?;
        engine.record_told_trials()?;
        let lanes: Lanes = actions.iter().map(|name| gate.lane(name)).collect();
        let known: Vec<Lane> = engine.actions().names().iter().map(|it| gate.lane(it)).collect();
        for call in engine.calls().all() {
            if engine.calls().end(call).is_none() {
                end_unreturned(engine, call, CallStatus::Lost, Receipt::default(), at)?;
            }
        }
        let (mut unfinished, calls) = (VecDeque::new(), engine.calls_by_trial());
        for trial in engine.trials().running_in_order() {
            let lane = known[engine.trials().get(trial).action.index()];
            if calls[trial.index()].is_some_and(|call| engine.calls().is_waiting(call)) {
                // Its answer is stored, and is never bought again.
            } else if lanes.contains(&lane) {
                unfinished.push_back((trial, lane));
            } else {
                withdraw(engine, trial, calls[trial.index()], at)?;
            }
        }
        let calls = engine.calls();
        let has_answered = calls.total().answers > 0;
        for (action, &lane) in (0..).map(ActionId).zip(&known) {
            gate.carry_over(lane, &calls.account(action));
        }
        // A search that never had an answer may have been at fault itself.
        let is_budgeted =
            |end: &&CallEnd| !matches!(calls.start(end.call).purpose, Purpose::Score(_));
        for end in calls.ends().iter().filter(|_| has_answered).filter(is_budgeted) {
            gate.observe_health(known[calls.start(end.call).action.index()], end);
        }
        let mut problem = Self {
            goal,
            lanes,
            priced_out: Lanes::new(),
            used: calls.total().used(),
            running: 0,
            is_solved: false,
            closed_by: None,
            is_waiting: false,
            is_level: false,
            patience: Patience::default(),
            unfinished,
            rescoring: None,
            scorer: None,
        };
        // If it fails again, that is no sign of a fault that all problems share.
        if calls
            .ends()
            .iter()
            .rfind(is_budgeted)
            .is_some_and(|end| end.status == CallStatus::Failed)
        {
            problem.patience.failed();
        }
        problem.find_target(engine);
        Ok(problem)
    }

    /// Looks at the whole tree, whose scores may have changed.
    pub fn find_target(&mut self, engine: &mut Engine) {
        let best = engine.best(engine.mark(), 1).first().map(|&(_, score)| score);
        self.is_solved = false;
        self.check_target(engine, best);
    }

    /// Whether its proposals, its measurements or its scorer have failed many times in a row.
    pub fn keeps_failing(&self) -> bool {
        self.patience.keeps_failing()
            || self.rescoring.as_ref().is_some_and(|it| it.patience.keeps_failing())
            || self.scorer.as_ref().is_some_and(|it| it.patience.keeps_failing())
    }

    pub(super) fn examining(&mut self) -> Option<&mut Examining> {
        self.rescoring.as_mut()?.examining.as_mut()
    }

    pub fn validity(&self) -> Validity {
        self.scorer.as_ref().map_or(Validity::Valid, |scorer| scorer.validity())
    }

    /// Whether its latest call failed, or its scorer's did.
    pub fn is_failing(&self) -> bool {
        self.patience.is_failing()
            || self.scorer.as_ref().is_some_and(|it| it.patience.is_failing())
    }

    /// `score` is that of a new answer. A noisy target can be lost again to a call that was running.
    pub fn check_target(&mut self, engine: &mut Engine, score: Option<f64>) {
        let (Some(target), objective) = (self.goal.target_score, *engine.tree().objective()) else {
            return;
        };
        let reaches = |score| objective.merit(score) >= objective.merit(target);
        self.is_solved = if self.rescoring.is_some() {
            engine.estimates(engine.mark()).confirms(objective.merit(target))
        } else if engine.calls().measurements().is_empty() {
            self.is_solved || score.is_some_and(reaches)
        } else {
            engine.best(engine.mark(), 1).iter().any(|&(_, estimate)| reaches(estimate))
        };
    }

    /// Why it can start no call, for reasons of its own. A running call may yet undo that.
    pub fn stop(&self) -> Option<Stop> {
        let patience = &self.patience;
        let scoring = self.scorer.as_ref().and_then(|scorer| scorer.stop(self.running));
        if self.scorer.as_ref().is_some_and(|scorer| scorer.is_behind()) {
            scoring
        } else if self.closed_by.is_some() {
            self.closed_by
        } else if self.is_solved {
            Some(Stop::TargetScore)
        } else if f64::from(self.used) >= self.goal.budget {
            Some(Stop::Budget)
        } else if scoring.is_some() {
            scoring
        } else if self.rescoring.as_ref().is_some_and(|it| it.patience.is_in_doubt()) {
            Some(Stop::Failing)
        } else {
            (patience.is_in_doubt() && self.lanes.iter().all(|&lane| patience.has_drafted(lane)))
                .then_some(Stop::Failing)
        }
    }

    pub fn affordable(&self, gate: &Gate) -> Lanes {
        let mut lanes = self.lanes.clone();
        if !self.priced_out.is_empty() {
            lanes.retain(|lane| !self.priced_out.contains(lane));
        }
        gate.keep_affordable(&mut lanes);
        if self.is_level && lanes.len() < self.lanes.len() {
            lanes.clear();
        }
        lanes
    }

    /// The actions that it could call, now or after a wait.
    pub fn candidates(&self, gate: &Gate) -> Lanes {
        let mut lanes = self.affordable(gate);
        if self.patience.is_in_doubt() {
            lanes.retain(|lane| !self.patience.has_drafted(*lane));
        } else {
            gate.keep_healthy(&mut lanes);
        }
        lanes
    }
}

fn end_unreturned(
    engine: &mut Engine,
    call: CallIndex,
    status: CallStatus,
    receipt: Receipt,
    at: Micros,
) -> Result<()> {
    engine.end_call(&CallEnd { call, status, at, score: None, node: None, receipt })
}

fn withdraw(
    engine: &mut Engine,
    trial: TrialIndex,
    call: Option<CallIndex>,
    at: Micros,
) -> Result<()> {
    engine.apply(&Event::Fail { trial, reason: Some(WITHDRAWN.into()), at })?;
    let receipt = Receipt::of_error(WITHDRAWN);
    match call.and_then(|call| engine.calls().end(call)) {
        None => engine.record_trial(trial, receipt),
        Some(end) if end.status.is_lost() => {
            end_unreturned(engine, end.call, CallStatus::Withdrawn, receipt, at)
        }
        Some(_) => Ok(()),
    }
}
