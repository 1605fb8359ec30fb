//! The layers of models. The last input of one with a gradient weights its result.

use rayon::prelude::*;

use super::Problem::{self, *};
use crate::constants::{HEAD, NORM_EPS, SOFT_CAP};
use crate::draw::{SIGNED, SMALL, Uniform};
use crate::reference::{bin_sums, each, product};
use crate::{Array, Dtype};

pub(super) fn inputs(problem: Problem, draw: &mut Uniform) -> Vec<Array> {
    let shapes: &[&[usize]] = match problem {
        Attention => &[&[8usize, 2048, HEAD] as &[_]; 3],
        AttentionShort => &[&[96usize, 128, HEAD] as &[_]; 3],
        AttentionLong => &[&[1usize, 8192, HEAD] as &[_]; 3],
        AttentionGrad => &[&[8usize, 2048, HEAD] as &[_]; 4],
        AttentionGradShort => &[&[96usize, 128, HEAD] as &[_]; 4],
        AttentionGradLong => &[&[1usize, 8192, HEAD] as &[_]; 4],
        AttentionCapped => &[&[8usize, 1024, HEAD] as &[_]; 3],
        AttentionToken => &[&[12, 1, HEAD], &[12, 512, HEAD], &[12, 512, HEAD]],
        Conv => &[&[8, 64, 56, 56], &[64, 64, 3, 3]],
        ConvGrad => &[&[8, 64, 56, 56], &[64, 64, 3, 3], &[8, 64, 56, 56]],
        ConvStrided => &[&[8, 56, 56, 64], &[128, 3, 3, 64]],
        ConvDilated => &[&[8, 28, 28, 128], &[128, 3, 3, 128]],
        ConvGrouped => &[&[8, 256, 28, 28], &[256, 32, 3, 3]],
        LinearI8 => {
            return [128, 3072]
                .map(|rows| draw.array(Dtype::Int8, &[rows, 768], -127.0..128.0))
                .into();
        }
        LinearGelu | LinearBf16 => &[&[128, 768], &[3072, 768], &[3072]],
        Matvec | MatvecBf16 => &[&[4096, 4096], &[4096]],
        Block => &[&[256, 768], &[2304, 768], &[768, 768], &[3072, 768], &[768, 3072]],
        MlpGrad => &[&[256, 784], &[1024, 784], &[256, 1024], &[256, 256]],
        MaxPool => &[&[16, 64, 112, 112]],
        CrossEntropyGrad => {
            return vec![draw.floats(&[512, 16_384], SIGNED), draw.positions(512, 16_384)];
        }
        EmbeddingGrad => {
            return vec![
                draw.floats(&[16_384, 768], SIGNED),
                draw.positions(8192, 16_384),
                draw.floats(&[8192, 768], SIGNED),
            ];
        }
        _ => unreachable!("it is of another family"),
    };
    let one = |(at, shape): (usize, &&[usize])| {
        let range = if at > 0 && matches!(problem, LinearGelu | LinearBf16 | Block | MlpGrad) {
            SMALL
        } else {
            SIGNED
        };
        if matches!(problem, LinearBf16 | MatvecBf16) {
            draw.halves(shape, range)
        } else {
            draw.floats(shape, range)
        }
    };
    shapes.iter().enumerate().map(one).collect()
}

