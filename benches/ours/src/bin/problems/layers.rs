//! Checks and times the layers of models, as a user would write them.

use bench_harness::constants::*;
use bench_harness::{Bench, Problem, Result};
use bench_ours::Inputs;
use tensor_fn::prelude::*;

use super::{elements, time};

tensor_fn! {
    fn attention(q: f32[H, N, D], k: f32[H, M, D], v: f32[H, M, D]) -> f32[H, N, D] {
        let s[h, i, j] = if j <= i + (M - N) { sum(|d| q[h, i, d] * k[h, j, d]) * 0.125 } else { f32::NEG_INFINITY };
        let out[h, i, d] = sum(|j| softmax(|j| s[h, i, j]) * v[h, j, d]);
        out
    }

    fn capped(q: f32[H, N, D], k: f32[H, N, D], v: f32[H, N, D]) -> f32[H, N, D] {
        let raw[h, i, j] = sum(|d| q[h, i, d] * k[h, j, d]) * 0.125;
        let s[h, i, j] = if j <= i { SOFT_CAP * tanh(raw[h, i, j] / SOFT_CAP) } else { f32::NEG_INFINITY };
        let out[h, i, d] = sum(|j| softmax(|j| s[h, i, j]) * v[h, j, d]);
        out
    }

    fn conv(x: f32[N, C, H, W], w: f32[O, C, 3, 3]) -> f32[N, O, H, W] {
        let y[n, o, i in 0..H, j in 0..W] = sum(|c, p, q| {
            let is_inside = i + p >= 1 && i + p <= H && j + q >= 1 && j + q <= W;
            (if is_inside { x[n, c, i + p - 1, j + q - 1] } else { 0.0 }) * w[o, c, p, q]
        });
        y
    }

    fn strided(x: f32[N, H, W, C], w: f32[O, 3, 3, C]) -> f32[N, I, J, O] {
        let y[n, i in 0..H / 2, j in 0..W / 2, o] = sum(|p, q, c| {
            let is_inside = 2 * i + p >= 1 && 2 * j + q >= 1;
            (if is_inside { x[n, 2 * i + p - 1, 2 * j + q - 1, c] } else { 0.0 }) * w[o, p, q, c]
        });
        y
    }

    fn dilated(x: f32[N, H, W, C], w: f32[O, 3, 3, C]) -> f32[N, H, W, O] {
        let at = |n, i, j, c| if i >= 0 && i < H && j >= 0 && j < W { x[n, i, j, c] } else { 0.0 };
        let y[n, i in 0..H, j in 0..W, o] = sum(|p, q, c| at(n, i + 2 * p - 2, j + 2 * q - 2, c) * w[o, p, q, c]);
        y
    }

    fn grouped(x: f32[N, G, C, H, W], w: f32[G, O, C, 3, 3]) -> f32[N, G, O, H, W] {
        let at = |n, g, c, i, j| if i >= 0 && i < H && j >= 0 && j < W { x[n, g, c, i, j] } else { 0.0 };
        let y[n, g, o, i in 0..H, j in 0..W] = sum(|c, p, q| at(n, g, c, i + p - 1, j + q - 1) * w[g, o, c, p, q]);
        y
    }

    fn linear_gelu<T: Float>(x: T[B, K], w: T[O, K], bias: T[O]) -> T[B, O] {
        let y[b, o] = gelu(sum(|k| x[b, k] * w[o, k]) + bias[o]);
        y
    }

    fn mlp(x: f32[B, K], up: f32[H, K], down: f32[O, H]) -> f32[B, O] {
        let hidden[b, h] = gelu(sum(|k| x[b, k] * up[h, k]));
        let y[b, o] = hidden[b, h] * down[o, h];
        y
    }

    fn normal(x: f32[N, D]) -> f32[N, D] {
        let y[i, d] = (x[i, d] - mean(|k| x[i, k])) * rsqrt(var(|k| x[i, k]) + NORM_EPS);
        y
    }

    fn block(x: f32[N, D], qkv: f32[3, H, E, D], mix: f32[D, H, E], up: f32[F, D], down: f32[D, F]) -> f32[N, D] {
        let first = normal(x);
        let t[part, h, i, e] = first[i, d] * qkv[part, h, e, d];
        let s[h, i, j] = if j <= i { sum(|e| t[0, h, i, e] * t[1, h, j, e]) * 0.125 } else { f32::NEG_INFINITY };
        let mixed[i, h, e] = sum(|j| softmax(|j| s[h, i, j]) * t[2, h, j, e]);
        let middle[i, d] = x[i, d] + sum(|h, e| mixed[i, h, e] * mix[d, h, e]);
        middle + mlp(normal(middle), up, down)
    }

    fn max_pool(x: f32[N, C, H, W]) -> f32[N, C, I, J] {
        let y[n, c, i in 0..H / 2, j in 0..W / 2] = max(|p in 0..2, q in 0..2| x[n, c, 2 * i + p, 2 * j + q]);
        y
    }
}

