//! The calls into the CUDA driver.
//!
//! Handles are plain numbers, and `Context` in `context.rs` keeps them alive. A call that touches
//! memory at an address is `unsafe`.

use super::library::{self, entry_points};
use crate::{Error, ErrorKind, Result};
use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::marker::PhantomData;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

entry_points!(Api as in driver {
    cuInit(c_uint);
    cuDriverGetVersion(*mut c_int);
    cuGetErrorName(c_int, *mut *const c_char);
    cuDeviceGetCount(*mut c_int);
    cuDeviceGet(*mut c_int, c_int);
    cuDeviceGetName(*mut u8, c_int, c_int);
    cuDeviceGetAttribute(*mut c_int, c_int, c_int);
    cuDeviceTotalMem_v2(*mut usize, c_int);
    cuDeviceCanAccessPeer(*mut c_int, c_int, c_int);
    cuDevicePrimaryCtxRetain(*mut Context, c_int);
    cuDevicePrimaryCtxRelease_v2(c_int);
    cuCtxPushCurrent_v2(Context);
    cuCtxPopCurrent_v2(*mut Context);
    cuCtxGetDevice(*mut c_int);
    cuCtxEnablePeerAccess(Context, c_uint);
    cuStreamCreate(*mut Stream, c_uint);
    cuStreamDestroy_v2(Stream);
    cuStreamWaitEvent(Stream, Event, c_uint);
    cuStreamSynchronize(Stream);
    cuEventCreate(*mut Event, c_uint);
    cuEventDestroy_v2(Event);
    cuEventRecord(Event, Stream);
    cuEventQuery(Event);
    cuEventSynchronize(Event);
    cuMemPoolCreate(*mut Pool, *const PoolProperties);
    cuMemPoolDestroy(Pool);
    cuMemPoolSetAttribute(Pool, c_int, *mut u64);
    cuMemPoolGetAttribute(Pool, c_int, *mut u64);
    cuMemPoolSetAccess(Pool, *const PoolAccess, usize);
    cuMemPoolTrimTo(Pool, usize);
    cuMemAllocFromPoolAsync(*mut u64, usize, Pool, Stream);
    cuMemFreeAsync(u64, Stream);
    cuMemAlloc_v2(*mut u64, usize);
    cuMemFree_v2(u64);
    cuMemGetInfo_v2(*mut usize, *mut usize);
    cuMemHostAlloc(*mut *mut u8, usize, c_uint);
    cuMemFreeHost(*mut u8);
    cuMemcpyHtoDAsync_v2(u64, *const u8, usize, Stream);
    cuMemcpyDtoHAsync_v2(*mut u8, u64, usize, Stream);
    cuMemcpyDtoDAsync_v2(u64, u64, usize, Stream);
    cuMemcpyPeerAsync(u64, Context, u64, Context, usize, Stream);
    cuMemsetD8Async(u64, u8, usize, Stream);
    cuModuleLoadData(*mut Module, *const u8);
    cuModuleUnload(Module);
    cuModuleGetFunction(*mut Function, Module, *const c_char);
    cuLaunchKernel(
        Function, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Stream,
        *mut *mut c_void, *mut *mut c_void,
    );
});

/// `CUmemPoolProps`. CUDA versions differ only in how they name the zeros at its end.
#[repr(C)]
pub struct PoolProperties {
    allocation_type: c_int,
    handle_types: c_int,
    location_type: c_int,
    location: c_int,
    rest: [u64; 9],
}

/// `CUmemAccessDesc`.
#[repr(C)]
pub struct PoolAccess {
    location_type: c_int,
    location: c_int,
    flags: c_int,
}

/// The driver, or why it cannot be loaded.
fn api() -> Result<&'static Api> {
    static API: OnceLock<std::result::Result<Api, &str>> = OnceLock::new();
    if !cfg!(feature = "cuda") {
        let message = "tensor-fn was built without CUDA: turn on its `cuda` feature";
        return Err(Error::new(ErrorKind::Device, message));
    }
    let find = || {
        let library = library::open_driver().ok_or("the CUDA driver (libcuda) was not found")?;
        Api::find(library).ok_or("the CUDA driver is too old")
    };
    API.get_or_init(find).as_ref().map_err(|why| unavailable(why))
}

