//! Numbers with 128 significant bits, which is ample for results that are rounded to the x87's 64.

use std::ops::{Add, Div, Mul, Neg, Sub};

const BIAS: i32 = 0x3fff;
const INFINITE: i32 = 0x7fff;

/// `fraction / 2^127 * 2^exponent`. The top bit of the fraction is set, unless it is zero. Operations truncate.
#[derive(Clone, Copy)]
pub struct Real {
    pub negative: bool,
    pub exponent: i32,
    pub fraction: u128,
}

/// A number in the x87's format, and how it came to be.
pub struct Rounded {
    pub bits: u128,
    pub inexact: bool,
    pub away_from_zero: bool,
    pub tiny: bool,
    pub overflowed: bool,
}

/// The upper half of a product, or a little less.
pub fn high_product(a: u128, b: u128) -> u128 {
    let halves = |number: u128| (number >> 64, number & u128::from(u64::MAX));
    let ((a_high, a_low), (b_high, b_low)) = (halves(a), halves(b));
    a_high * b_high + ((a_high * b_low) >> 64) + ((a_low * b_high) >> 64)
}

impl Real {
    pub const ONE: Self = Self::new(false, 0, 1 << 127);

    /// Takes any fraction.
    pub const fn new(negative: bool, exponent: i32, fraction: u128) -> Self {
        if fraction == 0 {
            return Self { negative, exponent: i32::MIN / 4, fraction };
        }
        let shift = fraction.leading_zeros();
        Self { negative, exponent: exponent - shift as i32, fraction: fraction << shift }
    }

    pub fn from_integer(value: i32) -> Self {
        Self::new(value < 0, 127, value.unsigned_abs().into())
    }

    /// Reads the x87's format, unless it holds zero, an infinity, a NaN or an invalid encoding.
    pub fn from_extended(bits: u128) -> Option<Self> {
        let (fraction, biased) = (bits << 64, (bits >> 64) as i32 & INFINITE);
        let is_valid = if biased == 0 { fraction != 0 } else { biased != INFINITE && fraction >> 127 != 0 };
        is_valid.then(|| Self::new(bits >> 79 & 1 != 0, biased.max(1) - BIAS, fraction))
    }

    pub fn abs(self) -> Self {
        Self { negative: false, ..self }
    }

    pub fn exceeds_in_size(self, other: Self) -> bool {
        (self.exponent, self.fraction) > (other.exponent, other.fraction)
    }

    pub fn times_two_to(self, power: i32) -> Self {
        Self { exponent: self.exponent + power, ..self }
    }

    /// Its size in units of `2^-bits`, which must fit.
    pub fn fixed(self, bits: i32) -> u128 {
        self.fraction.unbounded_shr((127 - bits - self.exponent) as u32)
    }

    /// To the x87's format, with its modes: nearest, down, up and toward zero.
    pub fn round(self, mode: u16) -> Rounded {
        const HALF: u64 = 1 << 63;
        let exponent = self.exponent.max(1 - BIAS);
        let fraction = Self { exponent: self.exponent - exponent, ..self }.fixed(127);
        let lost_bits = fraction.unbounded_shl((exponent - self.exponent) as u32) != self.fraction;
        let (kept, rest) = (fraction >> 64, fraction as u64 | u64::from(lost_bits));
        let rounds_outward = mode == if self.negative { 1 } else { 2 };
        let mut away_from_zero = if mode == 0 { rest > HALF - (kept as u64 & 1) } else { rounds_outward && rest != 0 };
        let kept = kept + u128::from(away_from_zero);
        let carry = (kept >> 64) as i32;
        let (mut kept, mut biased) = (kept >> carry, if kept >> 63 == 0 { 0 } else { exponent + carry + BIAS });
        let overflowed = biased >= INFINITE;
        if overflowed {
            away_from_zero = mode == 0 || rounds_outward;
            (kept, biased) = if away_from_zero { (HALF.into(), INFINITE) } else { (u64::MAX.into(), INFINITE - 1) };
        }
        let bits = u128::from(self.negative) << 79 | (biased as u128) << 64 | kept;
        Rounded { bits, inexact: rest != 0 || overflowed, away_from_zero, tiny: biased == 0, overflowed }
    }
}

impl Neg for Real {
    type Output = Self;

    fn neg(self) -> Self {
        Self { negative: !self.negative, ..self }
    }
}

impl Add for Real {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let (large, small) = if other.exceeds_in_size(self) { (other, self) } else { (self, other) };
        let [a, b] = [large, small].map(|term| term.fixed(126 - large.exponent));
        Self::new(large.negative, large.exponent + 1, if large.negative == small.negative { a + b } else { a - b })
    }
}

impl Sub for Real {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Real {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let fraction = high_product(self.fraction, other.fraction);
        Self::new(self.negative != other.negative, self.exponent + other.exponent + 1, fraction)
    }
}

impl Div for Real {
    type Output = Self;

    /// One step of Newton's method doubles the 63 good bits of a first reciprocal. `other` must not be zero.
    fn div(self, other: Self) -> Self {
        let first = Self::new(other.negative, 63 - other.exponent, (1 << 127) / (other.fraction >> 64));
        self * (first + first * (Self::ONE - other * first))
    }
}
