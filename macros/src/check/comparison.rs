//! Rounds a number that is compared with stored halves, so that `x == 0.1` finds a stored 0.1.
//!
//! Halves compute in `f32`, where 0.1 is another number than in `bf16`. Arithmetic on halves is not
//! rounded, so neither is a number that its result is compared with: `x * x < 1e5` would otherwise
//! compare a finite square with an infinity.

use super::*;
use crate::ir::{Component, Conversion, Merge, Type, WriteKind};
use std::collections::HashSet;

/// What one side of a comparison is made of.
#[derive(Default)]
struct Side {
    /// Whether it computes new values, rather than picking among its inputs as `max` and `if` do.
    computes: bool,
    /// The type of each input that is no literal.
    inputs: Vec<TypeId>,
    /// How many of its literals a half may not hold.
    inexact_literals: usize,
}

impl Checker<'_> {
    /// Takes and gives the two sides, which have the type `ty`.
    pub fn round_compared(&mut self, nodes: [NodeId; 2], ty: TypeId) -> Vec<NodeId> {
        let types = &self.graph.types;
        if !types.may_be_float(ty) || types.dtype(ty).is_some_and(|dtype| !dtype.is_half()) {
            return nodes.into();
        }
        let sides = nodes.map(|node| self.side(node));
        let round = |at: usize| match self.rounding(&sides[at], ty) {
            Some(rounding) if !sides[1 - at].computes => {
                let rounded = self.graph.cast(nodes[at], rounding);
                self.graph.convert(rounded, ty)
            }
            _ => nodes[at],
        };
        [0, 1].map(round).into()
    }

    /// The type to cast a side to, unless that could change nothing.
    fn rounding(&mut self, side: &Side, ty: TypeId) -> Option<TypeId> {
        let types = &mut self.graph.types;
        let is_tensor = |&input: &TypeId| input == ty || types.is_strong(input);
        if !side.computes && side.inexact_literals + side.inputs.len() > 1 {
            // In `max(x, k) == k`, either side may be the number.
            return (side.inexact_literals > 0 || !side.inputs.iter().all(is_tensor)).then_some(ty);
        }
        let is_exact = !side.computes && side.inexact_literals == 0 && side.inputs.is_empty();
        if is_exact || side.inputs.iter().any(is_tensor) {
            return None;
        }
        // Only rustc knows whether the inputs are all plain numbers.
        Some(side.inputs.iter().fold(ty, |ty, &input| types.intern(Type::Rounding(input, ty))))
    }

    fn side(&self, root: NodeId) -> Side {
        use Op::{Abs, Detach, Max, Min, Neg, Select};
        let (mut side, mut waiting, mut seen) = (Side::default(), vec![root], HashSet::new());
        while let Some(id) = waiting.pop() {
            match self.graph.node(id) {
                _ if !seen.insert(id) => {}
                Node::Literal(number, _) => {
                    side.inexact_literals += usize::from(!halves_hold(number.to_f64()))
                }
                Node::Read(read) => side.add_tensor(&self.graph, read.tensor, &mut waiting),
                Node::Convert(Conversion::Convert, input, _) => waiting.push(*input),
                Node::Op(Select, arguments) => waiting.extend(&arguments[1..]),
                Node::Op(function, arguments) | Node::Defined(function, arguments, _) => {
                    side.computes |= !matches!(function, Abs | Detach | Max | Min | Neg);
                    // The exponent of `powi` is an integer, which has no say in the rounding.
                    let ty = self.graph.ty(id);
                    waiting.extend(arguments.iter().filter(|&&at| self.graph.ty(at) == ty));
                }
                _ => side.inputs.push(self.graph.ty(id)),
            }
        }
        side
    }
}

impl Side {
    fn add_tensor(&mut self, graph: &Graph, mut id: usize, waiting: &mut Vec<NodeId>) {
        loop {
            let tensor = &graph.tensors[id];
            match &tensor.source {
                Source::Map(_, value)
                | Source::Reduce(.., Component { merge: Merge::Max | Merge::Min, value, .. }) => {
                    return waiting.push(*value);
                }
                Source::Write(WriteKind::Replace | WriteKind::Keep(_), base, write) => {
                    waiting.push(write.value);
                    id = *base;
                }
                source => {
                    self.computes |= !matches!(source, Source::Operand(..));
                    return self.inputs.push(tensor.ty);
                }
            }
        }
    }
}

/// Whether `f16` and `bf16` both hold it for certain, as they do 0, 0.5 and 255.
fn halves_hold(number: f64) -> bool {
    number.abs() <= 256.0 && number.fract() == 0.0 || number.abs() == 0.5
}
