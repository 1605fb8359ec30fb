//! Freed host buffers, kept because reusing one is cheaper than faulting in fresh pages.

use super::block::Allocation;
use std::alloc::Layout;
use std::ops::RangeInclusive;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// With room for the padding of buffers whose sizes add up to a round number.
const MAX_BYTES: usize = (256 << 20) + (4 << 10);
const MAX_BUFFERS: usize = 64;
/// The allocator itself reuses smaller buffers well, and without our lock.
const CACHED_SIZES: RangeInclusive<usize> = 64 << 10..=MAX_BYTES;

/// Oldest first.
static FREED: Mutex<Vec<Allocation>> = Mutex::new(Vec::new());

fn freed() -> MutexGuard<'static, Vec<Allocation>> {
    FREED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The most recently freed buffer that holds `layout` with little to spare.
pub(super) fn take(layout: Layout) -> Option<Allocation> {
    if !CACHED_SIZES.contains(&layout.size()) {
        return None;
    }
    let sizes = layout.size()..=layout.size() + layout.size() / 8;
    let fits = |held: &Allocation| {
        held.layout.align() == layout.align() && sizes.contains(&held.layout.size())
    };
    let mut freed = freed();
    let place = freed.iter().rposition(fits)?;
    Some(freed.remove(place))
}

pub(super) fn keep(allocation: Allocation) {
    if CACHED_SIZES.contains(&allocation.layout.size()) {
        let mut freed = freed();
        freed.push(allocation);
        shrink(freed, MAX_BYTES);
    }
}

fn total_bytes(buffers: &[Allocation]) -> usize {
    buffers.iter().map(|held| held.layout.size()).sum()
}

/// Frees the oldest buffers until at most `bytes` are left.
fn shrink(mut freed: MutexGuard<'_, Vec<Allocation>>, bytes: usize) {
    let mut evicted = Vec::new();
    while freed.len() > MAX_BUFFERS || total_bytes(&freed) > bytes {
        evicted.push(freed.remove(0));
    }
    // Unmapping is slow: other threads need not wait for it.
    drop(freed);
}

pub(super) fn empty_host_cache() {
    shrink(freed(), 0);
}

/// Gives the memory of dropped tensors back to the system.
///
/// Up to 256 MiB of host buffers are otherwise kept for the next results of about their size. For a
/// GPU, see [`Cuda::release_unused_memory`](crate::Cuda::release_unused_memory).
pub fn empty_cache() {
    empty_host_cache();
}
