//! Views of cudarc's buffers.

use super::view::layout_for;
use super::{View, ViewMut};
use crate::backend::{Cuda, Handle};
use crate::shape::IntoShape;
use crate::storage::{Location, RawView};
use crate::{Element, Result};
use cudarc::driver::{CudaSlice, CudaView, CudaViewMut, DevicePtr, DevicePtrMut};

/// One of cudarc's own buffer types. Any type may implement its `DevicePtr`, with any address.
#[diagnostic::on_unimplemented(
    note = "cudarc's `CudaSlice`, `CudaView` and `CudaViewMut` can be viewed"
)]
pub trait CudarcBuffer<T>: DevicePtr<T> {}

impl<T> CudarcBuffer<T> for CudaSlice<T> {}
impl<T> CudarcBuffer<T> for CudaView<'_, T> {}
impl<T> CudarcBuffer<T> for CudaViewMut<'_, T> {}

/// # Safety
/// `memory` holds `len` elements, which are borrowed for `'a`.
unsafe fn view<'a, T: Element>(memory: Handle, len: usize, shape: &[usize]) -> Result<RawView<'a>> {
    let layout = layout_for(shape, T::DTYPE, len)?;
    // SAFETY: passed on to the caller, since the layout has as many elements.
    Ok(unsafe { RawView::new(T::DTYPE, memory.address(), layout, Location::Device(memory)) })
}

pub(crate) fn to_read<'a, T: Element>(
    buffer: &'a impl CudarcBuffer<T>,
    shape: &[usize],
) -> Result<RawView<'a>> {
    let stream = buffer.stream();
    // SAFETY: the view borrows the buffer, and is the only way to its memory.
    unsafe {
        let memory = Cuda::adopt_cudarc(stream, buffer.device_ptr(stream), buffer.num_bytes())?;
        view::<T>(memory, buffer.len(), shape)
    }
}

pub(crate) fn to_write<'a, T: Element>(
    buffer: &'a mut (impl CudarcBuffer<T> + DevicePtrMut<T>),
    shape: &[usize],
) -> Result<RawView<'a>> {
    let (stream, len, bytes) = (buffer.stream().clone(), buffer.len(), buffer.num_bytes());
    // SAFETY: as in `to_read`.
    unsafe {
        view::<T>(Cuda::adopt_cudarc(&stream, buffer.device_ptr_mut(&stream), bytes)?, len, shape)
    }
}

impl<'a, T: Element> View<'a, T> {
    /// Reads cudarc's `CudaSlice`, `CudaView` or `CudaViewMut` as a row-major tensor of this shape,
    /// with no copy. Formulas on it run on the buffer's stream.
    ///
    /// ```no_run
    /// use tensor_fn::prelude::*;
    ///
    /// let stream = cudarc::driver::CudaContext::new(0)?.new_stream()?;
    /// let data = stream.clone_htod(&[1.0f32, 2.0, 3.0, 4.0])?;
    /// let mut totals = stream.alloc_zeros::<f32>(2)?;
    /// let x = View::from_cudarc(shape![2, 2], &data)?;
    /// let mut y = ViewMut::from_cudarc(shape![2], &mut totals)?;
    /// tensor_fn!(*y[i] = sum(|j| x[i, j]));
    /// assert_eq!(stream.clone_dtoh(&totals)?, [3.0, 7.0]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the shape has another number of elements, and as [`Cuda::from_cudarc`].
    pub fn from_cudarc<S: IntoShape>(
        shape: S,
        buffer: &'a impl CudarcBuffer<T>,
    ) -> Result<View<'a, T, S::Shape, Cuda>> {
        to_read(buffer, &shape.into_sizes()).map(View::from_raw)
    }
}

impl<'a, T: Element> ViewMut<'a, T> {
    /// As [`View::from_cudarc`], for a `CudaSlice` or a `CudaViewMut` that is a target.
    pub fn from_cudarc<S: IntoShape>(
        shape: S,
        buffer: &'a mut (impl CudarcBuffer<T> + DevicePtrMut<T>),
    ) -> Result<ViewMut<'a, T, S::Shape, Cuda>> {
        to_write(buffer, &shape.into_sizes()).map(ViewMut::from_raw)
    }
}
