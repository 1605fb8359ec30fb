//! The S-shaped functions.

use super::exponential::{exp, exp_near_zero, expm1_damped, reduce};
use super::real::{Real, horner};
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, LN_2};

/// Of the standard normal distribution.
const DENSITY_AT_ZERO: f64 = 0.5 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2;

#[inline(always)]
pub fn sigmoid<F: Real, const FMA: bool>(x: F) -> F {
    // At the upper limit 2^n is infinite, which gives 0 just where the result turns subnormal.
    let (n, r) = reduce::<F, FMA>((-x).at_least(-40.0).at_most((F::BIAS + 1.0) * LN_2), F::BIAS);
    F::ONE / exp_near_zero::<F, FMA>(r).times_plus::<FMA>(n.as_exponent(), F::ONE)
}

#[inline(always)]
pub fn tanh<F: Real, const FMA: bool>(x: F) -> F {
    let magnitude = F::abs(x).at_most(20.0);
    let t = expm1_damped::<F, FMA>(magnitude + magnitude);
    (t / (t + F::TWO)).with_sign_of(x)
}

#[inline(always)]
pub fn tanh_slope<F: Real, const FMA: bool>(x: F) -> F {
    let decay = exp::<F, FMA>(-F::TWO * F::abs(x));
    let mean = decay.times_plus::<FMA>(F::HALF, F::HALF);
    decay / (mean * mean)
}

/// `-ln(erfc(x)) / x` is smooth enough for one polynomial to cover the whole domain.
#[inline(always)]
pub fn erf<F: Real, const FMA: bool>(x: F) -> F {
    let magnitude = F::abs(x).at_most(if F::IS_F32 { 4.0 } else { 6.0 });
    let ln_erfc = (-magnitude).times_plus::<FMA>(magnitude.polynomial::<FMA>(F::ERF), -magnitude);
    expm1_damped::<F, FMA>(ln_erfc).with_sign_of(x)
}

/// Its error is small beside 1, and beside `1 / |x|`, but not beside the result.
#[inline(always)]
pub fn normal_cdf<F: Real, const FMA: bool>(x: F) -> F {
    if !F::IS_F32 {
        return erf::<F, FMA>(x * F::of(FRAC_1_SQRT_2)).times_plus::<FMA>(F::HALF, F::HALF);
    }
    // Four squarings cost far less than an exponential. Far out they overflow, which gives 0.
    let magnitude = F::abs(x);
    // One chain, since two could overflow to infinities of opposite sign.
    let excess = magnitude * horner::<F, FMA>(magnitude, F::NORMAL, 0, 1);
    // Squaring 1 + excess before it is rounded halves the error that the other three amplify.
    let second = excess.times_plus::<FMA>(excess + F::TWO, F::ONE);
    let fourth = second * second;
    let eighth = fourth * fourth;
    let tail = F::HALF / (eighth * eighth);
    F::select(x > F::ZERO, F::ONE - tail, tail)
}

/// `normal_cdf(x)` plus `x` times the density, with the density as a factor of both terms.
#[inline(always)]
pub fn gelu_slope<F: Real, const FMA: bool>(x: F) -> F {
    let magnitude = F::abs(x).at_most(50.0);
    let v = magnitude / (F::of(4.0) + magnitude);
    let tail = v.times_plus::<FMA>(v.polynomial::<FMA>(F::TAIL), F::HALF);
    let terms = magnitude.times_plus::<FMA>(F::of(-DENSITY_AT_ZERO), tail);
    let below = exp::<F, FMA>(-F::HALF * (magnitude * magnitude)) * terms;
    F::select(x > F::ZERO, F::ONE - below, below)
}
