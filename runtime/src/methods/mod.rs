//! Operators and methods that compute. Each is a formula, so there is one engine.

mod broadcast;
mod functions;
mod gather;
mod matmul;
mod operand;
mod operators;
mod order;
mod random;
mod reduce;
mod softmax;
mod spaced;

pub use operand::OperandFor;
pub use order::TensorMethods;

use crate::backend::{Join, Site};
use crate::shape::MAX_RANK;
use crate::tensor::RawTensor;
use crate::{DType, Element, Result, Tensor};
use tensor_fn_kernels::Dims;

/// The device type of a result whose operands are on `A` and `B`.
type Joined<A, B> = <<A as Join<B>>::Out as Site>::Known;

/// Stops the build on arithmetic with `bool`. A bound could do that in `cargo check`, but would
/// also shut out code that is generic over [`Element`].
fn need_numbers<T: Element>() {
    const {
        let is_bool = matches!(T::DTYPE, DType::Bool);
        assert!(!is_bool, "`bool` has no arithmetic: convert it with `cast` first");
    }
}

/// The tensor with all axes after `axis` merged into one, so that a formula can reach any axis as
/// the last but one, and gives a row-major result.
fn around_axis<T: Element>(tensor: &RawTensor, axis: usize) -> Result<Tensor<T>> {
    let (kept, merged) = tensor.shape().split_at(axis + 1);
    let mut shape = Dims::from_slice(kept);
    if shape.len() == MAX_RANK {
        // That leaves no room for another axis, unless two leading ones merge too.
        let first = shape.remove(0);
        shape[0] *= first;
    }
    shape.push(merged.iter().product());
    tensor.reshaped(&shape).map(Tensor::from_raw)
}
