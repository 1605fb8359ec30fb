//! The accuracy of each function, through its real loops, at each SIMD level of this machine.

mod exhaustive;
mod table;

use super::real::Real;
use crate::cpu::simd::Level;
use crate::cpu::{Lane, Loops, Terms, Track, library};
use crate::{DType, Op};
use table::{FUNCTIONS, Function};

/// Samples of each function, type and level. `ULP_SAMPLES` asks for more.
const SAMPLES: usize = 20_000;

fn run<A, B, Out: Lane>(loops: Loops, level: Level, first: &[A], second: &[B]) -> Vec<Out> {
    assert!(level <= Level::current() && first.len() == second.len());
    let mut out = vec![Out::from_i64(0); first.len()];
    let addresses = [out.as_mut_ptr() as u64, first.as_ptr() as u64, second.as_ptr() as u64];
    // SAFETY: the level is available, the lengths agree, and callers pass the function's types.
    unsafe { loops.0[level as usize](&addresses.map(Track::at), out.len(), 1, Terms::ONE) };
    out
}

/// The error in units in the last place of `expected`. It is infinite if one of the two is NaN or
/// they differ in sign, and infinity counts as the number after the greatest.
#[inline(always)]
fn ulps<F: Real>(actual: F, expected: f64) -> f64 {
    let actual: f64 = F::convert(actual);
    let overflow = if F::IS_F32 { 2f64.powi(128) } else { f64::INFINITY };
    let (ours, theirs) = (actual.abs().min(overflow), expected.abs().min(overflow));
    let binade = f64::from_bits(theirs.to_bits() & f64::INFINITY.to_bits());
    let unit = binade.max(F::convert(F::MIN_POSITIVE)) / F::WHOLE;
    let error = if ours == theirs { 0.0 } else { (ours - theirs).abs() / unit };
    let same_sign = actual.is_sign_negative() == expected.is_sign_negative();
    match (actual.is_nan(), expected.is_nan()) {
        (true, true) => 0.0,
        (false, false) if same_sign && !error.is_nan() => error,
        _ => f64::INFINITY,
    }
}

/// A function's error at `x`, in the unit of its bound.
#[inline(always)]
fn error<F: Real>(op: Op, x: f64, actual: F, expected: f64) -> f64 {
    let difference = (F::convert::<f64>(actual) - expected).abs();
    match op {
        // In epsilons: its own error, or that which it gives `x * normal_cdf(x)`.
        Op::NormalCdf if difference.is_finite() => {
            difference * F::WHOLE * (x.abs() / (x * expected).abs().max(1.0)).clamp(1.0, 1e30)
        }
        // Its zeros below 0 lie at no round numbers.
        Op::Lgamma if x < 0.0 && expected.abs() < 1.0 => difference * F::WHOLE,
        // It may flush a subnormal result.
        Op::Sigmoid if actual == F::ZERO && expected < F::convert(F::MIN_POSITIVE) => 0.0,
        _ => ulps(actual, expected),
    }
}

/// Values where a function changes its behaviour, of both signs.
fn special_values<F: Real>() -> Vec<F> {
    let (least, greatest) = (F::from_bits(Lane::from_u64(1)), below(F::INFINITY));
    let overflow = (F::BIAS + 1.0) * std::f64::consts::LN_2;
    let ordinary =
        [0.5, 1.0, 2.0, 3.0, 20.0, 1e4, overflow, overflow + 0.5, F::BIAS + 1.0, F::WHOLE];
    let mut values = vec![F::ZERO, least, F::MIN_POSITIVE, greatest, F::INFINITY, F::NAN];
    values.extend(ordinary.into_iter().flat_map(|x| [F::of(x), below(F::of(x))]));
    values.iter().flat_map(|&x| [x, -x]).collect()
}

fn below<F: Real>(x: F) -> F {
    F::from_bits(Lane::sub(x.to_bits(), Lane::from_u64(1)))
}

/// A pair of arguments. It cycles through any bits at all, spans of many sizes, multiples of
/// `pi / 2`, and bases with exponents that keep their power finite.
fn sample<F: Real>(number: usize) -> (F, F) {
    let bits = |stream: u64| library::random_bits(stream, number as u64);
    let signed = |stream: u64| bits(stream) as i64 as f64 / 2f64.powi(63);
    let any = |stream: u64| F::from_bits(Lane::from_u64(bits(stream)));
    let power_of = |x: F| (x, F::of(signed(2) * F::BIAS * 1.1 / F::convert::<f64>(x).abs().log2()));
    match number % 8 {
        0 => (any(0), any(1)),
        1 => power_of(any(0)),
        2 => power_of(F::of(1.0 + signed(0) * 0.5f64.powi(number as i32 / 8 % 24))),
        3 => {
            let quarters = (signed(0).abs() * F::WHOLE.log2()).exp2().round();
            (F::of(quarters * std::f64::consts::FRAC_PI_2), F::of(signed(1)))
        }
        4 => (F::of(signed(0) * F::BIAS * 1.2), F::of((signed(1) * 12.0).round())),
        5 => (F::of(signed(0) * 8.0), F::of(signed(1) * 8.0)),
        _ => (F::of(signed(0)), F::of(signed(1))),
    }
}

fn arguments<F: Real>(samples: usize) -> (Vec<F>, Vec<F>) {
    let special = special_values::<F>();
    let pairs = special.iter().flat_map(|&x| special.iter().map(move |&y| (x, y)));
    pairs.chain((0..samples).map(sample::<F>)).unzip()
}

