//! Operands of unequal shapes, padded with zeros that are never stored.
//!
//! ```
//! use tensor_fn::{padded, prelude::*};
//!
//! let (a, b) = (tensor![[2.0f32, 4.0]], Tensor::full([2, 3], 8.0f32));
//! assert_eq!(padded::multiply(&a, &b)?.to_vec(), [16.0, 32.0, 0.0, 16.0, 32.0, 0.0]);
//!
//! let only_padded = a.padded_to([2, 3])?;
//! assert_eq!(tensor_fn!(only_padded + b).to_vec(), [10.0, 12.0, 8.0, 8.0, 8.0, 8.0]);
//! # tensor_fn::Result::Ok(())
//! ```

use crate::backend::{Device, Join, Placement, Site};
use crate::launch::copy_part;
use crate::operand::{Argument, Data, Operand, Strong, references};
use crate::shape::element_count;
use crate::storage::{Layout, RawView};
use crate::tensor::RawTensor;
use crate::{AnyShape, Element, Error, ErrorKind, IntoShape, Result, Shape, Tensor, View};
use crate::{NpyFile, autograd, try_tensor_fn};
use std::fmt;
use std::marker::PhantomData;
use tensor_fn_kernels::Dims;

/// A result of two operands, on the more exact of their device types.
type Combined<T, A, B> = Tensor<
    T,
    AnyShape,
    <<<A as Operand>::Device as Join<<B as Operand>::Device>>::Out as Site>::Known,
>;

/// `a * b`, for tensors, views or files of any two shapes.
///
/// Aligned from the right, a missing or size-1 axis stretches, and any other short axis is padded
/// with zeros at its end.
#[doc = example!("let product = tensor_fn::padded::multiply(&tensor![1, 2], &tensor![5, 5, 5])?;",
    "assert_eq!(product.to_vec(), [5, 10, 0]);")]
/// # Errors
/// As a formula does, except that shapes always fit.
pub fn multiply<T: Element, A, B>(a: &A, b: &B) -> Result<Combined<T, A, B>>
where
    A: Operand<Kind = Strong<T>, Device: Join<B::Device>> + ?Sized,
    B: Operand<Kind = Strong<T>> + ?Sized,
{
    let (a, b) = aligned::<T>(a.__argument(), b.__argument())?;
    try_tensor_fn!(a * b).map(|product| Tensor::from_raw(product.raw))
}

/// `safe_div(a, b)`, with shapes as in [`multiply`]. It is 0 wherever `b` is 0 or padding.
#[doc = example!("let quotient = tensor_fn::padded::divide(&tensor![6, 6, 6], &tensor![2, 3])?;",
    "assert_eq!(quotient.to_vec(), [3, 2, 0]);")]
/// # Errors
/// As a formula does, except that shapes always fit.
pub fn divide<T: Element, A, B>(a: &A, b: &B) -> Result<Combined<T, A, B>>
where
    A: Operand<Kind = Strong<T>, Device: Join<B::Device>> + ?Sized,
    B: Operand<Kind = Strong<T>> + ?Sized,
{
    let (a, b) = aligned::<T>(a.__argument(), b.__argument())?;
    try_tensor_fn!(safe_div(a, b)).map(|quotient| Tensor::from_raw(quotient.raw))
}

/// Both operands, padded just enough to broadcast.
fn aligned<'a, T: Element>(
    a: Argument<'a>,
    b: Argument<'a>,
) -> Result<(Padded<'a, T>, Padded<'a, T>)> {
    let grown = |own: &[usize], other: &[usize]| {
        let mut shape = Dims::from_slice(own);
        for (size, &other) in shape.iter_mut().rev().zip(other.iter().rev()) {
            if *size != 1 && other != 1 {
                *size = other.max(*size);
            }
        }
        shape
    };
    let shapes = (grown(a.shape(), b.shape()), grown(b.shape(), a.shape()));
    Ok((Padded::new(a, &shapes.0)?, Padded::new(b, &shapes.1)?))
}

