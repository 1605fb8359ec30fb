//! Factors of 16 bits, of which one instruction multiplies and adds two in each lane: `bf16`s, and
//! bytes that have been widened.

use super::vectors::{Factor, Vector, entry_points};
use super::{LONGEST_RUN, Matrices, Multiply, patch::Patch};
use crate::cpu::simd::{Level, at_level};
use std::arch::is_x86_feature_detected as has;
use std::arch::x86_64::*;
use std::mem::transmute;

/// The routine for pairs of `bf16`s or of `i16`s, if the processor has instructions for them.
pub(super) fn routine(is_float: bool) -> Option<Multiply> {
    match (is_float, Level::current()) {
        (true, Level::Avx512) if has!("avx512bf16") => Some(Halves::multiply),
        (false, Level::Avx512) if has!("avx512vnni") => Some(Dotted::multiply),
        (false, Level::Avx512 | Level::Avx2) => Some(Added::multiply),
        _ => None,
    }
}

/// Two neighbouring terms of a factor, whose products add up to a `T`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Pair<T>([u16; 2], std::marker::PhantomData<T>);

impl<T: Copy> Factor for Pair<T> {
    type Total = T;

    #[inline(always)]
    fn is_zero(self) -> bool {
        self.0 == [0; 2]
    }

    #[inline(always)]
    fn is_finite(self) -> bool {
        size_of::<T>() == size_of::<i64>()
            || self.0.iter().fold(true, |all, half| all & (half & 0x7f80 != 0x7f80))
    }

    fn is_negative_zero(self) -> bool {
        unreachable!("pairs have no mask")
    }

    fn total(_: impl Iterator<Item = [Self; 2]>, _: Option<T>) -> T {
        unreachable!("pairs have no mask")
    }
}

macro_rules! vectors {
    ($($name:ident($vector:ty, $plain:ty): $total:ty, $level:ident,
        |$sum:ident, $left:ident, $right:ident| $step:expr, $deliver:expr;)*) => {$(
        #[derive(Clone, Copy)]
        struct $name($vector);

        #[allow(clippy::missing_transmute_annotations, clippy::useless_transmute)]
        impl Vector for $name {
            type Factor = Pair<$total>;
            const ABREAST: usize = <$plain>::ABREAST;

            #[inline(always)]
            unsafe fn zero() -> Self {
                // SAFETY: any bits make a vector.
                unsafe { std::mem::zeroed() }
            }

            #[inline(always)]
            unsafe fn load(from: *const Self::Factor, lanes: usize) -> Self {
                // SAFETY: passed on. The load needs no alignment, and any bits make a vector.
                unsafe { Self(transmute(<$plain>::load(from.cast(), lanes))) }
            }

            #[inline(always)]
            unsafe fn spread(from: *const Self::Factor) -> Self {
                // SAFETY: as above.
                unsafe { transmute([from.cast::<u32>().read_unaligned(); <$plain>::LANES]) }
            }

            #[inline(always)]
            unsafe fn plus_product(self, left: Self, right: Self) -> Self {
                let ($sum, $left, $right) = (self.0, left.0, right.0);
                // SAFETY: passed on.
                Self(unsafe { $step })
            }

            #[inline(always)]
            unsafe fn has_nan(self) -> bool {
                false
            }

            #[inline(always)]
            unsafe fn deliver(self, to: *mut $total, lanes: usize, adds: bool) {
                // SAFETY: passed on.
                unsafe { $deliver(transmute(self.0), to, lanes, adds) }
            }

            entry_points!($level);
        }
    )*};
}

vectors! {
    Halves(__m512, __m512): f32, Avx512Bf16, |sum, a, b| _mm512_dpbf16_ps(sum, transmute(a), transmute(b)), __m512::deliver;
    Dotted(__m512i, __m512): i64, Avx512Vnni, |sum, a, b| _mm512_dpwssd_epi32(sum, a, b), widen::<16>;
    Added(__m256i, __m256): i64, Avx2, |sum, a, b| _mm256_add_epi32(sum, _mm256_madd_epi16(a, b)), widen::<8>;
}

/// The products of bytes in one run are too few to overflow 32 bits.
///
/// # Safety
///
/// As for [`Vector::deliver`].
#[inline(always)]
unsafe fn widen<const N: usize>(totals: [i32; N], to: *mut i64, lanes: usize, adds: bool) {
    for (lane, total) in totals.into_iter().enumerate().take(lanes) {
        // SAFETY: passed on.
        unsafe {
            to.add(lane).write(if adds { *to.add(lane) } else { 0 }.wrapping_add(total.into()))
        };
    }
}

at_level!(
    Avx512Bf16,
    /// A matrix of `bf16`s by one column, with the lanes along the terms. Both are contiguous that way.
    ///
    /// # Safety
    ///
    /// As for [`Multiply`], and the processor has the instructions.
    pub(super) unsafe fn by_one_column(
        &Matrices { rows, depth, spread, vectors, out, adds, .. }: &Matrices,
    ) {
        /// So many rows share each vector of the column, and hide the latency of each other's sums.
        const ABREAST: usize = 8;
        for first in (0..rows).step_by(ABREAST) {
            let starts: [*const Pair<f32>; ABREAST] =
                std::array::from_fn(|at| spread.at(rows.min(first + at + 1) - 1, 0) as _);
            for run in (0..depth).step_by(LONGEST_RUN * Halves::LANES) {
                // SAFETY: passed on. A last group that lacks rows reads the last row again.
                unsafe {
                    let mut totals = [Halves::zero(); ABREAST];
                    for term in (run..depth).step_by(Halves::LANES).take(LONGEST_RUN) {
                        let lanes = Halves::LANES.min(depth - term);
                        let column = Halves::load(vectors.at::<Pair<f32>>(0, 0).add(term), lanes);
                        for (total, start) in totals.iter_mut().zip(starts) {
                            *total =
                                total.plus_product(Halves::load(start.add(term), lanes), column);
                        }
                    }
                    for (row, total) in (first..rows).zip(totals) {
                        let to = out.at::<f32>(row, 0);
                        to.write(
                            _mm512_reduce_add_ps(total.0) + if adds || run > 0 { *to } else { 0.0 },
                        );
                    }
                }
            }
        }
    }
);
