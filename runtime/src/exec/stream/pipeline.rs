//! Runs the chunks of one stage, so that reading, uploading, computing, downloading and writing
//! all overlap.

use super::Home;
use super::arena::Blocks;
use super::track::{Movers, Slot, Track};
use super::transfer::Traffic;
use super::workers::Worker;
use crate::Result;
use crate::backend::{Device, DeviceMemory};
use crate::launch::run_on_cpu;
use tensor_fn_kernels::chunk::{Chunk, Stage};
use tensor_fn_kernels::kernel::Buffer;

#[derive(Clone, Copy)]
pub(super) struct Pipeline<'a> {
    pub device: &'a Device,
    pub stage: &'a Stage,
    pub buffers: &'a [Buffer],
    pub homes: &'a [Home<'a>],
}

impl<'a> Pipeline<'a> {
    /// # Safety
    /// The buffers are alive at their homes, those that are written are borrowed exclusively, and
    /// the blocks were divided for this stage.
    pub unsafe fn run(
        self,
        mut blocks: Blocks<'a>,
        after_chunk: &mut dyn FnMut(usize),
    ) -> Result<Traffic> {
        let mut slots: Vec<Slot> = blocks.slots.drain(..).map(Slot::new).collect();
        // However this ends, the scope waits for the workers before the slots go.
        std::thread::scope(|scope| {
            let (reader, writer) = (Worker::new(scope), Worker::new(scope));
            let movers = Movers { reader, writer, traffic: Default::default() };
            let mut free = &mut slots[..];
            let tracks = self.stage.windows.iter().map(|window| {
                let slots = free.split_off_mut(..window.slots).filter(|slots| !slots.is_empty())?;
                let (buffer, home) = (&self.buffers[window.buffer], self.homes[window.buffer]);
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
                unsafe { self.compute(&chunk, &tracks, &blocks) }?;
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
        blocks: &Blocks,
    ) -> Result<()> {
        let windows = self.stage.windows.iter().zip(tracks).map(|(window, track)| {
            let whole = || Buffer { dtype: window.dtype, ..self.buffers[window.buffer].clone() };
            match (track, self.homes[window.buffer]) {
                (Some(track), _) => track.copy(),
                (None, Home::Device(memory)) => (whole(), Some(memory)),
                (None, _) => (whole(), None),
            }
        });
        let sums = &blocks.accumulators;
        let accumulators = self.stage.accumulators(chunk, sums.iter().map(|block| block.address));
        let accumulators = accumulators.zip(sums.iter().map(|block| block.device.as_ref()));
        let (buffers, memories): (Vec<Buffer>, Vec<Option<&DeviceMemory>>) =
            windows.chain(accumulators).unzip();

        self.stage.kernels(chunk).iter().try_for_each(|kernel| {
            // SAFETY: the stage wrote the kernel for these buffers, which are in these memories.
            unsafe {
                match self.device.as_cuda().zip(blocks.scratch.device.as_ref()) {
                    Some((gpu, scratch)) => gpu.run_within(kernel, &buffers, &memories, scratch),
                    None => run_on_cpu(kernel, &buffers).map(drop),
                }
            }
        })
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
