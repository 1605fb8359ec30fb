//! The jobs.

use std::hint::black_box;
use tensor_fn::io::{AnyTensor, Archive, save_safetensors};
use tensor_fn::prelude::*;

pub struct Job {
    pub name: &'static str,
    pub size: usize,
    pub unit: &'static str,
    /// Makes the inputs for a size, and gives the work to measure.
    pub prepare: fn(usize) -> Work,
}

type Work = Box<dyn Fn() + Sync>;

const fn job(
    name: &'static str,
    size: usize,
    unit: &'static str,
    prepare: fn(usize) -> Work,
) -> Job {
    Job { name, size, unit, prepare }
}

pub const ALL: &[Job] = &[
    job("A loop of `*h[{t}, d] = h[{t - 1}, d] * w[d]`, and its gradient", 300, "rows", recurrence),
    job("A loop over `x.slice(t)`, and its gradient", 1000, "rows", slices),
    job("A loop over `x[{t}, d]`, and its gradient", 1000, "rows", reads),
    job("A loop over `*y[{t}, d]`, and its gradient", 1000, "rows", writes),
    job("Stencil steps in one call, and their gradient", 10, "steps", stencils),
    job("Sinkhorn steps in one call, and their gradient", 10, "steps", sinkhorn),
    job("A loop that swaps two rows through a `let`", 1000, "rows", swaps),
    job("A loop of `t[ids[p], d] -= r[p, d] * t[ids[p], d]`", 1000, "rows", shrinks),
    job("`Archive::load` of each tensor", 700, "tensors", loads),
    job("`a + b`", 64, "MB", sums),
    job("The gradient of a few rows that are padded", 10_000, "rows", padding),
    job("Stencils of stencils from file to file, in 4 MB", 16, "MB", streamed),
];

const WIDTH: usize = 64;

fn values(shape: &[usize]) -> Tensor<f32> {
    Tensor::from_fn(shape, |at| 0.5 + (at % 251) as f32 / 502.0)
}

/// The gradient of a loss of a matrix of `rows` and of one more row.
fn gradient(rows: usize, loss: fn(&Tensor<f32>, &Tensor<f32>) -> Tensor<f32, ()>) -> Work {
    let (x, w) = (values(&[rows, WIDTH]), Tensor::ones([WIDTH]));
    Box::new(move || loss(&x.with_grad(), &w.with_grad()).backward())
}

fn recurrence(rows: usize) -> Work {
    gradient(rows, |x, w| {
        let mut h = x * 1.0;
        (1..x.shape()[0]).for_each(|t| tensor_fn!(*h[{ t }, d] = h[{ t - 1 }, d] * w[d]));
        h.sum()
    })
}

fn slices(rows: usize) -> Work {
    gradient(rows, |x, w| (0..x.shape()[0]).fold(w.sum(), |loss, t| loss + (x.slice(t) * w).sum()))
}

fn reads(rows: usize) -> Work {
    gradient(rows, |x, w| {
        (0..x.shape()[0]).fold(w.sum(), |loss, t| tensor_fn!(loss + sum(|d| x[{ t }, d] * w[d])))
    })
}

fn writes(rows: usize) -> Work {
    gradient(rows, |x, w| {
        let mut y = x.zeros_like();
        (0..x.shape()[0]).for_each(|t| tensor_fn!(*y[{ t }, d] = x[{ t }, d] * w[d]));
        y.sum()
    })
}

/// One call of the macro whose middle statements stand 10 or 100 times.
macro_rules! repeated {
    ($times:expr, $first:tt [$($s:tt)*] $last:tt) => {
        match $times {
            10 => repeated!(@ten $first [$($s)*] $last),
            _ => repeated!(@ten $first [$($s)* $($s)* $($s)* $($s)* $($s)* $($s)* $($s)* $($s)* $($s)* $($s)*] $last),
        }
    };
    (@ten [$($first:tt)*] [$($s:tt)*] [$($last:tt)*]) => {
        tensor_fn!($($first)* $($s)* $($s)* $($s)* $($s)* $($s)* $($s)* $($s)* $($s)* $($s)* $($s)* $($last)*)
    };
}

