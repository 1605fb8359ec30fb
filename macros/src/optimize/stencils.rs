//! Writes an output that is a stencil of cheap temporaries as one stencil of their inputs.
//!
//! Each point then computes its neighbours' temporaries again, in registers. Up to a few times the
//! work, that costs less than storing them.

use crate::ir::{self, Graph, Index, Node, NodeId, Position, Read, Source, TensorId, Term};
use std::collections::HashMap;

/// The most work for one point, as a multiple of that with all temporaries stored, and in all.
const MOST_GROWTH: u32 = 3;
const MOST_COST: u32 = 100;
/// The search ends after so many nodes.
const MOST_NODES: usize = 256;

pub fn write_out(graph: &mut Graph) {
    let outputs = graph.outputs();
    for &output in &outputs {
        let root = match &graph.tensors[output].source {
            Source::Map(_, value) | Source::Write(_, _, ir::Write { value, .. }) => *value,
            _ => continue,
        };
        let mut expansion = Expansion {
            graph,
            outputs: &outputs,
            done: HashMap::new(),
            roots: vec![root],
            has_shifted: false,
        };
        let Some(expanded) = expansion.node(root, &[], 0) else { continue };
        let Expansion { roots, has_shifted, .. } = expansion;
        let cost = |roots: &[NodeId]| -> u32 {
            let cost = |id| if let Node::Op(op, _) = graph.node(id) { op.row().cost } else { 0 };
            graph.walk(roots, |_| true).into_iter().map(cost).sum()
        };
        if has_shifted && cost(&[expanded]) <= MOST_COST.min(MOST_GROWTH * cost(&roots)) {
            *graph.tensors[output].source.values_mut().pop().expect("it has a value") = expanded;
        }
    }
}

/// The position that each index of a temporary stands for; none at the output itself.
type Shift = Vec<(Index, Position)>;

struct Expansion<'a> {
    graph: &'a mut Graph,
    outputs: &'a [TensorId],
    done: HashMap<(NodeId, Shift), NodeId>,
    /// The values of the output, and of the temporaries that it has taken in.
    roots: Vec<NodeId>,
    /// Whether it has read one of those at a neighbour.
    has_shifted: bool,
}

impl Expansion<'_> {
    fn node(&mut self, id: NodeId, shift: &[(Index, Position)], depth: usize) -> Option<NodeId> {
        let key = (id, shift.to_vec());
        if let Some(&known) = self.done.get(&key) {
            return Some(known);
        }
        (self.done.len() + depth < MOST_NODES).then_some(())?;
        let mut node = self.graph.node(id).clone();
        if matches!(node, Node::Index(_) | Node::Ordinal(_)) && !shift.is_empty() {
            return None;
        }
        for input in node.inputs_mut() {
            *input = self.node(*input, shift, depth + 1)?;
        }
        if let Node::Read(read) = &mut node {
            read.place = read.place.iter().map(|at| shifted(at, shift)).collect::<Option<_>>()?;
        }
        let temporary = if let Node::Read(read) = &node { self.temporary(read) } else { None };
        let new = match temporary {
            Some((value, shift)) => {
                self.roots.push(value);
                self.has_shifted |= shift.iter().any(|it| it.1.len() > 1);
                let value = self.node(value, &shift, depth + 1)?;
                self.graph.convert(value, self.graph.ty(id))
            }
            None => self.graph.add(node),
        };
        self.done.insert(key, new);
        Some(new)
    }

    /// The value of the temporary that a read is of, if each of its positions is an index plus a constant.
    fn temporary(&self, read: &Read) -> Option<(NodeId, Shift)> {
        let Source::Map(scope, value) = &self.graph.tensors[read.tensor].source else {
            return None;
        };
        let is_neighbour = |position: &Position| match position[..] {
            [first] => ir::lone_index(&[first]).is_some(),
            [first, second] => ir::lone_index(&[first]).and(ir::constant(&[second])).is_some(),
            _ => false,
        };
        let starts_at_zero = self
            .graph
            .place_of(scope)
            .iter()
            .all(|at| shifted(at, &[]).is_some_and(|at| at.len() == 1));
        let suits = scope.leading.is_none()
            && !scope.indices.is_empty()
            && scope.indices.len() == read.place.len()
            && starts_at_zero
            && read.place.iter().all(is_neighbour)
            && !self.outputs.contains(&read.tensor)
            && !self.graph.is_chain_link(*value);
        let indices = scope.indices.iter().map(|index| index.0);
        suits.then(|| (*value, indices.zip(read.place.iter().cloned()).collect()))
    }
}

/// A position with its indices replaced, and its constants summed into a last term.
fn shifted(position: &[Term], shift: &[(Index, Position)]) -> Option<Position> {
    let (mut terms, mut constant) = (Vec::new(), 0i64);
    for &term in position {
        let stand_in = shift.iter().find(|it| Some(it.0) == term.index).map(|it| &it.1[..]);
        for part in stand_in.unwrap_or(&[Term { factor: 1, value: None, index: term.index }]) {
            match (Term {
                factor: term.factor.checked_mul(part.factor)?,
                index: part.index,
                ..term
            }) {
                Term { factor, value: None, index: None } => {
                    constant = constant.checked_add(factor)?
                }
                term => terms.push(term),
            }
        }
    }
    terms.extend((constant != 0).then_some(Term::constant(constant)));
    Some(terms)
}
