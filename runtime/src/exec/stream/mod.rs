//! One formula's way through an executor: all that can be refused first, then the work.

use super::arena::{self, Arena};
use super::pipeline::Pipeline;
use super::verbose::Log;
use super::{Executor, FileView};
use crate::backend::{Device, DeviceMemory};
use crate::tensor::RawTensor;
use crate::{Error, ErrorKind, Result, explain};
use tensor_fn_kernels::chunk::{self, HostData, Limits, Plan};
use tensor_fn_kernels::kernel::{Buffer, BufferId, Kernel};

/// The budget on the CPU when none is stated.
pub(crate) const DEFAULT_BUDGET: usize = 256 << 20;
/// Copies of a few megabytes reach the full bandwidth. Larger ones overlap less, and take longer
/// to pin or fall out of the cache.
const PREFERRED_ON_GPU: usize = 64 << 20;
const PREFERRED_ON_CPU: usize = 16 << 20;

/// Where a buffer's elements are.
#[derive(Clone, Copy)]
pub(crate) enum Home<'a> {
    Host,
    /// On the executor's GPU.
    Device(&'a DeviceMemory),
    /// The buffer's address is then in bytes from the file's first element.
    File(&'a FileView),
}

/// Kernels that are cut into chunks and have their memory.
pub(crate) struct Run<'a> {
    executor: &'a Executor,
    plan: Plan,
    homes: Vec<Home<'a>>,
    arena: Arena,
    arena_bytes: usize,
    temporaries: Vec<RawTensor>,
    /// The files that it updates.
    written: Vec<&'a FileView>,
    chunks_done: usize,
    chunk_count: usize,
}

impl Executor {
    /// Plans the kernels and takes their memory. It touches no data.
    pub(crate) fn prepare<'a>(
        &'a self,
        kernels: &[&Kernel],
        buffers: &[Buffer],
        homes: &[Home<'a>],
    ) -> Result<Run<'a>> {
        let written = check_files(kernels, buffers, homes)?;
        let (mut plan, arena, arena_bytes) = self.fit(kernels, buffers, homes)?;

        let windows = plan.stages.iter().flatten().flat_map(|stage| &stage.windows);
        let mut added: Vec<BufferId> = windows.map(|window| window.buffer).collect();
        added.retain(|&id| id >= buffers.len());
        added.sort_unstable();
        added.dedup();
        let allocate = |id: BufferId| {
            let buffer = &mut plan.buffers[id];
            // SAFETY: a stage writes each element before a later one reads it.
            let tensor = unsafe { RawTensor::uninit(buffer.dtype, &buffer.shape, &Device::cpu()) }?;
            buffer.address = tensor.address();
            Ok(tensor)
        };
        let temporaries = added.into_iter().map(allocate).collect::<Result<_>>()?;
        let mut homes = homes.to_vec();
        homes.resize(plan.buffers.len(), Home::Host);
        let counts = plan.stages.iter().flatten().map(chunk::Stage::chunk_count);
        written.iter().for_each(|file| file.begin_run());
        Ok(Run {
            executor: self,
            chunk_count: counts.fold(0, usize::saturating_add),
            plan,
            homes,
            arena,
            arena_bytes,
            temporaries,
            written,
            chunks_done: 0,
        })
    }

    /// Plans within the budget, and within less for as long as the device cannot give that much.
    fn fit(
        &self,
        kernels: &[&Kernel],
        buffers: &[Buffer],
        homes: &[Home],
    ) -> Result<(Plan, Arena, usize)> {
        let kind = |home: &Home| match home {
            Home::Host => chunk::Home::Host,
            Home::Device(_) => chunk::Home::Device,
            Home::File(_) => chunk::Home::File,
        };
        let homes: Vec<chunk::Home> = homes.iter().map(kind).collect();
        let mut limits = self.limits()?;
        let mut plan = Plan::new(kernels, buffers, &homes, limits)
            .map_err(|refused| self.too_small(limits.budget, refused.smallest))?;
        loop {
            let needs = arena::needs(plan.stages.iter().flatten());
            let error = match Arena::allocate(self, needs) {
                Err(error) if error.kind() == ErrorKind::Allocation && needs.0 > 0 => error,
                arena => return Ok((plan, arena?, needs.0)),
            };
            limits.budget = needs.0 / 2;
            plan = Plan::new(kernels, buffers, &homes, limits)
                .or_else(|refused| match refused.smallest < needs.0 {
                    true => Plan::new(
                        kernels,
                        buffers,
                        &homes,
                        Limits { budget: refused.smallest, ..limits },
                    ),
                    false => Err(refused),
                })
                .map_err(|_| {
                    let message = format!("even the formula's smallest chunks do not fit: {error}");
                    Error::new(ErrorKind::Allocation, message)
                })?;
            log::info!(
                "{} cannot give {} bytes: streaming in smaller chunks",
                self.device(),
                needs.0
            );
        }
    }

    fn limits(&self) -> Result<Limits> {
        let Some(gpu) = self.device().as_cuda() else {
            let wants_chunks = self.budget().is_some() || self.progress.is_some();
            return Ok(Limits {
                budget: self.budget().unwrap_or(DEFAULT_BUDGET),
                preferred: PREFERRED_ON_CPU,
                slots: 2,
                host: if wants_chunks { HostData::Counted } else { HostData::Free },
            });
        };
        // The rest is left for compiled kernels, cuBLAS and other programs.
        let budget =
            self.budget().map_or_else(|| gpu.free_memory().map(|free| free / 4 * 3), Ok)?;
        Ok(Limits { budget, preferred: PREFERRED_ON_GPU, slots: 3, host: HostData::Copied })
    }

    fn too_small(&self, budget: usize, smallest: usize) -> Error {
        let budget = match self.budget() {
            Some(_) => format!("a memory budget of {budget} bytes"),
            None => format!("the default budget on {}, {budget} bytes", self.device()),
        };
        let message = format!(
            "the formula cannot be cut into chunks that fit {budget}: the smallest budget that \
             would do is {smallest} bytes; set it with `Executor::memory_budget`"
        );
        Error::new(ErrorKind::Budget, message)
    }
}

