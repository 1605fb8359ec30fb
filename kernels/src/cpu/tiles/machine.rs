//! Runs a schedule's actions on one thread.

use super::Schedule;
use super::actions::{Action, Constant, NextTile, PlaneCall, PlaneLoop, Sweep};
use super::prefetch::PrefetchCursor;
use crate::NumberBytes;
use crate::cpu::Track;
use crate::cpu::planes::{LINE, Plane, Strided, pointer, stream};
use crate::cpu::sort::Candidates;
use crate::kernel::{Affine, Axis, Buffer, BufferId};
use std::cell::Cell;
use std::ops::Range;

/// What a machine changes as it runs. A thread keeps one between kernels.
#[derive(Debug, Default)]
pub(super) struct MachineState {
    /// The current tile's first point.
    pub starts: Vec<usize>,
    /// The current tile's size.
    pub extents: Vec<usize>,
    pub registers: Vec<i64>,
    /// Of each buffer.
    addresses: Vec<i64>,
    /// The part of the windowed axis that is run.
    window: Option<(Axis, Range<usize>)>,
    /// The arguments of a loop.
    pub tracks: Vec<Track>,
    cursors: Vec<PrefetchCursor>,
    scratch: Vec<u8>,
    /// Whether the innermost sweep is to end.
    has_stopped: bool,
    /// Whether it is at a point that no row needs, where the ends of inner ranges mean nothing.
    is_idle: bool,
    /// The tile that the last run ended with, numbered as the actions at hand count.
    last_tile: Option<usize>,
    /// For each row of a tile that is sorted.
    pub candidates: Vec<Candidates>,
}

thread_local! {
    /// A machine takes it away, so one that starts meanwhile on the same thread gets a new one.
    static SPARE: Cell<Option<Box<MachineState>>> = const { Cell::new(None) };
}

/// One thread's run of a schedule. Its stores are complete once it is dropped.
pub(in crate::cpu) struct Machine<'a> {
    schedule: &'a Schedule,
    state: std::mem::ManuallyDrop<Box<MachineState>>,
}

impl<'a> Machine<'a> {
    pub fn new(schedule: &'a Schedule, buffers: &[Buffer]) -> Self {
        let mut state = SPARE.try_with(Cell::take).ok().flatten().unwrap_or_default();
        state.set_up(schedule);
        // A long plan has many buffers, of which one kernel uses few.
        state.addresses.resize(state.addresses.len().max(buffers.len()), 0);
        schedule.buffers.iter().for_each(|&id| state.addresses[id] = buffers[id].address as i64);
        Self { schedule, state: std::mem::ManuallyDrop::new(state) }
    }

    /// Sets the part of the windowed axis that is run.
    pub fn narrow(&mut self, axis: Axis, window: Range<usize>) {
        (self.state.window, self.state.last_tile) = (Some((axis, window)), None);
    }

    /// Sets the position along a pinned axis.
    pub fn pin(&mut self, axis: Axis, position: usize) {
        (self.state.starts[axis], self.state.last_tile) = (position, None);
    }

    /// Moves a buffer.
    pub fn relocate(&mut self, buffer: BufferId, address: u64) {
        (self.state.addresses[buffer], self.state.last_tile) = (address as i64, None);
    }

    /// Runs some of the numbered tiles, in order.
    ///
    /// # Safety
    ///
    /// The buffers have the layouts that the schedule was made for, and are valid for what its nest
    /// does in these tiles. No other thread writes what they touch.
    pub unsafe fn run(&mut self, tiles: Range<usize>) {
        // SAFETY: the builder keeps every action within the buffers and the scratch.
        unsafe { self.state.resume(&self.schedule.actions, &tiles) };
        self.state.last_tile = tiles.last().filter(|_| self.schedule.multiplies);
    }
}

impl Drop for Machine<'_> {
    fn drop(&mut self) {
        if self.schedule.streams {
            stream::fence();
        }
        // SAFETY: the field is not used again.
        let mut state = unsafe { std::mem::ManuallyDrop::take(&mut self.state) };
        state.candidates.clear();
        // While the thread ends, there is nowhere to keep it.
        let _ = SPARE.try_with(|spare| spare.set(Some(state)));
    }
}

