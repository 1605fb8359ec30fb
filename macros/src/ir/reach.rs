//! Which nodes and tensors others depend on.

use super::{Graph, Node, NodeId, TensorId};
use std::collections::BinaryHeap;

impl Graph {
    /// The nodes under `roots`, users before their inputs. It stops short of those that fail `enter`.
    pub fn walk(&self, roots: &[NodeId], mut enter: impl FnMut(NodeId) -> bool) -> Vec<NodeId> {
        let mut waiting: BinaryHeap<NodeId> = roots.iter().copied().collect();
        let (mut found, mut last) = (Vec::new(), None);
        while let Some(id) = waiting.pop() {
            if last.replace(id) != Some(id) && enter(id) {
                found.push(id);
                waiting.extend(self.node(id).inputs());
            }
        }
        found
    }

    /// The tensors that a launch leaves behind.
    pub fn outputs(&self) -> Vec<TensorId> {
        self.results.iter().copied().chain(self.updates.iter().map(|&(_, last)| last)).collect()
    }

    /// The nodes that are evaluated before any element is: in ranges and in bounds.
    pub fn checked_nodes(&self) -> Vec<NodeId> {
        let ranges = self.sizes.iter().flat_map(|size| &size.range);
        let terms = ranges.flat_map(|(start, end)| start.iter().chain(end));
        let bounds = self
            .bounds
            .iter()
            .flat_map(|bound| bound.values().chain(bound.scope.ends(&self.sizes)));
        terms.filter_map(|term| term.value).chain(bounds).collect()
    }
}

/// The nodes and tensors whose values are needed for some others.
pub struct Reach {
    pub nodes: Vec<bool>,
    pub tensors: Vec<bool>,
}

impl Reach {
    pub fn new(graph: &Graph) -> Self {
        Self { nodes: vec![false; graph.nodes().len()], tensors: vec![false; graph.tensors.len()] }
    }

    /// Everything that the formula or its gradient may evaluate.
    pub fn all(graph: &Graph) -> Self {
        let mut tensors = graph.outputs();
        tensors.extend(graph.gradients.iter().map(|&(_, gradient)| gradient));
        let mut reach = Self::new(graph);
        reach.extend(graph, tensors, graph.checked_nodes());
        reach
    }

    /// Adds what these need, and returns the tensors that are new.
    pub fn extend(
        &mut self,
        graph: &Graph,
        mut tensors: Vec<TensorId>,
        mut nodes: Vec<NodeId>,
    ) -> Vec<TensorId> {
        let mut new = Vec::new();
        loop {
            if let Some(id) = nodes.pop() {
                if !std::mem::replace(&mut self.nodes[id], true) {
                    nodes.extend(graph.node(id).inputs());
                    if let Node::Read(read) = graph.node(id) {
                        tensors.push(read.tensor);
                    }
                }
            } else if let Some(id) = tensors.pop() {
                if !std::mem::replace(&mut self.tensors[id], true) {
                    new.push(id);
                    let source = &graph.tensors[id].source;
                    nodes.extend(source.all_values(&graph.sizes));
                    tensors.extend(source.base());
                }
            } else {
                return new;
            }
        }
    }
}