pub(super) fn outputs(problem: Problem, all: &[Vec<f64>], inputs: &[Array]) -> Vec<Vec<f64>> {
    let (x, shape) = (&all[0], &inputs[0].shape[..]);
    let only_output = match problem {
        Attention | AttentionShort | AttentionLong | AttentionGrad | AttentionGradShort
        | AttentionGradLong | AttentionToken => {
            return attention(all, shape[0], |score| score);
        }
        AttentionCapped => {
            return attention(all, shape[0], |score| {
                f64::from(SOFT_CAP) * (score / f64::from(SOFT_CAP)).tanh()
            });
        }
        Conv | ConvGrad | ConvGrouped => return convolution(all, inputs, [1, 1], false),
        ConvStrided => return convolution(all, inputs, [2, 1], true),
        ConvDilated => return convolution(all, inputs, [1, 2], true),
        LinearI8 => dense(x, &all[1], shape[1]),
        LinearGelu | LinearBf16 => {
            let sums = dense(x, &all[1], shape[1]);
            each(sums.len(), |at| gelu(sums[at] + all[2][at % all[2].len()]))
        }
        Matvec | MatvecBf16 => dense(&all[1], x, shape[1]),
        Block => block(all, shape[1]),
        MlpGrad => {
            let (hidden, rows) = (dense(x, &all[1], shape[1]), shape[0]);
            let (active, width) = (each(hidden.len(), |at| gelu(hidden[at])), hidden.len() / rows);
            let back = dense(&all[3], &transposed(&all[2], width), all[3].len() / rows);
            let back = each(back.len(), |at| {
                back[at] * (gelu(hidden[at] + 1e-6) - gelu(hidden[at] - 1e-6)) / 2e-6
            });
            let outer = |a: &[f64], b: &[f64]| {
                dense(&transposed(a, a.len() / rows), &transposed(b, b.len() / rows), rows)
            };
            return vec![dense(&active, &all[2], width), outer(&back, x), outer(&all[3], &active)];
        }
        MaxPool => each(x.len() / 4, |at| {
            let first = at / (shape[3] / 2) * 2 * shape[3] + at % (shape[3] / 2) * 2;
            [0, 1, shape[3], shape[3] + 1]
                .map(|step| x[first + step])
                .into_iter()
                .fold(f64::MIN, f64::max)
        }),
        CrossEntropyGrad => {
            let totals: Vec<f64> =
                x.chunks(shape[1]).map(|row| row.iter().map(|it| it.exp()).sum()).collect();
            let is_label = |at: usize| all[1][at / shape[1]] as usize == at % shape[1];
            each(x.len(), |at| {
                (x[at].exp() / totals[at / shape[1]] - f64::from(is_label(at))) / shape[0] as f64
            })
        }
        EmbeddingGrad => {
            let place = |at: usize| all[1][at / shape[1]] as usize * shape[1] + at % shape[1];
            return vec![
                each(all[2].len(), |at| x[place(at)]),
                bin_sums(x.len(), all[2].len(), place, |at| all[2][at]),
            ];
        }
        _ => unreachable!("it is of another family"),
    };
    vec![only_output]
}

fn gelu(x: f64) -> f64 {
    0.5 * x * (1.0 + libm::erf(x * std::f64::consts::FRAC_1_SQRT_2))
}

fn transposed(matrix: &[f64], columns: usize) -> Vec<f64> {
    let rows = matrix.len() / columns;
    each(matrix.len(), |at| matrix[at % rows * columns + at / rows])
}

/// Each row of `x` by each row of `weights`.
fn dense(x: &[f64], weights: &[f64], depth: usize) -> Vec<f64> {
    let (columns, weights) = (weights.len() / depth, transposed(weights, depth));
    product([x.len() / depth, depth, columns], |at| x[at], |at| weights[at])
}

/// Causal attention, whose last query sees every key. With a fourth input, its gradients too.
fn attention(all: &[Vec<f64>], heads: usize, cap: impl Fn(f64) -> f64 + Sync) -> Vec<Vec<f64>> {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let add = |to: &mut [f64], factor: f64, row: &[f64]| {
        to.iter_mut().zip(row).for_each(|(to, it)| *to += factor * it)
    };
    let scale = (HEAD as f64).sqrt().recip();
    let of_head = |head: usize| {
        let parts: Vec<Vec<&[f64]>> = all
            .iter()
            .map(|it| it.chunks(it.len() / heads).nth(head).expect("a head").chunks(HEAD).collect())
            .collect();
        let [q, k, v] = [0, 1, 2].map(|at| &parts[at]);
        let [mut out, mut dq, mut dk, mut dv] = [q, q, k, v].map(|it| vec![[0.0; HEAD]; it.len()]);
        for i in 0..q.len() {
            let weights: Vec<_> = k[..=i + k.len() - q.len()]
                .iter()
                .map(|key| cap(dot(q[i], key) * scale).exp())
                .collect();
            let total: f64 = weights.iter().sum();
            weights
                .iter()
                .zip(v)
                .for_each(|(weight, value)| add(&mut out[i], weight / total, value));
            let Some(given) = parts.get(3) else { continue };
            let level = dot(given[i], &out[i]);
            for (j, weight) in weights.iter().enumerate() {
                let slope = weight / total * (dot(given[i], v[j]) - level) * scale;
                add(&mut dq[i], slope, k[j]);
                add(&mut dk[j], slope, q[i]);
                add(&mut dv[j], weight / total, given[i]);
            }
        }
        [out, dq, dk, dv].map(|it| it.concat())
    };
    let heads: Vec<_> = (0..heads).into_par_iter().map(of_head).collect();
    (0..if all.len() > 3 { 4 } else { 1 })
        .map(|at| heads.iter().flat_map(|it| &it[at]).copied().collect())
        .collect()
}

