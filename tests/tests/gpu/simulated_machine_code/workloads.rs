//! The benchmark's formulas, on data that an interpreter gets through in a moment. The inner axes
//! keep their sizes, or at least their classes.

use half::bf16;
use std::f32::consts::FRAC_1_SQRT_2;
use tensor_fn::prelude::*;

/// A formula whose operands are in place.
pub struct Workload {
    pub name: &'static str,
    /// The bytes of its operands and results, each counted once.
    pub least_bytes: usize,
    /// Whether it is one pass over its data: a map, a row kernel or a column sum.
    pub streams: bool,
    pub run: Box<dyn FnMut()>,
}

tensor_fn! {
    fn black_scholes(spot: f32[N], strike: f32[N], years: f32[N]) -> f32[N] {
        let cdf = |d| 0.5 + 0.5 * erf(d * FRAC_1_SQRT_2);
        let spread = 0.3 * sqrt(years);
        let d1 = (ln(spot / strike) + 0.065 * years) / spread;
        spot * cdf(d1) - strike * exp(-0.02 * years) * cdf(d1 - spread)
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
        let y[b, d] = (x[b, d] - mu[b]) * rsqrt(var[b] + 1e-5) * gain[d] + bias[d];
        y
    }

    fn gauss_sum(x: f32[N, 3], y: f32[M, 3], w: f32[M]) -> f32[N] {
        let out[i] = sum(|j| exp(-sum(|k| (x[i, k] - y[j, k]).powi(2))) * w[j]);
        out
    }

    fn adam(p: &mut f32[N], m: &mut f32[N], v: &mut f32[N], g: f32[N]) {
        *m = 0.9 * m + 0.1 * g;
        *v = 0.999 * v + 0.001 * g * g;
        p -= 0.0015 * m / (sqrt(v / 0.01) + 1e-8);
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

const ROWS: usize = 64;
const COLUMNS: usize = 1024;
const LEN: usize = ROWS * COLUMNS;

pub fn all(device: &Device) -> Vec<Workload> {
    let host = |shape: &[usize]| Tensor::from_fn(shape, |at| 0.5 + (at % 97) as f32 / 97.0);
    let floats = |shape: &[usize]| host(shape).to(device).unwrap();
    let ids =
        |len: usize, size| Tensor::from_fn([len], |at| (at * 7 % size) as i32).to(device).unwrap();
    let (matrix, vector, row) =
        (|| floats(&[ROWS, COLUMNS]), || floats(&[LEN]), || floats(&[COLUMNS]));
    let halves = || host(&[LEN]).cast::<bf16>().to(device).unwrap();

    let mut all = Vec::new();
    macro_rules! workload {
        ($name:ident, $streams:literal, $bytes:expr,
            [$($operand:pat = $value:expr),*], $run:expr) => {{
            $(let $operand = $value;)*
            let run = Box::new(move || _ = $run);
            let name = stringify!($name);
            all.push(Workload { name, least_bytes: $bytes, streams: $streams, run });
        }};
    }
    workload!(
        muldiv,
        true,
        16 * LEN,
        [a = matrix(), b = matrix(), c = matrix()],
        tensor_fn!(a * b / c)
    );
    workload!(
        broadcast,
        true,
        8 * LEN + 4 * (256 + 16),
        [a = floats(&[16, 16, 256]), b = floats(&[256]), c = floats(&[16, 1])],
        tensor_fn!(a * b / c)
    );
    workload!(
        image_norm,
        true,
        15 * LEN + 24,
        [
            image = host(&[ROWS, COLUMNS, 3]).cast::<u8>().to(device).unwrap(),
            mu = floats(&[3]),
            sigma = floats(&[3])
        ],
        tensor_fn!((image as f32 / 255.0 - mu) / sigma)
    );
    workload!(transpose_add, true, 12 * LEN, [a = floats(&[256, 256]), b = floats(&[256, 256])], {
        tensor_fn!(out[i, j] = a[i, j] + b[j, i]);
        out
    });
    workload!(
        bias_gelu,
        true,
        8 * LEN + 4 * COLUMNS,
        [x = matrix(), bias = row()],
        tensor_fn!(gelu_tanh(x + bias))
    );
    workload!(swiglu_bf16, true, 6 * LEN, [a = halves(), b = halves()], tensor_fn!(silu(a) * b));
    workload!(
        black_scholes,
        true,
        16 * LEN,
        [spot = vector(), strike = vector(), years = vector()],
        black_scholes(&spot, &strike, &years)
    );
    workload!(softmax, true, 8 * LEN, [x = matrix()], softmax(&x));
    workload!(
        layer_norm,
        true,
        8 * LEN + 8 * COLUMNS,
        [x = matrix(), gain = row(), bias = row()],
        layer_norm(&x, &gain, &bias)
    );
    workload!(
        column_sum,
        true,
        8 * 2 * LEN + 4 * 128,
        [a = floats(&[1024, 128]), b = floats(&[1024, 128])],
        {
            tensor_fn!(out[j] = a[i, j] * b[i, j]);
            out
        }
    );
    workload!(
        gauss_sum,
        false,
        16 * (1024 + 512),
        [x = floats(&[1024, 3]), y = floats(&[512, 3]), w = floats(&[512])],
        gauss_sum(&x, &y, &w)
    );
    workload!(adam, true, 28 * LEN,
        [mut p = vector(), mut m = vector(), mut v = vector(), g = vector()],
        adam(&mut p, &mut m, &mut v, &g));
    workload!(
        bias_gelu_grad,
        false,
        12 * LEN + 8 * COLUMNS,
        [x = matrix(), bias = row(), w = matrix()],
        {
            let (x, bias) = (x.clone().with_grad(), bias.clone().with_grad());
            tensor_fn!(sum(gelu_tanh(x + bias) * w)).backward()
        }
    );
    workload!(matmul, false, 12 * 128 * 128, [a = floats(&[128, 128]), b = floats(&[128, 128])], {
        tensor_fn!(out[i, j] = a[i, k] * b[k, j]);
        out
    });
    workload!(stencil, true, 8 * LEN, [u = matrix()], stencil(&u));
    workload!(
        embedding,
        true,
        8 * ROWS * 768 + 4 * ROWS,
        [table = floats(&[100, 768]), ids = ids(ROWS, 100)],
        {
            tensor_fn!(out[b, d] = table[ids[b], d]);
            out
        }
    );
    workload!(scatter_add, false, 8 * LEN + 8 * 1000,
        [mut sums = floats(&[1000]), values = vector(), bins = ids(LEN, 1000)],
        tensor_fn!(sums[bins[i]] += values[i]));
    all
}
