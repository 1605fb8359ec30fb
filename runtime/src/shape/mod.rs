//! Shapes as types, and the checks on them that `cargo check` makes.

mod axis;
mod dim;
mod integer;
mod product;
mod relations;
mod selection;
mod value;

pub use axis::{Axis, AxisNumber, AxisOf, MayBeOne, NewAxisOf, Permutation, SameShape, Swapped};
pub use dim::{Const, Dim, Dyn, One, SameDim};
pub use integer::{IntegerList, PrimitiveInt};
pub(crate) use integer::{find_axis, find_position};
pub use product::MatMul;
pub use relations::{Accepts, Broadcast, BroadcastTo, Rank, RankAtLeast};
pub use selection::{Selection, Selector, SplitFirst, Step};
pub use value::{IntoShape, NewShape};
pub(crate) use value::{check_sizes, counts_can_agree, element_count};

use std::fmt::Debug;
use tensor_fn_kernels::Dims;

/// The most axes that a tensor can have.
pub(crate) const MAX_RANK: usize = 32;

/// A static shape, as a type or as a value.
///
/// Each axis is a literal, a constant, or `dyn`, which in a value is followed by its size. The
/// literal `1` is the only static axis that stretches. A static shape has at most six axes.
///
/// ```
/// use tensor_fn::prelude::*;
///
/// const WIDTH: usize = 768;
/// let rows = 5;
/// let x: Tensor<f32, shape![dyn, WIDTH]> = Tensor::zeros(shape![dyn rows, WIDTH]);
/// assert_eq!(x.shape(), [5, 768]);
/// ```
#[macro_export]
macro_rules! shape {
    ($($axes:tt)*) => { $crate::__shape_axes!([] $($axes)*) };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __shape_axes {
    ([$($done:tt)*]) => { ($($done)*) };
    ([$($done:tt)*] $size:literal $(, $($rest:tt)*)?) => {
        $crate::__shape_axes!(
            [$($done)* $crate::__private::literal_axis!($crate; $size),] $($($rest)*)?
        )
    };
    ([$($done:tt)*] { $($size:tt)* } $(, $($rest:tt)*)?) => {
        $crate::__shape_axes!([$($done)* $crate::Const::<{ $($size)* }>,] $($($rest)*)?)
    };
    ([$($done:tt)*] dyn $(, $($rest:tt)*)?) => {
        $crate::__shape_axes!([$($done)* $crate::Dyn,] $($($rest)*)?)
    };
    ([$($done:tt)*] dyn $size:expr $(, $($rest:tt)*)?) => {
        $crate::__shape_axes!([$($done)* $crate::Dyn($size),] $($($rest)*)?)
    };
    ([$($done:tt)*] $size:expr $(, $($rest:tt)*)?) => {
        $crate::__shape_axes!([$($done)* $crate::Const::<{ $size }>,] $($($rest)*)?)
    };
}

/// The shape of a tensor whose sizes and rank, up to 32, are known only at run time.
#[doc = example!("let x: Tensor<f32, AnyShape> = Tensor::zeros(vec![2; 7]);",
    "assert_eq!(x.ndim(), 7);")]
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AnyShape(Dims);

