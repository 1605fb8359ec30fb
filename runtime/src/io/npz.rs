//! NumPy's `.npz` format: a zip file of `.npy` files.

use super::archive::check_names;
use super::fault::PICKLED;
use super::{AnyTensor, Attempt, Fault, PendingFile, TensorInfo, npy};
use crate::tensor::RawTensor;
use crate::{DType, Result};
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::Path;
use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

/// Deflate cannot make data smaller than by this factor.
const BEST_COMPRESSION: u64 = 1032;

/// An open zip file, and the place in it of each tensor.
pub(super) struct Members {
    zip: ZipArchive<BufReader<File>>,
    places: Vec<usize>,
}

impl Members {
    pub(super) fn open(file: File, len: u64) -> Attempt<(Vec<TensorInfo>, Self)> {
        let mut zip = ZipArchive::new(BufReader::new(file))?;
        let (mut tensors, mut places, mut pickled) = (Vec::new(), Vec::new(), false);
        for place in 0..zip.len() {
            let name = zip.by_index_raw(place)?.name().to_owned();
            pickled |= name.ends_with(".pkl");
            // Packing a folder on macOS adds a resource fork of the same name for each file.
            let Some(name) =
                name.strip_suffix(".npy").filter(|name| !name.starts_with("__MACOSX/"))
            else {
                continue;
            };
            let mut member = zip.by_index(place)?;
            // The directory's sizes are claims too: believe no more than the file could hold.
            let factor = if member.compression() == CompressionMethod::Stored {
                1
            } else {
                BEST_COMPRESSION
            };
            let size = member.size().min(member.compressed_size().min(len).saturating_mul(factor));
            let info =
                npy::read_header(&mut member, size).map_err(|fault| fault.of_tensor(name))?;
            tensors.push(TensorInfo { name: name.to_owned(), ..info });
            places.push(place);
        }
        if tensors.is_empty() && !zip.is_empty() {
            return Err(Fault::format(if pickled {
                PICKLED
            } else {
                "it is a zip file with no .npy file in it"
            }));
        }
        Ok((tensors, Self { zip, places }))
    }

    pub(super) fn read(
        &mut self,
        tensor: usize,
        info: &TensorInfo,
        dtype: DType,
    ) -> Attempt<RawTensor> {
        let mut member = self.zip.by_index(self.places[tensor])?;
        io::copy(&mut (&mut member).take(info.start), &mut io::sink())?;
        let tensor = info.read(dtype, &mut member)?;
        // The checksum is compared only when the end is reached.
        io::copy(&mut member, &mut io::sink())?;
        Ok(tensor)
    }
}

impl From<ZipError> for Fault {
    fn from(error: ZipError) -> Self {
        match error {
            ZipError::Io(error) => error.into(),
            ZipError::InvalidArchive(_) => {
                Self::format(format!("the file is cut short or damaged: {error}"))
            }
            _ => Self::format(error.to_string()),
        }
    }
}

/// Saves tensors by name, as `numpy.savez` would. The file appears whole, or not at all.
///
/// # Errors
/// If writing fails, if two tensors share a name, or if one is `bf16`, which the format lacks.
pub fn save_npz(path: impl AsRef<Path>, tensors: &[(&str, &dyn AnyTensor)]) -> Result<()> {
    PendingFile::write_whole(path.as_ref(), &|file| write(file, tensors, CompressionMethod::Stored))
}

/// As [`save_npz`], compressed as by `numpy.savez_compressed`.
pub fn save_npz_compressed(
    path: impl AsRef<Path>,
    tensors: &[(&str, &dyn AnyTensor)],
) -> Result<()> {
    PendingFile::write_whole(path.as_ref(), &|file| {
        write(file, tensors, CompressionMethod::Deflated)
    })
}

fn write(
    file: &File,
    tensors: &[(&str, &dyn AnyTensor)],
    method: CompressionMethod,
) -> Attempt<()> {
    check_names(tensors)?;
    let options = SimpleFileOptions::default().compression_method(method).large_file(true);
    let mut zip = ZipWriter::new(BufWriter::new(file));
    for (name, tensor) in tensors {
        zip.start_file(format!("{name}.npy"), options)?;
        npy::write(tensor.raw(), &mut zip).map_err(|fault| fault.of_tensor(name))?;
    }
    Ok(zip.finish()?.flush()?)
}
