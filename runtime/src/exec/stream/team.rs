//! Runs one process's work on all of an executor's devices, with a thread for each.

use super::dealer::Dealer;
use super::engine::{self, Engine};
use super::places::Places;
use crate::Result;
use crate::exec::executor::{Executor, Seat};
use std::path::Path;
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::Instant;
use tensor_fn_kernels::chunk::divide::{Divider, Part, Takers};
use tensor_fn_kernels::chunk::{Budget, Chunking, Home, Stage, TooSmall};
use tensor_fn_kernels::kernel::Buffer;

/// The devices of a run, and the jobs that they have room for.
pub(super) struct Team<'a> {
    engines: Vec<Engine<'a>>,
    jobs: Vec<Job>,
}

/// A rank's part, divided again for its devices.
struct Job {
    /// The views of that part, then the tables that the division adds.
    buffers: Vec<Buffer>,
    homes: Vec<Home>,
    /// Each must end before the next begins.
    divisions: Vec<Vec<Portion>>,
}

/// A part for a device.
struct Portion {
    part: Part,
    /// Its cut for each device that may get it. Parts of equal sizes can need different memory,
    /// since loads share a window only where they are near each other.
    cuts: Vec<Chunking>,
}

impl<'a> Team<'a> {
    /// Makes a job of each part, and takes the devices' memory.
    pub fn new<'p>(
        (executor, seats): (&'a Executor, &[&'a Seat]),
        parts: impl Iterator<Item = &'p Part>,
        (buffers, homes): (&[Buffer], &[Home]),
        room_on_host: usize,
    ) -> Result<Self> {
        let preferred = seats.iter().map(|it| it.device.backend().capabilities().preferred_budget);
        let preferred = preferred.max().expect("an executor has a device");
        let part_bytes = executor.budget().map_or(preferred, |budget| budget.min(preferred));
        let takers = Takers::Devices { count: seats.len(), part_bytes };
        let job = |part| Job::new(part, (buffers, homes), room_on_host, takers);
        let (mut jobs, mut engines) = (parts.map(job).collect::<Vec<_>>(), Vec::new());

        let widest = jobs.iter().flat_map(|job| &job.divisions).map(Vec::len).max().unwrap_or(0);
        for (number, seat) in seats.iter().enumerate().take(widest) {
            let cut_all = |limits| {
                let parts = jobs.iter().flat_map(|job| job.parts(number).map(move |it| (job, it)));
                let cuts: Vec<_> = parts.map(|(job, part)| job.cut(part, limits)).collect();
                let smallest = cuts.iter().filter_map(|it| Some(it.as_ref().err()?.smallest)).max();
                let all = || Ok(cuts.into_iter().flatten().collect());
                smallest.map_or_else(all, |smallest| Err(TooSmall { smallest }))
            };
            let (engine, cuts) = Engine::fit(executor, seat, room_on_host, cut_all)?;
            let divisions = jobs.iter_mut().flat_map(|job| &mut job.divisions);
            let portions = divisions.filter(|portions| number < portions.len()).flatten();
            portions.zip(cuts).for_each(|(portion, cut)| portion.cuts.push(cut));
            engines.push(engine);
        }
        Ok(Self { engines, jobs })
    }

    /// The progress that all jobs add up to.
    pub fn chunk_count(&self) -> usize {
        let portions = self.jobs.iter().flat_map(|job| &job.divisions).flatten();
        portions.map(Portion::progress).fold(0, usize::saturating_add)
    }

    /// Runs a job. Temporary files go in `folder`.
    ///
    /// # Safety
    /// The places are the views of the job's part, and those that it writes are borrowed exclusively.
    pub unsafe fn run(
        &mut self,
        job: usize,
        mut places: Places,
        folder: &Path,
        progress: &mut dyn FnMut(usize),
    ) -> Result<()> {
        let job = &self.jobs[job];
        let views = job.divisions.iter().flatten().flat_map(|portion| &portion.part.views);
        places.add(&job.buffers, &job.homes, views.map(|view| view.buffer), folder)?;
        for portions in &job.divisions {
            let count = self.engines.len().min(portions.len());
            let dealer = Mutex::new(Dealer::new(portions.len(), count));
            let dealer = || dealer.lock().unwrap_or_else(PoisonError::into_inner);
            let work = |number: usize, engine: &mut Engine, progress: &mut dyn FnMut(usize)| {
                let mut next = Some(number);
                while let Some(portion) = next.map(|next| &portions[next]) {
                    let start = Instant::now();
                    // SAFETY: the parts of a division write no element that another uses.
                    unsafe { portion.run(number, engine, &places, folder, progress) }
                        .inspect_err(|_| dealer().stop())?;
                    next = dealer().deal(number, start.elapsed());
                }
                Ok(())
            };
            let outcome = side_by_side(&mut self.engines[..count], work, progress);
            self.engines.iter_mut().for_each(Engine::report);
            outcome?;
        }
        Ok(())
    }
}

