//! Freed host buffers, kept because reusing one is cheaper than faulting in fresh pages.
//!
//! The cache grows when a program asks again for a size that was dropped for lack of room, as a
//! loop over large tensors does. It shrinks back as the program asks for other sizes. So it only
//! ever grows into memory that the program has needed at once.

use super::block::Allocation;
use std::alloc::Layout;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// With room for the padding of buffers whose sizes add up to a round number.
const USUAL_BYTES: usize = (256 << 20) + (4 << 10);
const MOST_BUFFERS: usize = 64;
/// The allocator itself reuses smaller buffers well, and without our lock.
const SMALLEST: usize = 64 << 10;

struct Cache {
    /// Oldest first.
    buffers: Vec<Allocation>,
    /// The latest buffers that there was no room for.
    dropped: Vec<Layout>,
    /// The bytes that it may hold beyond [`USUAL_BYTES`].
    extra_room: usize,
}

fn cache() -> MutexGuard<'static, Cache> {
    static CACHE: Mutex<Cache> =
        Mutex::new(Cache { buffers: Vec::new(), dropped: Vec::new(), extra_room: 0 });
    CACHE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The most recently freed buffer that holds `layout` with little to spare.
pub(super) fn take(layout: Layout) -> Option<Allocation> {
    if layout.size() < SMALLEST {
        return None;
    }
    let sizes = layout.size()..=layout.size() + layout.size() / 8;
    let fits = |held: &Layout| held.align() == layout.align() && sizes.contains(&held.size());
    let mut cache = cache();
    if let Some(place) = cache.buffers.iter().rposition(|held| fits(&held.layout)) {
        return Some(cache.buffers.remove(place));
    }
    // The new buffer takes the place of cached ones, so that the peak does not rise.
    let held = cache.bytes();
    let dropped = cache.dropped.iter().rposition(fits).map(|place| cache.dropped.remove(place));
    cache.extra_room = match dropped {
        Some(_) => cache.extra_room.saturating_add(layout.size()),
        None => cache.extra_room.saturating_sub(layout.size()),
    };
    let room = USUAL_BYTES.max(held.saturating_sub(layout.size()));
    shrink(cache, room);
    None
}

pub(super) fn keep(allocation: Allocation) {
    if allocation.layout.size() >= SMALLEST {
        let mut cache = cache();
        let room = USUAL_BYTES.saturating_add(cache.extra_room);
        // One that cannot stay goes first, and so takes no other with it.
        let place = if allocation.layout.size() > room { 0 } else { cache.buffers.len() };
        cache.buffers.insert(place, allocation);
        shrink(cache, room);
    }
}

impl Cache {
    fn bytes(&self) -> usize {
        self.buffers.iter().map(|held| held.layout.size()).sum()
    }
}

/// Frees the oldest buffers until at most `bytes` are left.
fn shrink(mut cache: MutexGuard<'_, Cache>, bytes: usize) {
    let mut freed = Vec::new();
    while cache.bytes() > bytes {
        freed.push(cache.buffers.remove(0));
    }
    cache.dropped.extend(freed.iter().map(|allocation| allocation.layout));
    // More room would not have kept these, so they are no reason to grow.
    let too_many = cache.buffers.len().saturating_sub(MOST_BUFFERS);
    freed.extend(cache.buffers.drain(..too_many));
    let forgotten = cache.dropped.len().saturating_sub(MOST_BUFFERS);
    cache.dropped.drain(..forgotten);
    // Unmapping is slow: other threads need not wait for it.
    drop(cache);
}

/// Gives the memory of dropped tensors back to the system.
///
/// Up to 256 MiB of host buffers are otherwise kept for the next results of about their size, and
/// more while a loop reuses them. For a GPU, see
/// [`Cuda::release_unused_memory`](crate::Cuda::release_unused_memory).
#[doc = example!("let kept = Tensor::<f32>::ones([1 << 20]) + 1.0;", "tensor_fn::empty_cache();",
    "assert_eq!(kept.at([0]), 2.0);")]
pub fn empty_cache() {
    let mut cache = cache();
    (cache.extra_room, cache.dropped) = (0, Vec::new());
    let _freed = std::mem::take(&mut cache.buffers);
    drop(cache);
}
