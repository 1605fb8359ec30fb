//! Each thread's sequence of random words.

use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};
use tensor_fn_kernels::cpu::library::random_bits;

/// A place in a sequence of random 64-bit words.
#[derive(Clone, Copy)]
pub(crate) struct Sequence {
    pub key: u64,
    pub start: u64,
}

thread_local! {
    static NEXT: Cell<Sequence> = Cell::new(Sequence { key: RandomState::new().hash_one(()), start: 0 });
}

/// Seeds the random numbers that the calling thread draws from now on, in tensors and in formulas.
///
/// Their values depend on neither the device, but for rounding, nor the number of threads. A thread
/// that is never seeded gets different values in each run. The generator, Philox4x32-10, is not
/// for secrets.
///
/// ```
/// use tensor_fn::prelude::*;
///
/// tensor_fn::seed(7);
/// let first = Tensor::<f32>::randn([100]);
/// tensor_fn::seed(7);
/// assert_eq!(Tensor::<f32>::randn([100]), first);
/// ```
pub fn seed(seed: u64) {
    NEXT.set(Sequence { key: seed, start: 0 });
}

impl Sequence {
    /// Makes the calling thread go on from here.
    pub(crate) fn resume(self) {
        NEXT.set(self);
    }

    /// Reserves the calling thread's next words.
    pub(crate) fn take(words: u64) -> Self {
        let first = NEXT.get();
        NEXT.set(Self { start: first.start.wrapping_add(words), ..first });
        first
    }
}

/// The key of one call's random numbers: a whole number of 53 bits. It is a float since a plan serves
/// every value of one, on every device.
pub fn draw_key() -> f64 {
    Sequence::take(2);
    last_key()
}

/// The key that this thread has just drawn.
pub(crate) fn last_key() -> f64 {
    let Sequence { key, start } = NEXT.get();
    (random_bits(key, start.wrapping_sub(2)) >> 11) as f64
}
