//! The final trial: is a search's leader really better than the original?
//!
//! The search's own scores chose the leaders, so they are lucky, and prove nothing. The trial asks
//! for fresh ones, one at a time, and stops as soon as they decide.
//!
//! 1. If scores vary, heats halve the candidates near the best until `FINALISTS` are left.
//! 2. Each round measures the original and the finalists: in a random order, and next in reverse,
//!    so that a machine's drift favours nobody.
//! 3. After each pair of rounds, a paired t-test confirms a finalist, drops it, or asks for more.
//!
//! While every repeat is equal there is nothing to test, so one finalist is tried at a time.

use std::collections::VecDeque;
use std::sync::LazyLock;

use rand::seq::SliceRandom;
use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::random::{Rng, seeded};
use crate::stats::Moments;

const FINALISTS: usize = 3;
/// Including those that take the place of one that failed.
const MOST_FINALISTS: usize = 10;
const MOST_IN_HEATS: usize = 24;
/// A machine's drift can put the best candidate this far behind the leader.
const NEAR: f64 = 0.25;
const MOST_ROUNDS: f64 = 32.0;
/// These also catch a program that fails, or is lucky, half the time.
const USUAL_ROUNDS: f64 = 8.0;
/// Once a finalist's runs have taken this long, it gets no more rounds than the test needs.
const LONG_SECONDS: f64 = 10.0;
const FEWEST_ROUNDS: f64 = 3.0;
/// The chance of a false gain at one look at one finalist. Over all looks and finalists it comes
/// to under 1% in `tests/verdict.rs`.
const LEVEL: f64 = 0.00025;

/// How many fresh passes confirm the `nth` program of a run that has passed once, from 1.
///
/// One that passes half the time gets through with a chance of at most 2^-7 / (n (n + 1)), and
/// those add up to under 1% however many there are.
pub fn passes_needed(nth: u32) -> u32 {
    let nth = f64::from(nth.max(1));
    7 + (nth * (nth + 1.0)).log2().ceil() as u32
}

/// What the trial found of one candidate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Finding {
    /// The original's mean score in the same rounds. `None` if it never had one.
    pub before: Option<f64>,
    pub after: f64,
    pub rounds: usize,
    /// The interval of the gain, in the units of the scores. `None` if every repeat was equal.
    pub interval: Option<(f64, f64)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Standing {
    #[default]
    Open,
    Confirmed,
    NoBetter,
    Failed,
}

#[derive(Clone, Debug, Default)]
struct Entrant {
    standing: Standing,
    heats: Moments,
    /// The original's score and its own, in each round.
    rounds: Vec<(Option<f64>, f64)>,
    seconds: f64,
}

pub struct Trial {
    minimize: bool,
    noisy: bool,
    rng: Rng,
    entrants: Vec<Entrant>,
    in_heats: Vec<usize>,
    finalists: Vec<usize>,
    /// The best first.
    reserves: VecDeque<usize>,
    admitted: usize,
    original: Vec<Option<f64>>,
    /// This round's order, and the scores so far. `None` in the order stands for the original.
    order: Vec<Option<usize>>,
    scores: Vec<Option<f64>>,
    reverse_next: bool,
    winner: Option<usize>,
}

impl Trial {
    /// `scores` are the search's estimates of the candidates, best first. `noisy` says that equal
    /// repeats are no proof.
    pub fn new(scores: &[f64], minimize: bool, noisy: bool, seed: u64) -> Self {
        let is_near = |score: &&f64| (*score - scores[0]).abs() <= NEAR * scores[0].abs();
        let near = scores.iter().take(MOST_IN_HEATS).take_while(is_near).count();
        let in_heats = if noisy && near > FINALISTS { near } else { 0 };
        let mut trial = Self {
            minimize,
            noisy,
            rng: seeded(seed),
            entrants: vec![Entrant::default(); scores.len()],
            in_heats: (0..in_heats).collect(),
            finalists: Vec::new(),
            reserves: (in_heats..scores.len()).collect(),
            admitted: 0,
            original: Vec::new(),
            order: Vec::new(),
            scores: Vec::new(),
            reverse_next: false,
            winner: None,
        };
        trial.plan_round();
        trial
    }

    /// Whom to measure: a candidate, or `Some(None)` for the original. `None` once it is over.
    pub fn due(&self) -> Option<Option<usize>> {
        self.order.get(self.scores.len()).copied()
    }

    /// Enters the measurement that was due. A candidate that gives no score is out.
    pub fn record(&mut self, score: Option<f64>, seconds: f64) {
        let Some(measured) = self.due() else { return };
        if let Some(candidate) = measured {
            self.entrants[candidate].seconds += seconds;
        }
        self.scores.push(score.filter(|score| score.is_finite()));
        if self.due().is_none() {
            if self.in_heats.is_empty() {
                self.end_round();
            } else {
                self.end_heat();
            }
            self.plan_round();
        }
    }

