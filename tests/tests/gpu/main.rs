//! Tests that need a CUDA driver.

mod kernels;
mod ordering;
mod simulated_cublas;
mod simulated_driver;
mod simulated_machine_code;
mod simulated_streaming;
