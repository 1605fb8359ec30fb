//! Chooses the bindings of a launch. Each page that it reaches is one. If those are too many, the
//! smallest regions are copied together into *bundles*, and back if they are written.

use super::adapter::Limits;
use super::memory::{ALIGNMENT, Pages};
use std::ops::Range;
use std::sync::Arc;

/// A shader numbers the words of a window in 32 bits.
const LARGEST_WINDOW: u64 = 8 << 30;

/// Bytes that a launch may touch.
#[derive(Clone)]
pub struct Region<'a> {
    pub pages: &'a Arc<Pages>,
    /// Its ends are aligned, and it is not empty.
    pub bytes: Range<usize>,
    pub is_written: bool,
}

impl<'a> Region<'a> {
    /// What lies in an allocation of these addresses.
    pub fn new(pages: &'a Arc<Pages>, reach: &Range<i128>, is_written: bool) -> Self {
        let start = reach.start.clamp(0, pages.len as i128 - 1) as usize;
        let end = reach.end.clamp(start as i128 + 1, pages.len as i128) as usize;
        Self {
            pages,
            bytes: start / ALIGNMENT * ALIGNMENT..end.next_multiple_of(ALIGNMENT),
            is_written,
        }
    }

    pub fn meets(&self, other: &Self) -> bool {
        Arc::ptr_eq(self.pages, other.pages)
            && self.bytes.start < other.bytes.end
            && other.bytes.start < self.bytes.end
    }

    /// The buffers that it lies in, and the address at which the first starts.
    pub fn window(&self, page: usize) -> (&'a [wgpu::Buffer], usize) {
        let first = self.bytes.start / page;
        (&self.pages.buffers[first..self.bytes.end.div_ceil(page)], first * page)
    }
}

/// The regions that are copied for a launch.
#[derive(Default)]
pub struct Bundles<'a> {
    /// Each, with its bundle and its offset there. No two meet.
    pub members: Vec<(Region<'a>, usize, usize)>,
    /// Of each bundle.
    pub sizes: Vec<usize>,
}

impl<'a> Bundles<'a> {
    /// As few as let a launch reach all these regions; none if no bundles do.
    pub fn choose(regions: &[Region<'a>], limits: Limits) -> Option<Self> {
        if regions.iter().any(|region| region.bytes.len() as u64 > LARGEST_WINDOW) {
            return None;
        }
        let mut bundles = Self::default();
        if bindings_of(regions, limits.page) <= limits.bindings {
            return Some(bundles);
        }
        let mut left = merged(regions);
        left.sort_by_key(|region| std::cmp::Reverse(region.bytes.len()));
        while bindings_of(&left, limits.page) + bundles.sizes.len() > limits.bindings {
            let region = left.pop().filter(|region| region.bytes.len() <= limits.page)?;
            let len = region.bytes.len();
            if bundles.sizes.last().is_none_or(|size| size + len > limits.page) {
                bundles.sizes.push(0);
            }
            let last = bundles.sizes.len() - 1;
            bundles.members.push((region, last, bundles.sizes[last]));
            bundles.sizes[last] += len;
        }
        Some(bundles)
    }
}

fn bindings_of(regions: &[Region], page: usize) -> usize {
    let mut buffers: Vec<_> =
        regions.iter().flat_map(|it| it.window(page).0).map(std::ptr::from_ref).collect();
    buffers.sort_unstable();
    buffers.dedup();
    buffers.len()
}

/// The same bytes, in regions that do not meet.
fn merged<'a>(regions: &[Region<'a>]) -> Vec<Region<'a>> {
    let mut apart: Vec<Region> = Vec::new();
    for region in regions {
        let mut whole = region.clone();
        for other in apart.extract_if(.., |other| other.meets(region)) {
            whole.bytes =
                whole.bytes.start.min(other.bytes.start)..whole.bytes.end.max(other.bytes.end);
            whole.is_written |= other.is_written;
        }
        apart.push(whole);
    }
    apart
}
