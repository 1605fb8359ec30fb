//! Memory that passes between tensors and an application's own CUDA code.

use super::{Tensor, View, ViewMut};
use crate::backend::{Cuda, Placement};
use crate::error::or_panic;
use crate::shape::{IntoShape, element_count};
use crate::storage::{Layout, Location, RawView};
use crate::{DType, Element, Error, ErrorKind, Result};

impl<T: Element, S, D: Placement> Tensor<T, S, D> {
    /// The address on the GPU of the first element; [`strides`](Self::strides) tells where the
    /// others are. It is for reading, until the tensor is updated or dropped.
    ///
    /// Work that the application queues on [`Cuda::raw_stream`] sees all that was written before,
    /// with no host wait.
    #[doc = example!("if let Ok(gpu) = Cuda::new(0) {",
        "    assert_ne!(tensor![1.0f32].to(&gpu)?.device_ptr(), 0);", "}")]
    /// # Panics
    /// If the tensor is on the host.
    #[track_caller]
    pub fn device_ptr(&self) -> u64 {
        let Some(memory) = self.raw.memory.handle().filter(|_| self.device().is_cuda()) else {
            panic!(
                "`device_ptr` needs a tensor on a GPU: use `to` first, or `as_slice` on the host"
            )
        };
        or_panic(Cuda::expose(memory));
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
    unsafe {
        let location = Location::Device(cuda.adopt(pointer, bytes));
        Ok(RawView::new(dtype, pointer, Layout::contiguous(shape), location))
    }
}

impl<'a, T: Element> View<'a, T> {
    /// Reads the application's memory on a GPU as a row-major tensor, with no copy. Formulas on it
    /// keep their order with the application's work on [`Cuda::raw_stream`].
    #[doc = example!("if let Ok(gpu) = Cuda::new(0) {",
        "    let owner = tensor![1.0f32, 2.0].to(&gpu)?;",
        "    let x = unsafe { View::<f32>::from_device_ptr([2], owner.device_ptr(), &gpu) };",
        "    assert_eq!(tensor_fn!(sum(x)).item(), 3.0);", "}")]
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
