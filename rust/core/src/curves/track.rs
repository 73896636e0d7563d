//! What one search would have answered after each of its calls.

use std::collections::BTreeMap;

use crate::calls::{CallEnd, CallStatus, Details, Purpose};
use crate::engine::Engine;
use crate::history::Mark;
use crate::ids::NodeId;
use crate::objective::scored;
use crate::trials::Micros;

/// What to report of a search.
#[derive(Clone, Copy, Debug)]
pub enum Measure<'a> {
    /// The chosen answer's score. In a noisy search it is the answer's final estimate.
    Score,
    /// The highest value of a metric among the `top` best answers.
    Metric { name: &'a str, top: usize },
}

/// A search as it stood after a call.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Step {
    pub at: Micros,
    /// Of this call alone, and of any after it that no budget counts.
    pub cost: f64,
    pub value: Option<f64>,
    /// The chosen answer, unless the algorithm keeps its answers to itself.
    pub node: Option<NodeId>,
}

/// The first step is before any call. Each other is a call that counts against a budget.
pub struct Track(pub Vec<Step>);

#[derive(Clone, Copy)]
struct Leader {
    merit: f64,
    value: Option<f64>,
    node: Option<NodeId>,
}

/// Replays the order in which answers and measurements arrived.
struct Standings<'a> {
    measure: Measure<'a>,
    /// The best first, and the earlier among equals, as in `top_k`.
    leaders: Vec<Leader>,
    /// Its counts of nodes and of measurements are how far the replay has come.
    seen: Mark,
}

impl Standings<'_> {
    fn size(&self) -> usize {
        match self.measure {
            Measure::Score => 1,
            Measure::Metric { top, .. } => top,
        }
    }

    fn value(&self, score: Option<f64>, details: impl FnOnce() -> Option<Details>) -> Option<f64> {
        match self.measure {
            Measure::Score => score,
            Measure::Metric { name, .. } => metrics(&details()?).remove(name),
        }
    }

    fn admit(
        &mut self,
        engine: &Engine,
        (score, node): (f64, Option<NodeId>),
        details: impl FnOnce() -> Option<Details>,
    ) {
        let merit = engine.tree().objective().merit(score);
        let place = self.leaders.partition_point(|leader| leader.merit >= merit);
        if place < self.size() {
            let value = self.value(Some(score), details);
            self.leaders.insert(place, Leader { merit, value, node });
            self.leaders.truncate(self.size());
        }
    }

    /// By the score that it has now, since an earlier one may have been retired.
    fn admit_node(&mut self, engine: &Engine, node: NodeId) {
        self.seen.nodes = self.seen.nodes.max(node.0 + 1);
        if let Some(score) = scored(engine.tree().score(node)) {
            self.admit(engine, (score, Some(node)), || engine.calls().details(node));
        }
    }

    /// Takes in the nodes that come next and that no call made, such as the starting solutions.
    fn admit_given(&mut self, engine: &Engine) {
        let next = engine.tree().nodes_from(NodeId(self.seen.nodes));
        for node in next.take_while(|&node| engine.calls().maker(node).is_none()) {
            self.admit_node(engine, node);
        }
    }

    fn enter(&mut self, engine: &Engine, end: &CallEnd, place: u32) {
        let later = &engine.calls().measurements()[self.seen.measurements as usize..];
        self.seen.measurements += later.iter().take_while(|it| it.end <= place).count() as u32;
        if !engine.calls().start(end.call).purpose.is_proposal() {
            return;
        }
        if let Some(node) = end.node {
            self.admit_node(engine, node);
            self.admit_given(engine);
        } else if let Some(score) = end.score {
            self.admit(engine, (score, None), || end.receipt.details.as_deref().cloned());
        }
    }

    /// A noisy search chooses by what it knew then, and its choice is worth what is known now.
    fn rank_by_estimates(&mut self, engine: &mut Engine) {
        let chosen = engine.best(self.seen, self.size());
        let leader = |(node, estimate)| {
            let score = engine.estimate(engine.mark(), node).score;
            let value = self.value(score, || engine.calls().details(node));
            Leader { merit: engine.tree().objective().merit(estimate), value, node: Some(node) }
        };
        self.leaders = chosen.into_iter().map(leader).collect();
    }

    fn write_to(&mut self, step: &mut Step, engine: &mut Engine) {
        if engine.mark().measurements > 0 {
            self.rank_by_estimates(engine);
        }
        step.value = self.leaders.iter().filter_map(|leader| leader.value).reduce(f64::max);
        step.node = self.leaders.first().and_then(|leader| leader.node);
    }
}

impl Track {
    pub fn of(engine: &mut Engine, measure: Measure) -> Self {
        let mut seen = engine.mark();
        (seen.nodes, seen.measurements) = (1, 0);
        let mut standings = Standings { measure, leaders: Vec::new(), seen };
        standings.admit_given(engine);
        let (mut steps, mut step) = (Vec::new(), Step::default());
        standings.write_to(&mut step, engine);
        let waiting = engine.calls().waiting();
        for place in 0..engine.calls().ends().len() {
            let (calls, end) = (engine.calls(), &engine.calls().ends()[place]);
            // A call that passed its timeout may have ended again.
            if !calls.end(end.call).is_some_and(|last| std::ptr::eq(last, end)) {
                continue;
            }
            let unjudged = || {
                waiting.binary_search(&end.call).ok()?;
                calls.outcome(end.call).filter(|outcome| outcome.status == CallStatus::Waiting)
            };
            let Some(end) = calls.outcome_of(end).or_else(unjudged) else { continue };
            let is_budgeted = !matches!(calls.start(end.call).purpose, Purpose::Score(_));
            if is_budgeted && (end.status.is_answer() || end.status.is_failure()) {
                steps.push(step);
                step = Step { at: end.at.max(step.at), ..Step::default() };
            }
            step.cost += end.receipt.cost.unwrap_or(0.0);
            standings.enter(engine, &end, place as u32);
            standings.write_to(&mut step, engine);
        }
        steps.push(step);
        Self(steps)
    }

    /// Each change of the chosen answer, with the first of `points` that pays for it. A point is
    /// a call, or an equal part of `money`.
    pub fn changes(&self, points: usize, money: Option<f64>) -> Vec<(usize, Step)> {
        let (mut changes, mut spent) = (Vec::<(usize, Step)>::new(), 0.0);
        for (calls, step) in self.0.iter().enumerate() {
            spent += step.cost;
            // The allowance is for the rounding of the sum.
            let parts = |money: f64| (spent / money * points as f64 - 1e-9).ceil() as usize;
            let point = money.map_or(calls, parts).saturating_sub(1);
            let last = changes.last().map_or((None, None), |(_, last)| (last.value, last.node));
            if point < points && last != (step.value, step.node) {
                changes.push((point, *step));
            }
        }
        changes
    }
}

/// The finite ones. Python writes the others as bare words, which JSON does not have.
pub fn metrics(details: &Details) -> BTreeMap<String, f64> {
    let Some(text) = &details.metrics else { return BTreeMap::new() };
    let parse = |text: &str| serde_json::from_str::<BTreeMap<String, Option<f64>>>(text);
    let words = [": NaN", ": Infinity", ": -Infinity"];
    let as_json = || words.iter().fold(text.clone(), |text, word| text.replace(word, ": null"));
    let values = parse(text).or_else(|_| parse(&as_json())).unwrap_or_default();
    values.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}
