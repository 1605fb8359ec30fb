//! Threads working together, and the order in which they run.

use cudarc::driver::{LaunchConfig, PushKernelArg};

use crate::gpu::{self, Kernel, Stream};
use crate::sim;

#[test]
#[ignore = "needs the simulated driver"]
fn cudarcs_safe_api_runs_from_several_threads() {
    let source = "extern \"C\" __global__ void k(const float* x, float* y, float scale) {
        y[threadIdx.x] = x[threadIdx.x] * scale; }";
    let context = gpu::start();
    let module = context.load_module(cudarc::nvrtc::compile_ptx(source).unwrap()).unwrap();
    let work = |scale: f32| {
        let (stream, kernel) = (context.new_stream().unwrap(), module.load_function("k").unwrap());
        for _ in 0..20 {
            let x = stream.clone_htod(&[1.0f32, 2.0, 3.0]).unwrap();
            let mut y = stream.alloc_zeros::<f32>(4).unwrap();
            let shape =
                LaunchConfig { grid_dim: (1, 1, 1), block_dim: (3, 1, 1), shared_mem_bytes: 0 };
            // SAFETY: the arguments match the kernel, whose three threads stay in bounds.
            unsafe { stream.launch_builder(&kernel).arg(&x).arg(&mut y).arg(&scale).launch(shape) }
                .unwrap();
            assert_eq!(stream.clone_dtoh(&y).unwrap(), [scale, 2.0 * scale, 3.0 * scale, 0.0]);
        }
    };
    std::thread::scope(|scope| [2.0, 3.0, 5.0].map(|scale| scope.spawn(move || work(scale))).len());
}

#[test]
#[ignore = "needs the simulated driver"]
fn a_block_sum_works_on_every_architecture() {
    for capability in ["75", "80", "90"] {
        sim::alone(&[("SIM_GPU_CAPABILITY", capability)], || {
            let _context = gpu::start();
            let kernel = Kernel::new(
                "const float4* __restrict__ x, double* total",
                "extern __shared__ float partial[];
                float4 v = __ldcs(x + i);
                float sum = v.x + v.y + v.z + v.w;
                for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
                if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = sum;
                __syncthreads();
                if (threadIdx.x < 4) atomicAdd(total, partial[threadIdx.x]);",
            );
            let values: Vec<f32> = (0..5 * 128 * 4).map(|value| value as f32).collect();
            let (x, total) = (gpu::to_device(&values), gpu::to_device(&[0.0f64]));
            Stream::DEFAULT
                .launch_in_full(kernel, (5, 1, 1), (128, 1, 1), 16, &[x, total])
                .unwrap();
            assert_eq!(gpu::to_host::<f64>(total, 1), [2559.0 * 2560.0 / 2.0]);
        });
    }
}

#[test]
#[ignore = "needs the simulated driver"]
fn lanes_meet_again_after_loops_of_different_lengths() {
    let _context = gpu::start();
    let kernel = Kernel::new(
        "uint4* y",
        "unsigned steps = 0;
        for (unsigned n = i + 1; n != 1; steps++) n = n % 2 ? 3 * n + 1 : n / 2;
        y[2 * i] = {__shfl_xor_sync(~0u, steps, 1), __shfl_up_sync(~0u, steps, 3, 8),
                    __shfl_sync(~0u, steps, 2, 16), __ballot_sync(~0u, steps > 20)};
        y[2 * i + 1] = {(unsigned)__syncthreads_count(steps > 20), (unsigned)__all_sync(~0u, i < 40),
                        (unsigned)__any_sync(~0u, i == 40), __activemask()};",
    );
    let next = |&n: &usize| (n != 1).then_some(if n % 2 == 1 { 3 * n + 1 } else { n / 2 });
    let steps = |i: usize| std::iter::successors(Some(i + 1), next).count() as u32 - 1;
    let y = gpu::allocate(64 * 32).unwrap();
    kernel.run(1, 64, &[y]).unwrap();
    for (i, got) in gpu::to_host::<[u32; 8]>(y, 64).into_iter().enumerate() {
        let ballot = (0..32).map(|lane| u32::from(steps(i / 32 * 32 + lane) > 20) << lane).sum();
        let count = (0..64).filter(|&i| steps(i) > 20).count() as u32;
        let shuffled = [i ^ 1, if i % 8 < 3 { i } else { i - 3 }, i / 16 * 16 + 2].map(steps);
        assert_eq!(got[..3], shuffled);
        assert_eq!(got[3..], [ballot, count, (i < 32).into(), (i >= 32).into(), u32::MAX]);
    }
}

