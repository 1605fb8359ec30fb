//! Runs a kernel: picks the routine that suits it, and holds what passes between its stages.

use crate::kernel::{Buffer, Kernel};

/// A temporary could not be allocated. Nothing has been written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutOfMemory {
    /// The size of the allocation that failed.
    pub bytes: usize,
}

/// Runs a kernel on rayon's current pool, and gives the peak bytes of its temporaries.
///
/// # Safety
///
/// Every element of each buffer must be host memory that is valid for what the kernel does to it,
/// and the kernel must keep the rules that [`Kernel`] states.
pub unsafe fn run(kernel: &Kernel, buffers: &[Buffer]) -> Result<usize, OutOfMemory> {
    unimplemented!("{kernel:?} on {buffers:?}")
}
