//! Lets a small update run in place although it reads its own target, by setting aside what it
//! reads. The other way is to copy the whole target.
//!
//! In `let t[d] = a[0, d]; *a[0, d] = a[1, d]; *a[1, d] = t[d]`, both rows are *staged* in small
//! buffers before the first is overwritten.

use super::jobs::{Job, Jobs};
use super::lower::Lowering;
use crate::kernel::{Access, AxisSet, NodeId, Position};
use crate::program::{Source, TensorId};

/// An update of a whole tensor costs little more in a new buffer, so only a part of less than one
/// in so many is staged for it. That leaves out the columns of points in space, which are all read.
const PARTS_OF_A_WHOLE: usize = 4;

impl Lowering<'_> {
    /// Whether setting aside the points of these axes is cheaper than copying the tensor.
    pub(super) fn is_small_part(&self, axes: AxisSet, tensor: TensorId) -> bool {
        self.pool.points(axes) < self.shapes.len(tensor) / 2
    }

    /// Whether a load is small, and would keep the tensor's next version from taking its memory.
    pub(super) fn is_in_the_way(&self, tensor: TensorId, positions: &[Position]) -> bool {
        let is_harmless = self.job.harmless.as_ref().is_some_and(|(version, place)| {
            *version == tensor && place.as_ref().is_none_or(|place| place == positions)
        });
        // A gradient reads the forward pass's versions, and overwrites none of them.
        let forward_len = self.request.program.forward_len;
        let is_overwritten_first = self.tensors[tensor].successor.is_some_and(|next| {
            next <= self.defining && (next < forward_len) == (self.defining < forward_len)
        });
        let is_partial =
            |next: TensorId| matches!(self.request.program.tensors[next].source, Source::Write(..));
        let is_tiny = || {
            self.pool.points(self.pool.axes_of(positions))
                < self.shapes.len(tensor) / PARTS_OF_A_WHOLE
        };
        is_overwritten_first
            && !is_harmless
            && (self.tensors[tensor].successor.is_some_and(is_partial) || is_tiny())
            && !self.pool.any_axis(self.pool.axes_of(positions), |it| it.has_course)
            && self.is_small_part(self.pool.axes_of(positions), tensor)
    }

    /// Whether a value reads any element of `tensor` that storing it at `place` may have changed.
    pub(super) fn reads_elsewhere(
        &self,
        value: NodeId,
        tensor: TensorId,
        place: &Access,
        is_scatter: bool,
    ) -> bool {
        let buffer = self.tensors[tensor].buffer;
        let mut loads = self.pool.loads(self.pool.cone([value]));
        loads.any(|load| {
            Some(load.buffer) == buffer && (is_scatter || load.positions != place.positions)
        })
    }

    /// Notes that the last job makes `new`, and could do so in the memory of `old`.
    pub(super) fn note_overwrite(&mut self, old: Option<TensorId>, new: TensorId) {
        let job = self.jobs.last_mut().expect("a job was just added");
        job.overwrites = old.map(|old| (old, new));
    }
}

impl Jobs {
    /// The readers of what a job would overwrite that can run before it.
    pub fn readers_to_wait_for(&self, job: &Job) -> impl Iterator<Item = usize> {
        job.overwrites.into_iter().flat_map(move |(old, new)| {
            let readers =
                self.tensors[old].buffer.into_iter().flat_map(|at| &self.uses[at].readers);
            readers.copied().filter(move |&reader| {
                let other = &self.jobs[reader];
                other.newest < new && other.overwrites.is_none_or(|(_, its)| its < new)
            })
        })
    }
}
