//! Computes a factor whose windows [overlap](Overlap) once for each element that a tile sees.
//!
//! For `x[i + p]`, the tile is first widened along `i` and narrowed to one `p`. The block that results
//! then serves every `p` as it lies, one step further on for each.

use super::actions::{Action, Register};
use super::builder::{Builder, ScopeId};
use super::layout::{ACTION_COST, Block};
use super::machine::MachineState;
use crate::kernel::{AxisSet, Overlap};
use smallvec::SmallVec;

/// Actions that run over the widened tile.
#[derive(Debug)]
pub(super) struct Widened {
    /// Each with the block's step along its fine axis.
    overlaps: Vec<(Overlap, i64)>,
    actions: Vec<Action>,
    /// That of the block as the tile sees it, and as the actions leave it.
    registers: [Register; 2],
}

impl Overlap {
    fn widen(&self, extents: &mut [usize]) {
        extents[self.fine] += self.ratio.unsigned_abs() as usize * (extents[self.coarse] - 1);
        extents[self.coarse] = 1;
    }
}

impl Builder<'_> {
    /// Those of these overlaps by which a tile has fewer elements to compute.
    pub fn within_tile(&self, overlaps: &[Overlap]) -> Vec<Overlap> {
        let extents = &self.tiling.extents;
        let pays = |it: &&Overlap| {
            extents[it.coarse] > 1 && extents[it.fine] as u64 > it.ratio.unsigned_abs()
        };
        overlaps.iter().filter(pays).copied().collect()
    }

    /// The block that `compute` gives in the scope that it is given, for a value over these axes.
    pub fn widened(
        &mut self,
        overlaps: &[Overlap],
        (axes, user): (AxisSet, ScopeId),
        compute: impl FnOnce(&mut Self, ScopeId) -> Block,
    ) -> Block {
        let (scope, tiling) = (self.scope_of(axes, user), self.tiling.clone());
        for overlap in overlaps {
            overlap.widen(&mut self.tiling.extents);
            let is_whole = tiling.whole.covers(overlap.axes());
            self.tiling.whole = self.tiling.whole
                - if is_whole { AxisSet::of(overlap.coarse) } else { overlap.axes() };
        }
        // A copy suits one tiling, and a joint may read for other nodes, which widening would take out of range.
        let others = (std::mem::take(&mut self.copies), std::mem::take(&mut self.joints));
        let inner =
            self.enter_for(scope, overlaps.iter().fold(AxisSet::EMPTY, |all, it| all | it.axes()));
        let wide = compute(self, inner);
        (self.tiling, (self.copies, self.joints)) = (tiling, others);

        let mut block = Block { register: self.register(0), scope, ..wide.clone() };
        overlaps.iter().for_each(|it| block.strides[it.coarse] = it.ratio * wide.strides[it.fine]);
        let widened = Widened {
            overlaps: overlaps.iter().map(|it| (*it, wide.strides[it.fine])).collect(),
            actions: self.take_actions(inner),
            registers: [block.register, wide.register],
        };
        self.push(scope, Action::Widened(Box::new(widened)), ACTION_COST);
        block
    }
}

impl MachineState {
    /// # Safety
    ///
    /// As for `Machine::run`.
    #[inline(never)]
    pub(super) unsafe fn run_widened(
        &mut self,
        Widened { overlaps, actions, registers }: &Widened,
    ) {
        let tile = [&self.starts, &self.extents].map(|it| SmallVec::<[usize; 12]>::from_slice(it));
        let mut shift = 0;
        for (overlap, step) in overlaps {
            // The widened tile starts at the least sum.
            let skipped = if overlap.ratio < 0 { self.extents[overlap.coarse] - 1 } else { 0 };
            self.starts[overlap.coarse] += skipped;
            shift -= overlap.ratio * skipped as i64 * step;
            overlap.widen(&mut self.extents);
        }
        // SAFETY: passed on. Each point of the widened tile has the value of some point of the box.
        unsafe { self.run(actions, &(0..1)) };
        self.registers[registers[0]] = self.registers[registers[1]] + shift;
        self.starts.copy_from_slice(&tile[0]);
        self.extents.copy_from_slice(&tile[1]);
    }
}
