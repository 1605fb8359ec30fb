//! Builds reductions: folds within a tile, and cascades from tile to tile.

use super::builder::{Builder, ScopeId};
use super::layout::{Block, STEP_COST, Span};
use super::steps::{Cascade, Count, Pass, Step};
use crate::Reduction;
use crate::cpu::parallel::Cycles;
use crate::cpu::planes::LINE;
use crate::cpu::planes::fold::{Folds, NARROW, RUN};
use crate::kernel::{Affine, AxisSet, NodeId, NodeKind, Reduce};
use smallvec::SmallVec;

impl<'a> Builder<'a> {
    fn reduction(&self, id: NodeId) -> &'a Reduce {
        match &self.nest.nodes[id].kind {
            NodeKind::Reduce(reduce) => reduce,
            _ => unreachable!("a pass holds only reductions"),
        }
    }

    /// Computes a reduction in `scope`, with those that can share its loops.
    pub fn reduce(&mut self, id: NodeId, scope: ScopeId) {
        let pass = self.passes.iter().find(|pass| pass.contains(&id));
        let siblings = SmallVec::<[NodeId; 4]>::from_slice(pass.map_or(&[], Vec::as_slice));
        let &Reduce { over, share, .. } = self.reduction(id);
        let inner = self.open(scope, over, share);
        let mut cascades = SmallVec::<[Cascade; 2]>::new();
        for id in siblings {
            let (total, cascade) = self.reduce_one(id, scope, inner);
            self.values.push((id, total));
            cascades.extend(cascade.filter(|cascade| cascade.levels > 1));
        }
        self.close(inner, scope);
        for cascade in cascades {
            self.push(scope, Step::Total(cascade), STEP_COST);
        }
    }

    fn reduce_one(
        &mut self,
        id: NodeId,
        scope: ScopeId,
        inner: ScopeId,
    ) -> (Block, Option<Cascade>) {
        let (node, reduce) = (&self.nest.nodes[id], self.reduction(id));
        let folds = Folds::new(reduce.reduction, node.dtype);
        let size = node.dtype.size();
        let mut axes: AxisSet = self.wide(node.axes | reduce.over).collect();
        let input = self.value(reduce.input, inner);
        let mut block = self.foldable(&input, axes, reduce.over);

        // The outermost axes go first, since they fold along the longest runs.
        let mut folded = self.outermost_folded(&block, axes, reduce.over);
        while !((axes - folded) & reduce.over).is_empty() {
            let rest = self.block(axes - folded, size, inner);
            let (pass, cost) = self.fold(folds, &rest, &block, axes, folded);
            self.push(inner, Step::Pass(pass), cost);
            (block, axes) = (rest, axes - folded);
            folded = self.outermost_folded(&block, axes, reduce.over);
        }

        let (strides, bytes) = self.pack(node.axes, node.axes, size);
        let (len, bytes) = (bytes / size, bytes.next_multiple_of(LINE));
        let is_rounded = node.dtype.is_float() && reduce.reduction == Reduction::Sum;
        let levels = if is_rounded { self.levels(reduce) } else { 1 };
        let totals = self.register((levels - 1) * bytes);
        let last =
            Block { register: self.register(bytes), strides, size, scope, is_overwritten: false };
        let first = Block { register: totals, ..last.clone() };
        let (pass, cost) = self.fold(folds, &first, &block, axes, folded);
        if inner == scope {
            self.push(scope, Step::Pass(pass), cost);
            return (last, None);
        }
        let counter = self.register(0);
        let cascade = Cascade { totals, counter, levels, bytes, len, merge: folds.down };
        self.push(scope, Step::Locate(counter, None, Affine::default()), 0.0);
        self.push(inner, Step::Accumulate(pass, cascade), cost + (bytes / LINE) as Cycles);
        (last, Some(cascade))
    }

    /// Enough for none to take more than [`RUN`] values.
    fn levels(&self, reduce: &Reduce) -> usize {
        let tiles = |axis| {
            let share = reduce.share.filter(|share| share.axis == axis);
            share
                .map_or(self.nest.sizes[axis], |share| share.len)
                .div_ceil(self.tiling.extents[axis])
        };
        let tiles = reduce.over.iter().map(tiles).fold(1, usize::saturating_mul);
        if tiles <= RUN { 1 } else { (tiles - 1).ilog(RUN) as usize + 1 }
    }

    /// The input, contiguous along the lanes. A fold across a row needs no more than that row.
    fn foldable(&mut self, input: &Block, axes: AxisSet, over: AxisSet) -> Block {
        let Some(run) = self.run_of(axes, &[input]) else { return input.clone() };
        let lanes = AxisSet::of(run.innermost);
        let fills_vectors = self.points(lanes) * input.size >= LINE;
        let ends_there = self
            .wide(axes - lanes)
            .next()
            .is_none_or(|next| over.contains(next) != over.contains(run.innermost));
        let suits = fills_vectors && ends_there && self.is_contiguous(input, lanes);
        if suits { input.clone() } else { self.contiguous(input, run.axes) }
    }

    /// The outermost reduced axes that one loop covers.
    fn outermost_folded(&self, block: &Block, axes: AxisSet, over: AxisSet) -> AxisSet {
        let kept = self.block_like(block, axes - over);
        let spans = self.spans(axes, AxisSet::EMPTY, &[block, &kept]);
        let outermost = spans.iter().rev().find(|span| over.contains(span.innermost));
        outermost.map_or(AxisSet::EMPTY, |span| span.axes)
    }

    /// The layout of a new block, with no scratch behind it.
    fn block_like(&self, block: &Block, axes: AxisSet) -> Block {
        Block { strides: self.pack(axes, axes, block.size).0, ..block.clone() }
    }

    /// Folds `from`, a block over `axes`, along `folded`, which may be none.
    fn fold(
        &self,
        folds: Folds,
        to: &Block,
        from: &Block,
        axes: AxisSet,
        folded: AxisSet,
    ) -> (Pass, Cycles) {
        let mut spans = self.spans(axes, AxisSet::EMPTY, &[to, from]);
        let lanes = LINE / to.size;
        let vector = 1.0 / lanes as Cycles;
        let along = spans.iter().position(|span| span.axes == folded);
        if along == Some(0) {
            let pass = self.pass(folds.across, &[to, from], &spans);
            let is_long = self.len(pass.columns.count) >= lanes;
            let (row, element) = if is_long { (9.0, vector) } else { (3.0, 1.0) };
            let cost = self.cost(&pass, row, element);
            return (pass, cost);
        }
        match (along, spans.first()) {
            (Some(along), _) => spans[1..=along].rotate_right(1),
            (None, Some(&first)) => spans.insert(1, Span { count: Count::ONE, ..first }),
            (None, None) => {}
        }
        let pass = self.pass(folds.down, &[to, from], &spans);
        let (rows, columns) = (self.len(pass.rows.count), self.len(pass.columns.count));
        let is_dense = pass.rows.strides[1] == (columns * to.size) as i64;
        let cost = if is_dense && columns <= NARROW && rows >= 2 * lanes {
            self.cost(&pass, 100.0 / rows as Cycles, vector)
        } else if columns >= lanes {
            self.cost(&pass, 1.0, vector + 2.0 * vector / rows as Cycles)
        } else {
            self.cost(&pass, 0.0, 1.0 + 2.0 / rows as Cycles)
        };
        (pass, cost)
    }
}