impl Function {
    /// Its results. `powi` takes `y` truncated.
    fn run<F: Real>(&self, level: Level, x: &[F], y: &[F]) -> Vec<F> {
        let loops = self.loops::<F>();
        if self.op == Op::Powi {
            return run(loops, level, x, &y.iter().map(|&y| F::convert(y)).collect::<Vec<i64>>());
        }
        run(loops, level, x, y)
    }
}

fn check_samples<F: Real>() {
    let samples = std::env::var("ULP_SAMPLES").map_or(SAMPLES, |count| count.parse().unwrap());
    let (x, y) = arguments::<F>(samples);
    let mut failures = Vec::new();
    for function in FUNCTIONS {
        let expected =
            x.iter().zip(&y).map(|(&x, &y)| (function.exact)(F::convert(x), F::convert(y)));
        let expected: Vec<f64> = expected.collect();
        for level in Level::available() {
            let actual = function.run(level, &x, &y);
            let errors = (0..x.len())
                .map(|i| (error(function.op, F::convert(x[i]), actual[i], expected[i]), i));
            let (worst, i) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
            let line = format!(
                "{} {} {}: {worst:.2} at ({:?}, {:?}), which gave {:?} for {:?}",
                function.op.name(),
                F::DTYPE,
                level.name(),
                x[i],
                y[i],
                actual[i],
                expected[i]
            );
            println!("{line}");
            if worst > function.bound::<F>() {
                failures.push(line);
            }
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn f32_functions_keep_their_bounds() {
    check_samples::<f32>();
}

#[test]
fn f64_functions_keep_their_bounds() {
    check_samples::<f64>();
}

#[test]
fn every_library_function_has_a_bound() {
    for &op in Op::ALL.iter().filter(|&&op| library::loops(op, DType::F32).is_some()) {
        assert!(FUNCTIONS.iter().any(|function| function.op == op), "{op:?} is not tested");
    }
}

#[test]
fn a_result_does_not_depend_on_its_place_in_a_block() {
    fn check<F: Real>() {
        let (x, y): (Vec<F>, Vec<F>) = (0..300).map(sample::<F>).unzip();
        for (function, level) in
            FUNCTIONS.iter().flat_map(|f| Level::available().map(move |l| (f, l)))
        {
            for (i, together) in function.run(level, &x, &y).into_iter().enumerate() {
                let alone = function.run(level, &x[i..=i], &y[i..=i])[0];
                assert_eq!(
                    ulps(alone, F::convert(together)),
                    0.0,
                    "{:?} at {:?}",
                    function.op,
                    x[i]
                );
            }
        }
    }
    check::<f32>();
    check::<f64>();
}

#[test]
fn results_that_people_compare_with_equality_are_exact() {
    fn check<F: Real>() {
        let mut cases = vec![
            (Op::Exp, 0.0, 0.0, 1.0),
            (Op::Exp, f64::NEG_INFINITY, 0.0, 0.0),
            (Op::Expm1, f64::NEG_INFINITY, 0.0, -1.0),
            (Op::Ln, 1.0, 0.0, 0.0),
            (Op::Cos, 0.0, 0.0, 1.0),
            (Op::Cosh, 0.0, 0.0, 1.0),
            (Op::Acos, 1.0, 0.0, 0.0),
            (Op::Acos, -1.0, 0.0, std::f64::consts::PI),
            (Op::Atan, f64::INFINITY, 0.0, std::f64::consts::FRAC_PI_2),
            (Op::Atan2, f64::INFINITY, f64::INFINITY, std::f64::consts::FRAC_PI_4),
            (Op::Atan2, f64::INFINITY, f64::NEG_INFINITY, 3.0 * std::f64::consts::FRAC_PI_4),
            (Op::Sigmoid, 0.0, 0.0, 0.5),
            (Op::NormalCdf, 0.0, 0.0, 0.5),
        ];
        for far in [800.0, 1e30, f64::INFINITY] {
            for (op, low) in
                [(Op::Tanh, -1.0), (Op::Erf, -1.0), (Op::Sigmoid, 0.0), (Op::NormalCdf, 0.0)]
            {
                cases.extend([(op, far, 0.0, 1.0), (op, -far, 0.0, low)]);
            }
        }
        for n in -149..128 {
            let power = 2f64.powi(n);
            cases.extend([(Op::Exp2, n.into(), 0.0, power), (Op::Log2, power, 0.0, n.into())]);
        }
        for n in 0..=10 {
            cases.push((Op::Log10, 10u64.pow(n) as f64, 0.0, n.into()));
            for base in -20..=20i64 {
                let power = base.pow(n) as f64;
                cases.extend([Op::Pow, Op::Powi].map(|op| (op, base as f64, n.into(), power)));
            }
        }
        // A power halfway between two floats may round either way.
        cases.retain(|&(op, .., result)| {
            !matches!(op, Op::Pow | Op::Powi) || F::convert::<f64>(F::of(result)) == result
        });
        for (op, x, y, expected) in cases {
            let function = FUNCTIONS.iter().find(|function| function.op == op).unwrap();
            for level in Level::available() {
                let actual = function.run(level, &[F::of(x)], &[F::of(y)])[0];
                assert_eq!(actual, F::of(expected), "{op:?}({x}, {y}) at {level:?}");
            }
        }
    }
    check::<f32>();
    check::<f64>();
}
