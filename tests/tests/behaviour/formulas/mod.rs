//! The formula language, against plain loops.

mod attention;
mod borders;
mod checkpoints;
mod convolution;
mod derivatives;
mod draws;
mod elementwise;
mod explain;
mod extremes;
mod folds;
mod functions;
mod gradients;
mod half_gradients;
mod indices;
mod limits;
mod optimisers;
mod order;
mod partial_gradients;
mod pivots;
mod positions;
mod products;
mod ranges;
mod recurrences;
mod repeats;
mod reports;
mod statistics;
mod steps;
mod tape;
mod updates;

use std::fmt::Debug;
use tensor_fn::prelude::*;
use tensor_fn::{ErrorKind, Result};
use tensor_fn_tests::device;

/// The tensor, on the test device.
fn on<T: Element, S: Shape>(tensor: Tensor<T, S>) -> Tensor<T, S> {
    tensor.to(&device()).unwrap()
}

fn vector<T: Element>(values: &[T]) -> Tensor<T> {
    on(Tensor::from_fn([values.len()].as_slice(), |at| values[at]))
}

/// Repeatable values in -1..1, different for each salt.
fn noise<T: Float>(shape: &[usize], salt: usize) -> Tensor<T> {
    let value = |at: usize| ((at * 7919 + salt * 104_729) % 2003) as f64 / 1001.5 - 0.9997;
    on(Tensor::from_fn(shape, |at| T::from_f64(value(at))))
}

fn wide<T: Float + Into<f64>, S: Shape>(tensor: &Tensor<T, S>) -> Vec<f64> {
    tensor.to_vec().into_iter().map(T::into).collect()
}

/// A value for each point of a shape, in row-major order.
fn each<const N: usize>(shape: [usize; N], value: impl Fn([usize; N]) -> f64) -> Vec<f64> {
    let point = |at: usize| {
        std::array::from_fn(|axis| at / shape[axis + 1..].iter().product::<usize>() % shape[axis])
    };
    (0..shape.iter().product()).map(|at| value(point(at))).collect()
}

fn total(len: usize, term: impl Fn(usize) -> f64) -> f64 {
    (0..len).map(term).sum()
}

#[track_caller]
fn assert_close(got: &[f64], want: impl IntoIterator<Item = f64>, tolerance: f64) {
    let want: Vec<f64> = want.into_iter().collect();
    assert_eq!(got.len(), want.len());
    for (at, (got, want)) in got.iter().zip(want).enumerate() {
        let is_close = (got - want).abs() <= tolerance * want.abs().max(1.0);
        assert!(is_close, "element {at}: got {got}, want {want}");
    }
}

#[track_caller]
fn assert_refused<T: Debug>(result: Result<T>, kind: ErrorKind, parts: &[&str]) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    for part in parts {
        assert!(error.to_string().contains(part), "no {part:?} in: {error}");
    }
}

/// Runs a test whole, and then in chunks of a few kilobytes.
fn whole_and_chunked(test: impl Fn()) {
    test();
    Executor::new(&device()).memory_budget(48 << 10).install(&test);
}

/// Compares the tape's gradient of a weighted sum of `formula` with central differences.
#[track_caller]
fn assert_gradient<const N: usize>(
    shapes: [&[usize]; N],
    formula: impl Fn(&[Tensor<f64>; N]) -> Tensor<f64>,
) {
    let at = |salt: usize| -> [Tensor<f64>; N] {
        std::array::from_fn(|nth| noise(shapes[nth], salt + 3 * nth))
    };
    let loss = |inputs: &[Tensor<f64>; N]| {
        let y = formula(inputs);
        tensor_fn!(sum(y * { noise::<f64>(y.shape(), 40) }))
    };
    let inputs = at(1).map(|input| input.with_grad());
    loss(&inputs).backward();
    for (nth, direction) in at(20).iter().enumerate() {
        let moved = |by: f64| {
            let mut inputs = at(1);
            tensor_fn!({ inputs[nth] } += by * direction);
            loss(&inputs).item()
        };
        let slope = tensor_fn!(sum({ inputs[nth].grad().unwrap() } * direction)).item();
        assert_close(&[slope], [(moved(1e-7) - moved(-1e-7)) / 2e-7], 2e-6);
    }
}
