//! Starting up, devices and contexts.

use std::ffi::{c_char, c_void};

use super::{Out, entry_points, lock, unknown_attribute};
use crate::driver::module::{MAX_BLOCK, MAX_GRID, MAX_SHARED_BYTES, MAX_THREADS};
use crate::driver::{Handle, context};
use crate::error::{Code, Result, describe};
use crate::settings::Settings;

/// Few, so that a grid sized by them is quick to run and its loops go round.
pub const MULTIPROCESSORS: u32 = 8;
pub const THREADS_PER_MULTIPROCESSOR: u32 = 2048;

#[unsafe(no_mangle)]
extern "C" fn cuInit(_flags: u32) -> u32 {
    let mut driver = lock();
    driver.is_initialised = driver.settings.devices > 0;
    (if driver.is_initialised { Code::Success } else { Code::NoDevice }) as u32
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuDriverGetVersion(version: Out<u32>) -> u32 {
    status(version.set(lock().settings.driver_version))
}

/// NVRTC loads any `libcuda.so.1` that it finds, and crashes unless this is there to refuse it.
#[unsafe(no_mangle)]
extern "C" fn cuGetExportTable(_table: *mut c_void, _id: *const c_void) -> u32 {
    Code::NotSupported as u32
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGetErrorName(code: u32, name: Out<*const c_char>) -> u32 {
    describe(code).map_or(Code::InvalidValue as u32, |(text, _)| status(name.set(text.as_ptr())))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGetErrorString(code: u32, description: Out<*const c_char>) -> u32 {
    describe(code)
        .map_or(Code::InvalidValue as u32, |(_, text)| status(description.set(text.as_ptr())))
}

fn status(outcome: Result) -> u32 {
    outcome.map_or_else(|error| error.code, |()| Code::Success) as u32
}

entry_points! { |driver|
    fn cuDeviceGetCount(count: Out<i32>) {
        count.set(driver.settings.devices as i32)
    }

    fn cuDeviceGet(device: Out<i32>, ordinal: i32) {
        driver.device(ordinal)?;
        device.set(ordinal)
    }

    fn cuDeviceGetName(name: *mut u8, capacity: i32, device: i32) {
        driver.device(device)?;
        let room = usize::try_from(capacity - 1).map_err(|_| Code::InvalidValue)?;
        let mut bytes = b"Simulated GPU".iter().take(room).chain(&[0]).enumerate();
        bytes.try_for_each(|(index, &byte)| Out(name.wrapping_add(index)).set(byte))
    }

    fn cuDeviceGetUuid_v2(uuid: Out<[u8; 16]>, device: i32) {
        driver.device(device)?;
        uuid.set([device as u8 + 1; 16])
    }

    fn cuDeviceTotalMem_v2(bytes: Out<usize>, device: i32) {
        driver.device(device)?;
        bytes.set(driver.settings.memory)
    }

    fn cuDeviceGetAttribute(value: Out<u32>, attribute: u32, device: i32) {
        driver.device(device)?;
        value.set(device_attribute(&driver.settings, attribute)?)
    }

    fn cuDeviceCanAccessPeer(can: Out<i32>, device: i32, peer: i32) {
        driver.device(device)?;
        driver.device(peer)?;
        can.set(driver.can_link(device as usize, peer as usize).into())
    }

    fn cuCtxEnablePeerAccess(peer: Handle, _flags: u32) {
        let owner = driver.context(peer)?.device;
        let device = driver.current_device()?;
        if driver.link(device, owner, peer)? { Ok(()) } else { Err(Code::PeerAccessEnabled.into()) }
    }

    fn cuDevicePrimaryCtxRetain(context: Out<Handle>, device: i32) {
        context.set(driver.retain_primary(device)?)
    }

    fn cuDevicePrimaryCtxRelease_v2(device: i32) {
        driver.release_primary(device)
    }

    fn cuCtxCreate_v2(context: Out<Handle>, _flags: u32, device: i32) {
        context.set(driver.create_context(device)?)
    }

    fn cuCtxCreate_v4(context: Out<Handle>, _parameters: *const c_void, _flags: u32, device: i32) {
        context.set(driver.create_context(device)?)
    }

    fn cuCtxDestroy_v2(context: Handle) {
        if context::current() == context {
            context::pop();
        }
        driver.destroy_context(context)
    }

    fn cuCtxGetCurrent(context: Out<Handle>) {
        context.set(context::current())
    }

    fn cuCtxSetCurrent(context: Handle) {
        context::pop();
        if context == 0 { Ok(()) } else { driver.push_context(context) }
    }

    fn cuCtxPushCurrent_v2(context: Handle) {
        driver.push_context(context)
    }

    fn cuCtxPopCurrent_v2(context: Out<Handle>) {
        match context::pop() {
            0 => return Err(Code::InvalidContext.because("the thread has no current context")),
            popped => context.set_if_wanted(popped),
        }
        Ok(())
    }

    fn cuCtxGetDevice(device: Out<i32>) {
        device.set(driver.current_device()? as i32)
    }

    fn cuCtxSetFlags(_flags: u32) {
        driver.current_device().map(drop)
    }

    fn cuCtxSynchronize() {
        driver.synchronize_context(context::current())
    }
}

/// By the numbers of `CUdevice_attribute`.
fn device_attribute(settings: &Settings, attribute: u32) -> Result<u32> {
    Ok(match attribute {
        1 => MAX_THREADS,
        2..=4 => MAX_BLOCK[attribute as usize - 2],
        5..=7 => MAX_GRID[attribute as usize - 5],
        8 => MAX_SHARED_BYTES as u32,
        9 | 12 | 82 => 65_536, // constant memory; registers
        10 => 32,              // warp size
        11 => i32::MAX as u32, // pitch
        13 | 36 => 1_000_000,  // clocks in kHz
        16 => MULTIPROCESSORS,
        37 => 4096,    // memory bus in bits
        38 => 1 << 20, // L2 cache
        39 => THREADS_PER_MULTIPROCESSOR,
        40 => 2, // copy engines
        75 => settings.capability / 10,
        76 => settings.capability % 10,
        81 | 97 => settings.shared_bytes_on_request() as u32,
        106 => 32, // blocks a multiprocessor
        115 => settings.pools.into(),
        // Copies and kernels overlap, addresses are unified, and memory can be registered.
        15 | 31 | 41 | 99 => 1,
        // No watchdog or ECC; no integrated, mapped, managed or read-only registered memory.
        17..=20 | 32 | 83 | 88 | 95 | 113 => 0,
        _ => return unknown_attribute(attribute),
    })
}
