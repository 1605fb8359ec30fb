//! Finds the sums that are matrix products, and brings them to the form that a device multiplies:
//! any factors under masks if it fuses products, and else plain matrices.

use super::Slot;
use super::jobs::JobKind;
use super::lower::Lowering;
use crate::kernel::{Access, Affine, AxisSet, Factors, NodeId, NodeKind, Position, Reduce, Sink};
use crate::{Merge, Number, Op};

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
    multiplication: NodeId,
    factors: Factors,
    /// The summed axes that only the factors vary along.
    depth: AxisSet,
    /// The sum's other axes.
    rest: AxisSet,
    /// The bodies that scale the multiplication, outermost first, each with the input that it scales.
    scalings: Vec<(NodeId, usize)>,
}

impl Lowering<'_> {
    /// The product in a term of a sum.
    fn product(&self, sum: &Reduce, mut term: NodeId) -> Option<ScaledProduct> {
        let (pool, axes) = (&self.pool, |node: NodeId| self.pool.nodes[node].axes);
        let (mut depth, mut scalings, mut scales) = (sum.over, vec![], vec![]);
        let kept = axes(term) - sum.over;
        let takes_masks = self.request.limits.fuses_products && !sum.in_fixed_order;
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
        let product = ScaledProduct {
            multiplication: term,
            factors,
            depth,
            rest: sum.over - depth,
            scalings,
        };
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
        let limit = sum.limit.filter(|_| self.request.limits.fuses_products);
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
        let sum = Reduce { in_fixed_order: true, ..self.plain_sum(node)? };
        let suits = self.request.limits.fuses_products
            && self.pool.nodes[node].dtype.is_float()
            && sum.over.len() == 1
            && REPEATED_DEPTHS.contains(&self.pool.points(sum.over))
            && self.products(&sum, sum.input).is_some();
        suits.then_some(())?;
        let fixed = self.arrange_term(&sum, sum.input, self.pool.nodes[node].axes, false);
        if self.is_product(node, true) {
            self.arranged.insert(fixed, true);
        }
        Some(fixed)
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
        } else if self.request.limits.fuses_products {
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
        let is_mask = |&(node, _): &(NodeId, usize)| matches!(&self.pool.nodes[node].kind, NodeKind::Apply(function, _) if function.as_mask().is_some());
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

    /// Whether a routine can read this factor where it lies.
    fn is_matrix(&self, node: NodeId) -> bool {
        let NodeKind::Load(access) = &self.pool.nodes[node].kind else { return false };
        access.positions.iter().zip(&self.slots[access.buffer].shape).all(|(position, &len)| {
            let (least, greatest) = position.affine.range(&self.pool.sizes);
            let is_inside = least >= 0 && greatest < len as i128;
            (is_inside || position.is_pinned(&self.pool.nodes))
                && position.is_simple(&self.pool.nodes)
        })
    }

    /// The same sum, with what scales or adds its products moved outside them. Unless the device fuses
    /// products, their factors are stored, and so is each product that is not all that the job computes.
    pub(super) fn arrange_products(&mut self, node: NodeId, is_whole_job: bool) -> NodeId {
        if self.arranged.contains_key(&node) {
            return node;
        }
        let sum = self.plain_sum(node).expect("it was found to be a product");
        let arranged = self.arrange_term(&sum, sum.input, self.pool.nodes[node].axes, is_whole_job);
        if self.request.limits.fuses_products {
            self.arranged.insert(arranged, false);
        }
        arranged
    }

    fn arrange_term(
        &mut self,
        sum: &Reduce,
        term: NodeId,
        axes: AxisSet,
        is_whole_job: bool,
    ) -> NodeId {
        let Some(product) = self.product(sum, term) else {
            return self
                .with_inputs(term, |this, _, node| this.arrange_term(sum, node, axes, false));
        };
        let (dtype, stores) = (self.pool.nodes[term].dtype, !self.request.limits.fuses_products);
        let shrunk = self.factor_to_shrink(&product);
        // A power of two changes no digits.
        let shrinkage = (self.pool.points(product.depth) as f64).log2().ceil().exp2();
        let times = |this: &mut Self, node, factor| {
            let factor = this.pool.number(Number::Float(factor), None, dtype);
            this.pool.primitive(Op::Mul, &[node, factor])
        };

        let term = self.with_inputs(product.multiplication, |this, _, mut node| {
            if shrunk == Some(node) {
                node = times(this, node, 1.0 / shrinkage);
            }
            if stores && !this.is_matrix(node) {
                this.spill(node, "factor", JobKind::Shareable)
            } else {
                node
            }
        });
        let is_bare = product.scalings.is_empty();
        let kept = if is_bare { axes } else { self.pool.nodes[term].axes - product.depth };
        let mut value =
            self.pool.reduce(Reduce { over: product.depth, input: term, ..sum.clone() }, kept);
        if stores && !(is_bare && is_whole_job) {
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

    /// Stores a node of the open job by a job of its own, and gives its load.
    pub(super) fn spill(&mut self, value: NodeId, name: &'static str, kind: JobKind) -> NodeId {
        if let Some(&load) = self.spilled.get(&value) {
            return load;
        }
        let (dtype, axes) = (self.pool.nodes[value].dtype, self.pool.nodes[value].axes);
        let shape = axes.iter().map(|axis| self.pool.sizes[axis]).collect();
        let positions = axes.iter().map(|axis| Position::from(Affine::axis(axis))).collect();
        let place = Access {
            buffer: self.add_slot(Slot { name, dtype, shape, given: None }, 0),
            positions,
        };
        self.add_job(vec![Sink { axes, place: place.clone(), value, scatter: None }], kind);
        self.uses[place.buffer].newest = self.jobs[self.jobs.len() - 1].newest;
        let load = self.pool.load(place, dtype);
        self.spilled.insert(value, load);
        load
    }
}
