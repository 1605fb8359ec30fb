//! Between the halves in memory and the `f32` that they are computed in.

use super::{Compiled, Level, Plane, Routine, vectorised};
use crate::DType;
use crate::cpu::Stored;
use half::{bf16, f16};
use std::marker::PhantomData;

/// From this half to `f32`. Both sides are contiguous along a row.
pub(in crate::cpu) fn widen(half: DType) -> Compiled {
    if half == DType::F16 { vectorised::<Widen<f16>>() } else { vectorised::<Widen<bf16>>() }
}

/// From `f32` to this half. Both sides are contiguous along a row.
pub(in crate::cpu) fn narrow(half: DType) -> Compiled {
    if half == DType::F16 { vectorised::<Narrow<f16>>() } else { vectorised::<Narrow<bf16>>() }
}

/// Converts a plane of halves `$half` by `$scalar`, or with F16C by `$eight`, which takes eight.
macro_rules! conversion {
    ($name:ident, $half:ident, $scalar:expr, |$to:ident, $from:ident| $eight:expr) => {
        struct $name<H>(PhantomData<H>);

        impl<$half: Stored<Compute = f32>> Routine for $name<$half> {
            #[inline(always)]
            unsafe fn run(plane: &Plane, _level: Level) {
                // SAFETY: the plane holds these types, and each level above the baseline has F16C.
                unsafe {
                    #[cfg(target_arch = "x86_64")]
                    if $half::DTYPE == DType::F16 && _level > Level::Baseline && plane.columns >= 8 {
                        use std::arch::x86_64::*;
                        let plane = *plane;
                        for row in 0..plane.rows {
                            super::copy::cover!(column in plane.columns, 8 => {
                                let ($to, $from) = (plane.to.at(row, column), plane.from.at(row, column));
                                $eight
                            });
                        }
                        return;
                    }
                    plane.map(|_, value| $scalar(value));
                }
            }
        }
    };
}

conversion!(Widen, H, H::to_lane, |to, from| {
    _mm256_storeu_ps(to, _mm256_cvtph_ps(_mm_loadu_si128(from)))
});
conversion!(Narrow, H, H::from_lane, |to, from| {
    _mm_storeu_si128(to, _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(_mm256_loadu_ps(from)))
});

/// From bytes of this type to `i16`.
pub(in crate::cpu) fn widen_bytes(dtype: DType) -> Compiled {
    if dtype == DType::I8 { vectorised::<WidenBytes<i8>>() } else { vectorised::<WidenBytes<u8>>() }
}

struct WidenBytes<T>(PhantomData<T>);

impl<T: Copy + Into<i16>> Routine for WidenBytes<T> {
    #[inline(always)]
    unsafe fn run(plane: &Plane, _: Level) {
        // SAFETY: the plane holds these types.
        unsafe { plane.map(|_, byte: T| -> i16 { byte.into() }) }
    }
}

/// Interleaves each two contiguous rows of 16-bit elements into one. Their number is even.
pub(in crate::cpu) fn pair_rows() -> Compiled {
    vectorised::<PairRows>()
}

struct PairRows;

impl Routine for PairRows {
    #[inline(always)]
    unsafe fn run(plane: &Plane, _: Level) {
        use std::slice::{from_raw_parts, from_raw_parts_mut};
        let Plane { rows, columns, to, from, .. } = *plane;
        for row in 0..rows / 2 {
            // SAFETY: these are the plane's rows, and `to` is scratch, which is initialised.
            let (pairs, [first, second]) = unsafe {
                (
                    from_raw_parts_mut(to.at::<u32>(row, 0), columns),
                    [0, 1].map(|at| from_raw_parts(from.at::<u16>(2 * row + at, 0), columns)),
                )
            };
            for ((pair, &first), &second) in pairs.iter_mut().zip(first).zip(second) {
                *pair = u32::from(first) | u32::from(second) << 16;
            }
        }
    }
}
