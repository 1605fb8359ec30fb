//! One device of an executor, with the memory in which it runs a formula's chunks.

use super::arena::{self, Arena};
use super::pipeline::Pipeline;
use super::verbose::Log;
use crate::backend::Device;
use crate::exec::executor::{Executor, Seat};
use crate::explain::{self, BytesMoved};
use crate::storage::{DataFile, Location};
use crate::{Error, ErrorKind, Result};
use std::mem::take;
use tensor_fn_kernels::chunk::{Budget, Chunking, Home, HostData, Stage, TooSmall};
use tensor_fn_kernels::kernel::{Buffer, Kernel};

pub(super) struct Engine<'a> {
    executor: &'a Executor,
    pub device: &'a Device,
    arena: Arena,
    /// What has run since the last [`report`](Self::report).
    chunks: usize,
    traffic: BytesMoved,
}

/// Cuts kernels. A buffer with no home is a temporary.
pub(super) fn cut(
    kernels: &[&Kernel],
    buffers: &[Buffer],
    homes: &[Option<Home>],
    limits: Budget,
) -> std::result::Result<Chunking, TooSmall> {
    // A temporary in a file needs slots of its own, for which the budget may have no room.
    Chunking::new(kernels, buffers, homes, limits)
        .or_else(|_| Chunking::new(kernels, buffers, homes, Budget { room_on_host: !0, ..limits }))
}

impl<'a> Engine<'a> {
    /// Cuts within the budget, and within less for as long as the device cannot give that much.
    pub fn fit(
        executor: &'a Executor,
        seat: &'a Seat,
        room_on_host: usize,
        cut_all: impl Fn(Budget) -> std::result::Result<Vec<Chunking>, TooSmall>,
    ) -> Result<(Self, Vec<Chunking>)> {
        let device = &seat.device;
        let stated = executor.limits(device, room_on_host)?;
        let cut_within = |bytes| cut_all(Budget { bytes, ..stated });
        let refusal = |refused| executor.too_small(device, stated.bytes, refused);
        let mut cuts = cut_within(stated.bytes).map_err(refusal)?;
        loop {
            let stages = cuts.iter().flat_map(|cut| &cut.stages).flatten();
            let (bytes, slot_bytes) = arena::needs(stages);
            let error = match Arena::allocate(seat, bytes, slot_bytes) {
                Err(error) if error.kind() == ErrorKind::Allocation && bytes > 0 => error,
                arena => {
                    let (arena, traffic) = (arena?, BytesMoved::default());
                    return Ok((Self { executor, device, arena, chunks: 0, traffic }, cuts));
                }
            };
            let smaller = cut_within(bytes / 2).or_else(|refused| {
                if refused.smallest < bytes { cut_within(refused.smallest) } else { Err(refused) }
            });
            cuts = smaller.map_err(|_| {
                let message = format!("even the formula's smallest chunks do not fit: {error}");
                Error::new(ErrorKind::Allocation, message)
            })?;
            log::info!("{device} cannot give {bytes} bytes: streaming in smaller chunks");
        }
    }

    /// Runs a stage. Its results on the host and in files are written on return.
    ///
    /// # Safety
    /// The buffers are alive at their locations, and what the stage writes is borrowed exclusively.
    pub unsafe fn run(
        &mut self,
        stage: &Stage,
        (buffers, locations): (&[Buffer], &[Location]),
        after_chunk: &mut dyn FnMut(),
    ) -> Result<()> {
        let written = stage.windows.iter().filter(|window| window.writes);
        let mut files = written.filter_map(|window| locations[window.buffer].file());
        files.try_for_each(DataFile::begin_write)?;
        let Self { executor, device, .. } = *self;
        let log = executor.verbose.then(|| Log::begin(executor, device, stage, buffers));
        let pipeline = Pipeline { device, stage, buffers, locations };
        let mut after_chunk = |number| {
            log.iter().for_each(|log| log.chunk(number));
            after_chunk();
        };
        // SAFETY: passed on to the caller.
        let traffic = unsafe { pipeline.run(self.arena.divide(stage), &mut after_chunk) }?;
        log.iter().for_each(|log| log.end(traffic));
        self.chunks += stage.chunk_count();
        self.traffic += traffic;
        Ok(())
    }

    /// Tells `explain` what has run, which only the formula's own thread can do.
    pub fn report(&mut self) {
        let (chunks, traffic) = (take(&mut self.chunks), take(&mut self.traffic));
        explain::count(|counts| {
            counts.add_chunks(self.device, chunks);
            counts.traffic += traffic;
            counts.reach_device_bytes(self.arena.bytes());
        });
    }
}

impl Executor {
    fn limits(&self, device: &Device, room_on_host: usize) -> Result<Budget> {
        let backend = device.backend();
        let device = backend.capabilities();
        let host = match (device.is_host, self.budget().is_some() || self.progress.is_some()) {
            (false, _) => HostData::Copied,
            (true, true) => HostData::Counted,
            (true, false) => HostData::Free,
        };
        let budget = self.budget().map_or_else(|| backend.default_budget(), Ok)?;
        let (preferred, slots) = (device.preferred_budget, device.slots);
        Ok(Budget { bytes: budget, preferred, slots, host, room_on_host })
    }

    fn too_small(&self, device: &Device, budget: usize, TooSmall { smallest }: TooSmall) -> Error {
        let budget = match self.budget() {
            Some(_) => format!("a memory budget of {budget} bytes"),
            None => format!("the default budget on {device}, {budget} bytes"),
        };
        let message = format!(
            "the formula cannot be cut into chunks that fit {budget}: the smallest budget that \
             would do is {smallest} bytes; set it with `Executor::memory_budget`"
        );
        Error::new(ErrorKind::Budget, message)
    }
}
