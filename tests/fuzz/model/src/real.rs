//! Floats that carry their slope along one direction, and how far a right answer may lie from both.
//!
//! The bounds follow each operation's conditioning, so they hold at any magnitude. They allow what
//! `docs/numbers.md` allows: sums in any order, and maths functions that are a few ULP off.

use crate::DType;

/// One float.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Real {
    /// Rounded as its dtype rounds it.
    pub value: f64,
    /// How far the library's value may be; 0 if it must have the same bits.
    pub error: f64,
    /// The derivative along the inputs' slopes.
    pub slope: f64,
    /// How far the library's gradient, taken along the inputs' slopes, may be.
    pub slope_error: f64,
    /// What the slope would be if none of its terms cancelled.
    pub gross_slope: f64,
    /// A bound on its derivative by any earlier value; 0 if no gradient passes through it.
    pub gain: f64,
}

/// An argument, the result's derivative by it, and a bound on that derivative's error.
type Partial = (Real, f64, f64);

/// The roundings that one term of a long sum may meet.
pub const ROUNDINGS_IN_A_SUM: f64 = 32.0;

impl DType {
    /// The relative error of one rounding. That of `f64` also covers the evaluator's plain sums.
    pub fn epsilon(self) -> f64 {
        self.limits()[0]
    }

    /// The absolute error of an underflow.
    pub fn least(self) -> f64 {
        self.limits()[1]
    }

    /// The greatest finite value.
    pub fn greatest(self) -> f64 {
        self.limits()[2]
    }

    fn limits(self) -> [f64; 3] {
        match self {
            Self::F16 => [9.8e-4, 6e-8, 65504.0],
            Self::BF16 => [7.9e-3, 1.2e-38, 3.38e38],
            Self::F32 => [1.2e-7, 1.2e-38, 3.4e38],
            Self::F64 => [1e-13, f64::MIN_POSITIVE, f64::MAX],
            Self::I32 | Self::I64 | Self::U8 | Self::Bool => panic!("{self} is no float"),
        }
    }
}

impl Real {
    /// An exact number, through which no gradient passes.
    pub fn constant(value: f64) -> Self {
        Self { value, ..Self::default() }
    }

    /// An element of an operand whose gradient is wanted.
    pub fn tracked(value: f64, slope: f64) -> Self {
        Self { value, slope, gross_slope: slope.abs(), gain: 1.0, ..Self::default() }
    }

    pub(crate) fn rounded(self, dtype: DType) -> Self {
        let value = match dtype {
            DType::F16 => half::f16::from_f32(self.value as f32).into(),
            DType::BF16 => half::bf16::from_f32(self.value as f32).into(),
            DType::F32 => (self.value as f32).into(),
            _ => self.value,
        };
        let error = match self.error {
            0.0 => 0.0,
            error if value.abs() + error > dtype.greatest() => f64::INFINITY,
            error => error + dtype.epsilon() * value.abs() + dtype.least(),
        };
        Self { value, error, ..self }
    }

    /// The chain rule, for an operation that has this `error` of its own.
    fn derived(value: f64, error: f64, partials: &[Partial], dtype: DType) -> Self {
        let mut y = Self { value, error, ..Self::default() };
        for &(x, partial, partial_error) in partials {
            let steepest = partial.abs() + partial_error;
            if x.error != 0.0 {
                y.error += steepest * x.error;
            }
            if x.gain != 0.0 {
                let rounding = 2.0 * dtype.epsilon() * partial.abs() + dtype.least();
                y.slope += partial * x.slope;
                y.gross_slope += partial.abs() * x.gross_slope;
                y.slope_error +=
                    steepest * x.slope_error + (partial_error + rounding) * x.gross_slope;
                // The slope's own product may underflow, where a gradient's does not.
                y.slope_error += f64::MIN_POSITIVE;
                let overflows = steepest > dtype.greatest();
                y.gain += if overflows { f64::INFINITY } else { 1.0 + steepest * x.gain };
            }
        }
        y.rounded(dtype)
    }

    /// Whether rounding may put it on either side of the other.
    pub(crate) fn is_near(self, other: Self) -> bool {
        (self.value - other.value).abs() <= self.error + other.error
    }
}

