//! The vectors that folds work on. Loops over arrays of lanes will not do where speed matters:
//! LLVM may vectorise them across the rows instead, with gathers, and be ten times slower.

use crate::cpu::Lane;

/// A reduction on one type.
pub(super) trait TypedMerge {
    type Element: Lane;

    fn merge(a: Self::Element, b: Self::Element) -> Self::Element;
}

/// Some elements side by side. Its methods need the SIMD level that it belongs to.
pub(super) trait Vector<M: TypedMerge>: Copy {
    const LANES: usize = size_of::<Self>() / size_of::<M::Element>();

    /// Merges lane by lane.
    unsafe fn merge(self, other: Self) -> Self;

    /// Takes the bits of `other` where those of `mask` are set.
    unsafe fn blend(self, other: Self, mask: Self) -> Self;

    /// Merges the lanes, as a tree.
    unsafe fn total(self) -> M::Element;
}

impl<M: TypedMerge<Element = T>, T: Lane, const N: usize> Vector<M> for [T; N] {
    #[inline(always)]
    unsafe fn merge(mut self, other: Self) -> Self {
        for lane in 0..N {
            self[lane] = M::merge(self[lane], other[lane]);
        }
        self
    }

    #[inline(always)]
    unsafe fn blend(mut self, other: Self, mask: Self) -> Self {
        for lane in 0..N {
            self[lane] = T::select(mask[lane] != T::from_i64(0), other[lane], self[lane]);
        }
        self
    }

    #[inline(always)]
    unsafe fn total(mut self) -> T {
        let mut width = N;
        while width > 1 {
            width /= 2;
            for lane in 0..width {
                self[lane] = M::merge(self[lane], self[lane + width]);
            }
        }
        self[0]
    }
}

/// Defines each reduction, with its AVX2 and its AVX-512 form if it has them.
macro_rules! merges {
    ($($name:ident $type:ident $op:ident $(, $avx2:expr, $avx512:expr)?;)*) => {$(
        pub(super) struct $name;

        impl TypedMerge for $name {
            type Element = $type;

            #[inline(always)]
            fn merge(a: $type, b: $type) -> $type {
                Lane::$op(a, b)
            }
        }

        $(
            #[cfg(target_arch = "x86_64")]
            #[allow(clippy::missing_transmute_annotations, clippy::useless_transmute)]
            impl x86::Wide for $name {
                #[inline(always)]
                unsafe fn avx2(a: __m256i, b: __m256i) -> __m256i {
                    // SAFETY: the caller has the level, and any bits make a vector.
                    unsafe { transmute($avx2(transmute(a), transmute(b))) }
                }

                #[inline(always)]
                unsafe fn avx512(a: __m512i, b: __m512i) -> __m512i {
                    // SAFETY: as above.
                    unsafe { transmute($avx512(transmute(a), transmute(b))) }
                }
            }
        )?
    )*};
}

#[cfg(target_arch = "x86_64")]
use {std::arch::x86_64::*, std::mem::transmute, x86::*};

