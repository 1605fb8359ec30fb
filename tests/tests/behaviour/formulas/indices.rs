//! Index notation and reductions.

use super::*;

/// Row lengths and counts on both sides of each device's limits.
const GRIDS: [(usize, usize); 6] =
    [(1, 1), (700, 3), (33, 65), (17, 1030), (2, 40_001), (40_001, 2)];

#[test]
fn softmax_and_layer_norm_match_plain_loops() {
    for (rows, len) in GRIDS {
        let x = noise::<f32>(&[rows, len], 1);
        let ((soft, norm), report) = explain(|| {
            tensor_fn! {
                let top[b] = max(|d| x[b, d]);
                soft[b, d] = exp(x[b, d] - top[b]) / sum(|k| exp(x[b, k] - top[b]));
                let mu[b] = mean(|d| x[b, d]);
                norm[b, d] = (x[b, d] - mu[b]) * rsqrt(mean(|k| (x[b, k] - mu[b]).powi(2)) + 0.01);
            }
            (soft, norm)
        });
        let (mut want_soft, mut want_norm) = (Vec::new(), Vec::new());
        for row in wide(&x).chunks(len) {
            let total: f64 = row.iter().map(|x| x.exp()).sum();
            want_soft.extend(row.iter().map(|x| x.exp() / total * len as f64));
            let mu = row.iter().sum::<f64>() / len as f64;
            let variance = row.iter().map(|x| (x - mu).powi(2)).sum::<f64>() / len as f64;
            want_norm.extend(row.iter().map(|x| (x - mu) / (variance + 0.01).sqrt()));
        }
        let soft: Vec<f64> = wide(&soft).into_iter().map(|p| p * len as f64).collect();
        assert_close(&soft, want_soft, 1e-5);
        assert_close(&wide(&norm), want_norm, 1e-5);
        assert!(len > 10_000 || report.kernels().len() == 1, "{report}");
    }
}

#[test]
fn each_reduction_works_along_each_axis() {
    fn check(x: &Tensor<f32>) {
        tensor_fn! {
            total[i] = sum(|j| x[i, j]);
            least[i] = min(|j| x[i, j]);
            place[i] = argmax(|j| x[i, j]);
            smooth[i] = logsumexp(|j| x[i, j]);
            product[i] = prod(|j| if j < 5 { x[i, j] } else { 1.0 });
            some[i] = any(|j| x[i, j] > 0.9);
            count[i] = sum(|j| x[i, j] > 0.0);
        }
        let values = wide(x);
        let rows = || values.chunks(x.shape()[1]);
        let top = |row: &[f64]| row.iter().copied().fold(f64::MIN, f64::max);
        assert_close(&wide(&total), rows().map(|row| row.iter().sum()), 1e-4);
        assert_close(&wide(&least), rows().map(|row| row.iter().copied().fold(1.0, f64::min)), 0.0);
        let exponentials = |row: &[f64]| row.iter().map(|x| x.exp()).sum::<f64>();
        assert_close(&wide(&smooth), rows().map(|row| exponentials(row).ln()), 1e-6);
        assert_close(&wide(&product), rows().map(|row| row.iter().take(5).product()), 1e-6);
        let first_top = |row: &[f64]| (top(row), row.to_vec());
        let places = rows().map(first_top).map(|(top, row)| row.iter().position(|&x| x == top));
        assert!(place.to_vec().into_iter().map(|at| Some(at as usize)).eq(places));
        assert!(some.to_vec().into_iter().eq(rows().map(|row| top(row) > f64::from(0.9f32))));
        let positives = rows().map(|row| row.iter().filter(|&&x| x > 0.0).count() as i64);
        assert!(count.to_vec().into_iter().eq(positives));
    }
    for (rows, len) in [(1, 1), (700, 3), (33, 65), (2, 40_001)] {
        check(&noise(&[rows, len], 1));
        check(&noise(&[len, rows], 2).t());
    }
}

#[test]
fn long_sums_are_as_accurate_as_pairwise_along_any_axis() {
    let len = if device().is_cuda() { 300_000 } else { 3_000_000 };
    let x = on(Tensor::full([len, 2], 0.1f32));
    let want = f64::from(0.1f32) * len as f64;
    tensor_fn!(columns[j] = sum(|i| x[i, j]));
    assert_close(&wide(&columns), [want; 2], 5e-7);
    assert_close(&wide(&tensor_fn!(sum(x))), [2.0 * want], 5e-7);
}

