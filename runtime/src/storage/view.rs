//! Elements that someone else owns.

use super::{DataFile, Layout};
use crate::backend::{Device, Handle};
use crate::shape::Selector;
use crate::{DType, Result};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::{ptr, slice};
use tensor_fn_kernels::kernel::Buffer;

/// Strided elements that stay alive for `'a`.
#[derive(Clone)]
pub(crate) struct RawView<'a> {
    pub(crate) dtype: DType,
    /// The address that the layout's offset counts from. In a file, the first element is at 0.
    base: u64,
    pub(crate) layout: Layout,
    pub(crate) location: Location,
    borrow: PhantomData<&'a [u8]>,
}

/// Where elements are.
#[derive(Clone)]
pub(crate) enum Location {
    Host,
    Device(Handle),
    /// Only an executor reads and writes it, on any device.
    File(DataFile),
}

impl Location {
    pub(crate) fn handle(&self) -> Option<Handle> {
        if let Self::Device(handle) = self { Some(handle.clone()) } else { None }
    }

    pub(crate) fn file(&self) -> Option<&DataFile> {
        if let Self::File(file) = self { Some(file) } else { None }
    }
}

impl<'a> RawView<'a> {
    /// # Safety
    /// Each position of the layout must be an element that is allocated for `'a`.
    #[inline]
    pub(crate) unsafe fn new(dtype: DType, base: u64, layout: Layout, location: Location) -> Self {
        Self { dtype, base, layout, location, borrow: PhantomData }
    }

    /// # Safety
    /// As for [`new`](Self::new).
    #[inline]
    pub(crate) unsafe fn on_host<T>(dtype: DType, base: *const T, layout: Layout) -> Self {
        // SAFETY: passed on to the caller.
        unsafe { Self::new(dtype, base.expose_provenance() as u64, layout, Location::Host) }
    }

    /// The same memory under another layout.
    ///
    /// # Safety
    /// That layout must reach only elements that this one does.
    pub(crate) unsafe fn with_layout(&self, layout: Layout) -> Self {
        Self { layout, location: self.location.clone(), ..*self }
    }

    pub(crate) fn select(&self, selectors: &[Selector]) -> Result<Self> {
        // SAFETY: a selection is a part of its layout.
        self.layout.select(selectors).map(|part| unsafe { self.with_layout(part) })
    }

    pub(crate) fn region(&self, ranges: &[Range<usize>]) -> Self {
        // SAFETY: a region is a part of its layout.
        unsafe { self.with_layout(self.layout.region(ranges)) }
    }

    #[inline]
    pub(crate) fn is_on_host(&self) -> bool {
        matches!(self.location, Location::Host)
    }

    /// A file counts as on the CPU.
    pub(crate) fn device(&self) -> Device {
        self.location.handle().map_or(Device::cpu(), |handle| handle.device())
    }

    pub(crate) fn bytes(&self) -> usize {
        self.layout.len() * self.dtype.size()
    }

    /// The address of the element at position 0 of every axis.
    #[inline]
    pub(crate) fn address(&self) -> u64 {
        self.layout.address(self.base, self.dtype)
    }

    /// The elements as a kernel takes them.
    #[inline]
    pub(crate) fn into_buffer(self, name: &'static str) -> (Buffer, Location) {
        let (address, Layout { shape, strides, .. }) = (self.address(), self.layout);
        (Buffer { name, dtype: self.dtype, address, shape, strides }, self.location)
    }

    /// The memory of a contiguous view on the host.
    ///
    /// # Safety
    /// `T` is the element type or `u8`, perhaps in a `MaybeUninit`. No one writes it during `'a`.
    pub(crate) unsafe fn as_slice<T>(&self) -> &'a [T] {
        // SAFETY: passed on to the caller.
        unsafe { slice::from_raw_parts(self.start(), self.bytes() / size_of::<T>()) }
    }

    /// # Safety
    /// As for [`as_slice`](Self::as_slice), and no one else reads it either.
    pub(crate) unsafe fn as_mut_slice<T>(&self) -> &'a mut [MaybeUninit<T>] {
        // SAFETY: passed on to the caller.
        unsafe { slice::from_raw_parts_mut(self.start(), self.bytes() / size_of::<T>()) }
    }

    /// # Safety
    /// As for [`as_mut_slice`](Self::as_mut_slice). The elements are initialised, and stay valid.
    pub(crate) unsafe fn bytes_mut(&self) -> &'a mut [u8] {
        // SAFETY: passed on to the caller.
        unsafe { slice::from_raw_parts_mut(self.start(), self.bytes()) }
    }

    fn start<T>(&self) -> *mut T {
        assert!(self.is_on_host() && self.layout.is_contiguous());
        match self.bytes() {
            0 => ptr::dangling_mut(),
            _ => ptr::with_exposed_provenance_mut(self.address() as usize),
        }
    }
}
