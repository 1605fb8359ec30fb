//! Broadcasting as a view, and the sum that is its gradient.

use crate::element::with_float;
use crate::error::or_panic;
use crate::shape::{BroadcastTo, IntoShape, element_count};
use crate::storage::Array;
use crate::tensor::RawTensor;
use crate::{Element, Error, ErrorKind, Result, Shape, Tensor, try_tensor_fn};
use tensor_fn_kernels::Dims;

pub(super) fn broadcast(tensor: &RawTensor, shape: &[usize], const_axes: u8) -> Result<RawTensor> {
    element_count(shape, tensor.dtype)?;
    let old = tensor.layout.shape.clone();
    let Some(layout) = tensor.layout.broadcast(shape, const_axes) else {
        let message = format!(
            "cannot broadcast shape {old:?} to {shape:?}: aligned from the right, each size must be \
             the new one or 1, and a `Const` axis never stretches"
        );
        return Err(Error::new(ErrorKind::Shape, message));
    };
    let backward = move |_, gradient: &Array| summed_to(gradient, &old);
    Ok(RawTensor::derived(tensor.with_layout(layout), &[tensor], backward))
}

/// The gradient of a tensor of `shape`, from that of its broadcast. A sum of halves stays in `f32`.
fn summed_to(gradient: &Array, shape: &[usize]) -> Result<Array> {
    let (from, added) = (gradient.shape(), gradient.shape().len() - shape.len());
    let is_kept = |&axis: &usize| axis >= added && shape[axis - added] == from[axis];
    let (mut order, summed): (Dims, Dims) = (0..from.len()).partition(is_kept);
    if summed.is_empty() {
        return Ok(gradient.clone());
    }
    let mut sizes: Dims = order.iter().map(|&axis| from[axis]).collect();
    sizes.push(summed.iter().map(|&axis| from[axis]).product());
    order.extend(summed);
    let rows = gradient.with_layout(gradient.layout.permuted(&order)).reshaped(&sizes)?;
    fn sum_rows<T: Element, Wide: Element>(rows: Array) -> Result<Array> {
        let gradient = Tensor::<T>::from_raw(rows);
        Ok(try_tensor_fn!(total[..] = sum(|k| detach(gradient[.., k]) as Wide))?.raw.array)
    }
    with_float!(rows.dtype, sum_rows(rows))?.reshaped(shape)
}

impl<T: Element, S: Shape, D> Tensor<T, S, D> {
    /// Stretches axes of size 1 and adds leading ones, with no copy.
    #[doc = example!("assert_eq!(tensor![1, 2].broadcast_to([2, 2]).to_vec(), [1, 2, 1, 2]);")]
    #[track_caller]
    pub fn broadcast_to<New: IntoShape>(&self, shape: New) -> Tensor<T, New::Shape, D>
    where
        S: BroadcastTo<New::Shape>,
    {
        Tensor::from_raw(or_panic(broadcast(&self.raw, &shape.into_sizes(), S::CONST_AXES)))
    }
}
