//! Evaluates a nest tile by tile.
//!
//! A tile is a small box of points. Over one, each node's value is a strided block, either in its
//! buffer or in scratch that stays in cache. A [`Schedule`] is a tree of loops over tiles, with
//! each action in the outermost loop that can hold it, and a [`Machine`] runs one.

mod actions;
mod bodies;
mod builder;
mod calls;
mod cascade;
mod clip;
mod folds;
mod intervals;
mod joints;
mod layout;
mod limits;
mod machine;
mod memory;
mod overlaps;
mod pairs;
mod positions;
mod prefetch;
mod products;
mod ranks;
mod reduce;
mod rows;
mod script;
mod search;
mod skipping;
mod steps;
mod tiling;

pub(super) use machine::Machine;
pub(super) use products::has_products;
pub(super) use search::enough_tiles;

use super::parallel::{self, Cycles};
use super::strategy::Numbers;
use crate::kernel::{AxisSet, Buffer, BufferId, Locate, Nest, NodeKind};
use actions::{Action, Constant};
use builder::Findings;
use script::Script;
use std::ops::Range;
use tiling::{SMALL_TILE_BYTES, Tiler, Tiling};

/// Below this, comparing several tilings would cost more than it could save.
const WORTH_A_SEARCH: Cycles = 60_000.0;

/// Up to this cost, one thread does it all, and so one tile may.
const ONE_TILE: Cycles = 10_000.0;
/// A schedule up to this cost gets a script if it can, as a machine would be much of its time.
const WORTH_A_SCRIPT: Cycles = 2000.0;
/// So does a costlier tile with no more scratch than this, which a script keeps.
const LEAN_BYTES: usize = 4 << 10;

/// How a caller steps through the box.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct TileOrder {
    /// The axes whose tiles are numbered, and can be run apart. Their loops are outermost.
    pub shared: AxisSet,
    /// The axes that get no loop: the caller sets one position with [`Machine::pin`].
    pub pinned: AxisSet,
    /// The axes of which the caller runs a part, with [`Machine::narrow`] or [`Schedule::shorten`].
    pub windowed: AxisSet,
    /// Whether what is stored should stay in the cache, however large it is in all.
    pub is_read_soon: bool,
}

impl TileOrder {
    /// Shares every axis that can be, for a nest that is no scatter.
    pub fn of(nest: &Nest) -> Self {
        let is_stored = |buffer| nest.sinks.iter().any(|sink| sink.place.buffer == buffer);
        let keeps_rows_whole = nest.has_serial_rows()
            || nest.sinks.iter().any(|sink| sink.axes != nest.axes)
            || nest.nodes.iter().any(|node| match &node.kind {
                // A short one, such as a merge of partial results, can be repeated by each thread.
                NodeKind::Reduce(reduce) if node.axes != nest.axes => {
                    reduce.over.points(&nest.sizes) > 1024
                        || nest.loads().any(|place| is_stored(place.buffer()))
                }
                _ => false,
            });
        let shared = if keeps_rows_whole { nest.rows } else { nest.axes };
        Self { shared, ..Self::default() }
    }
}

/// The loops and actions that evaluate a nest. It depends on sizes and layouts, never on addresses
/// or on the number of threads, so neither do its results.
#[derive(Debug)]
pub(super) struct Schedule {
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
    /// How much of the work one call of a loop is, or all calls that fold; 0 if it needs much scratch.
    share_of_loop: f64,
    script: Option<Box<Script>>,
    /// The number of tiles along the shared axes.
    pub tiles: usize,
    /// An estimate for all of them.
    pub cost: Cycles,
    /// Whether it has a matrix product, and its tiles were chosen for that.
    pub multiplies: bool,
}

impl Schedule {
    /// The cheapest that it finds.
    pub fn new(nest: &Nest, buffers: &[Buffer], order: TileOrder) -> Self {
        debug_assert_eq!(nest.verify(|buffer| buffers[buffer].dtype), Ok(()));
        let (mut joints, products) = (joints::find(nest), products::find(nest, buffers));
        // A product's mask comes before it, so it cannot share a loop with the product's users.
        for mask in products.iter().filter_map(|it| Some(nest.cone([it.wanted?.0]))) {
            joints.retain(|joint| joint.results.iter().all(|id| !mask.contains(id)));
        }
        let tiler = Tiler::new(nest, buffers, &joints, order);
        let (worth_keeping, skippable) =
            (&rows::worth_keeping(nest, &products), &skipping::find(nest, &products));
        let findings = Findings {
            nest,
            buffers,
            joints: &joints,
            products: &products,
            worth_keeping,
            skippable,
        };
        let with_products = |tiling: &Tiling| builder::build(findings, tiling, order);
        if products.is_empty() || nest.has_serial_rows() || !nest.ragged_axes().is_empty() {
            return Self::by_layouts(&tiler, order, &with_products);
        }
        let best =
            Self { multiplies: true, ..search::best(nest, &tiler, &products, &with_products) };
        let is_optional = products.iter().all(|product| product.is_optional);
        let fused = is_optional.then(|| {
            Self::by_layouts(&tiler, order, &|tiling| {
                builder::build(Findings { products: &[], ..findings }, tiling, order)
            })
        });
        fused.filter(|fused| fused.cost < best.cost).unwrap_or(best)
    }

