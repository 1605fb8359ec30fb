//! The elements and the vectors that products work on.

use super::Matrices;
use super::patch::Patch;
use crate::cpu::simd::{BASELINE_HAS_FMA, Level, at_level};

/// What one lane multiplies in one step.
pub(super) trait Factor: Copy {
    type Total: Copy;

    fn is_zero(self) -> bool;
    fn is_negative_zero(self) -> bool;
    fn is_finite(self) -> bool;
    /// The sum of some products with the bits that a vector would give, added to an old result.
    fn total(terms: impl Iterator<Item = [Self; 2]>, old: Option<Self::Total>) -> Self::Total;
}

/// Some factors or totals side by side. Its methods need the SIMD level that it belongs to, and
/// the memory that they name.
pub(super) trait Vector: Copy {
    type Factor: Factor;
    const LANES: usize = size_of::<Self>() / size_of::<Self::Factor>();
    /// How many of them a row of a patch has.
    const ABREAST: usize;

    unsafe fn zero() -> Self;
    /// The first `lanes`, and zeros.
    unsafe fn load(from: *const Self::Factor, lanes: usize) -> Self;
    unsafe fn spread(from: *const Self::Factor) -> Self;
    unsafe fn plus_product(self, left: Self, right: Self) -> Self;
    unsafe fn has_nan(self) -> bool;
    /// Stores the first `lanes`, or adds them to what is there.
    unsafe fn deliver(self, to: *mut <Self::Factor as Factor>::Total, lanes: usize, adds: bool);

    /// [`Matrices::multiply`], compiled for its level.
    unsafe fn multiply(matrices: &Matrices);
    /// The same for [`Patch::in_registers`].
    unsafe fn patch<const ROWS: usize, const WIDTH: usize>(patch: &Patch) -> bool;
}

/// The last two methods of a [`Vector`].
macro_rules! entry_points {
    ($level:ident) => {
        at_level!(
            $level,
            unsafe fn multiply(matrices: &Matrices) {
                // SAFETY: passed on.
                unsafe { matrices.multiply::<Self>() }
            }
        );

        at_level!(
            $level,
            #[inline(never)]
            unsafe fn patch<const ROWS: usize, const WIDTH: usize>(patch: &Patch) -> bool {
                // SAFETY: passed on.
                unsafe { patch.in_registers::<Self, ROWS, WIDTH>() }
            }
        );
    };
}

#[cfg(target_arch = "x86_64")]
pub(super) use entry_points;

macro_rules! floats {
    ($($float:ty: $lanes:literal),*) => {$(
        impl Factor for $float {
            type Total = Self;

            #[inline(always)]
            fn is_zero(self) -> bool {
                self == 0.0
            }

            fn is_negative_zero(self) -> bool {
                self == 0.0 && self.is_sign_negative()
            }

            #[inline(always)]
            fn is_finite(self) -> bool {
                Self::is_finite(self)
            }

            fn total(terms: impl Iterator<Item = [Self; 2]>, old: Option<Self>) -> Self {
                let is_fused = BASELINE_HAS_FMA || Level::current() > Level::Baseline;
                let total = terms.fold(0.0, |total, [a, b]| if is_fused { a.mul_add(b, total) } else { a * b + total });
                old.map_or(total, |old| old + total)
            }
        }

        impl Vector for [$float; $lanes] {
            type Factor = $float;
            const ABREAST: usize = if cfg!(target_arch = "aarch64") { 4 } else { 2 };

            #[inline(always)]
            unsafe fn zero() -> Self {
                [0.0; $lanes]
            }

            #[inline(always)]
            unsafe fn load(from: *const $float, lanes: usize) -> Self {
                // SAFETY: passed on.
                unsafe {
                    match lanes {
                        $lanes => *from.cast(),
                        _ => std::array::from_fn(|lane| if lane < lanes { *from.add(lane) } else { 0.0 }),
                    }
                }
            }

            #[inline(always)]
            unsafe fn spread(from: *const $float) -> Self {
                // SAFETY: passed on.
                [unsafe { *from }; $lanes]
            }

            #[inline(always)]
            unsafe fn plus_product(mut self, a: Self, b: Self) -> Self {
                for lane in 0..$lanes {
                    let total = self[lane];
                    self[lane] = if BASELINE_HAS_FMA { a[lane].mul_add(b[lane], total) } else { a[lane] * b[lane] + total };
                }
                self
            }

            #[inline(always)]
            unsafe fn has_nan(self) -> bool {
                self.iter().fold(false, |found, lane| found | lane.is_nan())
            }

            #[inline(always)]
            unsafe fn deliver(mut self, to: *mut $float, lanes: usize, adds: bool) {
                // SAFETY: passed on.
                unsafe {
                    if adds {
                        self.iter_mut().zip(Self::load(to, lanes)).for_each(|(total, old)| *total += old);
                    }
                    to.copy_from_nonoverlapping(self.as_ptr(), lanes);
                }
            }

            entry_points!(Baseline);
        }
    )*};
}

