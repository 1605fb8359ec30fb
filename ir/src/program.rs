//! A formula and its gradient as the macro leaves them, free of sizes and dtypes.
//!
//! A program defines tensors. Each definition evaluates one [`Value`] at every point of a
//! [`Scope`]. A value names indices but belongs to no scope, so definitions share values.
//!
//! The macro's graph is made of the same parts. There a [`ValueId`] names a single operation, until
//! fusion joins those into bodies.

use crate::body::Instruction;
use crate::joint::Joint;
use crate::{Merge, Number};

/// A place in [`Program::tensors`]. The operands come first, in the order of the launch's arguments.
pub type TensorId = usize;
/// A place in [`Program::values`].
pub type ValueId = usize;
/// A place in [`Program::bodies`].
pub type BodyId = usize;
/// A place in [`Program::sizes`].
pub type SizeId = usize;
/// A place in [`Program::leadings`].
pub type LeadingId = usize;
/// A place in the list of dtypes that a call site gives with the program.
pub type TypeId = usize;
/// An index's name, as a number that is the same throughout a program.
pub type Index = usize;
/// A tensor's axes, but for this many last ones.
pub type LeadingAxes = (TensorId, usize);
/// An integer: the sum of these terms, free of overflow.
pub type Position = Vec<Term>;
/// An element of a tensor, by the positions along its last axes. Any axes before those line up,
/// from the right, with the leading axes of the scope, and stretch if their size is 1.
pub type Place = Vec<Position>;

/// A temporary that reads this many other definitions is a link in a chain, such as the steps of a
/// solver. If each of its readers computed it, and the links before it, the work would be quadratic.
/// So the macro keeps it a tensor, and the planner stores it if it has several readers.
pub const CHAIN_LINK_READS: usize = 6;

/// One call of the macro.
#[derive(Debug, PartialEq)]
pub struct Program {
    /// Operands, then definitions. A definition reads only earlier tensors.
    pub tensors: Vec<Tensor>,
    /// The number of tensors that come before the seeds and the gradients' definitions.
    pub forward_len: usize,
    /// A value uses only earlier values.
    pub values: Vec<Value>,
    /// The fused element-wise parts.
    pub bodies: Vec<Vec<Instruction>>,
    /// The loops that the CPU has for several of those at once.
    pub joints: Vec<Joint>,
    /// Where each index of each statement gets its size.
    pub sizes: Vec<Size>,
    /// Each entry is the broadcast of the leading axes that it lists.
    pub leadings: Vec<Vec<LeadingAxes>>,
    /// What the operands must satisfy, in the order written. Optimising never drops a rule.
    pub rules: Vec<Rule>,
    /// The positions that must be in range. Optimising never drops one.
    pub bounds: Vec<Bound>,
    /// The new outputs, in order. Each is a [`Source::Map`] of its own, stored in its dtype.
    pub results: Vec<TensorId>,
    /// Each updated operand, with its last version.
    pub updates: Vec<(TensorId, TensorId)>,
    /// Each operand that a gradient can reach, with that gradient.
    pub gradients: Vec<(TensorId, TensorId)>,
    /// For each operand, what it decides if it is a plain integer.
    pub influences: Vec<Influence>,
}

/// How much of a plan rests on a plain integer, from the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Influence {
    /// Nothing: it is only computed with.
    Value,
    /// It picks one slice of a stored tensor, as in `h[{t}, d]`.
    Slice,
    /// It gives a size, a step or an edge.
    Shape,
}

/// An operand or a definition.
#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    /// As the user wrote it, for messages and CUDA source.
    pub name: String,
    /// Its dtype. A definition's value has this type too.
    pub ty: TypeId,
    /// Where its elements come from.
    pub source: Source,
    /// Whether a gradient can pass from it to some operand.
    pub differentiable: bool,
    /// A bit for the index of each recurrence whose state it reads. It exists only in their steps.
    pub in_steps: u128,
}

/// Where a tensor's elements come from.
#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    /// The argument of the launch at this place.
    Operand(usize, Plain),
    /// The gradient that arrives for this result or last version, in its shape; zero if none does.
    Seed(TensorId),
    /// The value at each point of the scope, whose shape it has.
    Map(Scope, ValueId),
    /// For each point of the first scope, whose shape it has, one value of a reduction's state over
    /// the second. At most one of the two scopes has leading axes.
    Reduce(Scope, Scope, Component),
    /// A new version of that tensor.
    Write(WriteKind, TensorId, Write),
    /// At each point of a sequence, the merge of the values up to it, in any grouping.
    Running(Sequence, Merge, ValueId),
    /// One component of a recurrence's state before each step, as that step reads it.
    Carried(Sequence),
    /// The component at this place in a recurrence's state.
    Recurrence(Recurrence, usize),
    /// For each row, what has the first ranks. The values and their positions are two tensors in a row.
    Ranked(Ranking, RankedPart),
}

/// A scope, one of whose indices goes in order. Its other points are the *lanes*.
#[derive(Clone, Debug, PartialEq)]
pub struct Sequence {
    /// All points.
    pub scope: Scope,
    /// The index that steps.
    pub along: Index,
    /// Whether it starts at the far end.
    pub is_reversed: bool,
}

/// A state that each lane carries from step to step.
#[derive(Clone, Debug, PartialEq)]
pub struct Recurrence {
    /// The steps.
    pub sequence: Sequence,
    /// Its components.
    pub state: Vec<Carry>,
    /// Which of its values a tensor holds.
    pub moment: Moment,
    /// A condition such that no step changes anything once it has failed.
    pub goes_on: Option<ValueId>,
}

