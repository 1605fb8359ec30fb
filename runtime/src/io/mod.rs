//! Tensors in files: `.npy`, `.npz` and safetensors.
//!
//! One tensor goes through [`Tensor::load_npy`](crate::Tensor::load_npy) and
//! [`save_npy`](crate::Tensor::save_npy); several, by name, through an [`Archive`]. Saving is
//! atomic: the file appears whole under its name, or not at all.

mod archive;
mod fault;
mod info;
mod literal;
pub(crate) mod npy;
pub(crate) mod npy_file;
mod npz;
mod pending;
mod safetensors;

pub use archive::{AnyTensor, Archive, inspect};
pub(crate) use archive::{Named, Private};
pub(crate) use fault::{Attempt, Fault};
pub use info::TensorInfo;
pub use npz::{save_npz, save_npz_compressed};
pub(crate) use pending::PendingFile;
pub use safetensors::{save_safetensors, save_safetensors_with};
