//! Tests that need a CUDA driver. Those with `simulated_` in their path need the simulated one.

mod cublas;
mod cudarc_buffers;
mod kernels;
mod ordering;
mod simulated_calls;
mod simulated_devices;
mod simulated_driver;
mod simulated_libraries;
mod simulated_machine_code;
mod simulated_positions;
mod simulated_streaming;
mod simulated_training;
