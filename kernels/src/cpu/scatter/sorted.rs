//! Scatters rows into a large target: sorts them by place, and totals each place's rows at once.

use super::{clear, merge_of, total_type};
use crate::DType;
use crate::cpu::parallel;
use crate::cpu::planes::pointer;
use crate::cpu::stages::Stages;
use crate::cpu::strategy::Numbers;
use crate::cpu::strided::{self, StridedPart};
use crate::cpu::temporary::{OutOfMemory, Tables, reserve};
use crate::cpu::tiles::{Machine, Schedule, TileOrder};
use crate::kernel::{Address, Affine, Axis, AxisSet, Buffer, BufferId, Nest, Node, NodeKind, Sink};

/// The offset of a row's place, and the number of its point among the other axes.
type RowPlace = (i64, usize);

#[derive(Debug)]
pub(in crate::cpu) struct Sorted {
    nest: Nest,
    /// The axes that are not the row's.
    others: AxisSet,
    tables: Tables,
    /// The table of each guarded position at each point of `others`, and what fills it.
    positions: BufferId,
    finding: Stages,
    /// The table with a row of totals for each thread.
    totals: BufferId,
    /// Adds one row to the totals, and those to the target.
    adding: Schedule,
    merging: Schedule,
}

impl Sorted {
    /// Along `row`, places are apart and no guarded position varies.
    pub fn new(nest: Nest, buffers: &[Buffer], row: AxisSet) -> Self {
        let (place, others) = (&nest.sinks[0].place, nest.axes - row);
        let (mut tables, points) = (Tables::after(buffers), others.points(&nest.sizes));
        let positions = tables.add(DType::I64, &[place.guarded.len(), points]);
        let finding = Stages::new(&finding(&nest, others, positions), &tables.buffers);

        let step = |axis| if row.contains(axis) { place.offset.step(axis) } else { 0 };
        let axes = nest.sizes.iter().enumerate().map(|(axis, &size)| (size, step(axis))).collect();
        let in_target = StridedPart { buffer: place.buffer, offset: 0, axes };
        let (dtype, in_total) = (
            total_type(merge_of(&nest), buffers[place.buffer].dtype),
            in_target.packed(positions + 1),
        );
        let totals = tables.add(dtype, &[1, in_total.len().next_multiple_of(8)]);

        let mut adding = nest.clone();
        adding.sinks[0].place = in_total.address();
        let order = TileOrder { pinned: others, ..TileOrder::default() };
        let adding = Schedule::new(&adding, &tables.buffers, order);
        let merging = strided::merge(merge_of(&nest), &in_total, &in_target, dtype);
        let merging = Schedule::new(&merging, &tables.buffers, TileOrder::default());
        Self { nest, others, tables, positions, finding, totals, adding, merging }
    }

    pub fn renumber(&mut self, numbers: Numbers<'_>) {
        self.finding.renumber(numbers);
        self.adding.renumber(numbers);
    }

