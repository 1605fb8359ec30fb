//! Runs kernels on the CPU.

mod execute;
mod lane;
pub mod library;
mod loops;
mod maths;
mod parallel;
mod planes;
mod product;
mod repack;
mod scatter;
pub mod simd;
mod stages;
mod strided;
mod temporary;
mod tiles;

pub use execute::{Memo, run, run_again, try_scatter};
pub use lane::{Lane, Stored, cast, convert, convert_gradient};
pub use loops::{Loop, Loops, Point, ScalarBody};
pub use temporary::OutOfMemory;

#[cfg(test)]
mod tests;
