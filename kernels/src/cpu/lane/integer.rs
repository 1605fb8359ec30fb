//! The integers: they wrap, and a zero divisor gives 0.

use super::{Lane, primitives};

/// `$x as Self` for a float. On x86, `as` itself does not vectorise.
macro_rules! saturate {
    ($x:ident: $float:ty) => {{
        // `MIN` converts exactly, and `MAX` exactly or to `MAX + 1`.
        let (least, most) = (Self::MIN as $float, Self::MAX as $float);
        let is_exact = Self::BITS < <$float>::MANTISSA_DIGITS;
        let limit = if is_exact { most } else { const { (Self::MAX as $float).next_down() } };
        let inside = <$float>::select($x.is_nan(), 0.0, $x);
        let inside = <$float>::select(inside < least, least, inside);
        let inside = <$float>::select(inside > limit, limit, inside);
        // SAFETY: `inside` is a number from `MIN` to `MAX`.
        let truncated = unsafe { inside.to_int_unchecked() };
        Self::select(!is_exact & ($x >= most), Self::MAX, truncated)
    }};
}

macro_rules! integer_lanes {
    ($($type:ident)*: $wide:ident $from:ident, |$x:ident| $abs:expr, $sign:expr) => {$(
        impl Lane for $type {
            primitives! {
                from_f32(x: f32) = saturate!(x: f32);
                from_f64(x: f64) = saturate!(x: f64);
                from_i64(x: i64) = x as Self;
                from_u64(x: u64) = x as Self;
                round_to_odd(x) -> f32 = {
                    let x = x as $wide;
                    // Past 2^53 an `f64` would round, so fold the last 11 bits into the next first.
                    let folded = (x | ((x & 0x7ff) + 0x7ff) & 0x800) & !0x7ff;
                    let exact = $wide::select(x.abs_diff(0) > 1 << 53, folded, x);
                    f64::round_to_odd(exact as f64)
                };
                add(a, b) = a.wrapping_add(b);
                sub(a, b) = a.wrapping_sub(b);
                mul(a, b) = a.wrapping_mul(b);
                div(a, b) = if b == 0 { 0 } else { a.wrapping_div(b) };
                rem(a, b) = if b == 0 { 0 } else { a.wrapping_rem(b) };
                neg(x) = x.wrapping_neg();
                bit_and(a, b) = a & b;
                bit_or(a, b) = a | b;
                bit_xor(a, b) = a ^ b;
                bit_not(x) = !x;
                shift_left(x, n) = x.unbounded_shl(n as u32);
                shift_right(x, n) = x.unbounded_shr(n as u32);
                abs($x) = $abs;
                sign($x) = $sign;
            }

            #[inline(always)]
            fn convert<To: Lane>(x: Self) -> To {
                To::$from(x as $wide)
            }
        }
    )*};
}

integer_lanes!(i8 i16 i32 i64: i64 from_i64, |x| x.wrapping_abs(), x.signum());
integer_lanes!(u8 u16 u32 u64: u64 from_u64, |x| x, Self::from(x != 0));
