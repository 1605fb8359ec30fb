//! Keeps buffers for reuse. One queue runs all work in order, so a buffer is free for new work as
//! soon as its last use has been queued.

use super::{Context, lock};
use crate::{Error, ErrorKind, Result};
use rustc_hash::FxHashMap;
use std::sync::Mutex;
use wgpu::BufferUsages;

/// Of kernels' memory.
pub const STORAGE: BufferUsages =
    BufferUsages::STORAGE.union(BufferUsages::COPY_SRC).union(BufferUsages::COPY_DST);
/// Of memory that the host reads.
pub const READBACK: BufferUsages = BufferUsages::MAP_READ.union(BufferUsages::COPY_DST);

/// Of memory that the host writes.
const UPLOAD: BufferUsages = BufferUsages::MAP_WRITE.union(BufferUsages::COPY_SRC);

/// Idle buffers give way to a new one while all take this much more than was ever in use at once.
const SLACK_BYTES: usize = 1 << 30;
const SMALLEST_BUFFER: usize = 256;

pub struct Pool {
    capacity: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    idle: FxHashMap<(u64, BufferUsages), Vec<wgpu::Buffer>>,
    idle_bytes: usize,
    used_bytes: usize,
    most_used_bytes: usize,
}

impl State {
    fn note_use(&mut self, size: usize) {
        self.used_bytes += size;
        self.most_used_bytes = self.most_used_bytes.max(self.used_bytes);
    }

    /// Drops the largest first, since small ones are the most often asked for.
    fn make_room_for(&mut self, size: usize, capacity: usize) {
        let used = self.used_bytes + size;
        let most = (self.most_used_bytes.max(used) + SLACK_BYTES).min(capacity);
        while used + self.idle_bytes > most {
            let held = self.idle.iter_mut().filter(|(_, buffers)| !buffers.is_empty());
            let Some((key, buffers)) = held.max_by_key(|(key, _)| key.0) else { return };
            buffers.pop();
            self.idle_bytes -= key.0 as usize;
        }
    }

    fn drop_idle(&mut self) {
        self.idle.clear();
        self.idle_bytes = 0;
    }
}

impl Pool {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, state: Mutex::default() }
    }

    /// Takes back a buffer that [`Context::buffer`] gave.
    pub fn give_back(&self, buffer: wgpu::Buffer) {
        let (mut state, size) = (lock(&self.state), buffer.size() as usize);
        state.used_bytes -= size;
        state.idle_bytes += size;
        state.idle.entry((buffer.size(), buffer.usage())).or_default().push(buffer);
    }

    pub fn has_room_for(&self, bytes: usize) -> bool {
        bytes <= self.capacity.saturating_sub(lock(&self.state).used_bytes)
    }
}

impl Context {
    /// A buffer of at least `bytes`, which are at most a page. Its contents are unspecified.
    pub fn buffer(&self, bytes: usize, usage: BufferUsages) -> Result<wgpu::Buffer> {
        self.check()?;
        // Eight sizes from one power of two to the next waste at most an eighth.
        let size =
            bytes.max(1).next_multiple_of((bytes.next_power_of_two() / 16).max(SMALLEST_BUFFER));
        let mut state = lock(&self.pool.state);
        if let Some(buffer) = state.idle.get_mut(&(size as u64, usage)).and_then(Vec::pop) {
            state.idle_bytes -= size;
            state.note_use(size);
            return Ok(buffer);
        }
        state.make_room_for(size, self.pool.capacity);
        drop(state);
        // Queued commands hold on to the buffers that they use.
        let buffer = self.create(size, usage).or_else(|_| {
            self.flush()?;
            self.create(size, usage)
        })?;
        lock(&self.pool.state).note_use(size);
        Ok(buffer)
    }

    /// A buffer to copy these whole words from. wgpu's own uploads would lose the device where
    /// memory runs out.
    pub fn staged(&self, bytes: &[u8]) -> Result<wgpu::Buffer> {
        let buffer = self.create(bytes.len(), UPLOAD)?;
        buffer.get_mapped_range_mut(..).map_err(|why| self.fail(why))?.copy_from_slice(bytes);
        buffer.unmap();
        Ok(buffer)
    }

    /// A buffer outside the pool. If there is no room, it gives up the idle ones and tries again.
    pub fn create(&self, size: usize, usage: BufferUsages) -> Result<wgpu::Buffer> {
        self.check()?;
        let settings = wgpu::BufferDescriptor {
            label: None,
            size: size as u64,
            usage,
            mapped_at_creation: usage == UPLOAD,
        };
        let create = || {
            self.catching(wgpu::ErrorFilter::OutOfMemory, || self.device.create_buffer(&settings))
        };
        let buffer = create().or_else(|_| {
            lock(&self.pool.state).drop_idle();
            self.poll(wgpu::PollType::wait_indefinitely())?;
            create().map_err(|_| self.out_of_memory(size))
        })?;
        self.check().map(|()| buffer)
    }

    pub fn release_unused_memory(&self) -> Result<()> {
        lock(&self.pool.state).drop_idle();
        self.synchronize()
    }

    pub fn out_of_memory(&self, bytes: usize) -> Error {
        let message = format!(
            "cannot allocate {bytes} bytes on wgpu:{}: drop some tensors, or keep the data on the \
             host and run the formula in an `Executor`, which streams it in chunks",
            self.ordinal
        );
        Error::new(ErrorKind::Allocation, message)
    }
}
