//! One fused pass over memory, with sizes and dtypes known. Every device runs the same kernels.
//!
//! A kernel visits each point of a box of axes, evaluates a graph of nodes there, and feeds its
//! sinks. The planner builds a `Kernel<Access>`, which addresses buffers axis by axis and can
//! therefore be cut into chunks. Given the buffers' layouts, it becomes a [`Nest`].

mod axes;
mod buffer;
mod course;
mod edit;
mod factors;
mod function;
mod halves;
mod interval;
mod limit;
mod mirror;
mod nest;
mod overlap;
mod position;
mod print;
mod product;
mod reduce;
mod slide;
mod vanishing;
mod verify;

pub use axes::{Axis, AxisSet};
pub use buffer::{Buffer, BufferId};
pub use course::{Carry, Course, Steps};
pub use edit::Locate;
pub(crate) use edit::cone;
pub use factors::Factors;
pub use function::{Function, Instance};
pub use halves::fits_half;
pub use interval::Interval;
pub use limit::Limit;
pub use overlap::Overlap;
pub use position::{Access, Address, Affine, Guarded, Position};
pub use product::{Batch, Matrix, Product};
pub use reduce::{Rebase, Reduce, Share, State};
pub use slide::Slide;

use crate::program::TensorId;
use crate::{DType, Merge, Number};
use smallvec::SmallVec;

/// A place in [`Kernel::nodes`].
pub type NodeId = usize;

/// A kernel whose addresses are offsets and whose axes are merged: what a device runs.
pub type Nest = Kernel<Address>;

/// One fused pass. No axis is empty.
///
/// A kernel may read a buffer that it stores to. It then reads only the element that the same
/// point stores, or, inside a reduction that varies along [`rows`](Self::rows) alone, that point's
/// row. So a device evaluates all sinks at a point before it stores any, and reduces a row once,
/// before the row's first store.
#[derive(Clone, Debug)]
pub struct Kernel<A = Access> {
    /// The size of each axis, those of reductions included.
    pub sizes: Vec<usize>,
    /// The axes of the box.
    pub axes: AxisSet,
    /// The axes to loop over outermost. An outermost reduction varies along exactly these or along
    /// all of `axes`, so with this order none is computed twice. In a plain map they are `axes`.
    /// They lack the axis of a [sequence](Self::sequence), and any that has a [`Limit`].
    pub rows: AxisSet,
    /// A node uses only earlier nodes, and each is used.
    pub nodes: Vec<Node<A>>,
    /// What the kernel writes.
    pub sinks: Vec<Sink<A>>,
}

/// One value for each point of its axes.
#[derive(Clone, Debug)]
pub struct Node<A = Access> {
    /// A compute type: never a half.
    pub dtype: DType,
    /// The axes along which it varies. A load's step along one of them may be 0.
    pub axes: AxisSet,
    /// How it is computed.
    pub kind: NodeKind<A>,
}

/// How a node is computed.
#[derive(Clone, Debug)]
pub enum NodeKind<A = Access> {
    /// A number, and the operand that it is, if any. On a GPU it is an argument of the kernel.
    Number(Number, Option<PlainOperand>),
    /// A position, as an `i64`.
    Position(Position),
    /// An element, widened if it is a half; 0 if its position is out of range.
    Load(A),
    /// A body, applied to these nodes.
    Apply(Function, SmallVec<[Input; 4]>),
    /// A reduction.
    Reduce(Reduce),
    /// A value of some [`Steps`]' state, as it is before a step. It varies along their axis.
    Carried,
}

/// An operand that is a plain number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PlainOperand {
    /// Its place among the launch's arguments.
    pub id: TensorId,
    /// Its name in the formula.
    pub name: &'static str,
    /// Whether the kernel may run again with another value, so that nothing may rest on this one.
    pub is_loose: bool,
}

/// An input of a body.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Input {
    /// The node that feeds it.
    pub node: NodeId,
    /// Whether the body's loops read only the first value. The node then varies along no axis.
    pub uniform: bool,
}

/// Sends a node to a buffer, once for each point of some axes. A place out of range is skipped.
#[derive(Clone, Debug)]
pub struct Sink<A = Access> {
    /// The kernel's `axes` or its `rows`. The value need not vary along all of them.
    pub axes: AxisSet,
    /// Where it goes. The buffer's compute type is the value's dtype.
    pub place: A,
    /// What goes there.
    pub value: NodeId,
    /// If set, the value merges with the element by a sum, a maximum or a minimum, and points may share
    /// a place. A scatter is its kernel's only sink, and that kernel does not load from its buffer.
    pub scatter: Option<Merge>,
}
