//! Real NVRTC and `cuobjdump`, from where `tests/with-sim-gpu` put them.

use libloading::Library;
use std::ffi::{CString, c_char, c_int, c_void};
use std::process::Command;
use std::ptr::{null, null_mut};

type Program = *mut c_void;
type Texts = *const *const c_char;

pub struct Nvrtc(Library);

/// What a source compiled to.
pub struct Compiled {
    log: String,
    cubin: Vec<u8>,
}

fn tool(variable: &str) -> String {
    std::env::var(variable)
        .unwrap_or_else(|_| panic!("no {variable}: run under tests/with-sim-gpu"))
}

impl Nvrtc {
    pub fn load(major: u32) -> Self {
        let folder = tool(&format!("SIM_GPU_NVRTC_{major}"));
        // SAFETY: NVRTC's initialisers ask nothing of their caller.
        Self(unsafe { Library::new(format!("{folder}/libnvrtc.so.{major}")) }.unwrap())
    }

    /// Compiles as the library does, and panics on an error or a warning.
    pub fn compile(&self, source: &str, architecture: u32) -> Compiled {
        let target = format!("--gpu-architecture=sm_{architecture}");
        // A cached compilation has no log.
        let options = [&target, "--fmad=false", "--std=c++17", "--ptxas-options=-v", "--no-cache"];
        let options = options.map(|option| CString::new(option).unwrap());
        let (options, text) =
            (options.each_ref().map(|at| at.as_ptr()), CString::new(source).unwrap());
        let mut program: Program = null_mut();
        macro_rules! call {
            ($name:ident($($argument:expr => $type:ty),*)) => {{
                type Function = unsafe extern "C" fn($($type),*) -> c_int;
                self.0.get::<Function>(stringify!($name)).unwrap()($($argument),*)
            }};
        }
        macro_rules! output {
            ($size:ident, $read:ident) => {{
                let mut size = 0;
                call!($size(program => Program, &mut size => *mut usize));
                let mut bytes = vec![0u8; size];
                call!($read(program => Program, bytes.as_mut_ptr() => *mut u8));
                bytes
            }};
        }
        // SAFETY: these are NVRTC's signatures, the texts end in NUL and outlive the calls, and
        // each output has the size that NVRTC has just given.
        let (status, log, cubin) = unsafe {
            call!(nvrtcCreateProgram(
                &mut program => *mut Program, text.as_ptr() => *const c_char,
                null() => *const c_char, 0 => c_int, null() => Texts, null() => Texts
            ));
            let count = options.len() as c_int;
            let status = call!(nvrtcCompileProgram(
                program => Program, count => c_int, options.as_ptr() => Texts
            ));
            let log = output!(nvrtcGetProgramLogSize, nvrtcGetProgramLog);
            let cubin = output!(nvrtcGetCUBINSize, nvrtcGetCUBIN);
            call!(nvrtcDestroyProgram(&mut program => *mut Program));
            (status, String::from_utf8_lossy(&log).into_owned(), cubin)
        };
        assert!(status == 0 && !log.contains("warning"), "sm_{architecture}: {log}\n{source}");
        Compiled { log, cubin }
    }
}

impl Compiled {
    /// The greatest number that comes before `unit` in the log, which has one for each function.
    fn most(&self, unit: &str) -> usize {
        let number = |(at, _)| self.log[..at].rsplit(' ').nth(1)?.parse().ok();
        let most = self.log.match_indices(unit).filter_map(number).max();
        most.unwrap_or_else(|| panic!("no `{unit}` in the log:\n{}", self.log))
    }

    pub fn registers(&self) -> usize {
        self.most("registers")
    }

    /// Bytes of local memory: spilled registers, and arrays that did not become registers.
    pub fn local_bytes(&self) -> usize {
        self.most("bytes spill stores").max(self.most("bytes stack frame"))
    }

    /// The machine code.
    pub fn sass(&self) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, &self.cubin).unwrap();
        let output =
            Command::new(tool("SIM_GPU_CUOBJDUMP")).arg("-sass").arg(file.path()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }
}
