//! Chooses the tiles of a nest that has matrix products, by trying some and comparing their costs.
//!
//! Axes that play the same part in every product form a *class*, which is cut as if it were one axis.

use super::Schedule;
use super::products::Product;
use super::tiling::{Tiler, Tiling};
use crate::Dims;
use crate::cpu::parallel::Cycles;
use crate::kernel::{Axis, AxisSet, Nest};

/// The points of a class in the first tile that is tried: along the lanes, along the other sides of a
/// product, and along axes that no product has.
const FIRST_POINTS: [usize; 3] = [64, 256, 16];
/// A tile of small matrices has about so many terms.
const BATCH_TERMS: usize = 1 << 16;
/// A first tile with fewer terms gets more lanes.
const SHALLOW_TERMS: usize = 1 << 19;
/// One more tiling is tried for so much work, up to a limit.
const WORK_FOR_A_TRY: Cycles = 100_000.0;
const MOST_TRIES: usize = 150;
/// A share of a sum that threads split has at least so many terms.
const SHORTEST_SHARE: usize = 1024;

/// How many tiles some work should have. It ignores the pool, so that results do.
pub(in crate::cpu) fn enough_tiles(cost: Cycles) -> usize {
    1 << ((cost / 25_000.0).sqrt().clamp(1.0, 64.0) as usize).ilog2()
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Depth,
    /// Of the left factor's own axes, or of the right's.
    Side(bool),
    Absent,
    Batch,
}

struct Class {
    /// In their natural order.
    axes: Dims<Axis>,
    /// In each product.
    parts: Vec<Part>,
    points: usize,
}

impl Class {
    /// The class that is first by this is innermost.
    fn rank(&self) -> Part {
        self.parts.iter().copied().filter(|&it| it != Part::Absent).min().unwrap_or(Part::Absent)
    }
}

/// A choice of lanes, and of the points of each class in a tile.
#[derive(Clone, PartialEq)]
struct Cut {
    lanes: usize,
    points: Vec<usize>,
}

struct Search<'a> {
    nest: &'a Nest,
    tiler: &'a Tiler<'a>,
    classes: Vec<Class>,
    /// Into how many shares the outermost sum could be split.
    shares: usize,
}

/// The best schedule that it finds.
pub(super) fn best(
    nest: &Nest,
    tiler: &Tiler<'_>,
    products: &[Product],
    build: &dyn Fn(&Tiling) -> Schedule,
) -> Schedule {
    let mut classes: Vec<Class> = Vec::new();
    // A window's few taps go last, so that a run is along its channels.
    let overlaps = products.iter().flat_map(|it| it.overlaps.iter().flatten());
    let taps: AxisSet =
        overlaps.filter_map(|it| it.axes().iter().min_by_key(|&axis| nest.sizes[axis])).collect();
    let mut axes = tiler.natural.clone();
    crate::sort_axes(&mut axes, &|axis| taps.contains(axis).into());
    for axis in axes {
        let part = |product: &Product| match product.own.iter().position(|own| own.contains(axis)) {
            Some(side) => Part::Side(side == 1),
            None if product.over.contains(axis) => Part::Depth,
            None if nest.nodes[product.node].axes.contains(axis) => Part::Batch,
            None => Part::Absent,
        };
        let parts: Vec<_> = products.iter().map(part).collect();
        let at = classes.iter().position(|class| class.parts == parts).unwrap_or(classes.len());
        classes.resize_with(classes.len().max(at + 1), || Class {
            axes: Dims::new(),
            parts: parts.clone(),
            points: 1,
        });
        classes[at].axes.push(axis);
        classes[at].points = classes[at].points.saturating_mul(nest.sizes[axis]);
    }
    let splits =
        nest.outermost_passes().into_iter().filter(|pass| nest.nodes[pass[0]].axes == nest.axes);
    let splits = splits
        .map(|pass| nest.reduce_at(pass[0]))
        .filter(|it| it.share.is_none() && !it.in_fixed_order);
    let shares =
        splits.map(|it| it.over.points(&nest.sizes) / SHORTEST_SHARE).min().unwrap_or(1).max(1);
    let search = Search { nest, tiler, classes, shares };

    let tried = |cut: Cut| {
        let schedule = build(&search.tiling(&cut));
        (search.time(&schedule), cut, schedule)
    };
    let is_side =
        |&at: &usize| search.classes[at].parts.iter().any(|it| matches!(it, Part::Side(_)));
    let mut starts: Vec<_> = (0..search.classes.len())
        .filter(is_side)
        .map(|lanes| tried(search.first_cut(lanes)))
        .collect();
    starts.sort_by(|a, b| a.0.total_cmp(&b.0));
    let Some(first) = starts.first().map(|it| it.0) else { return build(&tiler.natural()) };
    starts.retain(|it| it.0 < 2.0 * first);
    let tries = ((first / WORK_FOR_A_TRY) as usize).min(MOST_TRIES) / starts.len();
    let improved = starts.into_iter().map(|mut best| {
        let (mut seen, mut at) = (vec![best.1.clone()], 0);
        // It goes round the moves, until none has helped for a whole round.
        let moves = 3 * search.classes.len();
        let mut failures = 0;
        while failures < moves && seen.len() <= tries + 2 {
            let cut = search.moved(&best.1, at % moves);
            let rival = (!seen.contains(&cut)).then(|| tried(cut));
            seen.extend(rival.iter().map(|it| it.1.clone()));
            match rival.filter(|it| it.0 < 0.998 * best.0) {
                Some(better) => (best, failures) = (better, 0),
                None => (at, failures) = (at + 1, failures + 1),
            }
        }
        best
    });
    improved.min_by(|a, b| a.0.total_cmp(&b.0)).expect("one is left").2
}

