//! Cuts a kernel into chunks that work in place, where one launch would reach more memory than it
//! can bind, or keep a thread for longer than a driver allows.

use super::adapter::Limits;
use super::record::{Memories, Recording};
use crate::{Error, ErrorKind, Result};
use tensor_fn_kernels::chunk::{Budget, Chunking, Home, HostData, Stage};
use tensor_fn_kernels::kernel::{Buffer, Kernel};

/// The most steps of a recurrence in one launch.
const MOST_STEPS: usize = 4096;
/// The bytes of a chunk whose elements a 32-bit index is sure to count.
const LARGEST_CHUNK: usize = 1 << 30;

fn cut(kernel: &Kernel, buffers: &[Buffer], bytes: usize) -> Option<Chunking> {
    // To the planner, data that is used in place is the host's.
    let (homes, host) = (vec![Some(Home::Host); buffers.len()], HostData::Counted);
    let budget = Budget { bytes, preferred: bytes, slots: 1, host, room_on_host: usize::MAX };
    Chunking::new(&[kernel], buffers, &homes, budget).ok()
}

/// Of any chunk's kernel. A stage's first chunk is its largest.
fn most_points(cut: &Chunking) -> f64 {
    let kernels = |stage: &Stage| stage.kernels(&stage.chunk(0, &cut.buffers));
    let stages = cut.stages.iter().flatten().filter(|stage| stage.chunk_count() > 0);
    stages.flat_map(kernels).map(|kernel| kernel.points(&kernel.sizes)).fold(0.0, f64::max)
}

impl Recording<'_> {
    pub fn kernel(
        &mut self,
        kernel: &Kernel,
        buffers: &[Buffer],
        memories: &Memories,
    ) -> Result<()> {
        let done = self.commands.len();
        let Limits { page, bindings, points } = self.gpu.context.limits;
        let largest = page.saturating_mul(bindings / 2).min(LARGEST_CHUNK);
        // If no cut makes it brief, it is tried whole: many GPUs have no watchdog.
        if kernel.points(&kernel.sizes) > points {
            let budgets = (0..usize::BITS).map(|halvings| largest >> halvings);
            let mut cuts = budgets.map_while(|bytes| cut(kernel, buffers, bytes));
            if let Some(cut) = cuts.find(|cut| most_points(cut) <= points)
                && self.in_chunks(&cut, memories)?
            {
                return Ok(());
            }
            self.commands.truncate(done);
        }
        if self.in_steps(kernel, buffers, memories)? {
            return Ok(());
        }
        // A chunk of a strided operand spans more than its own bytes.
        let budgets = [largest, largest / 4, largest / 16, largest / 64];
        for cut in budgets.into_iter().filter_map(|bytes| cut(kernel, buffers, bytes)) {
            self.commands.truncate(done);
            if self.in_chunks(&cut, memories)? {
                return Ok(());
            }
        }
        let message = format!(
            "{} cannot run the kernel that writes `{}`: however it is cut, it counts to 2^31 or more, or \
             needs more than {bindings} bindings of {page} bytes at once; keep the large tensors on \
             the host and run the formula in an `Executor` with a budget, or use another device",
            self.gpu, buffers[kernel.sinks[0].place.buffer].name
        );
        Err(Error::new(ErrorKind::Device, message))
    }

    fn in_steps(
        &mut self,
        kernel: &Kernel,
        buffers: &[Buffer],
        memories: &Memories,
    ) -> Result<bool> {
        match Stage::in_steps(kernel, buffers, MOST_STEPS) {
            Some(stage) => self.stage(&stage, buffers, memories, Self::whole),
            None => self.whole(kernel, buffers, memories),
        }
    }

    fn in_chunks(&mut self, cut: &Chunking, memories: &Memories) -> Result<bool> {
        let mut memories = memories.to_vec();
        memories.resize(cut.buffers.len(), None);
        for stage in cut.stages.iter().flatten() {
            for added in stage.windows.iter().map(|window| window.buffer) {
                if memories[added].is_none() {
                    memories[added] = Some(self.allocate(cut.buffers[added].bytes())?);
                }
            }
            if !self.stage(stage, &cut.buffers, &memories, Self::in_steps)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Has `add` record the kernels of each chunk.
    fn stage(
        &mut self,
        stage: &Stage,
        buffers: &[Buffer],
        memories: &Memories,
        add: fn(&mut Self, &Kernel, &[Buffer], &Memories) -> Result<bool>,
    ) -> Result<bool> {
        let windows = || stage.windows.iter();
        let mut own: Vec<_> = windows().map(|window| memories[window.buffer].clone()).collect();
        let accumulators = stage.blocks().1;
        for &bytes in &accumulators {
            own.push(Some(self.allocate(bytes)?));
        }
        for number in 0..stage.chunk_count() {
            let chunk = stage.chunk(number, buffers);
            let whole = windows()
                .map(|window| Buffer { dtype: window.dtype, ..buffers[window.buffer].clone() });
            let buffers: Vec<_> =
                whole.chain(stage.accumulators(&chunk, accumulators.iter().map(|_| 0))).collect();
            for kernel in stage.kernels(&chunk) {
                if !add(self, &kernel, &buffers, &own)? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }
}
