//! Tensor formulas, checked at compile time and fused into SIMD and GPU kernels with gradients.
//!
//! # Formulas
//!
//! [`tensor_fn!`] takes arithmetic on whole tensors, or on their elements by index. One call makes
//! as few passes over memory as it can, and stores nothing in between unless that is faster.
//!
//! ```
//! use tensor_fn::prelude::*;
//!
//! let a = tensor![[1.0f32, 2.0, 3.0], [4.0, 5.0, 6.0]];
//! let b = tensor![10.0f32, 20.0, 30.0];
//!
//! tensor_fn!(mut out = a * b / 2.0); // binds `out`; `b` is broadcast over the rows
//! assert_eq!(out.to_vec(), [5.0, 20.0, 45.0, 20.0, 50.0, 90.0]);
//!
//! tensor_fn! {
//!     let top[i] = max(|j| out[i, j]); // a temporary
//!     out[i, j] -= top[i];             // an update, in place
//!     dot[i] = a[i, k] * b[k];         // `k` is only on the right, so it is summed
//! }
//! assert_eq!((out.at([0, 0]), dot.to_vec()), (-40.0, vec![140.0, 320.0]));
//! ```
//!
//! Operators and methods, as in `(&a * &b).sum_axis(1)`, are formulas of one operation each. Arrays,
//! slices and `Vec`s are operands too, with no copy.
//!
//! # Types
//!
//! A [`Tensor<T, S, D>`](Tensor) has its dtype, its shape and its device in its type. The last two
//! may be left open, as in `Tensor<f32>`. What the types tell is checked by `cargo check`:
//!
//! ```compile_fail,E0277
//! # use tensor_fn::prelude::*;
//! let (a, b) = (Tensor::<f32>::ones(shape![2, 3]), Tensor::<f32>::ones(shape![2]));
//! tensor_fn!(out = a * b); // the shapes do not broadcast
//! ```
//!
//! The rest is checked at the call, before any work. [`tensor_fn!`] then panics, and
//! [`try_tensor_fn!`] gives an [`Error`].
//!
//! # Gradients and devices
//!
//! The macro differentiates each formula. A formula, and its gradient, run where its tensors are.
//!
//! ```
//! use tensor_fn::{optim::Sgd, prelude::*};
//!
//! let device = Device::best(); // a GPU if there is one, else the CPU
//! let x = tensor![1.0f32, 2.0, 3.0].to(&device)?;
//! let mut w = Tensor::scalar(0.0f32).to(&device)?.with_grad();
//! let mut sgd = Sgd::new(0.1);
//! for _ in 0..20 {
//!     tensor_fn!(mean((w * x - 2.0 * x).powi(2))).backward();
//!     sgd.step(&mut [&mut w]);
//! }
//! assert!((w.item() - 2.0).abs() < 1e-5);
//! # tensor_fn::Result::Ok(())
//! ```
//!
//! # Where to go on
//!
//! | To | See |
//! |---|---|
//! | write formulas, and functions of them | [`tensor_fn!`] |
//! | make, slice, reshape and read tensors | [`Tensor`], [`shape!`], [`cat`] |
//! | compute on your own memory | [`View`], [`ViewMut`] |
//! | train | [`Tensor::backward`], [`no_grad`], [`optim`] |
//! | work on more data than fits the GPU, or the host | [`Executor`], [`NpyFile`], [`padded`] |
//! | load and save `.npy`, `.npz` and safetensors | [`Tensor::load_npy`], [`io`] |
//! | see which kernels ran, and their CUDA source | [`explain()`] |
//!
//! The feature `cuda`, which is on by default, loads the driver at run time and needs no toolkit to
//! build. `ndarray` makes ndarray's arrays operands, and `cudarc` cudarc's buffers. `progress` adds
//! a progress bar, and `mpi` the module `cluster`, which runs formulas on several machines. `wgpu`
//! adds every GPU that Vulkan, Metal or DirectX 12 drives: see [`Device::wgpu`].
//! `cudarc` and `mpi` show the types of cudarc 0.19 and mpi 0.8. Later versions of those will get
//! features of their own.

#[macro_use]
mod example;

#[doc(hidden)]
#[path = "private/mod.rs"]
pub mod __private;
mod autograd;
mod backend;
#[cfg(feature = "mpi")]
pub mod cluster;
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
mod sequence;
mod shape;
mod storage;
mod tensor;
#[cfg(all(test, feature = "wgpu"))]
mod wgpu_tests;

pub use autograd::no_grad;
#[cfg(feature = "wgpu")]
pub use backend::Wgpu;
pub use backend::{Cpu, Cuda, Device, Placement, empty_cache};
pub use element::{Element, Float, Integer};
pub use error::{Error, ErrorKind, Result};
pub use exec::Executor;
pub use explain::{KernelReport, Report, explain};
pub use half::{bf16, f16};
pub use io::npy_file::NpyFile;
pub use methods::{OperandFor, TensorMethods};
pub use sequence::seed;
pub use shape::{
    AnyShape, Axis, AxisOf, Broadcast, BroadcastTo, Const, Dim, Dyn, IntoShape, MatMul, NewAxisOf,
    NewShape, One, Permutation, Selection, Shape, Step,
};
pub use tensor::{Concatenable, Stackable, Tensor, View, ViewMut, cat, stack};
pub use tensor_fn_kernels::DType;