/// A padded 3 × 3 convolution, in as many groups as its weights imply. With a third input, its gradients too.
fn convolution(
    all: &[Vec<f64>],
    inputs: &[Array],
    [stride, dilation]: [usize; 2],
    has_channels_last: bool,
) -> Vec<Vec<f64>> {
    let (shape, outputs) = (&inputs[0].shape, inputs[1].shape[0]);
    let (channels, side) = (shape[if has_channels_last { 3 } else { 1 }], shape[2]);
    let (len, seen) = (side / stride, all[1].len() / outputs / 9);
    // In one image or one filter.
    let place = |channel: usize, pixel: usize, channels: usize, pixels: usize| {
        if has_channels_last { pixel * channels + channel } else { channel * pixels + pixel }
    };
    let of_image = |image: usize| {
        let x = &all[0][image * channels * side * side..][..channels * side * side];
        let given = all.get(2).map(|given| &given[image * outputs * len * len..]);
        let [mut y, mut dx, mut dw] =
            [outputs * len * len, x.len(), all[1].len()].map(|len| vec![0.0; len]);
        for (o, pixel, tap) in
            (0..y.len() * 9).map(|at| (at / 9 / len / len, at / 9 % (len * len), at % 9))
        {
            let [i, j] = [(pixel / len, tap / 3), (pixel % len, tap % 3)]
                .map(|(i, p)| (stride * i + dilation * p).wrapping_sub(dilation));
            let (first, to) =
                (o / (outputs * seen / channels) * seen, place(o, pixel, outputs, len * len));
            for c in (0..seen).filter(|_| i < side && j < side) {
                let from = place(first + c, i * side + j, channels, side * side);
                let weight = o * seen * 9 + place(c, tap, seen, 9);
                y[to] += x[from] * all[1][weight];
                if let Some(given) = given {
                    dx[from] += given[to] * all[1][weight];
                    dw[weight] += given[to] * x[from];
                }
            }
        }
        [y, dx, dw]
    };
    let images: Vec<_> = (0..shape[0]).into_par_iter().map(of_image).collect();
    let [y, dx] = [0, 1].map(|at| images.iter().flat_map(|it| &it[at]).copied().collect());
    let dw = each(all[1].len(), |at| images.iter().map(|it| it[2][at]).sum());
    if all.len() > 2 { vec![y, dx, dw] } else { vec![y] }
}

/// A GPT-2 block, with no biases or gains.
fn block(all: &[Vec<f64>], width: usize) -> Vec<f64> {
    let normal = |x: &[f64]| -> Vec<f64> {
        let of_row = |row: &[f64]| {
            let mean = row.iter().sum::<f64>() / width as f64;
            let variance = row.iter().map(|it| (it - mean).powi(2)).sum::<f64>() / width as f64;
            row.iter()
                .map(|it| (it - mean) / (variance + f64::from(NORM_EPS)).sqrt())
                .collect::<Vec<_>>()
        };
        x.chunks(width).flat_map(of_row).collect()
    };
    let plus = |a: &[f64], b: Vec<f64>| each(a.len(), |at| a[at] + b[at]);
    let (x, tokens) = (&all[0], all[0].len() / width);
    let qkv = dense(&normal(x), &all[1], width);
    let by_head = |part: usize| {
        each(x.len(), |at| {
            qkv[(at / HEAD % tokens * 3 + part) * width + at / HEAD / tokens * HEAD + at % HEAD]
        })
    };
    let mixed = attention(&[0, 1, 2].map(by_head), width / HEAD, |score| score).remove(0);
    let mixed =
        each(x.len(), |at| mixed[(at % width / HEAD * tokens + at / width) * HEAD + at % HEAD]);
    let x = plus(x, dense(&mixed, &all[2], width));
    let hidden: Vec<_> = dense(&normal(&x), &all[3], width).into_iter().map(gelu).collect();
    plus(&x, dense(&hidden, &all[4], 4 * width))
}