pub(crate) fn binary(name: &str, a: Real, b: Real, dtype: DType) -> Real {
    let (x, y) = (a.value, b.value);
    // In a sum it need not be rounded, which matters if it underflows and is scaled up.
    let underflow = |result: f64| {
        f64::from(x != 0.0 && y != 0.0 && result.abs() < 1024.0 * dtype.least()) * dtype.least()
    };
    let (value, error, partials) = match name {
        "+" => (x + y, 0.0, [(a, 1.0, 0.0), (b, 1.0, 0.0)]),
        "-" => (x - y, 0.0, [(a, 1.0, 0.0), (b, -1.0, 0.0)]),
        "*" => (x * y, underflow(x * y), [(a, y, b.error), (b, x, a.error)]),
        "/" => {
            let (quotient, least_divisor) = (x / y, (y.abs() - b.error).max(0.0));
            let drift = (a.error + quotient.abs() * b.error) / least_divisor + dtype.least();
            let by_a = (a, 1.0 / y, b.error / y.abs() / least_divisor);
            (quotient, underflow(quotient), [by_a, (b, -quotient / y, 2.0 * drift / least_divisor)])
        }
        "atan2" => {
            assert_eq!([a.error, b.error], [0.0; 2], "the angle jumps");
            let (angle, radius, ulps) = (x.atan2(y), x.hypot(y), 4.0 * dtype.epsilon());
            let partial = |of, side: f64| {
                let slope = side / radius / radius;
                (of, slope, ulps * slope.abs() + dtype.least() / radius)
            };
            (angle, ulps * angle.abs() + dtype.least(), [partial(a, y), partial(b, -x)])
        }
        "hypot" => {
            let (radius, ulps) = (x.hypot(y), 4.0 * dtype.epsilon());
            let doubt = ulps + 2.0 * (a.error + b.error) / radius;
            (radius, ulps * radius, [(a, x / radius, doubt), (b, y / radius, doubt)])
        }
        _ => panic!("no operator `{name}`"),
    };
    Real::derived(value, error, &partials, dtype)
}

pub(crate) fn unary(name: &str, x: Real, dtype: DType) -> Real {
    if name == "detach" {
        return Real { error: x.error, ..Real::constant(x.value) };
    }
    let (value, slope) = function(name, x.value);
    let is_exact = matches!(name, "neg" | "abs" | "relu" | "floor" | "sqrt");
    let ulps = if is_exact { 0.0 } else { 8.0 * dtype.epsilon() };
    // Results near the least normal number may be flushed.
    let error = |y: f64| if is_exact { 0.0 } else { ulps * y.abs() + 256.0 * dtype.least() };
    // Each slope strays most at an end of the argument's range, or at 0, unless it is periodic.
    let reach = x.error + ulps * x.value.abs();
    let (low, high) = (x.value - reach, x.value + reach);
    let strays = [low, high, 0f64.max(low).min(high)].map(|x| (function(name, x).1 - slope).abs());
    let stray = match name {
        "sin" => x.error.min(2.0),
        _ if strays.iter().any(|stray| stray.is_nan()) => f64::INFINITY,
        _ => strays.into_iter().fold(0.0, f64::max),
    };
    Real::derived(value, error(value), &[(x, slope, stray + error(slope))], dtype)
}

/// A value and its derivative.
fn function(name: &str, x: f64) -> (f64, f64) {
    let sigmoid = |x: f64| 1.0 / (1.0 + (-x).exp());
    match name {
        "neg" => (-x, -1.0),
        "abs" => (x.abs(), if x == 0.0 { 0.0 } else { x.signum() }),
        "relu" => (if x < 0.0 { 0.0 } else { x }, f64::from(x > 0.0)),
        "floor" => (x.floor(), 0.0),
        "sqrt" => (x.sqrt(), 0.5 / x.sqrt()),
        "cbrt" => (x.cbrt(), x.cbrt().powi(-2) / 3.0),
        "ln" => (x.ln(), 1.0 / x),
        "exp" => (x.exp(), x.exp()),
        "sin" => (x.sin(), x.cos()),
        "atan" => (x.atan(), x.hypot(1.0).recip().powi(2)),
        "tanh" => (x.tanh(), x.cosh().recip().powi(2)),
        "sigmoid" => (sigmoid(x), sigmoid(x) * sigmoid(-x)),
        "silu" => (x * sigmoid(x), sigmoid(x) * (1.0 + x * sigmoid(-x))),
        _ => panic!("no function `{name}`"),
    }
}

