//! Cuts a kernel's box into an interior and its edges, in each of which positions are affine.
//!
//! `x[clamp(i - 1, 0, n - 1)]` and `x[(i + n - 1) % n]` are gathers, and `if i > 0 { x[i - 1] }` a
//! test at each point. From `i = 1` on, all three are plain reads of `x[i - 1]`.

use super::piecewise::{self, Piece};
use crate::kernel::{Affine, Axis, AxisSet, Buffer, Kernel, Node, NodeKind, Position};
use crate::{DType, Dims, Number};
use std::ops::Range;

/// With fewer points, a gather costs less than the starts of more kernels.
const LEAST_POINTS: usize = 256;
/// Mere tests are cheap, so for their sake only an axis this long is cut, in a box this large.
const LONG_AXIS: usize = 24;
const LARGE_BOX: usize = 2048;
/// The edges of a box of three axes, and some to spare.
const MOST_PIECES: usize = 40;

impl Kernel {
    /// Kernels that together do the same with simpler positions, each with the point of this box at
    /// which it starts; none if there are no such.
    pub fn pieces(&self, buffers: &[Buffer]) -> Option<Vec<(Self, Dims)>> {
        let has_positions =
            self.nodes.iter().any(|node| matches!(node.kind, NodeKind::Position(_)));
        if !has_positions
            || self.rows != self.axes
            || self.sinks[0].scatter.is_some()
            || self.has_own_loops()
        {
            return None;
        }
        let mut pending = vec![(self.clone(), Dims::from_elem(0, self.sizes.len()))];
        let (mut pieces, mut has_changed) = (Vec::new(), false);
        while let Some((mut kernel, mut start)) = pending.pop() {
            for (axis, inside) in kernel.interior(buffers) {
                let part = |range: Range<usize>| {
                    let mut start = start.clone();
                    start[axis] += range.start;
                    (kernel.part(axis, range), start)
                };
                if pieces.len() + pending.len() < MOST_PIECES {
                    let edges = [0..inside.start, inside.end..kernel.sizes[axis]];
                    pending.extend(edges.into_iter().filter(|edge| !edge.is_empty()).map(part));
                    (kernel, start) = part(inside);
                }
            }
            has_changed |= kernel.simplify_positions(buffers);
            pieces.push((kernel, start));
        }
        (has_changed || pieces.len() > 1).then_some(pieces)
    }

    /// The same work for a range of one axis.
    pub(crate) fn part(&self, axis: Axis, range: Range<usize>) -> Self {
        let mut part = self.clone();
        part.sizes[axis] = range.len();
        part.for_each_affine(|at| at.constant += at.step(axis) * range.start as i64);
        part
    }

    /// For each axis worth cutting, the range around its middle in which positions are simplest.
    fn interior(&self, buffers: &[Buffer]) -> Vec<(Axis, Range<usize>)> {
        if self.axes.points(&self.sizes) < LEAST_POINTS {
            return Vec::new();
        }
        let bound = |node: &Node| match &node.kind {
            NodeKind::Reduce(reduce) => reduce.over,
            _ => AxisSet::EMPTY,
        };
        let cuttable = self.nodes.iter().fold(self.axes, |axes, node| axes - bound(node));
        let is_large = self.axes.points(&self.sizes) >= LARGE_BOX;
        let long =
            cuttable.iter().filter(|&axis| is_large && self.sizes[axis] >= LONG_AXIS).collect();
        let mut ranges: Vec<_> = self.sizes.iter().map(|&size| 0..size).collect();

        let known = piecewise::at_middle(self);
        for (position, size) in
            self.loads().flat_map(|at| at.positions.iter().zip(&buffers[at.buffer].shape))
        {
            let Some(mut piece) = piecewise::of_position(position, &known) else { continue };
            self.narrow(&mut ranges, &piece.limits, cuttable);
            piece.keep_below(*size);
            self.narrow(&mut ranges, &piece.limits, long);
        }
        for (_, piece) in
            self.nodes.iter().zip(&known).filter(|(node, _)| node.dtype == DType::Bool)
        {
            piece.as_ref().inspect(|piece| self.narrow(&mut ranges, &piece.limits, long));
        }
        ranges
            .into_iter()
            .enumerate()
            .filter(|(axis, range)| range.len() < self.sizes[*axis])
            .collect()
    }

    /// Narrows the ranges of `cuttable` axes until all limits hold, unless that leaves too little.
    fn narrow(&self, ranges: &mut [Range<usize>], limits: &[Affine], cuttable: AxisSet) {
        let mut narrowed = ranges.to_vec();
        for limit in limits {
            let least = |&(axis, step): &(Axis, i64)| {
                let end = if step > 0 { narrowed[axis].start } else { narrowed[axis].end - 1 };
                i128::from(step) * end as i128
            };
            let lack = -(i128::from(limit.constant) + limit.steps.iter().map(least).sum::<i128>());
            if lack <= 0 {
                continue;
            }
            let mut moving = limit
                .steps
                .iter()
                .filter(|step| cuttable.contains(step.0) && self.sizes[step.0] > 1);
            let (Some(&(axis, step)), None) = (moving.next(), moving.next()) else { return };
            let (range, cut) =
                (&mut narrowed[axis], lack.unsigned_abs().div_ceil(step.unsigned_abs().into()));
            if cut > range.len().saturating_sub(self.sizes[axis].div_ceil(3)) as u128 {
                return;
            }
            if step > 0 { range.start += cut as usize } else { range.end -= cut as usize }
        }
        ranges.clone_from_slice(&narrowed);
    }

    /// Replaces each lookup and each body that is affine over the whole box; false if none is.
    fn simplify_positions(&mut self, buffers: &[Buffer]) -> bool {
        let mut known = piecewise::at_middle(self);
        known
            .iter_mut()
            .for_each(|piece| *piece = piece.take().filter(|it| it.is_everywhere(&self.sizes)));
        let mut has_changed = false;
        for position in self.places_mut().flat_map(|place| &mut place.positions) {
            if let Some(piece) =
                piecewise::of_position(position, &known).filter(|_| !position.lookups.is_empty())
            {
                (*position, has_changed) = (piece.value.into(), true);
            }
        }
        for (node, piece) in self.nodes.iter_mut().zip(known) {
            let is_outside = |(position, &size): (&Position, &usize)| {
                let (least, greatest) = position.affine.range(&self.sizes);
                position.lookups.is_empty() && (greatest < 0 || least >= size as i128)
            };
            if let NodeKind::Load(place) = &node.kind
                && place.positions.iter().zip(&buffers[place.buffer].shape).any(is_outside)
            {
                *node = Node {
                    axes: AxisSet::EMPTY,
                    kind: NodeKind::Number(Number::Int(0), None),
                    ..*node
                };
            }
            let (NodeKind::Apply(..), Some(Piece { value, .. })) = (&node.kind, piece) else {
                continue;
            };
            let axes = value.axes();
            if axes.is_empty() {
                let kind = NodeKind::Number(Number::Int(value.constant.into()), None);
                (*node, has_changed) = (Node { axes, kind, ..*node }, true);
            } else if node.dtype == DType::I64 {
                *node = Node { axes, kind: NodeKind::Position(Position::from(value)), ..*node };
            }
        }
        self.prune();
        has_changed
    }
}
