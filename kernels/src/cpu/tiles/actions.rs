//! What a schedule is made of.

use super::cascade::Cascade;
use crate::NumberBytes;
use crate::cpu::Loop;
use crate::cpu::planes::Compiled;
use crate::kernel::{Affine, Axis, BufferId, NodeId, Share};
use smallvec::SmallVec;

/// Bodies run on whole vectors while the length is a multiple of this.
pub(super) const VECTOR: usize = 16;

/// A place in a machine's registers. Most hold the address of a block.
pub(super) type Register = usize;

/// A number of elements: the current tile's extent along an axis, if any, times a constant. The
/// last tile along an axis may be short, but its blocks keep the strides of a whole one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Count {
    pub axis: Option<Axis>,
    pub times: usize,
}

impl Count {
    pub const ONE: Self = Self { axis: None, times: 1 };

    #[inline(always)]
    pub fn get(self, extents: &[usize]) -> usize {
        self.axis.map_or(self.times, |axis| extents[axis] * self.times)
    }
}

/// A number that is written to a register's block before any action.
#[derive(Debug)]
pub(super) struct Constant {
    /// The node that it stands for, if any.
    pub node: Option<NodeId>,
    pub register: Register,
    pub bytes: NumberBytes,
}

/// One loop of a [`PlaneCall`], with the step in bytes of `to`, `from` and `index`.
#[derive(Clone, Copy, Debug)]
pub(super) struct PlaneLoop {
    pub count: Count,
    pub strides: [i64; 3],
}

impl PlaneLoop {
    pub const UNIT: Self = Self { count: Count::ONE, strides: [0; 3] };
}

/// A routine, called for each plane of a tile.
#[derive(Clone, Debug)]
pub(super) struct PlaneCall {
    pub routine: Compiled,
    /// Of `to`, `from` and `index`.
    pub registers: [Register; 3],
    pub columns: PlaneLoop,
    pub rows: PlaneLoop,
    /// Innermost first.
    pub outer: Vec<PlaneLoop>,
    pub is_index_narrow: bool,
    pub limit: u64,
    pub factor: i64,
    pub in_fixed_order: bool,
    pub pace: Pace,
}

impl PlaneCall {
    /// Whether it fills a single row, which can then be done in slices.
    pub fn is_one_row(&self) -> bool {
        let Count { axis, times } = self.rows.count;
        (axis, times) == (None, 1) && self.outer.is_empty() && self.columns.strides[0] != 0
    }
}

/// How an action interleaves its work with prefetches.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Pace {
    /// The elements in a slice.
    pub slice: usize,
    /// The lines of each operand to ask for before a slice. With none, the action is not sliced.
    pub lines: usize,
}

/// An operand's part in the next tile.
#[derive(Clone, Debug)]
pub(super) struct NextTile {
    pub buffer: BufferId,
    /// In elements, from the current tile's first point.
    pub start: Affine,
    /// The bytes in an element.
    pub size: usize,
    pub run: Count,
    pub rows: Count,
    /// In bytes.
    pub row_step: i64,
}

/// A body, called for each contiguous run of a tile.
#[derive(Debug)]
pub(super) struct BodyCall {
    pub function: Loop,
    /// Of the inputs, then of the result.
    pub registers: SmallVec<[Register; 6]>,
    pub len: Count,
    /// For each register, the bytes in an element; 0 for a uniform input.
    pub sizes: SmallVec<[u8; 16]>,
    /// From this many leftover elements on, it is quicker to compute the last vector again than to
    /// leave them to the body's scalar loop.
    pub costly_tail: usize,
    pub pace: Pace,
    /// A streamed store of the result, which follows each slice.
    pub drain: Option<PlaneCall>,
    /// The inputs whose later runs are prefetched.
    pub gapped: SmallVec<[usize; 2]>,
    /// Innermost first, with a step in bytes for each register.
    pub outer: Vec<(Count, SmallVec<[i64; 6]>)>,
}

/// A copy to or from a place whose affine positions may be out of range.
#[derive(Debug)]
pub(super) struct Clip {
    pub copy: PlaneCall,
    /// Each position, with the size that it must stay below.
    pub guards: Vec<(Affine, usize)>,
    /// The steps in bytes of `to` and `from` along each axis.
    pub strides: Vec<[i64; 2]>,
    /// For a load: writes zeros, where positions are out of range.
    pub blank: Option<PlaneCall>,
    /// For a load whose block has the buffer's strides: a register that gets the buffer's address
    /// where the tile is inside, and else the block's.
    pub shortcut: Option<Register>,
}

/// Runs actions for each tile along an axis.
#[derive(Debug)]
pub(super) struct Sweep {
    pub axis: Axis,
    pub size: usize,
    pub extent: usize,
    pub share: Option<Share>,
    /// Along a shared axis: how many numbered tiles each of its own holds.
    pub numbered: Option<usize>,
    pub actions: Vec<Action>,
}

#[derive(Debug)]
pub(super) enum Action {
    /// Sets a register to a buffer's address, if any, plus a function of the tile's first point.
    Locate(Register, Option<BufferId>, Affine),
    /// Starts the prefetches that later actions pace.
    StartPrefetch(Vec<NextTile>),
    Plane(PlaneCall),
    Body(BodyCall),
    Clip(Box<Clip>),
    /// A fold into the first level of a cascade.
    Accumulate(PlaneCall, Cascade),
    /// Merges the state of a tile into the first level of a cascade.
    Absorb(Cascade),
    /// Merges all levels into the last.
    Total(Cascade),
    Sweep(Sweep),
}
