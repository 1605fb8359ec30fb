//! Walking a kernel's graph, and tidying it after a rewrite.

use super::{
    Access, Address, Affine, Axis, AxisSet, BufferId, Function, Input, Kernel, Node, NodeId,
    NodeKind, Position, Sink, Steps,
};
use crate::program::TensorId;
use crate::{DType, Number};
use smallvec::SmallVec;
use std::collections::BinaryHeap;

/// A way to say which element is meant: [`Access`] or [`Address`].
pub trait Locate: Clone {
    /// Each point's own element of a row-major buffer that has the axes in `order`.
    fn in_table(buffer: BufferId, order: &[Axis], sizes: &[usize]) -> Self;
    /// The buffer.
    fn buffer(&self) -> BufferId;
    /// The positions that may hold lookups.
    fn positions(&self) -> impl Iterator<Item = &Position>;
    /// The same, to change.
    fn positions_mut(&mut self) -> impl Iterator<Item = &mut Position>;
    /// Every affine part, to change.
    fn affines_mut(&mut self) -> impl Iterator<Item = &mut Affine>;
}

impl Locate for Access {
    fn in_table(buffer: BufferId, order: &[Axis], _: &[usize]) -> Self {
        Self { buffer, positions: order.iter().map(|&axis| Affine::axis(axis).into()).collect() }
    }
    fn buffer(&self) -> BufferId {
        self.buffer
    }
    fn positions(&self) -> impl Iterator<Item = &Position> {
        self.positions.iter()
    }
    fn positions_mut(&mut self) -> impl Iterator<Item = &mut Position> {
        self.positions.iter_mut()
    }
    fn affines_mut(&mut self) -> impl Iterator<Item = &mut Affine> {
        self.positions.iter_mut().map(|position| &mut position.affine)
    }
}

impl Locate for Address {
    fn in_table(buffer: BufferId, order: &[Axis], sizes: &[usize]) -> Self {
        let (mut offset, mut step) = (Affine::default(), 1);
        for &axis in order.iter().rev() {
            offset.steps.push((axis, step));
            step *= sizes[axis] as i64;
        }
        offset.steps.sort_unstable();
        Self { buffer, offset, guarded: Vec::new() }
    }
    fn buffer(&self) -> BufferId {
        self.buffer
    }
    fn positions(&self) -> impl Iterator<Item = &Position> {
        self.guarded.iter().map(|guarded| &guarded.position)
    }
    fn positions_mut(&mut self) -> impl Iterator<Item = &mut Position> {
        self.guarded.iter_mut().map(|guarded| &mut guarded.position)
    }
    fn affines_mut(&mut self) -> impl Iterator<Item = &mut Affine> {
        let guarded = self.guarded.iter_mut().map(|guarded| &mut guarded.position.affine);
        std::iter::once(&mut self.offset).chain(guarded)
    }
}

impl Position {
    /// The nodes that it looks up.
    pub fn inputs(&self) -> impl Iterator<Item = NodeId> {
        self.lookups.iter().map(|lookup| lookup.0)
    }

    /// The axes along which it varies, given the nodes that it may look up.
    pub fn axes<A>(&self, nodes: &[Node<A>]) -> AxisSet {
        self.inputs().fold(self.affine.axes(), |all, id| all | nodes[id].axes)
    }

    /// Whether it is one position for all points, which plain integers give.
    pub fn is_pinned<A>(&self, nodes: &[Node<A>]) -> bool {
        let is_number = |id: NodeId| matches!(nodes[id].kind, NodeKind::Number(..));
        !self.lookups.is_empty() && self.affine.steps.is_empty() && self.inputs().all(is_number)
    }

    /// Whether it moves with at most one axis, and depends on no tensor's data.
    pub fn is_simple<A>(&self, nodes: &[Node<A>]) -> bool {
        self.is_pinned(nodes) || (self.lookups.is_empty() && self.affine.steps.len() <= 1)
    }

    fn rename(&mut self, new_id: &impl Fn(NodeId) -> NodeId) {
        self.lookups.iter_mut().for_each(|lookup| lookup.0 = new_id(lookup.0));
    }
}

impl<A: Locate> NodeKind<A> {
    /// The nodes that it uses.
    pub fn inputs(&self) -> SmallVec<[NodeId; 4]> {
        match self {
            Self::Number(..) | Self::Carried => SmallVec::new(),
            Self::Position(position) => position.inputs().collect(),
            Self::Load(place) => place.positions().flat_map(Position::inputs).collect(),
            Self::Apply(_, inputs) => inputs.iter().map(|input| input.node).collect(),
            Self::Reduce(reduce) => {
                let others = reduce
                    .limit
                    .into_iter()
                    .chain(reduce.steps().into_iter().flat_map(Steps::nodes));
                reduce.leads().map(|lead| lead.input).chain([reduce.input]).chain(others).collect()
            }
        }
    }

