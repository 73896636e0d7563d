//! Starting the calls on examples: the race among a problem's answers, and at its end the holdout.

use super::rescoring::Rescoring;
use super::{Live, Run, Started};
use crate::calls::{Account, CallEnd, ExampleSets, Purpose, Role, SCORING_ACTION};
use crate::engine::Engine;
use crate::error::Result;
use crate::gate::{Gate, Stop};
use crate::history::Event;
use crate::ids::NodeId;
use crate::noise::{Decision, Race, Ring, Situation};
use crate::trials::Micros;

/// An example's price in answers: when money cannot tell, and the least that it counts as.
const ASSUMED_PRICE: f64 = 0.1;
const LOWEST_PRICE: f64 = 0.005;
/// A holdout that would take more than this share of a limit is scored in part.
const MOST_FOR_HOLDOUT: f64 = 0.75;
/// That share of the money is reached with this many prices, so that the first cannot end a search.
const ENOUGH_PRICES: f64 = 8.0;
/// The most that the winner's examples are expected to cost, in usual prices.
const DEAREST_WINNER: f64 = 2.0;

pub struct Examining {
    pub(super) ring: Ring,
    shows_failures: bool,
    /// The held-out calls that have yet to start, the next one last. `None` until the race is over.
    holdout: Option<Vec<(NodeId, u32)>>,
}

/// One of a parent's worst examples.
pub struct Failure {
    pub example: u32,
    pub score: Option<f64>,
    pub feedback: String,
}

impl Run {
    /// Has a problem that was just added score its answers on examples. Call it before
    /// `allow_scoring`. It returns whether the stored scores were given on other examples.
    pub fn allow_examples(
        &mut self,
        index: usize,
        engine: &mut Engine,
        sets: ExampleSets,
        shows_failures: bool,
    ) -> Result<bool> {
        let stored = engine.calls().example_sets();
        if stored != Some(sets) {
            engine.apply(&Event::Examples(sets))?;
        }
        let latest = engine.calls().measurements().last().and_then(|it| it.example);
        let ring = Ring::new(sets.training.count, latest);
        let mut rescoring = Rescoring::new(self.gate.lane(SCORING_ACTION));
        rescoring.examining = Some(Examining { ring, shows_failures, holdout: None });
        self.start_reviewing(index, engine, rescoring);
        Ok(stored.is_none_or(|stored| stored.training != sets.training))
    }

    /// For a proposal that has just started. Each call gives other examples.
    pub fn failures_to_show(&mut self, started: &Started, engine: &mut Engine) -> Vec<Failure> {
        let Some(examining) = self.problems[started.problem].examining() else { return Vec::new() };
        let (estimates, calls) = engine.estimates_and_calls(engine.mark());
        let describe = |(example, end): (u32, u32)| {
            let end = &calls.ends()[end as usize];
            Failure { example, score: end.score, feedback: end.remark().unwrap_or_default() }
        };
        examining.ring.show(estimates, started.parent).into_iter().map(describe).collect()
    }

    /// Puts on record the example of a call that is about to start, and whose role names none.
    pub(super) fn choose_example(
        &mut self,
        index: usize,
        engine: &mut Engine,
        (role, node): (Role, NodeId),
    ) -> Result<()> {
        let problem = &mut self.problems[index];
        let checked = problem.scorer.as_ref().and_then(|scorer| scorer.example_to_check());
        let Some(Examining { ring, .. }) = problem.examining() else { return Ok(()) };
        let example = match role {
            // The scorer may have failed on the example, and not on the answer.
            Role::First(call) => ring.after_cursor(engine.calls().scorings(call).count()),
            Role::Check => checked.unwrap_or(0),
            _ => ring.next(engine.estimates(engine.mark()), node).unwrap_or(0),
        };
        engine.apply(&Event::NextExample(example))
    }

    /// Starts a call on an example if one is wanted, or sets the problem aside if it must wait.
    pub(super) fn examine(
        &mut self,
        index: usize,
        engine: &mut Engine,
        at: Micros,
        now: f64,
    ) -> Result<Option<Started>> {
        let wanted = self.next_example(index, engine, now);
        let Some(rescoring) = &mut self.problems[index].rescoring else { return Ok(None) };
        let (lane, Some(examining)) = (rescoring.lane, &mut rescoring.examining) else {
            return Ok(None);
        };
        match wanted {
            Wanted::Answer => return Ok(None),
            Wanted::Call(node, role) if self.gate.admits_scoring(lane, false, now) == Ok(true) => {
                match role {
                    Role::Example(example) => examining.ring.start(node, example),
                    _ => drop(examining.holdout.as_mut().and_then(Vec::pop)),
                }
                rescoring.start(node, Purpose::Score(role), now);
                self.review_soon(index);
                let call = (node, lane, Purpose::Score(role));
                return self.begin(index, engine, call, at, now).map(Some);
            }
            Wanted::Call(..) | Wanted::Nothing => rescoring.is_held_up = true,
        }
        self.set_aside(index);
        Ok(None)
    }

