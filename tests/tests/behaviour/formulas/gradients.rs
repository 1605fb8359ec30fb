//! Gradients against finite differences, and at the points where other libraries went wrong.

use super::*;

/// Compares each operand's gradient of a weighted sum of the result with central differences.
#[track_caller]
fn check<const N: usize>(
    shapes: [&[usize]; N],
    formula: impl Fn([&Tensor<f64>; N]) -> Tensor<f64>,
) {
    let inputs: [Tensor<f64>; N] = std::array::from_fn(|at| noise(shapes[at], at + 1));
    let leaves = inputs.each_ref().map(Tensor::with_grad);
    let result = formula(leaves.each_ref());
    let weights = noise::<f64>(result.shape(), 9);
    result.backward_with(&weights);

    let weights = weights.to_vec();
    for (which, leaf) in leaves.iter().enumerate() {
        let loss = |at: usize, step: f64| {
            let mut values = inputs[which].to_vec();
            values[at] += step;
            let mut moved = inputs.clone();
            moved[which] = on(Tensor::from_vec(shapes[which], values).unwrap());
            formula(moved.each_ref()).to_vec().iter().zip(&weights).map(|(y, w)| y * w).sum::<f64>()
        };
        let gradient = leaf.grad().unwrap().to_vec();
        let sample = || (0..gradient.len()).step_by(gradient.len().div_ceil(12));
        let got: Vec<f64> = sample().map(|at| gradient[at]).collect();
        assert_close(&got, sample().map(|at| (loss(at, 1e-6) - loss(at, -1e-6)) / 2e-6), 1e-6);
    }
}

#[test]
fn every_float_reduction() {
    macro_rules! each {
        ($($reduction:ident)*) => {$(
            check([&[3, 4], &[4]], |[x, w]| {
                tensor_fn! {
                    let rows[i] = $reduction(|j| x[i, j] * w[j]);
                    let columns[j] = $reduction(|i| x[i, j]);
                    let all = $reduction(x + w);
                    y[i, j] = rows[i] + columns[j] * all;
                }
                y.into_any_shape()
            });
        )*};
    }
    each!(sum prod mean max min logsumexp);
}

#[test]
fn contractions_and_diagonals() {
    for [rows, depth, columns] in [[2, 3, 2], [18, 17, 19]] {
        check([&[2, rows, depth], &[columns, depth], &[columns, columns]], |[x, w, d]| {
            tensor_fn!(y[b, i, n] = tanh(sum(|k| sin(x[b, i, k]) * w[n, k])) * d[n, n]);
            y.into_any_shape()
        });
    }
}

#[test]
fn gathers_stencils_and_convolutions() {
    let ids = on(tensor![4i64, 0, 4, 2, 1, 1]);
    check([&[6, 2], &[3]], |[u, w]| {
        tensor_fn! {
            let edge[i, d] = u[i, d] * if i > 0 { u[i - 1, d] } else { u[ids[i], 0] };
            y[i in 0..2, d] = sum(|k| edge[2 * i + k, d] * w[k]) + u[ids[i], d];
        }
        y.into_any_shape()
    });
}

#[test]
fn updates_and_scatters() {
    let ids = on(tensor![4i64, 0, 4]);
    check([&[6], &[3]], |[u, w]| {
        let mut u = tensor_fn!(u * u);
        tensor_fn! {
            u[ids[b]] += w[b] * u[b + 2];
            *u[i in 1..4] = u[i - 1] * u[i + 1];
            u *= sum(w);
        }
        u
    });
}

#[test]
fn a_fused_norm_keeps_its_gradient() {
    check([&[3, 5], &[5]], |[x, gain]| {
        tensor_fn!(y[.., d] = x[.., d] * rsqrt(mean(|k| x[.., k].powi(2))) * gain[d]);
        y
    });
}

#[test]
fn both_sides_of_a_broadcast_get_their_sums() {
    let (a, b) = (noise::<f32>(&[2, 1], 1).with_grad(), noise::<f32>(&[1, 3], 2).with_grad());
    tensor_fn!(sum(a + b)).backward();
    assert_eq!(
        (a.grad().unwrap().to_vec(), b.grad().unwrap().to_vec()),
        (vec![3.0; 2], vec![2.0; 3])
    );
}

