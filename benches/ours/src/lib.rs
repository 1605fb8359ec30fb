//! The workloads as a user of tensor-fn would write them, for any device.

use std::cell::RefCell;
use std::f32::consts::FRAC_1_SQRT_2;

use bench_harness::constants::*;
use bench_harness::{Array, Bench, Case, Result, Workload};
use tensor_fn::prelude::*;

type Vector<T = f32> = Tensor<T, shape![dyn]>;
type Matrix<T = f32> = Tensor<T, shape![dyn, dyn]>;

tensor_fn! {
    fn black_scholes(spot: f32[N], strike: f32[N], years: f32[N]) -> f32[N] {
        let cdf = |d| 0.5 + 0.5 * erf(d * FRAC_1_SQRT_2);
        let spread = SIGMA * sqrt(years);
        let d1 = (ln(spot / strike) + DRIFT * years) / spread;
        spot * cdf(d1) - strike * exp(-RATE * years) * cdf(d1 - spread)
    }

    fn softmax(x: f32[B, D]) -> f32[B, D] {
        let top[b] = max(|d| x[b, d]);
        let e[b, d] = exp(x[b, d] - top[b]);
        let y[b, d] = e[b, d] / sum(|k| e[b, k]);
        y
    }

    fn layer_norm(x: f32[B, D], gain: f32[D], bias: f32[D]) -> f32[B, D] {
        let mu[b] = mean(|d| x[b, d]);
        let var[b] = mean(|d| (x[b, d] - mu[b]).powi(2));
        let y[b, d] = (x[b, d] - mu[b]) * rsqrt(var[b] + NORM_EPS) * gain[d] + bias[d];
        y
    }

    fn gauss_sum(x: f32[N, 3], y: f32[M, 3], w: f32[M]) -> f32[N] {
        let out[i] = sum(|j| exp(-sum(|k| (x[i, k] - y[j, k]).powi(2))) * w[j]);
        out
    }

    fn adam(p: &mut f32[N], m: &mut f32[N], v: &mut f32[N], g: f32[N]) {
        *m = BETA1 * m + (1.0 - BETA1) * g;
        *v = BETA2 * v + (1.0 - BETA2) * g * g;
        p -= LR / CORRECTION1 * m / (sqrt(v / CORRECTION2) + ADAM_EPS);
    }

    fn mlp(x: bf16[B, D], up: bf16[D, F], down: bf16[F, D]) -> bf16[B, D] {
        let hidden[b, f] = gelu_tanh(sum(|d| x[b, d] * up[d, f]));
        let y[b, d] = sum(|f| hidden[b, f] * down[f, d]);
        y
    }

    fn attention(q: bf16[H, T, 64], k: bf16[H, T, 64], v: bf16[H, T, 64]) -> bf16[H, T, 64] {
        let score[h, i, j] = sum(|d| q[h, i, d] * k[h, j, d]) / 8.0;
        let e[h, i, j] = exp(score[h, i, j] - max(|n| score[h, i, n]));
        let share[h, i, j] = e[h, i, j] / sum(|n| e[h, i, n]);
        let y[h, i, d] = sum(|j| share[h, i, j] * v[h, j, d]);
        y
    }

    fn conv(x: bf16[N, H, W, C], w: bf16[O, 3, 3, C]) -> bf16[N, I, J, O] {
        let y[n, i in 0..H - 2, j in 0..W - 2, o] = relu(sum(|p, q, c| x[n, i + p, j + q, c] * w[o, p, q, c]));
        y
    }

    fn stencil(u: f32[H, W]) -> f32[H, W] {
        let out[i, j] = (if i > 0 { u[i - 1, j] } else { 0.0 })
            + (if i + 1 < len(i) { u[i + 1, j] } else { 0.0 })
            + (if j > 0 { u[i, j - 1] } else { 0.0 })
            + (if j + 1 < len(j) { u[i, j + 1] } else { 0.0 })
            - 4.0 * u[i, j];
        out
    }
}

