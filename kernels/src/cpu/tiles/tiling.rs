//! Chooses the order of the axes and the size of a tile.

use super::TileOrder;
use super::joints::Match;
use crate::Dims;
use crate::cpu::parallel::Cycles;
use crate::kernel::{Address, Axis, AxisSet, Buffer, Limit, Nest, Node, NodeKind, Reduce};
use smallvec::SmallVec;

/// What the blocks of a tile may take together, to stay in the first-level cache.
pub(super) const SMALL_TILE_BYTES: usize = 24 << 10;
/// The same for the second level, where a small tile would use memory badly or repeat work.
const LARGE_TILE_BYTES: usize = 400 << 10;
/// The least run of lanes over which a call costs little.
const LANES: usize = 256;
/// The least run in a large buffer that main memory delivers at nearly its full speed.
const BURST_BYTES: usize = 1024;
/// The same where one such run is all that a tile reads, so that nothing hides its start.
const JUMPING_BURST_BYTES: usize = 8 << 10;
/// A buffer of so many bytes is in main memory, which is followed a page at a time.
const FAR_BYTES: usize = 16 << 20;
const PAGE_BYTES: usize = 4096;
/// A reduction over at most this many points gets no loop.
const SHORT_REDUCTION: usize = 16;
/// A loop that folds down rows takes this many at a time, which memory delivers as well as one.
const FOLDED_ROWS: usize = 8;
/// The same where that leaves too much of the time to storing totals.
const DEEP_FOLD: usize = 64;
/// A tile of one loop takes about this long, which hides its start.
const LONG_TILE: Cycles = 20_000.0;
/// So many rows share the vectors of a fold over all pairs, while those are in the cache.
const BLOCKED_ROWS: usize = 16;
/// A tile has about this many elements that each take a line of their own.
const LONE_ELEMENTS: usize = 48;
/// A tile has this many points of a reduction in a fixed order, whatever else it holds.
const FIXED_RUN: usize = 128;
/// A tile has at least so many steps of a recurrence, and a fold that may stop has no more.
const STEPS: usize = 16;
/// The most lanes of such a fold, since each takes as many steps as the slowest.
const STOPPING_LANES: usize = 128;
/// A recurrence has so many tiles of lanes for the threads, if each can keep this many lanes.
const LANE_TILES: (usize, usize) = (8, 32);
/// Its lanes where each has a run of memory to itself. Few leave room for long runs.
const TRANSPOSED_LANES: usize = 32;
/// A tile's points along a ragged axis. It ends with its row, which is mostly sooner.
const RAGGED_RUN: usize = 256;
/// The same where rows take segments of one sequence, and the most rows that then share a tile.
const SEGMENTS: (usize, usize) = (2048, 64);
/// The longest row that is kept in one tile for the sake of a second pass over it.
const LONGEST_ROW: usize = 32 << 10;

/// The shape of a nest's tiles.
#[derive(Clone, Debug)]
pub(super) struct Tiling {
    /// Every axis, innermost first, as blocks have them and as loops do.
    pub order: Dims<Axis>,
    pub loops: Dims<Axis>,
    /// Along each axis.
    pub extents: Vec<usize>,
    /// The axes that one tile covers.
    pub whole: AxisSet,
    /// Whether its blocks overflow the first-level cache.
    pub is_large: bool,
}

/// How one load or store goes through its buffer.
struct Traversal {
    /// From the shortest step to the longest.
    axes: Dims<Axis>,
    element_bytes: usize,
    /// The number of points at which it is evaluated.
    points: usize,
}

/// What the tilings of one nest have in common.
pub(super) struct Tiler<'a> {
    nest: &'a Nest,
    /// The largest first.
    walks: SmallVec<[Traversal; 4]>,
    /// The bytes that each point of these axes takes in a tile.
    blocks: SmallVec<[(AxisSet, usize); 6]>,
    /// The axes along which a tile is one point.
    units: AxisSet,
    /// The axes of reductions in a fixed order.
    fixed: AxisSet,
    /// The least run of lanes that pays for a call.
    lanes: usize,
    /// The axes of which a run may take only a part.
    shares: AxisSet,
    /// The axes that loops fold along as they compute.
    folded: AxisSet,
    /// The other axes of the loops that fold several rows at once.
    blocked: AxisSet,
    pub natural: Dims<Axis>,
}

