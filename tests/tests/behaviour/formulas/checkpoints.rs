//! Saving a training run, and going on from the file.

use super::*;
use std::path::Path;
use tensor_fn::io::{Archive, save_safetensors, save_safetensors_with};
use tensor_fn::optim::{Adam, Sgd};

fn parameters(salt: usize) -> (Tensor<f32>, Tensor<bf16>) {
    (noise::<f32>(&[3, 4], salt).t().with_grad(), noise(&[3], salt).with_grad())
}

/// With dropout, and with a learning rate that falls.
macro_rules! train {
    ($optimiser:ident, $w:ident, $b:ident) => {
        for _ in 0..3 {
            tensor_fn!(sum(if rand_like($w) < 0.3 { 0.0 } else { $w * $w * $b as f32 })).backward();
            $optimiser.step(&mut [&mut $w, &mut $b]);
            $optimiser.set_lr($optimiser.lr() * 0.9);
        }
    };
}

macro_rules! assert_resumes {
    ($optimiser:expr, $other:expr) => {{
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("run.safetensors");
        let ((mut w, mut b), mut optimiser) = (parameters(0), $optimiser);
        train!(optimiser, w, b);
        optimiser.save(&path, &[("w", &w), ("b", &b), ("epoch", &tensor![7u8])]).unwrap();
        train!(optimiser, w, b);
        let unbroken = (w.to_vec(), b.to_vec());

        // What this optimiser has learned, and a gradient that waits, must not count.
        let ((mut w, mut b), mut optimiser, mut epoch) = (parameters(1), $other, tensor![0u8]);
        train!(optimiser, w, b);
        w.set_grad(noise(&[4, 3], 2));
        optimiser.load(&path, &mut [("b", &mut b), ("epoch", &mut epoch), ("w", &mut w)]).unwrap();
        assert_eq!((w.device(), epoch.item()), (device(), 7));
        train!(optimiser, w, b);
        assert_eq!((w.to_vec(), b.to_vec()), unbroken);
    }};
}

#[test]
fn a_resumed_run_has_the_bits_of_an_unbroken_one() {
    assert_resumes!(Adam::new(0.1).betas(0.8, 0.9).eps(1e-3).weight_decay(0.1), Adam::new(1));
    assert_resumes!(Sgd::new(0.1).momentum(0.9).nesterov().l2(0.1).weight_decay(0.2), Sgd::new(1));
    assert_resumes!(Sgd::new(0.1), Sgd::new(1).momentum(0.5));
}

/// These files are never written anew: each release must read them. They hold the first ten of
/// PyTorch's steps, as this library took them.
#[test]
fn checkpoints_of_version_1_go_on_as_pytorch_does() {
    let (mut adam, mut sgd) = (Adam::new(0), Sgd::new(0));
    let [mut a, mut s] = [0; 2].map(|_| vector(&[0.0f64; 6]).with_grad());
    adam.load("data/checkpoints/adam_1.safetensors", &mut [("w", &mut a)]).unwrap();
    sgd.load("data/checkpoints/sgd_1.safetensors", &mut [("w", &mut s)]).unwrap();
    // The library's generator from seed 7, after three words.
    let drawn = Tensor::<f64>::rand([1]).item();
    tensor_fn::seed(7);
    assert_eq!(drawn, Tensor::<f64>::rand([4]).at([3]));

    for number in 11..=20 {
        tensor_fn!(sum(sin(3.0 * a) + a * a + sin(3.0 * s) + s * s)).backward();
        adam.set_lr(adam.lr() * f64::from(number - 1) / f64::from(number));
        adam.step(&mut [&mut a]);
        sgd.step(&mut [&mut s]);
    }
    for (got, name) in [(a, "adamw_schedule"), (s, "sgd_nesterov")] {
        let path = Tensor::<f64>::load_npy(format!("data/optimisers/{name}.npy")).unwrap();
        assert_close(&got.to_vec(), path.slice(20).to_vec(), 1e-11);
    }
}

