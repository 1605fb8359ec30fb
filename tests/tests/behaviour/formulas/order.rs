//! Ranks in formulas, and the methods that sort, run and select. The reference is a stable sort.

use super::*;
use std::cmp::Ordering;

/// The positions of a row in order, with NaN as the greatest.
fn order<T: PartialOrd>(row: &[T], is_falling: bool) -> Vec<i64> {
    let is_nan = |x: &T| x.partial_cmp(x).is_none();
    let compare = |a: &T, b: &T| a.partial_cmp(b).unwrap_or(is_nan(a).cmp(&is_nan(b)));
    let mut order: Vec<_> = (0..row.len()).collect();
    order.sort_by(|&a, &b| {
        let rising: Ordering = compare(&row[a], &row[b]);
        if is_falling { rising.reverse() } else { rising }
    });
    order.into_iter().map(|at| at as i64).collect()
}

fn assert_sorts<T: Element + PartialOrd>(rows: usize, len: usize, value: impl Fn(usize) -> T) {
    let x = on(Tensor::from_fn([rows, len], value));
    let k = len.div_ceil(5).min(70);
    let (sorted, rising, (top, falling)) = (x.sort(1), x.t().argsort(0), x.topk(k, -1));
    let (x, rising, falling) = (x.to_vec(), rising.t().to_vec(), falling.to_vec());
    assert!(x.chunks(len).flat_map(|row| order(row, false)).eq(rising.iter().copied()));
    assert!(
        x.chunks(len)
            .flat_map(|row| order(row, true).into_iter().take(k))
            .eq(falling.iter().copied())
    );
    for (got, order, len_of_row) in [(sorted.to_vec(), rising, len), (top.to_vec(), falling, k)] {
        let want =
            order.iter().enumerate().map(|(at, &from)| x[at / len_of_row * len + from as usize]);
        // The text tells -0 from 0, and has NaN equal to itself.
        assert_eq!(format!("{got:?}"), format!("{:?}", want.collect::<Vec<_>>()));
    }
}

#[test]
fn every_dtype_sorts_stably() {
    let mixed = |at: usize| at * 7919 % 211;
    let awkward = [f64::NAN, -0.0, 0.0, f64::INFINITY, -f64::NAN, f64::MIN, f64::NEG_INFINITY];
    let float = |at| awkward.get(mixed(at)).copied().unwrap_or(mixed(at) as f64 / 8.0 - 15.0);
    for (rows, len) in [(1, 1), (1, 2500), (3, 17), (40, 300)] {
        assert_sorts(rows, len, |at| float(at) as f32);
        assert_sorts(rows, len, |at| mixed(at) as f32 - 100.5);
        assert_sorts(rows, len, |at| (mixed(at) as i64 - 100) << 55);
    }
    assert_sorts(2, 400, float);
    assert_sorts(2, 400, |at| f16::from_f64(float(at)));
    assert_sorts(2, 400, |at| mixed(at) as i8);
    assert_sorts(2, 400, |at| u32::MAX / 211 * mixed(at) as u32);
    assert_sorts(2, 400, |at| mixed(at) > 99);
    Executor::new(&device()).memory_budget(64 << 10).install(|| assert_sorts(200, 100, mixed_f32));
    assert_eq!(on(Tensor::<f32>::zeros([2, 0])).sort(1).shape(), [2, 0]);
}

fn mixed_f32(at: usize) -> f32 {
    (at * 7919 % 211) as f32
}

#[test]
fn ranks_take_any_range_and_any_position() {
    let (x, asked) = (on(Tensor::from_fn([6, 30], mixed_f32)), [0, 3, 29, 1, 7, 7]);
    tensor_fn! {
        chosen[b] = nth(asked[b], |j| x[b, j]);
        inner[b, r] = argnth_back(r, |j in 5..25| x[b, j]);
        overall[r in 0..4] = argnth(r + 1, |b, j| x[b, j]);
        filtered[b, j] = nth(4, |p in -1..=1, q in -1..=1| x[edge(b + p), wrap(j + q)]);
        so_far[j in 0..29] = argnth(1, |k in 0..j + 2| x[0, k]);
        sliding[j in 0..19] = argnth_back(2, |k in j..j + 12| x[1, k]);
    }
    let x = x.to_vec();
    let rows = || x.chunks(30);
    assert!(
        rows()
            .zip(asked)
            .map(|(row, rank)| row[order(row, false)[rank as usize] as usize])
            .eq(chosen.to_vec())
    );
    assert!(rows().flat_map(|row| order(&row[5..25], true)).map(|at| at + 5).eq(inner.to_vec()));
    assert_eq!(overall.to_vec(), order(&x, false)[1..5]);
    let median = |at: usize| {
        let near = |step: usize| {
            x[((at / 30 + step / 3).clamp(1, 6) - 1) * 30 + (at + step % 3 + 29) % 30]
        };
        let window: Vec<_> = (0..9).map(near).collect();
        window[order(&window, false)[4] as usize]
    };
    assert!((0..180).map(median).eq(filtered.to_vec()));
    assert!((0..29).map(|j| order(&x[..j + 2], false)[1]).eq(so_far.to_vec()));
    assert!((0..19).map(|j| order(&x[30 + j..][..12], true)[2] + j as i64).eq(sliding.to_vec()));
}

