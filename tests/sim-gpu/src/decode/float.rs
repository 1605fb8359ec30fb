//! Arithmetic in `f32` and `f64`. An `.approx` instruction gives the nearest value.

use super::integer::Outcomes;
use super::opcode::Opcode;
use super::rounding::{Float, Rounding, two_sum};
use super::{Decoder, lanewise, unknown};
use crate::machine::kernel::{Operation, Register};
use crate::ptx::{Operand, Result, Type};

impl<'a> Decoder<'a> {
    pub(super) fn float(&mut self, opcode: &mut Opcode, operands: &[Operand<'a>]) -> Result {
        let kind = opcode.next_type()?;
        let (result, mut sources) = self.signature(operands, kind)?;
        let flushes = opcode.flag("ftz");
        if flushes {
            sources = sources.into_iter().map(|source| self.flushed(source, kind)).collect();
        }
        let operation = match kind {
            Type::F32 => operation::<f32>(opcode)?,
            Type::F64 if flushes && opcode.flag("approx") => high_word_estimate(opcode.name)?,
            Type::F64 => operation::<f64>(opcode)?,
            _ => return unknown(),
        };
        self.compute(result, &sources, operation);
        self.limit(result, kind, flushes, opcode.flag("sat"))
    }

    /// A copy of `source` whose subnormals are zero.
    pub(super) fn flushed(&mut self, source: Register, kind: Type) -> Register {
        self.temporary(&[source], flush_operation(kind))
    }

    /// Applies `.ftz` and `.sat` to a result.
    pub(super) fn limit(
        &mut self,
        result: Register,
        kind: Type,
        flush: bool,
        saturate: bool,
    ) -> Result {
        if flush {
            self.compute(result, &[result], flush_operation(kind));
        }
        match kind {
            _ if !saturate => {}
            Type::F32 => self.compute(result, &[result], unit_interval::<f32>()),
            Type::F64 => self.compute(result, &[result], unit_interval::<f64>()),
            _ => return unknown(),
        }
        Ok(())
    }
}

fn arithmetic<F: Float>(
    operation: impl Fn(F, F, F) -> F + Send + Sync + Copy + 'static,
) -> Operation {
    lanewise(move |[a, b, c, _]| operation(F::read(a), F::read(b), F::read(c)).write())
}

fn operation<F: Float>(opcode: &mut Opcode) -> Result<Operation> {
    let rounding = opcode.take(Rounding::named).unwrap_or(Rounding::Nearest);
    if rounding != Rounding::Nearest {
        return directed::<F>(opcode.name, rounding);
    }
    let estimate =
        |function: fn(f64) -> f64| arithmetic(move |a: F, _, _| F::narrow(function(a.widen())));
    opcode.ignore(&["approx", "full"]);
    Ok(match opcode.name {
        "add" => arithmetic(|a: F, b, _| a + b),
        "sub" => arithmetic(|a: F, b, _| a - b),
        "mul" => arithmetic(|a: F, b, _| a * b),
        "div" => arithmetic(|a: F, b, _| a / b),
        "fma" | "mad" => arithmetic(F::fused),
        "rcp" => arithmetic(|a: F, _, _| F::narrow(1.0) / a),
        "sqrt" => arithmetic(|a: F, _, _| a.root()),
        "rsqrt" => arithmetic(|a: F, _, _| F::narrow(a.widen().sqrt().recip())),
        "ex2" => estimate(f64::exp2),
        "lg2" => estimate(f64::log2),
        "sin" => estimate(f64::sin),
        "cos" => estimate(f64::cos),
        "tanh" => estimate(f64::tanh),
        "neg" => lanewise(|[a, ..]| a ^ F::SIGN),
        "abs" => lanewise(|[a, ..]| a & !F::SIGN),
        "copysign" => lanewise(|[a, b, ..]| a & F::SIGN | b & !F::SIGN),
        "min" | "max" => extreme::<F>(opcode.name == "max", opcode.flag("NaN")),
        "testp" => classify::<F>(opcode)?,
        _ => return unknown(),
    })
}

/// Rounds by the sign of the exact error, which in `f64` is lost where a product underflows.
fn directed<F: Float>(name: &str, rounding: Rounding) -> Result<Operation> {
    let round = move |(value, error): (f64, f64), operands: [f64; 3]| {
        let overflowed = value.is_infinite() && operands.iter().all(|operand| operand.is_finite());
        rounding.apply::<F>(value, if overflowed { -value } else { error })
    };
    let fused = move |a: f64, b: f64, c: f64| {
        let product = a * b;
        let (low, lowest) = two_sum(c, a.mul_add(b, -product));
        let (high, middle) = two_sum(product, low);
        // Rounding down, terms that cancel give -0, so the sum is taken of their negatives.
        let value = if rounding == Rounding::Down { -a.mul_add(-b, -c) } else { a.mul_add(b, c) };
        round((value, (high - value) + middle + lowest), [a, b, c])
    };
    let neutral = if rounding == Rounding::Down { 0.0 } else { -0.0 };
    let quotient = move |a: f64, b: f64| {
        let value = a / b;
        round((value, value.mul_add(-b, a) / b), [a, b, b.recip()])
    };
    Ok(match name {
        "add" => arithmetic(move |a: F, b, _| fused(a.widen(), 1.0, b.widen())),
        "sub" => arithmetic(move |a: F, b, _| fused(a.widen(), 1.0, -b.widen())),
        "mul" => arithmetic(move |a: F, b, _| fused(a.widen(), b.widen(), neutral)),
        "fma" | "mad" => arithmetic(move |a: F, b, c| fused(a.widen(), b.widen(), c.widen())),
        "div" => arithmetic(move |a: F, b, _| quotient(a.widen(), b.widen())),
        "rcp" => arithmetic(move |a: F, _, _| quotient(1.0, a.widen())),
        "sqrt" => arithmetic(move |a: F, _, _| {
            let root = a.widen().sqrt();
            rounding.apply(root, root.mul_add(-root, a.widen()) / (2.0 * root))
        }),
        _ => return unknown(),
    })
}

/// The seeds of CUDA's `f64` functions, which read and write the high 32 bits only.
fn high_word_estimate(name: &str) -> Result<Operation> {
    const HIGH: u64 = u64::MAX << 32;
    let root = match name {
        "rcp" => false,
        "rsqrt" => true,
        _ => return unknown(),
    };
    Ok(lanewise(move |[a, ..]| {
        let a = if f64::read(a).is_nan() { f64::NAN } else { f64::read(a & HIGH) };
        (if root { a.sqrt() } else { a }).recip().write() & HIGH
    }))
}

fn extreme<F: Float>(greatest: bool, passes_nan: bool) -> Operation {
    arithmetic(move |a: F, b, _| {
        let a_is_less = (a < b) | ((a == b) & (a.bits() & F::SIGN != 0));
        let takes_a = match (a.is_number(), b.is_number()) {
            (true, true) => a_is_less != greatest,
            (a_is_number, _) => a_is_number != passes_nan,
        };
        if takes_a { a } else { b }
    })
}

fn classify<F: Float>(opcode: &mut Opcode) -> Result<Operation> {
    let test = opcode.take::<fn(f64) -> bool>(|name| match name {
        "finite" => Some(f64::is_finite),
        "infinite" => Some(f64::is_infinite),
        "number" => Some(|a| !a.is_nan()),
        "notanumber" => Some(f64::is_nan),
        _ => None,
    });
    let Some(test) = test else { return unknown() };
    Ok(lanewise(move |[a, ..]| test(F::read(a).widen()).into()))
}

pub fn compare<F: Float>(outcomes: Outcomes) -> Operation {
    lanewise(move |[a, b, ..]| outcomes.holds(F::read(a), F::read(b)))
}

pub fn flush<F: Float>(value: u64) -> u64 {
    let subnormal = F::read(value & !F::SIGN) < F::narrow(F::SMALLEST_NORMAL);
    if subnormal { value & F::SIGN } else { value }
}

fn flush_operation(kind: Type) -> Operation {
    match kind {
        Type::F64 => lanewise(|[a, ..]| flush::<f64>(a)),
        _ => lanewise(|[a, ..]| flush::<f32>(a)),
    }
}

fn unit_interval<F: Float>() -> Operation {
    arithmetic(|a: F, _, _| F::narrow(if a.widen() > 0.0 { a.widen().min(1.0) } else { 0.0 }))
}
