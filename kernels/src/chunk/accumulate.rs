//! Merges a reduction's partial results across chunks.
//!
//! A float sum is kept as the digits of a counter: once a level has taken [`RADIX`] terms, it goes
//! into the next. Its error then grows with the logarithm of the number of chunks.

use super::search::padded;
use super::task::Task;
use crate::cpu::library;
use crate::kernel::{
    Access, Affine, AxisSet, BufferId, Input, Kernel, Node, NodeId, NodeKind, Sink,
};
use crate::{DType, Reduction};

const RADIX: usize = 16;

/// For each partial result, one block for the chunk's own and one for each level.
#[derive(Clone, Debug)]
pub(super) struct Accumulators {
    partials: Vec<(NodeId, Reduction, DType)>,
    /// How many chunks in a row make one result.
    count: usize,
    levels: usize,
    /// The elements of a block.
    points: usize,
}

impl Accumulators {
    /// None if every chunk holds its reductions whole.
    pub fn new(task: &Task, extents: &[usize]) -> Option<Self> {
        let turns = task.summed.iter().map(|axis| task.sizes[axis].div_ceil(extents[axis]));
        let count = Some(turns.fold(1, usize::saturating_mul)).filter(|&count| count > 1)?;
        let typed = |&(id, how): &(NodeId, Reduction)| (id, how, task.kernel.nodes[id].dtype);
        let partials: Vec<_> = task.partials.iter().map(typed).collect();
        let rounds = partials.iter().any(|&(_, how, ty)| how == Reduction::Sum && ty.is_float());
        let levels = if rounds { (count - 1).ilog(RADIX) as usize + 1 } else { 1 };
        Some(Self { partials, count, levels, points: task.kernel.axes.points(extents) })
    }

    /// The dtype and the bytes of each block.
    pub fn blocks(&self) -> impl Iterator<Item = (DType, usize)> {
        self.partials.iter().flat_map(|&(_, _, dtype)| {
            std::iter::repeat_n((dtype, self.points.saturating_mul(dtype.size())), self.levels + 1)
        })
    }

    pub fn room(&self) -> usize {
        self.blocks().map(|(_, bytes)| padded(bytes)).fold(0, usize::saturating_add)
    }

    /// What replaces the kernel of the chunk with this number. The blocks are the buffers from
    /// `first` on, in the shape of the kernel's box.
    pub fn kernels(&self, kernel: Kernel, number: usize, first: BufferId) -> Vec<Kernel> {
        let (turn, own) = (number % self.count, self.levels);
        let digit = |level: usize| turn / RADIX.pow(level as u32) % RADIX;
        let is_last = turn + 1 == self.count;
        let full = (0..self.levels - 1).take_while(|&level| digit(level) == RADIX - 1).count();
        let top = if is_last { self.levels - 1 } else { full };
        // The last level never passes its terms on.
        let is_in_use = |&level: &usize| match level == self.levels - 1 {
            true => turn >= RADIX.pow(level as u32),
            false => digit(level) > 0,
        };
        let terms: Vec<usize> = [own].into_iter().chain((0..=top).filter(is_in_use)).collect();

        let place = |partial: usize, level: usize| {
            whole_box(first + partial * (self.levels + 1) + level, kernel.axes)
        };
        let storing = |mut kernel: Kernel, values: Vec<NodeId>, level: usize| {
            let sink = |(partial, value)| Sink {
                axes: kernel.axes,
                place: place(partial, level),
                value,
                adds: false,
            };
            kernel.sinks = values.into_iter().enumerate().map(sink).collect();
            kernel.prune();
            kernel
        };
        let ids = || self.partials.iter().map(|partial| partial.0).collect();
        if terms == [own] && !is_last {
            return vec![storing(kernel.clone(), ids(), top)];
        }

        // The sums go first, as a node may use only earlier ones.
        let mut nodes = Vec::new();
        let mut push = |dtype, kind| {
            nodes.push(Node { dtype, axes: kernel.axes, kind });
            nodes.len() - 1
        };
        let mut totals = Vec::new();
        for (partial, &(_, how, dtype)) in self.partials.iter().enumerate() {
            let mut total = push(dtype, NodeKind::Load(place(partial, own)));
            for &level in &terms[1..] {
                let earlier = push(dtype, NodeKind::Load(place(partial, level)));
                let inputs = [earlier, total].map(|node| Input { node, uniform: false });
                let merge = library::function(how.merge(), dtype);
                total = push(dtype, NodeKind::Apply(merge, inputs.into_iter().collect()));
            }
            totals.push(total);
        }
        let mut merge = kernel.clone();
        let total_of = |id| self.partials.iter().position(|p| p.0 == id).map(|at| totals[at]);
        merge.rename_nodes(|id| total_of(id).unwrap_or(id + nodes.len()));
        merge.nodes.splice(0..0, nodes);
        if is_last {
            merge.prune();
        } else {
            merge = storing(merge, totals, top);
        }
        vec![storing(kernel.clone(), ids(), own), merge]
    }
}

/// Each point's own element of a buffer that has an axis for each of `axes`.
pub(super) fn whole_box(buffer: BufferId, axes: AxisSet) -> Access {
    Access { buffer, positions: axes.iter().map(|axis| Affine::axis(axis).into()).collect() }
}
