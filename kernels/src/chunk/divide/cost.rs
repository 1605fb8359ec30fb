//! How long a division takes, counted in bytes of memory moved.

use super::part::{Split, lens, reach, whole};
use super::{Divider, Table, Takers, Way};
use crate::chunk::search::{FILE_RUN_COST, HOST_RUN_COST};
use crate::chunk::{Home, Region};
use crate::kernel::{Access, Buffer, Kernel};

/// A byte of a file, and one of a table, which is written, sent and read.
const FILE_BYTE_COST: f64 = 16.0;
const TABLE_BYTE_COST: f64 = 4.0;
/// What starting the kernel that merges tables costs.
const MERGE_COST: f64 = 4096.0;
const POINT_COST: f64 = 0.25;

impl Divider {
    pub(super) fn cost(&self, kernel: &Kernel, way: Way) -> f64 {
        let mut ranges = whole(&kernel.sizes);
        if let Split::Axis(axis) = way.split {
            ranges[axis].end = kernel.sizes[axis].div_ceil(way.parts);
        }
        let moving = |place| self.cost_of_moving(place, &ranges);
        let loads: f64 = kernel.loads().map(moving).sum();
        let stores: f64 = kernel.sinks.iter().map(|sink| moving(&sink.place)).sum();
        let shared = stores / way.parts as f64;
        let stores = match (way.table, way.split) {
            (Some(table), _) => {
                shared + MERGE_COST + TABLE_BYTE_COST * self.row_bytes(kernel, table)
            }
            (None, Split::Target(_)) => shared,
            (None, _) => stores,
        };
        let part = loads + stores + POINT_COST * kernel.points(&lens(&ranges));
        match self.takers {
            Takers::Ranks(_) => part,
            // A device's copies do not overlap at a part's ends, for about a chunk's time. And the
            // others may be idle while one device runs the last part.
            Takers::Devices { count, part_bytes } => {
                (part + part_bytes as f64 / 3.0) * (1.0 + (way.parts - 1) as f64 / count as f64)
            }
        }
    }

    /// The bytes that a kernel reads and writes.
    pub(super) fn touched_bytes(&self, kernel: &Kernel) -> f64 {
        let (ranges, points) = (whole(&kernel.sizes), kernel.points(&kernel.sizes));
        let bytes = |place: &Access| {
            let Buffer { shape, dtype, .. } = &self.buffers()[place.buffer];
            let len = reach(place, &ranges, shape).map_or(0.0, |region| len(&region));
            len.min(points) * dtype.size() as f64
        };
        kernel.places().map(bytes).sum()
    }

    fn cost_of_moving(&self, place: &Access, ranges: &Region) -> f64 {
        let buffer = &self.buffers()[place.buffer];
        let Some(region) = reach(place, ranges, &buffer.shape) else { return 0.0 };
        // Ranks may hold a tensor in different layouts, and must still divide alike.
        let (strides, byte_cost, run_cost) = match self.homes()[place.buffer] {
            Home::File => (buffer.strides.clone(), FILE_BYTE_COST, FILE_RUN_COST),
            _ => {
                (Buffer::contiguous("", buffer.dtype, 0, &buffer.shape).strides, 1.0, HOST_RUN_COST)
            }
        };
        let mut axes: Vec<_> =
            strides.iter().map(|it| it.unsigned_abs()).zip(lens(&region)).collect();
        axes.sort_unstable();
        let run =
            axes.iter().fold(1, |run, &(step, len)| if step == run { run * len } else { run });
        byte_cost * len(&region) * (buffer.dtype.size() as f64 + run_cost / run as f64)
    }

    fn row_bytes(&self, kernel: &Kernel, table: Table) -> f64 {
        let size = |node: usize| kernel.nodes[node].dtype.size() as f64;
        match table {
            Table::Partials => {
                let components = self.cuttable(kernel).partials.components;
                let state: f64 = components.iter().map(|(reduce, _)| size(reduce.input)).sum();
                state * kernel.axes.points(&kernel.sizes) as f64
            }
            Table::Scattered => {
                let places = self.scattered_region(kernel).map_or(0.0, |region| len(&region));
                size(kernel.sinks[0].value) * places
            }
        }
    }
}

fn len(region: &Region) -> f64 {
    region.iter().map(|range| range.len() as f64).product()
}
