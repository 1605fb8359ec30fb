//! Joining tensors along an axis.

use super::{RawTensor, Tensor};
use crate::backend::{Join, Placement};
use crate::error::or_panic;
use crate::shape::{AxisNumber, AxisOf, NewAxisOf, SameShape, find_axis};
use crate::storage::Array;
use crate::{Dyn, Element, Error, ErrorKind, Result, Shape};

/// Joins tensors along one of their axes. All other axes must be equal.
///
/// Pass a slice of tensors or of references to them, or a tuple of references if their shape types
/// differ. Under an [`Axis`](crate::Axis), the joined axis is `dyn`.
///
/// ```
/// use tensor_fn::prelude::*;
///
/// let (row, rows) = (tensor![[1, 2]], tensor![[3, 4], [5, 6]]);
/// assert_eq!(cat(&[&row, &row], -1).shape(), [1, 4]);
/// let all: Tensor<i32, shape![dyn, 2]> = cat((&row, &rows), Axis::<0>);
/// ```
#[track_caller]
pub fn cat<L: Concatenable<A>, A: AxisNumber>(
    tensors: L,
    axis: A,
) -> Tensor<L::Element, L::Out, L::Device> {
    Tensor::from_raw(or_panic(concatenate(&tensors.raws(), axis.axis_number())))
}

/// Joins tensors of one shape along a new axis, at this place in the result. It takes the same
/// lists as [`cat`].
///
/// ```
/// use tensor_fn::prelude::*;
///
/// let (xs, ys) = (tensor![1, 2, 3], tensor![4, 5, 6]);
/// let points: Tensor<i32, shape![3, dyn]> = stack(&[&xs, &ys], Axis::<1>);
/// assert_eq!(points.to_vec(), [1, 4, 2, 5, 3, 6]);
/// ```
#[track_caller]
pub fn stack<L: Stackable, A: NewAxisOf<L::Shape>>(
    tensors: L,
    axis: A,
) -> Tensor<L::Element, A::Inserted<Dyn>, L::Device> {
    Tensor::from_raw(or_panic(pile(&tensors.raws(), axis.axis_number())))
}

fn first<'a>(call: &str, tensors: &[&'a RawTensor]) -> Result<&'a RawTensor> {
    let Some(&first) = tensors.first() else {
        return Err(Error::new(ErrorKind::Shape, format!("`{call}` needs at least one tensor")));
    };
    if let Some(place) = tensors.iter().position(|tensor| tensor.device() != first.device()) {
        let (here, there) = (first.device(), tensors[place].device());
        let message = format!(
            "`{call}`: tensor 0 is on {here}, but tensor {place} is on {there}: move one with `to`"
        );
        return Err(Error::new(ErrorKind::Device, message));
    }
    Ok(first)
}

/// Checks that all shapes are the first's, except along `free`.
fn check_shapes(call: &str, tensors: &[&RawTensor], free: Option<usize>) -> Result<()> {
    let wanted = tensors[0].shape();
    let fits = |shape: &[usize]| {
        shape.len() == wanted.len()
            && (0..shape.len()).all(|axis| Some(axis) == free || shape[axis] == wanted[axis])
    };
    let Some(place) = tensors.iter().position(|tensor| !fits(tensor.shape())) else {
        return Ok(());
    };
    let except = free.map_or(String::new(), |axis| format!(" except along axis {axis}"));
    let message = format!(
        "`{call}`: tensor 0 has shape {wanted:?} and tensor {place} has {:?}, but they must be \
         equal{except}",
        tensors[place].shape()
    );
    Err(Error::new(ErrorKind::Shape, message))
}

fn concatenate(tensors: &[&RawTensor], axis: isize) -> Result<RawTensor> {
    let first = first("cat", tensors)?;
    let axis = first.axis("cat", axis)?;
    check_shapes("cat", tensors, Some(axis))?;

    let mut shape = first.layout.shape.clone();
    shape[axis] = 0;
    let mut regions: Vec<Vec<_>> = Vec::with_capacity(tensors.len());
    for tensor in tensors {
        let (start, end) = (shape[axis], shape[axis].saturating_add(tensor.shape()[axis]));
        regions.push(shape[..axis].iter().map(|&size| 0..size).chain(Some(start..end)).collect());
        shape[axis] = end;
    }
    // SAFETY: the regions cover the new array, which has no other owner.
    let joined = unsafe {
        let joined = Array::uninit(first.dtype, &shape, &first.device())?;
        for (tensor, region) in tensors.iter().zip(&regions) {
            joined.as_view().region(region).rearrange_from(&tensor.as_view())?;
        }
        joined
    };
    joined.note_copy_of(tensors.iter().map(|tensor| tensor.as_view()));
    Ok(RawTensor::derived(joined, tensors, move |place, gradient| {
        Ok(gradient.with_layout(gradient.layout.region(&regions[place])))
    }))
}

fn pile(tensors: &[&RawTensor], axis: isize) -> Result<RawTensor> {
    let shape = first("stack", tensors)?.shape();
    let axis = find_axis("stack", axis, shape.len() + 1, shape)?;
    check_shapes("stack", tensors, None)?;
    let layers =
        tensors.iter().map(|tensor| tensor.unsqueezed(axis)).collect::<Result<Vec<_>>>()?;
    concatenate(&layers.iter().collect::<Vec<_>>(), axis as isize)
}

