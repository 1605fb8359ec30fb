//! Tensor formulas, checked at compile time and fused into SIMD and CUDA kernels with gradients.

#[doc(hidden)]
#[path = "private/mod.rs"]
pub mod __private;
mod autograd;
mod backend;
mod element;
mod error;
mod exec;
mod explain;
pub mod io;
mod launch;
mod macros;
mod methods;
mod operand;
pub mod optim;
pub mod padded;
pub mod prelude;
mod scope;
mod shape;
mod storage;
mod tensor;

pub use autograd::no_grad;
pub use backend::{Cpu, Cuda, Device, Placement, empty_cache};
pub use element::{Element, Float, Integer};
pub use error::{Error, ErrorKind, Result};
pub use exec::Executor;
pub use explain::{KernelReport, Report, explain};
pub use half::{bf16, f16};
pub use io::npy_file::NpyFile;
pub use methods::{OperandFor, seed};
pub use shape::{
    AnyShape, Axis, AxisOf, Broadcast, BroadcastTo, Const, Dim, Dyn, IntoShape, MatMul, NewAxisOf,
    NewShape, One, Permutation, Selection, Shape, Step,
};
pub use tensor::{Concatenable, Stackable, Tensor, View, ViewMut, cat, stack};
pub use tensor_fn_kernels::DType;
