//! A thin layer over cudarc that orders nothing by itself, so that a test can plant any bug.

use std::ffi::{CString, c_void};
use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::{CudaContext, DriverError, result, sys};
use cudarc::nvrtc;

pub type Result<T = ()> = std::result::Result<T, DriverError>;

pub fn code<T>(outcome: Result<T>) -> u32 {
    outcome.map_or_else(|error| error.0 as u32, |_| 0)
}

/// Makes the first device's primary context current while the handle lives.
pub fn start() -> Arc<CudaContext> {
    CudaContext::new(0).unwrap()
}

pub fn cubin(source: &str, options: &[&str]) -> Vec<u8> {
    let source = CString::new(source).unwrap();
    let program = nvrtc::result::create_program(&source, None).unwrap();
    // SAFETY: the program is alive throughout, and the buffer has the size that NVRTC gave.
    unsafe {
        if nvrtc::result::compile_program(program, options).is_err() {
            let log = nvrtc::result::get_program_log(program).unwrap();
            panic!("{}", std::ffi::CStr::from_ptr(log.as_ptr()).to_string_lossy());
        }
        let mut bytes = 0;
        nvrtc::sys::nvrtcGetCUBINSize(program, &mut bytes).result().unwrap();
        let mut cubin = vec![0u8; bytes];
        nvrtc::sys::nvrtcGetCUBIN(program, cubin.as_mut_ptr().cast()).result().unwrap();
        nvrtc::result::destroy_program(program).unwrap();
        cubin
    }
}

#[derive(Clone, Copy)]
pub struct Kernel(pub sys::CUfunction);

impl Kernel {
    /// Compiles `void k(parameters) { body }`, in which `i` numbers a 1-D grid's threads.
    pub fn new(parameters: &str, body: &str) -> Kernel {
        Kernel::from_source(&format!(
            "extern \"C\" __global__ void k({parameters}) {{
                const int i = blockIdx.x * blockDim.x + threadIdx.x; {body} }}"
        ))
    }

    pub fn from_source(source: &str) -> Kernel {
        let capability = std::env::var("SIM_GPU_CAPABILITY").unwrap_or("80".into());
        Kernel::load(&cubin(
            source,
            &[&format!("-arch=sm_{capability}"), "-lineinfo", "--fmad=false"],
        ))
        .unwrap()
    }

    /// The kernel `k` of a cubin, or of PTX that ends with a zero.
    pub fn load(image: &[u8]) -> Result<Kernel> {
        // SAFETY: the image is whole.
        unsafe {
            result::module::get_function(
                result::module::load_data(image.as_ptr().cast())?,
                c"k".into(),
            )
            .map(Kernel)
        }
    }

    /// Runs a 1-D grid and waits for it. Each argument is a word.
    pub fn run(self, blocks: u32, threads: u32, arguments: &[u64]) -> Result {
        Stream::DEFAULT.launch(self, blocks, threads, arguments)?;
        Stream::DEFAULT.synchronize()
    }
}

#[derive(Clone, Copy)]
pub struct Stream(pub sys::CUstream);

impl Stream {
    pub const DEFAULT: Stream = Stream(null_mut());

    pub fn new() -> Stream {
        Stream(result::stream::create(result::stream::StreamKind::NonBlocking).unwrap())
    }

    pub fn launch(self, kernel: Kernel, blocks: u32, threads: u32, arguments: &[u64]) -> Result {
        self.launch_in_full(kernel, (blocks, 1, 1), (threads, 1, 1), 0, arguments)
    }

    /// A parameter longer than a word must come last, and takes the rest of `arguments`.
    pub fn launch_in_full(
        self,
        kernel: Kernel,
        grid: (u32, u32, u32),
        block: (u32, u32, u32),
        shared_bytes: u32,
        arguments: &[u64],
    ) -> Result {
        let pointer = |index| arguments[index..].as_ptr() as *mut c_void;
        let mut pointers: Vec<_> = (0..arguments.len()).map(pointer).collect();
        // SAFETY: the tests pass a word for each parameter, and the simulator checks the rest.
        unsafe { result::launch_kernel(kernel.0, grid, block, shared_bytes, self.0, &mut pointers) }
    }

    pub fn upload<T>(self, target: u64, source: &[T]) -> Result {
        // SAFETY: pinned memory is leaked, and other memory is read before the call returns.
        unsafe { result::memcpy_htod_async(target, source, self.0) }
    }

    pub fn download<T>(self, target: &mut [T], source: u64) -> Result {
        // SAFETY: pinned memory is leaked, and other memory is written before the call returns.
        unsafe { result::memcpy_dtoh_async(target, source, self.0) }
    }

    pub fn zero(self, address: u64, bytes: usize) -> Result {
        // SAFETY: the simulator checks the range.
        unsafe { result::memset_d8_async(address, 0, bytes, self.0) }
    }

    pub fn allocate(self, bytes: usize) -> Result<u64> {
        // SAFETY: the simulator checks the stream.
        unsafe { result::malloc_async(self.0, bytes) }
    }

    pub fn free(self, address: u64) -> Result {
        // SAFETY: the simulator checks the address.
        unsafe { result::free_async(address, self.0) }
    }

    pub fn record(self) -> sys::CUevent {
        let event = result::event::create(sys::CUevent_flags::CU_EVENT_DEFAULT).unwrap();
        // SAFETY: the event is new, and the simulator checks the stream.
        unsafe { result::event::record(event, self.0) }.unwrap();
        event
    }

    pub fn wait_for(self, event: sys::CUevent) {
        let flags = sys::CUevent_wait_flags::CU_EVENT_WAIT_DEFAULT;
        // SAFETY: the simulator checks both handles.
        unsafe { result::stream::wait_event(self.0, event, flags) }.unwrap();
    }

    pub fn synchronize(self) -> Result {
        // SAFETY: the simulator checks the stream.
        unsafe { result::stream::synchronize(self.0) }
    }
}

pub fn allocate(bytes: usize) -> Result<u64> {
    // SAFETY: the simulator reports a read of memory that was never written.
    unsafe { result::malloc_sync(bytes) }
}

pub fn to_device<T>(values: &[T]) -> u64 {
    let address = allocate(size_of_val(values)).unwrap();
    Stream::DEFAULT.upload(address, values).unwrap();
    Stream::DEFAULT.synchronize().unwrap();
    address
}

pub fn to_host<T: Clone + Default>(address: u64, count: usize) -> Vec<T> {
    let mut values = vec![T::default(); count];
    Stream::DEFAULT.download(&mut values, address).unwrap();
    values
}

pub fn pinned(count: usize) -> &'static mut [f32] {
    // SAFETY: the memory is large enough, page-aligned, and set to zero before it is borrowed.
    unsafe {
        let start = result::malloc_host(4 * count, 0).unwrap().cast::<f32>();
        start.write_bytes(0, count);
        std::slice::from_raw_parts_mut(start, count)
    }
}
