//! Bodies as types: `a * b + 1.0` is `Add<Mul<In0, In1>, Float<BITS>>`.
//!
//! Rust checks a type much faster than a function, and compiles equal bodies of different formulas
//! once. Everything is inlined into one loop, where LLVM merges the parts that a type repeats.

use super::kinds::Kind;
use crate::operand::{Plain, Strong};
use std::marker::PhantomData;
use tensor_fn_kernels::cpu::{self, Folding, Lane, Loops, Point, Results, ScalarBody, Stored};
pub use tensor_fn_kernels::cpu::{Converted, Greatest, Least, Total, Unfolded};

/// An element-wise expression.
pub trait Expr {
    /// Its value at one point, computed in `L`.
    fn at<L: Lane, const FMA: bool>(point: Point<'_>) -> L;
}

/// An expression, with the type that it computes in.
pub struct Body<L, E>(PhantomData<(L, E)>);

impl<L: Lane, E: Expr> ScalarBody for Body<L, E> {
    type Out = L;

    #[inline(always)]
    fn at<const FMA: bool>(point: Point<'_>) -> L {
        E::at::<L, FMA>(point)
    }
}

/// The loops of `E`.
pub const fn loops<L: Lane, E: Expr>() -> Option<Loops> {
    Some(Loops::of::<Body<L, E>>())
}

/// Those of a gradient. Rust compiles only what a constant's value names, so unwanted ones cost nothing.
pub const fn lean<L: Lane, E: Expr>(wanted: bool, has_polynomial: bool) -> Option<Loops> {
    if wanted { Some(Loops::lean::<Body<L, E>>(has_polynomial)) } else { None }
}

/// The same for a joint, whose results are a list of [`Body`]s.
pub const fn joint<R: Results, F: Folding>(wanted: bool) -> Option<Loops> {
    if wanted { Some(Loops::joint::<R, F>()) } else { None }
}

/// The kind of an input that has a value for each element.
pub type Varying = Strong<u8>;
/// The kind of an input that has one value.
pub type Uniform = Plain<u8>;

/// The input at `PLACE`. It is uniform if `K` is the kind of a plain number.
pub struct In<const PLACE: usize, K = Varying>(PhantomData<K>);

impl<const PLACE: usize, K: Kind> Expr for In<PLACE, K> {
    #[inline(always)]
    fn at<L: Lane, const FMA: bool>(point: Point<'_>) -> L {
        if K::PLAIN { point.uniform(PLACE) } else { point.input(PLACE) }
    }
}

// Rust checks each const argument as a function of its own, so the common ones have names.
macro_rules! inputs {
    ($($name:ident $place:literal)*) => {$(
        #[doc = concat!("Input ", $place, ".")]
        pub type $name<K = Varying> = In<$place, K>;
    )*};
}

inputs!(In0 0 In1 1 In2 2 In3 3 In4 4 In5 5 In6 6 In7 7);

/// The literal 0.
pub type Int0 = Int<0>;
/// The literal 1.
pub type Int1 = Int<1>;

/// An integer literal, of 64 bits.
pub struct Int<const VALUE: i128>;

impl<const VALUE: i128> Expr for Int<VALUE> {
    #[inline(always)]
    fn at<L: Lane, const FMA: bool>(_: Point<'_>) -> L {
        if const { VALUE < 0 } { L::from_i64(VALUE as i64) } else { L::from_u64(VALUE as u64) }
    }
}

/// A float literal, as the bits of an `f64`.
pub struct Float<const BITS: u64>;

impl<const BITS: u64> Expr for Float<BITS> {
    #[inline(always)]
    fn at<L: Lane, const FMA: bool>(_: Point<'_>) -> L {
        L::from_f64(const { f64::from_bits(BITS) })
    }
}

/// Each row is a type's name, its parameters that are dtypes, those that are expressions, and its value.
macro_rules! expressions {
    ($point:ident, $L:ident, $FMA:ident; $(
        $name:ident[$($ty:ident: $bound:ident),*]($($argument:ident),*) = $value:expr;
    )*) => {$(
        #[doc = concat!("The operation `", stringify!($name), "`.")]
        pub struct $name<$($ty,)* $($argument),*>(PhantomData<($($ty,)* $($argument,)*)>);

        impl<$($ty: $bound,)* $($argument: Expr),*> Expr for $name<$($ty,)* $($argument),*> {
            #[inline(always)]
            fn at<$L: Lane, const $FMA: bool>($point: Point<'_>) -> $L {
                $value
            }
        }
    )*};
}

expressions! { point, L, FMA;
    Select[](C, A, B) =
        L::select(C::at::<bool, FMA>(point), A::at::<L, FMA>(point), B::at::<L, FMA>(point));
    OfRow[](A) = A::at::<L, FMA>(point.row_start());
    Convert[From: Lane](A) = cpu::convert(A::at::<From, FMA>(point));
    ConvertGradient[From: Lane](A) = cpu::convert_gradient(A::at::<From, FMA>(point));
    Cast[From: Lane, To: Stored](A) = cpu::convert(cpu::cast::<From, To>(A::at::<From, FMA>(point)));
}

macro_rules! primitives {
    ($($name:ident $function:ident($($argument:ident),*): $kind:ident;)*) => {
        $(primitives!(@$kind $name $function $($argument)*);)*
    };
    (@Inline $name:ident $function:ident $($argument:ident)*) => {
        expressions! { point, L, FMA;
            $name[]($($argument),*) = <L as Lane>::$function($($argument::at::<L, FMA>(point)),*);
        }
    };
    (@Polynomial $name:ident $function:ident $($argument:ident)*) => {
        expressions! { point, L, FMA;
            $name[]($($argument),*) = L::$function::<FMA>($($argument::at::<L, FMA>(point)),*);
        }
    };
    // A test gives a `bool`, from arguments of the type `Of`.
    (@Test $name:ident $function:ident $($argument:ident)*) => {
        expressions! { point, L, FMA;
            $name[Of: Lane]($($argument),*) =
                cpu::convert(<Of as Lane>::$function($($argument::at::<Of, FMA>(point)),*));
        }
    };
}

tensor_fn_macros::primitive_table!(primitives);
