//! Memory on a GPU.

use super::driver::Event;
use super::order::{Lane, Uses};
use super::pinned::PIECE;
use super::spare::{Block, Purpose};
use super::{Cuda, PinnedMemory, driver, lock};
use crate::backend::{Device, DeviceMemory, Handle, KnownIntegers, Staging};
use crate::{Error, ErrorKind, Result};
use std::any::Any;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

/// An upload up to this size, such as a formula's array, is likely to come again.
const LARGEST_CONSTANT: usize = 256;

/// Bytes on a GPU. Work on them happens in the order in which it was queued, from whichever thread
/// and on whichever stream, and they are freed or reused after the last of it.
pub(crate) struct CudaMemory {
    cuda: Cuda,
    address: u64,
    len: usize,
    owner: Owner,
    uses: Uses,
    /// Whether parts of it have been used, of which `uses` tells nothing.
    has_parts: AtomicBool,
    /// With the version that it holds for.
    integers: Mutex<Option<(u64, KnownIntegers)>>,
}

/// Who frees the memory.
enum Owner {
    /// It was allocated for kernels to write.
    This,
    /// It was allocated for an upload, whose bytes and version are here if it was small.
    Upload(Option<(u64, Box<[u8]>)>),
    /// The memory that this is a part of.
    Whole,
    Other,
}

impl CudaMemory {
    pub fn of(memory: &dyn DeviceMemory) -> &Self {
        (memory as &dyn Any).downcast_ref().expect("a device is given only its own memory")
    }

    fn new(cuda: &Cuda, Block { address, len, uses }: Block, owner: Owner) -> Self {
        let (has_parts, integers) = Default::default();
        Self { cuda: cuda.clone(), address, len, owner, uses, has_parts, integers }
    }

    /// Allocates `bytes` with unspecified contents.
    pub fn allocate(cuda: &Cuda, bytes: usize) -> Result<Self> {
        let purpose = Purpose { home: cuda.home, len: bytes, contents: None };
        let spare = lock(&cuda.context.spare).take(&purpose);
        let block = spare.map_or_else(|| new_block(cuda, cuda.home, bytes), Ok)?;
        Ok(Self::new(cuda, block, Owner::This))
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
        let contents = (source.len() <= LARGEST_CONSTANT).then(|| source.into());
        let purpose = Purpose { home: cuda.home, len: source.len(), contents };
        let twin = purpose.contents.as_ref().and_then(|_| lock(&cuda.context.spare).take(&purpose));
        let mut memory;
        if let Some(block) = twin {
            memory = Self::new(cuda, block, Owner::Upload(None));
        } else {
            let _current = cuda.context.raw.bind()?;
            let block = new_block(cuda, cuda.lane(Lane::UPLOAD), source.len())?;
            memory = Self::new(cuda, block, Owner::Upload(None));
            memory.upload(0, source)?;
        }
        memory.owner = Owner::Upload(memory.uses.version().zip(purpose.contents));
        Ok(memory)
    }

