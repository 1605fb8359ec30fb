//! Finds NVIDIA's shared libraries at run time.
//!
//! The few entry points are declared here, not taken from cudarc: cudarc does not build with two
//! of its version features, so requiring it would force our version on every application that
//! uses it too. Besides, which NVRTC works depends on the driver and the card.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A library that stays loaded for the rest of the process.
#[derive(Clone, Copy)]
pub struct Library(#[cfg(feature = "cuda")] &'static libloading::Library);

#[cfg(feature = "cuda")]
impl Library {
    fn open(file: &Path) -> Option<Self> {
        // SAFETY: loading one of NVIDIA's libraries runs only its initialisers.
        let library = unsafe { libloading::Library::new(file) }.ok()?;
        Some(Self(Box::leak(Box::new(library))))
    }

    /// # Safety
    /// `F` is the function's type.
    pub unsafe fn function<F: Copy>(self, name: &str) -> Option<F> {
        // SAFETY: `F` is a function pointer. With one type for all, the lookup is compiled once.
        unsafe { self.0.get::<fn()>(name).ok().map(|found| std::mem::transmute_copy(&*found)) }
    }
}

#[cfg(not(feature = "cuda"))]
impl Library {
    fn open(_file: &Path) -> Option<Self> {
        None
    }

    pub unsafe fn function<F: Copy>(self, _name: &str) -> Option<F> {
        None
    }
}

pub fn open_driver() -> Option<Library> {
    Library::open(Path::new(if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" }))
}

/// Opens each `libNAME.so.MAJOR` in turn, from CUDA `newest` down to 12: on the loader's search
/// path, then in the toolkit, then among pip's packages.
pub fn installed(name: &str, newest: i32) -> impl Iterator<Item = Library> {
    let file = move |major| match name {
        _ if !cfg!(windows) => format!("lib{name}.so.{major}"),
        "nvrtc" => format!("nvrtc64_{major}0_0.dll"),
        _ => format!("{name}64_{major}.dll"),
    };
    let toolkit = ["CUDA_HOME", "CUDA_PATH"].iter().filter_map(env::var_os).find(|v| !v.is_empty());
    let toolkit = PathBuf::from(toolkit.unwrap_or("/usr/local/cuda".into()));
    let roots = [toolkit].into_iter().chain(std::iter::once_with(pip_packages).flatten());
    let inside = if cfg!(windows) { ["bin", "bin/x64"] } else { ["lib64", "lib"] };
    let folders = roots.flat_map(move |root| inside.map(|folder| root.join(folder)));
    // The loader searches for a file name that has no folder.
    [PathBuf::new()].into_iter().chain(folders).flat_map(move |folder| {
        (12..=newest.min(13)).rev().filter_map(move |v| Library::open(&folder.join(file(v))))
    })
}

/// The folders `nvidia/*` of the Python on `PATH`, which alone knows where its packages lie.
fn pip_packages() -> Vec<PathBuf> {
    let python = if cfg!(windows) { "python" } else { "python3" };
    let script = r"import sys; print(*sys.path, sep='\n')";
    let listed = Command::new(python).args(["-c", script]).output().map_or(vec![], |it| it.stdout);
    let listed = String::from_utf8_lossy(&listed);
    // Python also lists the working folder, from which no code should be loaded.
    let sites = listed.lines().map(Path::new).filter(|site| site.is_absolute());
    let packages = sites.flat_map(|site| site.join("nvidia").read_dir()).flatten().flatten();
    packages.map(|package| package.path()).collect()
}

/// Declares a table of a library's entry points, each of which returns a status. After `as in`
/// comes the module of cudarc that a test compares them with.
macro_rules! entry_points {
    ($table:ident as in $module:ident { $($name:ident($($parameter:ty),* $(,)?);)* }) => {
        entry_points!($table { $($name($($parameter),*);)* });

        #[test]
        fn the_signatures_are_cudarcs() {
            use super::signatures::{assert_alike, inferred};
            $(assert_alike::<unsafe fn($($parameter),*) -> std::ffi::c_int, _>(
                stringify!($name),
                cudarc::$module::sys::$name as unsafe fn($(inferred!($parameter)),*) -> _,
            );)*
        }
    };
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
