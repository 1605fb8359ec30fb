//! Finds the sums that are matrix products, and brings them to the form that a device multiplies:
//! any factors under masks if it fuses products, and else plain matrices.

use super::jobs::JobKind;
use super::lower::Lowering;
use super::{Fusing, recomputed};
use crate::kernel::{AxisSet, Factors, NodeId, NodeKind, Reduce};
use crate::{DType, Merge, Number, Op};

/// With fewer rows, columns or terms than this, the fused loop is as fast.
const SHORTEST_SIDE: usize = 4;
/// The fewest multiplications in one product that pay for a routine's packing.
const LEAST_WORK: usize = 4096;
/// A product inside another reduction needs this many terms to pay for storing all pairs.
const SHORTEST_NESTED_SUM: usize = 16;
/// How many times larger than any operand a stored factor may be, as a convolution's patches are.
const MOST_GROWTH: usize = 64;
/// No factor or nested result that outgrows the operands has more elements than this.
const LARGEST_TEMPORARY: usize = 1 << 28;

/// The depths of the all-pairs products that may be computed several times in place of being stored.
pub(crate) const REPEATED_DEPTHS: std::ops::RangeInclusive<usize> = SHORTEST_NESTED_SUM..=256;

/// A matrix product within a sum, such as `a[i, k] * b[k, j]` in `sum(|k| a[i, k] * b[k, j] / s[j])`.
struct ScaledProduct {
    /// The multiplication, under its factors' masks.
    term: NodeId,
    factors: Factors,
    /// The summed axes that only the factors vary along.
    depth: AxisSet,
    /// The sum's other axes.
    rest: AxisSet,
    /// The bodies that scale the multiplication, outermost first, each with the input that it scales.
    scalings: Vec<(NodeId, usize)>,
}

/// What may be stored for a product's sake.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Storing {
    Nothing,
    /// The product is all that its job computes.
    Factors,
    FactorsAndResult,
}

