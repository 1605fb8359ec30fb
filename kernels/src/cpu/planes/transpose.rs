//! Transposes in squares of 16-byte vectors, which every processor has, or of whole cache lines.

use super::copy::{Elements, cover};
#[cfg(target_arch = "x86_64")]
use super::stream::prefetch_lines;
use super::stream::{MOST_PREFETCHED, prefetch};
use super::{Level, Plane, Routine, Strided, baseline};
use std::marker::PhantomData;

/// How far ahead the source is prefetched.
const COLUMNS_AHEAD: usize = 16;

/// `N` elements of `T` fill a vector.
pub(super) struct Transpose<T, const N: usize>(PhantomData<T>);

impl<T: Copy, const N: usize> Routine for Transpose<T, N> {
    #[inline(always)]
    unsafe fn run(plane: &Plane, _level: Level) {
        let mut plane = if plane.to.column < 0 { plane.mirrored() } else { *plane };
        if plane.from.row < 0 {
            plane = plane.transposed().mirrored().transposed();
        }
        let Plane { rows, columns, to, from, .. } = plane;
        #[cfg(target_arch = "x86_64")]
        if _level == Level::Avx512 && size_of::<T>() >= 4 && rows.min(columns) >= 4 * N {
            // SAFETY: each square lies within the plane, and the processor has the level.
            return unsafe {
                cover!(column in columns, 4 * N => {
                    cover!(row in rows, 4 * N => square_of_lines::<T>(to, from, row, column))
                })
            };
        }
        let dense = |len: usize| (len * size_of::<T>()) as i64;
        // How many short runs at the end a whole vector would reach beyond.
        let margin = |len: usize| N.div_ceil(len) - 1;

        // SAFETY: a square lies within the plane, except that a vector may reach from a short run
        // into the next ones. That is done only where those follow with no gap, and they are
        // written afterwards.
        unsafe {
            if rows >= N && columns >= N {
                // The processor cannot guess where such short runs start.
                let fetches = from.column.abs() > 2 * dense(rows)
                    && N * rows * size_of::<T>() <= MOST_PREFETCHED;
                cover!(column in columns, N => {
                    if fetches {
                        for later in column + COLUMNS_AHEAD..column + COLUMNS_AHEAD + N {
                            prefetch(from.at(0, later), rows * size_of::<T>());
                        }
                    }
                    cover!(row in rows, N => Self::square::<N, N>(to, from, row, column, N, N));
                });
            } else if rows < N && from.column == dense(rows) && columns >= N + margin(rows) {
                let safe = columns - margin(rows);
                if rows <= 4 {
                    cover!(column in safe, N => Self::square::<4, N>(to, from, 0, column, rows, N));
                } else {
                    cover!(column in safe, N => Self::square::<N, N>(to, from, 0, column, rows, N));
                }
                Self::rest(&plane, 0, safe);
            } else if columns < N && to.row == dense(columns) && rows >= N + margin(columns) {
                let safe = rows - margin(columns);
                if columns <= 4 {
                    cover!(row in safe, N => Self::square::<N, 4>(to, from, row, 0, N, columns));
                } else {
                    cover!(row in safe, N => Self::square::<N, N>(to, from, row, 0, N, columns));
                }
                Self::rest(&plane, safe, 0);
            } else {
                Self::rest(&plane, 0, 0);
            }
        }
    }
}

impl<T: Copy, const N: usize> Transpose<T, N> {
    /// Loads `columns` vectors and stores `rows`. The constant bounds on those let the compiler
    /// drop the shuffles that a short side does not need.
    #[inline(always)]
    unsafe fn square<const ROWS: usize, const COLUMNS: usize>(
        to: Strided,
        from: Strided,
        row: usize,
        column: usize,
        rows: usize,
        columns: usize,
    ) {
        // SAFETY: the caller vouches for each vector, and any bytes make a `Vector`.
        unsafe {
            let mut vectors: [Vector; N] = std::mem::zeroed();
            for (at, vector) in vectors.iter_mut().enumerate().take(COLUMNS) {
                *vector = from.at::<Vector>(row, column + at.min(columns - 1)).read_unaligned();
            }
            for _ in 0..N.ilog2() {
                let old = vectors;
                for at in 0..N / 2 {
                    [vectors[2 * at], vectors[2 * at + 1]] =
                        zip(size_of::<T>(), old[at], old[at + N / 2]);
                }
            }
            for (at, vector) in vectors.iter().enumerate().take(ROWS) {
                if at < rows {
                    to.at::<Vector>(row + at, column).write_unaligned(*vector);
                }
            }
        }
    }