/// Calls an entry point, and turns its status into a `Result`.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {
        api().and_then(|api| {
            // SAFETY: handles are live. Pointers are to locals of the right type, or are vouched
            // for by the caller of an `unsafe fn`.
            let status = unsafe { (api.$name)($($argument),*) };
            if status == 0 { Ok(()) } else { Err(failure(status, stringify!($name))) }
        })
    };
}

macro_rules! handles {
    ($($name:ident)*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[repr(transparent)]
        pub struct $name(pub usize);
    )*};
}

handles!(Context Stream Event Pool Module Function);

/// What a call writes through its first argument.
fn output<T: Default>(call: impl FnOnce(*mut T) -> Result<()>) -> Result<T> {
    let mut value = T::default();
    call(&raw mut value).map(|()| value)
}

#[cold]
fn failure(status: c_int, call: &str) -> Error {
    const OUT_OF_MEMORY: c_int = 2;
    const ILLEGAL_ADDRESS: c_int = 700;
    const MISALIGNED_ADDRESS: c_int = 716;
    let mut name = null();
    // SAFETY: the driver gives a static text, or leaves null.
    let name = unsafe {
        let _ = api().map(|api| (api.cuGetErrorName)(status, &mut name));
        if name.is_null() { c"an unknown error" } else { CStr::from_ptr(name) }
    };
    let kind = if status == OUT_OF_MEMORY { ErrorKind::Allocation } else { ErrorKind::Driver };
    let is_lasting = matches!(status, ILLEGAL_ADDRESS | MISALIGNED_ADDRESS);
    let advice = if is_lasting { "; the GPU stays unusable until the process ends" } else { "" };
    let name = name.to_string_lossy();
    Error::new(kind, format!("the CUDA driver failed in {call} with {name} ({status}){advice}"))
}

fn unavailable(why: &str) -> Error {
    let message = format!(
        "{why}: install NVIDIA's driver, version 525 or later, from \
         https://www.nvidia.com/drivers (in a container, pass `--gpus all`)"
    );
    Error::new(ErrorKind::Device, message)
}

/// How many GPUs the driver sees.
#[cfg(feature = "mpi")]
pub fn gpu_count() -> Result<usize> {
    load()?;
    output(|out| call!(cuDeviceGetCount(out))).map(|count| count as usize)
}

/// Loads and starts the driver. Gives the CUDA version that it supports, such as 12040 for 12.4.
pub fn load() -> Result<i32> {
    api()?;
    let started = call!(cuInit(0)).and_then(|()| output(|out| call!(cuDriverGetVersion(out))));
    match started {
        Ok(version @ 12000..) => Ok(version),
        Ok(_) => Err(unavailable("the CUDA driver is older than CUDA 12")),
        Err(error) => Err(unavailable(&format!("no GPU is usable, as {error}"))),
    }
}

/// The facts about one GPU.
pub struct Card {
    pub ordinal: usize,
    pub name: String,
    /// The compute capability, such as 86.
    pub architecture: u32,
    /// The major CUDA version of its driver.
    pub driver_cuda: i32,
    pub processors: usize,
    pub memory_bytes: usize,
    pub has_pools: bool,
}

impl Card {
    /// The GPU of the thread's current context.
    pub fn current() -> Result<Self> {
        const MULTIPROCESSOR_COUNT: c_int = 16;
        const COMPUTE_CAPABILITY_MAJOR: c_int = 75;
        const COMPUTE_CAPABILITY_MINOR: c_int = 76;
        const MEMORY_POOLS_SUPPORTED: c_int = 115;
        let device = output(|out| call!(cuCtxGetDevice(out)))?;
        let attribute = |which| {
            output(|out| call!(cuDeviceGetAttribute(out, which, device))).map(|value| value as u32)
        };
        let mut name = [0u8; 256];
        call!(cuDeviceGetName(name.as_mut_ptr(), 255, device))?;
        Ok(Self {
            ordinal: device as usize,
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into(),
            architecture: 10 * attribute(COMPUTE_CAPABILITY_MAJOR)?
                + attribute(COMPUTE_CAPABILITY_MINOR)?,
            driver_cuda: load()? / 1000,
            processors: attribute(MULTIPROCESSOR_COUNT)? as usize,
            memory_bytes: output(|out| call!(cuDeviceTotalMem_v2(out, device)))?,
            has_pools: attribute(MEMORY_POOLS_SUPPORTED)? != 0,
        })
    }

