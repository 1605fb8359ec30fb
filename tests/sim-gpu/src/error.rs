//! CUDA's error codes, and the findings that fail a run.

use std::ffi::CStr;
use std::fs::OpenOptions;
use std::io::Write;

macro_rules! codes {
    ($($code:ident = $number:literal, $name:literal, $text:literal;)*) => {
        /// The values of `CUresult` that the simulator returns.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Code { $($code = $number),* }

        /// The name and the description of a `CUresult`.
        pub fn describe(number: u32) -> Option<(&'static CStr, &'static CStr)> {
            match number {
                $($number => Some(($name, $text)),)*
                _ => None,
            }
        }
    };
}

codes! {
    Success = 0, c"CUDA_SUCCESS", c"no error";
    InvalidValue = 1, c"CUDA_ERROR_INVALID_VALUE", c"invalid argument";
    OutOfMemory = 2, c"CUDA_ERROR_OUT_OF_MEMORY", c"out of memory";
    NotInitialized = 3, c"CUDA_ERROR_NOT_INITIALIZED", c"initialization error";
    NoDevice = 100, c"CUDA_ERROR_NO_DEVICE", c"no CUDA-capable device is detected";
    InvalidDevice = 101, c"CUDA_ERROR_INVALID_DEVICE", c"invalid device ordinal";
    InvalidImage = 200, c"CUDA_ERROR_INVALID_IMAGE", c"device kernel image is invalid";
    InvalidContext = 201, c"CUDA_ERROR_INVALID_CONTEXT", c"invalid device context";
    NoBinaryForGpu = 209, c"CUDA_ERROR_NO_BINARY_FOR_GPU", c"no kernel image suits the device";
    InvalidPtx = 218, c"CUDA_ERROR_INVALID_PTX", c"the PTX does not compile";
    PtxVersion = 222, c"CUDA_ERROR_UNSUPPORTED_PTX_VERSION", c"the PTX is newer than the driver";
    InvalidHandle = 400, c"CUDA_ERROR_INVALID_HANDLE", c"invalid resource handle";
    NotFound = 500, c"CUDA_ERROR_NOT_FOUND", c"named symbol not found";
    NotReady = 600, c"CUDA_ERROR_NOT_READY", c"device not ready";
    IllegalAddress = 700, c"CUDA_ERROR_ILLEGAL_ADDRESS", c"an illegal memory access was encountered";
    PeerAccessEnabled = 704, c"CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED", c"peer access is already enabled";
    AlreadyRegistered = 712, c"CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED", c"the memory is already pinned";
    NotRegistered = 713, c"CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED", c"the memory is not registered";
    Misaligned = 716, c"CUDA_ERROR_MISALIGNED_ADDRESS", c"misaligned address";
    LaunchFailed = 719, c"CUDA_ERROR_LAUNCH_FAILED", c"unspecified launch failure";
    NotSupported = 801, c"CUDA_ERROR_NOT_SUPPORTED", c"operation not supported";
}

/// A failed call. A bare code is an answer that a correct program may get, such as "out of memory".
#[derive(Debug)]
pub struct Error {
    pub code: Code,
    pub finding: Option<String>,
}

pub type Result<T = ()> = std::result::Result<T, Error>;

impl Code {
    /// An error that only a faulty program gets, and that therefore fails the run.
    pub fn because(self, finding: impl Into<String>) -> Error {
        Error { code: self, finding: Some(finding.into()) }
    }
}

/// A fault that a real GPU would pass over in silence, and so one that the call does not return.
pub fn hazard(finding: impl Into<String>) -> Error {
    Code::Success.because(finding)
}

impl From<Code> for Error {
    fn from(code: Code) -> Self {
        Error { code, finding: None }
    }
}

/// Prints a finding, and appends it to the file that `with-sim-gpu` reads at the end.
pub fn report(finding: &str) {
    let thread = std::fs::read_to_string("/proc/thread-self/comm").unwrap_or_default();
    let line = format!("sim-gpu: {finding} [thread {}]\n", thread.trim());
    eprint!("{line}");
    if let Some(path) = std::env::var_os("SIM_GPU_FINDINGS") {
        let file = OpenOptions::new().create(true).append(true).open(path);
        file.and_then(|mut file| file.write_all(line.as_bytes()))
            .expect("SIM_GPU_FINDINGS must name a file that can be written");
    }
}
