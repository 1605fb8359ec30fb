//! Parts of tensors.

use super::{RawTensor, Tensor, View, ViewMut};
use crate::autograd::{History, Part};
use crate::error::or_panic;
use crate::shape::{Selection, Selector};
use crate::storage::RawView;
use crate::{Element, Result};

impl<T: Element, S, D> Tensor<T, S, D> {
    /// A part of the tensor, which shares its storage.
    ///
    /// For each of the first axes, `..` keeps it and its type, another range makes it `dyn`, an
    /// integer drops it, and a [`Step`](crate::Step) strides or reverses. Negative positions count
    /// from the end. A range must lie within its axis.
    ///
    /// ```
    /// use tensor_fn::prelude::*;
    ///
    /// let x = Tensor::from_fn(shape![2, 3, 4], |i| i as i32);
    /// let last: Tensor<i32, shape![3, 4]> = x.slice(-1);
    /// let corner: Tensor<i32, shape![2, dyn]> = x.slice((.., 1.., 0));
    /// assert_eq!(corner.to_vec(), [4, 8, 16, 20]);
    /// ```
    #[track_caller]
    pub fn slice<P: Selection<S>>(&self, part: P) -> Tensor<T, P::Out, D> {
        or_panic(self.try_slice(part))
    }

    /// As [`slice`](Self::slice), with a position out of range as an error.
    #[doc = example!("assert!(tensor![1, 2, 3].try_slice(1..5).is_err());")]
    pub fn try_slice<P: Selection<S>>(&self, part: P) -> Result<Tensor<T, P::Out, D>> {
        let selectors = part.selectors();
        self.raw.view(|layout| layout.select(&selectors)).map(Tensor::from_raw)
    }

    /// A part of the tensor, as [`slice`](Self::slice) selects it, to update in a formula.
    ///
    /// If anyone else holds the storage, the tensor is copied first. Gradients flow through the
    /// update as through one of the whole tensor.
    ///
    /// ```
    /// use tensor_fn::prelude::*;
    ///
    /// let mut x = tensor![[1, 2], [3, 4]];
    /// let mut column = x.slice_mut((.., 0));
    /// tensor_fn!(column *= 10);
    /// assert_eq!(x.to_vec(), [10, 2, 30, 4]);
    /// ```
    #[track_caller]
    pub fn slice_mut<P: Selection<S>>(&mut self, part: P) -> ViewMut<'_, T, P::Out, D> {
        let RawTensor { array, history } = &mut self.raw;
        or_panic(array.make_writable());
        let whole = Some((history, &Part::new(array.shape(), None)));
        or_panic(ViewMut::part_of(&array.as_view(), whole, &part.selectors()))
    }
}

impl<'a, T: Element, S, D> View<'a, T, S, D> {
    /// A part of the view, as [`Tensor::slice`] selects it.
    #[doc = example!(
        "assert_eq!(View::new([2, 2], &[1, 2, 3, 4])?.slice((.., 0)).to_vec(), [1, 3]);"
    )]
    #[track_caller]
    pub fn slice<P: Selection<S>>(&self, part: P) -> View<'a, T, P::Out, D> {
        View::from_raw(or_panic(self.raw.select(&part.selectors())))
    }
}

impl<'a, T: Element, S, D> ViewMut<'a, T, S, D> {
    /// A part of the view, as [`Tensor::slice`] selects it, to update in a formula.
    #[doc = example!("let mut data = [1, 2, 3, 4];",
        "let mut view = ViewMut::new([2, 2], &mut data)?;", "let mut row = view.slice_mut(1);",
        "row *= 10;", "assert_eq!(data, [1, 2, 30, 40]);")]
    #[track_caller]
    pub fn slice_mut<P: Selection<S>>(&mut self, part: P) -> ViewMut<'_, T, P::Out, D> {
        let whole = self.whole.as_mut().map(|(history, part)| (&mut **history, &*part));
        or_panic(ViewMut::part_of(&self.raw, whole, &part.selectors()))
    }

    fn part_of(
        view: &RawView<'a>,
        whole: Option<(&'a mut Option<History>, &Part)>,
        selectors: &[Selector],
    ) -> Result<Self> {
        let mut inner = Self::from_raw(view.select(selectors)?);
        if let Some((history, outer)) = whole {
            inner.whole =
                Some((history, Part { layout: outer.layout.select(selectors)?, ..outer.clone() }));
        }
        Ok(inner)
    }
}
