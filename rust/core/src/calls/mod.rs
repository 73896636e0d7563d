//! One record for every call that was really made.
//!
//! A trial is a wish for one more node. It takes several calls if some are lost, and its result
//! may be told with no call on record at all.

mod account;
mod obstacles;
mod record;

pub use account::Account;
pub use record::{CallEnd, CallStart, CallStatus, Details, Purpose, Receipt};

use self::obstacles::Obstacles;
use crate::ids::{ActionId, CallIndex, Link, NodeId};

/// A score after a node's first.
#[derive(Clone, Copy, Debug)]
pub struct Measurement {
    pub node: NodeId,
    pub score: f64,
    /// When it arrived.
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
        self.accounts.iter().for_each(|account| total.merge(account));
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

    pub(crate) fn close(&mut self, node: NodeId) {
        self.obstacles.close(node);
    }

    fn account_mut(&mut self, action: ActionId) -> &mut Account {
        if self.accounts.len() <= action.index() {
            self.accounts.resize(action.index() + 1, Account::default());
        }
        &mut self.accounts[action.index()]
    }

    pub(crate) fn push_start(&mut self, start: CallStart) {
        self.starts.push(start);
        self.last_end.push(Link::NONE);
        self.account_mut(start.action).running += 1;
        if start.purpose != Purpose::Measure {
            self.obstacles.observe_start(start.parent, start.action);
        }
    }

    pub(crate) fn push_end(&mut self, end: &CallEnd, tree_size: u32) {
        let CallStart { action, parent, purpose, .. } = *self.start(end.call);
        let earlier = self.end(end.call).map(|it| it.status);
        self.account_mut(action).end(end, earlier);
        if purpose == Purpose::Measure {
            self.measurements.extend(end.score.map(|score| Measurement {
                node: parent,
                score,
                tree_size,
            }));
        } else if let Some(succeeded) = end.status.success() {
            self.obstacles.observe(parent, action, succeeded);
        }
        if let Some(node) = end.node {
            self.makers.resize(self.makers.len().max(node.index() + 1), Link::NONE);
            self.makers[node.index()] = Some(end.call.0).into();
        }
        self.last_end[end.call.index()] = Some(self.ends.len() as u32).into();
        self.ends.push(end.clone());
    }

    pub(crate) fn charge(&mut self, action: ActionId, amount: f64) {
        self.account_mut(action).cost += amount;
    }
}
