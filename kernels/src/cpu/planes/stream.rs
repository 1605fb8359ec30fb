//! Traffic to and from main memory: stores that bypass the cache, and prefetches.

use super::{Compiled, LINE};

/// Whether this target has stores that bypass the cache.
pub(in crate::cpu) const CAN_STREAM: bool = cfg!(target_arch = "x86_64");

/// Copies contiguous rows without first reading the lines that it overwrites. Call [`fence`]
/// before anything reads them.
pub(in crate::cpu) fn store() -> Compiled {
    #[cfg(target_arch = "x86_64")]
    return super::vectorised::<x86::Store>();
    #[cfg(not(target_arch = "x86_64"))]
    return super::copy::Pattern::Rows.routine(1);
}

/// Orders this thread's streamed stores before its later ones.
pub(in crate::cpu) fn fence() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: x86-64 always has SSE.
    unsafe {
        std::arch::x86_64::_mm_sfence();
    }
}

/// Processors drop prefetches beyond about this many bytes at a time.
pub(in crate::cpu) const MOST_PREFETCHED: usize = 4096;

/// Asks for some bytes, which need not exist.
#[inline(always)]
pub(in crate::cpu) fn prefetch(start: *const u8, bytes: usize) {
    prefetch_lines(start, (start.addr() % LINE + bytes).div_ceil(LINE));
}

#[inline(always)]
pub(in crate::cpu) fn prefetch_lines(start: *const u8, lines: usize) {
    for line in 0..lines {
        let _line = start.wrapping_add(line * LINE).cast::<i8>();
        #[cfg(target_arch = "x86_64")]
        // SAFETY: x86-64 always has SSE, and a prefetch never faults.
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_line);
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use super::super::{LINE, Level, Plane, Routine};
    use std::arch::x86_64::*;

    pub struct Store;

    impl Routine for Store {
        #[inline(always)]
        unsafe fn run(plane: &Plane, level: Level) {
            let Plane { rows, columns, to, from, .. } = *plane;
            let bytes = columns * to.column as usize;
            for row in 0..rows {
                let (to, from) = (to.at::<u8>(row, 0), from.at::<u8>(row, 0));
                let head = (to.addr().wrapping_neg() % LINE).min(bytes);
                let tail = bytes - (bytes - head) % LINE;
                // SAFETY: the three parts make up the row, and the lines are aligned in `to`.
                unsafe {
                    part_of_line(to, from, head, rows == 1);
                    for at in (head..tail).step_by(LINE) {
                        line(to.add(at), from.add(at), level);
                    }
                    part_of_line(to.add(tail), from.add(tail), bytes - tail, rows == 1);
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn line(to: *mut u8, from: *const u8, level: Level) {
        // SAFETY: the caller gives a line on each side, `to` aligned, and the processor's level.
        unsafe {
            match level {
                Level::Avx512 => _mm512_stream_si512(to.cast(), _mm512_loadu_si512(from.cast())),
                Level::Avx2 => {
                    for at in [0, 32] {
                        let vector = _mm256_loadu_si256(from.add(at).cast());
                        _mm256_stream_si256(to.add(at).cast(), vector);
                    }
                }
                Level::Baseline => {
                    for at in [0, 16, 32, 48] {
                        _mm_stream_si128(to.add(at).cast(), _mm_loadu_si128(from.add(at).cast()));
                    }
                }
            }
        }
    }

    /// Streams too if the next tile will complete the line, which then is never read.
    #[inline(always)]
    unsafe fn part_of_line(to: *mut u8, from: *const u8, bytes: usize, is_soon_whole: bool) {
        // SAFETY: the caller gives `bytes` on each side.
        unsafe {
            if is_soon_whole && (to.addr() | bytes).is_multiple_of(4) {
                for at in (0..bytes).step_by(4) {
                    _mm_stream_si32(to.add(at).cast(), from.add(at).cast::<i32>().read_unaligned());
                }
            } else {
                to.copy_from_nonoverlapping(from, bytes);
            }
        }
    }
}
