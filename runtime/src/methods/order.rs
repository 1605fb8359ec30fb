//! Methods that go through elements in order: sorts, running totals, and selection by a mask.

use super::{Joined, around_axis};
use crate::backend::Join;
use crate::error::or_panic;
use crate::shape::AxisOf;
use crate::tensor::RawTensor;
use crate::{Dyn, Element, Error, ErrorKind, Placement, Result, Shape, Tensor, try_tensor_fn};
use std::ops::Deref;
use tensor_fn_kernels::Dims;

/// More methods of a [`Tensor`], which dereferences to this: write `x.sort(0)`.
///
/// They stand here so that a method of the same name, which your own trait gives to tensors, comes first.
/// So a path such as `Tensor::sort` does not reach them.
#[repr(transparent)]
pub struct TensorMethods<T, S, D>(Tensor<T, S, D>);

impl<T, S, D> Deref for Tensor<T, S, D> {
    type Target = TensorMethods<T, S, D>;

    fn deref(&self) -> &Self::Target {
        // SAFETY: it is a transparent wrapper of a tensor.
        unsafe { &*std::ptr::from_ref(self).cast() }
    }
}

/// Runs a formula along the last axis of `x`, in place of `axis`.
fn along<T: Element, const N: usize>(
    x: &RawTensor,
    (call, axis): (&str, isize),
    formula: impl FnOnce(&Tensor<T>) -> Result<[RawTensor; N]>,
) -> Result<[RawTensor; N]> {
    let (axis, rows) = x.reduced_axis_last(call, axis, false)?;
    let last = x.shape().len() - 1;
    let order: Dims = (0..axis).chain([last]).chain(axis..last).collect();
    Ok(formula(&Tensor::from_raw(rows))?.map(|result| result.permuted(&order)))
}

fn topk<T: Element>(x: &Tensor<T>, k: usize) -> Result<[RawTensor; 2]> {
    let len = x.shape()[x.ndim() - 1];
    if k > len {
        return Err(Error::new(
            ErrorKind::Position,
            format!("`topk` cannot take {k} elements from an axis of size {len}"),
        ));
    }
    let (values, positions) = try_tensor_fn! {
        let places[.., r in 0..k] = argnth_back(r, |j| x[.., j]);
        values[.., r] = x[.., places[.., r]];
        positions[.., r] = places[.., r];
    }?;
    Ok([values.raw, positions.raw])
}

/// The row-major numbers of the elements that hold.
fn places_of(mask: &Tensor<bool>) -> Result<Tensor<i64, (Dyn,)>> {
    let mask = Tensor::<bool, (Dyn,)>::from_raw(mask.raw.reshaped(&[mask.len()])?);
    let (seen, count) = try_tensor_fn! {
        seen[i] = sum(|k in 0..=i| mask[k]);
        count[] = sum(|i| mask[i]);
    }?;
    let count = count.item();
    if count == 0 {
        return try_tensor_fn!(places[p in 0..count] = seen[p]);
    }
    try_tensor_fn! {
        places[p in 0..count] = 0i64 as i64;
        places[max(seen[i] - 1, 0)] += if mask[i] { i } else { 0 };
    }
}

fn nonzero<T: Element>(x: &Tensor<T>) -> Result<RawTensor> {
    let places = places_of(&try_tensor_fn!(x as f64 != 0.0)?)?;
    let per_axis = |value: &dyn Fn(usize) -> usize| {
        Tensor::from_fn([x.ndim()], |axis| value(axis) as i64).to(&x.device())
    };
    let (sizes, steps) = (
        per_axis(&|axis| x.shape()[axis])?,
        per_axis(&|axis| x.shape()[axis + 1..].iter().product())?,
    );
    Ok(try_tensor_fn!(all[p, axis] = places[p] / steps[axis] % sizes[axis])?.raw)
}

fn masked_select<T: Element>(x: &RawTensor, mask: &RawTensor, const_axes: u8) -> Result<RawTensor> {
    let places =
        places_of(&Tensor::from_raw(super::broadcast::broadcast(mask, x.shape(), const_axes)?))?;
    let x = Tensor::<T>::from_raw(x.reshaped(&[x.layout.len()])?);
    Ok(try_tensor_fn!(picked[p] = x[places[p]])?.raw)
}

macro_rules! running {
    ($($(#[$doc:meta])* $name:ident = $reduction:ident;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&self, axis: impl AxisOf<S>) -> Tensor<T::Sum, S, D> {
            fn run<T: Element>(tensor: &RawTensor, axis: isize) -> Result<RawTensor> {
                let x = around_axis::<T>(tensor, tensor.axis(stringify!($name), axis)?)?;
                try_tensor_fn!(y[.., i, p] = $reduction(|k in 0..=i| x[.., k, p]))?.raw.reshaped(tensor.shape())
            }
            Tensor::from_raw(or_panic(run::<T>(&self.0.raw, axis.axis_number())))
        }
    )*};
}