#[test]
fn nearest_neighbours_store_no_distances() {
    let (x, y) = (noise::<f64>(&[300, 3], 1), noise::<f64>(&[500, 3], 2));
    let (near, report) = explain(
        || try_tensor_fn!(near[i, r in 0..10] = argnth(r, |j| sum(|d| (x[i, d] - y[j, d]).abs()))),
    );
    assert!(report.temporary_bytes() < 300 * 500);
    let (x, y) = (x.to_vec(), y.to_vec());
    for (point, near) in x.chunks(3).zip(near.unwrap().to_vec().chunks(10)) {
        let apart = |other: &[f64]| (0..3).map(|d| (point[d] - other[d]).abs()).sum::<f64>();
        let all: Vec<_> = y.chunks(3).map(apart).collect();
        let want = order(&all, false).into_iter().take(10).map(|at| all[at as usize]);
        assert_close(&near.iter().map(|&at| all[at as usize]).collect::<Vec<_>>(), want, 1e-14);
    }
}

#[test]
fn a_rank_out_of_range_is_refused() {
    let (x, ranks) = (noise::<f32>(&[20], 1), [3, 20]);
    assert_refused(
        try_tensor_fn!(y[i] = nth(ranks[i], |j| x[j])),
        ErrorKind::Position,
        &["position 20"],
    );
    assert_refused(
        try_tensor_fn!(y[r in 0..21] = argnth(r, |j| x[j])),
        ErrorKind::Position,
        &["position 20"],
    );
    assert_refused(
        try_tensor_fn!(y[i] = nth(0, |j in 0..i| x[j])),
        ErrorKind::Position,
        &["position 0"],
    );
}

#[test]
fn the_gradient_goes_to_the_chosen_element() {
    assert_gradient([&[5, 40], &[7, 3]], |[x, y]| {
        tensor_fn! {
            z[b, r in 0..3] = nth_back(r, |j| x[b, j] * x[b, j]) + nth(r, |j| sum(|d| (x[b, d + 1] - y[j, d]).powi(2)))
                + nth(r, |j in 0..b + 3| x[b, j]);
        }
        z.into_any_shape()
    });
    assert_gradient([&[6, 30]], |[x]| {
        let (sorted, top, totals, products) =
            (x.sort(0), x.topk(6, 0).0, x.cumsum(0), x.cumprod(1));
        tensor_fn!(
            sorted * top + totals + products + sum({ x.masked_select(&tensor_fn!(x > 0.3)) })
        )
    });
}

#[test]
fn masks_select_in_row_major_order() {
    let x = on(Tensor::from_fn([4, 50, 3], |at| mixed_f32(at) as i32 % 3)).permute([2, 0, 1]);
    let values = x.to_vec();
    let places = (0..600)
        .filter(|&at| values[at as usize] != 0)
        .flat_map(|at| [at / 200, at / 50 % 4, at % 50]);
    assert_eq!(x.nonzero().to_vec(), places.collect::<Vec<i64>>());
    let picked = x.masked_select(&on(tensor![[true], [false], [false], [true]]));
    assert!((0..600).filter(|at| at / 50 % 4 % 3 == 0).map(|at| values[at]).eq(picked.to_vec()));
    assert_eq!(on(Tensor::<f32>::zeros([2, 3])).nonzero().shape(), [0, 2]);
    assert_eq!(on(Tensor::<f32>::zeros([0, 3])).nonzero().shape(), [0, 2]);
    assert_eq!(tensor_fn!(sum(x) > 0).nonzero().shape(), [1, 0]);
}
