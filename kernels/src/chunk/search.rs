//! Picks the extents of a chunk, and the order of the chunks.
//!
//! It starts from single points, and keeps growing the axis that saves the most for the room that
//! it takes. Costs are in bytes moved.

use super::accumulate::Partials;
use super::task::Cuttable;
use super::{Candidate, Home, HostData, Stage, Window};
use crate::kernel::{Axis, AxisSet};

/// What starting a chunk costs.
const CHUNK_COST: f64 = 4096.0;
/// What starting a run of neighbouring elements costs: a system call, or a cache line.
pub(super) const FILE_RUN_COST: f64 = 4096.0;
pub(super) const HOST_RUN_COST: f64 = 64.0;
/// A byte that stays on the device, against one that moves.
const DEVICE_BYTE_COST: f64 = 0.1;
const MOST_PARTIALS: usize = 8 << 20;

/// One way to cut a task.
pub(super) struct Cut {
    pub extents: Vec<usize>,
    /// The cut axes, from the outermost loop to the innermost.
    pub order: Vec<Axis>,
    pub bytes: usize,
    cost: f64,
}

/// The best stage for the task as it is, if any fits the budget.
pub(super) fn cut(task: &Cuttable) -> Option<Candidate> {
    let best = Cut::fitting(task, task.sizes.clone()).or_else(|| {
        let mut extents = task.sizes.clone();
        task.cuttable.iter().for_each(|&axis| extents[axis] = 1);
        let mut best = Cut::fitting(task, extents)?;
        // Doubling keeps chunks aligned. Smaller steps then use up the budget.
        for step in [double, a_little_more] {
            while let Some(larger) = best.grown(task, step) {
                best = larger;
            }
        }
        Some(best)
    })?;
    Some(Candidate { cost: best.cost, stages: vec![Stage::new(task, best)] })
}

fn double(extent: usize) -> usize {
    extent.saturating_mul(2)
}

/// At most a quarter more, by a power of two.
fn a_little_more(extent: usize) -> usize {
    extent.saturating_add(1 << extent.ilog2().saturating_sub(2))
}

/// The room that a block of `bytes` takes. A large one keeps the alignment of a GPU's allocations.
pub(super) fn padded(bytes: usize) -> usize {
    let alignment = if bytes < 4096 { 16 } else { 256 };
    bytes.max(1).checked_next_multiple_of(alignment).unwrap_or(usize::MAX)
}

/// The scratch memory for a GPU's kernels: for a sort, a scatter's totals, or partial results.
pub(super) fn scratch_bytes(task: &Cuttable, extents: &[usize]) -> usize {
    let (kernel, budget) = (task.kernel, task.limits.bytes);
    if task.limits.host != HostData::Copied {
        return 0;
    }
    if let Some(kept) = kernel.kept_ranks(|place| task.buffers[place.buffer].shape.last().copied())
    {
        let len = (kernel.axes - kernel.rows).points(extents);
        return padded(crate::gpu::least_scratch_to_sort(kernel.rows.points(extents), len, kept));
    }
    let wanted = if kernel.sinks[0].scatter.is_some() {
        let places: usize = task.buffers[kernel.sinks[0].place.buffer].shape.iter().product();
        places.saturating_mul(2 * size_of::<f64>()).min(budget / 4)
    } else if kernel.reduces() {
        MOST_PARTIALS.min(budget / 16)
    } else {
        0
    };
    1 << wanted.max(16).ilog2()
}

impl Cut {
    fn fitting(task: &Cuttable, extents: Vec<usize>) -> Option<Self> {
        Some(Self::new(task, extents)).filter(|cut| cut.bytes <= task.limits.bytes)
    }

    /// The best cut in which one axis has grown by `step`, or has become whole.
    fn grown(&self, task: &Cuttable, step: fn(usize) -> usize) -> Option<Self> {
        let partial = task.cuttable.iter().filter(|&&axis| self.extents[axis] < task.sizes[axis]);
        let choices =
            partial.flat_map(|&axis| [(axis, step(self.extents[axis])), (axis, usize::MAX)]);
        let with = |(axis, extent): (Axis, usize)| {
            let mut extents = self.extents.clone();
            extents[axis] = extent.min(task.sizes[axis]);
            Self::fitting(task, extents).filter(|larger| larger.cost < self.cost)
        };
        choices.filter_map(with).max_by(|a, b| self.gain(a).total_cmp(&self.gain(b)))
    }

