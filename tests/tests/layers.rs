//! The runtime's modules form layers: each uses only those before it.

use std::fs;
use std::path::{Path, PathBuf};

const LAYERS: &[&str] = &[
    "example",
    "error",
    "element",
    "scope",
    "sequence",
    "shape",
    "backend",
    "explain",
    "storage",
    "exec",
    "autograd",
    "launch",
    "tensor",
    "operand",
    "private",
    "macros",
    "methods",
    "io",
    "padded",
    "optim",
    "cluster",
    "prelude",
    "wgpu_tests",
];

/// The only files outside `backend` that may name a kind of device: they are about that kind.
const ABOUT_CUDA: &[&str] =
    &["tensor/cuda.rs", "tensor/cudarc.rs", "operand/cudarc.rs", "prelude.rs"];

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../runtime/src")
}

/// A file's code, without comments.
fn code(file: &Path) -> String {
    let text = fs::read_to_string(file).unwrap();
    text.lines().map(|line| line.split("//").next().unwrap()).collect::<Vec<_>>().join("\n")
}

/// Each source file but `lib.rs`: its path, its module's layer, and its code.
fn sources() -> Vec<(String, usize, String)> {
    let (mut pending, mut sources) = (vec![root()], Vec::new());
    while let Some(path) = pending.pop() {
        let name = path.strip_prefix(root()).unwrap().to_string_lossy().replace('\\', "/");
        if path.is_dir() {
            pending.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else if name.ends_with(".rs") && name != "lib.rs" {
            let layer = layer(words(&name).next().unwrap()).expect("each module has a layer");
            sources.push((name, layer, code(&path)));
        }
    }
    sources
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

fn layer(module: &str) -> Option<usize> {
    LAYERS.iter().position(|&layer| layer == module.trim_start_matches('_'))
}

/// The layer of a name at the crate's root: a module, a macro, or an item that `lib.rs` exports.
fn layer_of(name: &str, lib: &str) -> Option<usize> {
    let exports = lib.split("pub use ").skip(1).map(|rest| rest.split(';').next().unwrap());
    let mut modules = exports.filter(|export| words(export).any(|word| word == name));
    match name {
        "tensor_fn" | "try_tensor_fn" => layer("macros"),
        _ => layer(name).or_else(|| layer(words(modules.next()?).next()?)),
    }
}

/// The names that follow `crate::`. Those in a macro's `$crate::` are used where it expands.
fn imports(code: &str) -> Vec<&str> {
    let paths = code.match_indices("crate::").filter(|(at, _)| !code[..*at].ends_with('$'));
    let paths = paths.map(|(at, prefix)| &code[at + prefix.len()..]);
    let items = paths.flat_map(|path| match path.strip_prefix('{') {
        Some(list) => list.split(';').next().unwrap().split(',').collect(),
        None => vec![path],
    });
    items.filter_map(|item| words(item).next()).collect()
}

#[test]
fn no_module_uses_a_later_one() {
    let lib = code(&root().join("lib.rs"));
    assert_eq!(imports("use crate::{a::b, C};\ncrate::d::e($crate::f)"), ["a", "C", "d"]);
    assert_eq!(layer_of("Tensor", &lib), layer("tensor"));
    for (file, own, code) in sources() {
        let depth = file.matches('/').count() + usize::from(!file.ends_with("mod.rs"));
        // An indented path may be in an inner module, whose `super` is the file.
        let climb = format!("\nuse {}", "super::".repeat(depth));
        assert!(!code.contains(&climb), "{file} reaches the root by `super`");
        for name in imports(&code) {
            let later = layer_of(name, &lib).filter(|&used| used > own);
            assert_eq!(later.map(|used| LAYERS[used]), None, "{file} uses `{name}`");
        }
    }
}

#[test]
fn only_the_back_ends_know_a_device_s_kind() {
    for (file, own, code) in sources() {
        if LAYERS[own] != "backend" && !ABOUT_CUDA.contains(&file.as_str()) {
            let kind =
                words(&code).find(|word| ["Cuda", "CUDA", "is_cuda", "as_cuda"].contains(word));
            assert_eq!(kind, None, "in {file}");
        }
    }
}
