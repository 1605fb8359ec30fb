//! Runs steps on data that does not fit the device, or the host's memory, chunk by chunk.
//!
//! `tensor_fn_kernels::chunk` decides how to cut, `arena` holds the memory for that, and `pipeline`
//! moves each window through its slots while the device computes.

mod arena;
mod pipeline;
mod track;
mod verbose;
mod workers;

use super::Executor;
use super::run::runs_on_host;
use crate::storage::{DataFile, Location, reach};
use crate::{Error, ErrorKind, Result, explain};
use arena::Arena;
use pipeline::Pipeline;
use std::ops::Range;
use std::path::Path;
use tensor_fn_kernels::chunk::{self, Budget, Home, HostData, Stage, TooSmall};
use tensor_fn_kernels::kernel::{Buffer, BufferId, Kernel};
use tensor_fn_kernels::plan::PlannedKernel;
use verbose::Log;

/// A plan's steps, cut into chunks that have their memory.
pub(super) struct Stream<'a> {
    executor: &'a Executor,
    /// It has stages for each step, and none for one that runs on the host.
    cut: chunk::Chunking,
    /// How many of its buffers are the plan's own.
    given_buffers: usize,
    arena: Arena,
    /// The files that it updates.
    written: Vec<DataFile>,
    chunks_done: usize,
    chunk_count: usize,
}

impl<'a> Stream<'a> {
    /// Does all that can be refused, and touches no data. A buffer with no home is a temporary,
    /// which goes to a file if it has more bytes than `room_on_host`.
    pub fn new(
        executor: &'a Executor,
        steps: &[PlannedKernel],
        buffers: &[Buffer],
        locations: &[Location],
        homes: Vec<Option<Home>>,
        room_on_host: usize,
    ) -> Result<Self> {
        let streamed = steps.iter().filter(|step| !runs_on_host(step));
        let kernels: Vec<_> = streamed.map(|step| &step.kernel).collect();
        let written = check_files(&kernels, buffers, locations)?;
        let limits = executor.limits()?;
        let cut_with = |budget, room_on_host| {
            chunk::Chunking::new(
                &kernels,
                buffers,
                &homes,
                Budget { bytes: budget, room_on_host, ..limits },
            )
        };
        // A temporary in a file needs slots of its own, for which the budget may have no room.
        let cut_within = |budget| cut_with(budget, room_on_host).or_else(|_| cut_with(budget, !0));
        let (mut cut, arena) = executor.fit(limits.bytes, cut_within)?;
        for (at, _) in steps.iter().enumerate().filter(|step| runs_on_host(step.1)) {
            cut.stages.insert(at, Vec::new());
        }
        let counts = cut.stages.iter().flatten().map(Stage::chunk_count);
        let (chunk_count, given_buffers) = (counts.fold(0, usize::saturating_add), buffers.len());
        written.iter().for_each(DataFile::begin_run);
        Ok(Self { executor, cut, given_buffers, arena, written, chunks_done: 0, chunk_count })
    }

    /// The plan's buffers, and then those that the cutting has added.
    pub fn buffers(&self) -> &[Buffer] {
        &self.cut.buffers
    }

    /// The added buffers that a step uses.
    pub fn added_buffers(&self, step: usize) -> Vec<BufferId> {
        let windows = self.cut.stages[step].iter().flat_map(|stage| &stage.windows);
        windows.map(|window| window.buffer).filter(|&id| id >= self.given_buffers).collect()
    }

    /// A new file for a temporary that is to be in one. It goes beside a file that is being
    /// written, if any, since the system's folder for such files is often in memory.
    pub fn file_for(&self, buffer: BufferId) -> Option<Result<DataFile>> {
        let target = self.written.first().and_then(|file| file.path().parent());
        (self.cut.homes[buffer] == Home::File).then(|| {
            let folder = target.map_or_else(std::env::temp_dir, |at| Path::new(".").join(at));
            DataFile::temporary(&folder, self.cut.buffers[buffer].bytes())
        })
    }

