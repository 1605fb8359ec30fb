//! Gradients.

/// How a tensor came to be.
#[derive(Clone)]
pub(crate) struct History;

/// Makes `result` a function of `source`. No tensor has a history yet, so there is nothing to record.
pub(crate) fn derive(
    _source: &crate::tensor::RawTensor,
    _result: &mut crate::tensor::RawTensor,
    _backward: impl Fn(crate::tensor::RawTensor) -> crate::Result<crate::tensor::RawTensor>
    + Send
    + Sync
    + 'static,
) {
}
