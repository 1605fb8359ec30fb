//! The calls into the CUDA driver.
//!
//! Handles are plain numbers, and `Context` in `context.rs` keeps them alive. A call that touches
//! memory at an address is `unsafe`. Without the `cuda` feature every call fails.
#![cfg_attr(not(feature = "cuda"), allow(unused, clippy::let_unit_value))]

use crate::{Error, ErrorKind, Result};
#[cfg(feature = "cuda")]
use cudarc::driver::sys;
use std::ffi::{CStr, c_void};
use std::marker::PhantomData;
use std::ptr::null_mut;

/// Calls an entry point, and turns its status into a `Result`.
#[cfg(feature = "cuda")]
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        // SAFETY: a handle exists only after `load` has found every entry point, and is live.
        // Pointers are to locals of the right type, or are vouched for by an `unsafe fn`'s caller.
        let status = unsafe { sys::$name($($argument),*) };
        check(status, stringify!($name))
    }};
}

#[cfg(not(feature = "cuda"))]
macro_rules! call {
    ($($call:tt)*) => {
        Result::<()>::Err(not_built())
    };
}

macro_rules! handles {
    ($($name:ident)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct $name(usize);

        impl $name {
            pub fn from_raw(raw: *mut c_void) -> Self {
                Self(raw.expose_provenance())
            }

            pub fn as_raw(self) -> *mut c_void {
                std::ptr::with_exposed_provenance_mut(self.0)
            }

            #[allow(dead_code, reason = "the same for every kind of handle")]
            fn make(call: impl FnOnce(*mut *mut c_void) -> Result<()>) -> Result<Self> {
                let mut raw = null_mut();
                call(&raw mut raw).map(|()| Self::from_raw(raw))
            }
        }
    )*};
}

handles!(Context Stream Event Pool Module Function);

#[cfg(not(feature = "cuda"))]
pub fn not_built() -> Error {
    Error::new(ErrorKind::Device, "tensor-fn was built without CUDA: turn on its `cuda` feature")
}

#[cfg(feature = "cuda")]
fn check(status: sys::CUresult, call: &str) -> Result<()> {
    let kind = match status {
        sys::CUresult::CUDA_SUCCESS => return Ok(()),
        sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY => ErrorKind::Allocation,
        _ => ErrorKind::Driver,
    };
    let advice = match status as u32 {
        700 | 716 => "; the GPU stays unusable until the process ends",
        _ => "",
    };
    Err(Error::new(kind, format!("the CUDA driver failed in {call} with {status:?}{advice}")))
}

/// Loads and starts the driver. Gives the CUDA version that it supports, such as 12040 for 12.4.
pub fn load() -> Result<i32> {
    const INSTALL: &str = "install NVIDIA's driver, version 525 or later, from \
        https://www.nvidia.com/drivers (in a container, pass `--gpus all`)";
    let unavailable = |why: &str| Error::new(ErrorKind::Device, format!("{why}: {INSTALL}"));
    #[cfg(feature = "cuda")]
    {
        // cudarc panics on a missing library or symbol, so ask first. The pool calls are the
        // youngest that this file uses.
        // SAFETY: loading the driver runs only its initialisers, and the symbol is not called.
        unsafe {
            if !sys::is_culib_present() {
                return Err(unavailable("the CUDA driver (libcuda) was not found"));
            }
            if sys::culib().get::<*const c_void>("cuMemAllocFromPoolAsync").is_err() {
                return Err(unavailable("the CUDA driver is too old"));
            }
        }
    }
    let mut version = 0;
    call!(cuDriverGetVersion(&mut version))?;
    call!(cuInit(0)).map_err(|error| unavailable(&format!("no GPU is usable ({error})")))?;
    if version < 12000 {
        return Err(unavailable("the CUDA driver is older than CUDA 12"));
    }
    Ok(version)
}

/// The facts about one GPU.
pub struct Card {
    pub ordinal: usize,
    pub name: String,
    /// The compute capability, such as 86.
    pub architecture: u32,
    pub processors: usize,
    pub has_pools: bool,
}

