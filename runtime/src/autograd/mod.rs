//! Gradients. The macro has differentiated each formula; this module chains the formulas.
//!
//! The tape is a graph that the tensors own. Each call that meets a tensor which requires a
//! gradient adds one entry, and its results point to that entry.

mod backward;
mod history;
mod methods;
mod tape;

pub(crate) use history::{History, Leaf};
pub(crate) use tape::{Tape, record, tracked_operands};

use crate::tensor::RawTensor;
use crate::{Result, scope};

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
    scope::with(|settings| settings.no_grad = true, work)
}

/// Whether this thread records gradients.
#[inline]
pub(crate) fn enabled() -> bool {
    !scope::summary().no_grad
}

/// Records that `result` is a view or a copy of `source`. `backward` maps the result's gradient to
/// the source's.
pub(crate) fn derive(
    source: &RawTensor,
    result: &mut RawTensor,
    backward: impl Fn(RawTensor) -> Result<RawTensor> + Send + Sync + 'static,
) {
    derive_all(&[source], result, move |_, gradient| backward(gradient));
}

/// As [`derive`], for several sources. `backward` is told which source's gradient is wanted.
pub(crate) fn derive_all(
    sources: &[&RawTensor],
    result: &mut RawTensor,
    backward: impl Fn(usize, RawTensor) -> Result<RawTensor> + Send + Sync + 'static,
) {
    if !enabled() || !sources.iter().any(|source| source.requires_grad()) {
        return;
    }
    let (which, histories): (Vec<usize>, Vec<History>) = (sources.iter().enumerate())
        .filter_map(|(at, source)| Some((at, source.history.clone()?)))
        .unzip();
    result.history = Some(History::derived(histories, move |at, seed| backward(which[at], seed)));
}

impl RawTensor {
    #[inline]
    pub(crate) fn requires_grad(&self) -> bool {
        self.history.is_some()
    }

    #[inline]
    pub(crate) fn is_leaf(&self) -> bool {
        self.history.as_ref().is_some_and(|history| history.leaf().is_some())
    }

    /// The same elements, with no history.
    pub(crate) fn detached(&self) -> Self {
        self.with_layout(self.layout.clone())
    }
}