/// Refuses files that cannot be read or written as the kernels would, and gives those written.
fn check_files<'a>(
    kernels: &[&Kernel],
    buffers: &[Buffer],
    homes: &[Home<'a>],
) -> Result<Vec<&'a FileView>> {
    let file =
        |id: BufferId| if let Home::File(file) = homes[id] { Some((id, file)) } else { None };
    let loads = kernels.iter().flat_map(|kernel| kernel.loads());
    let read: Vec<_> = loads.filter_map(|place| file(place.buffer)).collect();
    read.iter().try_for_each(|(_, file)| file.check_readable())?;
    let sinks = kernels.iter().flat_map(|kernel| &kernel.sinks);
    let written: Vec<_> = sinks.filter_map(|sink| file(sink.place.buffer)).collect();
    for &(id, target) in &written {
        target.check_writable()?;
        let clashes = |&&(other, file): &&(BufferId, &FileView)| other != id && file.meets(target);
        if let Some(&(other, _)) = read.iter().chain(&written).find(clashes) {
            let message = format!(
                "`{}` is updated, and `{}` may share elements of the same file: use one operand \
                 for both, with positions, or write to another file",
                buffers[id].name, buffers[other].name
            );
            return Err(Error::new(ErrorKind::Shape, message));
        }
    }
    Ok(written.into_iter().map(|(_, file)| file).collect())
}

impl Run<'_> {
    /// Runs the kernel at this place. Its results on the host and in files are written on return.
    ///
    /// # Safety
    /// The buffers are alive where their homes say, what the kernel writes is borrowed
    /// exclusively, and the kernels before it have run.
    pub(crate) unsafe fn kernel(&mut self, index: usize) -> Result<()> {
        for stage in &self.plan.stages[index] {
            for window in stage.windows.iter().filter(|window| window.writes) {
                if let Home::File(file) = self.homes[window.buffer] {
                    file.begin_write()?;
                }
            }
            let (executor, buffers) = (self.executor, &self.plan.buffers[..]);
            let log = executor.verbose.then(|| Log::begin(executor, stage, buffers));
            let pipeline =
                Pipeline { device: executor.device(), stage, buffers, homes: &self.homes };
            let mut after_chunk = |number| {
                self.chunks_done += 1;
                log.iter().for_each(|log| log.chunk(number));
                executor.report_progress(self.chunks_done, self.chunk_count);
            };
            // SAFETY: passed on to the caller.
            let traffic = unsafe { pipeline.run(self.arena.divide(stage), &mut after_chunk) }?;
            log.iter().for_each(|log| log.end(traffic));
            explain::count(|counts| {
                counts.chunks += stage.chunk_count();
                counts.bytes_uploaded += traffic.uploaded;
                counts.bytes_downloaded += traffic.downloaded;
                counts.bytes_read += traffic.read;
            });
        }
        Ok(())
    }

    /// Ends a run that succeeded, whose plan had `temporary_bytes` of its own.
    pub(crate) fn finish(self, temporary_bytes: usize) {
        let added: usize = self.temporaries.iter().map(|t| t.len() * t.dtype.size()).sum();
        explain::count(|counts| {
            counts.reach_device_bytes(self.arena_bytes);
            counts.reach_temporary_bytes(temporary_bytes + added);
        });
        self.release_files();
    }

    /// Ends a run that left its files whole. Those of any other can no longer be finished.
    pub(crate) fn release_files(self) {
        self.written.into_iter().for_each(FileView::end_run);
    }
}
