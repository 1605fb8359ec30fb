//! Bodies that only convert. Formulas have many, and with most dtypes they change nothing, so they
//! are written once and not in each expansion.

use super::kinds::Kind;
use std::marker::PhantomData;
use tensor_fn_kernels::cpu::{self, Lane, Loop, Loops, Point, ScalarBody, Stored};

/// Rust's `as`, to the dtype `To`, whose compute type is `Out`.
#[inline(always)]
pub fn cast<From: Lane, To: Stored, Out: Lane>(x: From) -> Out {
    cpu::convert(cpu::cast::<From, To>(x))
}

/// # Safety
///
/// As for any [`Loop`].
unsafe fn copy<L>(len: usize, inputs: *const *const u8, out: *mut u8) {
    // SAFETY: the one input holds `len` values, and `out` has room for them and overlaps none.
    unsafe { std::ptr::copy_nonoverlapping(*inputs, out, len * size_of::<L>()) }
}

macro_rules! steps {
    ($(#[$doc:meta] $name:ident = $function:expr, copies from $dtype:expr, if $condition:expr;)*) => {$(
        #[$doc]
        pub struct $name<From, To, K>(PhantomData<(From, To, K)>);

        impl<From: Lane, To: Stored, K: Kind> $name<From, To, K> {
            /// Its loops.
            pub const LOOPS: Option<Loops> =
                Some(if From::DTYPE as u8 == $dtype as u8 && $condition && !K::PLAIN {
                    Loops([copy::<From> as Loop; 3])
                } else {
                    Loops::of::<Self>()
                });
        }

        impl<From: Lane, To: Stored, K: Kind> ScalarBody for $name<From, To, K> {
            type Out = To::Compute;

            #[inline(always)]
            fn at<const FMA: bool>(point: Point<'_>) -> To::Compute {
                $function(K::input::<From>(point, 0))
            }
        }
    )*};
}

steps! {
    /// A `Cast` of an input that `K` reads.
    CastStep = cpu::cast::<From, To>, copies from To::DTYPE, if true;
    /// A `Convert` of an input that `K` reads.
    ConvertStep = cpu::convert, copies from To::DTYPE.compute(), if true;
    /// A `ConvertGradient` of an input that `K` reads.
    ConvertGradientStep = cpu::convert_gradient, copies from To::DTYPE.compute(), if To::DTYPE.is_float();
}
