//! `cvt`. A conversion that involves a float goes by way of `f64`, which holds every float exactly.

use super::integer::Width;
use super::opcode::Opcode;
use super::rounding::{Float, Half, Rounding};
use super::{Decoder, lanewise, unknown};
use crate::machine::kernel::{Operation, Register};
use crate::ptx::{Operand, Result, Type};

impl<'a> Decoder<'a> {
    pub(super) fn convert(&mut self, opcode: &mut Opcode, operands: &[Operand<'a>]) -> Result {
        let rounding = opcode.take(Rounding::named).unwrap_or(Rounding::Nearest);
        if let Some(pair) = opcode.one_of(&["f16x2", "bf16x2"]) {
            let to = if pair == "f16x2" { Type::F16 } else { Type::Bf16 };
            let from = opcode.next_type()?;
            let (result, mut sources) = self.signature(operands, from)?;
            for source in &mut sources {
                let wide = self.widened(*source, from);
                *source = self.temporary(&[wide], narrow(to, rounding));
            }
            self.compute(result, &sources, lanewise(|[high, low, ..]| high << 16 | low));
            return Ok(());
        }

        let (to, from) = (opcode.next_type()?, opcode.next_type()?);
        let whole = opcode.take(|name| Rounding::named(name.strip_suffix('i')?));
        let (flushes, saturates) = (opcode.flag("ftz"), opcode.flag("sat"));
        let (result, sources) = self.signature(operands, from)?;
        let [mut source] = sources[..] else { return unknown() };
        if flushes && from == Type::F32 {
            source = self.flushed(source, from);
        }
        if from.is_float() {
            source = self.widened(source, from);
        }
        if let Some(whole) = whole {
            let round = lanewise(move |[a, ..]| whole.to_whole(f64::read(a)).bits());
            source = self.temporary(&[source], round);
        }
        let (to_width, from_width) = (Width::of(to), Width::of(from));
        let operation = match (from.is_float(), to.is_float()) {
            (true, true) => narrow(to, rounding),
            (true, false) => to_integer(to_width, from),
            (false, true) if to == Type::F64 => lanewise(move |[a, ..]| {
                let (value, error) = integer_as_float(from_width, a);
                rounding.apply::<f64>(value, error).bits()
            }),
            (false, true) => {
                source = self
                    .temporary(&[source], lanewise(move |[a, ..]| rounded_to_odd(from_width, a)));
                narrow(to, rounding)
            }
            (false, false) if saturates => {
                lanewise(move |[a, ..]| to_width.saturate(from_width.value(a)))
            }
            (false, false) => lanewise(move |[a, ..]| to_width.extend(from_width.extend(a))),
        };
        self.compute(result, &[source], operation);
        self.limit(result, to, flushes && to == Type::F32, saturates && to.is_float())
    }

    fn widened(&mut self, source: Register, from: Type) -> Register {
        let operation = match from {
            Type::F16 => lanewise(|[a, ..]| Half::F16.widen(a).bits()),
            Type::Bf16 => lanewise(|[a, ..]| Half::BF16.widen(a).bits()),
            Type::F32 => lanewise(|[a, ..]| f32::read(a).widen().bits()),
            _ => return source,
        };
        self.temporary(&[source], operation)
    }
}

fn narrow(to: Type, rounding: Rounding) -> Operation {
    match to {
        Type::F16 => lanewise(move |[a, ..]| Half::F16.narrow(f64::read(a), rounding)),
        Type::Bf16 => lanewise(move |[a, ..]| Half::BF16.narrow(f64::read(a), rounding)),
        Type::F32 if rounding == Rounding::Nearest => {
            lanewise(|[a, ..]| f32::narrow(f64::read(a)).write())
        }
        Type::F32 => lanewise(move |[a, ..]| rounding.apply::<f32>(f64::read(a), 0.0).write()),
        _ => lanewise(|[a, ..]| a),
    }
}

fn to_integer(to: Width, from: Type) -> Operation {
    // Unlike Rust's `as`, a conversion with 64 bits on either side turns NaN into the top bit.
    let nan = if from == Type::F64 || to.bits == 64 { to.extend(1 << (to.bits - 1)) } else { 0 };
    let (least, greatest) = ((to.sign as i64).wrapping_neg(), to.mask - to.sign);
    lanewise(move |[a, ..]| match f64::read(a) {
        a if a.is_nan() => nan,
        a if a < 0.0 => (a as i64).max(least) as u64,
        a => (a as u64).min(greatest),
    })
}

/// The nearest `f64`, and what it lacks.
fn integer_as_float(from: Width, register: u64) -> (f64, f64) {
    let value = from.extend(register);
    let high = if from.sign == 0 { (value >> 32) as f64 } else { (value as i64 >> 32) as f64 };
    super::rounding::two_sum(high * 4_294_967_296.0, f64::from(value as u32))
}

/// An `f64` that is odd unless it is exact, so that rounding it again is as good as rounding once.
fn rounded_to_odd(from: Width, register: u64) -> u64 {
    let (value, error) = integer_as_float(from, register);
    Rounding::Zero.apply::<f64>(value, error).bits() | u64::from(error != 0.0)
}
