//! Chooses the nodes whose values are kept for a tile, and not computed inside their users' loops.

use super::{is_leaf, is_library};
use crate::ir::{Graph, LEADING, Node, NodeId};

/// Longer bodies spill registers, and are slow to compile. An instruction counts each time that it is used.
pub const MAX_INSTRUCTIONS: u32 = 320;
/// A body is a type, whose depth counts against the `recursion_limit` of the user's crate.
pub const MAX_DEPTH: u32 = 32;

/// What a node would bring into its user's body.
#[derive(Clone, Copy, Default)]
struct Weight {
    cost: u32,
    /// Whether it has a primitive as costly as `exp`.
    is_costly: bool,
    instructions: u32,
    depth: u32,
    /// The tensors under it, cut or not, as bits. Some share a bit, which only costs a cut.
    tensors: u128,
}

/// Whose body a node would be in.
#[derive(Clone, Copy, PartialEq)]
enum Owner {
    Nobody,
    One(NodeId),
    Several,
}

struct Cuts<'a> {
    graph: &'a Graph,
    /// The nodes to decide about, users first.
    nodes: Vec<NodeId>,
    cut: Vec<bool>,
    weights: Vec<Weight>,
}

pub struct Chosen {
    /// The nodes that need values, inputs first.
    pub nodes: Vec<NodeId>,
    /// Those among them that test an edge.
    pub edge_tests: Vec<NodeId>,
}

/// The nodes that are `done` have values already. Work up to the `trivial` cost is repeated rather
/// than shared.
pub fn choose(
    graph: &Graph,
    roots: &[NodeId],
    trivial: u32,
    done: impl Fn(NodeId) -> bool,
) -> Chosen {
    let len = graph.nodes().len();
    let nodes = graph.walk(roots, |id| !done(id));
    let cut = (0..len).map(&done).collect();
    let mut cuts = Cuts { graph, nodes, cut, weights: vec![Weight::default(); len] };
    cuts.required(roots);
    let edge_tests = cuts.edge_tests();
    cuts.hoistable();
    cuts.shared(trivial);
    let nodes = cuts.nodes.iter().rev().copied().filter(|&id| cuts.cut[id]).collect();
    Chosen { nodes, edge_tests }
}

impl Cuts<'_> {
    /// What the planner must see: definitions, positions, and the ends of library calls and products.
    fn required(&mut self, roots: &[NodeId]) {
        roots.iter().for_each(|&root| self.cut[root] = true);
        for &id in &self.nodes {
            let node = self.graph.node(id);
            self.cut[id] |= self.graph.around_products.contains(&id);
            let is_input = is_leaf(node) && !matches!(node, Node::Literal(..));
            if is_input || is_library(node) || self.graph.products.contains(&id) {
                self.cut[id] = true;
                node.inputs().into_iter().for_each(|input| self.cut[input] = true);
            }
        }
    }

    /// Conditions that are made of tests on one index each, such as `i > 0 && j > 0`. Away from the
    /// edges a device finds them constant, and drops their work.
    fn edge_tests(&mut self) -> Vec<NodeId> {
        let graph = self.graph;
        let mut reads_elements = vec![false; self.cut.len()];
        let mut are_edge_tests = reads_elements.clone();
        for (id, node) in graph.nodes().iter().enumerate() {
            let inputs = node.inputs();
            reads_elements[id] = matches!(node, Node::Read(read) if !read.place.is_empty())
                || matches!(node, Node::Ordinal(_))
                || inputs.iter().any(|&input| reads_elements[input]);
            are_edge_tests[id] = matches!(node, Node::Op(op, _) if op.row().gives_bool)
                && !reads_elements[id]
                && (graph.indices(id).count_ones() <= 1
                    || inputs.iter().all(|&at| are_edge_tests[at]));
        }
        let is_edge_test = |&id: &NodeId| {
            are_edge_tests[id] && graph.indices(id) != 0 && graph.indices(id) & LEADING == 0
        };
        let users = self.nodes.iter().filter(|&&user| reads_elements[user]);
        let tests: Vec<_> =
            users.flat_map(|&user| graph.node(user).inputs()).filter(is_edge_test).collect();
        tests.iter().for_each(|&test| self.cut[test] = true);
        tests
    }

    /// Work that may be the same for many elements of its user, so that the planner can hoist it:
    /// any that has fewer indices, and costly work on fewer tensors, which may broadcast.
    fn hoistable(&mut self) {
        let graph = self.graph;
        for (id, node) in graph.nodes().iter().enumerate() {
            let inputs = node.inputs();
            let own = if let Node::Read(read) = node { 1 << (read.tensor % 128) } else { 0 };
            let tensors = inputs.iter().fold(own, |all, &input| all | self.weights[input].tensors);
            let (cost, is_costly) = match node {
                Node::Op(op, _) => (op.row().cost, op.is_costly()),
                _ => (0, false),
            };
            let mut weight = Weight {
                cost,
                is_costly,
                instructions: 1 + inputs.len() as u32,
                depth: 1,
                tensors,
            };
            let is_open = self.nodes.binary_search_by(|other| id.cmp(other)).is_ok();
            for input in inputs.into_iter().filter(|_| is_open) {
                let inner = self.under_conversions(input);
                let (below, indices) = (self.weights[inner], graph.indices(inner));
                // A compiler hoists work on plain numbers by itself.
                let narrower = indices != graph.indices(id) && indices != 0 && below.cost > 0;
                let costly = below.is_costly && below.tensors != tensors;
                self.cut[inner] |= narrower || costly;
                if !self.cut[inner] {
                    weight.cost = weight.cost.saturating_add(below.cost);
                    weight.is_costly |= below.is_costly;
                }
                if !self.cut[input] {
                    weight.instructions += self.weights[input].instructions - 1;
                    weight.depth = weight.depth.max(self.weights[input].depth + 1);
                }
            }
            self.cut[id] |=
                is_open && (weight.instructions > MAX_INSTRUCTIONS || weight.depth >= MAX_DEPTH);
            self.weights[id] = weight;
        }
    }

    /// Conversions are mostly no-ops that differ from user to user, so a cut goes beneath them.
    fn under_conversions(&self, mut id: NodeId) -> NodeId {
        while let (false, Node::Convert(_, input, _)) = (self.cut[id], self.graph.node(id)) {
            id = *input;
        }
        id
    }

    /// Work that several bodies would otherwise each do.
    fn shared(&mut self, trivial: u32) {
        let mut owners = vec![Owner::Nobody; self.cut.len()];
        for &id in &self.nodes {
            let node = self.graph.node(id);
            let trivial = self.weights[id].cost <= trivial || matches!(node, Node::Convert(..));
            self.cut[id] |= owners[id] == Owner::Several && !trivial;
            let owner = if self.cut[id] { Owner::One(id) } else { owners[id] };
            for input in node.inputs() {
                let alone = owners[input] == Owner::Nobody || owners[input] == owner;
                owners[input] = if alone { owner } else { Owner::Several };
            }
        }
    }
}
