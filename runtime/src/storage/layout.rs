//! Where a tensor's elements lie in its memory.

use crate::DType;
use tensor_fn_kernels::Dims;

/// Sizes, strides and a start, all in elements.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Layout {
    /// The place of the element at position 0 of every axis.
    pub(crate) offset: isize,
    pub(crate) shape: Dims,
    pub(crate) strides: Dims<isize>,
}

/// A derived one would copy size by size, which shows in small calls.
impl Clone for Layout {
    #[inline]
    fn clone(&self) -> Self {
        if !self.shape.spilled() && !self.strides.spilled() {
            // SAFETY: it is then plain numbers, and owns no memory.
            return unsafe { std::ptr::read(self) };
        }
        let (shape, strides) = (Dims::from_slice(&self.shape), Dims::from_slice(&self.strides));
        Self { offset: self.offset, shape, strides }
    }
}

impl Layout {
    /// Row-major.
    #[inline]
    pub(crate) fn contiguous(shape: &[usize]) -> Self {
        Self::in_order(shape, 0..shape.len())
    }

    /// Dense, with the axes in this order from the outermost to the innermost.
    #[inline]
    pub(crate) fn in_order(shape: &[usize], order: impl DoubleEndedIterator<Item = usize>) -> Self {
        let mut strides = Dims::from_elem(0, shape.len());
        let mut stride = 1isize;
        for axis in order.rev() {
            strides[axis] = stride;
            stride = stride.wrapping_mul(shape[axis].max(1) as isize);
        }
        Self { offset: 0, shape: Dims::from_slice(shape), strides }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// The address of the element at position 0 of every axis, if the offset counts from `base`.
    #[inline]
    pub(crate) fn address(&self, base: u64, dtype: DType) -> u64 {
        base.wrapping_add_signed(self.offset as i64 * dtype.size() as i64)
    }

    /// Whether the elements follow each other in row-major order.
    #[inline]
    pub(crate) fn is_contiguous(&self) -> bool {
        let mut expected = 1;
        for (&size, &stride) in self.shape.iter().zip(&self.strides).rev() {
            if size != 1 && stride != expected {
                return self.shape.contains(&0);
            }
            expected *= size as isize;
        }
        true
    }

    /// Whether two positions share an element. Only broadcasting makes such a layout.
    #[inline]
    pub(crate) fn overlaps(&self) -> bool {
        self.shape.iter().zip(&self.strides).any(|(&size, &stride)| size > 1 && stride == 0)
    }
}

/// How far the elements reach before and after the one at position 0 of every axis.
pub(crate) fn reach(shape: &[usize], strides: &[isize]) -> (isize, isize) {
    let ends =
        shape.iter().zip(strides).map(|(&size, step)| size.saturating_sub(1) as isize * step);
    ends.fold((0, 0), |(back, forth), end| (back + end.min(0), forth + end.max(0)))
}
