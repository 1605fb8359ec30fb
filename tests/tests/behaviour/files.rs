//! Files as NumPy, PyTorch and safetensors save them, which `data/files.py` writes, and bad ones.

mod mutated;
mod unusual;

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use tempfile::{TempDir, tempdir};
use tensor_fn::io::{Archive, inspect, save_npz, save_npz_compressed, save_safetensors};
use tensor_fn::prelude::*;
use tensor_fn::{Error, ErrorKind, Result};
use tensor_fn_tests::device;

fn stored(name: &str) -> PathBuf {
    ["data", "files", name].iter().collect()
}

/// A file of these bytes, in a folder that lasts as long as the handle.
fn file_of(bytes: &[u8]) -> (TempDir, PathBuf) {
    let folder = tempdir().unwrap();
    let path = folder.path().join("file");
    fs::write(&path, bytes).unwrap();
    (folder, path)
}

fn npy(header: &str, data: &[u8]) -> Vec<u8> {
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data]
        .concat()
}

fn safetensors(header: &str, data: &[u8]) -> Vec<u8> {
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), data].concat()
}

fn count() -> Tensor<f32, shape![2, 3, 4]> {
    Tensor::from_fn(shape![2, 3, 4], |i| i as f32)
}

#[track_caller]
fn assert_refused(error: Error, kind: ErrorKind, parts: &[&str]) {
    let message = error.to_string();
    assert!(error.kind() == kind && parts.iter().all(|part| message.contains(part)), "{error:?}");
    assert!(!message.contains('\n'), "{message}");
}

#[test]
fn every_version_and_order_of_npy_loads() -> Result<()> {
    for name in ["version1", "version2", "version3", "fortran", "big_endian"] {
        let x = Tensor::<f32, shape![2, dyn, 4]>::load_npy(stored(&format!("{name}.npy")))?;
        assert_eq!(x, count(), "{name}");
    }
    assert_eq!(Tensor::<f64, shape![]>::load_npy(stored("scalar.npy"))?.item(), 2.5);
    assert_eq!(Tensor::<i32>::load_npy(stored("empty.npy"))?.shape(), [0, 3]);
    Ok(())
}

#[test]
fn headers_of_old_and_other_writers_load() -> Result<()> {
    for header in [
        "{'descr': '<i2', 'fortran_order': False, 'shape': (1L, 2L), }      \n",
        "{u'shape': (1, 2), u'fortran_order': False, u'descr': u'<i2'}\n",
        "{\"descr\":\"<i2\",\"fortran_order\":True,\"shape\":(1,2,)}",
    ] {
        let (_folder, path) = file_of(&npy(header, &[1, 0, 0, 1]));
        assert_eq!(Tensor::<i16>::load_npy(path)?, tensor![[1, 256]], "{header}");
    }
    Ok(())
}

#[test]
fn any_byte_but_zero_loads_as_true() -> Result<()> {
    let header = "{'descr': '|b1', 'fortran_order': False, 'shape': (3,)}";
    let (_folder, path) = file_of(&npy(header, &[0, 2, 255]));
    let flags = Tensor::<bool>::load_npy(path)?.to_vec();
    assert_eq!(flags.into_iter().map(u8::from).collect::<Vec<_>>(), [0, 1, 1]);
    Ok(())
}

#[test]
fn every_dtype_loads_from_archives() -> Result<()> {
    let npz = Archive::open(stored("compressed.npz"))?;
    let torch = Archive::open(stored("torch.safetensors"))?;
    macro_rules! check {
        ($($code:literal: $element:expr),*) => {$(
            let want = Tensor::from_fn([2, 3, 4], |i| $element(i as u8));
            assert_eq!(want, npz.load($code)?);
            assert_eq!(want, npz.load(concat!("swapped_", $code))?);
            assert_eq!(want, torch.load($code)?);
        )*};
    }
    check!("f2": f16::from, "f4": f32::from, "f8": f64::from, "b1": |i| i != 0);
    check!("i1": |i| i as i8, "i2": i16::from, "i4": i32::from, "i8": i64::from);
    check!("u1": u8::from, "u2": u16::from, "u4": u32::from, "u8": u64::from);
    assert_eq!(torch.load::<bf16>("bf16")?, Tensor::from_fn([2, 3, 4], |i| bf16::from(i as u8)));
    assert_eq!(torch.load::<f32>("scalar")?, Tensor::scalar(2.5));
    assert_eq!(torch.load::<f32>("empty")?.shape(), [0, 3]);
    Ok(())
}

#[test]
fn a_dtype_that_no_tensor_holds_does_not_hide_its_neighbours() -> Result<()> {
    let listed = inspect(stored("stored.npz"))?;
    let mut listed: Vec<_> =
        listed.iter().map(|info| (info.name(), info.dtype(), info.shape())).collect();
    listed.sort_by_key(|info| info.0);
    assert_eq!(listed, [("arr_0", Some(DType::I64), &[2, 3, 4][..]), ("names", None, &[2])]);
    let archive = Archive::open(stored("stored.npz"))?;
    assert_eq!(archive.load::<i64>("arr_0")?, Tensor::from_fn([2, 3, 4], |i| i as i64));
    assert_refused(archive.load::<u8>("names").unwrap_err(), ErrorKind::DType, &["names", "<U1"]);
    assert_refused(archive.load::<u8>("x").unwrap_err(), ErrorKind::NotFound, &["\"x\"", "arr_0"]);
    assert_eq!(inspect(stored("fortran.npy"))?[0].shape(), [2, 3, 4]);
    Ok(())
}

