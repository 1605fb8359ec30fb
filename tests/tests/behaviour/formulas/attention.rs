//! Attention in several spellings, none of which the library knows by name.

use super::*;

const WIDTH: usize = 16;

/// The output and the gradients of its sum, weighted by `v`. A score is given its product, and
/// gives its value and its slope; none if it is masked.
fn plain(
    [q, k, v]: [&[f64]; 3],
    score: impl Fn(usize, usize, f64) -> Option<(f64, f64)>,
) -> [Vec<f64>; 4] {
    let len = q.len() / WIDTH;
    let dot = |a: &[f64], i: usize, b: &[f64], j: usize| {
        total(WIDTH, |d| a[i * WIDTH + d] * b[j * WIDTH + d])
    };
    let [mut out, mut dq, mut dk, mut dv] = [(); 4].map(|()| vec![0.0; q.len()]);
    for i in 0..len {
        let row: Vec<_> =
            (0..len).filter_map(|j| Some((j, score(i, j, dot(q, i, k, j))?))).collect();
        let sum: f64 = row.iter().map(|(_, it)| it.0.exp()).sum();
        let level: f64 = row.iter().map(|&(j, it)| it.0.exp() / sum * dot(v, i, v, j)).sum();
        for (j, (score, slope)) in row {
            let weight = score.exp() / sum;
            let of_product = weight * (dot(v, i, v, j) - level) * slope;
            for (i, j) in (0..WIDTH).map(|d| (i * WIDTH + d, j * WIDTH + d)) {
                out[i] += weight * v[j];
                dv[j] += weight * v[i];
                dq[i] += of_product * k[j];
                dk[j] += of_product * q[i];
            }
        }
    }
    [out, dq, dk, dv]
}

#[track_caller]
fn assert_attends(
    score: impl Fn(usize, usize, f64) -> Option<(f64, f64)>,
    formula: impl Fn(&Tensor<f32>, &Tensor<f32>, &Tensor<f32>) -> Tensor<f32>,
) {
    // The longer one has several tiles along both axes.
    for len in [45, if device() == Device::cpu() { 700 } else { 130 }] {
        let inputs = [1, 2, 3].map(|salt| noise::<f32>(&[len, WIDTH], salt));
        let want = plain(inputs.each_ref().map(wide).each_ref().map(Vec::as_slice), &score);
        let [q, k, v] = inputs.clone().map(|it| it.with_grad());
        let out = formula(&q, &k, &v);
        out.backward_with(&inputs[2]);
        for (got, want) in
            [out, q.grad().unwrap(), k.grad().unwrap(), v.grad().unwrap()].iter().zip(want)
        {
            assert_close(&wide(got), want, 2e-5);
        }
    }
}

fn causal(q: &Tensor<f32>, k: &Tensor<f32>, v: &Tensor<f32>) -> Tensor<f32> {
    tensor_fn! {
        let s[i, j] = if j <= i { sum(|d| q[i, d] * k[j, d]) * 0.25 } else { f32::NEG_INFINITY };
        out[i, d] = sum(|j| softmax(|j| s[i, j]) * v[j, d]);
    }
    out.into_any_shape()
}

#[test]
fn causal_by_softmax_and_by_a_range() {
    let score = |i, j, s: f64| (j <= i).then_some((s * 0.25, 0.25));
    whole_and_chunked(|| assert_attends(score, causal));
    assert_attends(score, |q, k, v| {
        tensor_fn! {
            let s[i, j] = sum(|d| q[i, d] * k[j, d] / 4.0);
            let top[i] = max(|j in 0..=i| s[i, j]);
            let all[i] = sum(|j in 0..=i| exp(s[i, j] - top[i]));
            out[i, d] = sum(|j in 0..=i| exp(s[i, j] - top[i]) * v[j, d]) / all[i];
        }
        out.into_any_shape()
    });
}

#[test]
fn a_window_of_any_width_with_a_soft_cap_and_a_bias() {
    for (width, masked) in [(20, f32::NEG_INFINITY), (300, f32::NEG_INFINITY), (300, -3.0)] {
        let score = |i: usize, j: usize, s: f64| match i.abs_diff(j) > width {
            true => masked.is_finite().then_some((masked.into(), 0.0)),
            false => Some((2.0 * s.tanh() - 0.01 * i.abs_diff(j) as f64, 2.0 / s.cosh().powi(2))),
        };
        let width = width as i64;
        assert_attends(score, |q, k, v| {
            tensor_fn! {
                let capped[i, j] = 2.0 * tanh(sum(|d| q[i, d] * k[j, d])) - 0.01 * abs(i - j) as f32;
                let s[i, j] = if abs(i - j) > width { masked } else { capped[i, j] };
                let all[i] = logsumexp(|j| s[i, j]);
                out[i, d] = sum(|j| exp(s[i, j] - all[i]) * v[j, d]);
            }
            out.into_any_shape()
        });
    }
}

#[test]
fn a_mask_may_be_data() {
    let is_seen = |i: usize, j: usize| i / 100 == j / 100 || j == 3;
    assert_attends(
        |i, j, s| is_seen(i, j).then_some((s, 1.0)),
        |q, k, v| {
            let len = q.shape()[0];
            let seen = on(Tensor::from_fn([len, len], |at| is_seen(at / len, at % len)));
            tensor_fn! {
                let p[i, j] = softmax(|j| if seen[i, j] { sum(|d| q[i, d] * k[j, d]) } else { f32::NEG_INFINITY });
                out[i, d] = p[i, j] * v[j, d];
            }
            out.into_any_shape()
        },
    );
}

