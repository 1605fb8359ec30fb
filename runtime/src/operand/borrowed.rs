//! Arrays, slices and vectors as operands.

use super::{Argument, Data, Operand, Strong, Target, references};
use crate::backend::{Anywhere, Device};
use crate::storage::{Layout, RawView};
use crate::{Const, Dyn, Element, Shape};
use tensor_fn_kernels::Dims;
use tensor_fn_kernels::HasDType;

/// An element, or arrays of them to any depth. Its bytes are its elements in row-major order.
#[diagnostic::on_unimplemented(
    message = "a tensor cannot hold `{Self}`",
    note = "the element types are f16, bf16, f32, f64, i8 to i64, u8 to u64, and bool"
)]
pub trait Nested: Sealed {
    /// The innermost type.
    type Element: Element;
    /// A `Const` axis for each level.
    type Shape: Shape;

    /// Appends the length of each level.
    fn push_sizes(sizes: &mut Dims);
}

pub trait Sealed {}

impl<T: Element> Sealed for T {}
impl<A: Nested, const N: usize> Sealed for [A; N] {}

#[diagnostic::do_not_recommend]
impl<T: Element> Nested for T {
    type Element = T;
    type Shape = ();

    #[inline]
    fn push_sizes(_: &mut Dims) {}
}

impl<A: Nested, const N: usize> Nested for [A; N] {
    type Element = A::Element;
    type Shape = <A::Shape as Shape>::Prepend<Const<N>>;

    #[inline]
    fn push_sizes(sizes: &mut Dims) {
        sizes.push(N);
        A::push_sizes(sizes);
    }
}

/// A view of some rows, which are written only if they were borrowed mutably.
///
/// # Safety
/// They stay alive for `'a`.
#[inline]
unsafe fn rows<'a, A: Nested>(first: *const A, len: usize) -> RawView<'a> {
    let mut shape = Dims::from_slice(&[len]);
    A::push_sizes(&mut shape);
    // SAFETY: passed on to the caller.
    unsafe { RawView::on_host(A::Element::DTYPE, first, Layout::contiguous(&shape)) }
}

macro_rules! lists {
    ($([$($generics:tt)*] $list:ty: $axis:ty, $device:ty, $anywhere:literal;)*) => {$(
        references!([$($generics)*] $list);

        impl<$($generics)*> Operand for $list
        where
            A: Nested,
        {
            type Kind = Strong<A::Element>;
            type Shape = <A::Shape as Shape>::Prepend<$axis>;
            type Device = $device;

            #[inline]
            fn __argument(&self) -> Argument<'_> {
                // SAFETY: the argument borrows the rows.
                let data = Data::View(unsafe { rows(self.as_ptr(), self.len()) });
                Argument { anywhere: $anywhere, ..Argument::shaped::<Self::Shape>(data) }
            }
        }

        impl<$($generics)*> Target for $list
        where
            A: Nested,
        {
            #[inline]
            fn __target(&mut self) -> Argument<'_> {
                // SAFETY: the argument borrows the rows.
                let data = Data::ViewMut(unsafe { rows(self.as_mut_ptr(), self.len()) });
                Argument { anywhere: $anywhere, ..Argument::shaped::<Self::Shape>(data) }
            }
        }
    )*};
}

lists! {
    [A, const N: usize] [A; N]: Const<N>, Anywhere, true;
    [A] [A]: Dyn, Device, false;
    [A] Vec<A>: Dyn, Device, false;
}
