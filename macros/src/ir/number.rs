//! Literals and the dtypes that the macro can see.

use std::hash::{Hash, Hasher};

/// A literal. Two are equal if their bits are, so `0.0` is not `-0.0`.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    /// An integer or a `bool`. The literals of the op table are also written so, and fit any dtype.
    Int(i128),
    Float(f64),
}

impl Number {
    pub fn negated(self) -> Self {
        match self {
            Self::Int(value) => Self::Int(-value),
            Self::Float(value) => Self::Float(-value),
        }
    }

    pub fn to_f64(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    fn bits(self) -> (bool, i128) {
        match self {
            Self::Int(value) => (false, value),
            Self::Float(value) => (true, value.to_bits().into()),
        }
    }
}

impl PartialEq for Number {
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    Float,
    Integer,
    Bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DType {
    F16,
    BF16,
    F32,
    F64,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    Bool,
}

impl DType {
    pub fn from_name(name: &str) -> Option<Self> {
        Some(match name {
            "f16" => Self::F16,
            "bf16" => Self::BF16,
            "f32" => Self::F32,
            "f64" => Self::F64,
            "i8" => Self::I8,
            "i16" => Self::I16,
            "i32" => Self::I32,
            "i64" | "isize" => Self::I64,
            "u8" => Self::U8,
            "u16" => Self::U16,
            "u32" => Self::U32,
            "u64" | "usize" => Self::U64,
            "bool" => Self::Bool,
            _ => return None,
        })
    }

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn family(self) -> Family {
        match self {
            Self::F16 | Self::BF16 | Self::F32 | Self::F64 => Family::Float,
            Self::Bool => Family::Bool,
            _ => Family::Integer,
        }
    }

    pub fn is_float(self) -> bool {
        self.family() == Family::Float
    }

    pub fn is_half(self) -> bool {
        matches!(self, Self::F16 | Self::BF16)
    }

    /// Whether the type can take this integer. Floats can, by rounding.
    pub fn holds(self, value: i128) -> bool {
        match self {
            Self::F16 | Self::BF16 | Self::F32 | Self::F64 => true,
            Self::I8 => i8::try_from(value).is_ok(),
            Self::I16 => i16::try_from(value).is_ok(),
            Self::I32 => i32::try_from(value).is_ok(),
            Self::I64 => i64::try_from(value).is_ok(),
            Self::U8 => u8::try_from(value).is_ok(),
            Self::U16 => u16::try_from(value).is_ok(),
            Self::U32 => u32::try_from(value).is_ok(),
            Self::U64 => u64::try_from(value).is_ok(),
            Self::Bool => value == 0 || value == 1,
        }
    }

    /// What `sum` and `prod` give.
    pub fn summed(self) -> Self {
        match self {
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => Self::U64,
            _ if self.is_float() => self,
            _ => Self::I64,
        }
    }
}
