//! The nodes of a graph: a program's values, before fusion joins operations into bodies.

use super::{Conversion, Index, Number, Op, Read, Scope, TypeId, values, values_mut};

pub type NodeId = usize;
/// A place among the launch's arguments.
pub type OperandId = usize;

/// One number for each point of whichever scope evaluates it. Nodes name indices but belong to no
/// statement, so equal expressions are one node throughout a formula.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    // These five are leaves, and mean what the program's values of the same names do.
    Literal(Number, TypeId),
    Read(Read),
    Index(Index),
    Len(Scope),
    Ordinal(Scope),
    /// The input at this place of a reduction's rebase.
    Parameter(usize, TypeId),
    /// A primitive.
    Op(Op, Vec<NodeId>),
    /// An operation with slopes of its own, and the value of its formula. It lasts until autodiff ends.
    Defined(Op, Vec<NodeId>, NodeId),
    Convert(Conversion, NodeId, TypeId),
}

impl Node {
    /// The nodes that this one is computed from.
    pub fn inputs(&self) -> Vec<NodeId> {
        match self {
            Self::Read(read) => values(&read.place).collect(),
            Self::Op(_, arguments) => arguments.clone(),
            Self::Defined(_, arguments, value) => [arguments, &[*value][..]].concat(),
            Self::Convert(_, input, _) => vec![*input],
            _ => Vec::new(),
        }
    }

    pub fn inputs_mut(&mut self) -> Vec<&mut NodeId> {
        match self {
            Self::Read(read) => values_mut(&mut read.place).collect(),
            Self::Op(_, arguments) => arguments.iter_mut().collect(),
            Self::Defined(_, arguments, value) => arguments.iter_mut().chain([value]).collect(),
            Self::Convert(_, input, _) => vec![input],
            _ => Vec::new(),
        }
    }
}
