//! Gradients. The macro has differentiated each formula; this module chains the formulas.
//!
//! The tape is a graph that the tensors own. Each call that meets a tensor which requires a
//! gradient adds one entry, and its results point to that entry.

mod argument;
mod backward;
mod history;
mod part;
mod sum;
mod tape;
mod tensor;

pub use argument::Argument;
pub(crate) use argument::{Data, Whole};
pub(crate) use backward::backward;
pub(crate) use history::{History, Leaf};
pub(crate) use part::Part;
pub(crate) use tape::{Tape, record, tracked_operands};
pub use tensor::RawTensor;

use crate::scope;
use std::cell::RefCell;

thread_local! {
    static NO_GRAD: RefCell<Option<()>> = const { RefCell::new(None) };
}

/// Runs a closure in which this thread records nothing for gradients, and leaves may be updated.
///
/// ```
/// use tensor_fn::prelude::*;
///
/// let mut w = tensor![3.0f32].with_grad();
/// tensor_fn!(sum(w * w)).backward();
/// let slope = w.grad().unwrap();
/// no_grad(|| tensor_fn!(w -= 0.5 * slope));
/// assert_eq!(w.to_vec(), [0.0]);
/// ```
pub fn no_grad<R>(work: impl FnOnce() -> R) -> R {
    scope::with(&NO_GRAD, Some(()), work)
}

/// Whether this thread records gradients.
#[inline]
pub(crate) fn is_recording() -> bool {
    scope::get(&NO_GRAD).is_none()
}
