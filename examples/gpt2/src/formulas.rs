//! The model's maths, over `B` texts of `T` tokens. Attention has `H` heads of width `E`.

use tensor_fn::prelude::*;

const NORM_EPS: f32 = 1e-5;

try_tensor_fn! {
    pub fn embed(ids: u32[B, T], words: f32[V, D], positions: f32[T, D]) -> f32[B, T, D] {
        let x[b, t, d] = words[ids[b, t], d] + positions[t, d];
        x
    }

    pub fn layer_norm(x: f32[B, T, D], gain: f32[D], bias: f32[D]) -> f32[B, T, D] {
        let centred[b, t, d] = x[b, t, d] - mean(|k| x[b, t, k]);
        let scale[b, t] = rsqrt(mean(|d| centred[b, t, d].powi(2)) + NORM_EPS);
        let y[b, t, d] = centred[b, t, d] * scale[b, t] * gain[d] + bias[d];
        y
    }

    pub fn product(x: f32[B, T, I], weight: f32[I, O]) -> f32[B, T, O] {
        let y[b, t, o] = x[b, t, i] * weight[i, o];
        y
    }

    pub fn linear(x: f32[B, T, I], weight: f32[I, O], bias: f32[O]) -> f32[B, T, O] {
        product(x, weight) + bias
    }

    /// Each output's weights as whole multiples of a step of its own.
    pub fn quantise(weight: f32[O, I]) -> (i8[O, I], f32[O]) {
        let step[o] = max(|i| abs(weight[o, i])) / 127.0;
        let bytes[o, i] = round(safe_div(weight[o, i], step[o])) as i8;
        (bytes, step)
    }

    pub fn product_8_bit(x: f32[B, T, I], bytes: i8[O, I], step: f32[O]) -> f32[B, T, O] {
        let y[b, t, o] = sum(|i| x[b, t, i] * bytes[o, i] as f32) * step[o];
        y
    }

    pub fn linear_8_bit(x: f32[B, T, I], bytes: i8[O, I], step: f32[O], bias: f32[O]) -> f32[B, T, O] {
        product_8_bit(x, bytes, step) + bias
    }

    /// How much each of the last `T` tokens takes from each of all `N`, of which it sees no later one.
    fn shares(query: f32[B, T, H, E], key: f32[B, N, H, E]) -> f32[B, H, T, N] {
        let dot[b, h, t, n] = sum(|e| query[b, t, h, e] * key[b, n, h, e]) * rsqrt(E as f32);
        let score[b, h, t, n] = if n <= t + (N - T) { dot[b, h, t, n] } else { f32::NEG_INFINITY };
        let share[b, h, t, n] = softmax(|n| score[b, h, t, n]);
        share
    }

    pub fn attend(query: f32[B, T, H, E], key: f32[B, N, H, E], value: f32[B, N, H, E]) -> f32[B, T, H, E] {
        let y[b, t, h, e] = sum(|n| shares(query, key)[b, h, t, n] * value[b, n, h, e]);
        y
    }

    pub fn dropout(x: f32[..], rate: f32) -> f32[..] {
        if rand_like(x) < rate { 0.0 } else { x * recip(1.0 - rate) }
    }

    pub fn attend_with_dropout(
        query: f32[B, T, H, E],
        key: f32[B, N, H, E],
        value: f32[B, N, H, E],
        rate: f32,
    ) -> f32[B, T, H, E] {
        let kept = dropout(shares(query, key), rate);
        let y[b, t, h, e] = sum(|n| kept[b, h, t, n] * value[b, n, h, e]);
        y
    }

    pub fn cross_entropy(logits: f32[B, T, V], labels: u32[B, T]) -> f32[] {
        let loss[] = mean(|b, t| logsumexp(|v| logits[b, t, v]) - logits[b, t, labels[b, t]]);
        loss
    }

    /// Draws one of the `k` likeliest tokens. With Gumbel noise added, the greatest is such a draw.
    pub fn sample(logits: f32[B, V], k: i64, temperature: f32) -> u32[B] {
        let likely[b, r in 0..{k}] = argnth_back(r, |v| logits[b, v]);
        let drawn[b] = argmax(|r| logits[b, likely[b, r]] - temperature * ln(-ln(rand(b, r))));
        let token[b] = likely[b, drawn[b]] as u32;
        token
    }
}
