use super::{combinations, placed, uploaded};
use pxfm::*;
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, PI};
use tensor_fn::prelude::*;
use tensor_fn_tests::{device, may_flush};

/// What a function promises.
#[derive(Clone, Copy, PartialEq)]
enum Accuracy {
    /// Correctly rounded.
    Exact,
    /// As `Exact`, but a zero may have either sign.
    Equal,
    /// Within 4 ULP, with C's zeros and infinities.
    Ulps,
    /// Within 8 epsilons times `max(1, |result|)`.
    Activation,
}

pub struct Case {
    pub formula: &'static str,
    accuracy: Accuracy,
    pub reference: fn(f64, f64, f64) -> f64,
    /// `sum((formula + x) * weight)`, which has a gradient even if the formula has none.
    pub loss: fn([&Tensor<f64>; 4]) -> Tensor<f64, ()>,
}

macro_rules! cases {
    (|$x:ident, $y:ident, $z:ident| $($name:ident: [$($formula:tt)*] $accuracy:ident $reference:expr;)*) => {
        #[allow(unused_variables)]
        pub const CASES: &[Case] = &[$(Case {
            formula: stringify!($($formula)*),
            accuracy: Accuracy::$accuracy,
            reference: |$x, $y, $z| $reference,
            loss: |[$x, $y, $z, weight]| tensor_fn!(sum((($($formula)*) as f64 + $x) * weight)),
        }),*];

        /// Every case in one call, since on a GPU each call is a kernel to compile.
        fn evaluate<T: Float>(columns: &[Vec<T>; 3], device: &Device) -> Vec<Vec<T>> {
            let [$x, $y, $z] = columns.each_ref().map(|column| placed(column, device));
            let ($($name),*) = tensor_fn!(($(($($formula)*) as T),*));
            vec![$($name.to_vec()),*]
        }
    };
}

