//! Memory on a GPU. What is larger than a binding lies in several buffers, its *pages*.

use super::Wgpu;
use super::pool::STORAGE;
use super::queue::Command;
use crate::backend::{Device, DeviceMemory, Handle};
use crate::{ErrorKind, Result};
use smallvec::SmallVec;
use std::any::Any;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;

/// Kernels move aligned packs of this many bytes whole, so every allocation is a multiple.
pub const ALIGNMENT: usize = 16;

/// An allocation. Addresses count from its first byte.
pub struct Pages {
    pub gpu: Wgpu,
    pub buffers: SmallVec<[wgpu::Buffer; 1]>,
    /// A multiple of [`ALIGNMENT`], and never 0.
    pub len: usize,
}

// A buffer is only a handle, whose state wgpu guards.
impl std::panic::RefUnwindSafe for Pages {}

impl Pages {
    pub fn allocate(gpu: &Wgpu, bytes: usize) -> Result<Arc<Self>> {
        let context = &gpu.context;
        if !context.pool.has_room_for(bytes) {
            return Err(context.out_of_memory(bytes));
        }
        let (len, page) = (bytes.max(1).next_multiple_of(ALIGNMENT), context.limits.page);
        let mut pages = Self { gpu: gpu.clone(), buffers: SmallVec::new(), len };
        for start in (0..len).step_by(page) {
            match context.buffer(page.min(len - start), STORAGE) {
                Ok(buffer) => pages.buffers.push(buffer),
                Err(error) if error.kind() == ErrorKind::Allocation => {
                    drop(pages);
                    context.release_unused_memory()?;
                    return Err(context.out_of_memory(bytes));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(Arc::new(pages))
    }

    /// The parts of a range that each lie in one page: its buffer, and the range there.
    pub fn pieces(
        &self,
        range: Range<usize>,
    ) -> impl Iterator<Item = (&wgpu::Buffer, Range<usize>)> {
        assert!(range.end <= self.len, "copy out of range");
        let page = self.gpu.context.limits.page;
        let piece = move |at: usize| {
            (
                &self.buffers[at],
                range.start.saturating_sub(at * page)..page.min(range.end - at * page),
            )
        };
        (range.start / page..range.end.div_ceil(page)).map(piece).filter(|it| !it.1.is_empty())
    }

    /// The commands that copy whole words to `to` from a range of another allocation.
    pub fn copies(&self, mut to: usize, source: &Self, range: Range<usize>) -> Vec<Command> {
        let mut commands = Vec::new();
        for (from, range) in source.pieces(range) {
            let mut start = range.start;
            for (buffer, piece) in self.pieces(to..to + range.len()) {
                let (source, target) = ((from.clone(), start), (buffer.clone(), piece.start));
                commands.push(Command::Copy { source, target, bytes: piece.len() });
                start += piece.len();
            }
            to += range.len();
        }
        commands
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        self.buffers.drain(..).for_each(|buffer| self.gpu.context.pool.give_back(buffer));
    }
}

/// An allocation, or a part of one.
pub struct WgpuMemory {
    pub pages: Arc<Pages>,
    pub range: Range<usize>,
}

impl WgpuMemory {
    pub fn of(memory: &dyn DeviceMemory) -> &Self {
        (memory as &dyn Any).downcast_ref().expect("a device is given only its own memory")
    }

    /// The addresses of some of its bytes, which must be inside.
    pub fn addresses(&self, offset: usize, bytes: usize) -> Range<usize> {
        assert!(
            offset.checked_add(bytes).is_some_and(|end| end <= self.range.len()),
            "copy out of range"
        );
        self.range.start + offset..self.range.start + offset + bytes
    }
}

impl DeviceMemory for WgpuMemory {
    fn device(&self) -> Device {
        self.pages.gpu.clone().into()
    }

    fn address(&self) -> u64 {
        self.range.start as u64
    }

    fn download(&self, offset: usize, target: &mut [MaybeUninit<u8>]) -> Result<()> {
        self.pages.download(self.addresses(offset, target.len()).start, target)
    }

    fn copy_from(&self, to: usize, source: &Handle, from: usize, bytes: usize) -> Result<()> {
        let source = Self::of(&**source);
        assert!(self.pages.gpu == source.pages.gpu, "a copy between GPUs goes through the host");
        self.pages.copy_from(
            self.addresses(to, bytes).start,
            &source.pages,
            source.addresses(from, bytes),
        )
    }

    fn wait(&self) -> Result<()> {
        self.pages.gpu.synchronize()
    }

    unsafe fn part(&self, offset: usize, len: usize) -> Handle {
        Arc::new(Self { pages: self.pages.clone(), range: self.addresses(offset, len) })
    }
}
