//! A kernel's view of global memory, which notes every byte that it touches.

use std::ops::Range;

use super::byte_set::ByteSet;
use super::kernel::AccessKind;
use crate::counters::Counters;
use crate::driver::heap::{Allocation, Heap};
use crate::error::{Code, Error, Result, hazard};

/// The bytes of one allocation that a launch touched.
pub struct Footprint {
    pub address: u64,
    pub read: Vec<Range<usize>>,
    pub written: Vec<Range<usize>>,
}

pub struct Global<'a> {
    heap: &'a mut Heap,
    device: usize,
    /// Taken out of the heap at their first use, until `finish`.
    touched: Vec<Touched>,
}

pub struct Touched {
    pub allocation: Allocation,
    loaded: ByteSet,
    stored: ByteSet,
    updated: ByteSet,
}

impl<'a> Global<'a> {
    pub fn new(heap: &'a mut Heap, device: usize) -> Self {
        Global { heap, device, touched: Vec::new() }
    }

    /// The allocation that holds `bytes` at `address`.
    #[inline]
    pub fn find(&mut self, address: u64, bytes: usize) -> Result<&mut Touched> {
        let known =
            self.touched.iter().position(|touched| touched.allocation.holds(address, bytes));
        let index = match known {
            Some(index) => index,
            None => self.take(address, bytes)?,
        };
        Ok(&mut self.touched[index])
    }

    #[cold]
    fn take(&mut self, address: u64, bytes: usize) -> Result<usize> {
        let taken = self.touched.iter().map(|touched| &touched.allocation);
        let found = self.heap.find_among(taken, address, bytes);
        let allocation = found.map_err(|finding| Code::IllegalAddress.because(finding))?;
        if allocation.device != self.device {
            return Err(Code::IllegalAddress.because("the memory is on another device"));
        }
        let allocation = self.heap.take(allocation.address);
        let [loaded, stored, updated] = [(); 3].map(|()| ByteSet::new(allocation.data.len()));
        self.touched.push(Touched { allocation, loaded, stored, updated });
        Ok(self.touched.len() - 1)
    }

    pub fn finish(self, counters: &mut Counters) -> Vec<Footprint> {
        let mut footprints = Vec::new();
        for Touched { allocation, loaded, mut stored, updated } in self.touched {
            if !allocation.is_variable {
                counters.loads.footprint += 32 * loaded.sectors();
                counters.stores.footprint += 32 * stored.sectors();
                counters.atomics.footprint += 32 * updated.sectors();
            }
            let all = || 0..allocation.data.len();
            updated.ranges_within(all()).into_iter().for_each(|range| stored.insert(range));
            let (read, written) = (loaded.ranges_within(all()), stored.ranges_within(all()));
            footprints.push(Footprint { address: allocation.address, read, written });
            self.heap.put(allocation);
        }
        footprints
    }
}

impl Touched {
    /// Checks and notes an access to bytes of this allocation.
    #[inline(always)]
    pub fn note(&mut self, bytes: Range<usize>, kind: &AccessKind) -> Result {
        let initialised = &mut self.allocation.initialised;
        match kind {
            AccessKind::Store => {
                initialised.insert(bytes.clone());
                self.stored.insert(bytes);
            }
            _ if !initialised.has_all(bytes.clone()) => {
                return Err(self.fault("read of memory that was never written", bytes));
            }
            AccessKind::Atomic { .. } => self.updated.insert(bytes),
            AccessKind::Load { coherent: false }
                if self.stored.has_any(bytes.clone()) || self.updated.has_any(bytes.clone()) =>
            {
                return Err(self.fault("read-only load of memory that this launch wrote", bytes));
            }
            AccessKind::Load { .. } => self.loaded.insert(bytes),
        }
        Ok(())
    }

    #[cold]
    fn fault(&self, what: &str, bytes: Range<usize>) -> Error {
        hazard(format!("{what}: bytes {bytes:?} of {}", self.allocation))
    }
}
