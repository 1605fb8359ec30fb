//! Runs kernels on the CPU.

mod execute;
mod loops;

pub use execute::{OutOfMemory, run};
pub use loops::{Loop, Loops};
