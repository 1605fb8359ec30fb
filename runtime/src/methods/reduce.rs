//! Reductions over all axes, or over one.

use crate::error::or_panic;
use crate::shape::AxisOf;
use crate::tensor::RawTensor;
use crate::tensor_fn;
use crate::{Element, Error, ErrorKind, One, Placement, Result, Shape, Tensor};
use tensor_fn_kernels::Dims;

impl RawTensor {
    /// The place of `axis`, and the tensor with that axis last. `call` needs an element there if it
    /// has no value over nothing.
    pub(super) fn reduced_axis_last(
        &self,
        call: &str,
        axis: isize,
        needs_element: bool,
    ) -> Result<(usize, Self)> {
        let axis = self.axis(call, axis)?;
        if needs_element && self.shape()[axis] == 0 {
            let message = format!(
                "`{call}` has no value over axis {axis} of shape {:?}, which is empty",
                self.shape()
            );
            return Err(Error::new(ErrorKind::Shape, message));
        }
        let others = (0..self.shape().len()).filter(|&other| other != axis);
        Ok((axis, self.permuted(&others.chain([axis]).collect::<Dims>())))
    }
}

/// A function, named as the reduction, that gives an axis's place and the result without that axis.
macro_rules! along_axis {
    ($reduction:ident, $needs_element:literal) => {
        #[track_caller]
        fn $reduction<T: Element>(x: &RawTensor, call: &str, axis: isize) -> (usize, RawTensor) {
            let (axis, x) = or_panic(x.reduced_axis_last(call, axis, $needs_element));
            let x = Tensor::<T>::from_raw(x);
            tensor_fn!(y[..] = $reduction(|k| x[.., k]));
            (axis, y.raw)
        }
    };
}

macro_rules! reductions {
    ($(
        $(#[$doc:meta])*
        $all:ident $axis:ident $keepdim:ident -> $result:ty,
        needs an element: $needs_element:literal, example: $of_all:literal $of_rows:literal;
    )*) => {$(
        along_axis!($all, $needs_element);

        impl<T: Element, S: Shape, D: Placement> Tensor<T, S, D> {
            $(#[$doc])*
            #[doc = example!(
                "let x = tensor![[1.0f32, 3.0], [5.0, 7.0]];",
                concat!("assert_eq!(x.", stringify!($all), "().item(), ", $of_all, ");")
            )]
            #[track_caller]
            pub fn $all(&self) -> Tensor<$result, (), D> {
                let x = self;
                tensor_fn!($all(x))
            }

            #[doc = concat!("As [`", stringify!($all), "`](Self::", stringify!($all), "),")]
            /// along one axis, which is dropped.
            #[doc = example!(
                "let x = tensor![[1.0f32, 3.0], [5.0, 7.0]];",
                concat!("assert_eq!(x.", stringify!($axis), "(1), tensor!", $of_rows, ");")
            )]
            #[track_caller]
            pub fn $axis<A: AxisOf<S>>(&self, axis: A) -> Tensor<$result, A::Removed, D> {
                Tensor::from_raw($all::<T>(&self.raw, stringify!($axis), axis.axis_number()).1)
            }

            #[doc = concat!("As [`", stringify!($all), "`](Self::", stringify!($all), "),")]
            /// along one axis, which stays with size 1.
            #[doc = example!(
                "let x = tensor![[1.0f32, 3.0], [5.0, 7.0]];",
                concat!("assert_eq!(x.", stringify!($keepdim), "(1).shape(), [2, 1]", ");")
            )]
            #[track_caller]
            pub fn $keepdim<A: AxisOf<S>>(&self, axis: A) -> Tensor<$result, A::Replaced<One>, D> {
                let call = stringify!($keepdim);
                let (axis, reduced) = $all::<T>(&self.raw, call, axis.axis_number());
                Tensor::from_raw(or_panic(reduced.unsqueezed(axis)))
            }
        }
    )*};
}

reductions! {
    /// The sum of all elements; 0 if there are none. Integers and `bool`s add up as `i64` or `u64`.
    sum sum_axis sum_keepdim -> T::Sum, needs an element: false, example: "16.0" "[4.0, 12.0]";
    /// The mean of all elements; NaN if there are none. That of integers or `bool`s is an `f64`.
    mean mean_axis mean_keepdim -> T::Mean, needs an element: false, example: "4.0" "[2.0, 6.0]";
    /// The greatest element, or NaN if any is. It panics if there are none.
    max max_axis max_keepdim -> T, needs an element: true, example: "7.0" "[3.0, 7.0]";
    /// The least element, or NaN if any is. It panics if there are none.
    min min_axis min_keepdim -> T, needs an element: true, example: "1.0" "[1.0, 5.0]";
}

along_axis!(argmax, true);
along_axis!(argmin, true);

impl<T: Element, S: Shape, D: Placement> Tensor<T, S, D> {
    /// Along one axis, the position of the first NaN, else of the first greatest element.
    #[doc = example!("assert_eq!(tensor![[1, 9, 9], [7, 2, 3]].argmax(1).to_vec(), [1, 0]);")]
    #[track_caller]
    pub fn argmax<A: AxisOf<S>>(&self, axis: A) -> Tensor<i64, A::Removed, D> {
        Tensor::from_raw(argmax::<T>(&self.raw, "argmax", axis.axis_number()).1)
    }

    /// Along one axis, the position of the first NaN, else of the first least element.
    #[doc = example!("assert_eq!(tensor![[1, 9, 9], [7, 2, 3]].argmin(0).to_vec(), [0, 1, 1]);")]
    #[track_caller]
    pub fn argmin<A: AxisOf<S>>(&self, axis: A) -> Tensor<i64, A::Removed, D> {
        Tensor::from_raw(argmin::<T>(&self.raw, "argmin", axis.axis_number()).1)
    }
}
