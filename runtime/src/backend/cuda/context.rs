//! What all handles to one CUDA context share.

use super::compile::Compiler;
use super::cublas::Cublas;
use super::driver::{self, Card, Current, Event, Pool, Stream};
use super::lock;
use super::nvrtc::Nvrtc;
use super::order::{Lane, Mark, Streams};
use super::pinned::IdleBlocks;
use super::spare::SpareBlocks;
use crate::Result;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, Weak};

static PRIMARY: Mutex<Vec<Arc<Context>>> = Mutex::new(Vec::new());
static LIVE: Mutex<Vec<(driver::Context, Weak<Context>)>> = Mutex::new(Vec::new());

pub struct Context {
    /// No later context has it, though one may have this one's address or handle.
    pub id: u64,
    pub raw: driver::Context,
    pub card: Card,
    pub pool: Option<Pool>,
    pub staging: IdleBlocks,
    pub spare: Mutex<SpareBlocks>,
    pub compiler: Compiler,
    pub allows_tf32: AtomicBool,
    /// The ids of the contexts whose memory it has been set up to reach.
    pub peers: Mutex<Vec<u64>>,
    cublas: OnceLock<Option<Cublas>>,
    streams: Mutex<Streams>,
}

/// The right to queue work: the streams, locked, with the context current. Reads wait for the GPU
/// without it, so that they do not hold up another thread's work.
pub struct Entered<'a> {
    streams: MutexGuard<'a, Streams>,
    _current: Current,
}

impl Context {
    /// The state for a GPU's primary context.
    pub fn primary(ordinal: usize) -> Result<Arc<Self>> {
        if let Some(context) = lock(&PRIMARY).iter().find(|known| known.card.ordinal == ordinal) {
            return Ok(context.clone());
        }
        driver::load()?;
        Self::shared(driver::Context::primary(ordinal)?)
    }

    /// The state for `raw`. That of a primary context lasts for the process, with its compiled
    /// kernels. Any other ends with its last handle, since the application may then destroy it.
    pub fn shared(raw: driver::Context) -> Result<Arc<Self>> {
        let mut live = lock(&LIVE);
        live.retain(|(_, context)| context.strong_count() > 0);
        let known = live.iter().find(|(other, _)| *other == raw);
        if let Some(context) = known.and_then(|(_, context)| context.upgrade()) {
            return Ok(context);
        }
        let context = Arc::new(Self::new(raw)?);
        live.push((raw, Arc::downgrade(&context)));
        if raw.retain_if_primary(context.card.ordinal) {
            lock(&PRIMARY).push(context.clone());
        }
        Ok(context)
    }

    fn new(raw: driver::Context) -> Result<Self> {
        static MADE: AtomicU64 = AtomicU64::new(0);
        driver::load()?;
        let _current = raw.bind()?;
        let card = Card::current()?;
        let compiler = Compiler::new(raw, Nvrtc::load(&card)?);
        // A virtual GPU may claim pools and refuse to create one. Plain allocation then serves.
        let pool = card.has_pools.then(|| Pool::new(card.ordinal).ok()).flatten();
        let context = Self {
            id: MADE.fetch_add(1, Ordering::Relaxed),
            spare: Mutex::new(SpareBlocks::new(card.memory_bytes)),
            raw,
            card,
            pool,
            compiler,
            staging: IdleBlocks::default(),
            allows_tf32: AtomicBool::new(false),
            peers: Mutex::default(),
            cublas: OnceLock::new(),
            streams: Mutex::default(),
        };
        lock(&context.streams).create_own()?;
        Ok(context)
    }

    /// Loaded at the first matrix product, since that takes long.
    pub fn cublas(&self) -> Option<&Cublas> {
        self.cublas.get_or_init(|| Cublas::load(&self.card)).as_ref()
    }

    pub fn enter(&self) -> Result<Entered<'_>> {
        Ok(Entered { _current: self.raw.bind()?, streams: lock(&self.streams) })
    }

    pub fn stream(&self, lane: Lane) -> Stream {
        lock(&self.streams).stream(lane)
    }

    /// Blocks the thread until the GPU has passed these points.
    pub fn wait(&self, marks: &[Mark]) -> Result<()> {
        for &mark in marks {
            if !lock(&self.streams).has_passed(mark) {
                let _current = self.raw.bind()?;
                let event = lock(&self.streams).event(mark)?;
                event.synchronize()?;
                lock(&self.streams).note_passed(mark);
            }
        }
        Ok(())
    }

    pub fn has_passed(&self, marks: &[Mark]) -> bool {
        let Ok(mut streams) = self.enter() else { return false };
        marks.iter().all(|&mark| {
            if !streams.has_passed(mark) && streams.event(mark).is_ok_and(Event::has_happened) {
                streams.note_passed(mark);
            }
            streams.has_passed(mark)
        })
    }

    pub fn synchronize(&self, home: Lane) -> Result<()> {
        let ends = lock(&self.streams).ends(home);
        self.wait(&ends)
    }

    pub fn free_memory(&self) -> Result<usize> {
        let _current = self.raw.bind()?;
        let idle = lock(&self.spare).bytes() + self.pool.map_or(Ok(0), Pool::idle_bytes)?;
        Ok(driver::free_bytes()? + idle)
    }

    /// Gives all idle memory back, once every queued free has happened.
    pub fn trim(&self, home: Lane) -> Result<()> {
        self.free_spare_blocks(home)?;
        self.synchronize(home)?;
        let _current = self.raw.bind()?;
        self.pool.map_or(Ok(()), Pool::trim)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let Ok(_current) = self.raw.bind() else { return };
        if self.free_spare_blocks(Lane::MAIN).and_then(|()| self.synchronize(Lane::MAIN)).is_ok() {
            self.staging.free();
            self.compiler.unload();
            self.cublas.get().into_iter().flatten().for_each(Cublas::destroy);
        }
        lock(&self.streams).destroy();
        self.pool.into_iter().for_each(Pool::destroy);
    }
}

impl Deref for Entered<'_> {
    type Target = Streams;

    fn deref(&self) -> &Streams {
        &self.streams
    }
}

impl DerefMut for Entered<'_> {
    fn deref_mut(&mut self) -> &mut Streams {
        &mut self.streams
    }
}
