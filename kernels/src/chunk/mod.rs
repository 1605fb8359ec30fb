//! Cuts kernels into chunks that fit a memory budget. It sees sizes and layouts, never data.
//!
//! A chunk is a box of a kernel's axes. Each load and sink then needs only a [`Window`] of its
//! buffer. `search` picks the box that moves the fewest bytes, and a [`Stage`] gives the kernels of
//! each chunk. Where no box will do, or a second pass over the data is cheaper, `peel` first moves
//! a part of the kernel into one of its own.

mod accumulate;
mod carry;
pub mod divide;
mod peel;
mod search;
mod stage;
mod steps;
mod task;
mod window;

pub use stage::{Chunk, Stage};
pub use window::{Region, Window};

use crate::kernel::{Buffer, BufferId, Kernel};
use task::Cuttable;

/// Where a buffer's elements are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    /// On the GPU that runs the chunks.
    Device,
    /// In the host's memory.
    Host,
    /// In a file.
    File,
}

/// What chunks do with the host's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HostData {
    /// They run on a GPU, which needs a copy.
    Copied,
    /// They use it in place, and are as small as if they copied it, where that is possible.
    Counted,
    /// They use it in place.
    Free,
}

/// What a run may use.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// The most bytes that a stage may take.
    pub bytes: usize,
    /// A stage takes more than this only to move clearly fewer bytes.
    pub preferred: usize,
    /// How many copies of a moving window are in flight at once.
    pub slots: usize,
    /// Whether the host's memory takes part of the budget.
    pub host: HostData,
    /// A temporary with more bytes than this goes to a file.
    pub room_on_host: usize,
}

/// Kernels, cut into chunks.
#[derive(Clone, Debug)]
pub struct Chunking {
    /// For each kernel, the stages that replace it, in order.
    pub stages: Vec<Vec<Stage>>,
    /// The given buffers, then temporaries. Those that a stage uses are to be allocated, row-major.
    pub buffers: Vec<Buffer>,
    /// Where each is, or is to be.
    pub homes: Vec<Home>,
}

/// A kernel does not fit the budget, however it is cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TooSmall {
    /// The smallest budget under which all the kernels can run.
    pub smallest: usize,
}

impl Chunking {
    /// Cuts each kernel. `homes` has an entry for each buffer, which is none for a temporary. No
    /// kernel has two sinks to one buffer.
    pub fn new(
        kernels: &[&Kernel],
        buffers: &[Buffer],
        homes: &[Option<Home>],
        limits: Budget,
    ) -> Result<Self, TooSmall> {
        let within = |budget| {
            let mut planner = Planner { room_on_host: limits.room_on_host, ..Planner::default() };
            buffers
                .iter()
                .zip(homes)
                .for_each(|(buffer, &home)| _ = planner.add(buffer.clone(), home));
            let stages = kernels
                .iter()
                .map(|kernel| planner.plan(kernel, Budget { bytes: budget, ..limits }));
            let stages = stages.collect::<Option<_>>()?;
            Some(Self { stages, buffers: planner.buffers, homes: planner.homes })
        };
        within(limits.bytes).ok_or_else(|| {
            let (mut refused, mut enough) = (limits.bytes, limits.bytes.max(1));
            while enough < usize::MAX && within(enough).is_none() {
                (refused, enough) = (enough, enough.saturating_mul(2));
            }
            while enough - refused > 1 {
                let middle = refused + (enough - refused) / 2;
                *if within(middle).is_some() { &mut enough } else { &mut refused } = middle;
            }
            TooSmall { smallest: enough }
        })
    }
}

/// Stages, and what they cost, counted in bytes moved.
struct Candidate {
    stages: Vec<Stage>,
    cost: f64,
}

/// The buffers so far, with the temporaries of every rewrite that was tried.
#[derive(Default)]
struct Planner {
    buffers: Vec<Buffer>,
    homes: Vec<Home>,
    room_on_host: usize,
}

impl Planner {
    fn plan(&mut self, kernel: &Kernel, limits: Budget) -> Option<Vec<Stage>> {
        let best = self.within_least_budget(kernel, limits).or_else(|| match limits.host {
            HostData::Counted => {
                self.within_least_budget(kernel, Budget { host: HostData::Free, ..limits })
            }
            HostData::Copied | HostData::Free => None,
        });
        Some(best?.stages)
    }

    /// Takes more of the budget, step by step, for as long as that pays.
    fn within_least_budget(&mut self, kernel: &Kernel, limits: Budget) -> Option<Candidate> {
        let mut budget = limits.preferred.min(limits.bytes);
        let mut best = self.cheapest(kernel, Budget { bytes: budget, ..limits });
        while budget < limits.bytes && !best.as_ref().is_some_and(Candidate::is_whole) {
            budget = budget.saturating_mul(4).clamp(1, limits.bytes);
            match (self.cheapest(kernel, Budget { bytes: budget, ..limits }), &best) {
                (Some(larger), Some(smaller)) if larger.cost > 0.9 * smaller.cost => break,
                (larger, _) => best = larger.or(best),
            }
        }
        best
    }

    /// The cheaper of cutting the kernel as it is and cutting what a rewrite makes of it.
    fn cheapest(&mut self, kernel: &Kernel, limits: Budget) -> Option<Candidate> {
        let mut best = search::cut(&Cuttable::new(kernel, &self.buffers, &self.homes, limits));
        if best.as_ref().is_some_and(Candidate::is_whole) {
            return best;
        }
        let target = self.buffers[kernel.sinks[0].place.buffer].dtype;
        if best.as_ref().is_some_and(|direct| direct.stages[0].rounds_often(target))
            && let Some(kernels) = self.widen_scatter(kernel, limits)
        {
            return self.in_sequence(&kernels, limits).or(best);
        }
        let peeled = self.peel_reductions(kernel).or_else(|| self.peel_gather(kernel, limits));
        if let Some(other) = peeled.and_then(|kernels| self.in_sequence(&kernels, limits))
            && best.as_ref().is_none_or(|best| other.cost < 0.8 * best.cost)
        {
            best = Some(other);
        }
        best
    }

    fn in_sequence(&mut self, kernels: &[Kernel], limits: Budget) -> Option<Candidate> {
        let mut all = Candidate { stages: Vec::new(), cost: 0.0 };
        for kernel in kernels {
            let part = self.cheapest(kernel, limits)?;
            all.stages.extend(part.stages);
            all.cost += part.cost;
        }
        Some(all)
    }

    /// Without a home, the buffer is a temporary.
    fn add(&mut self, buffer: Buffer, home: Option<Home>) -> BufferId {
        let fits_host = buffer.bytes() <= self.room_on_host;
        self.homes.push(home.unwrap_or(if fits_host { Home::Host } else { Home::File }));
        self.buffers.push(buffer);
        self.buffers.len() - 1
    }
}

impl Candidate {
    fn is_whole(&self) -> bool {
        matches!(&self.stages[..], [stage] if stage.chunk_count() == 1)
    }
}

impl Budget {
    /// Whether a chunk works on a copy of its part of a buffer.
    fn stages(&self, home: Home) -> bool {
        home == Home::File || (home == Home::Host && self.host == HostData::Copied)
    }

    /// Whether that part counts against the budget.
    fn counts(&self, home: Home) -> bool {
        self.stages(home) || (home == Home::Host && self.host == HostData::Counted)
    }
}
