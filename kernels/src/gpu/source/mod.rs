//! Writes the statements of an [`EntryPoint`](super::code::EntryPoint), in any [`Dialect`].
//!
//! All kinds share one scheme. A loop binds axes, and a node is written in the outermost scope
//! where its axes are bound, once for each binding of them (`scope`, `node`). The kinds differ in
//! how they open their loops (`walk`, `tile`) and in who shares a reduction (`reduce`).

mod body;
mod dialect;
mod limit;
mod names;
mod node;
mod place;
mod reduce;
mod routine;
mod scope;
mod steps;
mod tile;
mod walk;

pub use dialect::{Dialect, Pack};
pub use names::{Identifiers, entry_name};
pub use routine::summary;
pub use scope::{Anchor, Binding, SourceWriter, Variable, all};