cases! { |x, y, z|
    add: [x + y] Exact x + y;
    sub: [x - y] Exact x - y;
    mul: [x * y] Exact x * y;
    div: [x / y] Exact x / y;
    rem: [x % y] Exact x % y;
    neg: [-x] Exact -x;
    eq: [x == y] Exact f64::from(x == y);
    ne: [x != y] Exact f64::from(x != y);
    lt: [x < y] Exact f64::from(x < y);
    le: [x <= y] Exact f64::from(x <= y);
    gt: [x > y] Exact f64::from(x > y);
    ge: [x >= y] Exact f64::from(x >= y);
    not: [!(x < y)] Exact 1.0 - f64::from(x < y);
    select: [if x < y { z } else { x }] Exact if x < y { z } else { x };
    abs: [abs(x)] Exact x.abs();
    sign: [sign(x)] Equal if x == 0.0 { 0.0 } else { x.signum() };
    sqrt: [sqrt(x)] Exact x.sqrt();
    rsqrt: [rsqrt(x)] Ulps f_rsqrt(x);
    recip: [recip(x)] Exact 1.0 / x;
    exp: [exp(x)] Ulps f_exp(x);
    exp2: [exp2(x)] Ulps f_exp2(x);
    expm1: [expm1(x)] Ulps f_expm1(x);
    ln: [ln(x)] Ulps f_log(x);
    log: [log(x)] Ulps f_log(x);
    log2: [log2(x)] Ulps f_log2(x);
    log10: [log10(x)] Ulps f_log10(x);
    ln_1p: [ln_1p(x)] Ulps f_log1p(x);
    log1p: [log1p(x)] Ulps f_log1p(x);
    pow: [pow(x, y)] Ulps f_pow(x, y);
    square: [pow(x, 2.0)] Ulps x * x;
    root: [pow(x, 0.5)] Ulps f_pow(x, 0.5);
    zeroth: [powi(x, 0)] Exact 1.0;
    third: [powi(x, 3)] Ulps f_pow(x, 3.0);
    fourth: [powi(x, 4)] Ulps f_pow(x, 4.0);
    inverse_square: [powi(x, -2)] Ulps f_pow(x, -2.0);
    high_power: [powi(x, 11)] Ulps f_pow(x, 11.0);
    low_power: [powi(x, -7)] Ulps f_pow(x, -7.0);
    sin: [sin(x)] Ulps f_sin(x);
    cos: [cos(x)] Ulps f_cos(x);
    tan: [tan(x)] Ulps f_tan(x);
    asin: [asin(x)] Ulps f_asin(x);
    acos: [acos(x)] Ulps f_acos(x);
    atan: [atan(x)] Ulps f_atan(x);
    atan2: [atan2(x, y)] Ulps f_atan2(x, y);
    sinh: [sinh(x)] Ulps f_sinh(x);
    cosh: [cosh(x)] Ulps f_cosh(x);
    tanh: [tanh(x)] Ulps f_tanh(x);
    erf: [erf(x)] Ulps f_erf(x);
    erfc: [erfc(x)] Ulps f_erfc(x);
    lgamma: [lgamma(x)] Activation f_lgamma(x);
    cbrt: [cbrt(x)] Ulps f_cbrt(x);
    hypot: [hypot(x, y)] Ulps f_hypot(x, y);
    powf: [powf(x, y)] Ulps f_pow(x, y);
    copysign: [copysign(x, y)] Exact x.copysign(y);
    rem_euclid: [rem_euclid(x, y)] Exact x.rem_euclid(y);
    div_euclid: [div_euclid(x, y)] Ulps x.div_euclid(y);
    floor: [floor(x)] Exact x.floor();
    ceil: [ceil(x)] Exact x.ceil();
    round: [round(x)] Exact x.round_ties_even();
    trunc: [trunc(x)] Exact x.trunc();
    min: [min(x, y)] Equal -greater(-x, -y);
    max: [max(x, y)] Equal greater(x, y);
    clamp: [clamp(x, y, z)] Equal -greater(-greater(x, y), -z);
    fma: [fma(x, y, z)] Exact x.mul_add(y, z);
    safe_div: [safe_div(x, y)] Exact if y == 0.0 { 0.0 } else { x / y };
    is_nan: [is_nan(x)] Exact f64::from(x.is_nan());
    is_finite: [is_finite(x)] Exact f64::from(x.is_finite());
    detach: [detach(x)] Exact x;
    relu: [relu(x)] Equal greater(x, 0.0);
    leaky_relu: [leaky_relu(x, y)] Activation if x <= 0.0 { gated(x, y) } else { x };
    elu: [elu(x, y)] Activation if x > 0.0 { x } else { y * f_expm1(x) };
    selu: [selu(x)] Activation 1.0507009873554805 * if x > 0.0 { x } else { 1.6732632423543772 * f_expm1(x) };
    gelu: [gelu(x)] Activation gated(x, 0.5 * f_erfc(-x * FRAC_1_SQRT_2));
    gelu_tanh: [gelu_tanh(x)] Activation gated(x, logistic(2.0 * FRAC_2_PI.sqrt() * (x + 0.044715 * x * x * x)));
    sigmoid: [sigmoid(x)] Activation logistic(x);
    silu: [silu(x)] Activation gated(x, logistic(x));
    softplus: [softplus(x)] Activation if x > 40.0 { x } else { f_log1p(f_exp(x)) };
}

fn greater(a: f64, b: f64) -> f64 {
    if a.is_nan() || b.is_nan() { f64::NAN } else { a.max(b) }
}

fn logistic(x: f64) -> f64 {
    1.0 / (1.0 + f_exp(-x))
}

/// `x * gate`, with its limit where a closed gate meets an infinite `x`.
fn gated(x: f64, gate: f64) -> f64 {
    if gate == 0.0 { 0.0 } else { x * gate }
}

/// Every pair of special values, then values spread over the range where most functions vary.
fn arguments<T: Float>(extremes: [f64; 3]) -> [Vec<T>; 3] {
    let ordinary = [0.0, 1e-20, 0.5, 1.0, 1.5, 2.5, 3.0, PI, 88.5, 100.0, 709.7, 1e6, 1e20];
    let magnitudes = ordinary.into_iter().chain(extremes).chain([f64::INFINITY]);
    let special: Vec<_> = magnitudes.flat_map(|x| [x, -x]).chain([f64::NAN]).collect();
    let mut columns = combinations(&special);
    for (column, step) in columns.iter_mut().zip([2f64, 3.0, 5.0].map(f64::sqrt)) {
        let spread = |n: i32| (f64::from(n) * step).fract() * 2.0 - 1.0;
        column.extend((0..900).map(|n| spread(n) * [1.0, 7.0, 30.0][n as usize % 3]));
    }
    columns.map(|column| column.into_iter().map(T::from_f64).collect())
}

fn is_same(a: f64, b: f64) -> bool {
    a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan())
}

