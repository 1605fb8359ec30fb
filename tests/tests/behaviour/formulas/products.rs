//! Matrix products, with whatever computes their factors and uses their results.

use super::*;

fn plain(a: &[f64], b: &[f64], [rows, columns, depth]: [usize; 3]) -> Vec<f64> {
    each([rows, columns], |[i, j]| total(depth, |k| a[i * depth + k] * b[k * columns + j]))
}

/// The same matrix, as it is and stored transposed.
fn layouts<T: Element>(x: Tensor<T>) -> [Tensor<T>; 2] {
    let columns =
        Tensor::from_vec([x.shape()[1], x.shape()[0]].as_slice(), x.t().to_vec()).unwrap();
    [on(columns).t(), x]
}

const SIZES: [[usize; 3]; 8] = [
    [2, 70, 33],
    [7, 17, 8],
    [13, 65, 50],
    [83, 9, 401],
    [67, 275, 18],
    [16, 16, 2500],
    [130, 3, 64],
    [9, 48, 1],
];

#[test]
fn every_size_and_layout_agrees_with_a_loop() {
    for size @ [rows, columns, depth] in SIZES {
        let (a, b) = (noise::<f32>(&[rows, depth], 1), noise::<f32>(&[depth, columns], 2));
        let want = plain(&wide(&a), &wide(&b), size);
        for (a, b) in layouts(a).iter().flat_map(|a| layouts(b.clone()).map(|b| (a, b))) {
            assert_close(&wide(&a.matmul(&b)), want.clone(), 3e-5);
            let (a, b) = (tensor_fn!(a as f64), tensor_fn!(b as f64));
            assert_close(&a.matmul(&b).to_vec(), want.clone(), 1e-13);
        }
    }
}

#[test]
fn halves_add_up_in_f32_and_bytes_exactly() {
    for size @ [rows, columns, depth] in SIZES {
        let (a, b) = (noise::<f32>(&[rows, depth], 1), noise::<f32>(&[depth, columns], 2));
        let (x, y) = (tensor_fn!(a as bf16), tensor_fn!(b as bf16));
        let want = plain(&tensor_fn!(x as f64).to_vec(), &tensor_fn!(y as f64).to_vec(), size);
        for (x, y) in layouts(x).into_iter().zip(layouts(y)) {
            tensor_fn!(c[i, j] = sum(|k| x[i, k] * y[k, j]) as f64);
            assert_close(&c.to_vec(), want.clone(), 3e-5);
        }
        let (x, y) = (tensor_fn!((a * 129.0) as i8), tensor_fn!((b * 129.0 + 128.0) as u8));
        let want = plain(&tensor_fn!(x as f64).to_vec(), &tensor_fn!(y as f64).to_vec(), size);
        for (x, y) in layouts(x).into_iter().zip(layouts(y)) {
            tensor_fn!(c[i, j] = sum(|k| x[i, k] as i32 * y[k, j] as i32) as f64);
            assert_eq!(c.to_vec(), want);
        }
    }
    let least = on(Tensor::<i8>::full([16, 140_000], i8::MIN));
    assert_eq!(least.matmul(&least.t()).to_vec(), [128 * 128 * 140_000; 256]);
    let wraps = on(Tensor::<i8>::full([16, 16], 20));
    tensor_fn!(c[i, j] = sum(|k| wraps[i, k] * wraps[k, j]));
    assert_eq!(c.to_vec(), [-112 * 16; 256]);
}

#[test]
fn factors_and_results_take_any_formula() {
    whole_and_chunked(|| {
        let (x, w, bias) =
            (noise::<f32>(&[70, 90], 1), noise::<f32>(&[50, 90], 2), noise::<f32>(&[50], 3));
        let (packed, ids) = (tensor_fn!((w * 100.0) as i8), vector(&[5, 0, 69, 5, 7, 8, 33, 2, 1]));
        let (x_, w_, bias_) = (wide(&x), wide(&tensor_fn!(packed as f32)), wide(&bias));
        tensor_fn! {
            let level[b] = mean(|k| x[ids[b], k]);
            y[b, o] = relu(sum(|k| tanh(x[ids[b], k] - level[b]) * (packed[o, k] as f32 * 0.01)) + bias[o]);
        }
        let want = each([9, 50], |[b, o]| {
            let row = &x_[ids.at([b]) as usize * 90..][..90];
            let level = row.iter().sum::<f64>() / 90.0;
            (total(90, |k| (row[k] - level).tanh() * w_[o * 90 + k] * 0.01) + bias_[o]).max(0.0)
        });
        assert_close(&wide(&y), want, 1e-5);
    });
    assert_gradient([&[20, 24], &[18, 24], &[18]], |[x, w, bias]| {
        tensor_fn!(y[b, o] = tanh(sum(|k| sin(x[b, k]) * (w[o, k] * w[o, k]) / bias[o].exp()) + bias[o]));
        y.into_any_shape()
    });
}

