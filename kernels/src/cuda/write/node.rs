//! The value of a node under the present bindings.

use super::body;
use super::scope::{FrameId, Site, Value, Writer};
use crate::cuda::code::{Function, NodeKind};
use crate::kernel::NodeId;

impl Writer<'_> {
    /// Writes `id` and what it needs, unless it is known already.
    pub fn value(&mut self, id: NodeId) -> Value {
        if let Some(value) = self.values.get(&self.key(id)) {
            return value.clone();
        }
        let routine = self.routine;
        let node = &routine.nodes[id];
        let site = self.site(node.axes);
        let value = self.at_depth(site.depth, |writer| match &node.kind {
            NodeKind::Number(param) => Value { name: writer.params[*param].clone(), laned: false },
            NodeKind::Position(position) => {
                let text = format!("tf::i64({})", writer.position(position));
                writer.define(node.dtype, "index", site.lanes(), Vec::new(), &text)
            }
            NodeKind::Load(place) => {
                writer.read_from_strip(id, &site).unwrap_or_else(|| writer.load(id, place, &site))
            }
            NodeKind::Apply(function, inputs) => writer.apply(id, *function, inputs, &site),
            NodeKind::Reduce(_, _, pass) => {
                writer.pass(&routine.passes[*pass], &site);
                writer.values[&writer.key(id)].clone()
            }
        });
        self.remember(id, value.clone());
        value
    }

    fn key(&self, id: NodeId) -> (NodeId, Vec<FrameId>) {
        (id, self.routine.nodes[id].axes.iter().map(|axis| self.frame_of(axis).id).collect())
    }

    pub fn remember(&mut self, id: NodeId, value: Value) {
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
            NodeKind::Reduce(reduction, ..) => reduction.name(),
        }
    }

    fn apply(&mut self, id: NodeId, function: Function, inputs: &[NodeId], site: &Site) -> Value {
        let arguments: Vec<String> = inputs.iter().map(|&input| self.value(input).text()).collect();
        let call = format!("{}({})", self.body(id, function, inputs), arguments.join(", "));
        let wish = format!("{} value", self.word_for(id));
        self.define(self.routine.nodes[id].dtype, &wish, site.lanes(), Vec::new(), &call)
    }

    /// The name of the function that computes `id`.
    fn body(&mut self, id: NodeId, function: Function, inputs: &[NodeId]) -> String {
        if let Some(body) = self.bodies.iter().find(|body| body.0 == id) {
            return body.1.clone();
        }
        // The entry's name tells the routines of one text apart.
        let name = format!("{}_of_{}", self.names.fresh("formula"), self.entry);
        let input = |&input: &NodeId| (self.word_for(input), self.routine.nodes[input].dtype);
        let definition =
            body::define(&name, function, &inputs.iter().map(input).collect::<Vec<_>>());
        self.bodies.push((id, name.clone(), definition));
        name
    }
}
