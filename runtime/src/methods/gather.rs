//! Picking elements by position along one axis.

use super::{Joined, around_axis};
use crate::Integer;
use crate::backend::{Join, Placement};
use crate::error::or_panic;
use crate::shape::AxisOf;
use crate::tensor::RawTensor;
use crate::{Element, Error, ErrorKind, Result, Shape, Tensor, try_tensor_fn};
use tensor_fn_kernels::Number;

/// The part of `tensor` that `index` covers, whole along `axis`.
fn covered(tensor: &RawTensor, axis: usize, index: &[usize]) -> Result<RawTensor> {
    let shape = tensor.shape();
    let others = || (0..shape.len()).filter(move |&other| other != axis);
    if index.len() != shape.len() || others().any(|other| index[other] > shape[other]) {
        let message = format!(
            "`gather` cannot pick from shape {shape:?} by an index of shape {index:?}: the \
             index needs as many axes, none of them longer except axis {axis}"
        );
        return Err(Error::new(ErrorKind::Shape, message));
    }
    if others().all(|other| index[other] == shape[other]) {
        return Ok(tensor.clone());
    }
    let region: Vec<_> =
        (0..shape.len()).map(|at| 0..if at == axis { shape[at] } else { index[at] }).collect();
    tensor.view(|layout| Ok(layout.region(&region)))
}

fn gather<T: Element, I: Integer>(
    tensor: &RawTensor,
    axis: isize,
    positions: &RawTensor,
) -> Result<RawTensor> {
    let axis = tensor.axis("gather", axis)?;
    let x = around_axis::<T>(&covered(tensor, axis, positions.shape())?, axis)?;
    let index = around_axis::<I>(positions, axis)?;
    let size = tensor.shape()[axis] as i64;
    let picked = try_tensor_fn! {
        let given[.., j, p] = index[.., j, p] as i64;
        picked[.., j, p] = x[.., given[.., j, p] + if index[.., j, p] < 0 { {size} } else { 0 }, p];
    };
    match picked {
        Ok(picked) => picked.raw.reshaped(positions.shape()),
        // The formula's message would speak of the merged axes and the shifted position.
        Err(error) if error.kind() == ErrorKind::Position => {
            let least = index.min().item();
            let is_low =
                matches!(least.to_number(), Number::Int(least) if least < -i128::from(size));
            let position = if is_low { least } else { index.max().item() };
            let message = format!(
                "`gather`: position {position} is out of range for axis {axis} of shape {:?}",
                tensor.shape()
            );
            Err(Error::new(ErrorKind::Position, message))
        }
        Err(error) => Err(error),
    }
}

impl<T: Element, S: Shape, D: Placement> Tensor<T, S, D> {
    /// For each place in `index`, the element at that place, except that along `axis` it is at the
    /// position which `index` holds. A negative position counts from the end.
    ///
    /// The result has the index's shape, which has as many axes as the tensor's, and is no longer
    /// along the others.
    ///
    /// ```
    /// use tensor_fn::prelude::*;
    ///
    /// let x = tensor![[1, 2, 3], [4, 5, 6]];
    /// assert_eq!(x.gather(1, &tensor![[0, 2], [1, -1]]).to_vec(), [1, 3, 5, 6]);
    /// ```
    #[track_caller]
    pub fn gather<I: Integer, IndexS, IndexD>(
        &self,
        axis: impl AxisOf<S>,
        index: &Tensor<I, IndexS, IndexD>,
    ) -> Tensor<T, IndexS, Joined<D, IndexD>>
    where
        D: Join<IndexD>,
    {
        Tensor::from_raw(or_panic(gather::<T, I>(&self.raw, axis.axis_number(), &index.raw)))
    }
}
