//! What a body amounts to once its dtypes are known.

use crate::body::{Body, Conversion, Instruction};
use crate::cpu::Loops;
use crate::ir::Implementation;
use crate::program::Program;
use crate::{DType, Op};
use std::hash::{Hash, Hasher};

/// What the types at one call site add to a [`Program`].
#[derive(Debug)]
pub struct Instance {
    /// The dtype of each type. Values of the halves are computed in `f32`.
    pub dtypes: &'static [DType],
    /// The loops of each body; none for a gradient's body that these types can never need.
    pub loops: &'static [Option<Loops>],
    /// The same for each joint.
    pub joints: &'static [Option<Loops>],
}

/// A body, with its types.
#[derive(Clone, Copy, Debug)]
pub struct Function {
    /// Its instructions.
    pub body: &'static Body,
    /// The dtype of each type that they name.
    pub dtypes: &'static [DType],
    /// Its machine code.
    pub loops: Loops,
    /// The formula that it is from, whose joints it may be a member of.
    pub formula: Option<(&'static Program, &'static Instance)>,
}

/// Bodies are static, so an address stands for the instructions.
impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.body, other.body) && self.dtypes == other.dtypes
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.body, state);
    }
}

impl Function {
    /// A body of a formula; none if these types never need it.
    pub fn of(program: &'static Program, instance: &'static Instance, body: usize) -> Option<Self> {
        let (loops, formula) = (instance.loops[body]?, Some((program, instance)));
        Some(Self { body: &program.bodies[body], dtypes: instance.dtypes, loops, formula })
    }

    /// The compute type of its result.
    pub fn dtype(&self) -> DType {
        self.dtype_of(self.body.len() - 1)
    }

    fn dtype_of(&self, at: usize) -> DType {
        self.dtypes[self.body[at].ty()].compute()
    }

    /// Whether it has a [costly](Op::is_costly) primitive.
    pub fn is_costly(&self) -> bool {
        self.body.iter().any(|at| matches!(at, Instruction::Op(op, ..) if op.is_costly()))
    }

    /// Whether it is a primitive that is compiled in the library, and never inlined.
    pub fn is_library_call(&self) -> bool {
        matches!(self.body.last(), Some(Instruction::Op(op, ..))
            if op.row().implementation == Implementation::Library)
    }

    /// The input that it passes on unchanged, if it does nothing else.
    pub fn as_copy(&self) -> Option<usize> {
        self.as_input(self.body.len() - 1)
    }

    /// The primitive and its two inputs, if it does nothing but multiply them.
    pub fn as_multiplication(&self) -> Option<(Op, [usize; 2])> {
        match self.body[self.origin(self.body.len() - 1)] {
            Instruction::Op(op @ (Op::Mul | Op::MaskedMul), factors, _) => {
                Some((op, [self.as_input(factors[0])?, self.as_input(factors[1])?]))
            }
            _ => None,
        }
    }

    /// Whether it only multiplies this input by its other values, so that it commutes with a sum.
    pub fn scales(&self, input: usize) -> bool {
        let mut varies = Vec::new();
        for instruction in self.body {
            let is_it = matches!(*instruction, Instruction::Input(at, ..) if at == input);
            varies.push(is_it || instruction.arguments().iter().any(|&at| varies[at]));
        }
        let is_zero = |at| matches!(self.body[at], Instruction::Literal(n, _) if n.to_f64() == 0.0);
        let mut at = self.body.len() - 1;
        while let Instruction::Op(op, arguments, _) = self.body[self.origin(at)] {
            at = match (op, &arguments[..]) {
                (Op::Neg, &[x]) => x,
                (Op::Mul | Op::MaskedMul | Op::Div, &[x, scale]) if !varies[scale] => x,
                (Op::Mul | Op::MaskedMul, &[scale, x]) if !varies[scale] => x,
                (Op::Select, &[test, x, zero] | &[test, zero, x])
                    if !varies[test] && is_zero(zero) =>
                {
                    x
                }
                _ => return false,
            };
        }
        self.dtype().is_float() && self.as_input(at) == Some(input)
    }

    fn as_input(&self, at: usize) -> Option<usize> {
        match self.body[self.origin(at)] {
            Instruction::Input(input, ..) => Some(input),
            _ => None,
        }
    }

    /// The instruction whose value this one has, looking through conversions that change nothing.
    pub fn origin(&self, at: usize) -> usize {
        let Instruction::Convert(conversion, from, ty) = self.body[at] else { return at };
        let to = match conversion {
            Conversion::Cast => self.dtypes[ty],
            Conversion::ConvertGradient if !self.dtypes[ty].is_float() => return at,
            Conversion::Convert | Conversion::ConvertGradient => self.dtypes[ty].compute(),
        };
        if self.dtype_of(from) == to { self.origin(from) } else { at }
    }
}
