//! Gradients through `slice_mut`.
//!
//! A view has no history of its own. When a gradient may flow, a formula therefore runs on a copy
//! of the part, which is an ordinary tensor. An updated copy is written back, and the whole gets a
//! history that takes the part from the copy and the rest from its former self.

use crate::autograd::{self, Argument, Data, History, RawTensor, Whole};
use crate::{Error, ErrorKind, Result};
use tensor_fn_kernels::program::Program;

fn is_leaf(whole: &Whole<'_>) -> bool {
    whole.get().0.and_then(History::leaf).is_some()
}

/// Runs `launch` on the arguments, of which some are parts of tensors.
pub(super) fn with_parts(
    program: &Program,
    arguments: &mut [Argument<'_>],
    launch: &mut dyn FnMut(&mut [Argument<'_>]) -> Result<()>,
) -> Result<()> {
    if !autograd::is_recording() || !arguments.iter().any(Argument::requires_grad) {
        launch(arguments)?;
        for whole in arguments.iter_mut().filter_map(|argument| argument.whole.as_mut()) {
            // As after any update: a new value under the old name, but a leaf stays a leaf.
            if let (false, Whole::Updated(history, _)) = (is_leaf(whole), whole) {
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
        if let (Data::ViewMut(view), Some(Whole::Updated(history, part)), Some(copy)) =
            (&argument.data, &mut argument.whole, copy)
        {
            // SAFETY: the view is borrowed exclusively.
            unsafe { view.copy_from(&copy.as_view())? };
            **history = History::patched(history.take(), copy.history, part.clone());
        }
    }
    Ok(())
}

/// A copy whose gradient flows to the whole; none if the argument is no part.
pub(crate) fn copy_part(argument: &Argument<'_>, name: &str) -> Result<Option<RawTensor>> {
    let (Some(whole), Some(view)) = (&argument.whole, argument.view()) else { return Ok(None) };
    if matches!(whole, Whole::Updated(..)) && is_leaf(whole) {
        let message = format!(
            "cannot update `{name}`, a part of a leaf that requires a gradient: do it in `no_grad`"
        );
        return Err(Error::new(ErrorKind::Gradient, message));
    }
    let (history, part) = whole.get();
    let history = history.map(|history| history.part(part.clone()));
    Ok(Some(RawTensor { array: view.copied()?, history }))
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
