//! Two stages for few long reductions, which would otherwise leave most of a device idle.
//!
//! The parts are fixed by sizes alone and merge in order, so results repeat bit for bit.

use super::{
    Address, Affine, Axis, AxisSet, BufferId, Nest, Node, NodeId, NodeKind, Reduce, Share, Sink,
};
use crate::DType;

/// Long shares start at a multiple of this, which keeps vector accesses aligned.
const SHARE_ALIGNMENT: usize = 64;

/// A kernel in two stages.
#[derive(Clone, Debug)]
pub struct Split {
    /// The dtype and length of each buffer of partial results.
    pub partials: Vec<(DType, usize)>,
    /// The kernels that write those buffers.
    pub first: Vec<Nest>,
    /// The kernel that merges them, and does the rest of the work.
    pub second: Nest,
}

impl Nest {
    /// Splits each outermost reduction that varies along the whole box into about
    /// `parts(points of the box, points reduced)` parts; none if no reduction gets several.
    ///
    /// The buffers of partial results are numbered from `first_buffer`.
    pub fn split(
        &self,
        first_buffer: BufferId,
        parts: impl Fn(usize, usize) -> usize,
    ) -> Option<Split> {
        let points = self.axes.points(&self.sizes);
        let outermost = self.outermost();
        let mut partials = Vec::new();
        let mut first = Vec::new();
        let mut sizes = self.sizes.clone();
        let mut merges = vec![None; self.nodes.len()];
        for mut pass in self.passes() {
            pass.retain(|&id| outermost[id] && self.nodes[id].axes == self.axes);
            let Some(NodeKind::Reduce(reduce)) = pass.first().map(|&id| &self.nodes[id].kind)
            else {
                continue;
            };
            let wanted = parts(points, reduce.over.points(&self.sizes));
            if wanted < 2 || reduce.share.is_some() || sizes.len() == AxisSet::CAPACITY {
                continue;
            }
            let (axis, len) = self.share_of(reduce.over, wanted);
            let share = Share { axis, part: sizes.len(), len };
            let count = self.sizes[axis].div_ceil(len);
            sizes.push(count);

            let offset = self.partial_offset(share.part);
            let mut outputs = Vec::new();
            for id in pass {
                let buffer = first_buffer + partials.len();
                let place = Address { buffer, offset: offset.clone(), guarded: Vec::new() };
                partials.push((self.nodes[id].dtype, points * count));
                merges[id] = Some((share.part, place.clone()));
                outputs.push((id, place));
            }
            first.push(self.first_stage(&sizes, share, outputs));
        }
        (!first.is_empty()).then(|| Split {
            partials,
            first,
            second: self.second_stage(sizes, merges),
        })
    }

    /// Cuts the axis with the longest steps that is large enough, so inner runs stay whole.
    fn share_of(&self, over: AxisSet, wanted: usize) -> (Axis, usize) {
        let longest_step = |axis| self.loads().map(|at| at.offset.step(axis).unsigned_abs()).max();
        let axis = over
            .iter()
            .max_by_key(|&axis| (self.sizes[axis].min(wanted), longest_step(axis)))
            .expect("a reduction binds an axis");
        let len = self.sizes[axis].div_ceil(wanted);
        (axis, if len >= 4 * SHARE_ALIGNMENT { len.next_multiple_of(SHARE_ALIGNMENT) } else { len })
    }

    /// Parts lie one after another, each in the order of the first sink.
    fn partial_offset(&self, part: Axis) -> Affine {
        let mut order: Vec<Axis> = self.axes.iter().collect();
        order.sort_by_key(|&axis| self.sinks[0].place.offset.step(axis).unsigned_abs());
        let mut offset = Affine::default();
        let mut step = 1;
        for axis in order {
            offset.steps.push((axis, step));
            step *= self.sizes[axis] as i64;
        }
        offset.steps.push((part, step));
        offset.steps.sort_unstable();
        offset
    }

    fn first_stage(&self, sizes: &[usize], share: Share, outputs: Vec<(NodeId, Address)>) -> Self {
        let axes = self.axes | AxisSet::of(share.part);
        let mut nodes = self.nodes.clone();
        let mut sinks = Vec::new();
        for (id, place) in outputs {
            // A copy, since another reduction of this stage may need the whole result.
            let mut node = self.nodes[id].clone();
            node.axes = axes;
            if let NodeKind::Reduce(reduce) = &mut node.kind {
                reduce.share = Some(share);
            }
            sinks.push(Sink { axes, place, value: nodes.len(), adds: false });
            nodes.push(node);
        }
        let mut stage = Self { sizes: sizes.to_vec(), axes, rows: axes, nodes, sinks };
        stage.prune();
        stage
    }

    fn second_stage(&self, sizes: Vec<usize>, merges: Vec<Option<(Axis, Address)>>) -> Self {
        // The loads of partial results go first, as a node may use only earlier ones.
        let shift = merges.iter().flatten().count();
        let mut stage = Self { sizes, ..self.clone() };
        stage.rename_nodes(|id| id + shift);
        let mut loads = Vec::with_capacity(shift + self.nodes.len());
        for (node, merge) in stage.nodes.iter_mut().zip(merges) {
            if let (NodeKind::Reduce(reduce), Some((part, place))) = (&mut node.kind, merge) {
                *reduce = Reduce { over: AxisSet::of(part), input: loads.len(), ..*reduce };
                let axes = node.axes | reduce.over;
                loads.push(Node { dtype: node.dtype, axes, kind: NodeKind::Load(place) });
            }
        }
        loads.append(&mut stage.nodes);
        stage.nodes = loads;
        stage.prune();
        stage
    }
}
