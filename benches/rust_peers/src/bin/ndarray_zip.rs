//! Loops fused by hand with ndarray's `Zip` and rayon. `exp`, `ln` and `erf` are the scalar ones.

use std::mem::MaybeUninit;
use std::process::ExitCode;

use bench_harness::constants::*;
use bench_harness::{Bench, Case, Result, Workload};
use bench_peers::{elements, gelu_gate, gelu_slope, input, normal_cdf, time, time_adam};
use half::bf16;
use ndarray::{Zip, parallel::prelude::*, prelude::*};

type NewRow<'a> = ArrayViewMut1<'a, MaybeUninit<f32>>;

fn main() -> ExitCode {
    bench_harness::main(|options| options.run_each(run))
}

fn run(workload: Workload, case: &Case, bench: &Bench) -> Result {
    let (vector, matrix) = (|k| input::<Ix1>(case, k), |k| input::<Ix2>(case, k));
    let time_rows = |shape, fill: &(dyn Fn(usize, NewRow) + Sync)| {
        // SAFETY: each `fill` below writes its whole row.
        time(bench, "by_rows", || unsafe { by_rows(shape, fill) })
    };
    match workload {
        Workload::Muldiv | Workload::MuldivCache | Workload::MuldivTiny => {
            let [a, b, c] = [0, 1, 2].map(matrix);
            let muldiv = |a: &f32, b: &f32, c: &f32| a * b / c;
            if workload != Workload::Muldiv {
                time(bench, "serial", || Zip::from(a).and(b).and(c).map_collect(muldiv))?;
            }
            time(bench, "plain", || Zip::from(a).and(b).and(c).par_map_collect(muldiv))?;
            time_rows(a.dim(), &|i, out| {
                Zip::from(a.row(i)).and(b.row(i)).and(c.row(i)).map_assign_into(out, muldiv);
            })
        }
        Workload::Broadcast => {
            let (b, c) = (vector(1), matrix(2));
            let a = input::<Ix3>(case, 0).into_shape_with_order((c.len() * c.len(), b.len()))?;
            time_rows(a.dim(), &|i, out| {
                let c = c[[i % c.len(), 0]];
                Zip::from(a.row(i)).and(b).map_assign_into(out, move |a, b| a * b / c);
            })
        }
        Workload::ImageNorm => {
            let image = input::<Ix3>(case, 0).mapv(|x| x as u8);
            let (height, width, channels) = image.dim();
            let x = image.into_shape_with_order((height, width * channels))?;
            let [mean, std] = [1, 2].map(|k| Array1::from(case.inputs[k].data.repeat(width)));
            time_rows(x.dim(), &|i, out| {
                let row = Zip::from(x.row(i)).and(&mean).and(&std);
                row.map_assign_into(out, |&x, mean, std| (f32::from(x) / 255.0 - mean) / std);
            })
        }
        Workload::TransposeAdd => time(bench, "blocked", || transpose_add(matrix(0), matrix(1))),
        Workload::BiasGelu => {
            let (x, bias) = (matrix(0), vector(1));
            time_rows(x.dim(), &|i, out| {
                let row = Zip::from(x.row(i)).and(bias);
                row.map_assign_into(out, |x, bias| (x + bias) * gelu_gate(x + bias));
            })
        }
        Workload::SwigluBf16 => {
            let [a, b] = [0, 1].map(|k| matrix(k).mapv(bf16::from_f32));
            let swiglu = |a: &bf16, b: &bf16| {
                bf16::from_f32(a.to_f32() / (1.0 + (-a.to_f32()).exp()) * b.to_f32())
            };
            time(bench, "plain", || Zip::from(&a).and(&b).par_map_collect(swiglu))
        }
        Workload::BlackScholes => {
            let [spot, strike, years] = [0, 1, 2].map(vector);
            time(bench, "plain", || Zip::from(spot).and(strike).and(years).par_map_collect(price))
        }
        Workload::Softmax => {
            let x = matrix(0);
            time_rows(x.dim(), &|i, out| softmax(x.row(i), out))
        }
        Workload::LayerNorm => {
            let (x, gain, bias) = (matrix(0), vector(1), vector(2));
            time_rows(x.dim(), &|i, out| layer_norm(x.row(i), gain, bias, out))
        }
        Workload::ColumnSum => time(bench, "plain", || column_sum(matrix(0), matrix(1))),
        Workload::GaussSum => time(bench, "plain", || gauss_sum(matrix(0), matrix(1), vector(2))),
        Workload::Adam => time_adam(case, bench, |[p, m, v], g| {
            Zip::from(p).and(m).and(v).and(g).par_for_each(|p, m, v, &g| {
                *m = BETA1 * *m + (1.0 - BETA1) * g;
                *v = BETA2 * *v + (1.0 - BETA2) * g * g;
                *p -= LR / CORRECTION1 * *m / ((*v * (1.0 / CORRECTION2)).sqrt() + ADAM_EPS);
            });
        }),
        Workload::BiasGeluGrad => bench.time(
            "by_hand",
            || bias_gelu_grad(matrix(0), vector(1), matrix(2)),
            |(loss, dx, db)| vec![vec![loss], elements(dx), elements(db)],
        ),
        // There is nothing to fuse, and the operator form times `dot`.
        Workload::Matmul => Ok(()),
        Workload::Stencil => {
            let u = matrix(0);
            let outside = Array1::zeros(u.ncols());
            let row = |i: usize| if i < u.nrows() { u.row(i) } else { outside.view() };
            time_rows(u.dim(), &|i, out| stencil(row(i.wrapping_sub(1)), row(i), row(i + 1), out))
        }
        Workload::Embedding => {
            let (table, ids) = (matrix(0), vector(1).mapv(|id| id as i32));
            let shape = (ids.len(), table.ncols());
            time_rows(shape, &|i, out| table.row(ids[i] as usize).assign_to(out))
        }
        // Only the GPU benchmark runs these.
        Workload::MatmulBf16
        | Workload::MlpBf16
        | Workload::ConvBf16
        | Workload::AttentionBf16
        | Workload::AttentionGradBf16 => Ok(()),
        Workload::ScatterAdd => {
            let (values, bins) = (vector(0), vector(1).mapv(|bin| bin as i32));
            time(bench, "plain", || scatter_add(values, bins.view()))
        }
    }
}