#[test]
fn unaligned_safetensors_load() -> Result<()> {
    let header = r#"{"x":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}}"#;
    assert_eq!(header.len() % 4, 2);
    let (_folder, path) =
        file_of(&safetensors(header, &[1.5f32, -2.0].map(f32::to_le_bytes).concat()));
    assert_eq!(Archive::open(path)?.load::<f32>("x")?.to_vec(), [1.5, -2.0]);
    Ok(())
}

#[test]
fn a_file_of_the_wrong_kind_says_what_it_is() {
    for (name, kind, parts) in [
        ("scalar.npy", ErrorKind::DType, &["f64", "f32", ".cast::<f32>()"][..]),
        ("version1.npy", ErrorKind::Shape, &["[2, 3, 4]", "shape![dyn]"]),
        ("complex.npy", ErrorKind::DType, &["<c8"]),
        ("structured.npy", ErrorKind::DType, &["structured"]),
        ("objects.npy", ErrorKind::Format, &["pickled"]),
        ("list.pkl", ErrorKind::Format, &["pickle"]),
        ("torch.pt", ErrorKind::Format, &["torch.save"]),
        ("stored.npz", ErrorKind::Format, &["Archive"]),
        ("torch.safetensors", ErrorKind::Format, &["Archive"]),
        ("printed.txt", ErrorKind::Format, &["not a .npy"]),
        ("missing.npy", ErrorKind::NotFound, &[]),
        ("", ErrorKind::Io, &["folder"]),
    ] {
        let error = Tensor::<f32, shape![dyn]>::load_npy(stored(name)).unwrap_err();
        assert_refused(error, kind, &[parts, &[name]].concat());
    }
    assert_refused(
        Archive::open(stored("scalar.npy")).unwrap_err(),
        ErrorKind::Format,
        &["load_npy"],
    );
}

#[test]
fn a_file_cut_anywhere_is_refused() {
    for (name, step) in [("version1.npy", 1), ("stored.npz", 13), ("torch.safetensors", 17)] {
        let bytes = fs::read(stored(name)).unwrap();
        let (_folder, path) = file_of(&[]);
        for len in (0..bytes.len()).rev().step_by(step) {
            fs::write(&path, &bytes[..len]).unwrap();
            assert_refused(inspect(&path).unwrap_err(), ErrorKind::Format, &[]);
        }
    }
}

