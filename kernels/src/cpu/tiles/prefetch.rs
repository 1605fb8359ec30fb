//! Asks for the next tile's operands a few lines at a time, while this tile is computed.
//!
//! A tile's actions take turns to read, compute and write, so memory would idle during most of them.
//! Bodies and copies therefore run in slices, with some prefetches before each. All at once, those
//! would stall as loads do.

use super::actions::{Action, Count, Fold, NextTile, Pace, PlaneCall, Register};
use super::builder::{Builder, ScopeId};
use super::layout::Block;
use crate::cpu::parallel::Cycles;
use crate::cpu::planes::{LINE, pointer, stream};
use crate::kernel::{Address, AxisSet};
use smallvec::SmallVec;

/// An operand of this many bytes is unlikely to be in a near cache. The unit tests' are small.
const FAR_BYTES: usize = if cfg!(test) { 2 << 10 } else { 4 << 20 };
/// A larger part of an operand would leave the cache before its tile comes.
const MOST_BYTES: usize = 32 << 10;
/// A tile's narrow input of this size is seldom scratch.
const LARGE_NARROW_BYTES: usize = 8 << 10;
/// A strided block is fetched with its gaps if it has one element in so many.
const DENSE: usize = 4;
/// About as many lines as a core can have on their way.
const BURST_LINES: f64 = 16.0;
/// In elements. Shorter slices lose more to their calls than they gain.
const SHORTEST_SLICE: usize = 256;
/// In elements. A shorter run is not worth its share of the prefetches.
const SHORTEST_RUN: usize = 16;
/// In elements: what a core can write without waiting.
const DRAINED_SLICE: usize = 256;
/// A costlier body loses more by short slices than it gains.
const CHEAP_ELEMENT: Cycles = 1.5;
/// A loop with this share of a tile's work has the tile to itself.
const LONE_LOOP: f64 = 0.8;

/// A streamed store has no cost of its own in a schedule, but takes time.
fn written_cost(pass: &PlaneCall, len: usize) -> Cycles {
    (len as i64 * pass.columns.strides[0].abs()) as Cycles / 16.0
}

/// An operand in far memory.
pub(super) struct Distant {
    /// What bodies read it by.
    register: Register,
    scope: ScopeId,
    /// None if its tiles are too large, or have no runs.
    ahead: Option<NextTile>,
}

