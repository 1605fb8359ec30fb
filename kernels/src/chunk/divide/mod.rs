//! Divides kernels into parts that devices or ranks run side by side. Each part is a kernel again,
//! which its taker cuts into chunks.
//!
//! Parts never write the same element. Where they would, each fills its row of a table, and a
//! second kernel merges the rows in order. So no result depends on who runs which part, or when.

mod cost;
mod itinerary;
mod part;
mod tables;

pub use itinerary::{Duty, Holders, Itinerary, Parcel, Round};
pub use part::{Division, Part, View};

use super::task::Cuttable;
use super::{Budget, Home, HostData, Planner};
use crate::kernel::{Axis, Buffer, Kernel};
use part::Split;

/// With this many parts for each device, none waits long for the last one.
const MOST_PARTS_FOR_A_DEVICE: usize = 32;
/// A part with so many points is worth a thread of its own, however few bytes it touches.
const POINTS_OF_A_PART: f64 = (1 << 22) as f64;

/// Who takes the parts.
#[derive(Clone, Copy, Debug)]
pub enum Takers {
    /// So many ranks, which take one each.
    Ranks(usize),
    /// Devices, which take one after another until none is left.
    Devices {
        /// How many there are.
        count: usize,
        /// The bytes that are worth a part.
        part_bytes: usize,
    },
}

/// Divides kernels, and lists the tables and temporaries that this adds.
pub struct Divider {
    planner: Planner,
    takers: Takers,
}

/// One way to divide a kernel.
#[derive(Clone, Copy)]
struct Way {
    split: Split,
    parts: usize,
    /// What goes to a table, if the parts would write the same elements.
    table: Option<Table>,
}

#[derive(Clone, Copy, PartialEq)]
enum Table {
    Partials,
    Scattered,
}

impl Divider {
    /// A buffer that it adds is to be in a file if it has more bytes than `room_on_host`.
    pub fn new(buffers: &[Buffer], homes: &[Home], room_on_host: usize, takers: Takers) -> Self {
        let planner = Planner { buffers: buffers.into(), homes: homes.into(), room_on_host };
        Self { planner, takers }
    }

    /// The given buffers, then the added ones. Those that a part uses are to be allocated.
    pub fn buffers(&self) -> &[Buffer] {
        &self.planner.buffers
    }

    /// Where each buffer is, or is to be.
    pub fn homes(&self) -> &[Home] {
        &self.planner.homes
    }

    /// What replaces a kernel, in order. Each division must end before the next begins.
    pub fn divide(&mut self, kernel: &Kernel) -> Vec<Division> {
        self.cheapest(kernel).0
    }

    /// The cheaper of dividing the kernel as it is and storing some of its reductions first.
    fn cheapest(&mut self, kernel: &Kernel) -> (Vec<Division>, f64) {
        let (way, cost) = self.best_way(kernel, |_| true);
        let (Takers::Ranks(count) | Takers::Devices { count, .. }) = self.takers;
        if way.parts < count.min(self.most_parts(kernel))
            && let Some(kernels) = self.planner.peel_reductions(kernel)
        {
            let (all, costs): (Vec<_>, Vec<f64>) =
                kernels.iter().map(|kernel| self.cheapest(kernel)).unzip();
            if costs.iter().sum::<f64>() < 0.8 * cost {
                return (all.concat(), costs.iter().sum());
            }
        }
        (self.follow(kernel, way), cost)
    }

    fn follow(&mut self, kernel: &Kernel, Way { split, parts, table }: Way) -> Vec<Division> {
        let [own, merge] = match table {
            None => return vec![Division::new(kernel.clone(), split, parts, false)],
            Some(Table::Partials) => self.through_partials(kernel, parts),
            Some(Table::Scattered) => self.through_copies(kernel, parts),
        };
        let (way, _) = self.best_way(&merge, |way| way.table != Some(Table::Partials));
        [vec![Division::new(own, split, parts, true)], self.follow(&merge, way)].concat()
    }

