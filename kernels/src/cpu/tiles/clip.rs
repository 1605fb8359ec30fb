//! Copies the part of a tile whose affine positions are in range.

use super::actions::Clip;
use super::machine::MachineState;
use crate::kernel::{Affine, Axis};

/// How a tile lies against the guards.
enum Overlap<'a> {
    Inside,
    Outside,
    /// This position leaves the range below this size within the tile.
    Partly(&'a Affine, usize),
}

impl MachineState {
    /// # Safety
    ///
    /// As for [`Machine::run`](super::Machine::run).
    pub(super) unsafe fn clip(&mut self, clip: &Clip) {
        let addresses = self.addresses_of(&clip.copy);
        if let Some(shortcut) = clip.shortcut {
            let is_inside = matches!(self.overlap(clip), Overlap::Inside);
            self.registers[shortcut] = addresses[usize::from(is_inside)];
            if is_inside {
                return;
            }
        }
        // SAFETY: passed on.
        unsafe { self.copy_inside(clip, addresses) }
    }

    fn overlap<'a>(&self, clip: &'a Clip) -> Overlap<'a> {
        let mut overlap = Overlap::Inside;
        for (position, size) in &clip.guards {
            let start = self.at_start(position);
            let (mut least, mut greatest) = (start, start);
            for &(axis, step) in &position.steps {
                let end = if step < 0 { &mut least } else { &mut greatest };
                *end = end.wrapping_add(step.wrapping_mul(self.extents[axis] as i64 - 1));
            }
            if greatest < 0 || least >= *size as i64 || *size == 0 {
                return Overlap::Outside;
            } else if least < 0 || greatest >= *size as i64 {
                overlap = Overlap::Partly(position, *size);
            }
        }
        overlap
    }

    /// Cuts the tile into parts that are inside or outside.
    unsafe fn copy_inside(&mut self, clip: &Clip, addresses: [i64; 3]) {
        let (position, size) = match self.overlap(clip) {
            // SAFETY: every position is in range.
            Overlap::Inside => return unsafe { self.pass(&clip.copy, addresses, false) },
            Overlap::Outside => {
                let Some(blank) = &clip.blank else { return };
                let [_, zero, index] = self.addresses_of(blank);
                // SAFETY: a load's block is in scratch.
                return unsafe { self.pass(blank, [addresses[0], zero, index], false) };
            }
            Overlap::Partly(position, size) => (position, size),
        };
        let varying = position.steps.iter().filter(|step| self.extents[step.0] > 1);
        let is_alone = varying.clone().count() == 1;
        let &(axis, step) = varying
            .min_by_key(|step| self.extents[step.0])
            .expect("a position that is partly in range varies");
        let extent = self.extents[axis];
        // SAFETY: each part is within the tile.
        unsafe {
            if is_alone {
                let (first, end) = in_range(self.at_start(position), step, size, extent);
                for part in [0..first, first..end, end..extent] {
                    if !part.is_empty() {
                        self.copy_part(clip, addresses, axis, part.start, part.len());
                    }
                }
            } else {
                (0..extent).for_each(|first| self.copy_part(clip, addresses, axis, first, 1));
            }
        }
    }

    unsafe fn copy_part(
        &mut self,
        clip: &Clip,
        mut addresses: [i64; 3],
        axis: Axis,
        first: usize,
        extent: usize,
    ) {
        for (address, stride) in addresses.iter_mut().zip(clip.strides[axis]) {
            *address = address.wrapping_add(stride.wrapping_mul(first as i64));
        }
        let whole = (self.starts[axis], self.extents[axis]);
        (self.starts[axis], self.extents[axis]) = (whole.0 + first, extent);
        // SAFETY: passed on.
        unsafe { self.copy_inside(clip, addresses) };
        (self.starts[axis], self.extents[axis]) = whole;
    }
}

/// The first and the end of the `t` below `extent` with `0 <= start + step * t < size`.
fn in_range(start: i64, step: i64, size: usize, extent: usize) -> (usize, usize) {
    let (start, step, size) = (i128::from(start), i128::from(step), size as i128);
    // A falling position is a rising one, counted from the other end of the range.
    let start = if step < 0 { size - 1 - start } else { start };
    let first_at = |bound: i128| {
        let distance = (bound - start).max(0).unsigned_abs();
        distance.div_ceil(step.unsigned_abs()).min(extent as u128) as usize
    };
    (first_at(0), first_at(size))
}