impl<T: Element, S: Shape, D: Placement> TensorMethods<T, S, D> {
    /// The elements along one axis in rising order, with NaN last.
    #[doc = example!("assert_eq!(tensor![[3, 1, 2], [9, 8, 7]].sort(1).to_vec(), [1, 2, 3, 7, 8, 9]);")]
    #[track_caller]
    pub fn sort(&self, axis: impl AxisOf<S>) -> Tensor<T, S, D> {
        let sort = |x: &Tensor<T>| Ok([try_tensor_fn!(sorted[.., r] = nth(r, |j| x[.., j]))?.raw]);
        let [sorted] = or_panic(along(&self.0.raw, ("sort", axis.axis_number()), sort));
        Tensor::from_raw(sorted)
    }

    /// The position that each element of [`sort`](Self::sort) comes from. Equal ones keep their order.
    #[doc = example!("assert_eq!(tensor![3, 1, 3, 1].argsort(0).to_vec(), [1, 3, 0, 2]);")]
    #[track_caller]
    pub fn argsort(&self, axis: impl AxisOf<S>) -> Tensor<i64, S, D> {
        let sort =
            |x: &Tensor<T>| Ok([try_tensor_fn!(order[.., r] = argnth(r, |j| x[.., j]))?.raw]);
        let [order] = or_panic(along(&self.0.raw, ("argsort", axis.axis_number()), sort));
        Tensor::from_raw(order)
    }

    /// The `k` greatest elements along one axis, greatest first, and their positions. NaN is the
    /// greatest, and equal ones keep their order.
    ///
    /// ```
    /// use tensor_fn::prelude::*;
    ///
    /// let (values, positions) = tensor![3, 9, 4, 9].topk(3, 0);
    /// assert_eq!((values.to_vec(), positions.to_vec()), (vec![9, 9, 4], vec![1, 3, 2]));
    /// ```
    #[track_caller]
    #[allow(clippy::type_complexity, reason = "an alias would hide the two from the docs")]
    pub fn topk<A: AxisOf<S>>(
        &self,
        k: usize,
        axis: A,
    ) -> (Tensor<T, A::Replaced<Dyn>, D>, Tensor<i64, A::Replaced<Dyn>, D>) {
        let [values, positions] =
            or_panic(along(&self.0.raw, ("topk", axis.axis_number()), |x| topk::<T>(x, k)));
        (Tensor::from_raw(values), Tensor::from_raw(positions))
    }

    running! {
        /// The sum up to each element along one axis. Integers and `bool`s add up as `i64` or `u64`.
        #[doc = example!("assert_eq!(tensor![[1i64, 2], [3, 4]].cumsum(0).to_vec(), [1, 2, 4, 6]);")]
        cumsum = sum;
        /// The product up to each element along one axis, in the dtype of [`cumsum`](Self::cumsum).
        #[doc = example!("assert_eq!(tensor![2.0f32, 3.0, 4.0].cumprod(0).to_vec(), [2.0, 6.0, 24.0]);")]
        cumprod = prod;
    }

    /// A row for each element that is not 0, in row-major order, with its position along each axis.
    /// It waits for the device, to learn their number.
    #[doc = example!("assert_eq!(tensor![[0, 7], [5, 0]].nonzero().to_vec(), [0, 1, 1, 0]);")]
    #[track_caller]
    pub fn nonzero(&self) -> Tensor<i64, (Dyn, Dyn), D> {
        Tensor::from_raw(or_panic(nonzero::<T>(&Tensor::from_raw(self.0.raw.clone()))))
    }

    /// The elements at which a mask holds, in row-major order. The mask broadcasts to the tensor.
    /// It waits for the device, to learn their number.
    #[doc = example!("assert_eq!(tensor![[1, 2], [3, 4]].masked_select(&tensor![true, false]).to_vec(), [1, 3]);")]
    #[track_caller]
    pub fn masked_select<MaskS: Shape, MaskD>(
        &self,
        mask: &Tensor<bool, MaskS, MaskD>,
    ) -> Tensor<T, (Dyn,), Joined<D, MaskD>>
    where
        D: Join<MaskD>,
    {
        Tensor::from_raw(or_panic(masked_select::<T>(&self.0.raw, &mask.raw, MaskS::CONST_AXES)))
    }
}