    /// The cheapest schedule among those with lanes along each axis in turn.
    fn by_layouts(tiler: &Tiler<'_>, order: TileOrder, build: &dyn Fn(&Tiling) -> Self) -> Self {
        let mut tiling = tiler.natural();
        let mut best = build(&tiling);
        if best.cost > WORTH_A_SEARCH {
            for other in tiler.roomier(&tiling).chain(tiler.rivals()).collect::<Vec<_>>() {
                let rival = build(&other);
                // The estimates are rough, and the natural order is kindest to memory.
                if rival.cost < 0.9 * best.cost {
                    (best, tiling) = (rival, other);
                }
            }
        }
        if let Some(other) = tiler.deeper(&tiling).filter(|_| best.cost > WORTH_A_SEARCH) {
            let rival = build(&other);
            if rival.cost < 0.9 * best.cost
                && rival.scratch_bytes <= 2 * best.scratch_bytes.max(SMALL_TILE_BYTES)
            {
                (best, tiling) = (rival, other);
            }
        }
        // Where one loop does all the work, nothing need stay in the cache for another.
        let longer = (best.share_of_loop > 0.4)
            .then(|| tiler.longer(&tiling, (best.cost > ONE_TILE).then_some(best.cost)));
        if let Some(longer) =
            longer.filter(|it| best.cost > ONE_TILE || it.extents != tiling.extents)
        {
            let longer = build(&longer);
            if longer.share_of_loop > 0.8 {
                best = Self { cost: best.cost.min(longer.cost), ..longer };
            }
        }
        let is_lean = best.cost <= ONE_TILE && best.scratch_bytes <= LEAN_BYTES;
        if (best.cost <= WORTH_A_SCRIPT || is_lean)
            && !best.streams
            && (order.windowed | order.pinned).is_empty()
        {
            best.script = Script::of(&best).map(Box::new);
        }
        best
    }

    /// Gives its plain operands new values.
    pub fn renumber(&mut self, numbers: Numbers<'_>) {
        for constant in &mut self.numbers {
            if let Some((operand, dtype)) = constant.operand {
                constant.bytes = numbers(operand).map_or(constant.bytes, |it| it.bytes(dtype));
            }
        }
        if let Some(script) = &mut self.script {
            script.renumber(&self.numbers);
        }
    }

    /// Takes new sizes, with their cost. Only windowed axes differ from those that it was built for,
    /// and none is longer. Its nest has no loops of its own, and no product.
    pub fn shorten(&mut self, sizes: &[usize], cost: Cycles) {
        /// Gives the numbered tiles among these actions.
        fn shorten(actions: &mut [Action], sizes: &[usize]) -> usize {
            let mut tiles = 1;
            for action in actions {
                let Action::Sweep(sweep) = action else { continue };
                sweep.size = sizes[sweep.axis];
                let inside = shorten(&mut sweep.actions, sizes);
                if let Some(numbered) = &mut sweep.numbered {
                    (*numbered, tiles) = (inside, inside * sweep.size.div_ceil(sweep.extent));
                }
            }
            tiles
        }
        (self.tiles, self.cost) = (shorten(&mut self.actions, sizes), cost);
    }

    /// Runs every tile, on as many threads as pay.
    ///
    /// # Safety
    ///
    /// As for [`Machine::run`], and different tiles write different elements.
    #[inline]
    pub unsafe fn run(&mut self, buffers: &[Buffer]) {
        // SAFETY: passed on.
        unsafe {
            match &mut self.script {
                Some(script) => script.run(buffers),
                None => self.share_out(buffers),
            }
        }
    }

    #[inline(never)]
    unsafe fn share_out(&self, buffers: &[Buffer]) {
        if parallel::is_slight(self.cost) {
            // SAFETY: the caller vouches for the buffers.
            return unsafe { Machine::new(self, buffers).run(0..self.tiles) };
        }
        parallel::share_eagerly(self.tiles, self.cost, |claims| {
            let mut machine = Machine::new(self, buffers);
            // SAFETY: the caller vouches for the buffers, and each tile is claimed once.
            claims.for_each(|tiles| unsafe { machine.run(tiles) });
        });
    }
}
