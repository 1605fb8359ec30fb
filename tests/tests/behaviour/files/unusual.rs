//! Valid files that few writers make, which `data/unusual_files.py` has NumPy read, and safetensors
//! files that break the format's rules.

use super::{assert_refused, count, file_of, safetensors, stored};
use tensor_fn::io::{AnyTensor, Archive, save_npz, save_safetensors};
use tensor_fn::prelude::*;
use tensor_fn::{ErrorKind, Result};

#[test]
fn every_spelling_of_a_dtype_loads_as_numpy_reads_it() -> Result<()> {
    // A member's name is the dtype that NumPy read, then its spelling.
    let archive = Archive::open(stored("spellings.npz"))?;
    assert!(archive.tensors().len() > 100);
    for name in archive.tensors().iter().map(|info| info.name()) {
        macro_rules! load {
            ($($code:literal: $type:ty),*) => {
                match &name[..2] {
                    $($code => archive.load::<$type>(name)?.cast::<f64>().to_vec(),)*
                    _ => archive.load::<bool>(name)?.to_vec().into_iter().map(f64::from).collect(),
                }
            };
        }
        let values = load!("f2": f16, "f4": f32, "f8": f64, "i1": i8, "i2": i16, "i4": i32, "i8": i64,
            "u1": u8, "u2": u16, "u4": u32, "u8": u64);
        assert_eq!(values, [1.0, 0.0, 1.0], "{name}");
    }
    Ok(())
}

#[test]
fn odd_headers_and_members_do_not_hide_a_tensor() -> Result<()> {
    let archive = Archive::open(stored("unusual.npz"))?;
    let (held, others): (Vec<_>, Vec<_>) =
        archive.tensors().iter().partition(|it| it.dtype().is_some());
    let others: Vec<_> = others.iter().map(|info| info.name()).collect();
    assert_eq!(others, ["quotes", "backslash", "nested", "titled", "accents", "dates"]);

    // Each holds its place among those that a tensor can hold.
    let names = [
        "no_suffix",
        "other.bin",
        "folder/x",
        "twin",
        "twin.npy",
        "double.npy",
        "comments",
        "spaces",
        "prefixes",
        "subarray",
        "repeated_key",
        "trailing_bytes",
    ];
    assert_eq!(held.iter().map(|info| info.name()).collect::<Vec<_>>(), names);
    for (place, name) in names.into_iter().enumerate() {
        assert_eq!(archive.load::<i32>(name)?, Tensor::full([1, 2], place as i32), "{name}");
    }
    Ok(())
}

fn entry(name: &str, [begin, end]: [usize; 2]) -> String {
    format!(r#""{name}":{{"dtype":"U8","shape":[{}],"data_offsets":[{begin},{end}]}}"#, end - begin)
}

#[test]
fn safetensors_must_cover_their_data_exactly_once() {
    for (tensors, bytes, cause) in [
        ([("a", [0, 4]), ("b", [2, 6])], 6, "offset"),
        ([("a", [0, 4]), ("b", [0, 4])], 4, "offset"),
        ([("a", [0, 4]), ("b", [5, 6])], 6, "offset"),
        ([("a", [1, 4]), ("b", [4, 6])], 6, "offset"),
        ([("a", [0, 4]), ("b", [2, 2])], 4, "offset"),
        ([("a", [0, 4]), ("b", [4, 6])], 7, "take 6 bytes, but it holds 7"),
        ([("a", [0, 4]), ("a", [4, 6])], 6, "two tensors"),
        ([("a", [0, 4]), ("a", [0, 4])], 4, "two tensors"),
        ([("a", [0, 0]), (r"\u0061", [0, 4])], 4, "two tensors"),
    ] {
        let header = format!("{{{}}}", tensors.map(|(name, span)| entry(name, span)).join(","));
        let (_folder, path) = file_of(&safetensors(&header, &vec![0; bytes]));
        assert_refused(Archive::open(path).unwrap_err(), ErrorKind::Format, &[cause]);
    }
}

#[test]
fn safetensors_load_in_any_order_with_any_names_and_metadata() -> Result<()> {
    let entries =
        [entry(r##"#'\",:{"##, [1, 3]), entry("empty", [1, 1]), entry("", [0, 1])].join(" ,\n");
    for metadata in ["null", "{}", r#"{"empty":"}","shape":"\\"}"#] {
        let header = format!(r#" {{{entries}, "__metadata__": {metadata}}}  "#);
        let (_folder, path) = file_of(&safetensors(&header, &[7, 8, 9]));
        let archive = Archive::open(path)?;
        let names: Vec<_> = archive.tensors().iter().map(|info| info.name()).collect();
        assert_eq!(names, ["", "empty", "#'\",:{"]);
        assert_eq!(archive.load::<u8>(names[2])?.to_vec(), [8, 9]);
    }
    Ok(())
}

#[test]
fn an_unknown_dtype_or_loose_metadata_hides_no_other_tensor() -> Result<()> {
    let header = r#"{"__metadata__": {"epoch": 3},
        "new": {"dtype": "F3", "shape": [5], "data_offsets": [0, 2]},
        "old": {"dtype": "u8", "shape": [1], "data_offsets": [2, 3]}}"#;
    let (_folder, path) = file_of(&safetensors(header, &[7, 8, 9]));
    let archive = Archive::open(path)?;
    assert_eq!(archive.info("new")?.dtype(), None);
    assert_eq!(archive.load::<u8>("old")?.to_vec(), [9]);
    Ok(())
}

#[test]
fn archives_of_no_tensor_and_of_thousands_load_again() -> Result<()> {
    let (_folder, path) = file_of(&[]);
    for len in [0, 3000] {
        let tensors: Vec<_> =
            (0..len).map(|at| (format!("layer.{at}"), Tensor::scalar(at))).collect();
        let named: Vec<_> =
            tensors.iter().map(|(name, x)| (&name[..], x as &dyn AnyTensor)).collect();
        for save in [save_npz, save_safetensors] {
            save(&path, &named)?;
            let archive = Archive::open(&path)?;
            assert_eq!(archive.tensors().len(), tensors.len());
            for (name, x) in &tensors {
                assert_eq!(archive.load::<i32>(name)?.item(), x.item());
            }
        }
    }
    Ok(())
}

#[test]
fn a_new_file_has_the_usual_permissions() -> Result<()> {
    let (folder, usual) = file_of(&[]);
    let saved = folder.path().join("saved");
    count().save_npy(&saved)?;
    assert_eq!(saved.metadata()?.permissions(), usual.metadata()?.permissions());
    Ok(())
}