impl Card {
    /// The GPU of the thread's current context.
    pub fn current() -> Result<Self> {
        let mut device = 0;
        call!(cuCtxGetDevice(&mut device))?;
        macro_rules! attribute {
            ($name:ident) => {{
                let mut value = 0;
                call!(cuDeviceGetAttribute(&mut value, sys::CUdevice_attribute::$name, device))?;
                value as u32
            }};
        }
        let mut name = [0u8; 256];
        call!(cuDeviceGetName(name.as_mut_ptr().cast(), 255, device))?;
        Ok(Self {
            ordinal: device as usize,
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into(),
            architecture: 10 * attribute!(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
                + attribute!(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
            processors: attribute!(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) as usize,
            has_pools: attribute!(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED) != 0,
        })
    }
}

/// While this lives, a context is current on the thread. The application's own comes back after.
pub struct Current(PhantomData<*const ()>);

impl Drop for Current {
    fn drop(&mut self) {
        let _ = call!(cuCtxPopCurrent_v2(&mut null_mut()));
    }
}

impl Context {
    /// Retains a GPU's primary context for the rest of the process.
    pub fn primary(ordinal: usize) -> Result<Self> {
        let (mut count, mut device) = (0, 0);
        call!(cuDeviceGetCount(&mut count))?;
        if ordinal >= count as usize {
            let message = format!(
                "there is no GPU {ordinal}: the driver sees {count}, numbered from 0; \
                 check `nvidia-smi` and CUDA_VISIBLE_DEVICES"
            );
            return Err(Error::new(ErrorKind::Device, message));
        }
        call!(cuDeviceGet(&mut device, ordinal as i32))?;
        Self::make(|raw| call!(cuDevicePrimaryCtxRetain(raw.cast(), device)))
    }

    pub fn bind(self) -> Result<Current> {
        call!(cuCtxPushCurrent_v2(self.as_raw().cast())).map(|()| Current(PhantomData))
    }
}

impl Stream {
    /// A stream that does not wait for the default stream.
    pub fn new() -> Result<Self> {
        const NON_BLOCKING: u32 = 1;
        Self::make(|raw| call!(cuStreamCreate(raw.cast(), NON_BLOCKING)))
    }

    pub fn destroy(self) {
        let _ = call!(cuStreamDestroy_v2(self.as_raw().cast()));
    }

    pub fn record(self, event: Event) -> Result<()> {
        call!(cuEventRecord(event.as_raw().cast(), self.as_raw().cast()))
    }

    pub fn wait(self, event: Event) -> Result<()> {
        call!(cuStreamWaitEvent(self.as_raw().cast(), event.as_raw().cast(), 0))
    }

    /// # Safety
    /// Both ranges are allocated and left alone until the copy ends; so for the next three.
    pub unsafe fn upload(self, to: u64, from: *const u8, bytes: usize) -> Result<()> {
        call!(cuMemcpyHtoDAsync_v2(to, from.cast(), bytes, self.as_raw().cast()))
    }

    pub unsafe fn download(self, to: *mut u8, from: u64, bytes: usize) -> Result<()> {
        call!(cuMemcpyDtoHAsync_v2(to.cast(), from, bytes, self.as_raw().cast()))
    }

    pub unsafe fn copy(self, to: u64, from: u64, bytes: usize) -> Result<()> {
        call!(cuMemcpyDtoDAsync_v2(to, from, bytes, self.as_raw().cast()))
    }

    pub unsafe fn zero(self, to: u64, bytes: usize) -> Result<()> {
        call!(cuMemsetD8Async(to, 0, bytes, self.as_raw().cast()))
    }

    /// # Safety
    /// `arguments` point to one value for each parameter, and the kernel stays within its memory.
    pub unsafe fn launch(
        self,
        function: Function,
        grid: u32,
        block: u32,
        arguments: &mut [*mut c_void],
    ) -> Result<()> {
        let (function, stream) = (function.as_raw(), self.as_raw());
        let arguments = arguments.as_mut_ptr();
        call!(cuLaunchKernel(
            function.cast(),
            grid,
            1,
            1,
            block,
            1,
            1,
            0,
            stream.cast(),
            arguments,
            null_mut()
        ))
    }
}

impl Event {
    pub fn new() -> Result<Self> {
        const DISABLE_TIMING: u32 = 2;
        Self::make(|raw| call!(cuEventCreate(raw.cast(), DISABLE_TIMING)))
    }

    pub fn destroy(self) {
        let _ = call!(cuEventDestroy_v2(self.as_raw().cast()));
    }

    pub fn synchronize(self) -> Result<()> {
        call!(cuEventSynchronize(self.as_raw().cast()))
    }

    pub fn has_happened(self) -> bool {
        call!(cuEventQuery(self.as_raw().cast())).is_ok()
    }
}

impl Pool {
    /// A pool that keeps what is freed. The default pool gives it back at every wait, and belongs
    /// to the application.
    pub fn new(ordinal: usize) -> Result<Self> {
        // `CUmemPoolProps` in 32-bit words, since its fields' names differ between CUDA versions:
        // pinned allocations, no export handles, located on a device, and that device.
        let mut properties = [0u32; 22];
        properties[..4].copy_from_slice(&[1, 0, 1, ordinal as u32]);
        #[repr(align(8))]
        struct Aligned(#[allow(dead_code, reason = "the driver reads it")] [u32; 22]);
        #[cfg(feature = "cuda")]
        const _: () = assert!(size_of::<Aligned>() == size_of::<sys::CUmemPoolProps>());
        let properties = Aligned(properties);
        let pool =
            Self::make(|raw| call!(cuMemPoolCreate(raw.cast(), (&raw const properties).cast())))?;
        let mut keep = u64::MAX;
        call!(cuMemPoolSetAttribute(
            pool.as_raw().cast(),
            sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
            (&raw mut keep).cast()
        ))?;
        Ok(pool)
    }

    pub fn destroy(self) {
        let _ = call!(cuMemPoolDestroy(self.as_raw().cast()));
    }

    pub fn trim(self) -> Result<()> {
        call!(cuMemPoolTrimTo(self.as_raw().cast(), 0))
    }

    /// The bytes that it holds for later allocations.
    pub fn idle_bytes(self) -> Result<usize> {
        macro_rules! attribute {
            ($name:ident) => {{
                let mut value = 0u64;
                let out = &raw mut value;
                let pool = self.as_raw();
                call!(cuMemPoolGetAttribute(
                    pool.cast(),
                    sys::CUmemPool_attribute::$name,
                    out.cast()
                ))?;
                value as usize
            }};
        }
        let reserved = attribute!(CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
        Ok(reserved.saturating_sub(attribute!(CU_MEMPOOL_ATTR_USED_MEM_CURRENT)))
    }
}

/// Allocates in the order of `stream`, or at once where the GPU has no pools.
pub fn allocate(pool: Option<Pool>, stream: Stream, bytes: usize) -> Result<u64> {
    let mut address = 0;
    match pool {
        Some(pool) => call!(cuMemAllocFromPoolAsync(
            &mut address,
            bytes,
            pool.as_raw().cast(),
            stream.as_raw().cast()
        ))?,
        None => call!(cuMemAlloc_v2(&mut address, bytes))?,
    }
    Ok(address)
}

/// # Safety
/// `address` came from [`allocate`] with this pool, and `stream` is after its last use.
pub unsafe fn free(pool: Option<Pool>, stream: Stream, address: u64) -> Result<()> {
    if pool.is_some() {
        return call!(cuMemFreeAsync(address, stream.as_raw().cast()));
    }
    call!(cuStreamSynchronize(stream.as_raw().cast()))?;
    call!(cuMemFree_v2(address))
}

pub fn free_bytes() -> Result<usize> {
    let (mut free, mut total) = (0, 0);
    call!(cuMemGetInfo_v2(&mut free, &mut total)).map(|()| free)
}

/// Page-locked host memory. It is not write-combined, which the CPU would read slowly.
pub fn allocate_pinned(bytes: usize) -> Result<*mut u8> {
    let mut raw = null_mut::<c_void>();
    call!(cuMemHostAlloc(&mut raw, bytes, 0)).map(|()| raw.cast())
}

/// # Safety
/// `start` came from [`allocate_pinned`], and no copy uses it.
pub unsafe fn free_pinned(start: *mut u8) {
    let _ = call!(cuMemFreeHost(start.cast()));
}

impl Module {
    /// # Safety
    /// `cubin` is a whole image: the driver trusts the lengths in it.
    pub unsafe fn load(cubin: &[u8]) -> Result<Self> {
        Self::make(|raw| call!(cuModuleLoadData(raw.cast(), cubin.as_ptr().cast())))
    }

    pub fn function(self, name: &CStr) -> Result<Function> {
        Function::make(|raw| {
            call!(cuModuleGetFunction(raw.cast(), self.as_raw().cast(), name.as_ptr()))
        })
    }

    pub fn unload(self) {
        let _ = call!(cuModuleUnload(self.as_raw().cast()));
    }
}
