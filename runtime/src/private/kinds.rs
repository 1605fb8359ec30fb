//! How dtypes meet. A kind is a dtype, and whether it belongs to a tensor or to a plain number.

use super::Is;
use crate::Element;
use crate::element::{Bools, Floats, Integers};
use crate::operand::{Plain, Strong};
use tensor_fn_kernels::DType;
use tensor_fn_kernels::HasDType;
use tensor_fn_kernels::cpu::Lane;

/// `Strong` or `Plain`.
pub trait Kind {
    /// The dtype.
    type Element: Element;
    /// The type that it computes in.
    type Lane: Lane;
    /// The kind with this one's strength and another dtype.
    type With<T: Element>: Kind;
    /// The kind that a position computes in.
    type Position: Kind;
    /// The kind of a random number beside this one.
    type Drawn: Kind;
    /// What a value of this kind is rounded to where it is compared with stored `T`s.
    type Rounding<T: Element>: Element;

    /// Whether it is a plain number's.
    const PLAIN: bool;
    /// The dtype, as a value.
    const DTYPE: DType = Self::Element::DTYPE;
    /// Whether an operand of this kind can require a gradient.
    const HAS_GRADIENT: bool = !Self::PLAIN && Self::DTYPE.is_float();
}

impl<T: Element> Kind for Strong<T> {
    type Element = T;
    type Lane = T::Compute;
    type With<U: Element> = Strong<U>;
    type Position = Self;
    type Drawn = Self;
    type Rounding<U: Element> = U::Unrounded;
    const PLAIN: bool = false;
}

impl<T: Element> Kind for Plain<T> {
    type Element = T;
    type Lane = T::Compute;
    type With<U: Element> = Plain<U>;
    type Position = Plain<i64>;
    type Drawn = Strong<f32>;
    type Rounding<U: Element> = U;
    const PLAIN: bool = true;
}

/// The kind of an argument for a tensor parameter of dtype `T`.
#[diagnostic::on_unimplemented(
    message = "this function takes `{T}` here, and the argument has another dtype",
    label = "does not hold `{T}`",
    note = "convert a tensor with `.cast::<{T}>()`"
)]
pub trait Holds<T>: Kind {}

#[diagnostic::do_not_recommend]
impl<T: Element> Holds<T> for Strong<T> {}
#[diagnostic::do_not_recommend]
impl<T: Element> Holds<T> for Plain<T> {}

/// Two kinds that can be in one operation.
pub trait Meets<Other> {
    /// The kind of the result.
    type Out: Kind;
}

impl<A: Element + SameDtype<B>, B> Meets<Strong<B>> for Strong<A> {
    type Out = Self;
}

impl<A: Element<Family: Takes<B::Family, A, B>>, B: Element> Meets<Plain<B>> for Strong<A> {
    type Out = Self;
}

impl<A: Element, B: Element<Family: Takes<A::Family, B, A>>> Meets<Strong<B>> for Plain<A> {
    type Out = Strong<B>;
}

impl<A: Element<Family: Takes<B::Family, A, B>>, B: Element> Meets<Plain<B>> for Plain<A> {
    type Out = Plain<A::WideOr<B::WideOr<A>>>;
}

#[diagnostic::on_unimplemented(
    message = "this operation mixes the dtypes `{Self}` and `{Other}`",
    label = "this is `{Other}`, and what it meets is `{Self}`",
    note = "tensors in one operation have one dtype: convert one with `as`, as in `x as f32`"
)]
pub trait SameDtype<Other> {}

#[diagnostic::do_not_recommend]
impl<T> SameDtype<T> for T {}

/// A family that takes plain numbers of another. `T` and `Number` only serve the message.
#[diagnostic::on_unimplemented(
    message = "this operation mixes `{T}` with a plain `{Number}`",
    label = "a plain number converts only from float to float, or from integer to integer",
    note = "convert one of them with `as`, as in `k as f32`"
)]
pub trait Takes<Family, T, Number> {}

#[diagnostic::do_not_recommend]
impl<Family, T, Number> Takes<Family, T, Number> for Family {}

// With one impl, Rust would infer the family of `let k = 2` from it, and report a mismatch in its
// own words later.
macro_rules! keep_open {
    ($($family:ty)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T, Number> Takes<(), T, Number> for $family {}
    )*};
}

keep_open!(Floats Integers Bools);

/// The kind of a cast to `T`.
#[inline(always)]
pub fn strong<T: Element>() -> Is<Strong<T>> {
    Is::WITNESS
}

/// The kind of a plain number with this dtype.
#[inline(always)]
pub fn plain<K: Kind>(_: Is<K>) -> Is<Plain<K::Element>> {
    Is::WITNESS
}

/// The kind in which two meet.
#[inline(always)]
pub fn join<A: Meets<B>, B>(_: Is<A>, _: Is<B>) -> Is<A::Out> {
    Is::WITNESS
}

/// The kind of a sum.
#[inline(always)]
pub fn sum<K: Kind>(_: Is<K>) -> Is<K::With<<K::Element as Element>::Sum>> {
    Is::WITNESS
}

/// The kind of a mean.
#[inline(always)]
pub fn mean<K: Kind>(_: Is<K>) -> Is<K::With<<K::Element as Element>::Mean>> {
    Is::WITNESS
}

/// The kind to cast a side of a comparison to, if `Input` is among its inputs.
#[inline(always)]
pub fn rounding<Input: Kind, K: Kind>(
    _: Is<Input>,
    _: Is<K>,
) -> Is<Strong<Input::Rounding<K::Element>>> {
    Is::WITNESS
}

/// The kind of a position.
#[inline(always)]
pub fn position<K: Kind>(_: Is<K>) -> Is<K::Position> {
    Is::WITNESS
}

/// The kind of an operation with a random number.
#[inline(always)]
pub fn drawn<K: Kind>(_: Is<K>) -> Is<K::Drawn> {
    Is::WITNESS
}
