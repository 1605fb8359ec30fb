//! Runs kernels on the CPU.

mod loops;

pub use loops::{Loop, Loops};