#[test]
fn a_checkpoint_that_does_not_fit_is_refused_and_changes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let [good, bad] = ["good", "bad"].map(|name| folder.path().join(name));
    let ((mut w, mut b), mut saved) = (parameters(0), Adam::new(0.1));
    train!(saved, w, b);
    saved.save(&good, &[("w", &w), ("b", &b)]).unwrap();
    let bytes = std::fs::read(&good).unwrap();
    let edited = |old: &str, new: &str| {
        let at = bytes.windows(old.len()).position(|part| part == old.as_bytes()).unwrap();
        std::fs::write(&bad, [&bytes[..at], new.as_bytes(), &bytes[at + old.len()..]].concat())
            .unwrap();
        bad.as_path()
    };

    let ((mut w, mut b), mut adam) = (parameters(1), Adam::new(0.5));
    w.set_grad(noise(&[4, 3], 2));
    tensor_fn::seed(1);
    let mut refuses = |path: &Path, kind, words: &[&str]| {
        assert_refused(adam.load(path, &mut [("w", &mut w), ("b", &mut b)]), kind, words);
    };
    use ErrorKind::*;
    refuses(edited(r#"checkpoint":"1"#, r#"checkpoint":"2"#), Format, &["version 2", "newer"]);
    refuses(edited(r#""beta1":"0"#, r#""beta1":"7"#), Format, &["damaged", "beta1"]);
    refuses(edited("square/b", "sqware/b"), NotFound, &["optimiser/square/b"]);
    refuses(edited("steps/b", "stops/b"), NotFound, &["optimiser/steps/b"]);
    for len in [5, 100, bytes.len() - 1] {
        std::fs::write(&bad, &bytes[..len]).unwrap();
        refuses(&bad, Format, &[if len < 8 { "safetensors" } else { "cut short" }]);
    }
    let (v, c) = parameters(0);
    save_safetensors(&bad, &[("w", &v), ("b", &c)]).unwrap();
    refuses(&bad, Format, &["no optimiser's checkpoint"]);
    Sgd::new(1).save(&bad, &[("w", &v), ("b", &c)]).unwrap();
    refuses(&bad, Format, &["`Sgd`", "`Adam`"]);
    saved.save(&bad, &[("w", &v), ("bias", &c)]).unwrap();
    refuses(&bad, NotFound, &["no tensor \"b\"", "bias"]);
    saved.save(&bad, &[("w", &v), ("b", &c), ("more", &c)]).unwrap();
    refuses(&bad, NotFound, &["also holds \"more\""]);
    saved.save(&bad, &[("w", &v), ("b", &c.slice(..2))]).unwrap();
    refuses(&bad, Shape, &["\"b\"", "[2]", "[3]"]);
    saved.save(&bad, &[("w", &v), ("b", &v.slice(0))]).unwrap();
    refuses(&bad, DType, &["\"b\"", "f32", "bf16"]);
    let refused = adam.load(&good, &mut [("w", &mut w), ("b", &mut b.detach())]);
    assert_refused(refused, Gradient, &["\"b\"", "with_grad"]);

    let drawn = Tensor::<f32>::rand([1]);
    tensor_fn::seed(1);
    assert_eq!((drawn, adam.lr()), (Tensor::rand([1]), 0.5));
    assert_eq!((w.grad(), (w, b)), (Some(noise(&[4, 3], 2)), parameters(1)));

    assert_refused(saved.save(&good, &[("w", &v), ("w", &c)]), Format, &["two tensors"]);
    assert_refused(saved.save(&good, &[("optimiser/w", &v)]), Format, &["keeps for itself"]);
    assert_eq!(std::fs::read(&good).unwrap(), bytes);
}

#[test]
fn metadata_goes_along_with_tensors() {
    let folder = tempfile::tempdir().unwrap();
    let (path, w) = (folder.path().join("w"), tensor![1u8]);
    let pairs = [("format", "pt"), ("note", "Zoë's \"first\": {#1,\n\\")];
    save_safetensors_with(&path, &[("w", &w)], pairs.as_slice()).unwrap();
    let first = Archive::open(&path).unwrap().metadata().clone();
    save_safetensors_with(&path, &[], &first).unwrap();
    let again = Archive::open(&path).unwrap();
    assert!(again.metadata().iter().map(|(key, text)| (&key[..], &text[..])).eq(pairs));

    let header = br#"{"__metadata__":{"step":3}}"#;
    std::fs::write(&path, [&(header.len() as u64).to_le_bytes()[..], header].concat()).unwrap();
    assert_eq!(Archive::open(&path).unwrap().metadata()["step"], "3");
    assert!(Archive::open("data/files/stored.npz").unwrap().metadata().is_empty());
}
