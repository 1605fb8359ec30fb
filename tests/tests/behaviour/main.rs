//! What users see of tensor-fn, a module for each topic. All of it runs on either device.

mod edges;
mod files;
mod formulas;
mod functions;
mod in_place;
mod language;
mod methods;
mod operators;
mod random;
mod range;
mod reductions;
mod streaming;
mod tensors;
mod threads;
