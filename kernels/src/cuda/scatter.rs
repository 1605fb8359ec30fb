//! Scatters. CUDA adds atomically in few types, and an `f32` total would stall at 2^24, so most
//! dtypes gather their totals in a wider copy of the target, which is then folded in.

use super::code::{Effect, SHARED_BINS};
use super::stages::{SCRATCH_ALIGNMENT, Stages};
use crate::kernel::{Access, Affine, AxisSet, BufferId, Kernel, Node, NodeKind, Sink};
use crate::{DType, Dims, Number};

/// The most scratch for totals. A larger target is done window by window.
const TOTALS_BYTES: usize = 512 << 20;
/// With this many points for each place, threads contend enough to want bins of their own block.
const CROWDED: usize = 16;

impl Stages<'_> {
    /// Adds the launches that run a kernel whose one sink adds.
    pub fn scatter(&mut self, kernel: &Kernel) {
        let target = self.buffers[kernel.sinks[0].place.buffer].clone();
        if target.shape.contains(&0) {
            return;
        }
        let places: usize = target.shape.iter().product();
        let room = self.scratch_limit.min(TOTALS_BYTES) / SCRATCH_ALIGNMENT * SCRATCH_ALIGNMENT;
        let room = room.max(SCRATCH_ALIGNMENT) / size_of::<u64>();
        let points = kernel.sinks[0].axes.points(&kernel.sizes);
        let bins = places <= SHARED_BINS.min(room) && points / places >= CROWDED;
        let adds_exactly = target.dtype.size() >= 4 && target.dtype != DType::F32;
        if adds_exactly && !bins {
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

    /// Scatters into one box of the target. Places outside it are out of range, and so skipped.
    fn scatter_window(
        &mut self,
        kernel: &Kernel,
        start: &[usize],
        shape: &[usize],
        effect: Effect,
    ) {
        let target = kernel.sinks[0].place.buffer;
        let wide = if self.buffers[target].dtype.is_float() { DType::F64 } else { DType::I64 };
        let totals = self.allocate("totals", wide, shape);
        let whole = |buffer| element(buffer, &Dims::from_elem(0, shape.len()));

        let zero = NodeKind::Number(Number::Int(0), "zero");
        let clear = map_of(shape, wide, zero, whole(totals));
        self.run(clear.nest(&self.buffers), Effect::Assign);

        let mut add = kernel.clone();
        let place = &mut add.sinks[0].place;
        place.buffer = totals;
        for (position, &start) in place.positions.iter_mut().zip(start) {
            position.affine.constant = position.affine.constant.saturating_sub(start as i64);
        }
        self.run(add.nest(&self.buffers), effect);

        let fold = map_of(shape, wide, NodeKind::Load(whole(totals)), element(target, start));
        self.run(fold.nest(&self.buffers), Effect::Fold);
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

/// The element that lies `start` past each point.
fn element(buffer: BufferId, start: &[usize]) -> Access {
    let position = |(axis, &start)| Affine { constant: start as i64, ..Affine::axis(axis) }.into();
    Access { buffer, positions: start.iter().enumerate().map(position).collect() }
}

/// Sends one node to `place` at each point of `shape`.
fn map_of(shape: &[usize], dtype: DType, kind: NodeKind, place: Access) -> Kernel {
    let axes: AxisSet = (0..shape.len()).collect();
    let varies = if matches!(kind, NodeKind::Load(_)) { axes } else { AxisSet::EMPTY };
    Kernel {
        sizes: shape.to_vec(),
        axes,
        rows: axes,
        nodes: vec![Node { dtype, axes: varies, kind }],
        sinks: vec![Sink { axes, place, value: 0, adds: false }],
    }
}
