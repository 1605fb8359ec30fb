//! Allocating and freeing device memory, directly or from a pool, under the cap.

use super::clock::Operation;
use super::heap::Allocation;
use super::{Driver, Handle, context};
use crate::error::{Code, Result};

#[derive(Default)]
pub struct Pool {
    pub device: usize,
    /// A destroyed pool lives on in its allocations.
    is_destroyed: bool,
    pub release_threshold: usize,
    pub used: usize,
    pub peak_used: usize,
    /// What is used, and what has been freed but not yet given back to the device.
    pub reserved: usize,
    pub peak_reserved: usize,
}

impl Pool {
    pub fn trim(&mut self, keep: usize) {
        self.reserved = self.reserved.min(keep).max(self.used);
    }
}

impl Driver {
    pub fn create_pool(&mut self, device: usize) -> Handle {
        let handle = self.new_handle();
        self.pools.items.insert(handle, Pool { device, ..Pool::default() });
        handle
    }

    pub fn destroy_pool(&mut self, handle: Handle) -> Result {
        let pool = self.pools.get(handle)?;
        (pool.is_destroyed, pool.release_threshold) = (true, 0);
        pool.trim(0);
        Ok(())
    }

    /// Bytes that are neither allocated nor kept by a pool.
    pub fn free_bytes(&self, device: usize) -> usize {
        self.settings.memory.saturating_sub(self.taken_bytes(device))
    }

    fn taken_bytes(&self, device: usize) -> usize {
        let pools = self.pools.items.values().filter(|pool| pool.device == device);
        self.devices[device].unpooled_bytes + pools.map(|pool| pool.reserved).sum::<usize>()
    }

    /// Takes bytes from a device, which takes back what its pools keep if it must.
    fn claim(&mut self, device: usize, bytes: usize) -> Result {
        let cap = self.settings.memory.min(self.hidden_cap);
        let fits = |driver: &Self| driver.taken_bytes(device).saturating_add(bytes) <= cap;
        if !fits(self) {
            self.pools.items.values_mut().for_each(|pool| pool.trim(0));
        }
        if fits(self) { Ok(()) } else { Err(Code::OutOfMemory.into()) }
    }

    fn count_allocation(&mut self, bytes: usize) {
        let counters = &mut self.counters;
        counters.allocations += 1;
        counters.device_bytes += bytes as u64;
        counters.peak_device_bytes = counters.peak_device_bytes.max(counters.device_bytes);
    }

    pub fn allocate(&mut self, bytes: usize) -> Result<u64> {
        let device = self.current_device()?;
        if bytes == 0 {
            return Err(Code::InvalidValue.because("an allocation of no bytes"));
        }
        self.claim(device, bytes)?;
        self.devices[device].unpooled_bytes += bytes;
        self.count_allocation(bytes);
        Ok(self.heap.allocate(device, context::current(), bytes).address)
    }

    pub fn allocate_in_order(
        &mut self,
        bytes: usize,
        pool: Option<Handle>,
        stream: Handle,
    ) -> Result<u64> {
        if !self.settings.pools {
            return Err(Code::NotSupported.into());
        }
        let operation = self.enqueue(stream, "the allocation")?;
        let (_, context) = self.resolve(stream)?;
        let device = self.context(context)?.device;
        let handle = pool.unwrap_or(self.devices[device].current_pool);
        let Pool { device, is_destroyed, used, reserved, .. } = *self.pools.get(handle)?;
        if is_destroyed {
            return Err(Code::InvalidHandle.because("the pool is destroyed"));
        }
        if bytes == 0 {
            return Ok(0);
        }
        // What the pool keeps goes towards the new allocation.
        self.pools.get(handle)?.reserved = used;
        self.claim(device, bytes)?;
        let pool = self.pools.get(handle)?;
        pool.used += bytes;
        pool.reserved = reserved.max(pool.used);
        pool.peak_used = pool.peak_used.max(pool.used);
        pool.peak_reserved = pool.peak_reserved.max(pool.reserved);
        self.count_allocation(bytes);
        let allocation = self.heap.allocate(device, handle, bytes);
        allocation.used(&operation, &self.host.clock, true, allocation.everything());
        Ok(allocation.address)
    }

    /// The context of device memory, which is null if the memory is from a pool.
    pub fn owning_context(&mut self, address: u64) -> Option<Handle> {
        let owner = self.heap.find(address, 1).ok()?.owner;
        Some(if self.pools.items.contains_key(&owner) { 0 } else { owner })
    }

    fn allocation_at(&mut self, address: u64) -> Result<&mut Allocation> {
        let found = self.heap.find(address, 1).ok();
        let allocation = found.filter(|found| found.address == address && !found.is_variable);
        allocation.ok_or_else(|| {
            Code::InvalidValue
                .because(format!("free of {address:#x}, which is freed or was never allocated"))
        })
    }

    /// `cuMemFree` waits for the context, unless the memory is from a pool.
    pub fn free(&mut self, address: u64) -> Result {
        self.current_device()?;
        if address == 0 {
            return Ok(());
        }
        let owner = self.allocation_at(address)?.owner;
        if !self.pools.items.contains_key(&owner) {
            self.synchronize_context(owner)?;
        }
        self.free_after(address, &Operation::on_host("the free"))
    }

    pub fn free_in_order(&mut self, address: u64, stream: Handle) -> Result {
        let operation = self.enqueue(stream, "the free")?;
        if address == 0 { Ok(()) } else { self.free_after(address, &operation) }
    }

    fn free_after(&mut self, address: u64, operation: &Operation) -> Result {
        self.allocation_at(address)?;
        let mut allocation = self.heap.take(address);
        allocation.used(operation, &self.host.clock, true, allocation.everything());
        self.give_back(&allocation);
        Ok(())
    }

    /// Frees without any check.
    pub(super) fn release(&mut self, address: u64) {
        let allocation = self.heap.take(address);
        if !allocation.is_variable {
            self.give_back(&allocation);
        }
    }

    fn give_back(&mut self, allocation: &Allocation) {
        let bytes = allocation.data.len();
        self.counters.device_bytes -= bytes as u64;
        match self.pools.items.get_mut(&allocation.owner) {
            Some(pool) => pool.used -= bytes,
            None => self.devices[allocation.device].unpooled_bytes -= bytes,
        }
    }
}
