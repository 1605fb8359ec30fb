//! What functions, literals and ranges ask of a dtype.

use super::Is;
use super::kinds::Kind;
use crate::Element;
use crate::element::{Bools, Floats, Integers};
use crate::operand::Plain;

macro_rules! needs {
    ($(#[$doc:meta] $function:ident, $trait:ident for $($family:ty)|+, $messages:tt;)*) => {$(
        /// The family that passes. `T` only serves the message.
        #[diagnostic::on_unimplemented $messages]
        pub trait $trait<T> {}

        $(
            #[diagnostic::do_not_recommend]
            impl<T> $trait<T> for $family {}
        )+

        #[$doc]
        #[inline(always)]
        pub fn $function<K: Kind>(_: Is<K>)
        where
            <K::Element as Element>::Family: $trait<K::Element>,
        {
        }
    )*};
}

needs! {
    /// A function of floats.
    need_float, IsFloat for Floats, (
        message = "this function takes floats, not `{T}`",
        label = "its argument is `{T}`",
        note = "convert the argument with `as`, as in `x as f32`; generic code needs `T: Float`"
    );
    /// A position or an exponent.
    need_integer, IsInteger for Integers, (
        message = "expected an integer, found `{T}`",
        label = "this is `{T}`",
        note = "convert it with `as i64`"
    );
    /// A condition.
    need_bool, IsBool for Bools, (
        message = "expected `bool`, found `{T}`",
        label = "this needs a `bool`",
        note = "compare the number, as in `x > 0.0` or `n != 0`"
    );
    /// A bitwise operator.
    need_bits, HasBits for Integers | Bools, (
        message = "`&`, `|`, `^` and `!` take integers and `bool`, not `{T}`",
        label = "its operands are `{T}`",
        note = "compare the number, as in `x > 0.0`; for a power, write `pow(x, y)` or `x.powi(n)`"
    );
    /// A float literal.
    need_float_literal, TakesFloatLiteral for Floats, (
        message = "a float literal cannot meet `{T}`",
        label = "this literal is a float",
        note = "write an integer, or convert the tensor, as in `x as f32`; generic code needs `T: Float`"
    );
    /// An integer literal.
    need_integer_literal, TakesIntegerLiteral for Integers, (
        message = "an integer literal cannot meet `{T}`",
        label = "this literal is an integer",
        note = "with floats, write `2.0` and not `2`"
    );
}

/// The kind of a plain number.
#[diagnostic::on_unimplemented(
    message = "expected a plain integer here, found a tensor",
    label = "a range, and a factor of an index, must be known before any element is read",
    note = "read the tensor first, as in `{{n.item()}}`"
)]
pub trait IsPlain {}

#[diagnostic::do_not_recommend]
impl<T> IsPlain for Plain<T> {}

/// An end of a range, or a factor of an index.
#[inline(always)]
pub fn need_plain<K: IsPlain>(_: Is<K>) {}
