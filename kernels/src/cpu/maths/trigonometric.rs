//! Trigonometric functions and their inverses.

use super::real::{Real, Rounded};
use crate::cpu::convert;
use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, FRAC_PI_4, PI};

/// Gives NaN for a huge angle, as do [`cos`] and [`tan`].
#[inline(always)]
pub fn sin<F: Real>(x: F) -> F {
    keep_zero(x, Angle::new(x, 0.0).sin())
}

#[inline(always)]
pub fn cos<F: Real>(x: F) -> F {
    Angle::new(x, 1.0).sin()
}

#[inline(always)]
pub fn tan<F: Real>(x: F) -> F {
    let angle = Angle::new(x, 0.0);
    let Angle { sin, cos, .. } = angle;
    keep_zero(x, F::select(angle.is_odd(), -cos, sin) / F::select(angle.is_odd(), sin, cos))
}

/// Restores the sign that -0 loses in a sum.
#[inline(always)]
fn keep_zero<F: Real>(x: F, result: F) -> F {
    F::select(x == F::ZERO, x, result)
}

/// A number of quarter turns, and the sine and cosine of what is left.
#[derive(Clone, Copy)]
struct Angle<F: Real> {
    quarters: F::Bits,
    sin: F,
    cos: F,
}

impl<F: Real> Angle<F> {
    /// `pi / 2` as a sum.
    const QUARTER_TURN: [f64; 3] = if F::IS_F32 {
        [FRAC_PI_2, -4.371139e-8, -1.7151245e-15]
    } else {
        [FRAC_PI_2, 6.123233995736766e-17, -1.4973849048591698e-33]
    };
    /// Beyond this, three parts are too few.
    const LIMIT: f64 = F::WHOLE / 64.0;

    #[inline(always)]
    fn new(x: F, more_quarters: f64) -> Self {
        let n = Rounded::product::<true>(x, FRAC_2_PI, more_quarters);
        let [high, middle, low] = Self::QUARTER_TURN;
        // What is left is `r + r_low`. Without `r_low`, `tan` would come too close to 4 ULP.
        let exact = F::fma(n.value, F::of(-high), x);
        let product = n.value * F::of(middle);
        let r = F::select(F::abs(x) < F::of(Self::LIMIT), exact - product, F::NAN);
        let product_low = F::fma(n.value, F::of(low), F::fma(n.value, F::of(middle), -product));
        let r_low = exact - r - product - product_low;

        let square = r * r;
        let sin = r + F::fma(r * square, square.polynomial::<true>(F::SIN), r_low);
        let cos = F::ONE + F::fma(square, square.polynomial::<true>(F::COS), -r * r_low);
        Self { quarters: n.bits, sin, cos }
    }

    #[inline(always)]
    fn is_odd(self) -> bool {
        convert(self.quarters & convert(1u64))
    }

    #[inline(always)]
    fn sin(self) -> F {
        let sign = (self.quarters >> 1) << (8 * size_of::<F>() as u32 - 1);
        F::from_bits(F::select(self.is_odd(), self.cos, self.sin).to_bits() ^ sign)
    }
}

#[inline(always)]
pub fn asin<F: Real>(x: F) -> F {
    let (folded, angle) = folded_asin(x);
    F::select(folded, F::fma(-F::TWO, angle, F::of(FRAC_PI_2)), angle).with_sign_of(x)
}

#[inline(always)]
pub fn acos<F: Real>(x: F) -> F {
    let (folded, angle) = folded_asin(x);
    let outer = F::select(x < F::ZERO, F::fma(-F::TWO, angle, F::of(PI)), angle + angle);
    F::select(folded, outer, F::of(FRAC_PI_2) - angle.with_sign_of(x))
}

/// Whether `|x| > 1 / 2`. If so, `acos|x| / 2`, which is `asin(sqrt((1 - |x|) / 2))`; else `asin|x|`.
#[inline(always)]
fn folded_asin<F: Real>(x: F) -> (bool, F) {
    let folded = F::abs(x) > F::HALF;
    let square = F::select(folded, F::fma(-F::HALF, F::abs(x), F::HALF), x * x);
    (folded, odd_polynomial(F::select(folded, F::sqrt(square), F::abs(x)), square, F::ASIN))
}

#[inline(always)]
pub fn atan<F: Real>(x: F) -> F {
    atan2(x, F::ONE)
}

#[inline(always)]
pub fn atan2<F: Real>(y: F, x: F) -> F {
    let (rise, run) = (F::abs(y), F::abs(x));
    let steep = rise > run;
    let slope = F::select(steep, run, rise) / F::select(steep, rise, run);
    // Two zeros count as level, and two infinities as diagonal.
    let tie = F::select(rise == F::ZERO, F::ZERO, F::of(FRAC_PI_4));
    let angle = F::select(rise == run, tie, odd_polynomial(slope, slope * slope, F::ATAN));
    let angle = F::select(steep, F::of(FRAC_PI_2) - angle, angle);
    F::select(F::ONE.with_sign_of(x) < F::ZERO, F::of(PI) - angle, angle).with_sign_of(y)
}

/// `x + x^3 P(x^2)`.
#[inline(always)]
fn odd_polynomial<F: Real>(x: F, square: F, coefficients: &[F]) -> F {
    F::fma(x * square, square.polynomial::<true>(coefficients), x)
}
