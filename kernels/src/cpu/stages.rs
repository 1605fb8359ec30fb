//! Runs a nest in as many stages as it takes to give every thread work.

use super::strategy::Numbers;
use super::temporary::{OutOfMemory, Tables};
use super::tiles::{Schedule, TileOrder, enough_tiles};
use super::{parallel, repack, symmetry};
use crate::kernel::{Buffer, Nest, NodeId, NodeKind};
use crate::transform::PART_TABLES;

/// A running reduction with far fewer lanes is cut into parts, to fill vectors and threads.
const ENOUGH_LANES: usize = 64;
/// A share of a reduction has at least this many points, so its partial result costs little.
const SHORTEST_SHARE: usize = 128;
/// With this many tiles, keeping each one's data in cache is worth more than further parallelism.
const SEVERAL_TILES: usize = 8;
/// A reduction with more results than this is never stored.
const LARGEST_TABLE: usize = 1 << 16;

/// Schedules that run in turn, and the tables between them.
#[derive(Debug)]
pub(super) struct Stages {
    pub tables: Tables,
    pub schedules: Vec<Schedule>,
}

impl Stages {
    /// None yet, over these buffers.
    pub fn after(buffers: &[Buffer]) -> Self {
        Self { tables: Tables::after(buffers), schedules: Vec::new() }
    }

    /// The nest is no scatter.
    pub fn new(nest: &Nest, buffers: &[Buffer]) -> Self {
        let mut stages = Self::after(buffers);
        stages.add(nest);
        stages
    }

    /// Its schedule, if that is all there is to it.
    pub fn into_single(mut self) -> Result<Schedule, Self> {
        if self.tables.is_empty() { Ok(self.schedules.remove(0)) } else { Err(self) }
    }

    /// Adds the stages of a nest.
    pub fn add(&mut self, nest: &Nest) {
        if let Some(parts) = nest.in_parts(self.tables.buffers.len(), ENOUGH_LANES) {
            (0..PART_TABLES).for_each(|_| _ = self.tables.add(parts.table.0, &[parts.table.1]));
            return parts.stages.iter().for_each(|stage| self.add(stage));
        }
        if let Some([product, rest]) = symmetry::plan(nest, &mut self.tables) {
            self.add_product(
                &product,
                self.schedule(&symmetry::lower_half(&product)),
                symmetry::lower_half,
            );
            return self.add(&rest);
        }
        let schedule = self.schedule(nest);
        if schedule.multiplies {
            return self.add_product(nest, schedule, Nest::clone);
        } else if let Some(nests) = repack::plan(nest, &mut self.tables, schedule.cost) {
            return nests.iter().for_each(|nest| self.add(nest));
        } else if nest.has_serial_rows() {
            return self.schedules.push(schedule);
        }
        let parts = parallel::parts(schedule.tiles, schedule.cost);
        match (parts > 1).then(|| blocking_pass(nest)) {
            Some(Some(pass)) if schedule.tiles < SEVERAL_TILES => self.add_ahead(nest, &pass),
            Some(None) if self.add_split(nest, parts, Nest::clone) => {}
            _ => self.schedules.push(schedule),
        }
    }

    /// Adds a nest with products: by this schedule, or if that has few tiles, [split](Self::add_split).
    fn add_product(&mut self, nest: &Nest, schedule: Schedule, trim: fn(&Nest) -> Nest) {
        let parts = enough_tiles(schedule.cost) / schedule.tiles;
        if parts < 2 || !self.add_split(nest, parts, trim) {
            self.schedules.push(schedule);
        }
    }

    fn schedule(&self, nest: &Nest) -> Schedule {
        Schedule::new(nest, &self.tables.buffers, TileOrder::of(nest))
    }

    /// Stores the results of a pass, and then runs the rest with loads in its place.
    fn add_ahead(&mut self, nest: &Nest, pass: &[NodeId]) {
        let order: Vec<_> = nest.nodes[pass[0]].axes.iter().collect();
        let mut rest = nest.clone();
        let first = self.tables.store_ahead(&mut rest, pass, &order);
        rest.prune();
        self.add(&first);
        self.add(&rest);
    }

    /// Reduces shares into partial results, and then merges those; false if none is long enough.
    /// Of the first stages, it runs what `trim` leaves.
    fn add_split(&mut self, nest: &Nest, parts: usize, trim: fn(&Nest) -> Nest) -> bool {
        let parts = |_, reduced: usize| parts.min(reduced / SHORTEST_SHARE);
        let Some(split) = nest.split(self.tables.buffers.len(), parts) else { return false };
        split.partials.iter().for_each(|&(dtype, len)| _ = self.tables.add(dtype, &[len]));
        for stage in split.first.iter().map(trim).chain([split.second]) {
            self.schedules.push(self.schedule(&stage));
        }
        true
    }

    pub fn renumber(&mut self, numbers: Numbers<'_>) {
        self.schedules.iter_mut().for_each(|schedule| schedule.renumber(numbers));
    }

    /// Gives the bytes of its tables.
    ///
    /// # Safety
    ///
    /// As for [`run`](super::run). It was made for these layouts.
    pub unsafe fn run(&mut self, buffers: &[Buffer]) -> Result<usize, OutOfMemory> {
        let temporaries = self.tables.allocate(buffers)?;
        for schedule in &mut self.schedules {
            // SAFETY: passed on, and a stage fills a table before a later one reads it.
            unsafe { schedule.run(&self.tables.buffers) };
        }
        Ok(temporaries.bytes)
    }
}

/// The first long reductions that each part of the work would have to repeat: those inside another
/// reduction, and those of a row.
fn blocking_pass(nest: &Nest) -> Option<Vec<NodeId>> {
    let mut is_inside = vec![false; nest.nodes.len()];
    for (id, node) in nest.nodes.iter().enumerate().rev() {
        if is_inside[id] || matches!(node.kind, NodeKind::Reduce(_)) {
            node.kind.inputs().into_iter().for_each(|input| is_inside[input] = true);
        }
    }
    let blocks = |&id: &NodeId| {
        let node = &nest.nodes[id];
        let NodeKind::Reduce(reduce) = &node.kind else { return false };
        (is_inside[id] || node.axes != nest.axes)
            && nest.axes.covers(node.axes)
            && node.axes.points(&nest.sizes) <= LARGEST_TABLE
            && reduce.over.points(&nest.sizes) >= 2 * SHORTEST_SHARE
    };
    nest.passes().into_iter().find(|pass| pass.iter().any(blocks))
}
