//! One search: the tree, the trials and the queue, around a policy that selects.

mod apply;
mod estimating;
mod holdout;
mod recording;
mod selecting;

use std::sync::Arc;

pub use self::estimating::Estimate;
use self::estimating::Noisy;
pub use self::holdout::{Holdout, Mean};
use crate::actions::Actions;
use crate::calls::Calls;
use crate::error::{Error, Result};
use crate::history::{Event, History, Mark};
use crate::ids::{ActionId, NodeId, TrialIndex};
use crate::leaders::Leaders;
use crate::objective::Objective;
use crate::policy::{Config, Horizon, Metric, Policy, View};
use crate::queue::{Queue, Slots};
use crate::random::Rng;
use crate::tree::Tree;
use crate::trials::{Entropy, Micros, Status, Trials};

/// A selection that is not yet part of the history.
#[derive(Clone, Debug)]
pub struct Proposal {
    pub parent: NodeId,
    pub action: ActionId,
    /// New slots for the queue, and whether they replace those that it has.
    plan: Option<(Vec<Slots>, bool)>,
}

impl Proposal {
    pub fn draft(action: ActionId) -> Self {
        Self { parent: NodeId::ROOT, action, plan: None }
    }
}

/// What the caller's clock and random source contribute to a new trial.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stamp {
    pub at: Micros,
    pub entropy: Entropy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Told {
    Added(NodeId),
    /// The trial was invalid, so the result is kept aside.
    Discarded,
    /// The trial already has a result.
    Repeated,
}

pub struct Engine {
    config: Arc<Config>,
    tree: Tree,
    trials: Trials,
    actions: Actions,
    queue: Queue,
    calls: Calls,
    history: History,
    horizon: Horizon,
    leaders: Leaders,
    /// By node, and how many calls that takes in.
    proposal_counts: (Vec<u32>, usize),
    noisy: Option<Box<Noisy>>,
    /// Built on first use, and shown new nodes only when it is consulted, so that loading,
    /// copying and telling cost the same for every algorithm.
    policy: Option<Box<dyn Policy>>,
    observed: u32,
}

impl Engine {
    pub fn new(config: Arc<Config>) -> Self {
        Self {
            config,
            tree: Tree::default(),
            trials: Trials::default(),
            actions: Actions::default(),
            queue: Queue::default(),
            calls: Calls::default(),
            history: History::default(),
            horizon: Horizon::ENDLESS,
            leaders: Leaders::default(),
            proposal_counts: Default::default(),
            noisy: None,
            policy: None,
            observed: 1,
        }
    }

    pub fn config(&self) -> &Arc<Config> {
        &self.config
    }

    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    pub fn trials(&self) -> &Trials {
        &self.trials
    }

    pub fn actions(&self) -> &Actions {
        &self.actions
    }

    pub fn queue(&self) -> &Queue {
        &self.queue
    }

    pub fn calls(&self) -> &Calls {
        &self.calls
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    pub fn mark(&self) -> Mark {
        self.history.mark(&self.tree, &self.trials, &self.calls, self.actions.names().len() as u32)
    }

    pub fn events(&self, start: Mark, end: Mark) -> impl Iterator<Item = Event<'_>> {
        self.history.events(&self.tree, &self.trials, &self.calls, start, end)
    }

    /// A search of its own with this one's history up to `end`.
    pub fn replay(&self, config: &Arc<Config>, end: Mark) -> Result<Self> {
        let mut copy = Self::new(config.clone());
        for name in &self.actions.names()[..end.actions as usize] {
            copy.intern(name);
        }
        self.events(Mark::START, end).try_for_each(|event| copy.apply(&event))?;
        Ok(copy)
    }

    /// Continues under other options of the same algorithm.
    #[inline]
    pub fn configure(&mut self, config: &Arc<Config>) -> Result<()> {
        if Arc::ptr_eq(&self.config, config) { Ok(()) } else { self.reconfigure(config) }
    }

