//! What a body amounts to once its dtypes are known.

use super::Function;
use crate::program::Step;
use crate::{DType, Op};

impl Function {
    /// The compute type of its result.
    pub fn dtype(&self) -> DType {
        self.dtype_of(self.body.len() - 1)
    }

    fn dtype_of(&self, step: usize) -> DType {
        self.dtypes[self.body[step].ty()].compute()
    }

    /// Whether it has no step that costs much more than a division.
    pub fn is_arithmetic(&self) -> bool {
        use Op::{Erf, Exp, Exp2, Ln, Ln1p, NormalCdf, Sigmoid, Tanh};
        !self.body.iter().any(|step| {
            step.is_precompiled()
                || matches!(
                    step,
                    Step::Op(Exp | Exp2 | Ln | Ln1p | Tanh | Erf | Sigmoid | NormalCdf, ..)
                )
        })
    }

    /// The input that it passes on unchanged, if it does nothing else.
    pub fn as_copy(&self) -> Option<usize> {
        self.as_input(self.body.len() - 1)
    }

    /// The primitive and its two inputs, if it does nothing but multiply them.
    pub fn as_multiplication(&self) -> Option<(Op, [usize; 2])> {
        match self.body[self.origin(self.body.len() - 1)] {
            Step::Op(op @ (Op::Mul | Op::Chain), &[left, right], _) => {
                Some((op, [self.as_input(left)?, self.as_input(right)?]))
            }
            _ => None,
        }
    }

    fn as_input(&self, step: usize) -> Option<usize> {
        match self.body[self.origin(step)] {
            Step::Input(input, _) => Some(input),
            _ => None,
        }
    }

    /// The step whose value this one has, looking through conversions that change nothing.
    pub fn origin(&self, step: usize) -> usize {
        let (from, to) = match self.body[step] {
            Step::Cast(from, ty) => (from, self.dtypes[ty]),
            Step::Convert(from, ty) => (from, self.dtypes[ty].compute()),
            Step::ConvertGradient(from, ty) if self.dtypes[ty].is_float() => {
                (from, self.dtypes[ty].compute())
            }
            _ => return step,
        };
        if self.dtype_of(from) == to { self.origin(from) } else { step }
    }
}
