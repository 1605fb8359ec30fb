//! The model's maths, over `B` sentences of `T` tokens.

use tensor_fn::prelude::*;

const NORM_EPS: f32 = 1e-12;

try_tensor_fn! {
    fn layer_norm(x: f32[B, T, D], gain: f32[D], bias: f32[D]) -> f32[B, T, D] {
        let centred[b, t, d] = x[b, t, d] - mean(|k| x[b, t, k]);
        let scale[b, t] = rsqrt(mean(|d| centred[b, t, d].powi(2)) + NORM_EPS);
        let y[b, t, d] = centred[b, t, d] * scale[b, t] * gain[d] + bias[d];
        y
    }

    pub fn look_up(
        ids: u32[B, T],
        words: f32[V, D],
        positions: f32[T, D],
        segment: f32[D],
        gain: f32[D],
        bias: f32[D],
    ) -> f32[B, T, D] {
        let x[b, t, d] = words[ids[b, t], d] + segment[d] + positions[t, d];
        layer_norm(x, gain, bias)
    }

    pub fn linear(x: f32[B, T, I], weight: f32[O, I], bias: f32[O]) -> f32[B, T, O] {
        let y[b, t, o] = sum(|i| x[b, t, i] * weight[o, i]) + bias[o];
        y
    }

    pub fn linear_gelu(x: f32[B, T, I], weight: f32[O, I], bias: f32[O]) -> f32[B, T, O] {
        gelu(linear(x, weight, bias))
    }

    pub fn linear_add_norm(
        x: f32[B, T, I],
        weight: f32[O, I],
        bias: f32[O],
        residual: f32[B, T, O],
        norm_gain: f32[O],
        norm_bias: f32[O],
    ) -> f32[B, T, O] {
        layer_norm(linear(x, weight, bias) + residual, norm_gain, norm_bias)
    }

    /// Attention in `H` heads. No token attends to padding.
    pub fn attend(
        query: f32[B, T, H, D],
        key: f32[B, T, H, D],
        value: f32[B, T, H, D],
        real: bool[B, T],
        scale: f32,
    ) -> f32[B, T, H, D] {
        let dot[b, h, i, j] = sum(|d| query[b, i, h, d] * key[b, j, h, d]);
        let score[b, h, i, j] = if real[b, j] { dot[b, h, i, j] * scale } else { f32::MIN };
        let e[b, h, i, j] = exp(score[b, h, i, j] - max(|k| score[b, h, i, k]));
        let share[b, h, i, j] = e[b, h, i, j] / sum(|k| e[b, h, i, k]);
        let y[b, i, h, d] = sum(|j| share[b, h, i, j] * value[b, j, h, d]);
        y
    }

    /// The mean of each sentence's real tokens, scaled to length 1.
    pub fn pool(x: f32[B, T, D], real: bool[B, T]) -> f32[B, D] {
        let total[b, d] = sum(|t| if real[b, t] { x[b, t, d] } else { 0.0 });
        let y[b, d] = safe_div(total[b, d], sqrt(sum(|k| total[b, k].powi(2))));
        y
    }
}
