//! Matrix products through cuBLAS: the installed one on a real GPU, and a reference implementation
//! of its documented interface on the simulated driver.

use std::env;
use tensor_fn::ErrorKind;
use tensor_fn::prelude::*;
use tensor_fn_tests::keep_log;
use tensor_fn_tests::sim::{alone, is_simulated, measure};

/// Runs `body` in a process of its own, in which the reference library, if there is one, is found
/// first and answers with these statuses.
#[track_caller]
fn with_cublas(statuses: &str, body: impl FnOnce()) {
    let mut path = env::var("LD_LIBRARY_PATH").unwrap_or_default();
    if let Some(reference) = env::var("SIM_GPU_CUBLAS").ok().filter(|it| !path.starts_with(it)) {
        path = format!("{reference}:{path}");
    }
    alone(&[("LD_LIBRARY_PATH", &path), ("SIM_GPU_CUBLAS_STATUSES", statuses)], body);
}

/// Small integers, so that every order of summation gives the same bits.
fn integers<T: Float>(shape: &[usize]) -> Tensor<T> {
    Tensor::from_fn(shape, |i| T::from_f64((i * 7 % 11) as f64 - 5.0))
}

/// Asserts that `product` gives the CPU's bits on the GPU. If the driver is simulated, it must
/// launch kernels of ours just if `generates` says so.
#[track_caller]
fn check<T: Float>(
    [a, b]: [&[usize]; 2],
    generates: bool,
    product: impl Fn(Tensor<T>, Tensor<T>) -> Tensor<T>,
) {
    let gpu = Device::cuda(0).unwrap();
    let (a, b) = (integers::<T>(a), integers::<T>(b));
    let on_gpu = [&a, &b].map(|operand| operand.to(&gpu).unwrap());
    let run = || product(on_gpu[0].clone(), on_gpu[1].clone());
    assert_eq!(run().to_vec(), product(a, b).to_vec());
    if is_simulated() {
        assert_eq!(measure(run).1.launches > 0, generates);
    }
}

const SHAPES: [&[usize]; 2] = [&[33, 40], &[40, 35]];

fn plain<T: Float>(a: Tensor<T>, b: Tensor<T>) -> Tensor<T> {
    tensor_fn!(let c[i, j] = a[i, k] * b[k, j]; c).into_any_shape()
}

/// Three calls of cuBLAS, of which the last two add to the result.
fn check_two_sums(generates: bool) {
    check([&[3, 33, 40], &[3, 40, 35]], generates, |a: Tensor<f32>, b| {
        tensor_fn!(let c[i, j] = a[s, i, k] * b[s, k, j]; c).into_any_shape()
    });
}

#[test]
#[ignore = "needs a CUDA driver and cuBLAS"]
fn products_reach_the_library_with_the_right_arguments() {
    with_cublas("0", || {
        let log = keep_log();
        // The second pair is aligned as the tensor cores' fastest kernels need.
        for shapes in [SHAPES, [&[64, 64], &[64, 128]]] {
            check::<f32>(shapes, false, plain);
            check::<f64>(shapes, false, plain);
            check::<f16>(shapes, false, plain);
            check::<bf16>(shapes, false, plain);
        }
        check::<f32>([&[40, 33], &[40, 35]], false, |a, b| plain(a.t(), b));
        check::<f32>([&[33, 40], &[35, 40]], false, |a, b| plain(a, b.t()));
        check::<f32>(SHAPES, false, |a, b| plain(a.slice((1.., 3..)), b.slice((3.., ..32))));
        check([&[2, 33, 3, 32], &[2, 34, 3, 32]], false, |q: Tensor<f32>, k| {
            tensor_fn!(let s[b, h, i, j] = q[b, i, h, d] * k[b, j, h, d]; s).into_any_shape()
        });
        check_two_sums(false);

        // TF32 would lose the last bits of these factors.
        check::<f32>([&[64, 64], &[64, 128]], true, |a, b| plain(a + 4096.0, b));
        // No axis of `a` has a step of 1, which cuBLAS cannot express.
        check::<f32>([&[33, 80], &[40, 35]], true, |a, b| plain(a.slice((.., Step(.., 2))), b));

        // A branch that is not taken gives 0 against an infinity, which the library makes NaN.
        check(SHAPES, true, |a: Tensor<f32>, mut b| {
            let a = a.with_grad();
            tensor_fn!(*b[k, j] = if j == 2 { 1.0 / 0.0 } else { b[k, j] });
            let loss = tensor_fn! {
                let c[i, j] = a[i, k] * b[k, j];
                sum(|i, j| if j == 2 { 0.0 } else { c[i, j] * c[i, j] })
            };
            if is_simulated() {
                // Only the reference library copies.
                assert_eq!(measure(|| loss.backward()).1.copies > 0, a.device().is_cuda());
            } else {
                loss.backward();
            }
            a.grad().unwrap()
        });
        assert!(!log().contains("uses a generated kernel"), "{}", log());
        let loaded = std::fs::read_to_string("/proc/self/maps").unwrap();
        assert!(loaded.contains("libcublas.so"), "{}", log());
    });
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn simulated_refusals_fall_back_to_a_generated_kernel() {
    for statuses in ["3", "8", "15"] {
        with_cublas(statuses, || {
            check::<bf16>(SHAPES, true, plain);
            let (a, b) = (integers::<f32>(&[96, 40]), integers::<f32>(&[40, 64]));
            let executor = Executor::new(&Device::cuda(0).unwrap()).memory_budget(1 << 20);
            let streamed = executor.install(|| plain(a.clone(), b.clone()));
            assert_eq!(streamed.to_vec(), plain(a, b).to_vec());
        });
    }
    with_cublas("0,0,15", || check_two_sums(true));
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn simulated_failure_is_an_error() {
    with_cublas("13", || {
        let a = integers::<f32>(&[40, 40]).to(&Device::cuda(0).unwrap()).unwrap();
        let error = try_tensor_fn!(let c[i, j] = a[i, k] * a[k, j]; c).unwrap_err();
        assert!(error.kind() == ErrorKind::Driver && error.to_string().contains("13"), "{error}");
    });
}

#[test]
#[ignore = "needs a CUDA driver and cuBLAS"]
fn tf32_is_used_only_while_it_is_allowed() {
    with_cublas("0", || {
        let gpu = Cuda::new(0).unwrap();
        // Its last bit is below those of TF32.
        let value = 1.0 + 2f64.powi(-13);
        fn element<T: Float>(value: f64) -> T {
            let [a, b] = [value, 1.0].map(|it| Tensor::full([64, 64], T::from_f64(it)));
            let [a, b] =
                [a, b].map(|it| it.into_any_shape().to(&Device::cuda(0).unwrap()).unwrap());
            plain(a, b).at([3, 5])
        }
        assert_eq!(f64::from(element::<f32>(value)), 64.0 * value);
        gpu.allow_tf32(true);
        assert_eq!(element::<f64>(value), 64.0 * value);
        // The real library may, and need not.
        let rounded = f64::from(element::<f32>(value));
        assert!(rounded == 64.0 || (!is_simulated() && rounded == 64.0 * value), "{rounded}");
        gpu.allow_tf32(false);
        assert_eq!(f64::from(element::<f32>(value)), 64.0 * value);
    });
}
