//! The static `Program`, less all that nothing refers to.

use super::{Numbering, commas, slice};
use crate::fuse::{Body, Fused, Step, Value};
use crate::ir::{
    Bound, Graph, LeadingAxes, Node, NodeId, Number, Position, Reach, Rule, Scope, Source,
    TensorId, Write,
};

/// The expression, and the types in the order that it numbers them.
pub fn program(graph: &Graph, fused: &Fused) -> (String, Numbering) {
    let order = tensor_order(graph);
    let mut writer = Writer {
        graph,
        fused,
        tensors: vec![usize::MAX; graph.tensors.len()],
        types: Numbering::default(),
        sizes: Numbering::default(),
        leadings: Numbering::default(),
        placeholders: Numbering::default(),
    };
    order.iter().enumerate().for_each(|(new, &old)| writer.tensors[old] = new);
    (writer.program(&order), writer.types)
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
    tensors: Vec<usize>,
    types: Numbering,
    sizes: Numbering,
    leadings: Numbering,
    /// The literals of definitions that are kept only for their shapes. They follow the other values.
    placeholders: Numbering,
}

fn option(item: Option<impl std::fmt::Display>) -> String {
    item.map_or("None".to_owned(), |item| format!("Some({item})"))
}

fn number(number: Number) -> String {
    match number {
        Number::Int(value) => format!("Int({value})"),
        Number::Float(value) => format!("Float({value:?})"),
    }
}

