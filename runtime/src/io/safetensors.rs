//! The safetensors format: the length of a JSON header, the header, then little-endian data.

use super::archive::{Metadata, Named, Private, check_names};
use super::{Attempt, Fault, PendingFile, TensorInfo, fault, literal};
use crate::{DType, Result};
use serde_json::{Map, Value, json};
use std::borrow::Borrow;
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

pub(super) fn read_header(file: &mut File, len: u64) -> Attempt<(Vec<TensorInfo>, Metadata)> {
    let mut size = [0; 8];
    file.read_exact(&mut size)?;
    let most = len.saturating_sub(8).min(MAX_HEADER_BYTES);
    let text = fault::read_header(file, u64::from_le_bytes(size), most)?;
    let data_start = 8 + text.len() as u64;

    // A JSON map takes the last of a repeated name.
    let items = literal::items(&String::from_utf8_lossy(&text)).unwrap_or_default();
    check_names(items.iter().step_by(2).flat_map(|key| serde_json::from_str::<String>(key)))?;
    let mut entries: Map<String, Value> = serde_json::from_slice(&text)
        .map_err(|error| Fault::format(format!("its safetensors header is damaged: {error}")))?;
    let metadata = entries.remove(METADATA).map(as_texts).unwrap_or_default();
    let describe = |(name, entry): (&String, _)| {
        describe(name, entry, data_start, len).map_err(|fault| fault.of_tensor(name))
    };
    let mut tensors = entries.iter().map(describe).collect::<Attempt<Vec<_>>>()?;
    tensors.sort_by_key(|(info, bytes)| (info.start, *bytes));

    let mut end = data_start;
    for (info, bytes) in &tensors {
        if info.start != end {
            let what = if info.start < end { "overlap another's" } else { "leave a hole" };
            let message = format!("its entry is damaged: its offsets {what}");
            return Err(Fault::format(message).of_tensor(&info.name));
        }
        end = end.saturating_add(*bytes);
    }
    if end != len {
        let (claimed, held) = (end - data_start, len - data_start);
        return Err(Fault::damaged(format!(
            "its tensors take {claimed} bytes, but it holds {held}"
        )));
    }
    Ok((tensors.into_iter().map(|(info, _)| info).collect(), metadata))
}

/// The format allows only texts, but some writers store numbers or lists.
fn as_texts(metadata: Value) -> Metadata {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let entries = metadata.as_object().into_iter().flatten();
    entries.map(|(key, value)| (key.clone(), text(value))).collect()
}

/// A tensor, and the bytes between its offsets. One of a dtype that we lack is listed all the same.
fn describe(name: &str, entry: &Value, data_start: u64, len: u64) -> Attempt<(TensorInfo, u64)> {
    let (info, bytes) = parse_entry(name, entry, data_start).ok_or_else(|| {
        Fault::format("its entry is damaged: it needs a `dtype`, a `shape` and two `data_offsets`")
    })?;
    if let Some(needed) = info.bytes()?.filter(|&needed| needed != bytes) {
        return Err(Fault::format(format!(
            "its entry is damaged: {} {:?} takes {needed} bytes, but its offsets span {bytes}",
            info.stored_as, info.shape
        )));
    }
    info.check_within(len).map(|()| (info, bytes))
}

fn parse_entry(name: &str, entry: &Value, data_start: u64) -> Option<(TensorInfo, u64)> {
    let stored_as = entry["dtype"].as_str()?;
    let [begin, end] = entry["data_offsets"].as_array()?.as_slice() else { return None };
    let (begin, end) = (begin.as_u64()?, end.as_u64()?);
    let size = |size: &Value| usize::try_from(size.as_u64()?).ok();
    let info = TensorInfo {
        name: name.to_owned(),
        dtype: DTYPES.into_iter().find(|dtype| dtype.name().eq_ignore_ascii_case(stored_as)),
        stored_as: stored_as.to_owned(),
        shape: entry["shape"].as_array()?.iter().map(size).collect::<Option<_>>()?,
        swapped: SWAPPED,
        fortran_order: false,
        start: data_start.checked_add(begin)?,
    };
    Some((info, end.checked_sub(begin)?))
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
    PendingFile::write_whole(path.as_ref(), &|file| write(file, tensors, &Metadata::new()))
}

/// As [`save_safetensors`], with texts by name: a list of pairs, or a map. Of a repeated key, the
/// last counts.
///
/// ```
/// # use tensor_fn::{io::*, prelude::*};
/// # let path = tempfile::NamedTempFile::new()?;
/// save_safetensors_with(&path, &[("weight", &tensor![1.0f32])], [("format", "pt")])?;
/// assert_eq!(Archive::open(&path)?.metadata()["format"], "pt");
/// # tensor_fn::Result::Ok(())
/// ```
///
/// # Errors
/// Also if the texts do not fit the format's header of 100 MB.
pub fn save_safetensors_with<K: AsRef<str>, V: AsRef<str>>(
    path: impl AsRef<Path>,
    tensors: &Named,
    metadata: impl IntoIterator<Item = impl Borrow<(K, V)>>,
) -> Result<()> {
    let owned = |(key, text): &(K, V)| (key.as_ref().to_owned(), text.as_ref().to_owned());
    let metadata = metadata.into_iter().map(|entry| owned(entry.borrow())).collect();
    PendingFile::write_whole(path.as_ref(), &|file| write(file, tensors, &metadata))
}

fn write(file: &File, tensors: &Named, metadata: &Metadata) -> Attempt<()> {
    check_names(tensors.iter().map(|tensor| tensor.0))?;
    // With the widest elements first, each tensor is aligned for readers that map the file.
    let mut tensors: Vec<_> =
        tensors.iter().map(|(name, tensor)| (*name, tensor.raw(Private))).collect();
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
    if !metadata.is_empty() {
        entries.insert(METADATA.to_owned(), json!(metadata));
    }
    let mut header = Value::Object(entries).to_string().into_bytes();
    header.resize(header.len().next_multiple_of(size_of::<u64>()), b' ');
    if header.len() as u64 > MAX_HEADER_BYTES {
        let size = header.len();
        return Err(Fault::format(format!(
            "its header would take {size} bytes, and the format allows {MAX_HEADER_BYTES}"
        )));
    }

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
