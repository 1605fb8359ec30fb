//! Finds the sums that a call and its gradient compute in more than one place.
//!
//! The last bits of a float sum depend on how a kernel is tiled. Two computations of one element
//! could then differ, and `exp(s - max(s))` or `s == max(s)` would turn that into a wrong result.
//! So such a sum is stored, or where that would take a large temporary, added in a fixed order.

use super::Request;
use super::reads::Reads;
use crate::Merge;
use crate::program::{Component, Program, Source, TensorId, Value};

/// For each tensor, whether it is such a sum or product. The forward and the backward plan of a
/// call agree on each that they both compute.
pub(super) fn find(request: Request<'_>) -> Vec<bool> {
    let Request { program, instance, goal, .. } = request;
    let rounds = |tensor: TensorId| {
        let definition = &program.tensors[tensor];
        matches!(
            definition.source,
            Source::Reduce(.., Component { merge: Merge::Sum | Merge::Prod, .. })
        ) && instance.dtypes[definition.ty].is_float()
    };
    // How often each tensor may be computed.
    let mut uses = vec![0u8; program.tensors.len()];
    if (0..uses.len()).any(rounds) {
        let gradients = goal.tracked().iter().filter_map(|&operand| program.gradient_of(operand));
        program.outputs().chain(gradients).for_each(|root| uses[root] = 1);
        let mut last_rebased = None;
        for tensor in (0..uses.len()).rev() {
            let source = &program.tensors[tensor].source;
            let mut times = uses[tensor];
            match source {
                Source::Reduce(.., Component { rebase: Some(_), .. }) => {
                    last_rebased = Some(tensor)
                }
                // A lead shares the loop of the component that follows it.
                _ => {
                    if let Some(follower) = last_rebased.filter(|&of| is_lead(program, tensor, of))
                    {
                        times = times.saturating_sub(uses[follower]);
                    }
                }
            }
            if times > 0 {
                let reads = Reads::values_of(program, tensor).filter_map(|value| match value {
                    Value::Read(read) => Some(read.tensor),
                    _ => None,
                });
                reads
                    .chain(source.base())
                    .for_each(|read| uses[read] = uses[read].saturating_add(times));
            }
        }
    }
    (0..uses.len()).map(|tensor| uses[tensor] > 1 && rounds(tensor)).collect()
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

/// Whether the gradients measure recomputed values against a maximum or a minimum. They must then
/// run on the device of the forward pass, whose maths functions may round in their own way.
pub(super) fn gradients_need_same_bits(request: Request<'_>) -> bool {
    let program = request.program;
    let is_extreme = |tensor: &crate::program::Tensor| {
        matches!(
            tensor.source,
            Source::Reduce(.., Component { merge: Merge::Max | Merge::Min, .. })
        )
    };
    let gradients =
        request.goal.tracked().iter().filter_map(|&operand| program.gradient_of(operand));
    let read = Reads::of(program, gradients).closed().tensors;
    program.tensors.iter().zip(read).any(|(tensor, is_read)| is_read && is_extreme(tensor))
}
