//! The loop that every body is inlined into.
//!
//! Its innermost loop covers a fixed number of vectors, so LLVM makes straight vector code of it, with no
//! tests for overlap and no remainder. There are no iterators here: every formula instantiates this,
//! and they are slow to compile.

use super::results::VECTOR_BYTES;
use super::{Cursor, Folding, Results, ScalarBody, Terms, Track, Unfolded};
use crate::cpu::simd::BASELINE_HAS_FMA;
use std::hint::black_box;
use std::mem::MaybeUninit;
use tensor_fn_ir::joint::MOST_RESULTS;

/// A fold keeps so many vectors of totals at once, where a row has them. With more, LLVM gives
/// up proving that no input points to them, and keeps them in memory.
pub(in crate::cpu) const ABREAST: usize = 2;
/// From so many vectors on, a row takes one more if that aligns the rest.
const LONG_ROW: usize = 8;

/// The most elements of a result that a loop holds at once.
const ROOM: usize = ABREAST * VECTOR_BYTES;

type Room = MaybeUninit<[u64; ROOM]>;

/// Declares room for a few vectors of each result. Each is a variable of its own, which the
/// compiler can keep in registers.
macro_rules! vectors {
    ($name:ident) => {
        vectors!($name: a, b c d e f);
    };
    ($name:ident: $first:ident, $($room:ident)*) => {
        let mut $first = Room::uninit();
        $(let mut $room;)*
        let $name = if const { R::COUNT == 1 } {
            let room = &raw mut $first as *mut u8;
            R::at(&raw const room)
        } else {
            $($room = Room::uninit();)*
            let rooms: [*mut u8; MOST_RESULTS] = [&raw mut $first as _, $(&raw mut $room as _),*];
            R::at(&raw const rooms as _)
        };
    };
}

/// Runs rows of at least one vector.
///
/// # Safety
///
/// As for a [`Loop`](super::Loop).
#[inline(always)]
pub(in crate::cpu) unsafe fn by_vectors<R: Results, F: Folding, const FMA: bool>(
    tracks: *const Track,
    len: usize,
    rows: usize,
    terms: Terms,
) {
    // SAFETY: passed on.
    unsafe {
        if F::FOLDS && len >= ABREAST * R::LANES {
            run_rows::<R, F, FMA>(tracks, len, rows, terms, ABREAST * R::LANES);
        } else {
            run_rows::<R, F, FMA>(tracks, len, rows, terms, R::LANES);
        }
    }
}

/// Runs rows of any length.
///
/// # Safety
///
/// As for a [`Loop`](super::Loop).
#[inline(always)]
pub(in crate::cpu) unsafe fn one_by_one<R: Results, F: Folding, const FMA: bool>(
    tracks: *const Track,
    len: usize,
    rows: usize,
    terms: Terms,
) {
    const { assert!(R::COUNT <= MOST_RESULTS) };
    // SAFETY: each element is computed before it is stored.
    unsafe {
        vectors!(fresh);
        let mut row = 0;
        while row < rows {
            let mut at = 0;
            while at < len {
                evaluate::<R, F, FMA>(fresh, tracks, row, at, terms, 1);
                R::copy(R::along(tracks, row), at, fresh, 1);
                at += 1;
                keep_as_written();
            }
            row += 1;
        }
    }
}

/// A [`Loop`](super::Loop) for the baseline that leaves the vectors and their remainder to LLVM.
pub(super) unsafe fn in_stretches<B: ScalarBody>(
    tracks: &[Track],
    len: usize,
    rows: usize,
    terms: Terms,
) {
    let (tracks, mut room, mut row) = (tracks.as_ptr(), Room::uninit(), 0);
    let fresh = (&raw mut room as *mut B::Out, ());
    while row < rows {
        let mut at = 0;
        while at < len {
            let lanes = (len - at).min(ROOM);
            // SAFETY: each stretch lies within the row, and is computed before it is stored.
            unsafe {
                evaluate::<(B, ()), Unfolded, BASELINE_HAS_FMA>(
                    fresh, tracks, row, at, terms, lanes,
                );
                <(B, ())>::copy(<(B, ())>::along(tracks, row), at, fresh, lanes);
            }
            at += lanes;
        }
        row += 1;
    }
}

