//! Tensors in files: `.npy`, `.npz` and safetensors.
//!
//! One tensor goes through [`Tensor::load_npy`](crate::Tensor::load_npy) and
//! [`save_npy`](crate::Tensor::save_npy); several, by name, through an [`Archive`]. Saving is
//! atomic: the file appears whole under its name, or not at all.
//!
//! ```
//! use tensor_fn::io::{Archive, save_safetensors};
//! use tensor_fn::prelude::*;
//!
//! let path = std::env::temp_dir().join(format!("layer-{}.safetensors", std::process::id()));
//! let (weight, steps) = (Tensor::<f32>::ones([2, 3]), Tensor::scalar(7i64));
//! save_safetensors(&path, &[("weight", &weight), ("steps", &steps)])?;
//!
//! let archive = Archive::open(&path)?;
//! assert_eq!(archive.info("weight")?.shape(), [2, 3]);
//! assert_eq!(archive.load::<i64>("steps")?.item(), 7);
//! # std::fs::remove_file(path).unwrap();
//! # tensor_fn::Result::Ok(())
//! ```

mod archive;
mod fault;
mod info;
mod literal;
pub(crate) mod npy;
mod npz;
mod pending;
mod safetensors;

pub use archive::{AnyTensor, Archive, inspect};
pub(crate) use fault::{Attempt, Fault};
pub use info::TensorInfo;
pub use npz::{save_npz, save_npz_compressed};
pub(crate) use pending::PendingFile;
pub use safetensors::save_safetensors;