/// Tensors of one dtype on one device.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a list of tensors of one dtype on one device",
    note = "write `&[&a, &b]`, or `(&a, &b)` if their shape types differ"
)]
pub trait Tensors {
    /// Their dtype.
    type Element: Element;
    /// The most exact of their device types.
    type Device: Placement;

    #[doc(hidden)]
    fn raws(&self) -> Vec<&RawTensor>;
}

/// The tensors that [`cat`] can join along the axis `A`.
#[diagnostic::on_unimplemented(
    message = "these tensors cannot be joined along `{A}`",
    label = "`{Self}`",
    note = "they must have that axis, one dtype and one device, and be equal along all other axes"
)]
pub trait Concatenable<A>: Tensors {
    /// The shape of the result.
    type Out: Shape;
}

/// The tensors that [`stack`] can join.
#[diagnostic::on_unimplemented(
    message = "these tensors cannot be stacked",
    label = "`{Self}`",
    note = "they must have one shape, one dtype and one device"
)]
pub trait Stackable: Tensors {
    /// The most exact of their shapes.
    type Shape: Shape;
}

macro_rules! lists {
    ($($({$($len:tt)*})? $list:ty;)*) => {$(
        impl<T: Element, S: Shape, D: Placement, $($($len)*)?> Tensors for $list {
            type Element = T;
            type Device = D;

            fn raws(&self) -> Vec<&RawTensor> {
                self.iter().map(|tensor| &tensor.raw).collect()
            }
        }

        #[diagnostic::do_not_recommend]
        impl<T: Element, S: Shape, D: Placement, A: AxisOf<S>, $($($len)*)?>
            Concatenable<A> for $list
        {
            type Out = A::Replaced<Dyn>;
        }

        impl<T: Element, S: Shape, D: Placement, $($($len)*)?> Stackable for $list {
            type Shape = S;
        }
    )*};
}

lists! {
    {const N: usize} &[Tensor<T, S, D>; N];
    {const N: usize} &[&Tensor<T, S, D>; N];
    {const N: usize} [&Tensor<T, S, D>; N];
    {const N: usize} [Tensor<T, S, D>; N];
    Vec<Tensor<T, S, D>>;
    Vec<&Tensor<T, S, D>>;
    &[Tensor<T, S, D>];
    &[&Tensor<T, S, D>];
    &Vec<Tensor<T, S, D>>;
    &Vec<&Tensor<T, S, D>>;
}

impl<T: Element, S: Shape, D: Placement> Tensors for (&Tensor<T, S, D>,) {
    type Element = T;
    type Device = D;

    fn raws(&self) -> Vec<&RawTensor> {
        vec![&self.0.raw]
    }
}

#[diagnostic::do_not_recommend]
impl<T: Element, S: Shape, D: Placement, A: AxisOf<S>> Concatenable<A> for (&Tensor<T, S, D>,) {
    type Out = A::Replaced<Dyn>;
}

impl<T: Element, S: Shape, D: Placement> Stackable for (&Tensor<T, S, D>,) {
    type Shape = S;
}

/// A longer tuple takes its types from its first tensor and the tuple of the others.
macro_rules! tuples {
    () => {};
    ($($shape:ident $device:ident $tensor:ident),*) => {
        tuples!(@with ($(&'a Tensor<T, $shape, $device>,)*), $($shape $device $tensor),*);
    };
    (
        @with $rest:ty, $next:ident $next_device:ident $next_tensor:ident
        $(, $shape:ident $device:ident $tensor:ident)*
    ) => {
        tuples!(@impls $rest, [$next $next_device $($shape $device)*], [$next_tensor $($tensor)*], (
            &'a Tensor<T, S, D>,
            &'a Tensor<T, $next, $next_device>,
            $(&'a Tensor<T, $shape, $device>),*
        ));
        tuples!($($shape $device $tensor),*);
    };
    (@impls $rest:ty, [$($parameter:ident)*], [$($tensor:ident)*], $tuple:ty) => {
        #[diagnostic::do_not_recommend]
        impl<'a, T: Element, S, D, $($parameter),*> Tensors for $tuple
        where
            $rest: Tensors,
            D: Join<<$rest as Tensors>::Device, Out: Placement>,
        {
            type Element = T;
            type Device = D::Out;

            fn raws(&self) -> Vec<&RawTensor> {
                let (first, $($tensor),*) = self;
                vec![&first.raw, $(&$tensor.raw),*]
            }
        }

        #[diagnostic::do_not_recommend]
        impl<'a, T, S, D, A: AxisOf<S>, $($parameter),*> Concatenable<A> for $tuple
        where
            Self: Tensors,
            $rest: Concatenable<A>,
            A::Replaced<Dyn>: SameShape<<$rest as Concatenable<A>>::Out>,
        {
            type Out = <A::Replaced<Dyn> as SameShape<<$rest as Concatenable<A>>::Out>>::Out;
        }

        #[diagnostic::do_not_recommend]
        impl<'a, T, S, D, $($parameter),*> Stackable for $tuple
        where
            Self: Tensors,
            $rest: Stackable,
            S: SameShape<<$rest as Stackable>::Shape>,
        {
            type Shape = S::Out;
        }
    };
}

tuples!(S1 D1 b, S2 D2 c, S3 D3 d, S4 D4 e, S5 D5 f, S6 D6 g, S7 D7 h);
