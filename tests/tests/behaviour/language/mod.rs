//! Where formulas meet Rust: operands, inference, generics, other macros and signatures.

// An expansion must hold no `unsafe`, and must raise no warning in the crate that calls it.
#![forbid(unsafe_code)]
#![deny(warnings)]

mod conditional_functions;
mod forms;
mod habits;
mod hygiene;
mod index_sizes;
mod narrow_dtypes;
mod operands;
mod signatures;
mod types;
