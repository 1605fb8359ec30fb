//! Replaces a function that has slopes of its own by its formula, now that autodiff has used them.

use crate::ir::{Graph, Node, NodeId};

pub fn expand(graph: &mut Graph, id: NodeId) -> Option<NodeId> {
    match graph.node(id) {
        Node::Defined(_, _, value) => Some(*value),
        _ => None,
    }
}
