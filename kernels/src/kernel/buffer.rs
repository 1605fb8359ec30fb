//! Strided memory, on any device.

use crate::{DType, Dims};

/// A place in the list of buffers that a kernel is run with.
pub type BufferId = usize;

/// Where a tensor's elements are. It owns nothing.
#[derive(Clone, Debug)]
pub struct Buffer {
    /// The tensor's name in the formula; not always an identifier, nor unique.
    pub name: &'static str,
    /// The type of the stored elements.
    pub dtype: DType,
    /// The address of the element at position 0 of every axis, aligned for `dtype`. On the host it
    /// is a pointer whose provenance was exposed.
    pub address: u64,
    /// The size of each axis.
    pub shape: Dims,
    /// The distance between neighbours along each axis, in elements.
    pub strides: Dims<isize>,
}

impl Buffer {
    /// A row-major buffer.
    pub fn contiguous(name: &'static str, dtype: DType, address: u64, shape: &[usize]) -> Self {
        let mut strides = Dims::from_elem(0, shape.len());
        let mut stride = 1isize;
        for (slot, &size) in strides.iter_mut().zip(shape).rev() {
            *slot = stride;
            stride = stride.wrapping_mul(size as isize);
        }
        Self { name, dtype, address, shape: shape.into(), strides }
    }

    /// The bytes of a row-major copy, saturating.
    pub fn bytes(&self) -> usize {
        self.shape.iter().copied().fold(self.dtype.size(), usize::saturating_mul)
    }
}
