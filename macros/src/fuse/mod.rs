//! Cuts the graph into bodies: element-wise functions with one result, each of which becomes one loop.
//!
//! The planner joins bodies into kernels at run time, when it knows ranks and sizes. A cut costs a
//! pass over a tile in cache, so an expression stays one body unless `cuts` has a reason.

mod cuts;
mod joints;

use crate::ir::joint::Joint;
use crate::ir::{
    Arguments, BodyId, Graph, Implementation, Instruction, Interner, Node, NodeId, Op, OperandId,
    Plain, Reach, Source, TypeId, Uniform, ValueId,
};
use std::collections::HashMap;

/// Work up to this cost is repeated in each body that needs it.
const TRIVIAL_COST: u32 = 2;
/// Gradients repeat more: few formulas ever run theirs, but all pay to compile each body.
const TRIVIAL_GRADIENT_COST: u32 = 31;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    /// A literal, a read, an index, or the like.
    Leaf(NodeId),
    Apply(BodyId, Vec<ValueId>),
}

#[derive(Default)]
pub struct Fused {
    pub values: Interner<Value>,
    pub bodies: Interner<Vec<Instruction>>,
    pub joints: Vec<Joint>,
    /// The tests of edges that were cut out of their users.
    edge_tests: Vec<NodeId>,
    /// The value of each node that something outside a body uses.
    pub value_of: HashMap<NodeId, ValueId>,
    /// The body of each rebase in use, by its place among the graph's.
    pub rebases: HashMap<usize, BodyId>,
    /// For each body that only gradients use, the operands whose gradients those are.
    pub only_for: HashMap<BodyId, Vec<OperandId>>,
}

/// The formula is cut first and alone, so that neither its bounds nor its gradient slow it down.
pub fn fuse(graph: &Graph) -> Fused {
    let mut fused = Fused::default();
    let mut reach = Reach::new(graph);
    let gradients = graph.gradients.iter().map(|&(_, gradient)| gradient).collect();
    let phases = [
        (graph.outputs(), Vec::new(), TRIVIAL_COST),
        (Vec::new(), graph.checked_nodes(), TRIVIAL_COST),
        (gradients, Vec::new(), TRIVIAL_GRADIENT_COST),
    ];
    let (mut forward_bodies, mut forward_values, mut needed) = (0, 0, Vec::new());
    for (phase, (tensors, mut roots, trivial)) in phases.into_iter().enumerate() {
        forward_bodies = fused.bodies.len();
        let new = reach.extend(graph, tensors, roots.clone());
        roots.extend(
            new.iter().flat_map(|&tensor| graph.tensors[tensor].source.all_values(&graph.sizes)),
        );
        let cuts = cuts::choose(graph, &roots, trivial, |node| fused.value_of.contains_key(&node));
        cuts.nodes.into_iter().for_each(|node| fused.add(graph, node));
        fused.edge_tests.extend(cuts.edge_tests);
        needed.extend(new.iter().map(|&tensor| (tensor, phase > 0)));
        if phase == 0 {
            forward_values = fused.values.len();
        }
        for &tensor in &new {
            if let Source::Reduce(.., component) = &graph.tensors[tensor].source
                && let Some(rebase) = &component.rebase
            {
                let (body, _) = fused.body(graph, graph.rebases[rebase.body].body);
                fused.rebases.insert(rebase.body, body);
            }
        }
    }
    fused.assign_to_gradients(graph, forward_bodies);
    needed.sort_unstable();
    fused.joints = joints::propose(graph, &fused, &needed, forward_values);
    fused
}

fn is_leaf(node: &Node) -> bool {
    !matches!(node, Node::Op(..) | Node::Convert(..))
}

fn is_library(node: &Node) -> bool {
    matches!(node, Node::Op(op, _) if op.row().implementation == Implementation::Library)
}

fn uniform(graph: &Graph, id: NodeId) -> Uniform {
    match graph.node(id) {
        Node::Len(_) => Uniform::Yes,
        Node::Read(read) => match graph.tensors[read.tensor].source {
            Source::Operand(_, Plain::Always) => Uniform::Yes,
            Source::Operand(operand, Plain::Perhaps) if read.place.is_empty() => {
                Uniform::IfPlain(operand)
            }
            _ => Uniform::No,
        },
        _ => Uniform::No,
    }
}

