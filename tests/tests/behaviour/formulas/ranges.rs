//! Ranges that depend on indices and on data, against plain loops.

use super::*;
use std::ops::Range;

fn variance(values: &[f64]) -> f64 {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    values.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / values.len() as f64
}

/// Every kind of reduction of `x[k]` over `$range`, for each `$i` below `$n`.
macro_rules! assert_reductions {
    ($x:ident, $i:ident in $n:ident, $k:ident in ($($range:tt)*), $plain:expr) => {{
        tensor_fn! {
            total[$i in 0..$n] = sum(|$k in $($range)*| $x[$k]);
            product[$i in 0..$n] = prod(|$k in $($range)*| 1.0 + $x[$k] / 64.0);
            average[$i in 0..$n] = mean(|$k in $($range)*| $x[$k]);
            top[$i in 0..$n] = max(|$k in $($range)*| $x[$k]);
            least[$i in 0..$n] = argmin(|$k in $($range)*| $x[$k]);
            soft[$i in 0..$n] = logsumexp(|$k in $($range)*| $x[$k]);
            spread[$i in 0..$n] = var(|$k in $($range)*| $x[$k] + 1000.0);
            size[$i in 0..$n] = norm(|$k in $($range)*| $x[$k] * 1e200);
            found[$i in 0..$n] = any(|$k in $($range)*| $x[$k] > 0.99);
            small[$i in 0..$n] = max(|$k in $($range)*| ($x[$k] * 100.0) as i8);
        }
        let all = $x.to_vec();
        let floats = [total, product, average, top, soft, spread, size].map(|it| it.to_vec());
        let others = (least.to_vec(), found.to_vec(), small.to_vec());
        for i in 0..$n {
            let range: Range<usize> = $plain(i);
            let part = all.get(range.clone()).unwrap_or_default();
            let (sum, greatest) = (part.iter().sum(), part.iter().copied().fold(f64::NEG_INFINITY, f64::max));
            let want = [
                sum,
                part.iter().map(|x| 1.0 + x / 64.0).product(),
                sum / part.len() as f64,
                greatest,
                part.iter().map(|x| x.exp()).sum::<f64>().ln(),
                variance(part),
                part.iter().map(|x| x * x).sum::<f64>().sqrt() * 1e200,
            ];
            for (kind, (got, want)) in floats.iter().map(|it| it[i]).zip(want).enumerate() {
                let is_close = got == want || (got - want).abs() <= 1e-10 * want.abs().max(1.0);
                assert!(is_close || (got.is_nan() && want.is_nan()), "kind {kind} over {range:?}: {got}, not {want}");
            }
            let least = range.min_by(|&a, &b| all[a].total_cmp(&all[b])).map_or(-1, |at| at as i64);
            let small = if part.is_empty() { i8::MIN } else { (greatest * 100.0) as i8 };
            assert_eq!((others.0[i], others.1[i], others.2[i]), (least, greatest > 0.99, small));
        }
    }};
}

#[test]
fn every_reduction_runs() {
    for n in [1, 2, 333] {
        let x = noise::<f64>(&[n], 1);
        assert_reductions!(x, i in n, k in (0..i), |i| 0..i);
        assert_reductions!(x, i in n, k in (i + 1..), |i| i + 1..n);
    }
}

#[test]
fn every_reduction_takes_a_window_or_a_triangle() {
    for n in [1, 70] {
        let x = noise::<f64>(&[2 * n + 3], 2);
        assert_reductions!(x, i in n, k in (i..=2 * i - 1), |i| i..2 * i);
        assert_reductions!(x, i in n, k in (i + 1..i + 4), |i| i + 1..i + 4);
    }
}

#[test]
fn every_reduction_takes_segments_in_any_order() {
    let (n, x) = (40, noise::<f64>(&[900], 3));
    let starts: Vec<u32> = (0..40).map(|at| at * 577 % 300).collect();
    let ends: Vec<i16> = (0..40).map(|at| at * 331 % 900).collect();
    let (from, to) = (vector(&starts), vector(&ends));
    assert_reductions!(x, i in n, k in (from[i]..to[i]), |i: usize| starts[i] as usize..ends[i] as usize);
}

