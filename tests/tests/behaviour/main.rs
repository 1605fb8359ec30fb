//! What users see of tensor-fn, a module for each topic. All of it runs on either device.

mod files;
mod functions;
mod formulas;
mod language;
mod methods;
mod operators;
mod random;
mod tensors;
mod streaming;
