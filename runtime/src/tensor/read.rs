//! Reading elements on the host.

use super::{RawTensor, Tensor};
use crate::error::or_panic;
use crate::shape::{IntegerList, find_position};
use crate::storage::Layout;
use crate::{Element, Error, ErrorKind, Result};
use std::sync::Arc;

impl RawTensor {
    #[inline]
    fn at<T: Element>(&self, positions: &[isize]) -> Result<T> {
        let Layout { mut offset, ref shape, ref strides } = self.layout;
        if positions.len() != shape.len() {
            let message = format!(
                "`at` needs one position for each axis of shape {shape:?}, not {positions:?}"
            );
            return Err(Error::new(ErrorKind::Shape, message));
        }
        for (axis, &position) in positions.iter().enumerate() {
            offset += find_position(position, axis, shape)? as isize * strides[axis];
        }
        if self.is_on_host() {
            let first = std::ptr::with_exposed_provenance::<T>(self.memory.address() as usize);
            // SAFETY: the positions are in range, and no one writes while we borrow the tensor.
            return Ok(unsafe { first.offset(offset).read() });
        }
        Ok(self.with_layout(Layout { offset, ..Layout::contiguous(&[]) }).as_view().to_vec()?[0])
    }
}

/// Reading from a GPU waits for the work that writes the tensor.
impl<T: Element, S, D> Tensor<T, S, D> {
    /// A copy of the elements, in row-major order.
    #[doc = example!("assert_eq!(tensor![[1, 2], [3, 4]].t().to_vec(), [1, 3, 2, 4]);")]
    #[track_caller]
    pub fn to_vec(&self) -> Vec<T> {
        or_panic(self.try_to_vec())
    }

    /// As [`to_vec`](Self::to_vec), with a failed allocation or device as an error.
    #[doc = example!("assert_eq!(tensor![1, 2].try_to_vec()?, [1, 2]);")]
    pub fn try_to_vec(&self) -> Result<Vec<T>> {
        self.raw.as_view().to_vec()
    }

    /// The elements, in row-major order. A contiguous host tensor that shares its storage with no
    /// other hands it over, so a vector passes through [`from_vec`](Tensor::from_vec) and back
    /// untouched.
    #[doc = example!("assert_eq!(Tensor::from_vec([2], vec![1, 2])?.into_vec(), [1, 2]);")]
    #[track_caller]
    pub fn into_vec(mut self) -> Vec<T> {
        let (layout, len) = (self.raw.layout.clone(), self.len());
        if len > 0
            && layout.is_contiguous()
            && let Some(memory) = Arc::get_mut(&mut self.raw.array.memory)
            // SAFETY: these are the tensor's elements, and it is dropped without another read.
            && let Some(values) = unsafe { memory.take_vec(layout.offset as usize, len) }
        {
            return values;
        }
        self.to_vec()
    }

    /// The elements with no copy, if they are on the host and [contiguous](Self::is_contiguous).
    #[doc = example!("assert_eq!(tensor![[1, 2], [3, 4]].as_slice(), Some(&[1, 2, 3, 4][..]));")]
    pub fn as_slice(&self) -> Option<&[T]> {
        // SAFETY: these are the tensor's elements, and no one writes while we borrow it.
        (self.raw.is_on_host() && self.is_contiguous())
            .then(|| unsafe { self.raw.as_view().as_slice() })
    }

    /// The element of a tensor that has exactly one.
    #[doc = example!("assert_eq!(tensor![[7]].item(), 7);")]
    #[track_caller]
    pub fn item(&self) -> T {
        assert!(
            self.len() == 1,
            "`item` needs a tensor of one element, not of shape {:?}: use `at` or `to_vec`",
            self.shape()
        );
        self.at(&[0; crate::shape::MAX_RANK][..self.ndim()])
    }

    /// The element at these positions, one for each axis. A negative one counts from the end.
    #[doc = example!("assert_eq!(tensor![[1, 2], [3, 4]].at([0, -1]), 2);")]
    #[track_caller]
    pub fn at(&self, positions: impl IntegerList) -> T {
        or_panic(self.raw.at(&positions.to_list()))
    }
}

/// Two tensors are equal if their shapes and elements are, wherever they live.
impl<T: Element, S, D, OtherS, OtherD> PartialEq<Tensor<T, OtherS, OtherD>> for Tensor<T, S, D> {
    fn eq(&self, other: &Tensor<T, OtherS, OtherD>) -> bool {
        let on_host = |raw: &RawTensor| Tensor::<T>::from_raw(or_panic(raw.to_contiguous_host()));
        self.shape() == other.shape()
            && on_host(&self.raw).as_slice() == on_host(&other.raw).as_slice()
    }
}
