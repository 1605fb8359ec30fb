//! The model's maths, over `N` images of `H` by `W` pixels with their channels last.

use tensor_fn::prelude::*;

const NORM_EPS: f32 = 1e-5;

try_tensor_fn! {
    /// One set of weights and biases for a convolution and the batch norm after it.
    pub fn fold_norm(
        weight: f32[O, C, K, K],
        gain: f32[O],
        shift: f32[O],
        average: f32[O],
        variance: f32[O],
    ) -> (f32[K, K, C, O], f32[O]) {
        let scale = gain * rsqrt(variance + NORM_EPS);
        let scaled[p, q, c, o] = weight[o, c, p, q] * scale[o];
        (scaled, shift - average * scale)
    }

    /// Pads with zeros, and keeps every `stride`th row and column.
    pub fn conv(x: f32[N, H, W, C], weight: f32[K, K, C, O], bias: f32[O], stride: i64, pad: i64) -> f32[N, I, J, O] {
        let at = |n, i, j, c| if i >= 0 && i < H && j >= 0 && j < W { x[n, i, j, c] } else { 0.0 };
        let y[n, i in 0..(H - 1) / {stride} + 1, j in 0..(W - 1) / {stride} + 1, o] = bias[o]
            + sum(|p, q, c| at(n, {stride} * i + p - {pad}, {stride} * j + q - {pad}, c) * weight[p, q, c, o]);
        y
    }

    pub fn conv_relu(x: f32[N, H, W, C], weight: f32[K, K, C, O], bias: f32[O], stride: i64, pad: i64) -> f32[N, I, J, O] {
        relu(conv(x, weight, bias, stride, pad))
    }

    /// A repeated edge changes no maximum, so it serves as padding.
    pub fn max_pool(x: f32[N, H, W, C]) -> f32[N, I, J, C] {
        let y[n, i in 0..(H + 1) / 2, j in 0..(W + 1) / 2, c] =
            max(|p in 0..3, q in 0..3| x[n, edge(2 * i + p - 1), edge(2 * j + q - 1), c]);
        y
    }

    pub fn classify(x: f32[N, H, W, C], weight: f32[O, C], bias: f32[O]) -> f32[N, O] {
        let pooled[n, c] = mean(|i, j| x[n, i, j, c]);
        let y[n, o] = sum(|c| pooled[n, c] * weight[o, c]) + bias[o];
        y
    }
}
