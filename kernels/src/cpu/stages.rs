//! Runs a nest in as many stages as it takes to give every thread work.

use super::parallel;
use super::repack::{self, Repacked};
use super::temporary::{OutOfMemory, Temporaries};
use super::tiles::{Schedule, TileOrder};
use crate::kernel::{Buffer, Nest, NodeId, NodeKind};

/// A share of a reduction has at least this many points, so its partial result costs little.
const SHORTEST_SHARE: usize = 128;
/// With this many tiles, keeping each one's data in cache is worth more than further parallelism.
const SEVERAL_TILES: usize = 8;
/// A reduction with more results than this is never stored.
const LARGEST_TABLE: usize = 1 << 16;

/// Whether one stage, on this schedule, is sure to be enough.
pub(super) fn is_enough(nest: &Nest, schedule: &Schedule) -> bool {
    parallel::parts(schedule.tiles, schedule.cost) <= 1
        && repack::candidates(nest, schedule.cost).is_none()
}

/// Gives the peak bytes of its temporaries.
///
/// # Safety
///
/// As for [`run`](super::run). The nest is no scatter.
pub(super) unsafe fn run(nest: &Nest, buffers: &[Buffer]) -> Result<usize, OutOfMemory> {
    let schedule = Schedule::new(nest, buffers, TileOrder::of(nest));
    let parts = parallel::parts(schedule.tiles, schedule.cost);
    // SAFETY: passed on.
    unsafe {
        if let Some(Repacked { copies, nest, buffers, temporaries }) =
            repack::plan(nest, buffers, schedule.cost)?
        {
            copies.iter().try_for_each(|copy| run(copy, &buffers).map(drop))?;
            return Ok(temporaries.bytes + run(&nest, &buffers)?);
        }
        if parts > 1 {
            if let Some(pass) = blocking_pass(nest) {
                if schedule.tiles < SEVERAL_TILES {
                    return run_ahead(nest, buffers, &pass);
                }
            } else if let Some(bytes) = run_split(nest, buffers, parts)? {
                return Ok(bytes);
            }
        }
        schedule.run(buffers);
    }
    Ok(0)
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

/// Stores the results of a pass, and then runs the rest with loads in its place.
unsafe fn run_ahead(
    nest: &Nest,
    buffers: &[Buffer],
    pass: &[NodeId],
) -> Result<usize, OutOfMemory> {
    let order: Vec<_> = nest.nodes[pass[0]].axes.iter().collect();
    let (mut temporaries, mut buffers) = (Temporaries::default(), buffers.to_vec());
    let mut rest = nest.clone();
    let first = temporaries.store_ahead(&mut rest, pass, &order, &mut buffers)?;
    rest.prune();
    // SAFETY: the first stage writes only the tables, and all of them.
    let peak = unsafe { run(&first, &buffers)?.max(run(&rest, &buffers)?) };
    Ok(temporaries.bytes + peak)
}

/// Reduces shares into partial results, and then merges those; none if no reduction is long enough.
unsafe fn run_split(
    nest: &Nest,
    buffers: &[Buffer],
    parts: usize,
) -> Result<Option<usize>, OutOfMemory> {
    let parts = |_, reduced: usize| parts.min(reduced / SHORTEST_SHARE);
    let Some(split) = nest.split(buffers.len(), parts) else { return Ok(None) };
    let mut temporaries = Temporaries::default();
    let mut buffers = buffers.to_vec();
    for &(dtype, len) in &split.partials {
        buffers.push(temporaries.allocate(dtype, &[len])?);
    }
    for stage in split.first.iter().chain([&split.second]) {
        // SAFETY: the first stages write every partial result before the second reads any.
        unsafe { Schedule::new(stage, &buffers, TileOrder::of(stage)).run(&buffers) };
    }
    Ok(Some(temporaries.bytes))
}
