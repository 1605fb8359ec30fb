//! A block's shared memory, which remembers who touched it last in order to find races.

use std::ops::Range;

use super::kernel::{AccessKind, Action, DYNAMIC_SHARED, Kernel, Lanes, SHARED_SPACING, WARP};
use super::registers::each;
use crate::error::{Code, Result, hazard};
use crate::ptx::Space;

const MAX_THREADS: usize = 1024;

pub struct Shared {
    pub data: Vec<u8>,
    /// For dynamic memory and then each variable: its offsets, and where offset 0 is in `data`.
    variables: Vec<(Range<usize>, usize)>,
    /// One for every `1 << cell_shift` bytes, the kernel's narrowest access.
    cells: Vec<Cell>,
    cell_shift: u32,
    clock: Clock,
}

/// Counts synchronisations. A touch made before one is ordered before all that come after it.
struct Clock {
    now: u32,
    last_barrier: u32,
    /// For each thread, its last `__syncwarp`.
    last_warp_barrier: Vec<u32>,
}

#[derive(Clone, Copy, Default)]
struct Touch {
    time: u32,
    thread: u16,
}

/// Two touches of a kind are enough to keep: a third thread differs from at least one.
#[derive(Clone, Copy, Default)]
struct Cell {
    store: Touch,
    loads: [Touch; 2],
    updates: [Touch; 2],
}

impl Shared {
    pub fn new(kernel: &Kernel, dynamic_bytes: usize) -> Self {
        let (mut variables, mut bytes) = (Vec::new(), 0);
        for offsets in std::iter::once(0..dynamic_bytes).chain(kernel.shared.iter().cloned()) {
            let start = bytes;
            bytes += offsets.end.next_multiple_of(16);
            variables.push((offsets, start));
        }
        let widths = kernel.steps.iter().filter_map(|step| match &step.action {
            Action::Access(access) if matches!(access.space, Space::Shared | Space::Generic) => {
                Some(access.bytes())
            }
            _ => None,
        });
        let cell_shift = widths.min().unwrap_or(16).ilog2();
        let clock = Clock { now: 0, last_barrier: 0, last_warp_barrier: vec![0; MAX_THREADS] };
        let cells = vec![Cell::default(); bytes >> cell_shift];
        Shared { data: vec![0; bytes], variables, cells, cell_shift, clock }
    }

    /// Fills the memory with NaN. Loading that is no fault, as a partial tile's edge is often unused.
    pub fn start_block(&mut self) {
        self.data.fill(0xff);
        self.synchronize_block();
    }

    pub fn synchronize_block(&mut self) {
        self.clock.now += 1;
        self.clock.last_barrier = self.clock.now;
    }

    pub fn synchronize_lanes(&mut self, first_thread: usize, lanes: Lanes) {
        self.clock.now += 1;
        each(lanes)
            .for_each(|lane| self.clock.last_warp_barrier[first_thread + lane] = self.clock.now);
    }

    /// Where in `data` an access lies.
    #[inline]
    pub fn locate(&self, address: u64, bytes: usize) -> Result<Range<usize>> {
        let index = address.wrapping_sub(DYNAMIC_SHARED) / SHARED_SPACING;
        let offset = (address % SHARED_SPACING) as usize;
        match self.variables.get(index as usize) {
            Some((offsets, start)) if offsets.start <= offset && offset + bytes <= offsets.end => {
                Ok(start + offset..start + offset + bytes)
            }
            _ => Err(Code::IllegalAddress.because("out of bounds in shared memory")),
        }
    }

    /// Checks and notes an access. Threads may race to store the same value, as to set a flag.
    #[inline]
    pub fn note(
        &mut self,
        bytes: Range<usize>,
        thread: usize,
        kind: &AccessKind,
        changed: bool,
    ) -> Result {
        let clock = &self.clock;
        let touch = Touch { time: clock.now, thread: thread as u16 };
        let racing = |earlier: &Touch| clock.races(*earlier, touch);
        for cell in &mut self.cells[bytes.start >> self.cell_shift..bytes.end >> self.cell_shift] {
            let Cell { store, loads, updates } = *cell;
            let rival = match kind {
                AccessKind::Load { .. } => {
                    clock.remember(&mut cell.loads, touch);
                    [store, updates[0], updates[1]].into_iter().find(racing)
                }
                AccessKind::Atomic { .. } => {
                    clock.remember(&mut cell.updates, touch);
                    [store, loads[0], loads[1]].into_iter().find(racing)
                }
                AccessKind::Store => {
                    cell.store = touch;
                    let store = if changed { store } else { touch };
                    [store, loads[0], loads[1], updates[0], updates[1]].into_iter().find(racing)
                }
            };
            if let Some(Touch { thread: other, .. }) = rival {
                let finding =
                    format!("race in shared memory: no barrier since thread {other} touched it");
                return Err(hazard(finding));
            }
        }
        Ok(())
    }
}

impl Clock {
    #[inline]
    fn races(&self, earlier: Touch, later: Touch) -> bool {
        let synchronized =
            |touch: Touch| self.last_warp_barrier[usize::from(touch.thread)] > earlier.time;
        earlier.time >= self.last_barrier
            && earlier.thread != later.thread
            && !(same_warp(earlier, later) && synchronized(earlier) && synchronized(later))
    }

    /// Keeps the latest touch and another thread's, from another warp if there is one.
    #[inline]
    fn remember(&self, [latest, other]: &mut [Touch; 2], touch: Touch) {
        let keeps_other = other.time >= self.last_barrier && !same_warp(*other, touch);
        if latest.thread != touch.thread && !keeps_other {
            *other = *latest;
        }
        *latest = touch;
    }
}

fn same_warp(a: Touch, b: Touch) -> bool {
    usize::from(a.thread) / WARP == usize::from(b.thread) / WARP
}
