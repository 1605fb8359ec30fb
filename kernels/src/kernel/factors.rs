//! Takes the term of a matrix product apart.

use super::{AxisSet, Nest, Node, NodeId, NodeKind, Reduce};
use crate::body::Instruction;
use crate::plan::REPEATED_DEPTHS;
use crate::{Merge, Op};

/// A multiplication, perhaps under masks that each belong to one of its factors.
#[derive(Clone, Debug)]
pub struct Factors {
    /// The node that multiplies them.
    pub multiplication: NodeId,
    /// The left and the right.
    pub nodes: [NodeId; 2],
    /// For each, the `bool`s that must hold for a term to count.
    pub conditions: [Vec<NodeId>; 2],
    /// Whether a zero on the left gives 0 even against an infinity or NaN.
    pub is_masked: bool,
}

impl Factors {
    /// Those of a term that is summed over these axes.
    pub fn of<A>(nodes: &[Node<A>], mut term: NodeId, over: AxisSet) -> Option<Self> {
        let mut masks = Vec::new();
        let (op, factors) = loop {
            let NodeKind::Apply(function, inputs) = &nodes[term].kind else { return None };
            if let Some((op, places)) = function.as_multiplication() {
                break (op, places.map(|at| inputs[at].node));
            }
            let [holds, value] = function.as_mask()?.map(|at| inputs[at].node);
            masks.push(holds);
            term = value;
        };
        let mut conditions = [Vec::new(), Vec::new()];
        for holds in masks {
            let side =
                factors.iter().position(|&it| (nodes[it].axes | over).covers(nodes[holds].axes))?;
            conditions[side].push(holds);
        }
        Some(Self {
            multiplication: term,
            nodes: factors,
            conditions,
            is_masked: op == Op::MaskedMul,
        })
    }

    /// Whether it has a mask.
    pub fn has_conditions(&self) -> bool {
        self.conditions.iter().any(|side| !side.is_empty())
    }

    /// For each factor, the axes of the result that the other lacks.
    pub fn own_axes<A>(&self, nodes: &[Node<A>], over: AxisSet) -> [AxisSet; 2] {
        let [left, right] = self.nodes.map(|id| nodes[id].axes - over);
        [left - right, right - left]
    }
}

impl Nest {
    /// Whether a sum in a fixed order may be a matrix product in some kernel. All kernels must then
    /// add it as such a product does: by one chain of fused multiply-adds.
    pub fn is_chain(&self, sum: &Reduce) -> bool {
        let NodeKind::Apply(function, _) = &self.nodes[sum.input].kind else { return false };
        (sum.in_fixed_order && sum.merge == Merge::Sum && sum.rebase.is_none())
            && REPEATED_DEPTHS.contains(&sum.over.points(&self.sizes))
            && function.dtype().is_float()
            && function.as_multiplication().is_some()
            && matches!(function.body.last(), Some(Instruction::Op(Op::Mul, ..)))
    }
}
