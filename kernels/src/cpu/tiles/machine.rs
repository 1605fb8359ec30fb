//! Runs a schedule's actions on one thread.

use super::Schedule;
use super::actions::{
    Action, BodyCall, Count, NextTile, Pace, PlaneCall, PlaneLoop, Sweep, VECTOR,
};
use super::prefetch::PrefetchCursor;
use crate::NumberBytes;
use crate::cpu::planes::{LINE, Plane, Strided, pointer, stream};
use crate::kernel::{Affine, Axis, Buffer, BufferId};
use smallvec::SmallVec;
use std::cell::Cell;
use std::ops::Range;

/// How far ahead a body's runs are prefetched.
const RUNS_AHEAD: isize = 3;

/// What a machine changes as it runs. A thread keeps one between kernels.
#[derive(Default)]
pub(super) struct MachineState {
    /// The current tile's first point.
    pub starts: Vec<usize>,
    /// The current tile's size.
    pub extents: Vec<usize>,
    pub registers: Vec<i64>,
    /// Of each buffer.
    addresses: Vec<i64>,
    /// The arguments of a body.
    arguments: Vec<*const u8>,
    cursors: Vec<PrefetchCursor>,
    scratch: Vec<u8>,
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
        fn refill<T>(vec: &mut Vec<T>, items: impl IntoIterator<Item = T>) {
            vec.clear();
            vec.extend(items);
        }
        let mut state = SPARE.try_with(Cell::take).ok().flatten().unwrap_or_default();
        if state.scratch.len() < schedule.scratch_bytes + LINE {
            state.scratch = vec![0; (schedule.scratch_bytes + LINE).next_power_of_two()];
        }
        let scratch = state.scratch.as_mut_ptr().expose_provenance().next_multiple_of(LINE);
        refill(&mut state.registers, schedule.registers.iter().map(|at| (scratch + at) as i64));
        refill(&mut state.starts, schedule.extents.iter().map(|_| 0));
        refill(&mut state.extents, schedule.extents.iter().copied());
        // A long plan has many buffers, of which one kernel uses few.
        state.addresses.resize(state.addresses.len().max(buffers.len()), 0);
        schedule.buffers.iter().for_each(|&id| state.addresses[id] = buffers[id].address as i64);
        for bytes in &schedule.cleared {
            // SAFETY: they lie in the scratch.
            unsafe { pointer::<u8>((scratch + bytes.start) as i64).write_bytes(0, bytes.len()) };
        }
        for number in &schedule.numbers {
            // SAFETY: its block is a line of the scratch.
            unsafe { pointer::<NumberBytes>(state.registers[number.register]).write(number.bytes) };
        }
        Self { schedule, state: std::mem::ManuallyDrop::new(state) }
    }

    /// Sets the position along a pinned axis.
    pub fn pin(&mut self, axis: Axis, position: usize) {
        self.state.starts[axis] = position;
    }

    /// Moves a buffer.
    pub fn relocate(&mut self, buffer: BufferId, address: u64) {
        self.state.addresses[buffer] = address as i64;
    }

    /// Runs some of the numbered tiles, in order.
    ///
    /// # Safety
    ///
    /// The buffers have the layouts that the schedule was made for, and are valid for what its nest
    /// does in these tiles. No other thread writes what they touch.
    pub unsafe fn run(&mut self, tiles: Range<usize>) {
        // SAFETY: the builder keeps every action within the buffers and the scratch.
        unsafe { self.state.run(&self.schedule.actions, &tiles) }
    }
}

impl Drop for Machine<'_> {
    fn drop(&mut self) {
        if self.schedule.streams {
            stream::fence();
        }
        // SAFETY: the field is not used again.
        let state = unsafe { std::mem::ManuallyDrop::take(&mut self.state) };
        // While the thread ends, there is nowhere to keep it.
        let _ = SPARE.try_with(|spare| spare.set(Some(state)));
    }
}

