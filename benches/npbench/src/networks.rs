//! Neural networks in `f32`, with channels last.

use tensor_fn::prelude::*;

use crate::trial::{Kernel, kernel};

type Bias = crate::trial::Vector<f32>;
type Rows = crate::trial::Matrix<f32>;
type Images = Tensor<f32, shape![dyn, dyn, dyn, dyn]>;

pub const KERNELS: &[Kernel] = &[
    kernel!("softmax", |x: Images| softmax_rows(&x)),
    kernel!("mlp", |x: Rows, w1: Rows, b1: Bias, w2: Rows, b2: Bias, w3: Rows, b3: Bias| {
        softmax_rows(&three_layers(&x, &w1, &b1, &w2, &b2, &w3, &b3))
    }),
    kernel!("conv2d_bias", |x: Images, w: Images, bias: Bias| conv2d_bias(&x, &w, &bias)),
    kernel!("lenet", |x: Images,
                      c1: Images,
                      d1: Bias,
                      c2: Images,
                      d2: Bias,
                      w1: Rows,
                      b1: Bias,
                      w2: Rows,
                      b2: Bias,
                      w3: Rows,
                      b3: Bias| {
        let features = conv_and_pool(&conv_and_pool(&x, &c1, &d1), &c2, &d2);
        let rows = features.reshape(shape![dyn x.shape()[0], dyn w1.shape()[0]]);
        three_layers(&rows, &w1, &b1, &w2, &b2, &w3, &b3)
    }),
    kernel!("resnet", |x: Images, w1: Images, w2: Images, w3: Images| resnet(&x, &w1, &w2, &w3)),
];

const EPSILON: f32 = 1e-5;

tensor_fn! {
    fn softmax_rows(x: f32[.., D]) -> f32[.., D] {
        let y[.., d] = softmax(|d| x[.., d]);
        y
    }

    fn dense(x: f32[N, I], w: f32[I, O], bias: f32[O]) -> f32[N, O] {
        let y[n, o] = sum(|i| x[n, i] * w[i, o]) + bias[o];
        y
    }

    fn three_layers(
        x: f32[N, A], w1: f32[A, B], b1: f32[B], w2: f32[B, C], b2: f32[C], w3: f32[C, D], b3: f32[D],
    ) -> f32[N, D] {
        dense(relu(dense(relu(dense(x, w1, b1)), w2, b2)), w3, b3)
    }

    fn conv2d_bias(x: f32[N, H, W, C], w: f32[K, K, C, O], bias: f32[O]) -> f32[N, I, J, O] {
        let y[n, i in 0..H - K + 1, j in 0..W - K + 1, o] =
            sum(|p, q, c| x[n, i + p, j + q, c] * w[p, q, c, o]) + bias[o];
        y
    }

    fn conv_and_pool(x: f32[N, H, W, C], w: f32[K, K, C, O], bias: f32[O]) -> f32[N, I, J, O] {
        let y = relu(conv2d_bias(x, w, bias));
        let pooled[n, i in 0..(H - K + 1) / 2, j in 0..(W - K + 1) / 2, o] =
            max(|p in 0..2, q in 0..2| y[n, 2 * i + p, 2 * j + q, o]);
        pooled
    }

    /// Over the batch alone, and by the root of the deviation, as NPBench defines it.
    fn normalised(x: f32[N, H, W, C]) -> f32[N, H, W, C] {
        let centred[n, i, j, c] = x[n, i, j, c] - mean(|m| x[m, i, j, c]);
        let deviation[i, j, c] = sqrt(mean(|n| centred[n, i, j, c].powi(2)));
        let y[n, i, j, c] = centred[n, i, j, c] / sqrt(deviation[i, j, c] + EPSILON);
        y
    }

    fn resnet(
        x: f32[N, H, W, C], w1: f32[1, 1, C, B], w2: f32[K, K, B, B], w3: f32[1, 1, B, C],
    ) -> f32[N, H, W, C] {
        let narrow[n, i, j, b] = sum(|c| x[n, i, j, c] * w1[0, 0, c, b]);
        let y = relu(normalised(narrow));
        let at = |n, i, j, c| if i >= 0 && i < H && j >= 0 && j < W { y[n, i, j, c] } else { 0.0 };
        let mixed[n, i in 0..H, j in 0..W, b] =
            sum(|p, q, c| at(n, i + p - 1, j + q - 1, c) * w2[p, q, c, b]);
        let z = relu(normalised(mixed));
        let wide[n, i, j, c] = sum(|b| z[n, i, j, b] * w3[0, 0, b, c]);
        relu(normalised(wide) + x)
    }
}
