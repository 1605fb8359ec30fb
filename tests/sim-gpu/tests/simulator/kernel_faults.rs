//! Bugs planted inside kernels.

use crate::gpu::{self, Kernel, Stream, code};
use crate::sim::{finds, finds_on};

/// Runs a block of 64 threads on `x`, which holds 64 floats, and gives the error code.
fn run(body: &str) -> u32 {
    let _context = gpu::start();
    let kernel = Kernel::new("float* x, int n", &format!("__shared__ float s[64], t[64]; {body}"));
    code(kernel.run(1, 64, &[gpu::to_device(&[1.0f32; 64]), 1]))
}

#[test]
#[ignore = "needs the simulated driver"]
fn out_of_bounds() {
    finds("out of bounds: 4 bytes at offset 256", || assert_eq!(run("x[i + 1] = 0;"), 700));
    finds("out of bounds: 4 bytes at offset -4", || assert_eq!(run("x[i] = x[i - 1];"), 700));
    finds("no device address", || assert_eq!(run("*(float*)(n * 16ll) = 0;"), 700));
    finds("out of bounds in shared", || {
        assert_eq!(run("s[i + 1] = t[i] = i; __syncthreads(); x[i] = s[i] + t[n];"), 700);
    });
    finds("out of bounds in Local", || {
        assert_eq!(run("float a[8]; for (int j = 0; j < 8; j++) a[j] = x[j]; x[i] = a[i];"), 700);
    });
}

#[test]
#[ignore = "needs the simulated driver"]
fn a_fault_is_returned_later_and_for_good() {
    finds("misaligned address", || {
        let _context = gpu::start();
        let (kernel, x) = (Kernel::new("float4* x", "x[0] = x[1];"), gpu::to_device(&[0.0f32; 16]));
        assert_eq!(code(Stream::DEFAULT.launch(kernel, 1, 1, &[x + 8])), 0);
        assert_eq!(code(Stream::DEFAULT.synchronize()), 716);
        assert_eq!(code(gpu::allocate(4)), 716);
    });
    finds("trapped", || assert_eq!(run("if (i == 40) __trap();"), 719));
}

#[test]
#[ignore = "needs the simulated driver"]
fn use_after_free() {
    finds("use after free", || {
        let _context = gpu::start();
        let x = gpu::to_device(&[0.0f32]);
        Stream::DEFAULT.free(x).unwrap();
        gpu::allocate(4).unwrap();
        assert_eq!(code(Kernel::new("float* x", "*x = 1;").run(1, 1, &[x])), 700);
    });
}

#[test]
#[ignore = "needs the simulated driver"]
fn reading_what_was_never_written() {
    finds("read of memory that was never written", || {
        let _context = gpu::start();
        let x = gpu::allocate(128).unwrap();
        Stream::DEFAULT.zero(x, 127).unwrap();
        Kernel::new("float* x", "x[i] += 1;").run(1, 32, &[x]).unwrap();
    });
}

#[test]
#[ignore = "needs the simulated driver"]
fn memory_of_another_device() {
    finds_on(&[("SIM_GPU_DEVICES", "2")], "on another device", || {
        let _first = gpu::start();
        let x = gpu::to_device(&[0.0f32]);
        let _second = cudarc::driver::CudaContext::new(1).unwrap();
        assert_eq!(code(Kernel::new("float* x", "*x = 1;").run(1, 1, &[x])), 700);
    });
}

#[test]
#[ignore = "needs the simulated driver"]
fn a_read_only_load_of_the_kernels_own_store() {
    finds("read-only load", || {
        assert_eq!(run("x[i] = 2; __syncthreads(); x[i] = __ldg(x + (i ^ n));"), 0)
    });
}

#[test]
#[ignore = "needs the simulated driver"]
fn races_in_shared_memory() {
    let races = |body| assert_eq!(run(body), 0);
    finds("race in shared", || races("s[i] = x[i]; x[i] = s[63 - i];"));
    finds("race in shared", || races("s[i] = x[i]; x[i] = s[i ^ n];"));
    finds("race in shared", || races("s[i] = x[i]; __syncwarp(); x[i] = s[i ^ 32];"));
    finds("race in shared", || races("s[i] = 1; __syncthreads(); x[i] = s[n]; s[i] = 2;"));
    finds("race in shared", || races("s[n] = i; __syncthreads(); x[i] = s[i];"));
    finds("race in shared", || races("s[i] = 0; atomicAdd(s, 1); __syncthreads(); x[i] = s[i];"));
}

#[test]
#[ignore = "needs the simulated driver"]
fn ordered_uses_of_shared_memory_are_no_race() {
    assert_eq!(
        run("s[i] = x[i]; __syncwarp(); t[n] = 1; x[i] = s[i ^ n]; __syncthreads(); s[i] = t[1];"),
        0
    );
}

#[test]
#[ignore = "needs the simulated driver"]
fn threads_that_never_meet() {
    finds("different barriers", || {
        assert_eq!(
            run("if (i < 8) { __syncthreads(); x[i] = 2; } else x[i] = __syncthreads_or(n);"),
            719
        );
    });
    finds("never reach it", || {
        assert_eq!(run("if (i < 8) x[i] = __shfl_xor_sync(~0u, x[i], 1); __syncthreads();"), 719);
    });
    finds("mask leaves it out", || assert_eq!(run("x[i] = __shfl_xor_sync(n, x[i], 1);"), 719));
}

#[test]
#[ignore = "needs the simulated driver"]
fn what_the_simulator_does_not_know_fails_loudly() {
    for instruction in ["dp2a.lo.u32.u32", "mad.hi.sat.s32"] {
        finds(instruction, || {
            let _context = gpu::start();
            let text = format!(
                ".version 8.0\n.target sm_80\n.entry k() {{ .reg .b32 a; {instruction} a, a, a, a; }}\0"
            );
            assert_eq!(code(Kernel::load(text.as_bytes())), 218);
        });
    }
}
