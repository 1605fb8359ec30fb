//! How static shapes meet, come apart into axes, and are put together again.

use super::Is;
use crate::shape::{Accepts, Rank, RankAtLeast, SameDim};
use crate::{AnyShape, Broadcast, Const, Dim, Dyn, One, Shape};

/// All axes of `S` but the last.
pub type Init<S> = <S as Shape>::Init;
/// The last axis of `S`.
pub type Last<S> = <S as Shape>::Last;
/// `S` with the axis `D` at its end.
pub type Append<S, D> = <S as Shape>::Append<D>;

macro_rules! steps {
    ($(#[$doc:meta] $name:ident[$($generics:tt)*]($($argument:ty),*) -> $result:ty;)*) => {$(
        #[$doc]
        #[inline(always)]
        pub fn $name<$($generics)*>($(_: Is<$argument>),*) -> Is<$result> {
            Is::WITNESS
        }
    )*};
}

steps! {
    /// The broadcast of two shapes.
    broadcast[A: Broadcast<B>, B](A, B) -> A::Out;
    /// Checks that a target can take a value.
    accepts[Target: Accepts<Value>, Value](Target, Value) -> ();
    /// The shape, which must have `N` axes.
    rank[const N: usize, S: Rank<N>](S) -> S::Out;
    /// Checks that a shape has `N` axes or more.
    rank_at_least[const N: usize, S: RankAtLeast<N>](S) -> ();
    /// All axes but the last.
    init[S: Shape](S) -> S::Init;
    /// The last axis.
    last[S: Shape](S) -> S::Last;
    /// The more exact of two axes of one index.
    same_axis[A: SameDim<B>, B](A, B) -> A::Out;
    /// The shape with no axis.
    scalar[]() -> ();
    /// The shape with one more axis.
    append[S: Shape, D: Dim](S, D) -> S::Append<D>;
    /// An axis whose size is known only at run time.
    dynamic[]() -> Dyn;
    /// An axis of size 1.
    one[]() -> One;
    /// An axis of size `N`.
    constant[const N: usize]() -> Const<N>;
}

/// A shape that is a type parameter has no rank that a bound could check, so it counts as
/// [`AnyShape`], and the launch checks it. Tuples have an inherent method, which Rust prefers.
pub trait Generic: Sized {
    /// The shape, as far as it is visible.
    #[inline(always)]
    fn __visible(self) -> Is<AnyShape> {
        Is::WITNESS
    }
}

impl<S> Generic for Is<S> {}

macro_rules! visible {
    ($([$($axis:ident)*])*) => {$(
        impl<$($axis),*> Is<($($axis,)*)> {
            /// The shape itself.
            #[inline(always)]
            pub fn __visible(self) -> Self {
                self
            }
        }
    )*};
}

visible!([] [A] [A B] [A B C] [A B C D] [A B C D E] [A B C D E F]);