fn check<T: Float>(epsilon: f64, least_normal: f64, greatest: f64) {
    let least = least_normal * epsilon;
    let columns = arguments::<T>([least, least_normal, greatest]);
    let mut failures = Vec::new();
    for (case, results) in CASES.iter().zip(evaluate(&columns, &device())) {
        failures.extend(results.into_iter().enumerate().find_map(|(row, actual)| {
            let [x, y, z] = columns.each_ref().map(|column| column[row].to_f64());
            let (actual, exact) = (actual.to_f64(), (case.reference)(x, y, z));
            let rounded = T::from_f64(exact).to_f64();
            let error = (actual - exact).abs();
            let ulp =
                (f64::from_bits(exact.to_bits() & f64::INFINITY.to_bits()) * epsilon).max(least);
            // In f64, the reference has half an ULP of its own.
            let ulps = if T::DTYPE == DType::F64 { 3.5 } else { 4.0 };
            let is_close = match case.accuracy {
                _ if !rounded.is_finite() => false,
                Accuracy::Exact => false,
                Accuracy::Equal => actual == rounded,
                Accuracy::Ulps => exact != 0.0 && error <= ulps * ulp,
                Accuracy::Activation => error <= 8.0 * epsilon * exact.abs().max(1.0),
            };
            let formula = case.formula;
            let is_flushed = [x, y, z, error].iter().any(|&it| may_flush(it, least_normal));
            (!is_close && !is_flushed && !is_same(actual, rounded))
                .then(|| format!("{formula} at ({x:e}, {y:e}, {z:e}) is {actual:e}, not {exact:e}"))
        }));
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn f32_functions_match_their_references() {
    check::<f32>(f32::EPSILON.into(), f32::MIN_POSITIVE.into(), f32::MAX.into());
}

#[test]
fn f64_functions_match_their_references() {
    check::<f64>(f64::EPSILON, f64::MIN_POSITIVE, f64::MAX);
}

/// On the CPU only: these kernels are slow to compile for a GPU, where they differ from those of
/// `f32` only in the loads and stores that `casts` tests.
#[test]
fn halves_give_the_f32_result_rounded_once() {
    fn check<T: Float>(extremes: [T; 3], round: fn(f32) -> T) {
        let columns = arguments::<T>(extremes.map(T::to_f64));
        let widened =
            columns.each_ref().map(|column| column.iter().map(|x| x.to_f64() as f32).collect());
        for ((case, halves), singles) in CASES
            .iter()
            .zip(evaluate(&columns, &Device::cpu()))
            .zip(evaluate(&widened, &Device::cpu()))
        {
            for (half, single) in halves.into_iter().zip(singles) {
                let formula = case.formula;
                assert!(
                    is_same(half.to_f64(), round(single).to_f64()),
                    "{formula}: {half} for {single}"
                );
            }
        }
    }
    check([f16::MIN_POSITIVE_SUBNORMAL, f16::MIN_POSITIVE, f16::MAX], f16::from_f32);
    check([bf16::MIN_POSITIVE_SUBNORMAL, bf16::MIN_POSITIVE, bf16::MAX], bf16::from_f32);
}

#[test]
fn powi_takes_any_exponent_at_run_time() {
    let odd = (1 << 60) + 255;
    let near_one = 1.0 + f64::EPSILON;
    let cases = [
        (-2.0, 3, -8.0),
        (-0.0, -3, f64::NEG_INFINITY),
        (f64::NAN, 0, 1.0),
        (2.0, -140, f_exp2(-140.0)),
        (-1.0, i64::MAX, -1.0),
        (-1.0, i64::MIN, 1.0),
        (1.0 + f_exp2(-23.0), 1 << 29, f_pow(1.0 + f_exp2(-23.0), f_exp2(29.0))),
        (-near_one, odd, -f_pow(near_one, f_exp2(60.0)) * (1.0 + 255.0 * f64::EPSILON)),
    ];
    let (x, n) = (uploaded(&cases.map(|case| case.0)), uploaded(&cases.map(|case| case.1)));
    let (double, single) = tensor_fn!((powi(x, n), powi(x as f32, n)));
    for ((&(x, n, expected), double), single) in
        cases.iter().zip(double.to_vec()).zip(single.to_vec())
    {
        let agrees = |actual: f64, epsilon: f64| {
            actual == expected || (actual / expected - 1.0).abs() <= 2.0 * epsilon
        };
        assert!(agrees(double, f64::EPSILON), "{x}^{n} is {double}");
        let is_rounded = f64::from(x as f32) != x && !x.is_nan();
        let is_flushed = single == 0.0 && may_flush(expected, f32::MIN_POSITIVE.into());
        assert!(
            is_rounded || is_flushed || agrees(single.into(), f32::EPSILON.into()),
            "{x}^{n} is {single}"
        );
    }
}