/// One component of a [`Recurrence`]'s state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Carry {
    /// The [`Source::Carried`] by which a step reads it.
    pub carried: TensorId,
    /// Its value before the first step.
    pub start: ValueId,
    /// Its value after a step.
    pub next: ValueId,
}

/// When a state is looked at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// Before each step.
    Before,
    /// After each step.
    After,
    /// After the last step. The tensor has only the lanes.
    Last,
}

/// A stable sort of each row, in which NaN is the greatest.
#[derive(Clone, Debug, PartialEq)]
pub struct Ranking {
    /// The rows, and last the ranks that are wanted, of which there are no more than values.
    pub scope: Scope,
    /// The index along a row.
    pub over: (Index, SizeId),
    /// What is compared.
    pub value: ValueId,
    /// Whether the greatest comes first.
    pub is_falling: bool,
}

/// What a [`Source::Ranked`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RankedPart {
    /// The values.
    Values,
    /// Their distances from the start of the row, as `i64`s.
    Positions,
}

/// Whether an operand is a plain number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plain {
    /// It is indexed or updated.
    Never,
    /// Only its type tells.
    Perhaps,
    /// A signature says so.
    Always,
}

/// One value of a reduction's state. [`ReductionRow`](crate::ReductionRow) explains the terms.
#[derive(Clone, Debug, PartialEq)]
pub struct Component {
    /// How the values of two parts merge.
    pub merge: Merge,
    /// Its value for a single point.
    pub value: ValueId,
    /// None if it needs no other value of the state.
    pub rebase: Option<Rebase>,
}

/// What a [`Component`] goes through before it merges.
#[derive(Clone, Debug, PartialEq)]
pub struct Rebase {
    /// It takes the part's value, then each lead of the part, then each lead of the whole.
    pub body: BodyId,
    /// How each lead merges, and its value for a single point.
    pub leads: Vec<(Merge, ValueId)>,
}

/// What a [`Write`] makes of a tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteKind {
    /// It replaces some elements. No two points share a place.
    Replace,
    /// It adds all that it sends to each element.
    Add,
    /// It keeps the greatest, or the least, of each element and all that it sends there.
    Keep(Merge),
    /// As [`Add`](Self::Add), onto zeros in the tensor's shape. This is the gradient of a read.
    Spread,
}

/// A value sent to a place, for each point of a scope. A place out of range is skipped.
#[derive(Clone, Debug, PartialEq)]
pub struct Write {
    /// The points.
    pub scope: Scope,
    /// Where each goes.
    pub place: Place,
    /// What goes there.
    pub value: ValueId,
}

/// A box of points: leading axes, if any, then one axis for each index.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Scope {
    /// The axes that `..` stands for. In a statement without indices, that is all of them.
    pub leading: Option<LeadingId>,
    /// Each index and its size. An index with a range takes the range's values, so the element at
    /// position 0 of a definition belongs to the range's start.
    pub indices: Vec<(Index, SizeId)>,
}

/// A product, which is one term of a [`Position`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    /// A constant.
    pub factor: i64,
    /// An integer of any dtype. Beside an index, and in a [`Size`], it depends on no tensor's data.
    pub value: Option<ValueId>,
    /// An index.
    pub index: Option<Index>,
}

/// One number for each point of whichever scope evaluates it.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// A literal, in this type.
    Literal(Number, TypeId),
    /// An element of a tensor.
    Read(Read),
    /// An index, as an `i64`.
    Index(Index),
    /// The number of points in this scope, as an `i64`.
    Len(Scope),
    /// The row-major number of the current point within this scope, as an `i64`.
    Ordinal(Scope),
    /// A body, applied to these inputs.
    Apply(BodyId, Vec<ValueId>),
}

/// An element of a tensor, or 0 out of range.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Read {
    /// The tensor.
    pub tensor: TensorId,
    /// The element.
    pub place: Place,
    /// Whether the tensor may have axes before those of the place.
    pub leading: bool,
    /// A plain operand converts to this type; any other tensor has it already.
    pub ty: TypeId,
}

/// The size of one index in one statement, or of one named axis in a signature.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Size {
    /// The index's name, for messages.
    pub name: String,
    /// Its start and end, if it has a range. An end before the start makes it empty.
    pub range: Option<(Position, Position)>,
    /// Its length, if a signature gives that as a literal.
    pub fixed: Option<u64>,
    /// Axes that must all have this size: a tensor, and an axis counted from its last, which is 0.
    pub axes: Vec<(TensorId, usize)>,
    /// If its ends depend on other indices or on data. `range` is then their *hull*.
    pub limits: Option<Limits>,
}

/// The part of an index's range in which anything happens. Outside it, what a reduction merges and
/// what a write adds change nothing, so a loop may leave any of that out.
///
/// It holds in every scope that also has its `indices`.
#[derive(Clone, Debug, PartialEq)]
pub struct Limits {
    /// The first value and the one past the last, as `i64`s.
    pub ends: (ValueId, ValueId),
    /// The indices along which those vary.
    pub indices: Vec<Index>,
    /// Whether nothing is known of them before the launch. The hull is then too long to go through
    /// or to store, and every scope that has the index has `indices` too.
    pub is_ragged: bool,
}

/// A condition on the operands.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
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
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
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
