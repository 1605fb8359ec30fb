//! Batcher's bitonic sort, with AVX-512. It makes more comparisons than the other ways, but eight
//! at a time and with no branch.
//!
//! Ranks go down the vectors first and across the lanes last, so few of its rounds need a shuffle.

use crate::cpu::simd::{Level, at_level};
use std::arch::x86_64::*;
use std::ops::RangeInclusive;

const LANES: usize = 8;
/// A longer list leaves the first-level cache, and the number of rounds grows too.
const LENGTHS: RangeInclusive<usize> = 2 * LANES..=4096;

type Vector = [u64; LANES];

/// Sorts a list, if it and the processor suit, and tells whether it did.
pub(super) fn sort(list: &mut Vec<u64>) -> bool {
    let (len, padded) = (list.len(), list.len().next_power_of_two());
    if Level::current() < Level::Avx512 || !LENGTHS.contains(&len) {
        return false;
    }
    list.resize(2 * padded + LANES, u64::MAX);
    let (sorted, room) = list.split_at_mut(padded);
    // Each vector gets a cache line to itself.
    let start = room.as_ptr().align_offset(size_of::<Vector>());
    let room = &mut room[start..][..padded];
    room.copy_from_slice(sorted);
    let vectors = room.as_chunks_mut().0;
    // SAFETY: the processor has the level.
    unsafe { sort_down_and_across(vectors) };
    for (lane, run) in sorted.chunks_exact_mut(vectors.len()).enumerate() {
        run.iter_mut().zip(&*vectors).for_each(|(place, vector)| *place = vector[lane]);
    }
    list.truncate(len);
    true
}

at_level!(
    Avx512,
    /// There are at least two vectors, and their number is a power of two.
    fn sort_down_and_across(vectors: &mut [Vector]) {
        // SAFETY: both types are any 64 bytes.
        let load = |from: &Vector| unsafe { std::mem::transmute::<Vector, __m512i>(*from) };
        // SAFETY: as above.
        let stored = |vector| unsafe { std::mem::transmute::<__m512i, Vector>(vector) };
        let ordered = |a, b| (_mm512_min_epu64(a, b), _mm512_max_epu64(a, b));
        let exchange = |a: &mut Vector, b: &mut Vector| {
            let (low, high) = ordered(load(a), load(b));
            (*a, *b) = (stored(low), stored(high));
        };
        // Sorts each run of `len` vectors whose lanes rise and then fall, two rounds at a time.
        let merge = |vectors: &mut [Vector], mut len: usize| {
            while len >= 4 {
                for run in vectors.chunks_exact_mut(len) {
                    let (first, second) = run.split_at_mut(len / 2);
                    let ((a, b), (c, d)) =
                        (first.split_at_mut(len / 4), second.split_at_mut(len / 4));
                    for ((a, b), (c, d)) in a.iter_mut().zip(b).zip(c.iter_mut().zip(d)) {
                        let (ac, bd) = (ordered(load(a), load(c)), ordered(load(b), load(d)));
                        let (low, high) = (ordered(ac.0, bd.0), ordered(ac.1, bd.1));
                        (*a, *b, *c, *d) =
                            (stored(low.0), stored(low.1), stored(high.0), stored(high.1));
                    }
                }
                len /= 4;
            }
            if len == 2 {
                vectors.as_chunks_mut().0.iter_mut().for_each(|[a, b]| exchange(a, b));
            }
        };
        let count = vectors.len();
        for len in (1..=count.ilog2()).map(|level| 1 << level) {
            for run in vectors.chunks_exact_mut(len) {
                let (first, second) = run.split_at_mut(len / 2);
                first.iter_mut().zip(second.iter_mut().rev()).for_each(|(a, b)| exchange(a, b));
            }
            merge(vectors, len / 2);
        }

        let partners = |bits: u64| load(&[0, 1, 2, 3, 4, 5, 6, 7].map(|lane| lane ^ bits));
        // The lanes whose numbers have the first, the second and the third bit.
        const UPPER: [u8; 3] = [0b1010_1010, 0b1100_1100, 0b1111_0000];
        for (level, upper) in UPPER.into_iter().enumerate() {
            let (mirror, (first, second)) =
                (partners((2 << level) - 1), vectors.split_at_mut(count / 2));
            for (a, b) in first.iter_mut().zip(second.iter_mut().rev()) {
                let (low, high) = ordered(load(a), _mm512_permutexvar_epi64(mirror, load(b)));
                *a = stored(_mm512_mask_blend_epi64(upper, low, high));
                *b = stored(_mm512_permutexvar_epi64(
                    mirror,
                    _mm512_mask_blend_epi64(upper, high, low),
                ));
            }
            for bit in (0..level).rev() {
                let across = partners(1 << bit);
                for vector in vectors.iter_mut() {
                    let (low, high) =
                        ordered(load(vector), _mm512_permutexvar_epi64(across, load(vector)));
                    *vector = stored(_mm512_mask_blend_epi64(UPPER[bit], low, high));
                }
            }
            merge(vectors, count);
        }
    }
);
