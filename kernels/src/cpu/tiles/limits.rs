//! Narrows a sweep to the part of its axis that some point of the tile needs.

use super::actions::{Action, Constant, Count, PlaneCall, Register};
use super::builder::{Builder, ROOT, ScopeId};
use super::machine::MachineState;
use crate::cpu::planes::fold::{self, Folds};
use crate::cpu::planes::{Compiled, Plane, Strided, pointer};
use crate::kernel::{Axis, AxisSet, Limit, NodeId};
use std::hint::select_unpredictable;
use std::ops::Range;

/// A limit, and the blocks of its two ends.
#[derive(Debug)]
pub(super) struct Narrowing {
    pub limit: Limit,
    ends: [Register; 2],
    /// The loops over those, with a step in bytes for each.
    loops: Vec<(Count, [i64; 2])>,
}

/// A fold of each row's segment of a tile.
#[derive(Debug)]
pub(super) struct Segments {
    limit: Limit,
    axis: Axis,
    /// Of the two ends and the totals, with the loops over the rows.
    registers: [Register; 3],
    rows: Vec<(Count, [i64; 3])>,
    /// For one row, with the bytes from one of its terms to the next.
    fold: PlaneCall,
    step: i64,
    /// If a term is one number: for all rows, which may be too short to pay for a call each.
    all_rows: Option<Compiled>,
}

impl Builder<'_> {
    /// Computes a pass whose reductions are [segmented](crate::kernel::Kernel::segmented).
    pub fn reduce_segments(&mut self, id: NodeId, scope: ScopeId) {
        let (nest, reduce) = (self.nest, self.nest.reduce_at(id));
        let (axis, kept) = (reduce.axis(), nest.nodes[id].axes);
        let limit = nest.limit(axis).expect("a segment has ends");
        let (ends, rows) =
            (limit.ends.map(|end| self.value(end, scope)), nest.axes_of_ends(&limit));
        let inner = self.open(scope, reduce.over, None);
        for id in
            self.passes.iter().find(|pass| pass.contains(&id)).expect("each is in a pass").clone()
        {
            let (reduce, dtype) = (nest.reduce_at(id), nest.nodes[id].dtype);
            let (start, totals) = (
                self.block(AxisSet::EMPTY, dtype.size(), ROOT),
                self.block(kept, dtype.size(), scope),
            );
            self.numbers.push(Constant {
                operand: None,
                register: start.register,
                bytes: reduce.merge.start(dtype).bytes(dtype),
            });
            self.copy_lanes(&totals, &start, scope);

            let terms = self.value(nest.segmented(reduce).expect("all along this axis are"), inner);
            let terms = self.foldable(
                &terms,
                self.wide((kept - rows) | reduce.over).collect(),
                reduce.over,
            );
            let (fold, cost) = self.fold_tile(
                Folds::new(reduce.merge, dtype),
                reduce,
                &terms,
                &totals,
                kept - rows,
            );
            let blocks = [&ends[0], &ends[1], &totals];
            let spans = self.spans(rows, AxisSet::EMPTY, &blocks);
            let loops =
                spans.iter().map(|span| (span.count, blocks.map(|it| it.strides[span.innermost])));
            let (registers, step) = (blocks.map(|block| block.register), terms.strides[axis]);
            let loops: Vec<_> = loops.collect();
            let is_plain = matches!(loops[..], [(_, [start, end, _])] if start == end)
                && self.wide(kept - rows).next().is_none()
                && step == terms.size as i64
                && !limit.is_falling;
            let all_rows = fold::segments(reduce.merge, dtype).filter(|_| is_plain);
            let segments = Segments { limit, axis, registers, rows: loops, fold, step, all_rows };
            self.push(
                inner,
                Action::Segments(Box::new(segments)),
                cost + 30.0 * self.points(rows) as f64,
            );
            self.values.push((id, totals));
        }
        self.close(inner, scope);
    }

    /// For a sweep that is about to open in `scope`.
    pub fn narrowing(&mut self, limit: Limit, scope: ScopeId) -> Narrowing {
        let ends = limit.ends.map(|end| self.value(end, scope));
        let axes = self.nest.axes_of_ends(&limit);
        let spans = self.spans(axes, AxisSet::EMPTY, &[&ends[0], &ends[1]]);
        let loops = spans
            .iter()
            .map(|span| (span.count, ends.each_ref().map(|end| end.strides[span.innermost])));
        Narrowing { limit, loops: loops.collect(), ends: ends.map(|end| end.register) }
    }
}

