//! Stencils whose points are independent within a step.

use tensor_fn::prelude::*;

use crate::trial::{Cube, Kernel, Matrix, Vector, kernel};

pub const KERNELS: &[Kernel] = &[
    kernel!("jacobi_1d", |steps: usize, a: Vector, b: Vector| {
        take_turns(steps, &a, &b, |to, u| jacobi_1d(to, u))
    }),
    kernel!("jacobi_2d", |steps: usize, a: Matrix, b: Matrix| {
        take_turns(steps, &a, &b, |to, u| jacobi_2d(to, u))
    }),
    kernel!("heat_3d", |steps: usize, a: Cube, b: Cube| {
        take_turns(steps, &a, &b, |to, u| heat_3d(to, u))
    }),
    kernel!("fdtd_2d", |ex: Matrix, ey: Matrix, hz: Matrix, source: Vector| {
        let [mut ex, mut ey, mut hz] = [&ex, &ey, &hz].map(Matrix::clone);
        (0..source.len()).for_each(|t| fdtd_2d(&mut ex, &mut ey, &mut hz, &source, t));
        [ex, ey, hz]
    }),
    kernel!("hdiff", |u: Cube, coefficient: Cube| hdiff(&u, &coefficient)),
];

/// Two grids fill each other's interior in turn. The start counts as a step.
fn take_turns<G: Clone>(steps: usize, a: &G, b: &G, step: impl Fn(&mut G, &G)) -> G {
    let (mut a, mut b) = (a.clone(), b.clone());
    for _ in 1..steps {
        step(&mut b, &a);
        step(&mut a, &b);
    }
    a
}

tensor_fn! {
    fn jacobi_1d(to: &mut f64[N], u: f64[N]) {
        *to[i in 1..N - 1] = 0.33333 * (u[i - 1] + u[i] + u[i + 1]);
    }

    fn jacobi_2d(to: &mut f64[N, N], u: f64[N, N]) {
        *to[i in 1..N - 1, j in 1..N - 1] =
            0.2 * (u[i, j] + u[i, j - 1] + u[i, j + 1] + u[i + 1, j] + u[i - 1, j]);
    }

    fn heat_3d(to: &mut f64[N, N, N], u: f64[N, N, N]) {
        *to[i in 1..N - 1, j in 1..N - 1, k in 1..N - 1] = 0.25 * u[i, j, k] + 0.125 * (
            (u[i + 1, j, k] + u[i - 1, j, k])
                + (u[i, j + 1, k] + u[i, j - 1, k])
                + (u[i, j, k + 1] + u[i, j, k - 1])
        );
    }

    fn fdtd_2d(ex: &mut f64[H, W], ey: &mut f64[H, W], hz: &mut f64[H, W], source: f64[T], t: usize) {
        *ey[0, j] = source[{t}];
        ey[i in 1..H, j] -= 0.5 * (hz[i, j] - hz[i - 1, j]);
        ex[i, j in 1..W] -= 0.5 * (hz[i, j] - hz[i, j - 1]);
        hz[i in 0..H - 1, j in 0..W - 1] -= 0.7 * (ex[i, j + 1] - ex[i, j] + ey[i + 1, j] - ey[i, j]);
    }

    fn hdiff(u: f64[P, Q, K], coefficient: f64[I, J, K]) -> f64[I, J, K] {
        let lap[i in 0..I + 2, j in 0..J + 2, k] = 4.0 * u[i + 1, j + 1, k]
            - (u[i + 2, j + 1, k] + u[i, j + 1, k] + u[i + 1, j + 2, k] + u[i + 1, j, k]);
        let limited = |flux, slope| if flux * slope > 0.0 { 0.0 } else { flux };
        let down[i in 0..I + 1, j in 0..J, k] =
            limited(lap[i + 1, j + 1, k] - lap[i, j + 1, k], u[i + 2, j + 2, k] - u[i + 1, j + 2, k]);
        let across[i in 0..I, j in 0..J + 1, k] =
            limited(lap[i + 1, j + 1, k] - lap[i + 1, j, k], u[i + 2, j + 2, k] - u[i + 2, j + 1, k]);
        let out[i in 0..I, j in 0..J, k] = u[i + 2, j + 2, k] - coefficient[i, j, k]
            * (down[i + 1, j, k] - down[i, j, k] + across[i, j + 1, k] - across[i, j, k]);
        out
    }
}