    /// Copies from this row and column on, element by element.
    #[inline(always)]
    unsafe fn rest(plane: &Plane, row: usize, column: usize) {
        let corner = |side: Strided| side.starting_at(row, column);
        let (rows, columns) = (plane.rows - row, plane.columns - column);
        let rest =
            Plane { rows, columns, to: corner(plane.to), from: corner(plane.from), ..*plane };
        // SAFETY: it is a part of the plane.
        unsafe { baseline::<Elements<T>>()(&rest) }
    }
}

/// Each line is touched once. Rows a power of two apart would evict each other between parts of it.
///
/// # Safety
///
/// The square lies within both sides, `T` has 4 or 8 bytes, and the processor has AVX-512.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
unsafe fn square_of_lines<T>(to: Strided, from: Strided, row: usize, column: usize) {
    use std::arch::x86_64::*;
    let side = super::LINE / size_of::<T>();
    // SAFETY: passed on.
    unsafe {
        let [low, high] = std::mem::transmute::<[[u32; 16]; 2], [__m512i; 2]>(
            const { interleavings(size_of::<T>() / 4) },
        );
        let mut lines = [_mm512_setzero_si512(); 16];
        for (at, line) in lines.iter_mut().enumerate().take(side) {
            *line = _mm512_loadu_si512(from.at(row, column + at));
            prefetch_lines(from.at(row, column + side + at), 1);
        }
        for _ in 0..side.ilog2() {
            let old = lines;
            for at in 0..side / 2 {
                lines[2 * at] = _mm512_permutex2var_epi32(old[at], low, old[at + side / 2]);
                lines[2 * at + 1] = _mm512_permutex2var_epi32(old[at], high, old[at + side / 2]);
            }
        }
        for (at, line) in lines.iter().enumerate().take(side) {
            _mm512_storeu_si512(to.at(row + at, column), *line);
        }
    }
}

/// For each half of two lines: the words that interleave their elements, of so many words each.
#[cfg(target_arch = "x86_64")]
const fn interleavings(words: usize) -> [[u32; 16]; 2] {
    let (mut picks, mut word) = ([[0; 16]; 2], 0);
    while word < 32 && words > 0 {
        let element = word / words;
        picks[word / 16][word % 16] =
            (element % 2 * 16 + element / 2 * words + word % words) as u32;
        word += 1;
    }
    picks
}

#[cfg(target_arch = "x86_64")]
type Vector = std::arch::x86_64::__m128i;
#[cfg(not(target_arch = "x86_64"))]
type Vector = [u8; 16];

/// Interleaves the elements of two vectors.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn zip(size: usize, a: Vector, b: Vector) -> [Vector; 2] {
    use std::arch::x86_64::*;
    // SAFETY: x86-64 always has SSE2.
    unsafe {
        match size {
            1 => [_mm_unpacklo_epi8(a, b), _mm_unpackhi_epi8(a, b)],
            2 => [_mm_unpacklo_epi16(a, b), _mm_unpackhi_epi16(a, b)],
            4 => [_mm_unpacklo_epi32(a, b), _mm_unpackhi_epi32(a, b)],
            _ => [_mm_unpacklo_epi64(a, b), _mm_unpackhi_epi64(a, b)],
        }
    }
}

/// Interleaves the elements of two vectors.
#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn zip(size: usize, a: Vector, b: Vector) -> [Vector; 2] {
    let mut zipped = [[0; 16]; 2];
    for (at, byte) in zipped.as_flattened_mut().iter_mut().enumerate() {
        let element = at / size;
        *byte = [a, b][element % 2][element / 2 * size + at % size];
    }
    zipped
}
