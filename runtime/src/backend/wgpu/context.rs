//! One open device, and the first fault that it has had.

use super::adapter::{self, Limits};
use super::pipelines::Pipelines;
use super::pool::Pool;
use super::queue::Batch;
use super::receipt::Receipt;
use crate::{Error, ErrorKind, Result};
use std::panic::{AssertUnwindSafe, RefUnwindSafe, UnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, OnceLock};

pub struct Context {
    pub ordinal: usize,
    pub name: String,
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub limits: Limits,
    /// Whether shaders compute in the adapter's own `f64`.
    pub has_f64: bool,
    /// If the driver ends long loops early: a word that shaders set when it has.
    pub overrun: Option<wgpu::Buffer>,
    /// If the driver does not report work that it has dropped.
    pub receipt: Option<Receipt>,
    pub pipelines: Pipelines,
    pub pool: Pool,
    pub batch: Mutex<Batch>,
    fault: Arc<OnceLock<String>>,
}

// wgpu guards its own state, and ours is behind locks.
impl RefUnwindSafe for Context {}
impl UnwindSafe for Context {}

impl Context {
    pub fn open(ordinal: usize) -> Result<Self> {
        let adapter = adapter::find(ordinal)?;
        let (device, queue, limits) = adapter::open(&adapter)?;
        let fault = Arc::new(OnceLock::new());
        let (on_error, on_loss) = (fault.clone(), fault.clone());
        device.on_uncaptured_error(Arc::new(move |error| {
            _ = on_error.set(format!("has failed: {error}"))
        }));
        device.set_device_lost_callback(move |reason, message| {
            _ = on_loss.set(format!("is lost ({reason:?}) {message}").trim_end().into());
        });
        let mut context = Self {
            ordinal,
            name: adapter::name(&adapter),
            has_f64: device.features().contains(adapter::DOUBLES),
            device,
            queue,
            limits,
            overrun: None,
            receipt: None,
            pipelines: Pipelines::default(),
            pool: Pool::new(adapter::capacity(&adapter)),
            batch: Mutex::default(),
            fault,
        };
        if adapter.get_info().device_type == wgpu::DeviceType::Cpu {
            context.watch_loops()?;
        }
        if adapter.get_info().backend == wgpu::Backend::Metal {
            context.ask_for_receipts()?;
        }
        Ok(context)
    }

    /// After a fault nothing on the device can be trusted, so every later call gives that error.
    pub fn check(&self) -> Result<()> {
        let Some(fault) = self.fault.get() else { return Ok(()) };
        Err(Error::new(ErrorKind::Driver, format!("wgpu:{} {fault}", self.ordinal)))
    }

    /// Notes a fault, unless there has been one, and gives the first.
    pub fn fail(&self, why: impl std::fmt::Display) -> Error {
        _ = self.fault.set(format!("has failed: {why}"));
        self.check().expect_err("it has a fault")
    }

    /// Gives what `work` makes, or the error of this kind that wgpu has met in it.
    pub fn catching<T>(
        &self,
        kind: wgpu::ErrorFilter,
        work: impl FnOnce() -> T,
    ) -> std::result::Result<T, wgpu::Error> {
        let scope = self.device.push_error_scope(kind);
        let made = work();
        pollster::block_on(scope.pop()).map_or(Ok(made), Err)
    }

    pub fn poll(&self, how: wgpu::PollType) -> Result<()> {
        // wgpu panics if the device is lost during the wait.
        match catch_unwind(AssertUnwindSafe(|| self.device.poll(how))) {
            Ok(Ok(_)) => self.check(),
            Ok(Err(error)) => Err(self.fail(error)),
            Err(_) => Err(self.fail("the driver could not wait for it")),
        }
    }

    pub fn wait_for(&self, submission: wgpu::SubmissionIndex) -> Result<()> {
        self.check()?;
        self.poll(wgpu::PollType::Wait { submission_index: Some(submission), timeout: None })
    }

    pub fn synchronize(&self) -> Result<()> {
        match &self.receipt {
            Some(receipt) => self.receive(self.fetch(&receipt.word, 0..Receipt::BYTES)?, |_| ()),
            None => self.wait_for(self.flush()?),
        }
    }
}
