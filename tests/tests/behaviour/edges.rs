//! Stencils and windows, however their edges are spelled, at sizes with and without an interior.

use tensor_fn::prelude::*;
use tensor_fn_tests::device;

/// Whole numbers, so that any order of a sum gives the same result.
fn value(at: i64) -> f32 {
    (at * 7919 % 101) as f32
}

fn numbered(shape: &[usize]) -> Tensor<f32> {
    Tensor::from_fn(shape, |at| value(at as i64)).to(&device()).unwrap()
}

#[test]
fn each_spelling_of_an_edge_reads_the_right_element() {
    for n in [1i64, 2, 7, 300, 1001] {
        for shift in [1, -2, n / 2, n + 3] {
            let x = numbered(&[n as usize]);
            tensor_fn! {
                wrapped[i in 0..{n}] = x[(i + {shift} + 3 * {n}) % {n}];
                truncated[i in 0..{n}] = x[abs((i - {shift}) % {n})];
                clamped[i in 0..{n}] = x[clamp(i + {shift}, 0, {n} - 1)];
                divided[i in 0..{n}] = x[min(2 * i, {n} - 1) / 3];
                chosen[i in 0..{n}] = x[if i == {n} / 2 || i < {shift} { 0 } else { {n} - 1 - i }];
                padded[i in 0..{n}] = if i + shift >= 0 && i + shift < n { x[i + {shift}] } else { -1.0 };
                narrow[i in 0..{n}] = x[min((i + {shift}) as u8 as i64, {n} - 1)];
            }
            let want = |position: &dyn Fn(i64) -> i64| -> Vec<f32> {
                (0..n)
                    .map(position)
                    .map(|at| if (0..n).contains(&at) { value(at) } else { -1.0 })
                    .collect()
            };
            assert_eq!(wrapped.to_vec(), want(&|i| (i + shift).rem_euclid(n)));
            assert_eq!(truncated.to_vec(), want(&|i| ((i - shift) % n).abs()));
            assert_eq!(clamped.to_vec(), want(&|i| (i + shift).clamp(0, n - 1)));
            assert_eq!(divided.to_vec(), want(&|i| (2 * i).min(n - 1) / 3));
            assert_eq!(
                chosen.to_vec(),
                want(&|i| if i == n / 2 || i < shift { 0 } else { n - 1 - i })
            );
            assert_eq!(padded.to_vec(), want(&|i| i + shift));
            assert_eq!(narrow.to_vec(), want(&|i| i64::from((i + shift) as u8).min(n - 1)));
        }
    }
}

#[test]
fn windows_agree_with_plain_loops() {
    for (h, w) in [(1i64, 1i64), (4, 5), (20, 20), (9, 300), (260, 3)] {
        let (image, taps) = (numbered(&[h as usize, w as usize]), numbered(&[3, 2]));
        // The second call takes the first one's plan, with another number.
        for gain in [1.0f32, 3.0] {
            tensor_fn! {
                let near = |p, q| image[clamp(p, 0, {h} - 1), (q + {w}) % {w}];
                written[i in 0..{h}, j in 0..{w}] = gain * sum(|p in -1..=1, q in -1..1| near(i + p, j + q) * taps[p + 1, q + 1]);
                sized[i in 0..{h}, j in 0..{w}] = gain * sum(|p, q| near(i + p - 1, j + q - 1) * taps[p, q]);
                top[i in 0..{h}, j in 0..{w}] = max(|p in -1..=1| max(|q in -1..1| near(i + p, j + q)));
            }
            let (mut sums, mut tops) = (Vec::new(), Vec::new());
            for (i, j) in (0..h * w).map(|at| (at / w, at % w)) {
                let near =
                    |k: i64| value((i + k / 2 - 1).clamp(0, h - 1) * w + (j + k % 2 - 1 + w) % w);
                sums.push(gain * (0..6).map(|k| near(k) * value(k)).sum::<f32>());
                tops.push((0..6).map(near).fold(0.0, f32::max));
            }
            assert_eq!(
                (written.to_vec(), sized.to_vec(), top.to_vec()),
                (sums.clone(), sums, tops)
            );
        }
    }
}

#[test]
fn a_check_that_a_plain_float_decides_is_made_at_each_call() {
    let x = numbered(&[4]);
    let shifted =
        |limit: f32| try_tensor_fn!(y[i in 0..4] = if (i as f32) < limit { x[i + 1] } else { 0.0 });
    assert!(shifted(2.5).is_ok());
    assert_eq!(shifted(3.5).unwrap_err().kind(), tensor_fn::ErrorKind::Position);
}
