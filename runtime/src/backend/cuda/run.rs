//! Runs kernels on a GPU.

use super::driver::{Function, Stream};
use super::order::{Lane, Mark, Uses};
use super::prepared::Work;
use super::{Cuda, CudaMemory, batch, cublas, lanes};
use crate::Result;
use crate::backend::Backend;
use crate::backend::{Handle, Task};
use smallvec::SmallVec;
use std::ffi::c_void;
use std::rc::Rc;
use tensor_fn_kernels::kernel::{Buffer, BufferId, Kernel};

/// A kernel, and the memories that it touches.
pub struct Job<'a> {
    kernel: &'a Kernel,
    buffers: &'a [Buffer],
    pub work: Rc<Work>,
    scratch: Option<&'a CudaMemory>,
    pub reads: SmallVec<[&'a Uses; 8]>,
    pub writes: SmallVec<[&'a Uses; 8]>,
}

impl Cuda {
    /// Queues the kernels of one call. All are compiled, and have their scratch memory, before the
    /// first is queued. Gives the bytes of that scratch memory.
    ///
    /// # Safety
    /// Each buffer that a kernel uses lies within the memory at its place in `memories`, which is
    /// on this GPU.
    pub(crate) unsafe fn run(
        &self,
        tasks: &[Task<'_>],
        buffers: &[Buffer],
        memories: &[Option<Handle>],
    ) -> Result<usize> {
        if let [task] = tasks
            && batch::is_open()
            && let Work::Batched(member, function) = &*self.recall(task, buffers, true)?.0
        {
            // SAFETY: the caller vouches for the buffers.
            unsafe { batch::add(self, *function, member, (task.kernel, buffers), memories) }?;
            return Ok(0);
        }
        batch::flush()?;
        let _current = self.context.raw.bind()?;
        let (mut ready, mut is_repeated) = (Vec::with_capacity(tasks.len()), true);
        for task in tasks {
            let (work, is_known) = self.recall(task, buffers, false)?;
            is_repeated &= is_known;
            ready.push((self.scratch_for(&work)?, work));
        }
        let jobs = tasks.iter().zip(&ready).map(|(task, (scratch, work))| {
            Job::new(task.kernel, buffers, memories, work.clone(), scratch.as_ref())
        });
        let jobs: Vec<_> = jobs.collect();

        let lanes = lanes::deal(&mut *self.context.enter()?, self.home, &jobs, is_repeated)?;
        let mut ends = SmallVec::<[Mark; 4]>::new();
        for (job, lane) in jobs.iter().zip(lanes) {
            // SAFETY: the caller vouches for the buffers.
            ends.push(unsafe { self.queue(job, lane) }?);
        }
        // Later calls then need no events to use the results.
        let mut streams = self.context.enter()?;
        ends.into_iter().try_for_each(|end| streams.follow(self.home, end))?;
        Ok(jobs.iter().map(|job| job.work.scratch_bytes()).sum())
    }

    /// Queues the kernels of one chunk, which make do with `scratch`, of 16 bytes or more. Only one
    /// whose arguments pass CUDA's limit allocates, for a table of them.
    ///
    /// # Safety
    /// As [`run`](Self::run).
    pub(crate) unsafe fn run_within(
        &self,
        tasks: &[Task<'_>],
        buffers: &[Buffer],
        memories: &[Option<Handle>],
        scratch: &CudaMemory,
    ) -> Result<()> {
        let _current = self.context.raw.bind()?;
        let mut end = None;
        for Task { kernel, .. } in tasks {
            let work = Rc::new(self.prepare(kernel, buffers, scratch.len())?);
            let job = Job::new(kernel, buffers, memories, work, Some(scratch));
            // SAFETY: the caller vouches for the buffers.
            end = Some(unsafe { self.queue(&job, self.home) }?);
        }
        // The copies that wait for this chunk must not wait for the next ones too.
        end.map_or(Ok(()), |end| self.context.enter()?.event(end).map(drop))
    }

    fn scratch_for(&self, work: &Work) -> Result<Option<CudaMemory>> {
        let bytes = work.scratch_bytes();
        (bytes > 0).then(|| CudaMemory::allocate(self, bytes)).transpose()
    }

    /// Gives the point after the job.
    ///
    /// # Safety
    /// `job` holds every memory that its buffers lie in. The context is current.
    unsafe fn queue(&self, job: &Job, lane: Lane) -> Result<Mark> {
        let room = job.scratch.map_or(0, CudaMemory::len);
        let larger =
            if job.work.scratch_bytes() > room { self.scratch_for(&job.work)? } else { None };
        let mut writes = SmallVec::<[&Uses; 8]>::from_slice(&job.writes);
        writes.extend(larger.as_ref().map(CudaMemory::uses));
        let mut is_declined = false;
        let queue_on = |stream| match &*job.work {
            Work::Generated(plan, functions) => {
                let scratch = larger.as_ref().or(job.scratch);
                let scratch = scratch.map_or(0, |it| it.address_of(0, plan.scratch_bytes));
                plan.launches.iter().zip(functions).try_for_each(|(each, &function)| {
                    let arguments = each.arguments(job.kernel, job.buffers, scratch);
                    // SAFETY: the plan made the code and its arguments together, for such buffers.
                    unsafe { launch(stream, function, each.grid, each.block, arguments) }
                })
            }
            Work::Library { handle, calls, repair } => {
                let library = self.context.cublas().expect("it gave the handle");
                let allows_tf32 = self.allows_tf32();
                for call in calls {
                    // SAFETY: the call is within the buffers; the streams' lock guards the handle.
                    is_declined =
                        is_declined || !unsafe { library.gemm(*handle, call, allows_tf32) }?;
                    let Some(repair) = repair.filter(|_| !is_declined) else { continue };
                    let grid = 8 * self.context.card.processors as u32;
                    // SAFETY: it touches what the call did, and these are its parameters.
                    unsafe { launch(stream, repair, grid, 256, cublas::repair_arguments(call)) }?;
                }
                Ok(())
            }
            Work::Batched(..) => unreachable!("a batch launches its own members"),
        };
        let end = self.context.enter()?.queue(lane, &job.reads, &writes, queue_on)?;
        if !is_declined {
            return Ok(end);
        }
        // The generated kernel writes the whole result, over what any earlier calls left.
        let work = Rc::new(self.generate(job.kernel, job.buffers, room.max(16))?);
        let job = Job { work, reads: job.reads.clone(), writes: job.writes.clone(), ..*job };
        // SAFETY: it is the same kernel, on the same buffers.
        unsafe { self.queue(&job, lane) }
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
    fn new(
        kernel: &'a Kernel,
        buffers: &'a [Buffer],
        memories: &'a [Option<Handle>],
        work: Rc<Work>,
        scratch: Option<&'a CudaMemory>,
    ) -> Self {
        let uses = |buffer: BufferId| Some(CudaMemory::of(memories[buffer].as_deref()?).uses());
        let reads = kernel.loads().filter_map(|place| uses(place.buffer)).collect();
        let sinks = kernel.sinks.iter().filter_map(|sink| uses(sink.place.buffer));
        let writes = sinks.chain(scratch.map(CudaMemory::uses)).collect();
        Self { kernel, buffers, work, scratch, reads, writes }
    }

    pub fn follows(&self, earlier: &Self) -> bool {
        let meet =
            |a: &[&Uses], b: &[&Uses]| a.iter().any(|&a| b.iter().any(|&b| std::ptr::eq(a, b)));
        meet(&self.reads, &earlier.writes)
            || meet(&self.writes, &earlier.writes)
            || meet(&self.writes, &earlier.reads)
    }
}
