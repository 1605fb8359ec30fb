//! Tensors between devices.

use super::{RawTensor, Tensor};
use crate::backend::{Device, Join, Placement};
use crate::{Element, Error, ErrorKind, Result};
use std::sync::Arc;

impl RawTensor {
    fn to_device_and_wait(&self, device: &Device) -> Result<Self> {
        let result = self.to_device(device)?;
        if !Arc::ptr_eq(&self.memory, &result.memory) {
            result.memory.handle().map_or(Ok(()), |handle| handle.wait())?;
        }
        Ok(result)
    }

    fn move_to(&mut self, device: &Device) -> Result<()> {
        let moved = self.to_device_and_wait(device)?;
        let Some(leaf) = self.leaf() else {
            *self = moved;
            return Ok(());
        };
        if let Some(gradient) = &mut *leaf.gradient() {
            *gradient = gradient.to_device(device)?;
        }
        self.array = moved.array;
        Ok(())
    }
}

impl<T: Element, S, D: Placement> Tensor<T, S, D> {
    /// The tensor on `device`, whose type the result takes. If it is there already, on the same
    /// stream, storage is shared. Gradients flow back to where this tensor is.
    ///
    /// ```
    /// use tensor_fn::prelude::*;
    ///
    /// let x = tensor![1.0f32, 2.0].to(&Device::best())?;
    /// let home: Tensor<f32, shape![2], Cpu> = tensor_fn!(x * x).to(&Cpu)?;
    /// assert_eq!(home.as_slice(), Some(&[1.0, 4.0][..]));
    /// # tensor_fn::Result::Ok(())
    /// ```
    pub fn to<New: Placement>(&self, device: &New) -> Result<Tensor<T, S, New>> {
        self.raw.to_device_and_wait(&device.device()).map(Tensor::from_raw)
    }

    /// As [`to`](Self::to), but it may return before an upload ends. Later use waits by itself.
    #[doc = example!("assert_eq!(tensor![1, 2].to_async(&Device::best())?.to_vec(), [1, 2]);")]
    pub fn to_async<New: Placement>(&self, device: &New) -> Result<Tensor<T, S, New>> {
        self.raw.to_device(&device.device()).map(Tensor::from_raw)
    }

    /// Moves the tensor to `device`, which its type must allow. A leaf stays a leaf.
    #[doc = example!("let mut w = tensor![1.0f32].with_grad();", "w.move_to(&Device::best())?;",
        "assert!(w.requires_grad() && w.device() == Device::best());")]
    pub fn move_to<New: Placement>(&mut self, device: &New) -> Result<()>
    where
        D: Join<New>,
    {
        let device = device.device();
        if D::from_device(&device).is_none() {
            let message = format!(
                "cannot move a tensor whose type keeps it on {} to {device}: use `to`, or \
                 `into_any_device` first",
                self.device()
            );
            return Err(Error::new(ErrorKind::Device, message));
        }
        self.raw.move_to(&device)
    }
}
