//! The parts of a graph. They mirror `program.rs` in the kernels crate, which documents what each
//! means at run time.

use super::{Function, Number, Reduction, TypeId};

pub type NodeId = usize;
pub type TensorId = usize;
pub type SizeId = usize;
pub type LeadingId = usize;
/// A place among the launch's arguments.
pub type OperandId = usize;
/// An index's name, as a number.
pub type Index = usize;
/// A tensor's axes, but for this many last ones.
pub type LeadingAxes = (TensorId, usize);

/// One number for each point of whichever scope evaluates it. Nodes name indices but belong to no
/// statement, so equal expressions are one node throughout a formula.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Literal(Number, TypeId),
    Read(Read),
    Index(Index),
    Len(Scope),
    Ordinal(Scope),
    /// A primitive.
    Op(Function, Vec<NodeId>),
    /// A function with slopes of its own, and the value of its formula. It lasts until autodiff ends.
    Defined(Function, Vec<NodeId>, NodeId),
    Convert(Conversion, NodeId, TypeId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Conversion {
    /// Rust's `as`, which rounds to a half.
    Cast,
    /// A change of compute type only.
    Convert,
    /// As `Convert` between floats, and 0 otherwise.
    ConvertGradient,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Read {
    pub tensor: TensorId,
    pub place: Place,
    /// Whether the tensor may have axes before those of the place.
    pub leading: bool,
    pub ty: TypeId,
}

pub type Place = Vec<Position>;

/// The sum of some terms.
pub type Position = Vec<Term>;

/// The product of a constant, perhaps a value, and perhaps an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    pub factor: i64,
    pub value: Option<NodeId>,
    pub index: Option<Index>,
}

impl Term {
    pub fn constant(factor: i64) -> Self {
        Self { factor, value: None, index: None }
    }

    pub fn index(index: Index) -> Self {
        Self { factor: 1, value: None, index: Some(index) }
    }
}

/// The index that a position is, if it is nothing more.
pub fn lone_index(position: &[Term]) -> Option<Index> {
    match position {
        [Term { factor: 1, value: None, index }] => *index,
        _ => None,
    }
}

/// The number that a position is, if it is nothing more.
pub fn constant(position: &[Term]) -> Option<i64> {
    match position {
        [] => Some(0),
        [Term { factor, value: None, index: None }] => Some(*factor),
        _ => None,
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Scope {
    pub leading: Option<LeadingId>,
    pub indices: Vec<(Index, SizeId)>,
}

impl Scope {
    /// The points of both. At most one has leading axes.
    pub fn with(&self, inner: &Self) -> Self {
        let indices = [&self.indices[..], &inner.indices].concat();
        Self { leading: self.leading.or(inner.leading), indices }
    }

    pub fn size_of(&self, index: Index) -> Option<SizeId> {
        self.indices.iter().find(|(own, _)| *own == index).map(|&(_, size)| size)
    }
}

#[derive(Clone, Debug)]
pub struct Tensor {
    pub name: String,
    pub ty: TypeId,
    pub source: Source,
    /// Whether a gradient can pass from it to some operand.
    pub differentiable: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Operand(OperandId, Plain),
    Seed(TensorId),
    Map(Scope, NodeId),
    Reduce(Reduction, Scope, Scope, NodeId),
    Write(WriteKind, TensorId, Write),
}

/// Whether an operand is a plain number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Plain {
    Never,
    Perhaps,
    Always,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WriteKind {
    Replace,
    Add,
    /// Adds onto zeros in the tensor's shape.
    Spread,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Write {
    pub scope: Scope,
    pub place: Place,
    pub value: NodeId,
}

#[derive(Clone, Debug, Default)]
pub struct Size {
    pub name: String,
    pub range: Option<(Position, Position)>,
    /// Its length, if a signature gives that as a literal.
    pub fixed: Option<u64>,
    /// Tensors, and their axes counted from the last.
    pub axes: Vec<(TensorId, usize)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Rule {
    Rank(TensorId, usize),
    RankAtLeast(TensorId, usize),
    Size(SizeId),
    Broadcast(LeadingId),
    Fits(LeadingId, LeadingAxes),
    NotEmpty(&'static str, Scope),
    OperandFits(TensorId, TypeId),
    LiteralFits(i128, TypeId),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Bound {
    pub tensor: TensorId,
    pub axis: usize,
    pub position: Position,
    pub scope: Scope,
    pub taken: Option<NodeId>,
}

/// The values in some positions.
pub fn values(place: &[Position]) -> impl Iterator<Item = NodeId> {
    place.iter().flatten().filter_map(|term| term.value)
}

/// The same, to be replaced.
pub fn values_mut(place: &mut [Position]) -> impl Iterator<Item = &mut NodeId> {
    place.iter_mut().flatten().filter_map(|term| term.value.as_mut())
}

impl Node {
    /// The nodes that this one is computed from.
    pub fn inputs(&self) -> Vec<NodeId> {
        match self {
            Self::Literal(..) | Self::Index(_) | Self::Len(_) | Self::Ordinal(_) => Vec::new(),
            Self::Read(read) => values(&read.place).collect(),
            Self::Op(_, arguments) => arguments.clone(),
            Self::Defined(_, arguments, value) => [arguments, &[*value][..]].concat(),
            Self::Convert(_, input, _) => vec![*input],
        }
    }

    pub fn inputs_mut(&mut self) -> Vec<&mut NodeId> {
        match self {
            Self::Literal(..) | Self::Index(_) | Self::Len(_) | Self::Ordinal(_) => Vec::new(),
            Self::Read(read) => values_mut(&mut read.place).collect(),
            Self::Op(_, arguments) => arguments.iter_mut().collect(),
            Self::Defined(_, arguments, value) => arguments.iter_mut().chain([value]).collect(),
            Self::Convert(_, input, _) => vec![input],
        }
    }
}

impl Source {
    /// The nodes that the definition evaluates.
    pub fn nodes(&self) -> Vec<NodeId> {
        match self {
            Self::Operand(..) | Self::Seed(_) => Vec::new(),
            Self::Map(_, value) | Self::Reduce(.., value) => vec![*value],
            Self::Write(_, _, write) => values(&write.place).chain([write.value]).collect(),
        }
    }

    pub fn nodes_mut(&mut self) -> Vec<&mut NodeId> {
        match self {
            Self::Operand(..) | Self::Seed(_) => Vec::new(),
            Self::Map(_, value) | Self::Reduce(.., value) => vec![value],
            Self::Write(_, _, write) => {
                values_mut(&mut write.place).chain([&mut write.value]).collect()
            }
        }
    }
}

impl Bound {
    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        values(std::slice::from_ref(&self.position)).chain(self.taken)
    }
}
