//! Has the scorer changed? Fresh scores of the leader are held against its stored ones.

/// This many equal fresh scores are the scorer's word, unless it is known to be noisy.
const EQUAL_REPEATS: usize = 3;
const MOST_REPEATS: usize = 8;
/// In standard errors: a gap that ends the check early, and the widest that passes at its end.
const PLAIN_AGREEMENT: f64 = 2.0;
const WIDEST_AGREEMENT: f64 = 3.5;
const ROUNDING: f64 = 1e-9;

/// What the leader's fresh scores are held against.
pub enum Stored {
    Scores(StoredScores),
    Examples(StoredExamples),
}

impl Stored {
    /// `None` if it takes another score to tell.
    pub fn differ_from(&self, fresh: &[Option<f64>]) -> Option<bool> {
        match self {
            Self::Scores(scores) => scores.differ_from(fresh),
            Self::Examples(examples) => examples.differ_from(fresh),
        }
    }
}

/// Some of the leader's examples with its merits on them, in the order that they are checked.
pub struct StoredExamples {
    /// The first are its best and its worst. If those come again, that is the whole check.
    extremes: usize,
    scores: Vec<(u32, f64)>,
    noise: f64,
}

impl StoredExamples {
    /// `None` if there are no scores.
    pub fn new(scores: &[(u32, f64)], noise: f64) -> Option<Self> {
        let by_merit = |one: &&(u32, f64), other: &&(u32, f64)| one.1.total_cmp(&other.1);
        let mut checked = vec![*scores.iter().max_by(by_merit)?, *scores.iter().min_by(by_merit)?];
        checked.dedup_by_key(|score| score.1);
        let extremes = checked.len();
        checked.extend(scores.iter().cycle().take(MOST_REPEATS));
        Some(Self { extremes, scores: checked, noise })
    }

    pub fn example(&self, turn: usize) -> Option<u32> {
        self.scores.get(turn).map(|score| score.0)
    }

    fn differ_from(&self, fresh: &[Option<f64>]) -> Option<bool> {
        let pairs = || fresh.iter().zip(&self.scores).map(|(fresh, stored)| (*fresh, stored.1));
        let is_same =
            |(fresh, stored): (Option<f64>, f64)| fresh.is_some_and(|it| is_equal(it, stored));
        if fresh.len() >= self.extremes && pairs().all(is_same) {
            return Some(false);
        }
        if fresh.len() < self.scores.len() {
            return None;
        }
        // The extremes were picked for their luck, so only the others are a fair sample.
        let change = |(fresh, stored): (Option<f64>, f64)| Some(fresh? - stored);
        let changes: Vec<f64> = pairs().skip(self.extremes).filter_map(change).collect();
        let (count, deviation) = (changes.len() as f64, self.noise * std::f64::consts::SQRT_2);
        let is_one_way = changes.iter().all(|&it| it > 0.0) || changes.iter().all(|&it| it < 0.0);
        let shift = changes.iter().sum::<f64>().abs() / count.sqrt();
        let scatter = (changes.iter().map(|it| it * it).sum::<f64>() / count).sqrt();
        Some(is_one_way || shift.max(scatter) > WIDEST_AGREEMENT * deviation)
    }
}

/// What was known of the leader. All numbers are merits.
#[derive(Clone, Debug, Default)]
pub struct StoredScores {
    /// Empty if the scorer gave it none.
    pub scores: Vec<f64>,
    /// The deviation of one score, if measurements have shown any.
    pub noise: Option<f64>,
    /// How many answers it was picked from.
    pub rivals: u32,
}

impl StoredScores {
    /// `None` if it takes another score to tell. A fresh `None` is an answer found unusable.
    pub fn differ_from(&self, fresh: &[Option<f64>]) -> Option<bool> {
        let latest = *fresh.last()?;
        let is_repeated = match (latest, self.noise) {
            (None, _) => self.scores.is_empty(),
            (Some(score), None) => self.scores.iter().any(|&old| is_equal(old, score)),
            (Some(_), Some(_)) => false,
        };
        if is_repeated {
            return Some(false);
        }
        let scores: Vec<f64> = fresh.iter().flatten().copied().collect();
        let is_steady = scores.len() == fresh.len()
            && self.noise.is_none()
            && scores.iter().all(|&score| is_equal(score, scores[0]));
        if is_steady || scores.is_empty() || self.scores.is_empty() {
            return (fresh.len() >= EQUAL_REPEATS).then_some(true);
        }
        let gap = self.gap_in_errors(&scores);
        if fresh.len() >= MOST_REPEATS {
            return Some(gap.is_none_or(|gap| gap > WIDEST_AGREEMENT));
        }
        // The first repeats have only the stored noise to go by, and that errs on the high side.
        let plain = PLAIN_AGREEMENT * (fresh.len() as f64 / EQUAL_REPEATS as f64).min(1.0);
        gap.is_some_and(|gap| gap <= plain).then_some(false)
    }

    /// How far apart the two means are, beyond the luck that the best of many is expected to have.
    fn gap_in_errors(&self, fresh: &[f64]) -> Option<f64> {
        let (stored_count, fresh_count) = (self.scores.len() as f64, fresh.len() as f64);
        let fresh_mean = fresh.iter().sum::<f64>() / fresh_count;
        let squares: f64 = fresh.iter().map(|score| (score - fresh_mean).powi(2)).sum();
        let scatter =
            (fresh.len() >= EQUAL_REPEATS).then(|| (squares / (fresh_count - 1.0)).sqrt());
        let deviation = self.noise.into_iter().chain(scatter).reduce(f64::midpoint)?;
        let drop = self.scores.iter().sum::<f64>() / stored_count - fresh_mean;
        let luck = deviation * (2.0 * f64::from(self.rivals.max(1)).ln()).sqrt() / stored_count;
        let gap = if drop > 0.0 { (drop - luck).max(0.0) } else { -drop };
        Some(gap / (deviation * (stored_count.recip() + fresh_count.recip()).sqrt()))
    }
}

fn is_equal(one: f64, other: f64) -> bool {
    (one - other).abs() <= ROUNDING * one.abs().max(other.abs())
}