impl<'a> Tiler<'a> {
    pub fn new(nest: &'a Nest, buffers: &[Buffer], joints: &[Match], order: TileOrder) -> Self {
        let (mut units, mut fixed, mut shares) = (order.pinned, AxisSet::EMPTY, order.windowed);
        let folded = joints.iter().fold(AxisSet::EMPTY, |all, joint| all | joint.over);
        let in_blocks = joints.iter().filter(|found| found.joint.rows > 1);
        let blocked =
            in_blocks.fold(AxisSet::EMPTY, |all, it| all | nest.nodes[it.results[0]].axes) - folded;
        let mut blocks: SmallVec<[(AxisSet, usize); 6]> = SmallVec::new();
        let mut add_block =
            |axes: AxisSet, bytes: usize| match blocks.iter_mut().find(|block| block.0 == axes) {
                Some(block) => block.1 += bytes,
                None => blocks.push((axes, bytes)),
            };
        let walk = |place: &Address, axes| Traversal::new(place, axes, nest, buffers);
        let mut walks = SmallVec::<[Traversal; 4]>::new();
        for sink in &nest.sinks {
            walks.push(walk(&sink.place, sink.axes));
            add_block(sink.axes, 1);
        }
        let has_limits = nest.limits().next().is_some();
        for node in &nest.nodes {
            // Segments need no mask.
            let is_mask = |(axis, limit): (Axis, Limit)| {
                node.axes.covers(nest.axes_of_ends(&limit) | AxisSet::of(axis))
                    && limit.is_ragged
                    && nest.is_segmented(axis)
            };
            if has_limits && nest.limits().any(is_mask) {
                continue;
            }
            add_block(node.axes, node.dtype.size());
            match &node.kind {
                NodeKind::Load(place) => walks.push(walk(place, node.axes)),
                NodeKind::Reduce(reduce) => {
                    // A rebase takes a block for its result, and one for each lead of the whole.
                    let leads = reduce.leads().map(|lead| nest.nodes[lead.input].dtype.size());
                    let rebased = reduce.rebase.as_ref().map_or(0, |_| node.dtype.size());
                    if !has_limits || nest.segmented(reduce).is_none() {
                        add_block(node.axes | reduce.over, 1 + rebased + leads.sum::<usize>());
                    }
                    if reduce.course.is_some() {
                        shares |= reduce.over;
                    } else if reduce.in_fixed_order {
                        fixed |= reduce.over;
                    }
                    if let Some(share) = reduce.share {
                        units |= AxisSet::of(share.part);
                        shares |= AxisSet::of(share.axis);
                    }
                }
                _ => {}
            }
        }
        for (axis, limit) in nest.limits() {
            shares |= AxisSet::of(axis);
            // Between the ranges of two rows there could be any gap.
            if limit.is_ragged && !nest.is_segmented(axis) {
                units |= nest.axes_of_ends(&limit) - nest.ordered_axes() - nest.ragged_axes();
            }
        }
        let mut lanes = LANES;
        if nest.is_sparse_copy(buffers) {
            (lanes, walks) = (1, SmallVec::new());
            add_block(nest.axes, SMALL_TILE_BYTES / LONE_ELEMENTS);
        }
        walks.sort_by_key(|walk| std::cmp::Reverse(walk.points));
        let mut steps = nest.reductions().filter(|it| it.1.steps().is_some()).map(|it| it.1.axis());
        if steps.any(|axis| walks.first().is_some_and(|walk| walk.axes.first() == Some(&axis))) {
            lanes = TRANSPOSED_LANES;
        }
        let natural = natural_order(&walks, nest.sizes.len());
        Self { nest, walks, blocks, units, fixed, lanes, shares, folded, blocked, natural }
    }

    /// Follows the layout of the largest buffers.
    pub fn natural(&self) -> Tiling {
        self.tiling(self.natural.clone())
    }

    /// Larger tiles than these, which repeat less of the work that varies along only some axes.
    pub fn roomier(&self, tiling: &Tiling) -> impl Iterator<Item = Tiling> {
        let is_partial = |node: &Node<Address>| {
            matches!(node.kind, NodeKind::Apply(..) | NodeKind::Position(_) | NodeKind::Reduce(_))
                && !node.axes.is_empty()
                && !node.axes.covers(self.nest.axes)
        };
        let repeats = self.nest.nodes.iter().any(is_partial);
        let cut = tiling.order.iter().copied();
        let cut = cut.filter(move |&axis| {
            repeats && !(tiling.whole | self.units | self.fixed).contains(axis)
        });
        cut.take(2).enumerate().filter_map(|(at, axis)| {
            let mut extents = tiling.extents.clone();
            let size = self.nest.sizes[axis];
            extents[axis] = if at == 0 { size } else { size.min(4 * extents[axis]) };
            let fits = self.bytes(&extents) <= LARGE_TILE_BYTES;
            fits.then(|| self.finish(tiling.order.clone(), extents))
        })
    }

