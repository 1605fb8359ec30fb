//! What tensor-fn's macro and its library both speak. Use it through the `tensor-fn` crate: nothing
//! here is a stable interface.
//!
//! The macro turns a formula into a [`program::Program`], and embeds that as [`codec::Text`]. The
//! library reads it back, and plans kernels from it. [`Op`] is the one table of element-wise
//! operations, and [`REDUCTIONS`] that of reductions.

pub mod body;
pub mod codec;
mod dtype;
mod influence;
pub mod joint;
mod number;
mod ops;
pub mod program;
mod query;
mod reductions;
mod verify;

pub use dtype::{DType, Family, HasDType, Variant};
pub use number::{Number, NumberBytes};
pub use ops::{Domain, Implementation, Op, OpRow};
pub use query::{constant, lone_index, values, values_mut};
pub use reductions::{ComponentRow, Merge, REDUCTIONS, ReductionRow, Widening};
pub use verify::Needs;
