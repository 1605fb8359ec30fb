//! Cuts a long recurrence along its steps, for a device that limits the time of one launch.

use super::search::Cut;
use super::task::Cuttable;
use super::{Budget, Home, HostData, Stage};
use crate::kernel::{Buffer, Kernel};

impl Stage {
    /// Chunks of at most so many steps, which use the buffers in place. None if there are no more
    /// than that, if they can be regrouped or may stop early, or if they cannot be cut.
    pub fn in_steps(kernel: &Kernel, buffers: &[Buffer], most: usize) -> Option<Self> {
        let (_, long) = kernel.reductions().find(|(_, reduce)| {
            reduce.steps().is_some_and(|steps| steps.merge.is_none() && steps.goes_on.is_none())
                && reduce.limit.is_none()
                && kernel.sizes[reduce.axis()] > most
        })?;
        let (homes, host) = (vec![Home::Host; buffers.len()], HostData::Free);
        let limits = Budget { bytes: !0, preferred: !0, slots: 1, host, room_on_host: !0 };
        let task = Cuttable::new(kernel, buffers, &homes, limits);
        let mut extents = task.sizes.clone();
        extents[long.axis()] = most;
        task.cuttable.contains(&long.axis()).then(|| Self::new(&task, Cut::new(&task, extents)))
    }
}
