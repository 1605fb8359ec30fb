//! Compares our declarations of NVIDIA's functions with cudarc's, which come from the headers.

use super::driver;
use cudarc::driver::sys;
use cudarc::nvrtc::sys as nvrtc;
use std::ffi::c_void;

/// `_`, once for each parameter.
macro_rules! inferred {
    ($parameter:ty) => {
        _
    };
}

pub(super) use inferred;

/// A type, as far as a call depends on it.
pub trait Passed {
    fn describe() -> String;
}

impl<T: Passed> Passed for *mut T {
    fn describe() -> String {
        format!("*{}", T::describe())
    }
}

impl<T: Passed> Passed for *const T {
    fn describe() -> String {
        <*mut T>::describe()
    }
}

macro_rules! passed {
    ($($($type:ty),* => $description:expr;)*) => {$($(
        impl Passed for $type {
            fn describe() -> String {
                $description.into()
            }
        }
    )*)*};
}

passed! {
    u8, i8, i32, u32, u64, usize, sys::CUresult, sys::CUdevice_attribute, sys::CUmemPool_attribute,
        nvrtc::nvrtcResult => format!("{}-byte integer", size_of::<Self>());
    driver::PoolProperties, sys::CUmemPoolProps, driver::PoolAccess, sys::CUmemAccessDesc
        => format!("{}-byte struct", size_of::<Self>());
    c_void, nvrtc::_nvrtcProgram => "void";
    driver::Context => "*context";
    driver::Stream => "*stream";
    driver::Event => "*event";
    driver::Pool => "*pool";
    driver::Module => "*module";
    driver::Function => "*function";
    sys::CUctx_st => "context";
    sys::CUstream_st => "stream";
    sys::CUevent_st => "event";
    sys::CUmemPoolHandle_st => "pool";
    sys::CUmod_st => "module";
    sys::CUfunc_st => "function";
}

pub trait Signature {
    /// The result, then the parameters.
    fn types() -> Vec<String>;
}

macro_rules! signatures {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<R: Passed, $first: Passed, $($rest: Passed),*> Signature
            for unsafe fn($first, $($rest),*) -> R
        {
            fn types() -> Vec<String> {
                vec![R::describe(), $first::describe(), $($rest::describe()),*]
            }
        }

        signatures!($($rest)*);
    };
}

signatures!(A B C D E F G H I J K);

/// Where the headers point to `void`, we may point to what is there.
pub fn assert_alike<Ours: Signature, Theirs: Signature>(name: &str, _: Theirs) {
    for (at, (ours, theirs)) in Ours::types().into_iter().zip(Theirs::types()).enumerate() {
        let is_typed = theirs.strip_suffix("void").is_some_and(|stars| ours.starts_with(stars));
        assert!(ours == theirs || is_typed, "type {at} of {name} is {theirs}, not {ours}");
    }
}

#[test]
#[should_panic = "type 1 of cuEventRecord is *event, not *stream"]
fn exchanged_handles_are_noticed() {
    let theirs = sys::cuEventRecord as unsafe fn(_, _) -> _;
    assert_alike::<unsafe fn(driver::Stream, driver::Event) -> i32, _>("cuEventRecord", theirs);
}
