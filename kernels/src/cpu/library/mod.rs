//! Loops of one step, compiled once, here. None has a uniform input.

mod functions;
mod glue;
mod philox;

pub use functions::loops;
pub use glue::{at_most, convert, equal, function, is_ragged, keep, mask, round_to_bf16, within};
pub use philox::random_bits;
