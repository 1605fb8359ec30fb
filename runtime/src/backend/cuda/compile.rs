//! From source to a function on the GPU, compiling each source once.

use super::disk_cache::DiskCache;
use super::driver::{Context, Function, Module};
use super::lock;
use super::nvrtc::{Nvrtc, c_string};
use crate::Result;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use tensor_fn_kernels::gpu::Code;

/// What a function is compiled from.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Source {
    Generated(Code),
    Fixed { text: &'static str, entry: &'static str },
}

/// Locked while its source compiles, so that other threads wait for that source only.
type Slot = Arc<Mutex<Option<(Module, Function)>>>;

/// The functions of one context.
pub struct Compiler {
    context: Context,
    nvrtc: Nvrtc,
    disk: Option<DiskCache>,
    loaded: Mutex<HashMap<Source, Slot>>,
}

impl Compiler {
    pub fn new(context: Context, nvrtc: Nvrtc) -> Self {
        Self { context, nvrtc, disk: DiskCache::from_environment(), loaded: Mutex::default() }
    }

    pub fn function(&self, source: &Source) -> Result<Function> {
        let mut loaded = lock(&self.loaded);
        let known = loaded.get(source).cloned();
        let slot = known.unwrap_or_else(|| loaded.entry(source.clone()).or_default().clone());
        drop(loaded);

        let mut slot = lock(&slot);
        if let Some((_, function)) = *slot {
            return Ok(function);
        }
        let (text, entry) = match source {
            Source::Generated(code) => (code.source(), code.entry()),
            Source::Fixed { text, entry } => (text.to_string(), entry.to_string()),
        };
        let _current = self.context.bind()?;
        let module = self.module(&text, &entry)?;
        let function = module.function(&c_string(&entry)).inspect_err(|_| module.unload())?;
        *slot = Some((module, function));
        Ok(function)
    }

    fn module(&self, text: &str, entry: &str) -> Result<Module> {
        let key = format!("{}\n{text}", self.nvrtc.identity());
        let cached = self.disk.as_ref().and_then(|disk| disk.get(&key));
        // SAFETY: the checksum shows that this is what NVRTC wrote.
        if let Some(Ok(module)) = cached.map(|cubin| unsafe { Module::load(&cubin) }) {
            return Ok(module);
        }
        log::debug!("compiling the kernel {entry}");
        let cubin = self.nvrtc.compile(text)?;
        if let Some(disk) = &self.disk {
            disk.put(&key, &cubin);
        }
        // SAFETY: NVRTC has just written it.
        unsafe { Module::load(&cubin) }
    }

    /// No kernel may be running, and the context must be current.
    pub fn unload(&mut self) {
        for (_, slot) in lock(&self.loaded).drain() {
            lock(&slot).take().into_iter().for_each(|(module, _)| module.unload());
        }
    }
}
