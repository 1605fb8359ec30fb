//! `f16` and `bf16`. The conversions of the `half` crate branch, so loops over them stay scalar.

use super::{Lane, Stored, primitives};
use half::{bf16, f16};

/// The difference of the exponent biases of `f32` and `f16`, in an `f32`'s exponent field.
const REBIAS: u32 = (127 - 15) << 23;
/// The least normal `f16`, as the bits of an `f32`.
const LEAST_NORMAL: u32 = REBIAS + (1 << 23);

impl Stored for f16 {
    type Compute = f32;

    #[inline(always)]
    fn to_lane(stored: Self) -> f32 {
        let bits = u32::from(stored.to_bits());
        let shifted = (bits & 0x7fff) << 13;
        let exponent = bits & 0x7c00;
        let normal = shifted + u32::select(exponent == 0x7c00, 2 * REBIAS, REBIAS);
        let subnormal = f32::from_bits(shifted + LEAST_NORMAL) - f32::from_bits(LEAST_NORMAL);
        let magnitude = u32::select(exponent == 0, subnormal.to_bits(), normal);
        f32::from_bits(magnitude | (bits & 0x8000) << 16)
    }

    #[inline(always)]
    fn from_lane(lane: f32) -> Self {
        let magnitude = lane.abs().to_bits();
        let normal = shift_rounding(magnitude.wrapping_sub(REBIAS), 13);
        // The last bit of 0.5 is worth the least subnormal, so the sum does the rounding.
        let subnormal = (lane.abs() + 0.5).to_bits().wrapping_sub(0.5f32.to_bits());
        let finite = u32::select(magnitude < LEAST_NORMAL, subnormal, Lane::min(normal, 0x7c00));
        let unsigned = u32::select(lane.is_nan(), 0x7e00, finite);
        Self::from_bits((unsigned | lane.to_bits() >> 16 & 0x8000) as u16)
    }

    #[inline(always)]
    fn cast_from_lane<L: Lane>(lane: L) -> Self {
        Self::from_lane(L::round_to_odd(lane))
    }
}

impl Stored for bf16 {
    type Compute = f32;

    primitives! {
        to_lane(stored) -> f32 = f32::from_bits(u32::from(stored.to_bits()) << 16);
        from_lane(lane: f32) = {
            let bits = lane.to_bits();
            let quiet = bits >> 16 | 0x40;
            Self::from_bits(u32::select(lane.is_nan(), quiet, shift_rounding(bits, 16)) as u16)
        };
    }

    #[inline(always)]
    fn cast_from_lane<L: Lane>(lane: L) -> Self {
        Self::from_lane(L::round_to_odd(lane))
    }
}

/// `bits >> count`, rounded with ties to even.
#[inline(always)]
fn shift_rounding(bits: u32, count: u32) -> u32 {
    bits.wrapping_add((1 << (count - 1)) - 1 + (bits >> count & 1)) >> count
}
