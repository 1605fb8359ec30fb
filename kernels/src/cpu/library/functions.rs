//! The primitives that are too large or too rare to inline into users' code.

use super::philox;
use crate::cpu::{Lane, Loops, Point, ScalarBody};
use crate::{DType, Op};

macro_rules! body {
    ($out:ty, |$point:ident| $value:expr) => {{
        struct Body;
        impl ScalarBody for Body {
            type Out = $out;
            fn at<const FMA: bool>($point: Point<'_>) -> $out {
                $value
            }
        }
        Some(Loops::of::<Body>())
    }};
}

/// The loops of a primitive that is never inlined, for a result of this dtype; none if it has no
/// such result. Call it in a constant, so that only the loops that are named get linked.
pub const fn loops(op: Op, dtype: DType) -> Option<Loops> {
    macro_rules! floats {
        ($($op:ident $function:ident($($place:literal: $type:ty),*),)*) => {
            match (op, dtype.compute()) {
                $((Op::$op, DType::F32) => floats!(@f32 $function $($place $type)*),
                (Op::$op, DType::F64) => floats!(@f64 $function $($place $type)*),)*
                (Op::RandomBits, DType::U64) => {
                    body!(u64, |point| philox::random_bits(point.input(0), point.input(1)))
                }
                _ => None,
            }
        };
        (@$float:ident $function:ident $($place:literal $type:ty)*) => {{
            type F = $float;
            body!(F, |point| f64::$function($(Lane::convert(point.input::<$type>($place))),*) as F)
        }};
    }
    floats! {
        Expm1 exp_m1(0: F), Log2 log2(0: F), Log10 log10(0: F), Pow powf(0: F, 1: F),
        Powi powf(0: F, 1: i64), Sin sin(0: F), Cos cos(0: F), Tan tan(0: F), Asin asin(0: F),
        Acos acos(0: F), Atan atan(0: F), Atan2 atan2(0: F, 1: F), Sinh sinh(0: F), Cosh cosh(0: F),
    }
}