merges! {
    SumF32 f32 add, _mm256_add_ps, _mm512_add_ps;
    SumF64 f64 add, _mm256_add_pd, _mm512_add_pd;
    Sum8 u8 add, _mm256_add_epi8, _mm512_add_epi8;
    Sum16 u16 add, _mm256_add_epi16, _mm512_add_epi16;
    Sum32 u32 add, _mm256_add_epi32, _mm512_add_epi32;
    Sum64 u64 add, _mm256_add_epi64, _mm512_add_epi64;
    ProdF32 f32 mul, _mm256_mul_ps, _mm512_mul_ps;
    ProdF64 f64 mul, _mm256_mul_pd, _mm512_mul_pd;
    Prod8 u8 mul;
    Prod16 u16 mul;
    Prod32 u32 mul;
    Prod64 u64 mul;
    MaxF32 f32 max, max_f32x8, max_f32x16;
    MaxF64 f64 max, max_f64x4, max_f64x8;
    MaxI8 i8 max, _mm256_max_epi8, _mm512_max_epi8;
    MaxI16 i16 max, _mm256_max_epi16, _mm512_max_epi16;
    MaxI32 i32 max, _mm256_max_epi32, _mm512_max_epi32;
    MaxI64 i64 max, extreme_64x4::<true, 0>, _mm512_max_epi64;
    MaxU8 u8 max, _mm256_max_epu8, _mm512_max_epu8;
    MaxU16 u16 max, _mm256_max_epu16, _mm512_max_epu16;
    MaxU32 u32 max, _mm256_max_epu32, _mm512_max_epu32;
    MaxU64 u64 max, extreme_64x4::<true, { i64::MIN }>, _mm512_max_epu64;
    MinF32 f32 min, min_f32x8, min_f32x16;
    MinF64 f64 min, min_f64x4, min_f64x8;
    MinI8 i8 min, _mm256_min_epi8, _mm512_min_epi8;
    MinI16 i16 min, _mm256_min_epi16, _mm512_min_epi16;
    MinI32 i32 min, _mm256_min_epi32, _mm512_min_epi32;
    MinI64 i64 min, extreme_64x4::<false, 0>, _mm512_min_epi64;
    MinU8 u8 min, _mm256_min_epu8, _mm512_min_epu8;
    MinU16 u16 min, _mm256_min_epu16, _mm512_min_epu16;
    MinU32 u32 min, _mm256_min_epu32, _mm512_min_epu32;
    MinU64 u64 min, extreme_64x4::<false, { i64::MIN }>, _mm512_min_epu64;
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use super::{TypedMerge, Vector};
    use std::arch::x86_64::*;

    /// A reduction that has an instruction, or a few, at each level above the baseline.
    pub trait Wide {
        unsafe fn avx2(a: __m256i, b: __m256i) -> __m256i;
        unsafe fn avx512(a: __m512i, b: __m512i) -> __m512i;
    }

    /// The instructions give their second argument if either is NaN, so only the first needs a
    /// test. That is `b`, the new value: a test of the total would lengthen the chain of merges.
    macro_rules! passing_nan {
        ($($name:ident($a:ident, $b:ident: $vector:ty) = $value:expr;)*) => {$(
            #[inline(always)]
            pub unsafe fn $name($a: $vector, $b: $vector) -> $vector {
                // SAFETY: the caller has the level.
                unsafe { $value }
            }
        )*};
    }

    passing_nan! {
        max_f32x8(a, b: __m256) = _mm256_or_ps(_mm256_max_ps(b, a), _mm256_cmp_ps(b, b, _CMP_UNORD_Q));
        min_f32x8(a, b: __m256) = _mm256_or_ps(_mm256_min_ps(b, a), _mm256_cmp_ps(b, b, _CMP_UNORD_Q));
        max_f64x4(a, b: __m256d) = _mm256_or_pd(_mm256_max_pd(b, a), _mm256_cmp_pd(b, b, _CMP_UNORD_Q));
        min_f64x4(a, b: __m256d) = _mm256_or_pd(_mm256_min_pd(b, a), _mm256_cmp_pd(b, b, _CMP_UNORD_Q));
        max_f32x16(a, b: __m512) = _mm512_mask_max_ps(b, _mm512_cmpord_ps_mask(b, b), b, a);
        min_f32x16(a, b: __m512) = _mm512_mask_min_ps(b, _mm512_cmpord_ps_mask(b, b), b, a);
        max_f64x8(a, b: __m512d) = _mm512_mask_max_pd(b, _mm512_cmpord_pd_mask(b, b), b, a);
        min_f64x8(a, b: __m512d) = _mm512_mask_min_pd(b, _mm512_cmpord_pd_mask(b, b), b, a);
    }

    /// AVX2 compares only signed numbers, so unsigned ones have their top bit flipped first.
    #[inline(always)]
    pub unsafe fn extreme_64x4<const MAX: bool, const FLIP: i64>(
        a: __m256i,
        b: __m256i,
    ) -> __m256i {
        // SAFETY: the caller has the level.
        unsafe {
            let flip = _mm256_set1_epi64x(FLIP);
            let is_greater =
                _mm256_cmpgt_epi64(_mm256_xor_si256(a, flip), _mm256_xor_si256(b, flip));
            if MAX {
                _mm256_blendv_epi8(b, a, is_greater)
            } else {
                _mm256_blendv_epi8(a, b, is_greater)
            }
        }
    }

    impl<M: TypedMerge + Wide> Vector<M> for __m256i {
        #[inline(always)]
        unsafe fn merge(self, other: Self) -> Self {
            // SAFETY: the caller has the level.
            unsafe { M::avx2(self, other) }
        }

        #[inline(always)]
        unsafe fn blend(self, other: Self, mask: Self) -> Self {
            // SAFETY: the caller has the level.
            unsafe { _mm256_blendv_epi8(self, other, mask) }
        }

        #[inline(always)]
        unsafe fn total(self) -> M::Element {
            let size = size_of::<M::Element>();
            // SAFETY: the caller has the level, and a vector starts with an element.
            unsafe {
                let mut lanes = M::avx2(self, _mm256_permute4x64_epi64::<0b01_00_11_10>(self));
                lanes = M::avx2(lanes, _mm256_bsrli_epi128::<8>(lanes));
                if size <= 4 {
                    lanes = M::avx2(lanes, _mm256_bsrli_epi128::<4>(lanes));
                }
                if size <= 2 {
                    lanes = M::avx2(lanes, _mm256_bsrli_epi128::<2>(lanes));
                }
                if size == 1 {
                    lanes = M::avx2(lanes, _mm256_bsrli_epi128::<1>(lanes));
                }
                std::mem::transmute_copy(&lanes)
            }
        }
    }

    impl<M: TypedMerge + Wide> Vector<M> for __m512i {
        #[inline(always)]
        unsafe fn merge(self, other: Self) -> Self {
            // SAFETY: the caller has the level.
            unsafe { M::avx512(self, other) }
        }

        #[inline(always)]
        unsafe fn blend(self, other: Self, mask: Self) -> Self {
            // SAFETY: the caller has the level.
            unsafe {
                _mm512_or_si512(_mm512_and_si512(mask, other), _mm512_andnot_si512(mask, self))
            }
        }

        #[inline(always)]
        unsafe fn total(self) -> M::Element {
            // SAFETY: the caller has the level, which includes AVX2.
            unsafe {
                let half =
                    M::avx2(_mm512_castsi512_si256(self), _mm512_extracti64x4_epi64::<1>(self));
                Vector::<M>::total(half)
            }
        }
    }
}