floats!(f32: 4, f64: 2);

#[cfg(target_arch = "x86_64")]
mod x86 {
    use super::*;
    use std::arch::x86_64::*;

    /// A vector read from here has as many of its first bytes set as it starts before the second half.
    static MASKS: [[u8; 32]; 2] = [[u8::MAX; 32], [0; 32]];

    #[inline(always)]
    fn first_bytes(count: usize) -> __m256i {
        // SAFETY: the slice has a vector's bytes, and any make one.
        unsafe {
            MASKS.as_flattened()[32 - count..][..32].as_ptr().cast::<__m256i>().read_unaligned()
        }
    }

    macro_rules! vectors {
        ($($vector:ty: $float:ty, $level:ident, $abreast:literal, $splat:ident, $fma:ident, $add:ident,
            $load:ident, $store:ident, |$at:ident, $lanes:ident, $it:ident| $load_part:expr, $store_part:expr, $nans:expr;)*) => {$(
            impl Vector for $vector {
                type Factor = $float;
                const ABREAST: usize = $abreast;

                #[inline(always)]
                unsafe fn zero() -> Self {
                    // SAFETY: passed on.
                    unsafe { $splat(0.0) }
                }

                #[inline(always)]
                unsafe fn load($at: *const $float, $lanes: usize) -> Self {
                    // SAFETY: passed on.
                    unsafe { if $lanes == Self::LANES { $load($at) } else { $load_part } }
                }

                #[inline(always)]
                unsafe fn spread(from: *const $float) -> Self {
                    // SAFETY: passed on.
                    unsafe { $splat(*from) }
                }

                #[inline(always)]
                unsafe fn plus_product(self, left: Self, right: Self) -> Self {
                    // SAFETY: passed on.
                    unsafe { $fma(left, right, self) }
                }

                #[inline(always)]
                unsafe fn has_nan(self) -> bool {
                    let $it = self;
                    // SAFETY: passed on.
                    unsafe { $nans != 0 }
                }

                #[inline(always)]
                unsafe fn deliver(self, $at: *mut $float, $lanes: usize, adds: bool) {
                    // SAFETY: passed on.
                    unsafe {
                        let $it = if adds { $add(Self::load($at, $lanes), self) } else { self };
                        if $lanes == Self::LANES { $store($at, $it) } else { $store_part }
                    }
                }

                entry_points!($level);
            }
        )*};
    }

    vectors! {
        __m256: f32, Avx2, 2, _mm256_set1_ps, _mm256_fmadd_ps, _mm256_add_ps, _mm256_loadu_ps, _mm256_storeu_ps,
            |at, lanes, it| _mm256_maskload_ps(at, first_bytes(4 * lanes)),
            _mm256_maskstore_ps(at, first_bytes(4 * lanes), it),
            _mm256_movemask_ps(_mm256_cmp_ps(it, it, _CMP_UNORD_Q));
        __m256d: f64, Avx2, 2, _mm256_set1_pd, _mm256_fmadd_pd, _mm256_add_pd, _mm256_loadu_pd, _mm256_storeu_pd,
            |at, lanes, it| _mm256_maskload_pd(at, first_bytes(8 * lanes)),
            _mm256_maskstore_pd(at, first_bytes(8 * lanes), it),
            _mm256_movemask_pd(_mm256_cmp_pd(it, it, _CMP_UNORD_Q));
        __m512: f32, Avx512, 4, _mm512_set1_ps, _mm512_fmadd_ps, _mm512_add_ps, _mm512_loadu_ps, _mm512_storeu_ps,
            |at, lanes, it| _mm512_maskz_loadu_ps(!(!0 << lanes), at),
            _mm512_mask_storeu_ps(at, !(!0 << lanes), it),
            _mm512_cmpunord_ps_mask(it, it);
        __m512d: f64, Avx512, 4, _mm512_set1_pd, _mm512_fmadd_pd, _mm512_add_pd, _mm512_loadu_pd, _mm512_storeu_pd,
            |at, lanes, it| _mm512_maskz_loadu_pd(!(!0 << lanes), at),
            _mm512_mask_storeu_pd(at, !(!0 << lanes), it),
            _mm512_cmpunord_pd_mask(it, it);
    }
}
