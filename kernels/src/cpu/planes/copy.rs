//! Copies between layouts. They see only the size of an element.

use super::transpose::Transpose;
use super::{Compiled, LINE, Level, Plane, Routine, baseline, by_size, vectorised};
use std::marker::PhantomData;

/// How the two sides of a copy lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::cpu) enum Pattern {
    /// Both are contiguous along a row.
    Rows,
    /// Each contiguous row of `to` repeats one value.
    Splat,
    /// Both are contiguous along a row, in opposite directions.
    Reverse,
    /// `to` is contiguous along a row, and takes every second element of `from`.
    EverySecond,
    /// `to` is contiguous along a row and `from` along a column, in either direction.
    Transpose,
    /// Anything else.
    Strided,
}

impl Pattern {
    pub fn routine(self, size: usize) -> Compiled {
        match self {
            Self::Rows => vectorised::<CopyRows>(),
            Self::Splat => by_size!(size, T, N in LINE => vectorised::<Splat<T, N>>()),
            Self::Reverse => by_size!(size, T => vectorised::<Reverse<T>>()),
            Self::EverySecond => by_size!(size, T => vectorised::<EverySecond<T>>()),
            Self::Transpose => by_size!(size, T, N in 16 => vectorised::<Transpose<T, N>>()),
            Self::Strided => by_size!(size, T => baseline::<Elements<T>>()),
        }
    }
}

/// Covers `len` with pieces of `width`, the last of which may overlap the one before.
macro_rules! cover {
    ($start:ident in $len:expr, $width:expr => $piece:expr) => {{
        let (mut $start, last) = (0, $len - $width);
        while $start < last {
            $piece;
            $start += $width;
        }
        $start = last;
        $piece
    }};
}
pub(super) use cover;

/// The same for pieces of `BYTES`, the widest that fit. Unless that is a line, two suffice.
#[inline(always)]
fn cover_row<const BYTES: usize>(len: usize, width: usize, mut piece: impl FnMut(usize)) {
    if BYTES == LINE {
        return cover!(start in len, width => piece(start));
    }
    piece(0);
    piece(len - width);
}

/// Evaluates an expression with `$width` as the widest move, up to a line, that fits in `$bytes`.
macro_rules! by_width {
    ($bytes:expr, $width:ident => $value:expr) => {
        by_width!($bytes, $width => $value; 64 32 16 8 4 2 1)
    };
    ($bytes:expr, $width:ident => $value:expr; $($least:literal)*) => {
        match $bytes {
            $($least.. => {
                const $width: usize = $least;
                $value
            })*
            0 => {}
        }
    };
}

struct CopyRows;

impl Routine for CopyRows {
    #[inline(always)]
    unsafe fn run(plane: &Plane, _: Level) {
        let Plane { rows, columns, to, from, .. } =
            if plane.to.column < 0 { plane.mirrored() } else { *plane };
        let bytes = columns * to.column as usize;
        by_width!(bytes, WIDTH => for row in 0..rows {
            let (to, from) = (to.at::<u8>(row, 0), from.at::<u8>(row, 0));
            // SAFETY: each piece lies within the row.
            cover_row::<WIDTH>(bytes, WIDTH, #[inline(always)] |at| unsafe { to.add(at).copy_from_nonoverlapping(from.add(at), WIDTH) });
        });
    }
}

struct Splat<T, const N: usize>(PhantomData<T>);

impl<T: Copy, const N: usize> Routine for Splat<T, N> {
    #[inline(always)]
    unsafe fn run(plane: &Plane, _: Level) {
        let Plane { rows, columns, to, from, .. } =
            if plane.to.column < 0 { plane.mirrored() } else { *plane };
        let bytes = columns * size_of::<T>();
        by_width!(bytes, WIDTH => for row in 0..rows {
            // SAFETY: `from` has one element a row. Each piece lies within the row of `to`, and
            // starts at an element, since `WIDTH` is a multiple of an element's size.
            unsafe {
                let line = [*from.at::<T>(row, 0); N];
                let (to, from) = (to.at::<u8>(row, 0), line.as_ptr().cast::<u8>());
                cover_row::<WIDTH>(bytes, WIDTH, #[inline(always)] |at| to.add(at).copy_from_nonoverlapping(from, WIDTH));
            }
        });
    }
}

struct Reverse<T>(PhantomData<T>);

impl<T: Copy> Routine for Reverse<T> {
    #[inline(always)]
    unsafe fn run(plane: &Plane, _: Level) {
        let Plane { rows, columns, to, from, .. } =
            if plane.to.column < 0 { plane.mirrored() } else { *plane };
        by_width!(columns * size_of::<T>(), WIDTH => for row in 0..rows {
            let (to, from) = (to.at::<T>(row, 0), from.at::<T>(row, 0));
            let lanes = WIDTH / size_of::<T>();
            // SAFETY: each piece lies within the row, which runs downwards in `from`.
            cover_row::<WIDTH>(columns, lanes, #[inline(always)] |at| unsafe { strided_piece::<T, WIDTH, -1>(to.add(at), from.sub(at)) });
        });
    }
}

/// Reads the whole piece before it writes, which lets it be loads, a shuffle and a store.
#[inline(always)]
unsafe fn strided_piece<T: Copy, const BYTES: usize, const STEP: isize>(
    to: *mut T,
    from: *const T,
) {
    let lanes = BYTES / size_of::<T>();
    let mut piece = std::mem::MaybeUninit::<[u64; LINE / 8]>::uninit();
    let piece = piece.as_mut_ptr().cast::<T>();
    // SAFETY: the caller gives `lanes` elements on each side, and they fit in a line.
    unsafe {
        for lane in 0..lanes {
            piece.add(lane).write(*from.offset(STEP * lane as isize));
        }
        to.copy_from_nonoverlapping(piece, lanes);
    }
}

struct EverySecond<T>(PhantomData<T>);

impl<T: Copy> Routine for EverySecond<T> {
    #[inline(always)]
    unsafe fn run(&Plane { rows, columns, to, from, .. }: &Plane, _: Level) {
        by_width!(columns * size_of::<T>(), WIDTH => for row in 0..rows {
            let (to, from) = (to.at::<T>(row, 0), from.at::<T>(row, 0));
            // SAFETY: each piece lies within the row.
            cover_row::<WIDTH>(columns, WIDTH / size_of::<T>(), #[inline(always)] |at| unsafe { strided_piece::<T, WIDTH, 2>(to.add(at), from.add(2 * at)) });
        });
    }
}

pub(super) struct Elements<T>(PhantomData<T>);

impl<T: Copy> Routine for Elements<T> {
    #[inline(always)]
    unsafe fn run(plane: &Plane, _: Level) {
        let is_narrow = plane.columns < plane.rows.min(16);
        let Plane { rows, columns, to, from, .. } =
            if is_narrow { plane.transposed() } else { *plane };
        for row in 0..rows {
            for column in 0..columns {
                // SAFETY: these are the plane's elements.
                unsafe { to.at::<T>(row, column).write(*from.at(row, column)) };
            }
        }
    }
}
