//! The part of a buffer that a chunk needs.

use super::task::{Cuttable, Footprint};
use crate::kernel::{Affine, AxisSet, Buffer, BufferId};
use crate::{DType, Dims};
use std::ops::Range;

const FIELD_BYTES: usize = 32;

/// A box of a buffer's elements: a range along each axis.
pub type Region = Vec<Range<usize>>;

/// A box of one buffer that moves with the chunk. Loads that lie close together share one, which
/// gives a stencil its halo.
#[derive(Clone, Debug)]
pub struct Window {
    /// The buffer.
    pub buffer: BufferId,
    /// What the chunk's kernels take the elements for. It has the size of the buffer's dtype.
    pub dtype: DType,
    /// Whether a chunk needs the elements that are there.
    pub reads: bool,
    /// Whether a chunk changes them.
    pub writes: bool,
    /// How many copies it takes, in turn. With none, it is the whole buffer, used where it is.
    pub slots: usize,
    /// The room that a copy needs.
    pub bytes: usize,
    spans: Vec<WindowAxis>,
}

/// A window along one axis of its buffer: `moves`, plus anything from `least` to `greatest`.
#[derive(Clone, Debug)]
struct WindowAxis {
    /// The part that follows the cut axes.
    moves: Affine,
    least: i128,
    greatest: i128,
}

impl WindowAxis {
    fn new(position: Option<&Affine>, size: usize, sizes: &[usize], cut: AxisSet) -> Self {
        let mut moves = Affine::default();
        let Some(mut fixed) = position.cloned() else {
            return Self { moves, least: 0, greatest: size as i128 - 1 };
        };
        moves.steps.extend(fixed.steps.iter().copied().filter(|step| cut.contains(step.0)));
        fixed.steps.retain(|step| !cut.contains(step.0));
        let (least, greatest) = fixed.range(sizes);
        Self { moves, least, greatest }
    }

    /// The most elements that it covers in any chunk.
    fn len(&self, size: usize, extents: &[usize]) -> usize {
        let (back, forth) = self.moves.range(extents);
        (self.greatest - self.least + forth - back + 1).clamp(0, size as i128) as usize
    }
}

impl Window {
    /// The windows of a task's chunks of these extents, and the one that each footprint uses.
    /// A buffer for which `is_copied` does not hold gets one window with no slot.
    pub(super) fn all(
        task: &Cuttable,
        extents: &[usize],
        is_copied: impl Fn(BufferId) -> bool,
    ) -> (Vec<Self>, Vec<usize>) {
        let cut = (0..extents.len()).filter(|&axis| extents[axis] < task.sizes[axis]).collect();
        let mut windows: Vec<Self> = Vec::new();
        let mut chosen: Vec<usize> = Vec::with_capacity(task.footprints.len());
        for footprint in &task.footprints {
            let buffer = &task.buffers[footprint.buffer];
            let mut window = Self::new(footprint, task, extents, cut, is_copied(footprint.buffer));
            // A window that has grown may now touch one that it did not.
            chosen.push(windows.len());
            while let Some((index, both)) = (windows.iter().enumerate())
                .find_map(|(index, other)| Some((index, window.joined(other, buffer, extents)?)))
            {
                window = both;
                windows.remove(index);
                for at in chosen.iter_mut().filter(|at| **at >= index) {
                    *at = if *at == index { windows.len() } else { *at - 1 };
                }
            }
            windows.push(window);
        }
        (windows, chosen)
    }

    fn new(
        footprint: &Footprint,
        task: &Cuttable,
        extents: &[usize],
        cut: AxisSet,
        is_copied: bool,
    ) -> Self {
        let Footprint { buffer: id, dtype, reads, writes, .. } = *footprint;
        let buffer = &task.buffers[id];
        let spans = footprint.positions.iter().zip(&buffer.shape).map(|(position, &size)| {
            WindowAxis::new(position.as_ref().filter(|_| is_copied), size, &task.sizes, cut)
        });
        let (slots, spans) = (is_copied.into(), spans.collect());
        Self { buffer: id, dtype, reads, writes, slots, bytes: 0, spans }.measured(buffer, extents)
    }

