//! What repeated calls and copies between GPUs ask of the driver.

use cudarc::driver::CudaContext;
use tensor_fn::prelude::*;
use tensor_fn_tests::cases::wave;
use tensor_fn_tests::sim::{self, alone, measure};

/// Asserts that `call`, once it has run twice, makes at most three driver calls a kernel.
#[track_caller]
fn assert_lean<R>(kernels: u64, mut call: impl FnMut() -> R) {
    (0..2).for_each(|_| drop(call()));
    let ((), counted) = measure(|| (0..5).for_each(|_| drop(call())));
    assert_eq!(counted.launches, 5 * kernels);
    assert!(counted.driver_calls <= 3 * counted.launches, "{counted:?}");
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn a_repeated_call_makes_at_most_three_driver_calls_a_kernel() {
    for pools in ["1", "0"] {
        alone(&[("SIM_GPU_POOLS", pools)], || {
            let stream = CudaContext::new(0).unwrap().new_stream().unwrap();
            for gpu in [Cuda::new(0).unwrap(), Cuda::from_cudarc(&stream).unwrap()] {
                let on = |shape: &[usize]| wave(shape, 1).to_async(&gpu).unwrap();
                let (mut x, other, long) = (on(&[8, 4]), on(&[7]), on(&[20_000]));
                let (ids, mut rate) = (tensor![7, 0].to_async(&gpu).unwrap(), 0.0f32);
                assert_lean(1, || {
                    rate += 0.5;
                    tensor_fn!(x += rate);
                });
                assert_lean(1, || tensor_fn!(x * { [1.0f32, 2.0, 3.0, 4.0] }));
                assert_lean(1, || tensor_fn!(let y[b, d] = x[ids[b], d]; y));
                // Its partial sums take scratch memory.
                assert_lean(2, || tensor_fn!(sum(long)));
                assert_lean(3, || {
                    let (p, q) = tensor_fn!((x + 1.0, other * 3.0));
                    tensor_fn!(sum(p) * q)
                });
                let added = |value: f32| (1..=7).fold(value, |value, n| value + 0.5 * n as f32);
                assert!(x.to_vec().into_iter().eq(wave(&[32], 1).to_vec().into_iter().map(added)));
            }
        });
    }
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn memory_that_is_kept_for_reuse_stays_bounded_as_sizes_change() {
    alone(&[], || {
        let gpu = Cuda::new(0).unwrap();
        let free = gpu.free_memory().unwrap();
        for more in 0..40 {
            drop(Tensor::<u8>::zeros_on([(4 << 20) + more], &gpu).unwrap());
        }
        assert!(sim::counters().peak_device_bytes < 10 << 20, "{:?}", sim::counters());
        assert_eq!(gpu.free_memory().unwrap(), free);
    });
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn gpus_copy_directly_where_they_are_linked() {
    for (peers, pools) in [("1", "1"), ("1", "0"), ("0", "1")] {
        let settings =
            [("SIM_GPU_DEVICES", "2"), ("SIM_GPU_PEERS", peers), ("SIM_GPU_POOLS", pools)];
        alone(&settings, || {
            let gpus = [0, 1].map(|ordinal| Device::cuda(ordinal).unwrap());
            let host = wave(&[20, 30], 1);
            for (from, to) in [(0, 1), (1, 0)] {
                let mut x = host.to_async(&gpus[from]).unwrap();
                let (copies, counted) = measure(|| {
                    tensor_fn!(x += 1.0);
                    let copies = [x.to_async(&gpus[to]), x.t().to_async(&gpus[to])];
                    // It must wait for the copy.
                    tensor_fn!(x += 1.0);
                    copies.map(Result::unwrap)
                });
                let bytes = if peers == "1" { [4800, 0] } else { [0, 4800] };
                assert_eq!([counted.bytes_copied, counted.bytes_downloaded], bytes);
                assert_eq!(counted.host_waits, 0);
                let want = tensor_fn!(host + 1.0);
                assert!(
                    copies[0] == want && copies[1] == want.t() && copies[0].device() == gpus[to]
                );
            }
        });
    }
}
