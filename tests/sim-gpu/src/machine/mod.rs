//! Runs a kernel: blocks in shuffled order, and between barriers a block's warps in shuffled order.

mod access;
pub mod byte_set;
mod collective;
mod global;
pub mod kernel;
pub mod matrix;
mod registers;
mod request;
mod shared;
pub mod shuffle;
mod warp;

use crate::counters::Counters;
use crate::driver::heap::Heap;
use crate::error::{Code, Result};
pub use global::Footprint;
use global::Global;
use kernel::{Action, Kernel, Special, WARP};
use shared::Shared;
use shuffle::Shuffler;
use warp::Warp;

pub struct Launch<'a> {
    pub kernel: &'a Kernel,
    pub device: usize,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: usize,
}

/// Runs the whole grid, and tells what it touched. A fault's message names the kernel.
pub fn run(
    launch: &Launch,
    parameters: Vec<u8>,
    heap: &mut Heap,
    counters: &mut Counters,
    shuffler: &mut Shuffler,
) -> Result<Vec<Footprint>> {
    let mut machine = Machine {
        shared: Shared::new(launch.kernel, launch.dynamic_shared_bytes),
        global: Global::new(heap, launch.device),
        parameters,
        launch,
        counters,
        shuffler,
        spare: Vec::new(),
    };
    let blocks = launch.grid.iter().map(|&size| u64::from(size)).product();
    let outcome = machine.shuffler.permutation(blocks).try_for_each(|index| {
        let block = coordinates(index, launch.grid);
        machine.run_block(block).map_err(|mut error| {
            let name = &launch.kernel.name;
            error.finding =
                error.finding.map(|text| format!("{text} (kernel `{name}`, block {block:?})"));
            error
        })
    });
    let footprints = machine.global.finish(machine.counters);
    outcome.map(|()| footprints)
}

struct Machine<'a> {
    launch: &'a Launch<'a>,
    parameters: Vec<u8>,
    global: Global<'a>,
    shared: Shared,
    counters: &'a mut Counters,
    shuffler: &'a mut Shuffler,
    /// Warps that have ended. Using their registers again keeps them in the cache.
    spare: Vec<Warp>,
}

impl Machine<'_> {
    fn run_block(&mut self, block: [u64; 3]) -> Result {
        self.shared.start_block();
        let threads = self.launch.block.iter().product::<u32>() as usize;
        let mut waiting = Vec::new();
        for index in self.shuffler.permutation(threads.div_ceil(WARP) as u64) {
            let warp = self.start_warp(block, index as usize * WARP, threads);
            self.advance(warp, &mut waiting)?;
        }
        while !waiting.is_empty() {
            self.pass_barrier(&mut waiting)?;
            self.shuffler.shuffle(&mut waiting);
            for warp in std::mem::take(&mut waiting) {
                self.advance(warp, &mut waiting)?;
            }
        }
        Ok(())
    }

    fn start_warp(&mut self, block: [u64; 3], first_thread: usize, threads: usize) -> Warp {
        let Launch { kernel, grid, block: size, dynamic_shared_bytes, .. } = *self.launch;
        let mut warp = self.spare.pop().unwrap_or_else(|| Warp::new(kernel));
        warp.restart(first_thread, (threads - first_thread).min(WARP));
        for &(register, special) in &kernel.specials {
            let row = &mut warp.registers[register];
            match special {
                Special::Thread(axis) => {
                    let mut thread = coordinates(first_thread as u64, size);
                    for value in row {
                        *value = thread[axis];
                        step(&mut thread, size);
                    }
                }
                Special::Lane => *row = std::array::from_fn(|lane| lane as u64),
                Special::BlockSize(axis) => row.fill(size[axis].into()),
                Special::Block(axis) => row.fill(block[axis]),
                Special::GridSize(axis) => row.fill(grid[axis].into()),
                Special::DynamicSharedBytes => row.fill(dynamic_shared_bytes as u64),
            }
        }
        warp
    }

    /// Runs a warp to its end or to a barrier.
    fn advance(&mut self, mut warp: Warp, waiting: &mut Vec<Warp>) -> Result {
        self.run_warp(&mut warp)?;
        if warp.alive == 0 {
            self.spare.push(warp)
        } else {
            waiting.push(warp)
        }
        Ok(())
    }

    fn pass_barrier(&mut self, warps: &mut [Warp]) -> Result {
        let barrier = warps[0].barrier();
        if barrier.is_none() || warps.iter().any(|warp| warp.barrier() != barrier) {
            return Err(Code::LaunchFailed.because("deadlock: threads wait at different barriers"));
        }
        let action = barrier.map(|index| &self.launch.kernel.steps[index].action);
        if let Some(Action::Barrier(Some(tally))) = action {
            let ayes =
                |warp: &Warp| (warp.registers.truth(tally.predicate) & warp.alive).count_ones();
            let voters = warps.iter().map(|warp| warp.alive.count_ones()).sum();
            let verdict = collective::verdict(tally.rule, warps.iter().map(ayes).sum(), voters);
            for warp in warps.iter_mut() {
                warp.registers[tally.result].fill(verdict);
            }
        }
        self.shared.synchronize_block();
        warps.iter_mut().for_each(Warp::leave_barrier);
        Ok(())
    }
}

fn coordinates(index: u64, size: [u32; 3]) -> [u64; 3] {
    let [x, y, _] = size.map(u64::from);
    [index % x, index / x % y, index / x / y]
}

fn step(thread: &mut [u64; 3], size: [u32; 3]) {
    for (coordinate, size) in thread.iter_mut().zip(size) {
        *coordinate += 1;
        if *coordinate < size.into() {
            return;
        }
        *coordinate = 0;
    }
}
