//! How a loop finds its operands.

use crate::NumberBytes;
use crate::cpu::Lane;
use std::marker::PhantomData;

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

/// The inputs of a body at one element. Only a running [`Loop`](super::Loop) makes one.
#[derive(Clone, Copy, Debug)]
pub struct Point<'a> {
    inputs: *const Track,
    row: i64,
    /// Known where it is inlined, and a saving where it is not.
    pub(super) is_folded: bool,
    pub(super) run: i64,
    pub(super) term: i64,
    /// The element is so many `column` steps into its row, and then `index` elements further.
    pub(super) column: i64,
    pub(super) index: i64,
    call: PhantomData<&'a [Track]>,
}

impl Point<'_> {
    /// # Safety
    ///
    /// `inputs` are those of a loop that has this row and more than `index` elements.
    #[inline(always)]
    pub(in crate::cpu) unsafe fn new(inputs: *const Track, row: usize, index: usize) -> Self {
        let (row, index) = (row as i64, index as i64);
        Self { inputs, row, is_folded: false, run: 0, term: 0, column: 0, index, call: PhantomData }
    }

    /// This element of the input at `place`.
    #[inline(always)]
    pub fn input<L: Lane>(self, place: usize) -> L {
        // SAFETY: the loop's caller passes each input as the body reads it.
        unsafe {
            let track = &*self.inputs.add(place);
            let mut start = track.address + track.row * self.row;
            if self.is_folded {
                start += track.column * self.column + track.run * self.run + track.term * self.term;
            }
            *(start as *const L).offset(self.index as isize)
        }
    }

    /// The first element of the same row, for an input that has no other.
    #[inline(always)]
    pub fn row_start(self) -> Self {
        Self { column: 0, index: 0, ..self }
    }

    /// The value of the uniform input at `place`.
    #[inline(always)]
    pub fn uniform<L: Lane>(self, place: usize) -> L {
        // SAFETY: the loop's caller passes each input as the body reads it.
        unsafe { *(&raw const (*self.inputs.add(place)).address as *const L) }
    }
}
