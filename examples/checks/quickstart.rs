//! The quickstart's file mode, against NumPy's results, which `tests/data/files.py` stores.

use super::on_files;
use std::fs;
use std::path::PathBuf;
use tempfile::{TempDir, tempdir};
use tensor_fn::io::Archive;
use tensor_fn::prelude::*;

/// Writes `a`, `b`, `c` and NumPy's result in one dtype, and names a file for ours.
fn unpack<T: Float>(folder: &TempDir) -> [PathBuf; 5] {
    let stored = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/data/files/quickstart.npz");
    let archive = Archive::open(stored).unwrap();
    let names = ["a", "b", "c", "numpy", "ours"].map(|name| format!("{name}_f{}", size_of::<T>()));
    for name in &names[..4] {
        archive.load::<T>(name).unwrap().save_npy(folder.path().join(name)).unwrap();
    }
    names.map(|name| folder.path().join(name))
}

#[test]
fn the_output_is_numpys_bit_for_bit() {
    let folder = tempdir().unwrap();
    for [a, b, c, numpy, ours] in [unpack::<f16>, unpack::<f32>, unpack::<f64>].map(|f| f(&folder))
    {
        on_files([&a, &b, &c], &ours).unwrap();
        assert_eq!(fs::read(ours).unwrap(), fs::read(numpy).unwrap());
    }
}

#[test]
fn a_bad_file_gets_one_line_and_no_output() {
    let folder = tempdir().unwrap();
    let [a, b, c, _, ours] = unpack::<f32>(&folder);
    let [missing, cut, short, wide] =
        ["missing", "cut", "short", "wide"].map(|name| folder.path().join(name));
    fs::write(&cut, &fs::read(&b).unwrap()[..140]).unwrap();
    Tensor::<f32>::ones([2]).save_npy(&short).unwrap();
    Tensor::scalar(1.0f64).save_npy(&wide).unwrap();
    for (bad, cause) in
        [(missing, "missing"), (cut, "cut short"), (short, "`b` [2]"), (wide, "f64, not f32")]
    {
        let message = on_files([&a, &bad, &c], &ours).unwrap_err().to_string();
        assert!(message.contains(cause) && !message.contains('\n'), "{message}");
        assert!(!ours.exists());
    }
}
