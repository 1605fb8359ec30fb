//! Element types, as run-time values.

use std::fmt;

/// The kinds of dtype. A literal or a plain number converts only within its family.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    /// The halves, `f32` and `f64`.
    Float,
    /// Signed and unsigned integers.
    Integer,
    /// `bool`.
    Bool,
}

/// A Rust type that has a [`DType`].
pub trait HasDType {
    /// Its run-time name.
    #[doc(hidden)]
    const DTYPE: DType;
}

macro_rules! dtypes {
    ($($(#[$condition:meta])? $variant:ident $name:literal $type:ty: $size:literal $family:ident;)*) => {
        /// The type of a tensor's elements.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum DType {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        /// A [`DType`] for a `match` with no wildcard, which another crate cannot write for a
        /// non-exhaustive enum. A new dtype then fails to compile wherever it needs an arm.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Variant {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl DType {
            #[doc(hidden)]
            #[inline]
            pub const fn variant(self) -> Variant {
                match self {
                    $(Self::$variant => Variant::$variant,)*
                }
            }

            const ROWS: &[(Self, &str, usize, Family)] =
                &[$((Self::$variant, $name, $size, Family::$family)),*];
        }

        $($(#[$condition])? impl HasDType for $type {
            const DTYPE: DType = DType::$variant;
        })*
    };
}

dtypes! {
    #[cfg(feature = "half")] F16 "f16" half::f16: 2 Float;
    #[cfg(feature = "half")] BF16 "bf16" half::bf16: 2 Float;
    F32 "f32" f32: 4 Float;
    F64 "f64" f64: 8 Float;
    I8 "i8" i8: 1 Integer;
    I16 "i16" i16: 2 Integer;
    I32 "i32" i32: 4 Integer;
    I64 "i64" i64: 8 Integer;
    U8 "u8" u8: 1 Integer;
    U16 "u16" u16: 2 Integer;
    U32 "u32" u32: 4 Integer;
    U64 "u64" u64: 8 Integer;
    Bool "bool" bool: 1 Bool;
}

impl DType {
    /// The dtype of an element type, as in `DType::of::<f32>()`.
    pub const fn of<T: HasDType>() -> Self {
        T::DTYPE
    }

    /// The type's name in Rust.
    pub const fn name(self) -> &'static str {
        Self::ROWS[self as usize].1
    }

    /// The size of one element in bytes.
    #[inline]
    pub const fn size(self) -> usize {
        Self::ROWS[self as usize].2
    }

    /// Whether this is a floating-point type.
    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self.family(), Family::Float)
    }
}

// The library exports `DType`, and these are not for its users.
#[doc(hidden)]
impl DType {
    /// The dtype of the Rust type with this name.
    pub fn of_rust_name(name: &str) -> Option<Self> {
        match name {
            "isize" => Some(Self::I64),
            "usize" => Some(Self::U64),
            _ => Self::ROWS.iter().find(|row| row.1 == name).map(|row| row.0),
        }
    }

    #[inline]
    pub const fn family(self) -> Family {
        Self::ROWS[self as usize].3
    }

    #[inline]
    pub const fn is_half(self) -> bool {
        matches!(self, Self::F16 | Self::BF16)
    }

    /// The type that formulas compute in: `f32` for the halves, else the type itself.
    #[inline]
    pub const fn compute(self) -> Self {
        if self.is_half() { Self::F32 } else { self }
    }

    /// The unsigned integer of the same size, as which elements are moved unchanged.
    #[doc(hidden)]
    pub const fn of_raw_bits(self) -> Self {
        [Self::U8, Self::U16, Self::U32, Self::U64][self.size().ilog2() as usize]
    }

    /// The least and greatest value of an integer type or `bool`.
    pub const fn integer_range(self) -> Option<(i128, i128)> {
        let bits = 8 * self.size();
        match self {
            Self::Bool => Some((0, 1)),
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => {
                Some((-(1 << (bits - 1)), (1 << (bits - 1)) - 1))
            }
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => Some((0, (1 << bits) - 1)),
            Self::F16 | Self::BF16 | Self::F32 | Self::F64 => None,
        }
    }

    /// Whether the type can take this integer. Floats can, by rounding.
    pub fn holds(self, value: i128) -> bool {
        self.integer_range().is_none_or(|(least, greatest)| (least..=greatest).contains(&value))
    }

    /// What `sum` and `prod` give.
    pub fn summed(self) -> Self {
        match self.integer_range() {
            None => self,
            Some((0, 2..)) => Self::U64,
            Some(_) => Self::I64,
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
