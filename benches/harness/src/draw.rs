//! Random inputs.

use std::ops::Range;

use half::bf16;

use crate::{Array, Dtype};

pub(crate) const POSITIVE: Range<f32> = 0.5..1.5;
pub(crate) const SIGNED: Range<f32> = -1.0..1.0;
pub(crate) const SMALL: Range<f32> = -0.1..0.1;
pub(crate) const WIDE: Range<f32> = -3.0..3.0;

/// A linear congruential generator, so that every machine draws the same inputs.
pub(crate) struct Uniform {
    state: u64,
}

impl Default for Uniform {
    fn default() -> Self {
        Self { state: 1 }
    }
}

impl Uniform {
    pub fn array(&mut self, dtype: Dtype, shape: &[usize], range: Range<f32>) -> Array {
        let draw = |_| {
            self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1);
            let fraction = (self.state >> 40) as f32 / (1 << 24) as f32;
            let value = range.start + (range.end - range.start) * fraction;
            match dtype {
                Dtype::Float32 | Dtype::Float64 | Dtype::Complex128 => value,
                Dtype::Bfloat16 => bf16::from_f32(value).to_f32(),
                Dtype::Uint8 | Dtype::Int8 | Dtype::Int32 | Dtype::Uint32 | Dtype::Int64 => {
                    value.floor().min(range.end - 1.0)
                }
            }
        };
        let data = (0..shape.iter().product()).map(draw).collect();
        Array { dtype, shape: shape.to_vec(), data }
    }

    pub fn floats(&mut self, shape: &[usize], range: Range<f32>) -> Array {
        self.array(Dtype::Float32, shape, range)
    }

    pub fn doubles(&mut self, shape: &[usize], range: Range<f32>) -> Array {
        self.array(Dtype::Float64, shape, range)
    }

    pub fn halves(&mut self, shape: &[usize], range: Range<f32>) -> Array {
        self.array(Dtype::Bfloat16, shape, range)
    }

    pub fn each<const N: usize>(&mut self, shape: &[usize], ranges: [Range<f32>; N]) -> Vec<Array> {
        ranges.map(|range| self.floats(shape, range)).into()
    }

    pub fn positions(&mut self, count: usize, end: usize) -> Array {
        self.array(Dtype::Int32, &[count], 0.0..end as f32)
    }
}
