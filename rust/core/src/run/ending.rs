//! What becomes of a call that returns, fails, runs late or is given up.

use super::allowances::settle;
use super::{Live, Run, Standing, Ticket};
use crate::calls::{CallEnd, CallStatus, Purpose, Receipt, Role};
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::gate::Refusal;
use crate::history::Event;
use crate::ids::NodeId;
use crate::objective::UNSCORED;
use crate::trials::{Micros, Status};

pub struct Ending {
    pub status: CallStatus,
    pub score: Option<f64>,
    /// The node that the caller has already made of the answer, if any.
    pub node: Option<NodeId>,
    pub receipt: Receipt,
    /// A call that was refused after it had paid for something has failed, and has one too.
    pub refusal: Option<Refusal>,
}

impl Run {
    /// Enters how a call ended, or changes nothing. It returns the node that it added.
    pub fn end(
        &mut self,
        ticket: Ticket,
        engine: &mut Engine,
        ending: Ending,
        at: Micros,
        now: f64,
    ) -> Result<Option<NodeId>> {
        let live = *self.live.get(&ticket).ok_or_else(|| Error::damaged("a call ends twice"))?;
        let Live { started, pass, standing, spending } = live;
        let Ending { status, score, node, receipt, refusal } = ending;
        let mut end = CallEnd { call: started.call, status, at, score, node, receipt };
        engine.check_call_end(&end)?;
        let added = end_trial(engine, &live, &end, refusal.is_some())?;
        end.node = added.or(end.node);
        settle(engine, &live, &end)?;
        let terms = engine.calls().bounds().terms(end.call);
        engine.end_call(&end)?;

        let earlier = (standing != Standing::OnTime).then_some(CallStatus::TimedOut);
        let problem = &self.problems[started.problem];
        let is_news = self.problems.len() == 1 || !problem.patience.has_only_failed();
        if status == CallStatus::Failed && !problem.is_failing() {
            self.gate.count_failing_problem();
        }
        self.gate.end(started.lane, pass, &end, (earlier, terms), is_news);
        let mut may_follow = true;
        if let Some(spending) = spending.filter(|it| it.is_starved) {
            may_follow = self.feed(&live, spending);
        } else if let Some(refusal) = refusal {
            self.gate.slow_down(started.lane, pass, refusal, now);
        }
        self.write_off(ticket);
        if status == CallStatus::TimedOut {
            self.live.insert(ticket, Live { standing: Standing::Overdue, ..live });
            self.gate.add_overdue(started.lane);
        } else {
            self.live.remove(&ticket);
        }
        match started.purpose {
            Purpose::Score(role) => {
                self.scored(engine, (role, &live), (&end, refusal.is_some(), may_follow), now)?;
            }
            _ if status == CallStatus::Waiting => self.hold(&live),
            _ => self.update_problem(engine, &live, &end, now),
        }
        Ok(added)
    }

    pub(super) fn update_problem(
        &mut self,
        engine: &mut Engine,
        live: &Live,
        end: &CallEnd,
        now: f64,
    ) {
        let (started, on_time) = (live.started, live.is_on_time());
        let problem = &mut self.problems[started.problem];
        problem.running -= u32::from(on_time);
        problem.used -= u32::from(!end.status.is_answer() && !end.status.is_failure());
        match end.status.success() {
            _ if started.purpose == Purpose::Measure => problem.check_target(engine, None),
            Some(true) => {
                problem.patience.answered();
                problem.check_target(engine, end.score);
            }
            Some(false) if on_time => {
                problem.patience.failed();
                if started.parent == NodeId::ROOT {
                    problem.patience.set_drafted(started.lane, true);
                }
            }
            Some(false) => {}
            None => problem.patience.set_drafted(started.lane, false),
        }
        if let Some(rescoring) = problem.rescoring.as_mut().filter(|_| on_time) {
            rescoring.end(started.parent, started.purpose, end.status, now);
        }
        self.review_soon(started.problem);
        self.review_idle_problems();
        self.choice.ended(live, &self.problems[started.problem], engine, end);
        self.reconsider();
    }

    /// Stops holding a worker and money for an overdue call. Its result is still welcome.
    pub fn write_off(&mut self, ticket: Ticket) {
        if let Some(live) = self.live.get_mut(&ticket).filter(|it| it.standing == Standing::Overdue)
        {
            live.standing = Standing::WrittenOff;
            self.gate.remove_overdue(live.started.lane);
        }
    }
}

fn end_trial(
    engine: &mut Engine,
    live: &Live,
    end: &CallEnd,
    was_refused: bool,
) -> Result<Option<NodeId>> {
    let purpose = match live.started.purpose {
        Purpose::Score(Role::First(call)) if !was_refused => engine.calls().start(call).purpose,
        purpose => purpose,
    };
    let (Purpose::Generate(Some(trial)), None) = (purpose, end.node) else { return Ok(None) };
    let (record, at, score) = (*engine.trials().get(trial), end.at, end.score.unwrap_or(UNSCORED));
    let added = Some(NodeId(engine.tree().size()));
    let is_running = record.status == Status::Running;
    match end.status {
        CallStatus::Waiting => Ok(None),
        status if status.is_answer() && is_running => engine.tell(trial, score, at).map(|_| added),
        // Its trial has ended without it, but it is paid for and as good as any other.
        status if status.is_answer() => {
            let label = Some(engine.trials().id(trial).to_string().into());
            let action = Some(record.action);
            engine
                .apply(&Event::Add { parent: record.parent, action, score, label })
                .map(|()| added)
        }
        CallStatus::Failed | CallStatus::Refused | CallStatus::TimedOut if is_running => {
            let error = end.receipt.details.as_ref().and_then(|it| it.error.as_deref());
            let reason = Some(error.unwrap_or_default().into());
            engine.apply(&Event::Fail { trial, reason, at }).map(|()| None)
        }
        _ => Ok(None),
    }
}
