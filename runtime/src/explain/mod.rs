//! Seeing what ran.

mod dot;
mod report;

pub use report::{KernelReport, Report};

use crate::backend::Device;
use crate::scope;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tensor_fn_kernels::kernel::{Buffer, Kernel};

/// Runs a closure, and records the formulas, methods and backward passes that it runs on this
/// thread.
///
/// To time each kernel, it waits for a GPU after each.
///
/// ```
/// use tensor_fn::prelude::*;
///
/// let x = tensor![1.0f32, 2.0, 3.0];
/// let (y, report) = explain(|| tensor_fn!(exp(x) * x + 1.0));
/// assert_eq!((y.len(), report.kernels().len()), (3, 1));
/// println!("{report}");
/// ```
pub fn explain<R>(work: impl FnOnce() -> R) -> (R, Report) {
    let recorder = Arc::new(Recorder {
        report: Mutex::new(Report::empty()),
        outer: scope::current().recorder,
    });
    let result = scope::with(|settings| settings.recorder = Some(recorder.clone()), work);
    let report = std::mem::replace(&mut *recorder.report(), Report::empty());
    (result, report)
}

/// Fills the report of one `explain`, and of each around it.
pub(crate) struct Recorder {
    report: Mutex<Report>,
    outer: Option<Arc<Self>>,
}

/// The totals of a report.
#[derive(Clone, Debug, Default)]
pub(crate) struct Counts {
    pub(crate) chunks: usize,
    pub(crate) bytes_uploaded: usize,
    pub(crate) bytes_downloaded: usize,
    pub(crate) bytes_read: usize,
    temporary_bytes: usize,
    peak_device_bytes: usize,
}

impl Counts {
    pub(crate) fn reach_temporary_bytes(&mut self, bytes: usize) {
        self.temporary_bytes = self.temporary_bytes.max(bytes);
    }

    pub(crate) fn reach_device_bytes(&mut self, bytes: usize) {
        self.peak_device_bytes = self.peak_device_bytes.max(bytes);
    }
}

/// Changes the totals of whichever `explain` calls this thread is in.
pub(crate) fn count(change: impl Fn(&mut Counts)) {
    if let Some(recorder) = scope::current().recorder {
        recorder.count(change);
    }
}

impl Recorder {
    fn report(&self) -> MutexGuard<'_, Report> {
        self.report.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn reports(&self) -> impl Iterator<Item = MutexGuard<'_, Report>> {
        std::iter::successors(Some(self), |inner| inner.outer.as_deref()).map(Self::report)
    }

    pub(crate) fn count(&self, change: impl Fn(&mut Counts)) {
        self.reports().for_each(|mut report| change(&mut report.counts));
    }

    /// Records one fused kernel, however many chunks it ran in.
    pub(crate) fn kernel(
        &self,
        kernel: &Kernel,
        buffers: Vec<Buffer>,
        device: &Device,
        time: Duration,
    ) {
        let entry =
            KernelReport { kernel: kernel.clone(), buffers, device: device.to_string(), time };
        self.reports().for_each(|mut report| report.kernels.push(entry.clone()));
    }
}