    #[cold]
    fn reconfigure(&mut self, config: &Arc<Config>) -> Result<()> {
        self.config.check_same_algorithm(config)?;
        if self.config.requires_unit_scores() != config.requires_unit_scores() {
            self.check_all_scores(self.tree.objective(), config.requires_unit_scores())?;
        }
        if self.config != *config && !self.policy.as_mut().is_some_and(|it| it.retune(config)) {
            (self.policy, self.observed) = (None, 1);
        }
        self.config = config.clone();
        Ok(())
    }

    pub fn aim(&mut self, objective: Objective) -> Result<()> {
        if *self.tree.objective() == objective {
            Ok(())
        } else {
            self.apply(&Event::Aim(objective))
        }
    }

    /// Tells the policy how much is left, for the next proposal only.
    pub fn set_horizon(&mut self, horizon: Horizon) {
        self.horizon = horizon;
    }

    /// Keeps calls away from a node whose state could not be loaded. This is not stored.
    pub fn close(&mut self, node: NodeId) {
        self.calls.close(node);
    }

    pub fn intern(&mut self, name: &str) -> ActionId {
        self.actions.intern(name)
    }

    /// Sets the actions that later proposals choose from.
    pub fn offer(&mut self, names: &[&str]) -> Result<()> {
        if self.actions.offer(names)? {
            self.queue.rewind();
        }
        Ok(())
    }

    /// Starts a trial for a proposal made at this point of the history.
    pub fn start(&mut self, proposal: &Proposal, stamp: Stamp) -> Result<TrialIndex> {
        if let Some((slots, replace)) = &proposal.plan {
            self.apply(&Event::Plan { replace: *replace, slots: slots.into() })?;
        }
        let (Proposal { parent, action, .. }, Stamp { at, entropy }) = (proposal, stamp);
        self.apply(&Event::Ask {
            parent: *parent,
            action: *action,
            at,
            entropy,
            imported_id: None,
        })?;
        Ok(TrialIndex(self.trials.count() - 1))
    }

    pub fn ask(&mut self, rng: &mut Rng, stamp: Stamp) -> Result<TrialIndex> {
        let proposal = self.propose(rng)?;
        self.start(&proposal, stamp)
    }

    pub fn tell(&mut self, trial: TrialIndex, score: f64, at: Micros) -> Result<Told> {
        match self.status(trial)? {
            Status::Running => {
                self.apply(&Event::Tell { trial, score, at })?;
                Ok(Told::Added(NodeId(self.tree.size() - 1)))
            }
            Status::Invalid if !self.history.has_discard(trial) => {
                self.apply(&Event::Discard { trial, score })?;
                Ok(Told::Discarded)
            }
            _ => Ok(Told::Repeated),
        }
    }

    /// The policy's own figures, as their descriptions and a function of (metric, node).
    pub fn metrics(&mut self) -> (&'static [Metric], impl Fn(usize, NodeId) -> Option<f64>) {
        let consulted = self.consult().ok().map(|(policy, view)| (&*policy, view.tree));
        let described = consulted.map_or(&[][..], |(policy, _)| policy.metrics());
        (described, move |metric, node| {
            consulted.and_then(|(policy, tree)| policy.measure(tree, metric, node))
        })
    }

    fn consult(&mut self) -> Result<(&mut dyn Policy, View<'_>)> {
        self.revise_beliefs();
        let tree = self.noisy.as_deref().and_then(Noisy::believed).unwrap_or(&self.tree);
        if self.policy.is_none() {
            self.policy = self.config.build();
        }
        let policy = self.policy.as_deref_mut().ok_or(Error::NoPolicy)?;
        if self.observed < self.tree.size() {
            policy.observe(tree, NodeId(self.observed));
            self.observed = self.tree.size();
        }
        let Self { ref trials, ref actions, ref calls, horizon, .. } = *self;
        Ok((policy, View { tree, trials, actions, calls, horizon }))
    }
}
