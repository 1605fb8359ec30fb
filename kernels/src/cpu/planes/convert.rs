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
