//! Graphs as text, for the tests of the passes. Conversions are left out, and indices are `i0`, `i1`.

use super::{Conversion, Graph, Node, NodeId, Number, Position, Source, TensorId};

impl Graph {
    pub fn show(&self, id: NodeId) -> String {
        self.show_with(id, &|input| self.show(input))
    }

    /// One node, whose inputs `inner` shows.
    pub fn show_with(&self, id: NodeId, inner: &dyn Fn(NodeId) -> String) -> String {
        match self.node(id) {
            Node::Literal(Number::Int(value), _) => value.to_string(),
            Node::Literal(Number::Float(value), _) => format!("{value:?}"),
            Node::Read(read) => {
                self.tensors[read.tensor].name.clone() + &self.show_place(&read.place)
            }
            Node::Index(index) => format!("i{index}"),
            Node::Parameter(place, _) => format!("#{place}"),
            Node::Len(_) => "len".to_owned(),
            Node::Ordinal(_) => "ordinal".to_owned(),
            Node::Op(function, arguments) | Node::Defined(function, arguments, _) => {
                let arguments: Vec<_> = arguments.iter().map(|&argument| inner(argument)).collect();
                format!("{}({})", function.name(), arguments.join(", "))
            }
            Node::Convert(Conversion::Cast, input, _) => format!("cast({})", inner(*input)),
            Node::Convert(_, input, _) => inner(*input),
        }
    }

    pub fn show_position(&self, position: &Position) -> String {
        let terms = position.iter().map(|term| {
            let value = term.value.map(|value| self.show(value));
            let mut factors =
                Vec::from_iter(value.into_iter().chain(term.index.map(|i| format!("i{i}"))));
            if term.factor != 1 || factors.is_empty() {
                factors.insert(0, term.factor.to_string());
            }
            factors.join("*")
        });
        if position.is_empty() { "0".to_owned() } else { terms.collect::<Vec<_>>().join(" + ") }
    }

    fn show_place(&self, place: &[Position]) -> String {
        let positions: Vec<_> = place.iter().map(|position| self.show_position(position)).collect();
        if place.is_empty() { String::new() } else { format!("[{}]", positions.join(", ")) }
    }

    pub fn show_definition(&self, id: TensorId) -> String {
        match &self.tensors[id].source {
            Source::Operand(..) => "operand".to_owned(),
            Source::Seed(_) => "seed".to_owned(),
            Source::Carried(_) => "state".to_owned(),
            Source::Running(_, merge, value) => {
                format!("running {merge:?} of {}", self.show(*value))
            }
            Source::Recurrence(it, at) => format!("steps of {}", self.show(it.state[*at].next)),
            Source::Ranked(it, part) => format!("ranked {part:?} of {}", self.show(it.value)),
            Source::Map(_, value) => self.show(*value),
            Source::Reduce(.., component) => {
                format!("{:?} of {}", component.merge, self.show(component.value))
            }
            Source::Write(kind, _, write) => {
                format!("{kind:?}{} of {}", self.show_place(&write.place), self.show(write.value))
            }
        }
    }
}
