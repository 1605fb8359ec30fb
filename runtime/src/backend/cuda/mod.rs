//! NVIDIA GPUs, through a driver and a compiler that are loaded at run time.

mod adoption;
mod backend;
mod batch;
mod compile;
mod context;
mod cublas;
#[cfg(feature = "cudarc")]
mod cudarc;
mod disk_cache;
mod driver;
mod gemm;
mod lanes;
mod library;
mod memory;
mod nvrtc;
mod order;
mod peer;
mod pinned;
mod prepared;
mod run;
#[cfg(test)]
mod signatures;
mod spare;

pub(crate) use batch::in_few_launches;

use crate::Result;
use adoption::Adoption;
use context::Context;
#[cfg(feature = "mpi")]
pub(super) use driver::gpu_count;
use memory::CudaMemory;
use order::Lane;
use pinned::PinnedMemory;
use std::ffi::c_void;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::Ordering;

/// A handle to a GPU. Clones are cheap, and two handles to one GPU are equal.
///
/// Work on it is asynchronous until the host reads a result.
///
/// ```no_run
/// use tensor_fn::prelude::*;
///
/// let gpu = Cuda::new(0)?;
/// println!("{gpu} is an {}", gpu.name());
/// let x = tensor![1.0f32, 2.0].to(&gpu)?;
/// let y = tensor_fn!(x * x);
/// gpu.synchronize()?;
/// assert_eq!((gpu.ordinal(), y.to_vec()), (0, vec![1.0, 4.0]));
/// # tensor_fn::Result::Ok(())
/// ```
#[derive(Clone)]
pub struct Cuda {
    context: Arc<Context>,
    /// The stream that [`Self::raw_stream`] gives.
    home: Lane,
    _adoption: Option<Arc<Adoption>>,
}

impl Cuda {
    /// The GPU with this number, counted from 0, in its primary context.
    ///
    /// # Errors
    /// If the driver, NVRTC or that GPU is missing. The message says how to install what is.
    pub fn new(ordinal: usize) -> Result<Self> {
        Ok(Self { context: Context::primary(ordinal)?, home: Lane::MAIN, _adoption: None })
    }

    /// Joins an application's own `CUcontext` and `CUstream`. Work on the tensors and views of
    /// this handle is ordered on that stream.
    ///
    /// The handle equals [`Cuda::new`]'s if `context` is the GPU's primary context, which the CUDA
    /// runtime, cudarc and PyTorch use. Any other context counts as a device of its own.
    /// The per-thread stream becomes the legacy default stream, which is ordered with every thread's.
    ///
    /// ```no_run
    /// # use tensor_fn::Cuda;
    /// let gpu = Cuda::new(0)?;
    /// // SAFETY: a primary context and the stream of `Cuda::new` last for the process.
    /// let joined = unsafe { Cuda::from_raw(gpu.raw_context(), gpu.raw_stream())? };
    /// assert_eq!(joined, gpu);
    /// # tensor_fn::Result::Ok(())
    /// ```
    ///
    /// # Safety
    /// `context` is a live context, and `stream` is one of its streams or null, for its default
    /// stream. Both outlive this handle, its clones, and every tensor and view on them.
    ///
    /// # Errors
    /// If the driver or NVRTC is missing, or the driver rejects the context.
    pub unsafe fn from_raw(context: *mut c_void, stream: *mut c_void) -> Result<Self> {
        // SAFETY: passed on to the caller.
        unsafe {
            Self::join(driver::Context(context as usize), driver::Stream(stream as usize), None)
        }
    }

    /// The `CUstream` on which an application may use this handle's tensors, by their
    /// `device_ptr()`, with no wait on the host.
    pub fn raw_stream(&self) -> *mut c_void {
        self.context.stream(self.home).0 as *mut c_void
    }

    /// The `CUcontext` that this handle works in.
    pub fn raw_context(&self) -> *mut c_void {
        self.context.raw.0 as *mut c_void
    }

    /// The GPU's number.
    pub fn ordinal(&self) -> usize {
        self.context.card.ordinal
    }

    /// The GPU's product name.
    pub fn name(&self) -> &str {
        &self.context.card.name
    }

    /// Lets `f32` matrices multiply on tensor cores, in TF32: each factor is rounded to 11
    /// significant bits, and the sums stay in `f32`. It is off by default.
    ///
    /// It holds for all handles that equal this one, on every thread, from the next product on.
    ///
    /// ```no_run
    /// # use tensor_fn::prelude::*;
    /// let gpu = Cuda::new(0)?;
    /// gpu.allow_tf32(true);
    /// let x = Tensor::<f32>::ones([512, 512]).to(&gpu)?;
    /// assert_eq!(x.matmul(&x).at([0, 0]), 512.0);
    /// # tensor_fn::Result::Ok(())
    /// ```
    pub fn allow_tf32(&self, is_allowed: bool) {
        self.context.allows_tf32.store(is_allowed, Ordering::Relaxed);
    }

    /// Waits for all work that was queued on this GPU through tensor-fn, and for this handle's
    /// stream.
    ///
    /// # Errors
    /// If any of that work failed.
    pub fn synchronize(&self) -> Result<()> {
        self.context.synchronize(self.home)
    }

    /// The bytes that new tensors could take.
    ///
    /// # Errors
    /// If the driver fails.
    pub fn free_memory(&self) -> Result<usize> {
        self.context.free_memory()
    }

    /// Waits for queued work, then hands the memory of dropped tensors back to the driver. Until
    /// then it is kept for new tensors, and other programs cannot use it.
    ///
    /// ```no_run
    /// # use tensor_fn::prelude::*;
    /// let gpu = Cuda::new(0)?;
    /// drop(Tensor::<u8>::zeros_on([1 << 30], &gpu)?);
    /// gpu.release_unused_memory()?;
    /// assert!(gpu.free_memory()? >= 1 << 30);
    /// # tensor_fn::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// If the driver fails.
    pub fn release_unused_memory(&self) -> Result<()> {
        self.context.trim(self.home)
    }

    /// Whether its stream is an application's.
    pub(crate) fn is_joined(&self) -> bool {
        self.home.is_adopted()
    }

    /// Whether the two handles queue their work on one stream.
    pub(crate) fn shares_stream(&self, other: &Self) -> bool {
        self == other && self.home == other.home
    }

    /// `own` on a handle with streams of its own. An application's stream takes all work itself.
    fn lane(&self, own: Lane) -> Lane {
        if self.is_joined() { self.home } else { own }
    }
}

impl PartialEq for Cuda {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.context, &other.context)
    }
}

impl Eq for Cuda {}

impl Hash for Cuda {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.ordinal().hash(state);
    }
}

impl fmt::Display for Cuda {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("cuda:{}", self.ordinal()))
    }
}

impl fmt::Debug for Cuda {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Locks a mutex whose data stays consistent even if a holder panicked.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
