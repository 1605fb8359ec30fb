//! One axis of a static shape, and how two of them meet.

use std::fmt::Debug;

/// An axis of size `N`. It never stretches, even if `N` is 1.
#[doc = example!("assert_eq!(Tensor::<f32>::zeros((Const::<3>,)).shape(), [3]);")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Const<const N: usize>;

/// An axis of size 1, which stretches to meet any other. In [`shape!`](crate::shape!) it is `1`.
#[doc = example!("assert_eq!((Tensor::<f32>::ones((One,)) + tensor![1.0, 2.0]).shape(), [2]);")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct One;

/// An axis whose size is known only at run time. In [`shape!`](crate::shape!) it is `dyn`.
#[doc = example!("assert_eq!(Tensor::<f32>::zeros((Dyn(5), Const::<3>)).shape(), [5, 3]);")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dyn(pub usize);

/// One axis of a static shape: [`Const<N>`], [`One`] or [`Dyn`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an axis of a shape",
    note = "write a shape as `shape![3, dyn]`, or its sizes as `[3, n]`"
)]
pub trait Dim:
    BroadcastDim<Self, Out = Self>
    + BroadcastDim<One, Out = Self>
    + BroadcastDim<Dyn, Out = Self::Stretched>
    + SameDim<Self, Out = Self>
    + SameDim<Dyn, Out = Self>
    + AcceptsDim<Self>
    + AcceptsDim<One>
    + AcceptsDim<Dyn>
    + Copy
    + Debug
    + Send
    + Sync
    + 'static
{
    /// The size, if the type fixes it.
    const SIZE: Option<usize>;
    /// Whether the axis keeps its size even if that is 1.
    #[doc(hidden)]
    const IS_CONST: bool = false;
    /// The axis after it has been broadcast with a `dyn` one.
    #[doc(hidden)]
    type Stretched: Dim + BroadcastDim<Self, Out = Self::Stretched>;

    /// The size.
    fn size(self) -> usize;
}

impl<const N: usize> Dim for Const<N> {
    const SIZE: Option<usize> = Some(N);
    const IS_CONST: bool = true;
    type Stretched = Self;

    fn size(self) -> usize {
        N
    }
}

impl Dim for One {
    const SIZE: Option<usize> = Some(1);
    type Stretched = Dyn;

    fn size(self) -> usize {
        1
    }
}

impl Dim for Dyn {
    const SIZE: Option<usize> = None;
    type Stretched = Self;

    fn size(self) -> usize {
        self.0
    }
}

/// Two axes that broadcast.
#[diagnostic::on_unimplemented(message = "axes `{Self}` and `{D}` do not broadcast")]
pub trait BroadcastDim<D> {
    /// The axis of the result.
    type Out: Dim;
}

/// Two axes that can have one size, as the axes of one index must.
#[diagnostic::on_unimplemented(
    message = "axes `{Self}` and `{D}` must have the same size",
    label = "this axis has another size",
    note = "an index has one size wherever it appears: nothing stretches"
)]
pub trait SameDim<D> {
    /// The more exact of the two.
    type Out: Dim;
}

/// An axis of a target, with an axis of a value that can be written to it.
pub trait AcceptsDim<D> {}

macro_rules! meet {
    ($trait:ident: $([$($generics:tt)*] $left:ty, $right:ty => $out:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> $trait<$right> for $left {
            type Out = $out;
        }
    )*};
}

meet! { BroadcastDim:
    [const N: usize] Const<N>, Const<N> => Self;
    [const N: usize] Const<N>, One => Self;
    [const N: usize] Const<N>, Dyn => Self;
    [D: Dim] One, D => D;
    [D: Dim] Dyn, D => D::Stretched;
}

meet! { SameDim:
    [const N: usize] Const<N>, Const<N> => Self;
    [const N: usize] Const<N>, Dyn => Self;
    [] Const<1>, One => Self;
    [] One, Const<1> => Const<1>;
    [] One, One => Self;
    [] One, Dyn => Self;
    [D: Dim] Dyn, D => D;
}

impl<const N: usize> AcceptsDim<Const<N>> for Const<N> {}
impl<const N: usize> AcceptsDim<One> for Const<N> {}
impl<const N: usize> AcceptsDim<Dyn> for Const<N> {}
impl AcceptsDim<One> for One {}
impl AcceptsDim<Dyn> for One {}
impl<D: Dim> AcceptsDim<D> for Dyn {}
