//! Finds the sums that are worth a matrix-product routine, and gives them plain matrices to read.

use super::Slot;
use super::jobs::JobKind;
use super::lower::Lowering;
use crate::kernel::{Access, Affine, AxisSet, NodeId, NodeKind, Position, Reduce, Sink};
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

/// A matrix product within a sum, such as `a[i, k] * b[k, j]` in `sum(|k| a[i, k] * b[k, j] / s[j])`.
struct ScaledProduct {
    multiplication: NodeId,
    factors: [NodeId; 2],
    /// The summed axes that only the factors vary along.
    depth: AxisSet,
    /// The sum's other axes.
    rest: AxisSet,
    /// The bodies that scale the multiplication, outermost first, each with the input that it scales.
    scalings: Vec<(NodeId, usize)>,
}

impl Lowering<'_> {
    /// The product in a sum, if a routine would compute it sooner than a fused loop.
    fn product(&self, node: NodeId, is_nested: bool) -> Option<ScaledProduct> {
        let (pool, axes) = (&self.pool, |node: NodeId| self.pool.nodes[node].axes);
        let NodeKind::Reduce(sum) = &pool.nodes[node].kind else { return None };
        let (mut term, mut depth, mut scalings, mut scales) = (sum.input, sum.over, vec![], vec![]);
        let factors = loop {
            let NodeKind::Apply(function, inputs) = &pool.nodes[term].kind else { return None };
            let factors = function.as_multiplication().map(|(_, at)| at.map(|at| inputs[at].node));
            if let Some(factors) = factors.filter(|at| (axes(at[0]) & axes(at[1])).covers(depth)) {
                break factors;
            }
            let scaled = (0..inputs.len()).filter(|&at| function.scales(at));
            let scaled = scaled.max_by_key(|&at| pool.points(axes(inputs[at].node)))?;
            scales.extend((0..inputs.len()).filter(|&at| at != scaled).map(|at| inputs[at].node));
            depth = scales.iter().fold(depth, |depth, &scale| depth - axes(scale));
            scalings.push((term, scaled));
            term = inputs[scaled].node;
        };
        let rest = sum.over - depth;
        let product = ScaledProduct { multiplication: term, factors, depth, rest, scalings };
        let is_plain = *sum == Reduce::new(Merge::Sum, sum.over, sum.input)
            && !pool.any_axis(axes(node), |it| it.is_ragged);
        let has_one_loop_order = pool.row_sets(scales, axes(node)).len() <= 1;
        (is_plain && has_one_loop_order && self.pays(&product, is_nested)).then_some(product)
    }

    pub(super) fn is_product(&self, node: NodeId, is_nested: bool) -> bool {
        self.product(node, is_nested).is_some()
    }

    fn pays(&self, product: &ScaledProduct, is_nested: bool) -> bool {
        let pool = &self.pool;
        let [left, right] = product.factors.map(|factor| pool.nodes[factor].axes);
        let [rows, columns, depth, result] =
            [left - right, right - left, product.depth, (left | right) - product.depth]
                .map(|axes| pool.points(axes));
        if rows.min(columns).min(depth) < SHORTEST_SIDE
            || rows.saturating_mul(columns).saturating_mul(depth) < LEAST_WORK
        {
            return false;
        }
        let shrunk = self.factor_to_shrink(product);
        let is_affordable = |factor: NodeId| {
            let axes = pool.nodes[factor].axes;
            let has_one_loop_order = pool.row_sets([factor], axes).len() <= 1;
            let has_room = pool.points(axes) <= self.room().max(result) && self.can_spill(factor);
            (self.is_matrix(factor) && shrunk != Some(factor)) || (has_room && has_one_loop_order)
        };
        let is_summed_on = !product.rest.is_empty();
        let is_all_pairs = (is_nested || is_summed_on) && result > self.shapes.largest();
        product.factors.into_iter().all(is_affordable)
            && !(is_all_pairs && (depth < SHORTEST_NESTED_SUM || result > LARGEST_TEMPORARY))
            && !(is_summed_on && result > self.room())
            && (shrunk.is_none() || result <= self.request.limits.largest_spill)
    }

    /// A total that is scaled down afterwards could overflow where the scaled terms' sum does not.
    /// So one factor is first divided by the number of terms: whichever costs less to store.
    fn factor_to_shrink(&self, product: &ScaledProduct) -> Option<NodeId> {
        let cost = |&at: &NodeId| (self.is_matrix(at), self.pool.points(self.pool.nodes[at].axes));
        product.factors.into_iter().min_by_key(cost).filter(|_| !product.scalings.is_empty())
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

    /// The same sum, with its product's factors stored. The product is stored too, unless it is all
    /// that the open job computes.
    pub(super) fn store_product(&mut self, sum: NodeId, is_whole_job: bool) -> NodeId {
        let product = self.product(sum, false).expect("it was found to be one");
        let (dtype, axes) = (self.pool.nodes[sum].dtype, self.pool.nodes[sum].axes);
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
            if this.is_matrix(node) { node } else { this.spill(node, "factor", JobKind::Shareable) }
        });
        let kept = if shrunk.is_some() { self.pool.nodes[term].axes - product.depth } else { axes };
        let mut value = self.pool.reduce(Reduce::new(Merge::Sum, product.depth, term), kept);
        if shrunk.is_some() || !is_whole_job {
            value = self.spill(value, "product", JobKind::Alone);
        }
        for &(scaling, input) in product.scalings.iter().rev() {
            value = self.with_inputs(scaling, |_, at, node| if at == input { value } else { node });
        }
        value = self.pool.reduce(Reduce::new(Merge::Sum, product.rest, value), axes);
        if shrunk.is_some() { times(self, value, shrinkage) } else { value }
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
