//! Finds matrix products in the terms of sums.

use super::*;

/// The parts of a term that the planner must see apart.
#[derive(Default)]
pub struct ProductParts {
    /// Each multiplies two factors that have an index of their own.
    pub multiplications: Vec<NodeId>,
    /// The masks around those, their conditions, and the additions between them.
    pub joins: Vec<NodeId>,
}

impl Graph {
    /// Finds `a[i, k] * b[k, j]` in a term such as `a[i, k] * b[k, j] / s[j]`, given `k`. Products
    /// may be masked and added, and scaled by values without `k`.
    pub fn products_along(&self, term: NodeId, index: Indices) -> Option<ProductParts> {
        use Op::{Add, Div, MaskedMul, Mul, Neg, Select, Sub};
        let (mut parts, mut waiting) = (ProductParts::default(), vec![term]);
        while let Some(term) = waiting.pop() {
            let node = self.node(term);
            let mut varying = node.inputs();
            varying.retain(|input| self.indices(*input) & index != 0);
            match (node, &varying[..]) {
                (Node::Op(Mul | MaskedMul, _), &[left, right]) => {
                    self.are_factors(left, right).then(|| parts.multiplications.push(term))?;
                }
                (Node::Op(Select, choice), _) if self.is_number(choice[2], 0.0) => {
                    parts.joins.extend([term, choice[0]]);
                    waiting.push(choice[1]);
                }
                (Node::Op(Add | Sub, _), &[left, right]) if !parts.joins.contains(&term) => {
                    parts.joins.push(term);
                    waiting.extend([left, right]);
                }
                (
                    Node::Op(Mul | MaskedMul | Div | Neg | Select, _) | Node::Convert(..),
                    &[scaled],
                ) => {
                    waiting.push(scaled);
                }
                _ => return None,
            }
        }
        Some(parts)
    }

    /// Whether each has an index that the other lacks.
    pub fn are_factors(&self, left: NodeId, right: NodeId) -> bool {
        let [left, right] = [left, right].map(|factor| self.indices(factor));
        left & !right != 0 && right & !left != 0
    }

    /// The condition and the value of `if condition { value } else { 0 }`, or of its opposite.
    pub fn as_mask(&mut self, id: NodeId) -> Option<[NodeId; 2]> {
        let Node::Op(Op::Select, choice) = self.node(id) else { return None };
        match choice[..] {
            [holds, value, zero] if self.is_number(zero, 0.0) => Some([holds, value]),
            [fails, zero, value] if self.is_number(zero, 0.0) => {
                Some([self.apply(Op::Not, &[fails]), value])
            }
            _ => None,
        }
    }
}
