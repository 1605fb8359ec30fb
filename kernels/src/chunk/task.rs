//! Which axes of a kernel may be cut, and which parts of its buffers depend on them.

use super::{Budget, Home};
use crate::kernel::{
    Access, Affine, Axis, AxisSet, Buffer, BufferId, Kernel, NodeKind, Reduce, State,
};
use crate::{DType, Merge};

/// One kernel that is to be cut.
pub(super) struct Cuttable<'a> {
    pub kernel: &'a Kernel,
    pub buffers: &'a [Buffer],
    pub homes: &'a [Home],
    pub limits: Budget,
    /// The kernel's sizes, then those of the piece axes. A piece axis runs along a buffer that is
    /// read or written by lookup: a chunk holds that piece, and skips the places outside it.
    pub sizes: Vec<usize>,
    /// The axes that may be cut, from the longest steps in memory to the shortest.
    pub cuttable: Vec<Axis>,
    /// What merges across chunks if an axis of `summed` is cut.
    pub partials: State,
    pub summed: AxisSet,
    /// One for each load, then one for each sink.
    pub footprints: Vec<Footprint>,
}

/// The elements that a load or a sink can touch.
pub(super) struct Footprint {
    pub buffer: BufferId,
    /// The buffer's dtype, or an integer of its size where the kernel only moves bits.
    pub dtype: DType,
    /// The position along each axis of the buffer; none if it may be anywhere.
    pub positions: Vec<Option<Affine>>,
    /// Whether the old elements are needed: it is a load, or a sink that may leave some alone.
    pub reads: bool,
    pub writes: bool,
}

impl<'a> Cuttable<'a> {
    pub fn new(
        kernel: &'a Kernel,
        buffers: &'a [Buffer],
        homes: &'a [Home],
        limits: Budget,
    ) -> Self {
        let mut task = Self {
            kernel,
            buffers,
            homes,
            limits,
            sizes: kernel.sizes.clone(),
            cuttable: Vec::new(),
            partials: State::default(),
            summed: AxisSet::EMPTY,
            footprints: footprints(kernel, buffers),
        };
        task.find_partials();
        let pieces = task.add_piece_axes();

        // Any other reduction needs its axes whole, and a row is reduced once, before its stores.
        let mut axes = kernel.rows | task.summed | pieces;
        for (id, node) in kernel.nodes.iter().enumerate() {
            if let NodeKind::Reduce(reduce) = &node.kind
                && task.partials.members.iter().all(|partial| partial.0 != id)
            {
                axes = axes - reduce.over;
            }
        }
        let mut cuttable: Vec<Axis> = axes.iter().filter(|&axis| task.sizes[axis] > 1).collect();
        crate::sort_axes(&mut cuttable, &|axis| -i128::from(task.longest_step(axis)));
        task.cuttable = cuttable;
        task
    }

    /// Reductions can merge across chunks, and steps go on, if they are the only outermost ones, and share a loop.
    fn find_partials(&mut self) {
        let kernel = self.kernel;
        if let [pass] = &kernel.outermost_passes()[..]
            && kernel.nodes[pass[0]].axes == kernel.axes
            && let reduce = kernel.reduce_at(pass[0])
            && (reduce.over & kernel.ragged_axes()).is_empty()
            && match reduce.steps() {
                Some(steps) => steps
                    .state
                    .iter()
                    .all(|it| kernel.nodes[it.carried].axes == kernel.rows | reduce.over),
                None => kernel.rows == kernel.axes && !reduce.in_fixed_order,
            }
        {
            (self.partials, self.summed) = (kernel.state(pass), reduce.over);
        }
    }

    fn add_piece_axes(&mut self) -> AxisSet {
        let kernel = self.kernel;
        let [sink] = &kernel.sinks[..] else { return AxisSet::EMPTY };
        if kernel.loads().any(|load| load.buffer == sink.place.buffer) {
            return AxisSet::EMPTY;
        }
        if has_lookup(&sink.place) {
            return self.cut_into_pieces(self.footprints.len() - 1);
        }
        if !is_bare_gather(kernel) {
            return AxisSet::EMPTY;
        }
        // One piece gives the element's bits and all others give 0, so their sum is the element.
        let pieces = self.cut_into_pieces(self.footprints.len() - 2);
        self.partials.add(sink.value, &Reduce::new(Merge::Sum, AxisSet::EMPTY, sink.value));
        self.summed = pieces;
        pieces
    }

    fn cut_into_pieces(&mut self, footprint: usize) -> AxisSet {
        let footprint = &mut self.footprints[footprint];
        let mut pieces = AxisSet::EMPTY;
        for (position, &size) in
            footprint.positions.iter_mut().zip(&self.buffers[footprint.buffer].shape)
        {
            let axis = self.sizes.len();
            if position.is_none()
                && self.limits.stages(self.homes[footprint.buffer])
                && size > 0
                && axis < AxisSet::CAPACITY
            {
                *position = Some(Affine::axis(axis));
                pieces |= AxisSet::of(axis);
                self.sizes.push(size);
            }
        }
        pieces
    }

    fn longest_step(&self, axis: Axis) -> u64 {
        let steps = self.footprints.iter().flat_map(|footprint| {
            let along = footprint.positions.iter().zip(&self.buffers[footprint.buffer].strides);
            along.filter_map(|(position, &stride)| {
                Some(position.as_ref()?.step(axis).saturating_mul(stride as i64).unsigned_abs())
            })
        });
        steps.max().unwrap_or(0)
    }
}

pub(super) fn has_lookup(access: &Access) -> bool {
    access.positions.iter().any(|position| !position.lookups.is_empty())
}

/// Whether all that the kernel does is to store the integers that its last node gathers.
pub(super) fn is_bare_gather(kernel: &Kernel) -> bool {
    let ([sink], Some(node)) = (&kernel.sinks[..], kernel.nodes.last()) else { return false };
    matches!(&node.kind, NodeKind::Load(access) if has_lookup(access))
        && sink.value == kernel.nodes.len() - 1
        && sink.scatter.is_none()
        && !has_lookup(&sink.place)
        && node.axes == kernel.axes
        && node.dtype == node.dtype.of_raw_bits()
        && kernel.passes().is_empty()
}

fn footprints(kernel: &Kernel, buffers: &[Buffer]) -> Vec<Footprint> {
    let footprint = |access: &Access, value: DType, reads, writes| {
        let stored = buffers[access.buffer].dtype;
        let known =
            access.positions.iter().map(|at| at.lookups.is_empty().then(|| at.affine.clone()));
        Footprint {
            buffer: access.buffer,
            dtype: if stored.compute() == value { stored } else { value },
            positions: known.collect(),
            reads,
            writes,
        }
    };
    let loads = kernel.nodes.iter().filter_map(|node| match &node.kind {
        NodeKind::Load(access) => Some(footprint(access, node.dtype, true, false)),
        _ => None,
    });
    let sinks = kernel.sinks.iter().map(|sink| {
        let reads = sink.scatter.is_some() || !fills_its_window(&sink.place);
        footprint(&sink.place, kernel.nodes[sink.value].dtype, reads, true)
    });
    loads.chain(sinks).collect()
}

/// Whether the places of any box of points form a box with no gaps.
fn fills_its_window(place: &Access) -> bool {
    let mut used = AxisSet::EMPTY;
    !has_lookup(place)
        && place.positions.iter().all(|position| match position.affine.steps[..] {
            [] => true,
            [(axis, 1 | -1)] if !used.contains(axis) => {
                used |= AxisSet::of(axis);
                true
            }
            _ => false,
        })
}