impl MachineState {
    /// Does what all runs of a schedule have in common.
    pub fn set_up(&mut self, schedule: &Schedule) {
        fn refill<T>(vec: &mut Vec<T>, items: impl IntoIterator<Item = T>) {
            vec.clear();
            vec.extend(items);
        }
        if self.scratch.len() < schedule.scratch_bytes + LINE {
            self.scratch = vec![0; (schedule.scratch_bytes + LINE).next_power_of_two()];
        }
        let scratch = self.scratch.as_mut_ptr().expose_provenance().next_multiple_of(LINE);
        refill(&mut self.registers, schedule.registers.iter().map(|at| (scratch + at) as i64));
        refill(&mut self.starts, schedule.extents.iter().map(|_| 0));
        refill(&mut self.extents, schedule.extents.iter().copied());
        (self.window, self.last_tile) = (None, None);
        for bytes in &schedule.cleared {
            // SAFETY: they lie in the scratch.
            unsafe { pointer::<u8>((scratch + bytes.start) as i64).write_bytes(0, bytes.len()) };
        }
        self.renumber(&schedule.numbers);
    }

    /// Takes the numbers of the schedule that it is set up for.
    #[inline]
    pub fn renumber(&mut self, numbers: &[Constant]) {
        for number in numbers {
            // SAFETY: its block is a line of the scratch.
            unsafe { pointer::<NumberBytes>(self.registers[number.register]).write(number.bytes) };
        }
    }
}

// Every unsafe method has the contract of `Machine::run`, for actions of that machine's schedule.
impl MachineState {
    /// Leaves out what was hoisted from the loop over these tiles, if the last run has left it in place.
    #[inline(always)]
    unsafe fn resume(&mut self, actions: &[Action], tiles: &Range<usize>) {
        // SAFETY: passed on.
        unsafe {
            match (self.last_tile, actions.last()) {
                (Some(_), Some(Action::Sweep(sweep))) if sweep.numbered.is_some() => {
                    self.sweep(sweep, tiles)
                }
                _ => {
                    self.last_tile = None;
                    self.run(actions, tiles);
                }
            }
        }
    }

    pub unsafe fn run(&mut self, actions: &[Action], tiles: &Range<usize>) {
        for action in actions {
            // SAFETY: passed on.
            unsafe {
                match action {
                    Action::Locate(register, buffer, affine) => {
                        let base = buffer.map_or(0, |buffer| self.addresses[buffer]);
                        self.registers[*register] = base.wrapping_add(self.at_start(affine));
                    }
                    Action::Advance([to, from], axis, step) => {
                        self.registers[*to] =
                            self.registers[*from] + step * self.starts[*axis] as i64;
                    }
                    Action::Multiply(call) => self.multiply(call),
                    Action::Widened(widened) => self.run_widened(widened),
                    Action::StartPrefetch(aheads) => self.start_prefetch(aheads),
                    Action::Plane(pass) => self.paced_pass(pass, false),
                    Action::Body(call) => self.call(call),
                    Action::Clip(clip) => self.clip(clip),
                    Action::Accumulate(pass, cascade) => {
                        self.paced_pass(pass, self.holds_total(cascade));
                        self.count_tile(cascade);
                    }
                    Action::Absorb(cascade) => self.absorb(cascade),
                    Action::Total(cascade) => self.total(cascade),
                    Action::Sweep(sweep) => self.sweep(sweep, tiles),
                    Action::Skip(skip) if self.skips(skip) => return,
                    Action::Skip(_) => {}
                    Action::Segments(segments) => self.fold_segments(segments),
                    Action::Steps(steps) => self.step(steps),
                    Action::GoOnIf(holds) => {
                        self.has_stopped = !*pointer::<bool>(self.registers[*holds])
                    }
                    Action::Offer(call) => self.rank(call, false),
                    Action::Rank(call) => self.rank(call, true),
                }
            }
        }
    }

    #[inline(always)]
    pub fn at_start(&self, affine: &Affine) -> i64 {
        affine.steps.iter().fold(affine.constant, |sum, &(axis, step)| {
            sum.wrapping_add(step.wrapping_mul(self.starts[axis] as i64))
        })
    }

