//! ndarray in operator form: one thread but for `dot`, with owned temporaries reused in place.

use std::process::ExitCode;

use bench_harness::constants::*;
use bench_harness::{Bench, Case, Result, Workload};
use bench_peers::{elements, gelu_gate, gelu_slope, input, normal_cdf, time, time_adam};
use half::bf16;
use ndarray::{concatenate, prelude::*};

fn main() -> ExitCode {
    bench_harness::main(|options| options.run_each(run))
}

fn run(workload: Workload, case: &Case, bench: &Bench) -> Result {
    let (vector, matrix) = (|k| input::<Ix1>(case, k), |k| input::<Ix2>(case, k));
    match workload {
        Workload::Muldiv | Workload::MuldivCache | Workload::MuldivTiny => {
            let [a, b, c] = [0, 1, 2].map(matrix);
            time(bench, "plain", || &a * &b / c)
        }
        Workload::Broadcast => {
            let (a, b, c) = (input::<Ix3>(case, 0), vector(1), matrix(2));
            time(bench, "plain", || &a * &b / c)
        }
        Workload::ImageNorm => {
            let image = input::<Ix3>(case, 0).mapv(|x| x as u8);
            let (height, width, channels) = image.dim();
            let rows = image.into_shape_with_order((height, width * channels))?;
            let tiled = |k: usize| Array1::from(case.inputs[k].data.repeat(width));
            time(bench, "tiled", || (rows.mapv(|x| f32::from(x) / 255.0) - tiled(1)) / tiled(2))
        }
        Workload::TransposeAdd => time(bench, "plain", || matrix(0).to_owned() + matrix(1).t()),
        Workload::BiasGelu => {
            time(bench, "plain", || (&matrix(0) + &vector(1)).mapv_into(|z| z * gelu_gate(z)))
        }
        Workload::SwigluBf16 => {
            let [a, b] = [0, 1].map(|k| matrix(k).mapv(bf16::from_f32));
            let silu = |z: bf16| bf16::from_f32(z.to_f32() / (1.0 + (-z.to_f32()).exp()));
            time(bench, "plain", || a.mapv(silu) * &b)
        }
        Workload::BlackScholes => time(bench, "plain", || black_scholes([0, 1, 2].map(vector))),
        Workload::Softmax => time(bench, "plain", || softmax(matrix(0))),
        Workload::LayerNorm => {
            time(bench, "plain", || normalise(matrix(0)) * vector(1) + vector(2))
        }
        Workload::ColumnSum => time(bench, "plain", || (&matrix(0) * &matrix(1)).sum_axis(Axis(0))),
        Workload::GaussSum => {
            time(bench, "blocked_gemm", || gauss_sum(matrix(0), matrix(1), vector(2)))
        }
        Workload::Adam => time_adam(case, bench, |[p, m, v], g| {
            *m *= BETA1;
            m.scaled_add(1.0 - BETA1, &g);
            *v *= BETA2;
            v.scaled_add(1.0 - BETA2, &g.pow2());
            let divisor = v.mapv(|v| (v * (1.0 / CORRECTION2)).sqrt() + ADAM_EPS);
            p.scaled_add(-LR / CORRECTION1, &(&*m / divisor));
        }),
        Workload::BiasGeluGrad => bench.time(
            "by_hand",
            || bias_gelu_grad(matrix(0), vector(1), matrix(2)),
            |(loss, dx, db)| vec![vec![loss], elements(dx), elements(db)],
        ),
        Workload::Matmul => time(bench, "plain", || matrix(0).dot(&matrix(1))),
        Workload::Stencil => time(bench, "plain", || stencil(matrix(0))),
        Workload::Embedding => {
            let ids = vector(1).mapv(|id| id as usize).to_vec();
            time(bench, "plain", || matrix(0).select(Axis(0), &ids))
        }
        // Only the GPU benchmark runs these.
        Workload::MatmulBf16
        | Workload::MlpBf16
        | Workload::ConvBf16
        | Workload::AttentionBf16
        | Workload::AttentionGradBf16 => Ok(()),
        // No operator scatters.
        Workload::ScatterAdd => Ok(()),
    }
}

fn black_scholes([spot, strike, years]: [ArrayView1<f32>; 3]) -> Array1<f32> {
    let spread = years.sqrt() * SIGMA;
    let d1 = ((&spot / &strike).mapv_into(f32::ln) + &years * DRIFT) / &spread;
    let paid = (&d1 - spread).mapv_into(normal_cdf) * strike * years.mapv(|t| (-RATE * t).exp());
    d1.mapv_into(normal_cdf) * spot - paid
}

fn softmax(x: ArrayView2<f32>) -> Array2<f32> {
    let top = x.map_axis(Axis(1), |row| row.fold(f32::MIN, |a, &b| a.max(b)));
    let e = (&x - &top.insert_axis(Axis(1))).mapv_into(f32::exp);
    let scale = e.sum_axis(Axis(1)).recip();
    e * &scale.insert_axis(Axis(1))
}

fn normalise(x: ArrayView2<f32>) -> Array2<f32> {
    let width = x.ncols() as f32;
    let centred = &x - &(x.sum_axis(Axis(1)) / width).insert_axis(Axis(1));
    let scale = centred.map_axis(Axis(1), |row| 1.0 / (row.dot(&row) / width + NORM_EPS).sqrt());
    centred * &scale.insert_axis(Axis(1))
}

/// Gets `-|x - y|^2` as one product of padded points.
fn gauss_sum(x: ArrayView2<f32>, y: ArrayView2<f32>, w: ArrayView1<f32>) -> Array1<f32> {
    let minus_square = |p: ArrayView2<f32>| -p.pow2().sum_axis(Axis(1)).insert_axis(Axis(1));
    let ones = Array2::ones((x.nrows(), 1));
    let left = concatenate![Axis(1), &x * 2.0, minus_square(x), ones];
    let right = concatenate![Axis(1), y, ones, minus_square(y)];
    let sums = |block: ArrayView2<f32>| block.dot(&right.t()).mapv_into(f32::exp).dot(&w);
    left.axis_chunks_iter(Axis(0), 128).flat_map(sums).collect()
}

fn bias_gelu_grad(
    x: ArrayView2<f32>,
    bias: ArrayView1<f32>,
    w: ArrayView2<f32>,
) -> (f32, Array2<f32>, Array1<f32>) {
    let z = &x + &bias;
    let gate = z.mapv(gelu_gate);
    let loss = (&z * &gate * w).sum_axis(Axis(1)).sum();
    let mut dx = z;
    dx.zip_mut_with(&gate, |z, &gate| *z = gelu_slope(*z, gate));
    dx *= &w;
    let db = dx.sum_axis(Axis(0));
    (loss, dx, db)
}

fn stencil(u: ArrayView2<f32>) -> Array2<f32> {
    let mut out = &u * -4.0;
    for (to, from) in [(s![1.., ..], s![..-1, ..]), (s![.., 1..], s![.., ..-1])] {
        out.slice_mut(to).scaled_add(1.0, &u.slice(from));
        out.slice_mut(from).scaled_add(1.0, &u.slice(to));
    }
    out
}
