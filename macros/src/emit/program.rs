//! The program, less all that nothing refers to, as the text that the runtime's `private/program.rs`
//! describes and reads.

use super::Numbering;
use crate::fuse::{Body, Fused, Step, Value};
use crate::ir::{
    Bound, Graph, LeadingAxes, Node, NodeId, Number, Position, Reach, Rule, Scope, Source,
    TensorId, TypeId,
};
use std::fmt::{Display, Write};

/// The text, and the types in the order that it numbers them.
pub fn program(graph: &Graph, fused: &Fused) -> (String, Numbering) {
    let order = tensor_order(graph);
    let mut writer = Writer {
        graph,
        fused,
        words: String::new(),
        names: String::new(),
        tensors: vec![usize::MAX; graph.tensors.len()],
        types: Numbering::default(),
        sizes: Numbering::default(),
        leadings: Numbering::default(),
        placeholders: Numbering::default(),
    };
    order.iter().enumerate().for_each(|(new, &old)| writer.tensors[old] = new);
    writer.program(&order);
    (writer.words + &writer.names, writer.types)
}

/// The tensors whose elements or shapes are needed, operands first.
fn tensor_order(graph: &Graph) -> Vec<TensorId> {
    let mut needed = Reach::all(graph).tensors;
    // Few tensors are named only for their shapes, so it is not worth asking who names the namers.
    let named = (graph.sizes.iter().flat_map(|size| &size.axes))
        .chain(graph.leadings.iter().flatten())
        .map(|&(tensor, _)| tensor)
        .chain(graph.bounds.iter().map(|bound| bound.tensor))
        .chain(graph.rules.iter().filter_map(|rule| match *rule {
            Rule::Rank(tensor, _) | Rule::RankAtLeast(tensor, _) | Rule::Fits(_, (tensor, _)) => {
                Some(tensor)
            }
            _ => None,
        }));
    named.for_each(|tensor| needed[tensor] = true);
    for id in (0..needed.len()).rev() {
        if let (true, Source::Seed(like) | Source::Write(_, like, _)) =
            (needed[id], &graph.tensors[id].source)
        {
            needed[*like] = true;
        }
    }
    let (operands, defined): (Vec<_>, Vec<_>) =
        (0..needed.len()).partition(|&id| matches!(graph.tensors[id].source, Source::Operand(..)));
    operands.into_iter().chain(defined.into_iter().filter(|&id| needed[id])).collect()
}

struct Writer<'a> {
    graph: &'a Graph,
    fused: &'a Fused,
    words: String,
    names: String,
    tensors: Vec<usize>,
    types: Numbering,
    sizes: Numbering,
    leadings: Numbering,
    /// The literals of definitions that are kept only for their shapes. They follow the other values.
    placeholders: Numbering,
}

