//! Scatters. CUDA adds atomically in few types, and an `f32` total would stall at 2^24, so most
//! dtypes gather their totals in a wider copy of the target, which is then folded in. So do a
//! maximum and a minimum, whose totals are 64-bit ranks that an atomic maximum can compare.
//!
//! WGSL's atomics take only 32-bit integers. There a total is a record of four words, and a value
//! that needs more than one atomic is surveyed in a pass of its own.

use super::Language;
use super::code::{Effect, SHARED_BINS};
use super::stages::{SCRATCH_ALIGNMENT, Stages};
use crate::kernel::{Access, Affine, AxisSet, Buffer, BufferId, Kernel, Node, NodeKind, Sink};
use crate::{DType, Dims, Merge, Number};

/// The most scratch for totals. A larger target is done window by window.
const TOTALS_BYTES: usize = 512 << 20;
/// With this many points for each place, threads contend enough to want bins of their own block.
const CROWDED: usize = 16;
/// With this many places for each point, most totals are never reached.
const SPARSE: usize = 4;

impl Stages<'_> {
    /// Adds the launches that run a kernel whose one sink is a scatter.
    pub fn scatter(&mut self, kernel: &Kernel) {
        let target = self.buffers[kernel.sinks[0].place.buffer].clone();
        if target.shape.contains(&0) {
            return;
        }
        let places: usize = target.shape.iter().product();
        let room = self.scratch_limit.min(TOTALS_BYTES) / SCRATCH_ALIGNMENT * SCRATCH_ALIGNMENT;
        let room = room.max(SCRATCH_ALIGNMENT) / size_of::<u64>() / self.total_len();
        let points = kernel.sinks[0].axes.points(&kernel.sizes);
        let is_cuda = self.language == Language::Cuda;
        let bins = is_cuda && places <= SHARED_BINS.min(room) && points / places >= CROWDED;
        let adds_exactly = is_cuda && target.dtype.size() >= 4 && target.dtype != DType::F32;
        if kernel.sinks[0].scatter == Some(Merge::Sum) && adds_exactly && !bins {
            return self.run(kernel.nest(&self.buffers), Effect::Add);
        }

        let window = window_of(&target.shape, room);
        let mut start = Dims::from_elem(0, window.len());
        loop {
            let shape: Dims =
                (0..start.len()).map(|at| window[at].min(target.shape[at] - start[at])).collect();
            self.scratch_used = 0;
            self.scatter_window(
                kernel,
                &start,
                &shape,
                if bins { Effect::AddInBins } else { Effect::Add },
            );
            let has_more = |&at: &usize| start[at] + window[at] < target.shape[at];
            let Some(axis) = (0..start.len()).rev().find(has_more) else { return };
            start[axis] += window[axis];
            start[axis + 1..].fill(0);
        }
    }

    /// The 64-bit words of a total.
    fn total_len(&self) -> usize {
        match self.language {
            Language::Cuda => 1,
            Language::Wgsl => 2,
        }
    }

    /// Scatters into one box of the target. Places outside it are out of range, and so skipped.
    fn scatter_window(
        &mut self,
        kernel: &Kernel,
        start: &[usize],
        shape: &[usize],
        effect: Effect,
    ) {
        let target = kernel.sinks[0].place.buffer;
        let scatter = kernel.sinks[0].scatter;
        let wide = match scatter {
            Some(Merge::Sum) if self.buffers[target].dtype.is_float() => DType::F64,
            Some(Merge::Sum) => DType::I64,
            _ => DType::U64,
        };
        let totals = self.allocate("totals", wide, &[shape, &[self.total_len()]].concat());
        let Buffer { shape: sizes, strides, .. } = &mut self.buffers.to_mut()[totals];
        (_, _) = (sizes.pop(), strides.pop());
        let mut add = kernel.clone();
        let place = &mut add.sinks[0].place;
        place.buffer = totals;
        for (position, &start) in place.positions.iter_mut().zip(start) {
            position.affine.constant = position.affine.constant.saturating_sub(start as i64);
        }

        // Clearing and folding visit either the window or the points, whichever is far less work.
        let points = kernel.sinks[0].axes.points(&kernel.sizes);
        let reduces = kernel.reduces();
        let (clear, fold, fold_effect) =
            if !reduces && shape.iter().product::<usize>() / SPARSE > points {
                (add.clone(), kernel.clone(), Effect::Drain)
            } else {
                let corner = Dims::from_elem(0, shape.len());
                (
                    box_of(shape, totals, &corner, scatter),
                    box_of(shape, target, start, scatter),
                    Effect::Fold,
                )
            };
        let total = NodeKind::Load(clear.sinks[0].place.clone());
        let total = Node { dtype: wide, axes: fold.sinks[0].axes, kind: total };
        let zero = NodeKind::Number(Number::Int(0), None);
        let zero = Node { dtype: wide, axes: AxisSet::EMPTY, kind: zero };
        let clearing = if self.total_len() == 1 { Effect::Assign } else { Effect::Clear };
        self.run(sending(clear, zero).nest(&self.buffers), clearing);
        let is_wide_rank = wide == DType::U64 && self.buffers[target].dtype.size() == 8;
        if self.language == Language::Wgsl && (wide == DType::F64 || is_wide_rank) {
            // The totals' scratch stays taken, but what a pass adds to it is free again.
            let used = self.scratch_used;
            self.run(add.nest(&self.buffers), Effect::Survey);
            self.scratch_used = used;
        }
        self.run(add.nest(&self.buffers), effect);
        self.run(sending(fold, total).nest(&self.buffers), fold_effect);
    }
}

/// The largest box of at most `room` elements that keeps the last axes of `shape` whole.
fn window_of(shape: &[usize], mut room: usize) -> Dims {
    let mut window = Dims::from_slice(shape);
    for side in window.iter_mut().rev() {
        *side = room.min(*side);
        room /= *side;
    }
    window
}

/// A kernel with no value yet, whose sink is the box of `buffer` that begins at `start`.
fn box_of(shape: &[usize], buffer: BufferId, start: &[usize], scatter: Option<Merge>) -> Kernel {
    let axes: AxisSet = (0..shape.len()).collect();
    let position = |(axis, &start)| Affine { constant: start as i64, ..Affine::axis(axis) }.into();
    let place = Access { buffer, positions: start.iter().enumerate().map(position).collect() };
    let sinks = vec![Sink { axes, place, value: 0, scatter }];
    Kernel { sizes: shape.to_vec(), axes, rows: axes, nodes: Vec::new(), sinks }
}

/// `kernel`, with `value` as what goes to its sink.
fn sending(mut kernel: Kernel, value: Node) -> Kernel {
    kernel.sinks[0].value = kernel.nodes.len();
    kernel.nodes.push(value);
    kernel.prune();
    kernel
}