/// The shape in a tensor's type: a [`shape!`](crate::shape!), or [`AnyShape`].
#[doc = example!("fn total<S: Shape>(x: &Tensor<f32, S>) -> f32 { tensor_fn!(sum(x)).item() }",
    "assert_eq!(total(&tensor![[1.0], [2.0]]), 3.0);")]
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a shape",
    note = "a shape is `AnyShape`, or has up to six axes, as in `shape![3, dyn]`"
)]
pub trait Shape:
    Broadcast<Self, Out = Self>
    + Broadcast<(), Out = Self>
    + Broadcast<AnyShape, Out = AnyShape>
    + Accepts<Self>
    + Accepts<()>
    + Accepts<AnyShape>
    + Clone
    + Debug
    + Send
    + Sync
    + 'static
{
    /// For each axis, its size if the type fixes it; nothing if the rank is not fixed.
    #[doc(hidden)]
    const SIZES: Option<&'static [Option<usize>]>;
    /// A bit for each axis that never stretches; the lowest is for the last axis.
    #[doc(hidden)]
    const CONST_AXES: u8 = 0;
    /// All axes but the last.
    #[doc(hidden)]
    type Init: Shape<Append<Self::Last> = Self>;
    /// The last axis.
    #[doc(hidden)]
    type Last: Dim;
    /// The shape with one more axis at its end; past six axes, `AnyShape`.
    #[doc(hidden)]
    type Append<D: Dim>: Shape;
    /// The shape with one more axis at its start; past six axes, `AnyShape`.
    #[doc(hidden)]
    type Prepend<D: Dim>: Shape;
    /// The shape with its axes in the opposite order.
    type Reversed: Shape;

    #[doc(hidden)]
    fn sizes(&self) -> Dims;
}

impl Shape for AnyShape {
    const SIZES: Option<&'static [Option<usize>]> = None;
    type Init = Self;
    type Last = Dyn;
    type Append<D: Dim> = Self;
    type Prepend<D: Dim> = Self;
    type Reversed = Self;

    fn sizes(&self) -> Dims {
        self.0.clone()
    }
}

impl Shape for () {
    const SIZES: Option<&'static [Option<usize>]> = Some(&[]);
    type Init = Lacking<Self>;
    type Last = Dyn;
    type Append<D: Dim> = (D,);
    type Prepend<D: Dim> = (D,);
    type Reversed = Self;

    fn sizes(&self) -> Dims {
        Dims::new()
    }
}

/// A shape with one axis fewer than `S`, which has none to give.
///
/// It lets every shape split off a last axis, so that `x[.., d]` compiles for a generic shape. No
/// tensor ever has it: the launch refuses the rank first.
#[derive(Clone, Debug)]
pub struct Lacking<S>(S);

impl<S: Shape> Shape for Lacking<S> {
    const SIZES: Option<&'static [Option<usize>]> = None;
    type Init = Lacking<Self>;
    type Last = Dyn;
    type Append<D: Dim> = S;
    type Prepend<D: Dim> = S;
    type Reversed = Self;

    fn sizes(&self) -> Dims {
        Dims::new()
    }
}

macro_rules! at_most_six {
    ($a:ty, $b:ty, $c:ty, $d:ty, $e:ty, $f:ty, $g:ty) => { AnyShape };
    ($($axis:ty),*) => { ($($axis,)*) };
}

use at_most_six;

macro_rules! tuples {
    ($([$($init:ident $place:tt)*] $last:ident $last_place:tt;)*) => {$(
        impl<$($init: Dim,)* $last: Dim> Shape for ($($init,)* $last,) {
            const SIZES: Option<&'static [Option<usize>]> = Some(&[$($init::SIZE,)* $last::SIZE]);
            const CONST_AXES: u8 = <($($init,)*)>::CONST_AXES << 1 | $last::IS_CONST as u8;
            type Init = ($($init,)*);
            type Last = $last;
            type Append<New: Dim> = at_most_six!($($init,)* $last, New);
            type Prepend<New: Dim> = at_most_six!(New, $($init,)* $last);
            type Reversed = <<Self::Init as Shape>::Reversed as Shape>::Prepend<$last>;

            fn sizes(&self) -> Dims {
                Dims::from_slice(&[$(self.$place.size(),)* self.$last_place.size()])
            }
        }
    )*};
}

tuples! {
    [] A 0;
    [A 0] B 1;
    [A 0 B 1] C 2;
    [A 0 B 1 C 2] D 3;
    [A 0 B 1 C 2 D 3] E 4;
    [A 0 B 1 C 2 D 3 E 4] F 5;
}
