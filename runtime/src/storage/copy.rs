//! Moves elements between layouts and devices, bit for bit.

use super::elementwise::NewElements;
use super::{Array, Layout, Location, RawView};
use crate::backend::{Contents, Device, Handle, empty_vec};
use crate::{Element, Result, explain};

/// Up to this size a plain copy or fill is over before other threads could help.
pub(super) const SERIAL_BYTES: usize = 1 << 20;

impl Array {
    /// The same elements in row-major order, copied only if need be.
    pub(crate) fn to_contiguous(&self) -> Result<Self> {
        if self.layout.is_contiguous() { Ok(self.clone()) } else { self.as_view().copied() }
    }

    /// The same elements in row-major order on the host, copied only if need be.
    pub(crate) fn to_contiguous_host(&self) -> Result<Self> {
        if self.is_on_host() {
            self.to_contiguous()
        } else {
            self.as_view().copy_to(&Device::cpu())
        }
    }

    /// The same elements on `device`, copied only if need be. An upload may still be under way.
    pub(crate) fn to_device(&self, device: &Device) -> Result<Self> {
        let is_there = self.device().shares_queue(device);
        if is_there { Ok(self.clone()) } else { self.as_view().copy_to(device) }
    }

    /// The same elements in a shape with as many, copied only if no strides can describe that.
    pub(crate) fn reshaped(&self, shape: &[usize]) -> Result<Self> {
        Ok(match self.layout.reshaped(shape) {
            Some(layout) => self.with_layout(layout),
            None => self.rearranged()?.with_layout(Layout::contiguous(shape)),
        })
    }

    /// A row-major copy, which `explain` lists.
    pub(crate) fn rearranged(&self) -> Result<Self> {
        // SAFETY: the copy writes every element of the new array, which has no other owner.
        unsafe {
            let copy = Self::uninit(self.dtype, self.shape(), &self.device())?;
            copy.as_view().rearrange_from(&self.as_view())?;
            copy.note_copy_of([self.as_view()]);
            Ok(copy)
        }
    }

    /// Copies the elements, if need be, so that they may be written in place.
    pub(crate) fn make_writable(&mut self) -> Result<()> {
        if !self.is_writable() {
            self.replace(self.as_view().copied()?);
        }
        Ok(())
    }

    /// The bytes of a contiguous array on the host.
    pub(crate) fn host_bytes(&self) -> &[u8] {
        // SAFETY: elements have no padding, and no one writes while we borrow the array.
        unsafe { self.as_view().as_slice() }
    }
}

impl RawView<'_> {
    /// A new row-major array of these elements, on their device.
    pub(crate) fn copied(&self) -> Result<Array> {
        self.copy_to(&self.device())
    }

    /// A new row-major array of these elements on `device`. An upload may still be under way.
    pub(crate) fn copy_to(&self, device: &Device) -> Result<Array> {
        let (dtype, shape) = (self.dtype, &self.layout.shape[..]);
        // SAFETY: the view borrows its elements, and each branch writes all of the new array.
        unsafe {
            let is_peer = || device.backend().copies_from(&self.device());
            if device.is_host() || *device == self.device() || is_peer() {
                let copy = Array::uninit(dtype, shape, device)?;
                copy.as_view().copy_from(self)?;
                copy.note_copy_of([self.clone()]);
                Ok(copy)
            } else if self.is_on_host() && self.layout.is_contiguous() {
                explain::count(|counts| counts.traffic.uploaded += self.bytes());
                let copy = Array::new(dtype, shape, device, Contents::CopyOf(self.as_slice()))?;
                copy.note_upload_of(self);
                Ok(copy)
            } else {
                self.copy_to(&Device::cpu())?.as_view().copy_to(device)
            }
        }
    }

    pub(crate) fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        let (len, layout) = (self.layout.len(), Layout::contiguous(&self.layout.shape));
        let mut values = empty_vec(len)?;
        // SAFETY: the copy fills the vector's spare room with `len` elements of its type.
        unsafe {
            RawView::on_host(T::DTYPE, values.as_mut_ptr(), layout).copy_from(self)?;
            values.set_len(len);
        }
        Ok(values)
    }

    /// Overwrites these elements with those of `source`, which has the same dtype and shape. It is
    /// on the same device, or else this view is contiguous, and on the host or on a device that
    /// copies from the source's.
    ///
    /// # Safety
    /// The caller must have exclusive access to these elements, which need not be initialised.
    pub(crate) unsafe fn copy_from(&self, source: &RawView<'_>) -> Result<()> {
        assert!(self.dtype == source.dtype && self.layout.shape == source.layout.shape);
        let bytes = self.bytes();
        let flat = self.layout.is_contiguous() && source.layout.is_contiguous();
        // SAFETY: both views are valid for their layouts, and the caller lends us the target.
        unsafe {
            match (&self.location, &source.location) {
                _ if bytes == 0 => Ok(()),
                (Location::Host, Location::Host) if flat && bytes <= SERIAL_BYTES => {
                    self.as_mut_slice::<u8>().copy_from_slice(source.as_slice());
                    Ok(())
                }
                (Location::Host, Location::Device(from)) if source.layout.is_contiguous() => {
                    explain::count(|counts| counts.traffic.downloaded += bytes);
                    from.download(source.offset_in(from), self.as_mut_slice())
                }
                (Location::Host, Location::Device(_)) => {
                    self.copy_from(&source.copied()?.as_view())
                }
                (Location::Device(to), Location::Device(from)) if flat => {
                    to.copy_from(self.offset_in(to), from, source.offset_in(from), bytes)
                }
                (Location::Device(to), Location::Device(from)) if to.device() != from.device() => {
                    assert!(self.layout.is_contiguous());
                    self.copy_from(&source.copied()?.as_view())
                }
                _ => self.store(NewElements::CopyOf(source)),
            }
        }
    }

    /// As [`copy_from`](Self::copy_from) on one device, for a method whose work `explain` lists.
    pub(crate) unsafe fn rearrange_from(&self, source: &RawView<'_>) -> Result<()> {
        // SAFETY: passed on to the caller.
        self.listed(NewElements::CopyOf(source), || unsafe { self.copy_from(source) })
    }

    /// The first element's distance in bytes from the start of `memory`.
    fn offset_in(&self, memory: &Handle) -> usize {
        (self.address() - memory.address()) as usize
    }
}