    /// Whether each term of a fold has a long run of a large operand to itself. A processor follows only a few at once.
    fn folds_across_far_runs(&self) -> bool {
        let points =
            (AxisSet::from_iter(0..self.nest.sizes.len()) - self.units).points(&self.nest.sizes);
        self.walks.iter().any(|walk| {
            let run = walk.axes.iter().copied().take_while(|&axis| !self.folded.contains(axis));
            walk.points == points
                && !self.folded.is_empty()
                && walk.points.saturating_mul(walk.element_bytes) > LARGE_TILE_BYTES
                && AxisSet::from_iter(run).points(&self.nest.sizes)
                    >= PAGE_BYTES / walk.element_bytes
        })
    }

    /// Tiles that are longer along the reduced axes, so that totals are stored less often.
    pub fn deeper(&self, tiling: &Tiling) -> Option<Tiling> {
        if self.folds_across_far_runs() {
            return None;
        }
        let (mut extents, order) = (tiling.extents.clone(), tiling.order.clone());
        for over in self.reductions().map(|reduce| reduce.over) {
            let over: Dims = order.iter().copied().filter(|&axis| over.contains(axis)).collect();
            self.lengthen(&mut extents, &over, DEEP_FOLD, 4 * LARGE_TILE_BYTES);
        }
        (extents != tiling.extents)
            .then(|| Tiling { is_large: tiling.is_large, ..self.finish(order, extents) })
    }

    /// The same order with tiles that are long enough to hide their starts. They are still several
    /// if there is a cost for threads to share.
    pub fn longer(&self, tiling: &Tiling, cost: Option<Cycles>) -> Tiling {
        let mut extents = tiling.extents.clone();
        let points = AxisSet::from_iter(0..extents.len()).points(&self.nest.sizes) as Cycles;
        let most =
            cost.map_or(usize::MAX, |cost| (points * (LONG_TILE / cost).min(0.125)) as usize);
        let is_far = self.folds_across_far_runs();
        let axes: Dims = tiling
            .order
            .iter()
            .copied()
            .take_while(|&axis| !(is_far && self.folded.contains(axis)))
            .collect();
        self.lengthen(&mut extents, &axes, most / 2, usize::MAX);
        Tiling { is_large: false, ..self.finish(tiling.order.clone(), extents) }
    }

    /// Puts the lanes along each other axis that is long enough to fill a vector.
    pub fn rivals(&self) -> impl Iterator<Item = Tiling> {
        let can_hold_lanes = |axis: Axis| self.nest.sizes[axis] >= 8 && !self.units.contains(axis);
        (1..self.natural.len()).filter(move |&at| can_hold_lanes(self.natural[at])).map(|at| {
            let mut order = self.natural.clone();
            order[..=at].rotate_right(1);
            self.tiling(order)
        })
    }

    fn tiling(&self, mut order: Dims<Axis>) -> Tiling {
        let sizes = &self.nest.sizes;
        let mut extents = vec![1; sizes.len()];
        for (axis, limit) in
            self.nest.limits().filter(|it| it.1.is_ragged && self.nest.is_segmented(it.0))
        {
            let rows = self.nest.axes_of_ends(&limit);
            order.sort_by_key(|&other| rows.contains(other));
            let lanes: AxisSet = order.iter().copied().take_while(|&other| other != axis).collect();
            extents[axis] = (SEGMENTS.0 / lanes.points(sizes)).max(STEPS);
            let innermost = order
                .iter()
                .copied()
                .find(|&other| rows.contains(other) && !self.units.contains(other));
            innermost.inspect(|&row| extents[row] = sizes[row].min(SEGMENTS.1));
        }
        // A sort takes runs of its rows, and a step its lanes.
        for reduce in self.reductions().filter(|reduce| reduce.course.is_some()) {
            let (axis, is_step) = (reduce.axis(), reduce.steps().is_some());
            order.sort_by_key(|&other| (other == axis) == is_step);
            extents[axis] = sizes[axis].min(STEPS);
        }
        self.fixed.iter().for_each(|axis| extents[axis] = sizes[axis].min(FIXED_RUN));
        if !self.cover(&mut extents, order.iter().copied().collect(), SMALL_TILE_BYTES) {
            for over in self.reduced().filter(|over| over.points(sizes) <= SHORT_REDUCTION) {
                self.cover(&mut extents, over, SMALL_TILE_BYTES / 32);
            }
            // Merging a rebased state costs about what a few of its points do.
            for reduce in self.reductions().filter(|reduce| reduce.rebase.is_some()) {
                let over: Dims =
                    order.iter().copied().filter(|&axis| reduce.over.contains(axis)).collect();
                self.lengthen(&mut extents, &over, SHORT_REDUCTION, LARGE_TILE_BYTES);
            }
            let rows: Dims =
                order.iter().skip(1).copied().filter(|&at| self.blocked.contains(at)).collect();
            self.lengthen(&mut extents, &rows, BLOCKED_ROWS, LARGE_TILE_BYTES);
            self.lengthen_runs(&mut extents, &order);
            let folded: Dims =
                order.iter().copied().filter(|&at| self.folded.contains(at)).collect();
            self.lengthen(&mut extents, &folded, FOLDED_ROWS, LARGE_TILE_BYTES);
            for over in self.reduced().filter(|&over| self.is_worth_keeping(over)) {
                self.cover(&mut extents, over, LARGE_TILE_BYTES);
            }
            self.lengthen(&mut extents, &order, usize::MAX, SMALL_TILE_BYTES);
        }
        self.finish(order, extents)
    }

