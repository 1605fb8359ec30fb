//! wgpu as a [`Backend`].

use super::Wgpu;
use super::memory::{Pages, WgpuMemory};
use super::queue::Command;
use super::record::Recording;
use super::staging::HostBytes;
use crate::Result;
use crate::backend::{Backend, Bindings, Capabilities, Contents, Memory, Staging, Task};
use std::sync::Arc;
use tensor_fn_kernels::kernel::{Buffer, Kernel};
use tensor_fn_kernels::plan::Thresholds;

impl Backend for Wgpu {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            is_host: false,
            uses_application_queue: false,
            limits: Thresholds::GPU,
            preferred_budget: self.context.limits.page.min(64 << 20),
            slots: 3,
        }
    }

    /// wgpu does not tell how much is free. An executor takes less if this much is not.
    fn default_budget(&self) -> Result<usize> {
        let limits = self.context.limits;
        Ok(limits.page.saturating_mul(limits.bindings / 2).min(1 << 30))
    }

    fn allocate(&self, bytes: usize, _: usize, contents: Contents<'_>) -> Result<Arc<Memory>> {
        let pages = match contents {
            Contents::CopyOf(source) => self.upload(&source[..bytes])?,
            Contents::Uninit | Contents::Zeros => Pages::allocate(self, bytes)?,
        };
        if let Contents::Zeros = contents {
            self.context.push(pages.buffers.iter().cloned().map(Command::Clear))?;
        }
        Ok(Memory::on_device(bytes, Arc::new(WgpuMemory { pages, range: 0..bytes })))
    }

    fn staging(&self, bytes: usize) -> Result<Option<Box<dyn Staging>>> {
        Ok(Some(Box::new(HostBytes::new(self, bytes))))
    }

    /// It prepares for the usual case, in which each buffer gets a binding of its own.
    fn prepare(&self, kernel: &Kernel, buffers: &[Buffer]) -> Result<()> {
        for launch in
            self.plan(kernel, buffers, usize::MAX).launches.iter().filter(|it| !it.is_wide())
        {
            let (windows, written) = launch.plain_bindings();
            if written.len() <= self.context.limits.bindings {
                self.context.pipeline(&self.shader(launch, windows, written))?;
            }
        }
        Ok(())
    }

    unsafe fn submit(&self, tasks: &[Task<'_>], bindings: Bindings<'_>) -> Result<usize> {
        let Bindings { buffers, memory, scratch } = bindings;
        let pages = |buffer| memory(buffer).map(|handle| WgpuMemory::of(&*handle).pages.clone());
        let memories: Vec<_> = (0..buffers.len()).map(pages).collect();
        let mut recording = Recording::new(self, scratch.map(|handle| WgpuMemory::of(&**handle)));
        tasks.iter().try_for_each(|task| recording.kernel(task.kernel, buffers, &memories))?;
        recording.queue()
    }

    fn synchronize(&self) -> Result<()> {
        self.synchronize()
    }
}