    /// Replaces each node that it uses.
    pub fn rename_inputs(&mut self, new_id: impl Fn(NodeId) -> NodeId) {
        match self {
            Self::Number(..) | Self::Carried => {}
            Self::Position(position) => position.rename(&new_id),
            Self::Load(place) => place.positions_mut().for_each(|at| at.rename(&new_id)),
            Self::Apply(_, inputs) => inputs.iter_mut().for_each(|at| at.node = new_id(at.node)),
            Self::Reduce(reduce) => reduce.inputs_mut().for_each(|input| *input = new_id(*input)),
        }
    }
}

impl<A: Locate> Kernel<A> {
    /// Copies one row-major buffer to another of the same shape and compute type.
    pub fn copy(from: BufferId, to: BufferId, shape: &[usize], dtype: DType) -> Self {
        let order: Vec<Axis> = (0..shape.len()).collect();
        let axes = order.iter().copied().collect();
        let [from, place] = [from, to].map(|buffer| A::in_table(buffer, &order, shape));
        let nodes = vec![Node { dtype, axes, kind: NodeKind::Load(from) }];
        let sinks = vec![Sink { axes, place, value: 0, scatter: None }];
        Self { sizes: shape.into(), axes, rows: axes, nodes, sinks }
    }

    /// The nodes that the sinks use directly.
    pub fn roots(&self) -> impl Iterator<Item = NodeId> {
        self.sinks
            .iter()
            .flat_map(|sink| sink.place.positions().flat_map(Position::inputs).chain([sink.value]))
    }

    /// For each node, whether a sink uses it by a path through no other reduction.
    pub fn outermost(&self) -> Vec<bool> {
        self.reached(|node| !matches!(node.kind, NodeKind::Reduce(_)))
    }

    pub(crate) fn reached(&self, looks_inside: impl Fn(&Node<A>) -> bool) -> Vec<bool> {
        let mut reached = vec![false; self.nodes.len()];
        self.roots().for_each(|root| reached[root] = true);
        for (id, node) in self.nodes.iter().enumerate().rev() {
            if reached[id] && looks_inside(node) {
                node.kind.inputs().into_iter().for_each(|input| reached[input] = true);
            }
        }
        reached
    }

    /// These nodes and those that they use, in rising order.
    pub fn cone(&self, roots: impl IntoIterator<Item = NodeId>) -> Vec<NodeId> {
        cone(&self.nodes, roots)
    }

    /// Whether a node depends on a reduction, or on the state of a recurrence.
    pub fn needs_a_loop(&self, root: NodeId) -> bool {
        let is_loop =
            |id: NodeId| matches!(self.nodes[id].kind, NodeKind::Reduce(_) | NodeKind::Carried);
        self.cone([root]).into_iter().any(is_loop)
    }

    /// For each node that is used only where some `bool` has one value: that node, and the value.
    pub fn branches(&self) -> Vec<Option<(NodeId, bool)>> {
        let mut branches = vec![None; self.nodes.len()];
        self.roots().for_each(|root| branches[root] = Some(None));
        for (id, node) in self.nodes.iter().enumerate().rev() {
            let Some(outer) = branches[id] else { continue };
            for (place, input) in node.kind.inputs().into_iter().enumerate() {
                let own = match &node.kind {
                    NodeKind::Apply(function, inputs) => function
                        .branch_of(place)
                        .map(|(at, holds)| (inputs[at].node, holds))
                        .or(outer),
                    _ => None,
                };
                branches[input] = Some(own.filter(|_| branches[input].is_none_or(|it| it == own)));
            }
        }
        branches.into_iter().map(Option::flatten).collect()
    }

    /// Replaces each node that a node or a sink uses.
    pub fn rename_nodes(&mut self, new_id: impl Fn(NodeId) -> NodeId) {
        self.nodes.iter_mut().for_each(|node| node.kind.rename_inputs(&new_id));
        for sink in &mut self.sinks {
            sink.value = new_id(sink.value);
            sink.place.positions_mut().for_each(|position| position.rename(&new_id));
        }
    }

    /// Adds a node after all others.
    pub fn push(&mut self, dtype: DType, axes: AxisSet, kind: NodeKind<A>) -> NodeId {
        self.nodes.push(Node { dtype, axes, kind });
        self.nodes.len() - 1
    }

    /// The same for a body of the library, applied to these nodes.
    pub fn push_call(&mut self, function: Function, arguments: &[NodeId]) -> NodeId {
        let axes = arguments.iter().fold(AxisSet::EMPTY, |all, &id| all | self.nodes[id].axes);
        let inputs = arguments.iter().map(|&node| Input { node, uniform: false }).collect();
        self.push(function.dtype(), axes, NodeKind::Apply(function, inputs))
    }

    /// Puts new nodes first, since a node may use only earlier ones. Gives how far the others move.
    pub fn prepend(&mut self, nodes: Vec<Node<A>>) -> usize {
        let shift = nodes.len();
        self.rename_nodes(|id| id + shift);
        self.nodes.splice(0..0, nodes);
        shift
    }