#[test]
fn a_product_may_replace_its_factor_or_meet_its_transpose() {
    let (mut a, b) = (noise::<f64>(&[70, 70], 1), noise::<f64>(&[70, 70], 2));
    let (old, ab) = (a.to_vec(), plain(&a.to_vec(), &b.to_vec(), [70; 3]));
    tensor_fn! {
        let c[i, j] = a[i, k] * b[k, j];
        both[i, j] = c[i, j] - 2.0 * c[j, i];
    }
    assert_close(
        &both.to_vec(),
        each([70, 70], |[i, j]| ab[i * 70 + j] - 2.0 * ab[j * 70 + i]),
        1e-13,
    );
    tensor_fn!(*a[i, j] += sum(|k| a[i, k] * b[k, j]));
    assert_close(&a.to_vec(), old.iter().zip(&ab).map(|(old, ab)| old + ab), 1e-13);
}

#[test]
fn triangles_and_sums_of_products() {
    whole_and_chunked(|| {
        let (a, b) = (noise::<f64>(&[75, 75], 1), noise::<f64>(&[75, 75], 2));
        tensor_fn!(above[i, j] = sum(|k| if k > i { a[i, k] * b[k, j] } else { 0.0 }));
        tensor_fn!(band[i, j] = sum(|k| if abs(k - j) > 9 { 0.0 } else { a[i, k] * b[k, j] }));
        tensor_fn!(between[i, j] = sum(|k in j..=i| a[i, k] * b[k, j]));
        tensor_fn!(lower[i, j] = if j <= i { sum(|k| a[i, k] * b[j, k] - b[i, k] * a[j, k]) } else { 7.0 });
        let (a, b) = (a.to_vec(), b.to_vec());
        let masked = |holds: fn(usize, usize, usize) -> bool| {
            each([75, 75], |[i, j]| {
                total(75, |k| if holds(i, j, k) { a[i * 75 + k] * b[k * 75 + j] } else { 0.0 })
            })
        };
        assert_close(&above.to_vec(), masked(|i, _, k| k > i), 1e-13);
        assert_close(&band.to_vec(), masked(|_, j, k| k.abs_diff(j) <= 9), 1e-13);
        assert_close(&between.to_vec(), masked(|i, j, k| (j..=i).contains(&k)), 1e-13);
        let crossed = |i: usize, j: usize| total(75, |k| a[i * 75 + k] * b[j * 75 + k]);
        assert_close(
            &lower.to_vec(),
            each([75, 75], |[i, j]| if j <= i { crossed(i, j) - crossed(j, i) } else { 7.0 }),
            1e-13,
        );
    });
    assert_gradient([&[24, 24], &[24, 24]], |[a, b]| {
        tensor_fn!(c[i, j] = sum(|k in i..| sin(a[i, k]) * b[k, j]) + sum(|k| a[i, k] * b[j, k] + b[i, k] * a[j, k]));
        c.into_any_shape()
    });
}

#[test]
fn a_zero_meets_an_infinity_unless_a_mask_keeps_them_apart() {
    let a = on(Tensor::from_fn([40, 64], |at| f32::from(at % 64 >= 32)));
    let b = on(Tensor::from_fn([64, 40], |at| if at == 3 * 40 + 5 { f32::INFINITY } else { 1.0 }));
    let nans = |c: Vec<f32>| -> Vec<usize> {
        assert!(c.iter().all(|&it| it.is_nan() || it == 32.0), "{c:?}");
        (0..c.len()).filter(|&at| c[at].is_nan()).collect()
    };
    assert!(nans(a.matmul(&b).to_vec()).into_iter().eq((0..40).map(|i| i * 40 + 5)));
    assert!(nans(b.t().matmul(&a.t()).to_vec()).into_iter().eq(200..240));
    tensor_fn!(c[i, j] = sum(|k| if k != i % 8 { a[i, k] * b[k, j] } else { 0.0 }));
    assert!(nans(c.to_vec()).into_iter().eq((0..40).filter(|i| i % 8 != 3).map(|i| i * 40 + 5)));
}

#[test]
fn a_diagonal_of_scaled_pairs_has_their_value() {
    let (x, temperature) = (noise::<f64>(&[90, 16], 1), 0.5);
    tensor_fn! {
        let s[i, j] = sum(|k| x[i, k] * x[j, k] / temperature);
        loss[i] = logsumexp(|j| s[i, j]) - s[i, i];
    }
    let x = x.to_vec();
    let s = |i: usize, j: usize| total(16, |k| x[i * 16 + k] * x[j * 16 + k] / temperature);
    assert_close(
        &loss.to_vec(),
        each([90], |[i]| total(90, |j| s(i, j).exp()).ln() - s(i, i)),
        1e-13,
    );
}

