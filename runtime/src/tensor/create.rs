//! Constructors.

use super::Tensor;
use super::view::layout_for;
use crate::backend::{Device, Placement};
use crate::error::or_panic;
use crate::shape::IntoShape;
use crate::storage::Array;
use crate::{Element, Result};
use tensor_fn_kernels::Number;

/// Constructors take their shape type from their argument. Those without `_on` create on the host,
/// and panic if the memory cannot be allocated.
impl<T: Element> Tensor<T> {
    /// A tensor with no axes and one element.
    #[doc = example!("assert_eq!(Tensor::scalar(7).item(), 7);")]
    #[track_caller]
    pub fn scalar(value: T) -> Tensor<T, ()> {
        Self::full((), value)
    }

    /// A tensor of zeros, or of `false`.
    #[doc = example!("assert_eq!(Tensor::<i32>::zeros([2]).to_vec(), [0, 0]);")]
    #[track_caller]
    pub fn zeros<S: IntoShape>(shape: S) -> Tensor<T, S::Shape> {
        or_panic(Self::zeros_on(shape, &Device::cpu()))
    }

    /// A tensor of ones, or of `true`.
    #[doc = example!("assert_eq!(Tensor::<bool>::ones(shape![2]).to_vec(), [true, true]);")]
    #[track_caller]
    pub fn ones<S: IntoShape>(shape: S) -> Tensor<T, S::Shape> {
        or_panic(Self::ones_on(shape, &Device::cpu()))
    }

    /// A tensor whose every element is `value`.
    #[doc = example!("assert_eq!(Tensor::full([1, 2], 7).to_vec(), [7, 7]);")]
    #[track_caller]
    pub fn full<S: IntoShape>(shape: S, value: T) -> Tensor<T, S::Shape> {
        or_panic(Self::full_on(shape, value, &Device::cpu()))
    }

    /// As [`zeros`](Self::zeros), in place on a device.
    #[doc = example!(
        "assert_eq!(Tensor::<i32>::zeros_on([2], &Device::best())?.to_vec(), [0, 0]);"
    )]
    pub fn zeros_on<S: IntoShape, D: Placement>(
        shape: S,
        device: &D,
    ) -> Result<Tensor<T, S::Shape, D>> {
        Array::zeros(T::DTYPE, &shape.into_sizes(), &device.device()).map(Tensor::from_raw)
    }

    /// As [`ones`](Self::ones), in place on a device.
    #[doc = example!("assert_eq!(Tensor::<i32>::ones_on([2], &Device::best())?.to_vec(), [1, 1]);")]
    pub fn ones_on<S: IntoShape, D: Placement>(
        shape: S,
        device: &D,
    ) -> Result<Tensor<T, S::Shape, D>> {
        Self::full_on(shape, T::from_number(Number::Int(1)), device)
    }

    /// As [`full`](Self::full), in place on a device.
    #[doc = example!("assert_eq!(Tensor::full_on([2], 7, &Device::best())?.to_vec(), [7, 7]);")]
    pub fn full_on<S: IntoShape, D: Placement>(
        shape: S,
        value: T,
        device: &D,
    ) -> Result<Tensor<T, S::Shape, D>> {
        Array::full(&shape.into_sizes(), value, &device.device()).map(Tensor::from_raw)
    }

    /// Takes over `values`, in row-major order, with no copy. The shape must have as many elements.
    #[doc = example!("assert_eq!(Tensor::from_vec([2, 2], vec![1, 2, 3, 4])?.at([1, 0]), 3);")]
    pub fn from_vec<S: IntoShape>(shape: S, values: Vec<T>) -> Result<Tensor<T, S::Shape>> {
        let layout = layout_for(&shape.into_sizes(), T::DTYPE, values.len())?;
        Ok(Tensor::from_raw(Array::from_vec(values, layout)))
    }

    /// Calls `element` with each row-major place in turn, from 0.
    ///
    /// ```
    /// use tensor_fn::prelude::*;
    ///
    /// assert_eq!(Tensor::from_fn(shape![2, 3], |i| 10 * i as i32).at([1, 0]), 30);
    /// ```
    #[track_caller]
    pub fn from_fn<S: IntoShape>(
        shape: S,
        mut element: impl FnMut(usize) -> T,
    ) -> Tensor<T, S::Shape> {
        // SAFETY: the loop writes every element of the new tensor. A panic drops it unread.
        unsafe {
            let raw = or_panic(Array::uninit(T::DTYPE, &shape.into_sizes(), &Device::cpu()));
            for (place, slot) in raw.as_view().as_mut_slice().iter_mut().enumerate() {
                slot.write(element(place));
            }
            Tensor::from_raw(raw)
        }
    }
}

impl<T: Element, S, D> Tensor<T, S, D> {
    /// Zeros with this tensor's dtype, shape and device.
    #[doc = example!("assert_eq!(tensor![4, 5].zeros_like(), tensor![0, 0]);")]
    #[track_caller]
    pub fn zeros_like(&self) -> Self {
        Self::from_raw(or_panic(Array::zeros(T::DTYPE, self.shape(), &self.device())))
    }

    /// Ones with this tensor's dtype, shape and device.
    #[doc = example!("assert_eq!(tensor![4, 5].ones_like(), tensor![1, 1]);")]
    #[track_caller]
    pub fn ones_like(&self) -> Self {
        self.full_like(T::from_number(Number::Int(1)))
    }

    /// `value` throughout, with this tensor's shape and device.
    #[doc = example!("assert_eq!(tensor![4, 5].full_like(7), tensor![7, 7]);")]
    #[track_caller]
    pub fn full_like(&self, value: T) -> Self {
        Self::from_raw(or_panic(Array::full(self.shape(), value, &self.device())))
    }
}
