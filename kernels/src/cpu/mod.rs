//! Runs kernels on the CPU.

mod execute;
mod lane;
pub mod library;
mod loops;
mod maths;
pub mod simd;

pub use execute::{OutOfMemory, run};
pub use lane::{Lane, Stored, cast, convert, convert_gradient};
pub use loops::{Loop, Loops, Point, ScalarBody};
