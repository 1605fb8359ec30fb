//! Which kernels can go through their data together, and how far apart they must keep.

use crate::kernel::{Access, Axis, AxisSet, Buffer, BufferId, Kernel, NodeKind, Reduce};

/// Sharing a smaller buffer is no reason to run together. The unit tests' are small.
pub(super) const LARGE_BYTES: usize = if cfg!(test) { 1 << 10 } else { 1 << 20 };

/// A kernel, or a piece of one, with the axis along which it is cut.
pub(super) struct Cut {
    pub kernel: Kernel,
    /// Its kernel's place in the list.
    pub origin: usize,
    pub axis: Axis,
    /// Where along that axis of its kernel it starts.
    pub start: usize,
    /// How far it stays from the ends of a strip, so that all it needs lies within.
    pub margin: usize,
}

impl Cut {
    /// Whether the axis is that of its one pass of reductions, so that strips give partial results.
    pub fn is_reduced(&self) -> bool {
        !self.kernel.axes.contains(self.axis)
    }

    /// The buffer's axis that a place moves along as the cut axis does. With it come the least and
    /// the greatest that the position there is ahead of the cut axis.
    pub fn track(&self, place: &Access) -> Option<(usize, i128, i128)> {
        place.positions.iter().enumerate().find_map(|(axis, position)| {
            let mut rest = position.affine.clone();
            rest.steps.retain(|step| step.0 != self.axis);
            let (least, greatest) = rest.range(&self.kernel.sizes);
            let (start, moves) = (self.start as i128, position.affine.step(self.axis) == 1);
            (moves && position.lookups.is_empty()).then_some((
                axis,
                least - start,
                greatest - start,
            ))
        })
    }

    /// Sets its margin from the earlier cuts, and tells whether it shares a large buffer with one;
    /// none if it cannot run between them.
    pub fn follow(&mut self, earlier: &[Self], buffers: &[Buffer]) -> Option<bool> {
        let (mut margin, mut shares) = (0, false);
        for other in earlier.iter().filter(|other| other.origin != self.origin) {
            for (theirs, they_store) in other.places() {
                for (ours, we_store) in self.places().filter(|it| it.0.buffer == theirs.buffer) {
                    let both = other.track(theirs).zip(self.track(ours));
                    let aligned = both.filter(|(theirs, ours)| theirs.0 == ours.0);
                    shares |= aligned.is_some() && buffers[ours.buffer].bytes() >= LARGE_BYTES;
                    if they_store || we_store {
                        // Partial results are merged only once all strips have run.
                        let (theirs, ours) = aligned.filter(|_| !other.is_reduced())?;
                        let distance = (ours.2 - theirs.1).max(theirs.2 - ours.1);
                        margin = margin.max(other.margin.checked_add(distance.try_into().ok()?)?);
                    }
                }
            }
        }
        self.margin = margin;
        (margin == 0 || !self.is_reduced()).then_some(shares)
    }

    /// Each with whether it is stored to.
    fn places(&self) -> impl Iterator<Item = (&Access, bool)> {
        let sinks = self.kernel.sinks.iter().map(|sink| (&sink.place, true));
        self.kernel.loads().map(|place| (place, false)).chain(sinks)
    }

    /// The buffers that it moves through, each with the axis.
    pub fn tracks(&self) -> impl Iterator<Item = (BufferId, usize)> {
        self.kernel.places().filter_map(|place| Some((place.buffer, self.track(place)?.0)))
    }
}

/// The axes along which a kernel can be cut, those with the longest steps in memory first.
pub(super) fn axes_to_cut(kernel: &Kernel, buffers: &[Buffer]) -> Vec<Axis> {
    let reductions = kernel.nodes.iter().filter_map(|node| match &node.kind {
        NodeKind::Reduce(reduce) => Some((node.axes, reduce)),
        _ => None,
    });
    let bound = reductions.clone().fold(AxisSet::EMPTY, |all, (_, reduce)| all | reduce.over);
    let splits = |(axes, reduce): (AxisSet, &Reduce)| {
        axes == kernel.axes && reduce.over == bound && !reduce.in_fixed_order
    };
    let has_one_pass = reductions.clone().all(splits) && kernel.passes().len() == 1;
    let reduced = if has_one_pass { bound - kernel.axes } else { AxisSet::EMPTY };

    let step = |axis: Axis| {
        let steps = kernel
            .places()
            .flat_map(|place| place.positions.iter().zip(&buffers[place.buffer].strides));
        steps.map(|(at, &stride)| (i128::from(at.affine.step(axis)) * stride as i128).abs()).max()
    };
    let mut axes: Vec<Axis> = ((kernel.rows - bound) | reduced).iter().collect();
    crate::sort_axes(&mut axes, &|axis| -step(axis).unwrap_or(0));
    axes
}