#[test]
fn long_running_sums_stay_accurate_along_either_axis() {
    whole_and_chunked(|| {
        for (rows, len) in [(1, 100_003), (3, 9001), (70, 130)] {
            let x = noise::<f32>(&[rows, len], 4);
            let (turned, values) = (x.t().contiguous(), wide(&x));
            tensor_fn! {
                across[r, i] = sum(|k in 0..=i| x[r, k] + 100.0);
                down[i, r] = sum(|k in 0..=i| turned[k, r] + 100.0);
                back[r, i] = min(|k in i..| x[r, k]);
            }
            let running = |row: &[f64]| {
                let totals = row.iter().scan(0.0, |total, &x| {
                    *total += f64::from(x as f32 + 100.0);
                    Some(*total)
                });
                totals.collect::<Vec<_>>()
            };
            assert_close(&wide(&across), values.chunks(len).flat_map(running), 1e-7);
            assert_eq!(down.t().to_vec(), across.to_vec());
            let mut least = values.clone();
            for row in least.chunks_mut(len) {
                (1..len).rev().for_each(|at| row[at - 1] = row[at - 1].min(row[at]));
            }
            assert_eq!(wide(&back), least);
        }
    });
}

#[test]
fn a_condition_around_the_body_is_a_range() {
    let (n, m) = (200_000, 150_000);
    let x = on(Tensor::full([m], 1i32));
    // With the work of all pairs, this would not end.
    tensor_fn! {
        below[i in 0..n] = sum(|k| if k < i - 2 { x[k] } else { 0 });
        above[i in 0..n] = sum(|k| if k + 5 < i { 0 } else { x[k] });
    }
    let (n, m) = (n as i64, m as i64);
    assert!(below.to_vec().into_iter().eq((0..n).map(|i| (i - 2).clamp(0, m))));
    assert!(above.to_vec().into_iter().eq((0..n).map(|i| (m + 5 - i).clamp(0, m))));

    let s = noise::<f64>(&[60, 50], 5);
    tensor_fn! {
        band[i] = sum(|j| if j <= i && j > i - 7 { s[i, j] } else { 0.0 });
        shares[i] = sum(|j| if j <= i { softmax(|j| s[i, j]) } else { 0.0 });
    }
    let rows: Vec<_> = s.to_vec().chunks(50).map(<[f64]>::to_vec).collect();
    let within = |i: usize, first: usize| rows[i].iter().take(i + 1).skip(first);
    assert_close(&band.to_vec(), (0..60).map(|i| within(i, i.saturating_sub(6)).sum()), 1e-12);
    let share = |i| {
        within(i, 0).map(|x| x.exp()).sum::<f64>() / rows[i].iter().map(|x| x.exp()).sum::<f64>()
    };
    assert_close(&shares.to_vec(), (0..60).map(share), 1e-12);
}

#[test]
fn triangular_products_skip_what_is_outside() {
    whole_and_chunked(|| {
        for n in [3, 90] {
            let (mut a, b) = (noise::<f64>(&[n, n], 6), noise::<f64>(&[n, 40], 7));
            tensor_fn!(*a[i, k in 0..i] = f64::NAN);
            tensor_fn! {
                c[i, j] = sum(|k in i..| a[i, k] * b[k, j]);
                nested[] = sum(|i, k in i.., l in i..=k| a[i, l] * a[l, k]);
            }
            let (a, b) = (a.to_vec(), b.to_vec());
            let product =
                |at: usize| (at / 40..n).map(|k| a[at / 40 * n + k] * b[k * 40 + at % 40]).sum();
            assert_close(&c.to_vec(), (0..n * 40).map(product), 1e-12);
            let triples =
                (0..n).flat_map(|i| (i..n).flat_map(move |k| (i..=k).map(move |l| (i, k, l))));
            assert_close(
                &[nested.item()],
                [triples.map(|(i, k, l)| a[i * n + l] * a[l * n + k]).sum()],
                1e-10,
            );
        }
    });
}

