//! The formula compiler behind `tensor_fn!`. Use it through the `tensor-fn` crate.
