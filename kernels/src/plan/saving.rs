//! Picks what the tape keeps: the operands and reductions that the wanted gradients read. All else
//! is recomputed, as is a reduction larger than any operand or result, such as an all-pairs matrix.

use super::shapes::Shapes;
use super::{Goal, Request};
use crate::program::{Place, Program, Source, TensorId, Value, ValueId};

#[derive(Default)]
pub(super) struct Saving {
    pub operands: Vec<TensorId>,
    /// The results and last versions whose seeds are read.
    pub seeded: Vec<TensorId>,
    /// The reductions to store for the tape.
    pub reductions: Vec<TensorId>,
    /// Larger ones, which are kept only if they are stored anyway, as matrix products are.
    pub if_stored: Vec<TensorId>,
}

impl Saving {
    pub fn choose(request: Request<'_>, shapes: &Shapes<'_>) -> Self {
        let mut saving = Self::default();
        let Goal::Results { tracked: tracked @ [_, ..] } = request.goal else { return saving };
        let program = request.program;
        let largest = shapes.largest();
        let forward_len = program.forward_len();

        let mut reads = Reads::new(program);
        for gradient in tracked.iter().filter_map(|&operand| program.gradient_of(operand)) {
            reads.tensors[gradient] = true;
        }
        for tensor in (0..program.tensors.len()).rev() {
            if !reads.tensors[tensor] {
                continue;
            }
            match program.tensors[tensor].source {
                Source::Operand => saving.operands.push(tensor),
                Source::Seed(of) => saving.seeded.push(of),
                Source::Reduce(..) if tensor < forward_len => {
                    if shapes.len(tensor) <= largest {
                        saving.reductions.push(tensor);
                        continue;
                    }
                    saving.if_stored.push(tensor);
                }
                _ => {}
            }
            reads.follow(tensor);
        }
        saving
    }
}

/// Marks the tensors that some definitions read.
struct Reads {
    program: &'static Program,
    pub tensors: Vec<bool>,
    values: Vec<bool>,
}

impl Reads {
    pub fn new(program: &'static Program) -> Self {
        let (tensors, values) = (program.tensors.len(), program.values.len());
        Self { program, tensors: vec![false; tensors], values: vec![false; values] }
    }

    /// Marks what this definition reads directly.
    pub fn follow(&mut self, tensor: TensorId) {
        let source = &self.program.tensors[tensor].source;
        if let Source::Replace(base, _) | Source::Add(base, _) = *source {
            self.tensors[base] = true;
        }
        let mut pending: Vec<ValueId> = match source {
            Source::Operand | Source::Seed(_) => return,
            Source::Map(_, value) | Source::Reduce(.., value) => vec![*value],
            Source::Replace(_, write) | Source::Add(_, write) | Source::Spread(_, write) => {
                values_in(write.place).chain([write.value]).collect()
            }
        };
        while let Some(value) = pending.pop() {
            if std::mem::replace(&mut self.values[value], true) {
                continue;
            }
            match self.program.values[value] {
                Value::Read(tensor, place, _) => {
                    self.tensors[tensor] = true;
                    pending.extend(values_in(place));
                }
                Value::Apply(_, inputs) => pending.extend(inputs),
                Value::Literal(..) | Value::Index(_) | Value::Len(_) | Value::Ordinal(_) => {}
            }
        }
    }
}

fn values_in(place: Place) -> impl Iterator<Item = ValueId> {
    place.iter().flat_map(|position| position.iter()).filter_map(|term| term.1)
}