/// Times a layer together with the gradients of some of its inputs, given that of its result.
fn with_gradients<const N: usize>(
    bench: &Bench,
    trained: [Tensor<f32>; N],
    given: &Tensor<f32>,
    layer: impl Fn(&[Tensor<f32>; N]) -> Tensor<f32>,
) -> Result {
    let call = || {
        let trained = trained.each_ref().map(Tensor::with_grad);
        let y = layer(&trained);
        y.backward_with(given);
        [y].into_iter().chain(trained.iter().filter_map(Tensor::grad)).collect::<Vec<_>>()
    };
    bench.time("plain", call, |all| all.iter().map(elements).collect())
}

pub fn solve(problem: Problem, inputs: &Inputs<'_>, bench: &Bench) -> Result {
    use Problem::*;
    let count = inputs.arrays.len();
    let all: Vec<Tensor<f32>> = (0..count).map(|k| inputs.floats(k)).collect::<Result<_>>()?;
    let [x, a, b, c] = [0, 1, 2, 3].map(|k| all[k.min(count - 1)].clone());
    let ids = || tensor_fn!(a as i32);
    match problem {
        Attention | AttentionShort | AttentionLong | AttentionToken => {
            time(bench, || attention(&x, &a, &b))
        }
        AttentionGrad | AttentionGradShort | AttentionGradLong => {
            with_gradients(bench, [x, a, b], &c, |[q, k, v]| attention(q, k, v).into_any_shape())
        }
        AttentionCapped => time(bench, || capped(&x, &a, &b)),
        Conv => time(bench, || conv(&x, &a)),
        ConvGrad => with_gradients(bench, [x, a], &b, |[x, w]| conv(x, w).into_any_shape()),
        ConvStrided => time(bench, || strided(&x, &a)),
        ConvDilated => time(bench, || dilated(&x, &a)),
        ConvGrouped => {
            let (shape, seen) = (x.shape(), a.shape()[1]);
            let groups = shape[1] / seen;
            let w = a.reshape([groups, a.shape()[0] / groups, seen, 3, 3]);
            let x = x.reshape([shape[0], groups, seen, shape[2], shape[3]]);
            time(bench, || grouped(&x, &w))
        }
        LinearI8 => {
            let [x, w] = [x, a].map(|it| tensor_fn!(it as i8));
            time(bench, || {
                tensor_fn!(y[b, o] = sum(|k| x[b, k] as i32 * w[o, k] as i32) as i32);
                y
            })
        }
        LinearGelu => time(bench, || linear_gelu(&x, &a, &b)),
        LinearBf16 => {
            let [x, w, bias] = [x, a, b].map(|it| tensor_fn!(it as bf16));
            time(bench, || linear_gelu(&x, &w, &bias))
        }
        Matvec => time(bench, || x.matmul(&a)),
        MatvecBf16 => {
            let [w, x] = [x, a].map(|it| tensor_fn!(it as bf16));
            time(bench, || w.matmul(&x))
        }
        Block => {
            let width = x.shape()[1];
            let (qkv, mix) =
                (a.reshape([3, width / HEAD, HEAD, width]), b.reshape([width, width / HEAD, HEAD]));
            time(bench, || block(&x, &qkv, &mix, &c, &all[4]))
        }
        MlpGrad => {
            with_gradients(bench, [a, b], &c, |[up, down]| mlp(&x, up, down).into_any_shape())
        }
        MaxPool => time(bench, || max_pool(&x)),
        CrossEntropyGrad => {
            let labels = ids();
            let call = || {
                let logits = x.with_grad();
                tensor_fn!(mean(|b| logsumexp(|c| logits[b, c]) - logits[b, labels[b]])).backward();
                logits.grad()
            };
            bench.time("plain", call, |gradient| gradient.iter().map(elements).collect())
        }
        EmbeddingGrad => {
            let ids = ids();
            with_gradients(bench, [x], &b, |[table]| {
                tensor_fn!(y[i, d] = table[ids[i], d]);
                y.into_any_shape()
            })
        }
        _ => unreachable!("it is of another family"),
    }
}
