//! Gradients through `slice_mut`.
//!
//! A view has no history of its own. When a gradient may flow, a formula therefore runs on a copy
//! of the part, which is an ordinary tensor. An updated copy is written back, and the whole gets a
//! history that takes the part from the copy and the rest from its former self.

use super::{Argument, Data};
use crate::autograd::{self, History};
use crate::tensor::{Layout, RawTensor};
use crate::{Error, ErrorKind, Result};
use tensor_fn_kernels::Dims;
use tensor_fn_kernels::program::Program;

/// Where a part lies in a row-major tensor of its whole's shape.
#[derive(Clone)]
pub(crate) struct Window {
    pub(crate) whole: Dims,
    pub(crate) part: Layout,
}

/// The history of the tensor that a view is a part of.
pub(crate) enum Whole<'a> {
    Read(&'a Option<History>, &'a Window),
    Updated(&'a mut Option<History>, &'a Window),
}

impl Whole<'_> {
    fn get(&self) -> (Option<&History>, &Window) {
        match self {
            Self::Read(history, window) => (history.as_ref(), window),
            Self::Updated(history, window) => (history.as_ref(), window),
        }
    }

    fn is_leaf(&self) -> bool {
        self.get().0.is_some_and(|history| history.leaf().is_some())
    }
}

impl Argument<'_> {
    /// Whether it is a tensor that requires a gradient, or a part of one.
    pub(crate) fn requires_grad(&self) -> bool {
        match &self.whole {
            Some(whole) => whole.get().0.is_some(),
            None => self.tensor().is_some_and(RawTensor::requires_grad),
        }
    }
}

/// Runs `launch` on the arguments, of which some are parts of tensors.
pub(crate) fn with_parts(
    program: &Program,
    arguments: &mut [Argument<'_>],
    launch: &mut dyn FnMut(&mut [Argument<'_>]) -> Result<()>,
) -> Result<()> {
    if !autograd::enabled() || !arguments.iter().any(Argument::requires_grad) {
        launch(arguments)?;
        for whole in arguments.iter_mut().filter_map(|argument| argument.whole.as_mut()) {
            // As after any update: a new value under the old name, but a leaf stays a leaf.
            if let (false, Whole::Updated(history, _)) = (whole.is_leaf(), whole) {
                **history = None;
            }
        }
        return Ok(());
    }

    let named = arguments.iter().zip(&program.tensors);
    let mut copies = named
        .map(|(argument, tensor)| copy_part(argument, tensor.name.as_str()))
        .collect::<Result<Vec<_>>>()?;
    launch(&mut arguments.iter_mut().zip(&mut copies).map(stand_in).collect::<Vec<_>>())?;
    for (argument, copy) in arguments.iter_mut().zip(copies) {
        if let (Data::ViewMut(view), Some(Whole::Updated(history, window)), Some(copy)) =
            (&argument.data, &mut argument.whole, copy)
        {
            // SAFETY: the view is borrowed exclusively.
            unsafe { view.copy_from(&copy.as_view())? };
            **history = patched(history.take(), copy.history, window.clone());
        }
    }
    Ok(())
}

/// A copy whose gradient flows to the whole; none if the argument is no part.
pub(crate) fn copy_part(argument: &Argument<'_>, name: &str) -> Result<Option<RawTensor>> {
    let (Some(whole), Some(view)) = (&argument.whole, argument.view()) else { return Ok(None) };
    if matches!(whole, Whole::Updated(..)) && whole.is_leaf() {
        let message = format!(
            "cannot update `{name}`, a part of a leaf that requires a gradient: do it in `no_grad`"
        );
        return Err(Error::new(ErrorKind::Gradient, message));
    }
    let (history, window) = whole.get();
    let history = history.map(|history| {
        let Window { whole, part } = window.clone();
        History::derived(vec![history.clone()], move |_, gradient| {
            gradient.among_zeros(&whole, &part)
        })
    });
    Ok(Some(RawTensor { history, ..view.copy_to(&view.device())? }))
}

fn stand_in<'a>(
    (argument, copy): (&'a mut Argument<'_>, &'a mut Option<RawTensor>),
) -> Argument<'a> {
    let is_updated = matches!(argument.whole, Some(Whole::Updated(..)));
    let mut stand_in = argument.reborrow();
    if let Some(copy) = copy {
        stand_in.data = if is_updated { Data::TensorMut(copy) } else { Data::Tensor(copy) };
    }
    stand_in
}

/// The history of a whole whose window was overwritten by a part.
fn patched(whole: Option<History>, part: Option<History>, window: Window) -> Option<History> {
    let has_whole = whole.is_some();
    let sources: Vec<History> = whole.into_iter().chain(part).collect();
    let backward = move |source: usize, gradient: RawTensor| {
        if has_whole && source == 0 {
            let rest = gradient.as_view().copy_to(&gradient.device())?;
            // SAFETY: the window is a part of the new tensor, which has no other owner.
            unsafe { rest.as_view().with_layout(window.part.clone()).fill(0)? };
            return Ok(rest);
        }
        let gradient = gradient.to_contiguous()?;
        let offset = gradient.layout.offset + window.part.offset;
        Ok(gradient.with_layout(Layout { offset, ..window.part.clone() }))
    };
    (!sources.is_empty()).then(|| History::derived(sources, backward))
}
