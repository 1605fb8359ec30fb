//! A formula and its gradient as the macro leaves them: static data, free of sizes and dtypes.
//!
//! A program defines tensors. Each definition evaluates one [`Value`] at every point of a
//! [`Scope`]. A value names indices but belongs to no scope, so definitions share values.

use crate::cpu::Loops;
use crate::{DType, Number, Op, Reduction};

/// A place in [`Program::tensors`]. The operands come first, in the order of the launch's arguments.
pub type TensorId = usize;
/// A place in [`Program::values`].
pub type ValueId = usize;
/// A place in [`Program::sizes`].
pub type SizeId = usize;
/// A place in [`Program::leadings`].
pub type LeadingId = usize;
/// A place in [`Instance::dtypes`].
pub type TypeId = usize;
/// A number for an index's name, the same throughout a program.
pub type IndexName = usize;

/// One call of the macro.
#[derive(Debug)]
pub struct Program {
    /// Operands, then definitions. A definition reads only earlier tensors. Those that belong
    /// to gradients come last, from the first seed on.
    pub tensors: &'static [Tensor],
    /// A value uses only earlier values.
    pub values: &'static [Value],
    /// The fused element-wise parts.
    pub bodies: &'static [Body],
    /// Where each index of each statement gets its size.
    pub sizes: &'static [Size],
    /// Each entry is the broadcast of the leading axes that it lists.
    pub leadings: &'static [&'static [LeadingAxes]],
    /// What the operands must satisfy, in the order written. Optimising never drops a rule.
    pub rules: &'static [Rule],
    /// The positions that must be in range. Optimising never drops one.
    pub bounds: &'static [Bound],
    /// The new outputs, in order. Each is a [`Source::Map`] of its own, stored in its dtype.
    pub results: &'static [TensorId],
    /// Each updated operand, with its last version.
    pub updates: &'static [(TensorId, TensorId)],
    /// Each operand that a gradient can reach, with that gradient.
    pub gradients: &'static [(TensorId, TensorId)],
}

/// What the types at one call site add to a [`Program`].
#[derive(Debug)]
pub struct Instance {
    /// The dtype of each type. Values of the halves are computed in `f32`.
    pub dtypes: &'static [DType],
    /// The loops of each body; none for a gradient's body that these types can never need.
    pub loops: &'static [Option<Loops>],
}

/// An operand or a definition.
#[derive(Debug)]
pub struct Tensor {
    /// As the user wrote it, for messages and CUDA source.
    pub name: &'static str,
    /// Its dtype. A definition's value has this type too.
    pub ty: TypeId,
    /// Where its elements come from.
    pub source: Source,
}

/// Where a tensor's elements come from.
#[derive(Debug)]
pub enum Source {
    /// An argument of the launch.
    Operand,
    /// The gradient that arrives for this result or last version, in its shape; zero if none does.
    Seed(TensorId),
    /// The value at each point of the scope, whose shape it has.
    Map(Scope, ValueId),
    /// For each point of the first scope, whose shape it has, the value reduced over the second.
    /// At most one of the two has leading axes.
    Reduce(Reduction, Scope, Scope, ValueId),
    /// That tensor, with some elements replaced. No two points of the write share a place.
    Replace(TensorId, Write),
    /// That tensor, plus all that the write sends to each element.
    Add(TensorId, Write),
    /// As [`Add`](Self::Add), onto zeros in that tensor's shape. This is the gradient of a read.
    Spread(TensorId, Write),
}

/// A value sent to a place, for each point of a scope. A place out of range is skipped.
#[derive(Debug)]
pub struct Write {
    /// The points.
    pub scope: Scope,
    /// Where each goes.
    pub place: Place,
    /// What goes there.
    pub value: ValueId,
}

/// A box of points: leading axes, if any, then one axis for each index.
#[derive(Debug)]
pub struct Scope {
    /// The axes that `..` stands for. In a statement without indices, that is all of them.
    pub leading: Option<LeadingId>,
    /// Each index and its size. An index with a range takes the range's values, so the element at
    /// position 0 of a definition belongs to the range's start.
    pub indices: &'static [(IndexName, SizeId)],
}

/// An element of a tensor.
///
/// The positions are for the tensor's last axes. Any axes before those line up, from the right,
/// with the leading axes of the scope, and stretch if their size is 1.
pub type Place = &'static [Position];

