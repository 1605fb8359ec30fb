//! Devices, their contexts, and each thread's stack of current contexts.

use std::cell::RefCell;
use std::collections::HashMap;
use std::thread::ThreadId;

use super::{Driver, Handle};
use crate::error::{Code, Result};

const MAX_CONTEXT_DEPTH: usize = 64;

thread_local! {
    /// It has no destructor, so that other thread-locals' destructors can still call the driver.
    static CURRENT: RefCell<([Handle; MAX_CONTEXT_DEPTH], usize)> =
        const { RefCell::new(([0; MAX_CONTEXT_DEPTH], 0)) };
}

/// The calling thread's current context, or null.
pub fn current() -> Handle {
    CURRENT.with_borrow(|(stack, depth)| stack[..*depth].last().copied().unwrap_or(0))
}

pub fn pop() -> Handle {
    let context = current();
    CURRENT.with_borrow_mut(|(_, depth)| *depth = depth.saturating_sub(1));
    context
}

pub struct Device {
    primary: Handle,
    primary_users: usize,
    pub default_pool: Handle,
    pub current_pool: Handle,
    /// Bytes allocated outside any pool.
    pub unpooled_bytes: usize,
    /// When each engine is next free, in virtual nanoseconds.
    pub engines: [u64; 3],
}

impl Device {
    pub(super) fn new(primary: Handle, pool: Handle) -> Self {
        Device {
            primary,
            primary_users: 0,
            default_pool: pool,
            current_pool: pool,
            unpooled_bytes: 0,
            engines: [0; 3],
        }
    }
}

pub struct Context {
    pub device: usize,
    pub legacy_stream: Handle,
    pub thread_streams: HashMap<ThreadId, Handle>,
    /// A kernel's fault, which every later call returns.
    pub fault: Option<Code>,
}

impl Driver {
    pub fn device(&mut self, ordinal: i32) -> Result<&mut Device> {
        Ok(self.devices.get_mut(ordinal as usize).ok_or(Code::InvalidDevice)?)
    }

    /// A context that is alive and has had no fault.
    pub fn context(&mut self, handle: Handle) -> Result<&mut Context> {
        match self.contexts.items.get_mut(&handle) {
            Some(Context { fault: Some(code), .. }) => Err((*code).into()),
            Some(context) => Ok(context),
            None if handle == 0 => {
                Err(Code::InvalidContext.because("the thread has no current context"))
            }
            None => Err(Code::InvalidContext
                .because(format!("{handle:#x} is no context, or a destroyed one"))),
        }
    }

    pub fn current_device(&mut self) -> Result<usize> {
        Ok(self.context(current())?.device)
    }

    pub fn can_link(&self, device: usize, peer: usize) -> bool {
        self.settings.peers && device != peer && device.max(peer) < self.devices.len()
    }

    /// Lets a device reach the memory of a peer's context or pool, and tells whether that is new.
    pub fn link(&mut self, device: usize, peer: usize, owner: Handle) -> Result<bool> {
        if !self.can_link(device, peer) {
            return Err(Code::InvalidDevice.because(format!("device {device} cannot reach {peer}")));
        }
        Ok(self.links.insert((device, owner)))
    }

    pub fn push_context(&mut self, context: Handle) -> Result {
        if context == 0 {
            return Err(Code::InvalidValue.into());
        }
        if !self.contexts.items.contains_key(&context) {
            self.context(context)?;
        }
        CURRENT.with_borrow_mut(|(stack, depth)| {
            let unbalanced = || Code::InvalidValue.because("contexts are pushed and never popped");
            *stack.get_mut(*depth).ok_or_else(unbalanced)? = context;
            *depth += 1;
            Ok(())
        })
    }

    pub fn create_context(&mut self, ordinal: i32) -> Result<Handle> {
        self.device(ordinal)?;
        let handle = self.new_handle();
        self.start_context(handle, ordinal as usize);
        self.push_context(handle)?;
        Ok(handle)
    }

    fn start_context(&mut self, handle: Handle, device: usize) {
        let legacy_stream = self.create_stream(handle, true);
        let context =
            Context { device, legacy_stream, thread_streams: HashMap::new(), fault: None };
        self.contexts.items.insert(handle, context);
    }

    pub fn retain_primary(&mut self, ordinal: i32) -> Result<Handle> {
        let device = self.device(ordinal)?;
        device.primary_users += 1;
        let handle = device.primary;
        if device.primary_users == 1 {
            self.start_context(handle, ordinal as usize);
        }
        Ok(handle)
    }

    pub fn release_primary(&mut self, ordinal: i32) -> Result {
        let device = self.device(ordinal)?;
        let unbalanced = || Code::InvalidContext.because("the primary context is not retained");
        device.primary_users = device.primary_users.checked_sub(1).ok_or_else(unbalanced)?;
        let handle = device.primary;
        if device.primary_users == 0 { self.destroy_context(handle) } else { Ok(()) }
    }

    /// Destroys all that the context owns. Memory from a pool belongs to the device, and stays.
    pub fn destroy_context(&mut self, handle: Handle) -> Result {
        self.contexts.get(handle)?;
        self.host.observe(&self.context_clock(handle));
        self.contexts.remove(handle)?;
        self.streams.items.retain(|_, stream| stream.context != handle);
        self.events.items.retain(|_, event| event.context != handle);
        self.modules.items.retain(|_, module| module.context != handle);
        self.functions.items.retain(|_, function| function.context != handle);
        for address in self.heap.owned_by(handle) {
            self.release(address);
        }
        Ok(())
    }
}
