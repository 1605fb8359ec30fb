//! Writes out a short reduction whose length a signature or a range gives. Its terms and what
//! follows them then make one body, in which they stay in registers.
//!
//! That pays for a sum over all pairs, such as a distance in three dimensions, and for a window
//! that slides, as in `sum(|p in -1..=1| x[i + p])`.

use crate::ir::{
    self, Component, Graph, Index, Indices, Merge, Node, NodeId, Read, Size, Source, Term,
};
use std::collections::HashMap;
use std::ops::Range;

const MOST_PAIR_TERMS: usize = 4;
/// A cube of three, or a square of five.
const MOST_WINDOW_TERMS: usize = 27;
/// In one term.
const MOST_NODES: usize = 48;

pub fn write_out(graph: &mut Graph, id: NodeId) -> Option<NodeId> {
    let Node::Read(read) = graph.node(id).clone() else { return None };
    let Source::Reduce(kept, over, Component { merge, value, rebase: None }) =
        graph.tensors[read.tensor].source.clone()
    else {
        return None;
    };
    let (outer, inner) = (Graph::scope_indices(&kept), Graph::scope_indices(&over));
    let mut nodes = graph.walk(&[value], |node| graph.indices(node) & inner != 0);
    nodes.reverse();
    let is_own_element = read.place == graph.place_of(&kept) && over.leading.is_none();
    let is_ordinal = |&node: &NodeId| matches!(graph.node(node), Node::Ordinal(_));
    if !is_own_element || !(1..=MOST_NODES).contains(&nodes.len()) || nodes.iter().any(is_ordinal) {
        return None;
    }

    let mut most_terms =
        if merge == Merge::Sum && kept.leading.is_none() { MOST_PAIR_TERMS } else { 0 };
    for &node in &nodes {
        match graph.node(node) {
            Node::Read(read) if slides(graph, read, outer, inner) => most_terms = MOST_WINDOW_TERMS,
            // A read that moves with every index would become a strided one, slower than a fold.
            Node::Read(_) if graph.indices(node) & outer == outer => return None,
            _ => {}
        }
    }
    let mut points = vec![Vec::new()];
    for &(index, size) in &over.indices {
        let values = values(&graph.sizes[size])?.take(most_terms + 1);
        let longer = |point: &Vec<_>| {
            values.clone().map(|at| [&point[..], &[(index, at)]].concat()).collect::<Vec<_>>()
        };
        points = points.iter().flat_map(longer).collect();
        (1..=most_terms).contains(&points.len()).then_some(())?;
    }

    // An inner window goes first: read at a fixed point, it would have to be stored.
    if nodes.iter().any(|&node| write_out(graph, node).is_some()) {
        return None;
    }

    let terms = points.iter().map(|point| at_point(graph, &nodes, point));
    let mut terms = terms.collect::<Option<Vec<_>>>()?;
    // In pairs, which is as accurate as a fold, and keeps several additions in flight.
    while terms.len() > 1 {
        let mut merged =
            |pair: &[NodeId]| if let &[last] = pair { last } else { graph.apply(merge.op(), pair) };
        terms = terms.chunks(2).map(&mut merged).collect();
    }
    Some(graph.convert(terms[0], read.ty))
}

/// Whether each position that moves with the reduction also moves with an index outside it.
fn slides(graph: &Graph, read: &Read, outer: Indices, inner: Indices) -> bool {
    let indices = read.place.chunks(1).map(|position| graph.place_indices(position));
    indices.filter(|indices| indices & inner != 0).all(|indices| indices & outer != 0)
}

/// The values of an index, if the macro knows them.
fn values(size: &Size) -> Option<Range<i64>> {
    match &size.range {
        _ if size.limits.is_some() => None,
        Some((start, end)) => Some(ir::constant(start)?..ir::constant(end)?),
        None => Some(0..size.fixed?.try_into().ok()?),
    }
}

/// The last of `nodes`, which use only earlier ones, with each index at its value in `point`.
fn at_point(graph: &mut Graph, nodes: &[NodeId], point: &[(Index, i64)]) -> Option<NodeId> {
    let value_of = |index: Index| point.iter().find(|at| at.0 == index).map(|at| at.1);
    let mut new = HashMap::new();
    for &id in nodes {
        let mut node = graph.node(id).clone();
        for input in node.inputs_mut() {
            *input = *new.get(input).unwrap_or(input);
        }
        if let Node::Read(read) = &mut node {
            for term in read.place.iter_mut().flatten() {
                if let Some(value) = term.index.and_then(value_of) {
                    *term = Term { factor: term.factor.checked_mul(value)?, index: None, ..*term };
                }
            }
        }
        let fixed = match node {
            Node::Index(index) => graph.integer(value_of(index)?.into(), graph.ty(id)),
            node => graph.add(node),
        };
        new.insert(id, fixed);
    }
    Some(new[nodes.last()?])
}
