//! Copies the small operands of an all-pairs reduction, so that they are contiguous along it.
//!
//! With the lanes along the reduction, a tile then reads those as they lie, and the values of its
//! one row are spread over the lanes just once.

use super::parallel::Cycles;
use super::temporary::{OutOfMemory, Temporaries};
use super::tiles::{Schedule, TileOrder};
use crate::kernel::{Axis, Buffer, Nest, NodeId, NodeKind};

/// Below this, planning twice would cost more than it could save.
const WORTH_A_TRY: Cycles = 2e6;
const LONG_REDUCTION: usize = 512;
/// An operand is copied only if each element is read this often, and it has no more than this many.
const LEAST_READS: usize = 64;
const MOST_ELEMENTS: usize = 1 << 18;

/// A nest that reads copies, and the nests that make them.
pub(super) struct Repacked {
    pub copies: Vec<Nest>,
    pub nest: Nest,
    pub buffers: Vec<Buffer>,
    pub temporaries: Temporaries,
}

/// The loads that are strided along the longest reduction, and its axis.
pub(super) fn candidates(nest: &Nest, cost: Cycles) -> Option<(Axis, Vec<NodeId>)> {
    if cost < WORTH_A_TRY {
        return None;
    }
    let reductions = nest.nodes.iter().filter_map(|node| match &node.kind {
        NodeKind::Reduce(reduce) => Some((node.axes, reduce.over)),
        _ => None,
    });
    let (kept, lanes) = reductions
        .flat_map(|(kept, over)| over.iter().map(move |axis| (kept, axis)))
        .max_by_key(|&(_, axis)| nest.sizes[axis])
        .filter(|&(_, axis)| nest.sizes[axis] >= LONG_REDUCTION)?;
    let is_candidate = |&id: &NodeId| {
        let node = &nest.nodes[id];
        let NodeKind::Load(place) = &node.kind else { return false };
        place.guarded.is_empty()
            && !matches!(place.offset.step(lanes), 0 | 1)
            && node.axes.points(&nest.sizes) <= MOST_ELEMENTS
            && (kept - node.axes).points(&nest.sizes) >= LEAST_READS
    };
    let loads: Vec<_> = (0..nest.nodes.len()).filter(is_candidate).collect();
    (!loads.is_empty()).then_some((lanes, loads))
}

/// None unless the copies would make it clearly cheaper than `cost`.
pub(super) fn plan(
    nest: &Nest,
    buffers: &[Buffer],
    cost: Cycles,
) -> Result<Option<Repacked>, OutOfMemory> {
    let Some((lanes, loads)) = candidates(nest, cost) else { return Ok(None) };
    let (mut copies, mut rest) = (Vec::new(), nest.clone());
    let (mut buffers, mut temporaries) = (buffers.to_vec(), Temporaries::default());
    for id in loads {
        let axes = nest.nodes[id].axes;
        let order: Vec<_> = axes.iter().filter(|&axis| axis != lanes).chain([lanes]).collect();
        copies.push(temporaries.store_ahead(&mut rest, &[id], &order, &mut buffers)?);
    }
    let is_cheaper = Schedule::new(&rest, &buffers, TileOrder::of(&rest)).cost < 0.9 * cost;
    Ok(is_cheaper.then_some(Repacked { copies, nest: rest, buffers, temporaries }))
}
