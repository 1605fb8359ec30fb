//! What a formula can read and update.

mod borrowed;
#[cfg(feature = "cudarc")]
mod cudarc;
mod literal;
#[cfg(feature = "ndarray")]
mod ndarray;

pub use borrowed::Nested;

use crate::autograd::Whole;
pub(crate) use crate::autograd::{Argument, Data};
use crate::backend::{Anywhere, Placement, Site};
use crate::tensor::RawTensor;
use crate::{Element, Shape, Tensor, View, ViewMut};
use std::marker::PhantomData;
use tensor_fn_kernels::Number;

/// The kind of an operand whose dtype is fixed: anything but a plain number.
pub struct Strong<T>(PhantomData<T>);

/// The kind of a plain number, which converts to the type that its tensor computes in.
pub struct Plain<T>(PhantomData<T>);

/// Something that a formula can read.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an operand of a formula",
    label = "not an operand",
    note = "operands are tensors, views, numbers, arrays, slices, `Vec`s, `NpyFile`s and, with the \
            `ndarray` feature, ndarray's arrays"
)]
pub trait Operand: Sealed {
    /// `Strong` or `Plain`, of an [`Element`].
    type Kind;
    /// Its shape, as far as its type tells.
    type Shape: Shape;
    /// A [`Placement`], or `Anywhere`.
    type Device: Site;

    /// Borrows it for one launch.
    fn __argument(&self) -> Argument<'_>;

    /// Whether it is a tensor, and no reference to one.
    const __IS_TENSOR: bool = false;

    /// Gives up its tensor, if it is one and that passes the test.
    fn __take_tensor_if(
        self,
        _: impl FnOnce(&RawTensor) -> bool,
    ) -> std::result::Result<RawTensor, Self>
    where
        Self: Sized,
    {
        Err(self)
    }
}

/// Something that a formula can update.
#[diagnostic::on_unimplemented(
    message = "a formula cannot update `{Self}`",
    label = "not a target",
    note = "targets are tensors, `ViewMut`s, arrays, slices, `Vec`s and `NpyFile`s, owned or behind `&mut`"
)]
pub trait Target: Operand {
    /// Borrows it for one launch, which may read and write it.
    fn __target(&mut self) -> Argument<'_>;
}

pub trait Sealed {}

/// A plain number, or a reference to one.
pub trait PlainNumber {
    /// The dtype that it has if it meets no tensor.
    type Element: Element;

    fn number(&self) -> Number;
}

impl<T: Element> PlainNumber for T {
    type Element = T;

    #[inline]
    fn number(&self) -> Number {
        self.to_number()
    }
}

macro_rules! plain_numbers {
    ($($type:ty => $element:ty),*) => {$(
        impl PlainNumber for $type {
            type Element = $element;

            #[inline]
            fn number(&self) -> Number {
                Number::Int(*self as i128)
            }
        }
    )*};
    ($($type:ty)*) => {$(
        impl PlainNumber for &$type {
            type Element = <$type as PlainNumber>::Element;

            #[inline]
            fn number(&self) -> Number {
                <$type>::number(self)
            }
        }
    )*};
}

plain_numbers!(usize => u64, isize => i64);
plain_numbers!(half::f16 half::bf16 f32 f64 i8 i16 i32 i64 isize u8 u16 u32 u64 usize bool);

impl<N: PlainNumber> Sealed for N {}

// One impl for all numbers, so that `let k = 2.0` is an operand before its type is settled. That
// rules out one impl for all references: `references!` lists them.
#[diagnostic::do_not_recommend]
impl<N: PlainNumber> Operand for N {
    type Kind = Plain<N::Element>;
    type Shape = ();
    type Device = Anywhere;

    #[inline]
    fn __argument(&self) -> Argument<'_> {
        Argument::number(self.number())
    }
}

/// Seals an operand type, and makes references to it operands and targets as it is.
macro_rules! references {
    ([$($generics:tt)*] $type:ty) => {
        impl<$($generics)*> $crate::operand::Sealed for $type {}

        $crate::operand::references!(@operand [$($generics)*] &$type, $type);
        $crate::operand::references!(@operand [$($generics)*] &&$type, $type);
        $crate::operand::references!(@operand [$($generics)*] &mut $type, $type);
        $crate::operand::references!(@operand [$($generics)*] &&mut $type, $type);

        #[diagnostic::do_not_recommend]
        impl<$($generics)*> $crate::operand::Target for &mut $type
        where
            $type: $crate::operand::Target,
        {
            #[inline]
            fn __target(&mut self) -> $crate::operand::Argument<'_> {
                <$type as $crate::operand::Target>::__target(self)
            }
        }
    };
    (@operand [$($generics:tt)*] $reference:ty, $type:ty) => {
        impl<$($generics)*> $crate::operand::Sealed for $reference {}

        #[diagnostic::do_not_recommend]
        impl<$($generics)*> $crate::operand::Operand for $reference
        where
            $type: $crate::operand::Operand,
        {
            type Kind = <$type as $crate::operand::Operand>::Kind;
            type Shape = <$type as $crate::operand::Operand>::Shape;
            type Device = <$type as $crate::operand::Operand>::Device;

            #[inline]
            fn __argument(&self) -> $crate::operand::Argument<'_> {
                <$type as $crate::operand::Operand>::__argument(self)
            }
        }
    };
}

pub(crate) use references;

references!([T, S, D] Tensor<T, S, D>);
references!(['v, T, S, D] View<'v, T, S, D>);
references!(['v, T, S, D] ViewMut<'v, T, S, D>);

impl<T: Element, S: Shape, D: Placement> Operand for Tensor<T, S, D> {
    type Kind = Strong<T>;
    type Shape = S;
    type Device = D;

    #[inline]
    fn __argument(&self) -> Argument<'_> {
        Argument::shaped::<S>(Data::Tensor(&self.raw))
    }

    const __IS_TENSOR: bool = true;

    #[inline]
    fn __take_tensor_if(
        self,
        test: impl FnOnce(&RawTensor) -> bool,
    ) -> std::result::Result<RawTensor, Self> {
        if test(&self.raw) { Ok(self.raw) } else { Err(self) }
    }
}

impl<T: Element, S: Shape, D: Placement> Target for Tensor<T, S, D> {
    #[inline]
    fn __target(&mut self) -> Argument<'_> {
        Argument::shaped::<S>(Data::TensorMut(&mut self.raw))
    }
}

impl<T: Element, S: Shape, D: Placement> Operand for View<'_, T, S, D> {
    type Kind = Strong<T>;
    type Shape = S;
    type Device = D;

    #[inline]
    fn __argument(&self) -> Argument<'_> {
        Argument::shaped::<S>(Data::View(self.raw.clone()))
    }
}

impl<T: Element, S: Shape, D: Placement> Operand for ViewMut<'_, T, S, D> {
    type Kind = Strong<T>;
    type Shape = S;
    type Device = D;

    #[inline]
    fn __argument(&self) -> Argument<'_> {
        let whole = self.whole.as_ref().map(|(history, part)| Whole::Read(history, part));
        Argument { whole, ..Argument::shaped::<S>(Data::View(self.raw.clone())) }
    }
}

impl<T: Element, S: Shape, D: Placement> Target for ViewMut<'_, T, S, D> {
    #[inline]
    fn __target(&mut self) -> Argument<'_> {
        let whole = self.whole.as_mut().map(|(history, part)| Whole::Updated(history, part));
        Argument { whole, ..Argument::shaped::<S>(Data::ViewMut(self.raw.clone())) }
    }
}
