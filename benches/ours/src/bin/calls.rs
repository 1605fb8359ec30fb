//! Times calls on a few elements beside ndarray's `Zip`, and prints a Markdown table.

use std::hint::black_box;
use std::time::Instant;

use ndarray::{Array1, Array2, Axis, Zip, s};
use tensor_fn::prelude::*;

const CALLS: usize = 20_000;
const ROUNDS: usize = 15;

fn nanoseconds<R>(call: &mut impl FnMut(usize) -> R) -> f64 {
    let start = Instant::now();
    (0..CALLS).for_each(|step| drop(black_box(black_box(&mut *call)(step))));
    start.elapsed().as_secs_f64() * 1e9 / CALLS as f64
}

/// The two take turns, so that the machine's drift meets both. Each call gets its step's number.
fn compare<A, B>(name: &str, mut ours: impl FnMut(usize) -> A, mut theirs: impl FnMut(usize) -> B) {
    let mut rounds: Vec<_> =
        (0..ROUNDS).map(|_| (nanoseconds(&mut ours), nanoseconds(&mut theirs))).collect();
    rounds.sort_by(|a, b| (a.0 / a.1).total_cmp(&(b.0 / b.1)));
    let (ours, theirs) = rounds[ROUNDS / 2];
    println!("| {name} | {ours:.0} ns | {theirs:.0} ns | {:.1} |", ours / theirs);
}

fn both<const N: usize>(shape: [usize; N]) -> (Tensor<f64>, Vec<f64>) {
    let tensor = Tensor::<f64>::rand(shape).into_any_shape();
    let values = tensor.to_vec();
    (tensor, values)
}

fn vector(len: usize) -> (Tensor<f64>, Array1<f64>) {
    let (tensor, values) = both([len]);
    (tensor, values.into())
}

fn matrix(rows: usize, columns: usize) -> (Tensor<f64>, Array2<f64>) {
    let (tensor, values) = both([rows, columns]);
    (tensor, Array2::from_shape_vec((rows, columns), values).expect("it has that shape"))
}

fn main() {
    println!("| Call | tensor-fn | ndarray `Zip` | Of its time |\n|---|--:|--:|--:|");
    let ((a, their_a), (b, their_b), (m, their_m)) = (vector(8), vector(8), matrix(8, 8));
    compare(
        "`y[i] = a[i] * b[i] + 1.0`, of 8",
        |_| try_tensor_fn!(y[i] = a[i] * b[i] + 1.0),
        |_| Zip::from(&their_a).and(&their_b).map_collect(|a, b| a * b + 1.0),
    );
    compare(
        "`y[i in 0..7] = a[i + 1] - a[i]`",
        |_| try_tensor_fn!(y[i in 0..7] = a[i + 1] - a[i]),
        |_| Zip::from(their_a.slice(s![1..])).and(their_a.slice(s![..7])).map_collect(|a, b| a - b),
    );
    compare(
        "`y[i, j] = m[i, j] + a[i] * b[j]`, of 8 × 8",
        |_| try_tensor_fn!(y[i, j] = m[i, j] + a[i] * b[j]),
        |_| {
            let column = their_a.view().insert_axis(Axis(1));
            Zip::from(&their_m)
                .and_broadcast(column)
                .and_broadcast(&their_b)
                .map_collect(|m, a, b| m + a * b)
        },
    );
    compare(
        "`y[i] = m[i, j] * a[j]`, of 8 × 8",
        |_| try_tensor_fn!(y[i] = m[i, j] * a[j]),
        |_| Zip::from(their_m.rows()).map_collect(|row| row.dot(&their_a)),
    );
    compare(
        "`let norm = sqrt(sum(a * a)); a / norm`",
        |_| tensor_fn! { let norm = sqrt(sum(a * a)); a / norm },
        |_| {
            let norm = Zip::from(&their_a).fold(0.0, |sum, a| sum + a * a).sqrt();
            Zip::from(&their_a).map_collect(|a| a / norm)
        },
    );
    compare(
        "`s = a + b; d = a - b`",
        |_| try_tensor_fn! { s = a + b; d = a - b },
        |_| {
            let both = || Zip::from(&their_a).and(&their_b);
            (both().map_collect(|a, b| a + b), both().map_collect(|a, b| a - b))
        },
    );

    let ((mut x, mut their_x), (mut v, mut their_v), dt) = (vector(3), vector(3), black_box(1e-3));
    compare(
        "`v -= dt * x; x += dt * v`, of 3",
        |_| tensor_fn! { v -= dt * x; x += dt * v; },
        |_| {
            Zip::from(&mut their_x).and(&mut their_v).for_each(|x, v| {
                *v -= dt * *x;
                *x += dt * *v;
            });
        },
    );
    let (mut h, mut their_h) = matrix(CALLS + 1, 8);
    compare(
        "`*h[{t + 1}, d] = h[{t}, d] * a[d] + b[d]`, of 8, with a new `t` each time",
        |t| tensor_fn!(*h[{ t + 1 }, d] = h[{ t }, d] * a[d] + b[d]),
        |t| {
            let (before, after) = their_h.multi_slice_mut((s![t, ..], s![t + 1, ..]));
            Zip::from(after)
                .and(&before)
                .and(&their_a)
                .and(&their_b)
                .for_each(|y, h, a, b| *y = h * a + b);
        },
    );
}
