//! Finds the sums that are worth a matrix-product routine, and gives them plain matrices to read.

use super::Slot;
use super::jobs::JobKind;
use super::lower::Lowering;
use crate::Merge;
use crate::kernel::{Access, Affine, Input, NodeId, NodeKind, Position, Reduce, Sink, as_product};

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

impl Lowering<'_> {
    pub(super) fn is_product(&self, node: NodeId, is_nested: bool) -> bool {
        let Some((over, _, factors)) = as_product(&self.pool.nodes, node) else { return false };
        let pool = &self.pool;
        let [left, right] = factors.map(|factor| pool.nodes[factor].axes);
        let [rows, columns, depth] = [left - right, right - left, over].map(|a| pool.points(a));
        if !(left & right).covers(over)
            || rows.min(columns).min(depth) < SHORTEST_SIDE
            || rows.saturating_mul(columns).saturating_mul(depth) < LEAST_WORK
        {
            return false;
        }
        let largest = self.shapes.largest();
        let result = pool.points(pool.nodes[node].axes);
        let is_affordable = |factor: NodeId| {
            let axes = pool.nodes[factor].axes;
            let has_one_loop_order = pool.row_sets([factor], axes).len() <= 1;
            let has_room = pool.points(axes) <= self.room().max(result) && self.can_spill(factor);
            self.is_matrix(factor) || (has_room && has_one_loop_order)
        };
        let is_all_pairs = is_nested && result > largest;
        factors.into_iter().all(is_affordable)
            && !(is_all_pairs && (depth < SHORTEST_NESTED_SUM || result > LARGEST_TEMPORARY))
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
            is_inside && position.lookups.is_empty() && position.affine.steps.len() <= 1
        })
    }

    /// The same product, reading stored factors.
    pub(super) fn store_factors(&mut self, product: NodeId) -> NodeId {
        let nodes = &self.pool.nodes;
        let (over, _, factors) = as_product(nodes, product).expect("it was found to be one");
        let term = nodes[product].kind.inputs()[0];
        let NodeKind::Apply(function, mut inputs) = nodes[term].kind.clone() else {
            unreachable!("a product sums a multiplication")
        };
        for Input { node, .. } in &mut inputs {
            if factors.contains(node) && !self.is_matrix(*node) {
                *node = self.spill(*node, "factor", JobKind::Shareable);
            }
        }
        let input = self.pool.apply(function, inputs);
        self.pool.reduce(Reduce::new(Merge::Sum, over, input), self.pool.nodes[product].axes)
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
        self.add_job(vec![Sink { axes, place: place.clone(), value, adds: false }], kind);
        self.uses[place.buffer].newest = self.jobs[self.jobs.len() - 1].newest;
        let load = self.pool.load(place, dtype);
        self.spilled.insert(value, load);
        load
    }
}
