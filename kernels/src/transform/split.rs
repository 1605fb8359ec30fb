//! Two stages for few long reductions, which would otherwise leave most of a device idle.
//!
//! The parts are fixed by sizes alone and merge in order, so results repeat bit for bit.

use crate::DType;
use crate::kernel::{
    Address, Axis, AxisSet, BufferId, Locate, Nest, Node, NodeKind, Reduce, Share, Sink,
};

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
        self.split_by(first_buffer, |over| {
            let wanted = parts(points, over.points(&self.sizes));
            (wanted >= 2).then(|| self.share_of(over, wanted))
        })
    }

    /// The same, given for a reduction's axes the one to cut and the length of a share.
    pub fn split_by(
        &self,
        first_buffer: BufferId,
        share_of: impl Fn(AxisSet) -> Option<(Axis, usize)>,
    ) -> Option<Split> {
        let points = self.axes.points(&self.sizes);
        let (mut partials, mut first) = (Vec::new(), Vec::new());
        let mut second = self.clone();
        let mut loads = Vec::new();
        let mut merges = Vec::new();
        for pass in self.outermost_passes() {
            let reduce = self.reduce_at(pass[0]);
            let can_split = self.nodes[pass[0]].axes == self.axes
                && reduce.share.is_none()
                && !reduce.in_fixed_order
                && (reduce.over & self.ragged_axes()).is_empty()
                && second.sizes.len() < AxisSet::CAPACITY;
            let Some((axis, len)) = share_of(reduce.over).filter(|_| can_split) else { continue };
            let share = Share { axis, part: second.sizes.len(), len };
            let count = self.sizes[axis].div_ceil(len);
            second.sizes.push(count);

            let over = AxisSet::of(share.part);
            let axes = self.axes | over;
            let mut stage = Self { axes, rows: axes, sinks: Vec::new(), ..self.clone() };
            stage.sizes.clone_from(&second.sizes);
            let (state, first_load) = (self.state(&pass), loads.len());
            // Parts lie one after another, each in the order of the first sink.
            let mut order: Vec<Axis> = self.axes.iter().collect();
            crate::sort_axes(&mut order, &|axis| {
                self.sinks[0].place.offset.step(axis).unsigned_abs().into()
            });
            order.push(share.part);
            order.reverse();
            // New nodes, since another reduction of this stage may need the whole result.
            for (reduce, _) in &state.components {
                let dtype = self.nodes[reduce.input].dtype;
                let place = Address::in_table(first_buffer + partials.len(), &order, &second.sizes);
                partials.push((dtype, points * count));
                loads.push(Node { dtype, axes, kind: NodeKind::Load(place.clone()) });
                stage.sinks.push(Sink { axes, place, value: stage.nodes.len(), scatter: None });
                let kind = NodeKind::Reduce(Reduce { share: Some(share), ..reduce.clone() });
                stage.nodes.push(Node { dtype, axes, kind });
            }
            stage.prune();
            first.push(stage);
            for &(id, own) in &state.members {
                let (reduce, leads) = &state.components[own];
                let mut merge = Reduce { over, limit: None, ..reduce.clone() };
                for (input, component) in merge.inputs_mut().zip(leads.iter().chain([&own])) {
                    *input = first_load + component;
                }
                merges.push((id, merge));
            }
        }
        if first.is_empty() {
            return None;
        }
        let shift = second.prepend(loads);
        for (id, merge) in merges {
            second.nodes[id + shift].kind = NodeKind::Reduce(merge);
        }
        second.prune();
        Some(Split { partials, first, second })
    }

    /// Cuts the axis with the longest steps that is large enough, so inner runs stay whole.
    fn share_of(&self, over: AxisSet, wanted: usize) -> (Axis, usize) {
        let longest_step =
            |axis| self.loads().map(|at| at.unguarded_step(axis).unsigned_abs()).max();
        let axis = over
            .iter()
            .max_by_key(|&axis| (self.sizes[axis].min(wanted), longest_step(axis)))
            .expect("a reduction binds an axis");
        let len = self.sizes[axis].div_ceil(wanted);
        (axis, if len >= 4 * SHARE_ALIGNMENT { len.next_multiple_of(SHARE_ALIGNMENT) } else { len })
    }
}
