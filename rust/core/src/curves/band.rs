//! The mean of some values with its 95% confidence interval, while the values change one by one.

use statrs::distribution::{ContinuousCDF, StudentsT};

/// Values are summed in this fraction of their size, so that no sum overflows. It rounds nothing.
const SCALE: f64 = 1.0 / (1u64 << 32) as f64;

#[derive(Clone, Copy, Default)]
struct Part {
    count: f64,
    sum: f64,
    /// The root of the sum of squared deviations from the mean.
    spread: f64,
}

impl Part {
    fn of(value: f64) -> Self {
        Self { count: 1.0, sum: value * SCALE, spread: 0.0 }
    }

    fn join(self, other: Self) -> Self {
        let count = self.count + other.count;
        let gap = self.sum / self.count - other.sum / other.count;
        let between = gap * (self.count * other.count / count).sqrt();
        Self {
            count,
            sum: self.sum + other.sum,
            spread: self.spread.hypot(other.spread).hypot(between),
        }
    }
}

/// A binary tree over the values. Each change is summed afresh from the leaves, so a wild value
/// that has been replaced leaves no rounding error behind.
pub struct Band {
    /// The root is at 1, and the second half are the leaves.
    parts: Vec<Part>,
    /// Student's t for this many values. `None` for a single one.
    quantile: Option<f64>,
}

impl Band {
    /// There must be at least one value.
    pub fn new(values: impl IntoIterator<Item = f64>) -> Self {
        let leaves: Vec<Part> = values.into_iter().map(Part::of).collect();
        let mut parts = leaves.repeat(2);
        for at in (1..leaves.len()).rev() {
            parts[at] = parts[2 * at].join(parts[2 * at + 1]);
        }
        let student = StudentsT::new(0.0, 1.0, leaves.len() as f64 - 1.0);
        Self { parts, quantile: student.ok().map(|it| it.inverse_cdf(0.975)) }
    }

    pub fn set(&mut self, index: usize, value: f64) {
        let mut at = self.parts.len() / 2 + index;
        self.parts[at] = Part::of(value);
        while at > 1 {
            at /= 2;
            self.parts[at] = self.parts[2 * at].join(self.parts[2 * at + 1]);
        }
    }

    pub fn mean(&self) -> f64 {
        self.parts[1].sum / self.parts[1].count / SCALE
    }

    /// Half the width of the interval. One value has none.
    pub fn margin(&self) -> Option<f64> {
        let Part { count, spread, .. } = self.parts[1];
        Some(self.quantile? * spread / (count * (count - 1.0)).sqrt() / SCALE)
    }
}
