//! Builds reductions: folds within a tile, and cascades from tile to tile.

use super::actions::{Action, Count, PlaneCall, Register};
use super::builder::{Builder, ScopeId};
use super::cascade::{Cascade, EXTRA_BLOCKS, Running};
use super::folds::Partial;
use super::layout::{ACTION_COST, AxisRun, Block};
use crate::Merge;
use crate::cpu::parallel::Cycles;
use crate::cpu::planes::LINE;
use crate::cpu::planes::fold::{Folds, NARROW, RUN};
use crate::kernel::{AxisSet, NodeId, Reduce};
use smallvec::{SmallVec, smallvec};

impl Builder<'_> {
    /// Computes a reduction in `scope`, with those that can share its loops.
    pub fn reduce(&mut self, id: NodeId, scope: ScopeId) {
        let nest = self.nest;
        let pass = self.passes.iter().find(|pass| pass.contains(&id));
        let mut pass = pass.expect("each reduction is in a pass").clone();
        self.reduce_ahead(&pass, scope);
        let (kept, &Reduce { over, share, .. }) = (nest.nodes[id].axes, nest.reduce_at(id));
        let inner = self.open(scope, over, share);
        self.skip_masked_tiles(over, scope, inner);
        for product in self.products {
            if pass.contains(&product.node) && self.can_multiply(product) {
                let block = self.multiply(product, scope, inner);
                self.values.push((product.node, block));
                pass.retain(|&id| id != product.node);
            }
        }
        let state = nest.state(&pass);
        // A rebased state is reduced within each tile first, and then merges as one.
        let is_one_state = state.is_rebased() && inner != scope;
        let rounds = |of: &Reduce| of.merge == Merge::Sum && nest.nodes[of.input].dtype.is_float();

        // Of each component: what a tile is folded into, and what holds the result in the end.
        let (mut folded, mut results) = (SmallVec::<[Block; 2]>::new(), SmallVec::<[_; 2]>::new());
        let mut cascades = SmallVec::<[Cascade; 2]>::new();
        let partials = self.fold_joints(&state, kept, inner);
        for (reduce, leads) in &state.components {
            let partial = partials.iter().find(|partial| partial.of == reduce.input);
            if let Some(Partial { block, is_complete: true, .. }) = partial {
                results.push(block.clone());
                continue;
            }
            let mut input = match partial {
                Some(partial) => partial.block.clone(),
                None => self.value(reduce.input, inner),
            };
            if let Some(rebase) = &reduce.rebase {
                let mut inputs: SmallVec<_> = smallvec![(input, false)];
                inputs.extend(rebase.leads.iter().map(|lead| (self.value(lead.1, inner), false)));
                inputs.extend(leads.iter().map(|&lead| (folded[lead].clone(), false)));
                input = self.apply(&rebase.function, inputs, kept | over, None, inner);
            }
            let dtype = nest.nodes[reduce.input].dtype;
            let (folds, size) = (Folds::new(reduce.merge, dtype), dtype.size());
            let (strides, bytes) = self.pack(kept, kept, size);
            let (len, bytes) = (bytes / size, bytes.next_multiple_of(LINE));
            let is_rounded =
                rounds(reduce) || (is_one_state && state.components.iter().any(|of| rounds(&of.0)));
            let levels = if is_rounded { self.levels(reduce) } else { 1 };
            let first = self.register((levels - 1) * bytes);
            let result = Block {
                register: self.register(bytes),
                strides,
                size,
                scope,
                is_overwritten: false,
            };
            let register = if is_one_state { self.extra_blocks(bytes) } else { first };
            let to = Block { register, scope: inner, ..result.clone() };
            let (pass, cost) = match partial {
                Some(partial) => self.fold_partial(folds, reduce, partial, &to, kept),
                None => self.fold_tile(folds, reduce, &input, &to, kept),
            };
            folded.push(to);
            results.push(result);

            if inner != scope {
                if !is_one_state || cascades.is_empty() {
                    let counter = self.counter(scope);
                    cascades.push(Cascade { counter, levels, len, components: Vec::new() });
                }
                let cascade = cascades.last_mut().expect("one was just made");
                let rebase =
                    reduce.rebase.as_ref().map(|it| (it.function.loops.best(), leads.clone()));
                cascade.components.push(Running { first, bytes, merge: folds.down, rebase });
                if !is_one_state {
                    let cost = cost + (bytes / LINE) as Cycles;
                    self.push(inner, Action::Accumulate(pass, cascade.clone()), cost);
                    continue;
                }
            }
            self.push(inner, Action::Plane(pass), cost);
        }
        if let (true, [cascade]) = (is_one_state, &cascades[..]) {
            let lines: usize = cascade.components.iter().map(|of| of.bytes / LINE).sum();
            self.push(
                inner,
                Action::Absorb(cascade.clone()),
                8.0 * (ACTION_COST + lines as Cycles),
            );
        }
        self.close(inner, scope);
        for cascade in cascades.into_iter().filter(|cascade| cascade.levels > 1) {
            self.push(scope, Action::Total(cascade), ACTION_COST);
        }
        self.values.extend(state.members.iter().map(|&(id, at)| (id, results[at].clone())));
    }

    /// The register of a cascade's extra blocks. A short tile leaves a part of the first as it was,
    /// which a rebase then reads, and stale bytes need not be a `bool`.
    fn extra_blocks(&mut self, bytes: usize) -> Register {
        self.cleared.push(self.scratch_bytes..self.scratch_bytes + bytes);
        self.register(EXTRA_BLOCKS * bytes)
    }

    /// Folds a tile of `input` into `to`. The last of the folds is left to the caller to add.
    pub fn fold_tile(
        &mut self,
        folds: Folds,
        reduce: &Reduce,
        input: &Block,
        to: &Block,
        kept: AxisSet,
    ) -> (PlaneCall, Cycles) {
        let mut axes: AxisSet = self.wide(kept | reduce.over).collect();
        let mut block = self.foldable(input, axes, reduce.over);
        // The outermost axes go first, since they fold along the longest runs.
        let mut folded = self.outermost_folded(&block, axes, reduce.over);
        while !((axes - folded) & reduce.over).is_empty() {
            let rest = self.block(axes - folded, to.size, to.scope);
            let (pass, cost) = self.fold(folds, &rest, &block, axes, folded);
            self.push(to.scope, Action::Plane(pass), cost);
            (block, axes) = (rest, axes - folded);
            folded = self.outermost_folded(&block, axes, reduce.over);
        }
        let (pass, mut cost) = self.fold(folds, to, &block, axes, folded);
        if reduce.in_fixed_order && pass.columns.strides[0] == 0 {
            // Across a row, a fixed order rules out vectors.
            cost = self.cost(&pass, 3.0, 2.0);
        }
        (PlaneCall { in_fixed_order: reduce.in_fixed_order, ..pass }, cost)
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
        let tiles =
            if (reduce.over & self.nest.ragged_axes()).is_empty() { tiles } else { RUN.pow(3) };
        if tiles <= RUN { 1 } else { (tiles - 1).ilog(RUN) as usize + 1 }
    }

    /// The input, contiguous along the lanes. A fold across a row needs no more than that row.
    pub fn foldable(&mut self, input: &Block, axes: AxisSet, over: AxisSet) -> Block {
        let Some(run) = self.run_of(axes, input) else { return input.clone() };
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
    ) -> (PlaneCall, Cycles) {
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
            (None, Some(&first)) => spans.insert(1, AxisRun { count: Count::ONE, ..first }),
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