    fn next_example(&mut self, index: usize, engine: &mut Engine, now: f64) -> Wanted {
        let (problem, gate) = (&mut self.problems[index], &mut self.gate);
        let is_failing = matches!(problem.stop(), Some(Stop::Failing | Stop::Scoring))
            || problem.rescoring.as_ref().is_some_and(|it| it.patience.is_in_doubt());
        let limit = gate.limit_reached(now);
        if is_failing || limit.is_some_and(|stop| !matches!(stop, Stop::Budget | Stop::TimeLimit)) {
            return Wanted::Answer;
        }
        let Some(mut rescoring) = problem.rescoring.take() else { return Wanted::Answer };
        let mut wanted = None;
        if rescoring.examining.as_ref().is_some_and(|it| it.holdout.is_none()) {
            let time_left = keep_back_for_holdout(&rescoring, engine, gate, now);
            let is_open = limit.is_none() && problem.stop().is_none();
            let can_answer = is_open && time_left > 0.0 && !problem.candidates(gate).is_empty();
            let can_examine = gate.admits_scoring(rescoring.lane, false, now) != Err(Stop::MaxCost)
                && time_left > 0.0
                && !problem.is_solved;
            if can_examine {
                let target = problem.goal.target_score;
                wanted = race(&mut rescoring, engine, gate, (can_answer, target), time_left, now);
            }
            let is_idle = problem.running == 0 && rescoring.running.is_empty();
            wanted = wanted.or(match (can_answer && can_examine, is_idle) {
                (true, _) => Some(Wanted::Answer),
                (false, false) => Some(Wanted::Nothing),
                (false, true) => None,
            });
        }
        let wanted = wanted.unwrap_or_else(|| {
            let Some(examining) = &mut rescoring.examining else { return Wanted::Answer };
            if examining.holdout.is_none() {
                let affordable = !problem.candidates(gate).is_empty();
                let by_limit = if affordable && gate.deadline().is_finite() {
                    Stop::TimeLimit
                } else {
                    Stop::MaxCost
                };
                problem.closed_by = limit.or(problem.stop()).or(Some(by_limit));
                gate.keep_back(0.0);
            }
            let next = examining.holdout.get_or_insert_with(|| holdout_calls(engine)).last();
            next.map_or(Wanted::Answer, |&(node, it)| Wanted::Call(node, Role::Hidden(it)))
        });
        problem.rescoring = Some(rescoring);
        self.choice.refresh(index, problem);
        wanted
    }

    /// A call of `Role::Example` or `Role::Hidden` is on record as ended.
    pub(super) fn examined(
        &mut self,
        engine: &mut Engine,
        live: &Live,
        (end, may_follow): (&CallEnd, bool),
        now: f64,
    ) {
        let Started { problem: index, parent: node, purpose, .. } = live.started;
        let problem = &mut self.problems[index];
        if let Some(rescoring) = problem.rescoring.as_mut().filter(|_| live.is_on_time()) {
            rescoring.end(node, purpose, end.status, now);
            match (&mut rescoring.examining, purpose) {
                (Some(examining), Purpose::Score(Role::Example(example))) => {
                    examining.ring.end(node, example, end.status.success());
                }
                (
                    Some(Examining { holdout: Some(calls), .. }),
                    Purpose::Score(Role::Hidden(it)),
                ) if may_follow && end.status.success().is_none() => {
                    calls.push((node, it));
                }
                _ => {}
            }
        }
        problem.check_target(engine, None);
    }
}

enum Wanted {
    /// Or whatever else the problem would do with no examples.
    Answer,
    Call(NodeId, Role),
    /// Until a running call has ended.
    Nothing,
}

