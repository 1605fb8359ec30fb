//! What a real driver refuses.

use cudarc::driver::{CudaContext, result, sys};

use crate::gpu::{self, Kernel, Stream, code};
use crate::sim::{self, alone, finds};

#[test]
#[ignore = "needs the simulated driver"]
fn launches_beyond_the_limits() {
    let refused = |declaration: &str, grid, block, shared_bytes| {
        let _context = gpu::start();
        let source = format!(
            "struct Big {{ char c[4097]; }}; extern \"C\" __global__ void {declaration} {{}}"
        );
        let kernel = Kernel::from_source(&source);
        assert_eq!(
            code(Stream::DEFAULT.launch_in_full(kernel, grid, block, shared_bytes, &[0; 513])),
            1
        );
    };
    let one = (1, 1, 1);
    finds("the grid is [1, 65536, 1]", || refused("k()", (1, 65_536, 1), one, 0));
    finds("the grid is [0, 1, 1]", || refused("k()", (0, 1, 1), one, 0));
    finds("1056 threads a block", || refused("k()", one, (32, 33, 1), 0));
    finds("the limit is 64", || refused("__launch_bounds__(64) k()", one, (65, 1, 1), 0));
    finds("4097 bytes of parameters", || refused("k(Big big)", one, one, 0));
    finds("49153 bytes of dynamic shared", || refused("k()", one, one, 49_153));
}

#[test]
#[ignore = "needs the simulated driver"]
fn a_function_may_ask_for_more_shared_memory() {
    let _context = gpu::start();
    let kernel = Kernel::new("", "");
    let attribute = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    let ask = |bytes| {
        // SAFETY: the function is alive.
        code(unsafe { result::function::set_function_attribute(kernel.0, attribute, bytes) })
    };
    assert_eq!([ask(1 << 20), ask(64 << 10)], [1, 0]);
    Stream::DEFAULT.launch_in_full(kernel, (1, 1, 1), (1, 1, 1), 64 << 10, &[]).unwrap();
}

#[test]
#[ignore = "needs the simulated driver"]
fn images_that_do_not_suit_the_device() {
    let load = |options: &[&str]| {
        let _context = gpu::start();
        code(Kernel::load(&gpu::cubin("extern \"C\" __global__ void k() {}", options)))
    };
    finds("-lineinfo", || assert_eq!(load(&["-arch=sm_80"]), 200));
    alone(&[("SIM_GPU_CAPABILITY", "86"), ("SIM_GPU_DRIVER_VERSION", "13000")], || {
        let codes =
            ["-arch=sm_75", "-arch=sm_80", "-arch=sm_89"].map(|arch| load(&[arch, "-lineinfo"]));
        assert_eq!(codes, [209, 0, 209]);
        let _context = gpu::start();
        assert_eq!(code(Kernel::load(b".version 9.1\n.target sm_80\n\0")), 222);
        assert_eq!(code(Kernel::load(b"rubbish\0")), 200);
    });
}

#[test]
#[ignore = "needs the simulated driver"]
fn the_memory_cap_and_its_peak() {
    alone(&[("SIM_GPU_MEMORY", "1000")], || {
        let _context = gpu::start();
        let x = Stream::DEFAULT.allocate(600).unwrap();
        assert_eq!([code(gpu::allocate(401)), code(Stream::DEFAULT.allocate(usize::MAX))], [2, 2]);
        Stream::DEFAULT.free(x).unwrap();
        assert_eq!(result::mem_get_info().unwrap(), (400, 1000), "the pool keeps it until a wait");
        Stream::DEFAULT.synchronize().unwrap();
        gpu::allocate(100).unwrap();
        assert_eq!(sim::counters().peak_device_bytes, 600);
        assert_eq!(sim::measure(|| gpu::allocate(50)).1.peak_device_bytes, 150);

        sim::set_memory(2000);
        sim::set_hidden_cap(200);
        assert_eq!(result::mem_get_info().unwrap(), (1850, 2000));
        assert_eq!([code(gpu::allocate(51)), code(gpu::allocate(50))], [2, 0]);
    });
}

#[test]
#[ignore = "needs the simulated driver"]
fn the_environment_describes_the_machine() {
    alone(&[("SIM_GPU_DEVICES", "0")], || assert_eq!(code(CudaContext::new(0)), 100));
    alone(
        &[("SIM_GPU_DEVICES", "2"), ("SIM_GPU_CAPABILITY", "75"), ("SIM_GPU_POOLS", "0")],
        || {
            let error = CudaContext::new(2).unwrap_err();
            assert_eq!(error.error_name().unwrap(), c"CUDA_ERROR_INVALID_DEVICE");
            let context = CudaContext::new(1).unwrap();
            assert_eq!(context.compute_capability().unwrap(), (7, 5));
            assert_eq!(code(Stream::DEFAULT.allocate(4)), 801);
        },
    );
}
