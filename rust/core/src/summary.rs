//! The totals of one search or of many. Results, commands and pages all report these.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::calls::{Account, Purpose, SCORING_ACTION};
use crate::engine::Engine;
use crate::ids::{ActionId, NodeId};
use crate::stats::Moments;
use crate::trials::Micros;

#[derive(Clone, Debug, Default)]
pub struct ActionSummary {
    pub name: String,
    pub account: Account,
    /// Those that count against a budget. A trial that awaits a new call has its place already.
    pub calls: u32,
    /// The time that each of its calls took in its worker.
    pub seconds: Moments,
    /// Of its answers. In a noisy search, these and `best` go by the estimates.
    pub scores: Moments,
    pub best: Option<f64>,
    /// The searches whose best answer it made. One that has a target counts only once solved.
    pub wins: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub searches: u32,
    /// Without the roots.
    pub nodes: u32,
    /// The nodes that lack a score until the scorer has seen them again.
    pub retired: u32,
    /// In the order first seen. Searches share an action by its name.
    pub actions: Vec<ActionSummary>,
    places: FxHashMap<String, usize>,
    /// The best score of each search that has one.
    pub bests: Vec<f64>,
    minimizing: u32,
    /// The searches that reached their target. `None` if none has a target.
    pub solved: Option<u32>,
    pub last_result_at: Option<Micros>,
}

