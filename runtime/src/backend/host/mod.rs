//! The CPU's back end.

mod block;
mod cache;

pub(super) use block::Block;
pub(crate) use block::empty_vec;
pub use cache::empty_cache;

use super::{Backend, Bindings, Capabilities, Contents, Memory, Staging, Task};
use crate::Result;
use block::out_of_memory;
use std::fmt;
use std::sync::Arc;
use tensor_fn_kernels::cpu;
use tensor_fn_kernels::kernel::{Buffer, Kernel};
use tensor_fn_kernels::plan::Thresholds;

/// The bytes of the host's memory that streaming takes, unless a budget is stated.
pub(crate) const HOST_BUDGET: usize = 256 << 20;

/// The CPU, as a type. Formulas on it run on rayon's current pool.
#[doc = example!("let x: Tensor<i32, shape![1], Cpu> = tensor![7].to(&Cpu)?;",
    "assert_eq!(x.device(), Device::cpu());")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cpu;

impl fmt::Display for Cpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad("cpu")
    }
}

impl Backend for Cpu {
    #[inline]
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            is_host: true,
            uses_application_queue: false,
            limits: Thresholds::CPU,
            // Larger chunks fall out of the cache between their read and their kernel.
            preferred_budget: 16 << 20,
            slots: 2,
        }
    }

    fn default_budget(&self) -> Result<usize> {
        Ok(HOST_BUDGET)
    }

    #[inline]
    fn allocate(&self, bytes: usize, align: usize, contents: Contents<'_>) -> Result<Arc<Memory>> {
        Memory::on_host(bytes, align, contents)
    }

    fn staging(&self, _: usize) -> Result<Option<Box<dyn Staging>>> {
        Ok(None)
    }

    fn prepare(&self, _: &Kernel, _: &[Buffer]) -> Result<()> {
        Ok(())
    }

    unsafe fn submit(&self, tasks: &[Task<'_>], bindings: Bindings<'_>) -> Result<usize> {
        let run = |&Task { kernel, memo }: &Task<'_>| {
            // SAFETY: passed on to the caller.
            let Some(memo) = memo else { return unsafe { cpu::run(kernel, bindings.buffers) } };
            let kept = memo.take().and_then(|kept| kept.downcast::<cpu::Memo>().ok());
            let mut kept = kept.unwrap_or_default();
            // SAFETY: passed on to the caller, and the memo is this kernel's.
            let bytes = unsafe { cpu::run_again(kernel, bindings.buffers, &mut kept) };
            memo.set(Some(kept));
            bytes
        };
        let peak = tasks.iter().try_fold(0, |peak, task| run(task).map(|bytes| bytes.max(peak)));
        peak.map_err(|refused| out_of_memory(refused.bytes))
    }

    unsafe fn try_scatter(&self, kernel: &Kernel, bindings: Bindings<'_>) -> Result<bool> {
        // SAFETY: passed on to the caller.
        unsafe { cpu::try_scatter(kernel, bindings.buffers) }
            .map_err(|refused| out_of_memory(refused.bytes))
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }
}