    /// Runs these steps. Their results on the host and in files are written on return.
    ///
    /// # Safety
    /// The buffers are alive at their locations, what the steps write is borrowed exclusively, and
    /// the steps before them have run.
    pub unsafe fn run(
        &mut self,
        steps: Range<usize>,
        buffers: &[Buffer],
        locations: &[Location],
    ) -> Result<()> {
        let executor = self.executor;
        for stage in self.cut.stages[steps].iter().flatten() {
            let written = stage.windows.iter().filter(|window| window.writes);
            let mut files = written.filter_map(|window| locations[window.buffer].file());
            files.try_for_each(DataFile::begin_write)?;
            let log = executor.verbose.then(|| Log::begin(executor, stage, buffers));
            let pipeline = Pipeline { device: executor.device(), stage, buffers, locations };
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
                counts.traffic += traffic;
                counts.reach_device_bytes(self.arena.bytes());
            });
        }
        Ok(())
    }

    /// Ends a run that left its files whole. Those of any other can no longer be finished.
    pub fn finish(self) {
        self.written.iter().for_each(DataFile::end_run);
    }
}

impl Executor {
    fn limits(&self) -> Result<Budget> {
        let backend = self.device().backend();
        let device = backend.capabilities();
        let host = match (device.is_host, self.budget().is_some() || self.progress.is_some()) {
            (false, _) => HostData::Copied,
            (true, true) => HostData::Counted,
            (true, false) => HostData::Free,
        };
        let budget = self.budget().map_or_else(|| backend.default_budget(), Ok)?;
        let (preferred, slots) = (device.preferred_budget, device.slots);
        Ok(Budget { bytes: budget, preferred, slots, host, room_on_host: usize::MAX })
    }

    /// Cuts within the budget, and within less for as long as the device cannot give that much.
    fn fit(
        &self,
        budget: usize,
        cut_within: impl Fn(usize) -> std::result::Result<chunk::Chunking, TooSmall>,
    ) -> Result<(chunk::Chunking, Arena)> {
        let mut cut = cut_within(budget).map_err(|refused| self.too_small(budget, refused))?;
        loop {
            let (bytes, slot_bytes) = arena::needs(cut.stages.iter().flatten());
            let error = match Arena::allocate(self, bytes, slot_bytes) {
                Err(error) if error.kind() == ErrorKind::Allocation && bytes > 0 => error,
                arena => return Ok((cut, arena?)),
            };
            let smaller = cut_within(bytes / 2).or_else(|refused| {
                if refused.smallest < bytes { cut_within(refused.smallest) } else { Err(refused) }
            });
            cut = smaller.map_err(|_| {
                let message = format!("even the formula's smallest chunks do not fit: {error}");
                Error::new(ErrorKind::Allocation, message)
            })?;
            log::info!("{} cannot give {bytes} bytes: streaming in smaller chunks", self.device());
        }
    }

    fn too_small(&self, budget: usize, TooSmall { smallest }: TooSmall) -> Error {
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
fn check_files(
    kernels: &[&Kernel],
    buffers: &[Buffer],
    locations: &[Location],
) -> Result<Vec<DataFile>> {
    let file = |id: BufferId| Some((id, locations[id].file()?));
    let loads = kernels.iter().flat_map(|kernel| kernel.loads());
    let read: Vec<_> = loads.filter_map(|place| file(place.buffer)).collect();
    read.iter().try_for_each(|(_, file)| file.check_readable())?;
    let sinks = kernels.iter().flat_map(|kernel| &kernel.sinks);
    let written: Vec<_> = sinks.filter_map(|sink| file(sink.place.buffer)).collect();
    let span = |id: BufferId| {
        let Buffer { address, dtype, shape, strides, .. } = &buffers[id];
        let (first, (back, forth)) = (*address as usize / dtype.size(), reach(shape, strides));
        (first as isize + back, first as isize + forth)
    };
    for &(id, target) in &written {
        target.check_writable()?;
        let clashes = |&&(other, file): &&(BufferId, &DataFile)| {
            let (a, b) = (span(id), span(other));
            other != id && file.is_same(target) && a.0 <= b.1 && b.0 <= a.1
        };
        if let Some(&(other, _)) = read.iter().chain(&written).find(clashes) {
            let message = format!(
                "`{}` is updated, and `{}` may share elements of the same file: use one operand \
                 for both, with positions, or write to another file",
                buffers[id].name, buffers[other].name
            );
            return Err(Error::new(ErrorKind::Shape, message));
        }
    }
    Ok(written.into_iter().map(|(_, file)| file.clone()).collect())
}
