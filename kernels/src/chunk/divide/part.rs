//! A kernel that has been divided, and the kernels of its parts.

use crate::chunk::Region;
use crate::chunk::window::{moved, shift};
use crate::kernel::{Access, Axis, AxisSet, Buffer, BufferId, Kernel, Node, NodeKind};
use std::hash::{Hash, Hasher};
use std::ops::Range;

/// What each part takes a range of.
#[derive(Clone, Copy, Debug, Hash)]
pub(super) enum Split {
    Whole,
    Axis(Axis),
    /// An axis of a scatter's target. Each part goes through all points, and skips most places.
    Target(usize),
}

/// A kernel in parts, which may run at the same time.
#[derive(Clone, Debug)]
pub struct Division {
    kernel: Kernel,
    split: Split,
    parts: usize,
    /// Whether the sinks go to tables, whose first axis has a row for each part.
    fills_tables: bool,
}

/// The box of a buffer that a part uses. No other part uses an element of one that it writes.
#[derive(Clone, Debug)]
pub struct View {
    /// The buffer.
    pub buffer: BufferId,
    /// The box.
    pub region: Region,
    /// Whether the part changes elements in it.
    pub writes: bool,
}

/// What one taker runs. Its kernels' buffers are its views, so they can reach nothing else.
#[derive(Clone, Debug)]
pub struct Part {
    /// To run in this order.
    pub kernels: Vec<Kernel>,
    /// What each buffer of those kernels is.
    pub views: Vec<View>,
}

impl Division {
    pub(super) fn new(kernel: Kernel, split: Split, parts: usize, fills_tables: bool) -> Self {
        Self { kernel, split, parts, fills_tables }
    }

    /// The number of parts.
    pub fn parts(&self) -> usize {
        self.parts
    }

    /// The part with this number.
    pub fn part(&self, number: usize, buffers: &[Buffer]) -> Part {
        let (ranges, views) = (self.ranges(number), self.views(number, buffers));
        let starts: Vec<_> = ranges.iter().map(|range| range.start).collect();
        let mut kernel = self.kernel.clone();
        kernel.sizes = ranges.iter().map(Range::len).collect();
        kernel.for_each_affine(|at| at.constant = moved(at.constant, shift(at, &starts)));
        for sink in kernel.sinks.iter_mut().filter(|_| self.fills_tables) {
            sink.place.positions[0].affine.constant = number as i64;
        }
        for place in kernel.places_mut() {
            let view = views.iter().position(|view| view.buffer == place.buffer);
            place.buffer = view.expect("each buffer in use has a view");
            for (position, range) in place.positions.iter_mut().zip(&views[place.buffer].region) {
                position.affine.constant = moved(position.affine.constant, -(range.start as i128));
            }
        }
        let sink = &kernel.sinks[0];
        let clearing = sink.scatter.filter(|_| self.fills_tables).map(|merge| {
            let (table, dtype) = (sink.place.buffer, kernel.nodes[sink.value].dtype);
            let mut fill = Kernel::copy(table, table, &lens(&views[table].region), dtype);
            let kind = NodeKind::Number(merge.start(dtype), None);
            fill.nodes[0] = Node { dtype, axes: AxisSet::EMPTY, kind };
            fill
        });
        Part { kernels: clearing.into_iter().chain([kernel]).collect(), views }
    }

    /// The views of the part with this number.
    pub(super) fn views(&self, number: usize, buffers: &[Buffer]) -> Vec<View> {
        let ranges = self.ranges(number);
        let view = |buffer: BufferId| {
            let (shape, writes) = (&buffers[buffer].shape, self.kernel.writes(buffer));
            let places = self.kernel.places().filter(|place| place.buffer == buffer);
            let reached = places.filter_map(|place| reach(place, &ranges, shape)).reduce(hull);
            let region = match self.split {
                _ if writes && self.fills_tables => {
                    let row = shape[1..].iter().map(|&size| 0..size);
                    Some(std::iter::once(number..number + 1).chain(row).collect())
                }
                Split::Target(axis) if writes => reached.and_then(|reached| {
                    let mut own = reached.clone();
                    own[axis] = self.share(number, shape[axis]);
                    overlap(&reached, &own)
                }),
                _ => reached,
            };
            View { buffer, region: region.unwrap_or_else(|| vec![0..0; shape.len()]), writes }
        };
        self.kernel.buffers().into_iter().map(view).collect()
    }

    /// A part's range of each of the kernel's axes.
    fn ranges(&self, number: usize) -> Region {
        let mut ranges = whole(&self.kernel.sizes);
        if let Split::Axis(axis) = self.split {
            ranges[axis] = self.share(number, self.kernel.sizes[axis]);
        }
        ranges
    }

    fn share(&self, number: usize, size: usize) -> Range<usize> {
        let start = |number: usize| (number as u128 * size as u128 / self.parts as u128) as usize;
        start(number)..start(number + 1)
    }
}

/// All that decides which elements each part uses, and nothing that differs between processes.
impl Hash for Division {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.split, self.parts, self.fills_tables, &self.kernel.sizes).hash(state);
        self.kernel.places().for_each(|place| place.hash(state));
    }
}

impl View {
    /// The box as a buffer of its own.
    pub fn of(&self, buffers: &[Buffer]) -> Buffer {
        let whole = &buffers[self.buffer];
        let starts = self.region.iter().zip(&whole.strides);
        let skipped: i64 = starts.map(|(range, &stride)| range.start as i64 * stride as i64).sum();
        let address = whole.address.wrapping_add_signed(skipped * whole.dtype.size() as i64);
        Buffer { address, shape: lens(&self.region).into(), ..whole.clone() }
    }
}

pub(super) fn whole(shape: &[usize]) -> Region {
    shape.iter().map(|&size| 0..size).collect()
}

pub(super) fn lens(region: &Region) -> Vec<usize> {
    region.iter().map(Range::len).collect()
}

/// The elements that a place can mean while the axes run over these ranges; none if there are none.
pub(super) fn reach(place: &Access, ranges: &Region, shape: &[usize]) -> Option<Region> {
    let starts: Vec<_> = ranges.iter().map(|range| range.start).collect();
    let sizes = lens(ranges);
    let along = place.positions.iter().zip(shape).map(|(position, &size)| {
        let (least, greatest) = position.affine.range(&sizes);
        let origin = shift(&position.affine, &starts);
        let clip = |at: i128| at.saturating_add(origin).clamp(0, size as i128) as usize;
        match position.lookups.is_empty() {
            true => clip(least)..clip(greatest.saturating_add(1)),
            false => 0..size,
        }
    });
    unless_empty(along.collect())
}

/// The smallest box around two that are not empty.
pub(super) fn hull(a: Region, b: Region) -> Region {
    a.iter().zip(b).map(|(a, b)| a.start.min(b.start)..a.end.max(b.end)).collect()
}

pub(super) fn overlap(a: &Region, b: &Region) -> Option<Region> {
    unless_empty(a.iter().zip(b).map(|(a, b)| a.start.max(b.start)..a.end.min(b.end)).collect())
}

pub(super) fn unless_empty(region: Region) -> Option<Region> {
    Some(region).filter(|region| !region.iter().any(Range::is_empty))
}
