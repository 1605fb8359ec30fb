//! Scatters into blank copies of the target, and then merges those into it.

use super::{Positions, apart_axes, clear, merge_of, total_type};
use crate::Merge;
use crate::cpu::parallel;
use crate::cpu::planes::lookup::HAS_SKIPPED;
use crate::cpu::strategy::Numbers;
use crate::cpu::strided::{self, StridedPart};
use crate::cpu::temporary::{OutOfMemory, Tables};
use crate::cpu::tiles::{Machine, Schedule, TileOrder};
use crate::kernel::{Buffer, BufferId, Kernel};
use std::sync::atomic::{AtomicBool, Ordering};

/// Further copies may take this much.
const COPIES_BYTES: usize = 32 << 20;
/// A copy is made only for this many points an element, since it must be cleared and merged.
const POINTS_PER_ELEMENT: usize = 8;

/// Each copy takes a run of tiles that sizes alone decide.
#[derive(Debug)]
pub(in crate::cpu) struct Bins {
    merge: Merge,
    target: BufferId,
    /// The table of all copies, a row each.
    totals: BufferId,
    tables: Tables,
    /// It adds to a row-major copy, in the target's place among the buffers.
    adding: Schedule,
    merging: Schedule,
}

impl Bins {
    pub fn new(kernel: &Kernel, buffers: &[Buffer]) -> Self {
        let (target, merge) = (kernel.sinks[0].place.buffer, merge_of(kernel));
        let Buffer { shape, strides, .. } = &buffers[target];
        let (dtype, len) =
            (total_type(merge, buffers[target].dtype), shape.iter().product::<usize>());
        let mut with_copy = buffers.to_vec();
        with_copy[target] = Buffer::contiguous("", dtype, 0, shape);
        let nest = kernel.nest(&with_copy);
        let mut adding = Schedule::new(&nest, &with_copy, TileOrder::of(&nest));
        let most = parallel::parts(1, adding.cost)
            .min(adding.tiles)
            .min(nest.axes.points(&nest.sizes) / POINTS_PER_ELEMENT / len)
            .min(COPIES_BYTES / dtype.size() / len);
        // A power of two goes evenly into most pools.
        let copies = 1 << most.max(1).ilog2();
        if copies == 1 {
            let order = TileOrder { shared: apart_axes(&nest) & nest.rows, ..TileOrder::default() };
            adding = Schedule::new(&nest, &with_copy, order);
        }

        // Whole lines keep the threads off each other's.
        let (pitch, mut tables) = (len.next_multiple_of(64), Tables::after(buffers));
        let totals = tables.add(dtype, &[copies, pitch]);
        let layout = |buffer, strides: &[isize]| {
            let axes = shape.iter().zip(strides).map(|(&size, &stride)| (size, stride as i64));
            StridedPart { buffer, offset: 0, axes: axes.filter(|axis| axis.0 > 1).collect() }
        };
        let mut from = layout(totals, &with_copy[target].strides);
        from.axes.push((copies, pitch as i64));
        let merging = strided::merge(merge, &from, &layout(target, strides), dtype);
        let merging = Schedule::new(&merging, &tables.buffers, TileOrder::of(&merging));
        Self { merge, target, totals, tables, adding, merging }
    }

    pub fn renumber(&mut self, numbers: Numbers<'_>) {
        self.adding.renumber(numbers);
    }

    /// # Safety
    ///
    /// As for [`Scatter::run`](super::Scatter::run).
    pub unsafe fn run(
        &mut self,
        buffers: &[Buffer],
        positions: Positions,
    ) -> Result<Option<usize>, OutOfMemory> {
        let Self { merge, target, totals, ref mut tables, ref mut adding, ref mut merging } = *self;
        let [copies, pitch] = tables.buffers[totals].shape[..] else { unreachable!("it has rows") };
        if copies == 1 && positions == Positions::Unchecked {
            return Ok(None);
        }
        let temporaries = tables.allocate(buffers)?;
        let Buffer { address: first, dtype, .. } = tables.buffers[totals];
        if copies == 1 {
            tables.buffers[target].address = first;
            // SAFETY: the copy has the target's shape, and tiles that run apart share no place.
            unsafe {
                clear(merge, first, dtype, pitch);
                adding.run(&tables.buffers);
            }
            tables.buffers[target].address = buffers[target].address;
        } else {
            let start =
                |copy: usize| (adding.tiles as u128 * copy as u128 / copies as u128) as usize;
            let has_skipped = AtomicBool::new(false);
            parallel::share(copies, adding.cost, |claims| {
                HAS_SKIPPED.set(false);
                let mut machine = Machine::new(adding, buffers);
                for copy in claims.flatten() {
                    let address = first + (copy * pitch * dtype.size()) as u64;
                    machine.relocate(target, address);
                    // SAFETY: the copy has the target's shape, and only this thread has it.
                    unsafe {
                        clear(merge, address, dtype, pitch);
                        machine.run(start(copy)..start(copy + 1));
                    }
                }
                has_skipped.fetch_or(HAS_SKIPPED.get(), Ordering::Relaxed);
            });
            if has_skipped.into_inner() && positions == Positions::Unchecked {
                return Ok(None);
            }
        }
        // SAFETY: every copy is written, and each point of the merge has an element of its own.
        unsafe { merging.run(&tables.buffers) };
        Ok(Some(temporaries.bytes))
    }
}
