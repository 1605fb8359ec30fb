//! Methods that give the same elements in another arrangement, sharing storage where they can.

use super::{RawTensor, Tensor};
use crate::error::or_panic;
use crate::shape::{
    AxisOf, MayBeOne, NewAxisOf, NewShape, Permutation, Swapped, counts_can_agree, element_count,
    find_axis,
};
use crate::{Element, Error, ErrorKind, One, Result, Shape};
use tensor_fn_kernels::Dims;

impl RawTensor {
    /// `order` must name each axis once.
    pub(crate) fn permuted(&self, order: &[usize]) -> Self {
        let array = self.with_layout(self.layout.permuted(order));
        self.selected(array, |layout| Some(layout.permuted(order)))
    }

    pub(crate) fn reshaped(&self, shape: &[usize]) -> Result<Self> {
        if element_count(shape, self.dtype)? != self.len() {
            return Err(cannot_reshape(
                self.shape(),
                &shape,
                "they differ in their number of elements",
            ));
        }
        Ok(self.selected(self.array.reshaped(shape)?, |layout| layout.reshaped(shape)))
    }

    /// With a new axis of size 1.
    pub(crate) fn unsqueezed(&self, axis: usize) -> Result<Self> {
        let mut shape = self.layout.shape.clone();
        shape.insert(axis, 1);
        self.reshaped(&shape)
    }

    /// Without an axis of size 1.
    pub(crate) fn squeezed(&self, axis: usize) -> Result<Self> {
        let mut shape = self.layout.shape.clone();
        if shape.remove(axis) != 1 {
            let message = format!(
                "cannot squeeze axis {axis} of shape {:?}: its size is not 1",
                self.shape()
            );
            return Err(Error::new(ErrorKind::Shape, message));
        }
        self.reshaped(&shape)
    }

    /// The place of an axis that `call` was given.
    pub(crate) fn axis(&self, call: &str, axis: isize) -> Result<usize> {
        find_axis(call, axis, self.shape().len(), self.shape())
    }

    fn reshaped_to_fit(&self, sizes: &[isize]) -> Result<Self> {
        let refuse = |reason| Err(cannot_reshape(self.shape(), &sizes, reason));
        let mut shape: Dims = sizes.iter().map(|size| size.unsigned_abs()).collect();
        let mut negative = (0..sizes.len()).filter(|&axis| sizes[axis] < 0);
        match (negative.next(), negative.next()) {
            (None, _) => {}
            (Some(axis), None) if sizes[axis] == -1 => {
                let others =
                    shape.iter().fold(1usize, |product, &size| product.saturating_mul(size));
                match self.len().checked_rem(others) {
                    Some(0) => shape[axis] = self.len() / others,
                    Some(_) => {
                        return refuse("the other sizes do not divide its number of elements");
                    }
                    None => return refuse("beside a size of 0, -1 could stand for any size"),
                }
            }
            _ => return refuse("only one size may be negative, and only -1"),
        }
        self.reshaped(&shape)
    }

    fn permuted_by(&self, axes: &[isize]) -> Result<Self> {
        let order =
            axes.iter().map(|&axis| self.axis("permute", axis)).collect::<Result<Dims>>()?;
        let rank = self.shape().len();
        if order.len() != rank || !(0..rank).all(|axis| order.contains(&axis)) {
            let message = format!(
                "`permute` must name each axis of shape {:?} once, not {axes:?}",
                self.shape()
            );
            return Err(Error::new(ErrorKind::Shape, message));
        }
        Ok(self.permuted(&order))
    }
}

fn cannot_reshape(old: &[usize], new: &dyn std::fmt::Debug, reason: &str) -> Error {
    Error::new(ErrorKind::Shape, format!("cannot reshape {old:?} to {new:?}: {reason}"))
}

impl<T: Element, S: Shape, D> Tensor<T, S, D> {
    /// The same elements, in row-major order, in another shape. They are copied only if no strides
    /// can describe the result.
    ///
    /// Static shapes that cannot have as many elements as each other fail in `cargo build`.
    ///
    /// ```
    /// use tensor_fn::prelude::*;
    ///
    /// let x = Tensor::from_fn(shape![2, 3, 4], |i| i as i32);
    /// let rows: Tensor<i32, shape![6, 4]> = x.reshape(shape![6, 4]);
    /// assert_eq!(x.reshape([2, -1]).shape(), [2, 12]);
    /// ```
    #[track_caller]
    pub fn reshape<New: NewShape>(&self, shape: New) -> Tensor<T, New::Shape, D> {
        const {
            assert!(
                counts_can_agree::<S, New::Shape>(),
                "`reshape` must keep the number of elements"
            )
        };
        Tensor::from_raw(or_panic(self.raw.reshaped_to_fit(&shape.signed_sizes())))
    }

