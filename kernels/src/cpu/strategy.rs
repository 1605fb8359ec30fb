//! Picks the way to run some kernels. All planning happens here, and none in a run.

use super::pinned::Pinned;
use super::scatter::{Positions, Scatter};
use super::sliding::Sliding;
use super::stages::Stages;
use super::strips::Strips;
use super::temporary::OutOfMemory;
use super::tiles::{Schedule, has_products};
use crate::Number;
use crate::kernel::{Buffer, Kernel};
use crate::program::TensorId;

/// The value of each plain operand; none for one that keeps its value.
pub type Numbers<'a> = &'a dyn Fn(TensorId) -> Option<Number>;

#[derive(Debug)]
#[repr(u8)] // The smallest calls ask for this tag, which is slower to find in a field's niche.
pub(super) enum Strategy {
    Tiles(Schedule),
    Stages(Stages),
    Scatter(Box<Scatter>),
    Pinned(Box<Pinned>),
    Sliding(Box<Sliding>),
    Strips(Box<Strips>),
    Sequence(Vec<Strategy>),
}

impl Strategy {
    pub fn of(mut kernels: &[&Kernel], buffers: &[Buffer]) -> Self {
        let mut sequence = Vec::new();
        while let Some(&first) = kernels.first() {
            let (strategy, count) = match Strips::new(kernels, buffers) {
                Some((strips, count)) => (Self::Strips(Box::new(strips)), count),
                None => (Self::of_kernel(first, buffers), 1),
            };
            sequence.push(strategy);
            kernels = &kernels[count..];
        }
        if sequence.len() == 1 { sequence.remove(0) } else { Self::Sequence(sequence) }
    }

    fn of_kernel(kernel: &Kernel, buffers: &[Buffer]) -> Self {
        if let Some(pinned) = Pinned::new(kernel, buffers) {
            return Self::Pinned(Box::new(pinned));
        }
        match kernel.pieces(buffers).filter(|_| !has_products(&kernel.nest(buffers), buffers)) {
            Some(pieces) => Self::Sequence(
                pieces.iter().map(|piece| Self::of_piece(&piece.0, buffers)).collect(),
            ),
            None => Self::of_piece(kernel, buffers),
        }
    }

    pub fn of_piece(kernel: &Kernel, buffers: &[Buffer]) -> Self {
        let gather =
            kernel.as_gather(buffers).filter(|it| has_products(&it.nest(buffers), buffers));
        let kernel = gather.as_ref().unwrap_or(kernel);
        if kernel.sinks.iter().any(|sink| sink.scatter.is_some()) {
            return Self::Scatter(Box::new(Scatter::new(kernel, buffers)));
        }
        let nest = kernel.nest(buffers);
        Stages::new(&nest, buffers).into_single().map_or_else(Self::Stages, Self::Tiles)
    }

    pub fn renumber(&mut self, numbers: Numbers<'_>) {
        match self {
            Self::Tiles(schedule) => schedule.renumber(numbers),
            Self::Stages(stages) => stages.renumber(numbers),
            Self::Scatter(scatter) => scatter.renumber(numbers),
            Self::Pinned(pinned) => pinned.renumber(numbers),
            Self::Sliding(sliding) => sliding.renumber(numbers),
            Self::Strips(strips) => strips.renumber(numbers),
            Self::Sequence(all) => all.iter_mut().for_each(|each| each.renumber(numbers)),
        }
    }

    /// Gives the peak bytes of its temporaries.
    ///
    /// # Safety
    ///
    /// As for [`run`](super::run). It was made for these layouts.
    #[inline]
    pub unsafe fn run(&mut self, buffers: &[Buffer]) -> Result<usize, OutOfMemory> {
        // SAFETY: passed on.
        unsafe {
            let Self::Tiles(schedule) = self else { return self.run_other(buffers) };
            schedule.run(buffers);
        }
        Ok(0)
    }

    unsafe fn run_other(&mut self, buffers: &[Buffer]) -> Result<usize, OutOfMemory> {
        // SAFETY: passed on. The parts of a sequence do the kernels' work, and no more.
        unsafe {
            match self {
                Self::Tiles(_) => self.run(buffers),
                Self::Stages(stages) => stages.run(buffers),
                Self::Scatter(scatter) => {
                    Ok(scatter.run(buffers, Positions::Checked)?.unwrap_or(0))
                }
                Self::Pinned(pinned) => pinned.run(buffers),
                Self::Sliding(sliding) => {
                    sliding.run(buffers);
                    Ok(0)
                }
                Self::Strips(strips) => strips.run(buffers),
                Self::Sequence(all) => {
                    all.iter_mut().try_fold(0, |peak, each| Ok(each.run(buffers)?.max(peak)))
                }
            }
        }
    }
}
