//! The loop that every body is inlined into.
//!
//! Its innermost loop covers a fixed number of vectors, so LLVM makes straight vector code of it, with no
//! tests for overlap and no remainder. There are no iterators here: every formula instantiates this,
//! and they are slow to compile.

use super::results::VECTOR_BYTES;
use super::{Folding, Point, Results, Terms, Track};
use std::hint::black_box;

/// A fold keeps so many vectors of totals at once, where a row has them. With more, LLVM gives
/// up proving that no input points to them, and keeps them in memory.
pub(in crate::cpu) const ABREAST: usize = 2;
/// From so many vectors on, a row takes one more if that aligns the rest.
const LONG_ROW: usize = 8;

/// # Safety
///
/// As for a [`Loop`](super::Loop).
#[inline(always)]
pub(in crate::cpu) unsafe fn run<R: Results, F: Folding, const FMA: bool>(
    tracks: &[Track],
    len: usize,
    rows: usize,
    terms: Terms,
) {
    let tracks = tracks.as_ptr();
    // SAFETY: passed on.
    unsafe {
        if F::FOLDS && len >= ABREAST * R::LANES {
            run_rows::<R, F, FMA>(tracks, len, rows, terms, ABREAST * R::LANES);
        } else if len >= R::LANES {
            run_rows::<R, F, FMA>(tracks, len, rows, terms, R::LANES);
        } else if len > 0 {
            run_rows::<R, F, FMA>(tracks, len, rows, terms, 1);
        }
    }
}

/// Takes so many `lanes` at a time.
#[inline(always)]
unsafe fn run_rows<R: Results, F: Folding, const FMA: bool>(
    tracks: *const Track,
    len: usize,
    rows: usize,
    terms: Terms,
    lanes: usize,
) {
    R::with_vectors(
        #[inline(always)]
        move |held| {
            R::with_vectors(
                #[inline(always)]
                move |fresh| {
                    let mut row = 0;
                    while row < rows {
                        // SAFETY: passed on.
                        unsafe {
                            run_row::<R, F, FMA>(tracks, row, len, terms, lanes, [held, fresh])
                        };
                        row += 1;
                    }
                },
            );
        },
    );
}

/// The last vector of a row overlaps the one before. So that a result may replace its input, each
/// is stored only once the next has been computed.
#[inline(always)]
unsafe fn run_row<R: Results, F: Folding, const FMA: bool>(
    tracks: *const Track,
    row: usize,
    len: usize,
    terms: Terms,
    lanes: usize,
    [held, fresh]: [R::Places; 2],
) {
    let (last, mut before, mut at) = (len - lanes, 0, 0);
    // SAFETY: each vector lies within the row, and is computed before it is copied or stored.
    unsafe {
        let (start, rows) = (Point::new(tracks.add(R::COUNT), row, 0), R::along(tracks, row));
        let mut step = lanes;
        if !F::FOLDS && len >= LONG_ROW * lanes {
            let address = ((*tracks).address + (*tracks).row * row as i64) as usize;
            step -= address % VECTOR_BYTES * lanes / VECTOR_BYTES;
        }
        loop {
            let mut point = start;
            if F::FOLDS {
                (point.is_folded, point.column) = (true, at as i64);
                R::with_vectors(
                    #[inline(always)]
                    move |part| fold::<R, F, FMA>(fresh, part, point, terms, lanes),
                );
            } else {
                point.index = at as i64;
                compute::<R, F, FMA>(fresh, point, lanes);
            }
            if before != at {
                R::copy(rows, before, held, lanes);
            }
            R::copy(held, 0, fresh, lanes);
            if at == last {
                return R::copy(rows, at, held, lanes);
            }
            before = at;
            (at, step) = (if at + step < last { at + step } else { last }, lanes);
            keep_as_written();
        }
    }
}

#[inline(always)]
unsafe fn fold<R: Results, F: Folding, const FMA: bool>(
    total: R::Places,
    part: R::Places,
    mut point: Point<'_>,
    terms: Terms,
    lanes: usize,
) {
    let mut left = terms.count;
    // SAFETY: passed on.
    unsafe {
        merge::<R, F>(total, None, lanes);
        while left > 0 {
            let run = if terms.run < left { terms.run } else { left };
            merge::<R, F>(part, None, lanes);
            point.term = 0;
            loop {
                compute::<R, F, FMA>(part, point, lanes);
                point.term += 1;
                if point.term == run as i64 {
                    break;
                }
                keep_as_written();
            }
            merge::<R, F>(total, Some(part), lanes);
            (point.run, left) = (point.run + 1, left - run);
        }
    }
}

#[inline(always)]
unsafe fn compute<R: Results, F: Folding, const FMA: bool>(
    to: R::Places,
    mut point: Point<'_>,
    lanes: usize,
) {
    let mut lane = 0;
    while lane < lanes {
        // SAFETY: passed on.
        unsafe { R::compute::<F, FMA>(to, lane, point) };
        point.index += 1;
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
