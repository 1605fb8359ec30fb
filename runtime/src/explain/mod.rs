//! Seeing what ran.

mod dot;
mod report;

pub use report::{KernelReport, Report};

use crate::backend::Device;
use crate::{Result, scope};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::AddAssign;
use std::rc::Rc;
use std::time::{Duration, Instant};
use tensor_fn_kernels::kernel::{Buffer, Kernel};

thread_local! {
    static RECORDER: RefCell<Option<Rc<Recorder>>> = const { RefCell::new(None) };
}

/// Runs a closure, and records the formulas, methods and backward passes that it runs on this
/// thread.
///
/// They run as they would without it, except that it waits for a GPU around each kernel, to time it.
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
    let recorder =
        Rc::new(Recorder { report: Report::empty().into(), outer: scope::get(&RECORDER) });
    let result = scope::with(&RECORDER, Some(recorder.clone()), work);
    (result, recorder.report.replace(Report::empty()))
}

/// Fills the report of one `explain`, and of each around it.
struct Recorder {
    report: RefCell<Report>,
    outer: Option<Rc<Self>>,
}

/// The totals of a report.
#[derive(Clone, Debug, Default)]
pub(crate) struct Counts {
    /// For each device, by its name.
    chunks: BTreeMap<String, usize>,
    pub(crate) traffic: BytesMoved,
    /// To other ranks.
    pub(crate) bytes_sent: usize,
    pub(crate) messages_sent: usize,
    temporary_bytes: usize,
    peak_device_bytes: usize,
}

impl Counts {
    pub(crate) fn add_chunks(&mut self, device: &Device, chunks: usize) {
        *self.chunks.entry(device.to_string()).or_default() += chunks;
    }

    pub(crate) fn reach_temporary_bytes(&mut self, bytes: usize) {
        self.temporary_bytes = self.temporary_bytes.max(bytes);
    }

    pub(crate) fn reach_device_bytes(&mut self, bytes: usize) {
        self.peak_device_bytes = self.peak_device_bytes.max(bytes);
    }
}

/// The bytes that crossed each link: to and from a device, and from and to files.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct BytesMoved {
    pub(crate) uploaded: usize,
    pub(crate) downloaded: usize,
    pub(crate) read: usize,
    pub(crate) written: usize,
}

impl AddAssign for BytesMoved {
    fn add_assign(&mut self, more: Self) {
        self.uploaded += more.uploaded;
        self.downloaded += more.downloaded;
        self.read += more.read;
        self.written += more.written;
    }
}

/// A fused kernel, as a report keeps it.
#[derive(Clone)]
pub(crate) struct Listing {
    pub(crate) kernel: Kernel,
    /// Layouts and alignments only: the memory may be gone.
    pub(crate) buffers: Vec<Buffer>,
    /// The user's names for its first nodes.
    pub(crate) names: Vec<Option<&'static str>>,
    /// Whether it ran as one chunk. A stream counts its own.
    pub(crate) is_whole: bool,
}

/// Whether this thread is in an `explain`.
pub(crate) fn is_watching() -> bool {
    scope::get(&RECORDER).is_some()
}

/// Runs work, such as a callback of the user's, that is no part of what is being explained.
pub(crate) fn unwatched<R>(work: impl FnOnce() -> R) -> R {
    scope::with(&RECORDER, None, work)
}

fn change_reports(change: impl Fn(&mut Report)) {
    let recorders = std::iter::successors(scope::get(&RECORDER), |inner| inner.outer.clone());
    recorders.for_each(|recorder| change(&mut recorder.report.borrow_mut()));
}

/// Changes the totals of whichever `explain` calls this thread is in.
pub(crate) fn count(change: impl Fn(&mut Counts)) {
    change_reports(|report| change(&mut report.counts));
}

/// Lists a kernel that has run.
pub(crate) fn record(device: &Device, listing: Listing, time: Duration) {
    let entry = KernelReport {
        listing,
        allows_tf32: device.backend().allows_tf32(),
        device: device.to_string(),
        time,
    };
    change_reports(|report| report.kernels.push(entry.clone()));
    count(|counts| counts.add_chunks(device, entry.listing.is_whole.into()));
}

/// Runs one kernel, or several that are interleaved. In an `explain`, it lists each with an equal
/// share of the time.
pub(crate) fn watch<R>(
    device: &Device,
    describe: impl FnOnce() -> Vec<Listing>,
    run: impl FnOnce() -> Result<R>,
) -> Result<R> {
    if !is_watching() {
        return run();
    }
    device.synchronize()?;
    let start = Instant::now();
    let result = run()?;
    device.synchronize()?;
    let (time, listings) = (start.elapsed(), describe());
    let share = time / listings.len() as u32;
    listings.into_iter().for_each(|listing| record(device, listing, share));
    Ok(result)
}
