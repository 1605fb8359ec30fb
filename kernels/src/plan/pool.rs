//! The nodes of all of a plan's kernels. Equal nodes are one node.
//!
//! An axis is known by its size and by how many axes of that size were taken before it. So loops
//! of equal shapes get the same axes, and then share their nodes, whatever their indices were named.

use crate::body::Instruction;
use crate::kernel::{
    Access, Axis, AxisSet, Course, Function, Input, Locate, Node, NodeId, NodeKind, PlainOperand,
    Position, Rebase, Reduce, Sink,
};
use crate::program::TensorId;
use crate::{DType, Number, NumberBytes, Op};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

#[derive(Default)]
pub(super) struct NodePool {
    pub sizes: Vec<usize>,
    /// Of each axis.
    uses: Vec<AxisUse>,
    pub nodes: Vec<Node>,
    /// The nodes that are elements of inlined tensors, with the names of those.
    pub names: FxHashMap<NodeId, &'static str>,
    /// Whether more axes were asked for than a set can hold, which makes the pool worthless.
    pub is_out_of_axes: bool,
    ids: FxHashMap<(DType, Key), NodeId>,
}

/// What an axis is set aside for. Loops share an axis only if this is equal.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct AxisUse {
    pub in_fixed_order: bool,
    pub has_course: bool,
    /// The ends of its limit, and what else decides that: its index's first value and step.
    pub limit: Option<([NodeId; 2], [i64; 2])>,
    pub is_ragged: bool,
}

#[derive(PartialEq, Eq, Hash)]
enum Key {
    Carried(TensorId, Vec<Position>, AxisSet),
    Number(NumberBytes, Option<PlainOperand>),
    Position(Position),
    Load(Access),
    Apply(FunctionKey, SmallVec<[Input; 4]>),
    Reduce(Reduce, AxisSet),
}

#[derive(PartialEq, Eq, Hash)]
enum FunctionKey {
    /// The same primitive is the same function, whichever types of the program it was written in.
    Primitive(Op),
    Body(Function),
}

impl FunctionKey {
    fn of(function: &Function) -> Self {
        if let [inputs @ .., Instruction::Op(op, arguments, _)] = function.body {
            let is_input = |(at, instruction): (usize, &Instruction)| matches!(instruction, Instruction::Input(k, ..) if *k == at);
            if arguments.iter().copied().eq(0..inputs.len())
                && inputs.iter().enumerate().all(is_input)
            {
                return Self::Primitive(*op);
            }
        }
        Self::Body(*function)
    }
}

impl NodePool {
    /// The first axis of this size and use that is not taken.
    pub fn axis(&mut self, size: usize, taken: AxisSet, wanted: AxisUse) -> Axis {
        let free = |&axis: &Axis| {
            self.sizes[axis] == size && !taken.contains(axis) && self.uses[axis] == wanted
        };
        (0..self.sizes.len()).find(free).unwrap_or_else(|| {
            if self.sizes.len() == AxisSet::CAPACITY {
                self.is_out_of_axes = true;
            } else {
                self.uses.push(wanted);
                self.sizes.push(size);
            }
            self.sizes.len() - 1
        })
    }

    /// Whether one of these axes has such a use.
    pub fn any_axis(&self, axes: AxisSet, test: impl Fn(&AxisUse) -> bool) -> bool {
        axes.iter().any(|axis| test(&self.uses[axis]))
    }

    pub fn carried(
        &mut self,
        tensor: TensorId,
        positions: Vec<Position>,
        axes: AxisSet,
        dtype: DType,
    ) -> NodeId {
        self.add(Key::Carried(tensor, positions, axes), dtype, axes, NodeKind::Carried)
    }

    /// A body of the library, applied to these nodes.
    pub fn call(&mut self, function: Function, arguments: &[NodeId]) -> NodeId {
        self.apply(function, arguments.iter().map(|&node| Input { node, uniform: false }).collect())
    }

    pub fn points(&self, axes: AxisSet) -> usize {
        axes.points(&self.sizes)
    }

