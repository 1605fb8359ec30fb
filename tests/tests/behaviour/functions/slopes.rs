//! Each function's slopes over its whole range, against other formulas for them in `f64`.

use super::uploaded;
use pxfm::*;
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, FRAC_2_SQRT_PI, LN_2, LN_10};
use tensor_fn::prelude::*;

pub struct Case {
    pub formula: &'static str,
    /// The slope by `x`.
    reference: fn(f64, f64) -> f64,
}

macro_rules! cases {
    (|$x:ident, $y:ident| $([$($formula:tt)*] $reference:expr;)*) => {
        #[allow(unused_variables)]
        pub const CASES: &[Case] =
            &[$(Case { formula: stringify!($($formula)*), reference: |$x, $y| $reference }),*];

        /// For each case, its values and its slopes.
        fn evaluate<T: Float>(x: &Tensor<T>, $y: &Tensor<T>) -> Vec<[Vec<T>; 2]> {
            vec![$({
                let $x = x.detach().with_grad();
                let values = tensor_fn!($($formula)*);
                values.backward_with(&values.ones_like());
                [values.to_vec(), $x.grad().unwrap().to_vec()]
            }),*]
        }
    };
}

cases! { |x, y|
    [x / y] 1.0 / y;
    [y / x] -(y / x) / x;
    [safe_div(y, x)] if x == 0.0 { 0.0 } else { -(y / x) / x };
    [sqrt(x)] 0.5 * f_rsqrt(x);
    [rsqrt(x)] -0.5 * f_pow(x, -1.5);
    [recip(x)] -f_pow(x, -2.0);
    [exp(x)] f_exp(x);
    [exp2(x)] f_exp2(x) * LN_2;
    [expm1(x)] f_exp(x);
    [ln(x)] 1.0 / x;
    [log2(x)] 1.0 / LN_2 / x;
    [log10(x)] 1.0 / LN_10 / x;
    [ln_1p(x)] 1.0 / (1.0 + x);
    [pow(x, y)] if y == 0.0 { 0.0 } else { y * lowered_power(x, y) };
    [pow(y, x)] if f_pow(y, x) == 0.0 || y == 0.0 { 0.0 } else { f_pow(y, x) * f_log(y) };
    [powi(x, 3)] 3.0 * x * x;
    [powi(x, -2)] -2.0 * f_pow(x, -3.0);
    [powi(x, 11)] 11.0 * f_pow(x, 10.0);
    [sin(x)] f_cos(x);
    [cos(x)] -f_sin(x);
    [tan(x)] f_cos(x).powi(-2);
    [asin(x)] f_rsqrt((-x).mul_add(x, 1.0));
    [acos(x)] -f_rsqrt((-x).mul_add(x, 1.0));
    [atan(x)] over_squared_radius(1.0, x);
    [atan2(x, y)] over_squared_radius(y, x);
    [atan2(y, x)] -over_squared_radius(y, x);
    [sinh(x)] f_cosh(x);
    [cosh(x)] f_sinh(x);
    [tanh(x)] f_cosh(x).recip().powi(2);
    [erf(x)] FRAC_2_SQRT_PI * f_exp(-x * x);
    [erfc(x)] -FRAC_2_SQRT_PI * f_exp(-x * x);
    [lgamma(x)] f_digamma(x);
    [cbrt(x)] f_cbrt(x).powi(-2) / 3.0;
    [hypot(x, y)] if x == 0.0 { 0.0 } else { (x / 2.0) / f_hypot(x / 2.0, y / 2.0) };
    [leaky_relu(x, y)] if x > 0.0 { 1.0 } else { y };
    [elu(x, y)] if x > 0.0 { 1.0 } else { y * f_exp(x) };
    [selu(x)] 1.0507009873554805 * if x > 0.0 { 1.0 } else { 1.6732632423543772 * f_exp(x) };
    [gelu(x)] 0.5 * f_erfc(-x * FRAC_1_SQRT_2) + gated(0.5 * FRAC_2_PI.sqrt() * f_exp(-0.5 * x * x), x);
    [gelu_tanh(x)] {
        let (scale, bend) = (2.0 * FRAC_2_PI.sqrt(), 0.044715 * x * x);
        let u = scale * x * (1.0 + bend);
        logistic(u) + gated(logistic_slope(u), scale * x * (1.0 + 3.0 * bend))
    };
    [sigmoid(x)] logistic_slope(x);
    [silu(x)] logistic(x) + gated(logistic_slope(x), x);
    [softplus(x)] logistic(x);
}

/// The functions whose slopes are constants, arguments or another name's, and so cannot go astray.
pub const PLAIN: &str = "abs sign floor ceil round trunc min max clamp fma is_nan is_finite detach relu log log1p \
     powf copysign rem_euclid div_euclid";

/// These go through `sigmoid`, which flushes subnormal results, and multiply its error by `x`.
const GATED: [&str; 3] = ["gelu_tanh(x)", "silu(x)", "softplus(x)"];

fn over_squared_radius(a: f64, b: f64) -> f64 {
    let half = (a / 2.0).hypot(b / 2.0);
    if half == 0.0 || half.is_infinite() { 0.0 } else { a / half / half / 4.0 }
}

/// `x` to the power `y - 1`, with what that subtraction rounds away put back.
fn lowered_power(x: f64, y: f64) -> f64 {
    let lowered = y - 1.0;
    let lost = if y.abs() < 1.0 { y - (lowered + 1.0) } else { y - lowered - 1.0 };
    let power = f_pow(x, lowered);
    if power == 0.0 { 0.0 } else { power * f_pow(x, lost) }
}