/// Takes so many `lanes` at a time. The last vector of a row overlaps the one before. So that a
/// result may replace its input, each is stored only once the next has been computed.
#[inline(always)]
unsafe fn run_rows<R: Results, F: Folding, const FMA: bool>(
    tracks: *const Track,
    len: usize,
    rows: usize,
    terms: Terms,
    lanes: usize,
) {
    let (last, mut row) = (len - lanes, 0);
    // SAFETY: each vector lies within the row, and is computed before it is copied or stored.
    unsafe {
        vectors!(held);
        vectors!(fresh);
        if const { F::SPILLS } {
            black_box(held);
        }
        while row < rows {
            let to = R::along(tracks, row);
            let (mut before, mut at, mut step) = (0, 0, lanes);
            if !F::FOLDS && len >= LONG_ROW * lanes {
                let address = ((*tracks).address + (*tracks).row * row as i64) as usize;
                step -= address % VECTOR_BYTES * lanes / VECTOR_BYTES;
            }
            loop {
                evaluate::<R, F, FMA>(fresh, tracks, row, at, terms, lanes);
                if before != at {
                    R::copy(to, before, held, lanes);
                }
                R::copy(held, 0, fresh, lanes);
                if at == last {
                    break;
                }
                before = at;
                (at, step) = (if at + step < last { at + step } else { last }, lanes);
                keep_as_written();
            }
            R::copy(to, last, held, lanes);
            row += 1;
        }
    }
}

/// The results of so many lanes, from `at` elements into a row.
#[inline(always)]
unsafe fn evaluate<R: Results, F: Folding, const FMA: bool>(
    to: R::Places,
    tracks: *const Track,
    row: usize,
    at: usize,
    terms: Terms,
    lanes: usize,
) {
    // SAFETY: passed on.
    unsafe {
        let mut cursor = Cursor::new(tracks.add(R::COUNT), row, F::FOLDS);
        if F::FOLDS {
            cursor.column = at as i64;
            fold::<R, F, FMA>(to, &mut cursor, terms, lanes);
        } else {
            compute::<R, F, FMA>(to, &mut cursor, at, lanes);
        }
    }
}

#[inline(always)]
unsafe fn fold<R: Results, F: Folding, const FMA: bool>(
    total: R::Places,
    cursor: &mut Cursor,
    terms: Terms,
    lanes: usize,
) {
    let mut left = terms.count;
    // SAFETY: passed on.
    unsafe {
        vectors!(part);
        merge::<R, F>(total, None, lanes);
        while left > 0 {
            let run = if terms.run < left { terms.run } else { left };
            merge::<R, F>(part, None, lanes);
            cursor.term = 0;
            loop {
                compute::<R, F, FMA>(part, cursor, 0, lanes);
                cursor.term += 1;
                if cursor.term == run as i64 {
                    break;
                }
                keep_as_written();
            }
            merge::<R, F>(total, Some(part), lanes);
            (cursor.run, left) = (cursor.run + 1, left - run);
        }
    }
}

#[inline(always)]
unsafe fn compute<R: Results, F: Folding, const FMA: bool>(
    to: R::Places,
    cursor: &mut Cursor,
    first: usize,
    lanes: usize,
) {
    let mut lane = 0;
    while lane < lanes {
        cursor.index = (first + lane) as i64;
        // SAFETY: passed on.
        unsafe { R::compute::<F, FMA>(to, lane, cursor.point()) };
        lane += 1;
    }
}

#[inline(always)]
unsafe fn merge<R: Results, F: Folding>(to: R::Places, from: Option<R::Places>, lanes: usize) {
    let mut lane = 0;
    while lane < lanes {
        // SAFETY: passed on.
        unsafe { R::merge::<F>(to, from, lane) };
        lane += 1;
    }
}

/// Stops LLVM from vectorising the loop that calls this as well, which would take gathers.
#[inline(always)]
fn keep_as_written() {
    black_box(());
}
