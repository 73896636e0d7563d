//! How the mean result of many searches grew with the calls made and the money spent.

mod band;
mod track;

pub use self::band::Band;
pub use self::track::{Measure, Step, Track, metrics};
use crate::summary::value_if_missing;

/// The searches of one problem by one algorithm: one for each seed.
pub type Repeats = Vec<Track>;

/// What a point of a curve stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// One more call of the whole run, with the run's total cost.
    AsRun,
    /// One more call for every search that made it, with the mean cost of a search.
    InStep,
}

/// The first point is before any call.
#[derive(Clone, Debug, Default)]
pub struct Curve {
    pub cost: Vec<f64>,
    pub mean: Vec<f64>,
    /// Half the width of the mean's 95% interval. Empty for a single search.
    pub margin: Vec<f64>,
    /// Where each of the values that the mean is taken over ended.
    finals: Vec<f64>,
}

impl Curve {
    /// There must be a problem, and each must have a search. Seeds of one problem are not
    /// independent evidence, so the interval is over problems, unless there is only one.
    pub fn of(problems: &[Repeats], order: Order, missing: f64) -> Self {
        let units: Vec<&[Track]> = match problems {
            [only] => only.chunks(1).collect(),
            _ => problems.iter().map(Vec::as_slice).collect(),
        };
        let searches = units.iter().map(|unit| unit.len()).sum::<usize>();
        let mut values: Vec<Vec<f64>> = units.iter().map(|it| vec![missing; it.len()]).collect();
        let mut band = Band::new(units.iter().map(|_| missing));
        let (mut curve, mut spent) = (Self::default(), 0.0);
        for point in arrivals(&units, order).chunk_by(|a, b| a.point == b.point) {
            for &Arrival { unit, seed, step, .. } in point {
                spent += step.cost;
                let value = step.value.unwrap_or(missing);
                if std::mem::replace(&mut values[unit][seed], value) != value {
                    band.set(unit, mean(&values[unit]));
                }
            }
            curve.cost.push(if order == Order::InStep { spent / searches as f64 } else { spent });
            curve.mean.push(band.mean());
            curve.margin.extend(band.margin());
        }
        curve.finals = values.iter().map(|seeds| mean(seeds)).collect();
        curve
    }

    /// Its last mean less that of `other`, and the margin of that difference. Problem is compared
    /// with problem, so that how hard each is does not widen the interval.
    pub fn difference(&self, other: &Self) -> (f64, Option<f64>) {
        let band = Band::new(self.finals.iter().zip(&other.finals).map(|(ours, its)| ours - its));
        (band.mean(), band.margin())
    }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

#[derive(Clone, Copy)]
struct Arrival<'a> {
    point: usize,
    unit: usize,
    seed: usize,
    step: &'a Step,
}

/// Every step of every search, sorted by the point that it belongs to.
fn arrivals<'a>(units: &[&'a [Track]], order: Order) -> Vec<Arrival<'a>> {
    let mut all = Vec::new();
    for (unit, tracks) in units.iter().enumerate() {
        for (seed, track) in tracks.iter().enumerate() {
            let steps = track.0.iter().enumerate();
            all.extend(steps.map(|(point, step)| Arrival { point, unit, seed, step }));
        }
    }
    if order == Order::InStep {
        all.sort_by_key(|arrival| arrival.point);
        return all;
    }
    all.sort_by_key(|arrival| (arrival.point > 0, arrival.step.at));
    let calls = all.iter_mut().filter(|arrival| arrival.point > 0);
    calls.zip(1..).for_each(|(arrival, point)| arrival.point = point);
    all
}

/// A search's result from a point on, for each point at which it changed.
pub type Changes = Vec<(usize, f64)>;

/// For each algorithm, the mean over its searches at each point, and that mean's margin. A search
/// with no result yet counts as the worst result of any algorithm.
pub fn mean_results(
    algorithms: &[Vec<Changes>],
    points: usize,
    lower_is_better: bool,
) -> Vec<(Vec<f64>, Vec<f64>)> {
    let results = algorithms.iter().flatten().flatten().map(|&(_, result)| result);
    let missing = value_if_missing(results, lower_is_better).unwrap_or(0.0);
    let curve = |searches: &Vec<Changes>| {
        let mut by_point = vec![Vec::new(); points];
        for (search, changes) in searches.iter().enumerate() {
            for &(point, result) in changes.iter().filter(|(point, _)| *point < points) {
                by_point[point].push((search, result));
            }
        }
        let mut band = Band::new(searches.iter().map(|_| missing));
        let advance = |changes: Vec<(usize, f64)>| {
            changes.into_iter().for_each(|(search, result)| band.set(search, result));
            (band.mean(), band.margin().unwrap_or(0.0))
        };
        by_point.into_iter().map(advance).unzip()
    };
    algorithms.iter().map(curve).collect()
}