#[test]
fn the_gate_of_a_product_may_be_an_output_too() {
    let [a, b, x] = [1, 2, 3].map(|salt| noise::<f64>(&[64, 64], salt));
    tensor_fn! {
        let p[i, j] = sum(|k| a[i, k] * b[k, j]);
        gate[i, j] = sigmoid(x[i, j]);
        y[i, j] = if gate[i, j] > 0.5 { p[i, j] } else { 0.0 };
    }
    let all = plain(&a.to_vec(), &b.to_vec(), [64; 3]).into_iter().zip(gate.to_vec());
    assert_close(&y.to_vec(), all.map(|(p, gate)| if gate > 0.5 { p } else { 0.0 }), 1e-13);
}

#[test]
fn a_product_may_be_its_own_transpose_or_that_of_another() {
    // A GPU has no such shortcut, and the simulated one is slow.
    let sizes =
        if Device::best() == Device::cpu() { [(201, 200), (192, 2500)] } else { [(17, 20); 2] };
    for (side, depth) in sizes {
        let (a, b) = (noise::<f64>(&[side, depth], 1), noise::<f64>(&[side, depth], 2));
        let (a_, b_) = (a.to_vec(), b.to_vec());
        let dot = |x: &[f64], y: &[f64], [i, j]: [usize; 2]| {
            total(depth, |k| x[i * depth + k] * y[j * depth + k])
        };
        let mut c = noise::<f64>(&[side, side], 3);
        let old = c.to_vec();
        tensor_fn!(*c[i, j] = 2.0 * sum(|k| a[i, k] * a[j, k]) + c[i, j]);
        assert_close(
            &c.to_vec(),
            each([side; 2], |at| 2.0 * dot(&a_, &a_, at) + old[at[0] * side + at[1]]),
            1e-11,
        );
        tensor_fn!(c[i, j] = sum(|k| a[i, k] * b[j, k] - b[i, k] * a[j, k]));
        assert_close(
            &c.to_vec(),
            each([side; 2], |at| dot(&a_, &b_, at) - dot(&b_, &a_, at)),
            1e-11,
        );
        // Not quite its own transpose.
        tensor_fn!(c[i, j] = sum(|k| (a[i, k] + b[i, 0]) * (a[j, k] + b[j, 1])));
        let shifted = |by| each([side, depth], |[i, k]| a_[i * depth + k] + b_[i * depth + by]);
        let (left, right) = (shifted(0), shifted(1));
        assert_close(&c.to_vec(), each([side; 2], |at| dot(&left, &right, at)), 1e-10);
    }
}

#[test]
fn a_few_rows_by_weights_that_are_converted() {
    fn check<W: Element>(weight: impl Fn(i8) -> W) {
        let whole = |at: usize| ((at * 7919 % 255) as i32 - 127) as i8;
        for [rows, depth, columns] in [[1, 700, 45], [2, 3000, 9], [3, 20, 33]] {
            let x = noise::<f32>(&[rows, depth], 1);
            let (w, terms) =
                (on(Tensor::from_fn([columns, depth], |at| weight(whole(at)))), wide(&x));
            let want = each([rows, columns], |[i, j]| {
                (0..depth).map(|k| terms[i * depth + k] * f64::from(whole(j * depth + k))).sum()
            });
            for w in [w.t().contiguous().t(), w] {
                tensor_fn!(y[i, j] = sum(|k| x[i, k] * w[j, k] as f32));
                assert_close(&wide(&y), want.iter().copied(), 1e-3);
            }
        }
    }
    check(|it| it);
    check(f32::from);
    check(|it| bf16::from_f32(it.into()));
}

#[test]
fn the_place_of_each_rows_least_product_is_found() {
    let (rows, others, depth) = (3, 10, 223);
    let (a, b) = (noise::<f32>(&[rows, depth], 1), noise::<f32>(&[others, depth], 2));
    tensor_fn!(least[i] = argmin(|j| sum(|k| a[i, k] * b[j, k])));
    let (a, b) = (wide(&a), wide(&b));
    let dot = |i, j| (0..depth).map(|k| a[i * depth + k] * b[j * depth + k]).sum::<f64>();
    let want =
        |i| (0..others).min_by(|&p, &q| f64::total_cmp(&dot(i, p), &dot(i, q))).unwrap() as i64;
    assert_eq!(least.to_vec(), Vec::from_iter((0..rows).map(want)));
}
