//! Reads and writes the elements of a view that is on the host or in a file, in row-major order.

use super::{Array, Layout, RawView, Transfer};
use crate::Result;
use crate::backend::Device;
use std::ptr::with_exposed_provenance;

impl RawView<'_> {
    /// A row-major copy on the host.
    pub(crate) fn load(&self) -> Result<Array> {
        let Some(file) = self.location.file() else { return self.copy_to(&Device::cpu()) };
        let (transfer, dense, copy) = self.in_file_order()?;
        // SAFETY: the array has no other owner, and a file gives valid elements.
        file.read(&transfer, unsafe { dense.as_view().bytes_mut() })?;
        dense.with_layout(copy).to_contiguous()
    }

    /// Overwrites these elements with those of an array on the host.
    ///
    /// # Safety
    /// The caller must have exclusive access to these elements.
    pub(crate) unsafe fn overwrite(&self, source: &Array) -> Result<()> {
        // SAFETY: passed on to the caller, and the dense copy has no other user.
        unsafe {
            let Some(file) = self.location.file() else { return self.copy_from(&source.as_view()) };
            let (transfer, dense, copy) = self.in_file_order()?;
            dense.with_layout(copy).as_view().copy_from(&source.as_view())?;
            file.write(&transfer, dense.host_bytes()).map(drop)
        }
    }

    /// The transfer of all elements, memory for them, and their layout there.
    fn in_file_order(&self) -> Result<(Transfer, Array, Layout)> {
        let (buffer, _) = self.clone().into_buffer("");
        let all: Vec<_> = buffer.shape.iter().map(|&size| 0..size).collect();
        let (transfer, copy) = Transfer::new(&buffer, &all, self.dtype, 0);
        let size = self.dtype.size();
        let dense = Array::zeros(self.dtype, &[transfer.bytes() / size], &Device::cpu())?;
        let offset = (copy.address as usize / size) as isize;
        Ok((transfer, dense, Layout { offset, shape: copy.shape, strides: copy.strides }))
    }

    /// The bytes of at most so many elements of a view on the host, from all over it. Which ones
    /// depends on its shape alone.
    pub(crate) fn sample(&self, most: usize) -> Vec<u8> {
        assert!(self.is_on_host());
        let (Layout { shape, strides, .. }, size) = (&self.layout, self.dtype.size());
        let (len, mut bytes) = (self.layout.len(), Vec::new());
        let (count, gap) = (len.min(most), (len / most).max(1));
        for number in 0..count {
            // Even steps could all meet one column.
            let flat =
                (number as u128 * len as u128 / count as u128) as usize + number * 7919 % gap;
            let (_, skipped) = shape.iter().zip(strides).rfold((flat, 0), |(rest, sum), axis| {
                (rest / axis.0, sum + (rest % axis.0) as isize * axis.1)
            });
            let address = self.address().wrapping_add_signed((skipped * size as isize) as i64);
            let element = with_exposed_provenance(address as usize);
            // SAFETY: it is one of the view's elements, which are alive.
            bytes.extend_from_slice(unsafe { std::slice::from_raw_parts(element, size) });
        }
        bytes
    }
}