/// The maximum or minimum, which is `best`. Ties share the slope evenly, and near ties in any way.
pub(crate) fn extreme(best: Real, values: &[Real], dtype: DType) -> Real {
    let rivals: Vec<Real> = values.iter().copied().filter(|x| x.is_near(best)).collect();
    let is_settled = rivals.len() == 1 || rivals.iter().all(|x| x.error == 0.0);
    let share = |&x| (x, 1.0 / rivals.len() as f64, f64::from(!is_settled));
    Real::derived(best.value, 0.0, &rivals.iter().map(share).collect::<Vec<_>>(), dtype)
}

pub(crate) fn sum(terms: &[Real], dtype: DType) -> Real {
    let gross: f64 = terms.iter().map(|x| x.value.abs()).sum();
    let count = terms.len() as f64;
    let error = match gross > dtype.greatest() {
        true => f64::INFINITY,
        false => count.min(ROUNDINGS_IN_A_SUM) * dtype.epsilon() * gross + count * dtype.least(),
    };
    let partials: Vec<_> = terms.iter().map(|&x| (x, 1.0, 0.0)).collect();
    Real::derived(terms.iter().fold(0.0, |total, x| total + x.value), error, &partials, dtype)
}

pub(crate) fn product(factors: &[Real], dtype: DType) -> Real {
    /// For each item, the product of all the others.
    fn others(items: impl DoubleEndedIterator<Item = f64> + Clone) -> Vec<f64> {
        let running = |product: &mut f64, x| Some(std::mem::replace(product, *product * x));
        let after: Vec<f64> = items.clone().rev().scan(1.0, running).collect();
        items.scan(1.0, running).zip(after.iter().rev()).map(|(a, b)| a * b).collect()
    }
    let ulps = 4.0 * factors.len() as f64 * dtype.epsilon();
    // In some order, the small factors come first and underflow, or the large ones overflow.
    let growth: f64 = factors.iter().map(|x| (x.value.abs() + x.error).max(1.0)).product();
    let underflow = if growth > dtype.greatest() { f64::INFINITY } else { growth * dtype.least() };
    let slopes = others(factors.iter().map(|x| x.value));
    let steepest = others(factors.iter().map(|x| x.value.abs() + x.error));
    let partials: Vec<_> = (0..factors.len())
        .map(|at| (factors[at], slopes[at], steepest[at] * (1.0 + ulps) - slopes[at].abs()))
        .collect();
    let value: f64 = factors.iter().map(|x| x.value).product();
    Real::derived(value, ulps * value.abs() + underflow, &partials, dtype)
}

/// An error that all terms share does not change the slopes, and neither does one in a term that
/// is far ahead of the rest.
pub(crate) fn logsumexp(terms: &[Real], dtype: DType) -> Real {
    let Some(top) = (0..terms.len()).max_by(|&a, &b| terms[a].value.total_cmp(&terms[b].value))
    else {
        return Real::constant(f64::NEG_INFINITY);
    };
    let weight_and_error = |at: usize| {
        let gap = terms[at].value - terms[top].value;
        let doubt = terms[at].error + terms[top].error - 4.0 * dtype.epsilon() * gap;
        (gap.exp(), if at == top { 0.0 } else { ((gap + doubt).exp() - gap.exp()).min(1e9) })
    };
    let weights: Vec<_> = (0..terms.len()).map(weight_and_error).collect();
    let (total, doubt) = weights.iter().fold((0.0, 0.0), |sum, w| (sum.0 + w.0, sum.1 + w.1));
    let ulps = ROUNDINGS_IN_A_SUM * dtype.epsilon();
    let partial = |(&x, &(weight, error)): (&Real, &(f64, f64))| {
        let share = weight / total;
        (x, share, ((error + share * doubt) / (total - doubt).max(1.0)).min(1.0) + ulps * share)
    };
    let partials: Vec<_> = terms.iter().zip(&weights).map(partial).collect();
    Real::derived(terms[top].value + total.ln(), ulps, &partials, dtype)
}
