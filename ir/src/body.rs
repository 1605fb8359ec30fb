//! Bodies: the fused element-wise functions of a program. Each becomes one machine loop.

use crate::program::{TensorId, TypeId};
use crate::{Number, Op};
use std::ops::Deref;

/// A fused element-wise function. Its result is that of its last instruction.
pub type Body = [Instruction];

/// One operation of a [`Body`]. Its arguments are the places of earlier instructions, and its last
/// field is the type of its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Instruction {
    /// The body's input at this place.
    Input(usize, Uniform, TypeId),
    /// A literal.
    Literal(Number, TypeId),
    /// A primitive.
    Op(Op, Arguments, TypeId),
    /// A change of type.
    Convert(Conversion, usize, TypeId),
}

/// Whether a loop gets one number for an input, in place of one for each element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Uniform {
    /// It gets one for each element.
    No,
    /// It gets one number.
    Yes,
    /// It gets one number if this operand is a plain number.
    IfPlain(TensorId),
}

/// The ways to change a value's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Conversion {
    /// Rust's `as`. A cast to a half rounds once, and the value goes on as an `f32`.
    Cast,
    /// A change of compute type, with no rounding to a half: a plain value meets a tensor.
    Convert,
    /// As [`Convert`](Self::Convert) between floats, and 0 otherwise: the gradient of a cast.
    ConvertGradient,
}

/// The arguments of a primitive. They lie inline, so that a body can be a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Arguments([usize; 3], usize);

impl Arguments {
    /// It panics for more than three.
    pub const fn new(places: &[usize]) -> Self {
        let mut inline = [0; 3];
        inline.split_at_mut(places.len()).0.copy_from_slice(places);
        Self(inline, places.len())
    }
}

impl Deref for Arguments {
    type Target = [usize];

    fn deref(&self) -> &[usize] {
        &self.0[..self.1]
    }
}

impl Instruction {
    /// Whether it is an input or a conversion.
    pub fn only_converts(&self) -> bool {
        matches!(self, Self::Input(..) | Self::Convert(..))
    }

    /// The type of its result.
    pub const fn ty(&self) -> TypeId {
        let (Self::Input(.., ty) | Self::Literal(_, ty) | Self::Op(.., ty) | Self::Convert(.., ty)) =
            *self;
        ty
    }

    /// The places of the instructions that it uses.
    pub fn arguments(&self) -> &[usize] {
        match self {
            Self::Input(..) | Self::Literal(..) => &[],
            Self::Op(_, arguments, _) => arguments,
            Self::Convert(_, from, _) => std::slice::from_ref(from),
        }
    }

    /// Its primitive's [cost](crate::OpRow::cost); 0 if it is no primitive.
    pub fn cost(&self) -> u32 {
        if let Self::Op(op, ..) = self { op.row().cost } else { 0 }
    }
}
