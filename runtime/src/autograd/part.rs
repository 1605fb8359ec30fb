//! Parts of tensors on the tape. Their gradients stay as small as they are, so that a loop over a
//! tensor's rows costs each row once.

use super::History;
use super::history::{Backward, Record};
use crate::Result;
use crate::storage::{Array, Layout, RawView};
use std::ops::Range;
use std::sync::Arc;
use tensor_fn_kernels::Dims;
use tensor_fn_kernels::plan::Crop;

/// Some elements of a tensor, none of them twice.
#[derive(Clone)]
pub(crate) struct Part {
    /// The tensor's shape.
    pub(crate) whole: Dims,
    /// Where they would lie if the tensor were row-major.
    pub(crate) layout: Layout,
    /// If set, only this much of the layout.
    pub(crate) crop: Option<Crop>,
}

impl Part {
    pub(crate) fn new(whole: &[usize], crop: Option<Crop>) -> Self {
        Self { whole: whole.into(), layout: Layout::contiguous(whole), crop }
    }

    /// Calls `visit` on each of its boxes in a row-major `whole`, with that box's place in the part.
    pub(super) fn each_block(
        &self,
        whole: &Array,
        mut visit: impl FnMut(RawView<'_>, &[Range<usize>]) -> Result<()>,
    ) -> Result<()> {
        let part = self.uncropped(whole);
        let Some(crop) = &self.crop else { return visit(part.as_view(), &[]) };
        crop.blocks().iter().try_for_each(|[from, to]| visit(part.as_view().region(from), to))
    }

    fn uncropped(&self, whole: &Array) -> Array {
        assert!(whole.layout.is_contiguous() && whole.shape() == &self.whole[..]);
        let offset = whole.layout.offset + self.layout.offset;
        whole.with_layout(Layout { offset, ..self.layout.clone() })
    }

    /// If it is the whole with its axes split, merged or exchanged, the order that undoes that.
    pub(super) fn axes_in_whole(&self) -> Option<Dims> {
        let mut order: Dims = (0..self.layout.shape.len()).collect();
        tensor_fn_kernels::sort_axes(&mut order, &|axis| -(self.layout.strides[axis] as i128));
        let is_whole =
            self.crop.is_none() && self.layout.len() == self.whole.iter().product::<usize>();
        (is_whole && self.layout.permuted(&order).is_contiguous()).then_some(order)
    }
}

/// A row-major copy of all of a view, or of a crop of it.
pub(super) fn copy_of(view: &RawView<'_>, crop: Option<&Crop>) -> Result<Array> {
    let Some(crop) = crop else { return view.copied() };
    // SAFETY: the blocks cover the new array, which has no other owner.
    unsafe {
        let copy = Array::uninit(view.dtype, &crop.shape(), &view.device())?;
        for [from, to] in crop.blocks() {
            copy.as_view().region(&to).copy_from(&view.region(&from))?;
        }
        Ok(copy)
    }
}

impl History {
    /// The history of a part of the tensor that has this one.
    pub(crate) fn part(&self, part: Part) -> Self {
        let backward = Backward::Part(Arc::new(part));
        Self::entry(Record { sources: vec![self.clone()], reaches: vec![vec![0]], backward })
    }

    /// As [`part`](Self::part), for what `select` takes of a tensor of this `shape`, cropped.
    ///
    /// A part of a view is made a part of the view's source. The gradient of `x.t().slice(7)` then
    /// need not pass through a tensor of the size of `x.t()`.
    pub(super) fn select(
        &self,
        shape: &[usize],
        select: impl Fn(&Layout) -> Option<Layout>,
        crop: Option<Crop>,
    ) -> Self {
        if let Self::Output(entry, _) = self
            && let Some(Record { sources, backward: Backward::Part(view), .. }) = &*entry.record()
            && let (None, Some(layout)) = (&view.crop, select(&view.layout))
        {
            return sources[0].part(Part { whole: view.whole.clone(), layout, crop });
        }
        let layout = select(&Layout::contiguous(shape)).expect("it works on a row-major layout");
        self.part(Part { whole: shape.into(), layout, crop })
    }

    /// The history of a tensor that had the history `old` until `new` overwrote a part of it.
    pub(crate) fn patched(old: Option<Self>, new: Option<Self>, part: Part) -> Option<Self> {
        let has_new = new.is_some();
        Self::derived(new.into_iter().chain(old).collect(), move |mut seed, wanted| {
            if !(seed.is_writable() && seed.layout.is_contiguous()) {
                seed = seed.as_view().copied()?;
            }
            // The sources come in order, so the part is taken out before it is cleared.
            let gradients = wanted.iter().map(|wanted| {
                if has_new && wanted.source == 0 {
                    return copy_of(&part.uncropped(&seed).as_view(), part.crop.as_ref());
                }
                // SAFETY: the seed has no other owner.
                part.each_block(&seed, |block, _| unsafe { block.clear() })?;
                Ok(seed.clone())
            });
            gradients.collect()
        })
    }
}
