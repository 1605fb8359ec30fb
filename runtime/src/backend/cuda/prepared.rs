//! What a kernel is run by, which is worked out once and kept with its plan.

use super::compile::Source;
use super::driver::Function;
use super::gemm::{self, Gemm};
use super::{Cuda, cublas};
use crate::Result;
use crate::backend::{Backend, Task};
use std::rc::Rc;
use tensor_fn_kernels::gpu::{Launches, Member};
use tensor_fn_kernels::kernel::{Buffer, BufferId, Kernel, NodeKind};

/// A plan's step remembers its work for so many GPUs and layouts.
const MOST_KEPT: usize = 8;
/// Generated code depends on an address's remainder by this.
const ALIGNMENT: u64 = 16;

/// A kernel that is compiled and ready to queue.
pub enum Work {
    Generated(Launches, Vec<Function>),
    Library {
        handle: usize,
        calls: Vec<Gemm>,
        repair: Option<Function>,
    },
    /// It can share a launch with others that have this function.
    Batched(Member, Function),
}

impl Work {
    pub fn scratch_bytes(&self) -> usize {
        if let Self::Generated(plan, _) = self { plan.scratch_bytes } else { 0 }
    }
}

/// Some work, and all that it depends on beside its kernel.
struct Kept {
    context: u64,
    may_batch: bool,
    allows_tf32: bool,
    buffers: Vec<(BufferId, Buffer)>,
    /// None for cuBLAS, whose calls hold addresses and a stream's handle.
    work: Option<Rc<Work>>,
}

impl Kept {
    fn suits(&self, buffers: &[Buffer]) -> bool {
        self.buffers.iter().all(|(id, old)| {
            let new = &buffers[*id];
            (old.dtype, old.address % ALIGNMENT) == (new.dtype, new.address % ALIGNMENT)
                && (&old.shape, &old.strides) == (&new.shape, &new.strides)
        })
    }
}

impl Cuda {
    /// A task's work, and whether it has had like buffers before.
    pub(super) fn recall(
        &self,
        Task { kernel, memo, .. }: &Task<'_>,
        buffers: &[Buffer],
        may_batch: bool,
    ) -> Result<(Rc<Work>, bool)> {
        let prepare = || match may_batch.then(|| self.batched(kernel, buffers)).flatten() {
            Some(work) => work.map(Rc::new),
            None => self.prepare(kernel, buffers, usize::MAX).map(Rc::new),
        };
        let Some(memo) = memo else { return Ok((prepare()?, false)) };
        let mut all: Box<Vec<Kept>> =
            memo.take().and_then(|it| it.downcast().ok()).unwrap_or_default();
        let (context, allows_tf32) = (self.context.id, self.allows_tf32());
        let is_alike = |kept: &&Kept| {
            (kept.context, kept.may_batch, kept.allows_tf32) == (context, may_batch, allows_tf32)
                && kept.suits(buffers)
        };
        let found = match all.iter().find(is_alike) {
            Some(kept) => (kept.work.clone().map_or_else(prepare, Ok)?, true),
            None => {
                let work = prepare()?;
                let buffers = kernel.buffers().into_iter().map(|id| (id, buffers[id].clone()));
                let own = (!matches!(*work, Work::Library { .. })).then(|| work.clone());
                all.truncate(MOST_KEPT - 1);
                all.insert(
                    0,
                    Kept { context, may_batch, allows_tf32, buffers: buffers.collect(), work: own },
                );
                (work, false)
            }
        };
        memo.set(Some(all));
        Ok(found)
    }

    /// Compiles a kernel ahead of its first use.
    pub(crate) fn compile(&self, kernel: &Kernel, buffers: &[Buffer]) -> Result<()> {
        self.prepare(kernel, buffers, usize::MAX).map(drop)
    }

    pub(super) fn prepare(
        &self,
        kernel: &Kernel,
        buffers: &[Buffer],
        scratch_limit: usize,
    ) -> Result<Work> {
        let _current = self.context.raw.bind()?;
        let product = self.library_product(kernel, buffers);
        product.unwrap_or_else(|| self.generate(kernel, buffers, scratch_limit))
    }

    pub(super) fn generate(
        &self,
        kernel: &Kernel,
        buffers: &[Buffer],
        scratch_limit: usize,
    ) -> Result<Work> {
        let plan = Launches::for_cuda(kernel, buffers, scratch_limit, self.allows_tf32());
        let sources = plan.launches.iter().map(|launch| Source::Generated(launch.code.clone()));
        let functions = sources.map(|source| self.context.compiler.function(&source));
        functions.collect::<Result<_>>().map(|functions| Work::Generated(plan, functions))
    }

    fn library_product(&self, kernel: &Kernel, buffers: &[Buffer]) -> Option<Result<Work>> {
        if !kernel.nodes.iter().any(|node| matches!(node.kind, NodeKind::Reduce(_))) {
            return None;
        }
        let product = kernel.nest(buffers).product(buffers)?;
        let calls = gemm::calls(&product, buffers)?;
        let handle = self.context.cublas()?.handle(self.context.stream(self.home))?;
        let repair = product.masked.then(|| cublas::repair_source(&calls[0]));
        let repair = repair.map(|source| self.context.compiler.function(&source)).transpose();
        Some(repair.map(|repair| Work::Library { handle, calls, repair }))
    }

    fn batched(&self, kernel: &Kernel, buffers: &[Buffer]) -> Option<Result<Work>> {
        let member = Member::new(kernel, buffers)?;
        let function = self.context.compiler.function(&Source::Generated(member.code().clone()));
        Some(function.map(|function| Work::Batched(member, function)))
    }
}
