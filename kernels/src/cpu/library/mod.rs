//! Loops of one step, compiled once, here. None has a uniform input.

mod functions;
mod glue;
mod philox;

pub use functions::loops;
pub use glue::{at_most, convert, function, is_ragged, keep, mask, within};
pub use philox::random_bits;
