//! Files of named tensors.

use super::fault::{self, Format};
use super::{Attempt, Fault, TensorInfo, npy, npz, safetensors};
use crate::tensor::RawTensor;
use crate::{DType, Element, ErrorKind, Result, Tensor};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;
use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

const A_NPY: &str = "it is a .npy file, not an archive: load it with `Tensor::load_npy`";

/// An open `.npz` or safetensors file. Opening it reads only the headers.
///
/// ```
/// # use tensor_fn::{io::*, prelude::*};
/// # let path = tempfile::NamedTempFile::new()?;
/// save_npz(&path, &[("ids", &tensor![4u8, 2])])?;
/// let archive = Archive::open(&path)?;
/// assert_eq!(archive.tensors()[0].name(), "ids");
/// assert_eq!(archive.info("ids")?.dtype(), Some(DType::U8));
/// assert_eq!(archive.load::<u8>("ids")?.to_vec(), [4, 2]);
/// # tensor_fn::Result::Ok(())
/// ```
pub struct Archive {
    path: PathBuf,
    tensors: Vec<TensorInfo>,
    /// Each name's place in `tensors`.
    places: HashMap<String, usize>,
    metadata: Metadata,
    source: Mutex<Source>,
}

pub(crate) type Metadata = BTreeMap<String, String>;

enum Source {
    Npz(npz::Members),
    Safetensors(File),
}

impl Archive {
    /// Opens a file, whose format is told by its content.
    ///
    /// # Errors
    /// If the file is missing, damaged or of another format.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let archive =
            fault::open(path).and_then(|(file, len, format)| Self::read(file, len, format, path));
        archive.map_err(|fault| fault.reading(path))
    }

    pub(super) fn read(mut file: File, len: u64, format: Format, path: &Path) -> Attempt<Self> {
        let (tensors, metadata, source) = match format {
            Format::Npy => return Err(Fault::format(A_NPY)),
            Format::Npz => npz::Members::open(file, len)
                .map(|(tensors, members)| (tensors, Metadata::new(), Source::Npz(members)))?,
            Format::Safetensors => safetensors::read_header(&mut file, len)
                .map(|(tensors, metadata)| (tensors, metadata, Source::Safetensors(file)))?,
        };
        let places = tensors.iter().map(|info| info.name.clone()).zip(0..).collect();
        Ok(Self { path: path.to_owned(), tensors, places, metadata, source: Mutex::new(source) })
    }

    /// The texts that a safetensors file holds beside its tensors, as
    /// [`save_safetensors_with`](super::save_safetensors_with) writes them. An `.npz` has none.
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        &self.metadata
    }

    /// Every tensor in the file, in the order of their data.
    pub fn tensors(&self) -> &[TensorInfo] {
        &self.tensors
    }

    /// The dtype and shape of one tensor.
    ///
    /// # Errors
    /// If there is none of this name.
    pub fn info(&self, name: &str) -> Result<&TensorInfo> {
        Ok(&self.tensors[self.find(name)?])
    }

    /// Loads one tensor onto the host.
    ///
    /// # Errors
    /// If there is none of this name, if its dtype is not `T`, or if its data is damaged.
    pub fn load<T: Element>(&self, name: &str) -> Result<Tensor<T>> {
        self.load_as(name, T::DTYPE).map(Tensor::from_raw)
    }

    pub(crate) fn load_as(&self, name: &str, dtype: DType) -> Result<RawTensor> {
        let raw = self.load_raw(self.find(name)?, dtype);
        raw.map_err(|fault| fault.of_tensor(name).reading(&self.path))
    }

    fn load_raw(&self, place: usize, dtype: DType) -> Attempt<RawTensor> {
        let info = &self.tensors[place];
        match &mut *self.source.lock().unwrap_or_else(PoisonError::into_inner) {
            Source::Npz(members) => members.read(place, info, dtype),
            Source::Safetensors(file) => {
                file.seek(SeekFrom::Start(info.start))?;
                info.read(dtype, file)
            }
        }
    }

    fn find(&self, name: &str) -> Result<usize> {
        const LISTED: usize = 8;
        self.places.get(name).copied().ok_or_else(|| {
            let names: Vec<&str> = self.tensors.iter().take(LISTED).map(TensorInfo::name).collect();
            let others = match self.tensors.len() - names.len() {
                0 => String::new(),
                others => format!(" and {others} more, which `tensors()` lists"),
            };
            let message = format!("it has no tensor {name:?}, but {names:?}{others}");
            Fault::new(ErrorKind::NotFound, message).reading(&self.path)
        })
    }
}

impl fmt::Debug for Archive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Archive").field("path", &self.path).field("tensors", &self.tensors).finish()
    }
}

/// The names, dtypes and shapes in a `.npy`, `.npz` or safetensors file, without loading its data.
///
/// ```
/// # use tensor_fn::{io::*, prelude::*};
/// # let path = tempfile::NamedTempFile::new()?;
/// Tensor::<f32>::ones([2, 3]).save_npy(&path)?;
/// let info = &inspect(&path)?[0];
/// assert_eq!((info.dtype(), info.shape()), (Some(DType::F32), &[2, 3][..]));
/// # tensor_fn::Result::Ok(())
/// ```
///
/// # Errors
/// If the file is missing, damaged or of another format.
pub fn inspect(path: impl AsRef<Path>) -> Result<Vec<TensorInfo>> {
    let path = path.as_ref();
    let tensors = fault::open(path).and_then(|(mut file, len, format)| match format {
        Format::Npy => Ok(vec![npy::read_header(&mut file, len)?]),
        _ => Ok(Archive::read(file, len, format, path)?.tensors),
    });
    tensors.map_err(|fault| fault.reading(path))
}

/// A [`Tensor`] of any dtype, shape and device, so that one list can hold several kinds.
pub trait AnyTensor: Sealed {}

pub trait Sealed {
    fn raw(&self, _: Private) -> &RawTensor;

    /// The caller keeps the dtype, the shape and the kind of device.
    fn raw_mut(&mut self, _: Private) -> &mut RawTensor;
}

/// Anyone may call the methods of a trait object, but only this crate can pass them this.
pub struct Private;

impl<T: Element, S, D> AnyTensor for Tensor<T, S, D> {}

impl<T: Element, S, D> Sealed for Tensor<T, S, D> {
    fn raw(&self, _: Private) -> &RawTensor {
        &self.raw
    }

    fn raw_mut(&mut self, _: Private) -> &mut RawTensor {
        &mut self.raw
    }
}

/// Tensors to save, each with its name.
pub(crate) type Named<'n, 't> = [(&'n str, &'t dyn AnyTensor)];

pub(super) fn check_names(mut names: impl Iterator<Item = impl ToString>) -> Attempt<()> {
    let mut seen = HashSet::new();
    let repeated = names.find_map(|name| seen.replace(name.to_string()));
    repeated.map_or(Ok(()), |name| Err(Fault::format(format!("two tensors are named {name:?}"))))
}
