//! Axes as arguments, and the shapes that methods on them give.

use super::{AnyShape, Const, Dim, Dyn, IntegerList, One, PrimitiveInt, Rank, SameDim, Shape};
use tensor_fn_kernels::Dims;

/// An axis that is known at compile time, which keeps a result's shape static. A negative one
/// counts from the end.
///
/// ```
/// use tensor_fn::prelude::*;
///
/// let x = Tensor::<f32>::ones(shape![2, 3]);
/// let rows: Tensor<f32, shape![2]> = x.sum_axis(Axis::<-1>);
/// let same: Tensor<f32, AnyShape> = x.sum_axis(-1);
/// assert_eq!(rows, same);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Axis<const I: isize>;

/// An integer or an [`Axis`]. It seals the traits of this module.
pub trait AxisNumber: Copy {
    /// The axis, which may be negative.
    fn axis_number(self) -> isize;
}

impl<I: PrimitiveInt> AxisNumber for I {
    fn axis_number(self) -> isize {
        self.to_isize()
    }
}

impl<const I: isize> AxisNumber for Axis<I> {
    fn axis_number(self) -> isize {
        I
    }
}

/// An axis of the shape `S`: an [`Axis`], or an integer, with which results are [`AnyShape`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an axis of shape `{S}`",
    label = "no such axis",
    note = "an axis is `Axis::<0>` up to the last, which is also `Axis::<-1>`, or a plain integer"
)]
pub trait AxisOf<S>: AxisNumber {
    /// The axis itself.
    type Dim: Dim;
    /// The shape without it.
    type Removed: Shape;
    /// The shape with `D` in its place.
    type Replaced<D: Dim>: Shape;
}

/// The place of a new axis in the shape `S`: an [`Axis`] or an integer, counted in the result.
#[diagnostic::on_unimplemented(
    message = "shape `{S}` cannot have a new axis at `{Self}`",
    label = "no such place",
    note = "a new axis goes at `Axis::<0>` up to the end, which is also `Axis::<-1>`"
)]
pub trait NewAxisOf<S>: AxisNumber {
    /// The shape with `D` at that place.
    type Inserted<D: Dim>: Shape;
}

macro_rules! at_run_time {
    ($([$($generics:tt)*] $axis:ty: $shape:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> AxisOf<$shape> for $axis {
            type Dim = Dyn;
            type Removed = AnyShape;
            type Replaced<D: Dim> = AnyShape;
        }

        #[diagnostic::do_not_recommend]
        impl<$($generics)*> NewAxisOf<$shape> for $axis {
            type Inserted<D: Dim> = AnyShape;
        }
    )*};
}

at_run_time! {
    [I: PrimitiveInt, S: Shape] I: S;
    [const I: isize] Axis<I>: AnyShape;
}

/// Walks the gaps of a tuple. The lists hold the axes before and after the gap.
macro_rules! gaps {
    ([$($before:ident)*] [$($axis:ident $($after:ident)*)?]) => {
        gaps!(@insert { 0 $(+ gaps!(@one $before))* } [$($before)*] [$($axis $($after)*)?]);
        gaps!(
            @insert { -1 $(- gaps!(@one $axis) $(- gaps!(@one $after))*)? }
            [$($before)*] [$($axis $($after)*)?]
        );
        gaps!(@next [$($before)*] [$($axis $($after)*)?]);
    };
    (@one $axis:ident) => { 1 };
    (@next $before:tt []) => {};
    (@next [$($before:ident)*] [$axis:ident $($after:ident)*]) => {
        gaps!(@axis { 0 $(+ gaps!(@one $before))* } [$($before)*] $axis [$($after)*]);
        gaps!(@axis { -1 $(- gaps!(@one $after))* } [$($before)*] $axis [$($after)*]);
        gaps!([$($before)* $axis] [$($after)*]);
    };
    (@axis $number:block [$($before:ident)*] $axis:ident [$($after:ident)*]) => {
        #[diagnostic::do_not_recommend]
        impl<$($before: Dim,)* $axis: Dim, $($after: Dim),*>
            AxisOf<($($before,)* $axis, $($after,)*)> for Axis<$number>
        {
            type Dim = $axis;
            type Removed = ($($before,)* $($after,)*);
            type Replaced<New: Dim> = ($($before,)* New, $($after,)*);
        }
    };
    (@insert $number:block [$($before:ident)*] [$($after:ident)*]) => {
        #[diagnostic::do_not_recommend]
        impl<$($before: Dim,)* $($after: Dim),*>
            NewAxisOf<($($before,)* $($after,)*)> for Axis<$number>
        {
            type Inserted<New: Dim> = super::at_most_six!($($before,)* New $(, $after)*);
        }
    };
}

