//! Products of matrices.

use tensor_fn::prelude::*;

use crate::trial::{Cube, Kernel, Matrix, kernel};

pub const KERNELS: &[Kernel] = &[
    kernel!("gemm", |s: f64, t: f64, a: Matrix, b: Matrix, c: Matrix| gemm(s, t, &a, &b, &c)),
    kernel!("k2mm", |s: f64, t: f64, a: Matrix, b: Matrix, c: Matrix, d: Matrix| {
        k2mm(s, t, &a, &b, &c, &d)
    }),
    kernel!("k3mm", |a: Matrix, b: Matrix, c: Matrix, d: Matrix| k3mm(&a, &b, &c, &d)),
    kernel!("doitgen", |a: Cube, c: Matrix| doitgen(&a, &c)),
    kernel!("symm", |s: f64, t: f64, a: Matrix, b: Matrix, c: Matrix| symm(s, t, &a, &b, &c)),
    kernel!("syrk", |s: f64, t: f64, a: Matrix, c: Matrix| syrk(s, t, &a, &c)),
    kernel!("syr2k", |s: f64, t: f64, a: Matrix, b: Matrix, c: Matrix| syr2k(s, t, &a, &b, &c)),
    kernel!("trmm", |s: f64, a: Matrix, b: Matrix| trmm(s, &a, &b)),
    kernel!("covariance", |x: Matrix| covariance(&x)),
    kernel!("covariance2", |x: Matrix| covariance(&x)),
    kernel!("correlation", |x: Matrix| correlation(&x)),
];

tensor_fn! {
    fn gemm(alpha: f64, beta: f64, a: f64[I, K], b: f64[K, J], c: f64[I, J]) -> f64[I, J] {
        let out[i, j] = alpha * sum(|k| a[i, k] * b[k, j]) + beta * c[i, j];
        out
    }

    fn k2mm(alpha: f64, beta: f64, a: f64[I, K], b: f64[K, J], c: f64[J, L], d: f64[I, L]) -> f64[I, L] {
        let ab[i, j] = a[i, k] * b[k, j];
        gemm(alpha, beta, ab, c, d)
    }

    fn k3mm(a: f64[I, K], b: f64[K, J], c: f64[J, M], d: f64[M, L]) -> f64[I, L] {
        let ab[i, j] = a[i, k] * b[k, j];
        let abc[i, m] = ab[i, j] * c[j, m];
        let out[i, l] = abc[i, m] * d[m, l];
        out
    }

    fn doitgen(a: f64[R, Q, P], c: f64[P, P]) -> f64[R, Q, P] {
        let out[r, q, p] = a[r, q, s] * c[s, p];
        out
    }

    /// Only the lower triangle of `a` counts.
    fn symm(alpha: f64, beta: f64, a: f64[M, M], b: f64[M, N], c: f64[M, N]) -> f64[M, N] {
        let whole[i, k] = if k <= i { a[i, k] } else { a[k, i] };
        gemm(alpha, beta, whole, b, c)
    }

    fn syrk(alpha: f64, beta: f64, a: f64[N, M], c: f64[N, N]) -> f64[N, N] {
        let square[i, j] = a[i, k] * a[j, k];
        let out[i, j] = if j <= i { alpha * square[i, j] + beta * c[i, j] } else { c[i, j] };
        out
    }

    fn syr2k(alpha: f64, beta: f64, a: f64[N, M], b: f64[N, M], c: f64[N, N]) -> f64[N, N] {
        let both[i, j] = sum(|k| a[i, k] * b[j, k] + b[i, k] * a[j, k]);
        let out[i, j] = if j <= i { alpha * both[i, j] + beta * c[i, j] } else { c[i, j] };
        out
    }

    /// By the transpose of a lower triangle with a diagonal of ones.
    fn trmm(alpha: f64, a: f64[M, M], b: f64[M, N]) -> f64[M, N] {
        let out[i, j] = alpha * (b[i, j] + sum(|k in i + 1..| a[k, i] * b[k, j]));
        out
    }

    fn covariance(x: f64[N, M]) -> f64[M, M] {
        let centred[n, i] = x[n, i] - mean(|k| x[k, i]);
        let out[i, j] = sum(|n| centred[n, i] * centred[n, j]) / (N - 1) as f64;
        out
    }

    fn correlation(x: f64[N, M]) -> f64[M, M] {
        let centred[n, i] = x[n, i] - mean(|k| x[k, i]);
        let spread[i] = sqrt(mean(|n| centred[n, i].powi(2)));
        let z[n, i] = centred[n, i] / if spread[i] <= 0.1 { 1.0 } else { spread[i] };
        let out[i, j] = if i == j { 1.0 } else { mean(|n| z[n, i] * z[n, j]) };
        out
    }
}
