//! Logarithms. `ln(x)` is `e ln(2) + ln(m)`, where `x = 2^e m` and `m` is within a factor
//! `sqrt(2)` of 1. Then `ln(m)` is `2 atanh(s)`, where `s = (m - 1) / (m + 1)`.

use super::coefficients::Coefficients;
use super::real::Real;
use crate::cpu::Lane;
use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, LOG10_E};

#[inline(always)]
pub fn ln<F: Real, const FMA: bool>(x: F) -> F {
    let (e, m) = split(x);
    or_special(x, e.times_plus::<FMA>(F::of(LN_2), ln_1p_near_zero::<F, FMA>(m - F::ONE)))
}

#[inline(always)]
pub fn ln_1p<F: Real, const FMA: bool>(x: F) -> F {
    let sum = F::ONE + x;
    let (biased, m) = split_normal(sum);
    // What the sum rounded away goes back in, times 2^-e. That power may be subnormal: twice it is not.
    let lost = x - (sum - F::ONE);
    let twice_power = F::from_bits(Lane::sub(F::INFINITY.to_bits(), biased << F::FRACTION_BITS));
    let f = lost.times_plus::<FMA>(F::HALF * twice_power, m - F::ONE);
    let e = exponent::<F>(biased, F::of(F::WHOLE + F::BIAS));
    // The sign is for -0.
    or_special(sum, e.times_plus::<FMA>(F::of(LN_2), ln_1p_near_zero::<F, FMA>(f)).with_sign_of(x))
}

#[inline(always)]
pub fn log2<F: Real>(x: F) -> F {
    let (e, m) = split(x);
    or_special(x, F::fma(ln_1p_near_zero::<F, true>(m - F::ONE), F::of(LOG2_E), e))
}

/// Works in more than the type's precision, so that it is exact at powers of ten.
#[inline(always)]
pub fn log10<F: Real>(x: F) -> F {
    const LOG10_E_LOW: f64 = 1.098319650216765e-17;
    let x: f64 = F::convert(x);
    if F::IS_F32 {
        return F::of(ln::<f64, true>(x) * LOG10_E);
    }
    let (high, low) = ln_extended(x);
    F::of(or_special(x, high.mul_add(LOG10_E, low.mul_add(LOG10_E, high * LOG10_E_LOW))))
}

/// `ln(x)` as a sum that is good to about 64 bits, for a finite `x` above 0.
#[inline(always)]
pub(super) fn ln_extended(x: f64) -> (f64, f64) {
    const TWO_THIRDS: [f64; 2] = [2.0 / 3.0, 3.700743415417188e-17];
    let (e, m) = split(x);

    let (numerator, denominator) = (m - 1.0, m + 1.0);
    let denominator_low = m - (denominator - 1.0);
    let reciprocal = 1.0 / denominator;
    let s = numerator * reciprocal;
    let s_low = (-s).mul_add(denominator_low, (-s).mul_add(denominator, numerator)) * reciprocal;

    let (square, square_low) = exact_product(s, s);
    let (cube, cube_low) = exact_product(square, s);
    let cube_low = square_low.mul_add(s, cube_low);
    let (cubic, cubic_low) = exact_product(cube, TWO_THIRDS[0]);
    let cubic_low = cube.mul_add(TWO_THIRDS[1], cube_low.mul_add(TWO_THIRDS[0], cubic_low));

    // The slope of 2 atanh(s) is 2 / (1 - s^2).
    let slope = square.mul_add(square.mul_add(2.0, 2.0), 2.0);
    let small = e.mul_add(f64::LN_2_PARTS[1], s_low.mul_add(slope, cubic_low));
    let (high, first_low) = exact_sum(e * f64::LN_2_PARTS[0], s + s);
    let (high, second_low) = exact_sum(high, cubic);
    let tail = square.polynomial::<true>(f64::LN_TAIL);
    exact_sum(high, (cube * square).mul_add(tail, first_low + second_low + small))
}

/// The rounded product and its error.
#[inline(always)]
pub(super) fn exact_product(a: f64, b: f64) -> (f64, f64) {
    (a * b, a.mul_add(b, -(a * b)))
}

/// The rounded sum and its error, if `large` is 0 or no smaller than `small`.
#[inline(always)]
pub(super) fn exact_sum(large: f64, small: f64) -> (f64, f64) {
    let sum = large + small;
    (sum, large - sum + small)
}

#[inline(always)]
fn ln_1p_near_zero<F: Real, const FMA: bool>(f: F) -> F {
    // Since 2 s = f - s f, the rounding of s touches only a small term.
    let s = f / (f + F::TWO);
    let square = s * s;
    s.times_plus::<FMA>(square.times_plus::<FMA>(square.polynomial::<FMA>(F::LN), -f), f)
}

/// `e` and `m`.
#[inline(always)]
fn split<F: Real>(x: F) -> (F, F) {
    let subnormal = x < F::MIN_POSITIVE;
    let (biased, m) = split_normal(F::select(subnormal, x * F::of(F::WHOLE), x));
    let offset = F::WHOLE + F::BIAS;
    let offset = F::select(subnormal, F::of(offset + F::FRACTION_BITS as f64), F::of(offset));
    (exponent(biased, offset), m)
}

/// `e` plus the bias, and `m`.
#[inline(always)]
fn split_normal<F: Real>(x: F) -> (F::Bits, F) {
    let (one, least) = (F::ONE.to_bits(), F::of(FRAC_1_SQRT_2).to_bits());
    let moved = Lane::add(x.to_bits(), Lane::sub(one, least));
    let fraction = moved & Lane::from_u64((1 << F::FRACTION_BITS) - 1);
    (moved >> F::FRACTION_BITS, F::from_bits(Lane::add(fraction, least)))
}

/// `WHOLE + biased - offset`.
#[inline(always)]
fn exponent<F: Real>(biased: F::Bits, offset: F) -> F {
    F::from_bits(biased | F::of(F::WHOLE).to_bits()) - offset
}

/// `logarithm` if `x` is finite and above 0, else C's result.
#[inline(always)]
pub(super) fn or_special<F: Real>(x: F, logarithm: F) -> F {
    let not_positive = F::select(x == F::ZERO, -F::INFINITY, F::NAN);
    F::select(x > F::ZERO, F::select(x == F::INFINITY, x, logarithm), not_positive)
}
