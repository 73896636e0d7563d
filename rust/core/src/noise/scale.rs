//! The scale on which noise is of one size: the scores themselves, or their logarithms.

/// The logarithm of the smallest positive float is above minus this.
const LOG_FLOOR: f64 = 745.0;
/// Logarithms are taken once they make the scores this much likelier, as a natural logarithm.
const EVIDENCE_FOR_RATIOS: f64 = 2.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    Differences,
    /// Noise grows with the score, as that of a timing does.
    Ratios,
}

impl Scale {
    /// The likelier scale, as Box and Cox (1964) choose it. `repeats` are pairs of successive scores.
    pub fn of(firsts: &[f64], repeats: &[(f64, f64)]) -> Self {
        let all = || firsts.iter().copied().chain(repeats.iter().map(|pair| pair.1));
        if !(all().all(|merit| merit > 0.0) || all().all(|merit| merit < 0.0)) {
            return Self::Differences;
        }
        let likelihood = |scale: Self| {
            let mean = firsts.iter().map(|&it| scale.place(it)).sum::<f64>() / firsts.len() as f64;
            let spread = firsts.iter().map(|&it| (scale.place(it) - mean, scale.step(it)));
            let changes = repeats.iter().map(|&(before, after)| {
                (scale.place(after) - scale.place(before), scale.step(before.midpoint(after)))
            });
            log_likelihood(spread) + log_likelihood(changes)
        };
        let evidence = likelihood(Self::Ratios) - likelihood(Self::Differences);
        if evidence > EVIDENCE_FOR_RATIOS { Self::Ratios } else { Self::Differences }
    }

    /// It rises with the merit, whatever its sign.
    pub fn place(self, merit: f64) -> f64 {
        match self {
            Self::Differences => merit,
            Self::Ratios => (merit.abs().ln() + LOG_FLOOR).max(0.0).copysign(merit),
        }
    }

    pub fn merit(self, place: f64) -> f64 {
        match self {
            Self::Differences => place,
            Self::Ratios => (place.abs() - LOG_FLOOR).exp().min(f64::MAX).copysign(place),
        }
    }

    /// The change in a merit that moves its place by one.
    pub fn step(self, merit: f64) -> f64 {
        match self {
            Self::Differences => 1.0,
            Self::Ratios => merit.abs(),
        }
    }
}

/// Of Laplace errors with their likeliest size, but for a constant. Each comes with its scale's step.
fn log_likelihood(errors: impl Iterator<Item = (f64, f64)>) -> f64 {
    let (mut count, mut sizes, mut steps) = (0.0, 0.0, 0.0);
    for (error, step) in errors {
        count += 1.0;
        sizes += error.abs();
        steps += step.ln();
    }
    if sizes > 0.0 { -count * sizes.ln() - steps } else { 0.0 }
}
