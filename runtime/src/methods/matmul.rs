//! The matrix product.

use super::{Joined, need_numbers};
use crate::backend::{Join, Placement};
use crate::error::or_panic;
use crate::shape::MatMul;
use crate::tensor::RawTensor;
use crate::{Element, Error, ErrorKind, Result, Shape, Tensor, try_tensor_fn};

/// Refuses shapes that have no product. A bit of `const_axes` is as in [`Shape`].
fn check([left, right]: [&[usize]; 2], const_axes: [u8; 2]) -> Result<()> {
    let refuse = |reason: &str| {
        let message = format!("`matmul` cannot multiply {left:?} by {right:?}: {reason}");
        Err(Error::new(ErrorKind::Shape, message))
    };
    let (Some(columns), Some(rows)) = (left.last(), right.get(right.len().saturating_sub(2)))
    else {
        return refuse("each needs at least one axis; to scale, use `*`");
    };
    if columns != rows {
        return refuse(&format!("the left has {columns} columns, but the right has {rows} rows"));
    }
    for (from_end, (&a, &b)) in left.iter().rev().zip(right.iter().rev()).enumerate().skip(2) {
        let stretches = |size, const_axes| size == 1 && u64::from(const_axes) >> from_end & 1 == 0;
        if a != b && !stretches(a, const_axes[0]) && !stretches(b, const_axes[1]) {
            return refuse(&format!("the batch sizes {a} and {b} do not broadcast"));
        }
    }
    Ok(())
}

/// Integers widen before they are multiplied, or each term would wrap in the narrow type.
fn widened<T: Element, Wide: Element>(left: &Tensor<T>, right: &Tensor<T>) -> Result<RawTensor> {
    let product = try_tensor_fn! {
        product[.., i, j] = sum(|k| left[.., i, k] as Wide * right[.., k, j] as Wide)
    };
    Ok(product?.raw)
}

fn multiply<T: Element>(a: &RawTensor, b: &RawTensor, const_axes: [u8; 2]) -> Result<RawTensor> {
    check([a.shape(), b.shape()], const_axes)?;
    // A vector is a row on the left and a column on the right, and that axis is dropped again.
    let (is_row, is_column) = (a.shape().len() == 1, b.shape().len() == 1);
    let left = Tensor::<T>::from_raw(if is_row { a.unsqueezed(0)? } else { a.clone() });
    let right = Tensor::<T>::from_raw(if is_column { b.unsqueezed(1)? } else { b.clone() });
    let mut product = if const { T::DTYPE.is_float() } {
        try_tensor_fn!(product[.., i, j] = left[.., i, k] * right[.., k, j])?.raw
    } else {
        widened::<T, T::Sum>(&left, &right)?
    };
    if is_row {
        product = product.squeezed(product.shape().len() - 2)?;
    }
    if is_column {
        product = product.squeezed(product.shape().len() - 1)?;
    }
    Ok(product)
}

impl<T: Element, S: Shape, D: Placement> Tensor<T, S, D> {
    /// The matrix product, by NumPy's rules: axes before the last two are a batch and broadcast,
    /// and a vector is a row on the left or a column on the right. Integers give `i64` or `u64`.
    ///
    /// ```
    /// use tensor_fn::prelude::*;
    ///
    /// let a = tensor![[1.0f32, 2.0, 3.0], [4.0, 5.0, 6.0]];
    /// let gram: Tensor<f32, shape![2, 2]> = a.matmul(&a.t());
    /// assert_eq!(gram.matmul(&tensor![1.0, 0.0]).to_vec(), [14.0, 32.0]);
    /// ```
    #[track_caller]
    pub fn matmul<RightS: Shape, RightD>(
        &self,
        right: &Tensor<T, RightS, RightD>,
    ) -> Tensor<T::Sum, <S as MatMul<RightS>>::Out, Joined<D, RightD>>
    where
        S: MatMul<RightS>,
        D: Join<RightD>,
    {
        need_numbers::<T>();
        Tensor::from_raw(or_panic(multiply::<T>(
            &self.raw,
            &right.raw,
            [S::CONST_AXES, RightS::CONST_AXES],
        )))
    }
}
