//! The maths functions.

use super::Lane;

macro_rules! through_f64 {
    ($($name:ident $function:expr,)*) => {$(
        pub fn $name<F: Lane, const FMA: bool>(x: F) -> F {
            F::from_f64($function(F::convert::<f64>(x)))
        }
    )*};
}

through_f64! {
    exp f64::exp, exp2 f64::exp2, ln f64::ln, ln_1p f64::ln_1p, tanh f64::tanh, erf libm::erf,
    sigmoid |x: f64| 1.0 / (1.0 + (-x).exp()),
    normal_cdf |x: f64| 0.5 * libm::erfc(-x * std::f64::consts::FRAC_1_SQRT_2),
}
