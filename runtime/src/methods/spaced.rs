//! Evenly spaced values.

use super::need_numbers;
use crate::error::or_panic;
use crate::{
    DType, Device, Dyn, Element, Error, ErrorKind, Float, Placement, Result, Tensor, try_tensor_fn,
};
use tensor_fn_kernels::Number;

impl<T: Element> Tensor<T> {
    /// `start`, `start + step` and so on, up to but without `stop`.
    ///
    /// ```
    /// use tensor_fn::prelude::*;
    ///
    /// assert_eq!(Tensor::arange(7, 0, -3).to_vec(), [7, 4, 1]);
    /// assert_eq!(Tensor::arange(0.0, 1.0, 0.25).to_vec(), [0.0, 0.25, 0.5, 0.75]);
    /// ```
    #[track_caller]
    pub fn arange(start: T, stop: T, step: T) -> Tensor<T, (Dyn,)> {
        or_panic(Self::arange_on(start, stop, step, &Device::cpu()))
    }

    /// As [`arange`](Self::arange), in place on a device.
    #[doc = example!(
        "assert_eq!(Tensor::arange_on(0, 3, 1, &Device::best())?.to_vec(), [0, 1, 2]);"
    )]
    pub fn arange_on<D: Placement>(
        start: T,
        stop: T,
        step: T,
        device: &D,
    ) -> Result<Tensor<T, (Dyn,), D>> {
        need_numbers::<T>();
        let len = count(start, stop, step).ok_or_else(|| {
            let message = format!(
                "`arange` cannot go from {start} to {stop} by {step}: all must be finite, and the \
                 step not 0"
            );
            Error::new(ErrorKind::Shape, message)
        })?;
        let mut values = Self::zeros_on((Dyn(len),), device)?;
        if const { T::DTYPE.is_float() } {
            let [start, stop, step] =
                [start, stop, step].map(|at| f64::from_number(at.to_number()));
            let unit = unit(start, stop).max(1.0);
            let (start, step) = (start / unit, step / unit);
            try_tensor_fn!(*values[i] = ((start + i as f64 * step) * unit) as T)?;
        } else {
            // Both wrap, as does the cast, so this is exact for `u64` too.
            let [start, step] = [start, step].map(|value| i64::from_number(value.to_number()));
            try_tensor_fn!(*values[i] = (start + i * step) as T)?;
        }
        Ok(values)
    }
}

/// A power of two, in multiples of which the distance between these is finite, and a step along it
/// is not subnormal.
fn unit(start: f64, stop: f64) -> f64 {
    match (stop - start).is_finite() {
        false => 2.0,
        true if start.abs().max(stop.abs()) < 1e-250 => 0.5f64.powi(200),
        true => 1.0,
    }
}

/// The length of a range; none if it has no end.
fn count<T: Element>(start: T, stop: T, step: T) -> Option<usize> {
    let len = match [start, stop, step].map(T::to_number) {
        [Number::Int(start), Number::Int(stop), Number::Int(step)] if step != 0 => {
            let distance = ((stop - start) * step.signum()).max(0) as u128;
            usize::try_from(distance.div_ceil(step.unsigned_abs())).unwrap_or(usize::MAX)
        }
        [Number::Float(start), Number::Float(end), Number::Float(step)]
            if step != 0.0 && [start, end, step].iter().all(|value| value.is_finite()) =>
        {
            let unit = unit(start, end).max(1.0);
            let steps = (end / unit - start / unit) / step * unit;
            // A quotient that underflows still leaves room for `start`.
            let steps = if steps == 0.0 && end != start { 0.5f64.copysign(steps) } else { steps };
            // A narrow type rounds the arguments: 0.3 is then a hair more than three steps of 0.1.
            // A last value that is only so much short of `stop`, and rounds to it, is left out.
            let last = T::from_number(Number::Float(start + steps.floor() * step));
            let is_stop = T::DTYPE != DType::F64 && last == stop && steps.fract() < 0.5;
            (if is_stop { steps.floor() } else { steps.ceil() }) as usize
        }
        _ => return None,
    };
    Some(len)
}

impl<T: Float> Tensor<T> {
    /// `len` evenly spaced values, from exactly `start` to exactly `stop`.
    #[doc = example!("assert_eq!(Tensor::linspace(0.0, 1.0, 3).to_vec(), [0.0, 0.5, 1.0]);")]
    #[track_caller]
    pub fn linspace(start: T, stop: T, len: usize) -> Tensor<T, (Dyn,)> {
        or_panic(Self::linspace_on(start, stop, len, &Device::cpu()))
    }

    /// As [`linspace`](Self::linspace), in place on a device.
    #[doc = example!(
        "assert_eq!(Tensor::linspace_on(0.0, 1.0, 3, &Device::best())?.at([1]), 0.5);"
    )]
    pub fn linspace_on<D: Placement>(
        start: T,
        stop: T,
        len: usize,
        device: &D,
    ) -> Result<Tensor<T, (Dyn,), D>> {
        let mut values = Self::zeros_on((Dyn(len),), device)?;
        let (start, stop, last) = (start.to_f64(), stop.to_f64(), len.max(2) - 1);
        let unit = unit(start, stop);
        let (first, step) = (start / unit, (stop / unit - start / unit) / last as f64);
        try_tensor_fn! {
            *values[i] = (if i == last { stop } else { (first + i as f64 * step) * unit }) as T
        }?;
        Ok(values)
    }
}
