//! Runs a kernel whose positions include loose integers, as in `h[{t}, d]`.
//!
//! Such a position picks one slice of its buffer. So the kernel is planned once, over *views* in
//! which that axis has one element, and each run only moves the views.

use super::strategy::{Numbers, Strategy};
use super::temporary::OutOfMemory;
use crate::Number;
use crate::kernel::{Access, Buffer, BufferId, Kernel, NodeKind, Position};

#[derive(Debug)]
pub(super) struct Pinned {
    /// As it was given, with the latest numbers.
    kernel: Kernel,
    views: Vec<View>,
    /// The kernel's, then the views.
    buffers: Vec<Buffer>,
    strategy: Strategy,
}

#[derive(Debug, PartialEq)]
struct View {
    of: BufferId,
    /// Each pinned axis, with its position.
    pins: Vec<(usize, Position)>,
}

impl Pinned {
    /// None if no position is pinned.
    pub fn new(kernel: &Kernel, buffers: &[Buffer]) -> Option<Self> {
        let view_of = |place: &Access| {
            let pins =
                place.positions.iter().enumerate().filter(|at| at.1.is_pinned(&kernel.nodes));
            View { of: place.buffer, pins: pins.map(|(axis, at)| (axis, at.clone())).collect() }
        };
        // The slice that a kernel stores to must be known as one buffer, also to what reads it.
        let is_consistent = |place: &Access| {
            let mut sinks = kernel.sinks.iter().filter(|sink| sink.place.buffer == place.buffer);
            sinks.all(|sink| view_of(&sink.place) == view_of(place))
        };
        if kernel.places().all(|at| view_of(at).pins.is_empty())
            || !kernel.places().all(is_consistent)
        {
            return None;
        }
        let (mut over_views, mut views, mut all) = (kernel.clone(), Vec::new(), buffers.to_vec());
        for place in over_views.places_mut() {
            let view = view_of(place);
            if view.pins.is_empty() {
                continue;
            }
            let mut buffer = buffers[view.of].clone();
            for &(axis, _) in &view.pins {
                (buffer.shape[axis], place.positions[axis]) = (1, Position::default());
            }
            let known = views.iter().position(|known| *known == view);
            place.buffer = buffers.len() + known.unwrap_or(views.len());
            if known.is_none() {
                views.push(view);
                all.push(buffer);
            }
        }
        over_views.prune();
        let strategy = Strategy::of(&[&over_views], &all);
        Some(Self { kernel: kernel.clone(), views, buffers: all, strategy })
    }

    pub fn renumber(&mut self, numbers: Numbers<'_>) {
        self.kernel.renumber(numbers);
        self.strategy.renumber(numbers);
    }

    /// The value of a pinned position; none if it overflows.
    fn value(&self, position: &Position) -> Option<i64> {
        position.lookups.iter().try_fold(position.affine.constant, |sum, &(id, factor)| {
            let NodeKind::Number(Number::Int(number), _) = self.kernel.nodes[id].kind else {
                return None;
            };
            sum.checked_add(i64::try_from(number).ok()?.checked_mul(factor)?)
        })
    }

    /// None if a position is out of range.
    fn address(&self, view: &View, buffer: &Buffer) -> Option<u64> {
        view.pins.iter().try_fold(buffer.address, |address, (axis, position)| {
            let at = self.value(position).filter(|&at| (at as u64) < buffer.shape[*axis] as u64)?;
            Some(address.wrapping_add_signed(
                at * buffer.strides[*axis] as i64 * buffer.dtype.size() as i64,
            ))
        })
    }

    /// # Safety
    ///
    /// As for [`run`](super::run). It was made for these layouts.
    pub unsafe fn run(&mut self, buffers: &[Buffer]) -> Result<usize, OutOfMemory> {
        let first = self.buffers.len() - self.views.len();
        for (own, given) in self.buffers[..first].iter_mut().zip(buffers) {
            own.address = given.address;
        }
        for (at, view) in self.views.iter().enumerate() {
            let Some(address) = self.address(view, &buffers[view.of]) else {
                // It is in a branch that is not taken, and the lookup then gives zeros.
                // SAFETY: passed on.
                return unsafe { Strategy::of_piece(&self.kernel, buffers).run(buffers) };
            };
            self.buffers[first + at].address = address;
        }
        // SAFETY: passed on, and each view is a part of its buffer.
        unsafe { self.strategy.run(&self.buffers) }
    }
}
