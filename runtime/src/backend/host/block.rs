//! Host allocations.

use super::cache;
use crate::{Element, Error, ErrorKind, Result};
use std::alloc::{self, Layout};
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

/// Our own data starts on a cache line, so that no vector load or store straddles two.
const CACHE_LINE: usize = 64;

/// Memory from the global allocator, freed on drop.
pub(super) struct Allocation {
    start: NonNull<u8>,
    pub(super) layout: Layout,
}

// SAFETY: it owns plain bytes, as a `Vec<u8>` does.
unsafe impl Send for Allocation {}

impl Allocation {
    fn new(layout: Layout, allocator: unsafe fn(Layout) -> *mut u8) -> Result<Self> {
        // SAFETY: the size includes a cache line of slack, so it is not zero.
        let attempt = || NonNull::new(unsafe { allocator(layout) });
        let start = attempt().or_else(|| {
            cache::empty_cache();
            attempt()
        });
        let start = start.ok_or_else(|| out_of_memory(layout.size() - CACHE_LINE))?;
        advise_huge_pages(start, layout.size());
        Ok(Self { start, layout })
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if self.layout.size() != 0 {
            // SAFETY: the global allocator gave this pointer for this layout.
            unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) }
        }
    }
}

/// The host memory of one tensor.
///
/// It is allocated as a `Vec` of its elements would be, and aligned further by skipping bytes, so
/// that a `Vec` can take it over.
pub(crate) struct Block {
    allocation: Option<Allocation>,
    skipped: usize,
    /// A caller's vector may lack huge pages, so the cache does not take it.
    reusable: bool,
}

impl Block {
    pub fn uninit(bytes: usize, align: usize) -> Result<Self> {
        let layout = padded_layout(bytes, align)?;
        let allocation =
            cache::take(layout).map_or_else(|| Allocation::new(layout, alloc::alloc), Ok);
        allocation.map(Self::aligned)
    }

    pub fn zeroed(bytes: usize, align: usize) -> Result<Self> {
        let layout = padded_layout(bytes, align)?;
        // The system's zeros are cheaper than clearing a cached buffer, which gives way to them.
        drop(cache::take(layout));
        Allocation::new(layout, alloc::alloc_zeroed).map(Self::aligned)
    }

    fn aligned(allocation: Allocation) -> Self {
        let skipped = allocation.start.addr().get().wrapping_neg() % CACHE_LINE;
        Self { allocation: Some(allocation), skipped, reusable: true }
    }

    pub fn from_vec<T: Element>(values: Vec<T>) -> Self {
        let mut values = ManuallyDrop::new(values);
        let layout = Layout::array::<T>(values.capacity()).expect("a vector's layout is valid");
        let start = NonNull::new(values.as_mut_ptr().cast()).expect("a vector is never null");
        Self { allocation: Some(Allocation { start, layout }), skipped: 0, reusable: false }
    }

    /// See [`Memory::take_vec`](crate::backend::Memory::take_vec).
    pub unsafe fn take_vec<T: Element>(&mut self, offset: usize, len: usize) -> Option<Vec<T>> {
        let first = self.data().cast::<T>().wrapping_add(offset);
        let reusable = self.reusable;
        let suits = |Allocation { layout, .. }: &mut Allocation| {
            let whole = !reusable && offset == 0;
            layout.align() == align_of::<T>()
                && layout.size().is_multiple_of(size_of::<T>())
                && (whole || len >= layout.size() / size_of::<T>() / 2)
        };
        let allocation = ManuallyDrop::new(self.allocation.take_if(suits)?);
        let start = allocation.start.as_ptr().cast::<T>();
        // SAFETY: both ranges lie in the allocation, whose layout is that of a vector of this
        // capacity. The caller vouches for the elements.
        unsafe {
            if start != first {
                start.copy_from(first, len);
            }
            Some(Vec::from_raw_parts(start, len, allocation.layout.size() / size_of::<T>()))
        }
    }

    #[inline]
    pub fn data(&self) -> *mut u8 {
        let start = self.allocation.as_ref().map_or(NonNull::dangling(), |held| held.start);
        start.as_ptr().wrapping_add(self.skipped)
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if let Some(allocation) = self.allocation.take_if(|_| self.reusable) {
            cache::keep(allocation);
        }
    }
}

fn padded_layout(bytes: usize, align: usize) -> Result<Layout> {
    Layout::from_size_align(bytes.saturating_add(CACHE_LINE), align)
        .map_err(|_| out_of_memory(bytes))
}

/// A vector with room for `len` elements.
pub(crate) fn empty_vec<T: Element>(len: usize) -> Result<Vec<T>> {
    let bytes = len.saturating_mul(size_of::<T>());
    let mut values = Vec::new();
    values.try_reserve_exact(len).map_err(|_| out_of_memory(bytes))?;
    advise_huge_pages(NonNull::from(values.spare_capacity_mut()).cast(), bytes);
    Ok(values)
}

#[cold]
pub(crate) fn out_of_memory(bytes: usize) -> Error {
    let message = format!(
        "cannot allocate {bytes} bytes on the host: free other tensors, or stream the data \
         through an `NpyFile`"
    );
    Error::new(ErrorKind::Allocation, message)
}

/// Faulting in small pages costs more than most formulas do.
#[cfg(all(target_os = "linux", not(miri)))]
fn advise_huge_pages(start: NonNull<u8>, bytes: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = start.addr().get().wrapping_neg() % HUGE_PAGE;
    let len = bytes.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if len > 0 {
        // SAFETY: the range lies in our allocation, and this advice changes no byte. If the system
        // refuses it, the pages are merely small.
        unsafe { libc::madvise(start.as_ptr().add(skipped).cast(), len, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(all(target_os = "linux", not(miri))))]
fn advise_huge_pages(_: NonNull<u8>, _: usize) {}
