//! Lays out factors that are stored as `bf16`s or as bytes for the instructions that multiply pairs.

use super::actions::{Action, Count};
use super::builder::{Builder, ScopeId};
use super::layout::{AxisRun, Block};
use super::products::Product;
use crate::DType;
use crate::cpu::planes::convert;
use crate::cpu::product::{self, Multiply};
use crate::kernel::{AxisSet, Buffer, Factors, Nest, NodeId, NodeKind, Reduce};

/// The loads that two such factors are, and their routine.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pairs {
    pub loads: [NodeId; 2],
    pub routine: Multiply,
}

/// The node under any bodies that only widen an integer.
pub(super) fn without_widening(nest: &Nest, mut id: NodeId) -> NodeId {
    while let NodeKind::Apply(function, inputs) = &nest.nodes[id].kind
        && function.is_widening()
    {
        id = inputs[0].node;
    }
    id
}

impl Pairs {
    pub fn of(nest: &Nest, buffers: &[Buffer], sum: &Reduce, factors: &Factors) -> Option<Self> {
        let (loads, dtype) = (
            factors.nodes.map(|id| without_widening(nest, id)),
            nest.nodes[factors.nodes[0]].dtype,
        );
        let suits = |&id: &NodeId| match &nest.nodes[id].kind {
            NodeKind::Load(place) if dtype.is_float() => buffers[place.buffer].dtype == DType::BF16,
            // In 32 bits, no product of bytes wraps.
            _ => matches!(nest.nodes[id].dtype, DType::I8 | DType::U8) && dtype.size() >= 4,
        };
        let is_plain = !sum.in_fixed_order
            && sum.limit.is_none()
            && !factors.is_masked
            && !factors.has_conditions();
        let is_even = sum.share.is_none_or(|share| share.len.is_multiple_of(2));
        let has_totals = dtype.is_float() || nest.nodes[sum.input].dtype.size() == 8;
        (is_plain && is_even && has_totals && loads.iter().all(suits)).then_some(())?;
        Some(Self { loads, routine: product::routine_for_pairs(dtype.is_float())? })
    }
}

impl Builder<'_> {
    /// Whether every tile has its terms in pairs.
    pub fn has_pairs(&self, over: AxisSet) -> bool {
        let is_even =
            |axis: usize| (self.nest.sizes[axis] | self.tiling.extents[axis]).is_multiple_of(2);
        self.wide(over).next().is_some_and(is_even)
    }

    /// The side that is one column of `bf16`s, if the other side's rows lie along the terms.
    pub fn column_of(&self, pairs: &Pairs, product: &Product) -> Option<usize> {
        let side = product.own.iter().position(|&own| self.points(own) == 1)?;
        let NodeKind::Load(matrix) = &self.nest.nodes[pairs.loads[1 - side]].kind else {
            return None;
        };
        let is_along = matrix.unguarded_step(self.wide(product.over).next()?) == 1;
        (is_along && self.buffers[matrix.buffer].dtype == DType::BF16).then_some(side)
    }

    /// A factor as it is stored.
    pub fn narrow_factor(&mut self, id: NodeId, user: ScopeId) -> Block {
        let node = &self.nest.nodes[id];
        match &node.kind {
            NodeKind::Load(place) => {
                self.load_as_stored(place, node.axes, self.scope_of(node.axes, user))
            }
            _ => self.value(id, user),
        }
    }

    /// The same in 16 bits, contiguous over the first run and with even steps over the second.
    pub fn in_sixteen_bits(&mut self, id: NodeId, mut block: Block, runs: [AxisSet; 2]) -> Block {
        if !self.is_contiguous(&block, runs[0]) || !self.is_one_run(&block, runs[1]) {
            block = self.rearranged(&block, runs);
        }
        if block.size == 2 {
            return block;
        }
        let wide = self.block_in_order(block.axes() | runs[1], runs, 2, block.scope);
        let mut spans = self.spans(wide.axes(), AxisSet::EMPTY, &[&wide, &block]);
        spans.sort_by_key(|span| wide.strides[span.innermost]);
        let pass =
            self.pass(convert::widen_bytes(self.nest.nodes[id].dtype), &[&wide, &block], &spans);
        let cost = self.cost(&pass, 8.0, 0.06);
        self.push(wide.scope, Action::Plane(pass), cost);
        wide
    }

    /// The vectors, with each two terms side by side. A step along the terms is then one of a pair.
    pub fn paired(&mut self, block: &Block, lanes: Option<AxisRun>, terms: AxisRun) -> Block {
        let runs = [lanes.map_or(AxisSet::EMPTY, |run| run.axes), terms.axes];
        let pairs = self.block_in_order(block.axes() | runs[1], runs, 4, block.scope);
        let mut spans =
            self.spans(block.axes() - runs[0] - runs[1], AxisSet::EMPTY, &[&pairs, block]);
        spans.insert_from_slice(
            0,
            &[lanes.unwrap_or(AxisRun { count: Count::ONE, ..terms }), terms],
        );
        let pass = self.pass(convert::pair_rows(), &[&pairs, block], &spans);
        let cost = self.cost(&pass, 4.0, 0.08);
        self.push(pairs.scope, Action::Plane(pass), cost);
        pairs
    }
}
