//! Constructors.

use super::view::layout_for;
use super::{RawTensor, Tensor};
use crate::backend::{Device, Placement};
use crate::error::or_panic;
use crate::operand::{Nested, Operand};
use crate::shape::{IntoShape, SplitFirst};
use crate::storage::Storage;
use crate::{Element, Result, Shape};
use tensor_fn_kernels::Number;

/// A tensor of these elements, with a static shape.
///
/// ```
/// use tensor_fn::prelude::*;
///
/// let x: Tensor<f32, shape![2, 3]> = tensor![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]];
/// let column: Tensor<i32, shape![2, 1]> = tensor![[1], [2]];
/// let flags: Tensor<bool, shape![2, 4]> = tensor![[false; 4]; 2];
/// ```
#[macro_export]
macro_rules! tensor {
    () => { $crate::Tensor::zeros($crate::shape![0]) };
    ($($rows:tt)*) => {
        $crate::Tensor::__from_nested::<_, $crate::__literal_shape!([] $($rows)*)>([$($rows)*])
    };
}

/// The shape of a literal, by its first row at each level. An array's type would not do: there, a
/// length of 1 is a `Const` like any other, which does not stretch.
#[doc(hidden)]
#[macro_export]
macro_rules! __literal_shape {
    ([$($axes:tt)*] [$($row:tt)*] $(,)?) => { $crate::__literal_shape!([$($axes)* 1,] $($row)*) };
    ([$($axes:tt)*] [$($row:tt)*]; $($len:tt)+) => {
        $crate::__literal_shape!([$($axes)* $($len)+,] $($row)*)
    };
    ([$($axes:tt)*] [$($row:tt)*] $(, $others:expr)+ $(,)?) => {
        $crate::__literal_shape!([$($axes)* 1 + [$(stringify!($others)),+].len(),] $($row)*)
    };
    ([$($axes:tt)*] $only:expr $(,)?) => { $crate::shape![$($axes)* 1] };
    ([$($axes:tt)*] $each:expr; $($len:tt)+) => { $crate::shape![$($axes)* $($len)+] };
    ([$($axes:tt)*] $($each:expr),+ $(,)?) => {
        $crate::shape![$($axes)* [$(stringify!($each)),+].len()]
    };
}

/// Nested arrays whose outer levels have the shape `Written`. Below those, a row that is an
/// expression shows its axes only in its type.
pub trait Literal<Written>: Nested {
    /// The shape of all levels.
    type Whole: Shape;
}

impl<A: Nested> Literal<()> for A {
    type Whole = A::Shape;
}

impl<A: Literal<Written::Rest>, Written: SplitFirst, const N: usize> Literal<Written> for [A; N] {
    type Whole = <A::Whole as Shape>::Prepend<Written::First>;
}

/// Constructors take their shape type from their argument. Those without `_on` create on the host,
/// and panic if the memory cannot be allocated.
impl<T: Element> Tensor<T> {
    /// A tensor with no axes and one element.
    #[track_caller]
    pub fn scalar(value: T) -> Tensor<T, ()> {
        Self::full((), value)
    }

    /// A tensor of zeros, or of `false`.
    #[track_caller]
    pub fn zeros<S: IntoShape>(shape: S) -> Tensor<T, S::Shape> {
        or_panic(Self::zeros_on(shape, &Device::cpu()))
    }

    /// A tensor of ones, or of `true`.
    #[track_caller]
    pub fn ones<S: IntoShape>(shape: S) -> Tensor<T, S::Shape> {
        or_panic(Self::ones_on(shape, &Device::cpu()))
    }

    /// A tensor whose every element is `value`.
    #[track_caller]
    pub fn full<S: IntoShape>(shape: S, value: T) -> Tensor<T, S::Shape> {
        or_panic(Self::full_on(shape, value, &Device::cpu()))
    }

    /// As [`zeros`](Self::zeros), in place on a device.
    pub fn zeros_on<S: IntoShape, D: Placement>(
        shape: S,
        device: &D,
    ) -> Result<Tensor<T, S::Shape, D>> {
        RawTensor::zeros(T::DTYPE, &shape.into_sizes(), &device.device()).map(Tensor::from_raw)
    }

    /// As [`ones`](Self::ones), in place on a device.
    pub fn ones_on<S: IntoShape, D: Placement>(
        shape: S,
        device: &D,
    ) -> Result<Tensor<T, S::Shape, D>> {
        Self::full_on(shape, T::from_number(Number::Int(1)), device)
    }

    /// As [`full`](Self::full), in place on a device.
    pub fn full_on<S: IntoShape, D: Placement>(
        shape: S,
        value: T,
        device: &D,
    ) -> Result<Tensor<T, S::Shape, D>> {
        RawTensor::full(&shape.into_sizes(), value, &device.device()).map(Tensor::from_raw)
    }

    /// Takes over `values`, in row-major order, with no copy. The shape must have as many elements.
    pub fn from_vec<S: IntoShape>(shape: S, values: Vec<T>) -> Result<Tensor<T, S::Shape>> {
        let layout = layout_for(&shape.into_sizes(), T::DTYPE, values.len())?;
        let storage = Storage::from_vec(values);
        Ok(Tensor::from_raw(RawTensor { storage, dtype: T::DTYPE, layout, history: None }))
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
            let raw = or_panic(RawTensor::uninit(T::DTYPE, &shape.into_sizes(), &Device::cpu()));
            for (place, slot) in raw.as_view().host_elements_mut().iter_mut().enumerate() {
                slot.write(element(place));
            }
            Tensor::from_raw(raw)
        }
    }

    #[doc(hidden)]
    #[track_caller]
    pub fn __from_nested<A, Written>(rows: A) -> Tensor<T, A::Whole>
    where
        A: Literal<Written, Element = T> + Operand,
    {
        let argument = rows.__argument();
        let view = argument.view().expect("an array is a view");
        let raw = or_panic(view.copy_to(&Device::cpu()));
        or_panic(Self::from_raw(raw).into_shaped())
    }
}

impl<T: Element, S, D> Tensor<T, S, D> {
    /// Zeros with this tensor's dtype, shape and device.
    #[track_caller]
    pub fn zeros_like(&self) -> Self {
        Self::from_raw(or_panic(RawTensor::zeros(T::DTYPE, self.shape(), &self.device())))
    }

    /// Ones with this tensor's dtype, shape and device.
    #[track_caller]
    pub fn ones_like(&self) -> Self {
        self.full_like(T::from_number(Number::Int(1)))
    }

    /// `value` throughout, with this tensor's shape and device.
    #[track_caller]
    pub fn full_like(&self, value: T) -> Self {
        Self::from_raw(or_panic(RawTensor::full(self.shape(), value, &self.device())))
    }
}
