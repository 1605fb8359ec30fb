//! Conversions to and from ndarray's arrays.

use super::Tensor;
use crate::Element;
use crate::error::or_panic;
use crate::shape::element_count;
use crate::storage::{self, Layout, reach};
use ndarray::{Array, ArrayD, ArrayView, ArrayViewD, Axis, Dimension, IxDyn, ShapeBuilder};

/// Takes over the array's memory, whatever its layout, with no copy.
impl<T: Element, R: Dimension> From<Array<T, R>> for Tensor<T> {
    #[track_caller]
    fn from(array: Array<T, R>) -> Self {
        or_panic(element_count(array.shape(), T::DTYPE));
        let (shape, strides) = (array.shape().into(), array.strides().into());
        let (values, offset) = array.into_raw_vec_and_offset();
        let layout = Layout { offset: offset.unwrap_or(0) as isize, shape, strides };
        Self::from_raw(storage::Array::from_vec(values, layout))
    }
}

/// Copies the view's elements. A formula reads a view as it is.
impl<T: Element, R: Dimension> From<ArrayView<'_, T, R>> for Tensor<T> {
    #[track_caller]
    fn from(view: ArrayView<'_, T, R>) -> Self {
        Self::from(view.to_owned())
    }
}

impl<T: Element, S, D> Tensor<T, S, D> {
    /// A copy of the elements, as a row-major array.
    #[doc = example!("assert_eq!(tensor![[1, 2], [3, 4]].to_ndarray()[[1, 0]], 3);")]
    #[track_caller]
    pub fn to_ndarray(&self) -> ArrayD<T> {
        self.clone().into_ndarray()
    }

    /// The elements as an array, with no copy where [`into_vec`](Self::into_vec) needs none, in any
    /// order of the axes.
    #[doc = example!("assert_eq!(tensor![[1, 2], [3, 4]].t().into_ndarray()[[1, 0]], 2);")]
    #[track_caller]
    pub fn into_ndarray(mut self) -> ArrayD<T> {
        let mut order: Vec<usize> = (0..self.ndim()).collect();
        if self.raw.is_writable() {
            order.sort_by_key(|&axis| std::cmp::Reverse(self.strides()[axis]));
        }
        self.raw.array.layout = self.raw.layout.permuted(&order);
        let mut inverse = order.clone();
        inverse.sort_by_key(|&place| order[place]);
        let array = ArrayD::from_shape_vec(IxDyn(self.shape()), self.into_vec());
        array.expect("a tensor has as many elements as its shape").permuted_axes(inverse)
    }

    /// The elements as an array view, with no copy, if they are on the host.
    #[doc = example!("assert_eq!(tensor![1, 2].as_ndarray().unwrap().sum(), 3);")]
    pub fn as_ndarray(&self) -> Option<ArrayViewD<'_, T>> {
        if !self.raw.is_on_host() {
            return None;
        }
        if self.is_empty() {
            return ArrayViewD::from_shape(self.shape(), &[]).ok();
        }
        // ndarray takes no negative strides: start at the lowest address, then turn those axes.
        let backward = || (0..self.ndim()).filter(|&axis| self.strides()[axis] < 0);
        let first = std::ptr::with_exposed_provenance::<T>(self.raw.address() as usize);
        let lowest = first.wrapping_offset(reach(self.shape(), self.strides()).0);
        let strides: Vec<usize> =
            self.strides().iter().map(|stride| stride.unsigned_abs()).collect();
        // SAFETY: this reaches exactly the tensor's elements, and no one writes while we borrow it.
        let mut view = unsafe {
            ArrayViewD::from_shape_ptr(IxDyn(self.shape()).strides(IxDyn(&strides)), lowest)
        };
        backward().for_each(|axis| view.invert_axis(Axis(axis)));
        Some(view)
    }
}
