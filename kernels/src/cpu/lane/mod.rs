//! Element types as the CPU's loops see them, with the primitives that are inlined into those loops.
//!
//! Everything here is `#[inline(always)]` and compiles to no branch, so that a loop over it
//! vectorises. No function takes `self`, so none hides a method in the code of someone who uses
//! the public `Element` bound.

mod boolean;
mod float;
mod halves;
mod integer;
#[cfg(test)]
mod tests;

use super::maths;
use crate::{DType, HasDType};

/// A type that tensors hold.
pub trait Stored: HasDType + Copy + Send + Sync + 'static {
    /// The type that formulas compute in: `f32` for the halves, else the type itself.
    #[doc(hidden)]
    type Compute: Lane;

    /// Widens a half, exactly.
    #[doc(hidden)]
    fn to_lane(stored: Self) -> Self::Compute;

    /// Rounds to a half, ties to even.
    #[doc(hidden)]
    fn from_lane(lane: Self::Compute) -> Self;

    /// Rust's `as`. It rounds once, also to a half.
    #[doc(hidden)]
    fn cast_from_lane<L: Lane>(lane: L) -> Self;
}

/// [`Conversion::Cast`](crate::body::Conversion::Cast).
#[inline(always)]
pub fn cast<From: Lane, To: Stored>(x: From) -> To::Compute {
    To::to_lane(To::cast_from_lane(x))
}

/// [`Conversion::Convert`](crate::body::Conversion::Convert): Rust's `as`. To `bool` it is `x != 0`.
#[inline(always)]
pub fn convert<From: Lane, To: Lane>(x: From) -> To {
    From::convert(x)
}

/// [`Conversion::ConvertGradient`](crate::body::Conversion::ConvertGradient).
#[inline(always)]
pub fn convert_gradient<From: Lane, To: Lane>(x: From) -> To {
    if const { From::DTYPE.is_float() && To::DTYPE.is_float() } {
        From::convert(x)
    } else {
        To::from_i64(0)
    }
}

macro_rules! required {
    ($($name:ident($($argument:ident),*) -> $result:ty;)*) => {$(
        #[doc = concat!("The primitive `", stringify!($name), "`.")]
        fn $name($($argument: Self),*) -> $result;
    )*};
}

macro_rules! provided {
    ($($name:ident($($argument:ident),*) -> $result:ty = $value:expr;)*) => {$(
        #[doc = concat!("The primitive `", stringify!($name), "`.")]
        #[inline(always)]
        fn $name($($argument: Self),*) -> $result {
            $value
        }
    )*};
}

macro_rules! polynomials {
    ($($name:ident)*) => {$(
        #[doc = concat!("The primitive `", stringify!($name), "`.")]
        #[inline(always)]
        fn $name<const FMA: bool>(x: Self) -> Self {
            if const { matches!(Self::DTYPE, DType::F32) } {
                Self::from_f32(maths::$name::<f32, FMA>(Self::convert(x)))
            } else {
                Self::from_f64(maths::$name::<f64, FMA>(Self::convert(x)))
            }
        }
    )*};
}

/// Defines primitives in an `impl Lane`.
macro_rules! primitives {
    ($($name:ident($($argument:ident $(: $type:ty)?),*) $(-> $result:ty)? = $value:expr;)*) => {$(
        #[inline(always)]
        fn $name($($argument: primitives!(@type $($type)?)),*) -> primitives!(@type $($result)?) {
            $value
        }
    )*};
    (@type) => { Self };
    (@type $type:ty) => { $type };
}
use primitives;

/// A type that formulas compute in.
///
/// Each inlined [`Op`](crate::Op) is a function of every lane, so generic code needs this one
/// bound. The macro's type checks decide which of them a formula may use.
pub trait Lane: Stored<Compute = Self> + PartialOrd + std::fmt::Debug {
    /// `x as Self`.
    fn from_f32(x: f32) -> Self;
    /// `x as Self`.
    fn from_f64(x: f64) -> Self;
    /// `x as Self`.
    fn from_i64(x: i64) -> Self;
    /// `x as Self`.
    fn from_u64(x: u64) -> Self;
    /// `x as To`.
    fn convert<To: Lane>(x: Self) -> To;
    /// `x` if it is an `f32`, else the neighbour whose last bit is 1. Rounding that to a half gives
    /// what rounding `x` would.
    fn round_to_odd(x: Self) -> f32;

    required! {
        add(a, b) -> Self; sub(a, b) -> Self; mul(a, b) -> Self; div(a, b) -> Self;
        rem(a, b) -> Self; neg(x) -> Self; abs(x) -> Self; sign(x) -> Self;
    }

    provided! {
        min(a, b) -> Self = Self::select(Self::is_nan(a), a, Self::select(a < b, a, b));
        max(a, b) -> Self = Self::select(Self::is_nan(a), a, Self::select(a > b, a, b));
        fma(a, b, c) -> Self = Self::add(Self::mul(a, b), c);
        sqrt(x) -> Self = Self::from_f64(f64::sqrt(Self::convert(x)));
        floor(x) -> Self = x;
        ceil(x) -> Self = x;
        round(x) -> Self = x;
        trunc(x) -> Self = x;
        masked_mul(a, b) -> Self = {
            let zero = Self::from_i64(0);
            Self::select(a == zero, zero, Self::mul(a, b))
        };
        eq(a, b) -> bool = a == b;
        ne(a, b) -> bool = a != b;
        lt(a, b) -> bool = a < b;
        le(a, b) -> bool = a <= b;
        gt(a, b) -> bool = a > b;
        ge(a, b) -> bool = a >= b;
        is_nan(_x) -> bool = false;
        is_finite(_x) -> bool = true;
        both(a, b) -> bool = Self::convert::<bool>(a) & Self::convert::<bool>(b);
        either(a, b) -> bool = Self::convert::<bool>(a) | Self::convert::<bool>(b);
        negate(x) -> bool = !Self::convert::<bool>(x);
        bit_and(a, b) -> Self = bool::convert(Self::both(a, b));
        bit_or(a, b) -> Self = bool::convert(Self::either(a, b));
        bit_xor(a, b) -> Self = bool::convert(a != b);
        bit_not(x) -> Self = bool::convert(Self::negate(x));
        shift_left(x, _n) -> Self = x;
        shift_right(x, _n) -> Self = x;
        copysign(x, _source) -> Self = x;
    }

    /// The primitive `select`.
    #[inline(always)]
    fn select(condition: bool, then: Self, otherwise: Self) -> Self {
        // An `if` between two inputs would become a choice of addresses, which does not vectorise.
        std::hint::select_unpredictable(condition, then, otherwise)
    }

    polynomials!(exp exp2 ln ln_1p tanh sigmoid erf normal_cdf gelu_slope tanh_slope);
}

macro_rules! stored_as_computed {
    ($($type:ident)*) => {$(
        impl Stored for $type {
            type Compute = Self;

            primitives! {
                to_lane(stored) = stored;
                from_lane(lane) = lane;
            }

            #[inline(always)]
            fn cast_from_lane<L: Lane>(lane: L) -> Self {
                L::convert(lane)
            }
        }
    )*};
}

stored_as_computed!(f32 f64 bool i8 i16 i32 i64 u8 u16 u32 u64);