impl Search<'_> {
    fn first_cut(&self, lanes: usize) -> Cut {
        let first = |(at, class): (usize, &Class)| match class.rank() {
            _ if at == lanes => FIRST_POINTS[0].min(class.points),
            Part::Depth | Part::Side(_) => FIRST_POINTS[1].min(class.points),
            Part::Absent => FIRST_POINTS[2].min(class.points),
            Part::Batch => 1,
        };
        let mut points: Vec<_> = self.classes.iter().enumerate().map(first).collect();
        let terms = points.iter().copied().fold(1, usize::saturating_mul);
        // A shallow product is bound by its stores, which want long runs.
        points[lanes] = (points[lanes] << (SHALLOW_TERMS / terms).max(1).ilog2())
            .min(self.classes[lanes].points);
        let terms = points.iter().copied().fold(1, usize::saturating_mul);
        if let Some(batch) = self.classes.iter().position(|class| class.rank() == Part::Batch) {
            points[batch] = (BATCH_TERMS / terms).clamp(1, self.classes[batch].points);
        }
        Cut { lanes, points }
    }

    /// With one class halved, whole or doubled.
    fn moved(&self, cut: &Cut, number: usize) -> Cut {
        let (mut cut, class) = (cut.clone(), number % self.classes.len());
        let (points, all) = (cut.points[class], self.classes[class].points);
        cut.points[class] = [points.div_ceil(2), all, all.min(points.saturating_mul(2))]
            [number / self.classes.len()];
        cut
    }

    /// Its cost, with that of the threads that it would leave idle.
    fn time(&self, schedule: &Schedule) -> Cycles {
        let threads = enough_tiles(schedule.cost);
        let shares = self.shares.min(threads / schedule.tiles).max(1);
        let tiles = schedule.tiles.saturating_mul(shares);
        let slowdown = |threads: usize| tiles.next_multiple_of(threads) as Cycles / tiles as Cycles;
        let merging = 1.0 + 0.1 * (shares - 1) as Cycles / self.shares as Cycles;
        schedule.cost * merging * (0.75 * slowdown(threads.min(2)) + 0.25 * slowdown(threads))
    }

    fn tiling(&self, cut: &Cut) -> Tiling {
        let mut extents = vec![1; self.nest.sizes.len()];
        for (class, &points) in self.classes.iter().zip(&cut.points) {
            let mut left = points;
            for (at, &axis) in class.axes.iter().enumerate() {
                let size = self.nest.sizes[axis];
                let even = size.div_ceil((size.saturating_add(left / 2) / left).max(1));
                // Whole vectors, where it is the first of its class.
                let extent =
                    if at == 0 && left >= 16 { even.next_multiple_of(16).min(size) } else { even };
                extents[axis] = self.tiler.forced_extent(axis).unwrap_or(extent);
                left = (left / size).max(1);
            }
        }
        let mut ranked: Dims = (0..self.classes.len()).collect();
        crate::sort_axes(&mut ranked, &|at| match self.classes[at].rank() {
            _ if at == cut.lanes => 0,
            Part::Depth => 1,
            Part::Side(_) => 2,
            Part::Absent => 3,
            Part::Batch => 4,
        });
        let order = ranked.iter().flat_map(|&at| self.classes[at].axes.iter().copied());
        let mut tiling = self.tiler.finish(order.collect(), extents);
        // The loops over the lanes go outside those over the rows, which then share the vectors' copy.
        let lanes: AxisSet = self.classes[cut.lanes].axes.iter().copied().collect();
        let batches = self
            .classes
            .iter()
            .filter(|it| it.rank() == Part::Batch)
            .flat_map(|it| it.axes.iter().copied());
        let batches: AxisSet = batches.collect();
        crate::sort_axes(&mut tiling.loops, &|axis| {
            i128::from(lanes.contains(axis)) + 2 * i128::from(batches.contains(axis))
        });
        tiling
    }
}
