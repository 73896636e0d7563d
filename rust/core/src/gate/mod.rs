//! May this call start? The accounts and limits of a run, shared by all of its problems.
//!
//! Times are seconds on the caller's clock, which may be simulated.

mod health;
mod money;
mod pace;
mod room;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use self::health::Patience;
pub use self::pace::{PATIENCE, backoff_seconds};
use self::{health::Health, health::Progress, money::Cap, money::Funds, pace::Pace, room::Room};
use crate::calls::{Account, CallEnd, CallStatus, Purpose, SCORING_ACTION, Terms};
use crate::policy::Horizon;

/// With `max_cost` as the only limit, this many free answers in a row show that it would never
/// end: the first where every action is free, and the second where the free ones are preferred.
const FREE_ANSWERS_OF_ALL: u32 = 16;
const FREE_ANSWERS_OF_SOME: u32 = 10_000;
/// An action that keeps to its allowance is safe without a price, but wastes the cap.
const UNPRICED_ANSWERS: u32 = 3;
/// A broken problem must not stop the others. But once this many more than can run at once have
/// begun to fail, with no answer between, the fault is one that they share.
const FAILING_PROBLEMS: u32 = 64;
/// In spacing out the probes of a failing action, each counts as at least this share of `max_cost`.
const LEAST_PROBE_SHARE: f64 = 1.0 / 512.0;

/// An action of the run, in the order first seen. Problems share the actions of the same name.
pub type Lane = usize;
pub type Lanes = SmallVec<[Lane; 8]>;

/// A limit that was not given is infinite.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub budget: f64,
    pub max_cost: f64,
    pub time_limit: f64,
    pub concurrency: u32,
    /// `None` if the scorer shares `concurrency`.
    pub score_concurrency: Option<u32>,
}

/// Why no more calls start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Budget,
    MaxCost,
    TimeLimit,
    TargetScore,
    /// Every action keeps failing.
    Failing,
    /// One problem after another fails.
    Outage,
    /// The servers have turned requests away for too long.
    Refused,
    /// There is a `max_cost`, and this action does not say what it costs.
    Unpriced(Lane),
    /// `max_cost` is the only limit, and the calls are free.
    Endless,
    /// The scorer has work that comes first. This passes, so it never ends a run.
    Scoring,
}

/// A server turned a request away.
#[derive(Clone, Copy, Debug)]
pub struct Refusal {
    pub retry_after: Option<f64>,
}

/// What a call remembers of how it was let through.
#[derive(Clone, Copy, Debug)]
pub struct Pass {
    turn: pace::Turn,
    purpose: Purpose,
    refines: bool,
    sets_price: bool,
    /// Infinite if there is no cap.
    pub allowance: f64,
}

#[derive(Default)]
struct Action {
    name: String,
    account: Account,
    /// Calls past their timeout that have been neither heard from nor written off.
    overdue: u32,
    /// Calls that must follow, since their answers are bought.
    queued: u32,
    /// Whether this run has seen the cost of a draft, and of a refinement. The two can differ
    /// widely, so nothing follows the first plain call of each until it has returned.
    priced_kinds: [bool; 2],
    awaits_price: bool,
    /// The sum of its running calls' allowances.
    allowed: f64,
    /// What a starved call needed, until a call that needed as much has answered.
    shortfall: f64,
    /// Its next call needs more than will ever be left.
    is_priced_out: bool,
    /// Its answers go to the scorer.
    is_staged: bool,
    health: Health,
    pace: Pace,
}

pub struct Gate {
    limits: Limits,
    started_at: f64,
    actions: Vec<Action>,
    lanes: FxHashMap<String, Lane>,
    scoring_lane: Option<Lane>,
    total: Account,
    /// What earlier runs spent, and what the call around this run allows it to add.
    carried: f64,
    inherited: f64,
    room: Room,
    kept_back: f64,
    progress: Progress,
    free_streak: u32,
    failing_problems: u32,
    fault: Option<Stop>,
}

impl Gate {
    pub fn new(limits: Limits, now: f64) -> Self {
        Self {
            limits,
            started_at: now,
            actions: Vec::new(),
            lanes: FxHashMap::default(),
            scoring_lane: None,
            total: Account::default(),
            carried: 0.0,
            inherited: f64::INFINITY,
            room: Room::default(),
            kept_back: 0.0,
            progress: Progress::default(),
            free_streak: 0,
            failing_problems: 0,
            fault: None,
        }
    }

    pub fn lane(&mut self, name: &str) -> Lane {
        if let Some(&lane) = self.lanes.get(name) {
            return lane;
        }
        self.lanes.insert(name.to_owned(), self.actions.len());
        if name == SCORING_ACTION {
            self.scoring_lane = Some(self.actions.len());
        }
        self.actions.push(Action { name: name.to_owned(), ..Action::default() });
        self.actions.len() - 1
    }

