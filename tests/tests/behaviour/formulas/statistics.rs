//! `var`, `std`, `norm`, and the softmaxes along an index.

use super::*;

#[test]
fn variances_do_not_cancel() {
    for len in [1, 3, 1000, 70_001] {
        let small = |at: usize| (at * 7919 % 9) as f64;
        let x =
            on(Tensor::from_fn([2, len], |at| if at < len { 1e7 + small(at) as f32 } else { 0.1 }));
        let whole = on(Tensor::from_fn([len], |at| small(at) as u8));
        tensor_fn! {
            spread[r] = var(|k| x[r, k]);
            deviation[r] = std(|k| x[r, k]);
            of_integers = var(whole);
        }
        let mean = (0..len).map(small).sum::<f64>() / len as f64;
        let want = (0..len).map(|at| (small(at) - mean).powi(2)).sum::<f64>() / len as f64;
        assert_close(&wide(&spread), [want, 0.0], 2e-6);
        assert_close(&wide(&deviation), [want.sqrt(), 0.0], 2e-6);
        assert_close(&[of_integers.item()], [want], 1e-11);
    }
    assert!(tensor_fn!(var({ noise::<f32>(&[0], 1) })).item().is_nan());
}

#[test]
fn a_deviation_has_its_slopes_and_none_at_zero() {
    let x = on(tensor![[1.0f64, 2.0, 6.0], [5.0, 5.0, 5.0]]).with_grad();
    tensor_fn!(sum(|r| std(|k| x[r, k]))).backward();
    let want = [-2.0, -1.0, 3.0, 0.0, 0.0, 0.0].map(|d: f64| d / 3.0 / (14.0f64 / 3.0).sqrt());
    assert_close(&x.grad().unwrap().to_vec(), want, 1e-14);
}

#[test]
fn norms_keep_their_digits_at_any_magnitude() {
    fn check<T: Float>(exponents: [i32; 6], tolerance: f64) {
        let unit = |row: usize| {
            2f64.powi(exponents[row] / 2) * 2f64.powi(exponents[row] - exponents[row] / 2)
        };
        let value = |at: usize| T::from_f64([3.0, 0.0, -4.0][at % 3] * unit(at / 3));
        let x = on(Tensor::from_fn([6, 3], value)).with_grad();
        tensor_fn!(length[r] = norm(|d| x[r, d]));
        let relative: Vec<_> = (0..6).map(|row| length.at([row]).to_f64() / unit(row)).collect();
        assert_close(&relative, [5.0; 6], tolerance);
        length.backward_with(&length.ones_like());
        let slopes: Vec<_> = x.grad().unwrap().to_vec().into_iter().map(T::to_f64).collect();
        assert_close(&slopes, [0.6, 0.0, -0.8].repeat(6), tolerance);
    }
    // wgpu may flush subnormals.
    let [single, double] = if device().is_wgpu() { [-126, -1022] } else { [-149, -1074] };
    check::<f32>([single, -80, -30, 0, 70, 125], 4e-7);
    check::<f64>([double, -600, -30, 0, 600, 1021], 1e-15);

    let x = on(tensor![[0.0f32, 0.0], [f32::INFINITY, 1.0], [f32::NAN, 1.0], [5.0, 12.0]]);
    let empty = noise::<f32>(&[0], 1);
    tensor_fn! { length[r] = norm(|d| x[r, d]); nothing = norm(empty); }
    assert_eq!(format!("{:?} {:?}", length.to_vec(), nothing.item()), "[0.0, inf, NaN, 13.0] 0.0");
}

#[test]
fn softmaxes_run_along_any_indices_in_force() {
    let (s, v) = (noise::<f64>(&[5, 37], 1), noise::<f64>(&[37], 2));
    tensor_fn! {
        across[i, j] = softmax(|j| 9.0 * s[i, j]);
        down[i, j] = log_softmax(|i| 9.0 * s[i, j]);
        over_all[i, j] = softmax(|i, j| 9.0 * s[i, j]);
        attended[..] = sum(|j| softmax(|j| 9.0 * s[.., j]) * v[j]);
    }
    let (weights, v): (Vec<_>, _) =
        (s.to_vec().iter().map(|s| (9.0 * s).exp()).collect(), v.to_vec());
    let share = |at: usize, is_rival: &dyn Fn(usize) -> bool| {
        weights[at]
            / (0..185).filter(|&other| is_rival(other)).map(|other| weights[other]).sum::<f64>()
    };
    let in_row = |at: usize| share(at, &|other| other / 37 == at / 37);
    assert_close(&across.to_vec(), (0..185).map(in_row), 1e-14);
    assert_close(
        &down.to_vec(),
        (0..185).map(|at| share(at, &|other| other % 37 == at % 37).ln()),
        1e-13,
    );
    assert_close(&over_all.to_vec(), (0..185).map(|at| share(at, &|_| true)), 1e-14);
    assert_close(
        &attended.to_vec(),
        (0..5).map(|i| (0..37).map(|j| in_row(37 * i + j) * v[j]).sum()),
        1e-14,
    );
}

#[test]
fn masked_rows_give_zeros_and_a_confident_loss_keeps_its_digits() {
    let out = f32::NEG_INFINITY;
    let x = on(tensor![[out, out, out], [100.0, 80.0, out], [3.0, 3.0, out]]).with_grad();
    tensor_fn! { p[i, j] = softmax(|j| x[i, j]); log[i, j] = log_softmax(|j| x[i, j]); }
    assert_close(&wide(&p), [0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.5, 0.5, 0.0], 1e-7);
    assert_eq!([log.at([0, 1]), log.at([1, 1]), log.at([1, 2])], [out, -20.0, out]);
    assert_close(
        &[log.at([1, 0]) * 1e9, log.at([2, 0])].map(f64::from),
        [-2.0611536, -2f64.ln()],
        1e-6,
    );
    tensor_fn!(sum(|i| p[i, 0])).backward();
    assert_close(&wide(&x.grad().unwrap()), [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.25, -0.25, 0.0], 1e-7);
}

#[test]
fn a_branch_does_not_excuse_a_position_in_the_same_row() {
    let (x, ids) = (on(tensor![1.0f32, 2.0]), on(tensor![0u8, 7]));
    let refused = try_tensor_fn!(p[j] = if ids[j] < 2 { softmax(|j| x[ids[j]]) } else { 0.0 });
    assert_refused(refused, ErrorKind::Position, &["position 7"]);
}