#[test]
#[ignore = "needs the simulated driver"]
fn atomics_lose_no_update() {
    let _context = gpu::start();
    let kernel = Kernel::new(
        "unsigned long long* y",
        "__shared__ float count;
        if (threadIdx.x == 0) count = 0;
        __syncthreads();
        atomicAdd(&count, 1.0f);
        __syncthreads();
        atomicMax((long long*)y, (long long)count - i);
        atomicAdd(y + 1, 1ull << 33);
        unsigned long long seen = 0, old;
        while ((old = atomicCAS(y + 2, seen, seen + i)) != seen) seen = old;",
    );
    let y = gpu::to_device(&[0u64; 3]);
    kernel.run(3, 50, &[y]).unwrap();
    assert_eq!(gpu::to_host::<u64>(y, 3), [50, 150 << 33, 149 * 150 / 2]);
}

#[test]
#[ignore = "needs the simulated driver"]
fn structs_calls_tables_and_three_dimensions() {
    let _context = gpu::start();
    let kernel = Kernel::from_source(
        "struct Strides { long long of[6]; };
        __constant__ int first[2] = {0, 1000};
        __device__ __noinline__ long long dot(Strides s, const unsigned* at) {
            long long sum = 0;
            #pragma unroll 1
            for (int axis = 0; axis < 6; axis++) sum += s.of[axis] * at[axis];
            return sum;
        }
        extern \"C\" __global__ void k(int* y, const __grid_constant__ Strides s) {
            unsigned at[6] = {threadIdx.x, threadIdx.y, threadIdx.z, blockIdx.x, blockIdx.y, blockIdx.z};
            long long flat = dot(s, at);
            y[flat] = first[flat % 2] + s.of[flat % 6];
        }",
    );
    let (strides, count) = ([1, 5, 15, 60, 120, 360], 720);
    let y = gpu::allocate(4 * count).unwrap();
    Stream::DEFAULT
        .launch_in_full(kernel, (2, 3, 2), (5, 3, 4), 0, &[&[y], &strides[..]].concat())
        .unwrap();
    let expected: Vec<_> =
        (0..count).map(|flat| (flat % 2 * 1000) as u32 + strides[flat % 6] as u32).collect();
    assert_eq!(gpu::to_host::<u32>(y, count), expected);
}

#[test]
#[ignore = "needs the simulated driver"]
fn a_kernel_that_counts_on_the_order_of_warps_or_blocks_goes_wrong() {
    let _context = gpu::start();
    let kernel = Kernel::new(
        "int* next, int* order",
        "if (i % 32 == 0) order[atomicAdd(next, 1)] = i / 32;",
    );
    for (blocks, threads) in [(1, 1024), (32, 32)] {
        let order = || {
            let (next, order) = (gpu::to_device(&[0]), gpu::allocate(4 * 32).unwrap());
            kernel.run(blocks, threads, &[next, order]).unwrap();
            gpu::to_host::<i32>(order, 32)
        };
        let mut orders = [order(), order(), order(), order()];
        assert!(orders.iter().any(|order| *order != orders[0]));
        orders[0].sort();
        assert!(orders[0].iter().copied().eq(0..32));
    }
}

#[test]
#[ignore = "needs the simulated driver"]
fn one_generic_access_reaches_several_spaces() {
    let _context = gpu::start();
    let kernel = Kernel::new(
        "int* x, int* y",
        "__shared__ int shared[32];
        int local = 0;
        x[i] = y[i] = shared[i] = 0;
        int* volatile places[4] = {x + i, y + i, shared + i, &local};
        *places[i % 4] = i;
        y[i] += 100 * shared[i] + 10000 * local;",
    );
    let [x, y] = [(); 2].map(|()| gpu::allocate(4 * 8).unwrap());
    kernel.run(1, 8, &[x, y]).unwrap();
    assert_eq!(gpu::to_host::<i32>(x, 8), [0, 0, 0, 0, 4, 0, 0, 0]);
    assert_eq!(gpu::to_host::<i32>(y, 8), [0, 1, 200, 30_000, 0, 5, 600, 70_000]);
}
