//! A method for each row of the macro's table of functions.

use super::operand::{Checked, checked};
use super::{OperandFor, need_numbers};
use crate::{Element, Float, Placement, Shape, Tensor, tensor_fn};

/// Receives the table.
macro_rules! rows {
    ($(
        #[doc = $doc:literal]
        $name:ident[$($alias:ident),*] $parameters:tt: $domain:ident -> $result:ident;
    )*) => {$(
        row!([$doc] $name[$($alias)*] $parameters $domain $result);
    )*};
}

/// Names the methods of one row.
macro_rules! row {
    // These two are no formula over tensors alone, and are written elsewhere.
    ($doc:tt detach $($rest:tt)*) => {};
    ($doc:tt powi $($rest:tt)*) => {};
    // `min` and `max` are the reductions.
    ($doc:tt min [] $($rest:tt)*) => { row!(@domain $doc minimum min $($rest)*); };
    ($doc:tt max [] $($rest:tt)*) => { row!(@domain $doc maximum max $($rest)*); };
    ($doc:tt $name:ident[$alias:ident $($aliases:ident)*] $($rest:tt)*) => {
        row!(@domain $doc $alias $name $($rest)*);
        row!($doc $name[$($aliases)*] $($rest)*);
    };
    ($doc:tt $name:ident[] $($rest:tt)*) => { row!(@domain $doc $name $name $($rest)*); };

    (@domain $doc:tt $method:ident $name:ident $parameters:tt Float $result:ident) => {
        row!(@result $doc $method $name $parameters Float {} $result);
    };
    (@domain $doc:tt $method:ident $name:ident $parameters:tt Number $result:ident) => {
        row!(@result $doc $method $name $parameters Element { need_numbers::<T>() } $result);
    };
    (@domain $doc:tt $method:ident $name:ident $parameters:tt Any $result:ident) => {
        row!(@result $doc $method $name $parameters Element {} $result);
    };
    (@result $doc:tt $method:ident $name:ident $parameters:tt $bound:ident $check:tt Same) => {
        method!($doc $method $parameters -> T where $bound $check { $name $parameters });
    };
    (@result $doc:tt $method:ident $name:ident $parameters:tt $bound:ident $check:tt Bool) => {
        method!($doc $method $parameters -> bool where $bound $check { $name $parameters });
    };
}

/// A method whose first parameter is the tensor. Each further one may widen the result's shape.
macro_rules! method {
    ($doc:tt $method:ident($x:ident) $($rest:tt)*) => {
        method!(@impl $doc $method [] ($x) [S, D] $($rest)*);
    };
    ($doc:tt $method:ident($x:ident, $a:ident) $($rest:tt)*) => {
        method!(
            @impl $doc $method [A: OperandFor<T, S, D>]
            ($x, $a: A) [A::OutShape, A::OutDevice] $($rest)*
        );
    };
    ($doc:tt $method:ident($x:ident, $a:ident, $b:ident) $($rest:tt)*) => {
        method!(
            @impl $doc $method [A: OperandFor<T, S, D>, B: OperandFor<T, A::OutShape, A::OutDevice>]
            ($x, $a: A, $b: B) [B::OutShape, B::OutDevice] $($rest)*
        );
    };
    (
        @impl [$doc:expr] $method:ident [$($generics:tt)*] ($x:ident $(, $name:ident: $type:ty)*)
        [$shape:ty, $device:ty] -> $result:ident where $bound:ident { $($check:tt)* } $formula:tt
    ) => {
        impl<T: $bound, S: Shape, D: Placement> Tensor<T, S, D> {
            #[doc = $doc]
            #[doc = concat!("\n\n`", stringify!($x), "` is each element of this tensor.")]
            #[doc = example!(
                concat!("let ", stringify!($x), " = tensor![0.25f32, 0.5];"),
                $(concat!("let ", stringify!($name), " = 0.375;"),)*
                concat!("let y = ", stringify!($x.$method($($name),*)), ";"),
                concat!("assert_eq!(y, tensor_fn! ", stringify!($formula), ");")
            )]
            #[track_caller]
            pub fn $method<$($generics)*>(
                &self $(, $name: $type)*
            ) -> Tensor<$result, $shape, $device> {
                tensor_fn! {
                    fn formula<T: $bound>($x: T[..] $(, $name: T[..])*) -> $result[..] $formula
                }
                $($check)*;
                let this = checked::<T, _>(self);
                let result = formula::<T, _ $(, Checked<T, $type>)*>(&this $(, &checked($name))*);
                Tensor::from_raw(result.raw)
            }
        }
    };
}

crate::__private::function_table!(rows);

method!(["`x`, but at least `low`."] clamp_min(x, low) -> T where Element {} {
    if x < low || is_nan(low) { low } else { x }
});

method!(["`x`, but at most `high`."] clamp_max(x, high) -> T where Element {} {
    if x > high || is_nan(high) { high } else { x }
});

impl<T: Float, S: Shape, D: Placement> Tensor<T, S, D> {
    /// Each element to the integer power `n`.
    #[doc = example!("assert_eq!(tensor![2.0f32, 4.0].powi(-1).to_vec(), [0.5, 0.25]);")]
    #[track_caller]
    pub fn powi(&self, n: i32) -> Self {
        let x = self;
        tensor_fn!(powi(x, n))
    }
}

impl<T: Element, S: Shape, D: Placement> Tensor<T, S, D> {
    /// Converts each element as Rust's `as` does: a float to an integer saturates, and NaN gives 0.
    /// To `bool`, all but zero is `true`. To the tensor's own dtype, it copies nothing.
    #[doc = example!(
        "assert_eq!(tensor![-1.0f32, 2.7, 300.0].cast::<u8>().to_vec(), [0, 2, 255]);"
    )]
    #[track_caller]
    pub fn cast<U: Element>(&self) -> Tensor<U, S, D> {
        if T::DTYPE == U::DTYPE {
            return Tensor::from_raw(self.raw.clone());
        }
        let x = self;
        tensor_fn!(x as U)
    }
}
