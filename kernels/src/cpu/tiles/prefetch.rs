//! Asks for an operand's next tile while this one is computed. The processor does that by itself
//! for memory that is read from start to end, so only other patterns get such steps.

use super::builder::Builder;
use super::layout::Block;
use super::steps::{Count, Pass, Register, Step};
use crate::cpu::planes::stream::{self, PAGE};
use crate::kernel::{Address, AxisSet};

/// An operand of this many bytes is unlikely to be in a near cache.
const FAR_BYTES: usize = 4 << 20;
const AHEAD: usize = 7;
const ALLOWED: usize = 256;

/// An operand in far memory that nothing fetches ahead yet.
pub(super) struct Distant {
    register: Register,
    /// The bytes from one tile to the next.
    step: i64,
}

impl Builder<'_> {
    /// Takes note of a load's block in its buffer.
    pub fn note_operand(&mut self, place: &Address, memory: &Block) {
        let Some(axis) = self.axis_of(memory.scope) else { return };
        let sizes = (0..self.nest.sizes.len()).filter(|&axis| place.unguarded_step(axis) != 0);
        let points = sizes.collect::<AxisSet>().points(&self.nest.sizes);
        if points.saturating_mul(memory.size) < FAR_BYTES {
            return;
        }
        let tile = (self.tiling.extents[axis] * memory.size) as i64;
        let step = place.unguarded_step(axis).wrapping_mul(tile);
        self.distant.push(Distant { register: memory.register, step });
        let is_linear = step.unsigned_abs() == (self.points(memory.axes()) * memory.size) as u64;
        let runs = self.spans(memory.axes(), AxisSet::EMPTY, &[memory]).len();
        if !is_linear && AHEAD & (if runs > 1 { 4 } else { 2 }) != 0 {
            self.fetch(memory, ALLOWED);
        } else if is_linear && AHEAD & 8 != 0 {
            self.fetch(memory, ALLOWED);
        }
    }

    /// Takes note that a block is not read from start to end.
    pub fn note_scattered_read(&mut self, block: &Block) {
        if AHEAD & 1 != 0 {
            self.fetch(block, PAGE);
        }
    }

    /// Asks for so many bytes of each page.
    fn fetch(&mut self, block: &Block, bytes: usize) {
        let Some(at) = self.distant.iter().position(|at| at.register == block.register) else {
            return;
        };
        let Distant { step, .. } = self.distant.swap_remove(at);
        let mut spans = self.spans(block.axes(), AxisSet::EMPTY, &[block]);
        spans.sort_by_key(|span| block.strides[span.innermost].unsigned_abs());
        // Blocks order their axes by the lanes, so runs in memory may have to be joined again.
        while let [inner, outer, ..] = spans[..]
            && self.tiling.whole.covers(inner.axes)
            && self.continues(block, &inner, outer.innermost)
        {
            let times = outer.count.times * self.points(inner.axes);
            spans.remove(1);
            (spans[0].count, spans[0].axes) =
                (Count { times, ..outer.count }, inner.axes | outer.axes);
        }
        if spans.first().is_some_and(|span| block.strides[span.innermost] == block.size as i64) {
            let pass = self.pass(stream::fetch_ahead(), &[block], &spans);
            self.push(
                block.scope,
                Step::Pass(Pass { factor: step, limit: bytes as u64, ..pass }),
                0.0,
            );
        }
    }
}
