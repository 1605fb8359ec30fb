//! Loop axes, and sets of them.

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

/// A place in [`Kernel::sizes`](super::Kernel::sizes).
pub type Axis = usize;

/// A set of axes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct AxisSet(u128);

impl AxisSet {
    /// No axes.
    pub const EMPTY: Self = Self(0);
    /// Every axis is below this.
    pub const CAPACITY: usize = 128;

    /// One axis.
    pub const fn of(axis: Axis) -> Self {
        Self(1 << axis)
    }

    /// Whether `axis` is a member.
    pub const fn contains(self, axis: Axis) -> bool {
        self.0 >> axis & 1 == 1
    }

    /// Whether every member of `other` is a member.
    pub const fn covers(self, other: Self) -> bool {
        other.0 & !self.0 == 0
    }

    /// Whether it has no member.
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The number of members.
    pub const fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    /// The members, in rising order.
    pub fn iter(self) -> impl Iterator<Item = Axis> + Clone {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let axis = (rest != 0).then(|| rest.trailing_zeros() as usize)?;
            rest &= rest - 1;
            Some(axis)
        })
    }

    /// The number of points in the box of these axes, saturating.
    pub fn points(self, sizes: &[usize]) -> usize {
        self.iter().fold(1, |points, axis| points.saturating_mul(sizes[axis]))
    }
}

impl FromIterator<Axis> for AxisSet {
    fn from_iter<I: IntoIterator<Item = Axis>>(axes: I) -> Self {
        axes.into_iter().fold(Self::EMPTY, |set, axis| set | Self::of(axis))
    }
}

impl BitOr for AxisSet {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for AxisSet {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl BitAnd for AxisSet {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for AxisSet {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}