impl Builder<'_> {
    /// Takes note of a load, whose block in the buffer is `memory`.
    pub fn note_operand(&mut self, place: &Address, memory: &Block, register: Register) {
        let Some(axis) = self.axis_of(memory.scope) else { return };
        let sizes = &self.nest.sizes;
        let moving: AxisSet =
            (0..sizes.len()).filter(|&axis| place.unguarded_step(axis) != 0).collect();
        if moving.points(sizes).saturating_mul(memory.size) < FAR_BYTES {
            return;
        }
        // Of a stencil's reads, only the foremost meets new memory.
        let mut start = place.unguarded(moving);
        let is_ahead = |other: &Address| {
            let theirs = other.unguarded(moving);
            other.buffer == place.buffer
                && theirs.steps == start.steps
                && theirs.constant > start.constant
        };
        if self.nest.loads().any(is_ahead) {
            return;
        }
        let tile = start.step(axis).wrapping_mul(self.tiling.extents[axis] as i64);
        start.constant = start.constant.wrapping_add(tile);
        let ahead = self.runs_in_memory(memory).map(|(run, rows, row_step)| NextTile {
            buffer: place.buffer,
            start,
            size: memory.size,
            run,
            rows,
            row_step,
        });
        let is_small = self.points(memory.axes()) * memory.size <= MOST_BYTES;
        self.distant.push(Distant {
            register,
            scope: memory.scope,
            ahead: ahead.filter(|_| is_small),
        });
    }

    /// The length of a block's contiguous runs, their number, and the bytes from one to the next.
    fn runs_in_memory(&self, block: &Block) -> Option<(Count, Count, i64)> {
        let mut spans = self.spans(block.axes(), AxisSet::EMPTY, &[block]);
        spans.sort_by_key(|span| block.strides[span.innermost].unsigned_abs());
        let (run, others) = spans.split_first()?;
        if block.strides[run.innermost] != block.size as i64 {
            // Windows with a small stride take all the lines between their ends.
            let outer = others.last().unwrap_or(run);
            let step = usize::try_from(block.strides[outer.innermost]).ok()? / block.size;
            let all = Count { times: outer.count.times * step, ..outer.count };
            return (self.len(all) <= DENSE * self.points(block.axes())).then_some((
                all,
                Count::ONE,
                0,
            ));
        }
        let len = self.points(run.axes);
        match others {
            [] => Some((run.count, Count::ONE, 0)),
            // Where the lanes go across short rows, the spans do not see that the rows adjoin.
            [rows] if block.strides[rows.innermost] == (len * block.size) as i64 => {
                Some((Count { times: rows.count.times * len, ..rows.count }, Count::ONE, 0))
            }
            [rows] => Some((run.count, rows.count, block.strides[rows.innermost])),
            _ => None,
        }
    }

    /// Lets a loop's last body, if it is cheap, stream each slice of its result out at once. Reads
    /// and writes then overlap.
    pub fn drain_early(&mut self, actions: &mut Vec<Action>, costs: &mut Vec<Cycles>) {
        let [.., Action::Body(call), Action::Locate(..), Action::Plane(store)] = &mut actions[..]
        else {
            return;
        };
        let (at, len) = (costs.len() - 3, self.len(call.len));
        let is_needed = self.values.iter().any(|value| value.1.register == call.registers[0])
            && self.nest.sinks.len() > 1;
        let is_its_result = !is_needed
            && call.results == 1
            && call.outer.is_empty()
            && store.outer.is_empty()
            && matches!(call.fold, Fold::Not)
            && call.registers[0] == store.registers[1]
            && (call.len, call.rows) == (store.columns.count, store.rows.count)
            && call.tracks[0].row == store.rows.strides[1];
        let len = len * self.len(call.rows);
        if is_its_result
            && self.streamed == Some(store.registers[0])
            && costs[at] <= CHEAP_ELEMENT * len as Cycles
        {
            costs[at] += written_cost(store, len);
            self.drained_bytes = len * call.tracks[0].column as usize;
            (call.drain, call.pace.slice) = (Some(store.clone()), DRAINED_SLICE);
            // Each slice takes the place of the one before.
            (call.tracks[0].row, call.tracks[0].column) = (0, 0);
            actions.pop();
            costs.pop();
            actions.swap(at, at + 1);
            costs.swap(at, at + 1);
        }
    }

    /// Shares a loop's prefetches among its actions, by their costs.
    pub fn pace(&self, scope: ScopeId, actions: &mut Vec<Action>, costs: &[Cycles]) {
        let distant = self.distant.iter().filter(|distant| distant.scope == scope);
        let aheads: Vec<NextTile> = distant.filter_map(|distant| distant.ahead.clone()).collect();
        let lines = |at: &NextTile| (self.len(at.run) * at.size).div_ceil(LINE) * self.len(at.rows);
        let Some(lines) = aheads.iter().map(lines).max() else { return };
        // Memory never idles under one loop that reads and writes it, so prefetches only get in its way.
        let total: Cycles = costs.iter().sum();
        let mut shares = actions.iter().zip(costs).map(|(action, cost)| (action, cost / total));
        if self.streamed.is_none() && shares.any(|it| matches!(it, (Action::Body(_), LONE_LOOP..)))
        {
            return;
        }
        // Each with the number of its runs, their length, and its cost.
        let mut paced: SmallVec<[(&mut Pace, usize, usize, Cycles); 8]> = SmallVec::new();
        for (action, &cost) in actions.iter_mut().zip(costs) {
            match action {
                // Slices would change how a row's terms are grouped.
                Action::Body(call)
                    if !matches!(call.fold, Fold::Across { .. }) && call.in_block.is_empty() =>
                {
                    let counts = call.outer.iter().map(|outer| outer.0).chain([call.rows]);
                    let runs = counts.map(|count| self.len(count)).product();
                    paced.push((&mut call.pace, runs, self.len(call.len), cost));
                }
                Action::Plane(pass) | Action::Accumulate(pass, _) if pass.is_one_row() => {
                    let len = self.len(pass.columns.count);
                    let cost = cost.max(written_cost(pass, len));
                    paced.push((&mut pass.pace, 1, len, cost));
                }
                _ => {}
            }
        }
        paced.retain(|paced| paced.2 >= SHORTEST_RUN);
        if paced.is_empty() {
            return;
        }
        let total: Cycles = paced.iter().map(|paced| paced.3).sum();
        for (pace, runs, len, cost) in paced {
            let share = lines as Cycles * cost / total / runs as Cycles;
            let bursts = (share * aheads.len() as Cycles / BURST_LINES).ceil() as usize;
            let slice = len.div_ceil(bursts).next_multiple_of(SHORTEST_SLICE);
            let slice = if pace.slice > 0 { pace.slice } else { slice };
            *pace = Pace { slice, lines: (share / len.div_ceil(slice) as Cycles).ceil() as usize };
        }
        actions.insert(0, Action::StartPrefetch(aheads));
    }

    /// The large inputs of a call over these axes that are narrower than its result. A line of one
    /// takes so many instructions that the processor would not see the next ones coming.
    pub fn narrow(&self, blocks: &[Block], axes: AxisSet) -> SmallVec<[usize; 2]> {
        let is_narrow = |block: &Block| {
            block.size < blocks[0].size
                && self.points(block.axes() & axes) * block.size >= LARGE_NARROW_BYTES
        };
        (0..blocks.len()).filter(|&at| is_narrow(&blocks[at])).collect()
    }

    /// The far inputs of a body that have a gap after each run, which is a step along `next`.
    pub fn gapped(&self, inputs: &[Block], run: AxisSet, next: usize) -> SmallVec<[usize; 2]> {
        let is_gapped = |block: &Block| {
            let bytes = self.points(run) * block.size;
            self.distant.iter().any(|at| at.register == block.register && at.ahead.is_none())
                && block.strides[next].unsigned_abs() > 2 * bytes as u64
                && bytes <= stream::MOST_PREFETCHED
        };
        (0..inputs.len()).filter(|&at| is_gapped(&inputs[at])).collect()
    }
}

/// What is left to ask for of one operand's next tile. Its memory need not exist.
#[derive(Debug)]
pub(super) struct PrefetchCursor {
    run: i64,
    /// The lines of the current run that have been asked for.
    done: usize,
    lines: usize,
    rows: usize,
    row_step: i64,
}

impl PrefetchCursor {
    pub fn new(ahead: &NextTile, address: i64, extents: &[usize]) -> Self {
        let lines = (ahead.run.get(extents) * ahead.size).div_ceil(LINE);
        Self {
            run: address,
            done: 0,
            lines,
            rows: ahead.rows.get(extents),
            row_step: ahead.row_step,
        }
    }

    #[inline(always)]
    pub fn advance(&mut self, mut lines: usize) {
        while lines > 0 && self.rows > 0 {
            let count = lines.min(self.lines - self.done);
            stream::prefetch_lines(pointer::<u8>(self.run).wrapping_add(self.done * LINE), count);
            (self.done, lines) = (self.done + count, lines - count);
            if self.done == self.lines {
                (self.run, self.done) = (self.run.wrapping_add(self.row_step), 0);
                self.rows -= 1;
            }
        }
    }
}
