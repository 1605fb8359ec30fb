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

struct Widen<H>(PhantomData<H>);

impl<H: Stored<Compute = f32>> Routine for Widen<H> {
    #[inline(always)]
    unsafe fn run(plane: &Plane, _level: Level) {
        // SAFETY: the plane holds these types, and F16C comes with every level above the baseline.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            if H::DTYPE == DType::F16 && _level > Level::Baseline && plane.columns >= 8 {
                use std::arch::x86_64::*;
                return by_eights(
                    plane,
                    #[inline(always)]
                    |to, from| {
                        _mm256_storeu_ps(to.cast(), _mm256_cvtph_ps(_mm_loadu_si128(from.cast())));
                    },
                );
            }
            plane.map(|_, half| H::to_lane(half));
        }
    }
}

struct Narrow<H>(PhantomData<H>);

impl<H: Stored<Compute = f32>> Routine for Narrow<H> {
    #[inline(always)]
    unsafe fn run(plane: &Plane, _level: Level) {
        // SAFETY: as for `Widen`.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            if H::DTYPE == DType::F16 && _level > Level::Baseline && plane.columns >= 8 {
                use std::arch::x86_64::*;
                return by_eights(
                    plane,
                    #[inline(always)]
                    |to, from| {
                        let floats = _mm256_loadu_ps(from.cast());
                        _mm_storeu_si128(
                            to.cast(),
                            _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(floats),
                        );
                    },
                );
            }
            plane.map(|_, float| H::from_lane(float));
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn by_eights(plane: &Plane, convert: impl Fn(*mut u8, *mut u8)) {
    let Plane { rows, columns, to, from, .. } = *plane;
    for row in 0..rows {
        super::copy::cover(
            columns,
            8,
            #[inline(always)]
            |column| convert(to.at(row, column), from.at(row, column)),
        );
    }
}
