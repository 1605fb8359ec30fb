//! `f32` and `f64`.

use super::{Lane, primitives};

macro_rules! float_lane {
    ($type:ident, $from:ident, $round_to_odd:expr) => {
        impl Lane for $type {
            primitives! {
                from_f32(x: f32) = x as Self;
                from_f64(x: f64) = x as Self;
                from_i64(x: i64) = x as Self;
                from_u64(x: u64) = x as Self;
                round_to_odd(x) -> f32 = $round_to_odd(x);
                add(a, b) = a + b;
                sub(a, b) = a - b;
                mul(a, b) = a * b;
                div(a, b) = a / b;
                rem(a, b) = a % b;
                neg(x) = -x;
                abs(x) = x.abs();
                // The sum keeps NaN and turns -0 into 0, as NumPy does.
                sign(x) = Self::select(x.abs() > 0.0, $type::copysign(1.0, x), x + 0.0);
                copysign(x, source) = $type::copysign(x, source);
                fma(a, b, c) = a.mul_add(b, c);
                sqrt(x) = x.sqrt();
                floor(x) = x.floor();
                ceil(x) = x.ceil();
                round(x) = x.round_ties_even();
                trunc(x) = x.trunc();
                is_nan(x) -> bool = x.is_nan();
                is_finite(x) -> bool = x.is_finite();
            }

            #[inline(always)]
            fn convert<To: Lane>(x: Self) -> To {
                To::$from(x)
            }
        }
    };
}

float_lane!(f32, from_f32, std::convert::identity);
float_lane!(f64, from_f64, round_to_odd);

#[inline(always)]
fn round_to_odd(x: f64) -> f32 {
    let nearest = x as f32;
    let widened = f64::from(nearest);
    let truncated = nearest.to_bits() - u32::from(widened.abs() > x.abs());
    f32::from_bits(truncated | u32::from(widened != x))
}
