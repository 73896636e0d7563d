//! One record for every call that was really made.
//!
//! A trial is a wish for one more node. It takes several calls if some are lost, and its result
//! may be told with no call on record at all.

mod account;
mod bounds;
mod examples;
mod obstacles;
mod record;
mod stages;

pub use account::Account;
pub use bounds::{Bound, Bounds, Terms};
pub use examples::{ExampleSet, ExampleSets};
pub use record::{CallEnd, CallStart, CallStatus, Details, Purpose, Receipt, Role};

use self::examples::Examples;
use self::obstacles::Obstacles;
use self::stages::Stages;
use crate::ids::{ActionId, CallIndex, Link, NodeId};

/// The account of every call of `Purpose::Score`.
pub const SCORING_ACTION: &str = "(scoring)";

/// A score after a node's first, or one on an example.
#[derive(Clone, Copy, Debug)]
pub struct Measurement {
    pub node: NodeId,
    pub example: Option<u32>,
    pub score: Option<f64>,
    /// Or it timed out.
    pub has_raised: bool,
    /// When it arrived: its place in `ends`, and the size of the tree.
    pub end: u32,
    pub tree_size: u32,
}

#[derive(Default)]
pub struct Calls {
    starts: Vec<CallStart>,
    /// In the order that they happened.
    ends: Vec<CallEnd>,
    /// By call, its place in `ends`.
    last_end: Vec<Link>,
    /// By node, as far as the last one that a call made.
    makers: Vec<Link>,
    measurements: Vec<Measurement>,
    accounts: Vec<Account>,
    scoring_action: Option<ActionId>,
    stages: Stages,
    examples: Examples,
    bounds: Bounds,
    obstacles: Obstacles,
}

impl Calls {
    /// By call.
    pub fn starts(&self) -> &[CallStart] {
        &self.starts
    }

    pub fn ends(&self) -> &[CallEnd] {
        &self.ends
    }

    pub fn start(&self, call: CallIndex) -> &CallStart {
        &self.starts[call.index()]
    }

    /// `None` while the call runs.
    pub fn end(&self, call: CallIndex) -> Option<&CallEnd> {
        self.last_end[call.index()].get().map(|place| &self.ends[place as usize])
    }

    pub fn all(&self) -> impl DoubleEndedIterator<Item = CallIndex> + use<> {
        (0..self.starts.len() as u32).map(CallIndex)
    }

    /// The call that made a node.
    pub fn maker(&self, node: NodeId) -> Option<CallIndex> {
        self.makers.get(node.index())?.get().map(CallIndex)
    }

    /// In the order that they arrived.
    pub fn measurements(&self) -> &[Measurement] {
        &self.measurements
    }

    pub fn account(&self, action: ActionId) -> Account {
        self.accounts.get(action.index()).copied().unwrap_or_default()
    }

    pub fn total(&self) -> Account {
        let mut total = Account::default();
        for (action, account) in (0..).map(ActionId).zip(&self.accounts) {
            let is_scoring = Some(action) == self.scoring_action;
            total.merge(&if is_scoring { account.cost_alone() } else { *account });
        }
        total
    }

    /// The mean cost of an action's answers, once one has reported a cost.
    pub fn price(&self, action: ActionId) -> Option<f64> {
        self.accounts.get(action.index())?.price()
    }

    /// Whether calls of this action keep failing on this parent. The root is never barred.
    #[inline]
    pub fn is_barred(&self, node: NodeId, action: ActionId) -> bool {
        self.obstacles.is_barred(node, action)
    }

    pub fn is_closed(&self, node: NodeId) -> bool {
        self.obstacles.is_closed(node)
    }

    pub(crate) fn forget_measurements(&mut self, is_void: impl Fn(NodeId) -> bool) {
        self.measurements.retain(|measurement| !is_void(measurement.node));
        self.examples.forget(is_void);
    }

    pub(crate) fn close(&mut self, node: NodeId) {
        self.obstacles.close(node);
    }