// Each method writes one field, and returns the writer for the next.
impl Writer<'_> {
    fn word(&mut self, word: impl Display) -> &mut Self {
        write!(self.words, "{word} ").expect("a string takes any text");
        self
    }

    fn name(&mut self, name: &str) -> &mut Self {
        self.names.extend(["\n", name]);
        self
    }

    fn list<T>(
        &mut self,
        items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
        write: impl FnMut(&mut Self, T) -> &mut Self,
    ) -> &mut Self {
        let items = items.into_iter();
        self.word(items.len());
        items.fold(self, write)
    }

    /// Sizes and leading axes come late, since those in use are known only then.
    fn program(&mut self, order: &[TensorId]) {
        let (graph, fused) = (self.graph, self.fused);
        self.list(order, |w, &id| w.tensor(id));
        let placeholders = self.placeholders.ids().iter().map(|&node| Value::Leaf(node));
        let values: Vec<_> = fused.values.iter().cloned().chain(placeholders).collect();
        self.list(&values, Self::value).list(&*fused.bodies, Self::body);
        self.list(&*graph.rules, Self::rule).list(&graph.bounds, Self::bound);
        self.list(self.sizes.ids().to_vec(), Self::size);
        self.list(self.leadings.ids().to_vec(), |w, id| w.list(&graph.leadings[id], Self::axes));
        self.list(&graph.results, |w, &id| w.tensor_id(id));
        for pairs in [&graph.updates, &graph.gradients] {
            self.list(pairs, |w, &(operand, other)| w.tensor_id(operand).tensor_id(other));
        }
    }

    fn tensor_id(&mut self, id: TensorId) -> &mut Self {
        self.word(self.tensors[id])
    }

    fn type_id(&mut self, ty: TypeId) -> &mut Self {
        let id = self.types.of(ty);
        self.word(id)
    }

    fn size_id(&mut self, size: usize) -> &mut Self {
        let id = self.sizes.of(size);
        self.word(id)
    }

    fn leading_id(&mut self, leading: usize) -> &mut Self {
        let id = self.leadings.of(leading);
        self.word(id)
    }

    fn value_id(&mut self, node: NodeId) -> &mut Self {
        let known = self.fused.value_of.get(&node).copied();
        let id = known.unwrap_or_else(|| self.fused.values.len() + self.placeholders.of(node));
        self.word(id)
    }

    fn number(&mut self, number: Number) -> &mut Self {
        match number {
            Number::Int(value) => self.word("Int").word(value),
            Number::Float(value) => self.word(format_args!("Float {value:?}")),
        }
    }

    fn tensor(&mut self, id: TensorId) -> &mut Self {
        let tensor = &self.graph.tensors[id];
        self.name(&tensor.name).type_id(tensor.ty);
        match &tensor.source {
            Source::Operand(..) => self.word("Operand"),
            Source::Seed(of) => self.word("Seed").tensor_id(*of),
            Source::Map(scope, value) => self.word("Map").scope(scope).value_id(*value),
            Source::Reduce(reduction, kept, over, value) => self
                .word(format_args!("Reduce {reduction:?}"))
                .scope(kept)
                .scope(over)
                .value_id(*value),
            Source::Write(kind, base, write) => {
                self.word(format_args!("{kind:?}")).tensor_id(*base);
                self.scope(&write.scope).list(&write.place, Self::position).value_id(write.value)
            }
        }
    }

    fn value(&mut self, value: &Value) -> &mut Self {
        let node = match value {
            Value::Apply(body, inputs) => {
                return self.word("Apply").word(body).list(inputs, Self::word);
            }
            Value::Leaf(node) => self.graph.node(*node),
        };
        match node {
            Node::Literal(number, ty) => self.word("Literal").number(*number).type_id(*ty),
            Node::Read(read) => self
                .word("Read")
                .tensor_id(read.tensor)
                .list(&read.place, Self::position)
                .type_id(read.ty),
            Node::Index(index) => self.word("Index").word(index),
            Node::Len(scope) => self.word("Len").scope(scope),
            Node::Ordinal(scope) => self.word("Ordinal").scope(scope),
            Node::Op(..) | Node::Defined(..) | Node::Convert(..) => unreachable!("this is no leaf"),
        }
    }

    fn body(&mut self, body: &Body) -> &mut Self {
        self.list(body, |w, step| {
            match step {
                Step::Input(place, ..) => w.word("Input").word(place),
                Step::Literal(number, _) => w.word("Literal").number(*number),
                Step::Op(op, arguments, _) => {
                    w.word("Op").word(op.name()).list(arguments, Self::word)
                }
                Step::Convert(conversion, from, _) => w.word(format_args!("{conversion:?} {from}")),
            }
            .type_id(step.ty())
        })
    }

    fn scope(&mut self, scope: &Scope) -> &mut Self {
        self.list(scope.leading, Self::leading_id);
        self.list(&scope.indices, |w, &(index, size)| w.word(index).size_id(size))
    }

    fn position(&mut self, position: &Position) -> &mut Self {
        self.list(position, |w, term| {
            w.word(term.factor).list(term.value, Self::value_id).list(term.index, Self::word)
        })
    }

    fn axes(&mut self, &(tensor, axis): &LeadingAxes) -> &mut Self {
        self.tensor_id(tensor).word(axis)
    }

    fn size(&mut self, id: usize) -> &mut Self {
        let size = &self.graph.sizes[id];
        self.name(&size.name).list(&size.range, |w, (start, end)| w.position(start).position(end));
        self.list(&size.axes, Self::axes)
    }

    fn rule(&mut self, rule: &Rule) -> &mut Self {
        match *rule {
            Rule::Rank(tensor, rank) => self.word("Rank").tensor_id(tensor).word(rank),
            Rule::RankAtLeast(tensor, rank) => {
                self.word("RankAtLeast").tensor_id(tensor).word(rank)
            }
            Rule::Size(size) => self.word("Size").size_id(size),
            Rule::Broadcast(leading) => self.word("Broadcast").leading_id(leading),
            Rule::Fits(leading, ref target) => self.word("Fits").leading_id(leading).axes(target),
            Rule::NotEmpty(name, ref scope) => self.word("NotEmpty").name(name).scope(scope),
            Rule::OperandFits(tensor, ty) => self.word("OperandFits").tensor_id(tensor).type_id(ty),
            Rule::LiteralFits(value, ty) => self.word("LiteralFits").word(value).type_id(ty),
        }
    }

    fn bound(&mut self, bound: &Bound) -> &mut Self {
        self.tensor_id(bound.tensor).word(bound.axis).position(&bound.position);
        self.scope(&bound.scope).list(bound.taken, Self::value_id)
    }
}
