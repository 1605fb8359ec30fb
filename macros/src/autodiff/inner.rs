//! A derivative inside a formula: of one tensor, by one other.

use super::{Backward, Cotangent, Share};
use crate::error::Result;
use crate::ir::{Graph, Node, NodeId, Reach, Read, Scope, Source, TensorId};

/// The weight of each element of what is differentiated.
pub enum Seed {
    /// A value at each point of its own scope.
    Own(NodeId),
    /// A value along leading axes alone, which broadcast to its shape.
    Broadcast(NodeId),
}

/// Defines the gradient of the weighted sum of `y` for `x`, in `x`'s shape and type.
pub fn pull_back(graph: &mut Graph, y: TensorId, seed: Seed, x: TensorId) -> Result<TensorId> {
    let mut pass = Backward::new(graph, Some(x));
    match seed {
        _ if !pass.wants_tensor(y) => {}
        Seed::Own(node) => pass.shares[y].push(Share::Own(Cotangent { node, masked: false })),
        Seed::Broadcast(node) => {
            let leading = pass.graph.leading(pass.graph.leading_axes(y, 0));
            let read =
                Read { tensor: y, place: Vec::new(), leading: true, ty: pass.graph.ty(node) };
            let scope = Scope { leading, indices: Vec::new() };
            pass.through_read(&scope, &read, Cotangent { node, masked: false });
        }
    }
    pass.through_tensors(x + 1..y + 1)?;
    let (total, ty) = (pass.total(x), pass.graph.tensors[x].ty);
    let value = match total {
        Some(total) => pass.graph.convert(total.cotangent.node, ty),
        None => pass.graph.integer(0, ty),
    };
    let scope = pass.graph.scope_of(x);
    Ok(pass.define(x, Source::Map(scope, value)))
}

/// The nodes and tensors from which a gradient can pass to `x`.
pub(super) fn dependents(graph: &Graph, x: TensorId) -> Reach {
    let (mut found, mut settled) = (Reach::new(graph), x + 1);
    found.tensors[x] = true;
    // A node that reads a tensor comes after the nodes that define that one, and all before it.
    let mut settle = |found: &mut Reach, end: TensorId| {
        let start = settled;
        settled = end.max(settled);
        for id in start..end {
            let source = &graph.tensors[id].source;
            let values = match source {
                Source::Reduce(.., component) => vec![graph.term(component)],
                Source::Recurrence(..) => source.values(),
                _ => Vec::from_iter(source.values().pop()),
            };
            found.tensors[id] = values.into_iter().any(|value| found.nodes[value])
                || source.base().is_some_and(|base| found.tensors[base]);
        }
    };
    for (id, node) in graph.nodes().iter().enumerate() {
        let passes = match node {
            Node::Read(read) => {
                settle(&mut found, read.tensor + 1);
                found.tensors[read.tensor]
            }
            Node::Op(op, arguments) | Node::Defined(op, arguments, _) => {
                op.has_slopes() && arguments.iter().any(|&argument| found.nodes[argument])
            }
            Node::Convert(_, input, _) => found.nodes[*input],
            _ => false,
        };
        found.nodes[id] = passes && graph.types.may_be_float(graph.ty(id));
    }
    settle(&mut found, graph.tensors.len());
    found
}
