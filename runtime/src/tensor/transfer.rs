//! Tensors between devices, and between us and an application's own CUDA code.

use super::{Layout, Memory, RawTensor, RawView, Tensor, View, ViewMut};
use crate::autograd::{History, derive};
use crate::backend::{Cuda, Device, DeviceMemory, Join, Placement};
use crate::error::or_panic;
use crate::shape::{IntoShape, element_count};
use crate::{DType, Element, Error, ErrorKind, Result};
use std::sync::Arc;

impl RawTensor {
    /// The tensor on `device`; itself, if it is there. An upload may still be under way.
    pub(crate) fn to_device(&self, device: &Device) -> Result<Self> {
        let home = self.device();
        let handles = home.as_cuda().zip(device.as_cuda());
        if handles.map_or(home == *device, |(from, to)| from.shares_stream(to)) {
            return Ok(self.clone());
        }
        let mut copy = self.as_view().copy_to(device)?;
        derive(self, &mut copy, move |gradient| gradient.to_device(&home));
        Ok(copy)
    }

    fn to_device_and_wait(&self, device: &Device) -> Result<Self> {
        let result = self.to_device(device)?;
        if !Arc::ptr_eq(&self.storage, &result.storage) {
            result.storage.device_memory().map_or(Ok(()), DeviceMemory::wait)?;
        }
        Ok(result)
    }

    fn move_to(&mut self, device: &Device) -> Result<()> {
        let Some(leaf) = self.history.as_ref().and_then(History::leaf) else {
            *self = self.to_device_and_wait(device)?;
            return Ok(());
        };
        let moved = self.detached().to_device_and_wait(device)?;
        if let Some(gradient) = &mut *leaf.gradient() {
            *gradient = gradient.to_device(device)?;
        }
        self.replace_data(moved);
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
    /// # tensor_fn::Result::Ok(())
    /// ```
    pub fn to<New: Placement>(&self, device: &New) -> Result<Tensor<T, S, New>> {
        self.raw.to_device_and_wait(&device.device()).map(Tensor::from_raw)
    }

    /// As [`to`](Self::to), but it may return before an upload ends. Later use waits by itself.
    pub fn to_async<New: Placement>(&self, device: &New) -> Result<Tensor<T, S, New>> {
        self.raw.to_device(&device.device()).map(Tensor::from_raw)
    }

    /// Moves the tensor to `device`, which its type must allow. A leaf stays a leaf.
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

    /// The address on the GPU of the first element; [`strides`](Self::strides) tells where the
    /// others are. It is for reading, until the tensor is updated or dropped.
    ///
    /// Work that the application queues on [`Cuda::raw_stream`] sees all that was written before,
    /// with no host wait.
    ///
    /// # Panics
    /// If the tensor is on the host.
    #[track_caller]
    pub fn device_ptr(&self) -> u64 {
        let Some(memory) = self.raw.storage.device_memory() else {
            panic!(
                "`device_ptr` needs a tensor on a GPU: use `to` first, or `as_slice` on the host"
            )
        };
        or_panic(memory.expose());
        self.raw.address()
    }
}

/// # Safety
/// As for [`View::from_device_ptr`].
unsafe fn foreign<'a>(
    dtype: DType,
    shape: &[usize],
    pointer: u64,
    cuda: &Cuda,
) -> Result<RawView<'a>> {
    let bytes = element_count(shape, dtype)? * dtype.size();
    if bytes > 0 && (pointer == 0 || !pointer.is_multiple_of(dtype.size() as u64)) {
        let message = format!("device pointer {pointer:#x} is null, or not aligned for {dtype}");
        return Err(Error::new(ErrorKind::Device, message));
    }
    // SAFETY: passed on to the caller.
    let memory = Memory::Foreign(Arc::new(unsafe { DeviceMemory::foreign(cuda, pointer, bytes) }));
    Ok(RawView { dtype, base: pointer, layout: Layout::contiguous(shape), memory })
}

impl<'a, T: Element> View<'a, T> {
    /// Reads the application's memory on a GPU as a row-major tensor, with no copy. Formulas on it
    /// keep their order with the application's work on [`Cuda::raw_stream`].
    ///
    /// # Safety
    /// `pointer` must address that many valid elements on `cuda`'s GPU. They must stay allocated,
    /// and be written only in order on that stream, until it has passed the formulas that use them.
    ///
    /// # Panics
    /// If the pointer is null or not aligned for `T`.
    #[track_caller]
    pub unsafe fn from_device_ptr<S: IntoShape>(
        shape: S,
        pointer: u64,
        cuda: &Cuda,
    ) -> View<'a, T, S::Shape, Cuda> {
        // SAFETY: passed on to the caller.
        View::from_raw(or_panic(unsafe { foreign(T::DTYPE, &shape.into_sizes(), pointer, cuda) }))
    }
}

impl<'a, T: Element> ViewMut<'a, T> {
    /// As [`View::from_device_ptr`], for a target.
    ///
    /// # Safety
    /// As there. Besides, no other operand of a formula that updates the view may overlap it.
    #[track_caller]
    pub unsafe fn from_device_ptr<S: IntoShape>(
        shape: S,
        pointer: u64,
        cuda: &Cuda,
    ) -> ViewMut<'a, T, S::Shape, Cuda> {
        // SAFETY: passed on to the caller.
        ViewMut::from_raw(or_panic(unsafe {
            foreign(T::DTYPE, &shape.into_sizes(), pointer, cuda)
        }))
    }
}
