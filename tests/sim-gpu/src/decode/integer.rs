//! Integer arithmetic and comparisons. Every width is computed in 64 bits.

use super::opcode::Opcode;
use super::{Decoder, float, lanewise, unknown};
use crate::machine::kernel::{Action, Operation, Register, ZERO};
use crate::ptx::{Operand, Result, Type};

/// An integer type, in a form that needs no branches.
#[derive(Clone, Copy)]
pub struct Width {
    pub bits: u32,
    pub mask: u64,
    /// The sign bit, or zero if there is none.
    pub sign: u64,
}

impl Width {
    pub fn of(kind: Type) -> Self {
        let bits = kind.bits();
        let sign = u64::from(matches!(kind, Type::Signed(_))) << (bits - 1);
        Width { bits, mask: u64::MAX >> (64 - bits), sign }
    }

    /// The value in all 64 bits.
    pub fn extend(self, value: u64) -> u64 {
        self.key(value).wrapping_sub(self.sign)
    }

    /// An unsigned number that sorts as the value does.
    pub fn key(self, value: u64) -> u64 {
        (value & self.mask) ^ self.sign
    }

    pub fn value(self, value: u64) -> i128 {
        i128::from(self.key(value)) - i128::from(self.sign)
    }

    pub fn saturate(self, value: i128) -> u64 {
        value.clamp(-i128::from(self.sign), i128::from(self.mask - self.sign)) as u64
    }

    pub fn min(self, a: u64, b: u64) -> u64 {
        if self.key(a) < self.key(b) { a } else { b }
    }

    pub fn max(self, a: u64, b: u64) -> u64 {
        if self.key(a) > self.key(b) { a } else { b }
    }
}

