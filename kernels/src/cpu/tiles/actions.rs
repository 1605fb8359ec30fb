//! What a schedule is made of.

use super::cascade::Cascade;
use super::limits::{Narrowing, Segments};
use super::overlaps::Widened;
use super::products::ProductCall;
use super::ranks::RankCall;
use super::skipping::Skip;
use super::steps::Stepping;
use crate::cpu::planes::Compiled;
use crate::cpu::planes::fold::RUN;
use crate::cpu::{Loop, Terms, Track};
use crate::kernel::{Affine, Axis, BufferId, Share};
use crate::program::TensorId;
use crate::{DType, NumberBytes};
use smallvec::SmallVec;

/// A place in a machine's registers. Most hold the address of a block.
pub(super) type Register = usize;

/// A number of elements: the current tile's extent along an axis, if any, times a constant. The
/// last tile along an axis may be short, but its blocks keep the strides of a whole one.
#[derive(Clone, Copy, Debug, PartialEq)]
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
    /// The operand that it is, if any, and the type that it is used in.
    pub operand: Option<(TensorId, DType)>,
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

/// A loop, called for each plane of a tile.
#[derive(Debug)]
pub(super) struct BodyCall {
    pub function: Loop,
    /// Of the results, then of the inputs.
    pub registers: SmallVec<[Register; 6]>,
    pub results: usize,
    /// For each register. Also where no fold reads it, `column` is the step along a row.
    pub tracks: Vec<Track>,
    /// The place and the size of each uniform input.
    pub uniform: SmallVec<[(usize, usize); 4]>,
    pub len: Count,
    pub rows: Count,
    pub fold: Fold,
    /// If the loop takes several rows at once: for each track, which of those it is in.
    pub in_block: Vec<usize>,
    pub pace: Pace,
    /// A streamed store of the one result, which follows each slice.
    pub drain: Option<PlaneCall>,
    /// The places of the inputs whose later rows are prefetched.
    pub prefetched: SmallVec<[usize; 2]>,
    /// Innermost first, with a step in bytes for each register.
    pub outer: Vec<(Count, SmallVec<[i64; 6]>)>,
}

/// What a [`BodyCall`] folds.
#[derive(Clone, Copy, Debug)]
pub(super) enum Fold {
    Not,
    /// Rows into one: so many in a run, and so many runs. With no count of runs, they are as long as is accurate.
    Down(Count, Option<Count>),
    /// Each row into so many `lanes`. If it `has_rest`, as many again take the elements that are
    /// left over.
    Across {
        lanes: usize,
        has_rest: bool,
    },
}

impl Fold {
    /// For a tile of these extents, whose rows have `len` elements.
    #[inline(always)]
    pub fn terms(self, len: usize, extents: &[usize]) -> Terms {
        match self {
            Self::Not => Terms::ONE,
            Self::Down(count, None) => Terms { count: count.get(extents), run: RUN },
            Self::Down(run, Some(runs)) => {
                Terms { count: run.get(extents) * runs.get(extents), run: run.get(extents) }
            }
            Self::Across { lanes, .. } => Terms { count: len / lanes, run: RUN },
        }
    }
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
    pub narrowing: Option<Box<Narrowing>>,
    /// Along a shared axis: how many numbered tiles each of its own holds.
    pub numbered: Option<usize>,
    pub actions: Vec<Action>,
}

#[derive(Debug)]
#[repr(u8)] // A tag of its own is read faster than one hidden in a call's fields.
pub(super) enum Action {
    /// Sets a register to a buffer's address, if any, plus a function of the tile's first point.
    Locate(Register, Option<BufferId>, Affine),
    /// Sets the first register to the second, plus a step for each point before the tile along an axis.
    Advance([Register; 2], Axis, i64),
    /// Starts the prefetches that later actions pace.
    StartPrefetch(Vec<NextTile>),
    Plane(PlaneCall),
    Body(Box<BodyCall>),
    Multiply(Box<ProductCall>),
    Widened(Box<Widened>),
    Clip(Box<Clip>),
    /// A fold into the first level of a cascade.
    Accumulate(PlaneCall, Cascade),
    /// Merges the state of a tile into the first level of a cascade.
    Absorb(Cascade),
    /// Merges all levels into the last.
    Total(Cascade),
    Sweep(Sweep),
    /// May end this tile.
    Skip(Box<Skip>),
    Segments(Box<Segments>),
    Steps(Box<Stepping>),
    /// Ends the sweep after this tile, unless the `bool` at this register holds.
    GoOnIf(Register),
    /// Hands a tile's values to the sort of their rows.
    Offer(Box<RankCall>),
    /// Ends those sorts, and stores the first ranks.
    Rank(Box<RankCall>),
}
