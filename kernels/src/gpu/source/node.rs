//! The value of a node under the present bindings.

use super::body;
use super::scope::{BindingId, SourceWriter, Variable};
use crate::DType;
use crate::gpu::code::NodeKind;
use crate::kernel::{Function, NodeId};

impl SourceWriter<'_> {
    /// Writes `id` and what it needs, unless it is known already.
    pub fn value(&mut self, id: NodeId) -> Variable {
        if let Some(value) = self.values.get(&self.key(id)) {
            return value.clone();
        }
        let routine = self.routine;
        let node = &routine.nodes[id];
        let anchor = self.anchor(node.axes);
        let value = self.at_depth(anchor.depth, |writer| match &node.kind {
            NodeKind::Number(param) => {
                Variable { name: writer.params[*param].clone(), laned: false }
            }
            NodeKind::Position(position) => {
                let text = writer.position(position);
                let text = writer.dialect.cast(&text, DType::U64, DType::I64);
                writer.define(node.dtype, "index", anchor.lanes(), Vec::new(), &text)
            }
            NodeKind::Load(place) => writer
                .read_from_strip(id, &anchor)
                .unwrap_or_else(|| writer.load(id, place, &anchor)),
            NodeKind::Apply(function, inputs) => {
                let call = writer.call(*function, inputs, None);
                let wish = format!("{} value", writer.word_for(id));
                writer.define(node.dtype, &wish, anchor.lanes(), Vec::new(), &call)
            }
            NodeKind::Carried => unreachable!("a step knows its state"),
            NodeKind::Reduce(_, pass) => {
                let pass = &routine.passes[*pass];
                match &pass.steps {
                    Some(steps) => writer.recurrence(pass, steps),
                    None => writer.pass(pass, &anchor),
                }
                writer.values[&writer.key(id)].clone()
            }
        });
        self.remember(id, value.clone());
        value
    }

    fn key(&self, id: NodeId) -> (NodeId, Vec<BindingId>) {
        (id, self.routine.nodes[id].axes.iter().map(|axis| self.binding_of(axis).id).collect())
    }

    pub fn remember(&mut self, id: NodeId, value: Variable) {
        self.values.insert(self.key(id), value);
    }

    /// A word for a node, from which its variables are named.
    pub fn word_for(&self, id: NodeId) -> &'static str {
        let routine = self.routine;
        match &routine.nodes[id].kind {
            NodeKind::Number(param) if routine.params[*param].owner.is_empty() => "number",
            NodeKind::Number(param) => routine.params[*param].owner,
            NodeKind::Position(_) => "index",
            NodeKind::Load(place) => routine.params[place.pointer].owner,
            NodeKind::Apply(..) => (routine.sinks.iter().find(|sink| sink.value == id))
                .map_or("term", |sink| routine.params[sink.place.pointer].owner),
            NodeKind::Reduce(merge, pass) if routine.passes[*pass].steps.is_none() => merge.name(),
            NodeKind::Reduce(..) | NodeKind::Carried => "state",
        }
    }

    /// The statement that adds `id` to `sum` with a fused multiply-add, if `id` is a product.
    pub fn add_product(&mut self, id: NodeId, sum: &str) -> Option<String> {
        match &self.routine.nodes[id].kind {
            NodeKind::Apply(function, inputs) if body::ends_in_product(*function) => {
                Some(format!("{sum} = {};", self.call(*function, inputs, Some(sum))))
            }
            _ => None,
        }
    }

    /// A call of a body on these nodes, which may add its result to `sum`.
    fn call(&mut self, function: Function, inputs: &[NodeId], sum: Option<&str>) -> String {
        let arguments = inputs.iter().map(|&input| self.value(input).text());
        let arguments = arguments.chain(sum.map(String::from)).collect::<Vec<_>>().join(", ");
        format!("{}({arguments})", self.body_name(function, inputs, sum.is_some()))
    }

    /// The name of a body's device function, whose parameters are like these nodes. If it `adds`, a
    /// last parameter is the sum to add to.
    pub fn body_name(&mut self, function: Function, inputs: &[NodeId], adds: bool) -> String {
        let key = (function, inputs.to_vec(), adds);
        if !self.body_names.contains_key(&key) {
            let name = self.global_name("formula");
            let nodes = &self.routine.nodes;
            let inputs = inputs.iter().map(|&input| (self.word_for(input), nodes[input].dtype));
            let inputs: Vec<_> = inputs.chain(adds.then(|| ("sum", function.dtype()))).collect();
            self.bodies += &(body::define(self.dialect, &name, function, &inputs, adds) + "\n");
            self.body_names.insert(key.clone(), name);
        }
        self.body_names[&key].clone()
    }
}