/// An operand that reads as zeros past the ends of its data. See [`Tensor::padded_to`].
pub struct Padded<'a, T, S = AnyShape, D = Device> {
    stored: Unpadded<'a>,
    shape: Dims,
    anywhere: bool,
    types: PhantomData<(&'a T, S, D)>,
}

/// The data, with as many axes as the padded shape.
enum Unpadded<'a> {
    Tensor(RawTensor),
    View(RawView<'a>),
}

impl<'a, T: Element, S, D> Padded<'a, T, S, D> {
    fn new(argument: Argument<'a>, shape: &[usize]) -> Result<Self> {
        argument.check()?;
        let own = argument.shape();
        let missing = shape.len().checked_sub(own.len()).filter(|&missing| {
            let (added, kept) = shape.split_at(missing);
            !added.contains(&0) && kept.iter().zip(own).all(|(padded, size)| padded >= size)
        });
        let Some(missing) = missing else {
            let message = format!(
                "cannot pad {own:?} to {shape:?}: aligned from the right, each axis may only grow; \
                 cut it with `slice` first"
            );
            return Err(Error::new(ErrorKind::Shape, message));
        };
        element_count(shape, T::DTYPE)?;
        let widen = |layout: &Layout| {
            let mut layout = layout.clone();
            layout.shape.insert_many(0, std::iter::repeat_n(1, missing));
            layout.strides.insert_many(0, std::iter::repeat_n(0, missing));
            layout
        };
        let is_tracked = autograd::is_recording() && argument.requires_grad();
        let part = if is_tracked { copy_part(&argument, "a part")? } else { None };
        let stored = if let Some(tensor) = part.as_ref().or(argument.tensor()) {
            Unpadded::Tensor(tensor.view(|layout| Ok(widen(layout)))?)
        } else if let Data::View(view) = &argument.data {
            // SAFETY: axes of size 1 reach no other elements.
            Unpadded::View(unsafe { view.with_layout(widen(&view.layout)) })
        } else {
            unreachable!("a plain number has no dtype of its own")
        };
        Ok(Self { stored, shape: shape.into(), anywhere: argument.anywhere, types: PhantomData })
    }

    /// The size of each axis, padding included.
    #[doc = example!("assert_eq!(tensor![1, 2].padded_to([3, 4])?.shape(), [3, 4]);")]
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }
}

impl<T: Element, S, D> fmt::Debug for Padded<'_, T, S, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Padded({} {:?})", T::DTYPE, self.shape())
    }
}

references!(['p, T, S, D] Padded<'p, T, S, D>);

impl<T: Element, S: Shape, D: Placement> Operand for Padded<'_, T, S, D> {
    type Kind = Strong<T>;
    type Shape = S;
    type Device = D;

    fn __argument(&self) -> Argument<'_> {
        let data = match &self.stored {
            Unpadded::Tensor(tensor) => Data::Tensor(tensor),
            Unpadded::View(view) => Data::View(view.clone()),
        };
        Argument {
            padded: Some(&self.shape),
            anywhere: self.anywhere,
            ..Argument::shaped::<S>(data)
        }
    }
}

macro_rules! padded_to {
    ($([$($generics:tt)*] $type:ty => $device:ty;)*) => {$(
        impl<T: Element, S: Shape, $($generics)*> $type {
            /// An operand of a larger shape, with zeros after the end of each axis. Axes are aligned
            /// from the right, and a missing one has size 1. Nothing stretches or is copied.
            #[doc = example!("let x = tensor![1, 2];", "let longer = x.padded_to([3])?;",
                "assert_eq!(tensor_fn!(longer + 1).to_vec(), [2, 3, 1]);")]
            /// # Errors
            /// If an axis would shrink.
            pub fn padded_to<P: IntoShape>(&self, shape: P) -> Result<Padded<'_, T, P::Shape, $device>> {
                Padded::new(self.__argument(), &shape.into_sizes())
            }
        }
    )*};
}

padded_to! {
    [D: Placement] Tensor<T, S, D> => D;
    [D: Placement] View<'_, T, S, D> => D;
    [] NpyFile<T, S> => Device;
}
