//! What the macro's expansions are made of. None of it is a stable interface.
//!
//! The macro cannot see types, so an expansion carries each dtype, shape and device in a zero-sized
//! [`Is`], a *witness*, and calls a function of this module wherever two meet. A mistake is then a bound
//! that fails, in `cargo check`, at the part of the formula that caused it.

mod bodies;
mod kinds;
mod needs;
mod shapes;

pub use crate::backend::Join;
pub use crate::error::or_panic;
pub use crate::operand::{Operand, Target};
pub use crate::sequence::draw_key;
pub use crate::shape::{Rank, RankAtLeast, SameDim};
pub use core::result::Result::{Err, Ok};
pub use kinds::{Holds, drawn, join, mean, plain, position, rounding, strong, sum};
pub use needs::*;
pub use shapes::*;
pub use tensor_fn_macros::{
    formula, formula_function_table, function_table, literal_axis, try_formula,
};

use crate::backend::{Anywhere, Site};
use crate::operand::Argument;
use crate::tensor::RawTensor;
use crate::{Element, Placement, Shape, Tensor};
use kinds::Kind;
use std::marker::PhantomData;

/// The names in a formula's program and bodies.
pub mod items {
    pub use super::Is;
    pub use super::bodies::*;
    pub use super::kinds::Kind;
    pub use crate::launch::launch;
    pub use core::option::Option::None;
    pub use core::primitive::{bool, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64};
    pub use half::{bf16, f16};
    pub use tensor_fn_kernels::cpu::library::loops as library;
    pub use tensor_fn_kernels::ir::codec::Text;
    pub use tensor_fn_kernels::kernel::Instance;
    pub use tensor_fn_kernels::{DType, Op};
}

/// The traits whose methods an expansion calls, under no name that could hide one of the user's.
pub mod methods {
    pub use super::shapes::Generic as _;
    pub use super::{Read as _, Update as _};
}

/// A type, as a value.
pub struct Is<T>(PhantomData<T>);

impl<T> Clone for Is<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Is<T> {}

impl<T> Is<T> {
    const WITNESS: Self = Self(PhantomData);
}

/// An argument, with its operand's kind, shape and device.
pub type Typed<'a, O> =
    (Argument<'a>, Is<<O as Operand>::Kind>, Is<<O as Operand>::Shape>, Is<<O as Operand>::Device>);

/// A method, so that an operand may be behind any number of references and smart pointers.
pub trait Read: Operand {
    /// Borrows an operand.
    #[inline(always)]
    fn __read(&self) -> Typed<'_, Self> {
        (self.__argument(), Is::WITNESS, Is::WITNESS, Is::WITNESS)
    }
}

impl<O: Operand + ?Sized> Read for O {}

/// As [`Read`], for a target.
pub trait Update: Target {
    /// Borrows a target.
    #[inline(always)]
    fn __update(&mut self) -> Typed<'_, Self> {
        (self.__target(), Is::WITNESS, Is::WITNESS, Is::WITNESS)
    }
}

impl<O: Target + ?Sized> Update for O {}

/// The device type of a result whose operands meet in `D`.
pub type Known<D> = <D as Site>::Known;

/// The device type in which two meet.
#[inline(always)]
pub fn meet<A: Join<B>, B>(_: Is<A>, _: Is<B>) -> Is<A::Out> {
    Is::WITNESS
}

/// The device type of a formula with no operand.
#[inline(always)]
pub fn anywhere() -> Is<Anywhere> {
    Is::WITNESS
}

/// A result, in the types that the witnesses carry.
#[inline(always)]
pub fn result<K: Kind, S: Shape, D: Site>(
    raw: RawTensor,
    _: Is<K>,
    _: Is<S>,
    _: Is<D>,
) -> Tensor<K::Element, S, D::Known> {
    Tensor::from_raw(raw)
}

/// A result, in the types that its function declares.
#[inline(always)]
pub fn declared<T: Element, S: Shape, D: Placement>(raw: RawTensor) -> Tensor<T, S, D> {
    Tensor::from_raw(raw)
}
