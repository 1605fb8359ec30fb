//! How a loop finds its operands.

use crate::NumberBytes;
use crate::cpu::Lane;

/// The way of one input or result through a [`Loop`](super::Loop). Its steps are in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Track {
    /// Of the first element, with its provenance exposed. A uniform input has its value here.
    pub address: i64,
    /// From one row to the next.
    pub row: i64,
    /// In a fold, from one term to the next, and from one run of terms to the next.
    pub term: i64,
    /// See [`term`](Self::term).
    pub run: i64,
    /// In a fold, an element's size; or 0 if the first vectors of elements serve the whole row.
    pub column: i64,
}

impl Track {
    /// A single row.
    #[inline]
    pub fn at(address: u64) -> Self {
        Self { address: address as i64, ..Self::default() }
    }

    /// A uniform input.
    #[inline]
    pub fn number(number: NumberBytes) -> Self {
        Self::at(u64::from_ne_bytes(number.0))
    }
}

/// What a loop folds into each result. It merges each run, and then the runs.
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    /// In all.
    pub count: usize,
    /// In a run, but for the last; at least 1.
    pub run: usize,
}

impl Terms {
    /// Also for a loop that does not fold.
    pub const ONE: Self = Self { count: 1, run: 1 };
}

/// Where a loop is among its inputs.
#[derive(Debug)]
pub(in crate::cpu) struct Cursor {
    pub inputs: *const Track,
    pub row: i64,
    /// Known where it is inlined, and a saving where it is not.
    pub is_folded: bool,
    pub run: i64,
    pub term: i64,
    /// The element is so many `column` steps into its row, and then `index` elements further.
    pub column: i64,
    pub index: i64,
}

impl Cursor {
    #[inline(always)]
    pub fn new(inputs: *const Track, row: usize, is_folded: bool) -> Self {
        Self { inputs, row: row as i64, is_folded, run: 0, term: 0, column: 0, index: 0 }
    }

    /// # Safety
    ///
    /// `inputs` are those of a loop that has this element.
    #[inline(always)]
    pub unsafe fn point(&self) -> Point<'_> {
        Point { cursor: self, is_row_start: false }
    }
}

/// The inputs of a body at one element. Only a running [`Loop`](super::Loop) makes one. Each
/// operation passes it on, so it fits two registers, or formulas would be slow to compile.
#[derive(Clone, Copy, Debug)]
pub struct Point<'a> {
    cursor: &'a Cursor,
    is_row_start: bool,
}

impl Point<'_> {
    /// This element of the input at `place`.
    #[inline(always)]
    pub fn input<L: Lane>(self, place: usize) -> L {
        // SAFETY: the loop's caller passes each input as the body reads it.
        unsafe {
            let at = self.cursor;
            let track = &*at.inputs.add(place);
            let (column, index) = if self.is_row_start { (0, 0) } else { (at.column, at.index) };
            let mut start = track.address + track.row * at.row;
            if at.is_folded {
                start += track.column * column + track.run * at.run + track.term * at.term;
            }
            *(start as *const L).offset(index as isize)
        }
    }

    /// The first element of the same row, for an input that has no other.
    #[inline(always)]
    pub fn row_start(self) -> Self {
        Self { is_row_start: true, ..self }
    }

    /// The value of the uniform input at `place`.
    #[inline(always)]
    pub fn uniform<L: Lane>(self, place: usize) -> L {
        // SAFETY: the loop's caller passes each input as the body reads it.
        unsafe { *(&raw const (*self.cursor.inputs.add(place)).address as *const L) }
    }
}
