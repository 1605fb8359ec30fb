//! Copies the small operands of an all-pairs reduction, so that they are contiguous along it.
//!
//! With the lanes along the reduction, a tile then reads those as they lie, and the values of its
//! one row are spread over the lanes just once.

use super::parallel::Cycles;
use super::temporary::Tables;
use super::tiles::{Schedule, TileOrder};
use crate::kernel::{Axis, Nest, NodeId, NodeKind};

/// Below this, planning twice would cost more than it could save.
const WORTH_A_TRY: Cycles = 2e6;
const LONG_REDUCTION: usize = 512;
/// An operand is copied only if each element is read this often, and it has no more than this many.
const LEAST_READS: usize = 64;
const MOST_ELEMENTS: usize = 1 << 18;

/// The loads that are strided along the longest reduction, and its axis.
fn candidates(nest: &Nest, cost: Cycles) -> Option<(Axis, Vec<NodeId>)> {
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

/// The nests that make the copies, and then one that reads them; none unless that is clearly cheaper
/// than `cost`.
pub(super) fn plan(nest: &Nest, tables: &mut Tables, cost: Cycles) -> Option<Vec<Nest>> {
    let (lanes, loads) = candidates(nest, cost)?;
    let (mut nests, mut rest, known) = (Vec::new(), nest.clone(), tables.buffers.len());
    for id in loads {
        let axes = nest.nodes[id].axes;
        let order: Vec<_> = axes.iter().filter(|&axis| axis != lanes).chain([lanes]).collect();
        nests.push(tables.store_ahead(&mut rest, &[id], &order));
    }
    if Schedule::new(&rest, &tables.buffers, TileOrder::of(&rest)).cost >= 0.9 * cost {
        tables.buffers.truncate(known);
        return None;
    }
    nests.push(rest);
    Some(nests)
}
