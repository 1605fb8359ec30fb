//! Rewrites of one kernel into several. Each exists once, for every device and for chunks; those
//! decide when it pays.

mod gather;
mod parts;
mod pieces;
mod piecewise;
mod split;
mod stage;

pub use parts::PART_TABLES;
pub use split::Split;
