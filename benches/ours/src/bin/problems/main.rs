//! Checks and times the scientific kernels and the model layers, as a user would write them.

mod algorithms;
mod layers;
mod products;

use std::cell::RefCell;
use std::process::ExitCode;

use bench_harness::constants::*;
use bench_harness::{Bench, Case, Family, Problem, Result};
use bench_ours::Inputs;
use tensor_fn::prelude::*;

tensor_fn! {
    fn blur(image: u8[H, W]) -> u8[H, W] {
        let at = |i, j| image[clamp(i, 0, H - 1), clamp(j, 0, W - 1)];
        let out[i in 0..H, j in 0..W] = (sum(|p in -1..=1, q in -1..=1| at(i + p, j + q)) / 9) as u8;
        out
    }

    fn periodic(u: f32[H, W]) -> f32[H, W] {
        let out[i, j] = u[i, j] + 0.2 * (u[(i + 1) % H, j] + u[(i + H - 1) % H, j]
            + u[i, (j + 1) % W] + u[i, (j + W - 1) % W] - 4.0 * u[i, j]);
        out
    }

    fn jacobi(to: &mut f64[H, W], u: f64[H, W]) {
        *to[i in 1..H - 1, j in 1..W - 1] =
            0.2 * (u[i, j] + u[i, j - 1] + u[i, j + 1] + u[i + 1, j] + u[i - 1, j]);
    }

    fn heat(to: &mut f64[N, N, N], u: f64[N, N, N]) {
        *to[i in 1..N - 1, j in 1..N - 1, k in 1..N - 1] = u[i, j, k]
            + 0.125 * (u[i + 1, j, k] - 2.0 * u[i, j, k] + u[i - 1, j, k])
            + 0.125 * (u[i, j + 1, k] - 2.0 * u[i, j, k] + u[i, j - 1, k])
            + 0.125 * (u[i, j, k + 1] - 2.0 * u[i, j, k] + u[i, j, k - 1]);
    }

    fn fdtd(ex: &mut f64[H, W], ey: &mut f64[H, W], hz: &mut f64[H, W]) {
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

    fn gemver(
        a: &mut f64[N, N], u1: f64[N], v1: f64[N], u2: f64[N], v2: f64[N], y: f64[N], z: f64[N],
    ) -> (f64[N], f64[N]) {
        a[i, j] += u1[i] * v1[j] + u2[i] * v2[j];
        let x[j] = 1.2 * sum(|i| a[i, j] * y[i]) + z[j];
        let w[i] = 1.5 * sum(|j| a[i, j] * x[j]);
        (x, w)
    }

    fn atax(a: f64[M, N], x: f64[N]) -> f64[N] {
        let ax[i] = a[i, j] * x[j];
        let y[j] = a[i, j] * ax[i];
        y
    }

    fn nbody(x: f64[N, 3], mass: f64[N]) -> f64[N, 3] {
        let square[i, j] = sum(|d| (x[j, d] - x[i, d]).powi(2)) + SOFTENING;
        let pull[i, j] = mass[j] / (square[i, j] * sqrt(square[i, j]));
        let acceleration[i, d] = sum(|j| pull[i, j] * (x[j, d] - x[i, d]));
        acceleration
    }

    fn depthwise(x: f32[B, C, H, W], taps: f32[C, 3, 3]) -> f32[B, C, H, W] {
        let at = |b, c, i, j| if i >= 0 && i < H && j >= 0 && j < W { x[b, c, i, j] } else { 0.0 };
        let y[b, c, i in 0..H, j in 0..W] = sum(|p, q| at(b, c, i + p - 1, j + q - 1) * taps[c, p, q]);
        y
    }

    fn batch_norm(x: f32[B, C, H, W], gain: f32[C], bias: f32[C]) -> f32[B, C, H, W] {
        let mu[c] = mean(|b, i, j| x[b, c, i, j]);
        let var[c] = mean(|b, i, j| (x[b, c, i, j] - mu[c]).powi(2));
        let y[b, c, i, j] = (x[b, c, i, j] - mu[c]) * rsqrt(var[c] + NORM_EPS) * gain[c] + bias[c];
        y
    }
}

fn main() -> ExitCode {
    bench_harness::main(|options| options.solve_each(solve))
}

fn solve(problem: Problem, case: &Case, bench: &Bench) -> Result {
    let inputs = Inputs { arrays: &case.inputs, device: &Device::cpu() };
    let vector = |k| inputs.converted::<f64, shape![dyn]>(k, f64::from);
    let matrix = |k| inputs.converted::<f64, shape![dyn, dyn]>(k, f64::from);
    let cube = |k| inputs.converted::<f64, shape![dyn, dyn, dyn]>(k, f64::from);
    let batch = |k| inputs.floats::<shape![dyn, dyn, dyn, dyn]>(k);
    match problem {
        Problem::Blur => {
            let image = inputs.converted::<u8, shape![dyn, dyn]>(0, |x| x as u8)?;
            time(bench, || blur(&image))
        }
        Problem::Periodic => {
            let u = inputs.floats::<shape![dyn, dyn]>(0)?;
            time(bench, || periodic(&u))
        }
        Problem::Jacobi => take_turns(bench, [matrix(0)?, matrix(1)?], |to, u| jacobi(to, u)),
        Problem::Heat => take_turns(bench, [cube(0)?, cube(1)?], |to, u| heat(to, u)),
        Problem::Fdtd => {
            let fields = RefCell::new([matrix(0)?, matrix(1)?, matrix(2)?]);
            let steps = || {
                let [ex, ey, hz] = &mut *fields.borrow_mut();
                (0..STEPS).for_each(|_| fdtd(ex, ey, hz));
            };
            bench.time("plain", steps, |()| fields.borrow().iter().map(elements).collect())
        }
        Problem::Hdiff => {
            let (u, coefficient) = (cube(0)?, cube(1)?);
            time(bench, || hdiff(&u, &coefficient))
        }
        Problem::FloydWarshall => {
            let edges = inputs.converted::<i32, shape![dyn, dyn]>(0, |x| x as i32)?;
            time(bench, || {
                let mut path = edges.clone();
                for k in 0..edges.shape()[0] {
                    tensor_fn!(*path[i, j] = min(path[i, j], path[i, {k}] + path[{k}, j]));
                }
                path
            })
        }
        Problem::Gemver => {
            let a = RefCell::new(matrix(0)?);
            let (u1, v1, u2, v2) = (vector(1)?, vector(2)?, vector(3)?, vector(4)?);
            let (y, z) = (vector(5)?, vector(6)?);
            let call = || gemver(&mut *a.borrow_mut(), &u1, &v1, &u2, &v2, &y, &z);
            bench.time("plain", call, |(x, w)| {
                vec![elements(&a.borrow()), elements(&x), elements(&w)]
            })
        }
        Problem::Atax => {
            let (a, x) = (matrix(0)?, vector(1)?);
            time(bench, || atax(&a, &x))
        }
        Problem::Spmv => {
            let positions = |k| inputs.converted::<i32, shape![dyn]>(k, |x| x as i32);
            let (row, column, value, x) = (positions(0)?, positions(1)?, vector(2)?, vector(3)?);
            time(bench, || {
                let mut y = x.zeros_like();
                tensor_fn!(y[row[e]] += value[e] * x[column[e]]);
                y
            })
        }
        Problem::Histogram => {
            let x = inputs.floats::<shape![dyn]>(0)?;
            time(bench, || {
                let mut counts = Tensor::<i32>::zeros([BUCKETS]);
                tensor_fn!(counts[(x[i] * { BUCKETS as f32 }) as i32] += 1);
                counts
            })
        }
        Problem::Nbody => {
            let (x, mass) = (inputs.converted::<f64, shape![dyn, 3]>(0, f64::from)?, vector(1)?);
            time(bench, || nbody(&x, &mass))
        }
        Problem::Depthwise => {
            let (x, taps) = (batch(0)?, inputs.floats::<shape![dyn, 3, 3]>(1)?);
            time(bench, || depthwise(&x, &taps))
        }
        Problem::BatchNormGrad => {
            let channels = |k| inputs.floats::<shape![dyn]>(k);
            let (x, gain, bias, weight) = (batch(0)?, channels(1)?, channels(2)?, batch(3)?);
            let call = || {
                let x = x.clone().with_grad();
                let (gain, bias) = (gain.clone().with_grad(), bias.clone().with_grad());
                let y = batch_norm(&x, &gain, &bias);
                y.backward_with(&weight);
                (y, x.grad(), [gain.grad(), bias.grad()])
            };
            bench.time("plain", call, |(y, dx, others)| {
                let batches = [Some(y), dx].into_iter().flatten().map(|it| elements(&it));
                batches.chain(others.iter().flatten().map(elements)).collect()
            })
        }
        _ if problem.family() == Family::Algorithms => algorithms::solve(problem, &inputs, bench),
        _ if problem.family() == Family::Layers => layers::solve(problem, &inputs, bench),
        _ => products::solve(problem, &inputs, bench),
    }
}

/// Two grids fill each other's interior in turn.
fn take_turns<S: Shape>(
    bench: &Bench,
    grids: [Tensor<f64, S>; 2],
    step: impl Fn(&mut Tensor<f64, S>, &Tensor<f64, S>),
) -> Result {
    let grids = RefCell::new(grids);
    let steps = || {
        let [a, b] = &mut *grids.borrow_mut();
        for _ in 0..STEPS / 2 {
            step(b, a);
            step(a, b);
        }
    };
    bench.time("plain", steps, |()| vec![elements(&grids.borrow()[0])])
}

fn time<T: Element + Into<f64>, S: Shape>(
    bench: &Bench,
    call: impl FnMut() -> Tensor<T, S>,
) -> Result {
    bench.time("plain", call, |result| vec![elements(&result)])
}

fn elements<T: Element + Into<f64>, S: Shape>(tensor: &Tensor<T, S>) -> Vec<f32> {
    tensor.to_vec().into_iter().map(|value| value.into() as f32).collect()
}
