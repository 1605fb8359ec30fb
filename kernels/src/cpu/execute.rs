//! The CPU's entry points, and what it keeps of a kernel from one run to the next.

use super::scatter::Positions;
use super::sliding::Sliding;
use super::strategy::{Numbers, Strategy};
use super::strips::Strips;
use super::temporary::OutOfMemory;
use crate::kernel::{Buffer, BufferId, Kernel, Slide};

/// Runs a kernel on rayon's current pool, and gives the peak bytes of its temporaries.
///
/// # Safety
///
/// Every element of each buffer must be host memory that is valid for what the kernel does to it,
/// and the kernel must keep the rules that [`Kernel`] states.
pub unsafe fn run(kernel: &Kernel, buffers: &[Buffer]) -> Result<usize, OutOfMemory> {
    // SAFETY: passed on.
    unsafe { Strategy::of(&[kernel], buffers).run(buffers) }
}

/// How many of the first kernels a [`Memo`] would interleave, so that none has a time of its own.
pub fn interleaved(kernels: &[&Kernel], buffers: &[Buffer]) -> usize {
    Strips::new(kernels, buffers).map_or(1, |(_, count)| count)
}

/// What the runs of some kernels have in common, as long as their buffers keep their layouts.
///
/// A memo serves one list of kernels, of which only the plain floats and the
/// [loose](crate::kernel::PlainOperand::is_loose) integers may change.
#[derive(Debug, Default)]
pub struct Memo {
    /// Those that the kernels use.
    buffers: Vec<(BufferId, Buffer)>,
    strategy: Option<Strategy>,
}

impl Memo {
    /// Makes it suit these layouts, and the kernels' numbers.
    fn update(&mut self, kernels: &[&Kernel], buffers: &[Buffer]) -> &mut Strategy {
        // Comparing slices would call `memcmp`, which costs more than their few items.
        let is_alike = |(id, a): &(BufferId, Buffer)| {
            let b = &buffers[*id];
            a.dtype == b.dtype && a.shape.iter().eq(&b.shape) && a.strides.iter().eq(&b.strides)
        };
        if self.buffers.is_empty() || !self.buffers.iter().all(is_alike) {
            let used = kernels.iter().flat_map(|kernel| kernel.buffers());
            *self = Self {
                buffers: used.map(|id| (id, buffers[id].clone())).collect(),
                strategy: None,
            };
        }
        let strategy = self.strategy.get_or_insert_with(|| Strategy::of(kernels, buffers));
        strategy.renumber(&|id| {
            let mut operands = kernels.iter().flat_map(|kernel| kernel.plain_operands());
            operands.find(|operand| operand.0 == id).map(|operand| operand.1)
        });
        strategy
    }

    /// Has the effect of [`run`] on each kernel in turn, but may interleave them.
    ///
    /// # Safety
    ///
    /// As for [`run`], and these are the memo's kernels.
    pub unsafe fn run(
        &mut self,
        kernels: &[&Kernel],
        buffers: &[Buffer],
    ) -> Result<usize, OutOfMemory> {
        // SAFETY: passed on, and the strategy was made for these layouts.
        unsafe { self.update(kernels, buffers).run(buffers) }
    }

    /// Tries a scatter whose positions have not been checked. If it gives true, all that it reads
    /// and writes at were in range, and it has run. Otherwise nothing has changed.
    ///
    /// # Safety
    ///
    /// As for [`run`](Self::run). The kernel's one sink is a scatter.
    pub unsafe fn try_scatter(
        &mut self,
        kernel: &Kernel,
        buffers: &[Buffer],
    ) -> Result<bool, OutOfMemory> {
        let Strategy::Scatter(scatter) = self.update(&[kernel], buffers) else { return Ok(false) };
        // SAFETY: passed on.
        unsafe { scatter.run(buffers, Positions::Unchecked) }.map(|bytes| bytes.is_some())
    }
}

/// A kernel that is ready to run on buffers of some layouts, and so need not look at them again.
#[derive(Debug)]
pub struct Prepared(Strategy);

impl Prepared {
    /// It gives the same bits as [`run`].
    pub fn new(kernel: &Kernel, buffers: &[Buffer]) -> Self {
        Self(Strategy::of(&[kernel], buffers))
    }

    /// One for all values of a slide, from the kernel and the buffers of each sample; none if those
    /// do not suit. It may add a sum in another order than [`run`]. The slide's integer counts as
    /// loose within it, and is at its first value until [`renumber`](Self::renumber).
    pub fn sliding(slide: Slide, samples: [(&Kernel, &[Buffer]); 3]) -> Option<Self> {
        Some(Self(Strategy::Sliding(Box::new(Sliding::new(slide, samples)?))))
    }

    /// Gives its plain floats and loose integers new values.
    #[inline]
    pub fn renumber(&mut self, numbers: Numbers<'_>) {
        self.0.renumber(numbers);
    }

    /// # Safety
    ///
    /// As for [`run`]. The buffers have the layouts that it was made for.
    #[inline]
    pub unsafe fn run(&mut self, buffers: &[Buffer]) -> Result<usize, OutOfMemory> {
        // SAFETY: passed on.
        unsafe { self.0.run(buffers) }
    }
}
