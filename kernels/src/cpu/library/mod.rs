//! Loops of one step, compiled once, here. None has a uniform input.

mod functions;
mod glue;
mod philox;

pub use functions::loops;
pub use glue::{convert, function};
#[cfg(test)]
pub(super) use philox::random_bits;
