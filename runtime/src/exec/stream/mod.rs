//! Runs steps on data that does not fit the device, or the host's memory, chunk by chunk.
//!
//! `tensor_fn_kernels::chunk` decides how to cut, `arena` holds the memory for that, and `pipeline`
//! moves each window through its slots while the device computes. With several devices or ranks,
//! `divided` first gives each a part of every kernel.

mod arena;
mod dealer;
mod divided;
mod engine;
mod exchange;
mod pipeline;
mod places;
mod team;
mod track;
mod verbose;
mod workers;

use super::Executor;
use super::run::runs_on_host;
use crate::storage::{DataFile, Location, reach};
use crate::{Error, ErrorKind, Result};
use divided::Divided;
use engine::Engine;
use std::ops::Range;
use std::path::{Path, PathBuf};
use tensor_fn_kernels::chunk::{Chunking, Home};
use tensor_fn_kernels::kernel::{Buffer, BufferId, Kernel};
use tensor_fn_kernels::plan::Plan;

/// What is to be streamed.
pub(super) struct Setting<'a, 'b> {
    pub executor: &'a Executor,
    pub plan: &'b Plan,
    pub buffers: &'b [Buffer],
    pub locations: &'b [Location],
    /// A buffer with none is a temporary, which goes to a file if it has more bytes than the room.
    pub homes: &'b [Option<Home>],
    pub room_on_host: usize,
}

/// A plan's steps, cut into chunks that have their memory.
pub(super) struct Stream<'a> {
    executor: &'a Executor,
    work: Work<'a>,
    /// How many of its buffers are the plan's own.
    given_buffers: usize,
    /// The files that it updates.
    written: Vec<DataFile>,
    chunks_done: usize,
    chunk_count: usize,
}

