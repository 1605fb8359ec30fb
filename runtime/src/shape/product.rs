//! The shape of a matrix product.

use super::{AnyShape, Broadcast, Dim, SameDim, Shape};

/// Two shapes whose tensors have a matrix product, by NumPy's rules.
#[diagnostic::on_unimplemented(
    message = "shapes `{Self}` and `{S}` have no matrix product",
    label = "this shape does not fit",
    note = "the left's last axis must equal the right's last but one, or its only one; any axes \
            before the last two must broadcast"
)]
pub trait MatMul<S>: Sealed<S> {
    /// The shape of the product.
    type Out: Shape;
}

pub trait Sealed<S> {}

impl<A: Shape, B: Shape> Sealed<B> for A {}

/// A static shape of two axes or more: a batch of matrices.
pub trait Matrices: Shape {}

impl<A: Dim, B: Dim> Matrices for (A, B) {}
impl<A: Dim, B: Dim, C: Dim> Matrices for (A, B, C) {}
impl<A: Dim, B: Dim, C: Dim, D: Dim> Matrices for (A, B, C, D) {}
impl<A: Dim, B: Dim, C: Dim, D: Dim, E: Dim> Matrices for (A, B, C, D, E) {}
impl<A: Dim, B: Dim, C: Dim, D: Dim, E: Dim, F: Dim> Matrices for (A, B, C, D, E, F) {}

type Batch<S> = <<S as Shape>::Init as Shape>::Init;
type Rows<S> = <<S as Shape>::Init as Shape>::Last;
type Append<S, D> = <S as Shape>::Append<D>;

macro_rules! products {
    ($([$($generics:tt)*] $left:ty, $right:ty => $out:ty $(where [$($bounds:tt)*])?;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> MatMul<$right> for $left $(where $($bounds)*)? {
            type Out = $out;
        }
    )*};
}

products! {
    [K: Dim + SameDim<L>, L: Dim] (K,), (L,) => ();
    [K: Dim + SameDim<Rows<B>>, B: Matrices] (K,), B => Append<Batch<B>, B::Last>;
    [A: Matrices, K: Dim] A, (K,) => A::Init where [A::Last: SameDim<K>];
    [A: Matrices, B: Matrices] A, B
        => Append<Append<<Batch<A> as Broadcast<Batch<B>>>::Out, Rows<A>>, B::Last>
        where [A::Last: SameDim<Rows<B>>, Batch<A>: Broadcast<Batch<B>>];
    [B: Shape] AnyShape, B => AnyShape;
    [K: Dim] (K,), AnyShape => AnyShape;
    [A: Matrices] A, AnyShape => AnyShape;
}
