//! Exponentials. `exp(x)` is `2^n exp(r)`, where `x = n ln(2) + r` and `|r| <= ln(2) / 2`.

use super::real::{Real, Rounded};
use crate::cpu::Lane;
use std::f64::consts::{LN_2, LOG2_E};

#[inline(always)]
pub fn exp<F: Real, const FMA: bool>(x: F) -> F {
    let (n, r) = reduce::<F, FMA>(clamp(x, LN_2), 2.0 * F::BIAS);
    scale(exp_near_zero::<F, FMA>(r), n)
}

#[inline(always)]
pub fn exp2<F: Real, const FMA: bool>(x: F) -> F {
    let x = clamp(x, 1.0);
    let n = Rounded::product::<FMA>(x, 1.0, 2.0 * F::BIAS);
    let r = x - n.value;
    scale(r.times_plus::<FMA>(r.polynomial::<FMA>(F::EXP2), F::ONE), n)
}

#[inline(always)]
pub fn expm1<F: Real>(x: F) -> F {
    // Half the result is computed, since 2^n can overflow where the result does not.
    let (n, r) =
        reduce::<F, true>(x.at_least(-40.0).at_most((F::BIAS + 2.0) * LN_2), F::BIAS - 1.0);
    let power = n.as_exponent();
    let half = F::fma(power, expm1_near_zero::<F, true>(r), power - F::HALF);
    let overflows = n.value > F::of(F::BIAS + 1.0);
    let tiny = F::abs(x) < F::of(0.25 / F::WHOLE);
    F::select(tiny, x, F::select(overflows, F::INFINITY, half + half))
}

#[inline(always)]
pub fn sinh<F: Real>(x: F) -> F {
    let t = expm1_moderate::<F, true>(F::abs(x));
    let moderate = F::HALF * (t + t / (t + F::ONE));
    F::select(F::abs(x) > F::of(20.0), half_exp(F::abs(x)), moderate).with_sign_of(x)
}

#[inline(always)]
pub fn cosh<F: Real>(x: F) -> F {
    let half = half_exp(F::abs(x));
    half + F::of(0.25) / half
}

/// `exp(x) / 2`, which is finite a little further than `exp(x)`.
#[inline(always)]
fn half_exp<F: Real>(x: F) -> F {
    let (n, r) = reduce::<F, true>(clamp(x, LN_2), 2.0 * F::BIAS - 1.0);
    scale(F::ONE + expm1_near_zero::<F, true>(r), n)
}

/// `expm1(x)` while 2^n is a normal number.
#[inline(always)]
fn expm1_moderate<F: Real, const FMA: bool>(x: F) -> F {
    let (n, r) = reduce::<F, FMA>(x, F::BIAS);
    expm1_reduced::<F, FMA>(n, r)
}

/// `expm1(x)` for a caller that damps the error as `|x|` grows. With FMA, that saves a step.
#[inline(always)]
pub(super) fn expm1_damped<F: Real, const FMA: bool>(x: F) -> F {
    if !FMA {
        return expm1_moderate::<F, FMA>(x);
    }
    let n = Rounded::product::<FMA>(x, LOG2_E, F::BIAS);
    expm1_reduced::<F, FMA>(n, F::fma(n.value, F::of(-LN_2), x))
}

#[inline(always)]
fn expm1_reduced<F: Real, const FMA: bool>(n: Rounded<F>, r: F) -> F {
    let power = n.as_exponent();
    power.times_plus::<FMA>(expm1_near_zero::<F, FMA>(r), power - F::ONE)
}

#[inline(always)]
fn expm1_near_zero<F: Real, const FMA: bool>(r: F) -> F {
    (r * r).times_plus::<FMA>(r.polynomial::<FMA>(F::EXPM1), r)
}

#[inline(always)]
pub(super) fn exp_near_zero<F: Real, const FMA: bool>(r: F) -> F {
    r.times_plus::<FMA>(r.polynomial::<FMA>(F::EXP), F::ONE)
}

/// `n`, with this offset, and `r`.
#[inline(always)]
pub(super) fn reduce<F: Real, const FMA: bool>(x: F, offset: f64) -> (Rounded<F>, F) {
    let [high, low] = F::LN_2_PARTS;
    let n = Rounded::product::<FMA>(x, LOG2_E, offset);
    let exact = n.value.times_plus::<FMA>(F::of(-high), x);
    (n, n.value.times_plus::<FMA>(F::of(-low), exact))
}

/// Limits `x / unit` to the exponents that [`scale`] takes. The limit is far past underflow, since
/// a subnormal result is slow on many processors and 0 is not.
#[inline(always)]
pub(super) fn clamp<F: Real>(x: F, unit: f64) -> F {
    let limit = (2.0 * F::BIAS - 8.0) * unit;
    x.at_least(-limit).at_most(limit)
}

/// `x * 2^n`, for an `n` offset by twice the bias. Two factors reach subnormals and infinity.
#[inline(always)]
pub(super) fn scale<F: Real>(x: F, n: Rounded<F>) -> F {
    let first = (n.bits >> 1) << F::FRACTION_BITS;
    let second = Lane::sub(n.bits << F::FRACTION_BITS, first);
    x * F::from_bits(first) * F::from_bits(second)
}
