//! Factorisations, substitutions and dynamic programs: one call for each pivot.

use tensor_fn::prelude::*;

use crate::trial::{Kernel, Matrix, Vector, kernel};

pub const KERNELS: &[Kernel] = &[
    kernel!("cholesky", |a: Matrix| cholesky(a.clone())),
    kernel!("lu", |a: Matrix| lu(a.clone())),
    kernel!("ludcmp", |a: Matrix, b: Vector| ludcmp(a.clone(), b.clone())),
    kernel!("trisolv", |lower: Matrix, b: Vector| trisolv(&lower, b.clone())),
    kernel!("durbin", |r: Vector| durbin(&r)),
    kernel!("gramschmidt", |a: Matrix| gram_schmidt(a.clone())),
    kernel!("floyd_warshall", |edges: Matrix<i32>| floyd_warshall(edges.clone())),
    kernel!("nussinov", |bases: Vector<i32>| nussinov(&bases)),
];

fn cholesky(mut a: Matrix) -> Matrix {
    for j in 0..a.shape()[0] {
        tensor_fn! {
            a[i in j.., {j}] -= sum(|k in 0..j| a[i, k] * a[{j}, k]);
            a[i in j.., {j}] /= sqrt(a[{j}, {j}]);
        }
    }
    a
}

fn lu(mut a: Matrix) -> Matrix {
    for k in 0..a.shape()[0] {
        tensor_fn! {
            a[i in k + 1.., {k}] /= a[{k}, {k}];
            a[i in k + 1.., j in k + 1..] -= a[i, {k}] * a[{k}, j];
        }
    }
    a
}

fn ludcmp(a: Matrix, mut x: Vector) -> (Matrix, Vector) {
    let a = lu(a);
    for i in 0..x.len() {
        tensor_fn!(x[{i}] -= sum(|k in 0..i| a[{i}, k] * x[k]));
    }
    for i in (0..x.len()).rev() {
        tensor_fn!(*x[{i}] = (x[{i}] - sum(|k in i + 1..| a[{i}, k] * x[k])) / a[{i}, {i}]);
    }
    (a, x)
}

fn trisolv(lower: &Matrix, mut x: Vector) -> Vector {
    for i in 0..x.len() {
        tensor_fn!(*x[{i}] = (x[{i}] - sum(|k in 0..i| lower[{i}, k] * x[k])) / lower[{i}, {i}]);
    }
    x
}

fn durbin(r: &Vector) -> Vector {
    let (mut y, mut beta) = (r.zeros_like(), Tensor::scalar(1.0f64));
    for k in 0..r.len() {
        tensor_fn! {
            let alpha[] = -(r[{k}] + sum(|i in 0..k| r[{k} - 1 - i] * y[i])) / beta;
            y[i in 0..k] += alpha * y[{k} - 1 - i];
            *y[{k}] = alpha;
            beta *= 1.0 - alpha * alpha;
        }
    }
    y
}

fn gram_schmidt(mut q: Matrix) -> (Matrix, Matrix) {
    let n = q.shape()[1];
    let mut r = Tensor::<f64>::zeros(shape![dyn n, dyn n]);
    for k in 0..n {
        tensor_fn! {
            *r[{k}, {k}] = norm(|i| q[i, {k}]);
            q[i, {k}] /= r[{k}, {k}];
            *r[{k}, j in k + 1..] = sum(|i| q[i, {k}] * q[i, j]);
            q[i, j in k + 1..] -= q[i, {k}] * r[{k}, j];
        }
    }
    (q, r)
}

fn floyd_warshall(mut path: Matrix<i32>) -> Matrix<i32> {
    for k in 0..path.shape()[0] {
        tensor_fn!(*path[i, j] = min(path[i, j], path[i, {k}] + path[{k}, j]));
    }
    path
}

/// The most pairs that each stretch of bases can fold into, from the shortest stretches up.
fn nussinov(bases: &Vector<i32>) -> Matrix<i32> {
    let n = bases.len();
    let mut best = Tensor::<i32>::zeros(shape![dyn n, dyn n]);
    for span in 1..n {
        tensor_fn! {
            *best[i in 0..n - span, i + {span}] = max(
                best[i + 1, i + {span} - 1] + (span > 1 && bases[i] + bases[i + {span}] == 3) as i32,
                max(|k in 0..span| best[i, i + k] + best[i + k + 1, i + {span}]),
            );
        }
    }
    best
}
