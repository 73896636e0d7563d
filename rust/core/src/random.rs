//! Random numbers. Each selecting call gets one 64-bit seed, from a `Stream` or from the caller.

use rand::SeedableRng;
use rand_distr::{Distribution, Exp1, StandardNormal, StandardUniform};
use serde::{Deserialize, Serialize};

pub type Rng = rand::rngs::Xoshiro256PlusPlus;

pub fn seeded(seed: u64) -> Rng {
    Rng::seed_from_u64(seed)
}

/// In [0, 1).
#[inline]
pub fn uniform(rng: &mut Rng) -> f64 {
    StandardUniform.sample(rng)
}

#[inline]
pub fn normal(rng: &mut Rng) -> f64 {
    StandardNormal.sample(rng)
}

#[inline]
pub fn exponential(rng: &mut Rng) -> f64 {
    Exp1.sample(rng)
}

/// A SplitMix64 sequence: its whole state is one number, so it is cheap to copy and to store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stream(pub u64);

impl Stream {
    pub const STRIDE: u64 = 0x9e37_79b9_7f4a_7c15;

    pub fn next_seed(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(Self::STRIDE);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }
}
