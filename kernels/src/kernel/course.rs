//! Loops whose points depend on each other: the steps of a recurrence, and a sort.

use super::{Axis, AxisSet, Kernel, Locate, NodeId, NodeKind, Reduce};
use crate::Merge;

/// What a [`Reduce`] does in place of merging. It binds one axis, which no other loop around it has.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Course {
    /// The node is a *fold* if it lacks that axis: its input is a carried node, and it has that one's
    /// last value. Otherwise it is a *scan*, and has its input's value in each step.
    Steps(Steps),
    /// The node has that axis, and at position `r` the input of rank `r`. Only a sink uses it.
    Ranks {
        /// Whether the greatest comes first.
        is_falling: bool,
        /// Whether it has the input's position, as an `i64`, in place of its value.
        gives_position: bool,
    },
}

/// A recurrence, which goes up its axis.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Steps {
    /// Its components.
    pub state: Vec<Carry>,
    /// A `bool` that holds in every step that changes the state, and never again once it has failed.
    pub goes_on: Option<NodeId>,
    /// If set, a step merges the one component with its body's second input, and steps may be regrouped.
    pub merge: Option<Merge>,
}

/// One component of the state of [`Steps`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Carry {
    /// A [`NodeKind::Carried`], which has every axis of the other two.
    pub carried: NodeId,
    /// Its value before the first step.
    pub start: NodeId,
    /// Its value after a step.
    pub next: NodeId,
}

impl Steps {
    /// The nodes that they use, to be replaced.
    pub fn nodes_mut(&mut self) -> impl Iterator<Item = &mut NodeId> {
        let state =
            self.state.iter_mut().flat_map(|it| [&mut it.carried, &mut it.start, &mut it.next]);
        state.chain(&mut self.goes_on)
    }

    /// The same, to be read.
    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.state.iter().flat_map(|it| [it.carried, it.start, it.next]).chain(self.goes_on)
    }
}

impl Reduce {
    /// A node that takes a course along an axis.
    pub fn along(axis: Axis, course: Course, input: NodeId) -> Self {
        Self {
            course: Some(course),
            in_fixed_order: true,
            ..Self::new(Merge::Sum, AxisSet::of(axis), input)
        }
    }

    /// Its steps, if it is a recurrence.
    pub fn steps(&self) -> Option<&Steps> {
        match &self.course {
            Some(Course::Steps(steps)) => Some(steps),
            _ => None,
        }
    }

    /// The first axis that it binds: the only one, if it has a course or a limit.
    pub fn axis(&self) -> Axis {
        self.over.iter().next().expect("a reduction binds an axis")
    }
}

impl<A: Locate> Kernel<A> {
    /// Its reductions, each with its place.
    pub fn reductions(&self) -> impl Iterator<Item = (NodeId, &Reduce)> {
        self.nodes.iter().enumerate().filter_map(|(id, node)| match &node.kind {
            NodeKind::Reduce(reduce) => Some((id, reduce)),
            _ => None,
        })
    }

    /// A node of its scan or its sort. A kernel has at most one, along its one axis outside the rows.
    pub fn sequence(&self) -> Option<(NodeId, &Reduce)> {
        self.reductions().find(|&(id, reduce)| {
            self.nodes[id].axes.covers(reduce.over) && reduce.course.is_some()
        })
    }

    /// The axes that have a course.
    pub fn ordered_axes(&self) -> AxisSet {
        let ordered = self.reductions().filter(|it| it.1.course.is_some());
        ordered.fold(AxisSet::EMPTY, |all, it| all | it.1.over)
    }

    /// Whether each row must go through its points by itself.
    pub fn has_serial_rows(&self) -> bool {
        self.sequence().is_some()
            || (self.axes - self.rows).iter().any(|axis| self.limit(axis).is_some())
    }

    /// For a sort: how many of the first ranks its sinks keep.
    pub fn kept_ranks(&self, len_of: impl Fn(&A) -> Option<usize>) -> Option<usize> {
        let (_, reduce) = self.sequence().filter(|it| it.1.steps().is_none())?;
        Some(len_of(&self.sinks[0].place).unwrap_or(self.sizes[reduce.axis()]))
    }
}
