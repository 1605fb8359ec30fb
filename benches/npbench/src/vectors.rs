//! Products of a matrix and vectors.

use std::cell::RefCell;

use tensor_fn::prelude::*;

use crate::trial::{Kernel, Matrix, Vector, kernel};

pub const KERNELS: &[Kernel] = &[
    kernel!("atax", |a: Matrix, x: Vector| atax(&a, &x)),
    kernel!("bicg", |a: Matrix, p: Vector, r: Vector| bicg(&a, &p, &r)),
    kernel!("mvt", |a: Matrix, x1: Vector, x2: Vector, y1: Vector, y2: Vector| {
        mvt(&a, &x1, &x2, &y1, &y2)
    }),
    kernel!("gesummv", |s: f64, t: f64, a: Matrix, b: Matrix, x: Vector| gesummv(s, t, &a, &b, &x)),
    kernel!("gemver", |a: RefCell<Matrix>,
                       u1: Vector,
                       v1: Vector,
                       u2: Vector,
                       v2: Vector,
                       y: Vector,
                       z: Vector| {
        let a = &mut *a.borrow_mut();
        let vectors = gemver(a, &u1, &v1, &u2, &v2, &y, &z);
        (a.clone(), vectors)
    }),
    kernel!("spmv", |starts: Vector<u32>, column: Vector<u32>, value: Vector, x: Vector| {
        spmv(&starts, &column, &value, &x)
    }),
];

tensor_fn! {
    fn atax(a: f64[M, N], x: f64[N]) -> f64[N] {
        let ax[i] = a[i, j] * x[j];
        let y[j] = a[i, j] * ax[i];
        y
    }

    fn bicg(a: f64[N, M], p: f64[M], r: f64[N]) -> (f64[N], f64[M]) {
        let q[i] = a[i, j] * p[j];
        let s[j] = r[i] * a[i, j];
        (q, s)
    }

    fn mvt(a: f64[N, N], x1: f64[N], x2: f64[N], y1: f64[N], y2: f64[N]) -> (f64[N], f64[N]) {
        let (rows, columns) = bicg(a, y1, y2);
        (x1 + rows, x2 + columns)
    }

    fn gesummv(alpha: f64, beta: f64, a: f64[N, N], b: f64[N, N], x: f64[N]) -> f64[N] {
        let y[i] = alpha * sum(|j| a[i, j] * x[j]) + beta * sum(|j| b[i, j] * x[j]);
        y
    }

    fn gemver(
        a: &mut f64[N, N], u1: f64[N], v1: f64[N], u2: f64[N], v2: f64[N], y: f64[N], z: f64[N],
    ) -> (f64[N], f64[N]) {
        a[i, j] += u1[i] * v1[j] + u2[i] * v2[j];
        let x[j] = 1.2 * sum(|i| a[i, j] * y[i]) + z[j];
        let w[i] = 1.5 * sum(|j| a[i, j] * x[j]);
        (x, w)
    }

    fn spmv(starts: u32[M], column: u32[E], value: f64[E], x: f64[N]) -> f64[R] {
        let y[r in 0..M - 1] = sum(|p in starts[r]..starts[r + 1]| value[p] * x[column[p]]);
        y
    }
}
