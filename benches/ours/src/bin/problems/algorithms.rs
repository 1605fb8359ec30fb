//! Checks and times the whole algorithms, as a user would write them.

use bench_harness::constants::*;
use bench_harness::{Bench, Problem, Result};
use bench_ours::Inputs;
use tensor_fn::prelude::*;

use super::{elements, time};

tensor_fn! {
    fn tridiagonal(lower: f64[B, N], diagonal: f64[B, N], upper: f64[B, N], rhs: f64[B, N]) -> f64[B, N] {
        let (c[b, i], d[b, i]) = scan((0.0, 0.0), |(c0, d0), i| {
            let m = diagonal[b, i] - lower[b, i] * c0;
            (upper[b, i] / m, (rhs[b, i] - lower[b, i] * d0) / m)
        });
        let x[b, i] = rscan(0.0, |next, i| d[b, i] - c[b, i] * next);
        x
    }

    fn mandelbrot(re: f64[W], im: f64[H]) -> i32[H, W] {
        let steps[i, j] = fold((0.0, 0.0, 0), |(x, y, n), _ in 0..MOST_STEPS| {
            if x * x + y * y <= 4.0 { (x * x - y * y + re[j], 2.0 * x * y + im[i], n + 1) } else { (x, y, n) }
        }).2;
        steps
    }

    fn csr(starts: i32[M], column: i32[E], value: f64[E], x: f64[N]) -> f64[R] {
        let y[r in 0..M - 1] = sum(|p in starts[r]..starts[r + 1]| value[p] * x[column[p]]);
        y
    }

    fn recurrence(a: f32[T, D], b: f32[T, D]) -> f32[T, D] {
        let h[t, d] = scan(0.0, |s, t| a[t, d] * s + b[t, d]);
        h
    }

    fn nearest(x: f32[N, 3], y: f32[M, 3]) -> f32[N, K] {
        let near[i, r in 0..NEIGHBOURS] = nth(r, |j| sum(|d| (x[i, d] - y[j, d]).powi(2)));
        near
    }

    fn four_bit(packed: u8[N, K], scale: f32[N], x: f32[2, K]) -> f32[N] {
        let y[i] = scale[i] * sum(|k| {
            ((packed[i, k] & 15) as f32 - 8.0) * x[0, k] + ((packed[i, k] >> 4) as f32 - 8.0) * x[1, k]
        });
        y
    }
}

pub fn solve(problem: Problem, inputs: &Inputs<'_>, bench: &Bench) -> Result {
    let vector = |k| inputs.converted::<f64, shape![dyn]>(k, f64::from);
    let matrix = |k| inputs.floats::<shape![dyn, dyn]>(k);
    match problem {
        Problem::CumsumRows | Problem::CumsumColumns => {
            let (x, axis) = (matrix(0)?, i32::from(problem == Problem::CumsumRows));
            time(bench, || x.cumsum(axis))
        }
        Problem::Tridiagonal => {
            let band = |k| inputs.converted::<f64, shape![dyn, dyn]>(k, f64::from);
            let (lower, diagonal, upper, rhs) = (band(0)?, band(1)?, band(2)?, band(3)?);
            time(bench, || tridiagonal(&lower, &diagonal, &upper, &rhs))
        }
        Problem::Mandelbrot => {
            let (re, im) = (vector(0)?, vector(1)?);
            time(bench, || mandelbrot(&re, &im))
        }
        Problem::Csr => {
            let positions = |k| inputs.converted::<i32, shape![dyn]>(k, |x| x as i32);
            let (starts, column, value, x) = (positions(0)?, positions(1)?, vector(2)?, vector(3)?);
            time(bench, || csr(&starts, &column, &value, &x))
        }
        Problem::RecurrenceGrad => {
            let (a, b, weight) = (matrix(0)?, matrix(1)?, matrix(2)?);
            let call = || {
                let (a, b) = (a.clone().with_grad(), b.clone().with_grad());
                let h = recurrence(&a, &b);
                h.backward_with(&weight);
                [Some(h), a.grad(), b.grad()]
            };
            bench.time("plain", call, |all| all.iter().flatten().map(elements).collect())
        }
        Problem::Nearest => {
            let (x, y) = (inputs.floats::<shape![dyn, 3]>(0)?, inputs.floats::<shape![dyn, 3]>(1)?);
            time(bench, || nearest(&x, &y))
        }
        Problem::SortRows => {
            let x = matrix(0)?;
            time(bench, || x.sort(1))
        }
        Problem::TopK => {
            let x = matrix(0)?;
            time(bench, || x.topk(TOP, 1).0)
        }
        Problem::Dropout => {
            let x = matrix(0)?;
            let call =
                || tensor_fn!(if rand_like(x) < DROPPED { 0.0 } else { x / (1.0 - DROPPED) });
            bench.time("plain", call, |y| {
                vec![vec![y.mean().item(), tensor_fn!(mean(y == 0.0) as f32).item()]]
            })
        }
        Problem::FourBit => {
            let packed = inputs.converted::<u8, shape![dyn, dyn]>(0, |x| x as u8)?;
            let (scale, x) =
                (inputs.floats::<shape![dyn]>(1)?, inputs.floats::<shape![2, dyn]>(2)?);
            time(bench, || four_bit(&packed, &scale, &x))
        }
        _ => unreachable!("the others are solved in `main`"),
    }
}
