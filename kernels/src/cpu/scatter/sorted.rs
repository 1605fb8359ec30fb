//! Scatters rows into a large target: sorts them by place, and totals each place's rows at once.

use super::{clear, total_type};
use crate::DType;
use crate::cpu::parallel;
use crate::cpu::planes::pointer;
use crate::cpu::stages;
use crate::cpu::strided::{self, StridedPart};
use crate::cpu::temporary::{OutOfMemory, Temporaries, reserve};
use crate::cpu::tiles::{Machine, Schedule, TileOrder};
use crate::kernel::{Address, Affine, Axis, AxisSet, Buffer, Nest, Node, NodeKind, Sink};

/// The offset of a row's place, and the number of its point among the other axes.
type RowPlace = (i64, usize);

/// Along `row`, places are apart and no guarded position varies.
///
/// # Safety
///
/// As for [`super::run`].
pub(super) unsafe fn run(
    nest: &Nest,
    buffers: &[Buffer],
    row: AxisSet,
) -> Result<usize, OutOfMemory> {
    let Sink { place, .. } = &nest.sinks[0];
    let (id, others) = (place.buffer, nest.axes - row);
    let target = &buffers[id];
    let dtype = total_type(target.dtype);
    let mut temporaries = Temporaries::default();
    // SAFETY: passed on.
    let entries = unsafe { sorted_entries(nest, buffers, others, &mut temporaries)? };

    let step = |axis| if row.contains(axis) { place.offset.step(axis) } else { 0 };
    let axes = nest.sizes.iter().enumerate().map(|(axis, &size)| (size, step(axis))).collect();
    let in_target = StridedPart { buffer: 1, offset: 0, axes };
    let in_total = in_target.packed(0);
    let len = in_total.len();

    let mut buffers = buffers.to_vec();
    buffers[id] = Buffer::contiguous("", dtype, 0, &[len]);
    let mut adding = nest.clone();
    adding.sinks[0].place = Address { buffer: id, ..in_total.address() };
    let adding =
        Schedule::new(&adding, &buffers, TileOrder { pinned: others, ..TileOrder::default() });
    let ends = [buffers[id].clone(), target.clone()];
    let merging =
        Schedule::new(&strided::add(&in_total, &in_target, dtype), &ends, TileOrder::default());

    let cost = (adding.cost + merging.cost) * entries.len() as f64;
    let pitch = len.next_multiple_of(64);
    let totals = temporaries.allocate(dtype, &[parallel::threads(entries.len(), cost), pitch])?;
    // A place belongs to the claim that holds its first entry.
    let boundary = |at: usize| match at.checked_sub(1) {
        Some(before) => at + entries[at..].partition_point(|entry| entry.0 == entries[before].0),
        None => 0,
    };
    parallel::share(entries.len(), cost, |claims| {
        let total = totals.address + (claims.thread * pitch * dtype.size()) as u64;
        let (mut adding, mut merging) =
            (Machine::new(&adding, &buffers), Machine::new(&merging, &ends));
        adding.relocate(id, total);
        merging.relocate(0, total);
        for claim in claims {
            for group in
                entries[boundary(claim.start)..boundary(claim.end)].chunk_by(|a, b| a.0 == b.0)
            {
                let offset = group[0].0 * target.dtype.size() as i64;
                merging.relocate(1, target.address.wrapping_add_signed(offset));
                // SAFETY: the total is this thread's, and so is the row, whose place is in range.
                unsafe {
                    clear(total, dtype, len);
                    for &(_, point) in group {
                        coordinates(nest, others, point)
                            .for_each(|(axis, at)| adding.pin(axis, at));
                        adding.run(0..1);
                    }
                    merging.run(0..1);
                }
            }
        }
    });
    Ok(temporaries.bytes + entries.capacity() * size_of::<RowPlace>())
}

/// The position along each of these axes of the point with this number. The first axis is fastest.
fn coordinates(nest: &Nest, axes: AxisSet, point: usize) -> impl Iterator<Item = (Axis, usize)> {
    axes.iter().scan(point, |rest, axis| {
        let position = *rest % nest.sizes[axis];
        *rest /= nest.sizes[axis];
        Some((axis, position))
    })
}

/// One for each point of `axes` whose place is in range.
///
/// # Safety
///
/// As for [`run`].
unsafe fn sorted_entries(
    nest: &Nest,
    buffers: &[Buffer],
    axes: AxisSet,
    temporaries: &mut Temporaries,
) -> Result<Vec<RowPlace>, OutOfMemory> {
    let Address { offset, guarded, .. } = &nest.sinks[0].place;
    let points = axes.points(&nest.sizes);
    let mut entries = reserve::<RowPlace>(points)?;
    let positions = temporaries.allocate(DType::I64, &[guarded.len(), points])?;
    let address = positions.address as i64;

    let mut finding = Nest { axes, rows: axes, sinks: Vec::new(), ..nest.clone() };
    let steps = axes.iter().scan(1, |step, axis| {
        Some((axis, std::mem::replace(step, *step * nest.sizes[axis] as i64)))
    });
    for (at, guard) in guarded.iter().enumerate() {
        let offset = Affine { constant: (at * points) as i64, steps: steps.clone().collect() };
        let place = Address { buffer: buffers.len(), offset, guarded: Vec::new() };
        finding.sinks.push(Sink { axes, place, value: finding.nodes.len(), adds: false });
        let kind = NodeKind::Position(guard.position.clone());
        finding.nodes.push(Node { dtype: DType::I64, axes, kind });
    }
    finding.prune();
    // SAFETY: it reads what the scatter would, and writes all of `positions`.
    unsafe { stages::run(&finding, &[buffers, &[positions]].concat())? };

    entries.extend((0..points).filter_map(|point| {
        let along = |(axis, position): (Axis, usize)| offset.step(axis) * position as i64;
        let mut offset = offset.constant + coordinates(nest, axes, point).map(along).sum::<i64>();
        for (at, guard) in guarded.iter().enumerate() {
            // SAFETY: it was just written.
            let position = unsafe { *pointer::<i64>(address).add(at * points + point) };
            offset += ((position as u64) < guard.size as u64).then(|| position * guard.stride)?;
        }
        Some((offset, point))
    }));
    entries.sort_unstable();
    Ok(entries)
}
