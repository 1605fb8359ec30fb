//! The C entry points. Their callers keep the promises that CUDA's documentation asks for.

mod control;
mod device;
mod launch;
mod memory;
mod stream;
mod transfer;

use std::sync::{LazyLock, Mutex, MutexGuard};

use crate::driver::Driver;
use crate::error::{Code, Result, report};
use crate::settings::Settings;

static DRIVER: LazyLock<Mutex<Driver>> =
    LazyLock::new(|| Mutex::new(Driver::new(Settings::from_environment())));

fn lock() -> MutexGuard<'static, Driver> {
    DRIVER.lock().expect("a panic in an entry point aborts the process")
}

/// Runs an entry point's body alone, and turns its outcome into a `CUresult`.
fn call(name: &str, body: impl FnOnce(&mut Driver) -> Result) -> u32 {
    let mut driver = lock();
    driver.counters.driver_calls += 1;
    let outcome =
        if driver.is_initialised { body(&mut driver) } else { Err(Code::NotInitialized.into()) };
    let Err(error) = outcome else { return Code::Success as u32 };
    if let Some(finding) = error.finding {
        report(&format!("{name}: {finding}"));
    }
    error.code as u32
}

/// Exports functions whose bodies see the driver, and return a `Result`.
macro_rules! entry_points {
    (|$driver:ident| $($(#[$doc:meta])* fn $name:ident($($parameter:ident: $type:ty),* $(,)?) $body:block)*) => {$(
        $(#[$doc])*
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: $type),*) -> u32 {
            $crate::api::call(stringify!($name), |#[allow(unused_variables)] $driver| $body)
        }
    )*};
}
use entry_points;

/// Where a caller wants an answer. Only C makes these, and it passes null or a place for a `T`.
#[repr(transparent)]
struct Out<T>(*mut T);

impl<T> Out<T> {
    fn set(self, value: T) -> Result {
        if self.0.is_null() {
            return Err(Code::InvalidValue.into());
        }
        // SAFETY: it is not null, so it is a place for a `T`.
        unsafe { self.0.write_unaligned(value) };
        Ok(())
    }

    fn set_if_wanted(self, value: T) {
        self.set(value).ok();
    }
}

/// An answer whose type depends on the question.
#[repr(transparent)]
struct Untyped(*mut u8);

impl Untyped {
    /// # Safety
    /// `T` must be the type that CUDA documents for the question.
    unsafe fn of<T>(self) -> Out<T> {
        Out(self.0.cast())
    }
}

/// A caller's string. Only C makes these, and it passes null or a terminated string.
#[repr(transparent)]
struct Text(*const std::ffi::c_char);

impl Text {
    fn get(&self) -> Result<&str> {
        if self.0.is_null() {
            return Err(Code::InvalidValue.into());
        }
        // SAFETY: it is not null, so it is a terminated string.
        Ok(unsafe { std::ffi::CStr::from_ptr(self.0) }.to_str().map_err(|_| Code::InvalidValue)?)
    }
}

fn unknown_attribute<T>(attribute: u32) -> Result<T> {
    Err(Code::InvalidValue.because(format!("the simulator does not know attribute {attribute}")))
}