/// A new array whose rows are filled in parallel.
///
/// # Safety
/// `fill` must write every element of the row that it is given.
unsafe fn by_rows(shape: (usize, usize), fill: &(dyn Fn(usize, NewRow) + Sync)) -> Array2<f32> {
    let mut out = Array2::uninit(shape);
    out.outer_iter_mut().into_par_iter().enumerate().for_each(|(i, row)| fill(i, row));
    // SAFETY: the caller's `fill` wrote every row.
    unsafe { out.assume_init() }
}

/// Folds in 16 lanes, which the compiler vectorises.
fn fold(
    x: ArrayView1<f32>,
    start: f32,
    map: impl Fn(f32) -> f32,
    join: impl Fn(f32, f32) -> f32,
) -> f32 {
    let (chunks, rest) = x.as_slice().expect("rows are contiguous").as_chunks::<16>();
    let mut lanes = [start; 16];
    for chunk in chunks {
        lanes = std::array::from_fn(|k| join(lanes[k], map(chunk[k])));
    }
    lanes.into_iter().chain(rest.iter().map(|&x| map(x))).fold(start, join)
}

fn transpose_add(a: ArrayView2<f32>, b: ArrayView2<f32>) -> Array2<f32> {
    const TILE: usize = 64;
    let mut out = Array2::<f32>::zeros(a.dim());
    let bands = out.axis_chunks_iter_mut(Axis(0), TILE).into_par_iter();
    bands.enumerate().for_each(|(band, mut out)| {
        let (i, mut tile) = (band * TILE, Array2::<f32>::zeros((TILE, TILE)));
        for j in (0..a.ncols()).step_by(TILE) {
            tile.assign(&b.slice(s![j..j + TILE, i..i + TILE]));
            Zip::from(out.slice_mut(s![.., j..j + TILE]))
                .and(a.slice(s![i..i + TILE, j..j + TILE]))
                .and(tile.t())
                .for_each(|out, a, b| *out = a + b);
        }
    });
    out
}

fn price(spot: &f32, strike: &f32, years: &f32) -> f32 {
    let spread = SIGMA * years.sqrt();
    let d1 = ((spot / strike).ln() + DRIFT * years) / spread;
    spot * normal_cdf(d1) - strike * (-RATE * years).exp() * normal_cdf(d1 - spread)
}

