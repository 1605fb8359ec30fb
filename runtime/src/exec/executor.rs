//! The settings of a streamed run.

use super::Peers;
use crate::backend::{Device, Placement, Staging};
use crate::{explain, scope};
use std::cell::RefCell;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

thread_local! {
    static INSTALLED: RefCell<Option<Executor>> = const { RefCell::new(None) };
}

/// An executor keeps its last run's staging memory, since pinning takes longer than a copy.
pub(super) type KeptStaging = Arc<Mutex<Option<Box<dyn Staging>>>>;
type Progress = Arc<Mutex<dyn FnMut(usize, usize) + Send>>;

/// One of an executor's devices.
pub(super) struct Seat {
    pub(super) device: Device,
    pub(super) staging: KeptStaging,
}

fn seats<'a>(devices: impl Iterator<Item = &'a Device>) -> Arc<[Seat]> {
    devices.map(|device| Seat { device: device.clone(), staging: Arc::default() }).collect()
}

/// Runs formulas on host data and files in chunks, within a memory budget.
///
/// ```
/// use tensor_fn::prelude::*;
///
/// let x = Tensor::from_fn([1000, 1000], |i| i as f32);
/// let executor = Executor::new(&Device::best()).memory_budget(1 << 20);
/// let (y, report) = explain(|| executor.install(|| tensor_fn!(x * 0.5)));
/// assert_eq!(y.at([999, 999]), 499_999.5);
/// assert!(report.chunks() > 1 && report.peak_device_bytes() <= 1 << 20);
/// ```
#[derive(Clone)]
pub struct Executor {
    /// Never none.
    pub(super) seats: Arc<[Seat]>,
    peers: Option<Arc<Peers>>,
    budget: Option<usize>,
    pub(super) verbose: bool,
    pub(super) progress: Option<Progress>,
}

impl Executor {
    /// An executor for a device, with the default budget. On CUDA that follows the free memory.
    #[doc = example!("assert_eq!(Executor::new(&Cpu).budget(), None);")]
    pub fn new(device: &impl Placement) -> Self {
        Self::over(&[device.device()])
    }