    /// Shrinks a tile whose points would otherwise take steps or terms for each other's sake.
    fn restrain(&self, extents: &mut [usize], order: &[Axis]) {
        let (nest, sizes) = (self.nest, &self.nest.sizes);
        for (axis, limit) in nest.limits() {
            let (run, most) = match limit.is_ragged {
                true if nest.is_segmented(axis) => SEGMENTS,
                true => (RAGGED_RUN, 1),
                false => (sizes[axis], (sizes[axis] / 8).next_power_of_two().max(16)),
            };
            extents[axis] = extents[axis].min(run);
            nest.axes_of_ends(&limit)
                .iter()
                .for_each(|axis| extents[axis] = extents[axis].min(most));
        }
        for (id, reduce) in nest.reductions() {
            let (Some(steps), lanes) = (reduce.steps(), nest.nodes[id].axes - nest.ordered_axes())
            else {
                continue;
            };
            let mut most = (lanes.points(sizes) / LANE_TILES.0).max(LANE_TILES.1);
            if let Some(walk) =
                self.walks.first().filter(|it| it.is_far() && it.axes.first() == order.first())
            {
                most = most.max((PAGE_BYTES / walk.element_bytes).min(lanes.points(sizes) / 2));
            }
            if steps.goes_on.is_some() {
                (most, extents[reduce.axis()]) =
                    (most.min(STOPPING_LANES), extents[reduce.axis()].min(STEPS));
            }
            for &axis in order.iter().rev().filter(|&&axis| (lanes & nest.axes).contains(axis)) {
                while extents[axis] > 1 && lanes.points(extents) > most {
                    extents[axis] = extents[axis].next_power_of_two() / 2;
                }
            }
        }
    }

    /// A tile's extent along an axis, if there is no choice.
    pub fn forced_extent(&self, axis: Axis) -> Option<usize> {
        let fixed = self.fixed.contains(axis).then(|| self.nest.sizes[axis].min(FIXED_RUN));
        if self.units.contains(axis) { Some(1) } else { fixed }
    }

    pub fn finish(&self, order: Dims<Axis>, mut extents: Vec<usize>) -> Tiling {
        let sizes = &self.nest.sizes;
        self.restrain(&mut extents, &order);
        let whole: AxisSet = (0..sizes.len()).filter(|&at| extents[at] == sizes[at]).collect();
        let is_large = self.bytes(&extents) > 2 * SMALL_TILE_BYTES;
        Tiling {
            loops: order.clone(),
            order,
            extents,
            whole: whole - self.shares - self.units,
            is_large,
        }
    }

    fn reductions(&self) -> impl Iterator<Item = &Reduce> {
        self.nest.nodes.iter().filter_map(|node| match &node.kind {
            NodeKind::Reduce(reduce) => Some(reduce),
            _ => None,
        })
    }

    /// The axes of each reduction that one tile could cover.
    fn reduced(&self) -> impl Iterator<Item = AxisSet> {
        self.reductions().filter(|reduce| reduce.share.is_none()).map(|reduce| reduce.over)
    }

    /// Whether the kernel goes along these axes again, and could reuse what it computed.
    fn is_worth_keeping(&self, over: AxisSet) -> bool {
        over.points(&self.nest.sizes) <= LONGEST_ROW && self.nest.axes.covers(over)
    }

