//! Picks what the tape keeps: the operands and reductions that the wanted gradients read. All else
//! is recomputed, as is a reduction larger than any operand or result, such as an all-pairs matrix.

use super::reads::Reads;
use super::shapes::Shapes;
use super::{Goal, Request};
use crate::program::{Program, Source, TensorId};

#[derive(Default)]
pub(super) struct Saving {
    pub operands: Vec<TensorId>,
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
        let forward_len = program.forward_len;

        let gradients = tracked.iter().filter_map(|&operand| program.gradient_of(operand));
        let mut reads = Reads::of(program, gradients);
        for tensor in (0..program.tensors.len()).rev() {
            if !reads.tensors[tensor] {
                continue;
            }
            match program.tensors[tensor].source {
                Source::Operand(..) => saving.operands.push(tensor),
                Source::Reduce(..)
                | Source::Running(..)
                | Source::Recurrence(..)
                | Source::Ranked(..)
                    if tensor < forward_len && !shapes.is_fleeting(tensor) =>
                {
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

/// Each output from which a gradient reaches some of these operands, with those operands.
pub(super) fn differentiable(
    program: &'static Program,
    tracked: &[TensorId],
) -> Vec<(TensorId, Vec<TensorId>)> {
    let mut outputs: Vec<_> = program.outputs().map(|output| (output, Vec::new())).collect();
    for &operand in tracked {
        let read = Reads::of(program, program.gradient_of(operand)).closed().tensors;
        let is_seeded = |output| program.seed_of(output).is_some_and(|seed| read[seed]);
        // Where every slope is 0, as through `floor`, no seed is read, yet there is a gradient.
        let is_zero = !outputs.iter().any(|output| is_seeded(output.0));
        let uses = |output| Reads::of(program, [output]).closed().tensors[operand];
        for (output, operands) in &mut outputs {
            if is_seeded(*output) || (is_zero && uses(*output)) {
                operands.push(operand);
            }
        }
    }
    outputs.retain(|output| !output.1.is_empty());
    outputs
}
