//! Checks and times plain matrix products, and the scientific kernels that are products.

use bench_harness::{Bench, Problem, Result};
use bench_ours::Inputs;
use tensor_fn::prelude::*;

use super::time;

tensor_fn! {
    fn trmm(a: f64[N, N], b: f64[N, M]) -> f64[N, M] {
        let c[i, j] = sum(|k| if k >= i { a[i, k] * b[k, j] } else { 0.0 });
        c
    }

    fn two_products(a: f64[N, K], b: f64[M, K], c: f64[N, K], d: f64[M, K]) -> f64[N, M] {
        let y[i, j] = sum(|k| a[i, k] * b[j, k] + c[i, k] * d[j, k]);
        y
    }

    fn syr2k(a: f64[N, K], b: f64[N, K]) -> f64[N, N] {
        let c[i, j] = sum(|k| a[i, k] * b[j, k] + b[i, k] * a[j, k]);
        c
    }

    fn covariance(x: f64[N, D]) -> f64[D, D] {
        let level[i] = mean(|k| x[k, i]);
        let c[i, j] = sum(|k| (x[k, i] - level[i]) * (x[k, j] - level[j])) / (N - 1) as f64;
        c
    }
}

pub fn solve(problem: Problem, inputs: &Inputs<'_>, bench: &Bench) -> Result {
    let wide = |k| inputs.converted::<f64, shape![dyn, dyn]>(k, f64::from);
    if problem == Problem::Covariance {
        let x = wide(0)?;
        return time(bench, || covariance(&x));
    }
    if matches!(
        problem,
        Problem::Trmm | Problem::TwoProducts | Problem::Syr2k | Problem::ProductF64
    ) {
        let (a, b) = (wide(0)?, wide(1)?);
        return match problem {
            Problem::Trmm => time(bench, || trmm(&a, &b)),
            Problem::Syr2k => time(bench, || syr2k(&a, &b)),
            Problem::TwoProducts => {
                let (c, d) = (wide(2)?, wide(3)?);
                time(bench, || two_products(&a, &b, &c, &d))
            }
            _ => time(bench, || a.matmul(&b)),
        };
    }
    let (a, b): (Tensor<f32>, Tensor<f32>) = (inputs.floats(0)?, inputs.floats(1)?);
    let (a, b) = match problem {
        Problem::ProductNt => (a, b.t()),
        Problem::ProductTn => (a.t(), b),
        _ => (a, b),
    };
    time(bench, || a.matmul(&b))
}
