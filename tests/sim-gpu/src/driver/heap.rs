//! Device memory, and the races between streams that use it.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Handle;
use super::clock::{Clock, Operation, Stamp, overlap};
use crate::error::report;
use crate::machine::byte_set::ByteSet;

/// Beyond any address of the host, so that using a device address there crashes.
pub const ADDRESSES: Range<u64> = 1 << 60..1 << 61;

/// Left empty on both sides of an allocation.
const GUARD_BYTES: u64 = 1 << 20;

/// What CUDA promises. Addresses are no better aligned than this.
const ALIGNMENT: u64 = 256;

/// Addresses are never used twice, so a stale one always faults.
#[derive(Default)]
pub struct Heap {
    allocations: BTreeMap<u64, Allocation>,
    used_addresses: u64,
}

pub struct Allocation {
    pub address: u64,
    pub device: usize,
    /// A context or a pool.
    pub owner: Handle,
    /// Whether it is a module's variable, which is counted nowhere.
    pub is_variable: bool,
    pub data: Vec<u8>,
    pub initialised: ByteSet,
    /// The uses that may not have ended.
    uses: Vec<Use>,
}

struct Use {
    stamp: Stamp,
    writes: bool,
    ranges: Vec<Range<usize>>,
}

impl Heap {
    pub fn allocate(&mut self, device: usize, owner: Handle, bytes: usize) -> &mut Allocation {
        let address = ADDRESSES.start + self.used_addresses + GUARD_BYTES + ALIGNMENT;
        self.used_addresses +=
            (bytes as u64 + ALIGNMENT).next_multiple_of(GUARD_BYTES) + 2 * GUARD_BYTES;
        let (data, initialised) = (vec![0; bytes], ByteSet::new(bytes));
        let allocation = Allocation {
            address,
            device,
            owner,
            is_variable: false,
            data,
            initialised,
            uses: Vec::new(),
        };
        self.allocations.entry(address).or_insert(allocation)
    }

    pub fn take(&mut self, address: u64) -> Allocation {
        self.allocations.remove(&address).expect("the caller has found the allocation")
    }

    pub fn put(&mut self, allocation: Allocation) {
        self.allocations.insert(allocation.address, allocation);
    }

    pub fn owned_by(&self, owner: Handle) -> Vec<u64> {
        let owned = self.allocations.values().filter(|allocation| allocation.owner == owner);
        owned.map(|allocation| allocation.address).collect()
    }

    /// The allocation that holds `bytes` at `address`, or why there is none.
    pub fn find(&mut self, address: u64, bytes: usize) -> Result<&mut Allocation, String> {
        let start = self.find_among(std::iter::empty(), address, bytes)?.address;
        Ok(self.allocations.get_mut(&start).expect("it was just found"))
    }

    /// Like `find`, while some allocations are taken out.
    pub fn find_among<'a>(
        &'a self,
        taken: impl Iterator<Item = &'a Allocation>,
        address: u64,
        bytes: usize,
    ) -> Result<&'a Allocation, String> {
        let below = self.allocations.range(..address.saturating_add(GUARD_BYTES)).next_back();
        let near = taken.chain(below.map(|(_, allocation)| allocation)).find(|allocation| {
            let Range { start, end } = allocation.addresses();
            (start - GUARD_BYTES..end + GUARD_BYTES).contains(&address)
        });
        match near {
            Some(allocation) if allocation.holds(address, bytes) => Ok(allocation),
            Some(allocation) => {
                let offset = address.wrapping_sub(allocation.address) as i64;
                Err(format!("out of bounds: {bytes} bytes at offset {offset} of {allocation}"))
            }
            None if address.wrapping_sub(ADDRESSES.start) < self.used_addresses => {
                Err(format!("use after free, or far out of bounds, at {address:#x}"))
            }
            None => Err(format!("{address:#x} is no device address")),
        }
    }
}

impl Allocation {
    #[inline]
    pub fn holds(&self, address: u64, bytes: usize) -> bool {
        let (offset, length) = (address.wrapping_sub(self.address), self.data.len() as u64);
        (bytes as u64 <= length) & (offset <= length.wrapping_sub(bytes as u64))
    }

    pub fn addresses(&self) -> Range<u64> {
        self.address..self.address + self.data.len() as u64
    }

    pub fn everything(&self) -> Vec<Range<usize>> {
        std::iter::once(0..self.data.len()).collect()
    }

    /// Notes that `operation` uses sorted `ranges`, and reports a use that it may run alongside.
    pub fn used(
        &mut self,
        operation: &Operation,
        host: &Clock,
        writes: bool,
        ranges: Vec<Range<usize>>,
    ) {
        if ranges.is_empty() {
            return;
        }
        let Operation { stamp, after } = operation;
        self.uses.retain(|earlier| !host.covers(&earlier.stamp));
        let rivals = self
            .uses
            .iter()
            .filter(|earlier| (writes || earlier.writes) && !after.covers(&earlier.stamp));
        let race =
            rivals.filter_map(|earlier| Some((earlier, overlap(&earlier.ranges, &ranges)?))).next();
        if let Some((earlier, bytes)) = race {
            let verb = |writes| if writes { "writes" } else { "reads" };
            report(&format!(
                "race between streams: {stamp} {} bytes {bytes:?} of {self} without waiting for {}, which {} them",
                verb(writes),
                earlier.stamp,
                verb(earlier.writes),
            ));
        }
        // Whatever races with an earlier use that this one repeats also races with this one.
        self.uses.retain(|earlier| {
            !(after.covers(&earlier.stamp)
                && (writes || !earlier.writes)
                && earlier.ranges == ranges)
        });
        self.uses.push(Use { stamp: stamp.clone(), writes, ranges });
    }
}

impl std::fmt::Display for Allocation {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "the {} bytes allocated at {:#x}", self.data.len(), self.address)
    }
}
