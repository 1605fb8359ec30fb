//! Runs kernels on a GPU.

use super::{Cuda, DeviceMemory};
use crate::{Error, ErrorKind, Result};
use tensor_fn_kernels::kernel::{Buffer, Kernel};

impl Cuda {
    /// Queues the kernels of one call.
    ///
    /// # Safety
    /// Each buffer that a kernel uses lies within the memory at its place in `memories`.
    pub(crate) unsafe fn run(
        &self,
        kernels: &[Kernel],
        buffers: &[Buffer],
        _memories: &[Option<&DeviceMemory>],
    ) -> Result<()> {
        kernels.iter().try_for_each(|kernel| self.compile(kernel, buffers))
    }

    /// Compiles a kernel ahead of its first use.
    pub(crate) fn compile(&self, _kernel: &Kernel, _buffers: &[Buffer]) -> Result<()> {
        Err(Error::new(ErrorKind::Device, "this build has no CUDA code generator"))
    }
}
