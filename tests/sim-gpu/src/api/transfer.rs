//! Copies and fills.

use super::{call, entry_points};
use crate::driver::Handle;
use crate::driver::copy::Region;
use crate::error::{Code, Result};

/// Exports a copy in both its forms, given where its target and its source are.
macro_rules! copies {
    ($($blocking:ident, $asynchronous:ident: $target:ident <- $source:ident;)*) => {$(
        entry_points! { |driver|
            fn $blocking(target: u64, source: u64, bytes: usize) {
                // SAFETY: the caller keeps host memory valid during the copy.
                unsafe { driver.copy(Region::$target(target, bytes), Region::$source(source, bytes), None) }
            }

            fn $asynchronous(target: u64, source: u64, bytes: usize, stream: Handle) {
                let (target, source) = (Region::$target(target, bytes), Region::$source(source, bytes));
                // SAFETY: the caller keeps host memory valid until the copy has ended.
                unsafe { driver.copy(target, source, Some(stream)) }
            }
        }
    )*};
}

copies! {
    cuMemcpy, cuMemcpyAsync: anywhere <- anywhere;
    cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2: device <- host;
    cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2: host <- device;
    cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2: device <- device;
}

macro_rules! fills {
    ($($plain:ident, $asynchronous:ident: $element:ty;)*) => {$(
        entry_points! { |driver|
            fn $plain(address: u64, value: $element, count: usize) {
                driver.fill(address, &value.to_le_bytes(), count, 0)
            }

            fn $asynchronous(address: u64, value: $element, count: usize, stream: Handle) {
                driver.fill(address, &value.to_le_bytes(), count, stream)
            }
        }
    )*};
}

fills! {
    cuMemsetD8_v2, cuMemsetD8Async: u8;
    cuMemsetD16_v2, cuMemsetD16Async: u16;
    cuMemsetD32_v2, cuMemsetD32Async: u32;
}

entry_points! { |driver|
    fn cuMemcpyPeerAsync(target: u64, to: Handle, source: u64, from: Handle, bytes: usize, stream: Handle) {
        for (address, context) in [(target, to), (source, from)] {
            let device = driver.context(context)?.device;
            if driver.heap.find(address, bytes).is_ok_and(|found| found.device != device) {
                return Err(Code::InvalidValue.because("the memory is not on its context's device"));
            }
        }
        // SAFETY: neither end is on the host.
        unsafe { driver.copy(Region::device(target, bytes), Region::device(source, bytes), Some(stream)) }
    }
}

/// `CUDA_MEMCPY2D`.
#[repr(C)]
struct Rectangle {
    source: Corner,
    target: Corner,
    width: usize,
    height: usize,
}

#[repr(C)]
struct Corner {
    x: usize,
    y: usize,
    memory_type: u32,
    host: u64,
    device: u64,
    array: Handle,
    pitch: usize,
}

impl Corner {
    fn region(&self, width: usize, height: usize) -> Result<Region> {
        if self.pitch > i32::MAX as usize {
            return Err(Code::InvalidValue.because("the pitch is 2 GiB or more"));
        }
        let offset = (self.y * self.pitch + self.x) as u64;
        let row = match self.memory_type {
            1 => Region::host(self.host + offset, width),
            2 => Region::device(self.device + offset, width),
            4 => Region::anywhere(self.device + offset, width),
            _ => return Err(Code::NotSupported.because("the simulator has no arrays")),
        };
        Ok(Region { height, pitch: self.pitch, ..row })
    }
}

/// # Safety
/// Host memory must stay valid until the copy has ended.
unsafe fn copy_rectangle(rectangle: &Rectangle, stream: Option<Handle>) -> u32 {
    let Rectangle { ref source, ref target, width, height } = *rectangle;
    call("cuMemcpy2D", |driver| {
        // SAFETY: the caller's promise is the same.
        unsafe { driver.copy(target.region(width, height)?, source.region(width, height)?, stream) }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemcpy2D_v2(rectangle: &Rectangle) -> u32 {
    // SAFETY: the caller keeps host memory valid during the copy.
    unsafe { copy_rectangle(rectangle, None) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemcpy2DAsync_v2(rectangle: &Rectangle, stream: Handle) -> u32 {
    // SAFETY: the caller keeps host memory valid until the copy has ended.
    unsafe { copy_rectangle(rectangle, Some(stream)) }
}
