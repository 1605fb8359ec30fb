//! Where values lie while a tile is evaluated, and the copies between layouts.

use super::actions::{Action, Count, Pace, PlaneCall, PlaneLoop, Register};
use super::builder::{Builder, ScopeId};
use crate::Dims;
use crate::cpu::parallel::Cycles;
use crate::cpu::planes::copy::Pattern;
use crate::cpu::planes::{Compiled, LINE};
use crate::kernel::{Axis, AxisSet};

/// A run of this many elements pays for the call that works on it.
const LONG_RUN: usize = 128;
/// What an action costs before it touches an element.
pub(super) const ACTION_COST: Cycles = 25.0;

/// A value over the current tile.
#[derive(Clone, Debug)]
pub(super) struct Block {
    /// Holds the address of its first element.
    pub register: Register,
    /// In bytes, along each axis. It is 0 wherever the value does not vary within a tile.
    pub strides: Dims<i64>,
    /// The bytes in an element.
    pub size: usize,
    /// The loop that computes it.
    pub scope: ScopeId,
    /// Whether it lies in a buffer that the kernel stores to.
    pub is_overwritten: bool,
}

impl Block {
    /// The axes along which it varies within a tile.
    pub fn axes(&self) -> AxisSet {
        (0..self.strides.len()).filter(|&axis| self.strides[axis] != 0).collect()
    }
}

/// Neighbouring axes that one loop can cover.
#[derive(Clone, Copy, Debug)]
pub(super) struct AxisRun {
    pub axes: AxisSet,
    pub innermost: Axis,
    pub count: Count,
}

