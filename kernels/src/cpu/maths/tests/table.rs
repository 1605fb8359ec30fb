//! Each function with its reference and its bounds.

use super::Real;
use crate::Op;
use crate::cpu::{Lane, Loops, Point, ScalarBody, library};
use pxfm::*;

pub struct Function {
    pub op: Op,
    /// The loops in `f32` and `f64`, unless the library has them.
    inlined: Option<[Loops; 2]>,
    /// Correctly rounded in `f64`, but for the two activations.
    pub exact: fn(f64, f64) -> f64,
    /// In ULP from the true result.
    f32_bound: f64,
    /// In ULP from the reference, which is within half an ULP of the true result.
    f64_bound: f64,
}

impl Function {
    pub fn loops<F: Real>(&self) -> Loops {
        let inlined = self.inlined.map(|loops| loops[usize::from(!F::IS_F32)]);
        inlined.or(library::loops(self.op, F::DTYPE)).unwrap()
    }

    pub fn bound<F: Real>(&self) -> f64 {
        if F::IS_F32 { self.f32_bound } else { self.f64_bound }
    }
}

macro_rules! functions {
    ($($op:ident $($inlined:ident)?: $exact:expr, $f32_bound:expr, $f64_bound:expr;)*) => {
        pub const FUNCTIONS: &[Function] = &[$(Function {
            op: Op::$op,
            inlined: functions!(@loops $($inlined)?),
            exact: $exact,
            f32_bound: $f32_bound,
            f64_bound: $f64_bound,
        }),*];
    };
    (@loops) => { None };
    (@loops $name:ident) => {{
        struct Body<L>(L);

        impl<L: Lane> ScalarBody for Body<L> {
            type Out = L;

            #[inline(always)]
            fn at<const FMA: bool>(point: Point<'_>) -> L {
                L::$name::<FMA>(point.input(0))
            }
        }

        Some([Loops::of::<Body<f32>>(), Loops::of::<Body<f64>>()])
    }};
}

// Each row: the primitive, its name if it is inlined, its reference, and its bounds in f32 and f64.
functions! {
    Exp exp: |x, _| f_exp(x), 2.2, 2.0;
    Exp2 exp2: |x, _| f_exp2(x), 2.1, 2.0;
    Ln ln: |x, _| f_log(x), 1.1, 1.0;
    Ln1p ln_1p: |x, _| f_log1p(x), 1.6, 2.0;
    Tanh tanh: |x, _| f_tanh(x), 2.7, 3.0;
    Erf erf: |x, _| f_erf(x), 2.8, 3.0;
    Sigmoid sigmoid: |x, _| 1.0 / (1.0 + f_exp(-x)), 3.8, 3.0;
    NormalCdf normal_cdf: |x, _| 0.5 * f_erfc(-x * std::f64::consts::FRAC_1_SQRT_2), 4.5, 3.0;
    Expm1: |x, _| f_expm1(x), 1.6, 2.0;
    Log2: |x, _| f_log2(x), 1.8, 2.0;
    Log10: |x, _| f_log10(x), 0.51, 2.0;
    Pow: f_pow, 0.51, 1.0;
    Powi: |x, y| powi(x, y as i64), 0.51, 2.0;
    Sin: |x, _| f_sin(x), 1.2, 1.0;
    Cos: |x, _| f_cos(x), 1.2, 1.0;
    Tan: |x, _| f_tan(x), 3.0, 3.0;
    Asin: |x, _| f_asin(x), 2.4, 2.0;
    Acos: |x, _| f_acos(x), 1.3, 1.0;
    Atan: |x, _| f_atan(x), 2.3, 3.0;
    Atan2: f_atan2, 2.5, 3.0;
    Sinh: |x, _| f_sinh(x), 2.3, 2.0;
    Cosh: |x, _| f_cosh(x), 1.6, 2.0;
    Erfc: |x, _| f_erfc(x), 0.51, 3.0;
    Lgamma: |x, _| if x > 1e200 { x * (f_log(x) - 1.0) } else { f_lgamma(x) }, 3.0, 4.0;
}

/// For an `n` that an `f64` holds, or `i64::MAX`.
fn powi(x: f64, n: i64) -> f64 {
    let magnitude = f_pow(x.abs(), n as f64);
    if n % 2 == 0 { magnitude } else { magnitude.copysign(x) }
}