#[test]
fn results_repeat_bit_for_bit_at_any_thread_count() {
    let x = noise::<f32>(&[400, 700], 1);
    let run = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| {
            tensor_fn! {
                all = sum(x * x);
                columns[j] = sum(|i| x[i, j]);
                rows[i] = sum(|j| x[i, j]);
            }
            (all.item(), columns.to_vec(), rows.to_vec())
        })
    };
    assert!([2, 7].into_iter().all(|threads| run(threads) == run(1)));
}

#[test]
fn stretched_axes_are_reduced_in_full() {
    let x = on(tensor![[1.0f32], [2.0], [3.0]]).broadcast_to([7, 5, 3, 2]);
    tensor_fn!(y[j, k] = mean(|i, l| x[i, j, k, l]));
    assert_eq!(y.to_vec(), [1.0, 2.0, 3.0].repeat(5));
}

#[test]
fn reductions_over_nothing() {
    let x = noise::<f32>(&[0, 10], 1);
    tensor_fn! {
        rows[i] = sum(|j| x[i, j]);
        columns[j] = sum(|i| x[i, j]);
    }
    assert_eq!((rows.shape(), columns.to_vec()), (&[0][..], vec![0.0; 10]));
    let (product, average, smooth) = tensor_fn!((prod(x), mean(x), logsumexp(x)));
    assert!(product.item() == 1.0 && average.item().is_nan() && smooth.item() == f32::NEG_INFINITY);
    let parts = ["max", "`x` [0, 10]"];
    assert_refused(try_tensor_fn!(y[j] = max(|i| x[i, j])), ErrorKind::Shape, &parts);
    assert_refused(try_tensor_fn!(argmax(x)), ErrorKind::Shape, &parts);
}

#[test]
fn halves_are_summed_in_f32() {
    let x = on(Tensor::full([4096, 2], f16::ONE));
    tensor_fn!(y[j] = sum(|i| x[i, j]));
    assert_eq!(y.to_vec(), [f16::from_f32(4096.0); 2]);
}

#[test]
fn nan_wins_a_maximum() {
    let x = on(tensor![1.0f32, f32::NAN, 3.0, f32::NAN]);
    let (top, place, other) = tensor_fn!((max(x), argmax(x), argmin(x)));
    assert!(top.item().is_nan());
    assert_eq!((place.item(), other.item()), (1, 1));
}

#[test]
fn a_point_is_at_distance_zero_from_itself() {
    let x = noise::<f32>(&[30, 40], 1);
    tensor_fn! {
        let distance[i, j] = sqrt(sum(|k| (x[i, k] - x[j, k]).powi(2)));
        own[i] = distance[i, i];
        all[i, j] = distance[i, j];
    }
    assert_eq!(own.to_vec(), [0.0; 30]);
    assert!(all.to_vec().iter().enumerate().all(|(at, &d)| (d == 0.0) == (at % 31 == 0)));
}

#[test]
fn products_are_found_inside_larger_formulas() {
    for (rows, depth, columns) in [(2, 3, 2), (33, 47, 29), (1, 70, 40)] {
        let x = noise::<f32>(&[2, rows, depth], 1);
        let (w, bias) = (noise::<f32>(&[columns, depth], 2), noise::<f32>(&[columns], 3));
        tensor_fn!(y[b, n, i] = relu(sum(|k| tanh(x[b, i, k]) * w[n, k]) + bias[n]));
        let (x, w, bias) = (wide(&x), wide(&w), wide(&bias));
        let element = |at: usize| {
            let (b, n, i) = (at / rows / columns, at / rows % columns, at % rows);
            let terms = (0..depth).map(|k| x[(b * rows + i) * depth + k].tanh() * w[n * depth + k]);
            (terms.sum::<f64>() + bias[n]).max(0.0)
        };
        assert_close(&wide(&y), (0..y.len()).map(element), 1e-5);
    }
}

#[test]
fn a_plain_product_is_written_straight_to_its_output() {
    let a = on(Tensor::from_fn([40, 50], |at| (at % 251) as u64));
    let (c, report) = explain(|| try_tensor_fn!(c[i, j] = a[i, k] * a[j, k]).unwrap());
    let value = |row: usize, k: usize| ((row * 50 + k) % 251) as u64;
    let element = |at: usize| (0..50).map(|k| value(at / 40, k) * value(at % 40, k)).sum::<u64>();
    assert_eq!(c.to_vec(), (0..1600).map(element).collect::<Vec<_>>());
    assert!(report.kernels().len() == 1, "{report}");

    let a = noise::<f32>(&[40, 50], 1);
    let (_, report) = explain(|| try_tensor_fn!(c[i, j] = a[j, k] * a[i, k]).unwrap());
    assert_eq!((report.kernels().len(), report.temporary_bytes()), (1, 0), "{report}");
}

