//! Copies from one GPU, or one context, to another.

use super::context::Context;
use super::order::Lane;
use super::{CudaMemory, lock};
use crate::Result;

impl CudaMemory {
    /// Starts a copy that the host takes no part in. Where the cards have no link, the driver passes
    /// it through buffers of its own.
    ///
    /// # Safety
    /// The ranges at these addresses are inside this memory and `source`.
    pub(super) unsafe fn copy_from_peer(
        &self,
        to: u64,
        source: &Self,
        from: u64,
        bytes: usize,
    ) -> Result<()> {
        let (own, other) = (&self.cuda().context, &source.cuda().context);
        own.link_to(other);
        other.link_to(own);
        // Uses are points on their own context's streams, so one of those stands in for the copy.
        // One context is entered at a time, or copies in both directions could deadlock.
        let (reading, writing) =
            (source.cuda().lane(Lane::DOWNLOAD), self.cuda().lane(Lane::UPLOAD));
        let ready = other.enter()?.queue_copy(reading, &[source.uses()], &[], |_| Ok(()))?;
        let done = own.enter()?.queue_copy(writing, &[], &[self.uses()], |stream| {
            stream.wait(ready)?;
            // SAFETY: the caller vouches for the ranges, and the noted uses keep them allocated.
            unsafe { stream.copy_across((to, own.raw), (from, other.raw), bytes) }
        })?;
        other
            .enter()?
            .queue_copy(reading, &[source.uses()], &[], |stream| stream.wait(done))
            .map(drop)
    }
}

impl Context {
    /// Lets this context's GPU reach the other's memory, once, if the cards allow it.
    fn link_to(&self, other: &Self) {
        let mut peers = lock(&self.peers);
        if peers.contains(&other.id) {
            return;
        }
        peers.push(other.id);
        let linked = self.raw.bind().and_then(|_current| match other.pool {
            _ if !self.card.can_reach(&other.card)? => Ok(()),
            Some(pool) => pool.open_to(self.card.ordinal),
            None => other.raw.open_to_current(),
        });
        // The application may have linked them already. If not, the copy is only slower.
        if let Err(error) = linked {
            log::debug!(
                "GPU {} was not linked to GPU {}: {error}",
                self.card.ordinal,
                other.card.ordinal
            );
        }
    }
}
