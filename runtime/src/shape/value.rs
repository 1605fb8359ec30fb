//! Shapes as values.

use super::{AnyShape, IntegerList, MAX_RANK, Shape};
use crate::{DType, Error, ErrorKind, Result};
use tensor_fn_kernels::Dims;

/// A shape as an argument: a [`shape!`](crate::shape!), which keeps its type, or an array, slice or
/// `Vec` of sizes, which gives [`AnyShape`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a shape",
    note = "write `shape![3, dyn n]` for a static shape, or sizes of type `usize` as `[3, n]`"
)]
pub trait IntoShape: Sealed {
    /// The shape's type.
    type Shape: Shape;

    #[doc(hidden)]
    fn into_sizes(self) -> Dims;
}

pub trait Sealed {}

impl<S: Shape> Sealed for S {}

#[diagnostic::do_not_recommend]
impl<S: Shape> IntoShape for S {
    type Shape = S;

    fn into_sizes(self) -> Dims {
        self.sizes()
    }
}

macro_rules! lists {
    ($([$($generics:tt)*] $list:ty;)*) => {$(
        impl<$($generics)*> Sealed for $list {}

        impl<$($generics)*> IntoShape for $list {
            type Shape = AnyShape;

            fn into_sizes(self) -> Dims {
                Dims::from_slice(&self[..])
            }
        }
    )*};
}

lists! {
    [const N: usize] [usize; N];
    [const N: usize] &[usize; N];
    [] &[usize];
    [] Vec<usize>;
    [] &Vec<usize>;
}

/// The number of elements in a shape, if a tensor can have that shape.
///
/// The axes that are not empty must fit `isize` together, in bytes, so that no stride overflows.
#[inline]
pub(crate) fn element_count(shape: &[usize], dtype: DType) -> Result<usize> {
    let mut bytes = dtype.size();
    let mut count = 1usize;
    for &size in shape {
        bytes = bytes.saturating_mul(size.max(1));
        count = count.wrapping_mul(size);
    }
    if bytes > isize::MAX as usize || shape.len() > MAX_RANK {
        return Err(impossible(shape, dtype));
    }
    Ok(count)
}

#[cold]
fn impossible(shape: &[usize], dtype: DType) -> Error {
    if shape.len() > MAX_RANK {
        let message = format!("a tensor has at most {MAX_RANK} axes, not {}", shape.len());
        return Error::new(ErrorKind::Shape, message);
    }
    let message = format!("shape {shape:?} is too large: its size in {dtype} overflows an address");
    Error::new(ErrorKind::Allocation, message)
}

/// Checks that `shape` is one that the type `S` describes. `subject` starts the message.
pub(crate) fn check_sizes<S: Shape>(
    shape: &[usize],
    subject: &dyn std::fmt::Display,
) -> Result<()> {
    fn check(
        wanted: &[Option<usize>],
        shape: &[usize],
        subject: &dyn std::fmt::Display,
    ) -> Result<()> {
        let agree = |(wanted, size): (&Option<usize>, &usize)| wanted.is_none_or(|n| n == *size);
        if wanted.len() == shape.len() && wanted.iter().zip(shape).all(agree) {
            return Ok(());
        }
        let axis = |size: &Option<usize>| size.map_or("dyn".to_owned(), |n| n.to_string());
        let wanted = wanted.iter().map(axis).collect::<Vec<_>>().join(", ");
        let message = format!(
            "{subject} has shape {shape:?}, which is not `shape![{wanted}]`: \
             use `dyn` for a size that varies, or `AnyShape` for a rank that does"
        );
        Err(Error::new(ErrorKind::Shape, message))
    }
    S::SIZES.map_or(Ok(()), |wanted| check(wanted, shape, subject))
}

/// The argument of `reshape`: a [`shape!`](crate::shape!), or a list of sizes, of which one may be
/// -1 for "whatever is left".
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a shape",
    note = "write `shape![3, dyn n]` for a static shape, or sizes as `[3, -1]`"
)]
pub trait NewShape: SignedSizes {
    /// The shape's type.
    type Shape: Shape;
}

/// Seals [`NewShape`].
pub trait SignedSizes {
    /// The sizes as they were given.
    fn signed_sizes(&self) -> Dims<isize>;
}

impl<S: Shape> SignedSizes for S {
    fn signed_sizes(&self) -> Dims<isize> {
        (&self.sizes()[..]).to_list()
    }
}

#[diagnostic::do_not_recommend]
impl<S: Shape> NewShape for S {
    type Shape = S;
}

macro_rules! signed_lists {
    ($([$($generics:tt)*] $list:ty;)*) => {$(
        impl<$($generics)*> SignedSizes for $list
        where
            Self: IntegerList,
        {
            fn signed_sizes(&self) -> Dims<isize> {
                self.to_list()
            }
        }

        #[diagnostic::do_not_recommend]
        impl<$($generics)*> NewShape for $list
        where
            Self: IntegerList,
        {
            type Shape = AnyShape;
        }
    )*};
}

signed_lists! {
    [I, const N: usize] [I; N];
    [I, const N: usize] &[I; N];
    [I] &[I];
    [I] Vec<I>;
    [I] &Vec<I>;
}

/// Whether tensors of these two shape types can have as many elements as each other.
pub(crate) const fn counts_can_agree<A: Shape, B: Shape>() -> bool {
    /// The product of the static axes, and whether there are no others.
    const fn known(sizes: Option<&[Option<usize>]>) -> (usize, bool) {
        let Some(mut sizes) = sizes else { return (1, false) };
        let (mut product, mut whole) = (1usize, true);
        while let [size, rest @ ..] = sizes {
            match size {
                Some(size) => product = product.saturating_mul(*size),
                None => whole = false,
            }
            sizes = rest;
        }
        (product, whole)
    }
    match (known(A::SIZES), known(B::SIZES)) {
        ((a, true), (b, true)) => a == b,
        ((count, true), (factor, false)) | ((factor, false), (count, true)) => {
            count.is_multiple_of(factor)
        }
        _ => true,
    }
}
