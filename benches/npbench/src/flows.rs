//! Incompressible flow in a square of side 2, with density 1.

use tensor_fn::prelude::*;

use crate::trial::{Kernel, Matrix, kernel};

pub const KERNELS: &[Kernel] = &[
    kernel!("cavity_flow", |steps: usize, sweeps: usize, u: Matrix, v: Matrix, p: Matrix| {
        cavity_flow(steps, sweeps, [&u, &v, &p].map(Matrix::clone))
    }),
    kernel!("channel_flow", |sweeps: usize, u: Matrix, v: Matrix, p: Matrix| {
        channel_flow(sweeps, [&u, &v, &p].map(Matrix::clone))
    }),
];

const VISCOSITY: f64 = 0.1;
const SETTLED: f64 = 0.001;

/// The steps in space and in time.
fn spacing(n: usize) -> (f64, f64) {
    (2.0 / (n - 1) as f64, 0.1 / (n - 1).pow(2) as f64)
}

/// A lid drags the fluid along the top of a closed box.
fn cavity_flow(steps: usize, sweeps: usize, [mut u, mut v, mut p]: [Matrix; 3]) -> [Matrix; 3] {
    let n = u.shape()[0];
    let ((h, dt), mut b) = (spacing(n), p.zeros_like());
    let (squeeze, carry, diffuse) = (h / (8.0 * dt), dt / h, VISCOSITY * dt / (h * h));
    for _ in 0..steps {
        tensor_fn! {
            let source = |i, j| {
                let (ux, uy) = (u[i, j + 1] - u[i, j - 1], u[i + 1, j] - u[i - 1, j]);
                let (vx, vy) = (v[i, j + 1] - v[i, j - 1], v[i + 1, j] - v[i - 1, j]);
                squeeze * (ux + vy) - (ux * ux + 2.0 * uy * vx + vy * vy) / 16.0
            };
            *b[i in 1..n - 1, j in 1..n - 1] = source(i, j);
        }
        for _ in 0..sweeps {
            tensor_fn! {
                *p[i in 1..n - 1, j in 1..n - 1] =
                    0.25 * (p[i, j - 1] + p[i, j + 1] + p[i - 1, j] + p[i + 1, j]) - b[i, j];
                *p[i, 0] = p[i, 1];
                *p[i, {n - 1}] = p[i, {n - 2}];
                *p[0, j] = p[1, j];
                *p[{n - 1}, j] = 0.0;
            }
        }
        (u, v) = tensor_fn! {
            let moved = |f, rise, i, j| f[i, j]
                - carry * (u[i, j] * (f[i, j] - f[i, j - 1])
                    + v[i, j] * (f[i, j] - f[i - 1, j]) + 0.5 * rise)
                + diffuse * (f[i, j - 1] + f[i, j + 1] + f[i - 1, j] + f[i + 1, j] - 4.0 * f[i, j]);
            let is_inside = |i, j| i > 0 && i < n - 1 && j > 0 && j < n - 1;
            let new_u[i, j] = if is_inside(i, j) { moved(u, p[i, j + 1] - p[i, j - 1], i, j) }
                else if i == n - 1 { 1.0 } else { 0.0 };
            let new_v[i, j] =
                if is_inside(i, j) { moved(v, p[i + 1, j] - p[i - 1, j], i, j) } else { 0.0 };
            (new_u, new_v)
        };
    }
    [u, v, p]
}

/// A force of 1 drives the fluid between two walls, until its flow has settled.
fn channel_flow(sweeps: usize, [mut u, mut v, mut p]: [Matrix; 3]) -> [Matrix; 3] {
    let n = u.shape()[0];
    let ((h, dt), mut b) = (spacing(n), p.zeros_like());
    let (squeeze, carry, diffuse) = (h / (8.0 * dt), dt / h, VISCOSITY * dt / (h * h));
    let mut flow = u.sum().item();
    loop {
        tensor_fn! {
            let source = |i, j| {
                let (ux, uy) = (u[i, wrap(j + 1)] - u[i, wrap(j - 1)], u[i + 1, j] - u[i - 1, j]);
                let (vx, vy) = (v[i, wrap(j + 1)] - v[i, wrap(j - 1)], v[i + 1, j] - v[i - 1, j]);
                squeeze * (ux + vy) - (ux * ux + 2.0 * uy * vx + vy * vy) / 16.0
            };
            *b[i in 1..n - 1, j] = source(i, j);
        }
        for _ in 0..sweeps {
            tensor_fn! {
                *p[i in 1..n - 1, j] = 0.25
                    * (p[i, wrap(j - 1)] + p[i, wrap(j + 1)] + p[i - 1, j] + p[i + 1, j]) - b[i, j];
                *p[0, j] = p[1, j];
                *p[{n - 1}, j] = p[{n - 2}, j];
            }
        }
        (u, v) = tensor_fn! {
            let moved = |f, rise, i, j| f[i, j]
                - carry * (u[i, j] * (f[i, j] - f[i, wrap(j - 1)])
                    + v[i, j] * (f[i, j] - f[i - 1, j]) + 0.5 * rise)
                + diffuse * (f[i, wrap(j - 1)] + f[i, wrap(j + 1)]
                    + f[i - 1, j] + f[i + 1, j] - 4.0 * f[i, j]);
            let is_inside = |i| i > 0 && i < n - 1;
            let new_u[i, j] = if is_inside(i) {
                moved(u, p[i, wrap(j + 1)] - p[i, wrap(j - 1)], i, j) + dt
            } else { 0.0 };
            let new_v[i, j] =
                if is_inside(i) { moved(v, p[i + 1, j] - p[i - 1, j], i, j) } else { 0.0 };
            (new_u, new_v)
        };
        let before = std::mem::replace(&mut flow, u.sum().item());
        if (flow - before) / flow <= SETTLED {
            return [u, v, p];
        }
    }
}