impl Summary {
    /// Unless `is_running`, the calls that have not ended never will, and count as lost.
    pub fn of(engine: &mut Engine, target: Option<f64>, is_running: bool) -> Self {
        let (mark, objective) = (engine.mark(), *engine.tree().objective());
        let mut actions = count_calls(engine, is_running);
        for node in engine.tree().nodes_from(NodeId(1)) {
            let estimate = engine.estimate(mark, node).score;
            if let (Some(action), Some(score)) = (author(engine, node), estimate) {
                let action = &mut actions[action.index()];
                action.scores.merge(&Moments::of(score));
                action.best = better(action.best, Some(score), objective.minimize);
            }
        }
        let best = engine.best(mark, 1).first().copied();
        let solved = target.map(|target| reaches(engine, target));
        let winner = best.and_then(|(node, _)| author(engine, node));
        if let Some(action) = winner.filter(|_| solved != Some(false)) {
            actions[action.index()].wins = 1;
        }
        Self {
            searches: 1,
            nodes: mark.nodes - 1,
            retired: engine.history().lacking_scores().len() as u32,
            places: actions.iter().map(|it| it.name.clone()).zip(0..).collect(),
            actions,
            bests: best.map(|(_, score)| score).into_iter().collect(),
            minimizing: objective.minimize.into(),
            solved: solved.map(u32::from),
            last_result_at: last_result_at(engine),
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.searches += other.searches;
        self.nodes += other.nodes;
        self.retired += other.retired;
        self.bests.extend(&other.bests);
        self.minimizing += other.minimizing;
        self.solved = self.solved.into_iter().chain(other.solved).reduce(|a, b| a + b);
        self.last_result_at = self.last_result_at.max(other.last_result_at);
        for theirs in &other.actions {
            let Some(&place) = self.places.get(&theirs.name) else {
                self.places.insert(theirs.name.clone(), self.actions.len());
                self.actions.push(theirs.clone());
                continue;
            };
            let ours = &mut self.actions[place];
            ours.account.merge(&theirs.account);
            ours.calls += theirs.calls;
            ours.seconds.merge(&theirs.seconds);
            ours.scores.merge(&theirs.scores);
            ours.best = better(ours.best, theirs.best, self.minimizing > 0);
            ours.wins += theirs.wins;
        }
    }

    /// The scorer's calls count only by what they cost.
    pub fn total(&self) -> Account {
        let mut total = Account::default();
        for ActionSummary { name, account, .. } in &self.actions {
            total.merge(&if name == SCORING_ACTION { account.cost_alone() } else { *account });
        }
        total
    }

    pub fn calls(&self) -> u32 {
        let budgeted = self.actions.iter().filter(|action| action.name != SCORING_ACTION);
        budgeted.map(|action| action.calls).sum()
    }

    /// As the gate counts it: by action, at the highest price that any of the searches has seen.
    pub fn unreported_cost(&self) -> f64 {
        self.actions.iter().fold(0.0, |sum, action| sum + action.account.unreported_cost())
    }

    /// `None` if some of the searches minimise and others do not.
    pub fn minimizes(&self) -> Option<bool> {
        [0, self.searches].contains(&self.minimizing).then_some(self.minimizing > 0)
    }

    /// What a search with no score counts as in `mean_best`.
    pub fn missing(&self) -> Option<f64> {
        value_if_missing(self.bests.iter().copied(), self.minimizes()?)
    }

    pub fn mean_best(&self) -> Option<f64> {
        let missing = self.missing().filter(|_| !self.bests.is_empty())?;
        let unscored = std::iter::repeat_n(missing, self.searches as usize - self.bests.len());
        Some(self.bests.iter().copied().chain(unscored).collect::<Moments>().mean)
    }
}

/// What a search with no answer counts as: the worst value, and at most 0 if higher is better.
pub fn value_if_missing(values: impl Iterator<Item = f64>, lower_is_better: bool) -> Option<f64> {
    if lower_is_better { values.reduce(f64::max) } else { Some(values.fold(0.0, f64::min)) }
}

/// Whether the best node is as good as `target`. In a noisy search, measurements must confirm it.
fn reaches(engine: &mut Engine, target: f64) -> bool {
    let (mark, objective) = (engine.mark(), *engine.tree().objective());
    let wanted = objective.merit(target);
    if mark.measurements > 0 {
        return engine.estimates(mark).confirms(wanted);
    }
    engine.best(mark, 1).iter().any(|&(_, score)| objective.merit(score) >= wanted)
}

fn better(one: Option<f64>, other: Option<f64>, minimize: bool) -> Option<f64> {
    one.into_iter().chain(other).reduce(if minimize { f64::min } else { f64::max })
}

/// A node of an algorithm written in Python has no action, but its call has.
pub(crate) fn author(engine: &Engine, node: NodeId) -> Option<ActionId> {
    let calls = engine.calls();
    engine.tree().action(node).or_else(|| calls.maker(node).map(|call| calls.start(call).action))
}

fn count_calls(engine: &Engine, is_running: bool) -> Vec<ActionSummary> {
    let calls = engine.calls();
    let summarise = |(action, name): (ActionId, &str)| {
        let mut account = calls.account(action);
        let ended = account.used() - account.running;
        if !is_running {
            account.lost += std::mem::take(&mut account.running);
            let own = calls.bounds().running().filter(|it| calls.start(it.call).action == action);
            own.for_each(|bound| account.charge_allowance(bound.unreported));
        }
        ActionSummary { name: name.to_owned(), account, calls: ended, ..ActionSummary::default() }
    };
    let names = engine.actions().names().iter().map(|name| &**name);
    let mut actions: Vec<_> = (0..).map(ActionId).zip(names).map(summarise).collect();
    let mut trials: FxHashSet<_> = engine.trials().running_in_order().into_iter().collect();
    // A stored answer is counted already, though its trial runs until it is scored.
    for call in calls.waiting() {
        if let Purpose::Generate(Some(trial)) = calls.start(call).purpose {
            trials.remove(&trial);
        }
    }
    for trial in trials {
        actions[engine.trials().get(trial).action.index()].calls += 1;
    }
    for call in calls.all() {
        let start = calls.start(call);
        let action = &mut actions[start.action.index()];
        let has_trial = matches!(start.purpose, Purpose::Generate(Some(_)));
        match calls.end(call) {
            Some(end) => action.seconds.merge(&end.receipt.seconds.into_iter().collect()),
            None => action.calls += u32::from(is_running && !has_trial),
        }
    }
    actions
}

/// When a call last returned, or a trial was last told.
fn last_result_at(engine: &Engine) -> Option<Micros> {
    let returned = engine.calls().ends().iter().rev().find(|end| !end.status.is_lost());
    let tree = engine.tree();
    let told = tree.nodes_from(NodeId::ROOT).rev().find_map(|node| tree.trial(node));
    returned.map(|end| end.at).max(told.map(|trial| engine.trials().get(trial).ended_at))
}
