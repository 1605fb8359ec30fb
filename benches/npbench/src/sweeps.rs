//! Recurrences along the lines of a grid.

use tensor_fn::prelude::*;

use crate::trial::{Cube, Kernel, Matrix, kernel};

pub const KERNELS: &[Kernel] = &[
    kernel!("adi", |steps: usize, u: Matrix| adi(steps, u.clone())),
    kernel!("deriche", |alpha: f64, image: Matrix| deriche(alpha, &image)),
    kernel!("vadv", |stage: Cube, u: Cube, wind: Cube, position: Cube, tendency: Cube| {
        vadv(&stage, &u, &wind, &position, &tendency)
    }),
    kernel!("seidel_2d", |steps: usize, u: Matrix| seidel_2d(steps, u.clone())),
];

const RELAXATION: f64 = 0.15;

tensor_fn! {
    /// Solves down the columns of `u`, into the rows of `to`, between edges of 1.
    fn adi_half(to: &mut f64[N, N], u: f64[N, N], implicit: f64, explicit: f64) {
        let p[j in 0..N - 2] = scan(0.0, |p0, j| implicit / (1.0 + implicit * (2.0 - p0)));
        let given[j in 0..N - 2, i in 0..N - 2] =
            explicit * (u[j + 1, i] + u[j + 1, i + 2]) + (1.0 - 2.0 * explicit) * u[j + 1, i + 1];
        let q[j, i] = scan(1.0, |q0, j| (given[j, i] / implicit + q0) * p[j]);
        let x[j, i] = rscan(1.0, |next, j| q[j, i] + p[j] * next);
        *to[i in 1..N - 1, j in 1..N - 1] = x[j - 1, i - 1];
        *to[i in 1..N - 1, 0] = 1.0;
        *to[i in 1..N - 1, N - 1] = 1.0;
    }

    /// Vertical advection: a tridiagonal system in each column of air.
    fn vadv(
        stage: f64[I, J, K], u: f64[I, J, K], wind: f64[P, J, K],
        position: f64[I, J, K], tendency: f64[I, J, K],
    ) -> f64[I, J, K] {
        let across = |i, j, k| {
            if k > 0 && k < K { 0.125 * (wind[i + 1, j, k] + wind[i, j, k]) } else { 0.0 }
        };
        let (c[i in 0..I, j, k], d[i, j, k]) = scan((0.0, 0.0), |(c0, d0), k| {
            let (lower, upper) = (across(i, j, k), across(i, j, k + 1));
            let given = RELAXATION * position[i, j, k] + tendency[i, j, k] + stage[i, j, k]
                - lower * (u[i, j, k] - u[i, j, edge(k - 1)])
                - upper * (u[i, j, edge(k + 1)] - u[i, j, k]);
            let scale = 1.0 / (RELAXATION + lower * (1.0 + c0) - upper);
            (upper * scale, (given + lower * d0) * scale)
        });
        let x[i, j, k] = rscan(0.0, |next, k| d[i, j, k] - c[i, j, k] * next);
        RELAXATION * (x - position)
    }
}

fn adi(steps: usize, mut u: Matrix) -> Matrix {
    let (mut turned, rate) = (u.zeros_like(), u.len() as f64 / steps as f64);
    for _ in 0..steps {
        adi_half(&mut turned, &u, rate, rate / 2.0);
        adi_half(&mut u, &turned, rate / 2.0, rate);
    }
    u
}

/// A recursive filter, forwards and backwards along each axis.
fn deriche(alpha: f64, image: &Matrix) -> Matrix {
    let decay = (-alpha).exp();
    let a1 = (1.0 - decay).powi(2) / (1.0 + alpha * decay - (2.0 * alpha).exp());
    let (a2, a3, a4) =
        (a1 * decay * (alpha - 1.0), a1 * decay * (alpha + 1.0), -a1 * decay * decay);
    let (b1, b2) = ((-alpha).exp2(), -decay * decay);
    tensor_fn! {
        let causal = |(y1, y2, x1), x| (a1 * x + a2 * x1 + b1 * y1 + b2 * y2, y1, x);
        let anticausal = |(y1, y2, x1, x2), x| (a3 * x1 + a4 * x2 + b1 * y1 + b2 * y2, y1, x, x1);
        let across[i, j] = scan((0.0, 0.0, 0.0), |s, j| causal(s, image[i, j])).0
            + rscan((0.0, 0.0, 0.0, 0.0), |s, j| anticausal(s, image[i, j])).0;
        out[i, j] = scan((0.0, 0.0, 0.0), |s, i| causal(s, across[i, j])).0
            + rscan((0.0, 0.0, 0.0, 0.0), |s, i| anticausal(s, across[i, j])).0;
    }
    out
}

/// Each point takes the mean of its window, in which those before it are already new.
fn seidel_2d(steps: usize, mut u: Matrix) -> Matrix {
    let n = u.shape()[0];
    for i in (1..steps).flat_map(|_| 1..n - 1) {
        tensor_fn! {
            let known[j in 0..n - 2] = u[{i}, j + 1] + u[{i}, j + 2]
                + sum(|k in 0..3| u[{i - 1}, j + k] + u[{i + 1}, j + k]);
            let row[j] = scan(u[{i}, 0], |west, j| (west + known[j]) * (1.0 / 9.0));
            *u[{i}, j in 1..n - 1] = row[j - 1];
        }
    }
    u
}