impl<'a> Decoder<'a> {
    pub(super) fn integer(&mut self, opcode: &mut Opcode, operands: &[Operand<'a>]) -> Result {
        let kind = opcode.next_type()?;
        let width = Width::of(kind);
        let (result, sources) = self.signature(operands, kind)?;
        let carries_out = opcode.flag("cc");
        if carries_out || matches!(opcode.name, "addc" | "subc" | "madc") {
            return self.with_carry(opcode, width, result, &sources, carries_out);
        }
        let operation = match opcode.name {
            "add" => lanewise(|[a, b, ..]| a.wrapping_add(b)),
            "sub" => lanewise(|[a, b, ..]| a.wrapping_sub(b)),
            "mul" | "mad" => multiply_add(opcode, width)?,
            "neg" => lanewise(|[a, ..]| a.wrapping_neg()),
            "abs" => lanewise(move |[a, ..]| (width.extend(a) as i64).unsigned_abs()),
            "min" => lanewise(move |[a, b, ..]| width.min(a, b)),
            "max" => lanewise(move |[a, b, ..]| width.max(a, b)),
            "div" => divide(width, u64::checked_div, i64::wrapping_div),
            "rem" => divide(width, u64::checked_rem, i64::wrapping_rem),
            _ => return unknown(),
        };
        self.compute(result, &sources, operation);
        Ok(())
    }

    fn with_carry(
        &mut self,
        opcode: &mut Opcode,
        width: Width,
        result: Register,
        sources: &[Register],
        carries_out: bool,
    ) -> Result {
        let (a, b) = match (opcode.name, sources) {
            ("add" | "addc" | "sub" | "subc", &[a, b]) => (a, b),
            ("mad" | "madc", &[a, b, c]) => {
                (self.temporary(&[a, b], multiply_add(opcode, width)?), c)
            }
            _ => return unknown(),
        };
        let carry = self.carry();
        let sources = [a, b, if opcode.name.ends_with('c') { carry } else { ZERO }];
        let subtracts = opcode.name.starts_with("sub");
        let exact = move |[a, b, carry, _]: [u64; 4]| {
            let (a, b) =
                (i128::from(a & width.mask), i128::from(b & width.mask) + i128::from(carry & 1));
            if subtracts { a - b } else { a + b }
        };
        let source = self.temporary(&sources, lanewise(move |values| exact(values) as u64));
        if carries_out {
            self.compute(
                carry,
                &sources,
                lanewise(move |values| (exact(values) >> width.bits) as u64),
            );
        }
        self.emit(Action::Move { result, source });
        Ok(())
    }

    fn carry(&mut self) -> Register {
        let register = self.carry.unwrap_or_else(|| self.new_register());
        *self.carry.insert(register)
    }

    /// `setp`, and `set`, whose true is all ones or 1.0.
    pub(super) fn compare(&mut self, opcode: &mut Opcode, operands: &[Operand<'a>]) -> Result {
        let truth = match (opcode.name == "set").then(|| opcode.next_type()).transpose()? {
            None => None,
            Some(Type::F32) => Some(u64::from(1f32.to_bits())),
            Some(Type::Signed(_) | Type::Unsigned(_)) => Some(u64::MAX),
            Some(_) => return unknown(),
        };
        let kind = opcode.next_type()?;
        let Some(outcomes) = opcode.take(Outcomes::named) else { return unknown() };
        let [result, a, b, rest @ ..] = operands else { return unknown() };
        let mut sources = [self.typed_source(a, kind)?, self.typed_source(b, kind)?];
        if opcode.flag("ftz") {
            sources = sources.map(|source| self.flushed(source, kind));
        }
        let width = Width::of(kind);
        let mut operation = match kind {
            Type::F32 => float::compare::<f32>(outcomes),
            Type::F64 => float::compare::<f64>(outcomes),
            Type::F16 | Type::Bf16 => return unknown(),
            _ => lanewise(move |[a, b, ..]| outcomes.holds(width.key(a), width.key(b))),
        };
        if let (Some(logic), [other]) = (opcode.one_of(&["and", "or", "xor"]), rest) {
            sources = [self.temporary(&sources, operation), self.source(other)?];
            operation = super::bits::logic(logic);
        }
        if let Some(truth) = truth {
            sources[0] = self.temporary(&sources, operation);
            operation = lanewise(move |[a, ..]| (a & 1) * truth);
        }
        let result = self.register(result)?;
        self.compute(result, &sources, operation);
        Ok(())
    }
}

/// `mul` has no third source, and so adds zero.
fn multiply_add(opcode: &mut Opcode, width: Width) -> Result<Operation> {
    let product = move |a, b| width.extend(a).wrapping_mul(width.extend(b));
    Ok(match opcode.one_of(&["lo", "hi", "wide"]) {
        Some("lo") => lanewise(|[a, b, c, _]| a.wrapping_mul(b).wrapping_add(c)),
        Some("wide") => lanewise(move |[a, b, c, _]| product(a, b).wrapping_add(c)),
        Some(_) if width.bits < 64 => {
            lanewise(move |[a, b, c, _]| (product(a, b) >> width.bits).wrapping_add(c))
        }
        Some(_) => lanewise(move |[a, b, c, _]| {
            ((width.value(a).wrapping_mul(width.value(b)) >> 64) as u64).wrapping_add(c)
        }),
        None => return unknown(),
    })
}

/// PTX leaves the result for a zero divisor open. All ones shows up a kernel that counts on 0.
fn divide(
    width: Width,
    unsigned: impl Fn(u64, u64) -> Option<u64> + Send + Sync + Copy + 'static,
    signed: impl Fn(i64, i64) -> i64 + Send + Sync + Copy + 'static,
) -> Operation {
    lanewise(move |[a, b, ..]| {
        let (a, b) = (width.extend(a), width.extend(b));
        if width.sign == 0 || b == 0 {
            unsigned(a, b).unwrap_or(u64::MAX)
        } else {
            signed(a as i64, b as i64) as u64
        }
    })
}

/// The orders of two values for which a comparison is true.
#[derive(Clone, Copy)]
pub struct Outcomes {
    less: bool,
    equal: bool,
    greater: bool,
    unordered: bool,
}

impl Outcomes {
    fn named(name: &str) -> Option<Self> {
        let (less, equal, greater) = match name.trim_end_matches('u') {
            "eq" => (false, true, false),
            "ne" => (true, false, true),
            "lt" | "lo" => (true, false, false),
            "le" | "ls" => (true, true, false),
            "gt" | "hi" => (false, false, true),
            "ge" | "hs" => (false, true, true),
            "num" => (true, true, true),
            "nan" => (false, false, false),
            _ => return None,
        };
        Some(Outcomes { less, equal, greater, unordered: name.ends_with('u') || name == "nan" })
    }

    pub fn holds<T: PartialOrd>(self, a: T, b: T) -> u64 {
        let (less, equal, greater) = (a < b, a == b, a > b);
        let ordered = (self.less & less) | (self.equal & equal) | (self.greater & greater);
        u64::from(ordered | (self.unordered & !(less | equal | greater)))
    }
}
