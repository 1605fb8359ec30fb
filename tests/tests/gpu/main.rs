//! Tests that need a CUDA driver.

mod ordering;
mod simulated_cublas;
mod simulated_driver;
mod simulated_streaming;
