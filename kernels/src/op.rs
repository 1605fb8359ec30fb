//! The primitives that every device implements. The macro's op table defines all else from them.

use crate::{DType, Number};

macro_rules! ops {
    ($($(#[$doc:meta])* $op:ident $name:ident,)*) => {
        /// An element-wise primitive. Unless its entry says otherwise, its arguments and result
        /// have one type.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Op {
            $(#[doc = concat!("`", stringify!($name), "`.")] $(#[$doc])* $op,)*
        }

        impl Op {
            /// Every primitive.
            pub const ALL: &[Self] = &[$(Self::$op),*];

            /// The name of its Rust method and of its CUDA function.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$op => stringify!($name),)*
                }
            }
        }
    };
}

ops! {
    Add add, Sub sub, Mul mul, Div div, Rem rem, Neg neg, Abs abs, Sign sign, Min min, Max max,
    Fma fma, Sqrt sqrt, Floor floor, Ceil ceil, Round round, Trunc trunc,
    /// `a * b`, but 0 wherever `a` is 0, even if `b` is infinite or NaN.
    Chain chain,
    /// Gives a `bool`, as do the other comparisons and the tests.
    Eq eq,
    Ne ne, Lt lt, Le le, Gt gt, Ge ge, IsNan is_nan, IsFinite is_finite,
    And both, Or either, Not negate,
    /// The second argument where the first, a `bool`, holds, else the third.
    Select select,
    Exp exp, Exp2 exp2, Expm1 expm1, Ln ln, Log2 log2, Log10 log10, Ln1p ln_1p, Pow pow,
    /// The exponent is an `i64`.
    Powi powi,
    Sin sin, Cos cos, Tan tan, Asin asin, Acos acos, Atan atan, Atan2 atan2,
    Sinh sinh, Cosh cosh, Tanh tanh, Erf erf, Sigmoid sigmoid,
    /// The standard normal distribution function, as accurate as `gelu` needs it.
    NormalCdf normal_cdf,
    /// 64 random bits from a `u64` key and a `u64` counter.
    RandomBits random_bits,
}

impl Op {
    /// Whether it is too large to inline. It is then a body of its own, whose loops are the
    /// library's and read no input uniformly.
    pub const fn is_precompiled(self) -> bool {
        use Op::*;
        matches!(self, Expm1 | Log2 | Log10 | Pow | Powi | RandomBits)
            || matches!(self, Sin | Cos | Tan | Asin | Acos | Atan | Atan2 | Sinh | Cosh)
    }
}

/// A primitive reduction. `mean`, `logsumexp`, `argmax` and the rest are defined from these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    /// As accurate as pairwise summation; integers wrap.
    Sum,
    /// Integers wrap.
    Prod,
    /// Passes NaN on. On `bool` it is `any`.
    Max,
    /// Passes NaN on. On `bool` it is `all`.
    Min,
}

impl Reduction {
    /// The result over nothing.
    pub fn start(self, dtype: DType) -> Number {
        match (self, dtype.integer_range()) {
            (Self::Sum, _) => Number::Int(0),
            (Self::Prod, _) => Number::Int(1),
            (Self::Max, Some((least, _))) => Number::Int(least),
            (Self::Min, Some((_, greatest))) => Number::Int(greatest),
            (Self::Max, None) => Number::Float(f64::NEG_INFINITY),
            (Self::Min, None) => Number::Float(f64::INFINITY),
        }
    }

    /// The primitive that joins two partial results.
    pub const fn merge(self) -> Op {
        match self {
            Self::Sum => Op::Add,
            Self::Prod => Op::Mul,
            Self::Max => Op::Max,
            Self::Min => Op::Min,
        }
    }

    /// Its name in formulas.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Sum => "sum",
            Self::Prod => "prod",
            Self::Max => "max",
            Self::Min => "min",
        }
    }
}
