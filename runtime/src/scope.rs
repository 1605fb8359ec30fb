//! The settings that `explain`, `no_grad` and `Executor::install` give the calling thread.

use crate::explain::Recorder;
use crate::streaming::Executor;
use std::cell::{Cell, RefCell};
use std::sync::Arc;

#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub(crate) no_grad: bool,
    pub(crate) recorder: Option<Arc<Recorder>>,
    pub(crate) executor: Option<Executor>,
}

impl Settings {
    fn summary(&self) -> Summary {
        Summary {
            no_grad: self.no_grad,
            is_watched: self.recorder.is_some() || self.executor.is_some(),
        }
    }
}

/// What every launch asks, where it can be read with no destructor and no borrow.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Summary {
    pub(crate) no_grad: bool,
    /// Whether something must see each kernel, which rules out the direct path.
    pub(crate) is_watched: bool,
}

thread_local! {
    static SETTINGS: RefCell<Settings> = RefCell::default();
    static SUMMARY: Cell<Summary> = const { Cell::new(Summary { no_grad: false, is_watched: false }) };
}

#[inline]
pub(crate) fn summary() -> Summary {
    SUMMARY.get()
}

pub(crate) fn current() -> Settings {
    if summary() == Summary::default() {
        return Settings::default();
    }
    SETTINGS.try_with(|settings| settings.borrow().clone()).unwrap_or_default()
}

/// Runs `work` under changed settings, which end with it, even by a panic.
pub(crate) fn with<R>(change: impl FnOnce(&mut Settings), work: impl FnOnce() -> R) -> R {
    struct Restore(Settings);
    impl Drop for Restore {
        fn drop(&mut self) {
            set(std::mem::take(&mut self.0));
        }
    }
    let restore = Restore(current());
    let mut settings = restore.0.clone();
    change(&mut settings);
    set(settings);
    work()
}

/// Runs `work` under no settings. A thread that waits for rayon takes on unrelated jobs meanwhile,
/// and those must not see the settings of the closure that it waits in.
pub(crate) fn suspended<R>(work: impl FnOnce() -> R) -> R {
    if summary() == Summary::default() {
        return work();
    }
    with(|settings| *settings = Settings::default(), work)
}

fn set(settings: Settings) {
    SUMMARY.set(settings.summary());
    // This fails only while the thread ends, when nothing is left to see the settings.
    let _ = SETTINGS.try_with(|current| current.replace(settings));
}
