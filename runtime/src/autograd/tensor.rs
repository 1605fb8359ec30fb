//! A tensor without its types: an array and its history.

use super::{History, Leaf, is_recording};
use crate::Result;
use crate::backend::Device;
use crate::storage::{Array, Layout};
use std::ops::Deref;
use std::sync::Arc;

/// A [`Tensor`](crate::Tensor) without its types. Its methods pass gradients back; those of its
/// array do not.
#[derive(Clone)]
pub struct RawTensor {
    pub(crate) array: Array,
    pub(crate) history: Option<History>,
}

impl Deref for RawTensor {
    type Target = Array;

    #[inline]
    fn deref(&self) -> &Array {
        &self.array
    }
}

impl From<Array> for RawTensor {
    #[inline]
    fn from(array: Array) -> Self {
        Self { array, history: None }
    }
}

impl RawTensor {
    #[inline]
    pub(crate) fn requires_grad(&self) -> bool {
        self.history.is_some()
    }

    #[inline]
    pub(crate) fn leaf(&self) -> Option<&Arc<Leaf>> {
        self.history.as_ref()?.leaf()
    }

    /// A leaf's gradient, on this tensor's device: a clone of the leaf may have moved.
    pub(crate) fn gradient(&self) -> Result<Option<Array>> {
        let gradient = self.leaf().and_then(|leaf| leaf.gradient().clone());
        gradient.map(|sum| sum.into_dtype(self.dtype)?.to_device(&self.device())).transpose()
    }

    /// `array`, which was made from these tensors. `backward` maps its gradient to that of the
    /// source at some place.
    pub(crate) fn derived(
        array: Array,
        sources: &[&Self],
        backward: impl Fn(usize, &Array) -> Result<Array> + Send + Sync + 'static,
    ) -> Self {
        let tracked = sources.iter().enumerate().filter(|_| is_recording());
        let (places, histories): (Vec<_>, Vec<_>) =
            tracked.filter_map(|(at, source)| Some((at, source.history.clone()?))).unzip();
        let history = History::derived(histories, move |seed, wanted| {
            wanted.iter().map(|wanted| backward(places[wanted.source], &seed)).collect()
        });
        Self { array, history }
    }

    /// `array`, which holds the elements that `select` takes of any layout of this shape, each at
    /// most once. `select` may fail on a layout that is not row-major.
    pub(crate) fn selected(
        &self,
        array: Array,
        select: impl Fn(&Layout) -> Option<Layout>,
    ) -> Self {
        let history = self.history.as_ref().filter(|_| is_recording());
        Self { array, history: history.map(|whole| whole.select(self.shape(), select, None)) }
    }

    /// The view that `select` takes of any layout of this shape.
    pub(crate) fn view(&self, select: impl Fn(&Layout) -> Result<Layout>) -> Result<Self> {
        Ok(self.selected(self.with_layout(select(&self.layout)?), |layout| select(layout).ok()))
    }

    /// The tensor on `device`; itself, if it is there. An upload may still be under way.
    pub(crate) fn to_device(&self, device: &Device) -> Result<Self> {
        let home = self.device();
        if home.shares_queue(device) {
            return Ok(self.clone());
        }
        let copy = self.array.to_device(device)?;
        Ok(Self::derived(copy, &[self], move |_, gradient| gradient.to_device(&home)))
    }
}
