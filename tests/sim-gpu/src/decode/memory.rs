//! Loads, stores and atomic operations.

use super::float::flush;
use super::integer::Width;
use super::opcode::Opcode;
use super::rounding::Float;
use super::{Decoder, Symbol, lanewise, unknown};
use crate::machine::kernel::{Access, AccessKind, Action, Register, Update, ZERO, window};
use crate::ptx::{Operand, Result, Space, Type};

/// Cache hints, scopes and orderings, none of which matters when one thread runs everything.
const HINTS: &[&str] = &[
    "ca", "cg", "cs", "lu", "cv", "wb", "wt", "weak", "volatile", "relaxed", "acquire", "release",
    "acq_rel", "cta", "gpu", "sys",
];

impl<'a> Decoder<'a> {
    pub(super) fn access(&mut self, opcode: &mut Opcode, operands: &[Operand<'a>]) -> Result {
        opcode.ignore(HINTS);
        while opcode.take(|hint| hint.strip_prefix("L1::").or(hint.strip_prefix("L2::"))).is_some()
        {
        }
        opcode.one_of(&["v2", "v4"]);
        let (space, element) = (opcode.space(), opcode.next_type()?);
        let (address, values, kind) = match (opcode.name, operands) {
            ("ld" | "ldu", [values, address]) => {
                let values = elements(values).iter().map(|value| self.register(value));
                let kind = AccessKind::Load { coherent: !opcode.flag("nc") };
                (address, values.collect::<Result<_>>()?, kind)
            }
            ("st", [address, values]) => {
                (address, self.sources(elements(values), element)?, AccessKind::Store)
            }
            ("atom", [old, address, operands @ ..]) => {
                (address, vec![self.register(old)?], self.atomic(opcode, space, element, operands)?)
            }
            ("red", [address, operands @ ..]) => {
                (address, vec![self.new_register()], self.atomic(opcode, space, element, operands)?)
            }
            _ => return unknown(),
        };
        let (space, base, offset) = self.address(space, address)?;
        let (element_bytes, sign) = (element.bytes(), Width::of(element).sign);
        let opcode = opcode.text.into();
        let access = Access { opcode, space, base, offset, element_bytes, sign, values, kind };
        if !matches!(access.bytes(), 1 | 2 | 4 | 8 | 16) {
            return unknown();
        }
        self.emit(Action::Access(Box::new(access)));
        Ok(())
    }

    pub(super) fn address(
        &mut self,
        space: Space,
        address: &Operand<'a>,
    ) -> Result<(Space, Register, u64)> {
        match *address {
            Operand::Integer(address) => Ok((space, ZERO, address)),
            Operand::Name(name, offset) => match self.lookup(name)? {
                Symbol::Register(base) => Ok((space, base, offset)),
                Symbol::Memory(space, address) => Ok((space, ZERO, address.wrapping_add(offset))),
                _ => unknown(),
            },
            _ => unknown(),
        }
    }

    fn atomic(
        &mut self,
        opcode: &mut Opcode,
        space: Space,
        element: Type,
        operands: &[Operand<'a>],
    ) -> Result<AccessKind> {
        let operands = match self.sources(operands, element)?[..] {
            [a] => [a, ZERO],
            [a, b] => [a, b],
            _ => return unknown(),
        };
        let width = Width::of(element);
        let names = ["add", "and", "or", "xor", "min", "max", "inc", "dec", "exch", "cas"];
        let update: Update = match (opcode.one_of(&names).unwrap_or_default(), element) {
            ("add", Type::F64) => Box::new(|old, a, _| (f64::read(old) + f64::read(a)).write()),
            ("add", Type::F32) if space == Space::Shared => {
                Box::new(|old, a, _| (f32::read(old) + f32::read(a)).write())
            }
            // In global memory the hardware flushes subnormals, whatever the compiler was told.
            ("add", Type::F32) => Box::new(|old, a, _| {
                flush::<f32>((f32::read(flush::<f32>(old)) + f32::read(flush::<f32>(a))).write())
            }),
            _ if element.is_float() => return unknown(),
            ("add", _) => Box::new(|old, a, _| old.wrapping_add(a)),
            ("and", _) => Box::new(|old, a, _| old & a),
            ("or", _) => Box::new(|old, a, _| old | a),
            ("xor", _) => Box::new(|old, a, _| old ^ a),
            ("min", _) => Box::new(move |old, a, _| width.min(old, a)),
            ("max", _) => Box::new(move |old, a, _| width.max(old, a)),
            ("inc", _) => {
                Box::new(move |old, a, _| if old >= width.extend(a) { 0 } else { old + 1 })
            }
            ("dec", _) => Box::new(move |old, a, _| old.wrapping_sub(1).min(width.extend(a))),
            ("exch", _) => Box::new(|_, a, _| a),
            ("cas", _) => {
                Box::new(move |old, a, b| if width.key(old) == width.key(a) { b } else { old })
            }
            _ => return unknown(),
        };
        Ok(AccessKind::Atomic { operands, update })
    }

    pub(super) fn convert_address(
        &mut self,
        opcode: &mut Opcode,
        operands: &[Operand<'a>],
    ) -> Result {
        let (start, kind) = (window(opcode.space()), opcode.next_type()?);
        let shift = if opcode.flag("to") { start.wrapping_neg() } else { start };
        let (result, sources) = self.signature(operands, kind)?;
        self.compute(result, &sources, lanewise(move |[address, ..]| address.wrapping_add(shift)));
        Ok(())
    }
}

fn elements<'b, 'a>(operand: &'b Operand<'a>) -> &'b [Operand<'a>] {
    match operand {
        Operand::List(elements) => elements,
        single => std::slice::from_ref(single),
    }
}
