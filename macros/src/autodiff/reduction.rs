//! The derivatives of the four merges.

use super::{Backward, Cotangent};
use crate::ir::{Merge, NodeId, Reducer, Scope};

impl Backward<'_> {
    /// The cotangent of `value`, from that of `result`, its reduction.
    pub(super) fn through_reduction(
        &mut self,
        merge: Merge,
        [outer, over]: [&Scope; 2],
        [value, result]: [NodeId; 2],
        cotangent: Cotangent,
    ) -> Cotangent {
        let cotangent = self.in_type_of(value, cotangent);
        let mut reducer = Reducer { graph: self.graph, name: "count", outer, over };
        match merge {
            Merge::Sum => cotangent,
            // Ties share evenly.
            Merge::Max | Merge::Min => {
                let found = reducer.is_extreme(value, result);
                let named = [("g", cotangent.node), ("found", found)];
                let one = reducer.graph.formula("if found { 1 } else { 0 }", &named);
                let ties = ("ties", reducer.reduce(Merge::Sum, one));
                let named = [named[0], named[1], ties];
                Cotangent {
                    node: self.graph.formula("if found { g / ties } else { 0 }", &named),
                    masked: true,
                }
            }
            // The product of the others, without dividing by a zero.
            Merge::Prod => {
                let zero = reducer.graph.formula("if x == 0 { 1 } else { 0 }", &[("x", value)]);
                let factor = reducer.graph.formula("if x == 0 { 1 } else { x }", &[("x", value)]);
                let zeros = reducer.reduce(Merge::Sum, zero);
                let rest = Reducer { name: "prod", ..reducer }.reduce(Merge::Prod, factor);
                let named = [("zero", zero), ("zeros", zeros), ("rest", rest), ("factor", factor)];
                let slope =
                    self.graph.formula("if zeros == zero { rest / factor } else { 0 }", &named);
                self.scale(cotangent, slope)
            }
        }
    }
}
