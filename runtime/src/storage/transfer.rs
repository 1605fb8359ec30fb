//! A region of a buffer, and its dense copy in a slot.

use super::{Layout, Location, RawView};
use crate::{DType, Result};
use std::ops::Range;
use tensor_fn_kernels::Dims;
use tensor_fn_kernels::kernel::Buffer;

/// The elements of a region, in the order of their addresses. The copy keeps that order, so a
/// transposed or reversed operand is copied in runs too.
#[derive(Clone, Debug)]
pub(crate) struct Transfer {
    /// The lowest address.
    start: u64,
    /// The length and the stride, in elements, of each axis, from the outermost.
    axes: Dims<(usize, usize)>,
    dtype: DType,
}

impl Transfer {
    /// The transfer, and the copy as a kernel sees it at `address`.
    pub fn new(
        buffer: &Buffer,
        region: &[Range<usize>],
        dtype: DType,
        address: u64,
    ) -> (Self, Buffer) {
        let size = dtype.size();
        let shape: Dims = region.iter().map(Range::len).collect();
        let mut copy = Buffer::contiguous(buffer.name, dtype, address, &shape);
        let mut transfer = Self { start: buffer.address, axes: Dims::new(), dtype };
        if shape.contains(&0) {
            transfer.axes.push((0, 1));
            return (transfer, copy);
        }

        let mut order: Dims = (0..shape.len()).rev().collect();
        tensor_fn_kernels::sort_axes(&mut order, &|axis| (buffer.strides[axis] as i128).abs());
        let mut dense = 1;
        for axis in order {
            let (len, stride) = (shape[axis], buffer.strides[axis]);
            let lowest = if stride < 0 { region[axis].end - 1 } else { region[axis].start };
            let skipped = lowest as i64 * stride as i64 * size as i64;
            transfer.start = transfer.start.wrapping_add_signed(skipped);
            copy.strides[axis] = stride.signum() * dense as isize;
            if stride < 0 {
                copy.address += ((len - 1) * dense * size) as u64;
            }
            if stride != 0 && len > 1 {
                dense *= len;
                match transfer.axes.first_mut() {
                    Some((inner, step)) if *inner * *step == stride.unsigned_abs() => *inner *= len,
                    _ => transfer.axes.insert(0, (len, stride.unsigned_abs())),
                }
            }
        }
        (transfer, copy)
    }

    pub fn bytes(&self) -> usize {
        self.axes.iter().fold(self.dtype.size(), |bytes, axis| bytes * axis.0)
    }

    /// The bytes of each run of neighbouring elements, and where each starts, in rising order.
    pub fn runs(&self) -> (usize, impl Iterator<Item = u64> + Clone) {
        let (outer, len) = match self.axes.split_last() {
            Some((&(len, 1), outer)) => (outer, len),
            _ => (&self.axes[..], 1),
        };
        let start = move |number: usize| {
            let (_, skipped) =
                outer.iter().rfold((number, 0), |(rest, skipped), &(len, stride)| {
                    (rest / len, skipped + rest % len * stride)
                });
            self.start + (skipped * self.dtype.size()) as u64
        };
        (len * self.dtype.size(), (0..outer.iter().map(|axis| axis.0).product()).map(start))
    }

    /// Copies between the region, in the host's memory, and the dense copy at `slot`.
    ///
    /// # Safety
    /// Both are allocated, and nothing else uses the one that is written.
    pub unsafe fn copy_on_host(&self, slot: u64, into_slot: bool) -> Result<()> {
        let shape: Dims = self.axes.iter().map(|axis| axis.0).collect();
        let dense = Layout::contiguous(&shape);
        let strides = self.axes.iter().map(|axis| axis.1 as isize).collect();
        let ends = [(slot, dense), (self.start, Layout { offset: 0, shape, strides })];
        // SAFETY: passed on to the caller.
        unsafe {
            let [slot, region] =
                ends.map(|end| RawView::new(self.dtype, end.0, end.1, Location::Host));
            if into_slot { slot.copy_from(&region) } else { region.copy_from(&slot) }
        }
    }
}