    /// # Safety
    ///
    /// As for [`Scatter::run`](super::Scatter::run).
    pub unsafe fn run(&mut self, buffers: &[Buffer]) -> Result<usize, OutOfMemory> {
        let (points, one_cost) =
            (self.others.points(&self.nest.sizes), self.adding.cost + self.merging.cost);
        self.tables.buffers[self.totals].shape[0] =
            parallel::threads(points, one_cost * points as f64);
        let temporaries = self.tables.allocate(buffers)?;
        // SAFETY: it reads what the scatter would, and then all positions have been written.
        let entries = unsafe {
            self.finding.run(&self.tables.buffers)?;
            self.entries()?
        };

        let Self { nest, others, tables, adding, merging, .. } = &*self;
        let id = nest.sinks[0].place.buffer;
        let (target, totals) = (&buffers[id], &tables.buffers[self.totals]);
        // A place belongs to the claim that holds its first entry.
        let boundary = |at: usize| match at.checked_sub(1) {
            Some(before) => {
                at + entries[at..].partition_point(|entry| entry.0 == entries[before].0)
            }
            None => 0,
        };
        parallel::share(entries.len(), one_cost * entries.len() as f64, |claims| {
            let total =
                totals.address + (claims.thread * totals.shape[1] * totals.dtype.size()) as u64;
            let [mut adding, mut merging] =
                [adding, merging].map(|it| Machine::new(it, &tables.buffers));
            adding.relocate(self.totals, total);
            merging.relocate(self.totals, total);
            let claimed = claims.map(|claim| &entries[boundary(claim.start)..boundary(claim.end)]);
            for group in claimed.flat_map(|entries| entries.chunk_by(|a, b| a.0 == b.0)) {
                let offset = group[0].0 * target.dtype.size() as i64;
                merging.relocate(id, target.address.wrapping_add_signed(offset));
                // SAFETY: the total is this thread's, and so is the row, whose place is in range.
                unsafe {
                    clear(merge_of(nest), total, totals.dtype, totals.shape[1]);
                    for &(_, point) in group {
                        coordinates(nest, *others, point)
                            .for_each(|(axis, at)| adding.pin(axis, at));
                        adding.run(0..1);
                    }
                    merging.run(0..1);
                }
            }
        });
        Ok(temporaries.bytes + entries.capacity() * size_of::<RowPlace>())
    }

    /// One for each point whose place is in range, in order.
    ///
    /// # Safety
    ///
    /// The table of positions has been filled.
    unsafe fn entries(&self) -> Result<Vec<RowPlace>, OutOfMemory> {
        let Self { nest, others, .. } = self;
        let Address { offset, guarded, .. } = &nest.sinks[0].place;
        let points = others.points(&nest.sizes);
        let positions = pointer::<i64>(self.tables.buffers[self.positions].address as i64);
        let mut entries = reserve::<RowPlace>(points)?;
        entries.extend((0..points).filter_map(|point| {
            let along = |(axis, position): (Axis, usize)| offset.step(axis) * position as i64;
            let mut offset =
                offset.constant + coordinates(nest, *others, point).map(along).sum::<i64>();
            for (at, guard) in guarded.iter().enumerate() {
                // SAFETY: passed on.
                let position = unsafe { *positions.add(at * points + point) };
                offset +=
                    ((position as u64) < guard.size as u64).then(|| position * guard.stride)?;
            }
            Some((offset, point))
        }));
        entries.sort_unstable();
        Ok(entries)
    }
}

/// The position along each of these axes of the point with this number. The first axis is fastest.
fn coordinates(nest: &Nest, axes: AxisSet, point: usize) -> impl Iterator<Item = (Axis, usize)> {
    axes.iter().scan(point, |rest, axis| {
        let position = *rest % nest.sizes[axis];
        *rest /= nest.sizes[axis];
        Some((axis, position))
    })
}

/// The nest that stores each guarded position of the sink, at each point of `axes`.
fn finding(nest: &Nest, axes: AxisSet, buffer: BufferId) -> Nest {
    let points = axes.points(&nest.sizes);
    let mut finding = Nest { axes, rows: axes, sinks: Vec::new(), ..nest.clone() };
    let steps = axes.iter().scan(1, |step, axis| {
        Some((axis, std::mem::replace(step, *step * nest.sizes[axis] as i64)))
    });
    for (at, guard) in nest.sinks[0].place.guarded.iter().enumerate() {
        let offset = Affine { constant: (at * points) as i64, steps: steps.clone().collect() };
        let place = Address { buffer, offset, guarded: Vec::new() };
        finding.sinks.push(Sink { axes, place, value: finding.nodes.len(), scatter: None });
        let kind = NodeKind::Position(guard.position.clone());
        finding.nodes.push(Node { dtype: DType::I64, axes, kind });
    }
    finding.prune();
    finding
}
