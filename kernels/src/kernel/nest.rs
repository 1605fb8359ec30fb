//! From positions to offsets. Once layouts are known, axes that lie end to end in every buffer
//! become one, so a device sees the fewest and longest loops.

use super::{
    Access, Address, Affine, Axis, AxisSet, Buffer, Guarded, Kernel, Locate, Nest, Node, NodeKind,
    Position, Sink,
};

impl Kernel {
    /// The points of its largest loop, if its axes have these sizes. A ragged range counts once.
    pub fn points(&self, sizes: &[usize]) -> f64 {
        let ragged = self.ragged_axes();
        let loops = self.nodes.iter().map(|node| node.axes).chain([self.axes]);
        loops.map(|axes| (axes - ragged).points(sizes)).max().unwrap_or(1) as f64
    }

    /// This kernel over these buffers. It has no axis of size 1, but for one with a course.
    pub fn nest(&self, buffers: &[Buffer]) -> Nest {
        self.nest_along(buffers, None).0
    }

    /// The same, in which a range of one axis is still a range. It gives the axis which that one
    /// becomes, and how many of its points make one; none if it has size 1.
    pub fn nest_along(
        &self,
        buffers: &[Buffer],
        axis: Option<Axis>,
    ) -> (Nest, Option<(Axis, usize)>) {
        let address = |access: &Access| access.address(&buffers[access.buffer], &self.sizes);
        let nodes = self.nodes.iter().map(|node| {
            let kind = match &node.kind {
                NodeKind::Number(number, operand) => NodeKind::Number(*number, *operand),
                NodeKind::Position(position) => NodeKind::Position(position.clone()),
                NodeKind::Load(access) => NodeKind::Load(address(access)),
                NodeKind::Apply(function, inputs) => NodeKind::Apply(*function, inputs.clone()),
                NodeKind::Reduce(reduce) => NodeKind::Reduce(reduce.clone()),
                NodeKind::Carried => NodeKind::Carried,
            };
            Node { dtype: node.dtype, axes: node.axes, kind }
        });
        let sinks = self.sinks.iter().map(|sink| Sink {
            axes: sink.axes,
            place: address(&sink.place),
            value: sink.value,
            scatter: sink.scatter,
        });
        let mut nest = Nest {
            sizes: self.sizes.clone(),
            axes: self.axes,
            rows: self.rows,
            nodes: nodes.collect(),
            sinks: sinks.collect(),
        };
        nest.forget_stretched_axes();
        nest.drop_unit_axes();
        let mut followed = axis.filter(|&axis| self.sizes[axis] > 1).map(|axis| (axis, 1));
        let live = nest.merge_axes(&mut followed);
        nest.prune();
        debug_assert_eq!(live.len(), nest.sizes.len());
        let rank = |axis| live.iter().filter(|&other| other < axis).count();
        (nest, followed.map(|(axis, scale)| (rank(axis), scale)))
    }
}

impl Access {
    fn address(&self, buffer: &Buffer, sizes: &[usize]) -> Address {
        let mut offset = Affine::default();
        let mut guarded = Vec::new();
        for ((position, &size), &stride) in
            self.positions.iter().zip(&buffer.shape).zip(&buffer.strides)
        {
            let (least, greatest) = position.affine.range(sizes);
            if position.lookups.is_empty() && least >= 0 && greatest < size as i128 {
                // Only a step along an axis of size 1 can be large enough to overflow.
                let mut affine = position.affine.clone();
                affine.steps.retain(|step| sizes[step.0] > 1);
                offset = offset.plus(stride as i64, &affine).expect("offsets in a buffer fit");
            } else {
                guarded.push(Guarded { position: position.clone(), size, stride: stride as i64 });
            }
        }
        Address { buffer: self.buffer, offset, guarded }
    }
}

impl Nest {
    /// A stretched operand has a stride of 0, so work on it can be hoisted. Kernels with
    /// reductions are left alone, because their loop order relies on the axes as planned.
    fn forget_stretched_axes(&mut self) {
        if self.reduces() {
            return;
        }
        for id in 0..self.nodes.len() {
            let kind = &self.nodes[id].kind;
            let affine_axes = |position: &Position| position.affine.axes();
            let own = match kind {
                NodeKind::Position(position) => affine_axes(position),
                NodeKind::Load(address) => {
                    address.positions().fold(address.offset.axes(), |all, at| all | affine_axes(at))
                }
                _ => AxisSet::EMPTY,
            };
            let axes = kind.inputs().iter().fold(own, |all, &input| all | self.nodes[input].axes);
            self.nodes[id].axes = axes;
        }
    }

    fn drop_unit_axes(&mut self) {
        let units: AxisSet = (0..self.sizes.len()).filter(|&axis| self.sizes[axis] == 1).collect();
        let units = units - self.ordered_axes();
        if units.is_empty() {
            return;
        }
        self.remove_axes(units);
        let mut stand_ins = Vec::with_capacity(self.nodes.len());
        for (id, node) in self.nodes.iter().enumerate() {
            stand_ins.push(match &node.kind {
                NodeKind::Reduce(reduce) if reduce.over.is_empty() => stand_ins[reduce.input],
                _ => id,
            });
        }
        self.rename_nodes(|id| stand_ins[id]);
    }

    fn remove_axes(&mut self, axes: AxisSet) {
        self.for_each_axis_set(|set| *set = *set - axes);
        self.for_each_affine(|affine| affine.steps.retain(|step| !axes.contains(step.0)));
    }

    /// Gives the axes that are left. The `followed` one stays the outermost of those that it joins.
    fn merge_axes(&mut self, followed: &mut Option<(Axis, usize)>) -> AxisSet {
        let mut live = AxisSet::EMPTY;
        self.for_each_axis_set(|set| live |= *set);
        // Merging never enables a pair that was refused: the merged axis starts and ends where its
        // parts did, and it stays in `live` to meet the remaining outer axes.
        for outer in live.iter() {
            let others = live - AxisSet::of(outer);
            let mut inners = others.iter().filter(|&inner| followed.is_none_or(|it| it.0 != inner));
            if let Some(inner) = inners.find(|&inner| self.continues(inner, outer)) {
                if let Some((_, scale)) = followed.filter(|it| it.0 == outer) {
                    *followed = Some((inner, scale * self.sizes[inner]));
                }
                self.sizes[inner] *= self.sizes[outer];
                self.remove_axes(AxisSet::of(outer));
                live = others;
            }
        }
        live
    }

    /// Whether one step along `outer` goes on where `inner` ends, everywhere.
    fn continues(&mut self, inner: Axis, outer: Axis) -> bool {
        let fits = self.sizes[inner].checked_mul(self.sizes[outer]);
        let mut continues = fits.is_some_and(|size| isize::try_from(size).is_ok());
        self.for_each_axis_set(|set| continues &= set.contains(inner) == set.contains(outer));
        if continues {
            let len = self.sizes[inner] as i64;
            self.for_each_affine(|affine| {
                continues &= affine.step(inner).checked_mul(len) == Some(affine.step(outer));
            });
        }
        continues
    }
}
