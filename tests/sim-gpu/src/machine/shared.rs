//! A block's shared memory, which remembers who touched it last in order to find races.

use std::ops::Range;

use super::access::Outcome;
use super::kernel::{AccessKind, Action, DYNAMIC_SHARED, Kernel, Lanes, SHARED_SPACING, WARP};
use super::registers::each;
use super::request::Request;
use crate::error::{Code, hazard};
use crate::ptx::Space;

const MAX_THREADS: usize = 1024;
const MAX_DEFERRED_LOADS: usize = 2048;

pub struct Shared {
    pub data: Vec<u8>,
    /// For dynamic memory and then each variable: its offsets, and where offset 0 is in `data`.
    variables: Vec<(Range<usize>, usize)>,
    /// One for every `1 << cell_shift` bytes, the kernel's narrowest access.
    cells: Vec<Cell>,
    cell_shift: u32,
    clock: Clock,
    /// Loads alone cannot race, so they are only listed until something is written. `None` once
    /// that has happened since the last barrier. Each comes with the touch of its lane 0.
    deferred_loads: Option<Vec<(Request, Touch)>>,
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
        Shared { data: vec![0; bytes], variables, cells, cell_shift, clock, deferred_loads: None }
    }

    /// Fills the memory with NaN. Loading that is no fault, as a partial tile's edge is often unused.
    pub fn start_block(&mut self) {
        self.data.fill(0xff);
        self.synchronize_block();
    }

    pub fn synchronize_block(&mut self) {
        self.clock.now += 1;
        self.clock.last_barrier = self.clock.now;
        self.deferred_loads.get_or_insert_default().clear();
    }

    pub fn synchronize_lanes(&mut self, first_thread: usize, lanes: Lanes) {
        self.clock.now += 1;
        each(lanes)
            .for_each(|lane| self.clock.last_warp_barrier[first_thread + lane] = self.clock.now);
    }

    /// The request, in `data`, of the lanes that access the same variable as the first.
    #[inline]
    pub fn locate(&self, addresses: &[u64; WARP], lanes: Lanes, bytes: usize) -> Outcome<Request> {
        let first = lanes.trailing_zeros() as usize;
        let offset = (addresses[first] % SHARED_SPACING) as usize;
        let origin = addresses[first] - offset as u64;
        match self.variables.get((origin.wrapping_sub(DYNAMIC_SHARED) / SHARED_SPACING) as usize) {
            Some((offsets, start)) if offsets.start <= offset && offset + bytes <= offsets.end => {
                let bounds = origin + offsets.start as u64..origin + offsets.end as u64;
                let mut request = Request::within(bounds, addresses, lanes, bytes);
                request
                    .offsets
                    .iter_mut()
                    .for_each(|offset| *offset = offset.wrapping_add(start + offsets.start));
                Ok(request)
            }
            _ => Err((first, Code::IllegalAddress.because("out of bounds in shared memory"))),
        }
    }

    /// Checks and notes a request, in which the stores of the lanes `changed` changed the memory.
    #[inline]
    pub fn note(
        &mut self,
        request: &Request,
        first_thread: usize,
        kind: &AccessKind,
        changed: Lanes,
    ) -> Outcome {
        let first = Touch { time: self.clock.now, thread: first_thread as u16 };
        if let (AccessKind::Load { .. }, Some(loads)) = (kind, &mut self.deferred_loads)
            && loads.len() < MAX_DEFERRED_LOADS
        {
            loads.push((*request, first));
            return Ok(());
        }
        for (load, first) in self.deferred_loads.take().unwrap_or_default() {
            self.check(&load, first, &AccessKind::Load { coherent: true }, 0)?;
        }
        self.check(request, first, kind, changed)
    }

    fn check(
        &mut self,
        request: &Request,
        first: Touch,
        kind: &AccessKind,
        changed: Lanes,
    ) -> Outcome {
        for lane in each(request.lanes) {
            let touch = Touch { thread: first.thread + lane as u16, ..first };
            let Range { start, end } = request.place(lane);
            for cell in &mut self.cells[start >> self.cell_shift..end >> self.cell_shift] {
                if let Some(other) = cell.touch(&self.clock, touch, kind, changed >> lane & 1 == 1)
                {
                    let finding = format!(
                        "race in shared memory: no barrier since thread {other} touched it"
                    );
                    return Err((lane, hazard(finding)));
                }
            }
        }
        Ok(())
    }
}

impl Cell {
    /// Gives a thread that `touch` races with. Threads may store the same value, as to set a flag.
    #[inline(always)]
    fn touch(
        &mut self,
        clock: &Clock,
        touch: Touch,
        kind: &AccessKind,
        changed: bool,
    ) -> Option<u16> {
        let racing = |earlier: Touch| clock.races(earlier, touch).then_some(earlier.thread);
        let either = |[latest, other]: [Touch; 2]| racing(latest).or_else(|| racing(other));
        match kind {
            AccessKind::Load { .. } => {
                clock.remember(&mut self.loads, touch);
                racing(self.store).or_else(|| either(self.updates))
            }
            AccessKind::Atomic { .. } => {
                clock.remember(&mut self.updates, touch);
                racing(self.store).or_else(|| either(self.loads))
            }
            AccessKind::Store => {
                let store = racing(std::mem::replace(&mut self.store, touch)).filter(|_| changed);
                store.or_else(|| either(self.loads)).or_else(|| either(self.updates))
            }
        }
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
