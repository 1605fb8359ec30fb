//! Devices. No other layer knows which kinds there are: it asks a [`Backend`] for what it needs.
//!
//! A new kind implements the three traits here, and gets a variant in `device.rs`.

mod cuda;
mod device;
mod host;
mod memory;
mod placement;
#[cfg(feature = "wgpu")]
mod wgpu;

pub use cuda::Cuda;
pub(crate) use cuda::in_few_launches;
pub use device::Device;
pub use host::{Cpu, empty_cache};
pub(crate) use host::{HOST_BUDGET, empty_vec, out_of_memory};
pub(crate) use memory::{KnownIntegers, Memory};
pub use placement::{Anywhere, Join, Placement, Site};
#[cfg(feature = "wgpu")]
pub use wgpu::Wgpu;

use crate::Result;
use std::any::Any;
use std::cell::Cell;
use std::fmt::Display;
use std::mem::MaybeUninit;
use std::panic::RefUnwindSafe;
use std::sync::Arc;
use tensor_fn_kernels::kernel::{Buffer, BufferId, Kernel};
use tensor_fn_kernels::plan;

/// One device: it allocates memory, and runs kernels on it in the order in which they come.
pub(crate) trait Backend: Display {
    fn capabilities(&self) -> Capabilities;

    /// Whether its `f32` products may round their factors, to run on tensor cores.
    fn allows_tf32(&self) -> bool {
        false
    }

    /// The bytes that an executor may take if its user states no budget.
    fn default_budget(&self) -> Result<usize>;

    /// `align` is at most 8. An upload may still be under way on return.
    fn allocate(&self, bytes: usize, align: usize, contents: Contents<'_>) -> Result<Arc<Memory>>;

    /// Host memory to copy through; none if the device needs no copies.
    fn staging(&self, bytes: usize) -> Result<Option<Box<dyn Staging>>>;

    /// Compiles a kernel for these layouts, ahead of its first use.
    fn prepare(&self, kernel: &Kernel, buffers: &[Buffer]) -> Result<()>;

    /// Runs or queues kernels, and gives the peak bytes that the device took for itself.
    ///
    /// # Safety
    /// The kernels were planned for the buffers. Each buffer that they use is alive on this device,
    /// and one that they write is used by nothing else.
    unsafe fn submit(&self, tasks: &[Task<'_>], bindings: Bindings<'_>) -> Result<usize>;

    /// How many of the first kernels it would run as one, so that none has a time of its own.
    fn interleaved(&self, _: &[&Kernel], _: &[Buffer]) -> usize {
        1
    }

    /// Tries a scatter whose positions have not been checked. If it gives true, they were all in
    /// range and it has run. Otherwise nothing has changed.
    ///
    /// # Safety
    /// As for [`submit`](Self::submit).
    unsafe fn try_scatter(&self, _: Task<'_>, _: Bindings<'_>) -> Result<bool> {
        Ok(false)
    }

    /// Whether its memory can [copy](DeviceMemory::copy_from) from another device's.
    fn copies_from(&self, _: &Device) -> bool {
        false
    }

    /// Waits for all that was queued.
    fn synchronize(&self) -> Result<()>;
}

/// What the layers above may know of a device.
#[derive(Clone, Copy)]
pub(crate) struct Capabilities {
    /// Whether its kernels use the host's memory, and have ended when `submit` returns.
    pub is_host: bool,
    /// Whether its work goes to a queue of the application's, which expects the results there.
    pub uses_application_queue: bool,
    /// What the planner tunes kernels by.
    pub limits: plan::Thresholds,
    /// A streamed formula takes more bytes than this only to move clearly fewer.
    pub preferred_budget: usize,
    /// How many copies of a streamed operand's window keep the device and its links busy.
    pub slots: usize,
}

/// What new memory holds.
pub(crate) enum Contents<'a> {
    Uninit,
    Zeros,
    CopyOf(&'a [u8]),
}

/// A kernel to run.
pub(crate) struct Task<'a> {
    pub kernel: &'a Kernel,
    /// If it will run again, a place for what the back end has worked out about it.
    pub memo: Option<&'a Memo>,
    /// Whether it comes with the task before it each time, and may gain by sharing its cache.
    pub follows: bool,
}

/// Each back end chooses what it keeps here.
pub(crate) type Memo = Cell<Option<Box<dyn Any>>>;

/// What kernels run on.
#[derive(Clone, Copy)]
pub(crate) struct Bindings<'a> {
    pub buffers: &'a [Buffer],
    /// The allocation that holds a buffer; none on the host.
    pub memory: &'a dyn Fn(BufferId) -> Option<Handle>,
    /// If set, the device makes do with this for its partial results, and allocates none.
    pub scratch: Option<&'a Handle>,
}

/// An allocation on a device, which is freed after its last handle and its last queued use.
pub(crate) type Handle = Arc<dyn DeviceMemory>;

/// Bytes that the host cannot reach. Work on them happens in the order in which it was queued.
pub(crate) trait DeviceMemory: Any + Send + Sync + RefUnwindSafe {
    fn device(&self) -> Device;

    /// The [`Buffer::address`] of its first byte. A device without pointers gives the offset in
    /// the resource that it binds, since kernels get the handle too.
    fn address(&self) -> u64;

    /// Fills `target` from `offset`, after all queued writes.
    fn download(&self, offset: usize, target: &mut [MaybeUninit<u8>]) -> Result<()>;

    /// Starts to copy `bytes` from `from` of `source` to `to`. The source is on this device, or on
    /// one that it [copies from](Backend::copies_from).
    fn copy_from(&self, to: usize, source: &Handle, from: usize, bytes: usize) -> Result<()>;

    /// Waits for the queued writes to it.
    fn wait(&self) -> Result<()>;

    /// What was last [noted](Self::note_integers), unless anything may have written to it since.
    fn known_integers(&self) -> Option<KnownIntegers> {
        None
    }

    /// Notes what so many of its bytes hold once all queued writes have happened, if that is all.
    fn note_integers(&self, _bytes: usize, _: KnownIntegers) {}

    /// A range whose work does not wait for that of other parts.
    ///
    /// # Safety
    /// While the part lives, `self` does too, and nothing else uses the range.
    unsafe fn part(&self, offset: usize, len: usize) -> Handle;
}

/// Host memory that a device copies to and from while it computes.
pub(crate) trait Staging: Send {
    fn len(&self) -> usize;

    /// The bytes, once the copies that use them have ended.
    fn bytes(&mut self) -> Result<&mut [u8]>;

    /// Starts to copy its first `bytes` to `offset` of `target`.
    fn send(&mut self, target: &dyn DeviceMemory, offset: usize, bytes: usize) -> Result<()>;

    /// Starts to copy `bytes` from `offset` of `source` to its start.
    fn fetch(&mut self, source: &dyn DeviceMemory, offset: usize, bytes: usize) -> Result<()>;

    /// # Safety
    /// As for [`DeviceMemory::part`].
    unsafe fn part(&self, offset: usize, len: usize) -> Box<dyn Staging>;
}
