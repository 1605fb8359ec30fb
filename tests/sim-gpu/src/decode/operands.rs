//! Resolves operands to registers. A literal gets a register of its own.

use super::{Decoder, Symbol, lanewise};
use crate::machine::kernel::{Label, Register, Special, WARP};
use crate::ptx::{Operand, Result, Type};

impl<'a> Decoder<'a> {
    pub(super) fn lookup(&mut self, name: &'a str) -> Result<Symbol<'a>> {
        let prefix = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let number: u32 = name[prefix.len()..].parse().unwrap_or(u32::MAX);
        for depth in (0..self.scopes.len()).rev() {
            let scope = &self.scopes[depth];
            if let Some(&symbol) = scope.symbols.get(name) {
                return Ok(symbol);
            }
            if scope.families.get(prefix).is_some_and(|&count| number < count) {
                let symbol = Symbol::Register(self.new_register());
                self.scopes[depth].symbols.insert(name, symbol);
                return Ok(symbol);
            }
        }
        if let Some(&symbol) = self.outer.get(name) {
            return Ok(symbol);
        }
        let symbol = if let Some(special) = special(name) {
            let register = self.new_register();
            self.kernel.specials.push((register, special));
            Symbol::Register(register)
        } else if name == "WARP_SZ" {
            Symbol::Register(self.constant(WARP as u64))
        } else if name == "_" {
            Symbol::Register(self.new_register())
        } else {
            let variable = self.module.variables.iter().find(|variable| variable.name == name);
            self.allocate(variable.ok_or_else(|| format!("the simulator does not know `{name}`"))?)?
        };
        self.outer.insert(name, symbol);
        Ok(symbol)
    }

    pub(super) fn constant(&mut self, value: u64) -> Register {
        if let Some(&register) = self.constants.get(&value) {
            return register;
        }
        let register = self.new_register();
        self.constants.insert(value, register);
        self.kernel.constants.push((register, value));
        register
    }

    pub(super) fn label(&mut self, operand: &Operand<'a>) -> Result<Label> {
        match self.symbol(operand)? {
            Symbol::Label(label) => Ok(label),
            _ => Err(format!("{operand:?} is no label")),
        }
    }

    pub(super) fn symbol(&mut self, operand: &Operand<'a>) -> Result<Symbol<'a>> {
        match *operand {
            Operand::Name(name, 0) => self.lookup(name),
            _ => Err(format!("{operand:?} is no name")),
        }
    }

    pub(super) fn register(&mut self, operand: &Operand<'a>) -> Result<Register> {
        match self.symbol(operand)? {
            Symbol::Register(register) => Ok(register),
            _ => Err(format!("{operand:?} is no register")),
        }
    }

    pub(super) fn source(&mut self, operand: &Operand<'a>) -> Result<Register> {
        Ok(match *operand {
            Operand::Integer(bits) | Operand::F64(bits) => self.constant(bits),
            Operand::F32(bits) => self.constant(bits.into()),
            Operand::Not(name) => {
                let predicate = self.register(&Operand::Name(name, 0))?;
                self.temporary(&[predicate], lanewise(|[a, ..]| !a))
            }
            Operand::Name(name, offset) => match self.lookup(name)? {
                Symbol::Memory(_, address) => self.constant(address.wrapping_add(offset)),
                _ => self.register(operand)?,
            },
            Operand::List(_) | Operand::Pair(_) => return Err(format!("{operand:?} is no value")),
        })
    }

    /// Like `source`, but a float literal converts to `kind`.
    pub(super) fn typed_source(&mut self, operand: &Operand<'a>, kind: Type) -> Result<Register> {
        match (operand, kind) {
            (&Operand::F64(bits), Type::F32) => {
                Ok(self.constant((f64::from_bits(bits) as f32).to_bits().into()))
            }
            (&Operand::F32(bits), Type::F64) => {
                Ok(self.constant(f64::from(f32::from_bits(bits)).to_bits()))
            }
            _ => self.source(operand),
        }
    }

    pub(super) fn sources(
        &mut self,
        operands: &[Operand<'a>],
        kind: Type,
    ) -> Result<Vec<Register>> {
        operands.iter().map(|operand| self.typed_source(operand, kind)).collect()
    }

    /// The result and the sources of an ordinary instruction.
    pub(super) fn signature(
        &mut self,
        operands: &[Operand<'a>],
        kind: Type,
    ) -> Result<(Register, Vec<Register>)> {
        let (result, sources) = operands.split_first().ok_or("operands are missing")?;
        // Sources first, so that a new result has the highest number and is computed in place.
        let sources = self.sources(sources, kind)?;
        Ok((self.register(result)?, sources))
    }
}

fn special(name: &str) -> Option<Special> {
    let (name, axis) = name.split_once('.').unwrap_or((name, ""));
    let axis = ["x", "y", "z"].iter().position(|&letter| letter == axis);
    Some(match name {
        "%tid" => Special::Thread(axis?),
        "%ntid" => Special::BlockSize(axis?),
        "%ctaid" => Special::Block(axis?),
        "%nctaid" => Special::GridSize(axis?),
        "%laneid" => Special::Lane,
        "%dynamic_smem_size" => Special::DynamicSharedBytes,
        _ => return None,
    })
}