// Every unsafe method has the contract of `Machine::run`, for actions of that machine's schedule.
impl MachineState {
    unsafe fn run(&mut self, actions: &[Action], tiles: &Range<usize>) {
        for action in actions {
            // SAFETY: passed on.
            unsafe {
                match action {
                    Action::Locate(register, buffer, affine) => {
                        let base = buffer.map_or(0, |buffer| self.addresses[buffer]);
                        self.registers[*register] = base.wrapping_add(self.at_start(affine));
                    }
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

    unsafe fn sweep(&mut self, sweep: &Sweep, tiles: &Range<usize>) {
        let Sweep { axis, size, extent, share, numbered, ref actions } = *sweep;
        // The axis may be shadowed: an outer sweep goes on from where it was.
        let outer = (self.starts[axis], self.extents[axis]);
        let (mut start, mut end) = share.map_or((0, size), |share| {
            let start = self.starts[share.part] * share.len;
            (start, size.min(start + share.len))
        });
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
            // SAFETY: passed on.
            unsafe { self.run(actions, &tiles) };
            start += extent;
            first += inside;
        }
        (self.starts[axis], self.extents[axis]) = outer;
    }

    #[inline(always)]
    pub fn addresses_of(&self, pass: &PlaneCall) -> [i64; 3] {
        let [to, from, index] = pass.registers;
        [self.registers[to], self.registers[from], self.registers[index]]
    }

    fn start_prefetch(&mut self, aheads: &[NextTile]) {
        self.cursors.clear();
        for ahead in aheads {
            let offset = self.at_start(&ahead.start).wrapping_mul(ahead.size as i64);
            let address = self.addresses[ahead.buffer].wrapping_add(offset);
            self.cursors.push(PrefetchCursor::new(ahead, address, &self.extents));
        }
    }

    #[inline(always)]
    fn prefetch(&mut self, pace: Pace) {
        self.cursors.iter_mut().for_each(|cursor| cursor.advance(pace.lines));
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
            self.prefetch(pass.pace);
            plane.columns = left.min(pass.pace.slice);
            // SAFETY: passed on, and the pass is this one row.
            unsafe { (pass.routine)(&plane) };
            left -= plane.columns;
            plane.skip(plane.columns);
        }
    }

    #[inline(always)]
    fn plane(&self, pass: &PlaneCall, addresses: [i64; 3], accumulates: bool) -> Plane {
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

    unsafe fn planes(&self, pass: &PlaneCall, outer: &[PlaneLoop], mut plane: Plane) {
        let Some((dim, inner)) = outer.split_last() else { return };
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

    #[inline(always)]
    unsafe fn call(&mut self, call: &BodyCall) {
        self.arguments.clear();
        let addresses = call.registers.iter().map(|&register| self.registers[register]);
        self.arguments.extend(addresses.map(|address| pointer::<u8>(address).cast_const()));
        let len = call.len.get(&self.extents);
        // SAFETY: passed on.
        unsafe {
            if let Some(store) = &call.drain {
                self.call_and_drain(call, len, store);
            } else if call.outer.is_empty() {
                self.call_once(call, len);
            } else {
                self.call_runs(call, len, &call.outer);
            }
        }
    }

    unsafe fn call_and_drain(&mut self, call: &BodyCall, mut left: usize, store: &PlaneCall) {
        let mut plane = self.plane(store, self.addresses_of(store), false);
        while left > 0 {
            self.prefetch(call.pace);
            let len = left.min(call.pace.slice);
            plane.columns = len;
            // SAFETY: passed on. The store is one row, of the call's result.
            unsafe {
                call.run(&self.arguments, len);
                (store.routine)(&plane);
            }
            call.advance(&mut self.arguments, len as isize);
            plane.skip(len);
            left -= len;
        }
    }

    #[inline(always)]
    unsafe fn call_once(&mut self, call: &BodyCall, len: usize) {
        // SAFETY: each part is within the run.
        let run = |arguments: &[*const u8], len: usize| unsafe { call.run(arguments, len) };
        let advance = |arguments: &mut [*const u8], elements| call.advance(arguments, elements);
        let mut done = 0;
        if call.pace.lines > 0 {
            self.prefetch(call.pace);
            while len - done >= call.pace.slice + VECTOR {
                run(&self.arguments, call.pace.slice);
                advance(&mut self.arguments, call.pace.slice as isize);
                done += call.pace.slice;
                self.prefetch(call.pace);
            }
        }
        let (left, tail) = (len - done, len % VECTOR);
        if tail < call.costly_tail || left < VECTOR {
            run(&self.arguments, left);
        } else {
            run(&self.arguments, left - tail);
            advance(&mut self.arguments, (left - VECTOR) as isize);
            run(&self.arguments, VECTOR);
            done = len - VECTOR;
        }
        if done > 0 {
            advance(&mut self.arguments, -(done as isize));
        }
    }

    unsafe fn call_runs(
        &mut self,
        call: &BodyCall,
        len: usize,
        outer: &[(Count, SmallVec<[i64; 6]>)],
    ) {
        let Some(((count, strides), inner)) = outer.split_last() else { return };
        let count = count.get(&self.extents);
        let advance = |arguments: &mut [*const u8], times: isize| {
            for (argument, &stride) in arguments.iter_mut().zip(strides) {
                *argument = argument.wrapping_offset(stride as isize * times);
            }
        };
        for _ in 0..count {
            // SAFETY: passed on.
            unsafe {
                if inner.is_empty() {
                    for &input in &call.gapped {
                        let later = strides[input] as isize * RUNS_AHEAD;
                        let run = self.arguments[input].wrapping_offset(later);
                        stream::prefetch(run, len * usize::from(call.sizes[input]));
                    }
                    self.call_once(call, len);
                } else {
                    self.call_runs(call, len, inner);
                }
            }
            advance(&mut self.arguments, 1);
        }
        advance(&mut self.arguments, -(count as isize));
    }
}

impl BodyCall {
    /// # Safety
    ///
    /// The arguments are its inputs and then its result, with at least `len` elements left.
    #[inline(always)]
    unsafe fn run(&self, arguments: &[*const u8], len: usize) {
        let out = arguments[arguments.len() - 1].cast_mut();
        // SAFETY: the builder made each input contiguous over the run, and the result apart.
        unsafe { (self.function)(len, arguments.as_ptr(), out) }
    }

    #[inline(always)]
    fn advance(&self, arguments: &mut [*const u8], elements: isize) {
        for (argument, &size) in arguments.iter_mut().zip(&self.sizes) {
            *argument = argument.wrapping_offset(elements * isize::from(size));
        }
    }
}
