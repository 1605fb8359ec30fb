//! Memory on a GPU.

use super::order::{Lane, Uses};
use super::pinned::PIECE;
use super::{Cuda, PinnedMemory, driver};
use crate::backend::{Device, DeviceMemory, Handle, Staging};
use crate::{Error, ErrorKind, Result};
use std::any::Any;
use std::mem::MaybeUninit;
use std::sync::Arc;

/// Bytes on a GPU. Work on them happens in the order in which it was queued, from whichever thread
/// and on whichever stream, and they are freed after the last of it.
pub(crate) struct CudaMemory {
    cuda: Cuda,
    address: u64,
    len: usize,
    owner: Owner,
    uses: Uses,
}

/// Who frees the memory.
enum Owner {
    This,
    /// The memory that this is a part of.
    Whole,
    Other,
}

impl CudaMemory {
    pub fn of(memory: &dyn DeviceMemory) -> &Self {
        (memory as &dyn Any).downcast_ref().expect("a device is given only its own memory")
    }

    /// Allocates `bytes` with unspecified contents.
    pub fn allocate(cuda: &Cuda, bytes: usize) -> Result<Self> {
        Self::allocate_on(cuda, cuda.home, bytes)
    }

    /// Allocates `bytes` of zeros.
    pub fn zeroed(cuda: &Cuda, bytes: usize) -> Result<Self> {
        let memory = Self::allocate(cuda, bytes)?;
        if bytes > 0 {
            cuda.context.enter()?.queue(cuda.home, &[], &[&memory.uses], |stream| {
                // SAFETY: the range is the new allocation.
                unsafe { stream.zero(memory.address, bytes) }
            })?;
        }
        Ok(memory)
    }

    /// Starts to upload `source` into new memory, without waiting for any kernel.
    pub fn from_host(cuda: &Cuda, source: &[u8]) -> Result<Self> {
        let memory = Self::allocate_on(cuda, cuda.lane(Lane::UPLOAD), source.len())?;
        memory.upload(0, source)?;
        Ok(memory)
    }

    /// Wraps memory that the application owns, and uses on `cuda`'s stream.
    ///
    /// # Safety
    /// The range stays allocated on that GPU until the stream has passed all work queued on it.
    pub unsafe fn foreign(cuda: &Cuda, address: u64, bytes: usize) -> Self {
        let uses = Uses::default();
        uses.share_on(cuda.home);
        Self { cuda: cuda.clone(), address, len: bytes, owner: Owner::Other, uses }
    }

    fn allocate_on(cuda: &Cuda, lane: Lane, len: usize) -> Result<Self> {
        let context = &cuda.context;
        let attempt = || {
            let mut streams = context.enter()?;
            let address = driver::allocate(context.pool, streams.stream(lane), len)?;
            let mark = streams.now(lane);
            if lane.is_adopted() {
                streams.event(mark)?;
            }
            Ok((address, Uses::allocated_at(mark)))
        };
        let is_full = |error: &Error| error.kind() == ErrorKind::Allocation;
        let (address, uses) = match len {
            0 => (0, Uses::default()),
            _ if len > isize::MAX as usize => return Err(out_of_memory(cuda, len)),
            // What the pool holds in other sizes, or for other streams, may make room.
            _ => match attempt() {
                Err(error) if is_full(&error) => context.trim(cuda.home).and_then(|()| attempt()),
                first => first,
            }
            .map_err(|error| if is_full(&error) { out_of_memory(cuda, len) } else { error })?,
        };
        let owner = if len > 0 { Owner::This } else { Owner::Other };
        Ok(Self { cuda: cuda.clone(), address, len, owner, uses })
    }

    /// The GPU that it is on.
    pub fn cuda(&self) -> &Cuda {
        &self.cuda
    }

    /// Its size in bytes.
    pub fn len(&self) -> usize {
        self.len
    }

    /// The address, for the application. From now on, work on this memory keeps its order with the
    /// application's work on the handle's stream.
    pub fn expose(&self) -> Result<u64> {
        let mut streams = self.cuda.context.enter()?;
        self.uses.marks().into_iter().try_for_each(|mark| streams.follow(self.cuda.home, mark))?;
        self.uses.share_on(self.cuda.home);
        Ok(self.address)
    }

