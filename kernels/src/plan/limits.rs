//! Gives loops their axes, and those with limits the nodes that let a device narrow them.

use super::lower::Lowering;
use super::pool::AxisUse;
use super::recipe::{Coordinates, ScopeAxis};
use super::reductions::Nesting;
use crate::cpu::library;
use crate::kernel::{Affine, Axis, AxisSet, NodeId, Position, Reduce};
use crate::program::Limits;

/// A loop that has got an axis.
#[derive(Clone, Copy)]
pub(super) struct OpenLoop {
    pub axis: Axis,
    /// The node that shows its [`Limit`](crate::kernel::Limit).
    pub limit: Option<NodeId>,
}

/// The limits of the last of these loops, if they hold among the others.
pub(super) fn last_limits(loops: &[ScopeAxis]) -> Option<&'static Limits> {
    let is_open = |&index| loops.iter().any(|axis| axis.index == Some(index));
    loops.last()?.limits.filter(|limits| limits.indices.iter().all(is_open))
}

impl Lowering<'_> {
    /// The offset of each loop. Those that are not given one get axes, apart from the `outer` ones.
    pub(super) fn open_loops(
        &mut self,
        loops: &[ScopeAxis],
        given: impl IntoIterator<Item = Option<Position>>,
        (outer, nesting): (AxisSet, Nesting),
        axis_use: AxisUse,
    ) -> (Vec<Position>, Vec<OpenLoop>) {
        let (mut offsets, mut opened, mut over) = (Vec::new(), Vec::new(), AxisSet::EMPTY);
        for (at, given) in given.into_iter().take(loops.len()).enumerate() {
            if given.is_some() || loops[at].len == 1 {
                offsets.push(given.unwrap_or_default());
                continue;
            }
            // Where a narrowed loop starts depends on the tiles, and so would a sum's bits.
            let limits =
                last_limits(&loops[..=at]).filter(|it| it.is_ragged || !axis_use.in_fixed_order);
            let ends =
                limits.map(|it| self.ends(it, &loops[..at], &offsets, nesting.inside(outer, over)));
            let axis_use = AxisUse { is_ragged: limits.is_some_and(|it| it.is_ragged), ..axis_use };
            let (offset, own) = self.open_loop(&loops[at], false, ends, outer | over, axis_use);
            over |= AxisSet::of(own.axis);
            offsets.push(offset);
            opened.push(own);
        }
        (offsets, opened)
    }

    /// The ends of some limits, where the loops around them have these offsets.
    pub(super) fn ends(
        &mut self,
        limits: &Limits,
        loops: &[ScopeAxis],
        offsets: &[Position],
        nesting: Nesting,
    ) -> [NodeId; 2] {
        let mut coordinates = Coordinates::new(loops, offsets.iter().cloned());
        <[_; 2]>::from(limits.ends).map(|end| self.value(&mut coordinates, nesting, end))
    }

    /// The offset of one loop along an axis of its own, with a limit if it has `ends`.
    pub(super) fn open_loop(
        &mut self,
        own: &ScopeAxis,
        is_reversed: bool,
        ends: Option<[NodeId; 2]>,
        taken: AxisSet,
        axis_use: AxisUse,
    ) -> (Position, OpenLoop) {
        let (first, step) = if is_reversed { (own.len as i64 - 1, -1) } else { (0, 1) };
        let limit = ends.map(|ends| (ends, [own.start + first, step]));
        let axis = self.pool.axis(own.len, taken, AxisUse { limit, ..axis_use });
        let from = |constant| {
            Position::from(Affine { constant, steps: smallvec::smallvec![(axis, step)] })
        };
        let limit = ends.map(|[start, end]| {
            let index = self.pool.position(from(own.start + first));
            self.pool.call(library::within(axis_use.is_ragged), &[index, start, end])
        });
        (from(first), OpenLoop { axis, limit })
    }

    /// The same reduction as several, so that each loop with a limit is one, inside those before it.
    pub(super) fn within_limits(
        &mut self,
        all: Reduce,
        loops: &[OpenLoop],
        kept: AxisSet,
    ) -> NodeId {
        let (mut node, mut axes) = (all.input, kept | all.over);
        let (alone, rest): (Vec<&OpenLoop>, Vec<_>) =
            loops.iter().partition(|it| it.limit.is_some() || all.in_fixed_order);
        let groups = alone.iter().rev().map(|it| (AxisSet::of(it.axis), it.limit));
        for (over, limit) in groups.chain([(rest.iter().map(|it| it.axis).collect(), None)]) {
            axes = axes - over;
            node = self.pool.reduce(Reduce { over, limit, input: node, ..all.clone() }, axes);
        }
        node
    }
}
