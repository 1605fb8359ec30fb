//! The arguments of `slice`, and the shapes that they give.

use super::{AnyShape, Dim, Dyn, PrimitiveInt, Shape};
use smallvec::{SmallVec, smallvec};
use std::ops::{
    Bound, Range, RangeBounds, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive,
};

/// Every `k`-th position of a range, for `slice`. With a negative `k`, it goes backwards from the
/// range's last position.
///
/// ```
/// use tensor_fn::prelude::*;
///
/// let x = tensor![0, 1, 2, 3, 4];
/// assert_eq!(x.slice(Step(.., 2)).to_vec(), [0, 2, 4]);
/// assert_eq!(x.slice(Step(1..4, -1)).to_vec(), [3, 2, 1]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Step<R, K = isize>(pub R, pub K);

/// What a slice takes of one axis. Negative positions count from the end.
#[derive(Clone, Copy, Debug)]
pub enum Selector {
    /// One position; the axis is dropped.
    At(isize),
    /// A range, in steps.
    Range {
        /// The first position.
        start: isize,
        /// Where the range ends.
        end: Bound<isize>,
        /// The distance between the positions taken.
        step: isize,
    },
}

/// A [`Selector`], with what it does to a shape's type.
pub trait AxisSelection {
    /// What is left of an axis `D`, followed by `Rest`.
    type Out<D: Dim, Rest: Shape>: Shape;

    /// Forgets the types.
    fn selector(&self) -> Selector;
}

impl<I: PrimitiveInt> AxisSelection for I {
    type Out<D: Dim, Rest: Shape> = Rest;

    fn selector(&self) -> Selector {
        Selector::At(self.to_isize())
    }
}

fn range<I: PrimitiveInt>(range: &impl RangeBounds<I>, step: isize) -> Selector {
    let start = match range.start_bound() {
        Bound::Included(start) | Bound::Excluded(start) => start.to_isize(),
        Bound::Unbounded => 0,
    };
    Selector::Range { start, end: range.end_bound().map(|end| end.to_isize()), step }
}

macro_rules! ranges {
    ($([$($generics:tt)*] $range:ty: $integer:ty => $axis:ty;)*) => {$(
        impl<$($generics)*> AxisSelection for $range {
            type Out<D: Dim, Rest: Shape> = Rest::Prepend<$axis>;

            fn selector(&self) -> Selector {
                range::<$integer>(self, 1)
            }
        }

        impl<K: PrimitiveInt, $($generics)*> AxisSelection for Step<$range, K> {
            type Out<D: Dim, Rest: Shape> = Rest::Prepend<Dyn>;

            fn selector(&self) -> Selector {
                range::<$integer>(&self.0, self.1.to_isize())
            }
        }
    )*};
}

ranges! {
    [] RangeFull: isize => D;
    [I: PrimitiveInt] Range<I>: I => Dyn;
    [I: PrimitiveInt] RangeFrom<I>: I => Dyn;
    [I: PrimitiveInt] RangeTo<I>: I => Dyn;
    [I: PrimitiveInt] RangeInclusive<I>: I => Dyn;
    [I: PrimitiveInt] RangeToInclusive<I>: I => Dyn;
}

/// A shape that can have an axis.
pub trait SplitFirst {
    /// The first axis.
    type First: Dim;
    /// The others.
    type Rest: Shape;
}

impl SplitFirst for AnyShape {
    type First = Dyn;
    type Rest = Self;
}

macro_rules! shapes {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: Dim, $($rest: Dim),*> SplitFirst for ($first, $($rest,)*) {
            type First = $first;
            type Rest = ($($rest,)*);
        }

        shapes!($($rest)*);
    };
}

shapes!(A B C D E F);

/// A part of a tensor of shape `S`: an integer, a range or a [`Step`] for the first axis, or a
/// tuple of them for the first few.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not select a part of shape `{S}`",
    note = "give an integer, a range or a `Step` for each of at most as many axes as there are"
)]
pub trait Selection<S>: Selectors {
    /// The shape of the part.
    type Out: Shape;
}

/// A [`Selection`] of any shape. It seals that trait.
pub trait Selectors {
    /// Forgets the types.
    fn selectors(&self) -> SmallVec<[Selector; 4]>;
}

impl<A: AxisSelection> Selectors for A {
    fn selectors(&self) -> SmallVec<[Selector; 4]> {
        smallvec![self.selector()]
    }
}

#[diagnostic::do_not_recommend]
impl<S: SplitFirst, A: AxisSelection> Selection<S> for A {
    type Out = A::Out<S::First, S::Rest>;
}

impl Selectors for () {
    fn selectors(&self) -> SmallVec<[Selector; 4]> {
        SmallVec::new()
    }
}

#[diagnostic::do_not_recommend]
impl<S: Shape> Selection<S> for () {
    type Out = S;
}

macro_rules! tuples {
    () => {};
    ($first:ident $first_value:ident $($rest:ident $value:ident)*) => {
        impl<$first: AxisSelection, $($rest: AxisSelection),*> Selectors for ($first, $($rest,)*) {
            fn selectors(&self) -> SmallVec<[Selector; 4]> {
                let ($first_value, $($value,)*) = self;
                smallvec![$first_value.selector(), $($value.selector()),*]
            }
        }

        #[diagnostic::do_not_recommend]
        impl<S: SplitFirst, $first: AxisSelection, $($rest: AxisSelection),*> Selection<S>
            for ($first, $($rest,)*)
        where
            ($($rest,)*): Selection<S::Rest>,
        {
            type Out = $first::Out<S::First, <($($rest,)*) as Selection<S::Rest>>::Out>;
        }

        tuples!($($rest $value)*);
    };
}

tuples!(A a B b C c D d E e F f G g H h I i J j K k L l);
