//! What users see of tensor-fn, a module for each topic. All of it runs on either device.

mod files;
mod methods;
mod operators;
mod tensors;
mod streaming;
