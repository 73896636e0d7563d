//! Where a score stands among the others. Scores are only ever compared, except in `Drafts::size`.

/// The merit of an answer with no score.
pub const CRASHED: f64 = f64::NEG_INFINITY;
/// Ranks are counted this far.
pub const MAX_RANK: usize = 32;

const RECENT_DRAFTS: usize = 8;
const LEADING_DRAFTS: usize = 16;

/// The best merits, best first, each with a label.
pub struct Ladder<Label>(Vec<(f64, Label)>);

impl<Label> Default for Ladder<Label> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<Label: Copy> Ladder<Label> {
    pub fn get(&self, rank: usize) -> Option<(f64, Label)> {
        self.0.get(rank).copied()
    }

    /// How many are better.
    pub fn rank(&self, merit: f64) -> usize {
        self.0.partition_point(|it| it.0 > merit)
    }

    pub fn insert(&mut self, merit: f64, label: Label) {
        self.0.insert(self.rank(merit), (merit, label));
        self.0.truncate(MAX_RANK);
    }

    /// Returns its rank if it entered: it must be scored, unlike the others, and good enough.
    pub fn insert_new(&mut self, merit: f64, label: Label) -> Option<usize> {
        let rank = self.rank(merit);
        if merit == CRASHED || rank == MAX_RANK || self.get(rank).is_some_and(|it| it.0 == merit) {
            return None;
        }
        self.insert(merit, label);
        Some(rank)
    }

    pub fn remove(&mut self, label: Label)
    where
        Label: PartialEq,
    {
        self.0.retain(|it| it.1 != label);
    }
}

#[derive(Default)]
pub struct Drafts {
    leading: Ladder<()>,
    recent: Vec<f64>,
}

impl Drafts {
    /// Returns the share of recent drafts that this one beats, less a half.
    pub fn add(&mut self, merit: f64) -> f64 {
        let margin = |&other: &f64| f64::from(merit > other) - f64::from(merit < other);
        let standing = 0.5 * self.recent.iter().map(margin).sum::<f64>();
        let standing = standing / (1 + self.recent.len()) as f64;
        if self.recent.len() == RECENT_DRAFTS {
            self.recent.remove(0);
        }
        self.recent.push(merit);
        self.leading.insert_new(merit, ());
        standing
    }

    /// How large a gain is, from 0 to 1. It is a half at the spread of the better drafts, which
    /// neither crashes nor one outlier can stretch, so no scale or offset of the scores matters.
    pub fn size(&self, from: f64, to: f64) -> f64 {
        let count = self.leading.0.len().min(LEADING_DRAFTS);
        if to <= from {
            return 0.0;
        } else if count < 2 || from == CRASHED {
            return 0.5;
        }
        let skipped = usize::from(count >= 5);
        let (upper, lower) = (self.leading.0[skipped].0, self.leading.0[skipped + count / 2].0);
        // Halved, since the distance between two finite scores may overflow.
        let distance = |low: f64, high: f64| (0.5 * high - 0.5 * low).max(f64::MIN_POSITIVE);
        1.0 / (1.0 + distance(lower, upper) / distance(from, to))
    }
}
