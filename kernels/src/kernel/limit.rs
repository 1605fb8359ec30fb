//! The part of an axis outside which a loop has no effect.

use super::{Axis, AxisSet, Kernel, Locate, NodeId, NodeKind, Reduce};
use crate::Op;
use crate::body::Instruction;
use crate::cpu::library;
use std::ops::Range;

/// The values that count of an index that moves along one axis. Every loop along that axis may leave
/// out any of the others. A kernel shows it by a node of [`library::within`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    /// The first value and the one past the last: `i64` nodes that lack the axis.
    pub ends: [NodeId; 2],
    /// The index's value at position 0 of the axis.
    pub first: i64,
    /// Whether it falls along the axis, and does not rise.
    pub is_falling: bool,
    /// Whether the axis is far too long to go through.
    pub is_ragged: bool,
}

/// A node, or one instruction of its body.
type Part = (NodeId, Option<usize>);

impl Limit {
    /// The positions between these ends, along an axis of this size.
    #[inline]
    pub fn positions(&self, [start, end]: [i64; 2], size: usize) -> Range<usize> {
        let (start, end) = match self.is_falling {
            true => ((self.first + 1).saturating_sub(end), (self.first + 1).saturating_sub(start)),
            false => (start.saturating_sub(self.first), end.saturating_sub(self.first)),
        };
        (start.max(0) as usize).min(size)..(end.max(0) as usize).min(size)
    }
}

impl<A: Locate> Kernel<A> {
    /// Each axis that has a limit, with that.
    pub fn limits(&self) -> impl Iterator<Item = (Axis, Limit)> {
        self.nodes.iter().filter_map(|node| {
            let NodeKind::Apply(function, inputs) = &node.kind else { return None };
            let is_ragged = library::is_ragged(function)?;
            let NodeKind::Position(index) = &self.nodes[inputs[0].node].kind else { return None };
            let [(axis, step)] = index.affine.steps[..] else { return None };
            let (ends, first) = ([inputs[1].node, inputs[2].node], index.affine.constant);
            (!self.rows.contains(axis))
                .then_some((axis, Limit { ends, first, is_falling: step < 0, is_ragged }))
        })
    }

    /// That of one axis.
    pub fn limit(&self, axis: Axis) -> Option<Limit> {
        self.limits().find(|limit| limit.0 == axis).map(|limit| limit.1)
    }

    /// The axes that are far too long to go through.
    pub fn ragged_axes(&self) -> AxisSet {
        self.limits().filter(|limit| limit.1.is_ragged).map(|limit| limit.0).collect()
    }

    /// The axes along which a limit's ends vary.
    pub fn axes_of_ends(&self, limit: &Limit) -> AxisSet {
        self.nodes[limit.ends[0]].axes | self.nodes[limit.ends[1]].axes
    }

    /// If each row reduces a segment of one sequence that all share, as in a sparse matrix: that
    /// sequence, without the mask.
    pub fn segmented(&self, reduce: &Reduce) -> Option<NodeId> {
        let limit =
            self.limit(reduce.axis()).filter(|it| it.is_ragged && !reduce.in_fixed_order)?;
        let [index, start, end] = self.nodes[reduce.limit?].kind.inputs()[..] else { return None };
        let operation =
            |part: Part, op: Op| self.operation(part).filter(|it| it.0 == op).map(|it| it.1);
        let are = |test: Part, op: Op, end: NodeId| {
            operation(test, op).is_some_and(|it| {
                self.whole(it[0]) == Some(index) && self.whole(it[1]) == Some(end)
            })
        };
        let choice = operation((reduce.input, None), Op::Select)?;
        let tests = operation(choice[0], Op::And)?;
        let term = self
            .whole(choice[1])
            .filter(|_| are(tests[0], Op::Ge, start) && are(tests[1], Op::Lt, end))?;
        let rows = self.axes_of_ends(&limit);
        (rows & (self.nodes[term].axes | self.ordered_axes() | self.ragged_axes()))
            .is_empty()
            .then_some(term)
    }

    /// Whether every loop along an axis is such a reduction.
    pub fn is_segmented(&self, axis: Axis) -> bool {
        let mut along = self.reductions().filter(|it| it.1.over.contains(axis));
        !self.axes.contains(axis) && along.all(|it| self.segmented(it.1).is_some())
    }

    /// The node that a part is, if it is all of one.
    fn whole(&self, (id, at): Part) -> Option<NodeId> {
        let (NodeKind::Apply(function, inputs), Some(at)) = (&self.nodes[id].kind, at) else {
            return Some(id);
        };
        match function.body[function.origin(at)] {
            Instruction::Input(place, ..) => Some(inputs[place].node),
            _ => None,
        }
    }

    /// The primitive that gives a part, and its arguments.
    fn operation(&self, part: Part) -> Option<(Op, Vec<Part>)> {
        let (id, at) = self.whole(part).map_or(part, |id| (id, None));
        let NodeKind::Apply(function, _) = &self.nodes[id].kind else { return None };
        let at = function.origin(at.unwrap_or(function.body.len() - 1));
        let Instruction::Op(op, arguments, _) = function.body[at] else { return None };
        Some((op, arguments.iter().map(|&at| (id, Some(at))).collect()))
    }

    /// Whether it has a course or a limit. Its box is then not cut into pieces.
    pub fn has_own_loops(&self) -> bool {
        !self.ordered_axes().is_empty() || self.limits().next().is_some()
    }
}
