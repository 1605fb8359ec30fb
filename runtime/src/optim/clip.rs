//! Clipping gradients by their joint norm.

use super::state::together;
use super::{Parameter, no_leaf};
use crate::element::with_float;
use crate::error::or_panic;
use crate::io::Private;
use crate::storage::Array;
use crate::tensor::RawTensor;
use crate::{Device, Float, Result, Tensor, try_tensor_fn};
use std::collections::HashSet;
use std::sync::Arc;

type Scalar = Tensor<f32, ()>;

/// Scales the gradients by `limit / (norm + 1e-6)` if that is below 1, as PyTorch does. `norm` is the
/// Euclidean norm of them all together, and is the result.
///
/// Nothing waits for the device. A parameter with no gradient is skipped, and clones of one leaf
/// count once. If a gradient is not finite, neither is the norm, and the gradients are of no use.
#[doc = example!("let mut w = tensor![1.5f32, 2.0].with_grad();", "tensor_fn!(sum(w * w)).backward();",
    "assert_eq!(tensor_fn::optim::clip_grad_norm(&mut [&mut w], 2.5).item(), 5.0);",
    "assert!((w.grad().unwrap().at([1]) - 2.0).abs() < 1e-5);")]
/// # Panics
/// Where [`try_clip_grad_norm`] fails or panics.
#[track_caller]
pub fn clip_grad_norm(
    parameters: &mut [&mut dyn Parameter],
    limit: impl Into<f64>,
) -> Tensor<f32, ()> {
    or_panic(try_clip_grad_norm(parameters, limit))
}

/// As [`clip_grad_norm`]. If any parameter is no leaf, it fails and changes nothing.
#[doc = example!("assert!(tensor_fn::optim::try_clip_grad_norm(&mut [&mut tensor![1.0f32]], 1).is_err());")]
/// # Panics
/// If the limit is negative or NaN.
#[track_caller]
pub fn try_clip_grad_norm(
    parameters: &mut [&mut dyn Parameter],
    limit: impl Into<f64>,
) -> Result<Tensor<f32, ()>> {
    let limit = limit.into();
    assert!(limit >= 0.0, "the limit of the norm must be at least 0, but is {limit}");
    let (mut leaves, mut seen) = (Vec::new(), HashSet::new());
    for (at, parameter) in parameters.iter().enumerate() {
        let leaf = parameter.raw(Private).leaf().ok_or_else(|| no_leaf(at))?;
        leaves.extend(seen.insert(Arc::as_ptr(leaf)).then_some(leaf));
    }

    let device = parameters.first().map_or_else(Device::cpu, |it| it.raw(Private).device());
    let mut total = Scalar::from_raw(Array::zeros(crate::DType::F32, &[], &device)?);
    for gradient in leaves.iter().filter_map(|leaf| leaf.gradient().clone()) {
        let own = with_float!(gradient.dtype, norm_of(gradient))?.to(&device)?;
        // `hypot` would let an infinity hide a NaN.
        try_tensor_fn!(
            *total =
                detach(if is_nan(own) || is_nan(total) { f32::NAN } else { hypot(total, own) })
        )?;
    }
    let ratio =
        try_tensor_fn!(detach(if total <= limit - 1e-6 { 1.0 } else { limit / (total + 1e-6) }))?;
    // Reading it is free there, and saves a pass.
    if ratio.raw.is_on_host() && ratio.item() == 1.0 {
        return Ok(total);
    }

    let mut due = Vec::with_capacity(leaves.len());
    for leaf in &leaves {
        let home = leaf.gradient().as_ref().map(Array::device);
        due.extend(home.map(|home| ratio.to(&home).map(|ratio| (leaf, ratio))).transpose()?);
    }
    let scale_all = || {
        due.iter().try_for_each(|(leaf, ratio)| {
            let mut place = leaf.gradient();
            // Taken out, so that it has no other owner and is scaled in place.
            let Some(mut gradient) = place.take().map(RawTensor::from) else { return Ok(()) };
            let outcome = with_float!(gradient.dtype, scale(&mut gradient, ratio));
            *place = Some(gradient.array);
            outcome
        })
    };
    // SAFETY: each scaling is one formula.
    unsafe { together(scale_all) }.map(|()| total)
}

fn norm_of<T: Float, C: Float>(gradient: Array) -> Result<Scalar> {
    let gradient = Tensor::<T>::from_raw(gradient);
    try_tensor_fn!(detach(norm(gradient as C) as f32))
}

fn scale<T: Float, C: Float>(gradient: &mut RawTensor, ratio: &Scalar) -> Result<()> {
    let gradient = Tensor::<T>::from_raw_mut(gradient);
    try_tensor_fn!(*gradient = detach(gradient as C * ratio as C) as T)
}