/// An integer: the sum of these terms, free of overflow.
pub type Position = &'static [Term];

/// The product of a constant, an integer value of any dtype, if any, and an index, if any. In a
/// term with both, and in a [`Size`], the value is a plain operand or a [`Value::Len`].
#[derive(Debug)]
pub struct Term(pub i64, pub Option<ValueId>, pub Option<IndexName>);

/// One number for each point of whichever scope evaluates it.
#[derive(Debug)]
pub enum Value {
    /// A literal, in this type.
    Literal(Number, TypeId),
    /// An element of a tensor, or 0 out of range. A plain operand converts to this type and is a
    /// uniform input; any other tensor has this type already.
    Read(TensorId, Place, TypeId),
    /// An index, as an `i64`.
    Index(IndexName),
    /// The number of points in this scope, as an `i64`. It is a uniform input.
    Len(Scope),
    /// The row-major number of the current point within this scope, as an `i64`.
    Ordinal(Scope),
    /// The body at this place in [`Program::bodies`], applied to these inputs.
    Apply(usize, &'static [ValueId]),
}

/// A fused element-wise function. Its result is its last step.
pub type Body = &'static [Step];

/// One step of a [`Body`]. Arguments are places of earlier steps.
#[derive(Debug, PartialEq)]
pub enum Step {
    /// The input at this place, of this type.
    Input(usize, TypeId),
    /// A literal, in this type.
    Literal(Number, TypeId),
    /// A primitive, whose result has this type.
    Op(Op, &'static [usize], TypeId),
    /// Rust's `as`. A cast to a half rounds once, and the value goes on as an `f32`.
    Cast(usize, TypeId),
    /// A change of compute type, with no rounding to a half: a plain value meets a tensor.
    Convert(usize, TypeId),
    /// As [`Convert`](Self::Convert) between floats, and 0 otherwise: the gradient of a cast.
    ConvertGradient(usize, TypeId),
}

impl Step {
    /// Whether it is a primitive whose loops are [precompiled](Op::is_precompiled).
    pub const fn is_precompiled(&self) -> bool {
        matches!(self, Self::Op(op, ..) if op.is_precompiled())
    }

    /// The type of its result.
    pub const fn ty(&self) -> TypeId {
        let (Self::Input(_, ty)
        | Self::Literal(_, ty)
        | Self::Op(_, _, ty)
        | Self::Cast(_, ty)
        | Self::Convert(_, ty)
        | Self::ConvertGradient(_, ty)) = *self;
        ty
    }
}

/// The size of one index in one statement, or of one named axis in a signature.
#[derive(Debug)]
pub struct Size {
    /// The index's name, for messages.
    pub name: &'static str,
    /// Its start and end, if it has a range. An end before the start makes it empty.
    pub range: Option<(Position, Position)>,
    /// Axes that must all have this size: a tensor, and an axis counted from its last, which is 0.
    pub axes: &'static [(TensorId, usize)],
}

/// A tensor's axes, but for this many last ones.
pub type LeadingAxes = (TensorId, usize);

/// A condition on the operands.
#[derive(Debug)]
pub enum Rule {
    /// The tensor has exactly this many axes.
    Rank(TensorId, usize),
    /// The tensor has at least this many axes.
    RankAtLeast(TensorId, usize),
    /// The size's axes agree.
    Size(SizeId),
    /// The leading axes broadcast.
    Broadcast(LeadingId),
    /// The leading axes broadcast, to exactly those of this target.
    Fits(LeadingId, LeadingAxes),
    /// The scope, which the reduction of this name covers, has a point.
    NotEmpty(&'static str, Scope),
    /// If this operand is a plain integer, the type can hold it.
    OperandFits(TensorId, TypeId),
    /// The type can hold this literal.
    LiteralFits(i128, TypeId),
}

/// A position that must be within an axis, at each point where it is used.
#[derive(Debug)]
pub struct Bound {
    /// The tensor that is read or written.
    pub tensor: TensorId,
    /// The axis, counted from the last, which is 0.
    pub axis: usize,
    /// The position.
    pub position: Position,
    /// The statement's indices and those of the reductions around the position.
    pub scope: Scope,
    /// Whether the branch that holds the position is taken; none outside any branch.
    pub taken: Option<ValueId>,
}