    /// Whether a link lets it reach the other's memory.
    pub fn can_reach(&self, other: &Self) -> Result<bool> {
        let [own, other] = [self, other].map(|card| card.ordinal as c_int);
        Ok(own != other && output(|out| call!(cuDeviceCanAccessPeer(out, own, other)))? != 0)
    }

    /// The newest major CUDA version that runs on it. CUDA 13 dropped the cards before Turing.
    pub fn newest_cuda(&self) -> i32 {
        self.driver_cuda.min(if self.architecture < 75 { 12 } else { 13 })
    }
}

thread_local! {
    /// The context of the thread's innermost [`Current`].
    static BOUND: Cell<Option<Context>> = const { Cell::new(None) };
}

/// While this lives, a context is current on the thread. The application's own comes back after.
pub struct Current {
    outer: Option<Context>,
    thread: PhantomData<*const ()>,
}

impl Drop for Current {
    fn drop(&mut self) {
        if BOUND.replace(self.outer) != self.outer {
            let _ = call!(cuCtxPopCurrent_v2(&mut Context::default()));
        }
    }
}

impl Context {
    /// Retains a GPU's primary context for the rest of the process.
    pub fn primary(ordinal: usize) -> Result<Self> {
        let count = output(|out| call!(cuDeviceGetCount(out)))?;
        if ordinal >= count as usize {
            let message = format!(
                "there is no GPU {ordinal}: the driver sees {count}, numbered from 0; \
                 check `nvidia-smi` and CUDA_VISIBLE_DEVICES"
            );
            return Err(Error::new(ErrorKind::Device, message));
        }
        let device = output(|out| call!(cuDeviceGet(out, ordinal as i32)))?;
        output(|out| call!(cuDevicePrimaryCtxRetain(out, device)))
    }

    /// Whether this is the primary context of its GPU. If so, it is retained as by `primary`.
    pub fn retain_if_primary(self, ordinal: usize) -> bool {
        let Ok(primary) = Self::primary(ordinal) else { return false };
        if primary != self {
            let _ = call!(cuDevicePrimaryCtxRelease_v2(ordinal as c_int));
        }
        primary == self
    }

    /// Inside another `bind` of this context, it costs no driver call.
    pub fn bind(self) -> Result<Current> {
        let outer = BOUND.get();
        if outer != Some(self) {
            call!(cuCtxPushCurrent_v2(self))?;
            BOUND.set(Some(self));
        }
        Ok(Current { outer, thread: PhantomData })
    }

    /// Lets the current context reach this one's plain allocations.
    pub fn open_to_current(self) -> Result<()> {
        call!(cuCtxEnablePeerAccess(self, 0))
    }
}

impl Stream {
    /// A handle that keeps this one's order on every thread. `CU_STREAM_PER_THREAD` means another
    /// stream on each; the legacy default stream takes turns with all of those.
    pub fn for_all_threads(self) -> Self {
        const LEGACY: Stream = Stream(1);
        const PER_THREAD: Stream = Stream(2);
        if self == PER_THREAD { LEGACY } else { self }
    }

    /// A stream that does not wait for the default stream.
    pub fn new() -> Result<Self> {
        const NON_BLOCKING: u32 = 1;
        output(|out| call!(cuStreamCreate(out, NON_BLOCKING)))
    }

    pub fn destroy(self) {
        let _ = call!(cuStreamDestroy_v2(self));
    }

    pub fn record(self, event: Event) -> Result<()> {
        call!(cuEventRecord(event, self))
    }

    pub fn wait(self, event: Event) -> Result<()> {
        call!(cuStreamWaitEvent(self, event, 0))
    }

    /// # Safety
    /// Both ranges are allocated and left alone until the copy ends; so for the next four.
    pub unsafe fn upload(self, to: u64, from: *const u8, bytes: usize) -> Result<()> {
        call!(cuMemcpyHtoDAsync_v2(to, from, bytes, self))
    }

    pub unsafe fn download(self, to: *mut u8, from: u64, bytes: usize) -> Result<()> {
        call!(cuMemcpyDtoHAsync_v2(to, from, bytes, self))
    }

    pub unsafe fn copy(self, to: u64, from: u64, bytes: usize) -> Result<()> {
        call!(cuMemcpyDtoDAsync_v2(to, from, bytes, self))
    }

    pub unsafe fn copy_across(
        self,
        to: (u64, Context),
        from: (u64, Context),
        bytes: usize,
    ) -> Result<()> {
        call!(cuMemcpyPeerAsync(to.0, to.1, from.0, from.1, bytes, self))
    }