#[test]
fn a_masked_value_that_is_not_finite_still_meets_its_zero() {
    let [q, k, mut v] = [1, 2, 3].map(|salt| noise::<f32>(&[700, WIDTH], salt));
    tensor_fn!(*v[690, 2] = f32::NAN);
    let out = causal(&q, &k, &v).to_vec();
    assert!(out.iter().enumerate().all(|(at, value)| value.is_nan() == (at % WIDTH == 2)));

    fn check<T: Float + Into<f64>>() {
        let q = noise::<T>(&[1, 1, 200, WIDTH], 1);
        let [k, mut v] = [2, 3].map(|salt| noise::<T>(&[1, 200, WIDTH], salt));
        tensor_fn!(*v[0, 190, 3] = -1.0 / 0.0);
        let out = wide(&grouped(&q, &k, &v));
        assert!(out.iter().enumerate().all(|(at, value)| value.is_finite() == (at % WIDTH != 3)));
    }
    [check::<f64>, check::<f16>, check::<bf16>].iter().for_each(|check| check());
}

#[test]
fn huge_scores_pick_one_value_in_both_directions() {
    let [q, k, v] = [1, 2, 3].map(|salt| noise::<f32>(&[150, WIDTH], salt));
    let (q, v) = (q * 1e12, v.with_grad());
    causal(&q, &k, &v).sum().backward();
    assert!((v.grad().unwrap().sum().item() - (150 * WIDTH) as f32).abs() < 0.01);
}

#[test]
fn so_does_one_that_is_computed() {
    let [q, k] = [1, 2].map(|salt| noise::<f32>(&[700, WIDTH], salt));
    let u = on(Tensor::from_fn([700], |j| f32::from(j != 690)));
    tensor_fn! {
        let s[i, j] = if j <= i { sum(|d| q[i, d] * k[j, d]) } else { f32::NEG_INFINITY };
        y[i] = sum(|j| softmax(|j| s[i, j]) * ln(u[j]));
    }
    assert!(y.to_vec()[..690].iter().all(|value| value.is_nan()));
}

#[test]
fn the_best_masked_score_picks_a_row() {
    let q = on(Tensor::from_fn([300, WIDTH], |at| (at / WIDTH + 1) as f32));
    let rows = on(Tensor::from_fn([300, 300], |at| (at / 300) as f32));
    tensor_fn! {
        let best[i] = argmax(|j| if j <= i { sum(|d| q[i, d] * q[j, d]) } else { f32::NEG_INFINITY });
        y[i, c] = rows[best[i], c];
    }
    assert_eq!(y.to_vec(), rows.to_vec());
}

#[test]
fn no_width_stores_the_scores_on_the_cpu() {
    for width in [4, 15, 16, 40] {
        let [q, k, v] =
            [1, 2, 3].map(|salt| tensor_fn_tests::cases::wave(&[400, width], salt).with_grad());
        let ((), report) = explain(|| causal(&q, &k, &v).sum().backward());
        assert!(report.temporary_bytes() < 400 * 400, "{report}");
    }
}

tensor_fn! {
    /// Each group's heads share its keys and values.
    fn grouped<T: Float>(q: T[G, H, N, D], k: T[G, N, D], v: T[G, N, D]) -> T[G, H, N, D] {
        let s[g, h, i, j] = if j <= i { sum(|d| q[g, h, i, d] * k[g, j, d]) * 0.25 } else { -1.0 / 0.0 };
        let out[g, h, i, d] = sum(|j| softmax(|j| s[g, h, i, j]) * v[g, j, d]);
        out
    }
}

#[test]
fn heads_may_share_keys_in_any_float() {
    fn check<T: Float + Into<f64>>(tolerance: f64) {
        let (len, size) = (75, 75 * WIDTH);
        let q = noise::<T>(&[2, 2, len, WIDTH], 1).with_grad();
        let [k, v] = [2, 3].map(|salt| noise::<T>(&[2, len, WIDTH], salt).with_grad());
        let given = v.detach().reshape([2, 1, len, WIDTH]) * q.detach().ones_like();
        let (out, report) = explain(|| {
            let out = grouped(&q, &k, &v).into_any_shape();
            out.backward_with(&given);
            out
        });
        // wgpu stores the scores.
        assert!(report.temporary_bytes() < 4 * len * len || device().is_wgpu(), "{report}");

        let mut want = [4, 4, 2, 2].map(|parts| vec![0.0; parts * size]);
        let [q_, k_, v_] = [&q, &k, &v].map(wide);
        for head in 0..4 {
            let places = [head, head, head / 2, head / 2].map(|at| at * size);
            let inputs = [(&q_, 1), (&k_, 2), (&v_, 3)].map(|(it, at)| &it[places[at]..][..size]);
            let parts = plain(inputs, |i, j, s| (j <= i).then_some((s * 0.25, 0.25)));
            for ((all, part), place) in want.iter_mut().zip(parts).zip(places) {
                all[place..].iter_mut().zip(part).for_each(|(sum, term)| *sum += term);
            }
        }
        let [dq, dk, dv] = [q, k, v].map(|it| it.grad().unwrap());
        for (got, want) in [out, dq, dk, dv].iter().zip(want) {
            assert_close(&wide(got), want, tolerance);
        }
    }
    check::<f64>(1e-13);
    check::<f16>(2e-3);
    check::<bf16>(2e-2);
}
