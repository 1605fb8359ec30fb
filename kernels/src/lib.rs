//! What tensor-fn's formulas are built from. Use it through the `tensor-fn` crate: nothing here is
//! a stable interface.
//!
//! The macro describes a formula as a [`program::Program`]. Given sizes, the planner turns that
//! into [`kernel::Kernel`]s, which [`cpu`] runs and [`gpu`] writes source for.

pub mod chunk;
pub mod cpu;
pub mod gpu;
pub mod kernel;
pub mod plan;
pub mod transform;

pub use ir::{DType, HasDType, Merge, Number, NumberBytes, Op, Variant, body, program};
pub use tensor_fn_ir as ir;

/// Sizes or strides, one for each axis.
pub type Dims<T = usize> = smallvec::SmallVec<[T; 4]>;

/// A stable sort of axes or the like. The key is `dyn`, as each copy of a sort adds to every build.
pub fn sort_axes(axes: &mut [usize], key: &dyn Fn(usize) -> i128) {
    axes.sort_by_key(|&axis| key(axis));
}
