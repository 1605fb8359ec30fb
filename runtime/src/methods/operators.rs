//! `+ - * / %`, their assignments, and negation.

use super::operand::{Suits, checked};
use super::{OperandFor, need_numbers};
use crate::backend::{Join, Placement};
use crate::operand::Operand;
use crate::shape::Accepts;
use crate::tensor::RawTensor;
use crate::{Element, Shape, Tensor, ViewMut, bf16, f16, tensor_fn};
use std::ops;

/// Whether an operand that was moved into an operator has a buffer that no one else can see.
fn is_spare(tensor: &RawTensor) -> bool {
    !tensor.requires_grad() && tensor.is_writable() && tensor.layout.is_contiguous()
}

/// The moved operand as a target, if its buffer can take the result of meeting `other`.
#[inline]
fn reuse<T: Element, O: Operand>(operand: O, other: &impl Operand) -> Result<Tensor<T>, O> {
    let other = other.__argument();
    let fits = |tensor: &RawTensor| {
        let (own, others) = (tensor.shape(), other.shape());
        is_spare(tensor)
            && others.len() <= own.len()
            && own
                .iter()
                .rev()
                .zip(others.iter().rev())
                .all(|(own, other)| own == other || *other == 1)
            && (other.anywhere || other.device() == Some(tensor.device()))
    };
    operand.__take_tensor_if(fits).map(Tensor::from_raw)
}

/// The formulas of one operator, in a module of its name, and its impls.
macro_rules! operators {
    (@left $trait:ident $method:ident: $($left:ty),*) => {$(
        impl<T: Element, S: Shape, D: Placement, R: OperandFor<T, S, D>> ops::$trait<R> for $left {
            type Output = Tensor<T, R::OutShape, R::OutDevice>;

            #[inline]
            #[track_caller]
            fn $method(self, right: R) -> Self::Output {
                Tensor::from_raw($method::apply::<T, _, _>(self, right))
            }
        }
    )*};
    (@assign $method:ident $trait:ident $assign:ident: $($left:ty),*) => {$(
        impl<T: Element, S, D, R: Operand<Kind: Suits<T>>> ops::$trait<R> for $left
        where
            S: Shape + Accepts<R::Shape>,
            D: Placement + Join<R::Device>,
        {
            #[inline]
            #[track_caller]
            fn $assign(&mut self, right: R) {
                need_numbers::<T>();
                $method::into_left::<T, _, _>(&mut checked::<T, _>(self), &checked::<T, R>(right));
            }
        }
    )*};
    (@numbers $trait:ident $method:ident: $($number:ident $element:ident),*) => {$(
        operators!(@number $trait $method $number $element:
            Tensor<$element, S, D>, &Tensor<$element, S, D>
        );
    )*};
    (@number $trait:ident $method:ident $number:ident $element:ident: $($right:ty),*) => {$(
        impl<S: Shape, D: Placement> ops::$trait<$right> for $number {
            type Output = Tensor<$element, S, D>;

            #[inline]
            #[track_caller]
            fn $method(self, right: $right) -> Self::Output {
                Tensor::from_raw($method::apply::<$element, _, _>(self, right))
            }
        }
    )*};
    ($($op:tt $trait:ident $method:ident, $assign_trait:ident $assign:ident;)*) => {$(
        mod $method {
            use super::*;

            tensor_fn! {
                fn into_new<T: Element>(left: T[..], right: T[..]) -> T[..] {
                    left $op right
                }

                pub fn into_left<T: Element>(left: &mut T[..], right: T[..]) {
                    *left = left $op right;
                }

                fn into_right<T: Element>(left: T[..], right: &mut T[..]) {
                    *right = left $op right;
                }
            }

            /// The constant conditions keep the formulas that cannot run from being compiled.
            #[inline]
            #[track_caller]
            pub fn apply<T: Element, L, R>(mut left: L, mut right: R) -> RawTensor
            where
                L: Operand<Kind: Suits<T>>,
                R: Operand<Kind: Suits<T>>,
            {
                need_numbers::<T>();
                if const { L::__IS_TENSOR } {
                    left = match reuse::<T, L>(left, &right) {
                        Ok(mut left) => {
                            into_left::<T, _, _>(&mut left, &checked::<T, R>(right));
                            return left.raw;
                        }
                        Err(left) => left,
                    };
                }
                if const { R::__IS_TENSOR } {
                    right = match reuse::<T, R>(right, &left) {
                        Ok(mut right) => {
                            into_right::<T, _, _>(&checked::<T, L>(left), &mut right);
                            return right.raw;
                        }
                        Err(right) => right,
                    };
                }
                into_new::<T, _, _>(&checked::<T, L>(left), &checked::<T, R>(right)).raw
            }
        }

        operators!(@left $trait $method: Tensor<T, S, D>, &Tensor<T, S, D>);
        operators!(@assign $method $assign_trait $assign: Tensor<T, S, D>, ViewMut<'_, T, S, D>);
        // A literal must have one type that fits, or its result could not be used at once.
        operators!(@numbers $trait $method:
            f32 f32, f64 f64, f32 f16, f32 bf16, f16 f16, bf16 bf16,
            i8 i8, i16 i16, i32 i32, i64 i64, u8 u8, u16 u16, u32 u32, u64 u64
        );
    )*};
}

operators! {
    + Add add, AddAssign add_assign;
    - Sub sub, SubAssign sub_assign;
    * Mul mul, MulAssign mul_assign;
    / Div div, DivAssign div_assign;
    % Rem rem, RemAssign rem_assign;
}

impl<T: Element, S: Shape, D: Placement> ops::Neg for &Tensor<T, S, D> {
    type Output = Tensor<T, S, D>;

    #[track_caller]
    fn neg(self) -> Self::Output {
        need_numbers::<T>();
        let x = self;
        tensor_fn!(-x)
    }
}

impl<T: Element, S: Shape, D: Placement> ops::Neg for Tensor<T, S, D> {
    type Output = Self;

    #[track_caller]
    fn neg(self) -> Self {
        if !is_spare(&self.raw) {
            return -&self;
        }
        let mut x = self;
        tensor_fn!(*x = -x);
        x
    }
}
