//! Each call's share of `max_cost`, and what it says of that when it returns.

use super::{Live, Run, Ticket};
use crate::calls::{Bound, CallEnd, Purpose, Role};
use crate::engine::Engine;
use crate::error::Result;
use crate::history::Event;

/// The report of a call that has read its allowance.
#[derive(Clone, Copy, Debug)]
pub struct Spending {
    /// The least allowance that would have done.
    pub needed: f64,
    /// The most that its requests can have cost, beyond what it reports.
    pub held: f64,
    /// If it reports no whole cost, it may have spent all that it was allowed.
    pub is_open_ended: bool,
    /// It left a step untaken for want of money.
    pub is_starved: bool,
}

impl Run {
    /// The run is part of a call that may spend only this much.
    pub fn inherit(&mut self, allowance: f64) {
        self.gate.inherit(allowance);
    }

    /// Infinite if there is no cap.
    pub fn allowance(&self, ticket: Ticket) -> f64 {
        self.live.get(&ticket).map_or(0.0, |live| live.pass.allowance)
    }

    /// Comes before the call's `end`.
    pub fn report(&mut self, ticket: Ticket, spending: Spending) {
        if let Some(live) = self.live.get_mut(&ticket).filter(|it| it.pass.allowance.is_finite()) {
            live.spending = Some(spending);
        }
    }

    /// Deals with a starved call, and returns whether to make it again.
    pub(super) fn feed(&mut self, live: &Live, spending: Spending) -> bool {
        let (lane, purpose) = (live.started.lane, live.started.purpose);
        // If its own allowance had the room, then that of the call around this run had not.
        let is_own_fault = spending.needed + spending.held > live.pass.allowance;
        if is_own_fault && self.gate.raise_allowance(lane, spending.needed) {
            return true;
        }
        let is_shared = self.problems.len() > 1;
        let problem = &mut self.problems[live.started.problem];
        let is_held = |call| problem.scorer.as_ref().is_some_and(|it| it.held.contains_key(&call));
        match purpose {
            // It may be this one answer, example or problem that is too dear.
            Purpose::Score(Role::First(call)) if is_held(call) => {}
            Purpose::Score(Role::Hidden(_)) => {}
            Purpose::Generate(_) if is_shared => problem.priced_out.push(lane),
            _ => self.gate.price_out(lane),
        }
        false
    }
}

/// Puts a call's report on record, as its bound.
pub(super) fn settle(engine: &mut Engine, live: &Live, end: &CallEnd) -> Result<()> {
    let Some(spending) = live.spending else { return Ok(()) };
    let cost = end.receipt.cost.unwrap_or(0.0);
    let mut unreported = spending.held.max(0.0);
    if spending.is_open_ended && end.receipt.whole_cost().is_none() {
        unreported = unreported.max(live.pass.allowance - cost);
    }
    let needed = (!end.status.is_lost()).then_some(spending.needed.max(cost));
    engine.apply(&Event::Bound(Bound { call: end.call, unreported, needed }))
}
