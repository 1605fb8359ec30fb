//! Element types.

use half::{bf16, f16};
use std::fmt::{Debug, Display};
use std::ops::{Add, Div, Mul, Neg, Sub};
use tensor_fn_kernels::Number;
use tensor_fn_kernels::cpu::Stored;

/// A type that a tensor can hold: `f16`, `bf16`, `f32`, `f64`, `i8` to `i64`, `u8` to `u64`, or
/// `bool`.
#[doc = example!("fn first<T: Element>(x: &Tensor<T>) -> T { x.at([0]) }",
    "assert!(first(&Tensor::full([3], true)));")]
#[diagnostic::on_unimplemented(
    message = "a tensor cannot hold `{Self}`",
    note = "the element types are f16, bf16, f32, f64, i8 to i64, u8 to u64, and bool"
)]
pub trait Element:
    Sealed + Stored + Copy + Debug + Display + Default + PartialOrd + Send + Sync + 'static
{
    /// [`Floats`], [`Integers`] or [`Bools`].
    #[doc(hidden)]
    type Family;
    /// What `sum`, `prod` and `matmul` give: the type itself for floats, else `i64` or `u64`.
    type Sum: Element;
    /// What `mean` gives: the type itself for floats, else `f64`.
    type Mean: Float;
    /// This type if it has 64 bits, else `Other`. Plain numbers of two types meet by it.
    #[doc(hidden)]
    type WideOr<Other: Element>: Element;
    /// The type that it computes in: `f32` for a half, else itself.
    #[doc(hidden)]
    type Unrounded: Element;

    #[doc(hidden)]
    fn to_number(self) -> Number;

    /// Converts as `as` does, from a number that fits.
    #[doc(hidden)]
    fn from_number(number: Number) -> Self;
}

/// A floating-point [`Element`]: `f16`, `bf16`, `f32` or `f64`.
///
/// ```
/// use tensor_fn::prelude::*;
///
/// fn halves<T: Float>(n: usize) -> Tensor<T> {
///     Tensor::full([n], T::from_f64(0.5))
/// }
/// assert_eq!(halves::<f32>(2).to_vec(), [0.5, 0.5]);
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a floating-point type",
    note = "convert with `as f32` in a formula, or with `.cast::<f32>()`"
)]
pub trait Float:
    Element<Family = Floats, Sum = Self, Mean = Self, WideOr<Self> = Self>
    + Element<WideOr<f64> = f64>
    + Element<WideOr<f32>: Element<Family = Floats>>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    /// The binary digits of its significand.
    #[doc(hidden)]
    const __DIGITS: u32;

    /// The nearest value of this type, ties to even.
    fn from_f64(value: f64) -> Self;

    /// The same value as an `f64`.
    fn to_f64(self) -> f64;
}

/// An integer [`Element`]: `i8` to `i64`, or `u8` to `u64`.
#[doc = example!("fn die<T: Integer>(one: T, seven: T) -> T { Tensor::randint(one, seven, ()).item() }",
    "assert!(die(1u8, 7) <= 6);")]
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an integer type",
    note = "convert with `as i64` in a formula, or with `.cast::<i64>()`"
)]
pub trait Integer: Element<Family = Integers> {}

pub trait Sealed {}

/// The family of the floating-point types.
pub enum Floats {}
/// The family of the integer types.
pub enum Integers {}
/// The family of `bool`.
pub enum Bools {}

macro_rules! wide_or {
    (f64, $other:ty) => {
        f64
    };
    (i64, $other:ty) => {
        i64
    };
    (u64, $other:ty) => {
        u64
    };
    ($narrow:ident, $other:ty) => {
        $other
    };
}

macro_rules! floats {
    ($($type:ident)*) => {$(
        impl Sealed for $type {}

        impl Element for $type {
            type Family = Floats;
            type Sum = Self;
            type Mean = Self;
            type Unrounded = <$type as Stored>::Compute;
            type WideOr<Other: Element> = wide_or!($type, Other);

            #[inline]
            fn to_number(self) -> Number {
                Number::Float(self.into())
            }

            #[inline]
            fn from_number(number: Number) -> Self {
                <Self as Float>::from_f64(match number {
                    Number::Int(value) => value as f64,
                    Number::Float(value) => value,
                })
            }
        }

        impl Float for $type {
            const __DIGITS: u32 = <$type>::MANTISSA_DIGITS;

            #[inline]
            fn from_f64(value: f64) -> Self {
                Self::cast_from_lane(value)
            }

            #[inline]
            fn to_f64(self) -> f64 {
                self.into()
            }
        }
    )*};
}

floats!(f16 bf16 f32 f64);

macro_rules! integers {
    ($sum:ty: $($type:ident)*) => {$(
        impl Sealed for $type {}

        impl Integer for $type {}

        impl Element for $type {
            type Family = Integers;
            type Sum = $sum;
            type Mean = f64;
            type Unrounded = Self;
            type WideOr<Other: Element> = wide_or!($type, Other);

            #[inline]
            fn to_number(self) -> Number {
                Number::Int(self.into())
            }

            #[inline]
            fn from_number(number: Number) -> Self {
                match number {
                    Number::Int(value) => value as Self,
                    Number::Float(value) => value as Self,
                }
            }
        }
    )*};
}

integers!(i64: i8 i16 i32 i64);
integers!(u64: u8 u16 u32 u64);

impl Sealed for bool {}

impl Element for bool {
    type Family = Bools;
    type Sum = i64;
    type Mean = f64;
    type Unrounded = Self;
    type WideOr<Other: Element> = Other;

    #[inline]
    fn to_number(self) -> Number {
        Number::Int(self.into())
    }

    #[inline]
    fn from_number(number: Number) -> Self {
        number != Number::Int(0) && number != Number::Float(0.0)
    }
}

/// Calls a function that is generic over a float type, and over the type that it computes in.
macro_rules! with_float {
    ($dtype:expr, $function:ident($($argument:expr),*)) => {{
        use tensor_fn_kernels::Variant::*;
        match $dtype.variant() {
            F16 => $function::<half::f16, f32>($($argument),*),
            BF16 => $function::<half::bf16, f32>($($argument),*),
            F32 => $function::<f32, f32>($($argument),*),
            F64 => $function::<f64, f64>($($argument),*),
            I8 | I16 | I32 | I64 | U8 | U16 | U32 | U64 | Bool => unreachable!("the caller has a float"),
        }
    }};
}

pub(crate) use with_float;
