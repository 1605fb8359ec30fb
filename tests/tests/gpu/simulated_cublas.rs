//! Matrix products through a reference implementation of cuBLAS's documented interface.

use std::path::Path;
use std::process::Command;
use std::{env, fs};
use tensor_fn::prelude::*;
use tensor_fn_tests::sim::{alone, measure};

/// Builds the reference library, unless this process has it, and gives a search path that does.
fn path_with_reference() -> String {
    let folder = Path::new(&env::var("SIM_GPU_FINDINGS").unwrap()).with_file_name("cublas");
    let path = env::var("LD_LIBRARY_PATH").unwrap();
    if folder.exists() {
        return path;
    }
    fs::create_dir(&folder).unwrap();
    let built = Command::new("rustc")
        .args(["--edition=2024", "--crate-type=cdylib", "-o"])
        .arg(folder.join("libcublas.so.12"))
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/reference-cublas/lib.rs"))
        .status();
    assert!(built.unwrap().success());
    format!("{}:{path}", folder.display())
}

/// Small integers, so that every order of summation gives the same bits.
fn integers<T: Float>(shape: &[usize]) -> Tensor<T> {
    Tensor::from_fn(shape, |i| T::from_f64((i * 7 % 11) as f64 - 5.0))
}

/// Runs `product` on both devices, and gives the number of kernels that the GPU launched.
fn launches<T: Float>(
    [a, b]: [&[usize]; 2],
    product: impl Fn(Tensor<T>, Tensor<T>) -> Tensor<T>,
) -> u64 {
    let gpu = Device::cuda(0).unwrap();
    let (a, b) = (integers::<T>(a), integers::<T>(b));
    let on_gpu = [&a, &b].map(|operand| operand.to(&gpu).unwrap());
    let (got, counted) = measure(|| product(on_gpu[0].clone(), on_gpu[1].clone()));
    assert_eq!(got.to_vec(), product(a, b).to_vec());
    counted.launches
}

fn plain<T: Float>(a: Tensor<T>, b: Tensor<T>) -> Tensor<T> {
    tensor_fn!(let c[i, j] = a[i, k] * b[k, j]; c).into_any_shape()
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn products_reach_the_library_with_the_right_arguments() {
    alone(&[("LD_LIBRARY_PATH", &path_with_reference())], || {
        let shapes: [&[usize]; 2] = [&[33, 40], &[40, 35]];
        assert_eq!(launches::<f32>(shapes, plain), 0);
        assert_eq!(launches::<f64>(shapes, plain), 0);
        assert_eq!(launches::<f16>(shapes, plain), 0);
        assert_eq!(launches::<bf16>(shapes, plain), 0);
        assert_eq!(launches::<f32>([&[40, 33], &[40, 35]], |a, b| plain(a.t(), b)), 0);
        assert_eq!(launches::<f32>([&[33, 40], &[35, 40]], |a, b| plain(a, b.t())), 0);
        let inner =
            |a: Tensor<f32>, b: Tensor<f32>| plain(a.slice((1.., 3..)), b.slice((3.., ..32)));
        assert_eq!(launches(shapes, inner), 0);

        let heads = |q: Tensor<f32>, k: Tensor<f32>| {
            tensor_fn!(let s[b, h, i, j] = q[b, i, h, d] * k[b, j, h, d]; s).into_any_shape()
        };
        assert_eq!(launches([&[2, 33, 3, 32], &[2, 34, 3, 32]], heads), 0);
        let two_sums = |a: Tensor<f32>, b: Tensor<f32>| {
            tensor_fn!(let c[i, j] = a[s, i, k] * b[s, k, j]; c).into_any_shape()
        };
        assert_eq!(launches([&[3, 33, 40], &[3, 40, 35]], two_sums), 0);

        // No axis of `a` has a step of 1, which cuBLAS cannot express.
        let strided = |a: Tensor<f32>, b| plain(a.slice((.., Step(.., 2))), b);
        assert!(launches([&[33, 80], &[40, 35]], strided) > 0);

        // A branch that is not taken gives 0 against an infinity, which the library makes NaN.
        let gradient = |a: Tensor<f32>, mut b: Tensor<f32>| {
            let a = a.with_grad();
            tensor_fn!(*b[k, j] = if j == 2 { 1.0 / 0.0 } else { b[k, j] });
            let loss = tensor_fn! {
                let c[i, j] = a[i, k] * b[k, j];
                sum(|i, j| if j == 2 { 0.0 } else { c[i, j] * c[i, j] })
            };
            let ((), counted) = measure(|| loss.backward());
            // Only the reference library copies.
            assert_eq!(counted.copies > 0, a.device().is_cuda());
            a.grad().unwrap()
        };
        launches(shapes, gradient);
    });
}
