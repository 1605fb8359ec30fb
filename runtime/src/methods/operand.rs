//! The other operand of an operator or a method.

use crate::__private::Holds;
use crate::backend::{Device, Join, Placement, Site};
use crate::operand::{self, Argument, Data, Operand, Plain, Strong, Target};
use crate::{AnyShape, Broadcast, Element, Shape};
use std::marker::PhantomData;

/// What can meet a `Tensor<T, S, D>` in an operator or a method: a number, or a tensor, view, array
/// or other operand of dtype `T` whose shape broadcasts with `S`.
pub trait OperandFor<T, S, D>: Operand<Kind: Suits<T>> {
    /// The shape of the result.
    type OutShape: Shape;
    /// The device type of the result.
    type OutDevice: Placement;
}

impl<T, S, D, O> OperandFor<T, S, D> for O
where
    O: Operand<Kind: Suits<T>>,
    S: Broadcast<O::Shape>,
    D: Join<O::Device>,
{
    type OutShape = S::Out;
    type OutDevice = <D::Out as Site>::Known;
}

/// The kind of an operand that can meet a tensor of dtype `T`.
#[diagnostic::on_unimplemented(
    message = "this operand does not go with a tensor of `{T}`",
    label = "another dtype",
    note = "convert a tensor with `.cast::<{T}>()`; a number must be a float for floats, and an \
            integer for integers"
)]
pub trait Suits<T> {
    /// The kind once it has met that tensor.
    type Met: Holds<T>;
}

#[diagnostic::do_not_recommend]
impl<T: Element> Suits<T> for Strong<T> {
    type Met = Self;
}

#[diagnostic::do_not_recommend]
impl<T: Element, Number: Element> Suits<T> for Plain<Number>
where
    T::Family: SameFamily<Number::Family>,
{
    type Met = Plain<T>;
}

pub trait SameFamily<Other> {}

impl<Family> SameFamily<Family> for Family {}

/// An operand whose shape and device a method's signature has checked already. Forgetting them
/// here saves each formula from repeating those bounds.
pub(super) struct Checked<T, O>(O, PhantomData<T>);

/// Panics on a plain integer that `T` cannot hold, which the formula will take for a `T`.
#[inline]
#[track_caller]
pub(super) fn checked<T: Element, O: Operand>(operand: O) -> Checked<T, O> {
    if let Data::Number(number) = operand.__argument().data {
        let dtype = T::DTYPE;
        assert!(
            number.fits(dtype),
            "{number} does not fit {dtype}: `cast` the tensor to a wider type"
        );
    }
    Checked(operand, PhantomData)
}

impl<T, O> operand::Sealed for Checked<T, O> {}

impl<T, O: Operand<Kind: Suits<T>>> Operand for Checked<T, O> {
    type Kind = <O::Kind as Suits<T>>::Met;
    type Shape = AnyShape;
    type Device = Device;

    #[inline]
    fn __argument(&self) -> Argument<'_> {
        self.0.__argument()
    }
}

impl<T, O: Target<Kind: Suits<T>>> Target for Checked<T, O> {
    #[inline]
    fn __target(&mut self) -> Argument<'_> {
        self.0.__target()
    }
}
