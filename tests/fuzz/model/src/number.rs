//! Arithmetic on single values of any dtype.

use crate::DType;
use crate::real::{self, Real};

/// One element.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    /// A float.
    Float(Real),
    /// An integer, or a `bool` as 0 or 1.
    Int(i64),
}

use Value::{Float, Int};

impl Value {
    /// As a float. An integer is a constant.
    pub fn real(self) -> Real {
        match self {
            Float(real) => real,
            Int(value) => Real::constant(value as f64),
        }
    }

    pub(crate) fn as_i64(self) -> i64 {
        let Int(value) = self else { panic!("{self:?} is no integer") };
        value
    }

    /// Rust's `as`.
    pub fn cast(self, dtype: DType) -> Self {
        match (self, dtype) {
            _ if dtype.is_float() => Float(self.real().rounded(dtype)),
            (Int(int), DType::I32) => Int((int as i32).into()),
            (Int(int), DType::U8) => Int((int as u8).into()),
            (Int(_), _) => self,
            (Float(x), DType::I32) => Int((x.value as i32).into()),
            (Float(x), DType::U8) => Int((x.value as u8).into()),
            (Float(x), _) => Int(x.value as i64),
        }
    }
}

pub(crate) fn call(name: &str, arguments: &[Value], dtype: DType) -> Value {
    let order = || match *arguments {
        [Int(a), Int(b)] => Some(a.cmp(&b)),
        _ => arguments[0].real().value.partial_cmp(&arguments[1].real().value),
    };
    let truth = |holds: fn(std::cmp::Ordering) -> bool| Int(order().is_some_and(holds).into());
    let integer = |value| Int(value).cast(dtype);
    match (name, arguments) {
        ("<", _) => truth(|order| order.is_lt()),
        ("<=", _) => truth(|order| order.is_le()),
        (">", _) => truth(|order| order.is_gt()),
        (">=", _) => truth(|order| order.is_ge()),
        ("==", _) => truth(|order| order.is_eq()),
        ("!=", _) => Int(order().is_none_or(|order| order.is_ne()).into()),
        ("min" | "max", _) => reduce(name, arguments, dtype),
        ("+", &[Int(a), Int(b)]) => integer(a.wrapping_add(b)),
        ("-", &[Int(a), Int(b)]) => integer(a.wrapping_sub(b)),
        ("*", &[Int(a), Int(b)]) => integer(a.wrapping_mul(b)),
        ("&", &[Int(a), Int(b)]) => Int(a & b),
        ("|", &[Int(a), Int(b)]) => Int(a | b),
        ("^", &[Int(a), Int(b)]) => Int(a ^ b),
        ("!", &[Int(a)]) => integer(if dtype == DType::Bool { 1 - a } else { !a }),
        ("<<", &[Int(a), Int(n)]) => integer(if (0..64).contains(&n) { a << n } else { 0 }),
        (">>", &[Int(a), Int(n)]) => Int(a >> if (0..64).contains(&n) { n } else { 63 }),
        ("/" | "%" | "div_euclid" | "rem_euclid", &[Int(_), Int(0)]) => Int(0),
        ("div_euclid", &[Int(a), Int(b)]) => integer(a.wrapping_div_euclid(b)),
        ("rem_euclid", &[Int(a), Int(b)]) => integer(a.wrapping_rem_euclid(b)),
        ("/", &[Int(a), Int(b)]) => integer(a.wrapping_div(b)),
        ("%", &[Int(a), Int(b)]) => integer(a.wrapping_rem(b)),
        ("neg", &[Int(a)]) => integer(a.wrapping_neg()),
        (_, &[Float(a), Float(b)]) => Float(real::binary(name, a, b, dtype.compute())),
        (_, &[Float(x)]) => Float(real::unary(name, x, dtype.compute())),
        _ => panic!("no `{name}` of {arguments:?}"),
    }
}

/// The place of the first NaN, or else of the first extreme.
fn first_extreme(name: &str, values: &[Value]) -> usize {
    let beats =
        |a, b| call(if name.ends_with("max") { ">" } else { "<" }, &[a, b], DType::Bool) == Int(1);
    let best = (0..values.len())
        .reduce(|best, at| if beats(values[at], values[best]) { at } else { best });
    values.iter().position(|x| x.real().value.is_nan()).or(best).expect("there is a value")
}

/// Whether rounding may change which place an `argmax` or `argmin` finds.
pub(crate) fn is_close_call(name: &str, values: &[Value]) -> bool {
    let at = first_extreme(name, values);
    let best = values[at].real();
    let mut others = values[..at].iter().chain(&values[at + 1..]).map(|x| x.real());
    others.any(|x| x.is_near(best) && x.error + best.error > 0.0)
}

pub(crate) fn reduce(name: &str, values: &[Value], dtype: DType) -> Value {
    let reals = || values.iter().map(|value| value.real()).collect::<Vec<_>>();
    let (count, dtype) = (Real::constant(values.len() as f64), dtype.compute());
    let square = |x| call("*", &[x, x], dtype);
    match name {
        "any" => Int(values.contains(&Int(1)).into()),
        "all" => Int((!values.contains(&Int(0))).into()),
        "max" | "min" => match values[first_extreme(name, values)] {
            Float(best) => Float(real::extreme(best, &reals(), dtype)),
            best => best,
        },
        "argmax" | "argmin" => Int(first_extreme(name, values) as i64),
        "sum" if dtype.is_float() => Float(real::sum(&reals(), dtype)),
        "sum" => Int(values.iter().fold(0, |total, value| total.wrapping_add(value.as_i64()))),
        "prod" => Float(real::product(&reals(), dtype)),
        "mean" => Float(real::binary("/", real::sum(&reals(), dtype), count, dtype)),
        "logsumexp" => Float(real::logsumexp(&reals(), dtype)),
        "var" => {
            let mean = reduce("mean", values, dtype);
            let distances = values.iter().map(|&x| call("-", &[x, mean], dtype));
            reduce("mean", &distances.map(square).collect::<Vec<_>>(), dtype)
        }
        "std" => call("sqrt", &[reduce("var", values, dtype)], dtype),
        "norm" => {
            let squares: Vec<_> = values.iter().copied().map(square).collect();
            call("sqrt", &[reduce("sum", &squares, dtype)], dtype)
        }
        _ => panic!("no reduction `{name}`"),
    }
}
