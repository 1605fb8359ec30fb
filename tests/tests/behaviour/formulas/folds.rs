//! Reductions and several results in one loop, at lengths around those of vectors.

use super::*;

const LENGTHS: [usize; 10] = [1, 3, 7, 8, 15, 17, 32, 33, 130, 531];

/// Small whole numbers, so that any order of a sum gives the same result.
fn whole(at: usize, salt: usize) -> i64 {
    ((at * 7919 + salt * 104_729) % 23) as i64 - 11
}

macro_rules! folds_agree_with_loops {
    ($($name:ident: $T:ty;)*) => {$(
        #[test]
        fn $name() {
            for (h, w) in LENGTHS.into_iter().flat_map(|len| [(len, 19), (37, len)]) {
                let matrix = |salt| on(Tensor::from_fn([h, w], |at| whole(at, salt) as $T));
                let (a, b) = (matrix(1), matrix(2));
                tensor_fn! {
                    across[i] = sum(|j| (a[i, j] - b[i, j]) * a[i, j]);
                    beside[i] = sum(|j| (a[i, j] - b[i, j]) * b[i, j]);
                    down[j] = max(|i| a[i, j] * b[i, j]);
                    nearest[i, k] = min(|j| a[i, j] + b[k, j]);
                    distance[j, k] = sum(|i| abs(a[i, j] - b[i, k]));
                }
                let (a, b) = (|i, j| whole(i * w + j, 1), |i, j| whole(i * w + j, 2));
                let each = |len, at: &dyn Fn(usize) -> i64| -> Vec<$T> {
                    (0..len).map(|n| at(n) as $T).collect()
                };
                let row = |i, by: &dyn Fn(usize, usize) -> i64| -> i64 {
                    (0..w).map(|j| (a(i, j) - b(i, j)) * by(i, j)).sum()
                };
                assert_eq!(across.to_vec(), each(h, &|i| row(i, &a)), "{h} × {w}");
                assert_eq!(beside.to_vec(), each(h, &|i| row(i, &b)), "{h} × {w}");
                let top = |j| (0..h).map(|i| a(i, j) * b(i, j)).max().unwrap();
                assert_eq!(down.to_vec(), each(w, &top), "{h} × {w}");
                let least = |n| (0..w).map(|j| a(n / h, j) + b(n % h, j)).min().unwrap();
                assert_eq!(nearest.to_vec(), each(h * h, &least), "{h} × {w}");
                let apart = |n| (0..h).map(|i| (a(i, n / w) - b(i, n % w)).abs()).sum();
                assert_eq!(distance.to_vec(), each(w * w, &apart), "{h} × {w}");
            }
        }
    )*};
}

mod by_dtype {
    use super::*;

    folds_agree_with_loops! {
        in_f32: f32;
        in_f64: f64;
        in_i64: i64;
    }
}

#[test]
fn one_odd_term_shows_wherever_it_lies() {
    for len in LENGTHS {
        for odd in [0, len / 2, len - 1] {
            let is_odd = |at| at == len + odd;
            let x = on(Tensor::from_fn([3, len], |at| if is_odd(at) { f32::NAN } else { -1.0 }));
            tensor_fn! {
                top[i] = max(|j| 2.0 * x[i, j]);
                least[j] = min(|i| 2.0 * x[i, j]);
                some[i] = any(|j| x[i, j] != -1.0);
                every[j] = all(|i| x[i, j] < 0.0);
            }
            let want = |at, odd| if at == odd { "NaN" } else { "-2" };
            assert!(top.to_vec().iter().enumerate().all(|(i, x)| x.to_string() == want(i, 1)));
            assert!(least.to_vec().iter().enumerate().all(|(j, x)| x.to_string() == want(j, odd)));
            assert_eq!(some.to_vec(), [false, true, false]);
            assert_eq!(every.to_vec(), (0..len).map(|j| j != odd).collect::<Vec<_>>());
        }
    }
}

