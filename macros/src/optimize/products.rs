//! Marks the multiplications that may be matrix products, so that fusion leaves them in view.
//!
//! Factors stay grouped as they were written, since another grouping could overflow or underflow.
//! The planner, which knows the sizes, decides which sums go to a matrix-product routine.

use crate::ir::{Component, Graph, Indices, LEADING, Merge, Node, NodeId, Op, Source, WriteKind};

/// Gives a mask around a product one form, with the product in its first branch.
pub fn turn_mask(graph: &mut Graph, id: NodeId) -> Option<NodeId> {
    let Node::Op(Op::Select, choice) = graph.node(id).clone() else { return None };
    let Node::Op(Op::Mul | Op::MaskedMul, factors) = graph.node(choice[2]) else { return None };
    graph.are_factors(factors[0], factors[1]).then_some(())?;
    let [holds, product] = graph.as_mask(id)?;
    Some(graph.apply(Op::Select, &[holds, product, choice[1]]))
}

pub fn mark(graph: &mut Graph) {
    let mut sums = vec![false; graph.tensors.len()];
    for (tensor, is_product) in sums.iter_mut().enumerate() {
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
        let found: Vec<_> = indices.filter_map(|index| graph.products_along(term, index)).collect();
        for parts in found {
            graph.products.extend(parts.multiplications);
            graph.around_products.extend(parts.joins);
            *is_product = true;
        }
    }
    mark_conditions(graph, &sums);
}

/// Marks each condition that may leave the result of one of these sums unused, as in attention.
fn mark_conditions(graph: &mut Graph, sums: &[bool]) {
    let (mut uses_one, mut conditions) = (Vec::<bool>::new(), Vec::new());
    for node in graph.nodes() {
        uses_one.push(match node {
            Node::Read(read) => match graph.tensors[read.tensor].source {
                Source::Map(_, value) => uses_one.get(value) == Some(&true),
                _ => sums[read.tensor],
            },
            _ => node.inputs().into_iter().any(|input| uses_one[input]),
        });
        if let (Node::Op(Op::Select, choice), Some(true)) = (node, uses_one.last())
            && !uses_one[choice[0]]
            && graph.indices(choice[0]) != 0
        {
            conditions.push(choice[0]);
        }
    }
    graph.around_products.extend(conditions);
}
