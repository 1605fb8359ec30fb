//! What can go wrong with a file, before it is known which file and what for.

use crate::{Error, ErrorKind};
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

/// An error that lacks its file's name. The message goes after "cannot read `path`: ".
pub(crate) struct Fault(ErrorKind, String);

impl Fault {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(kind, message.into())
    }

    pub(crate) fn format(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Format, message)
    }

    pub(super) fn damaged(sign: impl std::fmt::Display) -> Self {
        Self::format(format!("the file is cut short or damaged: {sign}"))
    }

    /// Says which tensor of an archive is at fault.
    pub(super) fn of_tensor(self, name: &str) -> Self {
        Self(self.0, format!("tensor {name:?}: {}", self.1))
    }

    pub(crate) fn reading(self, path: &Path) -> Error {
        Error::new(self.0, format!("cannot read `{}`: {}", path.display(), self.1))
    }

    pub(crate) fn writing(self, path: &Path) -> Error {
        Error::new(self.0, format!("cannot write `{}`: {}", path.display(), self.1))
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::format("the file is cut short"),
            io::ErrorKind::NotFound => Self::new(ErrorKind::NotFound, error.to_string()),
            // A decompressor or a checksum speaks in these.
            io::ErrorKind::InvalidData | io::ErrorKind::InvalidInput
                if error.raw_os_error().is_none() =>
            {
                Self::format(format!("the file is damaged: {error}"))
            }
            _ => Self::new(ErrorKind::Io, error.to_string()),
        }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self(error.kind(), error.to_string())
    }
}

/// The formats that we read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Npy,
    Npz,
    Safetensors,
}

/// Opens a file at its start, and tells its length and, by its first bytes, its format.
pub(super) fn open(path: &Path) -> Attempt<(File, u64, Format)> {
    // Opening a pipe would wait for a writer, and no header could be checked against its length.
    let metadata = path.metadata()?;
    if !metadata.is_file() {
        let what = if metadata.is_dir() { "a folder" } else { "a pipe or a device" };
        return Err(Fault::new(ErrorKind::Io, format!("it is {what}, not a file")));
    }
    let mut file = File::open(path)?;
    let mut start = Vec::new();
    (&mut file).take(32).read_to_end(&mut start)?;
    file.rewind()?;
    let len = file.metadata()?.len();
    Ok((file, len, recognise(&start).map_err(Fault::format)?))
}

/// Reads a header that claims `size` bytes, of which the file and its format allow `most`.
pub(super) fn read_header(source: &mut dyn Read, size: u64, most: u64) -> Attempt<Vec<u8>> {
    if size > most {
        return Err(Fault::damaged(format!("its header claims {size} bytes, of at most {most}")));
    }
    let mut text = vec![0; size as usize];
    source.read_exact(&mut text)?;
    Ok(text)
}

pub(super) const PICKLED: &str = "it is a Python pickle, as `torch.save` writes, and loading one \
    can run code: save the data with `numpy.save` or as safetensors";

fn recognise(start: &[u8]) -> Result<Format, &'static str> {
    match start {
        [] => Err("the file is empty"),
        _ if start.starts_with(super::npy::MAGIC) => Ok(Format::Npy),
        // Eight bytes of a length below 4 GiB, then JSON. The length may begin as any magic does.
        [_, _, _, _, 0, 0, 0, 0, b'{' | b' ' | b'\t'..=b'\r', ..] => Ok(Format::Safetensors),
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Ok(Format::Npz),
        [0x80, 2..=5, ..] => Err(PICKLED),
        [0x1f, 0x8b, ..] => Err("it is compressed with gzip: unpack it first"),
        _ if start.starts_with(b"version https://git-lfs") => {
            Err("it is a Git LFS pointer, not the data: fetch that with `git lfs pull`")
        }
        _ if super::npy::MAGIC.starts_with(start) => Err("the file is cut short"),
        [_, _, _, _, _, _, _, _, b'{', b'"', ..] => Ok(Format::Safetensors),
        _ => Err("it is not a .npy, .npz or safetensors file"),
    }
}

/// A step of reading or writing, whose failure does not name the file yet.
pub(crate) type Attempt<T> = std::result::Result<T, Fault>;
