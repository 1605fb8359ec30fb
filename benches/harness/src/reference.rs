//! Each workload's outputs, by plain `f64` loops that share nothing with any contender.

use std::f64::consts::{PI, SQRT_2};

use rayon::prelude::*;

use crate::constants::BINS;
use crate::{Array, Workload};

pub(crate) fn outputs(workload: Workload, inputs: &[Array]) -> Vec<Vec<f64>> {
    let [a, b, c, d] = [0, 1, 2, 3].map(|k| move |i: usize| f64::from(inputs[k].data[i]));
    let (len, columns) = (inputs[0].data.len(), inputs[0].shape[inputs[0].shape.len() - 1]);
    let rows = len / columns;
    let row_sums = |term: &(dyn Fn(usize) -> f64 + Sync)| {
        each(rows, |row| (row * columns..(row + 1) * columns).map(term).sum())
    };
    let column_sums = |term: &dyn Fn(usize) -> f64| bin_sums(columns, len, |i| i % columns, term);
    let biased = |i| a(i) + b(i % columns);

    let only_output = match workload {
        Workload::Muldiv | Workload::MuldivCache | Workload::MuldivTiny => {
            each(len, |i| a(i) * b(i) / c(i))
        }
        Workload::Broadcast => each(len, |i| a(i) * b(i % columns) / c(i / columns % columns)),
        Workload::ImageNorm => each(len, |i| (a(i) / 255.0 - b(i % 3)) / c(i % 3)),
        Workload::TransposeAdd => each(len, |i| a(i) + b(i % columns * rows + i / columns)),
        Workload::BiasGelu => each(len, |i| gelu(biased(i))),
        Workload::SwigluBf16 => each(len, |i| a(i) / (1.0 + (-a(i)).exp()) * b(i)),
        Workload::BlackScholes => each(len, |i| call_price(a(i), b(i), c(i))),
        Workload::Softmax => {
            let totals = row_sums(&|i| a(i).exp());
            each(len, |i| a(i).exp() / totals[i / columns])
        }
        Workload::LayerNorm => {
            let mean = row_sums(&|i| a(i) / columns as f64);
            let centred = |i| a(i) - mean[i / columns];
            let variance = row_sums(&|i| centred(i).powi(2) / columns as f64);
            let normal = |i| centred(i) / (variance[i / columns] + 1e-5).sqrt();
            each(len, |i| normal(i) * b(i % columns) + c(i % columns))
        }
        Workload::ColumnSum => column_sums(&|i| a(i) * b(i)),
        Workload::GaussSum => each(rows, |i| {
            let square = |j| (0..3).map(|k| (a(3 * i + k) - b(3 * j + k)).powi(2)).sum::<f64>();
            (0..rows).map(|j| (-square(j)).exp() * c(j)).sum()
        }),
        Workload::Adam => {
            let m = each(len, |i| 0.9 * b(i) + 0.1 * d(i));
            let v = each(len, |i| 0.999 * c(i) + 0.001 * d(i) * d(i));
            let [c1, c2] = [0.9f64, 0.999].map(|beta| 1.0 - beta.powi(10));
            let p = each(len, |i| a(i) - 1e-3 * (m[i] / c1) / ((v[i] / c2).sqrt() + 1e-8));
            return vec![p, m, v];
        }
        Workload::BiasGeluGrad => {
            // A central difference, which checks the peers' hand-written derivatives too.
            let dx = each(len, |i| c(i) * (gelu(biased(i) + 1e-5) - gelu(biased(i) - 1e-5)) / 2e-5);
            let loss = row_sums(&|i| gelu(biased(i)) * c(i)).iter().sum();
            let db = column_sums(&|i| dx[i]);
            return vec![vec![loss], dx, db];
        }
        Workload::Matmul | Workload::MatmulBf16 => product([rows, columns, columns], a, b),
        Workload::MlpBf16 => {
            let width = inputs[1].shape[1];
            let hidden = product([rows, columns, width], a, b);
            let hidden = each(hidden.len(), |i| gelu(hidden[i]));
            product([rows, width, columns], |i| hidden[i], c)
        }
        Workload::ConvBf16 => {
            let (side, depth) = (inputs[0].shape[1], 9 * columns);
            let window = |i: usize| {
                let (point, tap, inner) = (i / depth, i % depth / columns, side - 2);
                let row = point / inner / inner * side + point / inner % inner + tap / 3;
                a((row * side + point % inner + tap % 3) * columns + i % columns)
            };
            let points = inputs[0].shape[0] * (side - 2).pow(2);
            let sums =
                product([points, depth, columns], window, |i| b(i % columns * depth + i / columns));
            each(sums.len(), |i| sums[i].max(0.0))
        }
        Workload::AttentionBf16 | Workload::AttentionGradBf16 => return attention(inputs),
        Workload::Stencil => each(len, |at| {
            let u = |i, j| if i < rows && j < columns { a(i * columns + j) } else { 0.0 };
            let (i, j) = (at / columns, at % columns);
            u(i.wrapping_sub(1), j) + u(i + 1, j) + u(i, j.wrapping_sub(1)) + u(i, j + 1)
                - 4.0 * u(i, j)
        }),
        Workload::Embedding => each(inputs[1].data.len() * columns, |i| {
            a(b(i / columns) as usize * columns + i % columns)
        }),
        Workload::ScatterAdd => bin_sums(BINS, len, |i| b(i) as usize, a),
    };
    vec![only_output]
}

