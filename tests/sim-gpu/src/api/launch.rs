//! Modules, functions and launches.

use std::ffi::c_void;
use std::slice::from_raw_parts;

use super::device::THREADS_PER_MULTIPROCESSOR;
use super::{Out, Text, entry_points, unknown_attribute};
use crate::driver::Handle;
use crate::driver::module::Dimensions;
use crate::error::{Code, Result};
use crate::machine::kernel::Kernel;
use crate::ptx::cubin;

entry_points! { |driver|
    fn cuModuleLoadData(module: Out<Handle>, image: Text) {
        // SAFETY: the image is a whole cubin or a terminated text.
        match unsafe { cubin_at(image.0.cast()) } {
            Some(cubin) => module.set(driver.load_module(&cubin::ptx(cubin).ok_or(Code::InvalidImage)?, true)?),
            None => module.set(driver.load_module(image.get().map_err(|_| Code::InvalidImage)?, false)?),
        }
    }

    fn cuModuleUnload(module: Handle) {
        driver.unload_module(module)
    }

    fn cuModuleGetFunction(function: Out<Handle>, module: Handle, name: Text) {
        function.set(driver.function(module, name.get()?)?)
    }

    fn cuModuleGetGlobal_v2(address: Out<u64>, bytes: Out<usize>, module: Handle, name: Text) {
        let variable = driver.variable(module, name.get()?)?;
        address.set_if_wanted(variable.0);
        bytes.set_if_wanted(variable.1);
        Ok(())
    }

    /// By the numbers of `CUfunction_attribute`.
    fn cuFuncGetAttribute(value: Out<u32>, attribute: u32, function: Handle) {
        let function = driver.functions.get(function)?;
        value.set(match attribute {
            0 => function.max_threads(),
            1 => function.kernel.shared_bytes() as u32,
            8 => function.max_dynamic_shared_bytes as u32,
            _ => return unknown_attribute(attribute),
        })
    }

    fn cuFuncSetAttribute(function: Handle, attribute: u32, value: u32) {
        let function = driver.functions.get(function)?;
        let room = driver.settings.shared_bytes_on_request() - function.kernel.shared_bytes();
        match attribute {
            8 if value as usize > room => return Err(Code::InvalidValue.into()),
            8 => function.max_dynamic_shared_bytes = value as usize,
            9 => {} // the split between shared memory and cache
            _ => return unknown_attribute(attribute),
        }
        Ok(())
    }

    /// Goes by threads and shared memory alone, since PTX does not tell how many registers it takes.
    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks: Out<u32>, function: Handle, threads: u32, dynamic: usize) {
        let shared = driver.functions.get(function)?.kernel.shared_bytes() + dynamic;
        let by_memory = driver.settings.shared_bytes_on_request() / shared.max(1);
        blocks.set((THREADS_PER_MULTIPROCESSOR / threads.max(64)).min(by_memory as u32))
    }

    fn cuLaunchKernel(
        function: Handle,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        block_x: u32,
        block_y: u32,
        block_z: u32,
        shared_bytes: u32,
        stream: Handle,
        arguments: *const *const u8,
        extra: *const c_void,
    ) {
        if !extra.is_null() {
            return Err(Code::NotSupported.because("the simulator takes no `extra` arguments"));
        }
        // SAFETY: the caller passes an argument for each parameter.
        let parameters = unsafe { pack(&driver.functions.get(function)?.kernel, arguments) }?;
        let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
        let dimensions = Dimensions { grid, block, dynamic_shared_bytes: shared_bytes as usize };
        driver.launch(function, dimensions, parameters, stream)
    }
}

/// # Safety
/// `image` must be null, a whole cubin or a terminated text.
unsafe fn cubin_at<'a>(image: *const u8) -> Option<&'a [u8]> {
    // SAFETY: the comparison stops at a text's end, and after the magic comes a whole cubin.
    unsafe {
        let matches = |(index, &byte): (usize, &u8)| *image.add(index) == byte;
        if image.is_null() || !cubin::MAGIC.iter().enumerate().all(matches) {
            return None;
        }
        Some(from_raw_parts(image, cubin::length(from_raw_parts(image, cubin::HEADER_BYTES))?))
    }
}

/// # Safety
/// `arguments` must be null, or hold for each parameter a pointer to a value of its size.
unsafe fn pack(kernel: &Kernel, arguments: *const *const u8) -> Result<Vec<u8>> {
    let mut block = vec![0; kernel.parameter_bytes()];
    for (index, place) in kernel.parameters.iter().enumerate() {
        if arguments.is_null() {
            return Err(Code::InvalidValue.because("the kernel's arguments are missing"));
        }
        // SAFETY: by the caller's promise.
        unsafe {
            block[place.start..]
                .as_mut_ptr()
                .copy_from_nonoverlapping(*arguments.add(index), place.len())
        };
    }
    Ok(block)
}
