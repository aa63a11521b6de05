//! The x87's logarithms, powers and trigonometry, the same on every host.
//!
//! Processors are within one unit in the last place, each in its own way, and a last bit can change what a program goes
//! on to do. So these are worked out to about 80 bits and then rounded. The host is left the special operands, for
//! which the manuals give the results.

use std::arch::asm;

use super::image::Image;
use super::real::{Real, high_product};
use super::units::Start;
use crate::x86::x87::Function;

const LN_2: Real = Real::new(false, -1, 0xb172_17f7_d1cf_79ab_c9e3_b398_03f2_f6af);
const LOG2_E: Real = Real::new(false, 0, 0xb8aa_3b29_5c17_f0bb_be87_fed0_691d_3e88);
const PI: Real = Real::new(false, 1, 0xc90f_daa2_2168_c234_c4c6_628b_80dc_1cd1);
/// A little less than the square root of two.
const ROOT_2: Real = Real::new(false, 0, 0xb504 << 112);
/// Half of the 66-bit pi by which the processors reduce angles, in units of `2^-65`.
const QUARTER_TURN: u128 = PI.fraction >> 62;

/// 1/0!, 1/1! and so on, in units of `2^-127`.
const INVERSE_FACTORIALS: [u128; 26] = {
    let (mut table, mut n) = ([1 << 127; 26], 1);
    while n < table.len() {
        table[n] = table[n - 1] / n as u128;
        n += 1;
    }
    table
};

/// 1/1, 1/3, 1/5 and so on, in the same units.
const INVERSE_ODDS: [u128; 32] = {
    let (mut table, mut n) = ([0; 32], 0);
    while n < table.len() {
        table[n] = (1 << 127) / (2 * n as u128 + 1);
        n += 1;
    }
    table
};

/// A power series with falling coefficients, at an `x` smaller than one.
fn series<'a>(coefficients: impl DoubleEndedIterator<Item = &'a u128>, x: Real) -> Real {
    let size = x.fixed(128);
    let step =
        |sum, next: &u128| if x.negative { next - high_product(sum, size) } else { next + high_product(sum, size) };
    Real::new(false, 0, coefficients.rfold(0, step))
}

/// `2^x - 1`. The manuals define it from -1 to 1; beyond, it is `x`.
fn power_less_one(x: Real) -> Real {
    match (x.exponent, x.negative) {
        (..0, _) => x * LN_2 * series(INVERSE_FACTORIALS[1..].iter(), x * LN_2),
        (_, true) if !x.exceeds_in_size(Real::ONE) => x.times_two_to(-1),
        _ => x,
    }
}

/// `log2(1 + x)` for an `x` from -0.3 to 0.42, by way of the inverse hyperbolic tangent.
fn log_near_one(x: Real) -> Real {
    let z = x / (x + Real::from_integer(2));
    (z * series(INVERSE_ODDS[..16].iter(), z * z) * LOG2_E).times_two_to(1)
}

fn log(x: Real) -> Real {
    let power = x.exponent + i32::from(x.fraction > ROOT_2.fraction);
    Real::from_integer(power) + log_near_one(x.times_two_to(-power) - Real::ONE)
}

/// `log2(1 + x)`. Where there is none, the manuals leave the result open, and it is `x`.
fn log_of_one_more(x: Real) -> Real {
    match (x.exponent, x.negative) {
        (..-2, _) => log_near_one(x),
        (0.., true) => x,
        _ => log(x + Real::ONE),
    }
}

fn angle(y: Real, x: Real) -> Real {
    let near_zero = |z: Real| z * series(INVERSE_ODDS.iter(), -(z * z));
    let up_to_one = |z: Real| match z.exceeds_in_size(ROOT_2 - Real::ONE) {
        true => PI.times_two_to(-2) + near_zero((z - Real::ONE) / (z + Real::ONE)),
        false => near_zero(z),
    };
    let acute =
        if y.exceeds_in_size(x) { PI.times_two_to(-1) - up_to_one((x / y).abs()) } else { up_to_one((y / x).abs()) };
    Real { negative: y.negative, ..if x.negative { PI - acute } else { acute } }
}