    pub fn winner(&self) -> Option<usize> {
        self.winner
    }

    /// The winner has failed some other check, so the trial goes on without it.
    pub fn strike_winner(&mut self) {
        if let Some(winner) = self.winner.take() {
            self.entrants[winner].standing = Standing::Failed;
            self.plan_round();
        }
    }

    pub fn has_failed(&self, candidate: usize) -> bool {
        self.entrants.get(candidate).is_some_and(|it| it.standing == Standing::Failed)
    }

    /// `None` for a candidate that was in no round with the original.
    pub fn finding(&self, candidate: usize) -> Option<Finding> {
        let rounds = &self.entrants.get(candidate)?.rounds;
        let Some(test) = self.test(candidate) else {
            let own: Moments = rounds.iter().map(|round| round.1).collect();
            let alone =
                Finding { before: None, after: own.mean, rounds: rounds.len(), interval: None };
            return (!rounds.is_empty()).then_some(alone);
        };
        let (gain, margin) = (test.gains.mean, test.critical() * test.error());
        let varies = test.gains.scatter > 0.0;
        Some(Finding {
            before: Some(test.before),
            after: test.after,
            rounds: rounds.len(),
            interval: varies.then(|| (test.in_units(gain - margin), test.in_units(gain + margin))),
        })
    }

    fn merit(&self, score: f64) -> f64 {
        if self.minimize { -score } else { score }
    }

    fn end_heat(&mut self) {
        for (candidate, score) in self.order.iter().flatten().zip(&self.scores) {
            let merit = score.map(|score| self.merit(score));
            match merit {
                Some(merit) => self.entrants[*candidate].heats.merge(&Moments::of(merit)),
                None => self.entrants[*candidate].standing = Standing::Failed,
            }
        }
        let entrants = &self.entrants;
        self.in_heats.retain(|it| entrants[*it].standing == Standing::Open);
        self.in_heats.sort_by(|a, b| entrants[*b].heats.mean.total_cmp(&entrants[*a].heats.mean));
        let half = self.in_heats.len().div_ceil(2);
        let staying = if half > FINALISTS { half } else { 0 };
        for candidate in self.in_heats.drain(staying..).rev() {
            self.reserves.push_front(candidate);
        }
    }

    fn end_round(&mut self) {
        if let Some(place) = self.order.iter().position(Option::is_none) {
            self.original.push(self.scores[place]);
        }
        let original = self.original.last().copied().flatten();
        self.noisy |= self.original[0] != original;
        for (measured, score) in self.order.iter().zip(&self.scores) {
            let Some(entrant) = measured.map(|it| &mut self.entrants[it]) else { continue };
            match *score {
                Some(score) => {
                    entrant.rounds.push((original, score));
                    self.noisy |= entrant.rounds[0].1 != score;
                }
                None => entrant.standing = Standing::Failed,
            }
        }
        for &finalist in &self.finalists {
            if self.entrants[finalist].standing != Standing::Failed {
                self.entrants[finalist].standing = self.judge(finalist);
            }
        }
    }

    fn judge(&self, finalist: usize) -> Standing {
        let entrant = &self.entrants[finalist];
        let rounds = entrant.rounds.len() as f64;
        let Some(test) = self.test(finalist) else {
            // The original fails, so a finalist need only be reliable.
            return if rounds < USUAL_ROUNDS { Standing::Open } else { Standing::Confirmed };
        };
        let is_long = entrant.seconds > LONG_SECONDS;
        let has_enough = rounds >= if is_long { FEWEST_ROUNDS } else { USUAL_ROUNDS };
        let (proven, hopeless) = if !self.noisy {
            (test.gains.mean > 0.0, test.gains.mean <= 0.0)
        } else if rounds % 2.0 == 1.0 || rounds < FEWEST_ROUNDS {
            return entrant.standing;
        } else {
            (test.is_proven(), rounds >= MOST_ROUNDS || test.is_hopeless())
        };
        match (proven, hopeless) {
            (true, _) if has_enough => Standing::Confirmed,
            (false, true) => Standing::NoBetter,
            _ => Standing::Open,
        }
    }

    fn test(&self, candidate: usize) -> Option<PairedTest> {
        let rounds = self.entrants[candidate].rounds.iter();
        let pairs: Vec<_> = rounds.filter_map(|&(before, after)| Some((before?, after))).collect();
        (!pairs.is_empty()).then(|| PairedTest::new(&pairs, self.minimize, self.noisy))
    }