fn slopes(at: &[f32], loss: impl Fn(&Tensor<f32>) -> Tensor<f32, shape![]>) -> Vec<f32> {
    let x = on(Tensor::from_vec([at.len()], at.to_vec()).unwrap()).with_grad();
    loss(&x).backward();
    x.grad().unwrap().to_vec()
}

#[test]
fn awkward_points_have_the_stated_slopes() {
    let b = [0.0f32, 2.0];
    assert_eq!(
        slopes(&[1.0, 1.0], |a| tensor_fn!(sum(if b != 0.0 { a / b } else { 0.0 }))),
        [0.0, 0.5]
    );
    assert_eq!(slopes(&[0.0, 2.0], |x| tensor_fn!(sum(safe_div(x + 1.0, x)))), [0.0, -0.25]);
    assert_eq!(slopes(&[100.0], |x| tensor_fn!(sum(softplus(x)))), [1.0]);
    assert!(slopes(&[-90.0], |x| tensor_fn!(sum(sigmoid(x))))[0].abs() < 1e-38);
    assert_eq!(slopes(&[0.0, 1.0], |x| tensor_fn!(sum(pow(x, 0.0)))), [0.0, 0.0]);
    assert_eq!(slopes(&[2.0, 0.0, 3.0], |x| tensor_fn!(prod(x))), [0.0, 6.0, 0.0]);
    assert_eq!(slopes(&[f32::NEG_INFINITY; 2], |x| tensor_fn!(logsumexp(x))), [0.0, 0.0]);
    assert_eq!(slopes(&[3.0, 1.0, 3.0], |x| tensor_fn!(max(x))), [0.5, 0.0, 0.5]);
    let kinks = |x: &Tensor<f32>| tensor_fn!(sum(relu(x) + abs(x) + 8.0 * clamp(x, 0.0, 1.0)));
    assert_eq!(slopes(&[0.0, 1.0, 2.0], kinks), [8.0, 10.0, 2.0]);
}

#[test]
fn a_branch_not_taken_hides_nan_in_temporaries_and_products() {
    let through_temporary = |x: &Tensor<f32>| {
        tensor_fn! {
            let root[i] = sqrt(x[i]);
            sum(|i| if x[len(i) - 1 - i] > 0.0 { root[len(i) - 1 - i] } else { 0.0 * x[i] })
        }
    };
    assert_eq!(slopes(&[-1.0, 4.0, 0.0], through_temporary), [0.0, 0.25, 0.0]);

    let x = on(Tensor::from_fn([20, 20], |at| if at < 20 { f32::NAN } else { 1.0 }));
    let w = noise::<f32>(&[20, 20], 1).with_grad();
    tensor_fn!(sum(|b, n| if b > 0 { sum(|k| x[b, k] * w[k, n]) } else { 0.0 })).backward();
    assert_eq!(w.grad().unwrap().to_vec(), [19.0; 400]);
}

#[test]
fn an_unused_output_adds_nothing() {
    let loss = |x: &Tensor<f32>| tensor_fn!((sum(x * 2.0), sqrt(x))).0;
    assert_eq!(slopes(&[-1.0, 0.0], loss), [2.0, 2.0]);
}

#[test]
fn a_gradient_crosses_casts_in_each_operands_dtype() {
    let x = on(tensor![bf16::from_f32(3.0)]).with_grad();
    tensor_fn!(sum(x as f64 * x as f64 + x as i32 as f64)).backward();
    assert_eq!(x.grad().unwrap().to_vec(), [bf16::from_f32(6.0)]);
}

#[test]
fn all_pairs_and_stretched_gradients_are_never_stored() {
    let x = noise::<f32>(&[300, 3], 1).with_grad();
    let y = noise::<f32>(&[400, 3], 2).with_grad();
    let ((), report) = explain(|| {
        tensor_fn!(near[i] = sum(|j| exp(-sum(|k| (x[i, k] - y[j, k]).powi(2)))));
        near.backward_with(&near.ones_like());
    });
    assert!(report.temporary_bytes() < 300 * 400, "{report}");

    let (x, bias) = (noise::<f32>(&[300, 400], 1), noise::<f32>(&[400], 2).with_grad());
    let ((), report) = explain(|| tensor_fn!(sum(gelu(x + bias))).backward());
    assert!(report.temporary_bytes() < 300 * 400, "{report}");
    assert_eq!(report.kernels().len(), 2, "only the wanted gradient is computed: {report}");
}