    /// As [`reshape`](Self::reshape), with a wrong number of elements at run time as an error.
    #[doc = example!("assert!(tensor![1, 2, 3].try_reshape([2, -1]).is_err());")]
    pub fn try_reshape<New: NewShape>(&self, shape: New) -> Result<Tensor<T, New::Shape, D>> {
        self.raw.reshaped_to_fit(&shape.signed_sizes()).map(Tensor::from_raw)
    }

    /// Exchanges two axes.
    #[doc = example!(
        "assert_eq!(Tensor::<u8>::zeros([2, 3, 4]).transpose(0, 1).shape(), [3, 2, 4]);"
    )]
    #[track_caller]
    pub fn transpose<A, B>(&self, a: A, b: B) -> Tensor<T, Swapped<S, A, B>, D>
    where
        A: AxisOf<S>,
        B: AxisOf<S> + AxisOf<A::Replaced<<B as AxisOf<S>>::Dim>>,
    {
        let a = or_panic(self.raw.axis("transpose", a.axis_number()));
        let b = or_panic(self.raw.axis("transpose", b.axis_number()));
        let mut order: Dims = (0..self.ndim()).collect();
        order.swap(a, b);
        Tensor::from_raw(self.raw.permuted(&order))
    }

    /// Reverses the order of the axes, which transposes a matrix.
    #[doc = example!("assert_eq!(tensor![[1, 2], [3, 4]].t(), tensor![[1, 3], [2, 4]]);")]
    pub fn t(&self) -> Tensor<T, S::Reversed, D> {
        Tensor::from_raw(self.raw.permuted(&(0..self.ndim()).rev().collect::<Dims>()))
    }

    /// Reorders the axes: axis `i` of the result is axis `order[i]` of this tensor.
    ///
    /// ```
    /// use tensor_fn::prelude::*;
    ///
    /// let image = Tensor::<u8>::zeros(shape![48, 64, 3]);
    /// assert_eq!(image.permute([2, 0, 1]).shape(), [3, 48, 64]);
    /// let order = (Axis::<2>, Axis::<0>, Axis::<1>);
    /// let planes: Tensor<u8, shape![3, 48, 64]> = image.permute(order);
    /// ```
    #[track_caller]
    pub fn permute<P: Permutation<S>>(&self, order: P) -> Tensor<T, P::Out, D> {
        Tensor::from_raw(or_panic(self.raw.permuted_by(&order.axis_numbers())))
    }

    /// Drops an axis, which must have size 1.
    #[doc = example!("assert_eq!(tensor![[1, 2]].squeeze(0).shape(), [2]);")]
    #[track_caller]
    pub fn squeeze<A: AxisOf<S, Dim: MayBeOne>>(&self, axis: A) -> Tensor<T, A::Removed, D> {
        let axis = or_panic(self.raw.axis("squeeze", axis.axis_number()));
        Tensor::from_raw(or_panic(self.raw.squeezed(axis)))
    }

    /// Adds an axis of size 1, at this place in the result.
    #[doc = example!("assert_eq!(tensor![1, 2].unsqueeze(-1).shape(), [2, 1]);")]
    #[track_caller]
    pub fn unsqueeze<A: NewAxisOf<S>>(&self, axis: A) -> Tensor<T, A::Inserted<One>, D> {
        let axis =
            or_panic(find_axis("unsqueeze", axis.axis_number(), self.ndim() + 1, self.shape()));
        Tensor::from_raw(or_panic(self.raw.unsqueezed(axis)))
    }

    /// The same tensor with its elements in row-major order, copied only if they are not.
    #[doc = example!("assert_eq!(tensor![[1, 2], [3, 4]].t().contiguous().strides(), [2, 1]);")]
    #[track_caller]
    pub fn contiguous(&self) -> Self {
        if self.is_contiguous() {
            return self.clone();
        }
        let copy = or_panic(self.raw.rearranged());
        Self::from_raw(self.raw.selected(copy, |layout| Some(layout.clone())))
    }
}
