//! Single numbers: literals and plain operands.

use crate::DType;
use std::fmt;
use std::hash::{Hash, Hasher};

/// A number that has not met a dtype yet. It holds any value of any dtype exactly; a `bool` is 0
/// or 1. Two are equal if their bits are, so `0.0` is not `-0.0`.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    /// An integer or a `bool`. The literals of the tables are also written so, and fit any dtype.
    Int(i128),
    /// A float.
    Float(f64),
}

impl Number {
    /// Whether `dtype` can take this number. Floats always fit, by rounding.
    #[inline]
    pub fn fits(self, dtype: DType) -> bool {
        !matches!(self, Self::Int(value) if !dtype.holds(value))
    }

    /// With the other sign.
    pub fn negated(self) -> Self {
        match self {
            Self::Int(value) => Self::Int(-value),
            Self::Float(value) => Self::Float(-value),
        }
    }

    /// The nearest `f64`.
    #[inline]
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    #[inline]
    fn bits(self) -> (bool, i128) {
        match self {
            Self::Int(value) => (false, value),
            Self::Float(value) => (true, value.to_bits().into()),
        }
    }

    /// The bytes of this number in `dtype`'s compute type, in native order from the first byte.
    #[inline]
    pub fn bytes(self, dtype: DType) -> NumberBytes {
        fn padded<const N: usize>(bytes: [u8; N]) -> NumberBytes {
            NumberBytes(std::array::from_fn(|i| if i < N { bytes[i] } else { 0 }))
        }
        macro_rules! convert {
            ($type:ty) => {
                padded(match self {
                    Self::Int(value) => (value as $type).to_ne_bytes(),
                    Self::Float(value) => (value as $type).to_ne_bytes(),
                })
            };
        }
        match dtype {
            DType::F16 | DType::BF16 | DType::F32 => convert!(f32),
            DType::F64 => convert!(f64),
            DType::I8 => convert!(i8),
            DType::I16 => convert!(i16),
            DType::I32 => convert!(i32),
            DType::I64 => convert!(i64),
            DType::U8 => convert!(u8),
            DType::U16 => convert!(u16),
            DType::U32 => convert!(u32),
            DType::U64 => convert!(u64),
            DType::Bool => padded([u8::from(self.to_f64() != 0.0)]),
        }
    }
}

impl PartialEq for Number {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.bits() == other.bits()
    }
}

impl Eq for Number {}

impl Hash for Number {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.bits().hash(state);
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
        }
    }
}

/// One value of some compute type, aligned so that a loop can read it in place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(align(8))]
pub struct NumberBytes(pub [u8; 8]);
