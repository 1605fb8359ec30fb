//! The graph that a formula, and then its gradient, becomes.

mod formula;
mod graph;
mod interner;
mod limits;
mod node;
#[cfg(test)]
mod print;
mod products;
mod reach;
mod recurrence;
mod reductions;
mod running;
mod types;
mod verify;

pub use formula::name_arguments;
pub use graph::{Graph, Indices, LEADING};
pub use interner::Interner;
pub use node::{Node, NodeId, OperandId};
pub use reach::Reach;
pub use reductions::{RebaseNodes, Reducer};
pub use running::Prefix;
pub use tensor_fn_ir::{body::*, program::*, *};
pub use types::{Type, Types};