    /// Drops the nodes and axes that nothing uses. The rest keep their order.
    pub fn prune(&mut self) {
        let used = self.reached(|_| true);
        if used.contains(&false) {
            let new_ids = ranks(used.iter().copied());
            let mut keeps = used.iter();
            self.nodes.retain(|_| keeps.next() == Some(&true));
            self.rename_nodes(|id| new_ids[id]);
        }

        let mut used = AxisSet::EMPTY;
        self.for_each_axis_set(|set| used |= *set);
        if used.len() < self.sizes.len() {
            let new_axes = ranks((0..self.sizes.len()).map(|axis| used.contains(axis)));
            self.sizes = used.iter().map(|axis| self.sizes[axis]).collect();
            self.rename_axes(|axis| new_axes[axis]);
        }
    }

    /// `new_axis` must keep the axes' order.
    fn rename_axes(&mut self, new_axis: impl Fn(Axis) -> Axis) {
        self.for_each_axis_set(|set| *set = set.iter().map(&new_axis).collect());
        self.for_each_affine(|affine| {
            affine.steps.iter_mut().for_each(|step| step.0 = new_axis(step.0));
        });
        for node in &mut self.nodes {
            if let NodeKind::Reduce(super::Reduce { share: Some(share), .. }) = &mut node.kind {
                (share.axis, share.part) = (new_axis(share.axis), new_axis(share.part));
            }
        }
    }

    pub(crate) fn for_each_axis_set(&mut self, mut visit: impl FnMut(&mut AxisSet)) {
        visit(&mut self.axes);
        visit(&mut self.rows);
        for node in &mut self.nodes {
            visit(&mut node.axes);
            if let NodeKind::Reduce(reduce) = &mut node.kind {
                visit(&mut reduce.over);
            }
        }
        self.sinks.iter_mut().for_each(|sink| visit(&mut sink.axes));
    }

    pub(crate) fn for_each_affine(&mut self, mut visit: impl FnMut(&mut Affine)) {
        for node in &mut self.nodes {
            if let NodeKind::Position(position) = &mut node.kind {
                visit(&mut position.affine);
            }
        }
        self.places_mut().for_each(|place| place.affines_mut().for_each(&mut visit));
    }

    /// The places that it loads from.
    pub fn loads(&self) -> impl Iterator<Item = &A> {
        self.nodes.iter().filter_map(|node| match &node.kind {
            NodeKind::Load(place) => Some(place),
            _ => None,
        })
    }

    /// The places of its loads, then those of its sinks, to change.
    pub fn places_mut(&mut self) -> impl Iterator<Item = &mut A> {
        let loads = self.nodes.iter_mut().filter_map(|node| match &mut node.kind {
            NodeKind::Load(place) => Some(place),
            _ => None,
        });
        loads.chain(self.sinks.iter_mut().map(|sink| &mut sink.place))
    }

    /// The places of its loads, then those of its sinks.
    pub fn places(&self) -> impl Iterator<Item = &A> {
        self.loads().chain(self.sinks.iter().map(|sink| &sink.place))
    }

    /// The plain operands that it uses, with their values.
    pub fn plain_operands(&self) -> impl Iterator<Item = (TensorId, Number)> {
        self.nodes.iter().filter_map(|node| match node.kind {
            NodeKind::Number(number, Some(operand)) => Some((operand.id, number)),
            _ => None,
        })
    }

    /// Whether it may run again with other numbers.
    pub fn has_loose_numbers(&self) -> bool {
        self.nodes
            .iter()
            .any(|node| matches!(node.kind, NodeKind::Number(_, Some(it)) if it.is_loose))
    }

    /// Gives its plain operands new values.
    pub fn renumber(&mut self, value_of: impl Fn(TensorId) -> Option<Number>) {
        for node in &mut self.nodes {
            if let NodeKind::Number(number, Some(operand)) = &mut node.kind {
                *number = value_of(operand.id).unwrap_or(*number);
            }
        }
    }

    /// The buffers that it loads from or stores to, each once.
    pub fn buffers(&self) -> Vec<BufferId> {
        let mut buffers: Vec<_> = self.places().map(A::buffer).collect();
        buffers.sort_unstable();
        buffers.dedup();
        buffers
    }

    /// Whether it loads from this buffer.
    pub fn reads(&self, buffer: BufferId) -> bool {
        self.loads().any(|place| place.buffer() == buffer)
    }

    /// Whether it stores to this buffer.
    pub fn writes(&self, buffer: BufferId) -> bool {
        self.sinks.iter().any(|sink| sink.place.buffer() == buffer)
    }
}

/// As [`Kernel::cone`].
pub(crate) fn cone<A: Locate>(
    nodes: &[Node<A>],
    roots: impl IntoIterator<Item = NodeId>,
) -> Vec<NodeId> {
    // A node uses only earlier ones, so its repeats leave the heap together.
    let mut pending: BinaryHeap<NodeId> = roots.into_iter().collect();
    let mut cone = Vec::new();
    while let Some(id) = pending.pop() {
        if cone.last() != Some(&id) {
            cone.push(id);
            pending.extend(nodes[id].kind.inputs());
        }
    }
    cone.reverse();
    cone
}

/// For each item, how many before it are kept.
fn ranks(kept: impl Iterator<Item = bool>) -> Vec<usize> {
    kept.scan(0, |count, keep| Some(std::mem::replace(count, *count + usize::from(keep)))).collect()
}
