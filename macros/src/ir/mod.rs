//! The graph that a formula, and then its gradient, becomes.

mod formula;
mod functions;
mod graph;
mod interner;
mod node;
mod number;
#[cfg(test)]
mod print;
mod reach;
mod reductions;
mod types;

pub use functions::{Domain, Function, Implementation};
pub use graph::{Graph, Indices, LEADING};
pub use interner::Interner;
pub use node::*;
pub use number::{DType, Family, Number};
pub use reach::Reach;
pub use reductions::{REDUCTIONS, Reducer, Reduction, ReductionRow};
pub use types::{Type, TypeId, Types};
