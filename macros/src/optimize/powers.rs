//! Turns small literal powers into multiplications. Larger ones would pass the bound of 4 ULP.

use crate::ir::{Graph, Node, NodeId, Op};

pub fn multiply(graph: &mut Graph, id: NodeId) -> Option<NodeId> {
    let Node::Op(Op::Pow | Op::Powi, arguments) = graph.node(id) else { return None };
    let formula = match graph.number(arguments[1])?.to_f64() {
        // `1 / (x * x)` would overflow where the result is only subnormal.
        -2.0 => "(1 / x) * (1 / x)",
        -1.0 => "1 / x",
        0.0 => "1",
        1.0 => "x",
        2.0 => "x * x",
        3.0 => "x * x * x",
        4.0 => "(x * x) * (x * x)",
        _ => return None,
    };
    Some(graph.formula(formula, &[("x", arguments[0])]))
}
