//! Runs a kernel: picks the routine that suits it, and holds what passes between its stages.

use super::temporary::{OutOfMemory, Temporaries};
use super::tiles::{Order, Schedule};
use super::{parallel, product, scatter};
use crate::kernel::{Buffer, Kernel, Nest};

/// A share of a reduction has at least this many points, so its partial result costs little.
const SHORTEST_SHARE: usize = 128;

/// Runs a kernel on rayon's current pool, and gives the peak bytes of its temporaries.
///
/// # Safety
///
/// Every element of each buffer must be host memory that is valid for what the kernel does to it,
/// and the kernel must keep the rules that [`Kernel`] states.
pub unsafe fn run(kernel: &Kernel, buffers: &[Buffer]) -> Result<usize, OutOfMemory> {
    // SAFETY: passed on.
    unsafe {
        if kernel.sinks.iter().any(|sink| sink.adds) {
            return scatter::run(kernel, buffers);
        }
        let nest = kernel.nest(buffers);
        if let Some(product) = nest.product(buffers).filter(product::suits_library)
            && let Some(bytes) = product::run(product, buffers)?
        {
            return Ok(bytes);
        }
        run_nest(&nest, buffers)
    }
}

/// Runs a nest that is no scatter, in two stages if one would leave threads idle.
///
/// # Safety
///
/// As for [`run`].
pub(super) unsafe fn run_nest(nest: &Nest, buffers: &[Buffer]) -> Result<usize, OutOfMemory> {
    let schedule = Schedule::new(nest, buffers, Order::of(nest));
    let parts = parallel::parts(schedule.tiles, schedule.cost);
    let split = (parts > 1)
        .then(|| nest.split(buffers.len(), |_, reduced| parts.min(reduced / SHORTEST_SHARE)));
    let Some(split) = split.flatten() else {
        // SAFETY: passed on.
        unsafe { schedule.run(buffers) };
        return Ok(0);
    };
    let mut temporaries = Temporaries::default();
    let mut buffers = buffers.to_vec();
    for &(dtype, len) in &split.partials {
        buffers.push(temporaries.allocate(dtype, &[len])?);
    }
    for stage in split.first.iter().chain([&split.second]) {
        // SAFETY: the first stages write every partial result before the second reads any.
        unsafe { Schedule::new(stage, &buffers, Order::of(stage)).run(&buffers) };
    }
    Ok(temporaries.bytes)
}
