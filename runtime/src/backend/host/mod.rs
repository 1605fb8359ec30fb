//! The CPU's back end.

mod block;
mod cache;

pub(super) use block::Block;
pub(crate) use block::{empty_vec, out_of_memory};
pub use cache::empty_cache;

use super::{Backend, Bindings, Capabilities, Contents, Memory, Staging, Task};
use crate::Result;
use smallvec::SmallVec;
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
        tasks.chunk_by(|_, next| next.follows).try_fold(0, |peak, group| {
            let kernels: SmallVec<[_; 4]> = group.iter().map(|task| task.kernel).collect();
            // SAFETY: passed on to the caller, and the memo is that of these kernels.
            let bytes =
                with_memo(&group[0], |memo| unsafe { memo.run(&kernels, bindings.buffers) });
            Ok(bytes?.max(peak))
        })
    }

    fn interleaved(&self, kernels: &[&Kernel], buffers: &[Buffer]) -> usize {
        cpu::interleaved(kernels, buffers)
    }

    unsafe fn try_scatter(&self, task: Task<'_>, bindings: Bindings<'_>) -> Result<bool> {
        // SAFETY: passed on to the caller.
        with_memo(&task, |memo| unsafe { memo.try_scatter(task.kernel, bindings.buffers) })
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }
}

fn with_memo<R>(
    task: &Task<'_>,
    run: impl FnOnce(&mut cpu::Memo) -> std::result::Result<R, cpu::OutOfMemory>,
) -> Result<R> {
    let kept = task.memo.and_then(|memo| memo.take()?.downcast::<cpu::Memo>().ok());
    let mut kept = kept.unwrap_or_default();
    let result = run(&mut kept);
    if let Some(memo) = task.memo {
        memo.set(Some(kept));
    }
    result.map_err(|refused| out_of_memory(refused.bytes))
}
