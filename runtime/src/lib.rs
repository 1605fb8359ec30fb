//! Tensor formulas, checked at compile time and fused into SIMD and CUDA kernels with gradients.

#[doc(hidden)]
#[path = "private/mod.rs"]
pub mod __private;
mod autograd;
mod backend;
mod element;
mod error;
mod explain;
pub mod io;
mod launch;
mod macros;
mod methods;
mod operand;
pub mod optim;
pub mod prelude;
mod random;
mod scope;
mod shape;
mod storage;
mod streaming;
mod tensor;

pub use autograd::no_grad;
pub use backend::{Cpu, Cuda, Device, Placement};
pub use element::{Element, Float, Integer};
pub use error::{Error, ErrorKind, Result};
pub use explain::{KernelReport, Report, explain};
pub use half::{bf16, f16};
pub use methods::OperandFor;
pub use random::seed;
pub use shape::{
    AnyShape, Axis, AxisOf, Broadcast, BroadcastTo, Const, Dim, Dyn, IntoShape, MatMul, NewAxisOf,
    NewShape, One, Permutation, Selection, Shape, Step,
};
pub use storage::empty_cache;
pub use streaming::{Executor, NpyFile, padded};
pub use tensor::{Concatenable, Stackable, Tensor, View, ViewMut, cat, stack};
pub use tensor_fn_kernels::DType;
