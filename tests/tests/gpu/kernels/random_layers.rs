//! Layers of seeded shapes and dtypes, with their gradients, against the CPU's results in `f64`.
//!
//! Each case compiles several large kernels, so the simulated driver runs only the first unless
//! `LAYER_CASES` gives a range, such as `0..40`.

use super::gpu;
use fastrand::Rng;
use tensor_fn::prelude::*;
use tensor_fn_tests::sim::is_simulated;

tensor_fn! {
    fn biased<T: Float>(q: T[H, N, D], k: T[H, M, D], bias: T[R]) -> T[H, N, D] {
        let s[h, i, j] = sum(|d| q[h, i, d] * k[h, j, d]) * 0.25 + bias[i + (M - 1) - j];
        let y[h, i, d] = sum(|j| softmax(|j| s[h, i, j]) * k[h, j, d]);
        y
    }

    fn causal<T: Float>(q: T[N, H, D], k: T[M, H, D], v: T[M, H, E]) -> T[N, H, E] {
        let s[h, i, j] = if j <= i + 3 { sum(|d| q[i, h, d] * k[j, h, d]) * 0.25 } else { -1.0 / 0.0 };
        let total[h, i] = logsumexp(|j| s[h, i, j]);
        let y[i, h, e] = sum(|j| exp(s[h, i, j] - total[h, i]) * v[j, h, e]);
        y
    }

    fn strided<T: Float>(x: T[N, C, H, W], w: T[O, C, P, P], bias: T[O]) -> T[N, O, I, J] {
        let at = |n, c, i, j| if i >= 0 && i < H && j >= 0 && j < W { x[n, c, i, j] } else { 0.0 };
        let y[n, o, i in 0..H / 2, j in 0..W] =
            tanh(0.125 * sum(|c, p, q| at(n, c, 2 * i + p - 1, j + q - 1) * w[o, c, p, q]) + bias[o]);
        y
    }

    fn window<T: Float>(x: T[N, L, C], w: T[P, C, O], gain: T[C]) -> T[N, I, O] {
        let y[n, i in 0..L - P + 1, o] = sum(|p, c| (x[n, i + p, c] * gain[c]) * w[p, c, o]);
        y
    }
}

/// The result, and the gradients of a weighted sum of it.
fn run<T: Float>(layer: usize, inputs: &[Tensor<f64>; 3], device: &Device) -> Vec<Vec<f64>> {
    let [a, b, c] = inputs.each_ref().map(|it| it.cast::<T>().to(device).unwrap().with_grad());
    let y = match layer {
        0 => biased(&a, &b, &c).into_any_shape(),
        1 => causal(&a, &b, &c).into_any_shape(),
        2 => strided(&a, &b, &c).into_any_shape(),
        _ => window(&a, &b, &c).into_any_shape(),
    };
    let weights = Tensor::from_fn(y.shape(), |at| T::from_f64((at % 7) as f64 / 4.0 - 0.5));
    y.backward_with(&weights.to(device).unwrap());
    let all = [y].into_iter().chain([a, b, c].map(|it| it.grad().unwrap()));
    all.map(|it| it.to(&Device::cpu()).unwrap().cast::<f64>().to_vec()).collect()
}

#[test]
#[ignore = "needs a CUDA driver"]
fn layers_and_their_gradients_match_the_cpu() {
    let cases = std::env::var("LAYER_CASES")
        .unwrap_or(if is_simulated() { "2..3" } else { "0..48" }.into());
    let [start, end] =
        [0, 1].map(|at| cases.split("..").nth(at).unwrap().parse::<usize>().unwrap());
    for case in start..end {
        let mut rng = Rng::with_seed(case as u64);
        let mut pick = |choices: &[usize]| choices[rng.usize(..choices.len())];
        let (batch, width, other) =
            (pick(&[1, 2]), pick(&[8, 16, 20, 40, 64]), pick(&[5, 16, 24, 72]));
        let (n, m, taps) = (pick(&[7, 90, 170]), pick(&[150, 192, 2300]), pick(&[2, 3, 5]));
        let side = pick(&[8, 11, 16]);
        let shapes: [&[usize]; 3] = match case % 4 {
            0 => [&[batch, n, width], &[batch, m, width], &[n + m]],
            1 => [&[n, batch, width], &[m, batch, width], &[m, batch, other]],
            2 => [&[batch, width, 12, side], &[other, width, taps, taps], &[other]],
            _ => [&[batch, m, width], &[taps, width, other], &[width]],
        };
        // Every float holds these.
        let inputs = shapes.map(|shape| {
            let values = (0..shape.iter().product()).map(|_| f64::from(rng.i8(-32..32)) / 32.0);
            Tensor::from_vec(shape, values.collect()).unwrap()
        });
        let (got, tolerance) = match case / 4 % 4 {
            0 => (run::<bf16>(case % 4, &inputs, &gpu()), 2e-2),
            1 => (run::<f32>(case % 4, &inputs, &gpu()), 1e-5),
            2 => (run::<f16>(case % 4, &inputs, &gpu()), 3e-3),
            _ => (run::<f64>(case % 4, &inputs, &gpu()), 1e-13),
        };
        for (at, (got, want)) in
            got.iter().zip(run::<f64>(case % 4, &inputs, &Device::cpu())).enumerate()
        {
            let largest = want.iter().fold(0.0, |most, it| it.abs().max(most));
            let is_close =
                got.iter().zip(&want).all(|(got, want)| (got - want).abs() <= tolerance * largest);
            assert!(is_close && got.len() == want.len(), "case {case}, output {at}, of {shapes:?}");
        }
    }
}