    pub fn name(&self, lane: Lane) -> &str {
        &self.actions[lane].name
    }

    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    pub fn account(&self, lane: Lane) -> &Account {
        &self.actions[lane].account
    }

    pub fn total(&self) -> &Account {
        &self.total
    }

    /// What the cap charges for the bills that are unknown, each at its own action's price.
    pub fn unreported_cost(&self) -> f64 {
        self.actions.iter().map(|it| it.account.unreported_cost()).sum()
    }

    pub fn overdue(&self) -> u32 {
        self.room.overdue
    }

    /// The calls that are running on time, the scorer's too.
    pub fn running(&self) -> u32 {
        self.room.running()
    }

    pub fn health(&self, lane: Lane) -> &Health {
        &self.actions[lane].health
    }

    /// Counts what an earlier run spent.
    pub fn carry_over(&mut self, lane: Lane, account: &Account) {
        self.actions[lane].account.merge(account);
        self.carried += account.cost + account.unreported_cost();
        let is_scoring = self.name(lane) == SCORING_ACTION;
        self.total.merge(&if is_scoring { account.cost_alone() } else { *account });
    }

    pub fn observe_health(&mut self, lane: Lane, end: &CallEnd) {
        if let Some(succeeded) = end.status.success() {
            self.progress.calls += 1.0;
            self.progress.cost += end.receipt.cost.unwrap_or(0.0);
            self.actions[lane].health.observe(succeeded, self.progress);
        }
    }

    /// Sets aside money that no call may have, until this is called again.
    pub fn keep_back(&mut self, money: f64) {
        if let Some(lane) = self.scoring_lane.filter(|_| money < self.kept_back) {
            self.actions[lane].is_priced_out = false;
        }
        self.kept_back = money;
    }

    pub fn inherit(&mut self, allowance: f64) {
        self.inherited = allowance;
    }

    /// The answers of this action will go to the scorer.
    pub fn set_staged(&mut self, lane: Lane) {
        self.actions[lane].is_staged = true;
    }

