//! Softmax along any axis.

use super::around_axis;
use crate::error::or_panic;
use crate::shape::AxisOf;
use crate::tensor::RawTensor;
use crate::{Float, Placement, Result, Shape, Tensor, try_tensor_fn};

// The shift by the maximum keeps `exp` finite. It cancels, so its gradient is left out.

fn softmax<T: Float>(x: &Tensor<T>) -> Result<Tensor<T>> {
    try_tensor_fn! {
        let top[.., p] = max(|k| detach(x[.., k, p]));
        let total[.., p] = sum(|k| exp(x[.., k, p] - top[.., p]));
        y[.., k, p] = exp(x[.., k, p] - top[.., p]) / total[.., p];
    }
}

fn log_softmax<T: Float>(x: &Tensor<T>) -> Result<Tensor<T>> {
    try_tensor_fn! {
        let top[.., p] = max(|k| detach(x[.., k, p]));
        let total[.., p] = sum(|k| exp(x[.., k, p] - top[.., p]));
        y[.., k, p] = x[.., k, p] - top[.., p] - ln(total[.., p]);
    }
}

fn normalise<T: Float>(
    tensor: &RawTensor,
    call: &str,
    axis: isize,
    formula: fn(&Tensor<T>) -> Result<Tensor<T>>,
) -> Result<RawTensor> {
    let x = around_axis(tensor, tensor.axis(call, axis)?)?;
    // An empty axis has no maximum, and there is nothing to compute.
    let y = if x.is_empty() { x } else { formula(&x)? };
    y.raw.reshaped(tensor.shape())
}

impl<T: Float, S: Shape, D: Placement> Tensor<T, S, D> {
    /// `exp(x)`, divided by its sum along one axis, free of overflow.
    ///
    /// ```
    /// use tensor_fn::prelude::*;
    ///
    /// assert_eq!(tensor![[1000.0f32, 1000.0]].softmax(-1).to_vec(), [0.5, 0.5]);
    /// ```
    #[track_caller]
    pub fn softmax(&self, axis: impl AxisOf<S>) -> Self {
        Self::from_raw(or_panic(normalise(&self.raw, "softmax", axis.axis_number(), softmax::<T>)))
    }

    /// The logarithm of [`softmax`](Self::softmax), also where that rounds to 0.
    #[doc = example!("assert_eq!(tensor![0.0f32, -1e3].log_softmax(0).to_vec(), [0.0, -1e3]);")]
    #[track_caller]
    pub fn log_softmax(&self, axis: impl AxisOf<S>) -> Self {
        Self::from_raw(or_panic(normalise(
            &self.raw,
            "log_softmax",
            axis.axis_number(),
            log_softmax::<T>,
        )))
    }
}
