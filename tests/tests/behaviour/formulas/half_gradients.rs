//! The gradient of a half adds up in `f32`, however its terms arrive, and is rounded once.

use super::*;

const CALLS: usize = 600;

/// `loss` is called many times on one leaf, and must have this slope by its first element.
#[track_caller]
fn check<T: Float>(slope: f64, loss: impl Fn(&Tensor<T>, usize) -> Tensor<f32, ()>) {
    let w = on(Tensor::full([8, 2], T::from_f64(1.0)).into_any_shape()).with_grad();
    (1..CALLS).fold(loss(&w, 0), |total, call| total + loss(&w, call)).backward();
    let gradient = w.grad().unwrap();
    assert_eq!(gradient.at([0, 0]), T::from_f64(slope), "{gradient:?}");
}

fn many_uses<T: Float>() {
    let calls = CALLS as f64;
    check::<T>(calls * 5.0, |w, _| tensor_fn!(sum(w as f32) * 5.0));
    check::<T>(calls * 5.0, |w, _| tensor_fn!(w[0, 0] as f32 * 5.0));
    check::<T>(calls * 5.0, |w, _| w.t().slice(0).cast::<f32>().sum() * 5.0);
    // Terms that were each rounded would cancel to nothing.
    let slope = |call: usize| if call.is_multiple_of(2) { 4097.0f32 } else { -4096.0 };
    check::<T>(calls / 2.0, |w, call| tensor_fn!(sum(w as f32) * { slope(call) }));
    check::<T>(calls / 2.0, |w, call| tensor_fn!(w[0, 0] as f32 * { slope(call) }));
    check::<T>(calls / 2.0, |w, call| w.reshape([16]).cast::<f32>().sum() * slope(call));
}

#[test]
fn many_uses_of_a_leaf() {
    many_uses::<bf16>();
    many_uses::<f16>();
}

#[test]
fn many_uses_of_a_result() {
    let w = on(Tensor::scalar(bf16::ONE)).with_grad();
    let doubled = tensor_fn!(w * 2.0);
    let zero = on(Tensor::scalar(0.0f32));
    (0..1000).fold(zero, |loss, _| tensor_fn!(loss + doubled as f32)).backward();
    assert_eq!(w.grad().unwrap().item().to_f32(), 2000.0);
}

#[test]
fn many_passes() {
    let mut w = on(Tensor::scalar(bf16::ZERO)).with_grad();
    (0..1000).for_each(|_| tensor_fn!(w as f32).backward());
    assert_eq!(w.grad().unwrap().item().to_f32(), 1000.0);
    tensor_fn::optim::Sgd::new(0.5).step(&mut [&mut w]);
    assert_eq!(w.item().to_f32(), -500.0);
}
