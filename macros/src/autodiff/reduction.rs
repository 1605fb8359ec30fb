//! The derivatives of the four merges, of a running sum and of a sort.

use super::{Backward, Cotangent, Total};
use crate::ir::*;

impl Backward<'_> {
    /// Each value is in all sums from its own on.
    pub(super) fn through_running_sum(
        &mut self,
        tensor: TensorId,
        sequence: Sequence,
        value: NodeId,
        total: Total,
    ) {
        let (scope, is_reversed) = (sequence.scope.clone(), !sequence.is_reversed);
        let cotangent = self.in_type_of(value, total.cotangent);
        let source =
            Source::Running(Sequence { is_reversed, ..sequence }, Merge::Sum, cotangent.node);
        let sums = self.define(tensor, source);
        let sums = self.stored(sums, &scope, cotangent.masked);
        self.through_values(&scope, &[(value, sums.cotangent)]);
    }

    /// Each rank's cotangent goes to the element that has that rank.
    pub(super) fn through_ranking(&mut self, values: TensorId, ranking: &Ranking, total: Total) {
        let Node::Read(mut read) = self.graph.node(ranking.value).clone() else {
            unreachable!("the checker ranks a tensor's elements")
        };
        let position = self.graph.read_whole(values + 1, &ranking.scope);
        *read.place.last_mut().expect("it has a row") =
            vec![Term { factor: 1, value: Some(position), index: None }];
        self.through_read(&ranking.scope, &read, total.cotangent);
    }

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
                // Outside the limits around it, a device may cut the count short, while `g` is 0.
                Cotangent {
                    node: self.graph.formula("if found { g / max(ties, 1) } else { 0 }", &named),
                    masked: true,
                }
            }
            Merge::Prod => {
                let slope = product_of_others(reducer, value, self.within.is_some());
                self.scale(cotangent, slope)
            }
        }
    }
}

/// For each `x` of a product, the product of the others. Unless it `has_slopes`, its own derivatives
/// are wrong at a zero.
fn product_of_others(mut reducer: Reducer<'_>, x: NodeId, has_slopes: bool) -> NodeId {
    let zero = reducer.graph.formula("if x == 0 { 1 } else { 0 }", &[("x", x)]);
    let zeros = reducer.reduce(Merge::Sum, zero);
    let factor = reducer.graph.formula("if x == 0 { 1 } else { x }", &[("x", x)]);
    // The whole product of 1e-25 and 1e-25 underflows. That of their square roots does not.
    let root = reducer.graph.formula("sign(x) * sqrt(abs(x))", &[("x", factor)]);
    reducer.name = "prod";
    let [direct, others_root] = [factor, root].map(|own| {
        let all = reducer.reduce(Merge::Prod, own);
        reducer.graph.apply(Op::Div, &[all, own])
    });

    let len = reducer.count();
    let graph = &mut *reducer.graph;
    let by_roots = graph.formula("root * abs(root)", &[("root", others_root)]);
    let len = graph.convert(len, graph.ty(x));
    // The direct one is more accurate, and is taken if the two agree to a few roundings a factor.
    let named = [("direct", direct), ("by_roots", by_roots), ("len", len)];
    let others = graph.formula(
        "if 1 + (direct / by_roots - 1) * (0.125 / len) == 1 { direct } else { by_roots }",
        &named,
    );
    let mut named = vec![("others", others), ("zero", zero), ("zeros", zeros)];
    if !has_slopes {
        return graph.formula("if zeros == zero { others } else { 0 }", &named);
    }
    // The product of one or two other zeros, from the sums of their powers, has their slopes.
    let first = graph.formula("if x == 0 { x } else { 0 }", &[("x", x)]);
    for (name, power) in [("first", first), ("second", graph.apply(Op::Mul, &[first, first]))] {
        let all = reducer.reduce(Merge::Sum, power);
        named.push((name, reducer.graph.apply(Op::Sub, &[all, power])));
    }
    reducer.graph.formula(
        "masked_mul(if zeros == zero { 1 } else if zeros == zero + 1 { first }
                    else if zeros == zero + 2 { (first * first - second) * 0.5 } else { 0 }, others)",
        &named,
    )
}