    fn funds(&self) -> Option<Funds<'_>> {
        let amount = self.limits.max_cost.min(self.carried + self.inherited);
        amount.is_finite().then(|| {
            let workers = f64::from(self.limits.concurrency).min(self.limits.budget);
            let is_inherited = self.limits.max_cost.is_infinite();
            let cap = Cap { amount, is_inherited, kept_back: self.kept_back, workers };
            Funds::of(cap, &self.actions, self.scoring_lane.map(|lane| &self.actions[lane]))
        })
    }

    /// A call was starved. Returns whether what it `needed` can be had, as its next ones then will.
    pub fn raise_allowance(&mut self, lane: Lane, needed: f64) -> bool {
        // So that rounding does not starve it again.
        let needed = needed * (1.0 + 1e-6);
        let fits = self.funds().is_some_and(|funds| funds.fits(&self.actions[lane], needed));
        if fits {
            self.actions[lane].shortfall = needed;
        }
        fits
    }

    pub fn price_out(&mut self, lane: Lane) {
        self.actions[lane].is_priced_out = true;
    }

    /// The limit that has been reached, counting the running calls as made.
    pub fn limit_reached(&self, now: f64) -> Option<Stop> {
        if self.fault.is_some() {
            self.fault
        } else if self.failing_problems >= FAILING_PROBLEMS + self.limits.concurrency {
            Some(Stop::Outage)
        } else if f64::from(self.total.used()) >= self.limits.budget {
            Some(Stop::Budget)
        } else {
            (now >= self.deadline()).then_some(Stop::TimeLimit)
        }
    }

    pub fn deadline(&self) -> f64 {
        self.started_at + self.limits.time_limit
    }

    /// Whether a new answer would have a place.
    pub fn has_room(&self) -> bool {
        self.room.can_propose(&self.limits)
    }

    pub fn has_room_to_score(&self) -> bool {
        self.room.can_score(&self.limits)
    }

    /// Drops the actions that the money left cannot pay for. Free ones end with the last paid one.
    pub fn keep_affordable(&self, lanes: &mut Lanes) {
        let Some(funds) = self.funds() else { return };
        let is_paid = |lane: &Lane| !money::is_free(self.account(*lane));
        let had_paid = lanes.iter().any(is_paid);
        lanes.retain(|lane| funds.can_afford(&self.actions[*lane]));
        if had_paid && !lanes.iter().any(is_paid) {
            lanes.clear();
        }
    }

    /// Drops the actions that keep failing, or keeps the least bad if they all do.
    pub fn keep_healthy(&self, lanes: &mut Lanes) {
        let share = self.limits.concurrency.div_ceil(lanes.len().max(1) as u32);
        let usable = |lane: Lane| {
            let Action { account, health, .. } = &self.actions[lane];
            let price = account.highest_cost.max(LEAST_PROBE_SHARE * self.limits.max_cost);
            health.is_usable(account.running, share, self.progress, price)
        };
        if lanes.iter().any(|&lane| usable(lane)) {
            lanes.retain(|lane| usable(*lane));
        } else {
            let shortest = lanes.iter().map(|&lane| self.health(lane).streak).min();
            lanes.retain(|lane| Some(self.health(*lane).streak) == shortest);
        }
    }

    /// Drops the actions that must wait: for their server, or for money that is reserved.
    pub fn keep_ready(&self, lanes: &mut Lanes, now: f64) {
        let funds = self.funds();
        lanes.retain(|&mut lane| self.is_ready(lane, funds.as_ref(), now));
    }

    fn is_ready(&self, lane: Lane, funds: Option<&Funds>, now: f64) -> bool {
        let action = &self.actions[lane];
        now >= action.pace.opens_at(action.account.running)
            && funds.is_none_or(|it| !action.awaits_price && it.admits(action))
    }

    /// Whether an action cannot start now, but is worth waiting for.
    pub fn is_busy(&self, lane: Lane, now: f64) -> bool {
        let funds = self.funds();
        !self.is_ready(lane, funds.as_ref(), now)
            && !self.is_worn_out(lane)
            && funds.is_none_or(|it| it.can_afford(&self.actions[lane]))
    }

    /// For a caller that needs this one action: whether it may start now, or why it never will.
    pub fn admits(&self, lane: Lane, now: f64) -> Result<bool, Stop> {
        let funds = self.funds();
        if let Some(stop) = self.limit_reached(now) {
            Err(stop)
        } else if funds.as_ref().is_some_and(|it| !it.can_afford(&self.actions[lane])) {
            Err(Stop::MaxCost)
        } else if self.is_worn_out(lane) {
            Err(Stop::Refused)
        } else {
            Ok(self.has_room() && self.is_ready(lane, funds.as_ref(), now))
        }
    }

    /// Whether the scorer may start a call, or why it never will. The money for one that `is_bought`
    /// was set aside with its answer.
    pub fn admits_scoring(&self, lane: Lane, is_bought: bool, now: f64) -> Result<bool, Stop> {
        let is_free = money::is_free(self.account(lane)) && self.account(lane).is_plain();
        let needs_money = !is_bought && !is_free;
        let funds = self.funds().filter(|_| needs_money);
        let limit = self.fault.or((now >= self.deadline()).then_some(Stop::TimeLimit));
        if self.is_worn_out(lane) {
            Err(Stop::Refused)
        } else if let Some(stop) = limit.filter(|_| !is_bought) {
            Err(stop)
        } else if funds.as_ref().is_some_and(|it| !it.can_afford(&self.actions[lane])) {
            Err(Stop::MaxCost)
        } else {
            let has_money = || self.funds().is_none_or(|it| it.admits_bought(&self.actions[lane]));
            let is_ready = self.has_room_to_score() && self.is_ready(lane, funds.as_ref(), now);
            Ok(is_ready && (!is_bought || has_money()))
        }
    }

    /// This many answers wait for the scorer, which has this lane.
    pub fn set_queued(&mut self, lane: Lane, count: usize) {
        (self.actions[lane].queued, self.room.queued) = (count as u32, count as u32);
    }

    /// An answer of this action has had its first score. `outcome` covers both of its stages.
    pub fn add_scoring_price(&mut self, lane: Lane, scoring: &CallEnd, outcome: &CallEnd) {
        self.actions[lane].account.add_scoring_price(scoring.receipt.cost, outcome.receipt.cost);
        self.total.waiting -= 1;
    }

    pub fn is_all_busy(&self, now: f64) -> bool {
        let funds = self.funds();
        let mut lanes = (0..self.actions.len()).filter(|&lane| self.name(lane) != SCORING_ACTION);
        !lanes.any(|lane| self.is_ready(lane, funds.as_ref(), now))
    }

    /// A problem's call has failed, and its last one had not.
    pub fn count_failing_problem(&mut self) {
        self.failing_problems += 1;
    }

    pub fn is_worn_out(&self, lane: Lane) -> bool {
        self.actions[lane].pace.is_worn_out()
    }

    /// The next time after `now` at which a call might start without another having ended.
    pub fn opens_at(&self, now: f64) -> f64 {
        let openings = self.actions.iter().map(|it| it.pace.opens_at(it.account.running));
        openings.chain([self.deadline()]).filter(|&at| at > now).fold(f64::INFINITY, f64::min)
    }

    pub fn horizon(&self, now: f64) -> Horizon {
        let Limits { budget, max_cost, time_limit, .. } = self.limits;
        let calls_left = budget - f64::from(self.total.used());
        let committed = self.funds().map_or(0.0, |it| it.spent + it.expected);
        let money_left = (max_cost - committed).max(0.0);
        // An infinite limit gives NaN, which `min` passes over.
        let shares =
            [calls_left / budget, money_left / max_cost, (self.deadline() - now) / time_limit];
        Horizon { calls_left, money_left, share_left: shares.into_iter().fold(1.0, f64::min) }
    }

    pub fn start(&mut self, lane: Lane, purpose: Purpose, refines: bool, now: f64) -> Pass {
        let allowance = self.funds().map_or(f64::INFINITY, |it| it.allowance(&self.actions[lane]));
        let action = &mut self.actions[lane];
        let sets_price = !action.priced_kinds[usize::from(refines)]
            && action.account.bounded == 0
            && self.limits.max_cost.is_finite();
        if allowance.is_finite() {
            action.allowed += allowance;
        }
        let turn = action.pace.start(action.account.running, now);
        action.awaits_price |= sets_price;
        action.account.running += 1;
        self.total.running += u32::from(!matches!(purpose, Purpose::Score(_)));
        self.room.enter(purpose);
        Pass { turn, purpose, refines, sets_price, allowance }
    }

    /// `earlier` is how the same call last ended, if it has. A failure counts against the action
    /// only if it `is_news`, which that of a problem that always fails is not.
    pub fn end(
        &mut self,
        lane: Lane,
        pass: Pass,
        end: &CallEnd,
        (earlier, terms): (Option<CallStatus>, Terms),
        is_news: bool,
    ) {
        let action = &mut self.actions[lane];
        action.account.end(end, earlier, terms);
        if earlier.is_none() && pass.allowance.is_finite() {
            let others = (action.allowed - pass.allowance).max(0.0);
            action.allowed = if action.account.running == 0 { 0.0 } else { others };
        }
        let needed = terms.bound.and_then(|bound| bound.needed);
        if end.status.is_answer() && needed >= Some(action.shortfall) {
            action.shortfall = 0.0;
        }
        action.awaits_price &= !(pass.sets_price && earlier.is_none());
        action.priced_kinds[usize::from(pass.refines)] |=
            end.status.is_answer() && end.receipt.whole_cost().is_some();
        if earlier.is_none() {
            self.room.leave(pass.purpose);
        }
        if let Purpose::Score(_) = pass.purpose {
            self.total.cost += end.receipt.cost.unwrap_or(0.0);
        } else {
            self.total.end(end, earlier, terms);
        }
        if let Purpose::Score(_) = pass.purpose {
            // It must not shorten the waits of failing actions, which are counted in their calls.
            let health = &mut self.actions[lane].health;
            end.status.success().into_iter().for_each(|it| health.observe(it, self.progress));
        } else if (earlier.is_none() && is_news) || end.status.is_answer() {
            self.observe_health(lane, end);
        }
        if end.status.is_answer() {
            self.failing_problems *= u32::from(end.status == CallStatus::Waiting);
            self.actions[lane].pace.answered(pass.turn);
            if self.limits.max_cost.is_finite() {
                self.fault = self.fault.or(self.check_price(lane, end));
            }
        }
    }

    fn check_price(&mut self, lane: Lane, end: &CallEnd) -> Option<Stop> {
        let account = self.account(lane);
        if account.priced == 0 {
            // One part of a bill can go missing by chance, as when a connection breaks.
            let is_chance = match account.bounded {
                0 => account.answers == 1 && money::has_price(account),
                _ => account.answers < UNPRICED_ANSWERS || money::has_price(account),
            };
            return (!is_chance).then_some(Stop::Unpriced(lane));
        }
        self.free_streak = if end.receipt.cost == Some(0.0) { self.free_streak + 1 } else { 0 };
        let all_free = self.actions.iter().all(|it| money::is_free(&it.account));
        let most = if all_free { FREE_ANSWERS_OF_ALL } else { FREE_ANSWERS_OF_SOME };
        let only_limit = self.limits.budget.min(self.limits.time_limit).is_infinite();
        (only_limit && self.free_streak >= most).then_some(Stop::Endless)
    }

    /// Follows the `end` of the call that was refused.
    pub fn slow_down(&mut self, lane: Lane, pass: Pass, refusal: Refusal, now: f64) {
        let Action { account, pace, .. } = &mut self.actions[lane];
        pace.refused(pass.turn, account.running, refusal.retry_after, now);
    }

    pub fn add_overdue(&mut self, lane: Lane) {
        self.actions[lane].overdue += 1;
        self.room.overdue += 1;
    }

    pub fn remove_overdue(&mut self, lane: Lane) {
        self.actions[lane].overdue -= 1;
        self.room.overdue -= 1;
    }
}
