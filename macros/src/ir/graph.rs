//! The graph, and the ways to add to it.

use super::*;

/// A set of indices: one bit for each, and [`LEADING`].
pub type Indices = u128;

/// The bit of [`Indices`] that stands for all leading axes.
pub const LEADING: Indices = 1 << crate::limits::INDEX_NAMES;

#[derive(Clone, Copy)]
struct Facts {
    ty: TypeId,
    indices: Indices,
    /// The definitions that it reads, as bits. Some share a bit, which only counts too few.
    definitions: u128,
    /// As [`Tensor::in_steps`].
    in_steps: Indices,
    differentiable: bool,
}

/// A node uses only earlier nodes, and a tensor reads only earlier tensors. So every pass is a
/// loop, and none recurses.
#[derive(Default)]
pub struct Graph {
    pub types: Types,
    nodes: Interner<Node>,
    facts: Vec<Facts>,
    pub tensors: Vec<Tensor>,
    pub sizes: Vec<Size>,
    pub leadings: Interner<Vec<LeadingAxes>>,
    pub rules: Interner<Rule>,
    pub bounds: Vec<Bound>,
    pub results: Vec<TensorId>,
    /// Each updated operand, with its last version.
    pub updates: Vec<(TensorId, TensorId)>,
    /// Each operand that a gradient can reach, with that gradient.
    pub gradients: Vec<(TensorId, TensorId)>,
    /// The multiplications at the heart of matrix products.
    pub products: Vec<NodeId>,
    /// The other nodes that the planner must see, to find those or to skip parts of them.
    pub around_products: Vec<NodeId>,
    /// Until fusion, the `body` of a [`Rebase`] is a place in this list.
    pub rebases: Interner<RebaseNodes>,
}