/// The row starts and the columns of a square sparse matrix with some empty rows.
fn sparse(rows: usize) -> (Tensor<u32>, Tensor<u32>) {
    let mut ptr = vec![0];
    (0..rows as u32).for_each(|row| ptr.push(ptr[row as usize] + row * row % 7 * (row % 11)));
    let columns: Vec<_> = (0..ptr[rows]).map(|at| at * 7919 % rows as u32).collect();
    (vector(&ptr), vector(&columns))
}

#[test]
fn sparse_products_agree_with_plain_loops() {
    for rows in [5, 1500] {
        let (ptr, col) = sparse(rows);
        let (val, x) = (noise::<f64>(&[col.len()], 8), noise::<f64>(&[rows, 20], 9));
        tensor_fn! {
            column[r in 0..rows] = sum(|p in ptr[r]..ptr[r + 1]| val[p] * x[col[p], 0]);
            matrix[r in 0..rows, d] = sum(|p in ptr[r]..ptr[r + 1]| val[p] * x[col[p], d]);
            scores[r in 0..rows] = sum(|p in ptr[r]..ptr[r + 1]| sum(|d| x[r, d] * x[col[p], d]) / len(p) as f64);
            paths[r in 0..rows] = sum(|p in ptr[r]..ptr[r + 1], q in ptr[col[p]]..ptr[col[p] + 1]| val[q]);
        }
        let (ptr, col, val, x) = (ptr.to_vec(), col.to_vec(), val.to_vec(), x.to_vec());
        let row = |r: usize| ptr[r] as usize..ptr[r + 1] as usize;
        let at = |p: usize, d: usize| x[col[p] as usize * 20 + d];
        let element = |r, d| row(r).map(|p| val[p] * at(p, d)).sum();
        assert_close(&column.to_vec(), (0..rows).map(|r| element(r, 0)), 1e-12);
        assert_close(&matrix.to_vec(), (0..rows * 20).map(|it| element(it / 20, it % 20)), 1e-12);
        let score =
            |r, p| (0..20).map(|d| x[r * 20 + d] * at(p, d)).sum::<f64>() / row(r).len() as f64;
        assert_close(&scores.to_vec(), (0..rows).map(|r| row(r).map(|p| score(r, p)).sum()), 1e-12);
        let path = |r| row(r).flat_map(|p| row(col[p] as usize)).map(|q| val[q]).sum();
        assert_close(&paths.to_vec(), (0..rows).map(path), 1e-12);
    }
}

#[test]
fn gradients_stay_within_the_ranges() {
    assert_gradient([&[4, 300]], |[x]| {
        tensor_fn!(y[b, i] = mean(|k in 0..=i| x[b, k] * x[b, k]) + max(|k in i..| x[b, k]) * std(|k in 0..=i| x[b, k]));
        y.into_any_shape()
    });
    assert_gradient([&[30, 30], &[30, 9]], |[a, b]| {
        tensor_fn!(c[i, j] = sum(|k in 0..i| a[i, k] * b[k, j]) + max(|k in i..| ln(1.0 + (k - i) as f64 + a[i, k] * b[k, j])));
        c.into_any_shape()
    });
    let (rows, (ptr, col)) = (40, sparse(40));
    assert_gradient([&[col.len()], &[rows, 6]], |[val, x]| {
        tensor_fn! {
            let score = |r, p| exp(val[p] * norm(|d| x[r, d] - 2.0 * x[col[p], d]));
            y[r in 0..rows, e] = sum(|p in ptr[r]..ptr[r + 1]| score(r, p) * x[col[p], e])
                + sum(|p in ptr[r]..ptr[r + 1]| sum(|q in ptr[col[p]]..ptr[col[p] + 1]| val[p] * val[q]));
        }
        y.into_any_shape()
    });
    assert_gradient([&[7, 7], &[7]], |[a, x]| {
        let (mut a, ends) = (tensor_fn!(a * 2.0), [3, 0, 7, 1, 2, 5, 5]);
        tensor_fn! {
            a[i, j in i + 1..] *= x[j] * x[i];
            a[i, j in 0..ends[i]] += sin(x[j]);
        }
        a
    });
}

