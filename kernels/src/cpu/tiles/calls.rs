//! Calls loops over a tile: plane by plane, and in slices where prefetches or stores go between.

use super::actions::{BodyCall, Count, Fold, PlaneCall};
use super::machine::MachineState;
use crate::cpu::planes::{LINE, Plane, by_size, pointer, stream};
use crate::cpu::{Terms, Track};
use smallvec::SmallVec;

/// How far ahead a loop's rows are prefetched.
const ROWS_AHEAD: i64 = 3;
/// So many elements of a fold's rows share a burst of prefetches.
const ELEMENTS_TOGETHER: usize = 2048;
const BURSTS_AHEAD: usize = 4;

/// Moves tracks along a row.
#[inline(always)]
fn advance(tracks: &mut [Track], elements: i64) {
    tracks.iter_mut().for_each(|track| track.address += track.column * elements);
}

#[inline(always)]
fn move_down(tracks: &mut [Track], rows: i64) {
    tracks.iter_mut().for_each(|track| track.address += track.row * rows);
}

/// A word whose first bytes are an element of this size.
#[inline(always)]
pub(super) unsafe fn word(address: i64, size: usize) -> i64 {
    let mut word = 0i64;
    // SAFETY: the caller gives an element.
    by_size!(size, T => unsafe { (&raw mut word).cast::<T>().write(*pointer(address)) });
    word
}

// Every method has the contract of `Machine::run`. The builder made each track suit its loop.
impl MachineState {
    #[inline(always)]
    pub(super) unsafe fn call(&mut self, call: &BodyCall) {
        let track = |(track, &register): (&Track, &usize)| Track {
            address: self.registers[register],
            ..*track
        };
        self.tracks.clear();
        self.tracks.extend(call.tracks.iter().zip(&call.registers).map(track));
        // A uniform input's value takes the place of its address, which waits in a step.
        call.uniform.iter().for_each(|&(at, _)| self.tracks[at].term = self.tracks[at].address);
        // SAFETY: passed on.
        unsafe {
            if call.outer.is_empty() {
                self.call_plane(call);
            } else {
                self.call_planes(call, &call.outer);
            }
        }
    }

    unsafe fn call_planes(&mut self, call: &BodyCall, outer: &[(Count, SmallVec<[i64; 6]>)]) {
        let Some(((count, strides), inner)) = outer.split_last() else {
            // SAFETY: passed on.
            return unsafe { self.call_plane(call) };
        };
        let step = |tracks: &mut [Track], times: i64| {
            for (track, step) in tracks.iter_mut().zip(strides) {
                track.address = track.address.wrapping_add(step * times);
            }
            call.uniform.iter().for_each(|&(at, _)| tracks[at].term += strides[at] * times);
        };
        let count = count.get(&self.extents);
        for _ in 0..count {
            // SAFETY: passed on.
            unsafe { self.call_planes(call, inner) };
            step(&mut self.tracks, 1);
        }
        step(&mut self.tracks, -(count as i64));
    }

    #[inline(always)]
    unsafe fn call_plane(&mut self, call: &BodyCall) {
        let (len, rows) = (call.len.get(&self.extents), call.rows.get(&self.extents));
        for &(at, size) in &call.uniform {
            let track = &mut self.tracks[at];
            // SAFETY: passed on.
            track.address = unsafe { word(track.term, size) };
        }
        // SAFETY: passed on.
        unsafe {
            let terms = call.fold.terms(len, &self.extents);
            if let Fold::Across { lanes, has_rest } = call.fold {
                if call.prefetched.is_empty() {
                    (call.function)(&self.tracks, lanes, rows, terms);
                } else {
                    self.fold_rows_ahead(call, lanes, len, rows, terms);
                }
                if has_rest {
                    self.fold_rest(call, lanes, len, rows);
                }
            } else if !call.in_block.is_empty() {
                self.call_blocks(call, len, rows, terms);
            } else if let Some(store) = &call.drain {
                self.call_and_drain(call, len, rows, store);
            } else if call.pace.lines == 0 && call.prefetched.is_empty() {
                (call.function)(&self.tracks, len, rows, terms);
            } else {
                self.call_paced(call, len, rows, terms);
            }
        }
    }

    /// A last block that lacks rows computes the last row several times.
    #[inline(never)]
    unsafe fn call_blocks(&mut self, call: &BodyCall, len: usize, rows: usize, terms: Terms) {
        let (size, blocks) = (call.results, rows / call.results);
        for (first, count) in [(0, blocks), (blocks * size, rows.div_ceil(size) - blocks)] {
            let shift = |tracks: &mut [Track], times: i64| {
                for ((track, plain), &at) in tracks.iter_mut().zip(&call.tracks).zip(&call.in_block)
                {
                    track.address += times * plain.row * (first + at).min(rows - 1) as i64;
                    track.row = plain.row * size as i64;
                }
            };
            if count > 0 {
                shift(&mut self.tracks, 1);
                // SAFETY: passed on, and each track stays within the rows.
                unsafe { (call.function)(&self.tracks, len, count, terms) };
                shift(&mut self.tracks, -1);
            }
        }
    }

