//! Settings that last as long as a closure, on the thread that runs it: those of `no_grad`,
//! `explain` and `Executor::install`.

use std::cell::{Cell, RefCell};
use std::thread::LocalKey;

/// One setting's value; none outside its closures.
pub(crate) type Setting<T> = LocalKey<RefCell<Option<T>>>;

thread_local! {
    static OPEN_SCOPES: Cell<usize> = const { Cell::new(0) };
}

/// Whether any setting may have a value. This costs one load, so the smallest calls can ask it.
#[inline]
pub(crate) fn is_any_open() -> bool {
    OPEN_SCOPES.get() > 0
}

#[inline]
pub(crate) fn get<T: Clone>(setting: &'static Setting<T>) -> Option<T> {
    is_any_open().then(|| setting.try_with(|value| value.borrow().clone()).ok())??
}

/// Runs `work` with a setting changed. The change ends with it, even by a panic.
pub(crate) fn with<T, R>(
    setting: &'static Setting<T>,
    value: Option<T>,
    work: impl FnOnce() -> R,
) -> R {
    struct Restore<T: 'static>(&'static Setting<T>, Option<T>);
    impl<T> Drop for Restore<T> {
        fn drop(&mut self) {
            OPEN_SCOPES.set(OPEN_SCOPES.get() - 1);
            // This fails only while the thread ends, when nothing is left to see the setting.
            let _ = self.0.try_with(|current| current.replace(self.1.take()));
        }
    }
    OPEN_SCOPES.set(OPEN_SCOPES.get() + 1);
    let _restore = Restore(setting, setting.try_with(|at| at.replace(value)).ok().flatten());
    work()
}
