//! The tensor type.

mod create;
mod cuda;
mod digits;
mod display;
mod gradient;
mod join;
#[cfg(feature = "ndarray")]
mod ndarray;
mod read;
mod rearrange;
mod slice;
mod transfer;
mod view;

pub use join::{Concatenable, Stackable, cat, stack};
pub use view::{View, ViewMut};

pub(crate) use crate::autograd::RawTensor;
use crate::backend::Device;
use crate::shape::{AnyShape, check_sizes};
use crate::{DType, Element, Result, Shape};
use std::marker::PhantomData;

/// An array of numbers, with its dtype `T`, its shape `S` and its device `D` in its type.
///
/// A tensor is a value. `clone`, `reshape`, `transpose` and `slice` share storage, and a write
/// copies first if anyone else holds it.
///
/// ```
/// use tensor_fn::prelude::*;
///
/// let a: Tensor<f32, shape![2, 3]> = tensor![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]];
/// let b = Tensor::full(shape![3], 10.0f32);
/// assert_eq!(tensor_fn!(a * b + 1.0).at([1, 0]), 41.0);
/// assert_eq!(a.sum_axis(0).to_vec(), [5.0, 7.0, 9.0]);
/// ```
#[repr(transparent)]
pub struct Tensor<T, S = AnyShape, D = Device> {
    pub(crate) raw: RawTensor,
    types: Types<T, S, D>,
}

/// Type parameters that own nothing.
type Types<T, S, D> = PhantomData<fn() -> (T, S, D)>;

impl<T, S, D> Clone for Tensor<T, S, D> {
    fn clone(&self) -> Self {
        Self { raw: self.raw.clone(), types: PhantomData }
    }
}

impl<T: Element, S, D> Tensor<T, S, D> {
    /// Gives a tensor its types, which must describe its shape and device.
    #[inline]
    pub(crate) fn from_raw(raw: impl Into<RawTensor>) -> Self {
        let raw = raw.into();
        // Reading elements as `T` is sound only by this check.
        assert!(raw.dtype == T::DTYPE, "a tensor was given another dtype than it holds");
        Self { raw, types: PhantomData }
    }

    /// As [`from_raw`](Self::from_raw), for a borrow.
    pub(crate) fn from_raw_mut(raw: &mut RawTensor) -> &mut Self {
        assert!(raw.dtype == T::DTYPE, "a tensor was given another dtype than it holds");
        // SAFETY: a tensor is a transparent wrapper of a raw one.
        unsafe { &mut *std::ptr::from_mut(raw).cast() }
    }

    /// The size of each axis.
    pub fn shape(&self) -> &[usize] {
        self.raw.shape()
    }

    /// The number of axes.
    pub fn ndim(&self) -> usize {
        self.shape().len()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.raw.len()
    }

    /// Whether some axis has size 0.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The distance in memory between neighbours along each axis, in elements.
    pub fn strides(&self) -> &[isize] {
        &self.raw.layout.strides
    }

    /// Whether the elements follow each other in memory, in row-major order.
    pub fn is_contiguous(&self) -> bool {
        self.raw.layout.is_contiguous()
    }

    /// The element type, as a value.
    pub fn dtype(&self) -> DType {
        T::DTYPE
    }

    /// Where the elements are.
    pub fn device(&self) -> Device {
        self.raw.device()
    }

    /// Gives the tensor the shape type `New`, if its sizes agree. Nothing is copied.
    ///
    /// ```
    /// use tensor_fn::prelude::*;
    ///
    /// let x = Tensor::<f32>::zeros([5, 3]);
    /// assert!(x.clone().into_shaped::<shape![dyn, 4]>().is_err());
    /// let points = x.into_shaped::<shape![dyn, 3]>()?;
    /// # tensor_fn::Result::Ok(())
    /// ```
    pub fn into_shaped<New: Shape>(self) -> Result<Tensor<T, New, D>> {
        check_sizes::<New>(self.shape(), &"the tensor")?;
        Ok(Tensor::from_raw(self.raw))
    }

    /// Forgets the shape type. Nothing is copied.
    pub fn into_any_shape(self) -> Tensor<T, AnyShape, D> {
        Tensor::from_raw(self.raw)
    }

    /// Forgets the device type. Nothing is copied.
    pub fn into_any_device(self) -> Tensor<T, S> {
        Tensor::from_raw(self.raw)
    }
}
