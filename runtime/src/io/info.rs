//! What a header says of one tensor, and how its bytes become that tensor.

use super::{Attempt, Fault};
use crate::backend::Device;
use crate::shape::element_count;
use crate::storage::{Array, Layout};
use crate::tensor::RawTensor;
use crate::{DType, ErrorKind};
use std::io::Read;

/// The name, dtype and shape of a tensor in a file, as [`inspect`](super::inspect) gives them.
#[derive(Clone, Debug)]
pub struct TensorInfo {
    pub(super) name: String,
    pub(super) dtype: Option<DType>,
    pub(super) stored_as: String,
    pub(super) shape: Vec<usize>,
    /// Whether the bytes of each element are in the other order than this machine's.
    pub(super) swapped: bool,
    /// Whether the first axis is the innermost.
    pub(super) fortran_order: bool,
    /// Where the elements start, in bytes: in the file, or in a member of an `.npz`.
    pub(crate) start: u64,
}

impl TensorInfo {
    /// Its name in an archive. The tensor of a `.npy` file has an empty name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its dtype; none if it is one that a tensor cannot hold, such as a complex one.
    pub fn dtype(&self) -> Option<DType> {
        self.dtype
    }

    /// The size of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Where each element lies in the stored data.
    pub(crate) fn layout(&self) -> Layout {
        match self.fortran_order {
            true => Layout::in_order(&self.shape, (0..self.shape.len()).rev()),
            false => Layout::contiguous(&self.shape),
        }
    }

    /// The size of its data, if we know its dtype.
    pub(super) fn bytes(&self) -> Attempt<Option<u64>> {
        let Some(dtype) = self.dtype else { return Ok(None) };
        let impossible = |error| Fault::format(format!("its header is impossible: {error}"));
        Ok(Some((element_count(&self.shape, dtype).map_err(impossible)? * dtype.size()) as u64))
    }

    /// Checks that the data lies within `len` bytes, before anything is allocated for it.
    pub(super) fn check_within(&self, len: u64) -> Attempt<()> {
        let (held, shape) = (len.saturating_sub(self.start), &self.shape);
        match self.dtype.zip(self.bytes()?) {
            Some((dtype, needed)) if needed > held => Err(Fault::damaged(format!(
                "its header claims {dtype} {shape:?}, which takes {needed} bytes, but it holds {held}"
            ))),
            _ => Ok(()),
        }
    }

    pub(super) fn check_dtype(&self, wanted: DType) -> Attempt<()> {
        let stored_as = &self.stored_as;
        let message = match self.dtype {
            Some(held) if held == wanted => return Ok(()),
            Some(held) => format!(
                "it holds {held}, not {wanted}: load it as {held}, then convert with \
                 `.cast::<{wanted}>()`, or with `as {wanted}` in a formula"
            ),
            None if stored_as.trim_start_matches(['|', '<', '>', '=']).starts_with(['O', 'o']) => {
                return Err(Fault::format(
                    "it holds pickled Python objects, and loading those can run code: \
                     save an array of numbers",
                ));
            }
            None => format!(
                "it holds {stored_as:?}, not {wanted}, and no tensor can hold that dtype: convert \
                 it before saving, as with NumPy's `astype`"
            ),
        };
        Err(Fault::new(ErrorKind::DType, message))
    }

    /// Turns whole stored elements into valid ones in this machine's byte order.
    pub(crate) fn decode(&self, bytes: &mut [u8]) {
        match self.dtype {
            Some(DType::Bool) => bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0)),
            Some(dtype) if self.swapped => {
                bytes.chunks_exact_mut(dtype.size()).for_each(<[u8]>::reverse)
            }
            _ => {}
        }
    }

    /// Reads the tensor from a source that is at its first element.
    pub(super) fn read(&self, dtype: DType, source: &mut dyn Read) -> Attempt<RawTensor> {
        self.check_dtype(dtype)?;
        let mut tensor = Array::zeros(dtype, &self.shape, &Device::cpu())?;
        // SAFETY: the tensor is new and zeroed. It is dropped unread unless `decode` has made every
        // element valid.
        let bytes =
            unsafe { &mut *(tensor.as_view().as_mut_slice::<u8>() as *mut [_] as *mut [u8]) };
        source.read_exact(bytes)?;
        self.decode(bytes);
        tensor.layout = self.layout();
        Ok(tensor.into())
    }
}
