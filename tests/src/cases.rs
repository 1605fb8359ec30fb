//! Repeatable inputs for the tests of streaming.

use tensor_fn::prelude::*;

/// Values in [0.5, 2.5), different for each salt.
pub fn wave(shape: &[usize], salt: usize) -> Tensor<f32> {
    Tensor::from_fn(shape, |i| 0.5 + ((i * 7919 + salt * 104_729) % 2003) as f32 / 1001.5)
}

/// The budget that a refusal names.
pub fn smallest_budget(refusal: &tensor_fn::Error) -> usize {
    assert_eq!(refusal.kind(), tensor_fn::ErrorKind::Budget, "{refusal}");
    let message = refusal.to_string();
    let (_, rest) = message.split_once("would do is ").expect("it names a budget");
    rest.split(' ').next().and_then(|number| number.parse().ok()).expect("a number follows")
}

/// Seeded random shapes, broadcasts, layouts and budgets.
pub struct Cases(pub u64);

impl Cases {
    /// A number below `end`.
    pub fn below(&mut self, end: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) as usize % end
    }

    /// One to four axes, and a few thousand elements at most.
    pub fn shape(&mut self) -> Vec<usize> {
        let rank = 1 + self.below(4);
        (0..rank).map(|_| 1 + self.below([6000, 90, 20, 10][rank - 1])).collect()
    }

    /// From a few elements to a few thousand.
    pub fn budget(&mut self) -> usize {
        (512 << self.below(6)) + self.below(500)
    }

    /// An operand that broadcasts to `shape`: dense, transposed, reversed, strided or stretched.
    pub fn operand(&mut self, shape: &[usize], salt: usize) -> Tensor<f32> {
        let dropped = self.below(2) * self.below(shape.len());
        let kept = shape[dropped..].iter().map(|&size| if self.below(4) == 0 { 1 } else { size });
        let mut sizes: Vec<usize> = kept.collect();
        match self.below(6) {
            0 => {
                let last = sizes.len() - 1;
                sizes.swap(0, last);
                wave(&sizes, salt).transpose(0, -1)
            }
            1 => wave(&sizes, salt).slice(Step(.., -1)),
            2 => {
                sizes[0] *= 2;
                wave(&sizes, salt).slice(Step(.., 2))
            }
            3 => wave(&sizes, salt).broadcast_to(shape),
            _ => wave(&sizes, salt),
        }
    }
}