    /// Names the winner, or else says whom to measure next, if anyone is left.
    fn plan_round(&mut self) {
        self.scores.clear();
        let previous = std::mem::take(&mut self.order);
        let mut order: Vec<_> = self.in_heats.iter().copied().map(Some).collect();
        if order.is_empty() {
            self.seat_finalists();
            let standing = |it: &usize| self.entrants[*it].standing;
            let merit = |it: &usize| self.finding(*it).map_or(f64::MAX, |it| self.merit(it.after));
            let running = self.finalists.iter().filter(|it| standing(it) != Standing::NoBetter);
            let Some(best) = running.clone().max_by(|a, b| merit(a).total_cmp(&merit(b))) else {
                return;
            };
            if standing(best) == Standing::Confirmed {
                self.winner = Some(*best);
                return;
            }
            order.extend(running.copied().map(Some));
            let can_vary = self.noisy && self.original.iter().any(Option::is_some);
            if self.original.len() < 2 || can_vary {
                order.push(None);
            }
        }
        order.shuffle(&mut self.rng);
        if self.reverse_next {
            order.sort_by_key(|it| std::cmp::Reverse(previous.iter().position(|was| was == it)));
        }
        self.reverse_next = !self.reverse_next;
        self.order = order;
    }

    /// With noise, one that is no better keeps its seat: each further finalist is a further chance
    /// of a false gain.
    fn seat_finalists(&mut self) {
        let (entrants, noisy) = (&self.entrants, self.noisy);
        self.finalists.retain(|it| match entrants[*it].standing {
            Standing::Failed => false,
            Standing::NoBetter => noisy,
            Standing::Open | Standing::Confirmed => true,
        });
        let seats = if noisy { FINALISTS } else { 1 };
        while self.finalists.len() < seats && self.admitted < MOST_FINALISTS {
            let Some(reserve) = self.reserves.pop_front() else { break };
            self.finalists.push(reserve);
            self.admitted += 1;
            self.reverse_next = false;
        }
    }
}

/// A finalist's gain in each round. Noisy costs, such as times, are compared by their ratio, so
/// that one stalled run does not drown the rest.
struct PairedTest {
    gains: Moments,
    by_ratio: bool,
    before: f64,
    after: f64,
}

impl PairedTest {
    fn new(pairs: &[(f64, f64)], minimize: bool, noisy: bool) -> Self {
        let by_ratio = minimize && noisy && pairs.iter().all(|pair| pair.0 > 0.0 && pair.1 > 0.0);
        let scale = |score: f64| if by_ratio { score.ln() } else { score };
        let mean = |side: fn(&(f64, f64)) -> f64| {
            let mean = pairs.iter().map(side).map(scale).collect::<Moments>().mean;
            if by_ratio { mean.exp() } else { mean }
        };
        let sign = if minimize { -1.0 } else { 1.0 };
        let gains = pairs.iter().map(|pair| sign * (scale(pair.1) - scale(pair.0))).collect();
        Self { gains, by_ratio, before: mean(|pair| pair.0), after: mean(|pair| pair.1) }
    }

    fn in_units(&self, gain: f64) -> f64 {
        if self.by_ratio { -self.before * (-gain).exp_m1() } else { gain }
    }

    fn error(&self) -> f64 {
        let Moments { count, scatter, .. } = self.gains;
        (scatter / (count * (count - 1.0).max(1.0))).sqrt()
    }

    fn critical(&self) -> f64 {
        critical_value(self.gains.count)
    }

    fn is_proven(&self) -> bool {
        if self.gains.scatter == 0.0 {
            // Equal gains say nothing of the spread, so only their sign counts.
            return self.gains.mean > 0.0 && 0.5_f64.powf(self.gains.count) <= LEVEL;
        }
        self.gains.mean > self.critical() * self.error()
    }

    /// Even a gain that is one standard error larger would not be proven by the last round.
    fn is_hopeless(&self) -> bool {
        let last_error = self.error() * (self.gains.count / MOST_ROUNDS).sqrt();
        self.gains.mean + self.error() <= critical_value(MOST_ROUNDS) * last_error
    }
}

fn critical_value(rounds: f64) -> f64 {
    static BY_ROUNDS: LazyLock<Vec<f64>> = LazyLock::new(|| {
        let student = |rounds: u32| StudentsT::new(0.0, 1.0, f64::from(rounds) - 1.0);
        let value = |rounds| student(rounds).map_or(f64::INFINITY, |t| t.inverse_cdf(1.0 - LEVEL));
        (0..=MOST_ROUNDS as u32).map(value).collect()
    });
    BY_ROUNDS[rounds.min(MOST_ROUNDS) as usize]
}