#[test]
fn a_bias_sums_the_gradient_that_its_input_has_stored() {
    let (x, bias) = (noise::<f32>(&[40, 40], 1).with_grad(), noise::<f32>(&[40], 2).with_grad());
    let w = noise::<f32>(&[40, 40], 3);
    let loss = tensor_fn!(sum(tanh(x + bias) * w));
    let ((), report) = explain(|| loss.backward());
    assert_eq!(report.to_string().matches("tanh").count(), 1, "{report}");
    let slopes = wide(&x.grad().unwrap());
    let column = |d: usize| slopes[d..].iter().step_by(40).sum();
    assert_close(&wide(&bias.grad().unwrap()), (0..40).map(column), 1e-5);
}

#[test]
fn a_shifted_read_of_a_single_row_leaves_the_tape_whole() {
    let x = on(tensor![[1.0f32, 2.0, 3.0]]).with_grad();
    tensor_fn! {
        let s[i] = sum(|k| x[i, k]);
        y[i] = (if i > 0 { s[i - 1] } else { 0.0 }) + s[i] * s[i];
    }
    y.sum().backward();
    assert_eq!(x.grad().unwrap().to_vec(), [12.0; 3]);
}

#[test]
fn the_nearest_point_is_found_again_in_the_backward_pass() {
    let scattered = |rows: usize, d: usize, salt: f32| {
        on(Tensor::from_fn([rows, d], |at| (at as f32 * 12.9898 + salt).sin() * 437.5 % 1.0))
    };
    for (n, m, d) in [(90, 70, 3), (90, 70, 9), (90, 70, 16), (90, 70, 40), (2, 3000, 24)] {
        let (x, y) = (scattered(n, d, 0.1).with_grad(), scattered(m, d, 0.7).with_grad());
        tensor_fn!(nearest[i] = argmin(|j| sum(|k| (x[i, k] - y[j, k]).powi(2))));
        tensor_fn!(sum(|i| min(|j| sum(|k| (x[i, k] - y[j, k]).powi(2))))).backward();

        let (xs, ys) = (wide(&x), wide(&y));
        let (mut dx, mut dy) = (vec![0.0; n * d], vec![0.0; m * d]);
        for i in 0..n {
            let gap = |j: usize, k: usize| xs[i * d + k] - ys[j * d + k];
            let distance = |j: usize| (0..d).map(|k| gap(j, k).powi(2)).sum::<f64>();
            let j = (0..m).min_by(|&a, &b| distance(a).total_cmp(&distance(b))).unwrap();
            assert_eq!(nearest.at([i]), j as i64);
            for k in 0..d {
                dx[i * d + k] += 2.0 * gap(j, k);
                dy[j * d + k] -= 2.0 * gap(j, k);
            }
        }
        assert_close(&wide(&x.grad().unwrap()), dx, 1e-5);
        assert_close(&wide(&y.grad().unwrap()), dy, 1e-5);
    }
}

#[test]
fn a_result_whose_every_slope_is_zero_has_a_gradient() {
    let x = on(tensor![1.5f32]).with_grad();
    tensor_fn!(sum(floor(x))).backward();
    assert_eq!(x.grad().unwrap().to_vec(), [0.0]);
}

#[test]
fn a_sum_that_is_written_out() {
    check([&[5, 4], &[6, 4]], |[x, y]| {
        tensor_fn!(out[i] = sum(|j| sin(sum(|k in 1..4| x[i, k] * y[j, k - 1] * k as f64))));
        out.into_any_shape()
    });
    let (x, y) = (on(tensor![[1, 2, 3], [4, 5, 6]]), on(tensor![[1, 10], [100, 1000]]));
    tensor_fn!(out[i, j] = sum(|k in 1..3| x[i, k] * y[j, 2 - k] + k as i32));
    assert_eq!(out.to_vec(), [26, 2303, 59, 5603]);
}