    #[inline(never)]
    unsafe fn sweep(&mut self, sweep: &Sweep, tiles: &Range<usize>) {
        let Sweep { axis, size, extent, share, numbered, ref narrowing, ref actions } = *sweep;
        // The axis may be shadowed: an outer sweep goes on from where it was.
        let outer = (self.starts[axis], self.extents[axis]);
        let (mut start, mut end) = share.map_or((0, size), |share| {
            let start = self.starts[share.part] * share.len;
            (start, size.min(start + share.len))
        });
        if let Some((_, window)) = self.window.as_ref().filter(|window| window.0 == axis) {
            (start, end) = (window.start, window.end);
        }
        let was_idle = self.is_idle;
        if let Some(narrowing) = narrowing {
            // A point is left even if none is needed, whose mask gives a reduction its start.
            // SAFETY: passed on.
            let needed = unsafe { self.narrowed(narrowing, size, start..end) };
            let needed = needed.filter(|_| !was_idle);
            self.is_idle = needed.is_none();
            Range { start, end } = needed.unwrap_or(start..end.min(start + 1));
        }
        let mut first = 0;
        if let Some(inside) = numbered {
            first = tiles.start / inside * inside;
            start = tiles.start / inside * extent;
            end = end.min(tiles.end.div_ceil(inside).saturating_mul(extent));
        }
        let inside = numbered.unwrap_or(0);
        while start < end {
            (self.starts[axis], self.extents[axis]) = (start, extent.min(end - start));
            let tiles = tiles.start.saturating_sub(first)..inside.min(tiles.end - first);
            self.last_tile = self
                .last_tile
                .and_then(|last| last.checked_sub(first))
                .filter(|&last| last < inside);
            // SAFETY: passed on.
            unsafe { self.resume(actions, &tiles) };
            if std::mem::take(&mut self.has_stopped) {
                break;
            }
            start += extent;
            first += inside;
            if let Some(narrowing) =
                narrowing.as_ref().filter(|it| it.limit.is_ragged && start < end)
            {
                // There may be any gap before the next row's range.
                // SAFETY: passed on.
                start = unsafe { self.narrowed(narrowing, size, start..end) }
                    .map_or(end, |it| it.start);
            }
        }
        (self.starts[axis], self.extents[axis]) = outer;
        self.is_idle = was_idle;
    }

    #[inline(always)]
    pub fn addresses_of(&self, pass: &PlaneCall) -> [i64; 3] {
        let [to, from, index] = pass.registers;
        [self.registers[to], self.registers[from], self.registers[index]]
    }

    #[inline(never)]
    fn start_prefetch(&mut self, aheads: &[NextTile]) {
        self.cursors.clear();
        for ahead in aheads {
            let offset = self.at_start(&ahead.start).wrapping_mul(ahead.size as i64);
            let address = self.addresses[ahead.buffer].wrapping_add(offset);
            self.cursors.push(PrefetchCursor::new(ahead, address, &self.extents));
        }
    }

    #[inline(always)]
    pub fn prefetch(&mut self, lines: usize) {
        self.cursors.iter_mut().for_each(|cursor| cursor.advance(lines));
    }

    #[inline(always)]
    unsafe fn paced_pass(&mut self, pass: &PlaneCall, accumulates: bool) {
        if pass.pace.lines == 0 {
            // SAFETY: passed on.
            return unsafe { self.pass(pass, self.addresses_of(pass), accumulates) };
        }
        let mut plane = self.plane(pass, self.addresses_of(pass), accumulates);
        let mut left = plane.columns;
        while left > 0 {
            self.prefetch(pass.pace.lines);
            plane.columns = left.min(pass.pace.slice);
            // SAFETY: passed on, and the pass is this one row.
            unsafe { (pass.routine)(&plane) };
            left -= plane.columns;
            plane.skip(plane.columns);
        }
    }

    #[inline(always)]
    pub fn plane(&self, pass: &PlaneCall, addresses: [i64; 3], accumulates: bool) -> Plane {
        let strided = |operand: usize| Strided {
            address: addresses[operand],
            row: pass.rows.strides[operand],
            column: pass.columns.strides[operand],
        };
        Plane {
            rows: pass.rows.count.get(&self.extents),
            columns: pass.columns.count.get(&self.extents),
            to: strided(0),
            from: strided(1),
            index: strided(2),
            is_index_narrow: pass.is_index_narrow,
            limit: pass.limit,
            factor: pass.factor,
            in_fixed_order: pass.in_fixed_order,
            accumulates,
        }
    }

    #[inline(always)]
    pub unsafe fn pass(&self, pass: &PlaneCall, addresses: [i64; 3], accumulates: bool) {
        let plane = self.plane(pass, addresses, accumulates);
        // SAFETY: passed on.
        unsafe {
            if pass.outer.is_empty() {
                (pass.routine)(&plane);
            } else {
                self.planes(pass, &pass.outer, plane);
            }
        }
    }

    #[inline]
    pub unsafe fn planes(&self, pass: &PlaneCall, outer: &[PlaneLoop], mut plane: Plane) {
        let Some((dim, inner)) = outer.split_last() else {
            // SAFETY: passed on.
            return unsafe { (pass.routine)(&plane) };
        };
        for _ in 0..dim.count.get(&self.extents) {
            // SAFETY: passed on.
            unsafe {
                if inner.is_empty() {
                    (pass.routine)(&plane);
                } else {
                    self.planes(pass, inner, plane);
                }
            }
            let operands = [&mut plane.to, &mut plane.from, &mut plane.index];
            for (operand, stride) in operands.into_iter().zip(dim.strides) {
                operand.address = operand.address.wrapping_add(stride);
            }
        }
    }
}
