//! Recipes, which tell how to compute any one element of a tensor, and the coordinates of a point.

use super::shapes::Shapes;
use crate::kernel::{Affine, AxisSet, NodeId, Position};
use crate::program::{
    self, Component, Index, Limits, Moment, Program, Scope, Source, TensorId, Term, ValueId,
    WriteKind,
};
use crate::{Merge, Number};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// One axis of a scope.
#[derive(Clone, Copy, Debug)]
pub(super) struct ScopeAxis {
    /// None for a leading axis.
    pub index: Option<Index>,
    /// The index's first value.
    pub start: i64,
    pub len: usize,
    /// They hold only beside the indices that they name.
    pub limits: Option<&'static Limits>,
}

pub(super) type ScopeAxes = SmallVec<[ScopeAxis; 4]>;

/// A tensor of which any element can be computed on its own, and therefore inlined.
pub(super) struct Recipe {
    pub loops: ScopeAxes,
    /// For each loop, the axis of the tensor that it runs along; none if it is reduced.
    pub axes: SmallVec<[Option<usize>; 4]>,
    /// What it computes; for a map, a sum of one term.
    pub component: Component,
    /// If set, it is this component of a recurrence, whose steps are its one loop that is reduced.
    pub steps: Option<TensorId>,
    /// As [`program::Tensor::in_steps`].
    pub in_steps: u128,
}

impl Recipe {
    /// The number of points that make one element.
    pub fn reduced_len(&self) -> usize {
        let reduced = self.loops.iter().zip(&self.axes).filter(|pair| pair.1.is_none());
        reduced.fold(1, |len, (axis, _)| len.saturating_mul(axis.len))
    }

    pub fn of(program: &Program, shapes: &Shapes<'_>, tensor: TensorId) -> Option<Self> {
        let in_steps = program.tensors[tensor].in_steps;
        let (scope, over, component) = match &program.tensors[tensor].source {
            Source::Map(scope, value) => (scope, None, sum_of(*value)),
            Source::Reduce(scope, over, component) => (scope, Some(over), component.clone()),
            Source::Write(WriteKind::Spread, _, write) => {
                return Self::of_spread(shapes, tensor, write);
            }
            Source::Recurrence(recurrence, at) => {
                let (sequence, is_last) = (&recurrence.sequence, recurrence.moment == Moment::Last);
                (is_last || shapes.is_fleeting(tensor)).then_some(())?;
                let loops = shapes.loops(&sequence.scope);
                let along = loops.iter().position(|axis| axis.index == Some(sequence.along))?;
                let axis =
                    |at: usize| (at != along).then(|| at - usize::from(is_last && at > along));
                let (axes, component) =
                    ((0..loops.len()).map(axis).collect(), sum_of(recurrence.state[*at].next));
                return Some(Self { loops, axes, component, steps: Some(tensor), in_steps });
            }
            Source::Operand(..) | Source::Seed(_) | Source::Write(..) => return None,
            Source::Running(..) | Source::Carried(_) | Source::Ranked(..) => return None,
        };
        let mut loops = shapes.loops(scope);
        let rank = loops.len();
        loops.extend(over.into_iter().flat_map(|over| shapes.loops(over)));
        let axes = (0..loops.len()).map(|at| (at < rank).then_some(at)).collect();
        Some(Self { loops, axes, component, steps: None, in_steps })
    }

    /// A spread is a plain sum if each axis of the tensor is exactly one loop.
    fn of_spread(shapes: &Shapes<'_>, tensor: TensorId, write: &program::Write) -> Option<Self> {
        let loops = shapes.loops(&write.scope);
        let shape = shapes.tensor(tensor);
        let coordinates = Coordinates::symbolic(&loops);
        let named = write.place.iter().map(|position| coordinates.affine(shapes, position));
        let positions =
            coordinates.place(shapes, tensor, &write.place, named.collect::<Option<_>>()?);
        let mut axes = SmallVec::<[_; 4]>::from_elem(None, loops.len());
        for (axis, (position, &len)) in positions.iter().zip(&shape).enumerate() {
            match (position.affine.constant, &position.affine.steps[..]) {
                (0, []) if len == 1 => {}
                (0, &[(at, 1)]) if loops[at].len == len && axes[at].is_none() => {
                    axes[at] = Some(axis);
                }
                _ => return None,
            }
        }
        Some(Self { loops, axes, component: sum_of(write.value), steps: None, in_steps: 0 })
    }
}

pub(super) fn sum_of(value: ValueId) -> Component {
    Component { merge: Merge::Sum, value, rebase: None }
}

impl Shapes<'_> {
    pub fn is_fleeting(&self, tensor: TensorId) -> bool {
        let Program { tensors, sizes, .. } = self.program;
        tensors[tensor].in_steps != 0
            || (self.has_limits && tensors[tensor].is_fleeting(tensors, sizes))
    }

    pub fn loops(&self, scope: &Scope) -> ScopeAxes {
        let leading = self.leading(scope).iter();
        let leading = leading.map(|extent| ScopeAxis {
            index: None,
            start: 0,
            len: extent.len,
            limits: None,
        });
        let named = scope.indices.iter().map(|&(index, size)| {
            let span = self.span(size);
            ScopeAxis {
                index: Some(index),
                start: span.start,
                len: span.extent.len,
                limits: self.program.sizes[size].limits.as_ref(),
            }
        });
        leading.chain(named).collect()
    }
}

/// What a position becomes when its arithmetic overflows: out of range of every axis.
pub(super) const OVERFLOWED: i64 = i64::MAX;

