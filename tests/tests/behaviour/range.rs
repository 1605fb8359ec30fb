//! Results that are in range, though a careless way to them would leave it.

use tensor_fn::prelude::*;
use tensor_fn_tests::{device, may_flush};

fn filled(shape: &[usize], value: f32) -> Tensor<f32> {
    Tensor::full(shape, value).to(&device()).unwrap()
}

#[track_caller]
fn assert_close<T: Float, S: Shape>(actual: &Tensor<T, S>, expected: &[f64], tolerance: f64) {
    for (actual, expected) in actual.to_vec().into_iter().zip(expected.iter().cycle()) {
        let actual = actual.to_f64();
        let is_close = (actual - expected).abs() <= tolerance * expected.abs();
        assert!(is_close || actual == *expected, "{actual:e} is not {expected:e}");
    }
}

/// Too small for a matrix-product routine, and large enough.
const SIDES: [usize; 2] = [2, 20];

#[test]
fn factors_are_multiplied_in_the_order_written() {
    for n in SIDES {
        for (large, small, scale) in
            [(1e30, 1e-30, 1e20), (1e-30, 1e30, 1e20), (1e30, 1e-30, 1e-20)]
        {
            let (a, b) = (filled(&[n, n], large), filled(&[n, n], small));
            let (s, inverse) = (filled(&[n], scale), filled(&[n], 1.0 / scale));
            tensor_fn! {
                by_term[i, j] = sum(|k| (a[i, k] * b[k, j]) * s[k]);
                by_row[i, j] = s[i] * (a[i, k] * b[k, j]);
                by_column[i, j] = sum(|k| a[i, k] * b[k, j] / inverse[j]);
                by_number[i, j] = sum(|k| -(a[i, k] * b[k, j]) * -scale);
                divided[i, j] = sum(|k| a[i, k] * b[k, j] / inverse[k]);
            }
            for result in [by_term, by_row, by_column, by_number, divided] {
                assert_close(&result, &[n as f64 * f64::from(scale)], 1e-5);
            }
        }
    }
}

#[test]
fn terms_that_are_scaled_down_do_not_overflow_in_their_sum() {
    for n in SIDES {
        let (a, mut total) = (filled(&[n, n], 1.5e19), filled(&[n, n], 0.0));
        tensor_fn! {
            c[i, j] = a[i, k] * a[k, j] * 1e-10;
            total[i, j] -= sum(|k| a[i, k] * a[k, j] / 1e10);
        }
        assert_close(&c, &[n as f64 * 2.25e28], 1e-5);
        assert_close(&total, &[n as f64 * -2.25e28], 1e-5);
    }
}

#[test]
fn a_gradient_meets_its_factors_from_the_last_to_the_first() {
    for n in SIDES {
        let (a, b) = (filled(&[n, n], 1e-30).with_grad(), filled(&[n, n], 1e30));
        let (s, seed) = (filled(&[n], 1e20), filled(&[n, n], 1e-25));
        // Either `s` times `b` would overflow.
        tensor_fn! {
            outside[i, j] = (a[i, k] * b[k, j]) * s[k];
            inside[i, j] = (a[i, k] * s[k]) * b[k, j];
        }
        tensor_fn!(sum((outside + inside) * seed)).backward();
        assert_close(&a.grad().unwrap(), &[2.0 * n as f64 * 1e25], 1e-5);
    }
}

#[test]
fn scaled_products_and_their_gradients_go_to_the_routine() {
    let n = 20;
    let entry = |salt: usize| move |at: usize| ((at * 7 + salt) % 11) as f32 - 5.0;
    let [x, w, g] =
        [0, 3, 8].map(|salt| Tensor::from_fn([n, n], entry(salt)).to(&device()).unwrap());
    let s = Tensor::from_fn([n], entry(5)).to(&device()).unwrap();
    let (x, s) = (x.with_grad(), s.with_grad());
    let (y, report) = explain(|| {
        tensor_fn!(y[i, j] = sum(|k| relu(x[i, k]) * s[k] * w[k, j] / 4.0));
        y.backward_with(&g);
        y
    });
    let has_kernel = |part: &str| report.kernels().iter().any(|at| at.formula().contains(part));
    assert!(has_kernel("* w[k, j])") && has_kernel("* w[j, k])"), "{report}");

    let (mut want, mut by_x, mut by_s) = (vec![0.0; n * n], vec![0.0; n * n], vec![0.0; n]);
    for (i, j, k) in (0..n * n * n).map(|at| (at / (n * n), at / n % n, at % n)) {
        let [x, w, g, s] = [(0, i * n + k), (3, k * n + j), (8, i * n + j), (5, k)];
        let [x, w, g, s] = [x, w, g, s].map(|(salt, at)| entry(salt)(at));
        want[i * n + j] += x.max(0.0) * s * w / 4.0;
        by_x[i * n + k] += f32::from(x > 0.0) * g * s * w / 4.0;
        by_s[k] += x.max(0.0) * g * w / 4.0;
    }
    assert_eq!(y.to_vec(), want);
    assert_eq!((x.grad().unwrap().to_vec(), s.grad().unwrap().to_vec()), (by_x, by_s));
}

