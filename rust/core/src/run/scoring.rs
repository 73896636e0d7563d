//! Starting the scorer's calls. They come before any other, since their answers are paid for.

use std::collections::VecDeque;

use super::scorer::{Declaration, Scorer};
use super::{Live, Run, Standing, Started};
use crate::calls::{CallEnd, CallStatus, Purpose, Role, SCORING_ACTION};
use crate::engine::Engine;
use crate::error::Result;
use crate::gate::{Lane, Stop};
use crate::history::Event;
use crate::ids::CallIndex;
use crate::trials::{Micros, Status};

const NOT_AT_HAND: &str = "its answer is stored, but cannot be scored in this run";

#[derive(Default)]
pub(super) struct Scoring {
    lane: Lane,
    /// This run's answers that wait for the scorer, with their problems.
    queue: VecDeque<(usize, CallIndex)>,
    /// The problems whose scorers may have older work.
    behind: VecDeque<usize>,
}

impl Run {
    /// Gives a problem that was just added its scorer.
    pub fn allow_scoring(
        &mut self,
        index: usize,
        engine: &mut Engine,
        declared: Declaration,
        at: Micros,
    ) -> Result<()> {
        self.scoring.lane = self.gate.lane(SCORING_ACTION);
        for call in engine.calls().waiting() {
            if let Purpose::Generate(Some(trial)) = engine.calls().start(call).purpose
                && engine.trials().get(trial).status == Status::Running
                && !declared.waiting.contains(&call)
            {
                engine.apply(&Event::Fail { trial, reason: Some(NOT_AT_HAND.into()), at })?;
            }
        }
        let problem = &mut self.problems[index];
        for &lane in problem.lanes.iter().filter(|_| declared.takes_any_answer) {
            if !declared.foreign_actions.iter().any(|name| name == self.gate.name(lane)) {
                self.gate.set_staged(lane);
            }
        }
        problem.scorer = Some(Scorer::resume(engine, declared)?.into());
        problem.find_target(engine);
        self.choice.refresh(index, problem);
        self.list_if_behind(index);
        Ok(())
    }

    fn list_if_behind(&mut self, index: usize) {
        if let Some(scorer) = self.problems[index].scorer.as_mut().filter(|it| it.is_behind())
            && !std::mem::replace(&mut scorer.is_listed, true)
        {
            self.scoring.behind.push_back(index);
        }
    }

    /// Whether answers of this run have yet to meet the scorer.
    pub fn has_queued_answers(&self) -> bool {
        !self.scoring.queue.is_empty() && !self.gate.is_worn_out(self.scoring.lane)
    }

    /// A problem to pass to `score`. A run that `is_stopping` scores only what it has just bought.
    pub fn next_to_score(&self, is_stopping: bool, now: f64) -> Option<usize> {
        let admits = |is_bought| self.gate.admits_scoring(self.scoring.lane, is_bought, now);
        if let Some(&(index, _)) = self.scoring.queue.front() {
            return (admits(true) == Ok(true)).then_some(index);
        }
        self.scoring.behind.front().copied().filter(|_| !is_stopping && admits(false) == Ok(true))
    }

    pub fn score(
        &mut self,
        index: usize,
        engine: &mut Engine,
        at: Micros,
        now: f64,
    ) -> Result<Option<Started>> {
        let Some(scorer) = &mut self.problems[index].scorer else { return Ok(None) };
        let (role, node) = if let Some((_, call)) = self.scoring.queue.pop_front() {
            self.gate.set_queued(self.scoring.lane, self.scoring.queue.len());
            (Role::First(call), engine.calls().start(call).parent)
        } else if let Some((role, node)) = scorer.next(engine) {
            scorer.start(role);
            (role, node)
        } else {
            scorer.is_listed = false;
            self.scoring.behind.pop_front();
            return Ok(None);
        };
        self.choose_example(index, engine, (role, node))?;
        let call = (node, self.scoring.lane, Purpose::Score(role));
        let started = self.begin(index, engine, call, at, now)?;
        self.choice.refresh(index, &self.problems[index]);
        Ok(Some(started))
    }

    /// A proposal has returned. To the rest of the run, its call goes on until it has a verdict.
    pub(super) fn hold(&mut self, live: &Live) {
        let Started { problem, call, .. } = live.started;
        if let Some(scorer) = &mut self.problems[problem].scorer {
            scorer.held.insert(call, *live);
            self.scoring.queue.push_back((problem, call));
            self.gate.set_queued(self.scoring.lane, self.scoring.queue.len());
        }
    }

    /// A call of the scorer is on record as ended. Another `may_follow` unless the cap forbids.
    pub(super) fn scored(
        &mut self,
        engine: &mut Engine,
        (role, live): (Role, &Live),
        (end, was_refused, may_follow): (&CallEnd, bool, bool),
        now: f64,
    ) -> Result<()> {
        let index = live.started.problem;
        let is_example = matches!(role, Role::Example(_) | Role::Hidden(_));
        if is_example {
            self.examined(engine, live, (end, may_follow), now);
        }
        let problem = &mut self.problems[index];
        let Some(scorer) = &mut problem.scorer else { return Ok(()) };
        if !is_example {
            scorer.end(engine, (role, live), end, was_refused)?;
        }
        match role {
            Role::First(call) if was_refused && may_follow && scorer.held.contains_key(&call) => {
                self.scoring.queue.push_front((index, call));
                self.gate.set_queued(self.scoring.lane, self.scoring.queue.len());
            }
            Role::First(call) => {
                let held = scorer.held.remove(&call);
                self.conclude(engine, (call, live), held, end, now);
            }
            Role::Check | Role::Anew if !scorer.is_revising() => {
                problem.find_target(engine);
                self.choice.relearn(index, engine);
            }
            _ => {}
        }
        self.choice.refresh(index, &self.problems[index]);
        self.list_if_behind(index);
        self.review_soon(index);
        self.reconsider();
        Ok(())
    }

    /// Tells the problem how a staged call came out, as it would hear of a plain one.
    fn conclude(
        &mut self,
        engine: &mut Engine,
        (call, scoring): (CallIndex, &Live),
        held: Option<Live>,
        end: &CallEnd,
        now: f64,
    ) {
        let start = *engine.calls().start(call);
        let lane = self.gate.lane(&engine.actions().names()[start.action.index()]);
        let Some(mut outcome) = engine.calls().outcome(call).map(|it| it.into_owned()) else {
            return;
        };
        if end.status.is_answer() {
            self.gate.add_scoring_price(lane, end, &outcome);
        } else if held.is_some() {
            // The scorer's failure is not the action's.
            outcome.status = CallStatus::Waiting;
        } else {
            return;
        }
        let started = Started { lane, call, purpose: start.purpose, ..scoring.started };
        let live = held.unwrap_or(Live { started, standing: Standing::WrittenOff, ..*scoring });
        self.update_problem(engine, &live, &outcome, now);
    }

    /// For a problem whose scorer has work: why that will never start. `None` if it will.
    pub(super) fn scoring_stop(&self, is_bought: bool, now: f64) -> Option<Stop> {
        self.gate.admits_scoring(self.scoring.lane, is_bought, now).err()
    }
}