#[test]
fn an_index_has_one_size_and_nothing_stretches() {
    let (p, y) = (noise::<f32>(&[3], 1), noise::<f32>(&[3, 1], 2));
    assert_refused(try_tensor_fn!(d[i] = p[i] - y[i]), ErrorKind::Shape, &["`y` [3, 1]", "rank 2"]);
    let parts = ["`i`", "size 3", "`p` [3]", "size 1", "`y` [3, 1]"];
    assert_refused(try_tensor_fn!(d[i] = p[i] - y[0, i]), ErrorKind::Shape, &parts);
}

#[test]
fn a_sum_of_quotients_divides_each_term() {
    tensor_fn! {
        fn bins(a: f64[I, K], b: f64[K, J]) -> i64[I, J] {
            let c[i, j] = sum(|k| (a[i, k] / b[k, j]) as i64);
            c
        }
        fn ratio(a: f32[I, K], b: f32[K, J]) -> f32[I, J] {
            let c[i, j] = sum(|k| a[i, k] / b[k, j]);
            c
        }
    }
    let (whole, tiny) = (on(tensor![[49.0f64]]), on(tensor![[1e-40f32]]));
    assert_eq!(bins(&whole, &whole).to_vec(), [1]);
    if !tensor_fn_tests::may_flush(1e-40, f32::MIN_POSITIVE.into()) {
        assert_eq!(ratio(&tiny, &tiny).to_vec(), [1.0]);
    }
}

#[test]
fn narrow_layers_do_not_multiply_each_others_work() {
    let (x, p, w) =
        (noise::<f32>(&[100, 2], 1), noise::<f32>(&[2, 8], 2), noise::<f32>(&[8, 8], 3));
    let (fused, report) = explain(|| {
        tensor_fn! {
            let h[b, n] = tanh(sum(|k| x[b, k] * p[k, n]));
            let h[b, n] = tanh(sum(|k| h[b, k] * w[k, n]));
            let h[b, n] = tanh(sum(|k| h[b, k] * w[k, n]));
            let h[b, n] = tanh(sum(|k| h[b, k] * w[k, n]));
            let y[b] = sum(|n| h[b, n]);
            y
        }
    });
    let stepwise = (0..3).fold(x.matmul(&p).tanh(), |h, _| h.matmul(&w).tanh()).sum_axis(1);
    assert_close(&wide(&fused), wide(&stepwise), 1e-5);
    assert!(report.kernels().iter().all(|kernel| kernel.formula().matches("sum(").count() <= 3));
}

#[test]
fn a_large_sum_over_all_pairs_is_right_whether_or_not_its_rank_is_known() {
    tensor_fn! {
        fn in_space(x: f32[N, 3], y: f32[M, 3], w: f32[M]) -> f32[N] {
            let out[i] = sum(|j| exp(-sum(|k| (x[i, k] - y[j, k]).powi(2))) * w[j]);
            out
        }
    }
    let (n, m) = if device().is_cuda() { (70, 90) } else { (700, 2501) };
    let (x, y, w) = (noise::<f32>(&[n, 3], 1), noise::<f32>(&[m, 3], 2), noise::<f32>(&[m], 3));
    let (xs, ys, ws) = (wide(&x), wide(&y), wide(&w));
    let distance =
        |i: usize, j: usize| (0..3).map(|k| (xs[3 * i + k] - ys[3 * j + k]).powi(2)).sum::<f64>();
    let want: Vec<f64> =
        (0..n).map(|i| (0..m).map(|j| (-distance(i, j)).exp() * ws[j]).sum()).collect();

    tensor_fn!(any_rank[i] = sum(|j| exp(-sum(|k| (x[i, k] - y[j, k]).powi(2))) * w[j]));
    assert_close(&wide(&any_rank), want.clone(), 1e-4);
    let (x, y) =
        (x.into_shaped::<shape![dyn, 3]>().unwrap(), y.into_shaped::<shape![dyn, 3]>().unwrap());
    assert_close(&wide(&in_space(&x, &y, &w)), want, 1e-4);
}

#[test]
fn tall_and_wide_products_are_whole() {
    let long = if device().is_cuda() { 70 } else { 2101 };
    let (a, b) = (noise::<f32>(&[long, 48], 1), noise::<f32>(&[48, 40], 2));
    let (left, right) = (wide(&a), wide(&b));
    let element =
        |at: usize| (0..48).map(|k| left[at / 40 * 48 + k] * right[k * 40 + at % 40]).sum();
    assert_close(&wide(&a.matmul(&b)), (0..long * 40).map(element), 1e-5);
    assert_close(&wide(&b.t().matmul(&a.t()).t()), (0..long * 40).map(element), 1e-5);
}
