//! Elements in memory or in a file, and the copies between them. Nothing here knows of types,
//! formulas or gradients.

mod array;
mod copy;
mod elementwise;
mod file;
mod integers;
mod layout;
mod region;
mod relayout;
mod transfer;
mod view;

pub(crate) use array::Array;
pub(crate) use file::DataFile;
pub(crate) use layout::{Layout, reach};
pub(crate) use transfer::Transfer;
pub(crate) use view::{Location, RawView};