fn logistic(x: f64) -> f64 {
    1.0 / (1.0 + f_exp(-x))
}

fn logistic_slope(x: f64) -> f64 {
    (0.5 / f_cosh(x / 2.0)).powi(2)
}

fn gated(gate: f64, x: f64) -> f64 {
    if gate == 0.0 { 0.0 } else { gate * x }
}

/// Each of many `x` with each of a few `y`, from the least normal number to infinity.
fn arguments<T: Float>(least: f64, greatest: f64) -> [Vec<T>; 2] {
    let signed = |magnitudes: Vec<f64>| magnitudes.into_iter().flat_map(|x| [x, -x]);
    let powers =
        |steps: i32| (1..steps).map(move |n| greatest.powf(f64::from(n) / f64::from(steps)));
    let far = |steps| powers(steps).flat_map(|x| [x, 1.0 / x]).chain([least, greatest]);
    // The exponential functions leave the range of each type somewhere among these.
    let near = (-12..68).map(|n| 1.105f64.powi(n));
    let x = far(13).chain(near).chain([0.0, 0.999, 1.0 - 1e-7, f64::INFINITY]).collect();
    let y: Vec<f64> = signed(far(3).chain([0.3, 2.5, 7.0]).collect()).chain([0.0]).collect();
    let pairs = signed(x).flat_map(|x| y.iter().map(move |&y| (T::from_f64(x), T::from_f64(y))));
    let (x, y) = pairs.unzip();
    [x, y]
}

impl Case {
    /// The error allowed to a type that computes with this `epsilon` and `least` normal number.
    fn tolerance(&self, [x, y]: [f64; 2], epsilon: f64, least: f64) -> f64 {
        let (exact, ulps) = ((self.reference)(x, y), 4.0 * epsilon);
        // A slope may be as far off as rounding `x` would put it. That excuses little, except
        // where the slope crosses 0.
        let moved = ((self.reference)(x * (1.0 + ulps), y) - exact).abs();
        let excused = moved.min(1e3 * ulps * exact.abs() + if x.abs() < 2.0 { ulps } else { 0.0 });
        // Where subnormals are flushed, a value loses all of one, which a logarithm may then multiply.
        let lost = if tensor_fn_tests::device().is_wgpu() { 1e3 } else { 32.0 * epsilon };
        let (epsilons, underflow) = match self.formula {
            formula if GATED.contains(&formula) => (64.0, 1e4),
            // It is a difference of terms near 2, and of greater ones below 0.
            "lgamma(x)" => return excused + 16.0 * epsilon * exact.abs().max(1.0),
            "elu(x, y)" => (8.0, lost * y.abs().max(1.0)),
            _ => (8.0, lost),
        };
        excused + epsilons * epsilon * exact.abs() + underflow * least
    }
}

fn check<T: Float>([epsilon, least, greatest]: [f64; 3]) {
    let [x, y] = arguments::<T>(least, greatest);
    let (compute_epsilon, compute_least) = match T::DTYPE == DType::F64 {
        true => (epsilon, least),
        false => (f32::EPSILON.into(), f32::MIN_POSITIVE.into()),
    };
    let mut failures = Vec::new();
    for (case, [values, slopes]) in CASES.iter().zip(evaluate(&uploaded(&x), &uploaded(&y))) {
        let (formula, mut compared) = (case.formula, 0);
        failures.extend((0..x.len()).find_map(|at| {
            let [x, y, value, slope] = [&x, &y, &values, &slopes].map(|all| all[at].to_f64());
            let exact = (case.reference)(x, y);
            let rounding = epsilon * exact.abs().max(least);
            let tolerance = case.tolerance([x, y], compute_epsilon, compute_least) + rounding;
            let is_in_range = exact.abs() < greatest && (value.is_finite() || value == x);
            let is_right = (slope - exact).abs() <= tolerance;
            compared += usize::from(is_in_range);
            (is_in_range && !is_right)
                .then(|| format!("{formula} at ({x:e}, {y:e}) has slope {slope:e}, not {exact:e}"))
        }));
        assert!(compared > 0, "{formula}");
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn f32_slopes_keep_their_digits() {
    check::<f32>([f32::EPSILON, f32::MIN_POSITIVE, f32::MAX].map(f64::from));
}

#[test]
fn f64_slopes_keep_their_digits() {
    check::<f64>([f64::EPSILON, f64::MIN_POSITIVE, f64::MAX]);
}

#[test]
fn slopes_of_halves_keep_their_digits() {
    check::<f16>([f16::EPSILON, f16::MIN_POSITIVE, f16::MAX].map(f64::from));
    check::<bf16>([bf16::EPSILON, bf16::MIN_POSITIVE, bf16::MAX].map(f64::from));
}

#[test]
fn activations_have_exact_slopes_at_zero() {
    fn check<T: Float>() {
        let [a, b, c] = [(); 3].map(|()| uploaded(&[T::from_f64(0.0)]).with_grad());
        tensor_fn!(sum(tanh(a) + sigmoid(b) + gelu(c))).backward();
        assert_eq!([a, b, c].map(|x| x.grad().unwrap().item().to_f64()), [1.0, 0.25, 0.5]);
    }
    check::<f32>();
    check::<f64>();
}