    /// The kernel stays whole only if no other way is allowed.
    fn best_way(&self, kernel: &Kernel, is_allowed: impl Fn(&Way) -> bool) -> (Way, f64) {
        let most = self.most_parts(kernel);
        let halves = std::iter::successors(Some(most), |&parts| match self.takers {
            Takers::Devices { count, .. } if parts >= 2 * count => Some(parts / 2),
            _ => None,
        });
        let priced = |way: Way| (way, self.cost(kernel, way));
        let ways = halves.flat_map(|parts| self.ways(kernel, parts));
        let best = ways.filter(|way| way.parts > 1 && is_allowed(way)).map(priced);
        best.min_by(|a, b| a.1.total_cmp(&b.1))
            .unwrap_or_else(|| priced(Way { split: Split::Whole, parts: 1, table: None }))
    }

    fn most_parts(&self, kernel: &Kernel) -> usize {
        match self.takers {
            Takers::Ranks(count) | Takers::Devices { count: count @ 1, .. } => count,
            Takers::Devices { count, part_bytes } => {
                let by_bytes = self.touched_bytes(kernel) / part_bytes.max(1) as f64;
                let worth = by_bytes.max(kernel.points(&kernel.sizes) / POINTS_OF_A_PART);
                (worth.ceil() as usize).clamp(1, count * MOST_PARTS_FOR_A_DEVICE)
            }
        }
    }

    /// The ways that give at most so many parts.
    fn ways(&self, kernel: &Kernel, most: usize) -> Vec<Way> {
        let (task, sink) = (self.cuttable(kernel), &kernel.sinks[0]);
        let can_merge = task.partials.components.iter().all(|it| it.0.steps().is_none())
            && kernel.sizes.len() < crate::kernel::AxisSet::CAPACITY;
        let can_copy = self.scattered_region(kernel).is_some();
        // In the order of the axes, which unlike their strides is the same on every rank.
        let axes = (0..kernel.sizes.len()).filter(|axis| task.cuttable.contains(axis));
        let along_axes = axes.filter_map(|axis| {
            let table = match task.summed.contains(axis) {
                true => Some(can_merge.then_some(Table::Partials)?),
                false if keeps_writes_apart(kernel, axis) => None,
                false => Some(can_copy.then_some(Table::Scattered)?),
            };
            Some(Way { split: Split::Axis(axis), parts: most.min(kernel.sizes[axis]), table })
        });
        let target = self.buffers()[sink.place.buffer].shape.iter().enumerate();
        let along_target = target.filter(|_| sink.scatter.is_some()).map(|(axis, &size)| Way {
            split: Split::Target(axis),
            parts: most.min(size),
            table: None,
        });
        along_axes.chain(along_target).collect()
    }

    /// Tells which axes may be cut. Those past the kernel's own are of no concern here.
    fn cuttable<'a>(&'a self, kernel: &'a Kernel) -> Cuttable<'a> {
        let limits =
            Budget { bytes: 0, preferred: 0, slots: 0, host: HostData::Free, room_on_host: 0 };
        Cuttable::new(kernel, self.buffers(), self.homes(), limits)
    }
}

/// Whether ranges of this axis use boxes that do not meet, in each buffer that the kernel writes.
fn keeps_writes_apart(kernel: &Kernel, axis: Axis) -> bool {
    let mut one_step = kernel.sizes.clone();
    one_step[axis] = 1;
    kernel.sinks.iter().all(|sink| {
        let places = || kernel.places().filter(|place| place.buffer == sink.place.buffer);
        sink.place.positions.iter().enumerate().any(|(at, own)| {
            let step = own.affine.step(axis);
            let positions = || places().map(|place| &place.positions[at]);
            let ranges = positions().map(|position| position.affine.range(&one_step));
            let hull = ranges.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
            positions().all(|it| it.lookups.is_empty() && it.affine.step(axis) == step)
                && hull.is_some_and(|(least, greatest)| greatest - least < i128::from(step).abs())
        })
    })
}
