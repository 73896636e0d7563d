//! Seeded simulations of the final trial. `-- --nocapture` prints the rates.

use treequest_core::random::{Rng, normal, seeded, uniform};
use treequest_core::verdict::{Trial, passes_needed};

const RUNS: u64 = 1000;
const CANDIDATES: usize = 20;

/// How much slower the machine is at a measurement, given a phase from 0 to 1.
type Drift = fn(f64, f64) -> f64;
const DRIFTS: [(&str, Drift); 6] = [
    ("none", |_, _| 0.0),
    ("slow at first", |time, _| if time < 1.0 { 0.2 } else { 0.0 }),
    ("slowing", |time, phase| 0.2 * (time / (20.0 + 100.0 * phase)).min(1.0)),
    ("quickening", |time, phase| 0.2 * (1.0 - time / (20.0 + 100.0 * phase)).max(0.0)),
    ("a step", |time, phase| if time > 100.0 * phase { 0.2 } else { 0.0 }),
    ("waves", |time, phase| 0.1 + 0.1 * (time / 10.0 + 7.0 * phase).sin()),
];

struct Machine {
    rng: Rng,
    drift: Drift,
    phase: f64,
    time: f64,
}

impl Machine {
    fn time(&mut self, truth: f64) -> f64 {
        let slowness = 1.0 + (self.drift)(self.time, self.phase);
        self.time += 1.0;
        truth * slowness * (1.0 + 0.03 * normal(&mut self.rng))
    }
}

/// Runs it to its end, and gives the number of measurements.
fn finish(
    trial: &mut Trial,
    seconds: f64,
    mut measure: impl FnMut(Option<usize>) -> Option<f64>,
) -> u32 {
    let mut count = 0;
    while let Some(due) = trial.due() {
        trial.record(measure(due), seconds);
        count += 1;
    }
    count
}

/// A search that times each candidate once, of which one has a true `gain`, and then the trial.
/// Other runs slow a search's timings by up to `crowding`. Gives the winner's interval.
fn run(
    seed: u64,
    drift: Drift,
    crowding: f64,
    gain: f64,
    seconds: f64,
) -> (Option<(f64, f64)>, u32) {
    let mut rng = seeded(seed);
    let mut machine = Machine { phase: uniform(&mut rng), rng: seeded(!seed), drift, time: 0.0 };
    machine.time(1.0);
    let good = seed as usize % CANDIDATES;
    let mut timed: Vec<_> = (0..CANDIDATES)
        .map(|index| if index == good { 1.0 - gain } else { 1.0 })
        .map(|truth| (machine.time(truth) * (1.0 + crowding * uniform(&mut rng)), truth))
        .collect();
    timed.sort_by(|a, b| a.0.total_cmp(&b.0));
    let scores: Vec<_> = timed.iter().map(|it| it.0).collect();
    let mut trial = Trial::new(&scores, true, true, seed);
    let count =
        finish(&mut trial, seconds, |due| Some(machine.time(due.map_or(1.0, |it| timed[it].1))));
    let winner = trial.winner().filter(|it| timed[*it].1 == 1.0 - gain);
    let shares = winner.and_then(|it| trial.finding(it)).and_then(|finding| {
        let (before, (low, high)) = (finding.before?, finding.interval?);
        Some((low / before, high / before))
    });
    (shares, count)
}

fn over_all_machines(gain: f64, check: impl Fn(&[(f64, f64)])) {
    for (name, drift) in DRIFTS {
        for (crowding, seconds) in [(0.0, 0.1), (0.0, 60.0), (0.2, 0.1)] {
            let runs: Vec<_> =
                (0..RUNS).map(|it| run(it, drift, crowding, gain, seconds)).collect();
            let wins: Vec<_> = runs.iter().filter_map(|it| it.0).collect();
            let mean = runs.iter().map(|it| u64::from(it.1)).sum::<u64>() / RUNS;
            println!(
                "gain {gain}, drift {name}, crowding {crowding}, {seconds} s: \
                 {} of {RUNS} confirmed, in {mean} measurements",
                wins.len()
            );
            check(&wins);
        }
    }
}

#[test]
fn no_gain_is_claimed_where_there_is_none() {
    over_all_machines(0.0, |wins| assert!((wins.len() as f64) < 0.02 * RUNS as f64));
}

#[test]
fn a_true_gain_is_confirmed_and_lies_in_its_interval() {
    over_all_machines(0.1, |wins| {
        assert!(wins.len() as f64 > 0.9 * RUNS as f64);
        let covered = wins.iter().filter(|(low, high)| (*low..*high).contains(&0.1)).count();
        assert!(covered as f64 > 0.95 * wins.len() as f64);
    });
}

#[test]
fn code_that_passes_half_the_time_is_not_solved() {
    let mut rng = seeded(0);
    let mut solved =
        |_: &u32| (1..=100).any(|nth| (0..passes_needed(nth)).all(|_| uniform(&mut rng) < 0.5));
    let count = (0..20_000).filter(&mut solved).count();
    println!("{count} of 20000 runs with 100 lucky programs each are called solved");
    assert!(count < 200);
}

#[test]
fn equal_repeats_need_few_runs_unless_they_are_no_proof() {
    let steady = |due: Option<usize>| Some(due.map_or(1.0, |it| 3.0 - it as f64));
    for (noisy, seconds, runs) in [(false, 60.0, 2 + 3), (false, 0.1, 2 + 8), (true, 60.0, 3 * 12)]
    {
        let mut trial = Trial::new(&[3.0, 2.0], false, noisy, 0);
        assert_eq!(finish(&mut trial, seconds, steady), runs);
        let finding = trial.winner().and_then(|it| trial.finding(it));
        assert_eq!(
            finding.map(|it| (it.before, it.after, it.interval)),
            Some((Some(1.0), 3.0, None))
        );
    }
}

#[test]
fn a_score_that_only_looked_steady_proves_no_gain() {
    let wins = (0..RUNS).filter(|seed| {
        let mut rng = seeded(*seed);
        let mut trial = Trial::new(&[1.0; 5], false, false, *seed);
        finish(&mut trial, 0.1, |_| Some(uniform(&mut rng).round()));
        trial.winner().is_some()
    });
    assert!((wins.count() as f64) < 0.02 * RUNS as f64);
}

#[test]
fn the_next_candidate_takes_the_place_of_one_that_fails_or_is_struck() {
    for (noisy, original) in [(false, Some(0.0)), (true, Some(0.0)), (true, None)] {
        let scores = [9.0, 8.9, 8.8, 8.7, 8.6, 8.5];
        let measure = |due: Option<usize>| due.map_or(original, |it| (it > 0).then(|| scores[it]));
        let mut trial = Trial::new(&scores, false, noisy, 0);
        for expected in 1..scores.len() {
            finish(&mut trial, 0.1, measure);
            assert_eq!(trial.winner(), Some(expected));
            trial.strike_winner();
        }
        assert!(trial.has_failed(0) && trial.due().is_none() && trial.winner().is_none());
    }
    assert_eq!(Trial::new(&[], false, true, 0).due(), None);
}
