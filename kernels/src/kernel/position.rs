//! Which element a load or a sink means.

use super::{Axis, AxisSet, BufferId, NodeId};
use smallvec::SmallVec;

/// A constant plus a multiple of each of some axes. Within its kernel's box it does not overflow.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Affine {
    /// The value where every axis is at 0.
    pub constant: i64,
    /// Each axis with its step, which is not 0, in rising order of axis.
    pub steps: SmallVec<[(Axis, i64); 2]>,
}

impl Affine {
    /// The same everywhere.
    pub fn constant(constant: i64) -> Self {
        Self { constant, steps: SmallVec::new() }
    }

    /// The position along one axis.
    pub fn axis(axis: Axis) -> Self {
        Self { constant: 0, steps: smallvec::smallvec![(axis, 1)] }
    }

    /// The step along `axis`.
    pub fn step(&self, axis: Axis) -> i64 {
        self.steps.iter().find(|step| step.0 == axis).map_or(0, |step| step.1)
    }

    /// The axes along which it varies.
    pub fn axes(&self) -> AxisSet {
        self.steps.iter().map(|step| step.0).collect()
    }

    /// Its least and greatest value over axes of these sizes.
    pub fn range(&self, sizes: &[usize]) -> (i128, i128) {
        let start = i128::from(self.constant);
        self.steps.iter().fold((start, start), |(least, greatest), &(axis, step)| {
            let reach = i128::from(step) * (sizes[axis] as i128 - 1);
            (least.saturating_add(reach.min(0)), greatest.saturating_add(reach.max(0)))
        })
    }

    /// `self + factor * other`, or none if a coefficient overflows.
    pub fn plus(mut self, factor: i64, other: &Self) -> Option<Self> {
        self.constant = self.constant.checked_add(factor.checked_mul(other.constant)?)?;
        for &(axis, step) in &other.steps {
            let step = factor.checked_mul(step)?;
            match self.steps.binary_search_by_key(&axis, |step| step.0) {
                Ok(at) => self.steps[at].1 = self.steps[at].1.checked_add(step)?,
                Err(at) => self.steps.insert(at, (axis, step)),
            }
        }
        self.steps.retain(|step| step.1 != 0);
        Some(self)
    }
}

/// A position along one axis of a buffer: an affine part plus multiples of integer nodes.
///
/// Where it does not fit an `i64` it saturates, and is therefore out of range.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Position {
    /// The part that does not depend on data.
    pub affine: Affine,
    /// Nodes of any integer dtype, each with its factor.
    pub lookups: Vec<(NodeId, i64)>,
}

impl From<Affine> for Position {
    fn from(affine: Affine) -> Self {
        Self { affine, lookups: Vec::new() }
    }
}

/// An element, by its position along each axis of a buffer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// The buffer.
    pub buffer: BufferId,
    /// One for each of the buffer's axes. Any may be out of range.
    pub positions: Vec<Position>,
}

/// An element, by its distance in elements from a buffer's address: `offset`, plus each guarded
/// position times its stride.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    /// The buffer.
    pub buffer: BufferId,
    /// The sum over the axes whose positions are known to be in range.
    pub offset: Affine,
    /// The other axes. If any is out of range, the element must not be touched.
    pub guarded: Vec<Guarded>,
}

impl Address {
    /// The offsets that it can have over axes of these sizes, or more.
    pub(crate) fn reach(&self, sizes: &[usize]) -> std::ops::Range<i128> {
        let (mut least, mut greatest) = self.offset.range(sizes);
        for Guarded { position, size, stride } in &self.guarded {
            let last = (*size as i128 - 1).max(0);
            let ends =
                if position.lookups.is_empty() { position.affine.range(sizes) } else { (0, last) };
            let [a, b] = <[_; 2]>::from(ends).map(|end| end.clamp(0, last) * i128::from(*stride));
            (least, greatest) = (least + a.min(b), greatest + a.max(b));
        }
        least..greatest + 1
    }

    /// The step along an axis, where every guarded position is in range and lookups stay put.
    pub(crate) fn unguarded_step(&self, axis: Axis) -> i64 {
        self.guarded.iter().fold(self.offset.step(axis), |sum, guarded| {
            sum.wrapping_add(guarded.position.affine.step(axis).wrapping_mul(guarded.stride))
        })
    }
}

/// A position that may be out of range.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Guarded {
    /// The position.
    pub position: Position,
    /// It is in range from 0 up to this.
    pub size: usize,
    /// The buffer's stride along this axis.
    pub stride: i64,
}