#[test]
fn targets_that_read_each_other_are_updated_once() {
    for len in LENGTHS {
        let matrix = |salt| on(Tensor::from_fn([3, len + 2], |at| whole(at, salt) as f32));
        let (mut x, mut v) = (matrix(1), matrix(2));
        let mut count = on(Tensor::<u8>::zeros([3, len + 2]));
        let (mut want_x, mut want_v, mut want_count) = (x.to_vec(), v.to_vec(), count.to_vec());
        for _ in 0..2 {
            tensor_fn! {
                v[i, j in 1..={ len }] -= 2.0 * x[i, j];
                x[i, j in 1..={ len }] += v[i, j];
                count[i, j in 1..={ len }] += (x[i, j] > v[i, j]) as u8;
            }
            for at in (0..3 * (len + 2)).filter(|at| (1..=len).contains(&(at % (len + 2)))) {
                want_v[at] -= 2.0 * want_x[at];
                want_x[at] += want_v[at];
                want_count[at] += u8::from(want_x[at] > want_v[at]);
            }
        }
        assert_eq!((x.to_vec(), v.to_vec(), count.to_vec()), (want_x, want_v, want_count));
    }
}

#[test]
fn results_that_share_a_loop_may_wait_for_a_sum_of_one_of_them() {
    let x = on(Tensor::from_fn([8, 100], |at| whole(at, 1) as f32));
    tensor_fn! {
        centred[i, j] = x[i, j] - sum(|k| x[i, k]);
        squares[i, j] = x[i, j] * x[i, j];
        energy[i] = sum(|j| squares[i, j]);
    }
    let row = |i: usize| (0..100).map(move |j| whole(100 * i + j, 1) as f32);
    let want = (0..8).flat_map(|i| row(i).map(move |x| x - row(i).sum::<f32>()));
    assert_eq!(centred.to_vec(), want.collect::<Vec<_>>());
    assert_eq!(squares.to_vec(), (0..8).flat_map(row).map(|x| x * x).collect::<Vec<_>>());
    let want = (0..8).map(|i| row(i).map(|x| x * x).sum());
    assert_eq!(energy.to_vec(), want.collect::<Vec<f32>>());
}

#[test]
fn two_pairs_of_results_may_feed_each_other() {
    let [x, y] = [1, 2].map(|salt| on(Tensor::from_fn([100], |at| whole(at, salt) as f32)));
    tensor_fn! {
        b[i] = x[i] * 2.0;
        c[j] = y[j] * 3.0;
        a[i] = x[i] + c[i];
        d[j] = y[j] - b[j];
    }
    for (got, [of_x, of_y]) in [(a, [1, 3]), (b, [2, 0]), (c, [0, 3]), (d, [-2, 1])] {
        let want = (0..100).map(|at| (of_x * whole(at, 1) + of_y * whole(at, 2)) as f32);
        assert_eq!(got.to_vec(), want.collect::<Vec<_>>());
    }
}

#[test]
fn a_fold_over_two_axes_reads_a_padded_copy() {
    let (scale, floor) = (vector(&[1.5f32, 1.25]).with_grad(), vector(&[0.5f32, 0.25]));
    let (x, gate) = (noise::<f32>(&[125, 17], 1), noise::<f32>(&[17, 2, 17], 2));
    tensor_fn! {
        let z[b, m, j] = min(|k in 0..j + 1| scale[j] + floor[k]) * x[b, m];
        y[b, l, i] = logsumexp(|j in 0..i + 1, m| {
            if gate[l, i, m] > 0.5 { z[b, m, j] * z[b, 16 - m, j] } else { floor[j] }
        });
    }
    y.sum().backward();

    let (x, gate) = (wide(&x), wide(&gate));
    let loss = |scales: [f64; 2]| {
        let rows = each([125, 17, 2], |[b, l, i]| {
            let terms = each([i + 1, 17], |[j, m]| match gate[(l * 2 + i) * 17 + m] > 0.5 {
                true => (scales[j].powi(2) * x[b * 17 + m] * x[b * 17 + 16 - m]).exp(),
                false => [0.5f64, 0.25][j].exp(),
            });
            terms.iter().sum::<f64>().ln()
        });
        rows.iter().sum::<f64>()
    };
    let slope = |[a, b]: [f64; 2]| (loss([2.0 + a, 1.5 + b]) - loss([2.0 - a, 1.5 - b])) / 2e-5;
    assert_close(&wide(&scale.grad().unwrap()), [slope([1e-5, 0.0]), slope([0.0, 1e-5])], 1e-3);
}