impl Builder<'_> {
    /// Those of these axes along which a tile has several points, innermost first.
    pub fn wide(&self, axes: AxisSet) -> impl DoubleEndedIterator<Item = Axis> + use<'_> {
        let is_wide = move |axis: &Axis| axes.contains(*axis) && self.tiling.extents[*axis] > 1;
        self.tiling.order.iter().copied().filter(is_wide)
    }

    pub fn points(&self, axes: AxisSet) -> usize {
        axes.points(&self.tiling.extents)
    }

    /// The number of elements in a whole tile.
    pub fn len(&self, count: Count) -> usize {
        count.get(&self.tiling.extents)
    }

    /// A register that holds the address of so many bytes of scratch.
    pub fn register(&mut self, bytes: usize) -> Register {
        self.registers.push(self.scratch_bytes);
        self.scratch_bytes += bytes.next_multiple_of(LINE);
        self.registers.len() - 1
    }

    /// The strides and the bytes of a block that is contiguous over `run`, its innermost axes.
    pub fn pack(&self, axes: AxisSet, run: AxisSet, size: usize) -> (Dims<i64>, usize) {
        let mut strides = Dims::from_elem(0, self.tiling.extents.len());
        let mut bytes = size;
        for axis in self.wide(axes) {
            // Rows a power of two apart would evict each other when a transpose goes down them.
            if !run.contains(axis) && bytes.is_multiple_of(8 * LINE) {
                bytes += LINE;
            }
            strides[axis] = bytes as i64;
            bytes *= self.tiling.extents[axis];
        }
        (strides, bytes)
    }

    /// A new block of scratch, contiguous over `run`.
    pub fn padded_block(
        &mut self,
        axes: AxisSet,
        run: AxisSet,
        size: usize,
        scope: ScopeId,
    ) -> Block {
        let (strides, bytes) = self.pack(axes, run, size);
        Block { register: self.register(bytes), strides, size, scope, is_overwritten: false }
    }

    /// A new contiguous block of scratch.
    pub fn block(&mut self, axes: AxisSet, size: usize, scope: ScopeId) -> Block {
        self.padded_block(axes, axes, size, scope)
    }

    /// Whether `outer` goes on where the span ends, in this block.
    pub fn continues(&self, block: &Block, span: &AxisRun, outer: Axis) -> bool {
        let end = block.strides[span.innermost].wrapping_mul(self.points(span.axes) as i64);
        block.strides[outer] == end
    }

    /// The loops over these axes, innermost first. Axes join where `joins` lets them.
    pub fn spans_where(
        &self,
        axes: AxisSet,
        joins: impl Fn(&AxisRun, Axis) -> bool,
    ) -> Dims<AxisRun> {
        let mut spans = Dims::<AxisRun>::new();
        for axis in self.wide(axes) {
            match spans.last_mut() {
                Some(span) if self.tiling.whole.covers(span.axes) && joins(span, axis) => {
                    span.count = Count { axis: Some(axis), times: self.points(span.axes) };
                    span.axes |= AxisSet::of(axis);
                }
                _ => {
                    let count = Count { axis: Some(axis), times: 1 };
                    spans.push(AxisRun { axes: AxisSet::of(axis), innermost: axis, count });
                }
            }
        }
        spans
    }

    /// The fewest loops over these axes that suit all the blocks. An axis of `cut` may be narrowed
    /// at run time, so nothing continues it.
    pub fn spans(&self, axes: AxisSet, cut: AxisSet, blocks: &[&Block]) -> Dims<AxisRun> {
        self.spans_where(axes, |span, outer| {
            (span.axes & cut).is_empty()
                && blocks.iter().all(|block| self.continues(block, span, outer))
        })
    }

    /// The innermost of these axes, over which one routine can take a block once it is contiguous.
    pub fn run_of(&self, axes: AxisSet, block: &Block) -> Option<AxisRun> {
        self.run_of_all(axes, &[block], LONG_RUN)
    }

    /// The same for several. It goes on past `enough` points only where that needs no further copy.
    pub fn run_of_all(&self, axes: AxisSet, blocks: &[&Block], enough: usize) -> Option<AxisRun> {
        let spans = self.spans_where(axes, |span, outer| {
            let is_splat = |block: &Block| (block.axes() & span.axes).is_empty();
            self.points(span.axes) < enough
                || blocks.iter().all(|block| is_splat(block) || self.continues(block, span, outer))
        });
        spans.first().copied()
    }

    /// Whether one loop covers these axes of a block.
    pub fn is_one_run(&self, block: &Block, axes: AxisSet) -> bool {
        self.spans(axes, AxisSet::EMPTY, &[block]).len() <= 1
    }

    pub fn is_contiguous(&self, block: &Block, run: AxisSet) -> bool {
        let mut stride = block.size as i64;
        self.wide(run).all(|axis| {
            let follows = block.strides[axis] == stride;
            stride *= self.tiling.extents[axis] as i64;
            follows
        })
    }

    /// The same value, contiguous over `run`.
    pub fn contiguous(&mut self, block: &Block, run: AxisSet) -> Block {
        if self.is_contiguous(block, run) {
            return block.clone();
        }
        let key = (block.register, run);
        if let Some((_, copy)) = self.copies.iter().find(|copy| copy.0 == key) {
            return copy.clone();
        }
        let copy = self.duplicate(block, run);
        self.copies.push((key, copy.clone()));
        copy
    }

    /// Copies a value to scratch, in the loop that computes it. Along the axes that it gains, the
    /// copy fills a whole tile, so it serves every tile of the loops further in.
    pub fn duplicate(&mut self, block: &Block, run: AxisSet) -> Block {
        let axes = block.axes() | run;
        let run = if run.is_empty() { axes } else { run };
        let copy = self.padded_block(axes, run, block.size, block.scope);
        self.fill(copy, block)
    }

    /// The same, into a block that is laid out [in this order](Self::block_in_order).
    pub fn rearranged(&mut self, block: &Block, runs: [AxisSet; 2]) -> Block {
        let copy =
            self.block_in_order(block.axes() | runs[0] | runs[1], runs, block.size, block.scope);
        self.fill(copy, block)
    }

    /// A new block that is contiguous over the first run, and takes even steps over the second.
    pub fn block_in_order(
        &mut self,
        axes: AxisSet,
        runs: [AxisSet; 2],
        size: usize,
        scope: ScopeId,
    ) -> Block {
        let (mut strides, mut bytes) = (Dims::from_elem(0, self.tiling.extents.len()), size);
        for (at, run) in [runs[0], runs[1], axes - runs[0] - runs[1]].into_iter().enumerate() {
            // As in `pack`; and vectors that start on a line are loaded sooner.
            if at == 1 && bytes > LINE {
                bytes = bytes.next_multiple_of(LINE);
                bytes += if bytes.is_multiple_of(8 * LINE) { LINE } else { 0 };
            }
            for axis in self.wide(run) {
                strides[axis] = bytes as i64;
                bytes *= self.tiling.extents[axis];
            }
        }
        Block { register: self.register(bytes), strides, size, scope, is_overwritten: false }
    }

    fn fill(&mut self, copy: Block, block: &Block) -> Block {
        let axes = copy.axes();
        let mut spans = self.spans(axes, AxisSet::EMPTY, &[&copy, block]);
        for span in spans.iter_mut().filter(|span| block.strides[span.innermost] == 0) {
            span.count = Count { axis: None, times: self.points(span.axes) };
        }
        let (pass, cost) = self.copy(&copy, block, &spans);
        self.push(block.scope, Action::Plane(pass), cost);
        copy
    }

    /// A pass whose columns are the first of these loops, and whose rows are the second.
    pub fn pass(&self, routine: Compiled, blocks: &[&Block], spans: &[AxisRun]) -> PlaneCall {
        let operand = |at: usize| blocks.get(at).unwrap_or(&blocks[0]);
        let mut dims = spans.iter().map(|span| PlaneLoop {
            count: span.count,
            strides: std::array::from_fn(|at| operand(at).strides[span.innermost]),
        });
        let strides = std::array::from_fn(|at| operand(at).size as i64);
        PlaneCall {
            routine,
            registers: std::array::from_fn(|at| operand(at).register),
            columns: dims.next().unwrap_or(PlaneLoop { count: Count::ONE, strides }),
            rows: dims.next().unwrap_or(PlaneLoop::UNIT),
            outer: dims.collect(),
            is_index_narrow: operand(2).size == 4,
            limit: 0,
            factor: 0,
            in_fixed_order: false,
            pace: Pace::default(),
        }
    }

    /// The cost of a pass, given that of a row and of an element.
    pub fn cost(&self, pass: &PlaneCall, row: Cycles, element: Cycles) -> Cycles {
        let len = |dim: &PlaneLoop| self.len(dim.count) as Cycles;
        let plane = ACTION_COST + len(&pass.rows) * (row + len(&pass.columns) * element);
        pass.outer.iter().map(len).product::<Cycles>() * plane
    }

    /// The quickest copy over these loops, and its cost.
    pub fn copy(&self, to: &Block, from: &Block, spans: &[AxisRun]) -> (PlaneCall, Cycles) {
        let size = to.size as i64;
        let mut spans = Dims::from_slice(spans);
        spans.sort_by_key(|span| to.strides[span.innermost].unsigned_abs());
        let strides = |span: &AxisRun| (to.strides[span.innermost], from.strides[span.innermost]);
        let crossing = spans.iter().position(|span| strides(span).1.abs() == size);
        let pattern = match spans.first().map_or((size, size), strides) {
            (to, _) if to.abs() != size => Pattern::Strided,
            (to, from) if from == to => Pattern::Rows,
            (to, from) if from == -to => Pattern::Reverse,
            (_, 0) => Pattern::Splat,
            _ if crossing.is_some() => Pattern::Transpose,
            (to, from) if to == size && from == 2 * size => Pattern::EverySecond,
            _ => Pattern::Strided,
        };
        if spans.len() > 2 {
            let longest =
                (1..spans.len()).rev().max_by_key(|&at| self.len(spans[at].count).min(16));
            let rows = if pattern == Pattern::Transpose { crossing } else { longest };
            spans[1..=rows.unwrap_or(1)].rotate_right(1);
        }
        let pass = self.pass(pattern.routine(to.size), &[to, from], &spans);
        let bytes = to.size as Cycles;
        let cost = match pattern {
            Pattern::Rows | Pattern::Splat | Pattern::Reverse => {
                self.cost(&pass, 2.0, bytes / 48.0)
            }
            Pattern::EverySecond => self.cost(&pass, 2.0, bytes / 24.0),
            Pattern::Transpose => self.cost(&pass, 0.0, self.transpose_cost(&pass, size)),
            Pattern::Strided => self.cost(&pass, 0.0, 1.0),
        };
        (pass, cost)
    }

    /// For each element. A short side leaves vectors partly empty, or rules them out.
    fn transpose_cost(&self, pass: &PlaneCall, size: i64) -> Cycles {
        let lanes = 16 / size;
        let [rows, columns] = [pass.rows, pass.columns].map(|dim| self.len(dim.count) as i64);
        if size >= 4 && rows.min(columns) >= 4 * lanes {
            return size as Cycles / 24.0;
        }
        let used = match (rows < lanes, columns < lanes) {
            (false, false) => lanes,
            (true, false) if pass.columns.strides[1] == rows * size => rows,
            (false, true) if pass.rows.strides[0] == columns * size => columns,
            _ => return 1.0,
        };
        (1.0 + 0.4 * Cycles::from(lanes.ilog2())) / used as Cycles
    }
}