/// Checks and times one workload on `device`.
pub fn run(workload: Workload, case: &Case, bench: &Bench, device: &Device) -> Result {
    let inputs = Inputs { arrays: &case.inputs, device };
    let (vector, matrix) =
        (|k| inputs.floats::<shape![dyn]>(k), |k| inputs.floats::<shape![dyn, dyn]>(k));
    let halves = |k| -> Result<Matrix<bf16>> { inputs.converted(k, bf16::from_f32) };
    let heads = |k| inputs.converted::<_, shape![dyn, dyn, 64]>(k, bf16::from_f32);
    match workload {
        Workload::Muldiv | Workload::MuldivCache | Workload::MuldivTiny => {
            let (a, b, c) = (matrix(0)?, matrix(1)?, matrix(2)?);
            time(bench, || tensor_fn!(a * b / c))
        }
        Workload::Broadcast => {
            let a = inputs.floats::<shape![dyn, dyn, dyn]>(0)?;
            let (b, c) = (vector(1)?, matrix(2)?);
            time(bench, || tensor_fn!(a * b / c))
        }
        Workload::ImageNorm => {
            let image: Tensor<u8, shape![dyn, dyn, 3]> = inputs.converted(0, |x| x as u8)?;
            let (mu, sigma) = (inputs.floats::<shape![3]>(1)?, inputs.floats::<shape![3]>(2)?);
            time(bench, || tensor_fn!((image as f32 / 255.0 - mu) / sigma))
        }
        Workload::TransposeAdd => {
            let (a, b) = (matrix(0)?, matrix(1)?);
            time(bench, || {
                tensor_fn!(out[i, j] = a[i, j] + b[j, i]);
                out
            })
        }
        Workload::BiasGelu => {
            let (x, bias) = (matrix(0)?, vector(1)?);
            time(bench, || tensor_fn!(gelu_tanh(x + bias)))
        }
        Workload::SwigluBf16 => {
            let (a, b) = (halves(0)?, halves(1)?);
            time(bench, || tensor_fn!(silu(a) * b))
        }
        Workload::BlackScholes => {
            let (spot, strike, years) = (vector(0)?, vector(1)?, vector(2)?);
            time(bench, || black_scholes(&spot, &strike, &years))
        }
        Workload::Softmax => {
            let x = matrix(0)?;
            time(bench, || softmax(&x))
        }
        Workload::LayerNorm => {
            let (x, gain, bias) = (matrix(0)?, vector(1)?, vector(2)?);
            time(bench, || layer_norm(&x, &gain, &bias))
        }
        Workload::ColumnSum => {
            let (a, b) = (matrix(0)?, matrix(1)?);
            time(bench, || {
                tensor_fn!(out[j] = a[i, j] * b[i, j]);
                out
            })
        }
        Workload::GaussSum => {
            let points = |k| inputs.floats::<shape![dyn, 3]>(k);
            let (x, y, w) = (points(0)?, points(1)?, vector(2)?);
            time(bench, || gauss_sum(&x, &y, &w))
        }
        Workload::Adam => {
            let (state, g) = (RefCell::new([vector(0)?, vector(1)?, vector(2)?]), vector(3)?);
            let step = || {
                let [p, m, v] = &mut *state.borrow_mut();
                adam(p, m, v, &g);
            };
            bench.time("plain", step, |()| state.borrow().iter().map(elements).collect())
        }
        Workload::BiasGeluGrad => {
            let (x, bias, w) = (matrix(0)?, vector(1)?, matrix(2)?);
            let loss_and_gradients = || {
                let (x, bias) = (x.clone().with_grad(), bias.clone().with_grad());
                let loss = tensor_fn!(sum(gelu_tanh(x + bias) * w));
                loss.backward();
                (loss, x.grad(), bias.grad())
            };
            bench.time("plain", loss_and_gradients, |(loss, dx, db)| {
                let gradients = dx.iter().map(elements).chain(db.iter().map(elements));
                std::iter::once(elements(&loss)).chain(gradients).collect()
            })
        }
        Workload::Matmul => {
            let (a, b) = (matrix(0)?, matrix(1)?);
            time(bench, || {
                tensor_fn!(out[i, j] = a[i, k] * b[k, j]);
                out
            })
        }
        Workload::Stencil => {
            let u = matrix(0)?;
            time(bench, || stencil(&u))
        }
        Workload::Embedding => {
            let table = matrix(0)?;
            let ids: Vector<i32> = inputs.converted(1, |id| id as i32)?;
            time(bench, || {
                tensor_fn!(out[b, d] = table[ids[b], d]);
                out
            })
        }
        Workload::ScatterAdd => {
            let values = vector(0)?;
            let bins: Vector<i32> = inputs.converted(1, |bin| bin as i32)?;
            let zeros = Tensor::<f32>::zeros_on(shape![BINS], device)?;
            time(bench, || {
                let mut sums = zeros.clone();
                tensor_fn!(sums[bins[i]] += values[i]);
                sums
            })
        }
        Workload::MatmulBf16 => {
            let (a, b) = (halves(0)?, halves(1)?);
            time(bench, || {
                tensor_fn!(out[i, j] = a[i, k] * b[k, j]);
                out
            })
        }
        Workload::MlpBf16 => {
            let (x, up, down) = (halves(0)?, halves(1)?, halves(2)?);
            time(bench, || mlp(&x, &up, &down))
        }
        Workload::ConvBf16 => {
            let images = |k| inputs.converted::<_, shape![dyn, dyn, dyn, dyn]>(k, bf16::from_f32);
            let (x, w) = (images(0)?, images(1)?);
            time(bench, || conv(&x, &w))
        }
        Workload::AttentionGradBf16 => {
            let (given, trained) = (heads(3)?, [heads(0)?, heads(1)?, heads(2)?]);
            let result_and_gradients = || {
                let [q, k, v] = trained.each_ref().map(Tensor::with_grad);
                let y = attention(&q, &k, &v);
                y.backward_with(&given);
                (y, [q, k, v].map(|it| it.grad()))
            };
            bench.time("plain", result_and_gradients, |(y, gradients)| {
                std::iter::once(elements(&y))
                    .chain(gradients.iter().flatten().map(elements))
                    .collect()
            })
        }
        Workload::AttentionBf16 => {
            let (q, k, v) = (heads(0)?, heads(1)?, heads(2)?);
            time(bench, || attention(&q, &k, &v))
        }
    }
}

/// A case's inputs on their way to a device.
pub struct Inputs<'a> {
    pub arrays: &'a [Array],
    pub device: &'a Device,
}

impl Inputs<'_> {
    pub fn floats<S: Shape>(&self, k: usize) -> Result<Tensor<f32, S>> {
        self.converted(k, |value| value)
    }

    pub fn converted<T: Element, S: Shape>(
        &self,
        k: usize,
        convert: fn(f32) -> T,
    ) -> Result<Tensor<T, S>> {
        let Array { shape, data, .. } = &self.arrays[k];
        Ok(Tensor::from_fn(&shape[..], |i| convert(data[i])).into_shaped()?.to(self.device)?)
    }
}

fn time<T: Element + Into<f32>, S: Shape>(
    bench: &Bench,
    call: impl FnMut() -> Tensor<T, S>,
) -> Result {
    bench.time("plain", call, |result| vec![elements(&result)])
}

fn elements<T: Element + Into<f32>, S: Shape>(tensor: &Tensor<T, S>) -> Vec<f32> {
    tensor.to_vec().into_iter().map(Into::into).collect()
}
