//! Instructions that move bits about without doing arithmetic on them.

use super::integer::Width;
use super::opcode::Opcode;
use super::{Decoder, lanewise, unknown};
use crate::machine::kernel::{Action, Operation};
use crate::ptx::{Operand, Result};

impl<'a> Decoder<'a> {
    pub(super) fn mov(&mut self, opcode: &mut Opcode, operands: &[Operand<'a>]) -> Result {
        let kind = opcode.next_type()?;
        match operands {
            [Operand::List(parts), whole] => {
                let whole = self.source(whole)?;
                for (index, part) in parts.iter().enumerate() {
                    let shift = index * kind.bits() as usize / parts.len();
                    let part = self.register(part)?;
                    self.compute(part, &[whole], lanewise(move |[a, ..]| a >> shift));
                }
            }
            [whole, Operand::List(parts)] => {
                let bits = kind.bits() / parts.len() as u32;
                let join =
                    move |whole: u64, part| whole.wrapping_shl(bits) | (part & low_bits(bits));
                let pack = lanewise(move |[a, b, c, d]| join(join(join(d, c), b), a));
                let parts: Vec<_> =
                    parts.iter().map(|part| self.source(part)).collect::<Result<_>>()?;
                let whole = self.register(whole)?;
                self.compute(whole, &parts, pack);
            }
            [result, source] => {
                let (result, source) = (self.register(result)?, self.typed_source(source, kind)?);
                self.emit(Action::Move { result, source });
            }
            _ => return unknown(),
        }
        Ok(())
    }

    pub(super) fn bits(&mut self, opcode: &mut Opcode, operands: &[Operand<'a>]) -> Result {
        let kind = opcode.next_type()?;
        let width = Width::of(kind);
        let Width { bits, mask, sign } = width;
        let (result, sources) = self.signature(operands, kind)?;
        let operation = match opcode.name {
            "not" => lanewise(|[a, ..]| !a),
            "cnot" => lanewise(move |[a, ..]| u64::from(a & mask == 0)),
            "selp" => lanewise(|[a, b, c, _]| if c & 1 == 1 { a } else { b }),
            "shl" => lanewise(|[a, b, ..]| a.unbounded_shl(b as u32)),
            "shr" if sign == 0 => lanewise(move |[a, b, ..]| (a & mask).unbounded_shr(b as u32)),
            "shr" => {
                lanewise(move |[a, b, ..]| (width.extend(a) as i64).unbounded_shr(b as u32) as u64)
            }
            "shf" => funnel_shift(opcode)?,
            "popc" => lanewise(move |[a, ..]| (a & mask).count_ones().into()),
            "clz" => lanewise(move |[a, ..]| ((a & mask).leading_zeros() + bits - 64).into()),
            "brev" => lanewise(move |[a, ..]| a.reverse_bits() >> (64 - bits)),
            "bfind" => highest_bit(width, opcode.flag("shiftamt")),
            "bfe" => {
                lanewise(move |[a, start, length, _]| extract(width, a, start as u8, length as u8))
            }
            "bfi" => lanewise(|[field, a, start, length]| {
                let start = u32::from(start as u8);
                let place = low_bits((length as u8).into()).unbounded_shl(start);
                (a & !place) | (field.unbounded_shl(start) & place)
            }),
            "prmt" => lanewise(|[a, b, selectors, _]| permute(pair(a, b), selectors)),
            "dp4a" => {
                let signs = [sign, Width::of(opcode.next_type()?).sign];
                lanewise(move |[a, b, c, _]| {
                    let byte = |side: usize, at: u32| match (
                        ([a, b][side] >> (8 * at)) as u8,
                        signs[side],
                    ) {
                        (byte, 0) => u64::from(byte),
                        (byte, _) => byte as i8 as u64,
                    };
                    (0..4)
                        .fold(c, |sum, at| sum.wrapping_add(byte(0, at).wrapping_mul(byte(1, at))))
                })
            }
            "lop3" => lanewise(|[a, b, c, table]| {
                let pick = |value: u64, wanted: u64| if wanted == 0 { !value } else { value };
                let rows = (0..8).filter(|row| table >> row & 1 == 1);
                rows.fold(0, |all, row| {
                    all | pick(a, row & 4) & pick(b, row & 2) & pick(c, row & 1)
                })
            }),
            name => logic(name),
        };
        self.compute(result, &sources, operation);
        Ok(())
    }
}

/// `and`, `or` or `xor`.
pub fn logic(name: &str) -> Operation {
    match name {
        "and" => lanewise(|[a, b, ..]| a & b),
        "or" => lanewise(|[a, b, ..]| a | b),
        _ => lanewise(|[a, b, ..]| a ^ b),
    }
}

fn low_bits(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

fn pair(low: u64, high: u64) -> u64 {
    high << 32 | low & low_bits(32)
}

fn funnel_shift(opcode: &mut Opcode) -> Result<Operation> {
    let (Some(side), Some(mode)) = (opcode.one_of(&["l", "r"]), opcode.one_of(&["wrap", "clamp"]))
    else {
        return unknown();
    };
    let (left, wraps) = (side == "l", mode == "wrap");
    Ok(lanewise(move |[low, high, count, _]| {
        let count = if wraps { count as u32 % 32 } else { (count as u32).min(32) };
        pair(low, high) >> if left { 32 - count } else { count }
    }))
}

fn highest_bit(width: Width, as_shift: bool) -> Operation {
    lanewise(move |[a, ..]| {
        let magnitude = if a & width.sign == 0 { a } else { !a } & width.mask;
        match magnitude.checked_ilog2() {
            Some(position) if as_shift => (width.bits - 1 - position).into(),
            Some(position) => position.into(),
            None => u64::MAX,
        }
    })
}

fn extract(width: Width, value: u64, start: u8, length: u8) -> u64 {
    let length = u32::from(length).min(64);
    let field = (width.value(value) >> start.min(64)) as u64 & low_bits(length);
    let negative = width.sign != 0 && length > 0 && field >> (length - 1) == 1;
    if negative { field | !low_bits(length) } else { field }
}

fn permute(bytes: u64, selectors: u64) -> u64 {
    (0..4).fold(0, |result, index| {
        let selector = selectors >> (4 * index);
        let byte = (bytes >> (8 * (selector & 7))) as i8;
        let byte = if selector & 8 == 0 { byte } else { byte >> 7 };
        result | u64::from(byte as u8) << (8 * index)
    })
}