impl Lowering<'_> {
    pub(super) fn may_fuse(&self) -> bool {
        self.request.limits.fusing != Fusing::Never
    }

    /// The product in a term of a sum.
    fn product(&self, sum: &Reduce, mut term: NodeId) -> Option<ScaledProduct> {
        let (pool, axes) = (&self.pool, |node: NodeId| self.pool.nodes[node].axes);
        let (mut depth, mut scalings, mut scales) = (sum.over, vec![], vec![]);
        let kept = axes(term) - sum.over;
        let takes_masks = self.may_fuse() && !sum.in_fixed_order;
        let factors = loop {
            let is_whole = |it: &Factors| {
                (axes(it.nodes[0]) & axes(it.nodes[1])).covers(depth)
                    && (!it.has_conditions() || takes_masks && scalings.is_empty())
            };
            if let Some(factors) = Factors::of(&pool.nodes, term, depth).filter(is_whole) {
                break factors;
            }
            let NodeKind::Apply(function, inputs) = &pool.nodes[term].kind else { return None };
            let scaled = (0..inputs.len()).filter(|&at| function.scales(at));
            let scaled = scaled.max_by_key(|&at| pool.points(axes(inputs[at].node)))?;
            scales.extend((0..inputs.len()).filter(|&at| at != scaled).map(|at| inputs[at].node));
            depth = scales.iter().fold(depth, |depth, &scale| depth - axes(scale));
            scalings.push((term, scaled));
            term = inputs[scaled].node;
        };
        let product = ScaledProduct { term, factors, depth, rest: sum.over - depth, scalings };
        (!depth.is_empty() && pool.row_sets(scales, kept).len() <= 1).then_some(product)
    }

    /// The same for each, where the term adds several.
    fn products(&self, sum: &Reduce, term: NodeId) -> Option<Vec<ScaledProduct>> {
        match &self.pool.nodes[term].kind {
            NodeKind::Apply(function, inputs) if function.is_float_addition() => {
                let each = inputs.iter().map(|input| self.products(sum, input.node));
                Some(each.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
            }
            _ => Some(vec![self.product(sum, term)?]),
        }
    }

    /// The node's reduction, if it is a sum that may be taken in any order.
    fn plain_sum(&self, node: NodeId) -> Option<Reduce> {
        let (axes, NodeKind::Reduce(sum)) =
            (self.pool.nodes[node].axes, &self.pool.nodes[node].kind)
        else {
            return None;
        };
        let limit = sum.limit.filter(|_| self.may_fuse());
        let is_plain = *sum == Reduce { limit, ..Reduce::new(Merge::Sum, sum.over, sum.input) };
        (is_plain && !self.pool.any_axis(axes | sum.over, |it| it.is_ragged)).then(|| sum.clone())
    }

    /// Whether a node is a sum that a device computes sooner as matrix products than as a fused loop.
    pub(super) fn is_product(&self, node: NodeId, is_nested: bool) -> bool {
        let products = self.plain_sum(node).and_then(|sum| self.products(&sum, sum.input));
        self.arranged.contains_key(&node)
            || products.is_some_and(|all| all.iter().all(|it| self.pays(it, is_nested)))
    }

    /// The same sum of one axis, as products whose bits are alike in every kernel; none if it is none.
    /// Only its form decides, since another kernel may want just a few of its elements.
    pub(super) fn as_fixed_product(&mut self, node: NodeId) -> Option<NodeId> {
        let mut sum = Reduce { in_fixed_order: true, ..self.plain_sum(node)? };
        let suits = self.may_fuse()
            && self.pool.nodes[node].dtype.is_float()
            && sum.over.len() == 1
            && REPEATED_DEPTHS.contains(&self.pool.points(sum.over));
        let products = suits.then(|| self.products(&sum, sum.input))??;
        // Tensor cores add in an order of their own, which shows only in a comparison.
        sum.in_fixed_order =
            products.iter().any(|it| self.half_of(it.factors.multiplication).is_none())
                || recomputed::compares_floats(self.request);
        let fixed =
            self.arrange_term(&sum, sum.input, self.pool.nodes[node].axes, Storing::Nothing);
        if self.is_product(node, true) {
            self.arranged.insert(fixed, true);
        }
        Some(fixed)
    }

    /// Whether no routine could take a product, or the device has no use for one.
    fn fuses(&self, product: &ScaledProduct) -> bool {
        product.factors.has_conditions()
            || product.factors.nodes.iter().any(|&it| self.fuses_factor(it))
    }

    /// The same for a sum that is known to be a product.
    pub(super) fn fuses_factors(&self, node: NodeId) -> bool {
        let products = || self.plain_sum(node).and_then(|sum| self.products(&sum, sum.input));
        self.request.limits.fusing == Fusing::Always
            || self.arranged.contains_key(&node)
            || products().is_some_and(|all| all.iter().any(|it| self.fuses(it)))
    }

    fn pays(&self, product: &ScaledProduct, is_nested: bool) -> bool {
        let pool = &self.pool;
        let [left, right] = product.factors.nodes.map(|factor| pool.nodes[factor].axes);
        let [rows, columns, depth, result] =
            [left - right, right - left, product.depth, (left | right) - product.depth]
                .map(|axes| pool.points(axes));
        if rows.min(columns).min(depth) < SHORTEST_SIDE
            || rows.saturating_mul(columns).saturating_mul(depth) < LEAST_WORK
        {
            return false;
        }
        let is_summed_on = !product.rest.is_empty();
        let is_all_pairs = (is_nested || is_summed_on) && result > self.shapes.largest();
        if is_all_pairs && (depth < SHORTEST_NESTED_SUM || result > LARGEST_TEMPORARY) {
            return false;
        } else if self.fuses(product) {
            return true;
        }
        let shrunk = self.factor_to_shrink(product);
        let is_affordable = |factor: NodeId| {
            let axes = pool.nodes[factor].axes;
            let has_one_loop_order = pool.row_sets([factor], axes).len() <= 1;
            let has_room = pool.points(axes) <= self.room().max(result) && self.can_spill(factor);
            (self.is_matrix(factor) && shrunk != Some(factor)) || (has_room && has_one_loop_order)
        };
        product.factors.nodes.into_iter().all(is_affordable)
            && !(is_summed_on && result > self.room())
            && (product.scalings.is_empty() || result <= self.request.limits.largest_spill)
    }

    /// A total that is scaled down afterwards could overflow where the scaled terms' sum does not.
    /// So one factor is first divided by the number of terms: whichever costs less to store.
    fn factor_to_shrink(&self, product: &ScaledProduct) -> Option<NodeId> {
        let cost = |&at: &NodeId| (self.is_matrix(at), self.pool.points(self.pool.nodes[at].axes));
        let is_mask = |&(node, _): &(NodeId, usize)| self.masked_input(node).is_some();
        product
            .factors
            .nodes
            .into_iter()
            .min_by_key(cost)
            .filter(|_| !product.scalings.iter().all(is_mask))
    }

    /// The most elements of a temporary that is stored to save work.
    pub(super) fn room(&self) -> usize {
        let largest = self.shapes.largest();
        largest.saturating_mul(MOST_GROWTH).min(LARGEST_TEMPORARY).max(largest)
    }

    pub(super) fn can_spill(&self, node: NodeId) -> bool {
        self.pool.points(self.pool.nodes[node].axes) <= self.request.limits.largest_spill
    }

    /// The same sum, with what scales or adds its products moved outside them. What the device does
    /// not fuse is stored, as far as `storing` allows.
    pub(super) fn arrange_products(&mut self, node: NodeId, storing: Storing) -> NodeId {
        if self.arranged.contains_key(&node) {
            return node;
        }
        let sum = self.plain_sum(node).expect("it was found to be a product");
        let is_fused = storing == Storing::Nothing || self.fuses_factors(node);
        let arranged = self.arrange_term(&sum, sum.input, self.pool.nodes[node].axes, storing);
        if is_fused {
            self.arranged.insert(arranged, false);
        }
        arranged
    }

    fn arrange_term(
        &mut self,
        sum: &Reduce,
        term: NodeId,
        axes: AxisSet,
        storing: Storing,
    ) -> NodeId {
        let Some(product) = self.product(sum, term) else {
            let each =
                if storing == Storing::Nothing { storing } else { Storing::FactorsAndResult };
            return self
                .with_inputs(term, |this, _, node| this.arrange_term(sum, node, axes, each));
        };
        let (dtype, is_fused) = (self.pool.nodes[term].dtype, self.fuses(&product));
        let half = self.half_of(product.factors.multiplication);
        // Products of two `f16`s are too small to overflow their sum, and a shrunk one could underflow.
        let shrunk = self.factor_to_shrink(&product).filter(|_| half != Some(DType::F16));
        // A power of two changes no digits.
        let shrinkage = (self.pool.points(product.depth) as f64).log2().ceil().exp2();
        let times = |this: &mut Self, node, factor| {
            let factor = this.pool.number(Number::Float(factor), None, dtype);
            this.pool.primitive(Op::Mul, &[node, factor])
        };

        let changes = product.factors.nodes.map(|node| {
            // Under a mask, a factor may be wanted at only a few of its points.
            let is_stored = storing != Storing::Nothing
                && !(self.fuses_factor(node) || product.factors.has_conditions())
                && (!is_fused || self.can_spill(node));
            let scaled =
                if shrunk == Some(node) { times(self, node, 1.0 / shrinkage) } else { node };
            (node, self.factor(scaled, half, is_stored))
        });
        let term = self.with_factors(product.term, changes);
        let is_bare = product.scalings.is_empty();
        let kept = if is_bare { axes } else { self.pool.nodes[term].axes - product.depth };
        let mut value =
            self.pool.reduce(Reduce { over: product.depth, input: term, ..sum.clone() }, kept);
        let is_large = self.may_fuse() && self.pool.points(kept) > self.shapes.largest();
        if storing != Storing::Nothing
            && !(is_fused || is_large || is_bare && storing == Storing::Factors)
        {
            value = self.spill(value, "product", JobKind::Alone);
        }
        for &(scaling, input) in product.scalings.iter().rev() {
            value = self.with_inputs(scaling, |_, at, node| if at == input { value } else { node });
        }
        value = self.pool.reduce(Reduce::new(Merge::Sum, product.rest, value), axes);
        // On a diagonal, both factors may be the node that was shrunk.
        let shrunk = product.factors.nodes.into_iter().filter(|&it| Some(it) == shrunk);
        shrunk.fold(value, |value, _| times(self, value, shrinkage))
    }

    /// The same body, with each input changed. `change` is given the input's place and node.
    fn with_inputs(
        &mut self,
        node: NodeId,
        change: impl Fn(&mut Self, usize, NodeId) -> NodeId,
    ) -> NodeId {
        let NodeKind::Apply(function, mut inputs) = self.pool.nodes[node].kind.clone() else {
            unreachable!("only a body has inputs to change")
        };
        for (at, input) in inputs.iter_mut().enumerate() {
            input.node = change(self, at, input.node);
        }
        self.pool.apply(function, inputs)
    }

    /// The same multiplication, under the same masks, with each factor replaced.
    fn with_factors(&mut self, term: NodeId, changes: [(NodeId, NodeId); 2]) -> NodeId {
        let masked = self.masked_input(term);
        self.with_inputs(term, |this, at, node| match masked {
            Some(value) if at == value => this.with_factors(node, changes),
            Some(_) => node,
            None => changes.iter().find(|it| it.0 == node).map_or(node, |it| it.1),
        })
    }

    /// The place of the input that a node masks, if that is all it does.
    fn masked_input(&self, node: NodeId) -> Option<usize> {
        let NodeKind::Apply(function, _) = &self.pool.nodes[node].kind else { return None };
        function.as_mask().map(|places| places[1])
    }
}
