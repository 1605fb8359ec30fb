//! The maths functions, against correctly rounded ones. `--nocapture` prints the table of the docs.

use super::{bits, samples, uploaded};
use pxfm::*;
use tensor_fn::prelude::*;

/// Half of the arguments are any normal number, and the rest lie where most functions vary.
fn argument<T: Float>(seed: usize) -> T {
    let (any, unit) = (bits(seed), (bits(seed) >> 11) as f64 / (1u64 << 52) as f64 - 1.0);
    let anywhere = if T::DTYPE == DType::F32 {
        f32::from_bits(any as u32).into()
    } else {
        f64::from_bits(any)
    };
    let value =
        [anywhere, anywhere, anywhere, anywhere, unit, 4.0 * unit, 30.0 * unit, 750.0 * unit];
    T::from_f64(value[bits(!seed >> 1) as usize % 8])
}

/// The greatest error in ULP, and its arguments. Subnormal arguments are left out, as
/// are errors below the `least` normal number.
fn greatest_error<T: Float>(
    (epsilon, least): (f64, f64),
    [x, y, got]: [&[T]; 3],
    reference: fn(f64, f64) -> f64,
) -> (f64, [f64; 2]) {
    let error = |((x, y), got): ((&T, &T), &T)| {
        let ([x, y, got], is_tiny) =
            ([x, y, got].map(|it| it.to_f64()), |it: f64| it != 0.0 && it.abs() < least);
        let exact = reference(x, y);
        let (rounded, binade) = (
            T::from_f64(exact).to_f64(),
            f64::from_bits(exact.to_bits() & f64::INFINITY.to_bits()),
        );
        let error = match (got - exact).abs() / (binade * epsilon).max(f64::from_bits(1)) {
            _ if is_tiny(x) || is_tiny(y) || is_tiny(got - exact) => 0.0,
            _ if !rounded.is_finite() && (got == rounded || (got.is_nan() && exact.is_nan())) => {
                0.0
            }
            error if error.is_nan() => f64::INFINITY,
            error => error,
        };
        (error, [x, y])
    };
    x.iter().zip(y).zip(got).map(error).max_by(|a, b| a.0.total_cmp(&b.0)).unwrap()
}

fn check<T: Float>(precision: (f64, f64)) {
    let [xs, ys] = [0, 1]
        .map(|salt| (0..samples()).map(|at| argument::<T>(2 * at + salt)).collect::<Vec<_>>());
    let mut failures = Vec::new();
    macro_rules! functions {
        (|$x:ident, $y:ident| $([$($formula:tt)*] $reference:expr;)*) => {$({
            let ($x, $y) = (uploaded(&xs), uploaded(&ys));
            let got = tensor_fn!($($formula)*).to_vec();
            let _ = (&$x, &$y);
            let (error, at) = greatest_error(precision, [&xs, &ys, &got], |$x, $y| { let _ = $y; $reference });
            let line = format!("{} in {}: {error:.2} ULP, at {at:?}", stringify!($($formula)*), T::DTYPE);
            println!("{line}");
            failures.extend((error > 4.0).then_some(line));
        })*};
    }
    functions! { |x, y|
        [exp(x)] f_exp(x);
        [exp2(x)] f_exp2(x);
        [expm1(x)] f_expm1(x);
        [ln(x)] f_log(x);
        [ln_1p(x)] f_log1p(x);
        [log2(x)] f_log2(x);
        [log10(x)] f_log10(x);
        [pow(x, y)] f_pow(x, y);
        [erf(x)] f_erf(x);
        [erfc(x)] f_erfc(x);
        [sin(x)] f_sin(x);
        [cos(x)] f_cos(x);
        [tan(x)] f_tan(x);
        [asin(x)] f_asin(x);
        [acos(x)] f_acos(x);
        [atan(x)] f_atan(x);
        [atan2(x, y)] f_atan2(x, y);
        [sinh(x)] f_sinh(x);
        [cosh(x)] f_cosh(x);
        [tanh(x)] f_tanh(x);
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
#[ignore = "needs an adapter"]
fn f32_functions_keep_4_ulp() {
    check::<f32>((f32::EPSILON.into(), f32::MIN_POSITIVE.into()));
}

#[test]
#[ignore = "needs an adapter"]
fn f64_functions_keep_4_ulp() {
    check::<f64>((f64::EPSILON, f64::MIN_POSITIVE));
}
