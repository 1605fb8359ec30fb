//! What lets one function serve both `f32` and `f64`.

use super::coefficients::Coefficients;
use crate::cpu::Lane;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Shl, Shr, Sub};

pub trait Real:
    Lane
    + Coefficients
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    /// The unsigned integer of the same size. `Lane::add` and `Lane::sub` wrap on it.
    type Bits: Lane
        + BitAnd<Output = Self::Bits>
        + BitOr<Output = Self::Bits>
        + BitXor<Output = Self::Bits>
        + Shl<u32, Output = Self::Bits>
        + Shr<u32, Output = Self::Bits>;

    const IS_F32: bool = size_of::<Self>() == 4;
    const FRACTION_BITS: u32 = if Self::IS_F32 { 23 } else { 52 };
    /// The exponent's bias, which is also the greatest exponent.
    const BIAS: f64 = if Self::IS_F32 { 127.0 } else { 1023.0 };
    /// From here on, the last bit is worth 1.
    const WHOLE: f64 = (1u64 << Self::FRACTION_BITS) as f64;
    /// `ln(2)` as a sum. The first part is so short that its product with an exponent is exact.
    const LN_2_PARTS: [f64; 2] = if Self::IS_F32 {
        [0.693145751953125, 1.4286068203094173e-6]
    } else {
        [0.6931471803691238, 1.9082149292705877e-10]
    };

    const ZERO: Self;
    const HALF: Self;
    const ONE: Self;
    const TWO: Self;
    const INFINITY: Self;
    const NAN: Self;
    const MIN_POSITIVE: Self;

    /// A constant, rounded to this type.
    fn of(constant: f64) -> Self;
    fn to_bits(self) -> Self::Bits;
    fn from_bits(bits: Self::Bits) -> Self;

    #[inline(always)]
    fn with_sign_of(self, source: Self) -> Self {
        Self::copysign(self, source)
    }

    /// `self * factor + term`, fused if that is one instruction.
    #[inline(always)]
    fn times_plus<const FMA: bool>(self, factor: Self, term: Self) -> Self {
        if FMA { Self::fma(self, factor, term) } else { self * factor + term }
    }

    /// Keeps NaN, and is one instruction on x86, which `Lane::min` is not.
    #[inline(always)]
    fn at_most(self, limit: f64) -> Self {
        Self::select(self > Self::of(limit), Self::of(limit), self)
    }

    /// As [`at_most`](Self::at_most).
    #[inline(always)]
    fn at_least(self, limit: f64) -> Self {
        Self::select(self < Self::of(limit), Self::of(limit), self)
    }

    /// The polynomial with these coefficients, lowest power first.
    #[inline(always)]
    fn polynomial<const FMA: bool>(self, coefficients: &[Self]) -> Self {
        if coefficients.len() < 7 {
            return horner::<Self, FMA>(self, coefficients, 0, 1);
        }
        // Two chains of half the length overlap in the processor.
        let square = self * self;
        let even = horner::<Self, FMA>(square, coefficients, 2, 2);
        let odd = horner::<Self, FMA>(square, coefficients, 1, 2);
        self.times_plus::<FMA>(self.times_plus::<FMA>(even, odd), coefficients[0])
    }
}

/// Horner's rule over every `step`th coefficient from `first`. LLVM unrolls it.
#[inline(always)]
pub fn horner<F: Real, const FMA: bool>(x: F, coefficients: &[F], first: usize, step: usize) -> F {
    let mut place = first + (coefficients.len() - 1 - first) / step * step;
    let mut sum = coefficients[place];
    while place > first {
        place -= step;
        sum = sum.times_plus::<FMA>(x, coefficients[place]);
    }
    sum
}

/// A small integer, held in the last bits of a float. Adding a large constant rounds a float to
/// an integer and leaves its bits there, with no conversion instruction, which AVX2 lacks for `f64`.
#[derive(Clone, Copy)]
pub struct Rounded<F: Real> {
    /// The integer.
    pub value: F,
    /// The integer plus an offset in the low bits, and junk in the high ones.
    pub bits: F::Bits,
}

impl<F: Real> Rounded<F> {
    /// The integer nearest to `x * factor`, which must be below a quarter of [`Real::WHOLE`].
    #[inline(always)]
    pub fn product<const FMA: bool>(x: F, factor: f64, offset: f64) -> Self {
        let shift = F::of(1.5 * F::WHOLE + offset);
        let shifted = x.times_plus::<FMA>(F::of(factor), shift);
        Self { value: shifted - shift, bits: shifted.to_bits() }
    }

    /// The float whose biased exponent is the integer plus its offset.
    #[inline(always)]
    pub fn as_exponent(self) -> F {
        F::from_bits(self.bits << F::FRACTION_BITS)
    }
}

macro_rules! real {
    ($type:ident, $bits:ty) => {
        impl Real for $type {
            type Bits = $bits;

            const ZERO: Self = 0.0;
            const HALF: Self = 0.5;
            const ONE: Self = 1.0;
            const TWO: Self = 2.0;
            const INFINITY: Self = $type::INFINITY;
            const NAN: Self = $type::NAN;
            const MIN_POSITIVE: Self = $type::MIN_POSITIVE;

            #[inline(always)]
            fn of(constant: f64) -> Self {
                constant as Self
            }

            #[inline(always)]
            fn to_bits(self) -> $bits {
                $type::to_bits(self)
            }

            #[inline(always)]
            fn from_bits(bits: $bits) -> Self {
                $type::from_bits(bits)
            }
        }
    };
}

real!(f32, u32);
real!(f64, u64);
