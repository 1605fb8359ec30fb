//! What tensor-fn's formulas are built from. Use it through the `tensor-fn` crate: nothing here is
//! a stable interface.
//!
//! The macro describes a formula as a [`program::Program`]. Given sizes, the planner turns that
//! into [`kernel::Kernel`]s, which [`cpu`] runs and [`cuda`] writes source for.

pub mod chunk;
pub mod cpu;
pub mod cuda;
mod dtype;
pub mod kernel;
mod number;
mod op;
pub mod plan;
pub mod program;

pub use dtype::DType;
pub use number::{Number, NumberBytes};
pub use op::{Op, Reduction};

/// Sizes or strides, one for each axis.
pub type Dims<T = usize> = smallvec::SmallVec<[T; 4]>;