fn softmax(x: ArrayView1<f32>, mut out: NewRow) {
    let top = fold(x, f32::MIN, |x| x, |a, b| if a > b { a } else { b });
    Zip::from(x).map_assign_into(&mut out, |x| (x - top).exp());
    // SAFETY: the line above wrote the whole row.
    let mut out = unsafe { out.assume_init() };
    out *= 1.0 / out.sum();
}

fn layer_norm(x: ArrayView1<f32>, gain: ArrayView1<f32>, bias: ArrayView1<f32>, out: NewRow) {
    let width = x.len() as f32;
    let mean = fold(x, 0.0, |x| x, |a, b| a + b) / width;
    let variance = fold(x, 0.0, |x| (x - mean) * (x - mean), |a, b| a + b) / width;
    let scale = 1.0 / (variance + NORM_EPS).sqrt();
    let row = Zip::from(x).and(gain).and(bias);
    row.map_assign_into(out, move |x, gain, bias| (x - mean) * scale * gain + bias);
}

fn column_sum(a: ArrayView2<f32>, b: ArrayView2<f32>) -> Array1<f32> {
    let add_row = |mut sums: Array1<f32>, a: ArrayView1<f32>, b: ArrayView1<f32>| {
        Zip::from(&mut sums).and(a).and(b).for_each(|sum, a, b| *sum += a * b);
        sums
    };
    Zip::from(a.rows()).and(b.rows()).par_fold(|| Array1::zeros(a.ncols()), add_row, |a, b| a + b)
}

fn gauss_sum(x: ArrayView2<f32>, y: ArrayView2<f32>, w: ArrayView1<f32>) -> Array1<f32> {
    let [y0, y1, y2] = [0, 1, 2].map(|k| y.column(k).to_owned());
    Zip::from(x.rows()).par_map_collect(|point| {
        let [x0, x1, x2] = [0, 1, 2].map(|k| point[k]);
        Zip::from(&y0)
            .and(&y1)
            .and(&y2)
            .map_collect(|y0, y1, y2| -((x0 - y0).powi(2) + (x1 - y1).powi(2) + (x2 - y2).powi(2)))
            .mapv_into(f32::exp)
            .dot(&w)
    })
}

fn bias_gelu_grad(
    x: ArrayView2<f32>,
    bias: ArrayView1<f32>,
    w: ArrayView2<f32>,
) -> (f32, Array2<f32>, Array1<f32>) {
    let mut dx = Array2::<f32>::zeros(x.dim());
    let (loss, db) = Zip::from(dx.rows_mut()).and(x.rows()).and(w.rows()).par_fold(
        || (0.0f64, Array1::<f32>::zeros(bias.len())),
        |(loss, mut db), dx, x, w| {
            let row = Zip::from(dx).and(&mut db).and(x).and(bias).and(w);
            let row_loss = row.fold(0.0, |loss, dx, db, x, bias, w| {
                let (z, gate) = (x + bias, gelu_gate(x + bias));
                *dx = w * gelu_slope(z, gate);
                *db += *dx;
                loss + z * gate * w
            });
            (loss + f64::from(row_loss), db)
        },
        |a, b| (a.0 + b.0, a.1 + b.1),
    );
    (loss as f32, dx, db)
}

fn stencil(above: ArrayView1<f32>, u: ArrayView1<f32>, below: ArrayView1<f32>, mut out: NewRow) {
    let last = u.len() - 1;
    for (edge, inner) in [(0, 1), (last, last - 1)] {
        out[edge].write(above[edge] + below[edge] + u[inner] - 4.0 * u[edge]);
    }
    let inside = s![1..last];
    Zip::from(above.slice(inside))
        .and(below.slice(inside))
        .and(u.slice(s![..last - 1]))
        .and(u.slice(s![2..]))
        .and(u.slice(inside))
        .map_assign_into(out.slice_mut(inside), |n, s, w, e, u| n + s + w + e - 4.0 * u);
}

fn scatter_add(values: ArrayView1<f32>, bins: ArrayView1<i32>) -> Array1<f32> {
    const CHUNK: usize = 1 << 18;
    let chunks = values.axis_chunks_iter(Axis(0), CHUNK).into_par_iter();
    let sums = chunks.zip(bins.axis_chunks_iter(Axis(0), CHUNK)).map(|(values, bins)| {
        let mut sums = vec![0.0; BINS];
        Zip::from(values).and(bins).for_each(|value, &bin| sums[bin as usize] += value);
        Array1::from(sums)
    });
    sums.reduce(|| Array1::zeros(BINS), |a, b| a + b)
}
