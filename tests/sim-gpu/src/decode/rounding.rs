//! The float formats, and the rounding directions that Rust's arithmetic lacks.

use std::ops::{Add, Div, Mul, Neg, Sub};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rounding {
    Nearest,
    Zero,
    Down,
    Up,
}

impl Rounding {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "rn" => Rounding::Nearest,
            "rz" => Rounding::Zero,
            "rm" => Rounding::Down,
            "rp" => Rounding::Up,
            _ => return None,
        })
    }

    pub fn to_whole(self, value: f64) -> f64 {
        match self {
            Rounding::Nearest => value.round_ties_even(),
            Rounding::Zero => value.trunc(),
            Rounding::Down => value.floor(),
            Rounding::Up => value.ceil(),
        }
    }

    /// Rounds `value + error` in this direction, where `error` is too small for `value` to hold.
    pub fn apply<F: Float>(self, value: f64, error: f64) -> F {
        let nearest = F::narrow(value);
        let excess = (value - nearest.widen()) + error;
        let overflowed = nearest.widen().is_infinite() & error.is_infinite();
        let excess = if overflowed { error } else { excess };
        let (outward, inward) = if value.is_sign_negative() {
            (excess < 0.0, excess > 0.0)
        } else {
            (excess > 0.0, excess < 0.0)
        };
        let away = self == if value.is_sign_negative() { Rounding::Down } else { Rounding::Up };
        let toward = !away & (self != Rounding::Nearest);
        // Neighbouring floats have neighbouring bits.
        F::read(
            nearest
                .bits()
                .wrapping_add(u64::from(away & outward))
                .wrapping_sub(u64::from(toward & inward)),
        )
    }
}

/// `a + b`, and what rounding it lost.
pub fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}

pub trait Float:
    Copy
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
    + 'static
{
    const SIGN: u64;
    const SMALLEST_NORMAL: f64;
    /// Stands in for any NaN that arithmetic gives.
    const NAN: u64;

    fn read(register: u64) -> Self;
    fn bits(self) -> u64;
    fn narrow(value: f64) -> Self;
    fn widen(self) -> f64;
    fn fused(self, b: Self, c: Self) -> Self;
    fn root(self) -> Self;
    fn is_number(self) -> bool;

    fn write(self) -> u64 {
        if self.is_number() { self.bits() } else { Self::NAN }
    }
}

macro_rules! float {
    ($float:ty, $bits:ty, $nan:expr) => {
        impl Float for $float {
            const SIGN: u64 = 1 << (<$bits>::BITS - 1);
            const SMALLEST_NORMAL: f64 = <$float>::MIN_POSITIVE as f64;
            const NAN: u64 = $nan;

            fn read(register: u64) -> Self {
                Self::from_bits(register as $bits)
            }
            fn bits(self) -> u64 {
                self.to_bits().into()
            }
            fn narrow(value: f64) -> Self {
                value as Self
            }
            fn widen(self) -> f64 {
                self.into()
            }
            fn fused(self, b: Self, c: Self) -> Self {
                self.mul_add(b, c)
            }
            fn root(self) -> Self {
                self.sqrt()
            }
            fn is_number(self) -> bool {
                !self.is_nan()
            }
        }
    };
}

float!(f32, u32, 0x7fff_ffff);
float!(f64, u64, 0xfff8 << 48);

/// A 16-bit float format.
#[derive(Clone, Copy)]
pub struct Half {
    fraction_bits: i64,
    min_exponent: i64,
}

impl Half {
    pub const F16: Half = Half { fraction_bits: 10, min_exponent: -14 };
    pub const BF16: Half = Half { fraction_bits: 7, min_exponent: -126 };

    fn infinity(self) -> u64 {
        0x7fff >> self.fraction_bits << self.fraction_bits
    }

    pub fn widen(self, register: u64) -> f64 {
        let magnitude = register & 0x7fff;
        let binade = (magnitude >> self.fraction_bits).saturating_sub(1);
        let units = (magnitude - (binade << self.fraction_bits)) as f64;
        let value = match magnitude.cmp(&self.infinity()) {
            std::cmp::Ordering::Less => {
                units * power_of_two(binade as i64 + self.min_exponent - self.fraction_bits)
            }
            std::cmp::Ordering::Equal => f64::INFINITY,
            std::cmp::Ordering::Greater => f64::NAN,
        };
        if register & 0x8000 == 0 { value } else { -value }
    }

    pub fn narrow(self, value: f64, rounding: Rounding) -> u64 {
        let sign = u64::from(value.is_sign_negative()) << 15;
        if !value.is_finite() {
            return if value.is_nan() { 0x7fff } else { sign | self.infinity() };
        }
        let exponent = ((value.abs().to_bits() >> 52) as i64 - 1023).max(self.min_exponent);
        let units = rounding.to_whole(value * power_of_two(self.fraction_bits - exponent)).abs();
        let magnitude =
            ((exponent - self.min_exponent) << self.fraction_bits) as u64 + units as u64;
        let stays_finite = rounding.to_whole(0.75f64.copysign(value)) == 0.0;
        sign | magnitude.min(self.infinity() - u64::from(stays_finite))
    }
}

fn power_of_two(exponent: i64) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}