gaps!([] []);
gaps!([][A]);
gaps!([] [A B]);
gaps!([] [A B C]);
gaps!([] [A B C D]);
gaps!([] [A B C D E]);
gaps!([] [A B C D E F]);

/// An axis that may have size 1.
#[diagnostic::on_unimplemented(
    message = "an axis `{Self}` cannot be squeezed",
    label = "this axis does not have size 1",
    note = "to pick one position of an axis, use `slice`"
)]
pub trait MayBeOne {}

impl MayBeOne for One {}
impl MayBeOne for Dyn {}
impl MayBeOne for Const<1> {}

/// The shape `S` with the axes `A` and `B` exchanged.
pub type Swapped<S, A, B> =
    <B as AxisOf<<A as AxisOf<S>>::Replaced<<B as AxisOf<S>>::Dim>>>::Replaced<
        <A as AxisOf<S>>::Dim,
    >;

/// A new order for the axes of `S`: a list of integers, or a tuple of [`Axis`] values, which keeps
/// the shape static.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an order of the axes of shape `{S}`",
    note = "name each axis once, as in `[2, 0, 1]` or `(Axis::<2>, Axis::<0>, Axis::<1>)`"
)]
pub trait Permutation<S>: AxisNumbers {
    /// The shape in that order.
    type Out: Shape;
}

/// A list of axes. It seals [`Permutation`].
pub trait AxisNumbers {
    /// The axes, which may be negative.
    fn axis_numbers(&self) -> Dims<isize>;
}

impl<L: IntegerList> AxisNumbers for L {
    fn axis_numbers(&self) -> Dims<isize> {
        self.to_list()
    }
}

#[diagnostic::do_not_recommend]
impl<L: IntegerList, S: Shape> Permutation<S> for L {
    type Out = AnyShape;
}

/// Two shapes that can be equal.
#[diagnostic::on_unimplemented(message = "shapes `{Self}` and `{S}` must be equal")]
pub trait SameShape<S> {
    /// The more exact of the two.
    type Out: Shape;
}

impl<S: Shape> SameShape<S> for AnyShape {
    type Out = S;
}

#[diagnostic::do_not_recommend]
impl SameShape<Self> for () {
    type Out = Self;
}

#[diagnostic::do_not_recommend]
impl SameShape<AnyShape> for () {
    type Out = Self;
}

macro_rules! tuples {
    ($($rank:literal: $($a:ident $b:ident)*;)*) => {$(
        impl<$(const $a: isize),*> AxisNumbers for ($(Axis<$a>,)*) {
            fn axis_numbers(&self) -> Dims<isize> {
                Dims::from_slice(&[$($a),*])
            }
        }

        #[diagnostic::do_not_recommend]
        impl<S: Rank<$rank>, $(const $a: isize),*> Permutation<S> for ($(Axis<$a>,)*)
        where
            $(Axis<$a>: AxisOf<S>,)*
        {
            type Out = ($(<Axis<$a> as AxisOf<S>>::Dim,)*);
        }

        #[diagnostic::do_not_recommend]
        impl<$($a: SameDim<$b>, $b),*> SameShape<($($b,)*)> for ($($a,)*) {
            type Out = ($(<$a as SameDim<$b>>::Out,)*);
        }

        #[diagnostic::do_not_recommend]
        impl<$($a: Dim),*> SameShape<AnyShape> for ($($a,)*) {
            type Out = Self;
        }
    )*};
}

tuples! {
    1: A0 B0;
    2: A0 B0 A1 B1;
    3: A0 B0 A1 B1 A2 B2;
    4: A0 B0 A1 B1 A2 B2 A3 B3;
    5: A0 B0 A1 B1 A2 B2 A3 B3 A4 B4;
    6: A0 B0 A1 B1 A2 B2 A3 B3 A4 B4 A5 B5;
}
