//! Any GPU that Vulkan, Metal or DirectX 12 drives, through wgpu.

mod adapter;
mod backend;
mod bind;
mod context;
mod cut;
mod memory;
mod overrun;
mod pipelines;
mod pool;
mod queue;
mod receipt;
mod record;
mod staging;
#[cfg(test)]
mod tests;
mod transfer;

use crate::Result;
use context::Context;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// A handle to a GPU that wgpu drives. Clones are cheap, and two handles to one adapter are equal
/// unless it was lost in between.
///
/// Work on it is asynchronous until the host reads a result. Its float arithmetic is a little weaker
/// than that of the other devices: see `docs/wgpu.md`.
///
/// ```no_run
/// use tensor_fn::prelude::*;
///
/// let gpu = tensor_fn::Wgpu::new(0)?;
/// println!("{gpu} is {}", gpu.name());
/// let x = tensor![1.0f32, 2.0].to(&gpu)?;
/// assert_eq!((gpu.ordinal(), tensor_fn!(x * x).to_vec()), (0, vec![1.0, 4.0]));
/// # tensor_fn::Result::Ok(())
/// ```
#[derive(Clone)]
pub struct Wgpu {
    context: Arc<Context>,
}

impl Wgpu {
    /// The adapter with this number, counted from 0. Discrete GPUs come first, then integrated ones,
    /// and software drivers last. After the device was lost, this opens it anew, for new tensors.
    ///
    /// # Errors
    /// If there is no such adapter, or it is below WebGPU's default limits.
    pub fn new(ordinal: usize) -> Result<Self> {
        static OPEN: Mutex<Vec<Wgpu>> = Mutex::new(Vec::new());
        let mut open = lock(&OPEN);
        open.retain(|gpu| gpu.context.check().is_ok());
        if let Some(known) = open.iter().find(|gpu| gpu.ordinal() == ordinal) {
            return Ok(known.clone());
        }
        let gpu = Self { context: Arc::new(Context::open(ordinal)?) };
        open.push(gpu.clone());
        Ok(gpu)
    }

    /// The adapter's number.
    pub fn ordinal(&self) -> usize {
        self.context.ordinal
    }

    /// The adapter's product name, with its API and driver.
    pub fn name(&self) -> &str {
        &self.context.name
    }

    /// Waits for all work that was queued on this GPU.
    ///
    /// # Errors
    /// If any of that work failed, or the device is lost.
    pub fn synchronize(&self) -> Result<()> {
        self.context.synchronize()
    }

    /// Waits for queued work, then hands the memory of dropped tensors back to the driver. Until
    /// then it is kept for new tensors.
    ///
    /// # Errors
    /// As [`synchronize`](Self::synchronize).
    pub fn release_unused_memory(&self) -> Result<()> {
        self.context.release_unused_memory()
    }
}

impl PartialEq for Wgpu {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.context, &other.context)
    }
}

impl Eq for Wgpu {}

impl Hash for Wgpu {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.ordinal().hash(state);
    }
}

impl fmt::Display for Wgpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("wgpu:{}", self.ordinal()))
    }
}

impl fmt::Debug for Wgpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A holder that panics leaves only caches and lists behind, which stay valid.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