/// The result for queries, keys and values; and their gradients, if a fourth input is the result's.
fn attention(inputs: &[Array]) -> Vec<Vec<f64>> {
    let [heads, tokens, width] = [0, 1, 2].map(|axis| inputs[0].shape[axis]);
    let scale = (width as f64).sqrt().recip();
    let mut outputs = vec![Vec::new(); if inputs.len() == 4 { 4 } else { 1 }];
    for start in (0..heads).map(|head| head * tokens * width) {
        let at = |input: usize, i: usize| f64::from(inputs[input].data[start + i]);
        let pairs = |a, b| {
            product(
                [tokens, width, tokens],
                |i| at(a, i),
                |i| at(b, i % tokens * width + i / tokens),
            )
        };
        let row_sums =
            |all: &[f64]| all.chunks(tokens).map(|row| row.iter().sum()).collect::<Vec<f64>>();
        let times = |weights: &[f64], is_turned: bool, input| {
            let weight =
                |i: usize| weights[if is_turned { i % tokens * tokens + i / tokens } else { i }];
            product([tokens, tokens, width], weight, |i| at(input, i))
        };
        let e: Vec<f64> = pairs(0, 1).into_iter().map(|score| (score * scale).exp()).collect();
        let totals = row_sums(&e);
        let shares = each(e.len(), |i| e[i] / totals[i / tokens]);
        outputs[0].extend(times(&shares, false, 2));
        if let [_, dq, dk, dv] = &mut outputs[..] {
            let of_shares = pairs(3, 2);
            let levels = row_sums(&each(e.len(), |i| shares[i] * of_shares[i]));
            let of_pairs =
                each(e.len(), |i| shares[i] * (of_shares[i] - levels[i / tokens]) * scale);
            dq.extend(times(&of_pairs, false, 1));
            dk.extend(times(&of_pairs, true, 0));
            dv.extend(times(&shares, true, 3));
        }
    }
    outputs
}

pub(crate) fn each(len: usize, element: impl Fn(usize) -> f64 + Sync + Send) -> Vec<f64> {
    (0..len).into_par_iter().map(element).collect()
}

/// The product of two row-major matrices.
pub(crate) fn product(
    [rows, depth, columns]: [usize; 3],
    left: impl Fn(usize) -> f64 + Sync,
    right: impl Fn(usize) -> f64 + Sync + Send,
) -> Vec<f64> {
    /// So many rows of the result share each pass over `right`, which may not fit the cache.
    const ROWS: usize = 16;
    let (right, mut out) = (each(depth * columns, right), vec![0.0; rows * columns]);
    out.par_chunks_mut(ROWS * columns).enumerate().for_each(|(block, sums)| {
        for (k, terms) in right.chunks(columns).enumerate() {
            for (row, sums) in (block * ROWS..).zip(sums.chunks_mut(columns)) {
                let factor = left(row * depth + k);
                sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
            }
        }
    });
    out
}

pub(crate) fn bin_sums(
    bins: usize,
    terms: usize,
    bin: impl Fn(usize) -> usize,
    term: impl Fn(usize) -> f64,
) -> Vec<f64> {
    let mut sums = vec![0.0; bins];
    (0..terms).for_each(|i| sums[bin(i)] += term(i));
    sums
}

fn gelu(z: f64) -> f64 {
    0.5 * z * (1.0 + ((2.0 / PI).sqrt() * (z + 0.044715 * z * z * z)).tanh())
}

fn call_price(spot: f64, strike: f64, years: f64) -> f64 {
    let (rate, sigma) = (0.02, 0.3);
    let cdf = |d: f64| 0.5 * libm::erfc(-d / SQRT_2);
    let spread = sigma * years.sqrt();
    let d1 = ((spot / strike).ln() + (rate + sigma * sigma / 2.0) * years) / spread;
    spot * cdf(d1) - strike * (-rate * years).exp() * cdf(d1 - spread)
}
