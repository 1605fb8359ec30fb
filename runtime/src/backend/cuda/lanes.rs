//! Deals the kernels of one call to streams.
//!
//! Kernels that do not depend on each other may overlap on separate streams. Each wait between two
//! streams takes two driver calls, which is more than a launch, so a repeated call has only so many.

use super::order::{Lane, Streams};
use super::prepared::Work;
use super::run::Job;
use crate::Result;

/// The lane of each job. The events that other lanes wait for are recorded here, before the first
/// kernel, so that they do not wait for that too.
pub fn deal(
    streams: &mut Streams,
    home: Lane,
    jobs: &[Job],
    is_repeated: bool,
) -> Result<Vec<Lane>> {
    let mut lanes = vec![home; jobs.len()];
    if home.is_adopted() {
        return Ok(lanes);
    }
    // With the launches and the binding of the context, that makes three calls a kernel.
    let mut waits_left = if is_repeated { jobs.len().saturating_sub(1) } else { usize::MAX };
    let mut turns = Lane::COMPUTE.into_iter().cycle();
    for (at, job) in jobs.iter().enumerate() {
        let earlier = (0..at).filter(|&earlier| job.follows(&jobs[earlier]));
        let lane = match (&*job.work, earlier.clone().next_back()) {
            (Work::Library { .. }, _) => home,
            (_, Some(last)) => lanes[last],
            (_, None) => turns.next().unwrap_or(home),
        };
        if lane == home {
            continue;
        }
        let awaited = streams.awaited(lane, &job.reads, &job.writes);
        // One more, for the home stream to wait for this kernel.
        let waits = awaited.len() + earlier.filter(|&earlier| lanes[earlier] != lane).count() + 1;
        if let Some(left) = waits_left.checked_sub(waits) {
            awaited.into_iter().try_for_each(|mark| streams.event(mark).map(drop))?;
            (lanes[at], waits_left) = (lane, left);
        }
    }
    Ok(lanes)
}
