//! Elements that share the ownership of their memory.

use super::{Layout, Location, RawView, reach};
use crate::backend::{Backend, Contents, Cpu, Device, Memory};
use crate::shape::element_count;
use crate::{DType, Element, Result};
use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};
use tensor_fn_kernels::kernel::Interval;

/// A tensor's data. Its memory holds only initialised elements, and its layout stays inside.
#[derive(Clone)]
pub struct Array {
    pub(crate) memory: Arc<Memory>,
    pub(crate) dtype: DType,
    pub(crate) layout: Layout,
    /// Whether an update has had to copy it. More are then likely to come, so whoever needs a small
    /// part for long does better to copy that than to share the whole.
    pub(crate) was_copied_on_write: bool,
}

impl Array {
    /// A row-major array.
    ///
    /// # Safety
    /// The contents are valid elements, or each is written before it is read or a user gets it.
    #[inline]
    pub(crate) unsafe fn new(
        dtype: DType,
        shape: &[usize],
        device: &Device,
        contents: Contents<'_>,
    ) -> Result<Self> {
        let bytes = element_count(shape, dtype)? * dtype.size();
        let memory = device.backend().allocate(bytes, dtype.size(), contents)?;
        Ok(Self { memory, dtype, layout: Layout::contiguous(shape), was_copied_on_write: false })
    }

    /// # Safety
    /// Every element must be written before any is read or a user gets it.
    #[inline]
    pub(crate) unsafe fn uninit(dtype: DType, shape: &[usize], device: &Device) -> Result<Self> {
        // SAFETY: passed on to the caller.
        unsafe { Self::new(dtype, shape, device, Contents::Uninit) }
    }

    /// The same on the host, for a row-major layout that is at hand and known to fit in memory.
    ///
    /// # Safety
    /// As for [`uninit`](Self::uninit).
    #[inline(always)]
    pub(crate) unsafe fn uninit_on_host(dtype: DType, layout: &Layout) -> Result<Self> {
        let memory = Cpu.allocate(layout.len() * dtype.size(), dtype.size(), Contents::Uninit)?;
        Ok(Self { memory, dtype, layout: layout.clone(), was_copied_on_write: false })
    }

    pub(crate) fn zeros(dtype: DType, shape: &[usize], device: &Device) -> Result<Self> {
        // SAFETY: zero bytes are a value of each dtype.
        let zeros = unsafe { Self::new(dtype, shape, device, Contents::Zeros) }?;
        zeros.note_interval(Interval::only(0));
        Ok(zeros)
    }

    /// Takes over the vector, which the layout must stay inside.
    pub(crate) fn from_vec<T: Element>(values: Vec<T>, layout: Layout) -> Self {
        let memory = Memory::from_vec(values);
        Self { memory, dtype: T::DTYPE, layout, was_copied_on_write: false }.checked()
    }

    /// The same memory under another layout, which must stay inside it.
    pub(crate) fn with_layout(&self, layout: Layout) -> Self {
        Self { memory: self.memory.clone(), layout, ..*self }.checked()
    }

    fn checked(self) -> Self {
        let (back, forth) = reach(self.shape(), &self.layout.strides);
        let (first, last) = (self.layout.offset + back, self.layout.offset + forth);
        let is_inside = first >= 0 && (last as usize * self.dtype.size()) < self.memory.len();
        assert!(is_inside || self.len() == 0, "a layout leaves its memory");
        self
    }

    #[inline]
    pub(crate) fn shape(&self) -> &[usize] {
        &self.layout.shape
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.layout.len()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.len() * self.dtype.size()
    }

    #[inline]
    pub(crate) fn is_on_host(&self) -> bool {
        self.memory.handle().is_none()
    }

    #[inline]
    pub(crate) fn device(&self) -> Device {
        self.memory.handle().map_or(Device::cpu(), |handle| handle.device())
    }

    /// The address of the element at position 0 of every axis.
    #[inline]
    pub(crate) fn address(&self) -> u64 {
        self.layout.address(self.memory.address(), self.dtype)
    }

    /// Whether a write to one position would be seen nowhere else. Only the holder of a `&mut` to
    /// the array may act on that.
    #[inline]
    pub(crate) fn is_writable(&self) -> bool {
        // No weak references are made, so a count of 1 cannot grow behind our back.
        let alone = Arc::strong_count(&self.memory) == 1;
        // Other threads' reads end before they drop their reference; ours must come after.
        fence(Ordering::Acquire);
        alone && !self.layout.overlaps()
    }

    /// Becomes `updated`, the new array that an update had to fill.
    pub(crate) fn replace(&mut self, updated: Self) {
        debug_assert_eq!((self.dtype, self.shape()), (updated.dtype, updated.shape()));
        *self = Self { was_copied_on_write: true, ..updated };
    }

    #[inline]
    pub(crate) fn as_view(&self) -> RawView<'_> {
        let location = self.memory.handle().cloned().map_or(Location::Host, Location::Device);
        // SAFETY: the view borrows this array.
        unsafe { RawView::new(self.dtype, self.memory.address(), self.layout.clone(), location) }
    }
}