fn stencils(steps: usize) -> Work {
    let start = values(&[33, 17]);
    Box::new(move || {
        let x = start.with_grad();
        let loss = repeated!(steps, [let u = x * 1.0;] [
            *u[i in 1..32, j in 1..16] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]);
        ] [sum(u * u)]);
        loss.backward();
    })
}

fn sinkhorn(steps: usize) -> Work {
    let start = values(&[33, 17]);
    Box::new(move || {
        let cost = start.with_grad();
        let loss = repeated!(steps, [let g[j] = -logsumexp(|i| -cost[i, j]);] [
            let f[i] = -logsumexp(|j| g[j] - cost[i, j]);
            let g[j] = -logsumexp(|i| f[i] - cost[i, j]);
        ] [sum(|i, j| exp(f[i] + g[j] - cost[i, j]) * cost[i, j])]);
        loss.backward();
    })
}

fn swaps(rows: usize) -> Work {
    let start = values(&[rows, WIDTH]);
    Box::new(move || {
        let mut m = &start * 1.0;
        for (a, b) in (0..rows / 2).zip((0..rows).rev()) {
            tensor_fn! {
                let held[d] = m[{ a }, d];
                *m[{ a }, d] = m[{ b }, d];
                *m[{ b }, d] = held[d];
            }
        }
    })
}

fn shrinks(rows: usize) -> Work {
    let (start, r) = (values(&[rows, WIDTH]), values(&[4, WIDTH]));
    Box::new(move || {
        let mut t = &start * 1.0;
        for first in (0..rows).step_by(4) {
            let ids = Tensor::from_fn([4], |at| (first + at) as i64);
            tensor_fn!(t[ids[p], d] -= r[p, d] * t[ids[p], d]);
        }
    })
}

fn loads(count: usize) -> Work {
    let (file, tensor) = (tempfile::NamedTempFile::new().unwrap(), values(&[16]));
    let names: Vec<String> = (0..count).map(|at| format!("layer.{at}.weight")).collect();
    let named: Vec<_> = names.iter().map(|name| (&name[..], &tensor as &dyn AnyTensor)).collect();
    save_safetensors(file.path(), &named).unwrap();
    Box::new(move || {
        let archive = Archive::open(file.path()).unwrap();
        black_box(names.iter().map(|name| archive.load::<f32>(name).unwrap()).collect::<Vec<_>>());
    })
}

fn sums(megabytes: usize) -> Work {
    let [a, b] = [(); 2].map(|()| values(&[megabytes * 250_000]));
    Box::new(move || drop(black_box(&a + &b)))
}

fn padding(rows: usize) -> Work {
    let start = values(&[100, WIDTH]);
    Box::new(move || {
        let x = start.with_grad();
        let padded = x.padded_to([rows, WIDTH]).unwrap();
        tensor_fn!(sum(exp(padded))).backward();
    })
}

fn streamed(megabytes: usize) -> Work {
    let (folder, len) = (tempfile::tempdir().unwrap(), megabytes * 250_000);
    values(&[len]).save_npy(folder.path().join("x.npy")).unwrap();
    Box::new(move || {
        let x = NpyFile::<f32>::open(folder.path().join("x.npy")).unwrap();
        let mut out = NpyFile::<f32>::create(folder.path().join("out.npy"), [len - 3]).unwrap();
        Executor::new(&Cpu).memory_budget(4_000_000).install(|| {
            tensor_fn! {
                let a[i in 0..len - 1] = x[i] + x[i + 1];
                let b[i in 0..len - 2] = a[i] + a[i + 1];
                *out[i in 0..len - 3] = b[i] + b[i + 1];
            }
        });
    })
}
