//! A search is its history: events that only append, from which everything else is rebuilt.
//!
//! The tree, the trials and the calls already hold most of each event, so the log keeps one byte
//! per event, and side tables for the rare ones.

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::calls::{Bound, CallEnd, CallStart, Calls, ExampleSets};
use crate::ids::{ActionId, NodeId, TrialIndex};
use crate::objective::Objective;
use crate::queue::Slots;
use crate::tree::Tree;
use crate::trials::{Entropy, Micros, Trials};

/// This is the stored format: add variants at the end, and change none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Event<'a> {
    Plan {
        replace: bool,
        slots: Cow<'a, [Slots]>,
    },
    Ask {
        parent: NodeId,
        action: ActionId,
        at: Micros,
        entropy: Entropy,
        imported_id: Option<Cow<'a, str>>,
    },
    Tell {
        trial: TrialIndex,
        score: f64,
        at: Micros,
    },
    Fail {
        trial: TrialIndex,
        reason: Option<Cow<'a, str>>,
        at: Micros,
    },
    /// A result for a trial that was already invalid.
    Discard {
        trial: TrialIndex,
        score: f64,
    },
    /// A node that no trial of this search made.
    Add {
        parent: NodeId,
        action: Option<ActionId>,
        score: f64,
        label: Option<Cow<'a, str>>,
    },
    /// How format 1 stored a cost. It counts in the accounts, but belongs to no call.
    Charge {
        action: ActionId,
        amount: f64,
    },
    /// The direction can be set only before the first node.
    Aim(Objective),
    Call(CallStart),
    CallEnd(Cow<'a, CallEnd>),
    /// From now on only these nodes are answers, best first. The others are steps on the way.
    Answers(Cow<'a, [NodeId]>),
    /// These nodes lose their scores and measurements, and await calls of `Role::Anew` in this order.
    Retire(Cow<'a, [NodeId]>),
    /// The scores are those of a scorer with these settings. Empty if it declares none.
    Scorer(Cow<'a, str>),
    /// From now on answers are scored on these examples.
    Examples(ExampleSets),
    /// The next call scores its answer on this example.
    NextExample(u32),
    Bound(Bound),
}

/// A point in a history, as the length of each of its tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark {
    pub events: u32,
    pub nodes: u32,
    pub trials: u32,
    pub actions: u32,
    pub discards: u32,
    pub calls: u32,
    pub call_ends: u32,
    pub measurements: u32,
    aims: u32,
    answer_lists: u32,
    charges: u32,
    failures: u32,
    plans: u32,
    pub retirements: u32,
    scorers: u32,
    example_sets: u32,
    next_examples: u32,
    bounds: u32,
}

impl Mark {
    pub const START: Self = Self {
        events: 0,
        nodes: 1,
        trials: 0,
        actions: 0,
        discards: 0,
        calls: 0,
        call_ends: 0,
        measurements: 0,
        aims: 0,
        answer_lists: 0,
        charges: 0,
        failures: 0,
        plans: 0,
        retirements: 0,
        scorers: 0,
        example_sets: 0,
        next_examples: 0,
        bounds: 0,
    };
}

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Plan { replace: bool },
    Ask,
    Tell,
    Fail,
    Discard,
    Add,
    Charge,
    Aim,
    Call,
    CallEnd,
    Answers,
    Retire,
    Scorer,
    Examples,
    NextExample,
    Bound,
}

#[derive(Default)]
pub struct History {
    kinds: Vec<Kind>,
    planned: Vec<Slots>,
    plan_ends: Vec<usize>,
    failures: Vec<TrialIndex>,
    reasons: FxHashMap<TrialIndex, String>,
    discards: Vec<(TrialIndex, f64)>,
    discarded: FxHashMap<TrialIndex, f64>,
    aims: Vec<Objective>,
    answer_lists: Vec<Box<[NodeId]>>,
    charges: Vec<(ActionId, f64)>,
    labels: FxHashMap<NodeId, String>,
    retirements: Vec<Box<[NodeId]>>,
    /// By node that was ever retired, the score that it was made with.
    first_scores: FxHashMap<NodeId, f64>,
    lacking: FxHashSet<NodeId>,
    scorers: Vec<String>,
    example_sets: Vec<ExampleSets>,
    next_examples: Vec<u32>,
}

impl History {
    pub fn length(&self) -> u32 {
        self.kinds.len() as u32
    }

    pub fn reason(&self, trial: TrialIndex) -> Option<&str> {
        self.reasons.get(&trial).map(String::as_str)
    }

    pub fn discards(&self) -> &[(TrialIndex, f64)] {
        &self.discards
    }

    pub fn discarded_score(&self, trial: TrialIndex) -> Option<f64> {
        self.discarded.get(&trial).copied()
    }

    pub fn has_discard(&self, trial: TrialIndex) -> bool {
        self.discarded.contains_key(&trial)
    }

    /// The trial id that the user gave with an added node.
    pub fn label(&self, node: NodeId) -> Option<&str> {
        self.labels.get(&node).map(String::as_str)
    }

    /// The nodes that were the answers at `mark`, best first. `None` if every node is one.
    pub fn answers(&self, mark: Mark) -> Option<&[NodeId]> {
        Some(&self.answer_lists[mark.answer_lists.checked_sub(1)? as usize])
    }

    pub fn scorer_settings(&self) -> &str {
        self.scorers.last().map_or("", String::as_str)
    }

    pub fn was_retired(&self, node: NodeId) -> bool {
        self.first_scores.contains_key(&node)
    }

    /// Whether a node's score was retired, and it has had no other since.
    pub fn lacks_score(&self, node: NodeId) -> bool {
        self.lacking.contains(&node)
    }

    /// Those nodes, in the order that they should be scored.
    pub fn lacking_scores(&self) -> Vec<NodeId> {
        let mut unlisted = self.lacking.clone();
        let retired = self.retirements.iter().rev().flatten().copied();
        retired.filter(|node| unlisted.remove(node)).collect()
    }

    pub(crate) fn retire(&mut self, node: NodeId, score: f64) {
        self.first_scores.entry(node).or_insert(score);
        self.lacking.insert(node);
    }

    /// Returns whether the node lacked a score until now.
    pub(crate) fn score_anew(&mut self, node: NodeId) -> bool {
        self.lacking.remove(&node)
    }

    pub(crate) fn mark(&self, tree: &Tree, trials: &Trials, calls: &Calls, actions: u32) -> Mark {
        Mark {
            events: self.length(),
            nodes: tree.size(),
            trials: trials.count(),
            actions,
            discards: self.discards.len() as u32,
            calls: calls.starts().len() as u32,
            call_ends: calls.ends().len() as u32,
            measurements: calls.measurements().len() as u32,
            aims: self.aims.len() as u32,
            answer_lists: self.answer_lists.len() as u32,
            charges: self.charges.len() as u32,
            failures: self.failures.len() as u32,
            plans: self.plan_ends.len() as u32,
            retirements: self.retirements.len() as u32,
            scorers: self.scorers.len() as u32,
            example_sets: self.example_sets.len() as u32,
            next_examples: self.next_examples.len() as u32,
            bounds: calls.bounds().all().len() as u32,
        }
    }

    /// `next_node` is the id that the event's node, if it has one, is about to get.
    #[inline]
    pub(crate) fn record(&mut self, event: &Event, next_node: NodeId) {
        let kind = match event {
            Event::Ask { .. } => Kind::Ask,
            Event::Tell { .. } => Kind::Tell,
            Event::Call(_) => Kind::Call,
            Event::Bound(_) => Kind::Bound,
            Event::CallEnd(_) => Kind::CallEnd,
            Event::Aim(objective) => {
                self.aims.push(*objective);
                Kind::Aim
            }
            Event::Answers(nodes) => {
                self.answer_lists.push(nodes.as_ref().into());
                Kind::Answers
            }
            Event::Retire(nodes) => {
                self.retirements.push(nodes.as_ref().into());
                Kind::Retire
            }
            Event::Scorer(settings) => {
                self.scorers.push(settings.to_string());
                Kind::Scorer
            }
            Event::Examples(sets) => {
                self.example_sets.push(*sets);
                Kind::Examples
            }
            Event::NextExample(example) => {
                self.next_examples.push(*example);
                Kind::NextExample
            }
            Event::Plan { replace, slots } => {
                self.planned.extend_from_slice(slots);
                self.plan_ends.push(self.planned.len());
                Kind::Plan { replace: *replace }
            }
            Event::Fail { trial, reason, .. } => {
                self.failures.push(*trial);
                self.reasons.extend(reason.as_ref().map(|reason| (*trial, reason.to_string())));
                Kind::Fail
            }
            Event::Charge { action, amount } => {
                self.charges.push((*action, *amount));
                Kind::Charge
            }
            Event::Discard { trial, score } => {
                self.discarded.insert(*trial, *score);
                self.discards.push((*trial, *score));
                Kind::Discard
            }
            Event::Add { label, .. } => {
                self.labels.extend(label.as_ref().map(|label| (next_node, label.to_string())));
                Kind::Add
            }
        };
        self.kinds.push(kind);
    }

    pub(crate) fn events<'a>(
        &'a self,
        tree: &'a Tree,
        trials: &'a Trials,
        calls: &'a Calls,
        mut next: Mark,
        end: Mark,
    ) -> impl Iterator<Item = Event<'a>> {
        let take = |counter: &mut u32| std::mem::replace(counter, *counter + 1);
        let kinds = &self.kinds[next.events as usize..end.events as usize];
        kinds.iter().map(move |kind| match *kind {
            Kind::Plan { replace } => {
                let plan = take(&mut next.plans) as usize;
                let start = plan.checked_sub(1).map_or(0, |previous| self.plan_ends[previous]);
                Event::Plan { replace, slots: self.planned[start..self.plan_ends[plan]].into() }
            }
            Kind::Ask => {
                let trial = TrialIndex(take(&mut next.trials));
                let record = trials.get(trial);
                Event::Ask {
                    parent: record.parent,
                    action: record.action,
                    at: record.asked_at,
                    entropy: record.entropy,
                    imported_id: trials.imported_id(trial).map(|id| id.to_string().into()),
                }
            }
            Kind::Tell | Kind::Add => {
                let node = NodeId(take(&mut next.nodes));
                let score = self.first_scores.get(&node).copied().unwrap_or(tree.score(node));
                match tree.trial(node) {
                    Some(trial) => Event::Tell { trial, score, at: trials.get(trial).ended_at },
                    None => Event::Add {
                        parent: tree.parent(node).unwrap_or(NodeId::ROOT),
                        action: tree.action(node),
                        score,
                        label: self.label(node).map(Cow::from),
                    },
                }
            }
            Kind::Fail => {
                let trial = self.failures[take(&mut next.failures) as usize];
                let reason = self.reason(trial).map(Cow::from);
                Event::Fail { trial, reason, at: trials.get(trial).ended_at }
            }
            Kind::Aim => Event::Aim(self.aims[take(&mut next.aims) as usize]),
            Kind::Answers => Event::Answers(Cow::Borrowed(
                &self.answer_lists[take(&mut next.answer_lists) as usize],
            )),
            Kind::Retire => Event::Retire(Cow::Borrowed(
                &self.retirements[take(&mut next.retirements) as usize],
            )),
            Kind::Scorer => {
                Event::Scorer(Cow::from(&self.scorers[take(&mut next.scorers) as usize]))
            }
            Kind::Examples => {
                Event::Examples(self.example_sets[take(&mut next.example_sets) as usize])
            }
            Kind::NextExample => {
                Event::NextExample(self.next_examples[take(&mut next.next_examples) as usize])
            }
            Kind::Bound => Event::Bound(calls.bounds().all()[take(&mut next.bounds) as usize]),
            Kind::Call => Event::Call(calls.starts()[take(&mut next.calls) as usize]),
            Kind::CallEnd => {
                Event::CallEnd(Cow::Borrowed(&calls.ends()[take(&mut next.call_ends) as usize]))
            }
            Kind::Charge => {
                let (action, amount) = self.charges[take(&mut next.charges) as usize];
                Event::Charge { action, amount }
            }
            Kind::Discard => {
                let (trial, score) = self.discards[take(&mut next.discards) as usize];
                Event::Discard { trial, score }
            }
        })
    }
}
