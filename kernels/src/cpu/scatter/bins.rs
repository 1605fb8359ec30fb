//! Scatters into blank copies of the target, and then adds those to it.

use super::{Positions, apart_axes, clear, total_type};
use crate::cpu::parallel;
use crate::cpu::planes::lookup::HAS_SKIPPED;
use crate::cpu::strided::{self, StridedPart};
use crate::cpu::temporary::{OutOfMemory, Temporaries};
use crate::cpu::tiles::{Machine, Schedule, TileOrder};
use crate::kernel::{Buffer, Kernel};
use std::sync::atomic::{AtomicBool, Ordering};

/// Further copies may take this much.
const COPIES_BYTES: usize = 32 << 20;
/// A copy is made only for this many points an element, since it must be cleared and merged.
const POINTS_PER_ELEMENT: usize = 4;

/// Each copy takes a run of tiles that sizes alone decide.
///
/// # Safety
///
/// As for [`super::run`].
pub(super) unsafe fn run(
    kernel: &Kernel,
    buffers: &[Buffer],
    positions: Positions,
) -> Result<Option<usize>, OutOfMemory> {
    let id = kernel.sinks[0].place.buffer;
    let target = &buffers[id];
    let dtype = total_type(target.dtype);
    let len: usize = target.shape.iter().product();
    let mut buffers = buffers.to_vec();
    buffers[id] = Buffer::contiguous("", dtype, 0, &target.shape);
    let nest = kernel.nest(&buffers);
    let mut schedule = Schedule::new(&nest, &buffers, TileOrder::of(&nest));
    let copies = parallel::parts(1, schedule.cost)
        .min(schedule.tiles)
        .min(nest.axes.points(&nest.sizes) / POINTS_PER_ELEMENT / len)
        .min(COPIES_BYTES / dtype.size() / len)
        .max(1);
    if copies == 1 && positions == Positions::Unchecked {
        return Ok(None);
    }
    // Whole lines keep the threads off each other's.
    let pitch = len.next_multiple_of(64);
    let mut temporaries = Temporaries::default();
    let totals = temporaries.allocate(dtype, &[copies, pitch])?;
    let address = |copy: usize| totals.address + (copy * pitch * dtype.size()) as u64;

    if copies == 1 {
        let order = TileOrder { shared: apart_axes(&nest) & nest.rows, ..TileOrder::default() };
        schedule = Schedule::new(&nest, &buffers, order);
        buffers[id].address = totals.address;
        // SAFETY: the copy has the target's shape, and tiles that run apart share no place.
        unsafe {
            clear(totals.address, dtype, len);
            schedule.run(&buffers);
        }
    } else {
        let start = |copy: usize| (schedule.tiles as u128 * copy as u128 / copies as u128) as usize;
        let has_skipped = AtomicBool::new(false);
        parallel::share(copies, schedule.cost, |claims| {
            HAS_SKIPPED.set(false);
            let mut machine = Machine::new(&schedule, &buffers);
            for copy in claims.flatten() {
                machine.relocate(id, address(copy));
                // SAFETY: the copy has the target's shape, and only this thread has it.
                unsafe {
                    clear(address(copy), dtype, len);
                    machine.run(start(copy)..start(copy + 1));
                }
            }
            has_skipped.fetch_or(HAS_SKIPPED.get(), Ordering::Relaxed);
        });
        if has_skipped.into_inner() && positions == Positions::Unchecked {
            return Ok(None);
        }
    }

    let layout = |buffer, strides: &[isize]| {
        let axes = target.shape.iter().zip(strides).map(|(&size, &stride)| (size, stride as i64));
        StridedPart { buffer, offset: 0, axes: axes.filter(|axis| axis.0 > 1).collect() }
    };
    let mut from = layout(0, &buffers[id].strides);
    from.axes.push((copies, pitch as i64));
    let merge = strided::add(&from, &layout(1, &target.strides), dtype);
    let buffers = [totals, target.clone()];
    // SAFETY: every copy is written, and each point of the merge has an element of its own.
    unsafe { Schedule::new(&merge, &buffers, TileOrder::of(&merge)).run(&buffers) };
    Ok(Some(temporaries.bytes))
}