#[test]
fn ties_in_a_running_maximum_share_evenly() {
    let x = on(tensor![1.0f32, 3.0, 3.0, 2.0, 3.0]).with_grad();
    tensor_fn!(sum(|i| 6.0 * max(|k in 0..=i| x[k]))).backward();
    assert_eq!(x.grad().unwrap().to_vec(), [6.0, 14.0, 8.0, 0.0, 2.0]);
}

#[test]
fn open_ends_and_lone_ends_take_the_size_of_the_axis() {
    let x = on(tensor![1i32, 4, 9, 16]);
    tensor_fn! {
        steps[i in 0..len(i) - 1] = x[i + 1] - x[i];
        rest[] = sum(|k in 2..| x[k]);
        before[i] = argmax(|k in ..i| x[k]);
        signed[i] = sum(|k in -x[i]..=2| k * k);
    }
    let before: Tensor<i64, shape![4]> = before;
    assert_eq!(
        (steps.to_vec(), rest.item(), before.to_vec()),
        (vec![3, 5, 7], 25, vec![-1, 0, 1, 2])
    );
    assert_eq!(signed.to_vec(), [6, 35, 290, 1501]);
}

#[test]
fn a_bad_end_is_refused_and_changes_nothing() {
    let x = on(tensor![1.0f32, 2.0, 3.0]);
    let mut y = on(tensor![[7.0f32; 3], [8.0; 3]]);
    for bad in [4, u64::MAX] {
        let ends = [2, bad];
        assert_refused(
            try_tensor_fn!(y[r, 0] += sum(|k in 0..ends[r]| x[k])),
            ErrorKind::Position,
            &["`x`"],
        );
        assert_refused(try_tensor_fn!(*y[r, k in 0..ends[r]] = 0.0), ErrorKind::Position, &["`y`"]);
    }
    let far = [i64::MAX - 3];
    assert_refused(
        try_tensor_fn!(z[r] = sum(|k in far[r]..max(far[r], far[r] + 2)| k)),
        ErrorKind::Position,
        &["k"],
    );
    assert_refused(
        try_tensor_fn!(z[i in 0..4] = sum(|k in 0..=i| x[k])),
        ErrorKind::Position,
        &["position 3"],
    );
    assert_eq!(y.to_vec(), [7.0, 7.0, 7.0, 8.0, 8.0, 8.0]);
    // What is empty, or in a branch that is not taken, may lie anywhere.
    let ends = [[9, 9], [1, 2]];
    tensor_fn! {
        empty[r] = sum(|k in ends[r, 0]..ends[r, 1]| x[k]);
        guarded[i in 0..4] = if i < 3 { sum(|k in 0..=i| x[k]) } else { -1.0 };
    }
    assert_eq!((empty.to_vec(), guarded.to_vec()), (vec![0.0, 2.0], vec![1.0, 3.0, 6.0, -1.0]));
}

#[test]
fn an_extreme_inside_empty_ranges_passes_no_nan_back() {
    let (a, b) = (vector(&[3, 3, 2, 1, 3, 4, 0, 0]), vector(&[3, 0, 1, 2, 0, 1, 3, 4]));
    let x = vector(&[3.0f32, 1.0, 2.0, 4.0, 5.0]).with_grad();
    let (z, mut y) = (on(Tensor::<f32>::ones([8, 5])), on(Tensor::<f32>::ones([8, 5])));
    tensor_fn!(y[i, k in a[i]..b[i]] += fold(z[i, k], |s, j| {
        let next = s + min(|l in max(j - 2, 0)..j + 1| s + x[l]) * x[j];
        if s > z[i, k] { next / (next * next + 1.0) } else { s }
    }));
    y.sum().backward();
    assert_eq!(x.grad().unwrap().to_vec(), [0.0; 5]);
}
