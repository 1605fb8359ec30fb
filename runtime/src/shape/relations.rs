//! What a formula asks of its operands' shapes.

use super::dim::{AcceptsDim, BroadcastDim};
use super::{AnyShape, Dim, Lacking, Shape};

/// Two shapes that broadcast by NumPy's rule, as far as their types tell.
///
/// ```
/// use tensor_fn::prelude::*;
///
/// fn scaled<A: Shape + Broadcast<B>, B: Shape>(
///     a: &Tensor<f32, A>,
///     b: &Tensor<f32, B>,
/// ) -> Tensor<f32, <A as Broadcast<B>>::Out> {
///     tensor_fn!(a * b)
/// }
/// let table: Tensor<f32, shape![2, 3]> = scaled(&tensor![[1.0], [2.0]], &tensor![1.0, 2.0, 3.0]);
/// assert_eq!(table.at([1, 2]), 6.0);
/// ```
#[diagnostic::on_unimplemented(
    message = "shapes `{Self}` and `{S}` do not broadcast",
    label = "this shape does not fit",
    note = "aligned from the right, two sizes must be equal, or one of them `1` or `dyn`"
)]
pub trait Broadcast<S>: Sealed<S> {
    /// The shape of the result.
    type Out: Shape;
}

pub trait Sealed<S> {}

impl<A: Shape, B: Shape> Sealed<B> for A {}

/// The shape of a target, with the shape of a value that broadcasts to exactly that.
#[diagnostic::on_unimplemented(
    message = "a target of shape `{Self}` cannot take a value of shape `{S}`",
    label = "this target is too small, or of another shape",
    note = "an update keeps its target's shape; for a new tensor, write `name = ..`"
)]
pub trait Accepts<S> {}

/// A shape that can have exactly `N` axes.
#[diagnostic::on_unimplemented(
    message = "a tensor of shape `{Self}` does not have rank {N}",
    label = "give one index for each axis",
    note = "`..` stands for any leading axes, as in `x[.., i]`"
)]
pub trait Rank<const N: usize> {
    /// The shape itself. Where the rank is wrong there is none, so no further errors follow.
    type Out: Shape;
}

/// A shape that can have `N` axes or more. For the sake of generic code, every shape passes for 1.
#[diagnostic::on_unimplemented(
    message = "a tensor of shape `{Self}` has fewer than {N} axes",
    label = "too few axes"
)]
pub trait RankAtLeast<const N: usize> {}

#[diagnostic::do_not_recommend]
impl<S: Shape> Broadcast<S> for () {
    type Out = S;
}

#[diagnostic::do_not_recommend]
impl<S: Shape> Broadcast<S> for AnyShape {
    type Out = Self;
}

#[diagnostic::do_not_recommend]
impl<S: Shape> Broadcast<Self> for Lacking<S> {
    type Out = Self;
}

#[diagnostic::do_not_recommend]
impl<S: Shape> Broadcast<()> for Lacking<S> {
    type Out = Self;
}

#[diagnostic::do_not_recommend]
impl<S: Shape> Broadcast<AnyShape> for Lacking<S> {
    type Out = AnyShape;
}

#[diagnostic::do_not_recommend]
impl Accepts<()> for () {}
#[diagnostic::do_not_recommend]
impl Accepts<AnyShape> for () {}
#[diagnostic::do_not_recommend]
impl<S: Shape> Accepts<S> for AnyShape {}
#[diagnostic::do_not_recommend]
impl<S: Shape, Value: Shape> Accepts<Value> for Lacking<S> {}

#[diagnostic::do_not_recommend]
impl Rank<0> for () {
    type Out = Self;
}

#[diagnostic::do_not_recommend]
impl<const N: usize> Rank<N> for AnyShape {
    type Out = Self;
}

#[diagnostic::do_not_recommend]
impl<S: Shape> RankAtLeast<0> for S {}
#[diagnostic::do_not_recommend]
impl<S: Shape> RankAtLeast<1> for S {}

