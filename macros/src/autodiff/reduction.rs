//! The derivatives of the primitive reductions.

use super::{Backward, Cotangent};
use crate::ir::{NodeId, Reducer, Reduction, Scope};

impl Backward<'_> {
    /// The cotangent of `value`, from that of `result`, its reduction.
    pub(super) fn through_reduction(
        &mut self,
        reduction: Reduction,
        [outer, over]: [&Scope; 2],
        [value, result]: [NodeId; 2],
        cotangent: Cotangent,
    ) -> Cotangent {
        let cotangent = self.in_type_of(value, cotangent);
        let mut reducer = Reducer { graph: self.graph, name: "count", outer, over };
        match reduction {
            Reduction::Sum => cotangent,
            // Ties share evenly.
            Reduction::Max | Reduction::Min => {
                let found = reducer.is_extreme(value, result);
                let named = [("g", cotangent.node), ("found", found)];
                let one = reducer.graph.formula("if found { 1 } else { 0 }", &named);
                let ties = ("ties", reducer.reduce(Reduction::Sum, one));
                let named = [named[0], named[1], ties];
                Cotangent {
                    node: self.graph.formula("if found { g / ties } else { 0 }", &named),
                    masked: true,
                }
            }
            // The product of the others, without dividing by a zero.
            Reduction::Prod => {
                let zero = reducer.graph.formula("if x == 0 { 1 } else { 0 }", &[("x", value)]);
                let factor = reducer.graph.formula("if x == 0 { 1 } else { x }", &[("x", value)]);
                let zeros = reducer.reduce(Reduction::Sum, zero);
                let rest = Reducer { name: "prod", ..reducer }.reduce(Reduction::Prod, factor);
                let named = [("zero", zero), ("zeros", zeros), ("rest", rest), ("factor", factor)];
                let slope =
                    self.graph.formula("if zeros == zero { rest / factor } else { 0 }", &named);
                self.scale(cotangent, slope)
            }
        }
    }
}
