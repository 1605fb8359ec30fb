//! Merges a reduction's partial results across chunks.
//!
//! A float sum is kept as the digits of a counter: once a level has taken [`RADIX`] terms, it goes
//! into the next. Its error then grows with the logarithm of the number of chunks.

use super::search::padded;
use super::task::Cuttable;
use crate::cpu::library;
use crate::kernel::{
    Access, Affine, AxisSet, BufferId, Function, Input, Kernel, Node, NodeId, NodeKind, Reduce,
    Sink, State,
};
use crate::{DType, Dims, Merge};

const RADIX: usize = 16;

/// For each component of a state, one block for the chunk's own and one for each level. A
/// recurrence has one level, and takes the two in turn: see `carry`.
#[derive(Clone, Debug)]
pub(super) struct Partials {
    state: State,
    /// Of each component.
    dtypes: Vec<DType>,
    /// How many chunks in a row make one result.
    count: usize,
    levels: usize,
    /// The elements of a block.
    points: usize,
}

impl Partials {
    /// None if every chunk holds its reductions whole.
    pub fn new(task: &Cuttable, extents: &[usize]) -> Option<Self> {
        let turns = task.summed.iter().map(|axis| task.sizes[axis].div_ceil(extents[axis]));
        let count = Some(turns.fold(1, usize::saturating_mul)).filter(|&count| count > 1)?;
        let state = task.partials.clone();
        let reductions = || state.components.iter().map(|component| &component.0);
        let dtypes: Vec<_> = reductions().map(|of| task.kernel.nodes[of.input].dtype).collect();
        if let Some(steps) = reductions().find_map(Reduce::steps) {
            let dtypes = steps.state.iter().map(|it| task.kernel.nodes[it.carried].dtype).collect();
            return Some(Self {
                state,
                dtypes,
                count,
                levels: 1,
                points: task.kernel.rows.points(extents),
            });
        }
        let rounds =
            reductions().zip(&dtypes).any(|(of, ty)| of.merge == Merge::Sum && ty.is_float());
        let levels = if rounds { (count - 1).ilog(RADIX) as usize + 1 } else { 1 };
        Some(Self { state, dtypes, count, levels, points: task.kernel.axes.points(extents) })
    }

    /// The dtype and the bytes of each block.
    pub fn blocks(&self) -> impl Iterator<Item = (DType, usize)> {
        self.dtypes.iter().flat_map(|&dtype| {
            std::iter::repeat_n((dtype, self.points.saturating_mul(dtype.size())), self.levels + 1)
        })
    }

    /// The shape of a block, where the rows have these extents.
    pub fn shape(&self, rows: impl Iterator<Item = usize>) -> Dims {
        rows.chain(self.state.components[0].0.steps().map(|_| 1)).collect()
    }

    pub fn room(&self) -> usize {
        self.blocks().map(|(_, bytes)| padded(bytes)).fold(0, usize::saturating_add)
    }

    /// What replaces the kernel of the chunk with this number. The blocks are the buffers from
    /// `first` on.
    pub fn kernels(&self, kernel: Kernel, number: usize, first: BufferId) -> Vec<Kernel> {
        let (turn, own) = (number % self.count, self.levels);
        if self.state.components[0].0.steps().is_some() {
            return vec![super::carry::resumed(
                kernel,
                self.state.members[0].0,
                [turn, self.count],
                first,
            )];
        }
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
                scatter: None,
            };
            kernel.sinks = values.into_iter().enumerate().map(sink).collect();
            kernel.prune();
            kernel
        };
        let (mut part, mut of_part) = (kernel.clone(), Vec::new());
        for ((reduce, _), &dtype) in self.state.components.iter().zip(&self.dtypes) {
            // A piece of a gather binds no axis.
            of_part.push(if reduce.over.is_empty() { reduce.input } else { part.nodes.len() });
            part.nodes.push(Node {
                dtype,
                axes: kernel.axes,
                kind: NodeKind::Reduce(reduce.clone()),
            });
        }
        if terms == [own] && !is_last {
            return vec![storing(part, of_part, top)];
        }

        let (nodes, totals) = self.merged(kernel.axes, |component| {
            terms.iter().map(move |&level| place(component, level))
        });
        let mut merge = kernel.clone();
        let shift = merge.prepend(nodes);
        if is_last {
            let member = |id| self.state.members.iter().find(|member| member.0 + shift == id);
            merge.rename_nodes(|id| member(id).map_or(id, |member| totals[member.1]));
            merge.prune();
        } else {
            merge = storing(merge, totals, top);
        }
        vec![storing(part, of_part, own), merge]
    }

    /// Nodes that merge the parts of each component, and among them the one with each total.
    fn merged<Parts: Iterator<Item = Access>>(
        &self,
        axes: AxisSet,
        parts_of: impl Fn(usize) -> Parts,
    ) -> (Vec<Node>, Vec<NodeId>) {
        let mut nodes = Vec::new();
        let mut push = |dtype, kind| {
            nodes.push(Node { dtype, axes, kind });
            nodes.len() - 1
        };
        let apply = |function: Function, inputs: Vec<NodeId>| {
            NodeKind::Apply(
                function,
                inputs.into_iter().map(|node| Input { node, uniform: false }).collect(),
            )
        };
        let (mut parts, mut totals) = (Vec::<Vec<NodeId>>::new(), Vec::new());
        for (at, ((reduce, leads), &dtype)) in
            self.state.components.iter().zip(&self.dtypes).enumerate()
        {
            parts.push(parts_of(at).map(|place| push(dtype, NodeKind::Load(place))).collect());
            let mut total = None;
            for (part, mut term) in parts[at].iter().copied().enumerate() {
                if let Some(rebase) = &reduce.rebase {
                    let mut inputs = vec![term];
                    inputs.extend(leads.iter().map(|&lead| parts[lead][part]));
                    inputs.extend(leads.iter().map(|&lead| totals[lead]));
                    term = push(dtype, apply(rebase.function, inputs));
                }
                let merge = library::function(reduce.merge.op(), dtype);
                total =
                    Some(total.map_or(term, |total| push(dtype, apply(merge, vec![term, total]))));
            }
            totals.extend(total);
        }
        (nodes, totals)
    }
}

/// Each point's own element of a buffer that has an axis for each of `axes`.
pub(super) fn whole_box(buffer: BufferId, axes: AxisSet) -> Access {
    Access { buffer, positions: axes.iter().map(|axis| Affine::axis(axis).into()).collect() }
}
