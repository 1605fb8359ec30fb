//! Tests that need a CUDA driver. Those with `simulated_` in their path need the simulated one.

mod cublas;
mod kernels;
mod ordering;
mod simulated_devices;
mod simulated_driver;
mod simulated_libraries;
mod simulated_machine_code;
mod simulated_streaming;
