//! The driver's state.
//!
//! Work is done at once, when it is enqueued. What a real GPU could have done in another order is
//! found afterwards, by vector clocks.

mod clock;
pub mod context;
pub mod copy;
pub mod heap;
pub mod host;
mod memory;
pub mod module;
mod stream;

use std::collections::{BTreeMap, HashSet};

use crate::counters::Counters;
use crate::error::{Code, Result};
use crate::machine::shuffle::Shuffler;
use crate::settings::Settings;

/// Stands for a context, stream, event, pool, module or function. None is used twice.
pub type Handle = usize;

pub struct Driver {
    pub settings: Settings,
    pub counters: Counters,
    pub is_initialised: bool,
    /// Allocations fail beyond this many bytes, though `cuMemGetInfo` promises more.
    pub hidden_cap: usize,
    pub heap: heap::Heap,
    pub host: host::Host,
    pub pools: Table<memory::Pool>,
    pub functions: Table<module::Function>,
    devices: Vec<context::Device>,
    contexts: Table<context::Context>,
    streams: Table<stream::Stream>,
    events: Table<stream::Event>,
    modules: Table<module::Module>,
    /// Each device, with the contexts and pools of others whose memory it may reach.
    links: HashSet<(usize, Handle)>,
    last_handle: Handle,
    /// When the counters were reset, in virtual nanoseconds.
    epoch: u64,
    kernel_streams: HashSet<Handle>,
    shuffler: Shuffler,
}

impl Driver {
    pub fn new(settings: Settings) -> Self {
        let mut driver = Driver {
            counters: Counters::default(),
            is_initialised: false,
            hidden_cap: usize::MAX,
            heap: heap::Heap::default(),
            host: host::Host::default(),
            pools: Table::new("memory pool"),
            functions: Table::new("function"),
            devices: Vec::new(),
            contexts: Table::new("context"),
            streams: Table::new("stream"),
            events: Table::new("event"),
            modules: Table::new("module"),
            links: HashSet::new(),
            last_handle: 0x1000,
            epoch: 0,
            kernel_streams: HashSet::new(),
            shuffler: Shuffler(settings.seed),
            settings,
        };
        for device in 0..driver.settings.devices {
            let (primary, pool) = (driver.new_handle(), driver.create_pool(device));
            driver.devices.push(context::Device::new(primary, pool));
        }
        driver
    }

    fn new_handle(&mut self) -> Handle {
        self.last_handle += 16;
        self.last_handle
    }

    /// Starts the counts and the timeline afresh. The peaks start from what is allocated now.
    pub fn reset_counters(&mut self) {
        let Counters { device_bytes, pinned_bytes, timeline, .. } = self.counters;
        self.epoch += timeline.total;
        self.host.clock.nanos = self.epoch;
        self.kernel_streams.clear();
        self.counters = Counters {
            device_bytes,
            peak_device_bytes: device_bytes,
            pinned_bytes,
            peak_pinned_bytes: pinned_bytes,
            ..Counters::default()
        };
    }
}

/// The live objects of one kind.
pub struct Table<T> {
    kind: &'static str,
    items: BTreeMap<Handle, T>,
}

impl<T> Table<T> {
    fn new(kind: &'static str) -> Self {
        Table { kind, items: BTreeMap::new() }
    }

    pub fn get(&mut self, handle: Handle) -> Result<&mut T> {
        let kind = self.kind;
        self.items.get_mut(&handle).ok_or_else(|| {
            Code::InvalidHandle.because(format!("{handle:#x} is no {kind}, or a destroyed one"))
        })
    }

    pub fn remove(&mut self, handle: Handle) -> Result<T> {
        self.get(handle)?;
        Ok(self.items.remove(&handle).expect("it was just found"))
    }
}
