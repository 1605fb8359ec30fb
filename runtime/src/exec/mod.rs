//! Runs formulas on data that does not fit the device, or the host's memory, chunk by chunk.
//!
//! `tensor_fn_kernels::chunk` decides how to cut. Here, `run` takes the memory for that, and
//! `pipeline` moves each window through its slots while the device computes.

mod arena;
mod executor;
mod file;
pub mod padded;
mod pipeline;
mod run;
mod track;
mod transfer;
mod verbose;
mod workers;

pub use executor::Executor;
pub(crate) use file::FileView;
pub use file::NpyFile;
pub(crate) use run::{DEFAULT_BUDGET, Home};
