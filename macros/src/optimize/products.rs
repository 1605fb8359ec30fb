//! Marks the multiplications that may be matrix products, so that fusion leaves them in view.
//!
//! Factors stay grouped as they were written, since another grouping could overflow or underflow.
//! The planner, which knows the sizes, decides which sums go to a matrix-product routine.

use crate::ir::{Component, Graph, Indices, LEADING, Merge, Node, NodeId, Op, Source, WriteKind};

pub fn mark(graph: &mut Graph) {
    for tensor in 0..graph.tensors.len() {
        let (term, summed) = match &graph.tensors[tensor].source {
            Source::Reduce(_, over, Component { merge: Merge::Sum, value, rebase: None }) => {
                (*value, Graph::scope_indices(over))
            }
            Source::Write(WriteKind::Add | WriteKind::Spread, _, write) => {
                // Only the ranks tell whether the leading axes are kept or summed.
                let kept = graph.place_indices(&write.place) & !LEADING;
                (write.value, Graph::scope_indices(&write.scope) & !kept)
            }
            _ => continue,
        };
        let indices = (0..Indices::BITS).map(|bit| summed & 1 << bit).filter(|&index| index != 0);
        let found: Vec<_> = indices.filter_map(|index| product_along(graph, term, index)).collect();
        graph.products.extend(found);
    }
}

/// Finds `a[i, k] * b[k, j]` in a term such as `a[i, k] * b[k, j] / s[j]`, given `k`: a product of
/// two factors that each have an index of their own, scaled only by values without `k`.
fn product_along(graph: &Graph, mut term: NodeId, index: Indices) -> Option<NodeId> {
    use Op::{Div, MaskedMul, Mul, Neg, Select};
    loop {
        let node = graph.node(term);
        let mut varying = node.inputs();
        varying.retain(|input| graph.indices(*input) & index != 0);
        match (node, &varying[..]) {
            (Node::Op(Mul | MaskedMul, _), &[left, right]) => {
                let [left, right] = [left, right].map(|factor| graph.indices(factor));
                return (left & !right != 0 && right & !left != 0).then_some(term);
            }
            (Node::Op(Mul | MaskedMul | Div | Neg | Select, _) | Node::Convert(..), &[scaled]) => {
                term = scaled;
            }
            _ => return None,
        }
    }
}
