//! Arithmetic on single values. A float carries its slope along one direction.

use crate::DType;

/// One element.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    /// A float and its slope.
    Float(f64, f64),
    /// An integer, or a `bool` as 0 or 1.
    Int(i64),
}

use Value::{Float, Int};

impl Value {
    /// The value, without its slope.
    pub fn as_f64(self) -> f64 {
        match self {
            Float(value, _) => value,
            Int(value) => value as f64,
        }
    }

    /// The slope; 0 for an integer.
    pub fn slope(self) -> f64 {
        if let Float(_, slope) = self { slope } else { 0.0 }
    }

    pub(crate) fn as_i64(self) -> i64 {
        let Int(value) = self else { panic!("{self:?} is no integer") };
        value
    }

    /// Rust's `as`.
    pub(crate) fn cast(self, dtype: DType) -> Self {
        let value = self.as_f64();
        match (self, dtype) {
            (_, DType::F16) => Float(half::f16::from_f32(value as f32).into(), self.slope()),
            (_, DType::F32) => Float((value as f32).into(), self.slope()),
            (_, DType::F64) => Float(value, self.slope()),
            (Int(int), DType::I32) => Int((int as i32).into()),
            (Int(int), DType::U8) => Int((int as u8).into()),
            (Int(_), _) => self,
            (Float(..), DType::I32) => Int((value as i32).into()),
            (Float(..), DType::U8) => Int((value as u8).into()),
            (Float(..), _) => Int(value as i64),
        }
    }

    /// Rounds as an operation in this dtype does.
    pub(crate) fn computed_in(self, dtype: DType) -> Self {
        self.cast(if dtype == DType::F16 { DType::F32 } else { dtype })
    }
}

pub(crate) fn call(name: &str, arguments: &[Value], dtype: DType) -> Value {
    let order = || match *arguments {
        [Int(a), Int(b)] => Some(a.cmp(&b)),
        _ => arguments[0].as_f64().partial_cmp(&arguments[1].as_f64()),
    };
    let truth = |holds: fn(std::cmp::Ordering) -> bool| Int(order().is_some_and(holds).into());
    let result = match (name, arguments) {
        ("<", _) => return truth(|order| order.is_lt()),
        ("<=", _) => return truth(|order| order.is_le()),
        (">", _) => return truth(|order| order.is_gt()),
        (">=", _) => return truth(|order| order.is_ge()),
        ("==", _) => return truth(|order| order.is_eq()),
        ("!=", _) => return Int(order().is_none_or(|order| order.is_ne()).into()),
        ("min" | "max", _) => return extreme(name, arguments),
        ("+", &[Int(a), Int(b)]) => Int(a.wrapping_add(b)),
        ("-", &[Int(a), Int(b)]) => Int(a.wrapping_sub(b)),
        ("*", &[Int(a), Int(b)]) => Int(a.wrapping_mul(b)),
        ("/" | "%", &[Int(_), Int(0)]) => Int(0),
        ("/", &[Int(a), Int(b)]) => Int(a.wrapping_div(b)),
        ("%", &[Int(a), Int(b)]) => Int(a.wrapping_rem(b)),
        ("+", &[Float(a, da), Float(b, db)]) => Float(a + b, da + db),
        ("-", &[Float(a, da), Float(b, db)]) => Float(a - b, da - db),
        ("*", &[Float(a, da), Float(b, db)]) => Float(a * b, da * b + a * db),
        ("/", &[Float(a, da), Float(b, db)]) => Float(a / b, (da - a / b * db) / b),
        (_, &[Float(x, dx)]) => {
            let (y, slope) = function(name, x);
            Float(y, dx * slope)
        }
        _ => panic!("no `{name}` of {arguments:?}"),
    };
    result.computed_in(dtype)
}

/// A value and its derivative.
fn function(name: &str, x: f64) -> (f64, f64) {
    let sigmoid = || 1.0 / (1.0 + (-x).exp());
    match name {
        "neg" => (-x, -1.0),
        "abs" => (x.abs(), if x == 0.0 { 0.0 } else { x.signum() }),
        "relu" => (if x < 0.0 { 0.0 } else { x }, f64::from(x > 0.0)),
        "floor" => (x.floor(), 0.0),
        "detach" => (x, 0.0),
        "sqrt" => (x.sqrt(), 0.5 / x.sqrt()),
        "ln" => (x.ln(), 1.0 / x),
        "exp" => (x.exp(), x.exp()),
        "sin" => (x.sin(), x.cos()),
        "tanh" => (x.tanh(), 1.0 - x.tanh().powi(2)),
        "sigmoid" => (sigmoid(), sigmoid() * (1.0 - sigmoid())),
        _ => panic!("no function `{name}`"),
    }
}

/// The place of the first NaN, or else of the first extreme.
fn first_extreme(name: &str, values: &[Value]) -> usize {
    let beats =
        |a, b| call(if name.ends_with("max") { ">" } else { "<" }, &[a, b], DType::Bool) == Int(1);
    let best = (0..values.len())
        .reduce(|best, at| if beats(values[at], values[best]) { at } else { best });
    values.iter().position(|value| value.as_f64().is_nan()).or(best).expect("there is a value")
}

/// Ties share the slope evenly.
fn extreme(name: &str, values: &[Value]) -> Value {
    let best = values[first_extreme(name, values)];
    let Float(best, _) = best else { return best };
    let ties: Vec<f64> = values.iter().filter(|v| v.as_f64() == best).map(|v| v.slope()).collect();
    Float(best, ties.iter().sum::<f64>() / ties.len() as f64)
}

pub(crate) fn reduce(name: &str, values: &[Value], dtype: DType) -> Value {
    let (wide, zero, one) = match dtype.is_float() {
        true => (DType::F64, Float(0.0, 0.0), Float(1.0, 0.0)),
        false => (DType::I64, Int(0), Int(1)),
    };
    let fold = |name, start, values: &[Value]| {
        values.iter().fold(start, |total, &value| call(name, &[total, value], wide))
    };
    let result = match name {
        "any" => return Int(values.contains(&Int(1)).into()),
        "all" => return Int((!values.contains(&Int(0))).into()),
        "max" | "min" => return extreme(name, values),
        "argmax" | "argmin" => return Int(first_extreme(name, values) as i64),
        "sum" if !dtype.is_float() => return fold("+", zero, values),
        "sum" => fold("+", zero, values),
        "prod" => fold("*", one, values),
        "mean" => call("/", &[fold("+", zero, values), Float(values.len() as f64, 0.0)], wide),
        "logsumexp" => {
            let top = values.iter().map(|value| value.as_f64()).fold(f64::NEG_INFINITY, f64::max);
            let top = Float(if top.is_finite() { top } else { 0.0 }, 0.0);
            let term = |&value| call("exp", &[call("-", &[value, top], wide)], wide);
            let total = fold("+", zero, &values.iter().map(term).collect::<Vec<_>>());
            call("+", &[call("ln", &[total], wide), top], wide)
        }
        _ => panic!("no reduction `{name}`"),
    };
    result.computed_in(dtype)
}
