//! Page-locked host memory, which the GPU copies to and from while it computes.

use super::order::{Lane, Uses};
use super::{Cuda, CudaMemory, driver, lock};
use crate::backend::{DeviceMemory, Staging};
use crate::{Error, ErrorKind, Result};
use std::mem::ManuallyDrop;
use std::sync::Mutex;

/// Copies of ordinary host memory go through pinned blocks of at most this size.
pub const PIECE: usize = 4 << 20;
/// The smallest block, so that few sizes serve all small copies.
const SMALLEST: usize = 64 << 10;
/// With this many blocks idle or in flight, a copy waits for one instead of pinning more.
const BLOCKS: usize = 16;

struct Block {
    start: *mut u8,
    len: usize,
    uses: Uses,
}

// SAFETY: a block owns its bytes, and hands them out only through `&mut`.
unsafe impl Send for Block {}
// SAFETY: as above.
unsafe impl Sync for Block {}

/// The blocks that are kept between copies, oldest first. Pinning is slow.
#[derive(Default)]
pub struct IdleBlocks(Mutex<Vec<Block>>);

impl IdleBlocks {
    /// Frees every block. No copy may be in flight, and the context must be current.
    pub fn free(&mut self) {
        for block in lock(&self.0).drain(..) {
            // SAFETY: the block is pinned memory that no copy uses.
            unsafe { driver::free_pinned(block.start) };
        }
    }
}

/// Pinned bytes, which start out as zeros or as an earlier copy left them.
pub(crate) struct PinnedMemory {
    cuda: Cuda,
    block: ManuallyDrop<Block>,
    owner: Owner,
}

/// Who frees the block.
#[derive(PartialEq)]
enum Owner {
    This,
    Context,
    /// The memory that this is a part of.
    Whole,
}

impl PinnedMemory {
    /// Pins new memory, which is freed on drop.
    pub fn allocate(cuda: &Cuda, bytes: usize) -> Result<Self> {
        let _current = cuda.context.raw.bind()?;
        let len = bytes.max(1);
        let start = driver::allocate_pinned(len).map_err(|error| match error.kind() {
            ErrorKind::Allocation => Error::new(
                ErrorKind::Allocation,
                format!("cannot pin {bytes} bytes of host memory for {cuda}: free some memory"),
            ),
            _ => error,
        })?;
        // SAFETY: the driver has just allocated `len` bytes there.
        unsafe { start.write_bytes(0, len) };
        let block = ManuallyDrop::new(Block { start, len, uses: Uses::default() });
        Ok(Self { cuda: cuda.clone(), block, owner: Owner::This })
    }

    /// Borrows a block of at least `bytes`, at most [`PIECE`], from those that the context keeps.
    pub(super) fn staging(cuda: &Cuda, bytes: usize) -> Result<Self> {
        let context = &cuda.context;
        let mut kept = lock(&context.staging.0);
        let fits = |block: &Block| block.len >= bytes;
        let idle = kept.iter().position(|b| fits(b) && context.has_passed(&b.uses.marks()));
        let reused = idle.or_else(|| kept.iter().position(fits).filter(|_| kept.len() >= BLOCKS));
        if let Some(index) = reused {
            let block = ManuallyDrop::new(kept.remove(index));
            return Ok(Self { cuda: cuda.clone(), block, owner: Owner::Context });
        }
        drop(kept);
        let mut pinned = Self::allocate(cuda, bytes.next_power_of_two().max(SMALLEST))?;
        pinned.owner = Owner::Context;
        Ok(pinned)
    }
}

impl Staging for PinnedMemory {
    /// Dropping the part waits for its copies.
    unsafe fn part(&self, offset: usize, len: usize) -> Box<dyn Staging> {
        assert!(offset + len <= self.block.len);
        let (start, uses) = (self.block.start.wrapping_add(offset), self.block.uses.inherited());
        let block = ManuallyDrop::new(Block { start, len, uses });
        Box::new(Self { cuda: self.cuda.clone(), block, owner: Owner::Whole })
    }

    fn len(&self) -> usize {
        self.block.len
    }

    fn bytes(&mut self) -> Result<&mut [u8]> {
        self.cuda.context.wait(&self.block.uses.marks())?;
        // SAFETY: the block is initialised and idle, and queueing a copy needs `&mut self`.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.block.start, self.block.len) })
    }

    fn send(&mut self, target: &dyn DeviceMemory, offset: usize, bytes: usize) -> Result<()> {
        let target = CudaMemory::of(target);
        assert!(bytes <= self.block.len && self.cuda == *target.cuda());
        let (to, from) = (target.address_of(offset, bytes), self.block.start);
        let (reads, writes) = ([&self.block.uses], [target.uses()]);
        let lane = self.cuda.lane(Lane::UPLOAD);
        // SAFETY: both ranges were checked, and the noted uses keep them from being touched.
        let upload = |stream: driver::Stream| unsafe { stream.upload(to, from, bytes) };
        self.cuda.context.enter()?.queue_copy(lane, &reads, &writes, upload).map(drop)
    }

    fn fetch(&mut self, source: &dyn DeviceMemory, offset: usize, bytes: usize) -> Result<()> {
        let source = CudaMemory::of(source);
        assert!(bytes <= self.block.len && self.cuda == *source.cuda());
        let (to, from) = (self.block.start, source.address_of(offset, bytes));
        let (reads, writes) = ([source.uses()], [&self.block.uses]);
        let lane = self.cuda.lane(Lane::DOWNLOAD);
        // SAFETY: as in `send`.
        let download = |stream: driver::Stream| unsafe { stream.download(to, from, bytes) };
        self.cuda.context.enter()?.queue_copy(lane, &reads, &writes, download).map(drop)
    }
}

impl Drop for PinnedMemory {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let block = unsafe { ManuallyDrop::take(&mut self.block) };
        let context = &self.cuda.context;
        if self.owner == Owner::Context {
            return lock(&context.staging.0).push(block);
        }
        let is_idle = context.wait(&block.uses.marks()).is_ok();
        if is_idle
            && self.owner == Owner::This
            && let Ok(_current) = context.raw.bind()
        {
            // SAFETY: the last copy has ended.
            unsafe { driver::free_pinned(block.start) };
        }
    }
}
