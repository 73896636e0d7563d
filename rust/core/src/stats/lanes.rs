//! Eight numbers at a time. The loops compile to vector instructions inside `pulp`'s dispatch, and
//! use no fused or approximate operation, so every instruction set gives the same bits.

use std::f64::consts::{LN_2, LOG2_E, SQRT_2};
use std::ops::{Add, Div, Mul, Sub};

pub const WIDTH: usize = 8;

#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub struct Lanes(pub [f64; WIDTH]);

impl From<f64> for Lanes {
    #[inline(always)]
    fn from(value: f64) -> Self {
        Self([value; WIDTH])
    }
}

macro_rules! lanewise {
    ($lane:ident => $value:expr) => {{
        let mut result = [0.0; WIDTH];
        for ($lane, slot) in result.iter_mut().enumerate() {
            *slot = $value;
        }
        Lanes(result)
    }};
}

macro_rules! operator {
    ($name:ident, $method:ident) => {
        impl<T: Into<Lanes>> $name<T> for Lanes {
            type Output = Lanes;

            #[inline(always)]
            fn $method(self, other: T) -> Lanes {
                let other = other.into();
                lanewise!(lane => self.0[lane].$method(other.0[lane]))
            }
        }
    };
}

operator!(Add, add);
operator!(Sub, sub);
operator!(Mul, mul);
operator!(Div, div);

/// Adding this to a small number rounds it to an integer, held in the low bits.
const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;

impl Lanes {
    /// `then` where `self > other`, and elsewhere (also for NaN) `otherwise`.
    #[inline(always)]
    pub fn if_above(self, other: impl Into<Self>, then: Self, otherwise: Self) -> Self {
        let other = other.into();
        lanewise!(lane => if self.0[lane] > other.0[lane] { then.0[lane] } else { otherwise.0[lane] })
    }

    /// `other` where `self` is NaN.
    #[inline(always)]
    pub fn max(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        self.if_above(other, self, other)
    }

    /// `other` where `self` is NaN.
    #[inline(always)]
    pub fn min(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        other.if_above(self, self, other)
    }

    #[inline(always)]
    pub fn any_above(self, other: impl Into<Self>) -> bool {
        self.if_above(other, 1.0.into(), 0.0.into()).0.iter().sum::<f64>() > 0.0
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        lanewise!(lane => self.0[lane].sqrt())
    }

    /// To a relative 1e-12. Arguments are clamped to ±700.
    #[inline(always)]
    pub fn exp(self) -> Self {
        let clamped = self.max(-700.0).min(700.0);
        let rounded = clamped * LOG2_E + ROUNDER;
        let x = clamped - (rounded - ROUNDER) * LN_2;
        let (x2, x4) = (x * x, x * x * (x * x));
        let low = x + 1.0 + x2 * (x * (1.0 / 6.0) + 0.5);
        let middle = x * (1.0 / 120.0) + 1.0 / 24.0 + x2 * (x * (1.0 / 5040.0) + 1.0 / 720.0);
        let high = x * (1.0 / 362_880.0) + 1.0 / 40_320.0 + x2 * (1.0 / 3_628_800.0);
        let power =
            lanewise!(lane => f64::from_bits(rounded.0[lane].to_bits().wrapping_add(1023) << 52));
        (low + x4 * (middle + x4 * high)) * power
    }

    /// To an absolute 1e-12, for positive normal numbers.
    #[inline(always)]
    pub fn ln(self) -> Self {
        const EXPONENT: u64 = 0x7ff << 52;
        // Scaled so that the mantissa falls in [1/sqrt(2), sqrt(2)).
        let scaled = self * SQRT_2;
        let power = lanewise!(lane => f64::from_bits(scaled.0[lane].to_bits() & EXPONENT));
        let biased =
            lanewise!(lane => f64::from_bits(scaled.0[lane].to_bits() >> 52 | ROUNDER.to_bits()));
        let z = (self - power) / (self + power);
        let (z2, z4) = (z * z, z * z * (z * z));
        let high = z2 * (2.0 / 11.0) + 2.0 / 9.0 + z4 * (2.0 / 13.0);
        let series = z2 * (2.0 / 3.0) + 2.0 + z4 * (z2 * (2.0 / 7.0) + 0.4 + z4 * high);
        (biased - (ROUNDER + 1023.0)) * LN_2 + z * series
    }
}
