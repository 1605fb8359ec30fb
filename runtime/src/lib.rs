//! Tensor formulas, checked at compile time and fused into SIMD and CUDA kernels with gradients.

mod device;
mod error;

pub use device::{Cpu, Cuda, Device, Placement};
pub use error::{Error, ErrorKind, Result};
pub use half::{bf16, f16};
pub use tensor_fn_kernels::DType;
