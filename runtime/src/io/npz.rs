//! NumPy's `.npz` format: a zip file of `.npy` files.

use super::archive::{Named, check_names};
use super::fault::PICKLED;
use super::{Attempt, Fault, PendingFile, TensorInfo, npy};
use crate::tensor::RawTensor;
use crate::{DType, Result};
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::Path;
use zip::CompressionMethod::{self, Deflated, Stored};
use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

/// Deflate cannot make data smaller than by this factor.
const BEST_COMPRESSION: u64 = 1032;

type Zip = ZipArchive<BufReader<File>>;

/// An open zip file, and the place in it of each tensor.
pub(super) struct Members {
    zip: Zip,
    places: Vec<usize>,
}

impl Members {
    pub(super) fn open(file: File, len: u64) -> Attempt<(Vec<TensorInfo>, Self)> {
        let mut zip = ZipArchive::new(BufReader::new(file))?;
        let (mut tensors, mut places) = (Vec::new(), Vec::new());
        for place in 0..zip.len() {
            let Some(name) = tensor_name(&mut zip, place) else { continue };
            let mut member = zip.by_index(place)?;
            // The directory's sizes are claims too: believe no more than the file could hold.
            let factor = if member.compression() == Stored { 1 } else { BEST_COMPRESSION };
            let size = member.size().min(member.compressed_size().min(len).saturating_mul(factor));
            let info =
                npy::read_header(&mut member, size).map_err(|fault| fault.of_tensor(&name))?;
            tensors.push(TensorInfo { name, ..info });
            places.push(place);
        }
        if tensors.is_empty() && !zip.is_empty() {
            let is_pickled = zip.file_names().any(|name| name.ends_with(".pkl"));
            let why = if is_pickled { PICKLED } else { "it is a zip file with no .npy file in it" };
            return Err(Fault::format(why));
        }
        Ok((tensors, Self { zip, places }))
    }

    pub(super) fn read(
        &mut self,
        at: usize,
        info: &TensorInfo,
        dtype: DType,
    ) -> Attempt<RawTensor> {
        let mut member = self.zip.by_index(self.places[at])?;
        io::copy(&mut (&mut member).take(info.start), &mut io::sink())?;
        let tensor = info.read(dtype, &mut member)?;
        // The checksum is compared only when the end is reached.
        io::copy(&mut member, &mut io::sink())?;
        Ok(tensor)
    }
}

/// The name by which NumPy gives a member; none if it is not in the `.npy` format.
fn tensor_name(zip: &mut Zip, place: usize) -> Option<String> {
    // Packing a folder on macOS adds a resource fork of the same name for each file.
    let name = zip.name_for_index(place).filter(|name| !name.starts_with("__MACOSX/"))?.to_owned();
    let Some(stem) = name.strip_suffix(".npy") else {
        return is_npy(zip, place).then_some(name);
    };
    // Beside a tensor `x`, the member `x.npy` keeps its suffix.
    let is_taken =
        !stem.ends_with(".npy") && zip.index_for_name(stem).is_some_and(|at| is_npy(zip, at));
    Some(if is_taken { &name } else { stem }.to_owned())
}

fn is_npy(zip: &mut Zip, place: usize) -> bool {
    let mut start = [0; npy::MAGIC.len()];
    zip.by_index(place).is_ok_and(|mut at| at.read_exact(&mut start).is_ok()) && start == npy::MAGIC
}

impl From<ZipError> for Fault {
    fn from(error: ZipError) -> Self {
        match error {
            ZipError::Io(error) => error.into(),
            ZipError::InvalidArchive(_) => Self::damaged(error),
            _ => Self::format(error.to_string()),
        }
    }
}

/// Saves tensors by name, as `numpy.savez` would. The file appears whole, or not at all.
///
/// ```
/// # use tensor_fn::{io::*, prelude::*};
/// # let path = tempfile::NamedTempFile::new()?;
/// save_npz(&path, &[("x", &tensor![0.5f32]), ("mask", &tensor![true])])?;
/// assert_eq!(Archive::open(&path)?.load::<bool>("mask")?.to_vec(), [true]);
/// # tensor_fn::Result::Ok(())
/// ```
///
/// # Errors
/// If writing fails, if two tensors share a name, or if one is `bf16`, which the format lacks.
pub fn save_npz(path: impl AsRef<Path>, tensors: &Named) -> Result<()> {
    PendingFile::write_whole(path.as_ref(), &|file| write(file, tensors, Stored))
}

/// As [`save_npz`], compressed as by `numpy.savez_compressed`.
///
/// ```
/// # use tensor_fn::{io::*, prelude::*};
/// # let path = tempfile::NamedTempFile::new()?;
/// save_npz_compressed(&path, &[("x", &Tensor::<u8>::zeros([100_000]))])?;
/// assert!(std::fs::metadata(&path)?.len() < 2000);
/// # tensor_fn::Result::Ok(())
/// ```
pub fn save_npz_compressed(path: impl AsRef<Path>, tensors: &Named) -> Result<()> {
    PendingFile::write_whole(path.as_ref(), &|file| write(file, tensors, Deflated))
}

fn write(file: &File, tensors: &Named, method: CompressionMethod) -> Attempt<()> {
    check_names(tensors.iter().map(|tensor| tensor.0))?;
    let options = SimpleFileOptions::default().compression_method(method).large_file(true);
    let mut zip = ZipWriter::new(BufWriter::new(file));
    for (name, tensor) in tensors {
        zip.start_file(format!("{name}.npy"), options)?;
        npy::write(tensor.raw(super::Private), &mut zip).map_err(|fault| fault.of_tensor(name))?;
    }
    Ok(zip.finish()?.flush()?)
}
