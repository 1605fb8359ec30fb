//! Trims the copy before a partial write to the border that the write leaves alone.
//!
//! `*u[i in 1..{n - 1}] = u[i - 1] + u[i + 1]` cannot run in place, so it fills a new buffer. Only two
//! elements of that come from the old one unchanged.

use super::{Plan, PlannedKernel};
use crate::kernel::{Access, AxisSet, Kernel, NodeKind};
use std::ops::Range;

/// A smaller copy costs less than the starts of more kernels.
const LEAST_ELEMENTS: usize = 1 << 12;

pub(super) fn trim_copies(plan: &mut Plan) {
    let mut at = 0;
    while at + 1 < plan.steps.len() {
        let [copy, write] = [&plan.steps[at], &plan.steps[at + 1]];
        let border = border(
            &copy.kernel,
            &write.kernel,
            &plan.slots[copy.kernel.sinks[0].place.buffer].shape,
        );
        let Some(border) = border else {
            at += 1;
            continue;
        };
        // Coming after the write, the sides find their lines in the cache.
        let steps = border.into_iter().map(|kernel| PlannedKernel {
            kernel,
            names: Vec::new(),
            check: None,
        });
        let count = steps.len();
        plan.steps.remove(at);
        plan.steps.splice(at + 1..at + 1, steps);
        at += 1 + count;
    }
}

/// The parts of a copy that a write does not replace, if it replaces most.
fn border(copy: &Kernel, write: &Kernel, shape: &[usize]) -> Option<Vec<Kernel>> {
    let ([node], [filled], [sink]) = (&copy.nodes[..], &copy.sinks[..], &write.sinks[..]) else {
        return None;
    };
    let NodeKind::Load(source) = &node.kind else { return None };
    let (from, to) = (source.buffer, filled.place.buffer);
    let len = shape.iter().try_fold(1usize, |len, &size| len.checked_mul(size))?;
    let is_whole =
        |ranges: Vec<Range<usize>>| ranges.iter().zip(shape).all(|(it, &size)| *it == (0..size));
    let is_copy = source.positions == filled.place.positions
        && from != to
        && filled.scatter.is_none()
        && ranges(copy, &filled.place, shape).is_some_and(is_whole);
    if !is_copy
        || len < LEAST_ELEMENTS
        || sink.place.buffer != to
        || sink.scatter.is_some()
        || write.reads(to)
    {
        return None;
    }
    let inside = ranges(write, &sink.place, shape)?;
    (inside.iter().map(Range::len).product::<usize>() > len / 2).then_some(())?;

    let (mut rest, mut border) = (copy.clone(), Vec::new());
    for ((position, inside), &size) in filled.place.positions.iter().zip(inside).zip(shape) {
        if let [(axis, _)] = position.affine.steps[..] {
            let sides =
                [0..inside.start, inside.end..size].into_iter().filter(|side| !side.is_empty());
            border.extend(sides.map(|side| rest.part(axis, side)));
            rest = rest.part(axis, inside);
        }
    }
    Some(border)
}

/// The box of a buffer that a sink fills, if its elements make one.
fn ranges(kernel: &Kernel, place: &Access, shape: &[usize]) -> Option<Vec<Range<usize>>> {
    let mut seen = AxisSet::EMPTY;
    let ranges = place.positions.iter().zip(shape).map(|(position, &size)| {
        let start = usize::try_from(position.affine.constant).ok()?;
        let len = match position.affine.steps[..] {
            [] => 1,
            [(axis, 1)] if !seen.contains(axis) => {
                seen |= AxisSet::of(axis);
                kernel.sizes[axis]
            }
            _ => return None,
        };
        (position.lookups.is_empty() && start.checked_add(len)? <= size)
            .then_some(start..start + len)
    });
    ranges.collect()
}
