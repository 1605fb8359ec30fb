//! Pinned host memory, and the copies that are using it as far as the host can know.

use std::collections::BTreeMap;
use std::ops::Range;

use super::clock::{Clock, Operation, Stamp, overlap};
use crate::error::{Code, Result, report};

/// Fills a download's target until the host has waited. It reads as NaN in every float type.
const POISON: u8 = 0xff;

#[derive(Default)]
pub struct Host {
    /// All that any thread has waited for.
    pub clock: Clock,
    pinned: BTreeMap<usize, Pinned>,
    in_flight: Vec<Transfer>,
}

#[derive(Clone, Copy)]
pub struct Pinned {
    pub bytes: usize,
    /// Whether the memory is the caller's own, rather than the driver's.
    pub is_registered: bool,
}

/// Sorted ranges of host addresses.
pub struct Rows(Vec<Range<usize>>);

impl Rows {
    /// # Safety
    /// The ranges must stay valid until the copy that they belong to has ended, as CUDA requires.
    pub unsafe fn new(ranges: Vec<Range<usize>>) -> Self {
        Rows(ranges)
    }

    fn slices(&self) -> impl Iterator<Item = &[u8]> {
        // SAFETY: the ranges are valid, by the contract of `new`.
        self.0
            .iter()
            .map(|row| unsafe { std::slice::from_raw_parts(row.start as *const u8, row.len()) })
    }

    fn read(&self) -> Vec<u8> {
        self.slices().collect::<Vec<_>>().concat()
    }

    fn holds(&self, mut data: &[u8]) -> bool {
        self.slices().all(|row| data.split_off(..row.len()) == Some(row))
    }

    fn write(&self, mut data: &[u8]) {
        for row in &self.0 {
            let part = data.split_off(..row.len()).expect("there is data for every row");
            // SAFETY: the row is valid, by the contract of `new`, and `data` is the driver's own.
            unsafe {
                std::ptr::copy_nonoverlapping(part.as_ptr(), row.start as *mut u8, row.len())
            };
        }
    }
}

struct Transfer {
    stamp: Stamp,
    rows: Rows,
    is_download: bool,
    data: Vec<u8>,
}

impl Transfer {
    fn finish(self) {
        let Transfer { stamp, rows, is_download, data } = self;
        let untouched = if is_download {
            rows.slices().all(|row| row.iter().fold(POISON, |all, byte| all & byte) == POISON)
        } else {
            rows.holds(&data)
        };
        if !untouched {
            report(&format!("the host changed pinned memory without waiting for {stamp}"));
        }
        if is_download {
            rows.write(&data);
        }
    }
}

impl Host {
    pub fn has_seen(&self, clock: &Clock) -> bool {
        clock.ticks.iter().all(|(&stream, &tick)| self.clock.has_reached(stream, tick))
    }

    /// Learns that all that `clock` covers has ended, without any time passing.
    pub fn observe(&mut self, clock: &Clock) {
        let nanos = self.clock.nanos;
        self.clock.join(clock);
        self.clock.nanos = nanos;
        let ended = self.in_flight.extract_if(.., |transfer| self.clock.covers(&transfer.stamp));
        ended.for_each(Transfer::finish);
    }

    /// The start of the pinned range that holds an address, and that range.
    pub fn pinned_at(&self, address: usize) -> Option<(usize, Pinned)> {
        let (&start, &pinned) = self.pinned.range(..=address).next_back()?;
        (address < start + pinned.bytes).then_some((start, pinned))
    }

    pub fn pin(&mut self, start: usize, pinned: Pinned) -> Result {
        let below = self.pinned.range(..start + pinned.bytes).next_back();
        if below.is_some_and(|(other, Pinned { bytes, .. })| other + bytes > start) {
            return Err(Code::AlreadyRegistered.into());
        }
        self.pinned.insert(start, pinned);
        Ok(())
    }

    /// Gives the number of bytes that were pinned.
    pub fn unpin(&mut self, start: usize, is_registered: bool) -> Result<usize> {
        let Some(&Pinned { bytes, .. }) =
            self.pinned.get(&start).filter(|pinned| pinned.is_registered == is_registered)
        else {
            let code = if is_registered { Code::NotRegistered } else { Code::InvalidValue };
            return Err(code.because(format!("no such pinned memory starts at {start:#x}")));
        };
        self.pinned.remove(&start);
        let range = start..start + bytes;
        let uses_it = |transfer: &mut Transfer| {
            overlap(&transfer.rows.0, std::slice::from_ref(&range)).is_some()
        };
        for transfer in self.in_flight.extract_if(.., uses_it) {
            report(&format!("pinned memory is released without waiting for {}", transfer.stamp));
        }
        Ok(bytes)
    }

    pub fn is_pinned(&self, rows: &Rows) -> Result<bool> {
        let (Some(first), Some(last)) = (rows.0.first(), rows.0.last()) else { return Ok(false) };
        match self.pinned_at(first.start) {
            Some((start, pinned)) if last.end > start + pinned.bytes => {
                Err(Code::InvalidValue.because("out of bounds in pinned memory"))
            }
            found => Ok(found.is_some()),
        }
    }

    /// Reads an upload's source, which is compared again when the host waits if it is pinned.
    pub fn upload(&mut self, operation: &Operation, rows: Rows, is_pinned: bool) -> Vec<u8> {
        self.make_way(operation, &rows, false);
        let data = rows.read();
        if is_pinned {
            let stamp = operation.stamp.clone();
            self.in_flight.push(Transfer { stamp, rows, is_download: false, data: data.clone() });
        }
        data
    }

    /// Poisons a download's target, and keeps the data until the host waits.
    pub fn download(&mut self, operation: &Operation, rows: Rows, data: Vec<u8>) {
        self.make_way(operation, &rows, true);
        rows.write(&vec![POISON; data.len()]);
        self.in_flight.push(Transfer {
            stamp: operation.stamp.clone(),
            rows,
            is_download: true,
            data,
        });
    }

    /// Ends the copies that conflict with a new one, which must have waited for them.
    fn make_way(&mut self, operation: &Operation, rows: &Rows, is_download: bool) {
        let conflicts = |earlier: &mut Transfer| {
            (is_download || earlier.is_download) && overlap(&earlier.rows.0, &rows.0).is_some()
        };
        for earlier in self.in_flight.extract_if(.., conflicts) {
            if !operation.after.covers(&earlier.stamp) {
                let (later, earlier) = (&operation.stamp, &earlier.stamp);
                report(&format!("race in pinned memory: {later} does not wait for {earlier}"));
            }
            earlier.finish();
        }
    }
}
