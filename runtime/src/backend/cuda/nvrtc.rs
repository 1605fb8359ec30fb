//! NVIDIA's run-time compiler.

use super::driver::Card;
use super::library::{self, entry_points};
use crate::{Error, ErrorKind, Result};
use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

type Program = *mut c_void;
type Texts = *const *const c_char;

entry_points!(Api as in nvrtc {
    nvrtcVersion(*mut c_int, *mut c_int);
    nvrtcGetNumSupportedArchs(*mut c_int);
    nvrtcGetSupportedArchs(*mut c_int);
    nvrtcCreateProgram(*mut Program, *const c_char, *const c_char, c_int, Texts, Texts);
    nvrtcCompileProgram(Program, c_int, Texts);
    nvrtcGetProgramLogSize(Program, *mut usize);
    nvrtcGetProgramLog(Program, *mut u8);
    nvrtcGetCUBINSize(Program, *mut usize);
    nvrtcGetCUBIN(Program, *mut u8);
    nvrtcDestroyProgram(*mut Program);
});

/// A compiler for one card.
pub struct Nvrtc {
    api: Api,
    version: (c_int, c_int),
    options: [CString; 4],
}

impl Nvrtc {
    /// The first NVRTC that the driver can run and that knows the card.
    pub fn load(card: &Card) -> Result<Self> {
        let mut why = "NVRTC (libnvrtc), which compiles the GPU's kernels, was not found".into();
        for api in library::installed("nvrtc", card.driver_cuda).filter_map(Api::find) {
            let (version, architectures) = api.describe();
            // A cubin also runs on later cards of its generation.
            let runs = |&a: &u32| a / 10 == card.architecture / 10 && a <= card.architecture;
            if let Some(architecture) = architectures.into_iter().filter(runs).max() {
                // Line information lets profilers show the source, and costs no speed.
                let target = format!("--gpu-architecture=sm_{architecture}");
                let options = [&target, "--fmad=false", "--std=c++17", "-lineinfo"].map(c_string);
                return Ok(Self { api, version, options });
            }
            why = format!(
                "NVRTC {}.{} cannot compile for the {} (sm_{})",
                version.0, version.1, card.name, card.architecture
            );
        }
        let major = card.newest_cuda();
        let package = if major == 12 { "nvidia-cuda-nvrtc-cu12" } else { "nvidia-cuda-nvrtc" };
        let message = format!(
            "{why}: run `pip install {package}`, or install the latest CUDA {major} toolkit and \
             name its folder in CUDA_HOME"
        );
        Err(Error::new(ErrorKind::Device, message))
    }

    /// All that a cubin depends on besides its source.
    pub fn identity(&self) -> String {
        format!("NVRTC {:?} {:?}", self.version, self.options)
    }

    pub fn compile(&self, source: &str) -> Result<Vec<u8>> {
        let api = &self.api;
        let (text, options) = (c_string(source), self.options.each_ref().map(|o| o.as_ptr()));
        let failure = |why: &str| {
            let message = format!("{} failed to compile a kernel: {why}", self.identity());
            Error::new(ErrorKind::Driver, message)
        };
        let mut program = null_mut();
        // SAFETY: the texts end in NUL and outlive the calls, each output has the size that NVRTC
        // has just given, and the program is destroyed last.
        unsafe {
            let name = c"formula.cu".as_ptr();
            if (api.nvrtcCreateProgram)(&mut program, text.as_ptr(), name, 0, null(), null()) != 0 {
                return Err(failure("it is out of memory"));
            }
            let status =
                (api.nvrtcCompileProgram)(program, options.len() as c_int, options.as_ptr());
            let (size_of, read) = if status == 0 {
                (api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN)
            } else {
                (api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog)
            };
            let mut size = 0;
            size_of(program, &mut size);
            let mut output = vec![0; size];
            let was_read = size > 0 && read(program, output.as_mut_ptr()) == 0;
            (api.nvrtcDestroyProgram)(&mut program);
            if status == 0 && was_read {
                return Ok(output);
            }
            let log = String::from_utf8_lossy(&output);
            Err(failure(&format!("status {status}\n{}", log.trim_end_matches('\0'))))
        }
    }
}

impl Api {
    /// Its version, and the architectures that it compiles for.
    fn describe(&self) -> ((c_int, c_int), Vec<u32>) {
        let (mut version, mut count) = ((0, 0), 0);
        // SAFETY: the outputs are locals, and the list has the length that NVRTC has just given.
        unsafe {
            (self.nvrtcVersion)(&mut version.0, &mut version.1);
            (self.nvrtcGetNumSupportedArchs)(&mut count);
            let mut architectures = vec![0u32; count.max(0) as usize];
            (self.nvrtcGetSupportedArchs)(architectures.as_mut_ptr().cast());
            (version, architectures)
        }
    }
}

pub fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', " ")).unwrap_or_default()
}
