//! What only the wgpu back end has. Run it under `tests/with-vulkan`, with `--include-ignored`.

mod accuracy;
mod doubles;
mod limits;
mod specials;
mod translation;

use tensor_fn::prelude::*;

fn gpu() -> Device {
    Device::wgpu(0).unwrap()
}

fn uploaded<T: Element>(values: &[T]) -> Tensor<T> {
    Tensor::from_fn([values.len()].as_slice(), |at| values[at]).to(&gpu()).unwrap()
}

/// Repeatable bits, by SplitMix64.
fn bits(seed: usize) -> u64 {
    let mixed = (seed as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mixed = (mixed ^ mixed >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ mixed >> 31
}

/// How many arguments each function is tried on.
fn samples() -> usize {
    std::env::var("ULP_SAMPLES").map_or(20_000, |count| count.parse().unwrap())
}
