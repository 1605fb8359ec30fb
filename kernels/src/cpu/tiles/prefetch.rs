//! Asks for an operand's next tile where a body reads it only in a branch.
//!
//! Such a read compiles to a masked load, which the processor's own prefetcher ignores: memory then
//! arrives at under half its speed. For plain loads, prefetching by hand measured no quicker.

use super::builder::Builder;
use super::layout::Block;
use super::steps::{Pass, Register, Step};
use crate::Op;
use crate::cpu::planes::stream;
use crate::kernel::{Address, AxisSet};
use crate::program::{Body, Step as Instruction};

/// An operand of this many bytes is unlikely to be in a near cache.
const FAR_BYTES: usize = 4 << 20;

/// An operand in far memory that nothing fetches ahead yet.
pub(super) struct Distant {
    /// What bodies read it by.
    register: Register,
    memory: Block,
    /// The bytes from one tile to the next.
    step: i64,
}

impl Builder<'_> {
    /// Takes note of a load whose register may point into its buffer.
    pub fn note_operand(&mut self, place: &Address, memory: Block, register: Register) {
        let Some(axis) = self.axis_of(memory.scope) else { return };
        let sizes = &self.nest.sizes;
        let moving: AxisSet =
            (0..sizes.len()).filter(|&axis| place.unguarded_step(axis) != 0).collect();
        if moving.points(sizes).saturating_mul(memory.size) < FAR_BYTES {
            return;
        }
        // Of a stencil's reads, only the foremost meets new memory.
        let own = place.unguarded(moving);
        let is_ahead = |other: &Address| {
            let theirs = other.unguarded(moving);
            other.buffer == place.buffer
                && theirs.steps == own.steps
                && theirs.constant > own.constant
        };
        if !self.nest.loads().any(is_ahead) {
            let step =
                own.step(axis).wrapping_mul((self.tiling.extents[axis] * memory.size) as i64);
            self.distant.push(Distant { register, memory, step });
        }
    }

    /// Adds the steps that a body with these inputs needs.
    pub fn prefetch_branches(&mut self, body: Body, inputs: &[Block]) {
        if self.distant.is_empty() {
            return;
        }
        for input in branch_inputs(body) {
            let is_input = |distant: &Distant| distant.register == inputs[input].register;
            let Some(at) = self.distant.iter().position(is_input) else { continue };
            let Distant { memory, step, .. } = self.distant.swap_remove(at);
            let spans = self.spans(memory.axes(), AxisSet::EMPTY, &[&memory]);
            let pass = self.pass(stream::fetch_ahead(), &[&memory], &spans);
            self.push(memory.scope, Step::Pass(Pass { factor: step, ..pass }), 0.0);
        }
    }
}

/// The inputs that the result needs only if some condition holds.
fn branch_inputs(body: Body) -> impl Iterator<Item = usize> {
    let mut is_always_needed = vec![false; body.len()];
    is_always_needed[body.len() - 1] = true;
    for (at, step) in body.iter().enumerate().rev() {
        let needs = match step {
            _ if !is_always_needed[at] => &[],
            Instruction::Op(Op::Select | Op::Chain, arguments, _) => &arguments[..1],
            Instruction::Op(_, arguments, _) => *arguments,
            Instruction::Cast(from, _)
            | Instruction::Convert(from, _)
            | Instruction::ConvertGradient(from, _) => std::slice::from_ref(from),
            Instruction::Input(..) | Instruction::Literal(..) => &[],
        };
        needs.iter().for_each(|&step| is_always_needed[step] = true);
    }
    body.iter().zip(is_always_needed).filter_map(|step| match step {
        (Instruction::Input(input, _), false) => Some(*input),
        _ => None,
    })
}
