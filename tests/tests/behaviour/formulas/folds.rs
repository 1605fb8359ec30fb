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
