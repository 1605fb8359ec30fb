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

const MOST_IDLE_BYTES: usize = 1 << 30;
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
}

impl State {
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
        if state.idle_bytes + size > MOST_IDLE_BYTES {
            state.drop_idle();
        }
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
            (state.idle_bytes, state.used_bytes) =
                (state.idle_bytes - size, state.used_bytes + size);
            return Ok(buffer);
        }
        drop(state);
        let settings = wgpu::BufferDescriptor {
            label: None,
            size: size as u64,
            usage,
            mapped_at_creation: false,
        };
        let create = || {
            self.catching(wgpu::ErrorFilter::OutOfMemory, || self.device.create_buffer(&settings))
        };
        let buffer = match create() {
            Ok(buffer) => buffer,
            Err(_) => {
                self.release_unused_memory()?;
                create().map_err(|_| self.out_of_memory(bytes))?
            }
        };
        self.check()?;
        lock(&self.pool.state).used_bytes += size;
        Ok(buffer)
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
