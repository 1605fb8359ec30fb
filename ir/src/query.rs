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

impl Sequence {
    /// The scope without the index that steps.
    pub fn lanes(&self) -> Scope {
        let mut lanes = self.scope.clone();
        lanes.indices.retain(|index| index.0 != self.along);
        lanes
    }
}

impl Ranking {
    /// The points whose values are compared.
    pub fn candidates(&self) -> Scope {
        let mut scope = self.scope.clone();
        *scope.indices.last_mut().expect("it has ranks") = self.over;
        scope
    }
}

impl Scope {
    /// The limits that hold in it, each with its index, outermost first.
    pub fn limits<'a>(&'a self, sizes: &'a [Size]) -> impl Iterator<Item = (Index, &'a Limits)> {
        let all = self
            .indices
            .iter()
            .filter_map(|&(index, size)| sizes[size].limits.as_ref().map(|limits| (index, limits)));
        all.filter(|(_, limits)| limits.indices.iter().all(|&at| self.size_of(at).is_some()))
    }

    /// The values at the ends of those.
    pub fn ends<'a>(&'a self, sizes: &'a [Size]) -> impl Iterator<Item = ValueId> {
        self.limits(sizes).flat_map(|(_, limits)| <[_; 2]>::from(limits.ends))
    }
}

impl Tensor {
    /// Whether it can only be computed where it is read, since no buffer could hold it.
    pub fn is_fleeting(&self, tensors: &[Self], sizes: &[Size]) -> bool {
        let is_ragged = |scope: Scope| scope.limits(sizes).any(|at| at.1.is_ragged);
        self.in_steps != 0
            || match self.source {
                Source::Write(_, like, _) => tensors[like].is_fleeting(tensors, sizes),
                _ => self.source.own_scope().is_some_and(is_ragged),
            }
    }
}

impl Source {
    /// The scope whose shape it has, if it has one of its own.
    pub fn own_scope(&self) -> Option<Scope> {
        match self {
            Self::Operand(..) | Self::Seed(_) | Self::Write(..) => None,
            Self::Reduce(scope, ..) | Self::Ranked(Ranking { scope, .. }, _) => Some(scope.clone()),
            Self::Recurrence(Recurrence { sequence, moment: Moment::Last, .. }, _) => {
                Some(sequence.lanes())
            }
            _ => Some(self.points()),
        }
    }

    /// The points at which it evaluates its values.
    pub fn points(&self) -> Scope {
        match self {
            Self::Operand(..) | Self::Seed(_) => Scope::default(),
            Self::Map(scope, _) | Self::Write(_, _, Write { scope, .. }) => scope.clone(),
            Self::Reduce(kept, over, _) => kept.with(over),
            Self::Running(sequence, ..)
            | Self::Carried(sequence)
            | Self::Recurrence(Recurrence { sequence, .. }, _) => sequence.scope.clone(),
            Self::Ranked(ranking, _) => ranking.candidates(),
        }
    }

    /// Its [`values`](Self::values), and the ends of its loops.
    pub fn all_values(&self, sizes: &[Size]) -> Vec<ValueId> {
        let mut values = self.values();
        if sizes.iter().any(|size| size.limits.is_some()) {
            values.extend(self.points().ends(sizes));
        }
        values
    }

    /// Whether the two are parts of one computation.
    pub fn is_sibling_of(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Recurrence(own, _), Self::Recurrence(its, _)) => own == its,
            (Self::Ranked(own, _), Self::Ranked(its, _)) => own == its,
            _ => false,
        }
    }

    /// The values that the definition evaluates. The one that it stores or merges is the last.
    pub fn values(&self) -> Vec<ValueId> {
        match self {
            Self::Operand(..) | Self::Seed(_) | Self::Carried(_) => Vec::new(),
            Self::Map(_, value) | Self::Running(.., value) => vec![*value],
            Self::Ranked(ranking, _) => vec![ranking.value],
            Self::Recurrence(Recurrence { state, goes_on, .. }, _) => goes_on
                .iter()
                .copied()
                .chain(state.iter().flat_map(|it| [it.start, it.next]))
                .collect(),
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
            Self::Operand(..) | Self::Seed(_) | Self::Carried(_) => Vec::new(),
            Self::Map(_, value) | Self::Running(.., value) => vec![value],
            Self::Ranked(ranking, _) => vec![&mut ranking.value],
            Self::Recurrence(Recurrence { state, goes_on, .. }, _) => {
                let state = state.iter_mut().flat_map(|it| [&mut it.start, &mut it.next]);
                goes_on.iter_mut().chain(state).collect()
            }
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
