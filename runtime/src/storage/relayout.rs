//! The layouts of views: each function reaches only elements that its argument does.

use super::Layout;
use crate::shape::{Selector, find_position};
use crate::{Error, ErrorKind, Result};
use std::ops::{Bound, Range};
use tensor_fn_kernels::Dims;

impl Layout {
    /// Axis `i` of the result is axis `order[i]`. An axis that is left out must have size 1.
    pub(crate) fn permuted(&self, order: &[usize]) -> Self {
        let shape = order.iter().map(|&axis| self.shape[axis]).collect();
        let strides = order.iter().map(|&axis| self.strides[axis]).collect();
        Self { offset: self.offset, shape, strides }
    }

    /// A range of each of the first axes, and all of the others.
    pub(crate) fn region(&self, ranges: &[Range<usize>]) -> Self {
        let mut part = self.clone();
        for (axis, range) in ranges.iter().enumerate() {
            assert!(range.end <= self.shape[axis], "a part lies inside its axis");
            part.shape[axis] = range.len();
            part.offset +=
                if range.is_empty() { 0 } else { range.start as isize * self.strides[axis] };
        }
        part
    }

    /// What the selectors take of the first axes, and all of the others.
    pub(crate) fn select(&self, selectors: &[Selector]) -> Result<Self> {
        let shape = &self.shape[..];
        if selectors.len() > shape.len() {
            let message = format!("cannot slice {} axes of shape {shape:?}", selectors.len());
            return Err(Error::new(ErrorKind::Shape, message));
        }
        let mut part = Self { offset: self.offset, shape: Dims::new(), strides: Dims::new() };
        for (axis, &stride) in self.strides.iter().enumerate() {
            let (first, len, step) = match selectors.get(axis) {
                None => (0, shape[axis], 1),
                Some(&Selector::Range { start, end, step }) => {
                    positions(start, end, step, axis, shape)?
                }
                Some(&Selector::At(position)) => {
                    part.offset += find_position(position, axis, shape)? as isize * stride;
                    continue;
                }
            };
            part.offset += first as isize * stride;
            part.shape.push(len);
            part.strides.push(stride * step);
        }
        Ok(part)
    }

    /// The same elements, in row-major order, in a shape with as many; none if no strides do that.
    pub(crate) fn reshaped(&self, shape: &[usize]) -> Option<Self> {
        let mut new = Self { offset: self.offset, ..Self::contiguous(shape) };
        if self.is_contiguous() {
            return Some(new);
        }
        // From the innermost axis out, new axes are cut from runs of evenly spaced elements.
        let mut old = self.shape.iter().zip(&self.strides).rev().filter(|(size, _)| **size != 1);
        let (mut run, mut stride) = (1, 1);
        for (&size, slot) in shape.iter().zip(&mut new.strides).rev() {
            while run % size != 0 {
                let (&next_size, &next_stride) = old.next()?;
                if run == 1 {
                    stride = next_stride;
                } else if next_stride != stride * run as isize {
                    return None;
                }
                run *= next_size;
            }
            *slot = stride;
            (run, stride) = (run / size, stride * size as isize);
        }
        Some(new)
    }

    /// Stretched to `shape`; none if it does not broadcast to that. `const_axes` has a bit for each axis
    /// that never stretches, the lowest for the last.
    pub(crate) fn broadcast(&self, shape: &[usize], const_axes: u8) -> Option<Self> {
        let added = shape.len().checked_sub(self.shape.len())?;
        let mut strides = Dims::from_elem(0, shape.len());
        for (from_end, axis) in (0..self.shape.len()).rev().enumerate() {
            let stretches = u64::from(const_axes) >> from_end & 1 == 0;
            match self.shape[axis] {
                size if size == shape[added + axis] => strides[added + axis] = self.strides[axis],
                1 if stretches => {}
                _ => return None,
            }
        }
        Some(Self { offset: self.offset, shape: shape.into(), strides })
    }
}

/// The first position that a range takes of an axis, how many it takes, and the step between them.
fn positions(
    start: isize,
    end: Bound<isize>,
    step: isize,
    axis: usize,
    shape: &[usize],
) -> Result<(usize, usize, isize)> {
    let size = shape[axis] as isize;
    let from_start = |position: isize| if position < 0 { position + size } else { position };
    let (from, to) = match end {
        Bound::Included(last) => (from_start(start), from_start(last).saturating_add(1)),
        Bound::Excluded(end) => (from_start(start), from_start(end)),
        Bound::Unbounded => (from_start(start), size),
    };
    if step == 0 {
        return Err(Error::new(
            ErrorKind::Position,
            format!("the step along axis {axis} must not be 0"),
        ));
    }
    if !(0..=size).contains(&from) || !(0..=size).contains(&to) {
        let end = match end {
            Bound::Included(last) => format!("={last}"),
            Bound::Excluded(end) => end.to_string(),
            Bound::Unbounded => String::new(),
        };
        let message =
            format!("range {start}..{end} is out of range for axis {axis} of shape {shape:?}");
        return Err(Error::new(ErrorKind::Position, message));
    }
    let first = (if step > 0 { from } else { to - 1 }) as usize;
    Ok(match ((to - from).max(0) as usize).div_ceil(step.unsigned_abs()) {
        0 => (0, 0, 1),
        1 => (first, 1, 1),
        len => (first, len, step),
    })
}
