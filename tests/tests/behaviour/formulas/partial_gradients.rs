//! Gradients of calls that touch a few rows of a tensor, against finite differences.

use super::*;

const ROWS: usize = 16;
type Matrix = Tensor<f64>;

/// Holds the gradients of a loss of a matrix and of a row against finite differences.
#[track_caller]
fn check(loss: impl Fn(&Matrix, &Matrix) -> Tensor<f64, ()>) {
    let inputs = [noise::<f64>(&[ROWS, 3], 1), noise::<f64>(&[3], 2)];
    let leaves = inputs.each_ref().map(Tensor::with_grad);
    loss(&leaves[0], &leaves[1]).backward();
    for (which, leaf) in leaves.iter().enumerate() {
        assert_eq!(leaf, &inputs[which], "a leaf is left as it was");
        let gradient = leaf.grad().unwrap();
        assert_eq!((gradient.shape(), gradient.device()), (leaf.shape(), device()));
        // A slope along a random direction depends on every element of the gradient.
        for salt in 3..5 {
            let direction = noise::<f64>(leaf.shape(), salt);
            let moved = |by: f64| {
                let mut moved = inputs.clone();
                moved[which] = &moved[which] + &direction * by;
                loss(&moved[0], &moved[1]).item()
            };
            let slope = (&gradient * &direction).sum().item();
            assert_close(&[slope], [(moved(1e-6) - moved(-1e-6)) / 2e-6], 1e-6);
        }
    }
}

fn over_rows(term: impl Fn(usize) -> Tensor<f64, ()>) -> Tensor<f64, ()> {
    (1..ROWS).map(&term).fold(term(0), |total, term| total + term)
}

#[test]
fn rows_that_are_read_one_by_one() {
    check(|x, w| over_rows(|t| tensor_fn!(sum(|d| x[{ t }, d].powi(2) * w[d]))));
    check(|x, w| {
        over_rows(|t| tensor_fn!(sum(|d| x[{ t }, d] * x[0, d] * x[{ ROWS - 1 - t }, d] * w[d])))
    });
    check(|x, w| {
        over_rows(|t| tensor_fn!(sum(|d| (x[{ t }, 2] - x[{ t / 2 }, 0]) * x[{ t }, 0] * w[d])))
    });
    check(|x, w| over_rows(|t| tensor_fn!(max(|d| x[{ t }, d] * w[d]))));
}

#[test]
fn rows_at_the_edge_of_a_branch() {
    check(|x, w| {
        over_rows(|t| {
            let t = t as i64;
            tensor_fn!(sum(|k in -1..2, d| {
                if t + k >= 0 && t + k < 16 { x[{ t } + k, d].powi(2) * w[d] * (k + 2) as f64 } else { 0.0 }
            }))
        })
    });
    check(|x, w| tensor_fn!(sum(|i in 0..2, d| x[15 - i, d] * x[i + 3, 2 - d] * w[d])));
}

#[test]
fn rows_that_a_written_out_sum_skips_between() {
    check(|x, w| {
        tensor_fn!(tall[i in 0..160] = x[i / 10, i % 3]);
        tensor_fn!(sum(|i in 0..2| sum(|p in 0..3| tall[20 * p + i]).powi(2) * w[i]))
    });
}

#[test]
fn a_row_that_a_reduction_chooses_for_an_update() {
    check(|x, w| {
        let (mut a, score) = (x * 2.0, noise::<f64>(&[ROWS], 7));
        tensor_fn!(*a[i, d] = a[i, d] - a[argmax(|r| score[r]), d]);
        tensor_fn!(sum(|i, d| a[i, d].powi(2) * w[d]))
    });
}

