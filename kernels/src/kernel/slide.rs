//! The values of a pivot that one set of loops serves.

use crate::program::TensorId;

/// A range of a plain integer's values, over which sizes and offsets change in proportion to it.
#[derive(Clone, Copy, Debug)]
pub struct Slide {
    /// The integer.
    pub operand: TensorId,
    /// Its first value, one near the middle and its last. The formula is planned for each.
    pub samples: [i64; 3],
}

impl Slide {
    /// What a number gains for each step of the integer, if it has these values at the samples.
    pub fn slope(&self, values: [i64; 3]) -> Option<i64> {
        let steps = |at: usize| self.samples[at] - self.samples[0];
        let slope = values[2].checked_sub(values[0])? / steps(2);
        [1, 2].iter().all(|&at| values[0] + slope * steps(at) == values[at]).then_some(slope)
    }
}