impl Fused {
    /// Gives a node a value. Its body reaches down to the nodes that have one already.
    fn add(&mut self, graph: &Graph, root: NodeId) {
        let value = match graph.node(root) {
            node if is_leaf(node) => Value::Leaf(root),
            Node::Op(op, arguments) if is_library(graph.node(root)) => {
                self.library_call(graph, *op, arguments, graph.ty(root))
            }
            _ => {
                let (body, inputs) = self.body(graph, root);
                Value::Apply(body, inputs)
            }
        };
        let value = self.values.intern(value);
        self.value_of.insert(root, value);
    }

    fn body(&mut self, graph: &Graph, root: NodeId) -> (BodyId, Vec<ValueId>) {
        let (mut instructions, mut inputs, mut instruction_of) =
            (Vec::new(), Vec::new(), HashMap::new());
        // Depth first, so that bodies of the same form have the same instructions, and values live briefly.
        let mut waiting = vec![root];
        while let Some(&id) = waiting.last() {
            let ty = graph.ty(id);
            let instruction = match (graph.node(id), self.value_of.get(&id)) {
                _ if instruction_of.contains_key(&id) => {
                    waiting.pop();
                    continue;
                }
                (Node::Literal(number, _), _) => Instruction::Literal(*number, ty),
                (Node::Parameter(place, _), _) => Instruction::Input(*place, Uniform::No, ty),
                // Only a rebase still holds these, as no pass goes through its body.
                (Node::Defined(.., value), _) => {
                    match instruction_of.get(value) {
                        Some(&instruction) => drop(instruction_of.insert(id, instruction)),
                        None => waiting.push(*value),
                    }
                    continue;
                }
                (_, Some(&value)) => {
                    inputs.push(value);
                    Instruction::Input(inputs.len() - 1, uniform(graph, id), ty)
                }
                (node, None) => {
                    let arguments = node.inputs();
                    if let Some(&missing) =
                        arguments.iter().find(|at| !instruction_of.contains_key(*at))
                    {
                        waiting.push(missing);
                        continue;
                    }
                    let arguments: Vec<usize> =
                        arguments.iter().map(|at| instruction_of[at]).collect();
                    match *node {
                        Node::Op(op, _) => Instruction::Op(op, Arguments::new(&arguments), ty),
                        Node::Convert(conversion, ..) => {
                            Instruction::Convert(conversion, arguments[0], ty)
                        }
                        _ => unreachable!("every leaf is cut"),
                    }
                }
            };
            instruction_of.insert(id, instructions.len());
            instructions.push(instruction);
        }
        (self.bodies.intern(instructions), inputs)
    }

    /// The library's loops take every argument as an input, and none as uniform.
    fn library_call(&mut self, graph: &Graph, op: Op, arguments: &[NodeId], ty: TypeId) -> Value {
        let (mut instructions, mut inputs) = (Vec::new(), Vec::new());
        for (place, &argument) in arguments.iter().enumerate() {
            instructions.push(Instruction::Input(place, Uniform::No, graph.ty(argument)));
            inputs.push(self.value_of[&argument]);
        }
        let places: Vec<_> = (0..arguments.len()).collect();
        instructions.push(Instruction::Op(op, Arguments::new(&places), ty));
        Value::Apply(self.bodies.intern(instructions), inputs)
    }

    /// Notes which gradients use each body from the `first` on.
    fn assign_to_gradients(&mut self, graph: &Graph, first: BodyId) {
        for &(tensor, gradient) in &graph.gradients {
            let Source::Operand(operand, _) = graph.tensors[tensor].source else { continue };
            let mut reach = Reach::new(graph);
            reach.extend(graph, vec![gradient], Vec::new());
            for (_, &value) in self.value_of.iter().filter(|(node, _)| reach.nodes[**node]) {
                let Value::Apply(body, _) = self.values[value] else { continue };
                if body >= first {
                    let operands = self.only_for.entry(body).or_default();
                    if !operands.contains(&operand) {
                        operands.push(operand);
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests;
