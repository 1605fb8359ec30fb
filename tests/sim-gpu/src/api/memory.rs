//! Device memory, pools and pinned memory.

use std::alloc::Layout;

use super::{Out, Untyped, entry_points, unknown_attribute};
use crate::driver::host::Pinned;
use crate::driver::{Driver, Handle, context};
use crate::error::{Code, Result};

const PAGE_BYTES: usize = 4096;
const HOST_REGISTER_READ_ONLY: u32 = 8;

/// The start of `CUmemPoolProps`.
#[repr(C)]
struct PoolProperties {
    allocation_type: u32,
    handle_types: u32,
    location_type: u32,
    device: i32,
}

entry_points! { |driver|
    fn cuMemGetInfo_v2(free: Out<usize>, total: Out<usize>) {
        let device = driver.current_device()?;
        free.set_if_wanted(driver.free_bytes(device));
        total.set_if_wanted(driver.settings.memory);
        Ok(())
    }

    fn cuMemAlloc_v2(address: Out<u64>, bytes: usize) {
        address.set(driver.allocate(bytes)?)
    }

    fn cuMemFree_v2(address: u64) {
        driver.free(address)
    }

    fn cuMemAllocAsync(address: Out<u64>, bytes: usize, stream: Handle) {
        address.set(driver.allocate_in_order(bytes, None, stream)?)
    }

    fn cuMemAllocFromPoolAsync(address: Out<u64>, bytes: usize, pool: Handle, stream: Handle) {
        address.set(driver.allocate_in_order(bytes, Some(pool), stream)?)
    }

    fn cuMemFreeAsync(address: u64, stream: Handle) {
        driver.free_in_order(address, stream)
    }

    fn cuDeviceGetDefaultMemPool(pool: Out<Handle>, device: i32) {
        pool.set(driver.device(device)?.default_pool)
    }

    fn cuDeviceGetMemPool(pool: Out<Handle>, device: i32) {
        pool.set(driver.device(device)?.current_pool)
    }

    fn cuDeviceSetMemPool(device: i32, pool: Handle) {
        driver.pools.get(pool)?;
        driver.device(device)?.current_pool = pool;
        Ok(())
    }

    fn cuMemPoolCreate(pool: Out<Handle>, properties: Option<&PoolProperties>) {
        let Some(&PoolProperties { allocation_type: 1, location_type: 1, device, .. }) = properties else {
            return Err(Code::InvalidValue.because("a pool is of type PINNED, and on a device"));
        };
        driver.device(device)?;
        if !(driver.settings.pools && driver.settings.new_pools) {
            return Err(Code::NotSupported.into());
        }
        pool.set(driver.create_pool(device as usize))
    }

    fn cuMemPoolDestroy(pool: Handle) {
        driver.destroy_pool(pool)
    }

    /// Each `CUmemAccessDesc` is a location's type, its device, and the flags.
    fn cuMemPoolSetAccess(pool: Handle, accesses: *const [u32; 3], count: usize) {
        let owner = driver.pools.get(pool)?.device;
        // SAFETY: the caller passes that many.
        for access in unsafe { std::slice::from_raw_parts(accesses, count) } {
            let &[1, device, 3] = access else {
                return Err(Code::InvalidValue.because("a pool is opened to a device, for reading and writing"));
            };
            driver.link(device as usize, owner, pool)?;
        }
        Ok(())
    }

    fn cuMemPoolTrimTo(pool: Handle, keep: usize) {
        driver.pools.get(pool).map(|pool| pool.trim(keep))
    }

    /// By the numbers of `CUmemPool_attribute`. From 4 on, each is a 64-bit number.
    fn cuMemPoolSetAttribute(pool: Handle, attribute: u32, value: *const usize) {
        let pool = driver.pools.get(pool)?;
        match attribute {
            1..=3 => {} // when memory may be used again
            // SAFETY: the release threshold is a 64-bit number.
            4 => pool.release_threshold = unsafe { value.read_unaligned() },
            6 => pool.peak_reserved = pool.reserved,
            8 => pool.peak_used = pool.used,
            _ => return unknown_attribute(attribute),
        }
        Ok(())
    }

    fn cuMemPoolGetAttribute(pool: Handle, attribute: u32, value: Out<usize>) {
        let pool = driver.pools.get(pool)?;
        value.set(match attribute {
            4 => pool.release_threshold,
            5 => pool.reserved,
            6 => pool.peak_reserved,
            7 => pool.used,
            8 => pool.peak_used,
            _ => return unknown_attribute(attribute),
        })
    }

    fn cuMemHostAlloc(address: Out<usize>, bytes: usize, _flags: u32) {
        address.set(allocate_pinned(driver, bytes)?)
    }

    fn cuMemAllocHost_v2(address: Out<usize>, bytes: usize) {
        address.set(allocate_pinned(driver, bytes)?)
    }

    fn cuMemFreeHost(address: usize) {
        if address != 0 {
            let layout = pages(unpin(driver, address, false)?)?;
            // SAFETY: `allocate_pinned` made it with this layout, or `unpin` would have failed.
            unsafe { std::alloc::dealloc(address as *mut u8, layout) };
        }
        Ok(())
    }

    fn cuMemHostRegister_v2(address: usize, bytes: usize, flags: u32) {
        driver.current_device()?;
        if flags & HOST_REGISTER_READ_ONLY != 0 {
            return Err(Code::NotSupported.into());
        }
        if address == 0 || bytes == 0 {
            return Err(Code::InvalidValue.into());
        }
        pin(driver, address, Pinned { bytes, is_registered: true })
    }

    fn cuMemHostUnregister(address: usize) {
        unpin(driver, address, true).map(drop)
    }

    fn cuMemGetAddressRange_v2(start: Out<u64>, bytes: Out<usize>, address: u64) {
        let allocation = driver.heap.find(address, 1).map_err(|_| Code::NotFound)?;
        start.set_if_wanted(allocation.address);
        bytes.set_if_wanted(allocation.data.len());
        Ok(())
    }

    /// By the numbers of `CUpointer_attribute`.
    fn cuPointerGetAttribute(value: Untyped, attribute: u32, address: u64) {
        let (memory_type, device, start, bytes) = match driver.heap.find(address, 1) {
            Ok(found) => (2, found.device, found.address, found.data.len()),
            Err(_) => {
                let (start, pinned) = driver.host.pinned_at(address as usize).ok_or(Code::InvalidValue)?;
                (1, 0, start as u64, pinned.bytes)
            }
        };
        // SAFETY: these are the types of the context, memory type, pointer, "is managed", device,
        // and the range's start and size.
        unsafe {
            match attribute {
                1 => value.of::<Handle>().set(driver.owning_context(address).unwrap_or(context::current())),
                2 => value.of::<u32>().set(memory_type),
                3 => value.of::<u64>().set(address),
                8 => value.of::<bool>().set(false),
                9 => value.of::<i32>().set(device as i32),
                11 => value.of::<u64>().set(start),
                12 => value.of::<usize>().set(bytes),
                _ => unknown_attribute(attribute),
            }
        }
    }
}

