//! Adds up the gradients that reach one tensor. Those of halves add up in `f32`, since a `bf16` sum
//! of ones stops at 256.

use super::Part;
use crate::Result;
use crate::storage::Array;
use std::sync::Arc;

/// The sum so far. It stays on the device of its first term.
#[derive(Clone, Default)]
pub(super) struct Sum {
    whole: Option<Array>,
    /// Terms for parts. They wait for a whole one to be added into, which may yet come.
    parts: Vec<(Arc<Part>, Array)>,
    elements_in_parts: usize,
}

impl Sum {
    pub fn is_empty(&self) -> bool {
        self.whole.is_none() && self.parts.is_empty()
    }

    /// Adds a term for the whole tensor, or for a part of it.
    pub fn add(&mut self, term: Array, part: Option<&Arc<Part>>) -> Result<()> {
        let Some(part) = part else {
            self.whole = Some(match self.whole.take() {
                Some(total) => add(total, term)?,
                None => term,
            });
            return Ok(());
        };
        if let Some(order) = part.axes_in_whole() {
            return self
                .add(term.with_layout(term.layout.permuted(&order)).reshaped(&part.whole)?, None);
        }
        self.elements_in_parts += term.len();
        self.parts.push((part.clone(), term));
        if self.elements_in_parts > part.whole.iter().product() { self.add_parts() } else { Ok(()) }
    }

    /// None if no term came. It may be in `f32` for a tensor of halves.
    pub fn total(mut self) -> Result<Option<Array>> {
        self.add_parts()?;
        Ok(self.whole)
    }

    fn add_parts(&mut self) -> Result<()> {
        let Some((first, term)) = self.parts.first() else { return Ok(()) };
        let is_alone = self.whole.is_none() && self.parts.len() == 1;
        let dtype = if is_alone { term.dtype } else { term.dtype.compute() };
        let total = match self.whole.take() {
            Some(total) if has_room(&total) && total.layout.is_contiguous() => total,
            Some(total) => Array::sum_of(&[&total.as_view()], dtype)?,
            None => Array::zeros(dtype, &first.whole, &term.device())?,
        };
        for (part, term) in self.parts.drain(..) {
            let term = term.to_device(&total.device())?;
            // SAFETY: the total has no other owner.
            part.each_block(&total, |block, place| unsafe {
                let term = term.as_view().region(place);
                if is_alone { block.copy_from(&term) } else { block.add(&term) }
            })?;
        }
        (self.whole, self.elements_in_parts) = (Some(total), 0);
        Ok(())
    }
}

/// Whether a total can take more terms in place.
fn has_room(total: &Array) -> bool {
    total.is_writable() && total.dtype == total.dtype.compute()
}

/// `total + term`, on the device of `total`, and in its memory if no one else sees that.
pub(super) fn add(total: Array, term: Array) -> Result<Array> {
    let term = term.to_device(&total.device())?;
    if !has_room(&total) {
        return Array::sum_of(&[&total.as_view(), &term.as_view()], total.dtype.compute());
    }
    // SAFETY: the total has no other owner.
    unsafe { total.as_view().add(&term.as_view())? };
    Ok(total)
}