/// `None` if a new answer is worth more than any example.
fn race(
    rescoring: &mut Rescoring,
    engine: &mut Engine,
    gate: &Gate,
    (can_answer, target): (bool, Option<f64>),
    time_left: f64,
    now: f64,
) -> Option<Wanted> {
    let action = engine.intern(SCORING_ACTION);
    let (all, scoring) = (engine.calls().total(), engine.calls().account(action));
    let example_cost = scoring.price().unwrap_or(0.0);
    let proposal_cost = (all.cost - scoring.cost) / f64::from(all.answers.max(1));
    let known_price = (all.answers > 0 && all.cost > 0.0).then(|| example_cost / proposal_cost);
    let price = known_price.unwrap_or(ASSUMED_PRICE).clamp(LOWEST_PRICE, 1.0);
    let answer_cost = if example_cost > 0.0 { example_cost / price } else { proposal_cost };
    let money = gate.horizon(now).money_left / answer_cost;
    let seconds = rescoring.measuring_time.mean(now).map(|seconds| seconds / price);
    let seconds = seconds.into_iter().chain(rescoring.answer_time.mean(now)).reduce(f64::max);
    let time =
        seconds.map_or(f64::INFINITY, |it| time_left * f64::from(gate.limits().concurrency) / it);

    let target = target.map(|score| engine.tree().objective().merit(score));
    let (estimates, calls) = engine.estimates_and_calls(engine.mark());
    let situation = Situation {
        price,
        spent: f64::from(all.used()) + price * calls.measurements().len() as f64,
        left: time.min(money),
        is_timed: time < money,
        is_shared: false,
        answers_running: rescoring.answer_time.running,
        measuring: &rescoring.running,
        can_measure: &|node| !calls.is_closed(node),
        target,
    };
    let Examining { ring, shows_failures, .. } = rescoring.examining.as_mut()?;
    match estimates.race(&situation, Race { ring, can_answer, shows_failures: *shows_failures }) {
        Decision::Measure(node) | Decision::Settle(node) => {
            Some(Wanted::Call(node, Role::Example(ring.next(estimates, node)?)))
        }
        Decision::Wait => Some(Wanted::Nothing),
        Decision::Answer => None,
    }
}

/// Sets aside the money for the holdout, and returns the seconds that are left before it must start.
fn keep_back_for_holdout(rescoring: &Rescoring, engine: &Engine, gate: &mut Gate, now: f64) -> f64 {
    let size = engine.calls().example_sets().map_or(0, |sets| sets.holdout.count);
    let is_owed =
        |&start: &NodeId| engine.calls().held_out(start, size.saturating_sub(1)).is_none();
    let calls =
        f64::from(size) * if engine.start_node().filter(is_owed).is_some() { 2.0 } else { 1.0 };
    let (account, limits) = (gate.account(rescoring.lane), *gate.limits());
    let trust = (f64::from(account.priced.max(1)) / ENOUGH_PRICES).min(1.0);
    gate.keep_back(holdout_cost(account, calls).min(trust * MOST_FOR_HOLDOUT * limits.max_cost));
    let workers = f64::from(limits.score_concurrency.unwrap_or(limits.concurrency));
    let seconds = calls * rescoring.measuring_time.mean(now).unwrap_or(0.0) / workers;
    let running = rescoring.answer_time.mean(now).filter(|_| size > 0).unwrap_or(0.0);
    gate.deadline() - now - (seconds + running).min(MOST_FOR_HOLDOUT * limits.time_limit)
}

/// The winner tends to be dearer than the usual answer, but one long reply counts only once.
fn holdout_cost(account: &Account, calls: f64) -> f64 {
    let cautious = calls * account.price().unwrap_or(0.0).midpoint(account.highest_cost);
    if account.priced < 2 {
        return cautious;
    }
    let usual = (account.cost - account.highest_cost) / f64::from(account.priced - 1);
    cautious.min(calls * DEAREST_WINNER * usual + account.highest_cost)
}

/// The winner and the start take turns, so that a holdout which is cut short is still paired.
fn holdout_calls(engine: &mut Engine) -> Vec<(NodeId, u32)> {
    let nodes = engine.held_out_nodes();
    let size = engine.calls().example_sets().map_or(0, |sets| sets.holdout.count);
    let order = Ring::shuffled(size).into_iter().rev();
    let calls = order.flat_map(|example| nodes.iter().rev().map(move |&node| (node, example)));
    let is_scored = |end: &CallEnd| end.status.is_answer();
    calls.filter(|&(node, it)| !engine.calls().held_out(node, it).is_some_and(is_scored)).collect()
}
