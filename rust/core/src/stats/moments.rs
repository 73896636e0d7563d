//! The count, mean and spread of a set of scores.

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Moments {
    pub count: f64,
    pub mean: f64,
    /// The sum of squared deviations from the mean.
    pub scatter: f64,
}

impl Moments {
    pub fn of(score: f64) -> Self {
        Self { count: 1.0, mean: score, scatter: 0.0 }
    }

    /// Chan's update, which stays accurate when the mean dwarfs the spread.
    #[inline]
    pub fn merge(&mut self, other: &Self) {
        if other.count == 0.0 {
            return;
        }
        let share = other.count / (self.count + other.count);
        let gap = other.mean - self.mean;
        self.scatter += other.scatter + gap * gap * self.count * share;
        self.mean += gap * share;
        self.count += other.count;
    }

    pub fn merged(mut self, other: &Self) -> Self {
        self.merge(other);
        self
    }
}

impl FromIterator<f64> for Moments {
    fn from_iter<I: IntoIterator<Item = f64>>(scores: I) -> Self {
        scores.into_iter().fold(Self::default(), |all, score| all.merged(&Self::of(score)))
    }
}