/// None from `2^63` on, where the processors give up.
fn sine_and_cosine(x: Real) -> Option<(Real, Real)> {
    let (quarters, rest) = match x.exponent {
        ..-1 => (0, x.abs()),
        63.. => return None,
        _ => {
            let (whole, rest) = (x.fixed(65) / QUARTER_TURN, x.fixed(65) % QUARTER_TURN);
            let is_late = rest > QUARTER_TURN / 2;
            (
                whole + u128::from(is_late),
                Real::new(is_late, 127 - 65, if is_late { QUARTER_TURN - rest } else { rest }),
            )
        }
    };
    let terms = |first: usize| series(INVERSE_FACTORIALS[first..].iter().step_by(2), -(rest * rest));
    let (sine, cosine) = (rest * terms(1), terms(0));
    let (sine, cosine) = [(sine, cosine), (cosine, -sine), (-sine, -cosine), (-cosine, sine)][quarters as usize % 4];
    Some((if x.negative { -sine } else { sine }, cosine))
}

/// Carries out a function on the saved unit, unless the case is special.
fn apply(function: Function, unit: &mut Image) -> Option<()> {
    const DENORMAL: u16 = 1 << 1;
    const OVERFLOW: u16 = 1 << 3;
    const UNDERFLOW: u16 = 1 << 4;
    const INEXACT: u16 = 1 << 5;
    const ROUNDED_UP: u16 = 1 << 9;
    const OUT_OF_RANGE: u16 = 1 << 10;
    let operand = |index| Real::from_extended(unit.register(index)?);
    let x = operand(0)?;
    let is_power_of_two = x.fraction == Real::ONE.fraction;
    // How many operands it pops, and what it pushes.
    let (count, results) = match function {
        Function::PowerLessOne => (1, vec![power_less_one(x)]),
        Function::Log if x.negative || (is_power_of_two && x.exponent == 0) => return None,
        Function::Log => (2, vec![operand(1)? * log(x)]),
        Function::LogOfOneMore => (2, vec![operand(1)? * log_of_one_more(x)]),
        Function::Angle => (2, vec![angle(operand(1)?, x)]),
        Function::Sine => (1, vec![sine_and_cosine(x)?.0]),
        Function::Cosine => (1, vec![sine_and_cosine(x)?.1]),
        Function::SineAndCosine => (1, <[_; 2]>::from(sine_and_cosine(x)?).into()),
        Function::Tangent => (1, sine_and_cosine(x).map(|(sine, cosine)| vec![sine / cosine, Real::ONE])?),
    };
    let results: Vec<_> = results.into_iter().map(|result| result.round(unit.rounding())).collect();
    let first = &results[0];
    let inexact = first.inexact || !(function == Function::Log && is_power_of_two);
    let has_denormal = (0..count).any(|index| unit.register(index).is_some_and(|bits| (bits >> 64) & 0x7fff == 0));
    let flag = |flag, is_set| if is_set { flag } else { 0 };
    let serious =
        flag(DENORMAL, has_denormal) | flag(OVERFLOW, first.overflowed) | flag(UNDERFLOW, first.tiny && inexact);
    if !unit.masks(serious) || (results.len() > count && unit.register(7).is_some()) {
        return None;
    }
    (0..count).for_each(|_| unit.pop());
    results.iter().for_each(|result| unit.push(result.bits));
    let raised = serious | flag(INEXACT, inexact) | flag(ROUNDED_UP, first.away_from_zero);
    unit.change_status(ROUNDED_UP | OUT_OF_RANGE, raised);
    Some(())
}

pub unsafe extern "C" fn compute(_: Start, function: Function) {
    let mut unit = Image::of_host();
    // SAFETY: called from translated code, which has waited. The unit is the guest's, with the masks that it had.
    unsafe {
        match (apply(function, &mut unit), function) {
            (Some(()), _) => unit.restore(),
            (None, Function::PowerLessOne) => asm!("f2xm1", options(nomem, nostack)),
            (None, Function::Log) => asm!("fyl2x", options(nomem, nostack)),
            (None, Function::LogOfOneMore) => asm!("fyl2xp1", options(nomem, nostack)),
            (None, Function::Angle) => asm!("fpatan", options(nomem, nostack)),
            (None, Function::Sine) => asm!("fsin", options(nomem, nostack)),
            (None, Function::Cosine) => asm!("fcos", options(nomem, nostack)),
            (None, Function::SineAndCosine) => asm!("fsincos", options(nomem, nostack)),
            (None, Function::Tangent) => asm!("fptan", options(nomem, nostack)),
        }
    }
}