#[test]
fn a_header_that_claims_too_much_is_refused_before_any_allocation() {
    let with_shape = |shape: &str| {
        npy(&format!("{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}"), &[0; 8])
    };
    let with_entry =
        |entry: &str| safetensors(&format!(r#"{{"x":{{"dtype":"F32",{entry}}}}}"#), &[0; 8]);
    for bytes in [
        with_shape("(1099511627776,)"),
        with_shape("(4294967296, 4294967296)"),
        with_shape("(99999999999999999999999,)"),
        with_shape("(-1,)"),
        with_shape(&"(".repeat(50_000)),
        with_shape(&format!("({})", "1,".repeat(33))),
        b"\x93NUMPY\x02\x00\xff\xff\xff\xff{".to_vec(),
        with_entry(r#""shape":[1099511627776],"data_offsets":[0,4398046511104]"#),
        with_entry(r#""shape":[1099511627776],"data_offsets":[0,8]"#),
        with_entry(r#""shape":[2],"data_offsets":[8,0]"#),
        with_entry(r#""shape":[2],"data_offsets":[18446744073709551607,18446744073709551615]"#),
        [&u64::MAX.to_le_bytes()[..], b"{\"x\""].concat(),
    ] {
        let (_folder, path) = file_of(&bytes);
        assert_refused(inspect(path).unwrap_err(), ErrorKind::Format, &[]);
    }
}

#[test]
fn a_changed_byte_in_an_npz_fails_its_checksum() -> Result<()> {
    let (_folder, path) = file_of(&[]);
    save_npz(&path, &[("x", &Tensor::full([5000], 7u8))])?;
    let mut bytes = fs::read(&path).unwrap();
    bytes[3000] ^= 1;
    fs::write(&path, bytes).unwrap();
    assert_refused(
        Archive::open(&path)?.load::<u8>("x").unwrap_err(),
        ErrorKind::Format,
        &["damaged"],
    );
    Ok(())
}

#[test]
fn a_saved_npy_is_numpys_byte_for_byte() -> Result<()> {
    fn check<T: Element, S>(x: Tensor<T, S>, name: &str) -> Result<()> {
        let (_folder, path) = file_of(b"to be replaced");
        x.to(&device())?.save_npy(&path)?;
        assert_eq!(fs::read(path).unwrap(), fs::read(stored(name)).unwrap(), "{name}");
        Ok(())
    }
    check(count(), "version1.npy")?;
    check(Tensor::<f32>::load_npy(stored("fortran.npy"))?, "version1.npy")?;
    check(Tensor::scalar(2.5f64), "scalar.npy")?;
    check(Tensor::<i32>::zeros([0, 3]), "empty.npy")?;
    check(tensor![true, false, true], "vector.npy")
}

/// Saves one set of tensors in each format of archive.
fn save_archives(folder: &TempDir) -> Result<[PathBuf; 3]> {
    let paths = ["a.npz", "b.npz", "c.safetensors"].map(|name| folder.path().join(name));
    let (flags, turned) = (tensor![true, false, true], count().to(&device())?.t());
    let (steps, empty) = (Tensor::scalar(7i64), Tensor::<f16>::zeros([0, 3]));
    for (save, path) in [save_npz, save_npz_compressed, save_safetensors].iter().zip(&paths) {
        save(
            path,
            &[("flags", &flags), ("ünï/\"x\".0", &turned), ("steps", &steps), ("empty", &empty)],
        )?;
    }
    Ok(paths)
}

#[test]
fn saved_archives_load_again() -> Result<()> {
    let folder = tempdir().unwrap();
    for path in save_archives(&folder)? {
        let archive = Archive::open(path)?;
        assert_eq!(archive.load::<bool>("flags")?.to_vec(), [true, false, true]);
        assert_eq!(archive.load::<f32>("ünï/\"x\".0")?, count().t());
        assert_eq!(archive.load::<i64>("steps")?, Tensor::scalar(7));
        assert_eq!(archive.load::<f16>("empty")?.shape(), [0, 3]);
    }
    Ok(())
}

#[test]
#[ignore = "needs python3 with numpy and safetensors"]
fn python_reads_saved_archives() -> Result<()> {
    let script = r#"
import sys, numpy as np, safetensors.numpy
for path in sys.argv[1:]:
    got = np.load(path) if path.endswith("npz") else safetensors.numpy.load_file(path)
    want = {"flags": np.array([True, False, True]), "steps": np.int64(7),
            "empty": np.zeros((0, 3), "f2"),
            'ünï/"x".0': np.arange(24, dtype="f4").reshape(2, 3, 4).T}
    assert set(got) == set(want)
    for name in want:
        np.testing.assert_array_equal(got[name], want[name], strict=True)
"#;
    let folder = tempdir().unwrap();
    let status =
        Command::new("python3").args(["-c", script]).args(save_archives(&folder)?).status();
    assert!(status.unwrap().success());
    Ok(())
}

#[test]
fn a_failed_save_leaves_the_old_file_and_nothing_else() {
    let (folder, path) = file_of(b"old");
    let (good, bad) = (count(), Tensor::<bf16>::zeros([2]));
    let error = save_npz(&path, &[("good", &good), ("bad", &bad)]).unwrap_err();
    assert_refused(error, ErrorKind::DType, &["bad", "bf16", "safetensors"]);
    let error = save_safetensors(&path, &[("x", &good), ("x", &bad)]).unwrap_err();
    assert_refused(error, ErrorKind::Format, &["two tensors"]);
    assert_refused(good.save_npy(folder.path()).unwrap_err(), ErrorKind::Io, &["not a file"]);
    assert_refused(
        good.save_npy(folder.path().join("no/x.npy")).unwrap_err(),
        ErrorKind::NotFound,
        &["no/x.npy"],
    );
    assert_eq!(fs::read(&path).unwrap(), b"old");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
#[cfg(unix)]
fn saving_through_a_link_keeps_the_link_and_the_permissions() -> Result<()> {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let (folder, path) = file_of(b"old");
    let link = folder.path().join("link");
    symlink(&path, &link).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
    count().save_npy(&link)?;
    assert!(link.is_symlink());
    assert_eq!(Tensor::<f32>::load_npy(&path)?, count());
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    Ok(())
}

#[test]
fn tensors_print_as_numpy_prints_them() -> Result<()> {
    let archive = Archive::open(stored("printed.npz"))?;
    let mut text = String::new();
    for info in archive.tensors() {
        let (name, device) = (info.name(), device());
        let printed = match info.dtype().unwrap() {
            DType::I32 => archive.load::<i32>(name)?.to(&device)?.to_string(),
            DType::F16 => archive.load::<f16>(name)?.to(&device)?.to_string(),
            DType::F32 => archive.load::<f32>(name)?.to(&device)?.to_string(),
            DType::F64 => archive.load::<f64>(name)?.to(&device)?.to_string(),
            _ => archive.load::<bool>(name)?.to(&device)?.to_string(),
        };
        text += &format!("# {name}\n{printed}\n");
    }
    assert_eq!(text, fs::read_to_string(stored("printed.txt")).unwrap());
    assert_eq!(format!("{:.2}", tensor![0.126, 10.0]), "[ 0.13, 10.  ]");
    assert!(!format!("{:#}", Tensor::<u8>::zeros([2000])).contains("..."));
    Ok(())
}
