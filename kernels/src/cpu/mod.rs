//! Runs kernels on the CPU.

mod execute;
mod lane;
pub mod library;
mod loops;
mod maths;
mod parallel;
mod pinned;
mod planes;
mod product;
mod repack;
mod scatter;
pub mod simd;
mod sliding;
mod sort;
mod stages;
mod strategy;
mod strided;
mod strips;
mod symmetry;
mod temporary;
mod tiles;

pub use execute::{Memo, Prepared, interleaved, run};
pub use lane::{Lane, Stored, cast, convert, convert_gradient};
pub use loops::{
    Converted, Folding, Greatest, Least, Loop, Loops, Point, Results, ScalarBody, Terms, Total,
    Track, Unfolded,
};
#[cfg(feature = "wgsl")]
pub(crate) use maths::{Coefficients, STIRLING};
pub use temporary::OutOfMemory;

#[cfg(test)]
mod tests;
