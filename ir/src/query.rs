//! What the parts of a program refer to, and other questions that both sides ask of them.

use crate::Merge;
use crate::program::*;

/// The values in some positions.
pub fn values(place: &[Position]) -> impl Iterator<Item = ValueId> {
    place.iter().flatten().filter_map(|term| term.value)
}

/// The same, to be replaced.
pub fn values_mut(place: &mut [Position]) -> impl Iterator<Item = &mut ValueId> {
    place.iter_mut().flatten().filter_map(|term| term.value.as_mut())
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

impl Term {
    /// A constant alone.
    pub fn constant(factor: i64) -> Self {
        Self { factor, value: None, index: None }
    }

    /// An index alone.
    pub fn index(index: Index) -> Self {
        Self { factor: 1, value: None, index: Some(index) }
    }
}

impl Scope {
    /// The points of both. At most one has leading axes.
    pub fn with(&self, inner: &Self) -> Self {
        let indices = [&self.indices[..], &inner.indices].concat();
        Self { leading: self.leading.or(inner.leading), indices }
    }

    /// The size of one of its indices.
    pub fn size_of(&self, index: Index) -> Option<SizeId> {
        self.indices.iter().find(|(own, _)| *own == index).map(|&(_, size)| size)
    }
}

impl Source {
    /// The values that the definition evaluates. The one that it stores or merges is the last.
    pub fn values(&self) -> Vec<ValueId> {
        match self {
            Self::Operand(..) | Self::Seed(_) => Vec::new(),
            Self::Map(_, value) => vec![*value],
            Self::Reduce(.., Component { value, rebase, .. }) => {
                let leads = rebase.iter().flat_map(|rebase| &rebase.leads);
                leads.map(|lead| lead.1).chain([*value]).collect()
            }
            Self::Write(_, _, write) => values(&write.place).chain([write.value]).collect(),
        }
    }

    /// The same, to be replaced.
    pub fn values_mut(&mut self) -> Vec<&mut ValueId> {
        match self {
            Self::Operand(..) | Self::Seed(_) => Vec::new(),
            Self::Map(_, value) => vec![value],
            Self::Reduce(.., Component { value, rebase, .. }) => {
                let leads = rebase.iter_mut().flat_map(|rebase| &mut rebase.leads);
                leads.map(|lead| &mut lead.1).chain([value]).collect()
            }
            Self::Write(_, _, write) => {
                values_mut(&mut write.place).chain([&mut write.value]).collect()
            }
        }
    }

    /// The earlier version whose other elements a write keeps.
    pub fn base(&self) -> Option<TensorId> {
        match *self {
            Self::Write(WriteKind::Replace | WriteKind::Add | WriteKind::Keep(_), base, _) => {
                Some(base)
            }
            _ => None,
        }
    }
}

impl WriteKind {
    /// How what it sends meets an element; none if it replaces that.
    pub fn merge(self) -> Option<Merge> {
        match self {
            Self::Replace => None,
            Self::Add | Self::Spread => Some(Merge::Sum),
            Self::Keep(merge) => Some(merge),
        }
    }
}

impl Value {
    /// The values that it is computed from.
    pub fn inputs(&self) -> Vec<ValueId> {
        match self {
            Self::Literal(..) | Self::Index(_) | Self::Len(_) | Self::Ordinal(_) => Vec::new(),
            Self::Read(read) => values(&read.place).collect(),
            Self::Apply(_, inputs) => inputs.clone(),
        }
    }
}

impl Rule {
    /// The tensor that it mentions, to be replaced.
    pub fn tensor_mut(&mut self) -> Option<&mut TensorId> {
        match self {
            Self::Rank(tensor, _)
            | Self::RankAtLeast(tensor, _)
            | Self::Fits(_, (tensor, _))
            | Self::OperandFits(tensor, _) => Some(tensor),
            Self::Size(_) | Self::Broadcast(_) | Self::NotEmpty(..) | Self::LiteralFits(..) => None,
        }
    }
}

impl Bound {
    /// The values that checking it evaluates.
    pub fn values(&self) -> impl Iterator<Item = ValueId> {
        values(std::slice::from_ref(&self.position)).chain(self.taken)
    }

    /// The same, to be replaced.
    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut ValueId> {
        values_mut(std::slice::from_mut(&mut self.position)).chain(&mut self.taken)
    }
}

impl Program {
    /// The results, and the last version of each target.
    pub fn outputs(&self) -> impl Iterator<Item = TensorId> {
        self.results.iter().copied().chain(self.updates.iter().map(|update| update.1))
    }

    /// The definition of an operand's gradient, if one can reach it.
    pub fn gradient_of(&self, operand: TensorId) -> Option<TensorId> {
        self.gradients.iter().find(|pair| pair.0 == operand).map(|pair| pair.1)
    }

    /// The seed of a result or last version, if its gradient reaches any operand.
    pub fn seed_of(&self, tensor: TensorId) -> Option<TensorId> {
        self.tensors.iter().position(|t| matches!(t.source, Source::Seed(of) if of == tensor))
    }
}
