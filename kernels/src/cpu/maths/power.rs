//! Powers, as `exp(y ln|x|)`. The exponential amplifies the product's error up to 745 times, so
//! the product has more than the type's precision.

use super::coefficients::Coefficients;
use super::exponential::{clamp, exp, scale};
use super::logarithm::{exact_product, exact_sum, ln, ln_extended, or_special};
use super::real::{Real, Rounded};
use crate::cpu::Lane;
use std::f64::consts::{LN_2, LOG2_E};

/// Gives NaN where `y ln|x|` is NaN, and for a negative `x` or -0 unless `y` is an integer.
#[inline(always)]
pub fn pow<F: Real>(x: F, y: F) -> F {
    let magnitude = unsigned_power(x, F::convert(y));
    let odd = F::trunc(F::HALF * y) != F::HALF * y;
    let signed = F::select(odd, magnitude.with_sign_of(x), magnitude);
    F::select((F::trunc(y) != y) & (F::ONE.with_sign_of(x) < F::ZERO), F::NAN, signed)
}

/// Gives NaN where `n ln|x|` is NaN, and for an `n` beyond 2^51.
#[inline(always)]
pub fn powi<F: Real>(x: F, n: i64) -> F {
    // This is `n as f64`, for which AVX2 has no instruction.
    let shift = 1.5 * f64::WHOLE;
    let y = f64::from_bits(shift.to_bits().wrapping_add_signed(n)) - shift;
    let magnitude = unsigned_power(x, y);
    let signed = F::select(n & 1 == 1, magnitude.with_sign_of(x), magnitude);
    F::select(n.unsigned_abs() < 1 << 51, signed, F::NAN)
}

/// `|x|^y`. Before its last rounding the error is under half an ULP, so 3^2 is exactly 9.
#[inline(always)]
fn unsigned_power<F: Real>(x: F, y: f64) -> F {
    let x: f64 = F::convert(F::abs(x));
    if F::IS_F32 {
        return F::of(exp::<f64, true>(y * ln::<f64, true>(x)));
    }
    let (ln_high, ln_low) = ln_extended(x);
    let (product, product_low) = exact_product(y, or_special(x, ln_high));
    let high = clamp(product, LN_2);
    let low = f64::select(high == product, y.mul_add(ln_low, product_low), 0.0);

    let [ln_2_high, ln_2_low] = f64::LN_2_PARTS;
    let n = Rounded::product::<true>(high, LOG2_E, 2.0 * f64::BIAS);
    let (r, r_low) = exact_sum(n.value.mul_add(-ln_2_high, high), n.value.mul_add(-ln_2_low, low));
    let (linear, linear_low) = exact_sum(1.0, r);
    let rest = (r * r).mul_add(r.polynomial::<true>(f64::EXPM1), r_low.mul_add(linear, linear_low));
    F::of(scale(linear + rest, n))
}