    /// An executor that shares each formula among these devices. They take its parts one after
    /// another, so a faster one takes more. The budget applies to each.
    ///
    /// Results repeat as on one device if the devices are all of one model, and the budget is stated.
    #[doc = example!("let executor = Executor::over(&[Device::best(), Device::cpu()]);",
        "let (executor, x) = (executor.memory_budget(1 << 14), Tensor::<i32>::ones([20_000]));",
        "assert_eq!(executor.install(|| x.sum()).item(), 20_000);")]
    /// # Panics
    /// If the list is empty.
    #[track_caller]
    pub fn over(devices: &[Device]) -> Self {
        assert!(!devices.is_empty(), "`Executor::over` needs at least one device");
        let seats = seats(devices.iter());
        Self { seats, peers: None, budget: None, verbose: false, progress: None }
    }

    /// Bounds all the buffers that a formula allocates on the GPU, together. Pinned memory on the
    /// host may take as much again. On the CPU it bounds the buffers that files take. A
    /// formula on files keeps any temporary that is larger than this in a file too.
    #[doc = example!("let executor = Executor::new(&Cpu).memory_budget(1 << 16);",
        "let x = Tensor::<f32>::ones([100_000]);",
        "assert!(explain(|| executor.install(|| x.exp())).1.chunks() > 1);")]
    #[must_use]
    pub fn memory_budget(self, bytes: usize) -> Self {
        Self { budget: Some(bytes), seats: seats(self.devices()), ..self }
    }

    /// Whether to log each formula's plan, chunks, times and bandwidth to stderr.
    #[doc = example!("let executor = Executor::new(&Cpu).verbose(true);",
        "assert_eq!(executor.install(|| tensor![1i32, 2].sum()).item(), 3);")]
    #[must_use]
    pub fn verbose(self, verbose: bool) -> Self {
        Self { verbose, ..self }
    }

    /// Calls `report(done, total)` after each chunk of a formula, on the formula's thread. When
    /// `done` reaches `total`, the results are written.
    #[doc = example!("let (sender, reports) = std::sync::mpsc::channel();",
        "let report = move |done, total| sender.send((done, total)).unwrap();",
        "Executor::new(&Cpu).on_progress(report).install(|| tensor![1i32, 2].sum());",
        "assert_eq!(reports.iter().last(), Some((1, 1)));")]
    #[must_use]
    pub fn on_progress(self, report: impl FnMut(usize, usize) + Send + 'static) -> Self {
        Self { progress: Some(Arc::new(Mutex::new(report))), ..self }
    }

    /// Shows each formula's progress as a bar on stderr, in place of any
    /// [`on_progress`](Self::on_progress).
    #[doc = example!("let executor = Executor::new(&Cpu).progress_bar();",
        "assert_eq!(executor.install(|| tensor![1i32, 2].sum()).item(), 3);")]
    #[cfg(feature = "progress")]
    #[must_use]
    pub fn progress_bar(self) -> Self {
        let mut current = None;
        self.on_progress(move |done, total| {
            let bar = current.get_or_insert_with(|| indicatif::ProgressBar::new(0));
            bar.set_length(total as u64);
            bar.set_position(done as u64);
            if let Some(bar) = current.take_if(|_| done == total) {
                bar.finish_and_clear();
            }
        })
    }

    /// Runs a closure in which this thread's formulas on host data and files stream through the
    /// executor's device. Their new outputs are on the host.
    ///
    /// Operands that are on that device already may join. An update or a gradient lives where its
    /// tensor does, and a backward pass uses the executor of its forward pass.
    #[doc = example!("let y = Executor::new(&Device::best()).install(|| tensor![1, 2] * 10);",
        "assert_eq!((y.to_vec(), y.device()), (vec![10, 20], Device::cpu()));")]
    pub fn install<R>(&self, work: impl FnOnce() -> R) -> R {
        scope::with(&INSTALLED, Some(self.clone()), work)
    }

    /// The device that runs the chunks; of several, the first.
    #[doc = example!("assert_eq!(Executor::new(&Cpu).device(), &Device::cpu());")]
    pub fn device(&self) -> &Device {
        &self.seats[0].device
    }

    /// The budget in bytes, if one was stated.
    #[doc = example!("assert_eq!(Executor::new(&Cpu).memory_budget(4096).budget(), Some(4096));")]
    pub fn budget(&self) -> Option<usize> {
        self.budget
    }

    /// The executor of the innermost `install` on this thread.
    pub(crate) fn installed() -> Option<Self> {
        scope::get(&INSTALLED)
    }

    /// Runs `work` with no executor installed.
    pub(crate) fn suspended<R>(work: impl FnOnce() -> R) -> R {
        scope::with(&INSTALLED, None, work)
    }

    pub(super) fn devices(&self) -> impl Iterator<Item = &Device> + Clone {
        self.seats.iter().map(|seat| &seat.device)
    }

    /// The ranks that it shares formulas with.
    pub(crate) fn peers(&self) -> Option<&Peers> {
        self.peers.as_deref()
    }

    pub(crate) fn with_peers(self, peers: Option<Arc<Peers>>) -> Self {
        Self { peers, ..self }
    }

    /// Whether several devices or ranks may share a kernel.
    pub(super) fn divides(&self) -> bool {
        self.seats.len() > 1 || self.peers.is_some()
    }

    pub(super) fn report_progress(&self, done: usize, total: usize) {
        if let Some(progress) = &self.progress {
            // A formula in the callback must not come back here.
            let report = || progress.lock().unwrap_or_else(PoisonError::into_inner)(done, total);
            Self::suspended(|| explain::unwatched(report));
        }
    }
}

impl fmt::Debug for Executor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Executor")
            .field("devices", &self.devices().collect::<Vec<_>>())
            .field("budget", &self.budget)
            .finish_non_exhaustive()
    }
}