impl Position {
    pub(super) fn at(constant: i64) -> Self {
        Affine::constant(constant).into()
    }

    /// `self + factor * other`, or none on overflow.
    pub(super) fn plus(mut self, factor: i64, other: &Self) -> Option<Self> {
        self.affine = self.affine.plus(factor, &other.affine)?;
        for &(node, own) in &other.lookups {
            self.lookups.push((node, own.checked_mul(factor)?));
        }
        Some(self)
    }
}

/// Whether these positions, over axes of these `sizes`, reach each element of `shape` and no more.
pub fn reaches_each_element(positions: &[Position], shape: &[usize], sizes: &[usize]) -> bool {
    let mut seen = AxisSet::EMPTY;
    positions.iter().zip(shape).all(|(position, &len)| {
        position.lookups.is_empty()
            && position.affine.constant == 0
            && match position.affine.steps[..] {
                [] => len == 1,
                [(axis, 1)] if !seen.contains(axis) => {
                    seen |= AxisSet::of(axis);
                    sizes[axis] == len
                }
                _ => false,
            }
    })
}

/// Where the loops of one definition stand.
#[derive(Default)]
pub(super) struct Coordinates {
    loops: ScopeAxes,
    pub leading: Vec<Position>,
    indices: Vec<(Index, Position)>,
    /// The values lowered so far.
    pub nodes: FxHashMap<ValueId, NodeId>,
}

impl Coordinates {
    /// Each loop is this far from its start.
    pub fn new(loops: &[ScopeAxis], offsets: impl IntoIterator<Item = Position>) -> Self {
        let mut coordinates = Self { loops: loops.into(), ..Self::default() };
        for (axis, offset) in loops.iter().zip(offsets) {
            let position = offset.plus(1, &Position::at(axis.start));
            let position = position.unwrap_or(Position::at(OVERFLOWED));
            match axis.index {
                Some(index) => coordinates.indices.push((index, position)),
                None => coordinates.leading.push(position),
            }
        }
        coordinates
    }

    /// The scope's `k`th axis becomes axis `k`. This is for looking at positions, not for lowering.
    pub fn symbolic(loops: &[ScopeAxis]) -> Self {
        let offset = |(at, axis): (usize, &ScopeAxis)| match axis.len {
            1 => Position::at(0),
            _ => Affine::axis(at).into(),
        };
        Self::new(loops, loops.iter().enumerate().map(offset))
    }

    pub fn index(&self, name: Index) -> &Position {
        let found = self.indices.iter().rfind(|index| index.0 == name);
        &found.expect("a value names only indices of its scope").1
    }

    /// The element that belongs to this point, in a tensor over a part of its scope.
    pub fn offsets_in(&self, shapes: &Shapes<'_>, scope: &Scope) -> Vec<Position> {
        let leading = shapes.leading(scope);
        let own = leading.iter().zip(&self.leading[self.leading.len() - leading.len()..]);
        let named = scope.indices.iter().map(|&(index, size)| {
            let offset = self.index(index).clone().plus(-1, &Position::at(shapes.span(size).start));
            offset.unwrap_or(Position::at(OVERFLOWED))
        });
        own.map(|(extent, at)| if extent.len == 1 { Position::at(0) } else { at.clone() })
            .chain(named)
            .collect()
    }

    /// A position for each axis of a tensor, given those that `place` has for its last axes.
    pub fn place(
        &self,
        shapes: &Shapes<'_>,
        tensor: TensorId,
        place: &[program::Position],
        mut named: Vec<Position>,
    ) -> Vec<Position> {
        let shape = shapes.tensor(tensor);
        let unnamed = &shape[..shape.len() - named.len()];
        if let Some(crop) = shapes.crop(tensor) {
            // A position stays within one run of the crop, so its first value tells which.
            let start = Self::new(&self.loops, std::iter::repeat(Position::at(0)));
            for (at, (position, terms)) in named.iter_mut().zip(place).enumerate() {
                let first = start.affine(shapes, terms).map_or(0, |first| first.affine.constant);
                let dropped = crop.dropped_below(unnamed.len() + at, first.max(0) as usize);
                position.affine.constant = position.affine.constant.saturating_sub(dropped as i64);
            }
        }
        let leading = &self.leading[self.leading.len() - unnamed.len()..];
        let stretch = |(&len, at): (&usize, &Position)| match len {
            1 => Position::at(0),
            _ => at.clone(),
        };
        unnamed.iter().zip(leading).map(stretch).chain(named).collect()
    }

    /// A position, unless it depends on data.
    pub fn affine(&self, shapes: &Shapes<'_>, terms: &[Term]) -> Option<Position> {
        let is_data =
            |term: &Term| term.value.is_some_and(|value| shapes.constant(value).is_none());
        (!terms.iter().any(is_data)).then(|| self.sum_of(shapes, terms, Position::at(0)))
    }

    /// `start` plus the terms that do not depend on data.
    pub fn sum_of(&self, shapes: &Shapes<'_>, terms: &[Term], start: Position) -> Position {
        let one = Position::at(1);
        let sum = terms.iter().try_fold(start, |sum, &Term { factor, value, index }| {
            let factor = match value.map(|value| shapes.constant(value)) {
                None => factor,
                Some(Some(Number::Int(number))) => {
                    i64::try_from(number.checked_mul(factor.into())?).ok()?
                }
                Some(_) => return Some(sum),
            };
            sum.plus(factor, index.map_or(&one, |index| self.index(index)))
        });
        sum.unwrap_or(Position::at(OVERFLOWED))
    }
}
