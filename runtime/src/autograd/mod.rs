//! Gradients.

/// How a tensor came to be.
#[derive(Clone)]
pub(crate) struct History;
