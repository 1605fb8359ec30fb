//! Finds matrix products, and regroups each so that its value is one multiplication of two sides.
//!
//! A sum is a matrix product if its factors split into two sides, each of which lacks an index that
//! the other has and the result keeps. The planner hands those to a GEMM. A sum's terms may be
//! reassociated, and nothing else is.

use crate::ir::{
    Component, Conversion, Family, Function, Graph, Indices, LEADING, Merge, Node, NodeId, Source,
    WriteKind,
};

/// A product is regrouped only if it has no more factors than this that mix the sides.
const MAX_MIXED_FACTORS: usize = 32;

pub fn regroup(graph: &mut Graph) {
    let mut is_gradient = false;
    for tensor in 0..graph.tensors.len() {
        is_gradient |= matches!(graph.tensors[tensor].source, Source::Seed(_));
        let (value, kept, all) = match &graph.tensors[tensor].source {
            Source::Reduce(kept, over, Component { merge: Merge::Sum, value, rebase: None }) => {
                (*value, Graph::scope_indices(kept), Graph::scope_indices(&kept.with(over)))
            }
            Source::Write(WriteKind::Add | WriteKind::Spread, _, write) => {
                // Only the ranks tell whether the leading axes are kept or summed.
                let kept = graph.place_indices(&write.place) | LEADING;
                (write.value, kept, Graph::scope_indices(&write.scope))
            }
            _ => continue,
        };
        let summed = all & (!kept | LEADING);
        if let Some(regrouped) = as_product(graph, value, [kept, summed], is_gradient)
            && let Some(root) = graph.tensors[tensor].source.values_mut().pop()
        {
            *root = regrouped;
        }
    }
}

fn bits(set: Indices) -> impl Iterator<Item = Indices> {
    let lowest = |set: Indices| set & set.wrapping_neg();
    std::iter::successors(Some(set), move |&rest| Some(rest ^ lowest(rest)))
        .take_while(|&rest| rest != 0)
        .map(lowest)
}

fn as_product(
    graph: &mut Graph,
    value: NodeId,
    [kept, summed]: [Indices; 2],
    inverts: bool,
) -> Option<NodeId> {
    if let Node::Convert(conversion, input, ty) = *graph.node(value)
        && !matches!(graph.node(input), Node::Convert(..))
        // Truncation would turn a change in a term's last bit into a change of 1.
        && (conversion != Conversion::Cast || graph.types.family(ty) == Some(Family::Float))
    {
        let product = as_product(graph, input, [kept, summed], inverts)?;
        return Some(graph.add(Node::Convert(conversion, product, ty)));
    }
    let kept = kept & graph.indices(value);
    for rows in bits(kept) {
        for columns in bits(kept).filter(|&columns| columns > rows) {
            let mut splitter =
                Splitter { graph, sides: [rows, columns], budget: MAX_MIXED_FACTORS, inverts };
            let Some(Split { parts: [Some(left), Some(right)], mask }) = splitter.split(value)
            else {
                continue;
            };
            if graph.indices(left) & graph.indices(right) & summed == 0 {
                continue;
            }
            let product = match mask {
                None => graph.apply(Function::Mul, &[left, right]),
                Some(0) => graph.apply(Function::MaskedMul, &[left, right]),
                Some(_) => graph.apply(Function::MaskedMul, &[right, left]),
            };
            graph.products.push(product);
            return Some(product);
        }
    }
    None
}

/// A value as the product of one part for each side.
struct Split {
    parts: [Option<NodeId>; 2],
    /// The side whose zeros must make the product 0, whatever the other holds.
    mask: Option<usize>,
}

struct Splitter<'a> {
    graph: &'a mut Graph,
    /// For each side, the index that only it has.
    sides: [Indices; 2],
    budget: usize,
    /// Whether a division may become a product with a reciprocal, which can overflow.
    inverts: bool,
}

impl Splitter<'_> {
    fn split(&mut self, id: NodeId) -> Option<Split> {
        match self.sides.map(|index| self.graph.indices(id) & index != 0) {
            [_, false] => return Some(Split { parts: [Some(id), None], mask: None }),
            [false, true] => return Some(Split { parts: [None, Some(id)], mask: None }),
            [true, true] => self.budget = self.budget.checked_sub(1)?,
        }
        let Node::Op(function, arguments) = self.graph.node(id).clone() else { return None };
        match (function, &arguments[..]) {
            (Function::Neg, &[x]) => {
                let mut split = self.split(x)?;
                split.parts[0] = Some(self.graph.apply(function, &[split.parts[0]?]));
                Some(split)
            }
            (Function::Mul | Function::MaskedMul | Function::Div, &[a, b]) => {
                self.combine(function, a, b)
            }
            _ => None,
        }
    }

    fn combine(&mut self, function: Function, a: NodeId, b: NodeId) -> Option<Split> {
        let (first, second) = (self.split(a)?, self.split(b)?);
        let lone_side =
            |split: &Split| split.parts.iter().position(Option::is_none).map(|at| 1 - at);
        let mut mask = first.mask.or(second.mask);
        match function {
            Function::MaskedMul => mask = Some(lone_side(&first).or(first.mask)?),
            // A quotient of integers does not regroup, and neither does a product as divisor.
            Function::Div if !self.is_float(a) || lone_side(&second).is_none() => return None,
            _ => {}
        }
        let mut parts = first.parts;
        for (part, more) in parts.iter_mut().zip(second.parts) {
            *part = match (*part, more) {
                (Some(x), Some(y)) => Some(self.graph.apply(function, &[x, y])),
                (None, Some(y)) if function == Function::Div => {
                    Some(self.inverts.then(|| self.graph.formula("1 / y", &[("y", y)]))?)
                }
                (x, y) => x.or(y),
            };
        }
        Some(Split { parts, mask })
    }

    fn is_float(&self, id: NodeId) -> bool {
        self.graph.types.family(self.graph.ty(id)) == Some(Family::Float)
    }
}