fn pages(bytes: usize) -> Result<Layout> {
    Ok(Layout::from_size_align(bytes, PAGE_BYTES).map_err(|_| Code::OutOfMemory)?)
}

fn allocate_pinned(driver: &mut Driver, bytes: usize) -> Result<usize> {
    driver.current_device()?;
    if bytes == 0 {
        return Ok(0);
    }
    // SAFETY: the layout is not empty.
    let address = unsafe { std::alloc::alloc(pages(bytes)?) } as usize;
    if address == 0 {
        return Err(Code::OutOfMemory.into());
    }
    pin(driver, address, Pinned { bytes, is_registered: false })?;
    Ok(address)
}

fn pin(driver: &mut Driver, address: usize, pinned: Pinned) -> Result {
    driver.host.pin(address, pinned)?;
    let counters = &mut driver.counters;
    counters.pinned_allocations += 1;
    counters.pinned_bytes += pinned.bytes as u64;
    counters.peak_pinned_bytes = counters.peak_pinned_bytes.max(counters.pinned_bytes);
    Ok(())
}

fn unpin(driver: &mut Driver, address: usize, is_registered: bool) -> Result<usize> {
    driver.current_device()?;
    let bytes = driver.host.unpin(address, is_registered)?;
    driver.counters.pinned_bytes -= bytes as u64;
    Ok(bytes)
}