    /// Wraps memory that the application owns, and uses on `cuda`'s stream. After each use, `signal`
    /// is recorded there.
    ///
    /// # Safety
    /// The range stays allocated on that GPU until the stream has passed all work queued on it. The
    /// event is of that context, and is alive whenever work is queued.
    pub unsafe fn foreign(cuda: &Cuda, address: u64, len: usize, signal: Option<Event>) -> Self {
        Self::new(
            cuda,
            Block { address, len, uses: Uses::foreign(cuda.home, signal) },
            Owner::Other,
        )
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

    /// None if the memory may change unseen.
    fn version(&self) -> Option<u64> {
        self.uses.version().filter(|_| !self.has_parts.load(Ordering::Relaxed))
    }

    /// Keeps the block for a like request, or frees it.
    fn release(&mut self) -> Result<()> {
        let (version, home, len) = (self.version(), self.cuda.home, self.len);
        let contents = match std::mem::replace(&mut self.owner, Owner::Other) {
            Owner::This if version.is_some() => Some(None),
            Owner::Upload(Some((uploaded, bytes))) if version == Some(uploaded) => {
                Some(Some(bytes))
            }
            _ => None,
        };
        let context = &self.cuda.context;
        let block = Block { address: self.address, len, uses: std::mem::take(&mut self.uses) };
        if let Some(contents) = contents {
            lock(&context.spare).keep(Purpose { home, len, contents }, block);
            return Ok(());
        }
        lock(&context.spare).note_freed(len);
        context.free(home, block)
    }
}

/// Asks the driver for memory, in the order of `lane`.
fn new_block(cuda: &Cuda, lane: Lane, len: usize) -> Result<Block> {
    if len == 0 {
        return Ok(Block::default());
    } else if len > isize::MAX as usize {
        return Err(out_of_memory(cuda, len));
    }
    let context = &cuda.context;
    let _current = context.raw.bind()?;
    let excess = || lock(&context.spare).take_excess(len);
    std::iter::from_fn(excess).try_for_each(|block| context.free(cuda.home, block))?;
    let attempt = || {
        let mut streams = context.enter()?;
        let address = driver::allocate(context.pool, streams.stream(lane), len)?;
        Ok(Block { address, len, uses: Uses::allocated_at(streams.after_work(lane)) })
    };
    let is_full = |error: &Error| error.kind() == ErrorKind::Allocation;
    // What is held in other sizes, or for other streams, may make room. Only trimming waits.
    let mut block = attempt();
    if block.as_ref().is_err_and(is_full) {
        block = context.free_spare_blocks(cuda.home).and_then(|()| attempt());
    }
    if block.as_ref().is_err_and(is_full) {
        block = context.trim(cuda.home).and_then(|()| attempt());
    }
    let block =
        block.map_err(|error| if is_full(&error) { out_of_memory(cuda, len) } else { error })?;
    lock(&context.spare).note_allocated(len);
    Ok(block)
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
        let _current = self.cuda.context.raw.bind()?;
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
        let (to, from) = (self.address_of(to, bytes), source.address_of(from, bytes));
        if bytes == 0 {
            return Ok(());
        } else if self.cuda != source.cuda {
            // SAFETY: both ranges were checked.
            return unsafe { self.copy_from_peer(to, source, from, bytes) };
        }
        let mut streams = self.cuda.context.enter()?;
        // SAFETY: both ranges were checked, and the noted uses keep them allocated.
        let copy = |stream: driver::Stream| unsafe { stream.copy(to, from, bytes) };
        streams.queue(self.cuda.home, &[&source.uses], &[&self.uses], copy).map(drop)
    }

    fn wait(&self) -> Result<()> {
        self.cuda.context.wait(self.uses.last_write().as_slice())
    }

    fn known_integers(&self) -> Option<KnownIntegers> {
        let integers = lock(&self.integers).clone();
        integers.filter(|known| Some(known.0) == self.version()).map(|known| known.1)
    }

    fn note_integers(&self, bytes: usize, known: KnownIntegers) {
        if let Some(version) = self.version().filter(|_| bytes == self.len) {
            *lock(&self.integers) = Some((version, known));
        }
    }

    /// Dropping the part waits for its work.
    unsafe fn part(&self, offset: usize, len: usize) -> Handle {
        self.has_parts.store(true, Ordering::Relaxed);
        let (address, uses) = (self.address_of(offset, len), self.uses.inherited());
        Arc::new(Self::new(&self.cuda, Block { address, len, uses }, Owner::Whole))
    }
}

impl Drop for CudaMemory {
    fn drop(&mut self) {
        let released = match self.owner {
            Owner::This | Owner::Upload(_) if self.len > 0 => self.release(),
            Owner::Whole => self.cuda.context.wait(&self.uses.marks()),
            _ => Ok(()),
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
