//! Clipping gradients by their joint norm.

use super::state::together;
use super::{Parameter, no_leaf};
use crate::element::with_float;
use crate::error::or_panic;
use crate::io::Private;
use crate::storage::Array;
use crate::tensor::RawTensor;
use crate::{DType, Device, Float, Result, Tensor, try_tensor_fn};
use std::collections::HashSet;
use std::sync::Arc;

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
    let gradients = Vec::from_iter(leaves.iter().filter_map(|leaf| leaf.gradient().clone()));
    let (total, ratio) = match gradients.iter().any(|it| it.dtype == DType::F64) {
        true => norm_and_ratio::<f64>(gradients, limit, &device)?,
        false => norm_and_ratio::<f32>(gradients, limit, &device)?,
    };
    let Some(ratio) = ratio else { return Ok(total) };

    let mut due = Vec::with_capacity(leaves.len());
    for leaf in &leaves {
        if let Some(gradient) = &*leaf.gradient() {
            let own = ratio.clone().into_dtype(gradient.dtype.compute())?;
            due.push((leaf, own.to_device(&gradient.device())?));
        }
    }
    let scale_all = || {
        due.into_iter().try_for_each(|(leaf, ratio)| {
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

/// Computes in `W`. The ratio is left out if it is known to be 1.
fn norm_and_ratio<W: Float>(
    gradients: Vec<Array>,
    limit: f64,
    device: &Device,
) -> Result<(Tensor<f32, ()>, Option<Array>)> {
    let mut total = Tensor::<W, ()>::from_raw(Array::zeros(W::DTYPE, &[], device)?);
    for gradient in gradients {
        let own = with_float!(gradient.dtype, norm_of(gradient))?.into_dtype(W::DTYPE)?;
        let own = Tensor::<W, ()>::from_raw(own.to_device(device)?);
        // `hypot` would let an infinity hide a NaN.
        try_tensor_fn!(
            *total = detach(if is_nan(own + total) { own + total } else { hypot(total, own) })
        )?;
    }
    let (norm, ratio) = try_tensor_fn! {
        let ratio = limit / (total + 1e-6);
        (detach(total as f32), detach(if total + 1e-6 <= limit { 1.0 } else { ratio }))
    }?;
    // Reading it is free there, and saves a pass.
    let is_one = device.is_host() && ratio.item() == W::from_f64(1.0);
    Ok((norm, (!is_one).then_some(ratio.raw.array)))
}

fn norm_of<T: Float, C: Float>(gradient: Array) -> Result<Array> {
    let gradient = Tensor::<T>::from_raw(gradient);
    Ok(try_tensor_fn!(detach(norm(gradient as C)))?.raw.array)
}

fn scale<T: Float, C: Float>(gradient: &mut RawTensor, ratio: Array) -> Result<()> {
    let (gradient, ratio) = (Tensor::<T>::from_raw_mut(gradient), Tensor::<C, ()>::from_raw(ratio));
    try_tensor_fn!(*gradient = detach(gradient as C * ratio) as T)
}
