//! The safetensors format: the length of a JSON header, the header, then little-endian data.

use super::archive::{Named, check_names};
use super::{Attempt, Fault, PendingFile, TensorInfo, fault, literal};
use crate::{DType, Result};
use safetensors::tensor::Metadata;
use serde_json::{Map, Value, json};
use std::cmp::Reverse;
use std::fs::File;
use std::io::{BufWriter, Read, Write};
use std::path::Path;

/// The limit that the format sets.
const MAX_HEADER_BYTES: u64 = 100_000_000;
const METADATA: &str = "__metadata__";
const SWAPPED: bool = cfg!(target_endian = "big");

/// The format names each dtype as we do, in capitals.
const DTYPES: [DType; 13] = {
    use DType::*;
    [F16, BF16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64, Bool]
};

pub(super) fn read_header(file: &mut File, len: u64) -> Attempt<Vec<TensorInfo>> {
    let mut size = [0; 8];
    file.read_exact(&mut size)?;
    let most = len.saturating_sub(8).min(MAX_HEADER_BYTES);
    let text = fault::read_header(file, u64::from_le_bytes(size), most)?;
    let data_start = 8 + text.len() as u64;

    // `Metadata` refuses overlaps and holes, but takes the last of a repeated name.
    let entries = literal::items(&String::from_utf8_lossy(&text)).unwrap_or_default();
    check_names(entries.iter().step_by(2).flat_map(|key| serde_json::from_str::<String>(key)))?;
    let header: Metadata = serde_json::from_slice(&text)
        .map_err(|error| Fault::format(format!("its safetensors header is damaged: {error}")))?;
    let (claimed, held) = (header.data_len() as u64, len - data_start);
    if claimed != held {
        return Err(Fault::damaged(format!(
            "its tensors take {claimed} bytes, but it holds {held}"
        )));
    }

    let mut entries = Vec::from_iter(header.tensors());
    entries.sort_by(|a, b| (a.1.data_offsets, &a.0).cmp(&(b.1.data_offsets, &b.0)));
    let describe = |(name, entry): (String, &safetensors::tensor::TensorInfo)| {
        let stored_as = entry.dtype.to_string();
        let dtype = DTYPES.into_iter().find(|dtype| dtype.name().eq_ignore_ascii_case(&stored_as));
        let (shape, start) = (entry.shape.clone(), data_start + entry.data_offsets.0 as u64);
        let info = TensorInfo {
            name,
            dtype,
            stored_as,
            shape,
            swapped: SWAPPED,
            fortran_order: false,
            start,
        };
        info.check_within(len).map_err(|fault| fault.of_tensor(&info.name)).map(|()| info)
    };
    entries.into_iter().map(describe).collect()
}

/// Saves tensors by name in the safetensors format. The file appears whole, or not at all.
///
/// ```
/// # use tensor_fn::{io::*, prelude::*};
/// # let path = tempfile::NamedTempFile::new()?;
/// save_safetensors(&path, &[("weight", &Tensor::<bf16>::ones([2, 3]))])?;
/// assert_eq!(Archive::open(&path)?.info("weight")?.dtype(), Some(DType::BF16));
/// # tensor_fn::Result::Ok(())
/// ```
///
/// # Errors
/// If writing fails, or if two tensors share a name.
pub fn save_safetensors(path: impl AsRef<Path>, tensors: &Named) -> Result<()> {
    PendingFile::write_whole(path.as_ref(), &|file| write(file, tensors))
}

fn write(file: &File, tensors: &Named) -> Attempt<()> {
    check_names(tensors.iter().map(|tensor| tensor.0))?;
    // With the widest elements first, each tensor is aligned for readers that map the file.
    let mut tensors: Vec<_> = tensors.iter().map(|(name, tensor)| (*name, tensor.raw())).collect();
    tensors.sort_by_key(|(_, tensor)| Reverse(tensor.dtype.size()));

    let (mut entries, mut begin) = (Map::new(), 0u64);
    for &(name, tensor) in &tensors {
        if name == METADATA {
            return Err(Fault::format(format!("the format keeps the name {name:?} for itself")));
        }
        let end = begin.saturating_add((tensor.len() * tensor.dtype.size()) as u64);
        let dtype = tensor.dtype.name().to_ascii_uppercase();
        let entry =
            json!({ "dtype": dtype, "shape": tensor.shape(), "data_offsets": [begin, end] });
        entries.insert(name.to_owned(), entry);
        begin = end;
    }
    let mut header = Value::Object(entries).to_string().into_bytes();
    header.resize(header.len().next_multiple_of(size_of::<u64>()), b' ');

    let mut sink = BufWriter::new(file);
    sink.write_all(&(header.len() as u64).to_le_bytes())?;
    sink.write_all(&header)?;
    for (_, tensor) in tensors {
        let tensor = tensor.to_contiguous_host()?;
        if SWAPPED {
            let elements = tensor.host_bytes().chunks(tensor.dtype.size());
            sink.write_all(&Vec::from_iter(elements.flat_map(|it| it.iter().rev().copied())))?;
        } else {
            sink.write_all(tensor.host_bytes())?;
        }
    }
    Ok(sink.flush()?)
}