    /// Folds across a few rows at a time, and first asks for later ones.
    #[inline(never)]
    unsafe fn fold_rows_ahead(
        &mut self,
        call: &BodyCall,
        lanes: usize,
        len: usize,
        rows: usize,
        terms: Terms,
    ) {
        let together = (ELEMENTS_TOGETHER / len).max(1);
        for first in (0..rows).step_by(together) {
            let rows = together.min(rows - first);
            for track in call.prefetched.iter().map(|&at| &self.tracks[at]) {
                for row in BURSTS_AHEAD * together..BURSTS_AHEAD * together + rows {
                    stream::prefetch(
                        pointer(track.address + track.row * row as i64),
                        len * track.column as usize,
                    );
                }
            }
            // SAFETY: passed on, and these rows are among them.
            unsafe { (call.function)(&self.tracks, lanes, rows, terms) };
            move_down(&mut self.tracks, rows as i64);
        }
        move_down(&mut self.tracks, -(rows as i64));
    }

    /// Fills the second half of each result with the terms that the first has left out.
    #[inline(never)]
    unsafe fn fold_rest(&mut self, call: &BodyCall, lanes: usize, len: usize, rows: usize) {
        let (results, rest, start) = (call.results, len % lanes, len.saturating_sub(lanes) as i64);
        advance(&mut self.tracks[..results], lanes as i64);
        advance(&mut self.tracks[results..], start);
        // SAFETY: passed on. A fold of no terms reads nothing, and leaves what changes no total.
        let fold = |len, count| unsafe {
            (call.function)(&self.tracks, len, rows, Terms { count, run: 1 })
        };
        if rest > 0 && len > lanes {
            // The row's last vector, less what it shares with the one before.
            fold(lanes, 1);
            fold(lanes - rest, 0);
        } else {
            fold(lanes, 0);
            fold(rest, 1);
        }
        advance(&mut self.tracks[..results], -(lanes as i64));
        advance(&mut self.tracks[results..], -start);
    }

    /// It leaves the tracks anywhere, so the plane must be the call's only one.
    #[inline(never)]
    unsafe fn call_and_drain(
        &mut self,
        call: &BodyCall,
        len: usize,
        rows: usize,
        store: &PlaneCall,
    ) {
        let mut plane = Plane { rows: 1, ..self.plane(store, self.addresses_of(store), false) };
        for _ in 0..rows {
            let mut left = len;
            while left > 0 {
                self.prefetch(call.pace.lines);
                plane.columns = if left < call.pace.slice + LINE { left } else { call.pace.slice };
                // SAFETY: passed on.
                unsafe {
                    (call.function)(&self.tracks, plane.columns, 1, Terms::ONE);
                    (store.routine)(&plane);
                }
                advance(&mut self.tracks, plane.columns as i64);
                plane.to.address += plane.to.column * plane.columns as i64;
                left -= plane.columns;
            }
            self.tracks
                .iter_mut()
                .for_each(|track| track.address += track.row - track.column * len as i64);
            plane.to.address += plane.to.row - plane.to.column * len as i64;
        }
    }

    /// A slice is a part of a long row, or several short ones.
    #[inline(never)]
    unsafe fn call_paced(&mut self, call: &BodyCall, len: usize, rows: usize, terms: Terms) {
        let slice = if call.pace.lines > 0 { call.pace.slice } else { len };
        let together = if call.prefetched.is_empty() { (slice / len).max(1) } else { 1 };
        for first in (0..rows).step_by(together) {
            let rows = together.min(rows - first);
            for track in call.prefetched.iter().map(|&at| &self.tracks[at]) {
                let later = pointer(track.address + track.row * ROWS_AHEAD);
                stream::prefetch(later, len * track.column as usize);
            }
            let mut done = 0;
            loop {
                self.prefetch(call.pace.lines * rows);
                let is_last = len - done < slice + LINE;
                let part = if is_last { len - done } else { slice };
                // SAFETY: passed on, and the part is within the rows.
                unsafe { (call.function)(&self.tracks, part, rows, terms) };
                if is_last {
                    break;
                }
                advance(&mut self.tracks, slice as i64);
                done += slice;
            }
            if done > 0 {
                advance(&mut self.tracks, -(done as i64));
            }
            move_down(&mut self.tracks, rows as i64);
        }
        move_down(&mut self.tracks, -(rows as i64));
    }
}
