//! Runs the chunks of one stage, so that reading, uploading, computing, downloading and writing
//! all overlap.

use super::arena::Portions;
use super::track::{Movers, Slot, Track};
use super::workers::Worker;
use crate::Result;
use crate::backend::{Bindings, Device, Task};
use crate::explain::BytesMoved;
use crate::storage::Location;
use tensor_fn_kernels::chunk::{Chunk, Stage};
use tensor_fn_kernels::kernel::Buffer;

#[derive(Clone, Copy)]
pub(super) struct Pipeline<'a> {
    pub device: &'a Device,
    pub stage: &'a Stage,
    pub buffers: &'a [Buffer],
    pub locations: &'a [Location],
}

impl<'a> Pipeline<'a> {
    /// # Safety
    /// The buffers are alive at their locations, those that are written are borrowed exclusively, and
    /// the portions were divided for this stage.
    pub unsafe fn run(
        self,
        mut portions: Portions<'a>,
        after_chunk: &mut dyn FnMut(usize),
    ) -> Result<BytesMoved> {
        let mut slots: Vec<Slot> = portions.slots.drain(..).map(Slot::new).collect();
        // However this ends, the scope waits for the workers before the slots go.
        std::thread::scope(|scope| {
            let (reader, writer) = (Worker::new(scope), Worker::new(scope));
            let movers = Movers { reader, writer, traffic: Default::default() };
            let mut free = &mut slots[..];
            let tracks = self.stage.windows.iter().map(|window| {
                let slots = free.split_off_mut(..window.slots).filter(|slots| !slots.is_empty())?;
                let (buffer, home) = (&self.buffers[window.buffer], &self.locations[window.buffer]);
                // SAFETY: passed on to the caller.
                Some(unsafe { Track::new(window, buffer, home, &movers, slots) })
            });
            let mut tracks: Vec<Option<Track>> = tracks.collect();

            let count = self.stage.chunk_count();
            let mut coming = Some(self.stage.chunk(0, self.buffers));
            for number in 0..count {
                let next = (number + 1 < count).then(|| self.stage.chunk(number + 1, self.buffers));
                let chunk = std::mem::replace(&mut coming, next).expect("it was made a turn ago");
                each(&mut tracks, |track, at| track.enter(&chunk.regions[at]))?;
                if let Some(next) = &coming {
                    each(&mut tracks, |track, at| track.look_ahead(&next.regions[at]))?;
                }
                // SAFETY: every track has entered this chunk's region.
                unsafe { self.compute(&chunk, &tracks, &portions) }?;
                let next = |at| coming.as_ref().map(|next| &next.regions[at]);
                each(&mut tracks, |track, at| track.leave(number, next(at)))?;
                if coming.is_none() {
                    each(&mut tracks, |track, _| track.flush())?;
                }
                after_chunk(number);
            }
            Ok(*movers.traffic.borrow())
        })
    }

    /// # Safety
    /// As [`run`](Self::run), and the tracks hold the chunk's regions.
    unsafe fn compute(
        &self,
        chunk: &Chunk,
        tracks: &[Option<Track>],
        portions: &Portions,
    ) -> Result<()> {
        let windows = self.stage.windows.iter().zip(tracks).map(|(window, track)| {
            let whole = || {
                let buffer = Buffer { dtype: window.dtype, ..self.buffers[window.buffer].clone() };
                (buffer, self.locations[window.buffer].handle())
            };
            track.as_ref().map_or_else(whole, Track::copy)
        });
        let sums = &portions.accumulators;
        let accumulators =
            self.stage.accumulators(chunk, sums.iter().map(|portion| portion.address));
        let accumulators = accumulators.zip(sums.iter().map(|portion| portion.handle.clone()));
        let (buffers, handles): (Vec<_>, Vec<_>) = windows.chain(accumulators).unzip();

        let (memory, scratch) =
            (&|at: usize| handles[at].clone(), portions.scratch.handle.as_ref());
        let kernels = self.stage.kernels(chunk);
        let tasks: Vec<_> =
            kernels.iter().map(|kernel| Task { kernel, memo: None, follows: false }).collect();
        let bindings = Bindings { buffers: &buffers, memory, scratch };
        // SAFETY: the stage wrote the kernels for these buffers, which are in these memories.
        unsafe { self.device.backend().submit(&tasks, bindings) }.map(drop)
    }
}

/// Takes a step on each track, which it gives with its window's place.
fn each<'a, 'scope, 'env>(
    tracks: &mut [Option<Track<'a, 'scope, 'env>>],
    mut step: impl FnMut(&mut Track<'a, 'scope, 'env>, usize) -> Result<()>,
) -> Result<()> {
    let mut tracks = tracks.iter_mut().enumerate();
    tracks.try_for_each(|(at, track)| track.as_mut().map_or(Ok(()), |track| step(track, at)))
}
