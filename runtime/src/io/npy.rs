//! NumPy's `.npy` format.

use super::fault::{self, Format};
use super::{Attempt, Fault, PendingFile, TensorInfo, literal};
use crate::shape::check_sizes;
use crate::tensor::RawTensor;
use crate::{DType, Element, ErrorKind, Result, Shape, Tensor};
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
const MAX_HEADER_BYTES: u64 = 1 << 20;
const NATIVE_ORDER: char = if cfg!(target_endian = "big") { '>' } else { '<' };

/// Each dtype's spellings on a 64-bit Unix, with the code that NumPy writes first. It has no `bf16`.
const SPELLINGS: [(DType, &str); 12] = [
    (DType::F16, "f2 e float16 half"),
    (DType::F32, "f4 f float32 single"),
    (DType::F64, "f8 d float64 double float float_"),
    (DType::I8, "i1 b int8 byte"),
    (DType::I16, "i2 h int16 short"),
    (DType::I32, "i4 i int32 intc"),
    (DType::I64, "i8 l q n p int64 long longlong int int_ intp int0"),
    (DType::U8, "u1 B uint8 ubyte"),
    (DType::U16, "u2 H uint16 ushort"),
    (DType::U32, "u4 I uint32 uintc"),
    (DType::U64, "u8 L Q N P uint64 ulong ulonglong uint uintp uint0"),
    (DType::Bool, "b1 ? bool bool_ bool8"),
];

impl<T: Element, S: Shape> Tensor<T, S> {
    /// Loads a `.npy` file of any version, byte order or axis order, onto the host.
    ///
    /// ```
    /// # use tensor_fn::prelude::*;
    /// # let path = tempfile::NamedTempFile::new()?;
    /// tensor![[1.0f32, 2.0]].save_npy(&path)?;
    /// assert_eq!(Tensor::<f32, shape![dyn, 2]>::load_npy(&path)?.to_vec(), [1.0, 2.0]);
    /// # tensor_fn::Result::Ok(())
    /// ```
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
    /// ```
    /// # use tensor_fn::{io::*, prelude::*};
    /// # let path = tempfile::NamedTempFile::new()?;
    /// tensor![1u8, 2, 3].save_npy(&path)?;
    /// assert!(std::fs::read(&path)?.ends_with(&[1, 2, 3]));
    /// # tensor_fn::Result::Ok(())
    /// ```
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
        Some([v, _]) => return Err(Fault::format(format!("it has .npy version {v}, not 1 to 3"))),
        _ => return Err(Fault::format("it is not in the .npy format")),
    };
    let mut size = [0; 4];
    source.read_exact(&mut size[..size_bytes])?;
    let prefix = (start.len() + size_bytes) as u64;
    let most = len.saturating_sub(prefix).min(MAX_HEADER_BYTES);
    let text = fault::read_header(source, u32::from_le_bytes(size).into(), most)?;
    let data_start = prefix + text.len() as u64;
    let damaged = "its .npy header is damaged: it needs a `descr`, a `fortran_order` and a `shape`";
    let info = parse_header(&String::from_utf8_lossy(&text), data_start);
    let info = info.ok_or_else(|| Fault::format(damaged))?;
    info.check_within(len)?;
    Ok(info)
}

fn parse_header(text: &str, start: u64) -> Option<TensorInfo> {
    let entries = literal::items(text)?;
    let field = |name| {
        entries
            .chunks_exact(2)
            .rfind(|entry| literal::text(&entry[0]) == Some(name))
            .map(|entry| &entry[1])
    };
    let parts = literal::items(field("descr")?);
    let descr = match parts.as_deref() {
        None => literal::text(field("descr")?)?,
        // A dtype of subarrays that have no axes is the dtype itself.
        Some([base, axes]) if axes == "()" => literal::text(base)?,
        Some(_) => "a structured dtype",
    };
    // Python 2 wrote some integers as `3L`.
    let size = |digits: &String| digits.trim_end_matches('L').replace('_', "").parse().ok();
    let spelling = descr.strip_prefix(['<', '>', '|', '=']).unwrap_or(descr);
    let row = SPELLINGS.iter().find(|row| row.1.split(' ').any(|known| known == spelling));
    Some(TensorInfo {
        name: String::new(),
        dtype: row.map(|row| row.0),
        stored_as: descr.to_owned(),
        shape: literal::items(field("shape")?)?.iter().map(size).collect::<Option<_>>()?,
        swapped: descr.starts_with(['<', '>']) && !descr.starts_with(NATIVE_ORDER),
        fortran_order: field("fortran_order")?.to_lowercase().parse().ok()?,
        start,
    })
}

/// All that comes before the elements of a row-major tensor, byte for byte as NumPy writes it.
pub(crate) fn header(dtype: DType, shape: &[usize]) -> Attempt<Vec<u8>> {
    const ALIGNMENT: usize = 64;
    /// NumPy leaves room for the first axis to grow to this many digits.
    const GROWTH_DIGITS: usize = 21;

    let Some(code) = SPELLINGS.iter().find(|row| row.0 == dtype).map(|row| &row.1[..2]) else {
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
