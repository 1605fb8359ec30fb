//! What all handles to one CUDA context share.

use super::compile::Compiler;
use super::cublas::Cublas;
use super::driver::{self, Card, Current, Pool, Stream};
use super::lock;
use super::nvrtc::Nvrtc;
use super::order::{Lane, Mark, Streams};
use super::pinned::IdleBlocks;
use crate::Result;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, Weak};

static PRIMARY: Mutex<Vec<Arc<Context>>> = Mutex::new(Vec::new());
static LIVE: Mutex<Vec<(driver::Context, Weak<Context>)>> = Mutex::new(Vec::new());

pub struct Context {
    pub raw: driver::Context,
    pub card: Card,
    pub pool: Option<Pool>,
    pub staging: IdleBlocks,
    pub compiler: Compiler,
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
        driver::load()?;
        let _current = raw.bind()?;
        let card = Card::current()?;
        let compiler = Compiler::new(Nvrtc::load(&card)?);
        // A virtual GPU may claim pools and refuse to create one. Plain allocation then serves.
        let pool = card.has_pools.then(|| Pool::new(card.ordinal).ok()).flatten();
        let (staging, streams, cublas) = Default::default();
        let context = Self { raw, card, pool, staging, compiler, cublas, streams };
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
        let _current = self.raw.bind()?;
        marks.iter().try_for_each(|&mark| {
            let event = lock(&self.streams).event(mark)?;
            event.synchronize()
        })
    }

    pub fn has_passed(&self, marks: &[Mark]) -> bool {
        self.enter().is_ok_and(|mut streams| {
            marks.iter().all(|&mark| streams.event(mark).is_ok_and(driver::Event::has_happened))
        })
    }

    pub fn synchronize(&self, home: Lane) -> Result<()> {
        let ends = lock(&self.streams).ends(home);
        self.wait(&ends)
    }

    pub fn free_memory(&self) -> Result<usize> {
        let _current = self.raw.bind()?;
        Ok(driver::free_bytes()? + self.pool.map_or(Ok(0), Pool::idle_bytes)?)
    }

    /// Gives the pool's idle memory back, once every queued free has happened.
    pub fn trim(&self, home: Lane) -> Result<()> {
        self.synchronize(home)?;
        let _current = self.raw.bind()?;
        self.pool.map_or(Ok(()), Pool::trim)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let Ok(_current) = self.raw.bind() else { return };
        if self.synchronize(Lane::MAIN).is_ok() {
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
