//! Everything that most programs use: `use tensor_fn::prelude::*;`.

pub use crate::{AnyShape, Axis, Broadcast, Const, Dim, Dyn, One, Shape, Step, shape};
pub use crate::{Cpu, Cuda, Device, Placement};
pub use crate::{DType, Element, Float, Integer, bf16, f16};
pub use crate::{Error, ErrorKind};
pub use crate::{Executor, NpyFile};
pub use crate::{Report, explain, no_grad};
pub use crate::{Tensor, View, ViewMut, cat, stack, tensor};
pub use crate::{tensor_fn, try_tensor_fn};
