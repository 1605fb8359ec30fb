//! Runs kernels on a GPU.

use super::compile::Source;
use super::driver::{Function, Stream};
use super::gemm::{self, Gemm};
use super::order::{Lane, Uses};
use super::{Cuda, CudaMemory, cublas};
use crate::Result;
use smallvec::SmallVec;
use std::ffi::c_void;
use tensor_fn_kernels::gpu::Launches;
use tensor_fn_kernels::kernel::{Buffer, BufferId, Kernel, NodeKind};

/// A kernel that is compiled and ready to queue.
enum Work {
    Generated(Launches, Vec<Function>),
    Library { handle: usize, calls: Vec<Gemm>, repair: Option<Function> },
}

impl Work {
    fn scratch_bytes(&self) -> usize {
        if let Self::Generated(plan, _) = self { plan.scratch_bytes } else { 0 }
    }
}

/// A kernel, and the memories that it touches.
struct Job<'a> {
    kernel: &'a Kernel,
    buffers: &'a [Buffer],
    reads: SmallVec<[&'a Uses; 8]>,
    writes: SmallVec<[&'a Uses; 8]>,
}

impl Cuda {
    /// Queues the kernels of one call. All are compiled, and have their scratch memory, before the
    /// first is queued. Those that do not depend on each other go to separate streams. Gives the
    /// bytes of that scratch memory.
    ///
    /// # Safety
    /// Each buffer that a kernel uses lies within the memory at its place in `memories`, which is
    /// on this GPU.
    pub(crate) unsafe fn run(
        &self,
        kernels: &[&Kernel],
        buffers: &[Buffer],
        memories: &[Option<&CudaMemory>],
    ) -> Result<usize> {
        let mut ready: Vec<(Work, Job, Lane)> = Vec::with_capacity(kernels.len());
        let mut scratch = Vec::with_capacity(kernels.len());
        let mut lanes = Lane::COMPUTE.into_iter().cycle();
        for kernel in kernels {
            let work = self.prepare(kernel, buffers, usize::MAX)?;
            let job = Job::new(kernel, buffers, memories);
            let lane = match (&work, ready.iter().rfind(|earlier| job.follows(&earlier.1))) {
                (Work::Library { .. }, _) => self.home,
                (_, Some(earlier)) => earlier.2,
                (_, None) => self.lane(lanes.next().unwrap_or(Lane::MAIN)),
            };
            scratch.push(CudaMemory::allocate(self, work.scratch_bytes())?);
            ready.push((work, job, lane));
        }

        if ready.iter().any(|(.., lane)| *lane != self.home) {
            // Other streams then wait for the allocations alone, not for the first kernel too.
            let mut streams = self.context.enter()?;
            let allocated = streams.now(self.home);
            streams.event(allocated)?;
        }
        for ((work, job, lane), scratch) in ready.into_iter().zip(&scratch) {
            // SAFETY: the caller vouches for the buffers.
            unsafe { self.queue(&work, &job, scratch, lane) }?;
        }
        Ok(scratch.iter().map(CudaMemory::len).sum())
    }

    /// Queues one kernel, which makes do with `scratch`, of 16 bytes or more. Only one whose
    /// arguments pass CUDA's limit allocates, for a table of them.
    ///
    /// # Safety
    /// As [`run`](Self::run).
    pub(crate) unsafe fn run_within(
        &self,
        kernel: &Kernel,
        buffers: &[Buffer],
        memories: &[Option<&CudaMemory>],
        scratch: &CudaMemory,
    ) -> Result<()> {
        let work = self.prepare(kernel, buffers, scratch.len())?;
        // SAFETY: the caller vouches for the buffers.
        unsafe { self.queue(&work, &Job::new(kernel, buffers, memories), scratch, self.home) }
    }

    /// Compiles a kernel ahead of its first use.
    pub(crate) fn compile(&self, kernel: &Kernel, buffers: &[Buffer]) -> Result<()> {
        self.prepare(kernel, buffers, usize::MAX).map(drop)
    }

    fn prepare(&self, kernel: &Kernel, buffers: &[Buffer], scratch_limit: usize) -> Result<Work> {
        let _current = self.context.raw.bind()?;
        let product = self.library_product(kernel, buffers);
        product.unwrap_or_else(|| self.generate(kernel, buffers, scratch_limit))
    }

    fn generate(&self, kernel: &Kernel, buffers: &[Buffer], scratch_limit: usize) -> Result<Work> {
        let plan = Launches::new(kernel, buffers, scratch_limit);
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

    /// # Safety
    /// `job` holds every memory that the work's buffers lie in.
    unsafe fn queue(&self, work: &Work, job: &Job, scratch: &CudaMemory, lane: Lane) -> Result<()> {
        let larger = (work.scratch_bytes() > scratch.len())
            .then(|| CudaMemory::allocate(self, work.scratch_bytes()))
            .transpose()?;
        let scratch = larger.as_ref().unwrap_or(scratch);
        let mut writes = SmallVec::<[&Uses; 8]>::from_slice(&job.writes);
        writes.extend((scratch.len() > 0).then(|| scratch.uses()));
        let mut is_declined = false;
        let queue_on = |stream| match work {
            Work::Generated(plan, functions) => {
                let scratch = scratch.address_of(0, plan.scratch_bytes);
                plan.launches.iter().zip(functions).try_for_each(|(each, &function)| {
                    // SAFETY: the plan made the code and its arguments together, for the buffers.
                    unsafe {
                        launch(stream, function, each.grid, each.block, each.arguments(scratch))
                    }
                })
            }
            Work::Library { handle, calls, repair } => {
                let library = self.context.cublas().expect("it gave the handle");
                for call in calls {
                    // SAFETY: the call is within the buffers; the streams' lock guards the handle.
                    is_declined = is_declined || !unsafe { library.gemm(*handle, call) }?;
                    let Some(repair) = repair.filter(|_| !is_declined) else { continue };
                    let grid = 8 * self.context.card.processors as u32;
                    // SAFETY: it touches what the call did, and these are its parameters.
                    unsafe { launch(stream, repair, grid, 256, cublas::repair_arguments(call)) }?;
                }
                Ok(())
            }
        };
        self.context.enter()?.queue(lane, &job.reads, &writes, queue_on)?;
        if !is_declined {
            return Ok(());
        }
        // The generated kernel writes the whole result, over what any earlier calls left.
        let _current = self.context.raw.bind()?;
        let work = self.generate(job.kernel, job.buffers, scratch.len().max(16))?;
        // SAFETY: it is the same kernel, on the same buffers.
        unsafe { self.queue(&work, job, scratch, lane) }
    }
}

/// # Safety
/// As [`Stream::launch`], with one word for each parameter.
unsafe fn launch(
    stream: Stream,
    function: Function,
    grid: u32,
    block: u32,
    mut words: Vec<u64>,
) -> Result<()> {
    let mut pointers: SmallVec<[*mut c_void; 32]> =
        words.iter_mut().map(|word| std::ptr::from_mut(word).cast()).collect();
    // SAFETY: the caller vouches for the arguments, which the driver copies before it returns.
    unsafe { stream.launch(function, grid, block, &mut pointers) }
}

impl<'a> Job<'a> {
    fn new(kernel: &'a Kernel, buffers: &'a [Buffer], memories: &'a [Option<&CudaMemory>]) -> Self {
        let uses = |buffer: BufferId| memories[buffer].map(CudaMemory::uses);
        Self {
            kernel,
            buffers,
            reads: kernel.loads().filter_map(|place| uses(place.buffer)).collect(),
            writes: kernel.sinks.iter().filter_map(|sink| uses(sink.place.buffer)).collect(),
        }
    }

    fn follows(&self, earlier: &Self) -> bool {
        let meet =
            |a: &[&Uses], b: &[&Uses]| a.iter().any(|&a| b.iter().any(|&b| std::ptr::eq(a, b)));
        meet(&self.reads, &earlier.writes)
            || meet(&self.writes, &earlier.writes)
            || meet(&self.writes, &earlier.reads)
    }
}
