//! NumPy's `.npy` format.

use super::fault::{self, Format};
use super::literal::{self, Literal};
use super::{Attempt, Fault, PendingFile, TensorInfo};
use crate::shape::check_sizes;
use crate::tensor::RawTensor;
use crate::{DType, Element, ErrorKind, Result, Shape, Tensor};
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
const MAX_HEADER_BYTES: u32 = 1 << 20;
const NATIVE_ORDER: char = if cfg!(target_endian = "big") { '>' } else { '<' };

/// NumPy's code for each dtype. It has no `bf16`.
const CODES: [(DType, &str); 12] = [
    (DType::F16, "f2"),
    (DType::F32, "f4"),
    (DType::F64, "f8"),
    (DType::I8, "i1"),
    (DType::I16, "i2"),
    (DType::I32, "i4"),
    (DType::I64, "i8"),
    (DType::U8, "u1"),
    (DType::U16, "u2"),
    (DType::U32, "u4"),
    (DType::U64, "u8"),
    (DType::Bool, "b1"),
];

impl<T: Element, S: Shape> Tensor<T, S> {
    /// Loads a `.npy` file of any version, byte order or axis order, onto the host.
    ///
    /// # Errors
    /// If the file is missing or damaged, or its dtype is not `T`, or its shape not `S`.
    pub fn load_npy(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let (mut file, info) = open(path, T::DTYPE)?;
        check_sizes::<S>(info.shape(), &format_args!("`{}`", path.display()))?;
        info.read(T::DTYPE, &mut file).map(Self::from_raw).map_err(|fault| fault.reading(path))
    }
}

impl<T: Element, S, D> Tensor<T, S, D> {
    /// Saves the tensor as `numpy.save` would. The file appears whole, or not at all.
    ///
    /// # Errors
    /// If writing fails, or the dtype is `bf16`, which the format lacks.
    pub fn save_npy(&self, path: impl AsRef<Path>) -> Result<()> {
        PendingFile::write_whole(path.as_ref(), &|mut file| write(&self.raw, &mut file))
    }
}

/// Opens a `.npy` file that holds all of a tensor of this dtype, at its first element.
pub(crate) fn open(path: &Path, dtype: DType) -> Result<(File, TensorInfo)> {
    let attempt = || {
        let (mut file, len, format) = fault::open(path)?;
        if format != Format::Npy {
            // A zip file that is no `.npz` has a better reason of its own.
            super::Archive::read(file, len, format, path)?;
            return Err(Fault::format(
                "it is an archive of named tensors, not a .npy file: open it with \
                 `tensor_fn::io::Archive`",
            ));
        }
        let info = read_header(&mut file, len)?;
        info.check_dtype(dtype)?;
        Ok((file, info))
    };
    attempt().map_err(|fault| fault.reading(path))
}

/// Reads the header of a source of `len` bytes, and leaves it at the first element.
pub(super) fn read_header(source: &mut dyn Read, len: u64) -> Attempt<TensorInfo> {
    let mut start = [0; 8];
    source.read_exact(&mut start)?;
    let size_bytes = match start.strip_prefix(MAGIC) {
        Some([1, _]) => 2,
        Some([2 | 3, _]) => 4,
        Some([major, minor]) => {
            return Err(Fault::format(format!(
                "it has .npy version {major}.{minor}; versions 1 to 3 can be read"
            )));
        }
        _ => return Err(Fault::format("it is not in the .npy format")),
    };
    let mut size = [0; 4];
    source.read_exact(&mut size[..size_bytes])?;
    let size = u32::from_le_bytes(size);
    let data_start = (start.len() + size_bytes) as u64 + u64::from(size);
    if data_start > len || size > MAX_HEADER_BYTES {
        return Err(Fault::format(format!(
            "the file is cut short or damaged: it has {len} bytes, and claims a header of {size}"
        )));
    }
    let mut text = vec![0; size as usize];
    source.read_exact(&mut text)?;
    let info = parse_header(&String::from_utf8_lossy(&text), data_start).ok_or_else(|| {
        Fault::format(
            "its .npy header is damaged: it needs a `descr`, a `fortran_order` and a `shape`",
        )
    })?;
    info.check_within(len)?;
    Ok(info)
}

fn parse_header(text: &str, start: u64) -> Option<TensorInfo> {
    let Literal::Dict(entries) = literal::parse(text)? else { return None };
    let field =
        |name| entries.iter().rfind(|entry| entry.0 == Literal::Text(name)).map(|entry| &entry.1);
    let descr = match field("descr")? {
        Literal::Text(descr) => descr,
        Literal::Sequence(_) => "a structured dtype",
        _ => return None,
    };
    let fortran_order = match field("fortran_order")? {
        Literal::Word("True") => true,
        Literal::Word("False") => false,
        _ => return None,
    };
    let Literal::Sequence(sizes) = field("shape")? else { return None };
    let size = |size: &Literal| match size {
        // Python 2 wrote some integers as `3L`.
        Literal::Word(digits) => digits.strip_suffix('L').unwrap_or(digits).parse().ok(),
        _ => None,
    };
    let code = descr.strip_prefix(['<', '>', '|', '=']).unwrap_or(descr);
    let code = if code == "?" { "b1" } else { code };
    Some(TensorInfo {
        name: String::new(),
        dtype: CODES.iter().find(|row| row.1 == code).map(|row| row.0),
        stored_as: descr.to_owned(),
        shape: sizes.iter().map(size).collect::<Option<_>>()?,
        swapped: descr.starts_with(['<', '>']) && !descr.starts_with(NATIVE_ORDER),
        fortran_order,
        start,
    })
}

/// All that comes before the elements of a row-major tensor, byte for byte as NumPy writes it.
pub(crate) fn header(dtype: DType, shape: &[usize]) -> Attempt<Vec<u8>> {
    const ALIGNMENT: usize = 64;
    /// NumPy leaves room for the first axis to grow to this many digits.
    const GROWTH_DIGITS: usize = 21;

    let Some((_, code)) = CODES.iter().find(|row| row.0 == dtype) else {
        let message = format!(
            "NumPy's formats have no {dtype}: save it as safetensors, or convert with \
             `.cast::<f32>()`"
        );
        return Err(Fault::new(ErrorKind::DType, message));
    };
    let order = if dtype.size() == 1 { '|' } else { NATIVE_ORDER };
    let sizes: Vec<String> = shape.iter().map(usize::to_string).collect();
    let tuple = sizes.join(", ") + if sizes.len() == 1 { "," } else { "" };
    let text =
        format!("{{'descr': '{order}{code}', 'fortran_order': False, 'shape': ({tuple}), }}");

    let prefix = MAGIC.len() + 4;
    let growth = sizes.first().map_or(0, |first| GROWTH_DIGITS - first.len());
    let end = (prefix + text.len() + growth + 2).next_multiple_of(ALIGNMENT);
    let mut header =
        [MAGIC, &[1, 0], &((end - prefix) as u16).to_le_bytes(), text.as_bytes()].concat();
    header.resize(end - 1, b' ');
    header.push(b'\n');
    Ok(header)
}

pub(super) fn write(tensor: &RawTensor, sink: &mut dyn Write) -> Attempt<()> {
    sink.write_all(&header(tensor.dtype, tensor.shape())?)?;
    Ok(sink.write_all(tensor.to_contiguous_host()?.host_bytes())?)
}
