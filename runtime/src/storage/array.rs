//! Tensors and views without their types.

use super::Layout;
use crate::autograd::History;
use crate::backend::{Device, DeviceMemory};
use crate::shape::element_count;
use crate::storage::Storage;
use crate::{DType, Result};
use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};
use tensor_fn_kernels::kernel::Buffer;

/// A [`Tensor`](super::Tensor) without its types.
///
/// Every position of its layout is an initialised element of `dtype` inside its storage.
#[derive(Clone)]
pub struct RawTensor {
    pub(crate) storage: Arc<Storage>,
    pub(crate) dtype: DType,
    pub(crate) layout: Layout,
    pub(crate) history: Option<History>,
}

impl RawTensor {
    /// A row-major tensor.
    ///
    /// # Safety
    /// Every element must be written before any is read or a user gets the tensor.
    #[inline]
    pub(crate) unsafe fn uninit(dtype: DType, shape: &[usize], device: &Device) -> Result<Self> {
        // SAFETY: passed on to the caller.
        unsafe { Self::uninit_in_order(dtype, shape, 0..shape.len(), device) }
    }

    /// A dense tensor whose axes lie in memory in this order, the outermost first.
    ///
    /// # Safety
    /// As for [`uninit`](Self::uninit), and `order` must name each axis once.
    #[inline]
    pub(crate) unsafe fn uninit_in_order(
        dtype: DType,
        shape: &[usize],
        order: impl DoubleEndedIterator<Item = usize>,
        device: &Device,
    ) -> Result<Self> {
        let storage = Storage::uninit(element_count(shape, dtype)?, dtype, device)?;
        Ok(Self { storage, dtype, layout: Layout::in_order(shape, order), history: None })
    }

    #[inline]
    pub(crate) fn shape(&self) -> &[usize] {
        &self.layout.shape
    }

    #[inline]
    pub(crate) fn strides(&self) -> &[isize] {
        &self.layout.strides
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.layout.len()
    }

    #[inline]
    pub(crate) fn is_on_host(&self) -> bool {
        self.storage.device_memory().is_none()
    }

    #[inline]
    pub(crate) fn device(&self) -> Device {
        self.storage.device()
    }

    /// The address of the element at position 0 of every axis.
    #[inline]
    pub(crate) fn address(&self) -> u64 {
        address_of(self.storage.address(), self.dtype, &self.layout)
    }

    #[inline]
    pub(crate) fn buffer(&self, name: &'static str) -> Buffer {
        buffer(name, self.storage.address(), self.dtype, &self.layout)
    }

    /// Whether a write to one position would be seen nowhere else. Only the holder of a `&mut` to
    /// the tensor may act on that.
    #[inline]
    pub(crate) fn is_writable(&self) -> bool {
        // No weak references are made, so a count of 1 cannot grow behind our back.
        let alone = Arc::strong_count(&self.storage) == 1;
        // Other threads' reads end before they drop their reference; ours must come after.
        fence(Ordering::Acquire);
        alone && !self.layout.overlaps()
    }

    /// Takes the elements of `other`, and keeps its own history.
    pub(crate) fn replace_data(&mut self, other: Self) {
        debug_assert_eq!((self.dtype, self.shape()), (other.dtype, other.shape()));
        (self.storage, self.layout) = (other.storage, other.layout);
    }

    /// The same storage under another layout, with no history. The layout must reach only elements
    /// that this tensor's does.
    pub(crate) fn with_layout(&self, layout: Layout) -> Self {
        Self { storage: self.storage.clone(), dtype: self.dtype, layout, history: None }
    }

    pub(crate) fn as_view(&self) -> RawView<'_> {
        RawView::of(&self.storage, self.dtype, self.layout.clone())
    }
}

/// Strided memory that someone else owns.
#[derive(Clone)]
pub(crate) struct RawView<'a> {
    pub(crate) dtype: DType,
    /// The address that the layout's offset counts from.
    pub(crate) base: u64,
    pub(crate) layout: Layout,
    pub(crate) memory: Memory<'a>,
}

/// What a view looks into. On a GPU, the allocation keeps the work on it in order.
#[derive(Clone)]
pub(crate) enum Memory<'a> {
    Host,
    /// A tensor's memory on a GPU.
    Tensor(&'a DeviceMemory),
    /// The application's memory on a GPU.
    Foreign(Arc<DeviceMemory>),
}

impl<'a> RawView<'a> {
    pub(super) fn of(storage: &'a Storage, dtype: DType, layout: Layout) -> Self {
        let memory = storage.device_memory().map_or(Memory::Host, Memory::Tensor);
        Self { dtype, base: storage.address(), layout, memory }
    }

    #[inline]
    pub(crate) fn on_host<T>(dtype: DType, base: *const T, layout: Layout) -> Self {
        Self { dtype, base: base.expose_provenance() as u64, layout, memory: Memory::Host }
    }

    /// The same memory under another layout, which must reach only elements that this one does.
    pub(crate) fn with_layout(&self, layout: Layout) -> Self {
        Self { layout, memory: self.memory.clone(), ..*self }
    }

    #[inline]
    pub(crate) fn device_memory(&self) -> Option<&DeviceMemory> {
        match &self.memory {
            Memory::Host => None,
            Memory::Tensor(memory) => Some(memory),
            Memory::Foreign(memory) => Some(memory),
        }
    }

    #[inline]
    pub(crate) fn device(&self) -> Device {
        self.device_memory().map_or(Device::cpu(), |memory| memory.cuda().clone().into())
    }

    /// The address of the element at position 0 of every axis.
    #[inline]
    pub(crate) fn address(&self) -> u64 {
        address_of(self.base, self.dtype, &self.layout)
    }

    #[inline]
    pub(crate) fn buffer(&self, name: &'static str) -> Buffer {
        buffer(name, self.base, self.dtype, &self.layout)
    }
}

#[inline]
fn address_of(base: u64, dtype: DType, layout: &Layout) -> u64 {
    base.wrapping_add_signed(layout.offset as i64 * dtype.size() as i64)
}

#[inline]
fn buffer(name: &'static str, base: u64, dtype: DType, layout: &Layout) -> Buffer {
    let (shape, strides) = (layout.shape[..].into(), layout.strides[..].into());
    Buffer { name, dtype, address: address_of(base, dtype, layout), shape, strides }
}