    /// The axes along which these positions vary.
    pub fn axes_of<'a>(&self, positions: impl IntoIterator<Item = &'a Position>) -> AxisSet {
        positions.into_iter().fold(AxisSet::EMPTY, |all, at| all | at.axes(&self.nodes))
    }

    pub fn number(
        &mut self,
        number: Number,
        operand: Option<PlainOperand>,
        dtype: DType,
    ) -> NodeId {
        let key = Key::Number(number.bytes(dtype), operand);
        self.add(key, dtype, AxisSet::EMPTY, NodeKind::Number(number, operand))
    }

    pub fn position(&mut self, position: Position) -> NodeId {
        let axes = self.axes_of([&position]);
        self.add(Key::Position(position.clone()), DType::I64, axes, NodeKind::Position(position))
    }

    pub fn load(&mut self, access: Access, dtype: DType) -> NodeId {
        let axes = self.axes_of(&access.positions);
        self.add(Key::Load(access.clone()), dtype, axes, NodeKind::Load(access))
    }

    pub fn apply(&mut self, function: Function, inputs: SmallVec<[Input; 4]>) -> NodeId {
        let axes = inputs.iter().fold(AxisSet::EMPTY, |all, at| all | self.nodes[at.node].axes);
        let key = Key::Apply(FunctionKey::of(&function), inputs.clone());
        self.add(key, function.dtype(), axes, NodeKind::Apply(function, inputs))
    }

    /// A primitive from the library, in the dtype of its last argument.
    pub fn primitive(&mut self, op: Op, arguments: &[NodeId]) -> NodeId {
        let dtype = self.nodes[arguments[arguments.len() - 1]].dtype;
        self.call(crate::cpu::library::function(op, dtype), arguments)
    }

    pub fn reduce(&mut self, reduce: Reduce, axes: AxisSet) -> NodeId {
        if reduce.over.is_empty() {
            return reduce.input;
        }
        let dtype = match reduce.course {
            Some(Course::Ranks { gives_position: true, .. }) => DType::I64,
            _ => self.nodes[reduce.input].dtype,
        };
        self.add(Key::Reduce(reduce.clone(), axes), dtype, axes, NodeKind::Reduce(reduce))
    }

    /// The same sum or product in a fixed order: over one axis after another, the last innermost.
    pub fn in_fixed_order(&mut self, node: NodeId, order: &[Axis]) -> NodeId {
        let Node { axes, kind: NodeKind::Reduce(reduce), .. } = self.nodes[node].clone() else {
            unreachable!("only a reduction has an order")
        };
        let chain = |this: &mut Self, merge, input| {
            let mut axes = axes | reduce.over;
            order.iter().rev().fold(input, |input, &axis| {
                let over = AxisSet::of(axis);
                axes = axes - over;
                this.reduce(
                    Reduce { in_fixed_order: true, ..Reduce::new(merge, over, input) },
                    axes,
                )
            })
        };
        let mut term = reduce.input;
        if let Some(Rebase { function, leads }) = reduce.rebase.clone() {
            // Rebasing on the way would round by tiles, so the leads get a pass of their own.
            let wholes: Vec<_> = leads.iter().map(|lead| chain(self, lead.0, lead.1)).collect();
            let inputs = [term].into_iter().chain(leads.iter().map(|lead| lead.1)).chain(wholes);
            term =
                self.apply(function, inputs.map(|node| Input { node, uniform: false }).collect());
        }
        chain(self, reduce.merge, term)
    }

    fn add(&mut self, key: Key, dtype: DType, axes: AxisSet, kind: NodeKind) -> NodeId {
        let dtype = dtype.compute();
        *self.ids.entry((dtype, key)).or_insert_with(|| {
            self.nodes.push(Node { dtype, axes, kind });
            self.nodes.len() - 1
        })
    }

    /// The nodes that these use, themselves included, in rising order.
    pub fn cone(&self, roots: impl IntoIterator<Item = NodeId>) -> Vec<NodeId> {
        crate::kernel::cone(&self.nodes, roots)
    }

    /// The axes of the outermost reductions under `roots`, where those are not all of `axes`.
    pub fn row_sets(&self, roots: impl IntoIterator<Item = NodeId>, axes: AxisSet) -> Vec<AxisSet> {
        let mut seen = FxHashSet::default();
        let mut pending: Vec<NodeId> = roots.into_iter().collect();
        let mut sets = Vec::new();
        while let Some(id) = pending.pop() {
            let node = &self.nodes[id];
            match node.kind {
                _ if !seen.insert(id) => {}
                NodeKind::Reduce(_) if node.axes == axes || sets.contains(&node.axes) => {}
                NodeKind::Reduce(_) => sets.push(node.axes),
                _ => pending.extend(node.kind.inputs()),
            }
        }
        sets
    }

    /// The nodes that these sinks use, in rising order.
    pub fn feeding(&self, sinks: &[Sink]) -> Vec<NodeId> {
        let lookups =
            sinks.iter().flat_map(|sink| sink.place.positions().flat_map(Position::inputs));
        self.cone(lookups.chain(sinks.iter().map(|sink| sink.value)))
    }

    /// The places that these nodes load.
    pub fn loads(&self, nodes: Vec<NodeId>) -> impl Iterator<Item = &Access> {
        nodes.into_iter().filter_map(|id| match &self.nodes[id].kind {
            NodeKind::Load(access) => Some(access),
            _ => None,
        })
    }
}
