//! Finds NVIDIA's shared libraries at run time.
//!
//! cudarc takes the first file that it finds. Which one works depends on the driver and the card,
//! so NVRTC and cuBLAS are chosen here.

use libloading::Library;

/// The CUDA versions whose libraries a driver of this version can run, newest first.
pub fn majors(driver_version: i32) -> impl Iterator<Item = i32> {
    (12..=(driver_version / 1000).min(13)).rev()
}

/// Opens `libNAME.so.MAJOR` from the loader's search path, for the rest of the process.
pub fn open(name: &str, major: i32) -> Option<&'static Library> {
    let file = match name {
        _ if !cfg!(windows) => format!("lib{name}.so.{major}"),
        "nvrtc" => format!("nvrtc64_{major}0_0.dll"),
        _ => format!("{name}64_{major}.dll"),
    };
    // SAFETY: loading one of NVIDIA's libraries runs only its initialisers.
    let library = unsafe { Library::new(file) }.ok()?;
    Some(Box::leak(Box::new(library)))
}

/// Declares a table of a library's entry points, each of which returns a status.
macro_rules! entry_points {
    ($table:ident { $($field:ident = $symbol:ident($($parameter:ty),* $(,)?);)* }) => {
        struct $table {
            $($field: unsafe extern "C" fn($($parameter),*) -> std::ffi::c_int,)*
        }

        impl $table {
            fn find(library: &'static libloading::Library) -> Option<Self> {
                // SAFETY: the signatures are those of NVIDIA's headers, and the library stays loaded.
                unsafe { Some(Self { $($field: *library.get(stringify!($symbol)).ok()?,)* }) }
            }
        }
    };
}

pub(super) use entry_points;
