//! The tail of the error function, and the gamma function. Both work in `f64` for either type.

use super::coefficients::Coefficients;
use super::exponential::exp;
use super::logarithm::{exact_product, ln};
use super::real::Real;
use crate::cpu::Lane;

/// `(1 + 2 x) exp(x^2) erfc(x)` is near 1 everywhere, and smooth in `(x - 4) / (x + 4)`
/// (Shepherd and Laframboise, 1981).
#[inline(always)]
pub fn erfc<F: Real>(x: F) -> F {
    let x: f64 = F::convert(x);
    let magnitude = x.abs().at_most(28.0);
    // The second step takes the quotient's rounding out, which the polynomial would amplify.
    let reciprocal = 1.0 / (magnitude + 4.0);
    let t = (magnitude - 4.0) * reciprocal;
    let t = (-t).mul_add(magnitude, (t + 1.0).mul_add(-4.0, magnitude)).mul_add(reciprocal, t);
    let excess = t.polynomial::<true>(f64::ERFC);

    let reciprocal = 1.0 / magnitude.mul_add(2.0, 1.0);
    let scaled = excess.mul_add(reciprocal, reciprocal);
    let rest = scaled.mul_add(-2.0 * magnitude, 1.0) + (excess - scaled);
    let (square, square_low) = exact_product(magnitude, magnitude);
    let correction = (-square_low).mul_add(scaled, rest * reciprocal);
    let decay = exp::<f64, true>(-square);
    let tail = decay.mul_add(scaled, decay * correction);
    F::of(f64::select(x < 0.0, 2.0 - tail, f64::select(x == 0.0, 1.0, tail)))
}

/// Stirling's series holds from here on.
const FAR: f64 = 8.0;
/// Of `1 / x`, `1 / x^3` and so on.
pub const STIRLING: [f64; 8] = [
    1.0 / 12.0,
    -1.0 / 360.0,
    1.0 / 1260.0,
    -1.0 / 1680.0,
    1.0 / 1188.0,
    -691.0 / 360360.0,
    1.0 / 156.0,
    -3617.0 / 122400.0,
];
/// `(ln(2 pi) - 1) / 2`.
const STIRLING_CONSTANT: f64 = 0.418_938_533_204_672_7;

/// A smaller `x` is moved up by [`FAR`], which cancels too many digits for an `f64`. It gives up on
/// those, and at or below 0.
#[inline(always)]
pub fn lgamma<F: Real>(x: F) -> F {
    let x: f64 = F::convert(x);
    let moves = F::IS_F32 & (x < FAR);
    let far = f64::select(moves, x + FAR, x);
    let inverse = 1.0 / far;
    let series =
        inverse.mul_add((inverse * inverse).polynomial::<true>(&STIRLING), STIRLING_CONSTANT);
    let mut value = (far - 0.5).mul_add(ln::<f64, true>(far) - 1.0, series);
    if F::IS_F32 {
        // The factors from `x` to `x + 7`, paired from both ends.
        let pair = x * (x + 7.0);
        let factors = (pair * (pair + 6.0)) * ((pair + 10.0) * (pair + 12.0));
        value -= ln::<f64, true>(f64::select(moves, factors, 1.0));
        value = f64::select((x == 1.0) | (x == 2.0), 0.0, value);
    }
    F::of(f64::select((x > 0.0) & (far >= FAR), value, f64::NAN))
}