    fn measured(mut self, buffer: &Buffer, extents: &[usize]) -> Self {
        if self.slots > 0 {
            let stored = self.stored_lens(buffer, extents).into_iter();
            self.bytes = stored.fold(self.dtype.size(), usize::saturating_mul);
        }
        self
    }

    /// The most elements that a copy holds along each axis. A stretched axis is stored once.
    fn stored_lens(&self, buffer: &Buffer, extents: &[usize]) -> Dims {
        let axes = self.spans.iter().zip(&buffer.shape).zip(&buffer.strides);
        let stored = |((span, &size), &stride): ((&WindowAxis, &usize), &isize)| {
            span.len(if stride == 0 { size.min(1) } else { size }, extents)
        };
        axes.map(stored).collect()
    }

    /// One window for both, if it takes no more room than the two. Copies that are read stay apart
    /// from those that are written, so that neither waits for the other.
    fn joined(&self, other: &Self, buffer: &Buffer, extents: &[usize]) -> Option<Self> {
        if (self.buffer, self.dtype) != (other.buffer, other.dtype)
            || (self.slots > 0 && (self.writes || other.writes))
        {
            return None;
        }
        let spans = self.spans.iter().zip(&other.spans).map(|(a, b)| {
            let (least, greatest) = (a.least.min(b.least), a.greatest.max(b.greatest));
            (a.moves == b.moves).then(|| WindowAxis { moves: a.moves.clone(), least, greatest })
        });
        let (reads, writes) = (self.reads || other.reads, self.writes || other.writes);
        let both = Self { spans: spans.collect::<Option<_>>()?, reads, writes, ..*self };
        let both = both.measured(buffer, extents);
        // Between fields of one record, the gap is fetched anyway.
        let are_fields = [self, other].iter().all(|w| w.run_bytes(buffer, extents) <= FIELD_BYTES);
        let room =
            self.bytes.saturating_add(other.bytes).saturating_mul(1 + usize::from(are_fields));
        (both.bytes <= room).then_some(both)
    }

    /// The cut axes along which it moves.
    pub(super) fn moves(&self) -> AxisSet {
        self.spans.iter().fold(AxisSet::EMPTY, |axes, span| axes | span.moves.axes())
    }

    /// The bytes of a copy that lie side by side in the buffer.
    pub(super) fn run_bytes(&self, buffer: &Buffer, extents: &[usize]) -> usize {
        let strides = buffer.strides.iter().map(|stride| stride.unsigned_abs());
        let mut axes: Dims<_> = strides.zip(self.stored_lens(buffer, extents)).collect();
        axes.sort_unstable();
        let run =
            axes.iter().fold(1, |run, &(stride, len)| if stride == run { run * len } else { run });
        run.max(1) * self.dtype.size()
    }

    /// What it covers in the chunk with these starts and extents.
    pub(super) fn region(&self, buffer: &Buffer, starts: &[usize], extents: &[usize]) -> Region {
        let range = |(span, &size): (&WindowAxis, &usize)| {
            let (back, forth) = span.moves.range(extents);
            let origin = shift(&span.moves, starts);
            let clip = |position: i128| position.clamp(0, size as i128) as usize;
            clip(origin + span.least + back)..clip(origin + span.greatest + forth + 1)
        };
        let region: Region = self.spans.iter().zip(&buffer.shape).map(range).collect();
        // Every empty region is the same one, so that padding moves nothing.
        if region.iter().any(Range::is_empty) { vec![0..0; region.len()] } else { region }
    }
}

/// How much `affine` is greater at `starts` than where every axis is 0.
pub(super) fn shift(affine: &Affine, starts: &[usize]) -> i128 {
    affine.steps.iter().map(|&(axis, step)| i128::from(step) * starts[axis] as i128).sum()
}

/// A position's constant, moved. One that saturates is out of range either way.
pub(super) fn moved(constant: i64, by: i128) -> i64 {
    (i128::from(constant) + by).clamp(i64::MIN.into(), i64::MAX.into()) as i64
}
