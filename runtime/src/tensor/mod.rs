//! The tensor type.

mod create;
mod cuda;
#[cfg(feature = "cudarc")]
pub(crate) mod cudarc;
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
use crate::{Element, Result, Shape};
use std::marker::PhantomData;

/// The methods that tensors, views and files share. `$x` makes one of 2 by 3 `f32`s.
macro_rules! shape_methods {
    ($x:expr) => {
        /// The size of each axis.
        #[doc = example!($x, "assert_eq!(x.shape(), [2, 3]);")]
        pub fn shape(&self) -> &[usize] {
            &self.raw.layout.shape
        }

        /// The number of axes.
        #[doc = example!($x, "assert_eq!(x.ndim(), 2);")]
        pub fn ndim(&self) -> usize {
            self.shape().len()
        }

        /// The number of elements.
        #[doc = example!($x, "assert_eq!(x.len(), 6);")]
        pub fn len(&self) -> usize {
            self.raw.layout.len()
        }

        /// Whether some axis has size 0.
        #[doc = example!($x, "assert!(!x.is_empty());")]
        pub fn is_empty(&self) -> bool {
            self.len() == 0
        }
    };
    ($x:expr, in memory) => {
        $crate::tensor::shape_methods!($x);

        /// The element type, as a value.
        #[doc = example!($x, "assert_eq!(x.dtype(), DType::F32);")]
        pub fn dtype(&self) -> $crate::DType {
            T::DTYPE
        }

        /// Where the elements are.
        #[doc = example!($x, "assert_eq!(x.device(), Device::cpu());")]
        pub fn device(&self) -> Device {
            self.raw.device()
        }
    };
}

pub(crate) use shape_methods;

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

    shape_methods!("let x = Tensor::<f32>::zeros([2, 3]);", in memory);

    /// The distance in memory between neighbours along each axis, in elements.
    #[doc = example!("assert_eq!(Tensor::<f32>::zeros([2, 3]).t().strides(), [1, 3]);")]
    pub fn strides(&self) -> &[isize] {
        &self.raw.layout.strides
    }

    /// Whether the elements follow each other in memory, in row-major order.
    #[doc = example!("assert!(!Tensor::<f32>::zeros([2, 3]).t().is_contiguous());")]
    pub fn is_contiguous(&self) -> bool {
        self.raw.layout.is_contiguous()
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
    #[doc = example!("let x: Tensor<i32> = tensor![1, 2].into_any_shape();",
        "assert_eq!(x.shape(), [2]);")]
    pub fn into_any_shape(self) -> Tensor<T, AnyShape, D> {
        Tensor::from_raw(self.raw)
    }

    /// Forgets the device type. Nothing is copied.
    #[doc = example!("let x: Tensor<i32, shape![1]> = tensor![1].to(&Cpu)?.into_any_device();",
        "assert_eq!(x.device(), Device::cpu());")]
    pub fn into_any_device(self) -> Tensor<T, S> {
        Tensor::from_raw(self.raw)
    }
}