impl MachineState {
    /// The part of `all` from its first point that is needed to its last, if any is.
    ///
    /// # Safety
    ///
    /// As for `Machine::run`.
    pub(super) unsafe fn narrowed(
        &self,
        narrowing: &Narrowing,
        size: usize,
        all: Range<usize>,
    ) -> Option<Range<usize>> {
        let (mut first, mut end) = (all.end, all.start);
        self.for_each_point(
            &narrowing.loops,
            narrowing.ends.map(|end| self.registers[end]),
            &mut |ends| {
                // SAFETY: the blocks hold `i64`s at each of these points.
                let own = narrowing.limit.positions(ends.map(|end| unsafe { *pointer(end) }), size);
                let own = own.start.max(all.start)..own.end.min(all.end);
                // Empty rows come at random, so a branch would often be mispredicted.
                first = first.min(select_unpredictable(own.is_empty(), first, own.start));
                end = end.max(select_unpredictable(own.is_empty(), end, own.end));
            },
        );
        (first < end).then_some(first..end)
    }

    /// # Safety
    ///
    /// As for `Machine::run`.
    #[inline(never)]
    pub(super) unsafe fn fold_segments(
        &self,
        Segments { limit, axis, registers, rows, fold, step, all_rows }: &Segments,
    ) {
        let (first, len) = (self.starts[*axis], self.extents[*axis]);
        let whole = self.plane(fold, self.addresses_of(fold), true);
        if let (Some(routine), [(count, [end_step, _, total_step])]) = (all_rows, &rows[..]) {
            let [start, end, total] = registers.map(|it| self.registers[it]);
            let plane = Plane {
                rows: count.get(&self.extents),
                columns: len,
                to: Strided { address: total, row: *total_step, column: 0 },
                from: Strided { address: whole.from.address, row: 0, column: *step },
                index: Strided { address: start, row: *end_step, column: end.wrapping_sub(start) },
                factor: limit.first + first as i64,
                ..whole
            };
            // SAFETY: these are the tile's terms, and each of its rows' ends and total.
            return unsafe { routine(&plane) };
        }
        let is_across = fold.columns.count.axis == Some(*axis);
        self.for_each_point(rows, registers.map(|it| self.registers[it]), &mut |[
            start,
            end,
            total,
        ]| {
            // SAFETY: the blocks hold `i64`s at each of these points.
            let own =
                limit.positions([start, end].map(|end| unsafe { *pointer(end) }), first + len);
            let (own, mut plane) = (own.start.max(first)..own.end, whole);
            if !own.is_empty() {
                *if is_across { &mut plane.columns } else { &mut plane.rows } = own.len();
                (plane.to.address, plane.from.address) =
                    (total, whole.from.address + step * (own.start - first) as i64);
                // SAFETY: the terms are within the tile.
                unsafe { self.planes(fold, &fold.outer, plane) };
            }
        });
    }

    /// Visits the addresses that some loops, innermost first, lead to from `start`.
    #[inline]
    pub(super) fn for_each_point<const N: usize>(
        &self,
        loops: &[(Count, [i64; N])],
        mut start: [i64; N],
        visit: &mut impl FnMut([i64; N]),
    ) {
        let Some(((count, steps), inner)) = loops.split_last() else { return visit(start) };
        for _ in 0..count.get(&self.extents) {
            if inner.is_empty() {
                visit(start)
            } else {
                self.for_each_point(inner, start, visit)
            }
            start.iter_mut().zip(steps).for_each(|(address, step)| *address += step);
        }
    }
}
