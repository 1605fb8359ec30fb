//! Executors, files and padding.

mod devices;
mod divided;
mod files;
mod formulas;
mod padding;
mod settings;
mod temporaries;

use std::path::PathBuf;
use tensor_fn::prelude::*;
use tensor_fn_tests::device;

fn executor(budget: usize) -> Executor {
    Executor::new(&device()).memory_budget(budget)
}

/// A temporary folder.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn names(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.0.path()).unwrap();
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    }

    fn file<T: Element>(&self, name: &str, tensor: &Tensor<T>) -> NpyFile<T> {
        tensor.save_npy(self.path(name)).unwrap();
        NpyFile::open(self.path(name)).unwrap()
    }
}

#[track_caller]
fn assert_near(got: &Tensor<f32>, want: &Tensor<f32>, case: &str) {
    assert_eq!(got.shape(), want.shape(), "{case}");
    for (at, (got, want)) in got.to_vec().into_iter().zip(want.to_vec()).enumerate() {
        let is_near = (got - want).abs() <= 2e-5 * want.abs().max(1.0);
        assert!(is_near, "{case}: element {at} is {got}, not {want}");
    }
}