#[test]
fn a_product_out_of_range_keeps_the_slopes_that_are_in_it() {
    fn check<T: Float>(factors: &[f64], slopes: &[f64], tolerance: f64) {
        let x = Tensor::from_fn([factors.len()], |at| T::from_f64(factors[at]));
        let x = x.to(&device()).unwrap().with_grad();
        tensor_fn!(prod(x)).backward();
        assert_close(&x.grad().unwrap(), slopes, tolerance);
    }
    check::<f32>(&[2.0, -3.0, 7.0], &[-21.0, 14.0, -6.0], 0.0);
    check::<f32>(&[1e-25, -1e-25], &[-1e-25, 1e-25], 1e-6);
    check::<f32>(&[1e25, 1e25, -1.0], &[-1e25, -1e25, f64::INFINITY], 1e-6);
    if !may_flush(1e-44, f32::MIN_POSITIVE.into()) {
        check::<f32>(&[1e-22, 1e-22, 1e-22], &[1e-44f32.into()], 1e-6);
    }
    check::<f32>(&[1e-22, 1e-22, 1e10, 1e10], &[1e-2, 1e-2, 1e-34, 1e-34], 1e-6);
    check::<f32>(&[1e-30, 1e-30, 0.0, 1e30], &[0.0, 0.0, 1e-30, 0.0], 1e-6);
    check::<f32>(&[0.0, 5.0, 0.0], &[0.0], 0.0);
    check::<bf16>(&[1e-25, 1e-25], &[1e-25], 1e-2);
    check::<f64>(&[1e-200, 1e-200], &[1e-200], 1e-14);
    check::<f64>(&[-1e200, 1e200], &[1e200, -1e200], 1e-14);
}

#[test]
fn evenly_spaced_values_span_the_whole_range() {
    let linspace = |start: f64, stop, len| Tensor::linspace_on(start, stop, len, &device());
    let arange = |start: f64, stop, step| Tensor::arange_on(start, stop, step, &device());
    let (most, least) = (f64::MAX, 5e-324);
    assert_eq!(linspace(-most, most, 3).unwrap().to_vec(), [-most, 0.0, most]);
    assert_eq!(linspace(most, -most, 2).unwrap().to_vec(), [most, -most]);
    if !may_flush(least, f64::MIN_POSITIVE) {
        assert_eq!(linspace(least, most, 2).unwrap().to_vec(), [least, most]);
        let steps = linspace(0.0, 2.0 * least, 6).unwrap().to_vec();
        assert_eq!(steps, [0.0, 0.0, least, least, 2.0 * least, 2.0 * least]);
    }
    let quarter = 2f64.powi(1022);
    let values = arange(-3.0 * quarter, 3.0 * quarter, quarter).unwrap().to_vec();
    assert_eq!(values, [-3.0, -2.0, -1.0, 0.0, 1.0, 2.0].map(|n| n * quarter));
    assert_eq!(arange(0.0, 1e-300, 1e300).unwrap().to_vec(), [0.0]);
    assert_eq!(arange(0.0, 1e-300, -1e300).unwrap().len(), 0);

    let singles = Tensor::linspace_on(f32::MIN, f32::MAX, 3, &device()).unwrap();
    assert_eq!(singles.to_vec(), [f32::MIN, 0.0, f32::MAX]);
    let halves = Tensor::arange_on(f16::MIN, f16::MAX, f16::MAX, &device()).unwrap();
    assert_eq!(halves.to_vec(), [f16::MIN, f16::ZERO]);
    let integers = Tensor::arange_on(i64::MIN, i64::MAX, i64::MAX, &device()).unwrap();
    assert_eq!(integers.to_vec(), [i64::MIN, -1, i64::MAX - 1]);
}