#[test]
fn rows_of_views() {
    check(|x, w| over_rows(|t| (x.slice(t).powi(2) * w).sum()));
    check(|x, w| over_rows(|t| (x.t().slice((.., t)).sin() * w).sum()));
    check(|x, w| over_rows(|t| (x.reshape([-1]).slice(3 * t..3 * t + 3).sin() * w).sum()));
    check(|x, w| over_rows(|t| (x.t().reshape([ROWS, 3]).slice(t).sin() * w).sum()));
    check(|x, w| (x.slice(Step(.., -1)).slice(Step(1.., 5)).sin() * w).sum() + x.sin().sum());
    check(|x, w| {
        over_rows(|t| {
            let columns = x.t();
            tensor_fn!(sum(|d| columns[d, { t }].powi(2) * w[d]))
        })
    });
}

#[test]
fn rows_that_are_written_one_by_one() {
    let loss = |y: &Matrix| tensor_fn!(sum(|i, d| sin(y[i, d] + i as f64)));
    check(|x, w| {
        let mut y = x.zeros_like();
        for t in 0..ROWS {
            tensor_fn!(*y[{ t }, d] = x[{ t }, d].powi(2) * w[d]);
        }
        loss(&y)
    });
    check(|x, w| {
        let mut y = x * 1.0;
        for t in 0..ROWS {
            tensor_fn!(y[{ t / 2 }, d] += x[{ t }, d] * w[d]);
            tensor_fn!(*y[{ t }, 1] = 0.5);
        }
        loss(&y)
    });
    check(|x, w| {
        let mut y = x * 1.0;
        for t in 0..ROWS {
            let mut row = y.slice_mut(t);
            tensor_fn!(*row = row * row * w);
        }
        loss(&y)
    });
}

#[test]
fn recurrences_over_rows() {
    check(|x, w| {
        let mut h = x * 1.0;
        for t in 1..ROWS {
            tensor_fn!(*h[{ t }, d] = sin(h[{ t - 1 }, d] * w[d]) + h[0, d] * h[{ t }, d]);
        }
        h.sin().sum()
    });
    check(|x, w| {
        let (mut h, mut total) = (x * 1.0, w.sum());
        for t in 1..ROWS {
            tensor_fn!(row[d] = h[{ t - 1 }, d] * w[d]);
            let other = h.slice(t).sin();
            tensor_fn! {
                h[{ t }, d] *= row[d];
                h[{ t - 1 }, d] += h[{ t }, d] * other[d];
                *total = total + sum(|d| h[{ t - 1 }, d].powi(2));
            }
        }
        h.sin().sum() + total
    });
}

#[test]
fn a_seed_and_an_earlier_value_outlive_a_patch() {
    let x = noise::<f64>(&[ROWS, 3], 1).with_grad();
    let mut y = &x * 2.0;
    let before = y.clone();
    tensor_fn!(*y[3, d] = 0.0);
    let seed = y.ones_like();
    y.backward_with(&seed);
    assert_eq!((seed, before), (y.ones_like(), &x * 2.0));
    let want = (0..ROWS * 3).map(|at| if at / 3 == 3 { 0.0 } else { 2.0 });
    assert_close(&x.grad().unwrap().to_vec(), want, 0.0);
}

#[test]
fn a_padded_operand_gets_a_gradient_of_its_own_size() {
    let padded_loss = |x: &Matrix, w: &Matrix| {
        let (x, w) = (x.padded_to([900, 5]).unwrap(), w.padded_to([2, 5]).unwrap());
        tensor_fn! {
            sum(|i in 0..899, d, k| sin(x[i, d] + 2.0 * x[i + 1, d] + w[k, d] + k as f64) / 1e3)
                + sum(|i, d| x[i, d] * x[i, d])
        }
    };
    check(padded_loss);
    let (x, w) = (noise::<f64>(&[ROWS, 3], 1).with_grad(), noise::<f64>(&[3], 2).with_grad());
    let loss = padded_loss(&x, &w);
    let ((), report) = explain(|| loss.backward());
    assert!(report.peak_device_bytes().max(report.temporary_bytes()) < 900 * 5 * 8, "{report}");
}
