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

    /// The inputs of the condition and the value, if it gives that value or else 0.
    pub fn as_mask(&self) -> Option<[usize; 2]> {
        let Instruction::Op(Op::Select, choice, _) = self.body[self.origin(self.body.len() - 1)]
        else {
            return None;
        };
        self.is_zero(choice[2]).then_some([self.as_input(choice[0])?, self.as_input(choice[1])?])
    }

    /// Whether it only converts an integer, through types that each hold all values of the one before.
    pub fn is_widening(&self) -> bool {
        let range = |at: usize| self.dtype_of(at).integer_range();
        matches!(self.body[0], Instruction::Input(..)) && self.body.iter().enumerate().skip(1).all(|(at, instruction)| {
            matches!(*instruction, Instruction::Convert(Conversion::Cast | Conversion::Convert, from, _)
                if range(from).zip(range(at)).is_some_and(|(from, to)| to.0 <= from.0 && from.1 <= to.1))
        })
    }

    /// Whether it does nothing but add or subtract its two inputs, which are floats.
    pub fn is_float_addition(&self) -> bool {
        matches!(self.body[self.origin(self.body.len() - 1)], Instruction::Op(Op::Add | Op::Sub, terms, _)
            if self.dtype().is_float() && terms.iter().all(|&at| self.as_input(at).is_some()))
    }

    /// If an input is used only in one branch: the input of its condition, and what that is there.
    pub fn branch_of(&self, input: usize) -> Option<(usize, bool)> {
        let mut branches = vec![None; self.body.len()];
        branches[self.body.len() - 1] = Some(None);
        for (at, instruction) in self.body.iter().enumerate().rev() {
            let Some(outer) = branches[at] else { continue };
            let condition = match instruction {
                Instruction::Input(place, ..) if *place == input => return outer,
                Instruction::Op(Op::Select, choice, _) => self.as_input(choice[0]),
                _ => None,
            };
            for (place, &argument) in instruction.arguments().iter().enumerate() {
                let own = condition.filter(|_| place > 0).map(|it| (it, place == 1)).or(outer);
                branches[argument] =
                    Some(own.filter(|_| branches[argument].is_none_or(|it| it == own)));
            }
        }
        None
    }

    fn is_zero(&self, at: usize) -> bool {
        matches!(self.body[self.origin(at)], Instruction::Literal(number, _) if number.to_f64() == 0.0)
    }

    /// Whether it only multiplies this input by its other values, so that it commutes with a sum.
    pub fn scales(&self, input: usize) -> bool {
        let mut varies = Vec::new();
        for instruction in self.body {
            let is_it = matches!(*instruction, Instruction::Input(at, ..) if at == input);
            varies.push(is_it || instruction.arguments().iter().any(|&at| varies[at]));
        }
        let mut at = self.body.len() - 1;
        while let Instruction::Op(op, arguments, _) = self.body[self.origin(at)] {
            at = match (op, &arguments[..]) {
                (Op::Neg, &[x]) => x,
                (Op::Mul | Op::MaskedMul | Op::Div, &[x, scale]) if !varies[scale] => x,
                (Op::Mul | Op::MaskedMul, &[scale, x]) if !varies[scale] => x,
                (Op::Select, &[test, x, zero] | &[test, zero, x])
                    if !varies[test] && self.is_zero(zero) =>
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