    fn account_mut(&mut self, action: ActionId) -> &mut Account {
        if self.accounts.len() <= action.index() {
            self.accounts.resize(action.index() + 1, Account::default());
        }
        &mut self.accounts[action.index()]
    }

    pub fn bounds(&self) -> &Bounds {
        &self.bounds
    }

    pub(crate) fn push_bound(&mut self, bound: Bound) {
        self.bounds.push(bound);
    }

    pub(crate) fn push_start(&mut self, start: CallStart) {
        let call = CallIndex(self.starts.len() as u32);
        self.starts.push(start);
        self.last_end.push(Link::NONE);
        self.account_mut(start.action).running += 1;
        match start.purpose {
            Purpose::Generate(_) => self.obstacles.observe_start(start.parent, start.action),
            Purpose::Measure => {}
            Purpose::Score(role) => {
                self.scoring_action = Some(start.action);
                if let Role::First(proposal) = role {
                    self.stages.start(proposal, call);
                }
            }
        }
    }

    pub(crate) fn push_end(&mut self, end: &CallEnd, tree_size: u32) {
        let CallStart { action, parent, purpose, .. } = *self.start(end.call);
        let earlier = self.end(end.call).map(|it| it.status);
        let terms = self.bounds.end(end);
        self.account_mut(action).end(end, earlier, terms);
        let mut maker = end.call;
        self.enter_measurement(end, tree_size);
        if let Purpose::Score(Role::First(proposal)) = purpose {
            maker = proposal;
            self.count_verdict(proposal, end);
        } else if purpose == Purpose::Score(Role::Anew) && end.status.is_answer() {
            self.stages.anew.insert(parent, end.call);
        } else if let Some(succeeded) = end.status.success().filter(|_| purpose.is_proposal()) {
            self.obstacles.observe(parent, action, succeeded);
        }
        if let Some(node) = end.node {
            self.makers.resize(self.makers.len().max(node.index() + 1), Link::NONE);
            self.makers[node.index()] = Some(maker.0).into();
        }
        self.last_end[end.call.index()] = Some(self.ends.len() as u32).into();
        self.ends.push(end.clone());
    }

    fn enter_measurement(&mut self, end: &CallEnd, tree_size: u32) {
        let Some(has_worked) = end.status.success() else { return };
        let CallStart { parent, purpose, .. } = *self.start(end.call);
        let example = self.example_of(end.call);
        let node = match purpose {
            Purpose::Score(Role::Hidden(it)) => {
                return self.examples.hold_out(parent, it, end.call);
            }
            Purpose::Score(Role::First(_)) => example.and(end.node),
            Purpose::Score(Role::Anew | Role::Example(_)) => example.and(Some(parent)),
            _ => purpose.is_repeat().then_some(parent),
        };
        let (score, has_raised, end) = (end.score, !has_worked, self.ends.len() as u32);
        let measurement = |node| Measurement { node, example, score, has_raised, end, tree_size };
        self.measurements.extend(node.map(measurement));
    }

    /// Enters the first scoring of a waiting answer in the account of the action that proposed it.
    fn count_verdict(&mut self, proposal: CallIndex, end: &CallEnd) {
        let Some(succeeded) = end.status.success() else { return };
        let had_failed = self.verdict(proposal).is_some();
        let proposal_cost = self.end(proposal).and_then(|it| it.receipt.cost);
        let account = self.account_mut(self.start(proposal).action);
        account.unscorable += u32::from(!succeeded);
        account.unscorable -= u32::from(had_failed).min(account.unscorable);
        if succeeded {
            account.waiting -= 1;
            account.unscored += u32::from(end.status == CallStatus::Unscored);
            let cost = end.receipt.cost;
            account.add_scoring_price(cost, proposal_cost.map(|it| it + cost.unwrap_or(0.0)));
        }
    }

    pub(crate) fn charge(&mut self, action: ActionId, amount: f64) {
        self.account_mut(action).cost += amount;
    }
}
