//! A CUDA driver for tests, which interprets PTX on the CPU and checks how it is used.
//!
//! `api` exports the C entry points, and `driver` holds the state behind them. A module is parsed
//! by `ptx` and turned into steps by `decode`, which `machine` runs a warp at a time.

mod api;
mod counters;
mod decode;
mod driver;
mod error;
mod machine;
mod ptx;
mod settings;