    /// Makes the tile cover these axes, if it then fits.
    fn cover(&self, extents: &mut [usize], axes: AxisSet, budget: usize) -> bool {
        let mut covering = Dims::from_slice(extents);
        (axes - self.units - self.fixed)
            .iter()
            .for_each(|axis| covering[axis] = self.nest.sizes[axis]);
        let fits = self.bytes(&covering) <= budget;
        if fits {
            extents.copy_from_slice(&covering);
        }
        fits
    }

    /// Grows the lanes and the runs in memory in step, so that a transpose gets a square tile.
    fn lengthen_runs(&self, extents: &mut [usize], order: &[Axis]) {
        let points = |axes: AxisSet| (axes - self.units).points(&self.nest.sizes);
        let most = self.blocks.iter().map(|block| points(block.0)).max();
        // A reduction across the lanes jumps to another row after each run.
        let jumps = self.nest.nodes.iter().any(|node| match (&node.kind, order.first()) {
            (NodeKind::Reduce(reduce), Some(&lanes)) => {
                node.axes.contains(lanes) && points(reduce.over) > SHORT_REDUCTION
            }
            _ => false,
        });
        let wanted = |walk: &Traversal| {
            let is_large = walk.points.saturating_mul(4) >= most.unwrap_or(0);
            let is_strided = walk.axes.iter().skip(1).any(|axis| Some(axis) == order.first());
            match (is_large, is_strided) {
                (true, false) if jumps => JUMPING_BURST_BYTES / walk.element_bytes,
                (true, _) => BURST_BYTES / walk.element_bytes,
                (false, true) => 64 / walk.element_bytes,
                (false, false) => 1,
            }
        };
        for len in [16, 64, 128, 256, 512, 1024, usize::MAX] {
            self.lengthen(extents, order, len.min(self.lanes), LARGE_TILE_BYTES);
            for walk in &self.walks {
                self.lengthen(extents, &walk.axes, len.min(wanted(walk)), LARGE_TILE_BYTES);
            }
        }
    }

    /// Doubles extents along these axes in turn, until their run has `len` points or the tile is
    /// full. Powers of two keep tiles aligned, and runs a whole number of vectors.
    fn lengthen(&self, extents: &mut [usize], axes: &[Axis], len: usize, budget: usize) {
        let mut inside = 1usize;
        for &axis in axes.iter().filter(|&&axis| !self.units.contains(axis)) {
            let size = self.nest.sizes[axis];
            while extents[axis] < size {
                let extent = extents[axis];
                if inside.saturating_mul(extent) >= len || self.fixed.contains(axis) {
                    return;
                }
                // A short last tile costs a whole tile's overhead, so it joins the one before.
                extents[axis] = if size <= 2 * extent + extent / 2 { size } else { 2 * extent };
                if self.bytes(extents) > budget {
                    extents[axis] = extent;
                    return;
                }
            }
            inside = inside.saturating_mul(size);
        }
    }

    fn bytes(&self, extents: &[usize]) -> usize {
        let bytes = |&(axes, bytes): &(AxisSet, usize)| axes.points(extents).saturating_mul(bytes);
        self.blocks.iter().map(bytes).fold(0, usize::saturating_add)
    }
}

impl Traversal {
    fn is_far(&self) -> bool {
        self.points.saturating_mul(self.element_bytes) >= FAR_BYTES
    }

    fn new(place: &Address, axes: AxisSet, nest: &Nest, buffers: &[Buffer]) -> Self {
        let step = |axis: Axis| place.unguarded_step(axis).unsigned_abs();
        let mut moving: Dims<Axis> = axes.iter().filter(|&axis| step(axis) != 0).collect();
        crate::sort_axes(&mut moving, &|axis| step(axis) as i128);
        let is_looked_up = place.guarded.iter().any(|at| !at.position.lookups.is_empty());
        let axes = if is_looked_up { axes } else { moving.iter().copied().collect() };
        let element_bytes = buffers[place.buffer].dtype.size();
        Self { axes: moving, element_bytes, points: axes.points(&nest.sizes) }
    }
}

/// Takes the order of the largest walk, and fits in the further axes of each next one.
fn natural_order(walks: &[Traversal], axes: usize) -> Dims<Axis> {
    let mut order = Dims::new();
    for walk in walks {
        let place = |order: &Dims, axis: &Axis| order.iter().position(|known| known == axis);
        for (at, axis) in walk.axes.iter().enumerate() {
            if place(&order, axis).is_none() {
                let outer = walk.axes[at..].iter().find_map(|outer| place(&order, outer));
                order.insert(outer.unwrap_or(order.len()), *axis);
            }
        }
    }
    let placed: AxisSet = order.iter().copied().collect();
    order.extend((0..axes).rev().filter(|&axis| !placed.contains(axis)));
    order
}
