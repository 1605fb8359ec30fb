//! What the two ways of writing ndarray share.

use std::cell::RefCell;
use std::f32::consts::FRAC_1_SQRT_2;

use bench_harness::{Bench, Case, Result};
use ndarray::{Array, Array1, ArrayView, ArrayView1, Dimension};

const GELU_SCALE: f32 = 0.797_884_6;
const GELU_CUBIC: f32 = 0.044715;

/// The `(1 + tanh(u)) / 2` of the tanh-form GELU, by `exp`, which is much faster than `tanh`.
#[inline]
pub fn gelu_gate(z: f32) -> f32 {
    1.0 / (1.0 + (z * (-2.0 * GELU_SCALE - 2.0 * GELU_SCALE * GELU_CUBIC * z * z)).exp())
}

/// The GELU's derivative, given its gate.
#[inline]
pub fn gelu_slope(z: f32, gate: f32) -> f32 {
    gate * (1.0 + z * (1.0 - gate) * (2.0 * GELU_SCALE + 6.0 * GELU_SCALE * GELU_CUBIC * z * z))
}

/// The standard normal distribution function.
#[inline]
pub fn normal_cdf(d: f32) -> f32 {
    0.5 + 0.5 * libm::erff(d * FRAC_1_SQRT_2)
}

/// Borrows input `k`.
pub fn input<D: Dimension>(case: &Case, k: usize) -> ArrayView<'_, f32, D> {
    let view = ArrayView::from_shape(&case.inputs[k].shape[..], &case.inputs[k].data);
    view.and_then(ArrayView::into_dimensionality).expect("the input has the workload's rank")
}

/// The elements of a result.
pub fn elements<T: Copy + Into<f32>, D: Dimension>(array: Array<T, D>) -> Vec<f32> {
    array.as_slice().expect("results are row-major").iter().map(|&x| x.into()).collect()
}

/// Times a call that has one result.
pub fn time<T: Copy + Into<f32>, D: Dimension>(
    bench: &Bench,
    variant: &str,
    call: impl FnMut() -> Array<T, D>,
) -> Result {
    bench.time(variant, call, |result| vec![elements(result)])
}

/// Times a `step` that updates Adam's parameter and moments in place, given the gradient.
pub fn time_adam(
    case: &Case,
    bench: &Bench,
    step: impl Fn(&mut [Array1<f32>; 3], ArrayView1<f32>),
) -> Result {
    let state = RefCell::new([0, 1, 2].map(|k| input(case, k).to_owned()));
    let gradient = input(case, 3);
    let read = |()| state.borrow().clone().map(elements).into();
    bench.time("plain", || step(&mut state.borrow_mut(), gradient), read)
}
