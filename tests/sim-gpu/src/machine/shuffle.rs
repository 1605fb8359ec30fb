//! The seeded order in which blocks and warps run.

pub struct Shuffler(pub u64);

impl Shuffler {
    /// A number below `bound`, from a linear congruential generator's high bits.
    fn below(&mut self, bound: u64) -> u64 {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        ((u128::from(self.0) * u128::from(bound)) >> 64) as u64
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in 1..items.len() {
            items.swap(last, self.below(last as u64 + 1) as usize);
        }
    }

    /// `0..count` from a random start with a random stride, which needs no table for a large grid.
    pub fn permutation(&mut self, count: u64) -> impl Iterator<Item = u64> + use<> {
        let mut stride = self.below(count);
        while gcd(stride, count) != 1 {
            stride += 1;
        }
        let next = move |&index: &u64| Some((index + stride) % count);
        std::iter::successors(Some(self.below(count)), next).take(count as usize)
    }
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
