//! Finds NVIDIA's shared libraries at run time.
//!
//! The few entry points are declared here, not taken from cudarc: cudarc does not build with two
//! of its version features, so depending on it would force our version on every application that
//! uses it too. Besides, which NVRTC works depends on the driver and the card.

/// A library that stays loaded for the rest of the process.
#[derive(Clone, Copy)]
pub struct Library(#[cfg(feature = "cuda")] &'static libloading::Library);

#[cfg(feature = "cuda")]
impl Library {
    fn open(file: &str) -> Option<Self> {
        // SAFETY: loading one of NVIDIA's libraries runs only its initialisers.
        let library = unsafe { libloading::Library::new(file) }.ok()?;
        Some(Self(Box::leak(Box::new(library))))
    }

    /// # Safety
    /// `F` is the function's type.
    pub unsafe fn function<F: Copy>(self, name: &str) -> Option<F> {
        // SAFETY: passed on to the caller.
        unsafe { self.0.get(name) }.ok().map(|function| *function)
    }
}

#[cfg(not(feature = "cuda"))]
impl Library {
    fn open(_file: &str) -> Option<Self> {
        None
    }

    pub unsafe fn function<F: Copy>(self, _name: &str) -> Option<F> {
        None
    }
}

/// The CUDA versions whose libraries a driver of this version can run, newest first.
pub fn majors(driver_version: i32) -> impl Iterator<Item = i32> {
    (12..=(driver_version / 1000).min(13)).rev()
}

pub fn open_driver() -> Option<Library> {
    Library::open(if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" })
}

/// Opens `libNAME.so.MAJOR` from the loader's search path.
pub fn open(name: &str, major: i32) -> Option<Library> {
    Library::open(&match name {
        _ if !cfg!(windows) => format!("lib{name}.so.{major}"),
        "nvrtc" => format!("nvrtc64_{major}0_0.dll"),
        _ => format!("{name}64_{major}.dll"),
    })
}

/// Declares a table of a library's entry points, each of which returns a status.
macro_rules! entry_points {
    ($table:ident { $($name:ident($($parameter:ty),* $(,)?);)* }) => {
        #[expect(non_snake_case, reason = "the names are NVIDIA's")]
        struct $table {
            $($name: unsafe extern "C" fn($($parameter),*) -> std::ffi::c_int,)*
        }

        impl $table {
            fn find(library: library::Library) -> Option<Self> {
                // SAFETY: the signatures are those of NVIDIA's headers.
                unsafe { Some(Self { $($name: library.function(stringify!($name))?,)* }) }
            }
        }
    };
}

pub(super) use entry_points;