enum Work<'a> {
    /// On one device. The cut has stages for each step, and none for one that runs on the host.
    Alone(Engine<'a>, Chunking),
    Divided(Divided<'a>),
}

impl<'a> Stream<'a> {
    /// Does all that can be refused, and touches no data.
    pub fn new(setting: &Setting<'a, '_>) -> Result<Self> {
        let &Setting { executor, plan, buffers, locations, homes, room_on_host } = setting;
        let streamed = plan.steps.iter().filter(|step| !runs_on_host(step));
        let kernels: Vec<_> = streamed.map(|step| &step.kernel).collect();
        let written = check_files(&kernels, buffers, locations, executor.peers().map(|it| it.id))?;
        let (work, chunk_count) = if executor.divides() {
            let divided = Divided::new(setting)?;
            // The last unit is for what follows the chunks: see `end`.
            let count = divided.team.chunk_count().saturating_add(1);
            (Work::Divided(divided), count)
        } else {
            let cut_all = |limits| engine::cut(&kernels, buffers, homes, limits).map(|it| vec![it]);
            let (engine, mut cuts) =
                Engine::fit(executor, &executor.seats[0], room_on_host, cut_all)?;
            let mut cut = cuts.remove(0);
            for (at, _) in plan.steps.iter().enumerate().filter(|step| runs_on_host(step.1)) {
                cut.stages.insert(at, Vec::new());
            }
            let count = team::chunk_count(&cut);
            (Work::Alone(engine, cut), count)
        };
        written.iter().for_each(DataFile::begin_run);
        let given_buffers = buffers.len();
        Ok(Self { executor, work, given_buffers, written, chunks_done: 0, chunk_count })
    }

    /// The plan's buffers, and then those that the cutting has added. On a rank of a cluster, a
    /// temporary has the shape of the box that is used there.
    pub fn buffers(&self) -> &[Buffer] {
        match &self.work {
            Work::Alone(_, cut) => &cut.buffers,
            Work::Divided(divided) => &divided.itinerary.buffers,
        }
    }

    /// The added buffers that a step uses.
    pub fn added_buffers(&self, step: usize) -> Vec<BufferId> {
        let is_added = |&id: &BufferId| id >= self.given_buffers;
        match &self.work {
            Work::Alone(_, cut) => {
                let windows = cut.stages[step].iter().flat_map(|stage| &stage.windows);
                windows.map(|window| window.buffer).filter(is_added).collect()
            }
            Work::Divided(divided) => divided.used(step).filter(is_added).collect(),
        }
    }

    /// Whether this rank has a part of a step.
    pub fn takes_part(&self, step: usize) -> bool {
        !matches!(&self.work, Work::Divided(divided) if !divided.takes_part(step))
    }

    /// What ranks compare to know that their work fits together.
    pub fn digest(&self) -> u64 {
        if let Work::Divided(divided) = &self.work { divided.itinerary.digest } else { 0 }
    }

    /// A new file for a temporary that is to be in one.
    pub fn file_for(&self, buffer: BufferId) -> Option<Result<DataFile>> {
        let (Work::Alone(_, Chunking { homes, .. }) | Work::Divided(Divided { homes, .. })) =
            &self.work;
        let create = || DataFile::temporary(&self.folder(), self.buffers()[buffer].bytes());
        (homes[buffer] == Home::File).then(create)
    }

    /// Temporaries go beside a file that is being written, if any, since the system's folder for
    /// such files is often in memory.
    fn folder(&self) -> PathBuf {
        let target = self.written.first().and_then(|file| file.path().parent());
        target.map_or_else(std::env::temp_dir, |at| Path::new(".").join(at))
    }

    /// Runs these steps. Their results on the host and in files are written on return.
    ///
    /// # Safety
    /// The buffers are alive at their locations, what the steps write is borrowed exclusively, and
    /// the steps before them have run.
    pub unsafe fn run(
        &mut self,
        mut steps: Range<usize>,
        buffers: &[Buffer],
        locations: &[Location],
    ) -> Result<()> {
        let (lists, folder) = ((buffers, locations), self.folder());
        let Self { executor, work, chunks_done, chunk_count, .. } = self;
        let mut progress = |chunks: usize| {
            *chunks_done += chunks;
            if chunks > 0 {
                executor.report_progress(*chunks_done, *chunk_count);
            }
        };
        // SAFETY: passed on to the caller.
        unsafe {
            match work {
                Work::Alone(engine, cut) => cut.stages[steps].iter().flatten().try_for_each(|it| {
                    engine.run(it, lists, &mut || progress(1)).map(|()| engine.report())
                }),
                Work::Divided(divided) => {
                    steps.try_for_each(|step| divided.run(step, lists, &folder, &mut progress))
                }
            }
        }
    }

    /// Follows the last step. A divided run is complete only once every rank has all its results.
    pub fn end(&self) -> Result<()> {
        if let Some(peers) = self.executor.peers() {
            peers.meet(&["the end of a formula".into()])?;
        }
        if let Work::Divided(_) = self.work {
            self.executor.report_progress(self.chunk_count, self.chunk_count);
        }
        Ok(())
    }

    /// Frees its memory, and gives the files that it updates. They cannot be finished without a
    /// call of [`DataFile::end_run`].
    pub fn into_written(self) -> Vec<DataFile> {
        self.written
    }
}

/// Refuses files that cannot be read or written as the kernels would, and gives those written.
fn check_files(
    kernels: &[&Kernel],
    buffers: &[Buffer],
    locations: &[Location],
    world: Option<u64>,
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
        let builds_on = |kernel: &&Kernel| {
            kernel.reads(id) || (kernel.writes(id) && kernel.sinks[0].scatter.is_some())
        };
        let is_outside = target.world().is_some() && target.world() != world;
        // Even equal writes race: a slow rank's would undo what a fast one has written since.
        if is_outside && (target.has_other_writers() || kernels.iter().any(builds_on)) {
            let message = format!(
                "`{}` is a file that all ranks share, so each would update it again: do that in \
                 an executor that runs `across` its world, or give each rank a file of its own \
                 with `NpyFile::create`",
                buffers[id].name
            );
            return Err(Error::new(ErrorKind::Cluster, message));
        }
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
