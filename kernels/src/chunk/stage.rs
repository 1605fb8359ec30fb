//! A kernel that has been cut, and the kernels of its chunks.

use super::accumulate::Partials;
use super::search::{Cut, padded, scratch_bytes};
use super::task::Cuttable;
use super::window::{moved, shift};
use super::{Region, Window};
use crate::kernel::{Axis, AxisSet, Buffer, Kernel};
use crate::{DType, Dims};

/// A scatter may round an `f32` this often before its target is kept wider, and a half once.
const MOST_ROUNDINGS: usize = 16;

/// One pass over the data, chunk by chunk.
#[derive(Clone, Debug)]
pub struct Stage {
    /// What the chunks use of the buffers.
    pub windows: Vec<Window>,
    /// The scratch memory that a GPU's kernels get.
    pub scratch_bytes: usize,
    kernel: Kernel,
    /// The window of each load, then of each sink.
    chosen: Vec<usize>,
    sizes: Vec<usize>,
    extents: Vec<usize>,
    order: Vec<Axis>,
    accumulators: Option<Partials>,
}

/// One box of a [`Stage`].
#[derive(Clone, Debug)]
pub struct Chunk {
    /// What each window covers.
    pub regions: Vec<Region>,
    number: usize,
    starts: Vec<usize>,
    extents: Vec<usize>,
}

impl Stage {
    pub(super) fn new(task: &Cuttable, cut: Cut) -> Self {
        let (mut windows, chosen) =
            Window::all(task, &cut.extents, |id| task.limits.stages(task.homes[id]));
        for window in &mut windows {
            window.slots = cut.slots(task, window);
        }
        Self {
            windows,
            scratch_bytes: scratch_bytes(task, &cut.extents),
            kernel: task.kernel.clone(),
            chosen,
            sizes: task.sizes.clone(),
            accumulators: Partials::new(task, &cut.extents),
            extents: cut.extents,
            order: cut.order,
        }
    }

    /// The number of chunks.
    pub fn chunk_count(&self) -> usize {
        self.order.iter().map(|&axis| self.turns(axis)).fold(1, usize::saturating_mul)
    }

    fn turns(&self, axis: Axis) -> usize {
        self.sizes[axis].div_ceil(self.extents[axis])
    }

    /// The size of each axis, and its extent in a chunk.
    pub fn sizes_and_extents(&self) -> (&[usize], &[usize]) {
        (&self.sizes, &self.extents)
    }

    /// The room for each slot of each window, then for each accumulator, in bytes. Each is a
    /// multiple of 16. With the scratch memory, they are within the budget.
    pub fn blocks(&self) -> (Vec<usize>, Vec<usize>) {
        let slots = self.windows.iter().flat_map(|w| std::iter::repeat_n(padded(w.bytes), w.slots));
        let sums = self.accumulators.iter().flat_map(Partials::blocks);
        (slots.collect(), sums.map(|(_, bytes)| padded(bytes)).collect())
    }

    /// Whether it is a scatter whose chunks each round the same sums again, to a `target`.
    pub(super) fn rounds_often(&self, target: DType) -> bool {
        let sink = &self.kernel.sinks[0];
        let affine = sink.place.positions.iter().filter(|position| position.lookups.is_empty());
        let apart = affine.fold(AxisSet::EMPTY, |axes, position| axes | position.affine.axes());
        let repeating =
            self.order.iter().filter(|&&axis| (self.kernel.axes - apart).contains(axis));
        let roundings = repeating.map(|&axis| self.turns(axis)).fold(1, usize::saturating_mul);
        let most = if target == DType::F32 { MOST_ROUNDINGS } else { 1 };
        sink.scatter == Some(crate::Merge::Sum)
            && target.compute() == DType::F32
            && roundings > most
    }

    /// The chunk with this number. Chunks must run in order.
    pub fn chunk(&self, number: usize, buffers: &[Buffer]) -> Chunk {
        let (mut starts, mut extents) = (vec![0; self.sizes.len()], self.extents.clone());
        let mut rest = number;
        for &axis in self.order.iter().rev() {
            starts[axis] = rest % self.turns(axis) * self.extents[axis];
            extents[axis] = extents[axis].min(self.sizes[axis] - starts[axis]);
            rest /= self.turns(axis);
        }
        let regions = self.windows.iter().map(|w| w.region(&buffers[w.buffer], &starts, &extents));
        Chunk { regions: regions.collect(), number, starts, extents }
    }

    /// The accumulators as `chunk` sees them, given their addresses.
    pub fn accumulators(
        &self,
        chunk: &Chunk,
        addresses: impl Iterator<Item = u64>,
    ) -> impl Iterator<Item = Buffer> {
        let rows = self.kernel.rows.iter().map(|axis| chunk.extents[axis]);
        let shape = self.accumulators.as_ref().map_or(Dims::new(), |sums| sums.shape(rows));
        let blocks = self.accumulators.iter().flat_map(Partials::blocks).zip(addresses);
        blocks
            .map(move |((dtype, _), address)| Buffer::contiguous("partial", dtype, address, &shape))
    }

    /// The kernels that run a chunk. Their buffers are the windows, each in the shape of its
    /// region, and then the accumulators.
    pub fn kernels(&self, chunk: &Chunk) -> Vec<Kernel> {
        let mut kernel = self.kernel.clone();
        kernel.sizes = chunk.extents[..kernel.sizes.len()].into();
        kernel.for_each_affine(|at| at.constant = moved(at.constant, shift(at, &chunk.starts)));

        for (place, &window) in kernel.places_mut().zip(&self.chosen) {
            place.buffer = window;
            for (position, range) in place.positions.iter_mut().zip(&chunk.regions[window]) {
                position.affine.constant = moved(position.affine.constant, -(range.start as i128));
            }
        }
        match &self.accumulators {
            Some(sums) => sums.kernels(kernel, chunk.number, self.windows.len()),
            None => vec![kernel],
        }
    }
}