/// Calls `work` for each engine. The CPU's runs on this thread, so that it has the caller's pool.
fn side_by_side(
    engines: &mut [Engine],
    work: impl Fn(usize, &mut Engine, &mut dyn FnMut(usize)) -> Result<()> + Sync,
    progress: &mut dyn FnMut(usize),
) -> Result<()> {
    let own = engines.iter().position(|engine| engine.device.is_host()).unwrap_or(0);
    let mut engines: Vec<_> = engines.iter_mut().enumerate().collect();
    let (_, engine) = engines.remove(own);
    std::thread::scope(|scope| {
        let (sender, reports) = mpsc::channel();
        let start = |(number, engine)| {
            let (sender, work) = (sender.clone(), &work);
            let thread = std::thread::Builder::new().name("tensor-fn device".into());
            thread.spawn_scoped(scope, move || work(number, engine, &mut |it| _ = sender.send(it)))
        };
        let threads = engines.into_iter().map(start).collect::<std::io::Result<Vec<_>>>()?;
        drop(sender);
        let outcome = work(own, engine, &mut |chunks| {
            reports.try_iter().chain([chunks]).for_each(&mut *progress);
        });
        reports.into_iter().for_each(progress);
        threads.into_iter().fold(outcome, |outcome, thread| {
            outcome.and(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    })
}

pub(super) fn chunk_count(cut: &Chunking) -> usize {
    cut.stages.iter().flatten().map(Stage::chunk_count).fold(0, usize::saturating_add)
}

/// The buffers of a part's kernels, and their homes.
fn seen_by(part: &Part, buffers: &[Buffer], homes: &[Home]) -> (Vec<Buffer>, Vec<Home>) {
    part.views.iter().map(|view| (view.of(buffers), homes[view.buffer])).unzip()
}

impl Job {
    fn new(part: &Part, all: (&[Buffer], &[Home]), room_on_host: usize, takers: Takers) -> Self {
        let (buffers, homes) = seen_by(part, all.0, all.1);
        let mut divider = Divider::new(&buffers, &homes, room_on_host, takers);
        let divisions: Vec<_> = part.kernels.iter().flat_map(|it| divider.divide(it)).collect();
        let divisions = divisions.iter().map(|division| {
            let parts = (0..division.parts()).map(|it| division.part(it, divider.buffers()));
            parts.map(|part| Portion { part, cuts: Vec::new() }).collect()
        });
        let (buffers, homes) = (divider.buffers().to_vec(), divider.homes().to_vec());
        Self { buffers, homes, divisions: divisions.collect() }
    }

    /// The parts that the device with this number may get.
    fn parts(&self, device: usize) -> impl Iterator<Item = &Part> {
        let divisions = self.divisions.iter().filter(move |portions| device < portions.len());
        divisions.flatten().map(|portion| &portion.part)
    }

    fn cut(&self, part: &Part, limits: Budget) -> std::result::Result<Chunking, TooSmall> {
        let (buffers, homes) = seen_by(part, &self.buffers, &self.homes);
        let homes: Vec<_> = homes.into_iter().map(Some).collect();
        engine::cut(&part.kernels.iter().collect::<Vec<_>>(), &buffers, &homes, limits)
    }
}

impl Portion {
    /// What it adds to the progress: its chunks on the first device.
    fn progress(&self) -> usize {
        chunk_count(&self.cuts[0])
    }

    /// Runs it on the engine of the device with this number.
    ///
    /// # Safety
    /// The places are the job's buffers, and nothing else uses what the part writes.
    unsafe fn run(
        &self,
        device: usize,
        engine: &mut Engine,
        places: &Places,
        folder: &Path,
        progress: &mut dyn FnMut(usize),
    ) -> Result<()> {
        let (part, cut, chunks) = (&self.part, &self.cuts[device], self.progress());
        let stages = || cut.stages.iter().flatten();
        let mut own = Places::of(&part.views, places.lists());
        let used = stages().flat_map(|stage| &stage.windows).map(|window| window.buffer);
        own.add(&cut.buffers, &cut.homes, used, folder)?;
        let (count, mut done) = (chunk_count(cut) as u128, 0);
        let share = |done: u128| (done * chunks as u128 / count) as usize;
        let mut after_chunk = || {
            done += 1;
            progress(share(done) - share(done - 1));
        };
        // SAFETY: passed on to the caller.
        stages().try_for_each(|stage| unsafe { engine.run(stage, own.lists(), &mut after_chunk) })
    }
}
