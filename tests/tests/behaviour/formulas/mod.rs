//! The formula language, against plain loops.

mod borders;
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
mod partial_gradients;
mod positions;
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

/// Repeatable values in -1..1, different for each salt.
fn noise<T: Float>(shape: &[usize], salt: usize) -> Tensor<T> {
    let value = |at: usize| ((at * 7919 + salt * 104_729) % 2003) as f64 / 1001.5 - 0.9997;
    on(Tensor::from_fn(shape, |at| T::from_f64(value(at))))
}

fn wide<S: Shape>(tensor: &Tensor<f32, S>) -> Vec<f64> {
    tensor.to_vec().into_iter().map(f64::from).collect()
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
