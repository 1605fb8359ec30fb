//! The `tensor!` macro.

use super::{Nested, Operand};
use crate::error::or_panic;
use crate::shape::SplitFirst;
use crate::{Element, Shape, Tensor};

/// A tensor of these elements, with a static shape.
///
/// ```
/// use tensor_fn::prelude::*;
///
/// let x: Tensor<f32, shape![2, 3]> = tensor![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]];
/// let column: Tensor<i32, shape![2, 1]> = tensor![[1], [2]];
/// let flags: Tensor<bool, shape![2, 4]> = tensor![[false; 4]; 2];
/// assert_eq!((x.at([1, 2]), column.at([1, 0]), flags.len()), (6.0, 2, 8));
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

impl<T: Element> Tensor<T> {
    #[doc(hidden)]
    #[track_caller]
    pub fn __from_nested<A, Written>(rows: A) -> Tensor<T, A::Whole>
    where
        A: Literal<Written, Element = T> + Operand,
    {
        let argument = rows.__argument();
        let view = argument.view().expect("an array is a view");
        let raw = or_panic(view.copied());
        or_panic(Self::from_raw(raw).into_shaped())
    }
}