impl Graph {
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id]
    }

    pub fn ty(&self, id: NodeId) -> TypeId {
        self.facts[id].ty
    }

    /// The indices along which the node varies.
    pub fn indices(&self, id: NodeId) -> Indices {
        self.facts[id].indices
    }

    /// The indices of the recurrences whose state the node reads.
    pub fn in_steps(&self, id: NodeId) -> Indices {
        self.facts[id].in_steps
    }

    /// Whether a gradient can pass from the node to some operand.
    pub fn is_differentiable(&self, id: NodeId) -> bool {
        self.facts[id].differentiable
    }

    /// Whether the node is best read from a tensor of its own: see [`CHAIN_LINK_READS`].
    pub fn is_chain_link(&self, id: NodeId) -> bool {
        self.facts[id].definitions.count_ones() as usize >= CHAIN_LINK_READS
    }

    pub fn number(&self, id: NodeId) -> Option<Number> {
        match self.node(id) {
            Node::Literal(number, _) => Some(*number),
            _ => None,
        }
    }

    /// Whether the node is this literal, as an integer or as a float.
    pub fn is_number(&self, id: NodeId, value: f64) -> bool {
        self.number(id).is_some_and(|number| number.to_f64().to_bits() == value.to_bits())
    }

    pub fn add(&mut self, node: Node) -> NodeId {
        let id = self.nodes.intern(node);
        if id == self.facts.len() {
            let facts = self.facts_of(id);
            self.facts.push(facts);
        }
        id
    }

    fn facts_of(&mut self, id: NodeId) -> Facts {
        let node = &self.nodes[id];
        let inputs = node.inputs();
        let mut indices = inputs.iter().fold(0, |set, &input| set | self.facts[input].indices);
        let mut differentiable = inputs.iter().any(|&input| self.facts[input].differentiable);
        let mut definitions =
            inputs.iter().fold(0, |set, &input| set | self.facts[input].definitions);
        let mut in_steps = inputs.iter().fold(0, |set, &input| set | self.facts[input].in_steps);
        let ty = match node {
            Node::Literal(_, ty) | Node::Parameter(_, ty) | Node::Convert(_, _, ty) => *ty,
            Node::Read(read) => {
                indices |= self.place_indices(&read.place) | if read.leading { LEADING } else { 0 };
                differentiable = self.tensors[read.tensor].differentiable;
                in_steps |= self.tensors[read.tensor].in_steps;
                let is_defined = !matches!(self.tensors[read.tensor].source, Source::Operand(..));
                definitions |= u128::from(is_defined) << (read.tensor % 128);
                read.ty
            }
            Node::Index(_) | Node::Len(_) | Node::Ordinal(_) => {
                match node {
                    Node::Index(index) => indices = 1 << index,
                    Node::Ordinal(scope) => indices = Self::scope_indices(scope),
                    _ => {}
                }
                self.types.fixed(DType::I64)
            }
            Node::Op(op, arguments) | Node::Defined(op, arguments, _) => {
                differentiable &= op.has_slopes();
                match op {
                    _ if op.row().gives_bool => self.types.fixed(DType::Bool),
                    Op::Select => self.facts[arguments[1]].ty,
                    _ => self.facts[arguments[0]].ty,
                }
            }
        };
        Facts {
            ty,
            indices,
            definitions,
            in_steps,
            differentiable: differentiable && self.types.may_be_float(ty),
        }
    }

    pub fn scope_indices(scope: &Scope) -> Indices {
        let leading = if scope.leading.is_some() { LEADING } else { 0 };
        scope.indices.iter().fold(leading, |set, (index, _)| set | 1 << index)
    }

    pub fn place_indices(&self, place: &[Position]) -> Indices {
        place.iter().flatten().fold(0, |set, term| {
            set | term.index.map_or(0, |index| 1 << index)
                | term.value.map_or(0, |v| self.indices(v))
        })
    }

    pub fn integer(&mut self, value: i128, ty: TypeId) -> NodeId {
        self.add(Node::Literal(Number::Int(value), ty))
    }

    pub fn convert(&mut self, id: NodeId, ty: TypeId) -> NodeId {
        if self.ty(id) == ty { id } else { self.add(Node::Convert(Conversion::Convert, id, ty)) }
    }

    /// Rust's `as`. To a node's own type, that rounds it if the type is a half.
    pub fn cast(&mut self, id: NodeId, ty: TypeId) -> NodeId {
        let exact =
            !self.types.may_be_float(ty) || self.types.dtype(ty).is_some_and(|d| !d.is_half());
        let cast_already = matches!(self.node(id), Node::Convert(Conversion::Cast, ..));
        if self.ty(id) == ty && (exact || cast_already) {
            return id;
        }
        self.add(Node::Convert(Conversion::Cast, id, ty))
    }

    pub fn operand(
        &mut self,
        name: &str,
        operand: OperandId,
        plain: Plain,
        ty: TypeId,
    ) -> TensorId {
        let differentiable = plain != Plain::Always && self.types.may_be_float(ty);
        self.push(name, ty, Source::Operand(operand, plain), differentiable)
    }

    pub fn define(&mut self, name: &str, source: Source) -> TensorId {
        let (ty, differentiable) = match &source {
            Source::Operand(..) | Source::Carried(_) => unreachable!("nothing defines it"),
            Source::Seed(of) => (self.tensors[*of].ty, false),
            Source::Map(_, value)
            | Source::Running(.., value)
            | Source::Ranked(Ranking { value, .. }, RankedPart::Values) => {
                (self.ty(*value), self.is_differentiable(*value))
            }
            Source::Ranked(_, RankedPart::Positions) => (self.types.fixed(DType::I64), false),
            Source::Recurrence(recurrence, component) => {
                let ty = self.ty(recurrence.state[*component].next);
                let any = source.values().into_iter().any(|value| self.is_differentiable(value));
                (ty, any && self.types.may_be_float(ty))
            }
            Source::Reduce(.., component) => {
                (self.ty(component.value), self.is_differentiable(self.term(component)))
            }
            Source::Write(_, base, Write { value, .. }) => {
                let either = self.is_differentiable(*value) || self.tensors[*base].differentiable;
                (self.ty(*value), either && self.types.may_be_float(self.ty(*value)))
            }
        };
        self.push(name, ty, source, differentiable)
    }

    pub(super) fn push(
        &mut self,
        name: &str,
        ty: TypeId,
        source: Source,
        differentiable: bool,
    ) -> TensorId {
        let values = source.all_values(&self.sizes).into_iter();
        let read = values.fold(0, |set, value| set | self.in_steps(value));
        let in_steps = match &source {
            Source::Carried(sequence) => read | 1 << sequence.along,
            Source::Recurrence(recurrence, _) => read & !(1 << recurrence.sequence.along),
            _ => read,
        };
        self.tensors.push(Tensor { name: name.to_owned(), ty, source, differentiable, in_steps });
        self.tensors.len() - 1
    }

    /// Reads a tensor that has the shape of `scope`, at each point of that scope.
    pub fn read_whole(&mut self, tensor: TensorId, scope: &Scope) -> NodeId {
        let (place, ty) = (self.place_of(scope), self.tensors[tensor].ty);
        self.add(Node::Read(Read { tensor, place, leading: scope.leading.is_some(), ty }))
    }

    /// Where each point of a scope lies in a tensor of that scope's shape.
    pub fn place_of(&self, scope: &Scope) -> Place {
        let position = |&(index, size): &(Index, SizeId)| {
            let start = self.sizes[size].range.iter().flat_map(|(start, _)| start);
            let shift = start.map(|term| Term { factor: -term.factor, ..*term });
            std::iter::once(Term::index(index)).chain(shift).collect()
        };
        scope.indices.iter().map(position).collect()
    }

    pub fn own_scope(&self, tensor: TensorId) -> Option<Scope> {
        self.tensors[tensor].source.own_scope()
    }

    /// A tensor that has only the shape of a scope, so that positions can be checked against that.
    pub fn outline(&mut self, name: &str, scope: Scope) -> TensorId {
        let ty = self.types.fixed(DType::I64);
        let zero = self.integer(0, ty);
        self.define(name, Source::Map(scope, zero))
    }

    /// A scope with the tensor's shape.
    pub fn scope_of(&mut self, tensor: TensorId) -> Scope {
        // Leading axes would have the shape too, but not the limits.
        let is_fleeting = self.tensors[tensor].is_fleeting(&self.tensors, &self.sizes);
        let tensor = if is_fleeting { self.shape_source(tensor) } else { tensor };
        self.own_scope(tensor).unwrap_or_else(|| {
            let leading = self.leading(self.leading_axes(tensor, 0));
            Scope { leading, indices: Vec::new() }
        })
    }

    /// The earliest tensor that is known to have this one's shape.
    pub fn shape_source(&self, mut tensor: TensorId) -> TensorId {
        while let Source::Write(_, base, _) | Source::Seed(base) = self.tensors[tensor].source {
            tensor = base;
        }
        tensor
    }

    /// A tensor's leading axes, in terms of operands where possible: messages then name those, and
    /// equal shapes are seen to be equal.
    pub fn leading_axes(&self, tensor: TensorId, skipped: usize) -> Vec<LeadingAxes> {
        let tensor = self.shape_source(tensor);
        match self.own_scope(tensor) {
            Some(scope) if scope.indices.len() == skipped => {
                scope.leading.map_or(Vec::new(), |leading| self.leadings[leading].clone())
            }
            _ => vec![(tensor, skipped)],
        }
    }

    /// The broadcast of these axes.
    pub fn leading(&mut self, mut axes: Vec<LeadingAxes>) -> Option<LeadingId> {
        axes.sort_unstable();
        axes.dedup();
        (!axes.is_empty()).then(|| self.leadings.intern(axes))
    }

    /// The leading axes along which a node varies.
    pub fn leading_of_node(&mut self, root: NodeId) -> Option<LeadingId> {
        self.leading_of_nodes(&[root])
    }

    pub fn leading_of_nodes(&mut self, roots: &[NodeId]) -> Option<LeadingId> {
        let mut axes = Vec::new();
        for id in self.walk(roots, |id| self.indices(id) & LEADING != 0) {
            match self.node(id) {
                Node::Read(read) if read.leading => {
                    axes.extend(self.leading_axes(read.tensor, read.place.len()));
                }
                Node::Ordinal(Scope { leading: Some(leading), .. }) => {
                    axes.extend(&self.leadings[*leading]);
                }
                _ => {}
            }
        }
        self.leading(axes)
    }
}