macro_rules! any_rank_at_least {
    ($($rank:literal)*) => { $(#[diagnostic::do_not_recommend] impl RankAtLeast<$rank> for AnyShape {})* };
}

any_rank_at_least! {
    2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32
}

/// Relates a tuple to each tuple of its own or a lower rank. The first list holds the axes that
/// only the longer one has, the second the pairs of axes that line up.
macro_rules! align {
    ([$($extra:ident)*] []) => {
        #[diagnostic::do_not_recommend]
        impl<$($extra: Dim),*> Broadcast<()> for ($($extra,)*) {
            type Out = Self;
        }

        #[diagnostic::do_not_recommend]
        impl<$($extra: Dim),*> Broadcast<AnyShape> for ($($extra,)*) {
            type Out = AnyShape;
        }

        #[diagnostic::do_not_recommend]
        impl<$($extra: Dim),*> Accepts<()> for ($($extra,)*) {}
        #[diagnostic::do_not_recommend]
        impl<$($extra: Dim),*> Accepts<AnyShape> for ($($extra,)*) {}
    };
    ([$($extra:ident)*] [$a:ident $b:ident $($rest:ident)*]) => {
        align!(@longer [$($extra)*] [$a $b $($rest)*]);
        align!(@shorter [$($extra)*] [$a $b $($rest)*]);
        align!([$($extra)* $a] [$($rest)*]);
    };
    (@longer [$($extra:ident)*] [$($a:ident $b:ident)*]) => {
        #[diagnostic::do_not_recommend]
        impl<$($extra: Dim,)* $($a: Dim + BroadcastDim<$b>, $b: Dim),*> Broadcast<($($b,)*)>
            for ($($extra,)* $($a,)*)
        {
            type Out = ($($extra,)* $(<$a as BroadcastDim<$b>>::Out,)*);
        }

        #[diagnostic::do_not_recommend]
        impl<$($extra: Dim,)* $($a: Dim + AcceptsDim<$b>, $b: Dim),*> Accepts<($($b,)*)>
            for ($($extra,)* $($a,)*)
        {
        }
    };
    (@shorter [] $pairs:tt) => {};
    (@shorter [$($extra:ident)*] [$($a:ident $b:ident)*]) => {
        #[diagnostic::do_not_recommend]
        impl<$($extra: Dim,)* $($a: Dim, $b: Dim + BroadcastDim<$a>),*>
            Broadcast<($($extra,)* $($a,)*)> for ($($b,)*)
        {
            type Out = ($($extra,)* $(<$b as BroadcastDim<$a>>::Out,)*);
        }
    };
}

macro_rules! tuples {
    ($($rank:literal: [$($a:ident $b:ident)*] $least:tt;)*) => {$(
        align!([] [$($a $b)*]);

        #[diagnostic::do_not_recommend]
        impl<$($a: Dim),*> Rank<$rank> for ($($a,)*) {
            type Out = Self;
        }

        tuples!(@at_least [$($a)*] $least);
    )*};
    (@at_least $axes:tt []) => {};
    (@at_least [$($a:ident)*] [$rank:literal $($rest:literal)*]) => {
        #[diagnostic::do_not_recommend]
        impl<$($a: Dim),*> RankAtLeast<$rank> for ($($a,)*) {}

        tuples!(@at_least [$($a)*] [$($rest)*]);
    };
}

tuples! {
    1: [A0 B0] [];
    2: [A0 B0 A1 B1] [2];
    3: [A0 B0 A1 B1 A2 B2] [2 3];
    4: [A0 B0 A1 B1 A2 B2 A3 B3] [2 3 4];
    5: [A0 B0 A1 B1 A2 B2 A3 B3 A4 B4] [2 3 4 5];
    6: [A0 B0 A1 B1 A2 B2 A3 B3 A4 B4 A5 B5] [2 3 4 5 6];
}

/// A shape that broadcasts to exactly `S`.
#[diagnostic::on_unimplemented(
    message = "shape `{Self}` does not broadcast to `{S}`",
    note = "aligned from the right, each size must be the new one, or `1` or `dyn`"
)]
pub trait BroadcastTo<S>: Sealed<S> {}

#[diagnostic::do_not_recommend]
impl<A: Shape, S: Shape + Accepts<A>> BroadcastTo<S> for A {}
