//! Finds the definitions that a call and its gradient would compute in more than one place.
//!
//! The last bits of a float sum depend on how a kernel is tiled. Two computations of one element
//! could then differ, and `exp(s - max(s))` or `s == max(s)` would turn that into a wrong result.
//! So such a sum is stored, or where that would take a large temporary, added in a fixed order.

use super::Request;
use super::reads::Reads;
use super::shapes::Shapes;
use crate::body::{Instruction, Uniform};
use crate::program::{
    CHAIN_LINK_READS, Component, Program, Source, Tensor, TensorId, Value, WriteKind,
};
use crate::{Merge, Op};
use rustc_hash::FxHashSet;

/// For each tensor, how often it would be computed if nothing were stored. The forward and the
/// backward plan of a call both count more than one for what they both compute.
pub(super) fn count(request: Request<'_>) -> Vec<u8> {
    let Request { program, goal, .. } = request;
    let mut counts = vec![0u8; program.tensors.len()];
    let gradients = goal.tracked().iter().filter_map(|&operand| program.gradient_of(operand));
    program.outputs().chain(gradients).for_each(|root| counts[root] = 1);
    let mut last_rebased = None;
    for (tensor, definition) in program.tensors.iter().enumerate().rev() {
        let mut times = counts[tensor];
        if let Source::Reduce(.., Component { rebase: Some(_), .. }) = definition.source {
            last_rebased = Some(tensor);
        } else if let Some(follower) = last_rebased.filter(|&of| is_lead(program, tensor, of)) {
            // The two share one loop.
            times = times.saturating_sub(counts[follower]);
        }
        if times > 0 {
            let reads = Reads::of_definition(program, tensor).map(|read| read.tensor);
            for read in reads.chain(definition.source.base()) {
                counts[read] = counts[read].saturating_add(times);
            }
        }
    }
    counts
}

/// Whether the order of a tensor's terms changes its bits.
pub(super) fn rounds(request: Request<'_>, tensor: TensorId) -> bool {
    let definition = &request.program.tensors[tensor];
    matches!(
        definition.source,
        Source::Reduce(.., Component { merge: Merge::Sum | Merge::Prod, .. })
    ) && request.instance.dtypes[definition.ty].is_float()
}

/// Whether a call or its gradient compares two floats that both vary, as `s == max(s)` does. Neither a
/// rebase counts, nor a test that guards their difference, as the result barely changes with either.
pub(super) fn compares_floats(Request { program, instance, .. }: Request<'_>) -> bool {
    let rebases = program.tensors.iter().filter_map(|tensor| match &tensor.source {
        Source::Reduce(.., Component { rebase, .. }) => rebase.as_ref().map(|it| it.body),
        _ => None,
    });
    let rebases: FxHashSet<_> = rebases.collect();
    let mut bodies = program.bodies.iter().enumerate().filter(|it| !rebases.contains(&it.0));
    bodies.any(|(_, body)| {
        let mut varies: Vec<bool> = Vec::with_capacity(body.len());
        body.iter().any(|instruction| {
            let is_input = matches!(instruction, Instruction::Input(_, Uniform::No, _));
            varies.push(is_input || instruction.arguments().iter().any(|&at| varies[at]));
            let Instruction::Op(Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Gt | Op::Ge, pair, _) =
                instruction
            else {
                return false;
            };
            pair.iter().all(|&at| varies[at] && instance.dtypes[body[at].ty()].is_float())
                && !body
                    .iter()
                    .any(|it| matches!(it, Instruction::Op(Op::Sub, terms, _) if terms == pair))
        })
    })
}

/// Whether a tensor is a link of a chain, and small enough to store: see [`CHAIN_LINK_READS`].
pub(super) fn is_chain_link(request: Request<'_>, shapes: &Shapes<'_>, tensor: TensorId) -> bool {
    let reads = Reads::of_definition(request.program, tensor).map(|read| read.tensor);
    let definitions: FxHashSet<_> = reads.filter(|&read| read >= request.operands.len()).collect();
    matches!(request.program.tensors[tensor].source, Source::Map(..))
        && definitions.len() >= CHAIN_LINK_READS
        && shapes.is_resolved(tensor)
        && !shapes.is_fleeting(tensor)
        && shapes.len(tensor) <= shapes.largest()
}

fn is_lead(program: &Program, tensor: TensorId, of: TensorId) -> bool {
    match (&program.tensors[tensor].source, &program.tensors[of].source) {
        (Source::Reduce(kept, over, lead), Source::Reduce(its_kept, its_over, follower)) => {
            let mut leads = follower.rebase.iter().flat_map(|rebase| &rebase.leads);
            (kept, over) == (its_kept, its_over) && leads.any(|&it| it == (lead.merge, lead.value))
        }
        _ => false,
    }
}

pub(super) fn is_extreme(tensor: &Tensor) -> bool {
    matches!(
        tensor.source,
        Source::Reduce(.., Component { merge: Merge::Max | Merge::Min, .. })
            | Source::Running(_, Merge::Max | Merge::Min, _)
            | Source::Write(WriteKind::Keep(_), ..)
    )
}

/// Whether the gradients measure recomputed values against a maximum or a minimum. They must then
/// run on the device of the forward pass, whose maths functions may round in their own way.
pub(super) fn gradients_need_same_bits(request: Request<'_>) -> bool {
    let program = request.program;
    let gradients =
        request.goal.tracked().iter().filter_map(|&operand| program.gradient_of(operand));
    let read = Reads::of(program, gradients).closed().tensors;
    program.tensors.iter().zip(read).any(|(tensor, is_read)| is_read && is_extreme(tensor))
}

/// The same for the results, as in `f(x) == max(f(x))`: whether a definition reads the extreme of
/// computed values, or what derives from one, beside other things. Devices of different kinds then
/// cannot share the work.
pub(super) fn results_need_same_bits(request: Request<'_>) -> bool {
    let program = request.program;
    let is_computed = |tensor: TensorId| match program.tensors[tensor].source {
        Source::Reduce(.., Component { value, .. }) => {
            !matches!(&program.values[value], Value::Read(it) if it.tensor < request.operands.len())
        }
        _ => true,
    };
    let mut derives = vec![false; program.tensors.len()];
    (request.operands.len()..program.forward_len).any(|tensor| {
        let definition = &program.tensors[tensor];
        let reads = Reads::of_definition(program, tensor).map(|read| read.tensor);
        let reads: Vec<_> = reads.collect();
        let reads_one = reads.iter().any(|&it| derives[it]);
        derives[tensor] = reads_one
            || definition.source.base().is_some_and(|base| derives[base])
            || (is_extreme(definition) && is_computed(tensor));
        reads_one && (reads.len() > 1 || Reads::uses_index(program, tensor))
    })
}
