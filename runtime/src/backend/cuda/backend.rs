//! CUDA as a [`Backend`].

use super::Cuda;
use super::memory::CudaMemory;
use super::pinned::PinnedMemory;
use crate::Result;
use crate::backend::{
    Backend, Bindings, Capabilities, Contents, Device, Handle, Memory, Staging, Task,
};
use std::sync::Arc;
use tensor_fn_kernels::kernel::{Buffer, Kernel};
use tensor_fn_kernels::plan::Thresholds;

fn own(handle: &Handle) -> &CudaMemory {
    CudaMemory::of(&**handle)
}

impl Cuda {
    /// Memory that the application owns, and uses on this handle's stream.
    ///
    /// # Safety
    /// The range stays allocated on this GPU until the stream has passed all work queued on it.
    pub(crate) unsafe fn adopt(&self, address: u64, bytes: usize) -> Handle {
        // SAFETY: passed on to the caller.
        Arc::new(unsafe { CudaMemory::foreign(self, address, bytes, None) })
    }

    /// Keeps work on a GPU's memory in order with the application's, from now on.
    pub(crate) fn expose(memory: &Handle) -> Result<()> {
        own(memory).expose().map(drop)
    }
}

impl Backend for Cuda {
    fn allows_tf32(&self) -> bool {
        self.context.allows_tf32.load(std::sync::atomic::Ordering::Relaxed)
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            is_host: false,
            uses_application_queue: self.is_joined(),
            limits: Thresholds::CUDA,
            // Copies of a few megabytes reach the full bandwidth. Larger ones overlap less.
            preferred_budget: 64 << 20,
            slots: 3,
        }
    }

    /// The rest is left for compiled kernels, cuBLAS and other programs.
    fn default_budget(&self) -> Result<usize> {
        Ok(self.free_memory()? / 4 * 3)
    }

    fn allocate(&self, bytes: usize, _: usize, contents: Contents<'_>) -> Result<Arc<Memory>> {
        let memory = match contents {
            Contents::Uninit => CudaMemory::allocate(self, bytes),
            Contents::Zeros => CudaMemory::zeroed(self, bytes),
            Contents::CopyOf(source) => CudaMemory::from_host(self, &source[..bytes]),
        };
        Ok(Memory::on_device(bytes, Arc::new(memory?)))
    }

    fn staging(&self, bytes: usize) -> Result<Option<Box<dyn Staging>>> {
        Ok(Some(Box::new(PinnedMemory::allocate(self, bytes)?)))
    }

    fn prepare(&self, kernel: &Kernel, buffers: &[Buffer]) -> Result<()> {
        self.compile(kernel, buffers)
    }

    unsafe fn submit(&self, tasks: &[Task<'_>], bindings: Bindings<'_>) -> Result<usize> {
        let Bindings { buffers, memory, scratch } = bindings;
        let memories: Vec<_> = (0..buffers.len()).map(memory).collect();
        // SAFETY: passed on to the caller.
        unsafe {
            match scratch {
                Some(scratch) => {
                    self.run_within(tasks, buffers, &memories, own(scratch)).map(|()| 0)
                }
                None => self.run(tasks, buffers, &memories),
            }
        }
    }

    fn copies_from(&self, other: &Device) -> bool {
        other.is_cuda()
    }

    fn synchronize(&self) -> Result<()> {
        self.synchronize()
    }
}
