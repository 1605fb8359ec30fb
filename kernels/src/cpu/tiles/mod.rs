//! Evaluates a nest tile by tile.
//!
//! A tile is a small box of points. Over one, each node's value is a strided block, either in its
//! buffer or in scratch that stays in cache. A [`Schedule`] is a tree of loops over tiles, with
//! each action in the outermost loop that can hold it, and a [`Machine`] runs one.

mod actions;
mod builder;
mod cascade;
mod clip;
mod layout;
mod machine;
mod memory;
mod positions;
mod prefetch;
mod reduce;
mod tiling;

pub(super) use machine::Machine;

use super::parallel::{self, Cycles};
use crate::kernel::{AxisSet, Buffer, BufferId, Kernel, Locate, Nest, NodeKind};
use actions::{Action, Constant};
use std::ops::Range;
use tiling::Tiling;

/// Below this, comparing several tilings would cost more than it could save.
const WORTH_A_SEARCH: Cycles = 60_000.0;

/// How a caller steps through the box.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct TileOrder {
    /// The axes whose tiles are numbered, and can be run apart. Their loops are outermost.
    pub shared: AxisSet,
    /// The axes that get no loop: the caller sets one position with [`Machine::pin`].
    pub pinned: AxisSet,
}

impl TileOrder {
    /// Shares every axis that can be, for a nest that is no scatter.
    pub fn of(nest: &Nest) -> Self {
        let is_stored = |buffer| nest.sinks.iter().any(|sink| sink.place.buffer == buffer);
        let keeps_rows_whole = nest.sinks.iter().any(|sink| sink.axes != nest.axes)
            || nest.nodes.iter().any(|node| match &node.kind {
                // A short one, such as a merge of partial results, can be repeated by each thread.
                NodeKind::Reduce(reduce) if node.axes != nest.axes => {
                    reduce.over.points(&nest.sizes) > 1024
                        || nest.loads().any(|place| is_stored(place.buffer()))
                }
                _ => false,
            });
        let shared = if keeps_rows_whole { nest.rows } else { nest.axes };
        Self { shared, pinned: AxisSet::EMPTY }
    }
}

/// The loops and actions that evaluate a nest. It depends on sizes and layouts, never on addresses
/// or on the number of threads, so neither do its results.
#[derive(Debug)]
pub(super) struct Schedule {
    /// In the order of their nodes.
    numbers: Vec<Constant>,
    actions: Vec<Action>,
    /// Those that the actions use, in rising order.
    buffers: Vec<BufferId>,
    /// Of a whole tile, along each axis.
    extents: Vec<usize>,
    /// For each register, the place in scratch that it starts at.
    registers: Vec<usize>,
    scratch_bytes: usize,
    /// The parts of the scratch that start as zeros.
    cleared: Vec<Range<usize>>,
    streams: bool,
    /// The number of tiles along the shared axes.
    pub tiles: usize,
    /// An estimate for all of them.
    pub cost: Cycles,
}

impl Schedule {
    /// The cheapest schedule among those with lanes along each axis in turn.
    pub fn new(nest: &Nest, buffers: &[Buffer], order: TileOrder) -> Self {
        debug_assert_eq!(nest.verify(|buffer| buffers[buffer].dtype), Ok(()));
        let tiler = tiling::Tiler::new(nest, buffers, order.pinned);
        let build = |tiling: Tiling| builder::build(nest, buffers, &tiling, order);
        let natural = tiler.natural();
        let mut best = builder::build(nest, buffers, &natural, order);
        if best.cost > WORTH_A_SEARCH {
            for rival in tiler.roomier(&natural).chain(tiler.rivals()).map(build) {
                // The estimates are rough, and the natural order is kindest to memory.
                if rival.cost < 0.9 * best.cost {
                    best = rival;
                }
            }
        }
        best
    }

    /// Takes its numbers anew from the kernel that its nest came from.
    pub fn renumber(&mut self, kernel: &Kernel) {
        let numbers = kernel.nodes.iter().filter_map(|node| match node.kind {
            NodeKind::Number(number, _) => Some(number.bytes(node.dtype)),
            _ => None,
        });
        let constants = self.numbers.iter_mut().filter(|constant| constant.node.is_some());
        constants.zip(numbers).for_each(|(constant, bytes)| constant.bytes = bytes);
    }

    /// Runs every tile, on as many threads as pay.
    ///
    /// # Safety
    ///
    /// As for [`Machine::run`], and different tiles write different elements.
    pub unsafe fn run(&self, buffers: &[Buffer]) {
        parallel::share(self.tiles, self.cost, |claims| {
            let mut machine = Machine::new(self, buffers);
            // SAFETY: the caller vouches for the buffers, and each tile is claimed once.
            claims.for_each(|tiles| unsafe { machine.run(tiles) });
        });
    }
}
