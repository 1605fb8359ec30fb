//! Finds the reductions whose terms change nothing where a mask fails, as those of attention: a score
//! of -inf is no maximum, its `exp` is 0, and so is all that it multiplies.

use super::{Function, Kernel, Locate, NodeId, NodeKind, Reduce};
use crate::body::Instruction;
use crate::{Merge, Number, Op};

/// What is known of a value. A zero or -inf may be NaN instead, if some other value is not finite.
#[derive(Clone, Copy, PartialEq)]
enum Known {
    /// It is finite if the loads are, unless a sum or a product overflows.
    Tame,
    Nothing,
    Zero,
    MinusInfinity,
    Positive,
    Bool(bool),
}

impl Known {
    fn of(number: Number) -> Self {
        match number.to_f64() {
            0.0 => Self::Zero,
            f64::NEG_INFINITY => Self::MinusInfinity,
            value if !value.is_finite() => Self::Nothing,
            value if value > 0.0 => Self::Positive,
            _ => Self::Tame,
        }
    }

    fn is_tame(&self) -> bool {
        !matches!(self, Self::Nothing | Self::MinusInfinity)
    }

    fn after(op: Op, arguments: &[Self]) -> Self {
        use {Known::*, Op::*};
        match (op, arguments) {
            (Select, &[Bool(holds), a, b]) => {
                if holds {
                    a
                } else {
                    b
                }
            }
            (Select, &[_, a, b]) if a == b => a,
            (Not, &[Bool(holds)]) => Bool(!holds),
            (And, [Bool(false), _] | [_, Bool(false)]) => Bool(false),
            (Or, [Bool(true), _] | [_, Bool(true)]) => Bool(true),
            (Detach, &[same]) => same,
            (Add | Sub, [MinusInfinity, _]) | (Add, [_, MinusInfinity]) => MinusInfinity,
            (Mul | Div, [MinusInfinity, Positive]) | (Mul, [Positive, MinusInfinity]) => {
                MinusInfinity
            }
            (Exp | Exp2, [MinusInfinity]) | (Neg, [Zero]) | (Add | Sub, [Zero, Zero]) => Zero,
            (Mul | MaskedMul | Div, [Zero, x]) | (Mul | MaskedMul, [x, Zero]) if x.is_tame() => {
                Zero
            }
            (MaskedMul, [Zero, _]) => Zero,
            (Select, [_, a, b]) if a.is_tame() && b.is_tame() => Tame,
            (Add | Sub | Mul | MaskedMul | Neg | Abs | Min | Max, _)
                if arguments.iter().all(Self::is_tame) =>
            {
                Tame
            }
            _ => Nothing,
        }
    }

    fn of_result(function: &Function, input: impl Fn(usize) -> Self) -> Self {
        let mut all: Vec<Self> = Vec::with_capacity(function.body.len());
        for (at, instruction) in function.body.iter().enumerate() {
            let is_float = function.dtypes[instruction.ty()].is_float();
            let known = match *instruction {
                Instruction::Input(place, ..) => input(place),
                Instruction::Literal(number, _) if is_float => Self::of(number),
                Instruction::Op(op, arguments, _) => {
                    Self::after(op, &arguments.iter().map(|&it| all[it]).collect::<Vec<_>>())
                }
                Instruction::Convert(_, from, _)
                    if is_float && matches!(all[from], Self::Zero | Self::MinusInfinity) =>
                {
                    all[from]
                }
                _ if function.origin(at) < at => all[function.origin(at)],
                Instruction::Convert(_, from, _) if all[from].is_tame() => Self::Tame,
                _ => Self::Nothing,
            };
            all.push(if known == Self::Nothing && !is_float { Self::Tame } else { known });
        }
        all[all.len() - 1]
    }
}

impl<A: Locate> Kernel<A> {
    /// Whether a node depends on nothing but indices and plain numbers.
    pub fn is_of_indices(&self, root: NodeId) -> bool {
        self.cone([root]).into_iter().all(|id| match &self.nodes[id].kind {
            NodeKind::Position(position) => position.lookups.is_empty(),
            kind => matches!(kind, NodeKind::Number(..) | NodeKind::Apply(..)),
        })
    }

    /// Whether the terms of all these reductions change nothing where a `bool` node has this value.
    /// That holds for as long as each number that is -inf stays so.
    pub fn vanish_where(&self, reductions: &[&Reduce], (mask, value): (NodeId, bool)) -> bool {
        let mut all: Vec<Known> = Vec::with_capacity(self.nodes.len());
        for (id, node) in self.nodes.iter().enumerate() {
            let known = match &node.kind {
                _ if id == mask => Known::Bool(value),
                NodeKind::Number(number, operand) if node.dtype.is_float() => {
                    match Known::of(*number) {
                        known if operand.is_none() || known == Known::MinusInfinity => known,
                        _ => Known::Tame,
                    }
                }
                NodeKind::Apply(function, inputs) => {
                    Known::of_result(function, |at| all[inputs[at].node])
                }
                NodeKind::Reduce(reduce) if !all[reduce.input].is_tame() => Known::Nothing,
                _ => Known::Tame,
            };
            // What is alike for all terms shows in those that are not left out.
            let is_alike = (node.axes & reductions[0].over).is_empty();
            all.push(if known == Known::Nothing && is_alike { Known::Tame } else { known });
        }
        let is_neutral = |merge, input: NodeId| {
            matches!(
                (merge, all[input]),
                (Merge::Sum, Known::Zero) | (Merge::Max, Known::MinusInfinity)
            )
        };
        reductions.iter().all(|reduce| match &reduce.rebase {
            _ if reduce.course.is_some() => false,
            // A part whose leads are those of no terms counts for nothing beside any other.
            Some(rebase) => rebase.leads.iter().all(|&(merge, input)| is_neutral(merge, input)),
            None => is_neutral(reduce.merge, reduce.input),
        })
    }
}