    pub fn new(task: &Cuttable, extents: Vec<usize>) -> Self {
        let (windows, _) = Window::all(task, &extents, |id| task.limits.counts(task.homes[id]));
        let moving: Vec<(AxisSet, f64)> = (windows.iter())
            .map(|window| (window.moves(), copy_cost(task, window, &extents)))
            .collect();
        let order = order(task, &extents, &moving);
        let mut cut = Self { bytes: scratch_bytes(task, &extents), extents, order, cost: 0.0 };

        // Fractions of chunks keep the cost smooth.
        let count = |axes: &[Axis], extents: &[usize]| -> f64 {
            axes.iter().map(|&axis| task.sizes[axis] as f64 / extents[axis] as f64).product()
        };
        for (window, (moves, cost)) in windows.iter().zip(moving) {
            cut.cost += cost * count(cut.loops_around(moves), &cut.extents);
            let room = padded(window.bytes).saturating_mul(cut.slots(task, window));
            cut.bytes = cut.bytes.saturating_add(room);
        }
        let merged = Partials::new(task, &cut.extents).map_or(0, |sums| sums.room());
        cut.bytes = cut.bytes.saturating_add(merged);
        cut.cost +=
            count(&cut.order, &cut.extents) * (CHUNK_COST + DEVICE_BYTE_COST * merged as f64);
        cut
    }

    /// The loops in each of whose turns a window that moves along these axes is copied.
    fn loops_around(&self, moves: AxisSet) -> &[Axis] {
        let innermost = self.order.iter().rposition(|&axis| moves.contains(axis));
        &self.order[..innermost.map_or(0, |at| at + 1)]
    }

    pub fn slots(&self, task: &Cuttable, window: &Window) -> usize {
        let turns = |&axis: &Axis| task.sizes[axis].div_ceil(self.extents[axis]);
        let copies =
            self.loops_around(window.moves()).iter().map(turns).fold(1, usize::saturating_mul);
        window.slots * copies.min(task.limits.slots)
    }

    /// The share of the cost that `larger` saves, for each share of room that it adds.
    fn gain(&self, larger: &Self) -> f64 {
        let growth = (larger.bytes.max(1) as f64 / self.bytes.max(1) as f64).ln();
        (self.cost / larger.cost).ln() / growth.max(1e-3)
    }
}

fn copy_cost(task: &Cuttable, window: &Window, extents: &[usize]) -> f64 {
    let run = window.run_bytes(&task.buffers[window.buffer], extents) as f64;
    let run_cost =
        if task.homes[window.buffer] == Home::File { FILE_RUN_COST } else { HOST_RUN_COST };
    let ways = f64::from(u8::from(window.reads) + u8::from(window.writes));
    ways * window.bytes as f64 * (1.0 + run_cost / run)
}

/// Partial results merge in the innermost loops. Otherwise the inner loop is the one during which
/// the most stays on the device, or else the one that walks memory in order.
fn order(task: &Cuttable, extents: &[usize], moving: &[(AxisSet, f64)]) -> Vec<Axis> {
    let mut left = task.cuttable.clone();
    left.retain(|&axis| extents[axis] < task.sizes[axis]);
    let mut order = Vec::with_capacity(left.len());
    let mut inner = AxisSet::EMPTY;
    loop {
        let merit = |&axis: &Axis| {
            let loops = inner | AxisSet::of(axis);
            let stays = |moves: AxisSet| !moves.is_empty() && (moves & loops).is_empty();
            let saved: f64 = moving.iter().filter(|window| stays(window.0)).map(|w| w.1).sum();
            (task.summed.contains(axis), saved as u64)
        };
        let Some(axis) = left.iter().copied().max_by_key(merit) else { return order };
        left.retain(|&other| other != axis);
        inner |= AxisSet::of(axis);
        order.insert(0, axis);
    }
}

#[cfg(test)]
mod tests {
    use super::super::accumulate::whole_box;
    use super::super::{Budget, Chunking, Home, HostData};
    use crate::kernel::{AxisSet, Buffer, Kernel, Node, NodeKind, Reduce, Sink};
    use crate::{DType, Merge};

    #[test]
    fn column_sums_read_a_file_in_long_runs() {
        let (dtype, rows, axes) = (DType::F32, AxisSet::of(0), AxisSet::of(1));
        let sum = Reduce::new(Merge::Sum, rows, 0);
        let nodes = vec![
            Node { dtype, axes: rows | axes, kind: NodeKind::Load(whole_box(0, rows | axes)) },
            Node { dtype, axes, kind: NodeKind::Reduce(sum) },
        ];
        let sinks = vec![Sink { axes, place: whole_box(1, axes), value: 1, scatter: None }];
        let kernel = Kernel { sizes: vec![20_000; 2], axes, rows: axes, nodes, sinks };
        let buffers = [2, 1].map(|rank| Buffer::contiguous("", dtype, 0, &kernel.sizes[..rank]));
        for (slots, host) in [(2, HostData::Counted), (2, HostData::Free), (3, HostData::Copied)] {
            let limits =
                Budget { bytes: 8 << 20, preferred: 8 << 20, slots, host, room_on_host: 0 };
            let plan =
                Chunking::new(&[&kernel], &buffers, &[Home::File, Home::Host].map(Some), limits)
                    .unwrap();
            let extents = plan.stages[0][0].sizes_and_extents().1;
            assert!(extents[1] >= 8192 && extents[0] >= 16, "{host:?}: {extents:?}");
        }
    }
}
