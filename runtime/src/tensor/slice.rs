//! Parts of tensors.

use super::{Layout, RawTensor, RawView, Tensor, View, ViewMut};
use crate::autograd::{History, derive};
use crate::error::or_panic;
use crate::operand::Window;
use crate::shape::{Selection, Selector};
use crate::{Element, Result};

impl RawTensor {
    /// The part that `select` takes of any layout of this shape. No two of its positions may share
    /// an element.
    pub(crate) fn part(&self, select: impl Fn(&Layout) -> Result<Layout>) -> Result<Self> {
        let mut part = self.with_layout(select(&self.layout)?);
        if self.history.is_some() {
            let shape = self.layout.shape.clone();
            let window = select(&Layout::contiguous(&shape))?;
            derive(self, &mut part, move |gradient| gradient.among_zeros(&shape, &window));
        }
        Ok(part)
    }

    fn sliced(&self, selectors: &[Selector]) -> Result<Self> {
        self.part(|layout| layout.select(selectors))
    }

    /// Row-major zeros of `shape`, with this tensor's elements in `window`.
    pub(crate) fn among_zeros(&self, shape: &[usize], window: &Layout) -> Result<Self> {
        let whole = Self::zeros(self.dtype, shape, &self.device())?;
        // SAFETY: the window is a part of the new tensor, which has no other owner.
        unsafe { whole.as_view().with_layout(window.clone()).copy_from(&self.as_view())? };
        Ok(whole)
    }
}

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
    pub fn try_slice<P: Selection<S>>(&self, part: P) -> Result<Tensor<T, P::Out, D>> {
        self.raw.sliced(&part.selectors()).map(Tensor::from_raw)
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
        or_panic(self.raw.make_writable());
        let RawTensor { storage, dtype, layout, history } = &mut self.raw;
        let window =
            Window { whole: layout.shape.clone(), part: Layout::contiguous(&layout.shape) };
        let whole = RawView::of(storage, *dtype, layout.clone());
        or_panic(ViewMut::part_of(&whole, Some((history, &window)), &part.selectors()))
    }
}

impl<'a, T: Element, S, D> View<'a, T, S, D> {
    /// A part of the view, as [`Tensor::slice`] selects it.
    #[track_caller]
    pub fn slice<P: Selection<S>>(&self, part: P) -> View<'a, T, P::Out, D> {
        View::from_raw(self.raw.with_layout(or_panic(self.raw.layout.select(&part.selectors()))))
    }
}

impl<'a, T: Element, S, D> ViewMut<'a, T, S, D> {
    /// A part of the view, as [`Tensor::slice`] selects it, to update in a formula.
    #[track_caller]
    pub fn slice_mut<P: Selection<S>>(&mut self, part: P) -> ViewMut<'_, T, P::Out, D> {
        let whole = self.whole.as_mut().map(|(history, window)| (&mut **history, &*window));
        or_panic(ViewMut::part_of(&self.raw, whole, &part.selectors()))
    }

    fn part_of(
        view: &RawView<'a>,
        whole: Option<(&'a mut Option<History>, &Window)>,
        selectors: &[Selector],
    ) -> Result<Self> {
        let mut part = Self::from_raw(view.with_layout(view.layout.select(selectors)?));
        if let Some((history, window)) = whole {
            let window =
                Window { whole: window.whole.clone(), part: window.part.select(selectors)? };
            part.whole = Some((history, window));
        }
        Ok(part)
    }
}
