//! Writes out a short sum over all pairs, such as a distance in three dimensions, where a signature
//! or a range gives its length. Its terms and what follows them then make one body.

use crate::ir::{self, Component, Function, Graph, Index, Merge, Node, NodeId, Size, Source, Term};
use std::collections::HashMap;
use std::ops::Range;

const MOST_TERMS: i64 = 4;
/// In one term.
const MOST_NODES: usize = 24;

pub fn write_out(graph: &mut Graph, id: NodeId) -> Option<NodeId> {
    let Node::Read(read) = graph.node(id).clone() else { return None };
    let Source::Reduce(kept, over, Component { merge: Merge::Sum, value, rebase: None }) =
        &graph.tensors[read.tensor].source
    else {
        return None;
    };
    let (None, None, &[(index, size)]) = (kept.leading, over.leading, &over.indices[..]) else {
        return None;
    };
    let points = points(&graph.sizes[size])
        .filter(|points| (2..=MOST_TERMS).contains(&points.end.saturating_sub(points.start)))?;
    let mut nodes = graph.walk(&[*value], |node| graph.indices(node) & 1 << index != 0);
    nodes.reverse();
    // A read that moves with every index would become a strided one, which is slower than a fold.
    let pairs = Graph::scope_indices(kept);
    let suits = |&node: &NodeId| match graph.node(node) {
        Node::Read(_) => graph.indices(node) & pairs != pairs,
        node => !matches!(node, Node::Ordinal(_)),
    };
    let is_own_element = read.place == graph.place_of(kept);
    if !is_own_element || !(1..=MOST_NODES).contains(&nodes.len()) || !nodes.iter().all(suits) {
        return None;
    }
    let terms = points.map(|point| at_point(graph, &nodes, index, point));
    let terms = terms.collect::<Option<Vec<_>>>()?;
    let total = terms.into_iter().reduce(|sum, term| graph.apply(Function::Add, &[sum, term]))?;
    Some(graph.convert(total, read.ty))
}

/// The values of an index, if the macro knows them.
fn points(size: &Size) -> Option<Range<i64>> {
    match &size.range {
        Some((start, end)) => Some(ir::constant(start)?..ir::constant(end)?),
        None => Some(0..size.fixed?.try_into().ok()?),
    }
}

/// The last of `nodes`, which use only earlier ones, with `index` at `point`.
fn at_point(graph: &mut Graph, nodes: &[NodeId], index: Index, point: i64) -> Option<NodeId> {
    let mut new = HashMap::new();
    for &id in nodes {
        let mut node = graph.node(id).clone();
        for input in node.inputs_mut() {
            *input = *new.get(input).unwrap_or(input);
        }
        if let Node::Read(read) = &mut node {
            for term in read.place.iter_mut().flatten().filter(|term| term.index == Some(index)) {
                *term = Term { factor: term.factor.checked_mul(point)?, index: None, ..*term };
            }
        }
        let fixed = match node {
            Node::Index(_) => graph.integer(point.into(), graph.ty(id)),
            node => graph.add(node),
        };
        new.insert(id, fixed);
    }
    Some(new[nodes.last()?])
}
