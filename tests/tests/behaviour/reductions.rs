//! Reductions with a state of several values, and sums that are computed more than once.

use tensor_fn::prelude::*;
use tensor_fn_tests::device;

/// Scattered values from 0 up to `scale`.
fn scattered(shape: &[usize], salt: usize, scale: f32) -> Tensor<f32> {
    let value = |at: usize| {
        let bits = ((at + (salt << 20)) as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(17);
        (bits.wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 40) as f32 / (1 << 24) as f32 * scale
    };
    Tensor::from_fn(shape, value).to(&device()).unwrap()
}

fn rows(tensor: &Tensor<f32>) -> Vec<Vec<f64>> {
    let values = tensor.to_vec();
    let rows = values.chunks(tensor.len() / tensor.shape()[0]);
    rows.map(|row| row.iter().map(|&value| value.into()).collect()).collect()
}

fn logsumexp(row: &[f64]) -> f64 {
    let top = row.iter().copied().fold(f64::MIN, f64::max);
    top + row.iter().map(|value| (value - top).exp()).sum::<f64>().ln()
}

fn first_greatest(row: &[f64]) -> i64 {
    (0..row.len()).fold(0, |best, at| if row[at] > row[best] { at } else { best }) as i64
}

fn distance(p: &[f64], q: &[f64]) -> f64 {
    p.iter().zip(q).map(|(a, b)| (a - b).powi(2)).sum()
}

#[track_caller]
fn assert_close(got: &[f32], want: &[f64], tolerance: f64) {
    assert_eq!(got.len(), want.len());
    let largest = want.iter().fold(0.0, |most: f64, value| most.max(value.abs()));
    for (at, (&got, want)) in got.iter().zip(want).enumerate() {
        assert!((f64::from(got) - want).abs() <= tolerance * largest, "{at}: {got}, not {want}");
    }
}

/// Runs a check as it is, and in chunks.
fn whole_and_chunked(budget: usize, check: impl Fn()) {
    check();
    Executor::new(&device()).memory_budget(budget).install(&check);
}

#[test]
fn states_merge_across_lanes_tiles_stages_and_chunks() {
    for shape in [[1, 1], [3, 5], [70, 300], [2, 70_000], [700, 40]] {
        // Whole numbers, so that the greatest is seldom alone.
        let x = scattered(&shape, 1, 60.0).floor();
        let want = rows(&x);
        let totals: Vec<_> = want.iter().map(|row| logsumexp(row)).collect();
        let places: Vec<_> = want.iter().map(|row| first_greatest(row)).collect();
        for x in [x.clone(), x.transpose(0, 1).contiguous().transpose(0, 1)] {
            whole_and_chunked(40_000, || {
                tensor_fn! {
                    total[i] = logsumexp(|j| x[i, j]);
                    best[i] = argmax(|j| x[i, j]);
                    worst[i] = argmin(|j| -(x[i, j] as i16));
                }
                assert_close(&total.to_vec(), &totals, 1e-6);
                assert_eq!((best.to_vec(), worst.to_vec()), (places.clone(), places.clone()));
                let first = want.concat().iter().position(|&value| value > 50.0).unwrap_or(0);
                assert_eq!(tensor_fn!(argmax(x > 50.0)).item(), first as i64);
            });
        }
    }
}

#[test]
fn special_values_survive_every_merge() {
    const LEN: usize = 40_000;
    let (inf, nan) = (f32::INFINITY, f32::NAN);
    let with = |rest: f32, late: f32| {
        let value = |at| if at == 30_000 || at == 35_000 { late } else { rest };
        Tensor::from_fn([LEN], value).to(&device()).unwrap()
    };
    whole_and_chunked(20_000, || {
        let both =
            |x: Tensor<f32, _>| (tensor_fn!(logsumexp(x)).item(), tensor_fn!(argmax(x)).item());
        assert_eq!(both(with(-inf, -inf)), (-inf, 0));
        assert_eq!(both(with(1.0, inf)), (inf, 30_000));
        let (total, place) = both(with(-inf, 0.0));
        assert!((total - 2f32.ln()).abs() < 1e-6 && place == 30_000, "{total} at {place}");
        let (total, place) = both(with(inf, nan));
        assert!(total.is_nan() && place == 30_000, "{total} at {place}");
    });
}

#[test]
fn a_rising_maximum_costs_no_accuracy() {
    let x = Tensor::<f32>::linspace(-2.0, 0.0, 400_000).to(&device()).unwrap();
    let want = logsumexp(&x.to_vec().into_iter().map(f64::from).collect::<Vec<_>>());
    whole_and_chunked(4_000, || assert_close(&[tensor_fn!(logsumexp(x)).item()], &[want], 2e-7));
}

#[test]
fn logsumexp_and_argmax_read_their_input_once() {
    let x = Tensor::<f32>::ones([100_000]);
    let executor = Executor::new(&device()).memory_budget(20_000);
    let passes = |run: &dyn Fn()| explain(|| executor.install(run)).1.kernels().len();
    let once = passes(&|| drop(tensor_fn!(sum(x))));
    assert_eq!(passes(&|| drop(tensor_fn!(logsumexp(x)))), once);
    assert_eq!(passes(&|| drop(tensor_fn!(argmax(x)))), once);
}

#[test]
fn a_soft_or_hard_minimum_of_distances_has_the_right_gradients() {
    // All pairs take more room than the points in the first three, and less in the last.
    for (n, m, d, scale) in
        [(40, 33, 3, 255e9), (64, 70, 24, 255.0), (90, 80, 70, 255e9), (9, 20, 48, 255.0)]
    {
        let (x, y) = (scattered(&[n, d], 1, scale), scattered(&[m, d], 2, scale));
        let (xs, ys) = (rows(&x), rows(&y));
        for is_soft in [true, false] {
            let (mut of_x, mut of_y) = (vec![0.0; n * d], vec![0.0; m * d]);
            for (i, p) in xs.iter().enumerate() {
                let scores: Vec<_> = ys.iter().map(|q| -distance(p, q)).collect();
                let (total, best) = (logsumexp(&scores), first_greatest(&scores) as usize);
                for (j, q) in ys.iter().enumerate() {
                    let weight =
                        if is_soft { (scores[j] - total).exp() } else { f64::from(j == best) };
                    for k in 0..d {
                        of_x[i * d + k] += weight * 2.0 * (q[k] - p[k]);
                        of_y[j * d + k] -= weight * 2.0 * (q[k] - p[k]);
                    }
                }
            }
            whole_and_chunked(30_000, || {
                let (x, y) = (x.clone().with_grad(), y.clone().with_grad());
                tensor_fn! {
                    let score[i, j] = -sum(|k| (x[i, k] - y[j, k]).powi(2));
                    soft[] = sum(|i| logsumexp(|j| score[i, j]));
                    hard[] = sum(|i| max(|j| score[i, j]));
                }
                if is_soft { soft } else { hard }.backward();
                assert_close(&x.grad().unwrap().to_vec(), &of_x, 1e-4);
                assert_close(&y.grad().unwrap().to_vec(), &of_y, 1e-4);
            });
        }
    }
}

#[test]
fn a_sum_equals_itself_wherever_it_is_computed() {
    let (x, y) = (scattered(&[50, 5, 7], 1, 1e9), scattered(&[300, 5, 7], 2, 1e9));
    let (xs, ys) = (rows(&x), rows(&y));
    let nearest = |p| first_greatest(&ys.iter().map(|q| -distance(p, q)).collect::<Vec<_>>());
    let want: Vec<_> = xs.iter().map(|p| nearest(p)).collect();
    whole_and_chunked(60_000, || {
        tensor_fn! {
            let apart[i, j] = sum(|u, v| (x[i, u, v] - y[j, u, v]).powi(2));
            let least[i] = min(|j| apart[i, j]);
            by_equality[i] = sum(|j| if apart[i, j] == least[i] { j } else { 0 });
            by_weight[i] = sum(|j| exp(least[i] - apart[i, j]) * j as f32) as i64;
            wins[j] = sum(|i| (apart[i, j] == least[i]) as i64);
        }
        assert_eq!((by_equality.to_vec(), by_weight.to_vec()), (want.clone(), want.clone()));
        assert_eq!(wins.sum().item(), 50);
    });
}

#[test]
fn a_maximum_of_soft_maxima_finds_its_place_again() {
    let x = scattered(&[300, 40], 1, 9.0).with_grad();
    let z = scattered(&[200, 40], 2, 9.0);
    let zs = rows(&z);
    let want = rows(&x).into_iter().flat_map(|p| {
        let pair = |q: &Vec<f64>| p.iter().zip(q).map(|(a, b)| a + b).collect::<Vec<_>>();
        let scores: Vec<_> = zs.iter().map(|q| logsumexp(&pair(q))).collect();
        let best = first_greatest(&scores) as usize;
        pair(&zs[best]).into_iter().map(move |term| (term - scores[best]).exp())
    });
    tensor_fn!(sum(|i| max(|j| logsumexp(|d| x[i, d] + z[j, d])))).backward();
    assert_close(&x.grad().unwrap().to_vec(), &want.collect::<Vec<_>>(), 1e-4);
}

#[test]
fn a_rows_sum_has_the_same_bits_under_an_extreme_and_beside_it() {
    let x = scattered(&[64, 10_000], 1, 1e9);
    tensor_fn! {
        let centre[i] = mean(|j| x[i, j]);
        peak[j] = max(|i| x[i, j] - centre[i]);
        is_peak[i, j] = x[i, j] - centre[i] == peak[j];
        top[i] = max(|j| x[i, j] - centre[i]);
        is_top[j, i] = x[i, j] - centre[i] == top[i];
    }
    assert!(tensor_fn!(all(|j| any(|i| is_peak[i, j]))).item(), "{peak}");
    assert!(tensor_fn!(all(|i| any(|j| is_top[j, i]))).item(), "{top}");
}

#[test]
fn a_gradient_through_all_pairs_stores_none() {
    let (x, y) = (scattered(&[300, 20], 1, 1.0).with_grad(), scattered(&[300, 20], 2, 1.0));
    let ((), report) = explain(|| {
        tensor_fn!(sum(|i| max(|j| -sum(|k| (x[i, k] - y[j, k]).powi(2))))).backward();
    });
    assert!(report.temporary_bytes() < 300 * 300, "{report}");
}