    /// Starts to copy `source` to `offset`. `source` has been read when this returns.
    pub fn upload(&self, offset: usize, source: &[u8]) -> Result<()> {
        for (index, piece) in source.chunks(PIECE).enumerate() {
            let mut pinned = PinnedMemory::staging(&self.cuda, piece.len())?;
            pinned.bytes()?[..piece.len()].copy_from_slice(piece);
            pinned.send(self, offset + index * PIECE, piece.len())?;
        }
        Ok(())
    }

    pub(super) fn uses(&self) -> &Uses {
        &self.uses
    }

    /// The address of a range, which must be inside.
    pub(super) fn address_of(&self, offset: usize, bytes: usize) -> u64 {
        assert!(offset.checked_add(bytes).is_some_and(|end| end <= self.len), "copy out of range");
        self.address + offset as u64
    }

    fn free(&self) -> Result<()> {
        let (context, home) = (&self.cuda.context, self.cuda.home);
        let mut streams = context.enter()?;
        self.uses.marks().into_iter().try_for_each(|mark| streams.follow(home, mark))?;
        // SAFETY: the memory is ours, and the stream now follows its every use.
        unsafe { driver::free(context.pool, streams.stream(home), self.address) }
    }
}

impl DeviceMemory for CudaMemory {
    fn device(&self) -> Device {
        self.cuda.clone().into()
    }

    fn address(&self) -> u64 {
        self.address
    }

    fn download(&self, offset: usize, target: &mut [MaybeUninit<u8>]) -> Result<()> {
        let deliver = |(mut pinned, piece): (PinnedMemory, &mut [MaybeUninit<u8>])| {
            let (from, len) = (pinned.bytes()?.as_ptr(), piece.len());
            // SAFETY: `fetch` checked that the pinned block holds `len` bytes.
            unsafe { piece.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(from, len) };
            Ok(())
        };
        // One piece crosses the bus while the one before it is copied out.
        let mut in_flight = None;
        for (index, piece) in target.chunks_mut(PIECE).enumerate() {
            let mut pinned = PinnedMemory::staging(&self.cuda, piece.len())?;
            pinned.fetch(self, offset + index * PIECE, piece.len())?;
            in_flight.replace((pinned, piece)).map_or(Ok(()), deliver)?;
        }
        in_flight.map_or(Ok(()), deliver)
    }

    fn copy_from(&self, to: usize, source: &Handle, from: usize, bytes: usize) -> Result<()> {
        let source = Self::of(&**source);
        assert!(self.cuda == source.cuda, "a copy between GPUs goes through the host");
        let (to, from) = (self.address_of(to, bytes), source.address_of(from, bytes));
        if bytes == 0 {
            return Ok(());
        }
        self.cuda.context.enter()?.queue(self.cuda.home, &[&source.uses], &[&self.uses], |stream| {
            // SAFETY: both ranges were checked, and the noted uses keep them allocated.
            unsafe { stream.copy(to, from, bytes) }
        })
    }

    fn wait(&self) -> Result<()> {
        self.cuda.context.wait(&self.uses.marks())
    }

    /// Dropping the part waits for its work.
    unsafe fn part(&self, offset: usize, len: usize) -> Handle {
        let (address, uses) = (self.address_of(offset, len), self.uses.inherited());
        Arc::new(Self { cuda: self.cuda.clone(), address, len, owner: Owner::Whole, uses })
    }
}

impl Drop for CudaMemory {
    fn drop(&mut self) {
        let released = match self.owner {
            Owner::This => self.free(),
            Owner::Whole => self.wait(),
            Owner::Other => Ok(()),
        };
        if let Err(error) = released {
            log::warn!("{} bytes on {} were not freed: {error}", self.len, self.cuda);
        }
    }
}

fn out_of_memory(cuda: &Cuda, bytes: usize) -> Error {
    let free = cuda.free_memory().map_or(String::new(), |free| format!(", which has {free} free"));
    let message = format!(
        "cannot allocate {bytes} bytes on {cuda}{free}: drop some tensors, or keep the data on the \
         host and run the formula in an `Executor`, which streams it in chunks"
    );
    Error::new(ErrorKind::Allocation, message)
}
