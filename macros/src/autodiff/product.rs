//! Keeps the gradients of a matrix product in the form of matrix products.

use super::{Backward, Cotangent};
use crate::ir::{Graph, Merge, Node, NodeId, Op, Reducer, Scope};

impl Backward<'_> {
    /// If an operation is a factor of a product: the scope that it varies in, and its cotangent summed
    /// over the rest. Its own slopes then stay outside that sum.
    pub(super) fn summed_as_product(
        &mut self,
        scope: &Scope,
        factor: NodeId,
        cotangent: Cotangent,
    ) -> Option<(Scope, Cotangent)> {
        let graph = &mut *self.graph;
        matches!(graph.node(factor), Node::Op(..) | Node::Defined(..)).then_some(())?;
        let (kept, lacked) =
            scope.indices.iter().partition(|it| graph.indices(factor) & 1 << it.0 != 0);
        let (outer, over) = (
            Scope { leading: scope.leading, indices: kept },
            Scope { leading: None, indices: lacked },
        );
        let is_summed = |index| over.size_of(index).is_some();
        let suits =
            over.indices.iter().any(|it| graph.products_along(cotangent.node, 1 << it.0).is_some())
                && !graph.is_fleeting(scope, cotangent.node)
                && !scope.limits(&graph.sizes).any(|(index, limits)| {
                    is_summed(index) || limits.indices.iter().copied().any(is_summed)
                });
        suits.then_some(())?;
        let node = Reducer { graph, name: "factor_grad", outer: &outer, over: &over }
            .reduce(Merge::Sum, cotangent.node);
        Some((outer, Cotangent { node, ..cotangent }))
    }

    /// Multiplies inside a mask, where that leaves two factors of a product and the mask would not.
    pub(super) fn scaled_under_mask(
        &mut self,
        cotangent: Cotangent,
        slope: NodeId,
    ) -> Option<NodeId> {
        let graph = &mut *self.graph;
        (cotangent.masked
            && graph.indices(slope) != 0
            && !graph.are_factors(cotangent.node, slope))
        .then_some(())?;
        let (conditions, inner) = without_masks(graph, cotangent.node)?;
        graph.are_factors(inner, slope).then_some(())?;
        let product = graph.apply(Op::MaskedMul, &[inner, slope]);
        Some(
            conditions
                .into_iter()
                .fold(product, |it, holds| graph.masked(Some(holds), Merge::Sum, it)),
        )
    }
}

/// The conditions of the masks around a value, innermost first, and the value; none if it has none.
fn without_masks(graph: &mut Graph, id: NodeId) -> Option<(Vec<NodeId>, NodeId)> {
    if let Node::Convert(conversion, from, ty) = *graph.node(id) {
        let (conditions, inner) = without_masks(graph, from)?;
        return Some((conditions, graph.add(Node::Convert(conversion, inner, ty))));
    }
    let [holds, value] = graph.as_mask(id)?;
    let (mut conditions, inner) = without_masks(graph, value).unwrap_or((Vec::new(), value));
    conditions.push(holds);
    Some((conditions, inner))
}
