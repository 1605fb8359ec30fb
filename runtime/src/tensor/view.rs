//! Borrowed memory as an operand or a target.

use super::Types;
use crate::autograd::{History, Part};
use crate::backend::Device;
use crate::error::or_panic;
use crate::shape::{AnyShape, IntoShape, element_count};
use crate::storage::{Layout, RawView};
use crate::{DType, Element, Error, ErrorKind, Result};
use std::marker::PhantomData;

/// A caller's memory as an operand, with no copy.
///
/// ```
/// use tensor_fn::prelude::*;
///
/// let pixels = [0u8, 51, 102, 255];
/// let image = View::new(shape![2, 2], &pixels)?;
/// assert_eq!(tensor_fn!(image as f32 / 255.0).to_vec(), [0.0, 0.2, 0.4, 1.0]);
/// # tensor_fn::Result::Ok(())
/// ```
pub struct View<'a, T, S = AnyShape, D = Device> {
    pub(crate) raw: RawView<'a>,
    borrow: PhantomData<&'a [T]>,
    types: Types<T, S, D>,
}

/// A caller's memory, or a part of a tensor, as the target of an update, with no copy.
///
/// ```
/// use tensor_fn::prelude::*;
///
/// let mut samples = vec![1.0f32, 2.0, 3.0, 4.0];
/// let mut frames = ViewMut::new(shape![2, 2], &mut samples)?;
/// let gain = [1.0f32, 0.5];
/// tensor_fn!(frames *= gain);
/// assert_eq!(samples, [1.0, 1.0, 3.0, 2.0]);
/// # tensor_fn::Result::Ok(())
/// ```
pub struct ViewMut<'a, T, S = AnyShape, D = Device> {
    pub(crate) raw: RawView<'a>,
    /// The history of the tensor that this is a part of, and where in it the part lies.
    pub(crate) whole: Option<(&'a mut Option<History>, Part)>,
    borrow: PhantomData<&'a mut [T]>,
    types: Types<T, S, D>,
}

/// The row-major layout of `shape`, if it has `len` elements.
pub(crate) fn layout_for(shape: &[usize], dtype: DType, len: usize) -> Result<Layout> {
    let count = element_count(shape, dtype)?;
    if count != len {
        let message = format!("shape {shape:?} has {count} elements, but the data has {len}");
        return Err(Error::new(ErrorKind::Shape, message));
    }
    Ok(Layout::contiguous(shape))
}

impl<'a, T: Element> View<'a, T> {
    /// Reads `data` as a row-major tensor of this shape, which must have as many elements.
    #[doc = example!("assert!(View::new([2, 2], &[1, 2, 3]).is_err());")]
    pub fn new<S: IntoShape>(shape: S, data: &'a [T]) -> Result<View<'a, T, S::Shape>> {
        let layout = layout_for(&shape.into_sizes(), T::DTYPE, data.len())?;
        // SAFETY: the layout covers the slice, which the view borrows.
        Ok(View::from_raw(unsafe { RawView::on_host(T::DTYPE, data.as_ptr(), layout) }))
    }
}

impl<'a, T: Element> ViewMut<'a, T> {
    /// Treats `data` as a row-major tensor of this shape, which must have as many elements.
    #[doc = example!("assert_eq!(ViewMut::new([2, 2], &mut [1, 2, 3, 4])?.shape(), [2, 2]);")]
    pub fn new<S: IntoShape>(shape: S, data: &'a mut [T]) -> Result<ViewMut<'a, T, S::Shape>> {
        let layout = layout_for(&shape.into_sizes(), T::DTYPE, data.len())?;
        // SAFETY: the layout covers the slice, which the view borrows.
        Ok(ViewMut::from_raw(unsafe { RawView::on_host(T::DTYPE, data.as_mut_ptr(), layout) }))
    }
}

impl<'a, T, S, D> View<'a, T, S, D> {
    pub(super) fn from_raw(raw: RawView<'a>) -> Self {
        Self { raw, borrow: PhantomData, types: PhantomData }
    }
}

impl<'a, T, S, D> ViewMut<'a, T, S, D> {
    pub(super) fn from_raw(raw: RawView<'a>) -> Self {
        Self { raw, whole: None, borrow: PhantomData, types: PhantomData }
    }
}

impl<T: Element, S, D> Clone for View<'_, T, S, D> {
    fn clone(&self) -> Self {
        Self::from_raw(self.raw.clone())
    }
}

macro_rules! views {
    ($($view:ident: $x:literal;)*) => {$(
        impl<T: Element, S, D> $view<'_, T, S, D> {
            super::shape_methods!($x, in memory);

            /// A copy of the elements, in row-major order.
            #[doc = example!($x, "assert_eq!(x.to_vec(), [1.0; 6]);")]
            #[track_caller]
            pub fn to_vec(&self) -> Vec<T> {
                or_panic(self.raw.to_vec())
            }
        }
    )*};
}

views! {
    View: "let x = View::new([2, 3], &[1.0f32; 6])?;";
    ViewMut: "let mut data = [1.0f32; 6];\nlet x = ViewMut::new([2, 3], &mut data)?;";
}
