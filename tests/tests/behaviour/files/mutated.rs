//! Seeded damage to files of every format. A reader may refuse one, but never panics, and what it
//! does give has the shape that it has announced. `FUZZ_ROUNDS` sets how many are tried.

use super::*;
use tensor_fn::io::TensorInfo;
use tensor_fn::optim::Adam;

const ORIGINALS: [&str; 11] = [
    "files/version1.npy",
    "files/version2.npy",
    "files/version3.npy",
    "files/fortran.npy",
    "files/big_endian.npy",
    "files/structured.npy",
    "files/stored.npz",
    "files/compressed.npz",
    "files/unusual.npz",
    "files/torch.safetensors",
    "checkpoints/adam_1.safetensors",
];
/// Pieces of the headers' languages, and numbers at the edges of their types.
const WORDS: &str = r#"( ) [ ] { } , : ' " \ # - L 0 1 -1 1e9 NaN null True 'shape' 'descr' '<f4' '|b1'
    '>i2' "F32" "shape" "__metadata__" é 4294967296 9223372036854775808 18446744073709551615"#;

fn damage(bytes: &mut Vec<u8>, rng: &mut fastrand::Rng) {
    let words = Vec::from_iter(WORDS.split_whitespace());
    let (at, word) = (rng.usize(..bytes.len()), words[rng.usize(..words.len())].as_bytes());
    let end = bytes.len().min(at + word.len());
    match rng.u8(..8) {
        0 => bytes[at] ^= 1 << rng.u8(..8),
        1 => bytes[at..end].fill([0, 0x7f, 0xff, b' '][rng.usize(..4)]),
        2 => bytes.copy_within(at..end, 0),
        3 | 4 => bytes[at..end].copy_from_slice(&word[..end - at]),
        5 => {
            let digit = bytes[at..].iter_mut().find(|byte| byte.is_ascii_digit());
            digit.into_iter().for_each(|digit| *digit = rng.u8(b'0'..=b'9'));
        }
        // A longer header, whose length is then mended, so that the parser gets to see it.
        _ => {
            bytes.splice(at..at, word.iter().copied());
            let length = if bytes.starts_with(b"\x93NUMPY") { 8 } else { 0 };
            if !bytes.starts_with(b"PK") {
                bytes[length] = bytes[length].wrapping_add(word.len() as u8);
            }
        }
    }
}

/// How many tensors load.
fn read_all(path: &std::path::Path) -> usize {
    fn loads<T: Element>(path: &std::path::Path, info: &TensorInfo) -> bool {
        let loaded = match Archive::open(path) {
            Ok(archive) => archive.load::<T>(info.name()),
            Err(_) => Tensor::<T>::load_npy(path),
        };
        let Ok(tensor) = loaded else { return false };
        assert_eq!((tensor.shape(), tensor.to_vec().len()), (info.shape(), tensor.len()));
        if let Ok(file) = NpyFile::<T>::open(path) {
            assert_eq!(file.shape(), info.shape());
        }
        true
    }
    let _ = Adam::new(0).load(path, &mut [("w", &mut Tensor::<f64>::zeros([6]).with_grad())]);
    let loads = |info: &&TensorInfo| match info.dtype() {
        Some(DType::F64) => loads::<f64>(path, info),
        Some(DType::I16) => loads::<i16>(path, info),
        Some(DType::Bool) => loads::<bool>(path, info),
        _ => loads::<f32>(path, info),
    };
    inspect(path).unwrap_or_default().iter().filter(loads).count()
}

#[test]
fn damaged_files_never_make_a_reader_panic() {
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(600, |rounds| rounds.parse().unwrap());
    let originals = ORIGINALS.map(|name| fs::read(format!("data/{name}")).unwrap());
    let (_folder, path) = file_of(&[]);
    let readable = (0..rounds).filter(|&round: &usize| {
        let mut rng = fastrand::Rng::with_seed(round as u64);
        let mut bytes = originals[round % originals.len()].clone();
        (0..rng.usize(1..4)).for_each(|_| damage(&mut bytes, &mut rng));
        fs::write(&path, bytes).unwrap();
        std::panic::catch_unwind(|| read_all(&path)).unwrap_or_else(|_| panic!("in round {round}"))
            > 0
    });
    let readable = readable.count();
    assert!((rounds / 10..rounds * 9 / 10).contains(&readable), "{readable} files were readable");
}