    pub unsafe fn zero(self, to: u64, bytes: usize) -> Result<()> {
        call!(cuMemsetD8Async(to, 0, bytes, self))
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
        let arguments = arguments.as_mut_ptr();
        call!(cuLaunchKernel(function, grid, 1, 1, block, 1, 1, 0, self, arguments, null_mut()))
    }
}

impl Event {
    pub fn new() -> Result<Self> {
        const DISABLE_TIMING: u32 = 2;
        output(|out| call!(cuEventCreate(out, DISABLE_TIMING)))
    }

    pub fn destroy(self) {
        let _ = call!(cuEventDestroy_v2(self));
    }

    pub fn synchronize(self) -> Result<()> {
        call!(cuEventSynchronize(self))
    }

    pub fn has_happened(self) -> bool {
        call!(cuEventQuery(self)).is_ok()
    }
}

impl Pool {
    /// A pool that keeps what is freed. The default pool gives it back at every wait, and belongs
    /// to the application.
    pub fn new(ordinal: usize) -> Result<Self> {
        const RELEASE_THRESHOLD: c_int = 4;
        // Pinned allocations with no export handles, located on a device.
        let properties = PoolProperties {
            allocation_type: 1,
            handle_types: 0,
            location_type: 1,
            location: ordinal as c_int,
            rest: [0; 9],
        };
        let pool = output(|out| call!(cuMemPoolCreate(out, &properties)))?;
        call!(cuMemPoolSetAttribute(pool, RELEASE_THRESHOLD, &mut { u64::MAX })).map(|()| pool)
    }

    pub fn destroy(self) {
        let _ = call!(cuMemPoolDestroy(self));
    }

    /// Lets another GPU read and write its allocations.
    pub fn open_to(self, ordinal: usize) -> Result<()> {
        let access = PoolAccess { location_type: 1, location: ordinal as c_int, flags: 3 };
        call!(cuMemPoolSetAccess(self, &access, 1))
    }

    pub fn trim(self) -> Result<()> {
        call!(cuMemPoolTrimTo(self, 0))
    }

    /// The bytes that it holds for later allocations.
    pub fn idle_bytes(self) -> Result<usize> {
        const RESERVED_MEM_CURRENT: c_int = 5;
        const USED_MEM_CURRENT: c_int = 7;
        let bytes = |which| output(|out| call!(cuMemPoolGetAttribute(self, which, out)));
        Ok(bytes(RESERVED_MEM_CURRENT)?.saturating_sub(bytes(USED_MEM_CURRENT)?) as usize)
    }
}

/// Allocates in the order of `stream`, or at once where the GPU has no pools.
pub fn allocate(pool: Option<Pool>, stream: Stream, bytes: usize) -> Result<u64> {
    output(|out| match pool {
        Some(pool) => call!(cuMemAllocFromPoolAsync(out, bytes, pool, stream)),
        None => call!(cuMemAlloc_v2(out, bytes)),
    })
}

/// # Safety
/// `address` came from [`allocate`] with this pool, and `stream` is after its last use.
pub unsafe fn free(pool: Option<Pool>, stream: Stream, address: u64) -> Result<()> {
    if pool.is_some() {
        return call!(cuMemFreeAsync(address, stream));
    }
    call!(cuStreamSynchronize(stream))?;
    call!(cuMemFree_v2(address))
}

pub fn free_bytes() -> Result<usize> {
    output(|free| call!(cuMemGetInfo_v2(free, &mut 0)))
}

/// Page-locked host memory. It is not write-combined, which the CPU would read slowly.
pub fn allocate_pinned(bytes: usize) -> Result<*mut u8> {
    output(|out| call!(cuMemHostAlloc(out, bytes, 0)))
}

/// # Safety
/// `start` came from [`allocate_pinned`], and no copy uses it.
pub unsafe fn free_pinned(start: *mut u8) {
    let _ = call!(cuMemFreeHost(start));
}

impl Module {
    /// # Safety
    /// `cubin` is a whole image: the driver trusts the lengths in it.
    pub unsafe fn load(cubin: &[u8]) -> Result<Self> {
        output(|out| call!(cuModuleLoadData(out, cubin.as_ptr())))
    }

    pub fn function(self, name: &CStr) -> Result<Function> {
        output(|out| call!(cuModuleGetFunction(out, self, name.as_ptr())))
    }

    pub fn unload(self) {
        let _ = call!(cuModuleUnload(self));
    }
}