impl Writer<'_> {
    fn program(&mut self, order: &[TensorId]) -> String {
        let (graph, fused) = (self.graph, self.fused);
        let tensors = slice(order.iter().map(|&id| self.tensor(id)));
        let mut values: Vec<_> = fused.values.iter().map(|value| self.value(value)).collect();
        values.extend(self.placeholders.ids().to_vec().into_iter().map(|id| self.leaf(id)));
        let values = slice(values);
        let bodies = slice(fused.bodies.iter().map(|body| self.body(body)));
        let rules = slice(graph.rules.iter().map(|rule| self.rule(rule)));
        let bounds = slice(graph.bounds.iter().map(|bound| self.bound(bound)));
        let sizes = slice(self.sizes.ids().to_vec().into_iter().map(|id| self.size(id)));
        let leadings = slice(self.leadings.ids().iter().map(|&id| self.axes(&graph.leadings[id])));
        let results = slice(graph.results.iter().map(|&id| self.tensors[id]));
        let [updates, gradients] = [&graph.updates, &graph.gradients].map(|pairs| {
            slice(pairs.iter().map(|&(a, b)| format!("({},{})", self.tensors[a], self.tensors[b])))
        });
        format!(
            "Program{{tensors:{tensors},values:{values},bodies:{bodies},sizes:{sizes},\
             leadings:{leadings},rules:{rules},bounds:{bounds},results:{results},updates:{updates},\
             gradients:{gradients}}}"
        )
    }

    fn tensor(&mut self, id: TensorId) -> String {
        let tensor = &self.graph.tensors[id];
        let source = match &tensor.source {
            Source::Operand(..) => "Operand".to_owned(),
            Source::Seed(of) => format!("Seed({})", self.tensors[*of]),
            Source::Map(scope, value) => {
                format!("Map({},{})", self.scope(scope), self.value_of(*value))
            }
            Source::Reduce(reduction, kept, over, value) => {
                let (kept, over) = (self.scope(kept), self.scope(over));
                format!("Reduce(Reduction::{reduction:?},{kept},{over},{})", self.value_of(*value))
            }
            Source::Write(kind, base, Write { scope, place, value }) => {
                let (scope, place, value) =
                    (self.scope(scope), self.place(place), self.value_of(*value));
                let base = self.tensors[*base];
                format!("{kind:?}({base},Write{{scope:{scope},place:{place},value:{value}}})")
            }
        };
        format!(
            "Tensor{{name:{:?},ty:{},source:Source::{source}}}",
            tensor.name,
            self.types.of(tensor.ty)
        )
    }

    fn value_of(&mut self, node: NodeId) -> usize {
        let known = self.fused.value_of.get(&node).copied();
        known.unwrap_or_else(|| self.fused.values.len() + self.placeholders.of(node))
    }

    fn value(&mut self, value: &Value) -> String {
        match value {
            Value::Leaf(node) => self.leaf(*node),
            Value::Apply(body, inputs) => format!("Value::Apply({body},{})", slice(inputs)),
        }
    }

    fn leaf(&mut self, node: NodeId) -> String {
        match self.graph.node(node) {
            Node::Literal(value, ty) => {
                format!("Value::Literal({},{})", number(*value), self.types.of(*ty))
            }
            Node::Read(read) => {
                let (tensor, ty) = (self.tensors[read.tensor], self.types.of(read.ty));
                format!("Value::Read({tensor},{},{ty})", self.place(&read.place))
            }
            Node::Index(index) => format!("Value::Index({index})"),
            Node::Len(scope) => format!("Value::Len({})", self.scope(scope)),
            Node::Ordinal(scope) => format!("Value::Ordinal({})", self.scope(scope)),
            Node::Op(..) | Node::Defined(..) | Node::Convert(..) => unreachable!("this is no leaf"),
        }
    }

    fn body(&mut self, body: &Body) -> String {
        slice(body.iter().map(|step| {
            let ty = self.types.of(step.ty());
            match step {
                Step::Input(place, ..) => format!("Step::Input({place},{ty})"),
                Step::Literal(value, _) => format!("Step::Literal({},{ty})", number(*value)),
                Step::Op(op, arguments, _) => {
                    format!("Step::Op(Op::{op:?},{},{ty})", slice(arguments))
                }
                Step::Convert(conversion, from, _) => format!("Step::{conversion:?}({from},{ty})"),
            }
        }))
    }

    fn scope(&mut self, scope: &Scope) -> String {
        let leading = option(scope.leading.map(|leading| self.leadings.of(leading)));
        let indices =
            scope.indices.iter().map(|&(index, size)| format!("({index},{})", self.sizes.of(size)));
        format!("Scope{{leading:{leading},indices:{}}}", slice(indices))
    }

    fn place(&mut self, place: &[Position]) -> String {
        slice(place.iter().map(|position| self.position(position)))
    }

    fn position(&mut self, position: &Position) -> String {
        slice(position.iter().map(|term| {
            let value = option(term.value.map(|value| self.value_of(value)));
            format!("Term({},{value},{})", term.factor, option(term.index))
        }))
    }

    fn axes(&self, axes: &[LeadingAxes]) -> String {
        slice(axes.iter().map(|&(tensor, axis)| format!("({},{axis})", self.tensors[tensor])))
    }

    fn size(&mut self, id: usize) -> String {
        let size = &self.graph.sizes[id];
        let range = size.range.as_ref().map(|(start, end)| {
            format!("({})", commas([self.position(start), self.position(end)]))
        });
        format!(
            "Size{{name:{:?},range:{},axes:{}}}",
            size.name,
            option(range),
            self.axes(&size.axes)
        )
    }

    fn rule(&mut self, rule: &Rule) -> String {
        let rule = match *rule {
            Rule::Rank(tensor, rank) => format!("Rank({},{rank})", self.tensors[tensor]),
            Rule::RankAtLeast(tensor, rank) => {
                format!("RankAtLeast({},{rank})", self.tensors[tensor])
            }
            Rule::Size(size) => format!("Size({})", self.sizes.of(size)),
            Rule::Broadcast(leading) => format!("Broadcast({})", self.leadings.of(leading)),
            Rule::Fits(leading, (tensor, skipped)) => {
                format!("Fits({},({},{skipped}))", self.leadings.of(leading), self.tensors[tensor])
            }
            Rule::NotEmpty(name, ref scope) => format!("NotEmpty({name:?},{})", self.scope(scope)),
            Rule::OperandFits(tensor, ty) => {
                format!("OperandFits({},{})", self.tensors[tensor], self.types.of(ty))
            }
            Rule::LiteralFits(value, ty) => format!("LiteralFits({value},{})", self.types.of(ty)),
        };
        format!("Rule::{rule}")
    }

    fn bound(&mut self, bound: &Bound) -> String {
        let (tensor, axis) = (self.tensors[bound.tensor], bound.axis);
        let (position, scope) = (self.position(&bound.position), self.scope(&bound.scope));
        let taken = option(bound.taken.map(|taken| self.value_of(taken)));
        format!(
            "Bound{{tensor:{tensor},axis:{axis},position:{position},scope:{scope},taken:{taken}}}"
        )
    }
}
